"""Lone missing pixels, each of which would end the lines that pass it."""

import numpy as np

from ..arrays import Floats
from ..compute import kernel

# A hole has so many of the 25 pixels around it, since no corner of a mask has that many.
_REACH, _FEWEST = 2, 18


@kernel
def fill_holes(image: Floats) -> None:
    """Give each lone NaN among positive values the mean of those around it."""
    rows, columns = image.shape
    holes = []
    for y in range(_REACH, rows - _REACH):
        for x in range(_REACH, columns - _REACH):
            if np.isnan(image[y, x]):
                total, count = 0.0, 0
                for i in range(y - _REACH, y + _REACH + 1):
                    for j in range(x - _REACH, x + _REACH + 1):
                        if image[i, j] > 0:
                            total, count = total + image[i, j], count + 1
                if count >= _FEWEST:
                    holes.append((y, x, total / count))
    for y, x, mean in holes:
        image[y, x] = mean
