"""Two sets of segments that are to be matched, and the scales that the map sets."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...errors import LimitError
from ...pose.warp import Warp
from ...segments.geometry import middles, spacing_of, thinned, typical_length, within
from ...segments.grid import MOST_CROWDED, SegmentGrid, crowding, grid_of

# Judgements, unless a source is given.
_EVEN_CROWDING = 8  # what evenly spread lines may reach, however few they are
_SAMPLE = 2000  # segments that suffice to find and to judge a rigid pose


@dataclass(frozen=True, eq=False)
class SegmentSets:
    """Data segments, in canonical order, and the indexed map. Lengths are in the map's units."""

    data: Floats
    grid: SegmentGrid
    spacing: float  # the side of a field: of the squares that would take as much line to enclose
    grain: float  # the tolerance at which lines can still be told apart

    @property
    def model(self) -> Floats:
        return self.grid.segments

    def under(self, warp: Warp, margin: float) -> "SegmentSets":
        """The scene with only the data that `warp` brings within `margin` of the map's box."""
        low, high = self.grid.low - margin, self.grid.high + margin
        moved = warp(self.data)
        kept = (
            within(moved[:, 0], low, high)
            | within(moved[:, 1], low, high)
            | within(middles(moved), low, high)
        )
        return self if kept.all() else replace(self, data=self.data.compress(kept, 0))

    def sample(self) -> "SegmentSets":
        """The scene with an even sample of the data, which keeps enough segments on a sparse map."""
        stride = min(len(self.data), len(self.model)) // _SAMPLE + 1
        return replace(self, data=thinned(self.data, max(len(self.data) // stride, 1)))


def scene_of(data: Floats, model: Floats) -> SegmentSets:
    grid = grid_of(model)
    _check_crowding("map", crowding(grid))
    if len(data) > MOST_CROWDED:
        some = thinned(data, 10 * MOST_CROWDED)
        _check_crowding("data", (crowding(grid_of(some)) - _EVEN_CROWDING) * len(data) / len(some))
    length = typical_length(model)
    spacing = spacing_of(model)
    return SegmentSets(data, grid, spacing, grain=np.sqrt(spacing * min(length, spacing)) / 10)


def _check_crowding(side: str, crowd: float) -> None:
    if crowd > MOST_CROWDED:
        raise LimitError(
            f"The {side} has more than {MOST_CROWDED:,} lines on top of one another, which no match can "
            "tell apart. Remove the copies, or check the coordinates."
        )
