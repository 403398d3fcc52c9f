"""Where to look for lines: ratio tests on windows of every direction and three lengths.

A window is a band of pixels along a steep line, x = x0 + slope * (y - y0) with |slope| <= 1; the
transposed image gives the other directions. Amplitudes are summed along lines once, in blocks of eight
rows, and a window adds up shifted blocks. A window twice as long has twice the slopes and half the
positions, so every length costs about the same, and every inner loop runs along a row.

The same tests measure the ground's roughness: in a wood or a town they respond in every direction,
and a line must stand out from that.
"""

import numpy as np
from scipy import ndimage

from ..arrays import Floats
from ..compute import vector_kernel
from .sections import filter_variance, slope_row
from .speckle import Speckle

# Judgements, tried on simulated fields of 1 to 4 looks.
BLOCK = 8  # rows
_WINDOW_BLOCKS = (2, 4, 8)  # the lengths of the windows
GRID = BLOCK * max(_WINDOW_BLOCKS) // 2  # tiles that start on this grid test the same windows

# The columns of the table of seeds, by definition.
SCORE, TRANSPOSED, X, Y, SLOPE, ROWS = range(6)

# Judgements, tried on simulated fields of 1 to 4 looks.
# The score that makes a seed, in standard deviations. A window seldom fits its line, so tracing adds
# about one; a long window has to show more, since tracing can add less to it.
_LEAST_SCORES = (3.2, 3.9, 4.6)
_SHORT_FIRST = 0.3  # a long window may span two lines that meet at a slight angle, so it waits its turn
TILTS = 4  # a block is summed at slopes in steps of 1 / TILTS, which err by half a pixel at its ends
_SIDE = 4  # pixels that the tests reach to either side
_TESTS = np.array([[-1, -1, -1, -1, 0, 1, 1, 1, 1], [-1, -1, -1, 0, 6, 0, -1, -1, -1]])  # as in `_tests`
_ROUGH_BLOCKS = 3  # roughness is the mean over this many blocks a side
_ROUGH_POWER = 0.6  # less than 1, since a line raises the roughness around itself


def seed_precision(speckle: Speckle) -> Floats:
    """Inverse variance (upright or transposed, slope, step or band) of each test in one row of speckle."""
    return (1 / filter_variance(speckle, _TESTS.T)).astype(np.float32)


