"""How a radar sees foliage that has a height: it leans towards the sensor, and casts a shadow.

Foliage sends back a fixed share of the beam that it intercepts. A cell whose top stands a height d above
the shadow of its neighbours intercepts d tan(incidence) / cell times as much as level ground. An echo from
the height z is drawn z / tan(incidence) nearer to the sensor. Lengths here are in cells.
"""

import numpy as np

from ....arrays import Floats
from ....compute import kernel
from ..noise import on_ground, value_noise

# By judgement.
CROWN = 7.0  # metres between one tree and the next
CLUMP = 45.0  # metres over which a hedge's height changes
RAGGED = 0.3  # how much each of those two changes the height, as a share of it
PATCH, MOTTLING = 60.0, 0.2  # the size of a patch of soil in metres, and the share of power that it changes
SEEPING = 0.25  # the share of the power that passes through foliage and back


@kernel
def raise_hedges(top: Floats, tone: Floats, segments: Floats, traits: Floats) -> None:
    """Add rounded banks along segments. `traits` (n, 3) are each one's half width, height and power."""
    for k in range(len(segments)):
        x0, y0, x1, y1 = segments[k, 0, 0], segments[k, 0, 1], segments[k, 1, 0], segments[k, 1, 1]
        dx, dy, half = x1 - x0, y1 - y0, traits[k, 0]
        for i in range(max(int(min(y0, y1) - half), 0), min(int(max(y0, y1) + half) + 1, top.shape[0])):
            for j in range(max(int(min(x0, x1) - half), 0), min(int(max(x0, x1) + half) + 1, top.shape[1])):
                x, y = j + 0.5 - x0, i + 0.5 - y0
                along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
                off = ((x - along * dx) ** 2 + (y - along * dy) ** 2) / half**2
                if off < 1 and traits[k, 1] * np.sqrt(1 - off) > top[i, j]:
                    top[i, j], tone[i, j] = traits[k, 1] * np.sqrt(1 - off), traits[k, 2]


@kernel
def roughen(top: Floats, corner: tuple[int, int], to_metres: Floats, key: int) -> None:
    """Break the foliage into crowns and clumps, which stay in their places on the ground."""
    for i in range(top.shape[0]):
        for j in range(top.shape[1]):
            if top[i, j] > 0:
                x, y = on_ground(to_metres, corner[0] + i, corner[1] + j)
                trees = value_noise(key, x / CROWN, y / CROWN) + value_noise(key + 1, x / CLUMP, y / CLUMP)
                top[i, j] *= 1 + RAGGED * trees


@kernel
def mottle(power: Floats, corner: tuple[int, int], to_metres: Floats, key: int) -> None:
    """Make the ground uneven, with patches of wetter and drier soil."""
    for i in range(power.shape[0]):
        for j in range(power.shape[1]):
            x, y = on_ground(to_metres, corner[0] + i, corner[1] + j)
            power[i, j] *= 1 + MOTTLING * value_noise(key, x / PATCH, y / PATCH)


@kernel
def illuminate(ground: Floats, top: Floats, tone: Floats, beam: Floats, tangent: float) -> Floats:
    """The power of each cell, under a beam that travels along the unit vector `beam` (column, row)."""
    rows, columns = top.shape
    stride = 1 / max(abs(beam[0]), abs(beam[1]))  # so that each step reaches another cell
    dx, dy = beam[0] * stride, beam[1] * stride
    drop = stride / tangent  # by which the beam falls in a step
    shade = np.full_like(top, -drop)  # the height at which the lowest ray leaves each cell
    for i in range(rows):
        for j in range(columns):
            for step in range(1, int(np.ceil(top[i, j] / drop)) + 1):
                row, column = i + round(step * dy), j + round(step * dx)
                if 0 <= row < rows and 0 <= column < columns:
                    shade[row, column] = max(shade[row, column], top[i, j] - step * drop)

    power = np.zeros_like(top)
    for i in range(rows):
        for j in range(columns):
            covered = 1.0 if top[i, j] > 0 else min(1 + shade[i, j] / drop, 1.0)
            power[i, j] += ground[i, j] * (1 - (1 - SEEPING) * covered)
            if top[i, j] > max(shade[i, j], 0):
                lit = top[i, j] - shade[i, j]
                layers = int(2 * lit / tangent) + 1
                for layer in range(layers):
                    lean = max(shade[i, j] + lit * (layer + 0.5) / layers, 0) / tangent
                    row, column = i - round(lean * beam[1]), j - round(lean * beam[0])
                    if 0 <= row < rows and 0 <= column < columns:
                        power[row, column] += (1 - SEEPING) * tone[i, j] * lit / drop / layers
    return power
