"""Where to look for lines: ratio tests on windows of every direction and three lengths.

A window is a band of pixels along a steep line, x = x0 + slope * (y - y0) with |slope| <= 1; the
transposed image gives the other directions. Amplitudes are summed along lines once, in blocks of eight
rows, and a window adds up shifted blocks. A window twice as long has twice the slopes and half the
positions, so every length costs about the same, and every inner loop runs along a row.
"""

import numpy as np

from ..arrays import Floats
from ..compute import vector_kernel
from .sections import filter_variance, slope_row
from .speckle import Speckle

BLOCK = 8
WINDOW_BLOCKS = (2, 4, 8)
GRID = BLOCK * max(WINDOW_BLOCKS) // 2  # tiles that start on this grid test the same windows

# The columns of the table of seeds.
SCORE, TRANSPOSED, X, Y, SLOPE, ROWS = range(6)

_LEAST_SCORE = 3.4  # standard deviations; a window seldom fits its line, so tracing adds about one
_TILTS = 4  # a block is summed at slopes in steps of 1 / _TILTS, which err by half a pixel at its ends
_SIDE = 4  # pixels that the tests reach to either side
_TESTS = np.array(  # a thin band, a wide band and a step, as `_test_window` computes them
    [
        [-1, -1, -1, 0, 6, 0, -1, -1, -1],
        [-3, -3, 0, 4, 4, 4, 0, -3, -3],
        [-1, -1, -1, -1, 0, 1, 1, 1, 1],
    ]
)


def seed_precision(speckle: Speckle) -> Floats:
    """Inverse variance (upright or transposed, slope, test) of each test in one row of speckle."""
    return (1 / filter_variance(speckle, _TESTS.T)).astype(np.float32)


