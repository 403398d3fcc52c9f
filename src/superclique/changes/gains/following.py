"""Following a line from a seed with a Kalman filter, as road trackers do. Lengths are in cells.

The state is the place across the line and its heading. Each step predicts the next stretch, weighs the
places across it by the matched filter, and takes the mean and the variance of that posterior as its own.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...compute import vector_kernel
from ...radar.sampling import Row, empty_row
from .across import SPACING, STEP, heading_of, read_across
from .claims import runs_along
from .matched import TAPS, Filters

OFFSETS = 5
"""Places across a stretch at which the filter is applied."""
BARRED = 1.0
"""Nats that a stretch costs if it is unseen or claimed, so a line may graze another but not follow it."""

_SAMPLES = TAPS + OFFSETS - 1
_SEED_PLACE, _SEED_ANGLE = 0.5, 0.12  # standard deviations: half the steps of the seeds' grid
# Chosen on simulated countryside of 0.5 to 10 m.
_WANDER, _TURN = 0.05, 0.03  # standard deviations of each step's change of place, and of heading
_PATIENCE = 2.5  # nats by which the evidence may fall below its best
_BEYOND = 3  # steps that are kept past the best, in case they lead to a junction
_SUREST = 40.0  # nats: more would overflow


class Probe(NamedTuple):
    """A picture and its filters, with room for one stretch's `profile` and its `responses` by offset."""

    picture: Floats
    filters: Filters
    row: Row
    profile: Floats
    responses: Floats

    @classmethod
    def of(cls, picture: Floats, filters: Filters) -> "Probe":
        profile, responses = np.empty((len(picture), _SAMPLES), np.float32), np.empty(OFFSETS, np.float32)
        return cls(picture, filters, empty_row(_SAMPLES), profile, responses)


@vector_kernel
def respond(probe: Probe, x: float, y: float, cos: float, sin: float, heading: int) -> float:
    """Fill in the responses across one stretch, and return their information."""
    profile, responses, information = probe.profile, probe.responses, 0.0
    read_across(
        probe.picture, np.float32(x), np.float32(y), np.float32(cos), np.float32(sin), probe.row, profile
    )
    for offset in range(OFFSETS):
        responses[offset] = 0
    for side in range(len(profile)):
        total = np.float32(0)
        for k in range(_SAMPLES):
            total += profile[side, k]
        if total > 0:
            information += probe.filters.information[heading, side]
            for offset in range(OFFSETS):
                response = np.float32(0)
                for k in range(TAPS):
                    response += probe.filters.weights[heading, side, k] * profile[side, offset + k]
                responses[offset] += response * np.float32(_SAMPLES) / total
    return information


@vector_kernel
def follow(probe: Probe, barred: Ints, x: float, y: float, angle: float, way: int, path: Floats) -> int:
    """Fill `path` from its middle, forwards (1) or backwards (-1), while evidence holds. Count the steps."""
    step, middle = way * STEP, len(path) // 2
    across, shared, turning = _SEED_PLACE**2, 0.0, _SEED_ANGLE**2  # the covariance of place and heading
    slack, best = _PATIENCE, 0
    for i in range(1, middle + 1):
        cos, sin, heading = np.cos(np.float32(angle)), np.sin(np.float32(angle)), heading_of(angle)
        x, y = x + step * cos, y + step * sin
        across += step * (2 * shared + step * turning) + _WANDER**2
        shared, turning = shared + step * turning, turning + _TURN**2

        information = respond(probe, x, y, cos, sin, heading)
        ratio, mean, variance = _posterior(probe.responses, across)
        x, y, angle = x - mean * sin, y + mean * cos, angle + mean * shared / across
        left = min(variance / across, 1.0)
        across, shared, turning = left * across, left * shared, turning - (1 - left) * shared**2 / across
        path[middle + way * i, 0], path[middle + way * i, 1] = x, y

        is_free = information > 0 and not runs_along(barred, x, y, heading)
        slack += ratio - information / 2 if is_free else -BARRED
        if slack >= _PATIENCE:
            slack, best = _PATIENCE, i
        if slack <= 0:
            break
    return min(best + _BEYOND, i)


@vector_kernel
def _posterior(responses: Floats, variance: float) -> tuple[float, float, float]:
    """Under a Gaussian prior of the offset: log E[exp(response)], and the posterior mean and variance."""
    near = np.exp(np.float32(-0.5 * SPACING**2 / variance))
    prior = total = mean = square = 0.0
    for k in range(OFFSETS):
        rank = k - OFFSETS // 2
        weight = near ** (rank * rank)
        prior += weight
        weight *= np.exp(np.float32(min(max(responses[k], -_SUREST), _SUREST)))
        total, mean, square = total + weight, mean + weight * rank, square + weight * rank * rank
    mean /= total
    return np.log(total / prior), SPACING * mean, SPACING**2 * (square / total - mean * mean + 1 / 12)
