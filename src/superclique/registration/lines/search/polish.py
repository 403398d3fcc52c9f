"""Improve a rough pose by fitting the probe's points to the lines nearest them, and score it more sharply."""

import numpy as np

from ....arrays import Floats, Ints
from ....compute import inlined, vector_kernel
from ....segments.grid import SegmentGrid, near, scratch
from .field import BLOCK, LEAST_CHANCE, SPREAD, TRUE_SHARE, TURN, Field, likest_line, plane_of
from .sides import Level, Points, Probe

# Judgements, unless a source is given.
_SPREADS = (1.0, 0.7, 0.45)  # cells, in each round of the fit
_SHARP = 0.3  # cells: the spread of a good fit, when the pose's steps are out of it
_GATE = 2.2  # standard deviations
_DAMPING = 0.5  # in points' worth: what the lines leave open stays as it was
_FIXED = 1e12  # the damping of what may not change
_MOST_CHANGE = 0.1  # of the turn and the scale
_FACTORS = 32  # that are multiplied for each logarithm
_NOTHING = np.zeros((0, 0, 0))
_NO_FIELD = Field(
    _NOTHING.astype(np.uint8), _NOTHING.astype(np.int32), _NOTHING.astype(np.float32), _NOTHING, 0j, 1.0
)


def polished(probe: Probe, level: Level, poses: Points, *, turns: bool, field: Field | None = None) -> Points:
    """Each of (k, 2) poses, place -> pose[0] * place + pose[1], fitted. Without `turns`, only shifts.

    The lines are looked up in the `field`, where the level has one there, and else in its index. A pose
    that would change its turn or scale by much is wrong, and shrinking onto a few lines: it stays.
    """
    fitted, damping = poses.copy(), _DAMPING if turns else _FIXED
    _polish(probe, level.grid, field or _NO_FIELD, level.cell, damping, fitted, *scratch(level.grid))
    return np.where(np.abs(fitted[:, :1] / poses[:, :1] - 1) < _MOST_CHANGE, fitted, poses)


def scores(probe: Probe, field: Field, poses: Points) -> Floats:
    """The evidence for each pose as the field counts it, but rewarding points that fit more closely."""
    totals = np.zeros(len(poses))
    _score(probe, field, poses, totals)
    return totals


@inlined
def _nearest(
    lines: Floats, count: int, found: Ints, place: complex, direction: complex, spread: float
) -> tuple[float, float, complex]:
    """For the line among `found[:count]` most like a point: its misfit, signed distance and unit normal."""
    least, distance, normal = _GATE**2, 0.0, 0j
    for k in range(count):
        start = complex(lines[found[k], 0, 0], lines[found[k], 0, 1])
        step = complex(lines[found[k], 1, 0], lines[found[k], 1, 1]) - start
        squared = step.real**2 + step.imag**2
        askew = (direction * step.conjugate()).imag ** 2 / (squared * TURN**2)
        if askew < least:
            length = np.sqrt(squared)
            offset = (place - start) * step.conjugate() * (1 / length)
            misfit = askew + (offset.imag**2 + max(-offset.real, offset.real - length, 0.0) ** 2) / spread**2
            if misfit < least:
                least, distance, normal = misfit, offset.imag, step * (1j / length)
    return least, distance, normal


@vector_kernel
def _polish(
    probe: Probe,
    grid: SegmentGrid,
    field: Field,
    cell: float,
    damping: float,
    poses: Points,
    visited: Ints,
    found: Ints,
) -> None:
    radius, visitor, lines = 1e-300, 0, field.lines if len(field.line) else grid.segments
    for place in probe.place:
        radius = max(radius, abs(place))
    point, system = np.empty((2, 2)), np.empty((4, 5))
    for k in range(len(poses)):
        for spread in _SPREADS:
            linear, shift = poses[k, 0], poses[k, 1]
            heading = linear / abs(linear)
            for i in range(4):
                for j in range(5):
                    system[i, j] = (damping if i < 2 else _DAMPING) * (i == j)
            for s in range(len(probe.place)):
                place, visitor = linear * probe.place[s] + shift, visitor + 1
                direction = heading * probe.direction[s]
                if len(field.line):
                    found[0] = likest_line(field, place, direction)
                    count = int(found[0] >= 0)
                else:
                    point[0, 0] = point[1, 0] = place.real
                    point[0, 1] = point[1, 1] = place.imag
                    count = near(grid, point, _GATE * spread * cell, visitor, visited, found)
                misfit, distance, normal = _nearest(lines, count, found, place, direction, spread * cell)
                if misfit < _GATE**2:
                    arm = normal * probe.place[s].conjugate() * (1 / radius)
                    row = (arm.real, arm.imag, normal.real, normal.imag, -distance)
                    weight = (1 - misfit / _GATE**2) ** 2
                    for i in range(4):
                        for j in range(5):
                            system[i, j] += weight * row[i] * row[j]
            _solve(system)
            poses[k, 0] += complex(system[0, 4], system[1, 4]) / radius
            poses[k, 1] += complex(system[2, 4], system[3, 4])


@inlined
def _solve(system: Floats) -> None:
    """Gauss-Jordan elimination of a positive definite system; the last column becomes the solution."""
    for i in range(4):
        for j in range(4, i - 1, -1):
            system[i, j] /= system[i, i]
        for other in range(4):
            for j in range(4, i - 1 if other != i else 4, -1):
                system[other, j] -= system[other, i] * system[i, j]


@vector_kernel
def _score(probe: Probe, field: Field, poses: Points, totals: Floats) -> None:
    found, spread, (_, rows, columns) = np.empty(1, np.int32), SPREAD * field.cell, field.chance.shape
    for k in range(len(poses)):
        heading, odds = poses[k, 0] / abs(poses[k, 0]), 1.0
        for s in range(len(probe.place)):
            place, direction = poses[k, 0] * probe.place[s] + poses[k, 1], heading * probe.direction[s]
            found[0] = likest_line(field, place, direction)
            misfit, distance, _ = _nearest(field.lines, int(found[0] >= 0), found, place, direction, spread)
            likeness = 0.0
            if misfit < _GATE**2:
                sharpening = ((distance / spread) ** 2 - (distance / _SHARP / field.cell) ** 2) / 2
                likeness = np.exp(-misfit / 2) * (0.2 + 0.8 * SPREAD / _SHARP * np.exp(sharpening))
            block = (place - field.origin) * (1 / (BLOCK * field.cell))
            y, x = min(max(int(block.imag), 0), rows - 1), min(max(int(block.real), 0), columns - 1)
            ratio = (likeness + LEAST_CHANCE) / (field.chance[plane_of(direction), y, x] + LEAST_CHANCE)
            odds *= 1 + TRUE_SHARE * (ratio - 1)
            if s % _FACTORS == 0:
                totals[k], odds = totals[k] + np.log(odds), 1.0
        totals[k] += np.log(odds)
