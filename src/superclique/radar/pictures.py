"""What lines are sought in: pixels that can be read by window, at the scale and in the attitude that suit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from ..arrays import Floats
from ..io.attitude import Attitude
from ..io.frame import ground_steps
from ..io.rasters import Raster, read_power
from ..io.tiles import Window

_FINE_PIXEL = 7.0  # metres: about the width of a hedge. A judgement


class Picture(Protocol):
    """A grid of cells. It holds no pixels, so that a task can carry it."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def amplitude(self, window: Window) -> Floats:
        """A new float32 array, with NaN where there is no data. The window may overhang the grid."""
        ...


@dataclass(frozen=True)
class Upright:
    """A raster with north at the top however it is stored, in cells of `factor` pixels a side.

    The raster's rows and columns are first exchanged if it is `transposed`. `steps` are then the
    directions, 1 or -1, in which the rows and the columns are read.
    """

    raster: Raster
    factor: int
    transposed: bool
    steps: tuple[int, int]

    @classmethod
    def of(cls, raster: Raster, factor: int = 1) -> Self:
        ground = _ground(raster) if raster.crs else np.diag([1.0, -1.0])
        transposed = bool(abs(ground[0, 1] * ground[1, 0]) > abs(ground[0, 0] * ground[1, 1]))
        east, north = np.diag(ground[:, ::-1] if transposed else ground)
        return cls(raster, factor, transposed, (-1 if north > 0 else 1, -1 if east < 0 else 1))

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._pixels
        return max(rows // self.factor, 1), max(columns // self.factor, 1)

    @cached_property
    def is_fine(self) -> bool:
        """Whether its pixels tell a crown from its shadow."""
        return self.factor > 1 or pixel_size(self.raster) < _FINE_PIXEL

    def amplitude(self, window: Window) -> Floats:
        return np.sqrt(self.power(window), order="C")

    def power(self, window: Window) -> Floats:
        """The mean power in each cell of a window."""
        spans = [
            (self.factor * first, self.factor * stop)
            if step > 0
            else (size - self.factor * stop, size - self.factor * first)
            for first, stop, step, size in zip(
                window[::2], window[1::2], self.steps, self._pixels, strict=True
            )
        ]
        rows, columns = spans[::-1] if self.transposed else spans
        power = read_power(self.raster, (*rows, *columns))
        power = (power.T if self.transposed else power)[:: self.steps[0], :: self.steps[1]]
        return multilooked(power, self.factor)

    @property
    def attitude(self) -> Attitude:
        (down, across), (rows, columns) = self.steps, self._pixels
        return Attitude(self.transposed, (across, down), (columns * (across < 0), rows * (down < 0)))

    def to_pixels(self, xy: Floats) -> Floats:
        """Places (..., 2) among the cells, as the raster's own (column, row)."""
        return self.attitude.stored(self.factor * xy)

    def to_cells(self, xy: Floats) -> Floats:
        """The inverse of `to_pixels`."""
        return self.attitude.upright(xy) / self.factor

    @property
    def _pixels(self) -> tuple[int, int]:
        rows, columns = self.raster.shape
        return (columns, rows) if self.transposed else (rows, columns)


def multilooked(power: Floats, factor: int) -> Floats:
    """The mean of each square of `factor` pixels a side; NaN where most of a square is."""
    if factor == 1:
        return power

    def sums(values: np.ndarray) -> Floats:
        rows = np.add.reduce(values.reshape(-1, factor, values.shape[1]), axis=1, dtype=np.float32)
        return sum(rows[:, part::factor] for part in range(factor))  # type: ignore[return-value]

    total = sums(power)
    if not np.isnan(total).any():
        return total / np.float32(factor**2)
    valid = ~np.isnan(power)
    count = sums(valid)
    return sums(np.where(valid, power, 0)) / np.where(2 * count > factor**2, count, np.nan)


def pixel_size(raster: Raster) -> float:
    """The side of a pixel on the ground, in metres; NaN if the image has no CRS."""
    return float(np.sqrt(abs(np.linalg.det(_ground(raster))))) if raster.crs else np.nan


def _ground(raster: Raster) -> Floats:
    return ground_steps(raster.georeferencing, np.array(raster.shape[::-1]) / 2)
