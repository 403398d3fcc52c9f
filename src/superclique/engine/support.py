"""The support that pairs get from their supercliques, and the parameters of the prior behind it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_chunks, kernel
from .assignment import Candidates, run_starts
from .dictionary import LONGEST_RING, Hits, dictionary_sum
from .grouping import ArcFeature, Supercliques

# The estimate of Pe stays in this range: arcs are never certain, and never worthless.
_ERROR_RANGE = (0.05, 0.9)
# The first guess at the kinds of arc counts as this many arcs for each level.
_PRIOR_ARCS = 5.0
# A hit that would change its superclique's support by less than this is left out.
_SLIGHT = 0.01
# A belief this small makes no hit worth having, unless chance is smaller still.
_FAINT = 1e-3
_CHUNKS, _SMALLEST_CHUNK = 8, 2048


class Beliefs(NamedTuple):
    """Data node `u` has the labels `label[start[u]:start[u + 1]]`, each with its `probability`."""

    start: Ints
    label: Ints
    probability: Floats

    @classmethod
    def soft(cls, candidates: Candidates, probability: Floats) -> "Beliefs":
        held = probability > _FAINT
        return cls(
            run_starts(candidates.data[held], candidates.shape[0]), candidates.model[held], probability[held]
        )

    @classmethod
    def hard(cls, labels: Ints) -> "Beliefs":
        nodes = np.flatnonzero(labels >= 0)
        return cls(run_starts(nodes, len(labels)), labels[nodes], np.ones(len(nodes)))


class Pairs(NamedTuple):
    """Pairs of nodes to be judged, with the present belief in each."""

    data: Ints
    model: Ints
    probability: Floats


@dataclass(frozen=True)
class Support:
    """For each pair: log(P / chance), its superclique's slots, and how many of them agree.

    `kinds[f, a, b]` is the expected number of agreeing arcs with level `a` of feature `f` in the data and level
    `b` in the model.
    """

    log_ratio: Floats
    slots: Floats
    agreeing: Floats
    kinds: Floats


@dataclass(frozen=True)
class Prior:
    """The relational term, `weight * (log(P / chance) - centre)` for each superclique.

    `error` is Pe. `chance` is the probability that a neighbour has one given label by accident.
    `kinds[f, a, b]` is how much likelier than by accident corresponding arcs have levels `a` and `b`.
    """

    features: tuple[ArcFeature, ...]
    ordered: bool
    kinds: Floats
    error: float = 0.5
    chance: float = 1.0
    weight: float = 1.0
    centre: float = 0.0

    @classmethod
    def first_guess(cls, features: tuple[ArcFeature, ...], ordered: bool) -> "Prior":
        return cls(features, ordered, _kind_ratios(_guessed_kinds(features)))

    def support(
        self, pairs: Pairs, data: Supercliques, model: Supercliques, beliefs: Beliefs, echo: float = 0.0
    ) -> Support:
        """Judge each pair by its neighbours' labels.

        Soft beliefs hold what the pair itself told its neighbours a round ago. `echo` is the weight with which
        it did, and that much is divided out, so that two wrong pairs cannot talk each other up.
        """
        count = len(pairs.data)
        found = np.zeros((3, count))
        terms = _Terms(self.error, self.chance, echo, self.ordered, self.kinds)
        size = max(_SMALLEST_CHUNK, -(-count // _CHUNKS))
        kinds = in_chunks(_support, count, size, pairs, data, model, beliefs, terms, found)
        return Support(found[0], found[1], found[2], sum(kinds[1:], kinds[0]))

    def scores(self, support: Support) -> Floats:
        return self.weight * (support.log_ratio - self.centre)

    def refit(self, support: Support, probability: Floats) -> "Prior":
        """Pe and the kinds of arc, estimated from the supercliques of the pairs that are believed."""
        agreeing = (probability @ support.agreeing + 1) / (probability @ support.slots + 2)
        kinds = _kind_ratios(support.kinds + _guessed_kinds(self.features)) if self.features else self.kinds
        return replace(
            self, error=min(max(1 - float(agreeing), _ERROR_RANGE[0]), _ERROR_RANGE[1]), kinds=kinds
        )


def _guessed_kinds(features: tuple[ArcFeature, ...]) -> Floats:
    """Counts of arcs that stand for the guess that an arc mostly keeps its level, or nearly so."""
    levels = max((feature.levels for feature in features), default=0)
    counts = np.zeros((len(features), levels, levels))
    for table, feature in zip(counts, features, strict=True):
        apart = np.abs(np.subtract.outer(*[np.arange(feature.levels)] * 2))
        alike = np.exp(-4 * apart / feature.levels) if feature.graded else (apart == 0) + 0.5 / feature.levels
        table[: feature.levels, : feature.levels] = _PRIOR_ARCS * feature.levels * alike / alike.sum()
    return counts


def _kind_ratios(counts: Floats) -> Floats:
    """Each feature's joint frequencies over the product of their margins."""
    apart = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True)
    joint = counts * counts.sum(axis=(1, 2), keepdims=True)
    return np.divide(joint, apart, out=np.zeros_like(counts), where=apart > 0)


