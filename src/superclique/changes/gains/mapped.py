"""What the map already accounts for: its lines as drawn, as they were found, and those that were not."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Mask, totals
from ...relations.alongside import parts_alongside
from ...segments.curves import Curves
from ...segments.geometry import lengths
from ...segments.grid import SegmentGrid, grid_of
from ..intervals import Intervals
from ..survey import Survey
from .parts import alongside, on_curves

_DISPLACED = 1 / 3  # of the tolerance: a stretch that was found further off counts in both places
_ASTRAY = 2.5  # units beyond the tolerance: a line so close beside a missing one is that one, drawn astray


@dataclass(frozen=True, eq=False)
class Mapped:
    """The map's `lines`, of which some are `standing`. A line within `tolerance` of one is that line.

    `missing` are the stretches that were not found, and `reach` is the tolerance around those.
    """

    lines: SegmentGrid
    standing: Mask
    tolerance: float
    missing: tuple[SegmentGrid, ...]
    reach: float

    @classmethod
    def of(cls, survey: Survey, segments: Floats, tolerance: float) -> "Mapped":
        """From the survey of these (n, 2, 2) segments."""
        cuts, gone, real = survey.cuts, survey.fates.gone, lengths(segments) > 0
        lost = totals(cuts.segment, gone[cuts.stretch] * np.abs(np.diff(cuts.shares))[:, 0], len(segments))
        displaced = (np.abs(survey.offset) > _DISPLACED * tolerance) & (gone < 0.5)
        return cls(
            lines=grid_of(np.concatenate([segments[real], survey.placed[displaced]])),
            standing=np.r_[lost[real] < 0.5, displaced[displaced]],
            tolerance=tolerance,
            missing=(grid_of(survey.stretches.ends[gone > 0.5]),) if (gone > 0.5).any() else (),
            reach=tolerance + _ASTRAY * survey.kind.unit,
        )

    def parts(self, curves: Curves) -> tuple[Intervals, Intervals]:
        """The parts of curves that lie on a line that still stands, and all that the map accounts for."""
        segment, other, shares = parts_alongside(curves.segments, self.lines, self.tolerance, smooth=True)
        close = on_curves(curves, segment, shares)
        astray = (alongside(curves, grid, self.reach) for grid in self.missing)
        return close[self.standing[other]], sum(astray, close)
