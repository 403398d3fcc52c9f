"""Polylines as flat arrays, and numbers for their points and edges."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from ..arrays import Floats, Ints, Mask, totals
from ..compute import kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing


@dataclass(frozen=True, eq=False)
class Paths:
    """Vertices `xy` (v, 2) with the ascending number of the `path` of each; a feature and width per path."""

    xy: Floats
    path: Ints
    feature: Ints
    width: Floats

    @property
    def edges(self) -> Ints:
        """The vertices that have a successor on their path."""
        return np.flatnonzero(self.path[1:] == self.path[:-1])

    @property
    def lengths(self) -> Floats:
        """The length of each path."""
        dx, dy = np.diff(self.xy[:, 0]), np.diff(self.xy[:, 1])
        return totals(
            self.path[1:], np.sqrt(dx * dx + dy * dy) * (np.diff(self.path) == 0), len(self.feature)
        )

    def finite(self) -> "Paths":
        """Without the paths that have a vertex at no finite place."""
        is_finite = np.isfinite(self.xy)
        return (
            self if is_finite.all() else self.select(~np.isin(self.path, self.path[~is_finite.all(axis=1)]))
        )

    def select(self, vertices: Ints | Mask) -> "Paths":
        """The same paths with only some of their vertices."""
        return replace(self, xy=self.xy[vertices], path=self.path[vertices])


def paths_of(lines: np.ndarray, feature: Ints, width: Floats | None = None) -> Paths:
    """The paths of LineStrings or LinearRings."""
    xy, path = shapely.get_coordinates(lines, return_index=True)
    return Paths(xy, path, feature, np.zeros(len(lines)) if width is None else width)


def joined(parts: list[Paths]) -> Paths:
    """Several sets of paths as one."""
    first = np.cumsum([0] + [len(part.feature) for part in parts])
    return Paths(
        np.concatenate([part.xy for part in parts]),
        np.concatenate([part.path + start for part, start in zip(parts, first, strict=False)]),
        np.concatenate([part.feature for part in parts]),
        np.concatenate([part.width for part in parts]),
    )


def number_points(xy: Floats) -> Ints:
    """A number for each point (n, 2), the same for equal points, in order of first appearance."""
    return _numbered(np.add(xy, 0.0, dtype=float, order="C").view(np.uint64))[0]  # the sum turns -0 into 0


def number_edges(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """A number for each edge between numbered points, whichever way it runs, and the first edge of each."""
    return _numbered(np.column_stack([np.minimum(start, end), np.maximum(start, end)]).astype(np.uint64))


def _numbered(pairs: Ints) -> tuple[Ints, Ints]:
    """`pandas.factorize` for pairs, in a quarter of its time; and the first row of each number."""
    bits = (2 * len(pairs) + 1).bit_length()
    number, first = np.empty(len(pairs), np.intp), np.empty(len(pairs), np.intp)
    return number, first[: _number(pairs, np.uint64(64 - bits), np.zeros(1 << bits, np.int32), number, first)]


@kernel
def _number(pairs: Ints, shift: np.uint64, table: Ints, number: Ints, first: Ints) -> int:
    """A hash table with linear probing, whose slots hold a row plus one."""
    count = 0
    for k in range(len(pairs)):
        one, other = pairs[k, 0], pairs[k, 1]
        key = (one ^ one >> np.uint64(32)) * _MIX + other
        slot = np.int64((key ^ key >> np.uint64(32)) * _MIX >> shift)
        row = table[slot] - 1
        while row >= 0 and (pairs[row, 0] != one or pairs[row, 1] != other):
            slot = (slot + 1) & (len(table) - 1)
            row = table[slot] - 1
        if row >= 0:
            number[k] = number[row]
        else:
            table[slot], number[k], first[count], count = k + 1, count, k, count + 1
    return count
