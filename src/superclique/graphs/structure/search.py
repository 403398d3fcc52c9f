"""The search of two networks: several starts, and then new growth from the soundest part of the best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Mask
from ...engine.assignment import Candidates, run_starts
from ...engine.problem import Round
from ..job import GraphJob
from ..scores import Scores
from ..solution import Solution
from .dense import MAX_PAIRS, Guide, graduated_assignment
from .edges import Networks
from .posterior import Posterior, polished
from .proposals import best_of_rows
from .relational import comparable, relaxed_along
from .signatures import signature_table

# These were chosen on thinned contact, e-mail and co-author networks, connectomes and random graphs.
# A label is pinned if it leads its runner-up by this many times the log of the number of nodes.
PINNED = 1.5
# The weight of the nodes' signatures in a global start: to lead it, and only to break its ties.
_LEADING, _FAINT = 1.5, 0.1
# A start passes on each node's best partners if it believes them at all, and more if it believes them well.
_FEW, _HOPELESS, _MANY, _FAIR = 10, 1e-6, 40, 2e-3
# The growths end after this many, or when half of those allowed have not gained that share of the fit. Large
# graphs are allowed only as many as fill this number of table entries.
_GROWTHS, _GAIN, _MOST_ENTRIES = 20, 0.005, 3_500_000
# Two runs are the same if their evidence differs by this share of their fit, and they share that of their
# labels.
_SAME, _SAME_LABELS = 0.003, 0.7
# A match with this share of its edges kept is not tried again without its attributes, where that is slow.
_CREDIBLE = 0.6
# Where this share of all pairs have an edge, only the edges' attributes say anything.
_COMPLETE = 0.98


@dataclass
class NetworkSearch:
    """`runs` are the results so far, and `history` the engine's rounds if it gave the best start."""

    job: GraphJob
    networks: Networks
    scores: Scores
    runs: list[Posterior] = field(default_factory=list)
    history: tuple[Round, ...] = ()

    @property
    def best(self) -> Posterior:
        return max(self.runs, key=lambda run: run.evidence)

    def pinned(self, share: float) -> bool:
        """Whether this share of the best run's labels are pinned."""
        return bool(np.mean(self.best.leads > PINNED) >= share)

    def starts(self) -> Iterator[Callable[[], Posterior]]:
        """The starts that suit these graphs, the likeliest to succeed for its cost first."""
        scores, networks, alike = self.scores, self.networks, comparable(self.scores)
        told = bool(len(scores.attributes.unit) or scores.rules.own)
        if told or not self._fits_a_table:
            yield partial(self._from_engine, scores)
        if self._fits_a_table:
            # Known pairs and attributes lead better than signatures do.
            first = _FAINT if told or len(scores.rules.known) else _LEADING
            yield partial(self._from_table, networks, scores, first, False)
            yield partial(self._from_table, networks, scores, _LEADING if alike else _FAINT, alike)
            # Attributes that say little, or whose noise was misjudged, can lead every start astray.
            if (scores.attributes.informative or networks.features) and networks.density < _COMPLETE:
                yield partial(
                    self._from_table, networks.plain(), scores.without_attributes(), _LEADING, False
                )
        elif told and alike and not scores.rules.own and self.best.overlap.agreement < _CREDIBLE:
            yield partial(self._from_engine, scores.without_attributes())

    def start(self, most: float = np.inf) -> None:
        for rank, start in enumerate(self.starts()):
            if rank >= len(self.runs):
                self.runs.append(start())
            if rank + 1 >= most or self.pinned(0.5) or self._confirmed or not self.job.goes_on():
                return

    def regrow(self) -> None:
        """Hold a part of the best run, and grow the rest from it anew. Wrong regions hardly grow twice."""
        entries = self.scores.sizes[0] * self.scores.sizes[1] * (1 + len(self.networks.features))
        growths, idle, rng = min(_GROWTHS, _MOST_ENTRIES // entries), 0, np.random.default_rng(0)
        for growth in range(growths):
            if 2 * idle >= growths or self.pinned(0.8) or self._confirmed or not self.job.goes_on():
                return
            best = self.best
            held = _soundest(best, rng)[best.pairs.data]
            hint = rng.standard_normal(self.scores.sizes, np.float32) * 0.7
            hint += (_FAINT if growth % 2 else _LEADING) * self._signatures
            both_ways = comparable(self.scores) and growth % 3 < 2
            guide = Guide(hint, replace(best.pairs, score=best.presence * held), both_ways)
            beliefs = self._beliefs(self.networks, best.scores, guide)
            self.runs.append(polished(self.networks, best.scores, beliefs))
            idle = 0 if self.runs[-1].evidence > best.evidence + _GAIN * best.fit else idle + 1

    @property
    def _confirmed(self) -> bool:
        """Whether the best run keeps every edge of one graph, or the first two starts came to the same."""
        networks, edges = self.networks, len(self.best.overlap.small)
        plain = not (self.scores.attributes.informative or networks.features)
        if edges == min(len(networks.small.kind), len(networks.large.kind)) and (plain or self.pinned(0.5)):
            return True
        if len(self.runs) != 2:
            return False
        first, second = self.runs
        as_good = abs(first.evidence - second.evidence) < _SAME * first.fit
        return bool(as_good and np.mean(first.labels == second.labels) > _SAME_LABELS)

    @property
    def _fits_a_table(self) -> bool:
        return self.scores.sizes[0] * self.scores.sizes[1] <= MAX_PAIRS

    @cached_property
    def _signatures(self) -> Floats:
        return signature_table(self.networks)

    def _from_engine(self, scores: Scores) -> Posterior:
        relaxed = relaxed_along(self.job, self.networks, scores)
        attributes = relaxed.motion.scores.attributes if scores is self.scores else self.scores.attributes
        fitted, solution = replace(self.scores, attributes=attributes), Solution.of_engine(relaxed, 0.0)
        self.history = self.history or relaxed.history
        return polished(self.networks, fitted, solution.beliefs(fitted))

    def _from_table(self, networks: Networks, scores: Scores, weight: float, both_ways: bool) -> Posterior:
        guide = Guide(weight * self._signatures, _no_pairs(scores.sizes), both_ways)
        return polished(
            self.networks, self.scores.widened(2), self._beliefs(networks, scores.widened(2), guide)
        )

    def _beliefs(self, networks: Networks, scores: Scores, guide: Guide) -> csr_array:
        table = scores.table(*map(np.arange, scores.sizes))
        belief = graduated_assignment(networks, table, guide, self.job.goes_on)
        belief *= table > -np.inf
        small, large = np.nonzero(belief > _HOPELESS)
        # Equal nodes would all pass on the same few partners.
        value = belief[small, large] * np.random.default_rng(0).uniform(1, 1.01, len(small))
        first = run_starts(small, len(belief))
        kept = best_of_rows(first, value, _FEW) | (best_of_rows(first, value, _MANY) & (value > _FAIR))
        return csr_array((value[kept], (small[kept], large[kept])), scores.sizes)


def _no_pairs(sizes: tuple[int, int]) -> Candidates:
    return Candidates(np.zeros(0, int), np.zeros(0, int), np.zeros(0), sizes)


def _soundest(run: Posterior, rng: np.random.Generator) -> Mask:
    """The small nodes around which most edges correspond."""
    agreement = run.local_agreement
    return agreement > np.quantile(agreement, rng.uniform(0.4, 0.9))