def find_seeds(views: tuple[Floats, Floats], precision: Floats) -> Floats:
    """A table of the windows that stand out, strongest first, from an amplitude image and its transpose."""
    tables = []
    for transposed, amplitude in enumerate(views):
        height, width = amplitude.shape
        sums = np.full((height // BLOCK, 2 * _TILTS + 1, width), np.nan, np.float32)
        _sum_blocks(amplitude, sums)
        room = np.empty((amplitude.size, 6), np.float32)  # more than there can be peaks; mostly untouched
        for blocks in WINDOW_BLOCKS:
            scores = np.zeros((BLOCK * blocks + 3, width), np.float32)
            count = _scan(sums, blocks, precision[transposed], scores, room)
            room[:count, TRANSPOSED] = transposed
            tables.append(room[:count].copy())
    seeds = np.concatenate(tables)
    return seeds[np.argsort(-seeds[:, SCORE], kind="stable")]


@vector_kernel
def spline_weights(fraction: float) -> tuple[np.float32, np.float32, np.float32]:
    """Quadratic B-spline weights of the pixels before, at and after a place `fraction` off a centre.

    Unlike linear interpolation, they pass nearly the same noise at every fraction.
    """
    before, after = 0.5 * (0.5 - fraction) ** 2, 0.5 * (0.5 + fraction) ** 2
    return np.float32(before), np.float32(1 - before - after), np.float32(after)


@vector_kernel
def _sum_blocks(amplitude: Floats, sums: Floats) -> None:
    """Fill `sums` (block, tilt, x) with the sum along the line through x at the block's middle."""
    rim = BLOCK // 2 + 1
    count = amplitude.shape[1] - 2 * rim
    for block in range(len(sums)):
        for tilt in range(2 * _TILTS + 1):
            total = sums[block, tilt, rim:]
            for x in range(count):
                total[x] = 0
            for row in range(BLOCK):
                shift = (tilt / _TILTS - 1) * (row - (BLOCK - 1) / 2)
                whole = int(np.floor(shift + 0.5))
                before, at, after = spline_weights(shift - whole)
                pixels = amplitude[block * BLOCK + row, rim + whole - 1 :]
                for x in range(count):
                    total[x] += before * pixels[x] + at * pixels[x + 1] + after * pixels[x + 2]


@vector_kernel
def _scan(sums: Floats, blocks: int, precision: Floats, scores: Floats, seeds: Floats) -> int:
    """Write the peaks among windows of `blocks` blocks, which overlap by half, to `seeds`; count them.

    `scores` (slope, x) is room to work in, with a row of zeros at either end.
    """
    rows, count = blocks * BLOCK, 0
    total = np.empty(sums.shape[2], np.float32)
    for first in range(0, len(sums) - blocks + 1, blocks // 2):
        for turn in range(rows + 1):
            slope = 2 * turn / rows - 1
            _sum_window(sums[first : first + blocks], slope, total)
            _test_window(total, rows, precision[slope_row(slope)], scores[turn + 1, _SIDE:])
        count += _collect_peaks(scores, first * BLOCK + (rows - 1) / 2, seeds[count:])
    return count


@vector_kernel
def _sum_window(sums: Floats, slope: float, total: Floats) -> None:
    """Add up consecutive blocks along a slope. The total is NaN where the line leaves the image."""
    blocks, tilt = len(sums), int((slope + 1) * _TILTS + 0.5)
    rim = min(int(abs(slope) * BLOCK * blocks / 2) + 1, len(total) // 2)
    for x in range(len(total)):
        total[x] = 0
    for x in range(rim):
        total[x] = total[len(total) - 1 - x] = np.nan
    inner = total[rim : len(total) - rim]
    for block in range(0, blocks, 2):
        shift = rim + 0.5 + slope * BLOCK * (block - (blocks - 1) / 2)
        upper, lower = sums[block, tilt, int(shift) :], sums[block + 1, tilt, int(shift + slope * BLOCK) :]
        for x in range(len(inner)):
            inner[x] += upper[x] + lower[x]


@vector_kernel
def _test_window(total: Floats, rows: int, precision: Floats, score: Floats) -> None:
    """The squared score of the best test at each position: its response over the local mean amplitude."""
    gain = np.float32(rows * (2 * _SIDE + 1) ** 2)
    thin_gain, wide_gain, step_gain = gain * precision[0], gain * precision[1], gain * precision[2]
    for x in range(len(total) - 2 * _SIDE):
        far_left, far_right = total[x] + total[x + 1], total[x + 7] + total[x + 8]
        left, right = far_left + total[x + 2], far_right + total[x + 6]
        middle = total[x + 3] + total[x + 4] + total[x + 5]
        thin = np.float32(6) * total[x + 4] - left - right
        wide = np.float32(4) * middle - np.float32(3) * (far_left + far_right)
        step = right + total[x + 5] - total[x + 3] - left
        level = left + middle + right
        best = max(thin * thin * thin_gain, wide * wide * wide_gain, step * step * step_gain)
        score[x] = best / (level * level)


@vector_kernel
def _collect_peaks(scores: Floats, y: float, seeds: Floats) -> int:
    """Write the local maxima of `scores` (slope, x) to `seeds`, and count them."""
    rows, count = len(scores) - 3, 0
    least = np.float32(_LEAST_SCORE**2)
    for turn in range(rows + 1):
        above, here, below = scores[turn], scores[turn + 1], scores[turn + 2]
        for x in range(len(here) - 2):
            score = here[x + 1]
            if not score > least:
                continue
            if (
                (here[x] >= score) | (above[x] >= score) | (above[x + 1] >= score) | (above[x + 2] >= score)
            ) | (
                (here[x + 2] > score) | (below[x] > score) | (below[x + 1] > score) | (below[x + 2] > score)
            ):
                continue
            seeds[count, SCORE], seeds[count, ROWS] = score, rows
            seeds[count, X], seeds[count, Y], seeds[count, SLOPE] = x + 1, y, 2 * turn / rows - 1
            count += 1
    return count
