"""What a warp is fitted to: measured offsets, and their sums over small cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Mask, bounds
from ..compute import by_rows, kernel
from .blocks import Blocks
from .spline import Box
from .warp import Warp

# Judgements, unless a source is given.
# A faint pull towards the starting warp settles the directions that no offset fixes.
_ANCHOR = 1e-6
_LINES_IN_A_BLOCK = 8  # enough to fix a shift both ways
_MOST_EMPTY = 400  # squares for each that is occupied
_FEWEST_LINES, _FEW_BLOCKS = 3, (24, 80)  # a small scene needs smaller blocks to have enough of them


@dataclass(frozen=True, eq=False)
class Offsets:
    """Row k says `normal[k] . warp(position[k]) = target[k]`, with the precision `weight[k]`.

    A line fixes the warp only across itself, so it gives rows with one unit normal; a pair of points
    gives two rows. Rows of the same `line` (a small non-negative integer) may share their error.
    """

    position: Floats
    normal: Floats
    target: Floats
    weight: Floats
    line: Ints

    @classmethod
    def of_points(cls, data: Floats, model: Floats, weight: Floats) -> Self:
        """Offsets that take each (n, 2) data point to its model point."""
        axes, pair = np.tile(np.eye(2), (len(data), 1)), np.arange(len(data)).repeat(2)
        return cls(data[pair], axes, np.ravel(model), weight[pair], pair)

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Ints | Mask) -> "Offsets":
        position, normal, target, weight = (
            _taken(column, rows) for column in (self.position, self.normal, self.target, self.weight)
        )
        return Offsets(position, normal, target, weight, self.line[rows])

    def residuals(self, warp: Warp) -> Floats:
        """How far the warp falls short of each target, along the normal."""

        def short(rows: slice) -> Floats:
            return self.target[rows] - np.einsum("ij,ij->i", self.normal[rows], warp(self.position[rows]))

        return by_rows(short, len(self))

    def summed(self, residual: Floats, group: Ints) -> tuple[Floats, Floats, Floats]:
        """For each group of rows: its mean position, the sum of w r n, and the sum of w n n'."""
        count = group.max() + 1
        sums = np.zeros((count, 2)), np.zeros((count, 2)), np.zeros((count, 2, 2))
        places, normal, weight = (
            np.ascontiguousarray(x, float) for x in (self.position, self.normal, self.weight)
        )
        _sum_rows(group, places, normal, residual, weight, *sums)
        return sums

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        return bounds(self.position)

    @cached_property
    def box(self) -> Box:
        return Box.around(self.position)

    @cached_property
    def extent(self) -> float:
        """The longer side of the box around the positions."""
        return float(np.max(self.bounds[1] - self.bounds[0])) or 1.0

    @cached_property
    def precision(self) -> Floats:
        """(n, 2, 2): w n n' of each row."""
        x, y = self.normal.T * np.sqrt(self.weight)
        return np.column_stack([x * x, x * y, x * y, y * y]).reshape(-1, 2, 2)

    @cached_property
    def by_line(self) -> Ints:
        """The rows, line by line."""
        return np.argsort(self.line)

    @cached_property
    def block_side(self) -> float:
        """The side of a block that holds a handful of lines or parts of long ones, where there are any."""
        lines = max(len(self) / 2, int(np.count_nonzero(np.bincount(self.line))))
        blocks = max(lines / _LINES_IN_A_BLOCK, np.clip(lines / _FEWEST_LINES, *_FEW_BLOCKS))
        side, finest = self.extent / np.sqrt(blocks), self.extent / np.sqrt(_MOST_EMPTY * blocks)
        # Lines in clusters occupy fewer blocks than the box has, so the blocks must shrink.
        while side > finest and (filled := self._occupied(side) / blocks) < 0.8:
            side = max(side * np.sqrt(filled), finest)
        return side

    def _occupied(self, side: float) -> int:
        return int(np.count_nonzero(np.bincount(Blocks.over(*self.bounds, side).number(self.position))))


@dataclass(frozen=True, eq=False)
class Cells:
    """Offsets summed over cells: near `position[k]`, the warp is `target[k]` with a 2 x 2 precision."""

    position: Floats
    target: Floats
    precision: Floats

    def __getitem__(self, rows: Ints | Mask) -> "Cells":
        return Cells(*(_taken(column, rows) for column in vars(self).values()))

    def misfit(self, warp: Warp) -> Floats:
        """Each cell's chi-square."""
        (x, y), (xx, xy, _, yy) = (self.target - warp(self.position)).T, self.precision.reshape(-1, 4).T
        return xx * x * x + 2 * xy * x * y + yy * y * y


def _taken(column: np.ndarray, rows: Ints | Mask) -> np.ndarray:
    """`column[rows]`, several times faster for short rows."""
    return column.compress(rows, axis=0) if rows.dtype == bool else column.take(rows, axis=0)


def condense(offsets: Offsets, start: Warp, cells: Blocks) -> Cells:
    """Sum the offsets over cells, within which the correction to `start` is taken as constant."""
    square = cells.number(offsets.position)
    occupied = np.bincount(square, offsets.weight) > 0
    position, pull, precision = offsets.summed(
        offsets.residuals(start), np.maximum(np.cumsum(occupied) - 1, 0)[square]
    )
    target = start(position)
    _correct(pull, precision, target)
    return Cells(position, target, precision)


@kernel
def _correct(pull: Floats, precision: Floats, target: Floats) -> None:
    """Anchor each precision, and add to its `target` the shift that the pull asks for."""
    for k in range(len(pull)):
        trace = precision[k, 0, 0] + precision[k, 1, 1]
        precision[k, 0, 0] += _ANCHOR * trace
        precision[k, 1, 1] += _ANCHOR * trace
        # Scaled to a trace of 1 first, so that faint cells do not underflow.
        xx, xy, yy = precision[k, 0, 0] / trace, precision[k, 0, 1] / trace, precision[k, 1, 1] / trace
        x, y, determinant = pull[k, 0] / trace, pull[k, 1] / trace, xx * yy - xy * xy
        target[k, 0] += (yy * x - xy * y) / determinant
        target[k, 1] += (xx * y - xy * x) / determinant


@kernel
def _sum_rows(
    group: Ints,
    position: Floats,
    normal: Floats,
    residual: Floats,
    weight: Floats,
    centre: Floats,
    pull: Floats,
    precision: Floats,
) -> None:
    for k in range(len(group)):
        if weight[k] > 0:
            for i in range(2):
                centre[group[k], i] += weight[k] * position[k, i]
                pull[group[k], i] += weight[k] * normal[k, i] * residual[k]
                for j in range(2):
                    precision[group[k], i, j] += weight[k] * normal[k, i] * normal[k, j]
    for g in range(len(centre)):
        for i in range(2):
            centre[g, i] /= precision[g, 0, 0] + precision[g, 1, 1]
