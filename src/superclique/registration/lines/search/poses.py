"""`search_poses`: run the planned sweeps, and grow each one's best poses from its disc to the whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....arrays import Floats
from ....errors import LimitError
from ....pose.warp import Warp
from .plan import SweepPlan, rival_sweep, shift_sweeps, similarity_sweeps
from .polish import polished
from .sides import Points, Side
from .sweep import sweep

MOST_LINES_FOR_A_CHIP = 20_000  # a limit on time
LEAST_SHARE = 20  # of a larger side's lines, one in this many must be on the smaller side

# Judgements, unless a source is given.
_MOST_POSES, _MOST_SCOUTED = 6, 3  # from a sweep that stands alone, and from one of many
_WORTH_A_TRIAL = 0.7  # of the sweep's best score
_SAME = 2.0  # cells: poses that put the disc's points no further apart than this are one
_GROWTH = 1.5  # of the radius, from one fit to the next
_GROWTH_POINTS = 1000  # in each of those fits


@dataclass(frozen=True, eq=False)
class PoseBatch:
    """Distinct poses from data to map, best first. `cost` is the log of the number tried so far."""

    warps: list[Warp]
    cost: float


def search_poses(data: Floats, model: Floats, *, similarity: bool) -> Iterator[PoseBatch]:
    """Yield the best poses of one sweep after another, the cheap and likely sweeps first.

    The caller judges the poses, and stops when one convinces. `data` and `model` are (n, 2, 2) segments,
    and either may cover a small part of the other. Without `similarity` only the shift is unknown; with
    it, so are rotation, scale and handedness.
    """
    fewer, more = sorted((len(data), len(model)))
    if similarity and more > max(MOST_LINES_FOR_A_CHIP, LEAST_SHARE * fewer):
        raise LimitError(
            f"pose='any' cannot search {more:,} segments for {fewer:,}: the limit is "
            f"{MOST_LINES_FOR_A_CHIP:,}, or {LEAST_SHARE} times the smaller input. Crop the larger input, "
            "or give tie points."
        )
    sides, tried = (Side(data), Side(model)), 0.0
    for planned in (similarity_sweeps if similarity else shift_sweeps)(*sides):
        tried += planned.poses
        yield PoseBatch(
            _warps(planned, sides[0], _MOST_SCOUTED if similarity else _MOST_POSES), float(np.log(tried))
        )


def rival_poses(data: Floats, model: Floats, pose: Warp) -> list[Warp]:
    """The best poses at the scale of `pose`, which is usually among them.

    A sweep's steps may hide a second place that fits as well. With the scale known, this one does not.
    """
    sides = Side(data), Side(model)
    return _warps(rival_sweep(*sides, pose), sides[0], _MOST_POSES)


def _warps(planned: SweepPlan, data: Side, most: int) -> list[Warp]:
    """A sweep's best poses from data to map, whichever of them was the probe."""
    matrices = _best_poses(planned, most)
    return [
        Warp(matrix if planned.probe is data else np.linalg.inv([*matrix, (0, 0, 1)])[:2])
        for matrix in matrices
    ]


def _best_poses(planned: SweepPlan, most: int) -> list[Floats]:
    """The (2, 3) matrices, from probe to target, of a sweep's best distinct poses."""
    turnings = [each for each in planned.turnings() if len(each.probe.place)]
    if not turnings:
        return []
    poses, mirrored, score = sweep(turnings, planned.level, turns=planned.turns)
    radius = min(planned.radius(planned.scales[0]), planned.probe.radius)
    left = score > max(_WORTH_A_TRIAL * score[0], 0)
    matrices: list[Floats] = []
    while left.any() and len(matrices) < most:
        best = left.argmax()
        matrices.append(_matrix(_grown(planned, poses[best], mirrored[best]), mirrored[best], planned.centre))
        apart = np.abs(poses - poses[best]) @ [radius / 2, 1]
        left &= (apart > _SAME * planned.level.cell) | (mirrored != mirrored[best])
    return matrices


def _grown(planned: SweepPlan, pose: Points, mirrored: bool) -> Points:
    """Fit a pose to ever wider discs, each of which the last one places well enough, and to finer levels."""
    scale, levels = abs(pose[0]), planned.target.levels
    whole = planned.probe.radius * 1.2 + abs(planned.centre - planned.probe.centres[0])
    steps = max(int(np.ceil(np.log(whole / planned.radius(scale)) / np.log(_GROWTH))), 1)
    stages = [(whole / _GROWTH**k, planned.level) for k in reversed(range(steps))]
    stages += [(whole, level) for level in reversed(levels[: levels.index(planned.level)])]
    for radius, level in stages:
        probe = planned.probe.probe(planned.centre, radius, level.cell / scale, _GROWTH_POINTS)
        pose = polished(probe.mirrored() if mirrored else probe, level, pose[None], turns=planned.turns)[0]
    return pose


def _matrix(pose: Points, mirrored: bool, centre: complex) -> Floats:
    x_axis, y_axis = pose[0], pose[0] * (-1j if mirrored else 1j)
    columns = np.array([x_axis, y_axis, pose[1] - x_axis * centre.real - y_axis * centre.imag])
    return np.array([columns.real, columns.imag])
