"""What shows a line that is no brighter than its fields. Each cue is a picture of its own.

A crown is rough, and a hedge stays as it is while the crops beside it change. The filters learn from the map
how much either tells, so a map of other lines loses nothing by them.
"""

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel

MOMENTS = 5  # sums over dates, by definition: of 1, the cell v, the mean m around it, (v - m) m, and m^2

# Chosen on simulated countryside of 0.5 to 10 m.
_CROWN, _FIELD = 1, 5  # cells to each side in the mean that a cell is compared with
_BRIGHTEST = 2.5  # times that mean: one date must not put a point target into the pool
_STILL = 0.005  # the variance over dates below which a field is taken not to change
_BASES = 1 / 6, 6.0  # added to roughness and steadiness, since the filters divide a profile by its mean


def roughness(picture: Floats) -> Floats:
    """(v / m - 1)^2 for each cell v and the mean m of the nine around it."""
    around = np.empty_like(picture)
    _box(picture, _CROWN, around)
    return np.square(picture / around - 1) + np.float32(_BASES[0])


def add_date(picture: Floats, sums: Floats) -> None:
    """Add one date to the `MOMENTS`."""
    around = np.empty_like(picture)
    _box(picture, _FIELD, around)
    _add_moments(picture, around, np.float32(_BRIGHTEST), sums)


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
def _box(picture: Floats, reach: int, means: Floats) -> None:
    """The means over squares; a cell's own value where its square overhangs or holds a NaN."""
    (rows, columns), side = picture.shape, 2 * reach + 1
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
def _add_moments(picture: Floats, around: Floats, most: np.float32, sums: Floats) -> None:
    none = np.float32(0)
    for i in range(len(picture)):
        for j in range(picture.shape[1]):
            seen = picture[i, j] > 0
            mean = around[i, j] if seen else none
            cell = min(picture[i, j], most * mean) if seen else none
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
