"""One picture and one map, both with north at the top, and where to search."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness
from ...pose.warp import Warp
from ...segments.geometry import lengths, middles, within
from ..types import Search
from .hedge import FLAT, Hedge
from .pieces import MapCutter, MapPieces
from .source import PixelSource

_NO_BENDS = Stiffness()
# A judgement.
_RIM = 8.0  # cells beyond the picture, from which a piece may yet be drawn into it


@dataclass(frozen=True, eq=False)
class ImageJob:
    """`cell` is the side, in pixels, of the cells in which a hedge would be one or two wide.

    The fit starts from the `usual` stiffness of other dates, and looks for lines of the shape of the `hedge`.
    """

    source: PixelSource
    cutter: MapCutter
    search: Search
    cell: int
    usual: Stiffness = _NO_BENDS
    hedge: Hedge = FLAT

    @property
    def may_bend(self) -> bool:
        return self.search.stiffness is None or self.search.stiffness.amplitude > 0

    def in_view(self, warp: Warp, cell: int) -> tuple[MapPieces, Floats]:
        """The pieces that `warp` lays on the picture, and their (n, 2, 2) places there in pixels."""
        pieces = self.cutter.pieces(cell * warp.scale)
        placed, rim = warp.inverse(pieces.ends), np.full(2, _RIM * cell)
        kept = within(middles(placed), -rim, self.source.size + rim) & (lengths(placed) > 0)
        return (pieces, placed) if kept.all() else (pieces[kept], placed[kept])
