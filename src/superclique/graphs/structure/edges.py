"""The likelihood of two networks' edges under a labelling, against two independent networks.

Two pairs of partners have an edge in neither graph, in one, or in both. Each of those four outcomes has the
log ratio `log(P(x, y) / (P(x) P(y)))`, with the shares that the labelling itself shows. Kinds of arc add
theirs, as in the engine.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Ints, Mask
from ...compute import kernel
from ...engine.grouping import Supercliques
from ...engine.kinds import ArcFeature, KindTables, kind_odds
from .chain import EdgeTerms

# Judgements: before any labelling, this share of the edges that could correspond is taken to do so, beyond
# chance. The guess counts as this many edges.
_FIRST_AGREEMENT, _GUESSED_EDGES = 0.8, 4.0
# The grades of embeddedness, chosen on phone calls against e-mails; and a budget of paths to count it on.
_GRADES, _MOST_WEDGES = 10, 50_000_000


class Overlap(NamedTuple):
    """A labelling's number of `pairs`; the arcs among their nodes; and the arcs that correspond."""

    pairs: int
    in_small: Mask
    in_large: Mask
    small: Ints
    large: Ints

    @property
    def agreement(self) -> float:
        """The share of the sparser side's arcs that have a counterpart."""
        return len(self.small) / max(min(self.in_small.sum(), self.in_large.sum()), 1)


@dataclass(frozen=True)
class Networks:
    """The arcs of the small graph and of the large, each node's in ascending order of neighbour."""

    small: Supercliques
    large: Supercliques
    features: tuple[ArcFeature, ...]

    @cached_property
    def links(self) -> tuple[csr_array, csr_array]:
        return adjacency(self.small), adjacency(self.large)

    @cached_property
    def density(self) -> float:
        """The share of pairs of nodes that have an edge, in the denser graph."""
        return max(_density(self.small), _density(self.large))

    def plain(self) -> "Networks":
        """Without the kinds of arc."""
        small, large = (arcs._replace(kind=arcs.kind[:, :0].copy()) for arcs in (self.small, self.large))
        return Networks(small, large, ())

    def by_embeddedness(self) -> "Networks":
        """If one graph shows few of the other's edges, the other's are graded by their common neighbours.

        Strong ties lie in many triangles (Granovetter), and are likelier to show in both graphs. How much
        likelier is learned, as for any kind of arc.
        """
        sides = [self.small, self.large]
        sparser, denser = np.argsort([len(arcs.neighbour) for arcs in sides])
        arcs, links, few = sides[denser], self.links[denser], len(sides[sparser].neighbour)
        if self.features or 2 * few > links.nnz or np.square(np.diff(arcs.start)).sum() > _MOST_WEDGES:
            return self
        common = (links @ links * links + links).sorted_indices().data
        grade = np.digitize(common, np.quantile(common, np.arange(1, _GRADES) / _GRADES), right=True)
        sides[denser] = arcs._replace(kind=grade.reshape(-1, 1))
        sides[sparser] = sides[sparser]._replace(kind=np.zeros((few, 1), np.int64))
        return Networks(sides[0], sides[1], (ArcFeature(_GRADES, graded=True),))

    def overlap(self, labels: Ints) -> Overlap:
        in_small, in_large = (
            np.zeros(len(self.small.neighbour), bool),
            np.zeros(len(self.large.neighbour), bool),
        )
        counterpart = _counterparts(self.small, self.large, labels, in_small, in_large)
        small = np.flatnonzero(counterpart >= 0)
        return Overlap(int(np.count_nonzero(labels >= 0)), in_small, in_large, small, counterpart[small])

    def terms(self, overlap: Overlap | None, log_odds: float) -> EdgeTerms:
        """The terms that an overlap shows, or else a guess. Each pair also gets the prior `log_odds`."""
        neither, only_small, only_large, both = self._log_ratios(overlap)
        small_cost = np.full(len(self.small.neighbour), neither - only_small)
        large_cost = np.full(len(self.large.neighbour), neither - only_large)
        kind_gain = np.zeros((0, 0, 0))
        if self.features:
            odds = kind_odds(self.features, overlap and self._kind_counts(overlap))
            feature, kind_gain = np.arange(len(self.features)), np.log(odds.paired)
            small_cost -= odds.single[0, feature, self.small.kind].sum(axis=1)
            large_cost -= odds.single[1, feature, self.large.kind].sum(axis=1)
        gain = both - only_small - only_large + neither
        count = np.arange(len(self.small.start))
        by_count = count * (log_odds + neither * (count - 1) / 2)
        return EdgeTerms(self.small, self.large, small_cost, large_cost, gain, kind_gain, by_count)

    def score(self, labels: Ints, fitted: bool = True) -> float:
        """What the edges say of a labelling, with the shares that it shows if `fitted`, or else a guess."""
        overlap = self.overlap(labels)
        return edge_score(self.terms(overlap if fitted else None, 0.0), overlap)

    def _log_ratios(self, overlap: Overlap | None) -> list[float]:
        """For an edge in neither graph, the small only, the large only, and both."""
        p, q = _density(self.small), _density(self.large)
        both = p * q + _FIRST_AGREEMENT * (min(p, q) - p * q)
        if overlap:
            guessed = 2 * _GUESSED_EDGES / min(p, q)
            seen = [int(np.count_nonzero(arcs)) for arcs in overlap[1:3]] + [len(overlap.small)]
            total = _ordered_pairs(overlap.pairs) + guessed
            p, q, both = (
                (count + guessed * share) / total for count, share in zip(seen, (p, q, both), strict=True)
            )
            both = max(both, p * q)
        joint = 1 - p - q + both, p - both, q - both, both
        independent = (1 - p) * (1 - q), p * (1 - q), (1 - p) * q, p * q
        return [log(a / b) for a, b in zip(joint, independent, strict=True)]

    def _kind_counts(self, overlap: Overlap) -> KindTables:
        levels, count = max(feature.levels for feature in self.features), len(self.features)
        rows = levels * np.arange(count)
        both = (self.small.kind[overlap.small] + rows) * levels + self.large.kind[overlap.large]
        single = [
            np.bincount((arcs.kind[among] + rows).ravel(), minlength=count * levels)
            for arcs, among in ((self.small, overlap.in_small), (self.large, overlap.in_large))
        ]
        paired = np.bincount(both.ravel(), minlength=count * levels**2)
        # Each edge is two arcs.
        return KindTables(
            paired.reshape(count, levels, levels) / 2, np.reshape(single, (2, count, levels)) / 2
        )


