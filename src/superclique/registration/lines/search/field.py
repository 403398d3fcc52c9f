"""A picture of the target in which a probe's score is a plain sum.

For each direction and cell it holds the evidence that a probe's point gives by lying there:

    log(1 - p + p * likeness / chance)

`likeness` falls off with distance and angle from the nearest line, `chance` is its mean nearby, and p is
the share of points that have a partner. So a hit among many parallel lines counts for little, a miss
counts against, and ground without lines says nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ....arrays import Floats, Ints
from ....compute import inlined, kernel

# Judgements.
DIRECTIONS = 24  # in half a turn
SPREAD = 0.75  # cells: the standard deviation of likeness across a line, mostly the error of the pose's steps
TURN = 0.09  # and in radians
TRUE_SHARE = 0.4  # p
LEAST_CHANCE = 0.02  # so that a hit on empty ground is not worth everything
BLOCK = 8  # cells a side over which chance is constant
UNIT = 0.1  # nats for each step of a stored value, which is below 32 so that eight add up in a byte
NEUTRAL = 5  # the stored value of no evidence

# Judgements, unless a source is given.
_SHADES = 32  # of likeness and of chance
_CHANCE_BLOCKS = 1.2  # the standard deviation over which chance is averaged
_STRIDE, _REACH = 0.7, 2  # lines are drawn in steps that miss no cell, this many of them to either side


class Field(NamedTuple):
    """`lines` on square cells of side `cell` from the corner `origin`."""

    values: Ints  # (direction, row, column) uint8
    line: Ints  # (direction, row, column): the row of the likest line, or -1
    chance: Floats  # (direction, block row, block column)
    lines: Floats
    origin: complex
    cell: float


def field_of(lines: Floats, origin: complex, cell: float, shape: tuple[int, int]) -> Field:
    """The field of some lines, over at least `shape` cells."""
    blocks = [-(-size // BLOCK) for size in shape]
    values = np.zeros((DIRECTIONS, blocks[0] * BLOCK, blocks[1] * BLOCK), np.uint8)
    chance = np.zeros((DIRECTIONS, *blocks), np.float32)
    line = np.full(values.shape, -1, np.int32)
    _draw((lines @ [1, 1j] - origin) / cell, values, line, chance)
    chance = ndimage.gaussian_filter(chance, _CHANCE_BLOCKS, axes=(1, 2), mode="constant", truncate=2.5)
    shades = np.linspace(0, 1, _SHADES)
    ratio = (shades + LEAST_CHANCE) / (shades[:, None] ** 2 + LEAST_CHANCE)
    table = np.clip(np.round(np.log1p(TRUE_SHARE * (ratio - 1)) / UNIT) + NEUTRAL, 0, 31).astype(np.uint8)
    _look_up(values, np.round(np.sqrt(chance) * (_SHADES - 1)).astype(np.uint8), table)
    return Field(values, line, chance, np.ascontiguousarray(lines), origin, float(cell))


@inlined
def plane_of(direction: complex) -> int:
    """The nearest of the field's directions."""
    x, y = abs(direction.real), abs(direction.imag)
    ratio = min(x, y) / max(x, y)
    angle = ratio * (1 / 4 + 0.0869 * (1 - ratio))  # arctan in half turns, to a thirtieth of a direction
    angle = angle if x >= y else 0.5 - angle
    angle = angle if direction.real * direction.imag >= 0 else 1 - angle
    return int(angle * DIRECTIONS + 0.5) % DIRECTIONS


@inlined
def likest_line(field: Field, place: complex, direction: complex) -> int:
    """The row of the line that the field shows at a place in a direction, or -1."""
    spot, (_, rows, columns) = (place - field.origin) * (1 / field.cell), field.line.shape
    if not (0 <= spot.real < columns and 0 <= spot.imag < rows):
        return -1
    return field.line[plane_of(direction), int(spot.imag), int(spot.real)]


@kernel
def _draw(ends: np.ndarray, likeness: Ints, likest: Ints, chance: Floats) -> None:
    """Draw each line, given in cells, on the planes near its direction; sum up each block's mean."""
    (_, rows, columns), turned = likeness.shape, np.empty(3)
    for line in range(len(ends)):
        start, length = ends[line, 0], abs(ends[line, 1] - ends[line, 0])
        direction = (ends[line, 1] - start) / length
        own = plane_of(direction)
        askew = (own * np.pi / DIRECTIONS - np.angle(direction) + np.pi / 2) % np.pi - np.pi / 2
        for turn in range(3):
            turned[turn] = np.exp(-0.5 * ((askew + (turn - 1) * np.pi / DIRECTIONS) / TURN) ** 2)
        for along in range(-_REACH, int(length / _STRIDE) + _REACH + 1):
            for across in range(-_REACH, _REACH + 1):
                place = start + complex(along, across) * _STRIDE * direction
                x, y = int(np.floor(place.real)), int(np.floor(place.imag))
                if not (0 <= x < columns and 0 <= y < rows):
                    continue
                offset = (complex(x + 0.5, y + 0.5) - start) * direction.conjugate()
                squared = offset.imag**2 + max(-offset.real, offset.real - length, 0.0) ** 2
                near = (_SHADES - 1) * np.exp(-0.5 * squared / SPREAD**2)
                for turn in range(3):
                    plane, shade = (own + turn - 1) % DIRECTIONS, np.int64(near * turned[turn] + 0.5)
                    gain = np.maximum(shade - np.int64(likeness[plane, y, x]), 0)
                    if gain or likest[plane, y, x] < 0:
                        likest[plane, y, x] = line
                    likeness[plane, y, x] += gain
                    chance[plane, y // BLOCK, x // BLOCK] += gain * (1 / (_SHADES - 1) / BLOCK**2)


@kernel
def _look_up(values: Ints, chance: Ints, table: Ints) -> None:
    """Replace each shade of likeness by `table[shade of chance, shade of likeness]`."""
    for plane in range(DIRECTIONS):
        for y in range(values.shape[1]):
            for block in range(chance.shape[2]):
                shade = chance[plane, y // BLOCK, block]
                for x in range(BLOCK):
                    column = np.uint64(block * BLOCK + x)
                    values[plane, y, column] = table[shade, values[plane, y, column]]
