"""Measure an image's speckle, and predict the noise that it leaves in an average along a line."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..arrays import Floats

# Judgements, tried on simulated fields of 1 to 4 looks.
_CELL = 16  # pixels a side of the cells whose mean amplitude is taken as the local level
_ENOUGH_CELLS = 500  # the variation is then good to about 1 %
_LAGS = np.array([1, 3, 6])  # speckle is still correlated at the first; only the ground is at the others
_TEXTURE_RANGE = 10.0  # pixels over which the ground's tone is correlated; a section barely depends on it
_TEXTURE_SHARE = 0.5  # counted as noise; the rest is put down to the very lines that are sought
_MOST_TEXTURE = 0.25  # of the variogram at one pixel: in a filtered image, the rest is smoothed speckle
_LEAST_VARIATION = 0.01  # an image without noise still needs a finite threshold
_MOST_CORRELATION = 0.9  # of neighbouring pixels: more is not speckle


@dataclass(frozen=True)
class Speckle:
    """The noise of an image.

    `variation` is the standard deviation of the amplitude over its mean. `correlation` is that of
    neighbouring pixels, along x and along y; at a lag of k pixels it is taken as `correlation ** (k * k)`.
    `texture` is what the ground itself adds to the variogram of relative amplitude with each pixel of lag:
    a patchwork of fields has a linear variogram, and looks like a step in any direction.
    """

    variation: float
    correlation: tuple[float, float]
    texture: float = 0.0

    @property
    def looks(self) -> float:
        """The equivalent number of looks L, from variation^2 = 1 / (4 L) + 1 / (32 L^2)."""
        return float((1 + np.sqrt(1 + 2 * self.variation**2)) / (8 * self.variation**2))

    def transposed(self) -> "Speckle":
        """The speckle of the image with rows and columns exchanged."""
        return Speckle(self.variation, self.correlation[::-1], self.texture)

    def section_covariance(self, slopes: Floats, width: int) -> Floats:
        """Covariance (slopes, width, width) of a cross-section's samples, times the rows averaged.

        The section is the mean relative amplitude along the line x = slope * y, read at `width` places
        one pixel apart through a quadratic B-spline. Its spectrum is a slice of the image's:
        sinc(u)^6 S_x(u) S_y(slope * u).
        """
        frequency, step = np.linspace(-1, 1, 128, endpoint=False, retstep=True)
        across, along = self.correlation
        spectrum = _spectrum(across, frequency) * _spectrum(along, np.outer(slopes, frequency))
        wavenumber = 2 * np.pi * np.outer(np.hypot(1, slopes), frequency)
        ground = 2 * np.pi * _TEXTURE_SHARE * self.texture / (wavenumber**2 + _TEXTURE_RANGE**-2) ** 1.5
        place = np.arange(width)
        waves = np.sinc(frequency)[:, None] ** 6 * np.cos(2 * np.pi * np.outer(frequency, place))
        by_lag = step * (self.variation**2 * spectrum + ground) @ waves
        return by_lag[:, np.abs(place[:, None] - place)]


def measure_speckle(patches: Iterable[Floats]) -> Speckle:
    """The speckle in patches of amplitude (NaN for no data).

    It comes from a variogram of median differences, which edges and bright targets barely move.
    Patches are consumed only until there are enough cells.
    """
    cells = np.empty((0, _CELL, _CELL), np.float32)
    for amplitude in patches:
        cells = np.concatenate([cells, _relative_cells(amplitude)])
        if len(cells) >= _ENOUGH_CELLS:
            break
    if not len(cells):
        return Speckle(_LEAST_VARIATION, (0.0, 0.0))
    variogram = np.array([[_semivariance(view, lag) for lag in _LAGS] for view in (cells, cells.mT)])
    rise = np.diff(variogram[:, 1:]).mean() / (_LAGS[2] - _LAGS[1])
    texture = float(np.clip(rise, 0, _MOST_TEXTURE * variogram[:, 0].min()))
    near, far = np.maximum(variogram - texture * _LAGS, _LEAST_VARIATION**2).T[:2]
    trials = np.linspace(0, _MOST_CORRELATION, 91)
    correlation = np.interp(far / near, (1 - trials ** (_LAGS[1] ** 2)) / (1 - trials), trials)
    variance = np.mean(far / (1 - correlation ** (_LAGS[1] ** 2)))
    return Speckle(float(np.sqrt(variance)), (float(correlation[0]), float(correlation[1])), texture)


def _relative_cells(amplitude: Floats) -> Floats:
    """The cells of a patch that are mostly data and not flat (fill, saturation), each over its mean."""
    rows, columns = (size // _CELL for size in amplitude.shape)
    grid = amplitude[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL)
    cells = grid.swapaxes(1, 2).reshape(-1, _CELL, _CELL)
    cells = cells[np.isfinite(cells).mean(axis=(1, 2)) > 0.75]
    cells = cells[np.nanmax(cells, axis=(1, 2)) > np.nanmin(cells, axis=(1, 2))]
    return cells / np.nanmean(cells, axis=(1, 2), keepdims=True)


def _semivariance(cells: Floats, lag: int) -> float:
    """Half the variance of the differences along rows, from their median size."""
    differences = np.abs(cells[..., lag:] - cells[..., :-lag])
    known = differences[np.isfinite(differences)]
    return float(np.partition(known, len(known) // 2)[len(known) // 2] / ndtri(0.75)) ** 2 / 2


def _spectrum(correlation: float, frequency: Floats) -> Floats:
    lags = np.arange(1, 9)
    return 1 + 2 * np.cos(2 * np.pi * frequency[..., None] * lags) @ correlation ** (lags**2)
