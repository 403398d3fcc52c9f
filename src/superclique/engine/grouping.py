"""Groupings: which nodes are neighbours, given the nodes that are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Ints, Mask, ranges
from .assignment import run_starts
from .delaunay import delaunay_rings
from .kinds import ArcFeature
from .spatial import BoxTree, box_tree


class Supercliques(NamedTuple):
    """Node `u` has the arcs `start[u]:start[u + 1]`; a node that was not asked for has none.

    Arc `a` leads to `neighbour[a]`, and `kind[a]` holds its level on each of the grouping's arc features.
    """

    start: Ints
    neighbour: Ints
    kind: Ints

    @classmethod
    def of(cls, centre: Ints, neighbour: Ints, kind: Ints, size: int) -> "Supercliques":
        """From arcs in ascending order of `centre`, in a graph of `size` nodes."""
        return cls(run_starts(centre, size), neighbour, np.require(kind, np.int64, ["C", "W"]))

    @property
    def centre(self) -> Ints:
        """The node that each arc leaves."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def around(self, nodes: Ints) -> tuple[Ints, Ints]:
        """For each arc of `nodes`, its node's position in `nodes`, and its own number."""
        return ranges(self.start[nodes], self.start[nodes + 1] - self.start[nodes])


class Grouping(Protocol):
    """The relations of one graph."""

    # Neighbours come in anticlockwise order, so that supercliques are rings.
    ordered: ClassVar[bool]
    # Deleting a node changes the supercliques of its neighbours only.
    local: ClassVar[bool]

    @property
    def features(self) -> tuple[ArcFeature, ...]: ...

    def supercliques(self, nodes: Ints, kept: Mask) -> Supercliques:
        """The neighbours among the kept nodes that each of `nodes` (ascending) has, or would have if kept."""


@dataclass(frozen=True)
class DelaunayGrouping:
    """Delaunay neighbours of the (n, 2) points `xy`. `kinds(centre, neighbour)` gives the arcs' features."""

    xy: Floats
    features: tuple[ArcFeature, ...] = ()
    kinds: Callable[[Ints, Ints], Ints] | None = None
    ordered: ClassVar[bool] = True
    local: ClassVar[bool] = True

    @cached_property
    def tree(self) -> BoxTree:
        return box_tree(self.xy)

    def supercliques(self, nodes: Ints, kept: Mask) -> Supercliques:
        counts, neighbour = delaunay_rings(self.tree, nodes, kept)
        centre = np.repeat(nodes, counts)
        kind = self.kinds(centre, neighbour) if self.kinds else np.zeros((len(centre), 0), np.int64)
        return Supercliques.of(centre, neighbour, kind, len(kept))


@dataclass(frozen=True)
class EdgeGrouping:
    """Given arcs, each listed from both of its ends. Deleting a node only takes its arcs away."""

    arcs: Supercliques
    features: tuple[ArcFeature, ...] = ()
    ordered: ClassVar[bool] = False
    local: ClassVar[bool] = True

    def supercliques(self, nodes: Ints, kept: Mask) -> Supercliques:
        position, arcs = self.arcs.around(nodes)
        alive = kept[self.arcs.neighbour[arcs]]
        arcs = arcs[alive]
        return Supercliques.of(
            nodes[position[alive]], self.arcs.neighbour[arcs], self.arcs.kind[arcs], len(kept)
        )


@dataclass(frozen=True)
class RuleGrouping:
    """Any rule from an array of nodes to the (k, 2) edges among them.

    A node that is not kept gets the kept neighbours that the rule gives it among all the nodes asked for.
    """

    rule: Callable[[Ints], Ints]
    features: tuple[ArcFeature, ...] = ()
    ordered: ClassVar[bool] = False
    local: ClassVar[bool] = False

    def supercliques(self, nodes: Ints, kept: Mask) -> Supercliques:
        asked = np.zeros(len(kept), bool)
        asked[nodes] = True
        arcs = self._arcs(kept, asked & kept)
        if (asked & ~kept).any():
            arcs = np.concatenate([arcs, self._arcs(kept | asked, asked & ~kept)])
        centre, neighbour = np.unique(arcs[kept[arcs[:, 1]]], axis=0).T.copy()
        return Supercliques.of(centre, neighbour, np.zeros((len(centre), 0), np.int64), len(kept))

    def _arcs(self, among: Mask, leaving: Mask) -> Ints:
        edges = self.rule(np.flatnonzero(among))
        arcs = np.concatenate([edges, edges[:, ::-1]])
        return arcs[leaving[arcs[:, 0]] & (arcs[:, 0] != arcs[:, 1])]


def graph_of(grouping: Grouping, kept: Mask) -> tuple[Ints, Ints]:
    """The (k, 2) edges of the graph on the kept nodes, and their (k, features) kinds."""
    arcs = grouping.supercliques(np.flatnonzero(kept), kept)
    edges = np.column_stack([arcs.centre, arcs.neighbour])
    _, first = np.unique(np.sort(edges) @ [len(kept), 1], return_index=True)
    return edges[first], arcs.kind[first]
