"""Pixels that are no measurement, though nothing tags them so."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints, Mask
from .tiles import Window

# These two are judgements.
RUN = 8  # so many blank pixels in a row or column are a border or a gap; fewer are dark or lost pixels
RAMP = 4  # resampling smears a border into so many pixels beside it, which would look like a dark line

_MARKS, HUGE = (-99, -999, -9999, -32767, -32768, 65535), 1e30  # the conventions for "no value"

# The ends of the range of 8 bits are clipped measurements if the two values next to them have this share
# of the pixels. Speckle of four looks about a mean of 80 gives 1 and 2 a share of 1e-11.
_TAIL = 1e-4


def borders(blank: Mask) -> Mask:
    """The long runs of blank pixels, and the ramp beside them."""
    runs = np.zeros_like(blank)
    for source, target in ((blank, runs), (blank.T, runs.T)):
        _spread(_all_of(source, RUN), target)
    for view in (runs, runs.T):
        for _ in range(RAMP):
            view[1:] |= view[:-1]
            view[:-1] |= view[1:]
    return runs


def is_fill(values: NDArray) -> Mask:
    """Which stored values of a band may be fill: zeros, the usual marks, and flat patches of any value."""
    return (values == 0) | np.isin(values, _MARKS) | (np.abs(values) > HUGE) | flat_squares(values)


def flat_squares(values: NDArray) -> Mask:
    """The pixels in a square of one value, `RUN` pixels a side, which speckle never leaves.

    A square may hang over the edge by all but two pixels, so that a thin border counts.
    """
    # Every such square holds one of these few blocks of 2 x 2, so most windows need no more than this look.
    top, left = (np.append(np.arange(0, side - 1, RUN - 1), side - 2) for side in values.shape)
    a, b, c, d = (values[rows].take(columns, 1) for rows in (top, top + 1) for columns in (left, left + 1))
    if not ((a == b) & (a == c) & (a == d)).any():
        return np.zeros(values.shape, bool)
    margin = RUN - 2
    padded = np.pad(values, margin, mode="edge")
    rows = _all_of((padded[:, 1:] == padded[:, :-1]).T, RUN - 1).T
    corners = _all_of(rows, RUN) & _all_of(padded[1:] == padded[:-1], RUN - 1)[:, : rows.shape[1]]
    flat = np.zeros(padded.shape, bool)
    if corners.any():
        _spread(corners, tall := np.zeros((len(padded), corners.shape[1]), bool))
        _spread(tall.T, flat.T)
    return flat[margin:-margin, margin:-margin]


@dataclass(frozen=True, eq=False)
class Clipping:
    """The `levels` at which a band of 8 bits is clipped, so that water may be 0 and towns 255.

    Such pixels are fill only where their run reaches the image's edge. `rows` (height, 2) has each row's
    first column that is of no such level, and the one past its last. `columns` is the same for columns.
    """

    levels: tuple[int, ...]
    rows: Ints
    columns: Ints

    def measured(self, values: NDArray, window: Window) -> Mask:
        """Which values of a window are clipped measurements."""
        row, column = np.ogrid[window[0] : window[1], window[2] : window[3]]
        inside = (self.rows[row, 0] <= column) & (column < self.rows[row, 1])
        inside &= (self.columns[column, 0] <= row) & (row < self.columns[column, 1])
        return inside & np.isin(values, self.levels)


def clipped_levels(values: NDArray) -> tuple[int, ...]:
    """Which of 0 and 255 are the ends of the measured range, by some values of a band of 8 bits."""
    least = _TAIL * np.count_nonzero(values)
    tails = {0: (values == 1) | (values == 2), 255: (values == 253) | (values == 254)}
    return tuple(level for level, tail in tails.items() if np.count_nonzero(tail) > least)


def find_clipping(levels: tuple[int, ...], strips: Iterable[NDArray]) -> Clipping:
    """Where a band's runs of some levels end, from its strips of whole rows."""
    rows, firsts, lasts, top = [], [], [], 0
    for strip in strips:
        other = ~np.isin(strip, levels)
        rows.append(np.column_stack(_span(other)))
        first, last = _span(other.T)
        firsts.append(np.where(last > 0, top + first, np.iinfo(int).max))
        lasts.append(np.where(last > 0, top + last, 0))
        top += len(strip)
    return Clipping(
        levels, np.concatenate(rows), np.column_stack([np.min(firsts, axis=0), np.max(lasts, axis=0)])
    )


def _span(flags: Mask) -> tuple[Ints, Ints]:
    """Each row's first set column and the one past its last; zeros if it has none."""
    return flags.argmax(axis=1), (flags.shape[1] - flags[:, ::-1].argmax(axis=1)) * flags.any(axis=1)


def _all_of(flags: Mask, count: int) -> Mask:
    """For each row but the last few, whether it and the `count - 1` below it are all set."""
    span = 1
    while span < count:
        step = min(span, count - span)
        flags, span = flags[:-step] & flags[step:], span + step
    return flags


def _spread(starts: Mask, target: Mask) -> None:
    """Set the `RUN` rows that begin at each start."""
    for step in range(RUN):
        target[step : step + len(starts)] |= starts
