"""What shows a line that is no brighter than its fields. Each cue is a picture of its own.

A crown is rough, and a hedge stays as it is while the crops beside it change. The filters learn from the map
how much either tells, so a map of other lines loses nothing by them.
"""

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel

MOMENTS = 5  # sums over dates, by definition: of 1, the cell v, the mean m around it, (v - m) m, and m^2
_ROUGHEST = 12.0  # three bends of 2, by definition

# Chosen on simulated countryside of 0.5 to 10 m.
_FIELD = 5  # cells to each side in the mean that a cell is compared with
_BRIGHTEST = 2.5  # times that mean: one date must not put a point target into the pool
_STILL = 0.005  # the variance over dates below which a field is taken not to change
_BASES = 0.4, 6.0  # added to roughness and steadiness, since the filters divide a profile by its mean


def roughness(picture: Floats) -> Floats:
    """The sum of the squared `_bend` at a cell and its two neighbours, in the smoothest of four directions.

    So a road or a border is not rough, however plain it is.
    """
    least = np.where(picture > 0, np.float32(_ROUGHEST), np.float32(np.nan))
    _least_bends(np.pad(picture, 2, "edge"), least)
    return least + np.float32(_BASES[0])


def add_date(picture: Floats, sums: Floats) -> None:
    """Add one date to the `MOMENTS`."""
    around = np.empty_like(picture)
    _box(picture, around)
    _add_moments(picture, around, sums)


def steadiness(passes: list[Floats], dates: int) -> Floats:
    """The share of each cell that does not follow its surroundings, from the `MOMENTS` of each pass.

    That is the slope of m - v on m over the dates: 0 in a field and on a bare border, and 1 in a wide hedge.
    """
    covariance = np.zeros_like(passes[0][0])
    variance = np.full_like(covariance, _STILL * dates)
    for sums in passes:
        _add_scatter(sums, covariance, variance)
    covariance /= variance
    return np.subtract(_BASES[1], covariance, out=covariance)


@vector_kernel
def _least_bends(padded: Floats, least: Floats) -> None:
    for i in range(len(least)):
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
            a, b = padded[i + 2 - 2 * down, 2 - 2 * across :], padded[i + 2 - down, 2 - across :]
            d, e = padded[i + 2 + down, 2 + across :], padded[i + 2 + 2 * down, 2 + 2 * across :]
            c = padded[i + 2, 2:]
            for j in range(least.shape[1]):
                bends = (
                    _bend(a[j], b[j], c[j]) ** 2 + _bend(b[j], c[j], d[j]) ** 2 + _bend(c[j], d[j], e[j]) ** 2
                )
                least[i, j] = bends if bends < least[i, j] else least[i, j]


@vector_kernel
def _bend(before: np.float32, cell: np.float32, after: np.float32) -> np.float32:
    """By what share a cell exceeds the mean of three in a row."""
    return np.float32(3) * cell / (before + cell + after) - np.float32(1)


@vector_kernel
def _box(picture: Floats, means: Floats) -> None:
    """The means over squares; a cell's own value where its square overhangs or holds a NaN."""
    (rows, columns), reach, side = picture.shape, _FIELD, 2 * _FIELD + 1
    down, across = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for i in range(rows):
        inside = reach <= i < rows - reach
        down[:], across[:] = 0, np.nan
        for k in range(side * inside):
            row = picture[i - reach + k]
            for j in range(columns):
                down[j] += row[j]
        inner = across[reach : columns - reach]
        inner[:] = 0 if inside else np.nan
        for k in range(side):
            shifted = down[k:]
            for j in range(len(inner)):
                inner[j] += shifted[j]
        for j in range(columns):
            means[i, j] = across[j] / np.float32(side * side) if across[j] > 0 else picture[i, j]


@vector_kernel
def _add_moments(picture: Floats, around: Floats, sums: Floats) -> None:
    none = np.float32(0)
    for i in range(len(picture)):
        for j in range(picture.shape[1]):
            seen = picture[i, j] > 0
            mean = around[i, j] if seen else none
            cell = min(picture[i, j], np.float32(_BRIGHTEST) * mean) if seen else none
            sums[0, i, j] += np.float32(seen)
            sums[1, i, j] += cell
            sums[2, i, j] += mean
            sums[3, i, j] += (cell - mean) * mean
            sums[4, i, j] += mean * mean


@vector_kernel
def _add_scatter(sums: Floats, covariance: Floats, variance: Floats) -> None:
    for i in range(len(variance)):
        for j in range(variance.shape[1]):
            mean = sums[2, i, j] / max(sums[0, i, j], np.float32(1))
            covariance[i, j] += sums[3, i, j] - (sums[1, i, j] - sums[2, i, j]) * mean
            variance[i, j] += sums[4, i, j] - sums[2, i, j] * mean
