"""Registered dates as one picture. They share the hedges, but neither the speckle nor the crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ...arrays import Floats, Ints, bounds
from ...compute import in_threads, vector_kernel
from ...io.tiles import Window, clipped
from ...radar.lines import spread_windows
from ...radar.pictures import Upright
from ...segments.geometry import middles, thinned
from ..dates import Date

_KNOTS = 16  # cells between the places at which a warp is evaluated; it is linear in between
_PLACES = 256
_RIM = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T  # the corners, sides and middle of a unit square
_SAMPLES, _SAMPLE = 6, 64  # windows in which a date's level is measured, and their side


@dataclass(frozen=True, eq=False)
class _Layer:
    """One date in a pool, and its typical amplitude."""

    date: Date
    picture: Upright
    level: float

    @classmethod
    def of(cls, date: Date, cell: float, places: Floats) -> "_Layer":
        picture = Upright.of(date.raster, max(round(cell / date.pixel(places)), 1))
        return cls(replace(date, executor=None), picture, _level(picture))  # tasks carry the layer

    def to_cells(self, xy: Floats) -> Floats:
        return self.picture.to_cells(self.date.to_pixels(xy))

    def to_map(self, cells: Floats) -> Floats:
        return self.date.to_map(self.picture.to_pixels(cells))


@dataclass(frozen=True, eq=False)
class Pool:
    """The mean amplitude of dates, each over its own level, on the cells of the last.

    The grid is a window of that date's cells, from `corner` (column, row), which may overhang its image.
    Other dates lend their nearest cell, which leaves their speckle as it is.
    """

    layers: tuple[_Layer, ...]
    grid: _Layer
    corner: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, dates: Sequence[Date], cell: float, segments: Floats) -> "Pool":
        """Pool dates where they show the map's segments, in cells of about `cell` work units."""
        places = middles(thinned(segments, _PLACES))
        layers = in_threads(lambda date: _Layer.of(date, cell, places), dates)
        shown = np.vstack([each.to_map(_RIM * each.picture.shape[::-1]) for each in layers])
        low, high = bounds(segments)
        (first, last), (start, stop) = (
            bounds(layers[-1].to_cells(xy)) for xy in (shown, low + _RIM * (high - low))
        )
        low, high = np.floor(np.maximum(first, start - _KNOTS)), np.ceil(np.minimum(last, stop + _KNOTS))
        columns, rows = np.maximum(high - low, 1).astype(int).tolist()
        return cls(tuple(layers), layers[-1], low, (rows, columns))

    def only(self, dates: Ints) -> "Pool":
        """Some of the dates alone, on the same grid."""
        return replace(self, layers=tuple(self.layers[date] for date in dates))

    def to_map(self, cells: Floats) -> Floats:
        """Places (..., 2) among the cells, in the map's work coordinates."""
        return self.grid.to_map(cells.reshape(-1, 2) + self.corner).reshape(cells.shape)

    def to_cells(self, xy: Floats) -> Floats:
        """The inverse of `to_map`, for (n, 2) points."""
        return self.grid.to_cells(xy) - self.corner

    def amplitude(self, window: Window) -> Floats:
        top, bottom, left, right = window
        if self.layers == (self.grid,):
            x, y = self.corner.astype(int).tolist()
            return self.layers[0].picture.amplitude((top + y, bottom + y, left + x, right + x))
        rows, columns = np.mgrid[top : bottom + _KNOTS : _KNOTS, left : right + _KNOTS : _KNOTS] + 0.5
        knots = self.to_map(np.column_stack([columns.ravel(), rows.ravel()]))
        total, count = np.zeros((2, bottom - top, right - left), np.float32)
        for layer in self.layers:
            cells = layer.to_cells(knots)
            low, high = bounds(cells)
            source = clipped((low[1], high[1] + 1, low[0], high[0] + 1), layer.picture.shape)
            if source[0] < source[1] and source[2] < source[3]:
                local = (cells - (source[2], source[0])).astype(np.float32).reshape(*rows.shape, 2)
                holds, gain = layer.date.holds(knots).reshape(rows.shape), np.float32(1 / layer.level)
                _add_nearest(layer.picture.amplitude(source), local, holds, gain, total, count)
        with np.errstate(invalid="ignore"):
            return total / count


def _level(picture: Upright) -> float:
    """A typical amplitude, so that dates of any calibration count alike."""
    windows = (picture.amplitude(window) for window in spread_windows(picture.shape, _SAMPLE))
    valid = (values[values > 0] for values in windows)
    means = [values.mean() for values in islice(filter(len, valid), _SAMPLES)]
    return float(np.mean(means)) if means else 1.0


@vector_kernel
def _add_nearest(
    image: Floats, knots: Floats, holds: np.ndarray, gain: np.float32, total: Floats, count: Floats
) -> None:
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
                        total[i, j] += gain * value
                        count[i, j] += np.float32(1)
                x, y = x + dx, y + dy


@vector_kernel
def _between(knots: Floats, row: int, column: int, down: np.float32) -> tuple[np.float32, np.float32]:
    x, y = knots[row, column, 0], knots[row, column, 1]
    return x + down * (knots[row + 1, column, 0] - x), y + down * (knots[row + 1, column, 1] - y)
