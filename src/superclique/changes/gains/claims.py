"""Which cells of a tile lie on a known line, and in which directions: one bit for each of sixteen."""

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...compute import inlined
from .across import HEADINGS, heading_of

SECTORS = HEADINGS // 2  # a line has two headings, by definition
_SPREAD = 3  # sectors to each side, or 34 degrees: lines that cross at less are one. A judgement


def claims_of(segments: Floats, reach: float, shape: tuple[int, int]) -> Ints:
    """The claims of (n, 2, 2) segments on the cells within `reach` to either side."""
    claims = np.zeros(shape, np.uint16)
    _claim_all(claims, segments, reach)
    return claims


def claimed(claims: Ints, xy: Floats, way: Floats) -> Mask:
    """`runs_along` for (n, 2) places and directions."""
    found = np.empty(len(xy), bool)
    _look_up(claims, xy, np.arctan2(way[:, 1], way[:, 0]), found)
    return found


@inlined
def _look_up(claims: Ints, xy: Floats, angle: Floats, found: Mask) -> None:
    for k in range(len(xy)):
        found[k] = runs_along(claims, xy[k, 0], xy[k, 1], heading_of(angle[k]))


@inlined
def _claim_all(claims: Ints, segments: Floats, reach: float) -> None:
    for k in range(len(segments)):
        claim(claims, segments[k, 0, 0], segments[k, 0, 1], segments[k, 1, 0], segments[k, 1, 1], reach)


@inlined
def _bits(heading: int, spread: int) -> int:
    """The bit of a heading, and those of `spread` sectors to each side."""
    bits = ((1 << 2 * spread + 1) - 1) << (heading - spread) % SECTORS
    return (bits | bits >> SECTORS) & (1 << SECTORS) - 1


@inlined
def runs_along(claims: Ints, x: float, y: float, heading: int) -> bool:
    """Whether a known line passes a place at about this heading."""
    return _at(claims, x, y) & _bits(heading, 0) != 0


@inlined
def runs_across(claims: Ints, x: float, y: float, heading: int) -> bool:
    """Whether a known line passes a place at 45 degrees or more to this heading."""
    return _at(claims, x, y) & _bits(heading + SECTORS // 2, 1) != 0


@inlined
def _at(claims: Ints, x: float, y: float) -> int:
    return claims[min(max(int(y), 0), claims.shape[0] - 1), min(max(int(x), 0), claims.shape[1] - 1)]


@inlined
def claim(claims: Ints, x0: float, y0: float, x1: float, y1: float, reach: float) -> None:
    """Mark the cells along one segment: a run across it in each row or, if it is shallow, each column."""
    bits = np.uint16(_bits(heading_of(np.arctan2(np.float32(y1 - y0), np.float32(x1 - x0))), _SPREAD))
    (rows, columns), is_shallow = claims.shape, abs(x1 - x0) > abs(y1 - y0)
    if is_shallow:
        x0, y0, x1, y1, rows, columns = y0, x0, y1, x1, columns, rows
    slope = (x1 - x0) / (y1 - y0)
    half = reach * np.sqrt(1 + slope * slope)
    for row in range(max(int(min(y0, y1) + 0.5), 0), min(int(max(y0, y1) + 0.5), rows)):
        x = x0 + slope * (row + 0.5 - y0)
        for column in range(max(int(x - half + 0.5), 0), min(int(x + half + 0.5), columns)):
            claims[(column, row) if is_shallow else (row, column)] |= bits
