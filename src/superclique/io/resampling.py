"""Reading one image at the places where another's pixels fall."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Mask
from .tiles import Window, clipped

Mapping = Callable[[Floats], Floats]
"""Takes points (n, 2) to points (n, 2)."""

# A smooth mapping is computed on a lattice with this step in pixels, and is linear in between. The step
# is a judgement: a bend of 5 pixels over a wavelength of 200 then errs by 0.04 pixels.
_LATTICE = 8


def mapped_centres(mapping: Mapping, window: Window) -> Floats:
    """Where a mapping takes the centres of a window's pixels: (2, rows, columns), x first.

    The lattice is fixed to the image and not to the window, so that neighbouring windows agree.
    """
    rows, columns = np.arange(*window[:2]), np.arange(*window[2:])
    node_rows, node_columns = (np.arange(a[0] // _LATTICE, a[-1] // _LATTICE + 2) for a in (rows, columns))
    nodes = np.stack(np.meshgrid(node_columns, node_rows), axis=-1) * _LATTICE + 0.5
    places = np.moveaxis(mapping(nodes.reshape(-1, 2)).reshape(nodes.shape), -1, 0)
    places = np.where(np.isfinite(places), places, np.nan)
    for axis, pixels in ((2, columns), (1, rows)):
        share = np.expand_dims(pixels % _LATTICE / _LATTICE, list(range(1, 3 - axis)))
        cell = pixels // _LATTICE - pixels[0] // _LATTICE
        places = places.take(cell, axis) + share * np.diff(places, axis=axis).take(cell, axis)
    return places


def window_around(places: Floats, shape: tuple[int, int], margin: int = 0) -> Window | None:
    """The part of an image that holds the places (2, ...), or None if their box misses it."""
    flat = places.reshape(2, -1)
    low, high = np.fmin.reduce(flat, axis=1) - margin, np.fmax.reduce(flat, axis=1) + margin + 1
    if np.isnan(low).any():
        return None
    window = clipped((low[1], high[1], low[0], high[0]), shape)
    return window if window[0] < window[1] and window[2] < window[3] else None


def within(places: Floats, shape: tuple[int, int]) -> Mask:
    """Which of the places (2, ...) lie in an image."""
    return (places[0] >= 0) & (places[0] < shape[1]) & (places[1] >= 0) & (places[1] < shape[0])
