"""A grid of square blocks over a plane, in which evidence is summed and held out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, totals

_MOST_ON_A_SIDE = 2000


@dataclass(frozen=True, eq=False)
class Blocks:
    """Squares of one `side`, in `shape` (rows, columns) from the corner `origin`, numbered row by row."""

    origin: Floats
    side: float
    shape: tuple[int, int]

    @classmethod
    def over(cls, low: Floats, high: Floats, side: float) -> Self:
        """Blocks of about `side` that fit a box without slivers. Centred, so a mirror image gets the same."""
        extent = float(np.max(high - low)) or side
        side = extent / np.clip(round(extent / side), 1, _MOST_ON_A_SIDE)
        count = np.maximum(np.ceil((high - low) / side - 1e-9), 1).astype(int)
        return cls((low + high - count * side) / 2, float(side), (int(count[1]), int(count[0])))

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def locate(self, xy: Floats) -> tuple[Ints, Ints]:
        """The row and column of the block nearest to each of (n, 2) points."""
        rows, columns = self.shape
        column = np.clip((xy[:, 0] - self.origin[0]) / self.side, 0, columns - 1).astype(np.intp)
        return np.clip((xy[:, 1] - self.origin[1]) / self.side, 0, rows - 1).astype(np.intp), column

    def number(self, xy: Floats) -> Ints:
        """The number of the block nearest to each of (n, 2) points."""
        row, column = self.locate(xy)
        return row * self.shape[1] + column

    def totals(self, xy: Floats, values: Floats | None = None) -> Floats:
        """The sum of `values` over the points in each block, or else their number."""
        weights = np.ones(len(xy)) if values is None else values
        return totals(self.number(xy), weights, len(self)).reshape(self.shape)

    @property
    def centres(self) -> Floats:
        """The (n, 2) middles of the blocks, by number."""
        return self.origin + self.side * (np.indices(self.shape)[::-1].reshape(2, -1).T + 0.5)

    @property
    def corners(self) -> Floats:
        """The (n, 4, 2) corners of the blocks, by number."""
        return self.centres[:, None] + self.side / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
