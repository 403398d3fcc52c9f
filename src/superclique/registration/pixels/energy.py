"""How much the image looks like a line in each of eight directions, whether a ridge, a valley or a step.

The squares of the first and second derivative across a direction add up to its oriented energy (Freeman and
Adelson's steerable filters). Each derivative is first summed along the direction, which averages speckle.
The energy is measured against its surroundings and saturates, so that a town or a pylon votes no louder
than a hedge. Last, the mean over the directions is taken away: busy ground then favours no shift.
"""

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from ...compute import vector_kernel
from ...pose.field import blur

DIRECTIONS = 8  # a judgement: the filters are about as wide in angle as the step between two
MARGIN = 8  # cells around a place that bear on its energy, as derived from the filters' reach

# These were chosen on real Sentinel-1 chips. Halving or doubling any of them changes little.
_SMOOTHING = np.exp(-0.5 * (np.arange(-2, 3) / 0.95) ** 2).astype(np.float32)
_ALONG = 0.75, 0.35  # the weights at 2 and 4 cells from the middle
_RIDGE_WEIGHT = 1.4  # speckle alone gives the second derivative about half the energy of the first
_SATURATION = 4.0  # times the energy of the surroundings
_SQUARE, _SURROUNDINGS = 4, 1.3  # the surroundings are a Gaussian of so many squares of so many cells