class _Terms(NamedTuple):
    error: float
    chance: float
    echo: float
    ordered: bool
    kinds: Floats


@kernel
def _support(
    start: int,
    stop: int,
    pairs: Pairs,
    data: Supercliques,
    model: Supercliques,
    beliefs: Beliefs,
    terms: _Terms,
    found: Floats,
) -> Floats:
    """Fill the rows of `found` with the first three fields of `Support`, and return the fourth."""
    most_hits, most_slots = 1, 1
    for u in pairs.data[start:stop]:
        labels = 0
        for neighbour in data.neighbour[data.start[u] : data.start[u + 1]]:
            labels += beliefs.start[neighbour + 1] - beliefs.start[neighbour]
        most_hits, most_slots = max(most_hits, labels), max(most_slots, data.start[u + 1] - data.start[u])
    hits = Hits(np.empty(most_hits, np.int64), np.empty(most_hits, np.int64), np.empty(most_hits))
    work = np.empty((min(most_hits, LONGEST_RING**2) + 1, most_slots + 1))
    arc_to, counts = np.full(len(model.start), -1), np.zeros(terms.kinds.shape)

    for pair in range(start, stop):
        u, v, belief = pairs.data[pair], pairs.model[pair], pairs.probability[pair]
        degrees = data.start[u + 1] - data.start[u], model.start[v + 1] - model.start[v]
        for arc in range(model.start[v], model.start[v + 1]):
            arc_to[model.neighbour[arc]] = arc
        gain = (1 - terms.error) / terms.error / max(degrees[0], degrees[1], 1)
        echo = (1 + belief * gain / terms.chance) ** terms.echo
        count = 0
        for arc in range(data.start[u], data.start[u + 1]):
            neighbour = data.neighbour[arc]
            for entry in range(beliefs.start[neighbour], beliefs.start[neighbour + 1]):
                other, held = arc_to[beliefs.label[entry]], beliefs.probability[entry]
                if not model.start[v] <= other < model.start[v + 1]:
                    continue
                ratio = held / (held + (1 - held) * echo) / terms.chance
                for feature in range(len(counts)):
                    levels = feature, data.kind[arc, feature], model.kind[other, feature]
                    ratio *= terms.kinds[levels]
                    counts[levels] += belief * held
                if ratio * gain > _SLIGHT:
                    hits.row[count], hits.column[count], hits.ratio[count] = (
                        arc,
                        other - model.start[v],
                        ratio,
                    )
                    count += 1
        found[0, pair], found[2, pair] = dictionary_sum(
            hits, count, degrees, terms.error, terms.ordered, work
        )
        found[1, pair] = min(degrees)
    return counts
