"""Misses and false alarms: the terms of the likelihood that belong to single points."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from .checks import one_for_each
from .space import Space

# False alarms for each unit of attribute volume: one figure, one for each point, or a function of the points.
Density = ArrayLike | Callable[[Floats], ArrayLike]

# The point-set paper's P_d.
DETECTION = 0.9
# Judgements. Unless their density is given, at least this share of the measured points is expected to be
# false.
_LEAST_FALSE_SHARE = 0.15
# No attribute spans fewer standard deviations of its noise than this, even if it is constant.
_LEAST_EXTENT = 4.0


def extent(points: Floats, space: Space) -> Floats:
    """The sides of the box from which the points seem to be drawn."""
    count = len(points)
    sides = np.ptp(points, axis=0) * (count + 1) / (count - 1) if count > 1 else 0.0
    return np.maximum(sides, _LEAST_EXTENT * np.sqrt(space.covariance.diagonal()))


def log_false_alarms(points: Floats, density: Density | None, detections: float, space: Space) -> Floats:
    """beta + log f_FA of eq. 7 at each measured point.

    By default the points beyond the expected number of `detections` are spread evenly over their box.
    """
    if density is None:
        expected = max(len(points) - detections, _LEAST_FALSE_SHARE * len(points), _LEAST_FALSE_SHARE)
        return np.full(len(points), np.log(expected) - np.log(extent(points, space)).sum())
    values = density(points) if callable(density) else density
    return np.log(one_for_each(values, len(points), "false_alarm_density"))


def log_odds(probability: Floats) -> Floats:
    return np.log(probability / (1 - probability))


def canonical_order(points: Floats) -> Ints:
    """An order that depends on the rows' values only, so that shuffled input gives the same answer."""
    return np.lexsort(points.T[::-1])