def oriented_energy(amplitude: Floats, bright: bool = False) -> Floats:
    """The (DIRECTIONS, rows, columns) float32 energies. They are 0 where `amplitude` is NaN.

    With `bright`, only ridges count, which finds them when they are fainter.
    """
    rows, columns = amplitude.shape
    level = np.empty(amplitude.size, np.float32)
    _smooth(amplitude.reshape(-1), columns, _SMOOTHING, level)
    np.log(level, out=level)
    energy, total = np.zeros((DIRECTIONS, amplitude.size), np.float32), np.zeros(amplitude.size, np.float32)
    _steer(level, columns, bright, energy, total)
    planes = energy.reshape(DIRECTIONS, rows, columns)

    sums = np.zeros((2, -(-rows // _SQUARE), -(-columns // _SQUARE)), np.float32)
    _sum_squares(total.reshape(rows, columns), level.reshape(rows, columns), sums)
    around, count = ndimage.gaussian_filter(sums, _SURROUNDINGS, axes=(1, 2), truncate=2.5)
    half = (around / (count + 1e-6) * (_SATURATION / DIRECTIONS) + 1e-8).repeat(_SQUARE, axis=1)
    _normalise(planes, half, level.reshape(rows, columns))
    return planes


@vector_kernel
def _smooth(image: Floats, width: int, taps: Floats, smoothed: Floats) -> None:
    """A Gaussian mean of the valid cells; NaN where they are too few. The rim is not to be trusted."""
    planes, partial = np.empty((2, len(image)), np.float32), np.zeros(len(image), np.float32)
    values, valid = planes[0], planes[1]
    for k in range(len(image)):
        values[k] = image[k] if image[k] == image[k] else np.float32(0)
        valid[k] = image[k] == image[k]
    for plane in range(2):
        blur(planes[plane], taps, 1, partial[2:-2])
        blur(partial, taps, width, planes[plane, 2 * width : -2 * width])
    least = np.float32(0.5) * (taps[2] + 2 * taps[1] + 2 * taps[0]) ** 2
    for k in range(len(image)):
        smoothed[k] = values[k] / valid[k] if valid[k] > least else np.float32(np.nan)


@vector_kernel
def _steer(level: Floats, width: int, bright: bool, energy: Floats, total: Floats) -> None:
    """Rows are laid end to end, so that each step is one long loop. It runs over bands that fit the cache."""
    reach, band = 4 * width + 4, 64 * width
    slopes, turned = np.empty((5, band + 2 * reach), np.float32), np.empty((2, band + 2 * reach), np.float32)
    gx, gy, xx, yy, xy = slopes[0], slopes[1], slopes[2], slopes[3], slopes[4]
    step, ridge = turned[0], turned[1]
    for first in range(reach + 2 * width, len(level) - reach - 2 * width, band):
        count = min(band, len(level) - reach - 2 * width - first)
        _derivatives(level, first - reach, count + 2 * reach, width, slopes)
        for direction in range(DIRECTIONS):
            c, s = np.cos(np.pi * direction / DIRECTIONS), np.sin(np.pi * direction / DIRECTIONS)
            cos, sin, weight = np.float32(c), np.float32(s), np.float32(np.sqrt(_RIDGE_WEIGHT))
            for k in range(count + 2 * reach):
                step[k] = cos * gy[k] - sin * gx[k]
                ridge[k] = weight * (sin * sin * xx[k] + cos * cos * yy[k] - sin * cos * xy[k])
            near, far = round(2 * s) * width + round(2 * c), round(4 * s) * width + round(4 * c)
            out, sums = energy[direction, first : first + count], total[first:]
            for plane in range(int(bright), 2):
                _add_square(turned[plane], reach, near, far, bright, out)
            for k in range(count):
                sums[k] += out[k]


@vector_kernel
def _derivatives(level: Floats, first: int, count: int, width: int, slopes: Floats) -> None:
    """By x, by y, twice by x, twice by y, and double that by both; 0 next to nodata."""
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    for axis, stride in enumerate((1, width)):
        ahead, behind, middle = level[first + stride :], level[first - stride :], level[first:]
        further, earlier = level[first + 2 * stride :], level[first - 2 * stride :]
        slope, bend = slopes[axis], slopes[2 + axis]
        for k in range(count):
            value = half * (ahead[k] - behind[k])
            slope[k] = value if value == value else zero
        for k in range(count):
            value = quarter * (further[k] + earlier[k]) - half * middle[k]
            bend[k] = value if value == value else zero
    a, b = level[first + width + 1 :], level[first - width - 1 :]
    c, d = level[first + width - 1 :], level[first - width + 1 :]
    twist = slopes[4]
    for k in range(count):
        value = half * (a[k] + b[k] - c[k] - d[k])
        twist[k] = value if value == value else zero


@vector_kernel
def _add_square(plane: Floats, at: int, near: int, far: int, bright: bool, energy: Floats) -> None:
    """Add the square of the sum along a direction, or with `bright` only of those that are negative."""
    a, b, c, d, e = plane[at - far :], plane[at - near :], plane[at:], plane[at + near :], plane[at + far :]
    inner, outer = np.float32(_ALONG[0]), np.float32(_ALONG[1])
    for k in range(len(energy)):
        value = c[k] + inner * (b[k] + d[k]) + outer * (a[k] + e[k])
        energy[k] += np.float32(0) if bright and value > 0 else value * value


@vector_kernel
def _sum_squares(total: Floats, level: Floats, sums: Floats) -> None:
    for y in range(MARGIN, len(total) - MARGIN):
        for x in range(MARGIN, total.shape[1] - MARGIN):
            if level[y, x] == level[y, x]:
                sums[0, y // _SQUARE, x // _SQUARE] += total[y, x]
                sums[1, y // _SQUARE, x // _SQUARE] += 1


@vector_kernel
def _normalise(energy: Floats, half: Floats, level: Floats) -> None:
    """`half` is the energy that counts half as much as any can."""
    mean = np.empty(energy.shape[2], np.float32)
    for y in range(energy.shape[1]):
        scale, valid = half[y // _SQUARE], level[y]
        for x in range(len(mean)):
            mean[x] = 0
        for direction in range(DIRECTIONS):
            row = energy[direction, y]
            for x in range(len(mean)):
                row[x] = row[x] / (row[x] + scale[x]) if valid[x] == valid[x] else np.float32(0)
                mean[x] += row[x]
        for direction in range(DIRECTIONS):
            row = energy[direction, y]
            for x in range(len(mean)):
                row[x] -= mean[x] * np.float32(1 / DIRECTIONS)
