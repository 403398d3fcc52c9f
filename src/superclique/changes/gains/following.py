"""Following a line from a seed with a Kalman filter, as road trackers do. Lengths are in cells.

The state is the place across the line and its heading. Each step predicts the next stretch, weighs the
places across it by the matched filter, and takes the mean and the variance of that posterior as its own.
"""

import numpy as np

from ...arrays import Floats, Ints
from ...compute import inlined
from ..sections import SPACING
from ..stretches import STRETCH
from .across import heading_of
from .claims import runs_along
from .filtering import OFFSETS, FilteredTile, respond

# Nats that a stretch costs if it is unseen or claimed, so a line may graze another but not follow it. A
# judgement.
BARRED = 1.0

_SEED_PLACE, _SEED_ANGLE = 0.5, 0.12  # standard deviations: half the steps of the seeds' grid
# Chosen on simulated countryside of 0.5 to 10 m.
_WANDER, _TURN = 0.04, 0.05  # standard deviations of each step's change of place, and of heading
_PATIENCE = 2.5  # nats by which the evidence may fall below its best
_BEYOND = 3  # steps that are kept past the best, in case they lead to a junction
_SUREST = 40.0  # nats: more would overflow


@inlined
def follow(
    tile: FilteredTile, barred: Ints, x: float, y: float, angle: float, way: int, path: Floats
) -> tuple[int, float]:
    """Fill `path` from its middle, forwards (1) or backwards (-1), while the evidence holds.

    Returns the number of steps, and the greatest log likelihood ratio on the way.
    """
    step, middle, start = way * STRETCH, len(path) // 2, angle
    across, shared, turning = _SEED_PLACE**2, 0.0, _SEED_ANGLE**2  # the covariance of place and heading
    cos, sin, evidence, most, best = np.cos(angle), np.sin(angle), 0.0, 0.0, 0
    for i in range(1, middle + 1):
        x, y, heading = x + step * cos, y + step * sin, heading_of(angle)
        across += step * (2 * shared + step * turning) + _WANDER**2
        shared, turning = shared + step * turning, turning + _TURN**2

        information = respond(tile, x, y, cos, sin, heading)
        ratio, mean, variance = _posterior(tile.responses, across)
        turn = mean * (shared / across)  # so small that its sine is itself
        x, y, angle, stays = x - mean * sin, y + mean * cos, angle + turn, 1 - turn * turn / 2
        cos, sin = stays * cos - turn * sin, stays * sin + turn * cos
        left = min(variance / across, 1.0)
        across, shared, turning = left * across, left * shared, turning - (1 - left) * shared**2 / across
        path[middle + way * i, 0], path[middle + way * i, 1] = x, y

        is_free = information > 0 and not runs_along(barred, x, y, heading)
        evidence += ratio - information / 2 if is_free else -BARRED
        if evidence > most:
            most, best = evidence, i
        if evidence < most - _PATIENCE or abs(angle - start) > np.pi:  # or a ring would be gone round again
            break
    return min(best + _BEYOND, i), most


@inlined
def _posterior(responses: Floats, variance: float) -> tuple[float, float, float]:
    """Under a Gaussian prior of the offset: log E[exp(response)], and the posterior mean and variance."""
    near = np.float64(np.exp(np.float32(-0.5 * SPACING**2 / variance)))
    prior = total = mean = square = 0.0
    for k in range(OFFSETS):
        rank = k - OFFSETS // 2
        weight = 1.0 if rank == 0 else near if abs(rank) == 1 else (near * near) ** 2
        prior += weight
        weight *= np.exp(np.float32(min(max(responses[k], -_SUREST), _SUREST)))
        total, mean, square = total + weight, mean + weight * rank, square + weight * rank * rank
    mean /= total
    return (
        np.log(np.float32(total / prior)),
        SPACING * mean,
        SPACING**2 * (square / total - mean * mean + 1 / 12),
    )
