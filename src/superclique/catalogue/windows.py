"""Finding the target in a chip, and cutting a window round it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ..arrays import Floats, Ints
from ..errors import EmptyInputError, InputError
from ..io.chips import Chip, check_chip_shape, read_chip
from ..io.paths import PathLike

ChipLike = ArrayLike | Chip | PathLike

# Limits: correlation over all shifts costs the fourth power of the side; larger targets should be
# downsampled.
SMALLEST_WINDOW, LARGEST_WINDOW = 8, 256
# The rest were chosen on MSTAR.
# Smoothing over this many pixels merges a target's scatterers and calms the speckle round it.
_BLUR = 2.0
# A target stands this many median absolute deviations above the smoothed background.
_ABOVE_BACKGROUND = 4.0
# A window is this many times a typical target's root mean square radius: room for long ones and their shadow.
_WINDOW_RADII = 6.0
# The first guess of the centre is the brightest patch of this share of the window; then the centroid is taken
# under a Gaussian of the second share, wide enough for the whole target but blind to things far from it.
_PATCH, _SURROUNDINGS = 0.15, 0.35
_CENTROID_STEPS = 3


@dataclass(frozen=True, eq=False)
class Window:
    """Square `magnitude` pixels round a target, whose first pixel is at `corner` (x, y) in the chip."""

    magnitude: Floats
    corner: Ints


def as_magnitude(chip: ChipLike, number: int) -> Floats:
    """Checked magnitudes, scaled to a maximum of 1, from a path, a `Chip`, or a real or complex array."""
    name = f"chip {number}"
    if isinstance(chip, str | os.PathLike):
        name, chip = str(chip), read_chip(chip)
    pixels = chip.magnitude if isinstance(chip, Chip) else np.asarray(chip)
    if pixels.ndim != 2 or pixels.dtype.kind not in "buifc" or min(pixels.shape) < SMALLEST_WINDOW:
        raise InputError(
            f"{name} must be a path, or rows and columns of numbers, at least {SMALLEST_WINDOW} of each; "
            f"it has the shape {pixels.shape}"
        )
    check_chip_shape(pixels.shape, name)
    pixels = np.abs(pixels) if pixels.dtype.kind == "c" else pixels
    if not np.isfinite(pixels).all():
        raise InputError(f"{name} has NaN or infinite pixels")
    if pixels.min() < 0:
        raise InputError(f"{name} has negative pixels: give linear magnitudes, not decibels")
    if pixels.min() == pixels.max():
        raise EmptyInputError(f"{name} is blank")
    return (pixels / pixels.max()).astype(np.float32)


def window_side(magnitudes: Iterable[Floats]) -> int:
    """An even side that holds the targets of these chips, and is no more than a typical chip's."""
    radius, largest = np.median([(_target_radius(chip), min(chip.shape)) for chip in magnitudes], axis=0)
    return max(int(min(_WINDOW_RADII * radius, largest, LARGEST_WINDOW)) // 2 * 2, SMALLEST_WINDOW)


def cut_window(magnitude: Floats, side: int, margin: int) -> Window:
    """The window of `side` round the target, and `margin` more each way. Beyond the chip lies its median."""
    size = side + 2 * margin
    row, column = np.floor(_target_centre(magnitude, side) + 1 - size / 2).astype(int)
    padded = np.pad(magnitude, size, constant_values=np.median(magnitude))
    pixels = padded[row + size : row + 2 * size, column + size : column + 2 * size]
    return Window(pixels.copy(), np.array([column, row]))


def _excess(magnitude: Floats) -> Floats:
    """How far the smoothed root magnitude stands above the background; it may be negative."""
    smooth = ndimage.gaussian_filter(np.sqrt(magnitude), _BLUR)
    return smooth - np.median(smooth)


def _target_radius(magnitude: Floats) -> float:
    excess = _excess(magnitude)
    weight = np.maximum(excess - _ABOVE_BACKGROUND * np.median(np.abs(excess)), 0)
    if not weight.any():
        return np.inf
    profiles = weight.sum(axis=0), weight.sum(axis=1)
    return float(np.sqrt(sum(np.cov(np.arange(len(p)), aweights=p, bias=True) for p in profiles)))


def _target_centre(magnitude: Floats, side: int) -> Floats:
    """(row, column) of the target's centroid."""
    weight = np.maximum(_excess(magnitude), 0) ** 2 + np.finfo(np.float32).tiny
    patches = ndimage.uniform_filter(weight, 2 * round(_PATCH * side) + 1, mode="constant")
    centre = np.array(np.unravel_index(patches.argmax(), weight.shape), float)
    rows, columns = map(np.arange, weight.shape)
    for _ in range(_CENTROID_STEPS):
        down = np.exp(-(((rows - centre[0]) / (_SURROUNDINGS * side)) ** 2) / 2)
        across = np.exp(-(((columns - centre[1]) / (_SURROUNDINGS * side)) ** 2) / 2)
        by_row, by_column = down * (weight @ across), across * (down @ weight)
        centre = np.array([by_row @ rows, by_column @ columns]) / by_row.sum()
    return centre