def find_seeds(views: tuple[Floats, Floats], precision: Floats) -> tuple[Floats, Floats]:
    """The windows that stand out in an amplitude image and its transpose, whose sides are whole blocks.

    Returns their table, strongest first, and the roughness (step or band, block row, block column): the
    factor, at least 1, by which each test varies more there than it would in speckle.
    """
    sums = [block_sums(view) for view in views]
    roughness = _roughness(sums, precision)
    room = np.empty((views[0].size, 6), np.float32)  # more than there can be peaks; mostly untouched
    tables = []
    for transposed, rough in enumerate((roughness, roughness.swapaxes(1, 2))):
        for blocks, least in zip(_WINDOW_BLOCKS, _LEAST_SCORES, strict=True):
            around = ndimage.uniform_filter(rough, blocks, axes=(1, 2))[:, blocks // 2 :: blocks // 2]
            gains = (blocks * BLOCK / least**2 / around).repeat(BLOCK, axis=2)
            count = _scan(sums[transposed], blocks, precision[transposed], gains, room)
            room[:count, TRANSPOSED] = transposed
            room[:count, SCORE] *= least**2 * blocks**-_SHORT_FIRST
            tables.append(room[:count].copy())
    seeds = np.concatenate(tables)
    return seeds[np.argsort(-seeds[:, SCORE], kind="stable")], roughness


def block_sums(amplitude: Floats) -> Floats:
    """(..., block, tilt, x): the sum over a block's rows along the line through x at its middle."""
    *stack, rows, columns = amplitude.shape
    sums = np.empty((*stack, rows // BLOCK, 2 * TILTS + 1, columns), np.float32)
    _sum_blocks(amplitude.reshape(-1, columns), sums.reshape(-1, *sums.shape[-2:]))
    return sums


def _roughness(sums: list[Floats], precision: Floats) -> Floats:
    """The square of the tests' local mean absolute score, which one strong line moves little."""
    tallies = [np.zeros((3, len(each), each.shape[2] // BLOCK), np.float32) for each in sums]
    for view in range(2):
        _tally_scores(sums[view], precision[view], tallies[view])
    tally = ndimage.uniform_filter(tallies[0] + tallies[1].swapaxes(1, 2), _ROUGH_BLOCKS, axes=(1, 2))
    variance = np.pi / 2 * (tally[:2] / np.maximum(tally[2], 1)) ** 2
    return np.maximum(variance, 1) ** _ROUGH_POWER


@vector_kernel
def spline_weights(fraction: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """Quadratic B-spline weights of the pixels before, at and after a place `fraction` off a centre.

    Unlike linear interpolation, they pass nearly the same noise at every fraction.
    """
    half = np.float32(0.5)
    before, after = half * (half - fraction) * (half - fraction), half * (half + fraction) * (half + fraction)
    return before, np.float32(1) - before - after, after


@vector_kernel
def _sum_blocks(amplitude: Floats, sums: Floats) -> None:
    rim = BLOCK // 2 + 1
    count = amplitude.shape[1] - 2 * rim
    for block in range(len(sums)):
        for tilt in range(2 * TILTS + 1):
            _clear(sums[block, tilt], rim)
            total = sums[block, tilt, rim:]
            for row in range(BLOCK):
                shift = (tilt / TILTS - 1) * (row - (BLOCK - 1) / 2)
                whole = int(np.floor(shift + 0.5))
                before, at, after = spline_weights(np.float32(shift - whole))
                pixels = amplitude[block * BLOCK + row, rim + whole - 1 :]
                for x in range(count):
                    total[x] += before * pixels[x] + at * pixels[x + 1] + after * pixels[x + 2]


@vector_kernel
def _clear(total: Floats, rim: int) -> None:
    """Zeros to add to, and NaN at both ends, where a line would leave the image."""
    for x in range(len(total)):
        total[x] = 0
    for x in range(rim):
        total[x] = total[len(total) - 1 - x] = np.nan


@vector_kernel
def _tests(total: Floats, x: int) -> tuple[np.float32, np.float32]:
    """The step test and the band test at x + _SIDE, each relative to the mean amplitude there."""
    left, right = total[x] + total[x + 1] + total[x + 2], total[x + 6] + total[x + 7] + total[x + 8]
    scale = np.float32(2 * _SIDE + 1) / (left + right + total[x + 3] + total[x + 4] + total[x + 5])
    step, band = right + total[x + 5] - total[x + 3] - left, np.float32(6) * total[x + 4] - left - right
    return step * scale, band * scale


@vector_kernel
def _tally_scores(sums: Floats, precision: Floats, tally: Floats) -> None:
    """Add to each block's tally the absolute scores of both tests, at four slopes, and their count."""
    width = sums.shape[2]
    for block in range(len(sums)):
        steps, bands, counts = (
            np.zeros(width, np.float32),
            np.zeros(width, np.float32),
            np.zeros(width, np.float32),
        )
        for tilt in range(1, 2 * TILTS, 2):
            total, row = sums[block, tilt], slope_row(tilt / TILTS - 1)
            step_gain, band_gain = (
                np.sqrt(np.float32(BLOCK) * precision[row, 0]),
                np.sqrt(np.float32(BLOCK) * precision[row, 1]),
            )
            for x in range(width - 2 * _SIDE):
                step, band = _tests(total, x)
                known = step == step
                steps[x + _SIDE] += abs(step) * step_gain if known else np.float32(0)
                bands[x + _SIDE] += abs(band) * band_gain if known else np.float32(0)
                counts[x + _SIDE] += np.float32(known)
        for x in range(width):
            tally[0, block, x // BLOCK] += steps[x]
            tally[1, block, x // BLOCK] += bands[x]
            tally[2, block, x // BLOCK] += counts[x]


@vector_kernel
def _scan(sums: Floats, blocks: int, precision: Floats, gains: Floats, seeds: Floats) -> int:
    """Write the peaks among windows of `blocks` blocks, which overlap by half, to `seeds`; count them.

    `gains` (step or band, window, x) scale the squared scores so that 1 makes a seed.
    """
    rows, count = blocks * BLOCK, 0
    total = np.zeros(sums.shape[2], np.float32)
    scores = np.zeros((rows + 3, len(total)), np.float32)  # by slope, with a row of zeros at either end
    for window in range(len(sums) // (blocks // 2) - 1):
        first, step_gains, band_gains = window * (blocks // 2), gains[0, window], gains[1, window]
        for turn in range(rows + 1):
            slope, score = 2 * turn / rows - 1, scores[turn + 1]
            step_gain, band_gain = precision[slope_row(slope), 0], precision[slope_row(slope), 1]
            _sum_window(sums[first : first + blocks], slope, total)
            for x in range(len(total) - 2 * _SIDE):
                step, band = _tests(total, x)
                score[x + _SIDE] = max(
                    step * step * step_gain * step_gains[x + _SIDE],
                    band * band * band_gain * band_gains[x + _SIDE],
                )
        count += collect_peaks(scores, first * BLOCK + (rows - 1) / 2, seeds[count:])
    return count


@vector_kernel
def _sum_window(sums: Floats, slope: float, total: Floats) -> None:
    """Add up consecutive blocks along a slope."""
    blocks, tilt = len(sums), int((slope + 1) * TILTS + 0.5)
    rim = min(int(abs(slope) * BLOCK * blocks / 2) + 1, len(total) // 2)
    _clear(total, rim)
    inner = total[rim : len(total) - rim]
    for block in range(0, blocks, 2):
        shift = rim + 0.5 + slope * BLOCK * (block - (blocks - 1) / 2)
        upper, lower = sums[block, tilt, int(shift) :], sums[block + 1, tilt, int(shift + slope * BLOCK) :]
        for x in range(len(inner)):
            inner[x] += upper[x] + lower[x]


@vector_kernel
def collect_peaks(scores: Floats, y: float, seeds: Floats) -> int:
    """Write the local maxima above 1 of `scores` (slope, x) to `seeds`, and count them.

    The slopes run from -1 to 1, between two rows of zeros.
    """
    rows, width, count = len(scores) - 3, scores.shape[1], 0
    peaks = np.zeros(width, np.bool_)
    octets = peaks.view(np.uint64)  # peaks are rare, so they are looked for eight at a time
    for turn in range(rows + 1):
        for x in range(width - 2):
            score, earlier, later = scores[turn + 1, x + 1], scores[turn + 1, x], scores[turn + 1, x + 2]
            peak = (score > np.float32(1)) & (not earlier >= score) & (not later > score)
            for beside in range(3):
                peak &= (not scores[turn, x + beside] >= score) & (not scores[turn + 2, x + beside] > score)
            peaks[x + 1] = peak
        for octet in range(len(octets)):
            for x in range(8 * octet, 8 * octet + 8 * (octets[octet] != 0)):
                if peaks[x]:
                    seeds[count, SCORE], seeds[count, ROWS] = scores[turn + 1, x], rows
                    seeds[count, X], seeds[count, Y], seeds[count, SLOPE] = x, y, 2 * turn / rows - 1
                    count += 1
    return count
