"""What else a patch's votes would fit: a second placement, a period of the map, or a slide along it.

`scores` are log likelihoods of shape (rows, columns, size, size), as for `pose.field.shift_field`.
"""

from functools import reduce

import numpy as np
from scipy import ndimage

from ..arrays import Floats
from ..segments.geometry import steps

SLIDE = 12
"""Cells, to either side, over which `slid` averages."""

_PEAK = 4  # cells: shifts closer than this are the same placement
_ECHOES = 4
_FULL_ECHO = 0.8  # of the first peak's height, which was fitted and so is higher than its equals
_SAME_WAY = 200  # a cosine to this power is a bell of 4 degrees


def without_peak(scores: Floats, shift: Floats) -> Floats:
    """The scores with nothing left in favour of each block's own shift."""
    axis = np.arange(scores.shape[2], dtype=np.float32) - scores.shape[2] // 2
    x, y = (axis - shift[..., k, None].astype(np.float32) for k in range(2))
    near = y[..., :, None] ** 2 + x[..., None, :] ** 2 < _PEAK**2
    return np.where(near, np.minimum(scores, 0), scores)


def echoes(scores: Floats, shift: Floats) -> list[tuple[Floats, float]]:
    """The placement moved by the likeliest periods of the map, each with its share of the evidence.

    In a map that repeats itself the blocks may settle on different periods, which spoils the search for a
    second-best field. But their scores, laid over each other at their own peaks, repeat all the same.
    """
    mean = ndimage.maximum_filter(_aligned(scores, shift), 3)
    middle = len(mean) // 2
    # Measured from halfway there, a point on the streak of some long lines is no peak.
    half = (np.arange(len(mean)) + middle) // 2
    halfway, peak = mean[np.ix_(half, half)], mean[middle, middle]
    height = (mean - halfway) / np.maximum(peak - halfway, abs(peak) / 4 + 1e-9)
    found = []
    for _ in range(_ECHOES):
        y, x = np.unravel_index(height.argmax(), height.shape)
        found.append((shift + np.array([x, y]) - middle, np.clip(height[y, x] / _FULL_ECHO, 0, 1) ** 2))
        height[max(y - _PEAK, 0) : y + _PEAK + 1, max(x - _PEAK, 0) : x + _PEAK + 1] = -np.inf
    return found


def _aligned(scores: Floats, shift: Floats) -> Floats:
    """The mean of the blocks' scores around their own shifts; less where under half of them reach."""
    size = scores.shape[2]
    total, count = np.zeros((2, 2 * size - 1, 2 * size - 1))
    corners = size // 2 - np.round(shift.reshape(-1, 2)).astype(int)
    for surface, (x, y) in zip(scores.reshape(-1, size, size), corners, strict=True):
        total[y : y + size, x : x + size] += surface
        count[y : y + size, x : x + size] += surface.any()
    return total / np.maximum(count, count.max() / 2 + 1e-9)


def slid(scores: Floats, direction: Floats) -> Floats:
    """The scores averaged along a direction, which leaves the votes of the lines that run that way."""
    moves = np.round(np.outer(np.arange(-SLIDE, SLIDE + 1, 2), direction[::-1])).astype(int)
    return reduce(np.add, (np.roll(scores, move, axis=(2, 3)) for move in moves)) / len(moves)


def main_directions(pieces: Floats) -> Floats:
    """(2, 2): the unit vectors of the commonest direction of the lines, and of its perpendicular."""
    step = steps(pieces) @ [1, 1j]
    angles = np.radians(np.arange(180))
    along = np.bincount(np.round(np.angle(step, deg=True)).astype(int) % 180, np.abs(step), 180)
    angle = angles[(np.cos(angles[:, None] - angles) ** _SAME_WAY @ along).argmax()]
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
