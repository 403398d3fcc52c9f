"""The matched filter, applied to one stretch at a time. Places and lengths are in cells.

A stretch is read from the two rows that it crosses or, if it is shallow, from two rows of the transposed
picture. The filter is laid out along a row beforehand, so no pixel needs to be interpolated.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...compute import inlined
from ...simd import LANES, load, total
from ..sections import SPACING
from .across import HEADINGS
from .matched import TAPS, MatchedFilter

OFFSETS = 5  # places across a stretch, `SPACING` apart, at which the filter is applied. A judgement

_PHASES = 4  # places within a cell at which a line may cross a row, so that it is an eighth off at most
_BEFORE = LANES // 2 - 1  # cells of a row that are read before the line's, so that it lies in the middle


class FilteredTile(NamedTuple):
    """A picture (channels, rows, columns) as it is and `turned`, with room for the `responses` by offset.

    `weights` are (heading, channel, phase, offset, LANES). A further offset takes the mean.
    """

    picture: Floats
    turned: Floats
    weights: Floats
    information: Floats
    responses: Floats

    @classmethod
    def of(cls, picture: Floats, filters: MatchedFilter) -> "FilteredTile":
        weights = np.einsum("hst,hpotk->hspok", filters.weights, _layout())
        mean = np.broadcast_to(_layout().mean(axis=(2, 3))[:, None, :, None], weights[..., :1, :].shape)
        weights = np.concatenate([weights, mean], axis=3).copy()
        return cls(picture, picture.mT.copy(), weights, filters.information, np.empty(OFFSETS, np.float32))


@cache
def _layout() -> Floats:
    """`along_row` for each heading, phase and offset."""
    angle, is_shallow = 2 * np.pi * np.arange(HEADINGS) / HEADINGS, list(map(_is_shallow, range(HEADINGS)))
    across = np.where(is_shallow, np.cos(angle), -np.sin(angle))[:, None, None]
    shift = (np.arange(OFFSETS) - OFFSETS // 2) * SPACING / across
    middle = _BEFORE + (np.arange(_PHASES)[:, None] + 0.5) / _PHASES + shift
    return along_row(across, middle, LANES).astype(np.float32)


def along_row(across: Floats, middle: Floats, size: int) -> Floats:
    """(..., TAPS, size): the shares in which a filter's taps fall on the cells of a row.

    The line crosses the row at the index `middle`, and each cell lies so much further `across` it. A tap
    reaches a cell to each side of its own parallel, as in the profiles from which it was learnt.
    """
    place = middle[..., None] + (np.arange(TAPS) - TAPS // 2) * SPACING / across[..., None]
    apart = np.abs(np.clip(place, 0, size - 1)[..., None] - np.arange(size))
    shares = np.maximum(1 - apart * np.abs(across[..., None, None]), 0)
    return shares / shares.sum(axis=-1, keepdims=True)


@inlined
def respond(tile: FilteredTile, x: float, y: float, cos: float, sin: float, heading: int) -> float:
    """Fill in the responses across one stretch, and return their information: 0 where it is unseen."""
    view = tile.picture
    if _is_shallow(heading):
        view, x, y, cos, sin = tile.turned, y, x, sin, cos
    for offset in range(OFFSETS):
        tile.responses[offset] = 0
    if not (_BEFORE + 3 < x < view.shape[2] - _BEFORE - 3 and 1 < y < view.shape[1] - 1):
        return 0.0
    row, slope, information = int(y - 0.5), cos / sin, 0.0
    crossing = x - 0.5 + slope * (row + 0.5 - y) - _BEFORE
    upper, lower = int(_PHASES * crossing), int(_PHASES * (crossing + slope))
    for channel in range(len(view)):
        above = load(view, (channel, row, upper // _PHASES))
        below = load(view, (channel, row + 1, lower // _PHASES))
        first = tile.weights[heading, channel, upper % _PHASES]
        second = tile.weights[heading, channel, lower % _PHASES]
        mean = total(above * load(first, (OFFSETS, 0)) + below * load(second, (OFFSETS, 0)))
        if mean > 0:
            information += tile.information[heading, channel]
            for offset in range(OFFSETS):
                response = total(above * load(first, (offset, 0)) + below * load(second, (offset, 0)))
                tile.responses[offset] += response / mean
    return information


@inlined
def _is_shallow(heading: int) -> bool:
    """Whether a heading lies within 45 degrees of the rows."""
    return abs((heading + HEADINGS // 4) % (HEADINGS // 2) - HEADINGS // 4) <= HEADINGS // 8
