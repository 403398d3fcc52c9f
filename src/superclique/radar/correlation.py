"""The pixels under the drawn map vote: how well each block of lines fits the image at every shift."""

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from ..io.rasters import Raster, read_power
from ..io.tiles import Window
from .profiles import window_around

_SMOOTHING = 0.7  # cells
_RIDGE_ARM, _STEP_ARM = 2.4, 1.6  # cells from a line to where its sides are read
_PAD = 3  # the longer arm, rounded up
_STRIDE = 1.5  # cells between the samples along a piece
_HUMP = 13  # cells
_STRIP = 1024  # pixel rows
_LOUDEST = 3.0  # standard deviations; a brighter line votes no more than this


def vote_surfaces(raster: Raster, pieces: Floats, blocks: tuple[Ints, int], reach: int, cell: int) -> Floats:
    """Votes (2, blocks, size, size) for each shift of up to `reach` cells of `cell` pixels, y before x.

    `blocks` holds each piece's block, and the number of blocks. The first votes are for the pieces
    lying on ridges (valleys count against), the second for steps of either sign.
    A piece's response is measured against its own responses at all the other shifts, so by chance
    it has mean 0 and a variance near its length in cells.
    """
    window = window_around(pieces / cell, reach + _PAD + 2)
    image = _smooth_log(_coarse_power(raster, window, cell))
    block, count = blocks
    surfaces = np.zeros((2, count, 2 * reach + 1, 2 * reach + 1), np.float32)
    _add_votes(image, pieces / cell - (window[2], window[0]), block, surfaces)
    # Broad humps only say that the map has its lines where the image is busy.
    return surfaces - ndimage.uniform_filter(surfaces, _HUMP, axes=(2, 3))


def _coarse_power(raster: Raster, window: Window, cell: int) -> Floats:
    """The mean power in each cell of a window of cells. Strips keep the memory that of the cells."""
    top, bottom, left, right = window
    strips = []
    for row in range(top, bottom, _STRIP // cell + 1):
        end = min(row + _STRIP // cell + 1, bottom)
        power = read_power(raster, (row * cell, end * cell, left * cell, right * cell))
        strips.append(power.reshape(end - row, cell, right - left, cell).mean(axis=(1, 3)))
    return np.concatenate(strips)


def _smooth_log(power: Floats) -> Floats:
    """The log of the amplitude, smoothed over valid pixels only."""
    valid = np.isfinite(power)
    total, weight = (
        ndimage.gaussian_filter(each, _SMOOTHING, radius=2)
        for each in (np.sqrt(np.nan_to_num(power)), valid.astype(np.float32))
    )
    return np.log(np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0.5))


@vector_kernel
def _add_votes(image: Floats, pieces: Floats, block: Ints, surfaces: Floats) -> None:
    size = surfaces.shape[2]
    width = size + 2 * _PAD
    smear = np.empty(width * width, np.float32)
    ridge, step = np.empty((size, size), np.float32), np.empty((size, size), np.float32)
    for i in range(len(pieces)):
        dx, dy = pieces[i, 1, 0] - pieces[i, 0, 0], pieces[i, 1, 1] - pieces[i, 0, 1]
        length = np.hypot(dx, dy)
        _smear(image, pieces[i], int(length / _STRIDE) + 1, width, smear)
        far = round(_RIDGE_ARM * dx / length) * width - round(_RIDGE_ARM * dy / length)
        near = round(_STEP_ARM * dx / length) * width - round(_STEP_ARM * dy / length)
        for y in range(size):
            at = (y + _PAD) * width + _PAD
            middle, left, right = smear[at:], smear[at + far :], smear[at - far :]
            above, below, ridges, steps = smear[at + near :], smear[at - near :], ridge[y], step[y]
            for x in range(size):
                ridges[x] = middle[x] + middle[x] - left[x] - right[x]
                steps[x] = abs(above[x] - below[x])
        _add_standardised(ridge.reshape(-1), np.sqrt(length), surfaces[0, block[i]].reshape(-1))
        _add_standardised(step.reshape(-1), np.sqrt(length), surfaces[1, block[i]].reshape(-1))


@vector_kernel
def _smear(image: Floats, piece: Floats, stations: int, width: int, smear: Floats) -> None:
    """The sum of the square windows of the image that are centred on stations along a piece."""
    for k in range(len(smear)):
        smear[k] = 0
    for station in range(stations):
        share = (station + 0.5) / stations
        column = int(piece[0, 0] + share * (piece[1, 0] - piece[0, 0])) - width // 2
        row = int(piece[0, 1] + share * (piece[1, 1] - piece[0, 1])) - width // 2
        for y in range(width):
            source, target = image[row + y][column:], smear[y * width :]
            for x in range(width):
                target[x] += source[x]


@vector_kernel
def _add_standardised(response: Floats, weight: float, surface: Floats) -> None:
    """Add `weight` times the clipped z-score of each response. Those that are NaN add nothing."""
    zero = count = total = squares = np.float32(0)
    for k in range(len(response)):
        valid = response[k] == response[k]
        value = response[k] if valid else zero
        count, total, squares = count + np.float32(valid), total + value, squares + value * value
    mean = total / count
    variance = squares / count - mean * mean
    if not variance > 1e-8:
        return
    gain, loudest = np.float32(weight / np.sqrt(variance)), np.float32(weight * _LOUDEST)
    for k in range(len(response)):
        score = (response[k] - mean) * gain
        surface[k] += min(max(score, -loudest), loudest) if score == score else zero
