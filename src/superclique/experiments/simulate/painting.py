"""Fields and hedges painted into a window of pixels, in dB."""

import numpy as np

from ...arrays import Floats
from ...compute import kernel
from ...io.tiles import Window
from ...plot.strokes import stroke
from .landscape import next_around

# By judgement.
SCANLINES = 4  # for each row of pixels, so that a field's edge is smooth
TONE_STEP = 2.0**-10  # dB. Sums of multiples of this are exact, so no window differs from another


def quantised(tones: Floats) -> Floats:
    """Tones rounded to multiples of `TONE_STEP`."""
    return np.round(tones / TONE_STEP) * TONE_STEP


def field_steps(segments: Floats, spread: float, rng: np.random.Generator, dates: int) -> Floats:
    """Give each field that the segments enclose a random tone, in dB, on each date.

    Returns (dates, n): the tone on each segment's left, less the tone on its right. Open land has tone 0.
    """
    # Walking to a segment's far end and turning into the next one leads round the field on the right.
    onward = next_around(segments)[0][np.arange(2 * len(segments)) ^ 1]
    field = np.arange(len(onward))
    for _ in range(len(onward).bit_length()):  # the least number on each round, by doubling the stride
        field, onward = np.minimum(field, field[onward]), onward[onward]
    start, stop = (segments - segments[:1, :1]).transpose(1, 2, 0)
    swept = np.outer(start[0] * stop[1] - start[1] * stop[0], [1, -1]).ravel()
    enclosed = np.bincount(field, swept, len(field)) < 0  # the rim of open land runs the other way round
    tones = quantised(rng.normal(0, spread, (dates, len(field))) * enclosed)[:, field]
    return tones[:, 1::2] - tones[:, ::2]


def paint_fields(window: Window, segments: Floats, steps: Floats) -> Floats:
    """The fields' tones in a window: along each row, the running sum of the steps that it has crossed."""
    changes = np.zeros((window[1] - window[0], window[3] - window[2] + 1))
    _mark_crossings(changes, (window[0], window[2]), segments, steps)
    return np.cumsum(changes[:, :-1], axis=1).astype(np.float32)


@kernel
def _mark_crossings(changes: Floats, corner: tuple[int, int], segments: Floats, steps: Floats) -> None:
    rows, last = changes.shape[0], changes.shape[1] - 1
    for k in range(len(segments)):
        x0, y0, x1, y1 = segments[k, 0, 0], segments[k, 0, 1], segments[k, 1, 0], segments[k, 1, 1]
        step = (steps[k] if y1 > y0 else -steps[k]) / SCANLINES
        first = max(int(np.ceil(min(y0, y1) * SCANLINES - 0.5)), corner[0] * SCANLINES)
        stop = min(int(np.ceil(max(y0, y1) * SCANLINES - 0.5)), (corner[0] + rows) * SCANLINES)
        for scanline in range(first, stop):
            x = x0 + (x1 - x0) * ((scanline + 0.5) / SCANLINES - y0) / (y1 - y0)
            x = max(np.rint(x / TONE_STEP) * TONE_STEP - corner[1], 0.0)
            if x < last:
                row, column = scanline // SCANLINES - corner[0], int(x)
                changes[row, column] += step * (column + 1 - x)
                changes[row, column + 1] += step * (x - column)


def paint_hedges(window: Window, segments: Floats, tones: Floats, width: float) -> tuple[Floats, Floats]:
    """For each pixel of a window: the tone of the hedge that covers most of it, and that share."""
    cover, hedge = stroke(window, segments, width)
    return np.append(tones, 0).astype(np.float32)[hedge], cover
