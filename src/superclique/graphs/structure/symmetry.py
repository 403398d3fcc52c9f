"""Exact copies of symmetric graphs: rings, grids, trees, regular graphs and repeated components.

Relaxation cannot choose among a graph's symmetries, and settles on a blend of them. Colour refinement can: it
gives one tied pair a colour of their own, and lets the consequences spread, until no tie is left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ...arrays import Floats, Ints
from ...engine.grouping import Supercliques

# The search gives up after visiting this many arcs, which takes a few seconds. A pass counts as at least that
# many.
_MOST_WORK, _LEAST_PASS = 100_000_000, 2000


def isomorphism(
    graphs: tuple[Supercliques, Supercliques], attributes: Floats, goes_on: Callable[[], bool]
) -> tuple[Ints, Floats] | None:
    """Each data node's partner if the graphs are the same, and one over the number of nodes that are like it.

    `attributes` has a row for each node of the data and then of the model. It never backtracks over an
    earlier choice, so that it may miss the isomorphism of a strongly regular graph.
    """
    data, model = graphs
    size = len(data.start) - 1
    if len(model.start) != len(data.start) or len(model.neighbour) != len(data.neighbour):
        return None
    union = _Union.of(data, model)
    colour = union.forced(attributes)
    if colour is None:
        return None
    probability = 2 / np.bincount(colour)[colour[:size]]
    while colour is not None and goes_on():
        # Most ties that are left are between twins, which may pair off in any order.
        paired = np.empty_like(colour)
        paired[np.argsort(colour[:size])] = paired[size + np.argsort(colour[size:])] = np.arange(size)
        if union.refined(paired) is not None:
            return np.argsort(paired[size:])[paired[:size]], probability
        colour = next(union.with_one_tie_broken(colour), None)
    return None


def orbit_sizes(arcs: Supercliques, attributes: Floats) -> Ints:
    """For each node, how many a symmetry may take it to, itself included; 1 if the work runs out."""
    size, colour = len(attributes), _Union.of(arcs, arcs).forced(np.concatenate([attributes, attributes]))
    return np.ones(size, np.int64) if colour is None else np.bincount(colour[:size])[colour[:size]]


@dataclass
class _Union:
    """Both graphs as one, the data's `size` nodes first."""

    size: int
    start: Ints
    neighbour: Ints
    kind: Ints
    work: int = 0

    @classmethod
    def of(cls, data: Supercliques, model: Supercliques) -> "_Union":
        size, kind = len(data.start) - 1, _classes(np.concatenate([data.kind, model.kind]))
        start = np.concatenate([data.start, model.start[1:] + data.start[-1]])
        return cls(size, start, np.concatenate([data.neighbour, model.neighbour + size]), _mixed(kind))

    def forced(self, attributes: Floats) -> Ints | None:
        """The colours that need no choice."""
        colour = self.refined(_classes(attributes))
        # Refinement cannot tell the nodes of a regular graph apart, though it may have no symmetry.
        while colour is not None and len(ways := list(islice(self.with_one_tie_broken(colour), 2))) == 1:
            colour = ways[0]
        return colour

    def refined(self, colour: Ints) -> Ints | None:
        """Split the colours by their neighbours' until none splits. None if the graphs then differ."""
        while self.work < _MOST_WORK:
            self.work += max(len(self.neighbour) + len(colour), _LEAST_PASS)
            sums = np.append(np.uint64(0), np.cumsum(_mixed(_mixed(colour)[self.neighbour] + self.kind)))
            finer = np.unique(
                _mixed(np.diff(sums[self.start])) + colour.astype(np.uint64), return_inverse=True
            )[1]
            if not np.array_equal(np.bincount(finer[: self.size]), np.bincount(finer[self.size :])):
                break
            if finer.max() == colour.max():
                return finer
            colour = finer
        return None

    def with_one_tie_broken(self, colour: Ints) -> Iterator[Ints]:
        """Give a tied data node a new colour, with each of its equals that leads to no contradiction."""
        tied = (np.bincount(colour)[colour[: self.size]] > 2) & (np.diff(self.start[: self.size + 1]) > 0)
        node = int(tied.argmax())
        for partner in self.size + np.flatnonzero(colour[self.size :] == colour[node]) if tied.any() else ():
            marked = colour.copy()
            marked[node] = marked[partner] = colour.max() + 1
            if (finer := self.refined(marked)) is not None:
                yield finer


def _classes(rows: np.ndarray) -> Ints:
    """Equal rows get equal numbers, which count up from 0."""
    return np.unique(rows, axis=0, return_inverse=True)[1] if rows.size else np.zeros(len(rows), np.int64)


def _mixed(values: Ints) -> Ints:
    """A 64-bit hash of each value, so that sums of different multisets differ."""
    mixed = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
