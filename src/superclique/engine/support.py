"""The support that pairs get from their supercliques, and the parameters of the prior behind it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_chunks, inlined, kernel
from .assignment import Candidates, run_starts
from .dictionary import LONGEST_RING, Hits, dictionary_sum
from .grouping import Supercliques
from .kinds import ArcFeature, KindTables, kind_odds

# A judgement: the estimate of Pe stays in this range, as arcs are never certain, and never worthless.
_ERROR_RANGE = (0.05, 0.9)
# Tolerances: fainter beliefs are left out, and so are hits that would change a support by less than that.
_FAINT, _SLIGHT = 1e-3, 0.01
# Neighbours are each other's neighbours, so once they have singled a node out, more support counts for only
# this share. Chosen on scrambled point sets.
_PAST_THE_KNEE = 0.3
# Each chunk has work space of the size of the model, so there are few of them.
_CHUNKS, _SMALLEST_CHUNK = 8, 2048


class Beliefs(NamedTuple):
    """Data node `u` has the labels `label[start[u]:start[u + 1]]`, each with its `probability`."""

    start: Ints
    label: Ints
    probability: Floats

    @classmethod
    def soft(cls, candidates: Candidates, probability: Floats) -> "Beliefs":
        held = probability > _FAINT
        start = run_starts(candidates.data[held], candidates.shape[0])
        return cls(start, candidates.model[held], probability[held])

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
    """Each pair's log(P / chance), slots, and slots that agree; and the believed pairs' counts of `kinds`."""

    log_ratio: Floats
    slots: Floats
    agreeing: Floats
    kinds: KindTables


@dataclass(frozen=True)
class Prior:
    """The relational term, `weight * log(P / chance)` for each superclique.

    `error` is Pe, and `chance` the probability that a neighbour has one given label by accident.
    """

    features: tuple[ArcFeature, ...]
    ordered: bool
    kinds: KindTables
    error: float = 0.5
    chance: float = 1.0
    weight: float = 0.0

    @classmethod
    def first_guess(cls, features: tuple[ArcFeature, ...], ordered: bool) -> "Prior":
        return cls(features, ordered, kind_odds(features))

    def support(self, pairs: Pairs, data: Supercliques, model: Supercliques, beliefs: Beliefs) -> Support:
        """Judge each pair by its neighbours' labels."""
        count = len(pairs.data)
        found, size = np.zeros((3, count)), max(_SMALLEST_CHUNK, -(-count // _CHUNKS))
        terms = _Terms(float(self.error), float(self.chance), self.ordered, self.kinds)
        paired, single = zip(
            *in_chunks(_support, count, size, pairs, data, model, beliefs, terms, found), strict=True
        )
        return Support(
            found[0], found[1], found[2], KindTables(np.sum(paired, axis=0), np.sum(single, axis=0))
        )

    def scores(self, support: Support) -> Floats:
        score = self.weight * support.log_ratio
        return score - (1 - _PAST_THE_KNEE) * np.maximum(score + np.log(self.chance), 0)

    def refit(self, support: Support, probability: Floats) -> "Prior":
        """Pe and the kinds of arc, estimated from the supercliques of the pairs that are believed."""
        agreeing = float((probability @ support.agreeing + 1) / (probability @ support.slots + 2))
        error = min(max(1 - agreeing, _ERROR_RANGE[0]), _ERROR_RANGE[1])
        return replace(self, error=error, kinds=kind_odds(self.features, support.kinds))


class _Terms(NamedTuple):
    error: float
    chance: float
    ordered: bool
    kinds: KindTables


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
) -> KindTables:
    """Fill the rows of `found` with the first three fields of `Support`, and return the fourth."""
    hits, work = _work_space(pairs.data[start:stop], data, beliefs)
    arc_to, odds = np.full(len(model.start), -1), terms.kinds
    counts = KindTables(np.zeros(odds.paired.shape), np.zeros(odds.single.shape))
    for pair in range(start, stop):
        u, v, belief = pairs.data[pair], pairs.model[pair], pairs.probability[pair]
        first, last = model.start[v], model.start[v + 1]
        degrees, count = (data.start[u + 1] - data.start[u], last - first), 0
        for arc in range(first, last):
            arc_to[model.neighbour[arc]] = arc
        slight = _SLIGHT * max(degrees) * terms.error / (1 - terms.error)
        for arc in range(data.start[u], data.start[u + 1]):
            neighbour = data.neighbour[arc]
            for entry in range(beliefs.start[neighbour], beliefs.start[neighbour + 1]):
                other, held = arc_to[beliefs.label[entry]], beliefs.probability[entry]
                if not first <= other < last:
                    continue
                ratio = held / terms.chance
                for feature in range(len(odds.paired)):
                    levels = feature, data.kind[arc, feature], model.kind[other, feature]
                    ratio *= odds.paired[levels]
                    counts.paired[levels] += belief * held
                if ratio > slight:
                    hits.row[count], hits.column[count], hits.ratio[count] = arc, other - first, ratio
                    count += 1
        log_ratio, agreeing = dictionary_sum(hits, count, degrees, terms.error, terms.ordered, work)
        log_ratio += _single_arcs(data, u, 0, belief, odds, counts) + _single_arcs(
            model, v, 1, belief, odds, counts
        )
        found[0, pair], found[1, pair], found[2, pair] = log_ratio, min(degrees), agreeing
    return counts


@kernel
def _work_space(nodes: Ints, data: Supercliques, beliefs: Beliefs) -> tuple[Hits, Floats]:
    """Room for the hits of any of these nodes, and for their dictionary sum."""
    most_hits, most_slots = 1, 1
    for node in nodes:
        labels = 0
        for arc in range(data.start[node], data.start[node + 1]):
            labels += beliefs.start[data.neighbour[arc] + 1] - beliefs.start[data.neighbour[arc]]
        most_hits, most_slots = (
            max(most_hits, labels),
            max(most_slots, data.start[node + 1] - data.start[node]),
        )
    hits = Hits(np.empty(most_hits, np.int64), np.empty(most_hits, np.int64), np.empty(most_hits))
    return hits, np.empty((min(most_hits, LONGEST_RING**2) + 1, most_slots + 1))


@inlined
def _single_arcs(
    graph: Supercliques, node: int, side: int, belief: float, odds: KindTables, counts: KindTables
) -> float:
    """Count a node's arcs, and sum their log odds as if none had a counterpart."""
    total = 0.0
    for feature in range(len(odds.paired)):
        for arc in range(graph.start[node], graph.start[node + 1]):
            total += odds.single[side, feature, graph.kind[arc, feature]]
            counts.single[side, feature, graph.kind[arc, feature]] += belief
    return total
