"""Speckle and ground texture that depend only on a key and a place.

Every random number is a hash of its pixel, so any window of any size can be drawn alone and fits
its neighbours exactly.
"""

from functools import cache
from statistics import NormalDist

import numpy as np

from ...arrays import Floats
from ...compute import inlined, kernel
from ...io.tiles import Window

QUANTILES = 1 << 16  # normal numbers come from a table; its tails reach 4.3 standard deviations

# By judgement, to resemble farmland at 10 m a pixel.
WOOD_SIZE, CROP_SIZE, CROWN_SIZE = 45.0, 7.0, 1.7  # pixels between independent values of each texture
WOOD_LEVEL = 0.82  # the texture's value above which there is a wood: about 3 % of the ground
WOOD_DB, CROP_DB, CROWN_DB = 2.5, 0.9, 2.5  # amplitude of each texture
BUILDING_SHARE, BUILDING_GAIN = 1.5e-4, 50.0  # of pixels; in power


def draw_key(rng: np.random.Generator) -> int:
    """A key for a texture or for speckle."""
    return int(rng.integers(1 << 62))


@cache
def normal_table() -> Floats:
    """Evenly spaced quantiles of the standard normal distribution."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / QUANTILES) for rank in range(QUANTILES)], np.float32)


@kernel
def _hash(key: int, row: int, column: int) -> np.uint64:
    """64 well-mixed bits: the finaliser of SplitMix64."""
    bits = np.uint64(key) + np.uint64((row << 32) + column) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _uniform(key: int, row: int, column: int) -> float:
    """A number from 0 to 1."""
    return np.int64(_hash(key, row, column) >> np.uint64(11)) * 2.0**-53  # type: ignore[return-value]


@kernel
def value_noise(key: int, x: float, y: float) -> float:
    """Value noise from -1 to 1 that changes over a distance of 1."""
    column, row = int(np.floor(x)), int(np.floor(y))
    u, v = x - column, y - row
    u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    upper = (1 - u) * _uniform(key, row, column) + u * _uniform(key, row, column + 1)
    lower = (1 - u) * _uniform(key, row + 1, column) + u * _uniform(key, row + 1, column + 1)
    return 2 * ((1 - v) * upper + v * lower) - 1


@inlined
def on_ground(affine: Floats, row: int, column: int) -> tuple[float, float]:
    """The middle of a pixel through a (2, 3) matrix."""
    x, y = column + 0.5, row + 0.5
    first, second = affine[0], affine[1]
    return first[0] * x + first[1] * y + first[2], second[0] * x + second[1] * y + second[2]


@kernel
def add_texture(
    fields: Floats,
    hedges: Floats,
    cover: Floats,
    corner: tuple[int, int],
    to_ground: Floats,
    key: int,
    gain: float,
) -> None:
    """Add woods, uneven crops, tree crowns and buildings to a window's two layers, in dB.

    `to_ground` (2, 3) takes pixels to a grid that all dates share, so that woods stay where they are.
    """
    for i in range(fields.shape[0]):
        for j in range(fields.shape[1]):
            x, y = on_ground(to_ground, corner[0] + i, corner[1] + j)
            crop = value_noise(key, x / CROP_SIZE, y / CROP_SIZE)
            wooded = value_noise(key + 1, x / WOOD_SIZE, y / WOOD_SIZE) + 0.12 * crop > WOOD_LEVEL
            fields[i, j] += gain * CROP_DB * crop
            if wooded or cover[i, j] > 0:
                crown = gain * CROWN_DB * value_noise(key + 2, x / CROWN_SIZE, y / CROWN_SIZE)
                hedges[i, j] += crown
                fields[i, j] += wooded * (gain * WOOD_DB + crown)
            if _uniform(key + 3, int(np.floor(y)), int(np.floor(x))) < gain * BUILDING_SHARE:
                fields[i, j] += 10 * np.log10(BUILDING_GAIN)


def speckle(window: Window, key: int, looks: int, correlation: float) -> Floats:
    """Gamma-distributed power of mean 1 for a window.

    Each look is a complex Gaussian field, filtered along both axes by (a, 1, a). Neighbours then
    correlate by r = 2 a / (1 + 2 a^2) in the field, and by r^2 = `correlation` in power.
    """
    side = np.sqrt(correlation) / (1 + np.sqrt(1 - 2 * correlation))
    total = np.zeros((window[1] - window[0], window[3] - window[2]), np.float32)
    white = np.empty((2, total.shape[0] + 2, total.shape[1] + 2), np.float32)
    for look in range(looks):
        _fill_normal(white, (window[0], window[2]), key + look, normal_table())
        _add_filtered_power(total, white, np.float32(side))
    return total / np.float32(2 * looks * (1 + 2 * side**2) ** 2)


@kernel
def _fill_normal(white: Floats, corner: tuple[int, int], key: int, table: Floats) -> None:
    for i in range(white.shape[1]):
        for j in range(white.shape[2]):
            bits = _hash(key, corner[0] + i, corner[1] + j)
            white[0, i, j] = table[bits & np.uint64(QUANTILES - 1)]
            white[1, i, j] = table[bits >> np.uint64(48)]


@kernel
def _add_filtered_power(total: Floats, white: Floats, side: np.float32) -> None:
    down = np.empty(white.shape[2], np.float32)
    for part in range(2):
        for i in range(total.shape[0]):
            for j in range(len(down)):
                down[j] = white[part, i + 1, j] + side * (white[part, i, j] + white[part, i + 2, j])
            for j in range(total.shape[1]):
                value = down[j + 1] + side * (down[j] + down[j + 2])
                total[i, j] += value * value
