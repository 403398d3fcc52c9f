"""Stretches: the short lengths of line of which each is judged to be there or not.

A *stroke* is a line followed as straight on as it goes, through junctions too. An *arc* is the part of a
stroke between two junctions or corners. Neither depends on where the map's features happen to end.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from ..segments.geometry import equal_parts

STRETCH = 2.0
"""The length of a stretch, in units: about the shortest along which speckle is not shared."""

_SIDE = 8  # stretches; further on, the fields beside a line may be others. A judgement


@dataclass(frozen=True, eq=False)
class RowGroups:
    """Consecutive rows: group k has those from `edges[k]` up to `edges[k + 1]`."""

    edges: Ints

    @classmethod
    def opening(cls, begins: Mask) -> "RowGroups":
        return cls(np.append(np.flatnonzero(begins), len(begins)))

    @property
    def first(self) -> Ints:
        return self.edges[:-1]

    @cached_property
    def size(self) -> Ints:
        return self.edges[1:] - self.first

    @cached_property
    def number(self) -> Ints:
        """The group of each row."""
        return np.arange(len(self.size)).repeat(self.size)

    def sums(self, values: Floats) -> Floats:
        """In float32, of values with any further axes."""
        sums = np.zeros((len(self.size), *values.shape[1:]), np.float32)
        values = np.ascontiguousarray(values, np.float32)
        _add_up(self.edges, values.reshape(len(values), -1), sums.reshape(len(sums), -1))
        return sums


@kernel
def _add_up(edges: Ints, values: Floats, sums: Floats) -> None:
    for group in range(len(sums)):
        for row in range(edges[group], edges[group + 1]):
            for k in range(sums.shape[1]):
                sums[group, k] += values[row, k]


@dataclass(frozen=True, eq=False)
class Stretches:
    """Chords `ends` (n, 2, 2) in walking order, with the ascending numbers of their `stroke` and `arc`.

    `length` is that of the line itself. `width` is that of a line drawn as a thin polygon, else 0.
    `at_end` says whether a stretch is the first or last of its arc.
    """

    ends: Floats
    length: Floats
    width: Floats
    stroke: Ints
    arc: Ints
    at_end: Mask

    def __len__(self) -> int:
        return len(self.length)

    @cached_property
    def _points(self) -> np.ndarray:
        """The ends as complex numbers, on which NumPy is several times as fast."""
        return np.ascontiguousarray(self.ends).view(complex)[..., 0].T

    @cached_property
    def middles(self) -> Floats:
        return (self._points[0] + self._points[1])[:, None].view(float) / 2

    @cached_property
    def heading(self) -> Floats:
        """The (n, 2) unit vectors along the stretches."""
        x, y = (self._points[1] - self._points[0])[:, None].view(float).T
        size = np.sqrt(x * x + y * y)
        return np.column_stack([(x + (size == 0)) / (size + (size == 0)), y / (size + (size == 0))])

    @property
    def normal(self) -> Floats:
        """The (n, 2) unit vectors across the stretches, towards positive offsets."""
        return (self.heading.view(complex) * 1j).view(float)

    @cached_property
    def strokes(self) -> RowGroups:
        return RowGroups.opening(opens(self.stroke))

    @cached_property
    def arcs(self) -> RowGroups:
        return RowGroups.opening(opens(self.arc))

    @cached_property
    def sides(self) -> RowGroups:
        """The arcs, of which long ones are cut into equal parts: about the side of one field each."""
        arc, shares = equal_parts(-(-self.arcs.size // _SIDE))
        within = np.ceil(shares[:, 0] * self.arcs.size[arc] - 1e-9).astype(np.intp)
        return RowGroups(np.append(self.arcs.first[arc] + within, len(self)))

    @cached_property
    def sides_by_arc(self) -> RowGroups:
        return RowGroups.opening(opens(self.arc[self.sides.first]))

    def smoothed(self, values: Floats, counted: Mask, reach: int) -> Floats:
        """The mean of the `counted` values within `reach` stretches on the same arc; 0 if there are none."""
        means = np.empty(len(self), np.float32)
        _smooth(self.arcs.edges, values, counted, reach, means)
        return means


@kernel
def _smooth(edges: Ints, values: Floats, counted: Mask, reach: int, means: Floats) -> None:
    for arc in range(len(edges) - 1):
        first, stop, total, count = edges[arc], edges[arc + 1], 0.0, 0
        for row in range(first - reach, stop):
            if row + reach < stop and counted[row + reach]:
                total, count = total + values[row + reach], count + 1
            if row >= first:
                means[row] = total / count if count else 0
            if row - reach >= first and counted[row - reach]:
                total, count = total - values[row - reach], count - 1


def opens(ascending: Ints) -> Mask:
    """Whether each of some sorted numbers is the first of its value."""
    begins = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=begins[1:])
    return begins
