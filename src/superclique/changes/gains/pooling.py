"""Registered dates as one picture. They share the hedges, but neither the speckle nor the crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...arrays import Floats, Mask, bounds
from ...compute import in_threads, vector_kernel
from ...io.tiles import Window, clipped, grown
from ...radar.holes import fill_holes
from ...radar.pictures import Upright
from ...simd import LANES, bilinear, load, maximum, store
from ..brightness import Brightness
from ..dates import Date
from .cues import MOMENTS, add_date, roughness, steadiness

_LONG_POOL = 4  # dates that tell how steady a cell is. Chosen on simulated countryside
# By definition.
_KNOTS = LANES  # cells between the places at which a warp is evaluated; it is linear in between
_RIM = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T  # the corners, sides and middle of a unit square


@dataclass(frozen=True, eq=False)
class PooledDate:
    """One date in a pool. `side` tells the two passes apart.

    A cell is `factor` of its pixels across, and `cell` of the map's work units.
    """

    date: Date
    rule: Brightness
    side: bool
    factor: int
    cell: float

    @classmethod
    def of(cls, date: Date, rule: Brightness, side: bool, unit: float, places: Floats) -> "PooledDate":
        """In cells of whole pixels, as near to `unit` as they can be around some places of the map."""
        pixel, date = date.pixel(places), replace(date, executor=None)  # tasks carry the layer
        factor = max(round(unit / pixel), 1)
        return cls(date, rule, side, factor, factor * pixel)

    @cached_property
    def picture(self) -> Upright:
        return Upright.of(self.date.raster, self.factor)

    def to_cells(self, xy: Floats) -> Floats:
        """Places (..., 2) of the map among the cells."""
        return self.picture.to_cells(self.date.to_pixels(xy.reshape(-1, 2))).reshape(xy.shape)

    def to_map(self, cells: Floats) -> Floats:
        """The inverse of `to_cells`."""
        return self.date.to_map(self.picture.to_pixels(cells.reshape(-1, 2))).reshape(cells.shape)

    def resample(self, knots: Floats, picture: Floats) -> bool:
        """Fill a pool's cells with the brightness, given where every `_KNOTS`-th lies on the map.

        Returns whether any lies in the image. If none does, they are left as they were.
        """
        pixels, block = self.date.to_pixels(knots.reshape(-1, 2)), (self.factor + 1) // 2
        (left, top), (right, bottom) = bounds(pixels)
        window = clipped((top, bottom, left, right), self.date.raster.shape)
        if window[0] >= window[1] or window[2] >= window[3]:
            return False
        top, bottom, left, right = np.floor_divide(grown(window, 3 * block), block).tolist()
        image, _ = self.rule.around((top * block, bottom * block, left * block, right * block), block)
        image = image[:, : right - left]  # so that its rim is NaN wherever the image ends
        places = (pixels / block - (left + 0.5, top + 0.5)).astype(np.float32).reshape(knots.shape)
        _resample(np.ascontiguousarray(image), places, self.holds(knots), picture)
        return True

    def holds(self, knots: Floats) -> Mask:
        """Whether the registration can be trusted in each square between (rows, columns, 2) places."""
        holds = self.date.holds(knots.reshape(-1, 2)).reshape(knots.shape[:2])
        return holds[:-1, :-1] | holds[1:, 1:]


@dataclass(frozen=True, eq=False)
class PooledImage:
    """The mean brightness of dates on the cells of the last, which go on beyond its image.

    Each pass has a mean of its own: a crown and its shadow change places between them, and would cancel.
    """

    layers: Sequence[PooledDate]

    @property
    def grid(self) -> PooledDate:
        return self.layers[-1]

    def extent(self, places: Floats) -> Window:
        """The window in which some date shows the box around places of the map. It may be empty."""
        shown = np.vstack([each.date.to_map(_RIM * each.date.raster.shape[::-1]) for each in self.layers])
        low, high = bounds(places)
        (first, last), (start, stop) = (
            bounds(self.grid.to_cells(xy)) for xy in (shown, low + _RIM * (high - low))
        )
        left, top = np.rint(np.maximum(first, start - _KNOTS)).astype(int).tolist()
        right, bottom = np.rint(np.minimum(last, stop + _KNOTS)).astype(int).tolist()
        return top, bottom, left, right

    @property
    def passes(self) -> list[list[PooledDate]]:
        return [own for side in (False, True) if (own := [each for each in self.layers if each.side == side])]

    def channels(self, window: Window) -> Floats:
        """(channels, rows, columns): the brightness in each of the `passes`, and then any cues.

        They are NaN where there is no data. The window's sides are whole `LANES`.
        """
        top, bottom, left, right = window
        rows, columns = np.mgrid[top : bottom + 1 : _KNOTS, left : right + 1 : _KNOTS] + 0.5
        knots, cues = self.grid.to_map(np.stack([columns, rows], axis=-1)), []
        if len(self.layers) == 1:  # interpolation would only blur it
            power = np.ascontiguousarray(self.grid.picture.power(window))
            fill_holes(power)
            squares = power.reshape(len(knots) - 1, _KNOTS, -1, _KNOTS).swapaxes(1, 2)
            squares[~self.grid.holds(knots)] = np.nan
            means = [self.grid.rule.of(power, power)]
        else:
            sums = in_threads(partial(_summed, knots), self.passes)
            with np.errstate(invalid="ignore"):
                means = [each[1] / each[0] for each in sums]
            cues = [steadiness(sums, len(self.layers))] if len(self.layers) >= _LONG_POOL else []
        if self.grid.picture.is_fine:
            cues += map(roughness, means)
        return np.array(means + cues) if cues or len(means) > 1 else means[0][None]


def _summed(knots: Floats, layers: list[PooledDate]) -> Floats:
    picture = np.empty((np.array(knots.shape[:2]) - 1) * _KNOTS, np.float32)
    sums = np.zeros((MOMENTS, *picture.shape), np.float32)
    for layer in layers:
        if layer.resample(knots, picture):
            add_date(picture, sums)
    return sums


@vector_kernel
def _resample(image: Floats, knots: Floats, holds: Mask, picture: Floats) -> None:
    """Read the image at each cell, given the place (column, row) of every `_KNOTS`-th. Its rim must be NaN
    on any side where places lie beyond it.
    """
    shares = np.empty(LANES, np.float32)
    for k in range(LANES):
        shares[k] = k / LANES
    along, last_x, last_y = load(shares, (0,)), image.shape[1] - 1.5, image.shape[0] - 1.5
    for i in range(len(picture)):
        row, down = i // _KNOTS, np.float32(i % _KNOTS / _KNOTS)
        for column in range(holds.shape[1]):
            (x0, y0), (x1, y1) = _between(knots, row, column, down), _between(knots, row, column + 1, down)
            x, y = maximum(x0 + (x1 - x0) * along, 0), maximum(y0 + (y1 - y0) * along, 0)
            found = bilinear(image, last_x - maximum(last_x - x, 0), last_y - maximum(last_y - y, 0))
            store(picture, (i, column * LANES), found * (1 if holds[row, column] else np.nan))


@vector_kernel
def _between(knots: Floats, row: int, column: int, down: np.float32) -> tuple[np.float32, np.float32]:
    x, y = knots[row, column, 0], knots[row, column, 1]
    return x + down * (knots[row + 1, column, 0] - x), y + down * (knots[row + 1, column, 1] - y)
