"""Offsets dealt into folds by block.

Whole blocks are held out because neighbouring offsets share their errors and would flatter a fit.
"""

from dataclasses import dataclass
from functools import cached_property

from ..arrays import Floats, Ints
from .blocks import Blocks
from .fit import Stiffness, fit_cells
from .offsets import Cells, Offsets, condense
from .spline import Box
from .warp import Warp

FOLDS = 5  # derived: the fewest for which a knight's move keeps the blocks of a fold apart
_CELLS_ON_A_BLOCK_SIDE = 2  # a judgement of time against detail


@dataclass(frozen=True, eq=False)
class Folds:
    """Offsets summed over `cells` that lie in `blocks`. Fits begin at `start`, and cover the `box`."""

    cells: Cells
    blocks: Blocks
    start: Warp
    box: Box

    @classmethod
    def of(cls, offsets: Offsets, start: Warp, side: float) -> "Folds":
        blocks = Blocks.over(*offsets.bounds, side)
        return cls(condense(offsets, start, blocks.split(_CELLS_ON_A_BLOCK_SIDE)), blocks, start, offsets.box)

    def __len__(self) -> int:
        return len(self.cells.position)

    @property
    def extent(self) -> float:
        return float(self.box.size.max()) or self.blocks.side

    def fold_at(self, xy: Floats) -> Ints:
        """Folds are a knight's move apart, so that no two blocks of one fold touch."""
        row, column = self.blocks.locate(xy)
        return (column + 2 * row) % FOLDS

    @cached_property
    def splits(self) -> list[tuple[Cells, Cells]]:
        """For each fold: the cells of the others, and its own."""
        fold = self.fold_at(self.cells.position)
        return [(self.cells[fold != k], self.cells[fold == k]) for k in range(FOLDS)]

    def fitted(self, stiffness: Stiffness, without: int | None = None) -> Warp:
        """The warp that fits all the cells, or all but those of one fold."""
        kept = self.cells if without is None else self.splits[without][0]
        return fit_cells(kept, self.start, stiffness, self.box) if len(kept.position) else self.start
