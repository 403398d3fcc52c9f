"""A translation between two point sets: its best value for given pairs, and votes for where to start.

Everything here is in whitened coordinates, where the noise is N(0, I) and the leading axes are the ones that
may shift. Eq. 14 and 20 of the point-set paper then fall apart into one division for each axis.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..compute import kernel

# Judgements, unless a source is given.
# Votes are counted on several staggered grids, so that no cluster is cut in all of them.
_GRIDS = 3
# The side of a cell for one shifted axis, in standard deviations. It grows as the root of their number.
_CELL = 2.5
# About this share of a cluster's votes lies in the cell of its centre.
_SHARE_IN_CELL = 0.6
# Starts nearer than this many cells would climb to the same maximum.
_APART = 0.6
# The table of counts has at most this many slots, and the grids start at unrelated places in it.
_LARGEST_TABLE = 2**26
_GRID_OFFSET = 0x2545F4914F6CDD1D
_GOLDEN_SECTION = (5**0.5 - 1) / 2
_BISECTIONS = 60  # enough for the last bit of a double


class ShiftPrior(NamedTuple):
    """What is known of the shift t, with one `curvature` for each axis that may move.

    If `bounded`, t is unknown within sum(curvature * t**2) <= 1. If not, that sum is -2 log of its prior.
    A curvature of 0 leaves an axis free.
    """

    curvature: Floats
    bounded: bool


@kernel
def shift_penalty(shift: Floats, prior: ShiftPrior) -> float:
    """Minus the log prior of an allowed shift, relative to no shift."""
    penalty = 0.0
    if not prior.bounded:
        for axis, curvature in enumerate(prior.curvature):
            penalty += curvature * shift[axis] ** 2 / 2
    return penalty


@kernel
def fit_shift(total: Floats, count: int, prior: ShiftPrior, shift: Floats) -> None:
    """Set `shift` to the most probable one for `count` >= 1 pairs whose differences sum to `total`.

    t = S / (p + curvature) is eq. 20, and eq. 14 where the curvature is 0. A bound scales the curvature by
    the least Lagrange multiplier that keeps t inside it.
    """
    multiplier = 0.0 if prior.bounded else 1.0
    if prior.bounded and _reach(total, count, prior.curvature, 0.0) > 1:
        low, multiplier = 0.0, 1.0
        while _reach(total, count, prior.curvature, multiplier) > 1:
            low, multiplier = multiplier, 2 * multiplier
        for _ in range(_BISECTIONS):
            middle = (low + multiplier) / 2
            if _reach(total, count, prior.curvature, middle) > 1:
                low = middle
            else:
                multiplier = middle
    for axis, curvature in enumerate(prior.curvature):
        shift[axis] = total[axis] / (count + multiplier * curvature)


@kernel
def _reach(total: Floats, count: int, curvatures: Floats, multiplier: float) -> float:
    """How far a fitted shift goes towards its bound, squared: 1 is on it."""
    reach = 0.0
    for axis, curvature in enumerate(curvatures):
        reach += curvature * (total[axis] / (count + multiplier * curvature)) ** 2
    return reach


@kernel
def hash_stride(slots: int) -> int:
    """The step between columns of cells that spreads them most evenly over a table."""
    return int(slots * _GOLDEN_SECTION) | 1


class PointSet(NamedTuple):
    """Whitened `points`, each of which adds its `gain` to the score of any pair that it is in."""

    points: Floats
    gain: Floats


@kernel
def vote_shifts(measured: PointSet, model: PointSet, prior: ShiftPrior, anchors: int, starts: Floats) -> int:
    """Fill `starts` (k, axes) with the best supported distinct shifts, and return how many there are.

    At most `anchors` evenly spaced rows of the smaller set are paired with every point of the larger. Each
    pair votes for its own difference, with the score that it would have at that shift. A first pass counts
    the votes in hashed cells, and a second rates each vote by the count round it.
    """
    sign = 1.0 if len(measured.points) <= len(model.points) else -1.0
    (few, few_gain), (many, many_gain) = (measured, model) if sign > 0 else (model, measured)
    (curvature, bounded), anchors = prior, min(anchors, len(few))
    moving, side, slots = len(curvature), _CELL * np.sqrt(len(curvature)), 64
    while slots < min(2 * _GRIDS * anchors * len(many), _LARGEST_TABLE):
        slots *= 2
    tally, stride, per_unit = np.zeros(slots, np.float32), hash_stride(slots), 1 / side
    shift, rating, weakest = np.zeros(starts.shape[1]), np.full(len(starts), -np.inf), -np.inf
    slack = side / 2 if bounded else 0.0  # a vote just outside the bound may belong to a shift inside it
    for turn in range(2 * anchors):
        counting, j = turn < anchors, (2 * (turn % anchors) + 1) * len(few) // (2 * anchors)
        for i in range(len(many)):
            weight, distance = few_gain[j] + many_gain[i], 0.0
            for axis in range(moving, len(shift)):
                weight -= (few[j, axis] - many[i, axis]) ** 2 / 2
            for axis in range(moving):
                shift[axis] = sign * (few[j, axis] - many[i, axis])
                distance += curvature[axis] * max(abs(shift[axis]) - slack, 0.0) ** 2
            if weight <= 0 or (bounded and distance > 1):
                continue
            support = 0.0
            for grid in range(_GRIDS):
                key = grid * _GRID_OFFSET
                for axis in range(moving):
                    key = key * stride + int(np.floor(shift[axis] * per_unit + grid * (1 / _GRIDS)))
                tally[key & (slots - 1)] += weight * counting
                support += tally[key & (slots - 1)]
            support = support * (1 / (_GRIDS * _SHARE_IN_CELL)) - (0.0 if bounded else distance / 2)
            if not counting and support > weakest:
                weakest = _offer(starts, rating, shift, support, _APART * side)
    found = 0
    for value in rating:
        found += value > -np.inf
    return found


@kernel
def _offer(starts: Floats, rating: Floats, shift: Floats, support: float, apart: float) -> float:
    """Let a shift replace a weaker start near it, or else the weakest; return the weakest rating left."""
    place = 0
    for k in range(len(starts)):
        gap = 0.0
        for axis in range(len(shift)):
            gap += (starts[k, axis] - shift[axis]) ** 2
        if gap < apart**2 or rating[k] == -np.inf:
            place = k
            break
        if rating[k] < rating[place]:
            place = k
    if support > rating[place]:
        rating[place] = support
        for axis in range(len(shift)):
            starts[place, axis] = shift[axis]
    weakest = np.inf
    for value in rating:
        weakest = min(weakest, value)
    return weakest
