"""What the map already accounts for: its lines as drawn, as they were found, and those that were not."""

from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints
from ...compute import in_chunks
from ...io.tiles import Window
from ...relations.continuing import bridges
from ...segments.geometry import divided, lengths
from ..survey import Survey
from .claims import claims_of
from .pooling import PooledDate

# Cells. Judgements.
TIP = 6.0  # the length over which the direction at an end is taken
_WIDTH, _FINE_WIDTH = 1.5, 2.0  # that a line explains to each side; the second takes in crown and shadow
_ASTRAY = 2.5  # beyond the tolerance: a line so close beside a missing one is that one, drawn astray
_DISPLACED = 1 / 3  # of the tolerance: a stretch that was found further off counts in both places
_BRIDGE, _STEP = 50.0, 12.0  # the longest gap between dead ends, about two fields; and its pieces
_STRAIGHT = 32.0  # no warp bends a segment so short
_BATCH = 1 << 15


@dataclass(frozen=True, eq=False)
class Mapped:
    """Short (n, 2, 2) segments in cells, by the row of their starts.

    A line within `tolerance` of those that are `drawn`, or of where they were found `displaced`, is the
    map's. So is one a little further from those that are `missing`. Any line explains `width` to each side.
    `gaps` lie between dead ends that point at each other. A typical line runs for an `arc` between junctions.
    """

    drawn: Floats
    displaced: Floats
    missing: Floats
    gaps: Floats
    width: float
    tolerance: float
    arc: float

    @classmethod
    def of(cls, survey: Survey, segments: Floats, grid: PooledDate) -> "Mapped":
        """From the survey of these segments."""
        width = _FINE_WIDTH if grid.factor > 1 else _WIDTH
        tolerance = max(width, 2 * survey.kind.priors.scatter * survey.kind.unit / grid.cell)
        gone = survey.gone > 0.5
        displaced = ~gone & (np.abs(survey.offset) > _DISPLACED * tolerance * grid.cell)
        real = segments[lengths(segments) > 0]
        gaps = bridges(real, gap=_BRIDGE * grid.cell, tolerance=_WIDTH * grid.cell, tip=TIP * grid.cell)
        drawn = in_chunks(
            lambda a, b: grid.to_cells(divided(real[a:b], _STRAIGHT * grid.cell)[0]), len(real), _BATCH
        )
        return cls(
            _by_row(np.concatenate(drawn)),
            _by_row(in_cells(survey, np.flatnonzero(displaced), grid, as_found=True)),
            _by_row(in_cells(survey, np.flatnonzero(gone), grid, as_found=False)),
            _by_row(grid.to_cells(divided(gaps, _STEP * grid.cell)[0])),
            width,
            tolerance,
            survey.kind.priors.arc * survey.kind.stretch / grid.cell,
        )

    def within(self, window: Window) -> "Mapped":
        """Those that may reach into a window, from its corner."""
        (top, bottom, left, right), corner = window, window[2::-2]

        def near(segments: Floats) -> Floats:
            start, stop = (bisect(segments[:, 0, 1], row) for row in (top - _STRAIGHT, bottom + _STRAIGHT))
            band = segments[start:stop]
            return band[np.abs(band[:, 0, 0] - (left + right) / 2) < (right - left) / 2 + _STRAIGHT] - corner

        drawn, displaced, missing, gaps = map(near, (self.drawn, self.displaced, self.missing, self.gaps))
        return replace(self, drawn=drawn, displaced=displaced, missing=missing, gaps=gaps)

    def claims(self, shape: tuple[int, int]) -> tuple[Ints, Ints]:
        """The claims of the map's lines, and the wider ones of those that are missing."""
        lines = claims_of(np.concatenate([self.drawn, self.displaced]), self.tolerance, shape)
        return lines, claims_of(self.missing, self.tolerance + _ASTRAY, shape)


def in_cells(survey: Survey, rows: Ints, grid: PooledDate, *, as_found: bool) -> Floats:
    """Some of the survey's stretches as segments among the cells: as they are drawn, or `as_found`."""

    def some(start: int, stop: int) -> Floats:
        stretches = survey.strokes[rows[start:stop]]
        aside = as_found * survey.offset[rows[start:stop], None] * stretches.normal
        return grid.to_cells(stretches.ends + aside[:, None])

    return np.concatenate(in_chunks(some, len(rows), _BATCH)) if len(rows) else np.zeros((0, 2, 2))


def _by_row(segments: Floats) -> Floats:
    segments = segments[np.isfinite(lengths(segments)) & (lengths(segments) > 0)]
    return segments[np.argsort(segments[:, 0, 1])]
