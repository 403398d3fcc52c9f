"""The inner loop of every profile: the bilinear image at even steps across a line."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..compute import vector_kernel

Real = float | np.floating
Row = tuple[NDArray[np.uint32], Floats, Floats]
"""For each sample: the flat index of the pixel above and to its left, and how far right and down it lies."""


@vector_kernel
def empty_row(size: int) -> Row:
    return np.empty(size, np.uint32), np.empty(size, np.float32), np.empty(size, np.float32)


@vector_kernel
def place_row(row: Row, width: np.uint32, x0: Real, y0: Real, dx: Real, dy: Real) -> None:
    """Centre the samples on (x0, y0), at steps of (dx, dy). Apart from the look-ups, this is vectorised."""
    corner, right, down = row
    for k in range(len(corner)):
        x, y = x0 + np.float32(k - len(corner) // 2) * dx, y0 + np.float32(k - len(corner) // 2) * dy
        column, line = np.floor(x), np.floor(y)
        corner[k], right[k], down[k] = np.int32(line) * width + np.int32(column), x - column, y - line


@vector_kernel
def sample(pixels: Floats, width: np.uint32, row: Row, k: int) -> float:
    """Sample k of a flattened image, whose uint32 `width` keeps the indices from being checked for sign."""
    corner, right, down = row
    at, below, one = corner[k], corner[k] + width, np.uint32(1)
    upper = pixels[at] + right[k] * (pixels[at + one] - pixels[at])
    lower = pixels[below] + right[k] * (pixels[below + one] - pixels[below])
    return upper + down[k] * (lower - upper)
