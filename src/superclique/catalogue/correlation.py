"""Normalised correlation of chips over small shifts: coarse against every template, fine against a few."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from ..arrays import Floats, Ints

# These were chosen on MSTAR.
# Smoothing, in pixels, that makes up for trying whole-pixel shifts only.
_BLUR = 0.7
# The coarse comparison uses blocks of pixels, about this many to a side.
_COARSE_SIDE = 28
# Centroids of one target in two chips differ by up to this share of the window.
_CENTRING_ERROR = 0.05


def reach(side: int) -> int:
    """The largest shift tried on each axis, in pixels."""
    return max(round(_CENTRING_ERROR * side), 2)


def appearance(magnitude: Floats) -> Floats:
    """What is correlated. The square root keeps one glint from outweighing the rest of the target."""
    return ndimage.gaussian_filter(np.sqrt(magnitude), _BLUR)


def unit_rows(images: Floats) -> Floats:
    """Images (..., rows, columns) as vectors of mean 0 and length 1, whose dot product is the correlation."""
    rows = images.reshape(*images.shape[:-2], -1)
    rows = rows - rows.mean(axis=-1, keepdims=True)
    length = np.sqrt(np.einsum("...i,...i", rows, rows))
    rows /= np.maximum(length, np.finfo(np.float32).eps)[..., None]
    return rows


@dataclass(frozen=True, eq=False)
class Templates:
    """The `appearance` (hypotheses, side, side) of each window. A query has `reach` more each way."""

    images: Floats

    @property
    def side(self) -> int:
        return self.images.shape[1]

    def coarse(self, queries: Floats) -> Floats:
        """(queries, hypotheses): the correlation of block means, at the best of nine shifts."""
        margin = reach(self.side)
        starts = margin + np.array([-1, 0, 1]) * round(2 * margin / 3)
        views = sliding_window_view(queries, (self.side, self.side), axis=(1, 2))
        best = np.full((len(queries), len(self.images)), -1, np.float32)
        for row in starts:
            for column in starts:
                np.maximum(best, self._block_rows(views[:, row, column]) @ self._coarse_rows.T, out=best)
        return best

    def fine(self, query: Floats, hypotheses: Ints) -> tuple[Floats, Ints]:
        """The greatest correlation with each hypothesis, and its shift (x, y) from template to query."""
        margin = reach(self.side)
        views = unit_rows(sliding_window_view(query, (self.side, self.side))).reshape(-1, self.side**2)
        correlation = self._fine_rows[hypotheses] @ views.T
        rows, columns = np.divmod(correlation.argmax(axis=1), 2 * margin + 1)
        return correlation.max(axis=1).astype(float), np.column_stack([columns, rows]) - margin

    @cached_property
    def _fine_rows(self) -> Floats:
        return unit_rows(self.images)

    @cached_property
    def _coarse_rows(self) -> Floats:
        return self._block_rows(self.images)

    def _block_rows(self, images: Floats) -> Floats:
        block = max(round(self.side / _COARSE_SIDE), 1)
        end = self.side // block * block
        parts = (images[:, row:end:block, column:end:block] for row, column in np.ndindex(block, block))
        return unit_rows(reduce(np.add, parts))
