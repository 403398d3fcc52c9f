"""A grid of square blocks over a plane, in which evidence is summed and held out."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints, totals
from ..compute import kernel

_MOST_ON_A_SIDE = 2000  # a limit on memory, which only a long thin corridor reaches


@dataclass(frozen=True, eq=False)
class Blocks:
    """Squares of one `side`, in `shape` (rows, columns) from the corner `origin`, numbered row by row."""

    origin: Floats
    side: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, low: Floats, high: Floats, side: float) -> Self:
        """Blocks of about `side` that fit a box without slivers. Centred, so a mirror image gets the same."""
        (left, top), (right, bottom) = low.tolist(), high.tolist()
        extent = max(right - left, bottom - top) or side
        side = float(extent / min(max(round(extent / side), 1), _MOST_ON_A_SIDE))
        rows, columns = (max(ceil(each / side - 1e-9), 1) for each in (bottom - top, right - left))
        return cls(
            np.array([left + right - columns * side, top + bottom - rows * side]) / 2, side, (rows, columns)
        )

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def split(self, parts: int) -> "Blocks":
        """The same ground in blocks that are so many times smaller."""
        return Blocks(self.origin, self.side / parts, (self.shape[0] * parts, self.shape[1] * parts))

    def locate(self, xy: Floats) -> tuple[Ints, Ints]:
        """The row and column of the block nearest to each of (n, 2) points."""
        row, column = np.divmod(self.number(xy), self.shape[1])
        return row, column

    def number(self, xy: Floats) -> Ints:
        """The number of the block nearest to each of (n, 2) points."""
        number = np.empty(len(xy), np.intp)
        left, top = self.origin.tolist()
        _number(np.ascontiguousarray(xy, float), left, top, self.side, *self.shape, number)
        return number

    def totals(self, xy: Floats, values: Floats | None = None) -> Floats:
        """The sum of `values` over the points in each block, or else their number."""
        weights = np.ones(len(xy)) if values is None else values
        return totals(self.number(xy), weights, len(self)).reshape(self.shape)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        return self.origin, self.origin + self.side * np.array(self.shape[::-1])

    @property
    def centres(self) -> Floats:
        """The (n, 2) middles of the blocks, by number."""
        return self.origin + self.side * (np.indices(self.shape)[::-1].reshape(2, -1).T + 0.5)

    @property
    def corners(self) -> Floats:
        """The (n, 4, 2) corners of the blocks, by number."""
        return self.centres[:, None] + self.side / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def with_neighbours(values: Floats) -> Floats:
    """The sum of a (rows, columns) array over each block and the eight around it."""
    return ndimage.correlate(values, np.ones((3, 3)), mode="constant")


@kernel
def _number(xy: Floats, left: float, top: float, side: float, rows: int, columns: int, number: Ints) -> None:
    for k in range(len(xy)):
        x, y = (xy[k, 0] - left) / side, (xy[k, 1] - top) / side
        number[k] = int(min(y, rows - 1) if y > 0 else 0) * columns + int(min(x, columns - 1) if x > 0 else 0)
