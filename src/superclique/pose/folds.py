"""Offsets dealt into folds by block.

Whole blocks are held out because neighbouring offsets share their errors and would flatter a fit.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from .fit import Stiffness, fit_cells
from .offsets import Cells, Offsets, condense
from .warp import Warp

FOLDS = 5
_CELLS_ON_A_BLOCK_SIDE = 2


@dataclass(frozen=True, eq=False)
class Folds:
    """Summed offsets, the fold of each, and the `side` of a block. Fits begin at `start`."""

    cells: Cells
    fold: Ints
    side: float
    start: Warp
    bounds: tuple[Floats, Floats]

    @classmethod
    def of(cls, offsets: Offsets, start: Warp, side: float) -> "Folds":
        cells = condense(offsets, start, side / _CELLS_ON_A_BLOCK_SIDE)
        return cls(cells, _placed(cells.square, offsets, side)[1], side, start, offsets.bounds)

    def __len__(self) -> int:
        return len(self.fold)

    def fitted(self, stiffness: Stiffness, without: int | None = None) -> Warp:
        """The warp that fits all the cells, or all but those of one fold."""
        kept = self.fold != without
        return fit_cells(self.cells[kept], self.start, stiffness, self.bounds) if kept.any() else self.start


def blocks_and_folds(offsets: Offsets, side: float) -> tuple[Ints, Ints]:
    """The block and the fold of each offset, as `Folds.of` deals them."""
    return _placed(offsets.squares(side / _CELLS_ON_A_BLOCK_SIDE), offsets, side)


def _placed(square: Ints, offsets: Offsets, side: float) -> tuple[Ints, Ints]:
    """Folds are a knight's move apart, so that no two blocks of one fold touch."""
    width = offsets.columns(side / _CELLS_ON_A_BLOCK_SIDE)
    row, column = (index // _CELLS_ON_A_BLOCK_SIDE for index in np.divmod(square, width))
    return row * width + column, (column + 2 * row) % FOLDS
