"""Measures of straight segments, which are float64 arrays of shape (n, 2, 2)."""

import numpy as np

from ..arrays import Floats, Ints, Mask, bounds, ranges
from ..compute import kernel

# Judgements, unless a source is given.
_SAMPLE = 4096  # segments that suffice for a median
_HEAVIEST = 20.0  # typical lengths
_CURVE_BITS = 24  # of each coordinate

ROUNDING = 1e-6
"""Of a typical line: well above the rounding of doubles, and by judgement below anything that is drawn."""


def steps(segments: Floats) -> Floats:
    """(n, 2): the vector from each segment's start to its end."""
    start, end = _complex_ends(segments)
    return (end - start).view(float).reshape(-1, 2)


def lengths(segments: Floats) -> Floats:
    dx, dy = segments[:, 1, 0] - segments[:, 0, 0], segments[:, 1, 1] - segments[:, 0, 1]
    return np.sqrt(dx * dx + dy * dy)


def middles(segments: Floats) -> Floats:
    start, end = _complex_ends(segments)
    return (start + end).view(float).reshape(-1, 2) / 2


def left_normals(segments: Floats) -> Floats:
    """(n, 2): the unit vectors a quarter turn from the steps, from x towards y."""
    start, end = _complex_ends(segments)
    return ((end - start) * (1j / lengths(segments))).view(float).reshape(-1, 2)


def _complex_ends(segments: Floats) -> np.ndarray:
    """NumPy is several times faster on complex numbers than on rows of two."""
    return np.ascontiguousarray(segments, float).view(complex).reshape(-1, 2).T


def points_along(segments: Floats, shares: Floats) -> Floats:
    """(n, k, 2): the points at (n, k) shares of the way along each segment."""
    start, step = segments[:, 0], steps(segments)
    return np.stack([start[:, axis, None] + shares * step[:, axis, None] for axis in range(2)], axis=-1)


def divided(segments: Floats, longest: float) -> tuple[Floats, Ints]:
    """The segments cut into equal parts no longer than `longest`, and the row that each part is of."""
    row, shares = equal_parts(np.maximum(np.ceil(lengths(segments) / longest), 1).astype(int))
    return points_along(segments.take(row, axis=0), shares), row


def equal_parts(parts: Ints) -> tuple[Ints, Floats]:
    """Cut row k into `parts[k]` equal parts: each part's row, and its (n, 2) shares of the whole."""
    row, rank = ranges(0, parts)
    return row, (rank[:, None] + [0, 1]) / parts[row, None]


def within(points: Floats, low: Floats, high: Floats) -> Mask:
    """Whether each of (n, 2) points lies in a box."""
    x, y = points.T
    return (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows, `most` at the most."""
    return np.ascontiguousarray(rows[:: max(-(-len(rows) // most), 1)])


def typical_length(segments: Floats) -> float:
    """The length of the segment on which a random point of the lines lies, as a median.

    No line weighs more than a few typical ones, or one pipeline or stray vertex would outweigh the map.
    """
    length = np.sort(lengths(thinned(segments, _SAMPLE)))
    typical, before = length[(np.count_nonzero(length == 0) + len(length) - 1) // 2], -1.0
    while typical > before:
        total = np.cumsum(np.minimum(length, _HEAVIEST * typical))
        typical, before = length[np.searchsorted(total, total[-1] / 2)], typical
    return float(typical)


def weighed_lengths(segments: Floats, typical: float) -> Floats:
    """The lengths, but no more than any one line should weigh among those of a `typical` length."""
    return np.minimum(lengths(segments), _HEAVIEST * typical)


def repeated(ascending: Ints) -> Mask:
    """Whether each of some sorted, non-negative numbers occurs more than once."""
    return (np.diff(ascending, prepend=-1) == 0) | (np.diff(ascending, append=-1) == 0)


def canonical(segments: Floats) -> tuple[Floats, Ints, Mask]:
    """The segments in an order and direction that depend on their geometry alone.

    Returns them, the row that each came from, and whether it was reversed. Neighbours on the ground
    become neighbours in memory, and evenly spaced rows are an even sample of the ground.
    """
    segments = np.ascontiguousarray(segments, float)
    low, high = bounds(segments if len(segments) else np.zeros(2))
    place = np.empty(len(segments), np.int64)
    _places_on_curve(segments, low, (2**_CURVE_BITS - 1) / (np.max(high - low) or 1.0), place)
    rows = np.argsort(place)
    ordered, flipped = np.empty_like(segments), np.empty(len(segments), bool)
    _gather(segments, rows, ordered, flipped)

    tied = np.flatnonzero(repeated(place[rows]))
    by_corners = tied[np.lexsort((rows[tied], *ordered[tied].reshape(-1, 4).T, place[rows[tied]]))]
    ordered[tied], rows[tied], flipped[tied] = ordered[by_corners], rows[by_corners], flipped[by_corners]
    return ordered, rows, flipped


@kernel
def _places_on_curve(segments: Floats, low: Floats, scale: float, place: Ints) -> None:
    """Each middle's place on a Z-order curve."""
    for k in range(len(segments)):
        place[k] = 0
        for axis in range(2):
            bits = int(((segments[k, 0, axis] + segments[k, 1, axis]) / 2 - low[axis]) * scale)
            bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
            bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
            bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
            bits = (bits | bits << 2) & 0x3333333333333333
            bits = (bits | bits << 1) & 0x5555555555555555
            place[k] |= bits << axis


@kernel
def _gather(segments: Floats, rows: Ints, ordered: Floats, flipped: Mask) -> None:
    for k in range(len(rows)):
        ends = segments[rows[k]]
        first = int(ends[1, 0] < ends[0, 0] or (ends[1, 0] == ends[0, 0] and ends[1, 1] < ends[0, 1]))
        flipped[k] = first == 1
        for axis in range(2):
            ordered[k, 0, axis], ordered[k, 1, axis] = ends[first, axis], ends[1 - first, axis]


def spacing_of(segments: Floats) -> float:
    """The side of a field: twice the area over the length of line, counting only ground that holds some."""
    typical = typical_length(segments)
    length, side = weighed_lengths(segments, typical), 3 * typical
    if not (ordinary := length < _HEAVIEST * typical).all():
        segments = segments[ordinary]
    low, high = bounds(segments)
    place = ((middles(segments) - low) / side).astype(np.int64)
    squares = place[:, 1] * (int((high[0] - low[0]) / side) + 1) + place[:, 0]
    # Canonical order keeps neighbours together, so few squares are left to sort.
    area = len(np.unique(squares[np.diff(squares, prepend=-1) != 0])) * side**2
    return 2 * min(area, np.maximum(high - low, side).prod()) / length.sum()
