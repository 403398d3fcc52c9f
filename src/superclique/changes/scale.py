"""The scale at which the map's lines show in an image: a pixel, or several where they are wide."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..compute import kernel
from ..segments.geometry import middles, thinned
from ..simd import largest, load_part
from .brightness import Brightness
from .dates import Date
from .noise import noise_of, quantile, with_controls
from .sections import WINDOW, response, sections_of
from .stretches import STRETCH, Stretches
from .strokes import runs_from, strokes_of
from .templates import BUMPS

_UNITS = (1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16)  # pixels: half an octave apart
# The sample, of a size that is a judgement:
_PROBES = 1 << 13  # segments among which those in the image are sought
_SEGMENTS, _NEIGHBOURS = (
    512,
    16,
)  # so many in a row from a large map, so that few places of its image are read
_STRETCHES, _RUN, _FEWEST = 1024, 4, 100  # in runs, as noise is told from differences; so many must be seen
_REACH = 6  # offsets to each side at which a line may lie, as many as fit the lanes
_DISTINCT = 0.7  # the salience, for a pixel of length, below which real field borders and speckle stayed
# Where crown and shadow are resolved, the narrower stands out most, and a larger unit takes in both. So the
# unit grows while it keeps this share of the best salience, beyond what chance gave on real roads.
_KEPT, _CHANCE = 0.65, 0.5  # chosen on simulated hedges at 0.5 to 10 m


def unit_of(dates: Sequence[Date], brightness: Sequence[Brightness], segments: Floats) -> float:
    """The scale, in work units, at which (n, 2, 2) canonical segments stand out most in the median image."""
    xy = middles(thinned(segments, _SEGMENTS))
    pixel, number = sorted((date.pixel(xy), number) for number, date in enumerate(dates))[len(dates) // 2]
    date = dates[number]
    probes = thinned(np.arange(len(segments)), _PROBES)
    if not len(probes := probes[date.locate(middles(segments[probes]))[1]]):
        return pixel
    run = _NEIGHBOURS if len(segments) > 4 * _PROBES else 1
    segments = segments[runs_from(probes, _SEGMENTS, run, len(segments))]
    best, chosen = 0.0, pixel
    for unit in pixel * np.array(_UNITS):
        strokes = strokes_of(segments, 3 * STRETCH * unit)
        stretches = strokes[runs_from(np.arange(len(strokes)), _STRETCHES, _RUN, len(strokes))]
        salience = _salience(date, brightness[number], stretches, unit) * pixel / unit
        if salience > max(_KEPT * best + _CHANCE, _DISTINCT):
            best, chosen = max(best, salience), unit
        elif best:
            break
    return float(chosen)


def _salience(date: Date, rule: Brightness, stretches: Stretches, unit: float) -> float:
    """By how much the strongest ridge near the lines outdoes that near their controls, as a squared score."""
    both = sections_of(date, rule, with_controls(stretches, unit), unit, WINDOW + _REACH).halves()
    if min(each.seen.sum() for each in both) < _FEWEST:
        return 0.0
    noise = noise_of(both[1], stretches.stroke)
    bump, medians = (noise.unit(BUMPS[4:5]) @ noise.whiten.T).astype(np.float32), []
    for each in both:
        peaks = _peaks(each.shapes, bump, np.ones(2 * _REACH + 1, np.float32))
        medians.append(quantile((peaks * each.weights(noise.unrest))[each.seen], 0.5))
    return medians[0] - medians[1]


@kernel
def _peaks(shapes: Floats, bump: Floats, offsets: Floats) -> Floats:
    """The greatest squared response of each shape, at the offsets that are marked with 1."""
    peaks = np.empty(len(shapes), np.float32)
    for i in range(len(shapes)):
        value = response(shapes, i, 0, bump, 0) * load_part(offsets, (0,))
        peaks[i] = largest(value * value)
    return peaks
