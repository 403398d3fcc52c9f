"""The unary model where positions say nothing: candidates come from attributes, and spread along arcs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Floats, Ints, Mask
from ..compute import in_threads, kernel
from ..engine.assignment import Candidates
from ..errors import LimitError
from .scores import Scores

# Each node is offered its most alike partners: as many as this budget of pairs allows, within these bounds.
_BUDGET, _OFFERS = 60_000, (6, 60)
# The caller's own score is asked for every pair if nothing else picks candidates, and takes a microsecond each.
MAX_ASKED = 4_000_000
# Each node also gets this many of the partners that its neighbours' labels point to.
_PROPOSALS = 8
# A pair is dropped if it is believed less than this, and points to no others if believed less than that.
_HOPELESS, _TOO_FAINT_TO_POINT = 1e-3, 0.02
# A pair that would point to more pairs than this says next to nothing about any of them.
_MOST_POINTED = 100_000
_POINTED_PER_TASK = 1_000_000


@dataclass(frozen=True)
class Spread:
    """The engine's motion here: the estimated `scores`, and the pairs (small, large) now worth considering."""

    scores: Scores
    links: tuple[csr_array, csr_array]
    small: Ints
    large: Ints
    alike: Ints
    rounds: int = 0

    @classmethod
    def first(cls, scores: Scores, links: tuple[csr_array, csr_array]) -> "Spread":
        """`links` are the adjacency matrices of the small graph and the large."""
        alike = _most_alike(scores)
        return cls(scores, links, *np.divmod(alike, scores.sizes[1]), alike)

    @property
    def log_prior(self) -> float:
        return self.scores.log_prior

    def refit(self, candidates: Candidates, probability: Floats) -> "Spread":
        small, large = self.scores.turned(candidates.data, candidates.model)
        # Until the relations have spoken, the beliefs only repeat the first guess at the noise.
        scores = self.scores.refit(small, large, probability) if self.rounds >= WAIT else self.scores
        held, pointing = probability > _HOPELESS, probability > _TOO_FAINT_TO_POINT
        keys = [
            small[held] * scores.sizes[1] + large[held],
            self.alike if self.rounds < KEEP else self.alike[:0],
        ]
        keys += _pointed_to(scores, self.links, small[pointing], large[pointing], probability[pointing])
        small, large = np.divmod(_distinct(np.concatenate(keys)), scores.sizes[1])
        return replace(self, scores=scores, small=small, large=large, rounds=self.rounds + 1)


WAIT = 1
KEEP = 100


class RelationalUnary:
    def candidates(self, motion: Spread) -> Candidates:
        score = motion.scores(motion.small, motion.large)
        allowed = score > -np.inf
        return motion.scores.candidates(motion.small[allowed], motion.large[allowed], score[allowed])


def _most_alike(scores: Scores) -> Ints:
    """The keys, `small * large size + large`, of each small node's best partners and of the listed pairs."""
    (n_small, n_large), rules = scores.sizes, scores.rules
    count = min(int(np.clip(_BUDGET // n_small, *_OFFERS)), n_large)
    small, large = scores.turned(*rules.pairs(rules.listed))
    listed = small * n_large + large
    if rules.restricted.all():
        return np.sort(listed)
    if rules.own is not None and n_small * n_large <= MAX_ASKED:
        partners = np.argsort(-scores.table(np.arange(n_small), np.arange(n_large)), kind="stable")[:, :count]
    elif scores.likeness.informative:
        partners = scores.likeness.nearest(count)
    elif rules.own is None:
        partners = (np.arange(n_small)[:, None] + np.arange(count)) % n_large
    else:
        raise LimitError(
            f"unary would be asked about {n_small * n_large:,} pairs; the limit is {MAX_ASKED:,}. "
            "Give candidates or attributes as well."
        )
    return _distinct(np.append(np.arange(n_small)[:, None] * n_large + partners, listed))


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _pointed_to(
    scores: Scores, links: tuple[csr_array, csr_array], small: Ints, large: Ints, probability: Floats
) -> list[Ints]:
    """The keys of each small node's best partners among the neighbours of its neighbours' labels."""
    degrees = np.diff(links[0].indptr), np.diff(links[1].indptr)
    probability = probability * (degrees[0][small] * degrees[1][large].astype(float) <= _MOST_POINTED)
    beliefs = csr_array((probability, (small, large)), shape=scores.sizes)
    beliefs.eliminate_zeros()
    reached = beliefs @ links[1]

    def best_of(rows: slice) -> Ints:
        votes = links[0][rows] @ reached
        node, partner = (
            np.repeat(np.arange(rows.start, rows.stop), np.diff(votes.indptr)),
            votes.indices.astype(int),
        )
        slots, wider = (
            np.minimum(degrees[0][node], degrees[1][partner]),
            np.maximum(degrees[0][node], degrees[1][partner]),
        )
        # Roughly the support that the dictionary will find.
        promise = scores(node, partner) + votes.data * np.log(1 + scores.sizes[1] / wider) - slots / 2
        best = _best_of_rows(votes.indptr.astype(int), promise, _PROPOSALS)
        return node[best] * scores.sizes[1] + partner[best]

    work = np.cumsum(links[0] @ np.diff(reached.indptr)) // _POINTED_PER_TASK
    cuts = [0, *(np.flatnonzero(np.diff(work)) + 1).tolist(), len(work)]
    return in_threads(best_of, map(slice, cuts, cuts[1:]))


@kernel
def _best_of_rows(start: Ints, value: Floats, count: int) -> Mask:
    """Marks the `count` greatest values of each row."""
    best, ranked = np.zeros(len(value), np.bool_), np.empty(count + 1, np.int64)
    for row in range(len(start) - 1):
        filled = 0
        for entry in range(start[row], start[row + 1]):
            at = filled
            while at and value[ranked[at - 1]] < value[entry]:
                ranked[at] = ranked[at - 1]
                at -= 1
            ranked[at], filled = entry, min(filled + 1, count)
        for at in range(filled):
            best[ranked[at]] = True
    return best
