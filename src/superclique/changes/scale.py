"""The scale at which the map's lines show in an image: a pixel, or several where they are wide."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..segments.geometry import canonical, middles, thinned
from .dates import Date
from .profiles import STRETCH, Brightness, brightness_of
from .sections import WINDOW, controls_of, noise_of, sections_of, slid
from .stretches import Stretches, cut
from .templates import BUMPS

_UNITS = (1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16)  # pixels
_SEGMENTS, _STRETCHES, _FEWEST = 512, 1024, 100  # that are sampled, and the stretches that must be seen
_REACH = 6  # offsets to each side at which a line may lie
_DISTINCT = 0.7  # the salience, for a pixel of length, below which real field borders and speckle stayed
# Where crown and shadow are resolved, the narrower stands out most. A unit so much larger takes in both.
_RESOLVED = 1.4
_COARSER = 1.1  # by so much must a coarser unit be better


def unit_of(dates: Sequence[Date], segments: Floats) -> float:
    """The scale, in work units, at which (n, 2, 2) segments stand out most in the median image."""
    segments = canonical(segments)[0]
    xy = middles(thinned(segments, _SEGMENTS))
    pixel, number = sorted((date.pixel(xy), number) for number, date in enumerate(dates))[len(dates) // 2]
    date = dates[number]
    segments = thinned(segments[date.locate(middles(segments))[1]], _SEGMENTS)
    if not len(segments):
        return pixel
    rule, best = brightness_of(date, middles(segments)), (0.0, pixel)
    for unit in pixel * np.array(_UNITS):
        stretches = cut(segments, 3 * STRETCH * unit)[0]
        salience = _salience(date, rule, stretches[stretches.sample(_STRETCHES, 4)], unit) * pixel / unit
        if salience > max(_COARSER * best[0], _DISTINCT):
            best = salience, unit
        elif best[0]:
            break
    return float(best[1] * (_RESOLVED if best[1] > 1.5 * pixel else 1))


def _salience(date: Date, rule: Brightness, stretches: Stretches, unit: float) -> float:
    """By how much the strongest ridge near the lines outdoes that near their controls, as a squared score."""
    both = [
        sections_of(date, rule, each, unit, WINDOW + _REACH)
        for each in (stretches, controls_of(stretches, unit))
    ]
    if min(each.seen.sum() for each in both) < _FEWEST:
        return 0.0
    noise = noise_of(both[1], stretches)
    bump = noise.unit(BUMPS[4:5]) @ noise.whiten.T
    peaks = (
        (np.abs(slid(bump, each.shapes)[0]).max(axis=1) ** 2 * each.weights(noise.unrest))[each.seen]
        for each in both
    )
    return float(np.subtract(*map(np.median, peaks)))