def edge_score(terms: EdgeTerms, overlap: Overlap) -> float:
    """All of a labelling's score but the unary terms."""
    kinds = terms.small.kind[overlap.small], terms.large.kind[overlap.large]
    gain = terms.gain * len(overlap.small) + terms.kind_gain[np.arange(len(terms.kind_gain)), *kinds].sum()
    cost = terms.small_cost @ overlap.in_small + terms.large_cost @ overlap.in_large
    return float((gain - cost) / 2 + terms.by_count[overlap.pairs])


def adjacency(arcs: Supercliques) -> csr_array:
    size = len(arcs.start) - 1
    return csr_array((np.ones(len(arcs.neighbour)), arcs.neighbour, arcs.start), shape=(size, size))


def _density(arcs: Supercliques) -> float:
    """Never quite 0 or 1."""
    return (len(arcs.neighbour) + 1) / (_ordered_pairs(len(arcs.start) - 1) + 2)


def _ordered_pairs(count: int) -> int:
    return count * (count - 1)


@kernel
def _counterparts(
    small: Supercliques, large: Supercliques, labels: Ints, in_small: Mask, in_large: Mask
) -> Ints:
    """For each small arc, the large one that it is mapped to, or -1. Marks the arcs among matched nodes."""
    counterpart, arc_to = np.full(len(in_small), -1), np.full(len(large.start), -1)
    taken = np.full(len(large.start), False)
    for label in labels:
        taken[label] = True  # -1 marks the spare last entry
    for node, label in enumerate(labels):
        if label < 0:
            continue
        for y in range(large.start[label], large.start[label + 1]):
            arc_to[large.neighbour[y]], in_large[y] = y, taken[large.neighbour[y]]
        for x in range(small.start[node], small.start[node + 1]):
            other = labels[small.neighbour[x]]
            in_small[x] = other >= 0
            if large.start[label] <= arc_to[other] < large.start[label + 1]:
                counterpart[x] = arc_to[other]
    return counterpart
