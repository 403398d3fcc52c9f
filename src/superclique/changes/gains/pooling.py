"""Registered dates as one picture. They share the hedges, but neither the speckle nor the crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Mask, bounds
from ...compute import in_threads, vector_kernel
from ...io.tiles import Window, clipped
from ...radar.pictures import Upright
from ..brightness import Brightness
from ..dates import Date

_KNOTS = 16  # cells between the places at which a warp is evaluated; it is linear in between
_RIM = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T  # the corners, sides and middle of a unit square


@dataclass(frozen=True, eq=False)
class Layer:
    """One date in a pool. `side` tells the two passes apart, and `cell` is in the map's work units."""

    date: Date
    rule: Brightness
    picture: Upright
    side: bool
    cell: float

    @classmethod
    def of(cls, date: Date, rule: Brightness, side: bool, unit: float, places: Floats) -> "Layer":
        """In cells of whole pixels, as near to `unit` as they can be around some places of the map."""
        pixel = date.pixel(places)
        picture = Upright.of(date.raster, max(round(unit / pixel), 1))
        return cls(
            replace(date, executor=None), rule, picture, side, picture.factor * pixel
        )  # for tasks to carry

    def to_cells(self, xy: Floats) -> Floats:
        """Places (..., 2) of the map among the cells."""
        return self.picture.to_cells(self.date.to_pixels(xy.reshape(-1, 2))).reshape(xy.shape)

    def to_map(self, cells: Floats) -> Floats:
        """The inverse of `to_cells`."""
        return self.date.to_map(self.picture.to_pixels(cells.reshape(-1, 2))).reshape(cells.shape)

    def brightness(self, window: Window) -> Floats:
        return np.ascontiguousarray(self.rule.of(self.picture.power(window)))

    def add(self, knots: Floats, total: Floats, count: Floats) -> None:
        """Add the brightness to a pool's cells, given where every `_KNOTS`-th lies on the map."""
        cells = self.to_cells(knots)
        low, high = bounds(cells)
        top, bottom, left, right = source = clipped(
            (low[1], high[1] + 1, low[0], high[0] + 1), self.picture.shape
        )
        if top < bottom and left < right:
            holds = self.date.holds(knots.reshape(-1, 2)).reshape(knots.shape[:2])
            _add_nearest(
                self.brightness(source), (cells - (left, top)).astype(np.float32), holds, total, count
            )


@dataclass(frozen=True, eq=False)
class Pool:
    """The mean brightness of dates on the cells of the last, which go on beyond its image.

    Each pass has a mean of its own: a crown and its shadow change places between them, and would cancel.
    """

    layers: Sequence[Layer]

    @property
    def grid(self) -> Layer:
        return self.layers[-1]

    def extent(self, places: Floats) -> Window:
        """The window in which some date shows the box around places of the map. It may be empty."""
        shown = np.vstack([each.to_map(_RIM * each.picture.shape[::-1]) for each in self.layers])
        low, high = bounds(places)
        (first, last), (start, stop) = (
            bounds(self.grid.to_cells(xy)) for xy in (shown, low + _RIM * (high - low))
        )
        left, top = np.rint(np.maximum(first, start - _KNOTS)).astype(int).tolist()
        right, bottom = np.rint(np.minimum(last, stop + _KNOTS)).astype(int).tolist()
        return top, bottom, left, right

    def brightness(self, window: Window) -> Floats:
        """(passes, rows, columns), with NaN where no date of a pass has data."""
        top, bottom, left, right = window
        cells = np.stack(
            np.meshgrid(*(np.arange(a, b + _KNOTS, _KNOTS) + 0.5 for a, b in (window[2:], window[:2]))), -1
        )
        knots = self.grid.to_map(cells)
        if len(self.layers) == 1 and self.grid.date.holds(knots.reshape(-1, 2)).all():
            return self.grid.brightness(window)[None]

        def mean(side: bool) -> Floats:
            total, count = np.zeros((2, bottom - top, right - left), np.float32)
            for layer in self.layers:
                if layer.side == side:
                    layer.add(knots, total, count)
            with np.errstate(invalid="ignore"):
                return total / count

        return np.array(in_threads(mean, sorted({layer.side for layer in self.layers})))


@vector_kernel
def _add_nearest(image: Floats, knots: Floats, holds: Mask, total: Floats, count: Floats) -> None:
    """Add to each cell the pixel in which it lies, given that place (column, row) for every `_KNOTS`-th."""
    height, width = image.shape
    for i in range(total.shape[0]):
        row, down = i // _KNOTS, np.float32(i % _KNOTS / _KNOTS)
        for column in range((total.shape[1] + _KNOTS - 1) // _KNOTS):
            if not (holds[row, column] or holds[row + 1, column + 1]):
                continue
            x, y = _between(knots, row, column, down)
            next_x, next_y = _between(knots, row, column + 1, down)
            dx, dy = (next_x - x) / np.float32(_KNOTS), (next_y - y) / np.float32(_KNOTS)
            for j in range(np.uint64(column * _KNOTS), np.uint64(min((column + 1) * _KNOTS, total.shape[1]))):
                if 0 <= x < width and 0 <= y < height:
                    value = image[np.uint32(y), np.uint32(x)]
                    if value == value:
                        total[i, j] += value
                        count[i, j] += np.float32(1)
                x, y = x + dx, y + dy


@vector_kernel
def _between(knots: Floats, row: int, column: int, down: np.float32) -> tuple[np.float32, np.float32]:
    x, y = knots[row, column, 0], knots[row, column, 1]
    return x + down * (knots[row + 1, column, 0] - x), y + down * (knots[row + 1, column, 1] - y)
