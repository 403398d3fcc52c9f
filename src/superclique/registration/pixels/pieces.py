"""The map's segments cut into short pieces, each of which is looked for in the image on its own."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...segments.geometry import canonical, equal_parts, lengths, points_along
from ...segments.linework import Linework

PIECE = 20.0
"""The longest piece, in pixels, that is measured and judged on its own."""

_MOST_TRIMMED = 0.2  # of a piece, at each end
_EXACT = 1e-6


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece k runs between `ends[k]`, which are the shares `span[k]` of map segment `segment[k]`.

    `width` is that of a line published as a thin polygon, else 0. All is in the map's work coordinates.
    """

    ends: Floats
    segment: Ints
    span: Floats
    width: Floats

    def __len__(self) -> int:
        return len(self.segment)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Pieces":
        return Pieces(self.ends[rows], self.segment[rows], self.span[rows], self.width[rows])


def cut_pieces(segments: Floats, width: Floats, longest: float) -> Pieces:
    """Cut each segment into equal pieces of at most `longest`.

    Their order and direction depend on the geometry alone, and every k-th piece is an even sample.
    """
    real = np.flatnonzero(lengths(segments) > 0)
    ordered, rows, flipped = canonical(segments[real])
    row, span = equal_parts(np.ceil(lengths(ordered) / longest).astype(np.intp))
    segment = real[rows[row]]
    ends = points_along(ordered[row], span)
    return Pieces(ends, segment, np.where(flipped[row, None], 1 - span, span), width[segment])


def trimmed(pieces: Pieces, lines: Linework, margin: float) -> Pieces:
    """The pieces, stopping `margin` short of their features' ends, where the next line's blur spills over."""
    is_end = np.zeros((len(lines), 2), bool)
    row, side = np.nonzero(np.abs(lines.owner_span - 0.5) > 0.5 - _EXACT)
    is_end[lines.owner_segment[row], side] = True
    at_end = (np.abs(pieces.span - 0.5) > 0.5 - _EXACT) & is_end[
        pieces.segment[:, None], (pieces.span > 0.5) * 1
    ]
    cut = at_end * np.minimum(margin / lengths(pieces.ends), _MOST_TRIMMED)[:, None]
    return replace(pieces, ends=points_along(pieces.ends, (0, 1) + cut * (1, -1)))
