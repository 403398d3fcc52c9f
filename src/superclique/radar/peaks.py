"""Scattering peaks: the brightest local maxima of a magnitude image."""

import numpy as np
from skimage.feature import peak_local_max

from ..arrays import Floats
from ..errors import InputError


def scattering_peaks(magnitude: Floats, count: int, *, refine: bool = True) -> Floats:
    """The highest local maxima of a radar chip, as a point set.

    Parameters
    ----------
    magnitude : (rows, columns) array
        Linear magnitudes.
    count : int
        The most peaks to return.
    refine : bool
        Put each peak at the top of a parabola through its neighbours on each axis.

    Returns
    -------
    (k, 3) array
        x, y and log amplitude, highest first. x is the column and y the row, from the top-left corner, so
        the first pixel's centre is (0.5, 0.5).

    Examples
    --------
    >>> import numpy as np, superclique
    >>> chip = np.zeros((9, 9))
    >>> chip[2, 6] = 1
    >>> superclique.scattering_peaks(chip, 5).tolist()
    [[6.5, 2.5, 0.0]]
    """
    if not (isinstance(count, int | np.integer) and count > 0):
        raise InputError(f"count must be a whole number above zero, not {count!r}.")
    rows, columns = peak_local_max(magnitude, num_peaks=count).reshape(-1, 2).T
    top = magnitude[rows, columns].astype(float)
    x, y = columns + 0.5, rows + 0.5
    if refine:
        x += _vertex(magnitude[rows, columns - 1], top, magnitude[rows, columns + 1])
        y += _vertex(magnitude[rows - 1, columns], top, magnitude[rows + 1, columns])
    return np.column_stack([x, y, np.log(top)])


def _vertex(before: Floats, top: Floats, after: Floats) -> Floats:
    """Where the parabola through three values peaks, from the middle one; 0 if they are level."""
    fall_before, fall_after = top - before, top - after
    return (fall_before - fall_after) / np.maximum(2 * (fall_before + fall_after), np.finfo(float).tiny)
