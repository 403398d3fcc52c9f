"""The state of a tile while its lines are traced: which pixels are already explained.

A line that is accepted claims the pixels along it, and they are no evidence for a later line of a
similar direction. So a hedge is reported once, and not again as its two edges or by windows that cross
it at a slant, while a hedge that meets it squarely keeps its whole length.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from .seeds import BLOCK

# Judgements, tried on simulated fields of 1 to 4 looks.
_SECTORS = 16  # directions that a claim tells apart, one bit each
_SPREAD = 3  # sectors that are claimed to either side of a line's own
_REACH = 2.3  # pixels that a claim extends beyond the edge of a band
_PEAK = 1.4  # a band's height over its filter's response, which interpolation has blurred


class Line(NamedTuple):
    """Rows `first` to `stop` of the line x = intercept + slope * y, as indices of one of the views."""

    transposed: int
    intercept: float
    slope: float
    first: int
    stop: int


class Ground(NamedTuple):
    """A tile, each array upright and transposed so that every line is steep in one of them."""

    views: tuple[Floats, Floats]  # amplitude, NaN where there is no data
    claims: tuple[Ints, Ints]  # the bits of the claimed directions
    roughness: tuple[Floats, Floats]  # (step or band, block row, block column)


def untouched(views: tuple[Floats, Floats], roughness: Floats) -> Ground:
    """A tile on which nothing has been claimed."""
    claims = np.zeros(views[0].shape, np.uint16), np.zeros(views[1].shape, np.uint16)
    return Ground(views, claims, (roughness, roughness.swapaxes(1, 2).copy()))


@vector_kernel
def claim_bit(line: Line) -> int:
    """The bit of a line's direction."""
    return 1 << _sector(line)


@vector_kernel
def free_share(claims: Ints, line: Line) -> float:
    """The share of a line that none of its direction has claimed, from eight places."""
    bit, free = claim_bit(line), 0
    for k in range(8):
        y, x = _place(line, (k + 0.5) / 8, claims.shape[1])
        free += not claims[y, x] & bit
    return free / 8


@vector_kernel
def roughness_along(roughness: Floats, line: Line) -> tuple[float, float]:
    """The mean roughness under a line, for steps and for bands, from four places."""
    step, band = 0.0, 0.0
    for k in range(4):
        y, x = _place(line, (k + 0.5) / 4, roughness.shape[2] * BLOCK)
        step += roughness[0, y // BLOCK, x // BLOCK] / 4
        band += roughness[1, y // BLOCK, x // BLOCK] / 4
    return step, band


@vector_kernel
def claim(ground: Ground, line: Line, band: float, height: float) -> None:
    """Claim a line whose band is `band` pixels wide (0 for a step) and responds with `height`.

    The band is also divided out of the image, or the ground between two hedges would be a valley.
    """
    own, other = line.transposed, 1 - line.transposed
    view, other_view = ground.views[own], ground.views[other]
    claims, other_claims = ground.claims[own], ground.claims[other]
    bits = 0
    for sector in range(_sector(line) - _SPREAD, _sector(line) + _SPREAD + 1):
        bits |= 1 << (sector % _SECTORS)
    reach = band / 2 + _REACH
    for y in range(line.first, line.stop):
        centre = line.intercept + line.slope * y
        for x in range(max(int(centre - reach + 0.5), 0), min(int(centre + reach + 1.5), view.shape[1])):
            claims[y, x] = other_claims[x, y] = claims[y, x] | bits
            cover = min((band / 2 + 1 - abs(x - centre)) / 1.5, 1.0)
            if band and cover > 0:
                view[y, x] = other_view[x, y] = view[y, x] / max(1 + _PEAK * height * cover, 0.1)


@vector_kernel
def _sector(line: Line) -> int:
    """The line's direction among `_SECTORS`, evenly spaced in slope."""
    quarter = _SECTORS // 4
    along = int(np.floor(line.slope * quarter))
    return (3 * quarter - 1 - along if line.transposed else quarter + along) % _SECTORS


@vector_kernel
def _place(line: Line, share: float, width: int) -> tuple[int, int]:
    """The row and column of the pixel at a share of the line's length."""
    y = line.first + int(share * (line.stop - line.first))
    return y, min(max(int(line.intercept + line.slope * y + 0.5), 0), width - 1)
