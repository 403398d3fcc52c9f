"""One registered image of a series, as the search for changes sees it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
import pandas

from ..arrays import Floats, Mask, bounds
from ..compute import kernel
from ..io.attitude import Attitude
from ..io.frame import Chart
from ..io.rasters import Raster
from ..pose.warp import STEEP, Warp
from ..registration.types import Coverage
from ..segments.geometry import within

_LATTICE = 1 / 2  # of the spacing of a warp's knots, at which gentle warps are linear enough
_ERROR = 0.04  # pixels along an axis: well under the error of the best registration


@dataclass(frozen=True, eq=False)
class Date:
    """An image and its registration, which are in the work coordinates of the map's chart `own`.

    The methods speak in those of the chart `shared`, which all dates of a series have in common, turned
    upright from its `attitude`. `executor` runs the image's tiles; without one, local threads do.
    """

    raster: Raster
    warp: Warp
    coverage: Coverage
    own: Chart
    shared: Chart
    executor: Executor | None = None
    attitude: Attitude = field(default_factory=Attitude)

    def to_pixels(self, xy: Floats) -> Floats:
        """Points (n, 2) of the map in the image."""
        return self.warp.inverse(self._as_own(xy))

    def to_map(self, pixels: Floats) -> Floats:
        """The reverse of `to_pixels`."""
        return self.attitude.upright(_converted(self.warp(pixels), self.own, self.shared))

    def holds(self, xy: Floats) -> Mask:
        """Whether the registration can be trusted at (n, 2) points of the map."""
        return self.coverage.contains(self._as_own(xy))

    def locate(self, xy: Floats) -> tuple[Floats, Mask]:
        """`to_pixels` to a tenth of a pixel, and whether each point lies where the registration holds."""
        xy = self._as_own(xy)
        pixels = _smoothly_back(self.warp.smooth, self.warp.displaced(xy))
        return pixels, within(
            pixels, np.zeros(2), np.array(self.raster.shape[::-1])
        ) & self.coverage.contains(xy)

    def _as_own(self, xy: Floats) -> Floats:
        return _converted(self.attitude.stored(xy), self.shared, self.own)

    def jacobian(self, xy: Floats) -> Floats:
        """The (2, 2) matrix that takes a step on the map to one in pixels, around (n, 2) points."""
        low, centre, high = np.sort(xy, axis=0)[len(xy) * np.arange(1, 4) // 4]
        reach = (high - low).max() or 1.0
        pixels = self.to_pixels(centre + reach * np.vstack([np.eye(2), -np.eye(2)]))
        return (pixels[:2] - pixels[2:]).T / (2 * reach)

    def is_steep(self, xy: Floats) -> bool:
        """Whether the registration bends sharply, around (n, 2) points."""
        return self.warp.strain(self.to_pixels(xy)) > STEEP

    def pixel(self, xy: Floats) -> float:
        """The side of a pixel on the map, around (n, 2) points."""
        return float(abs(np.linalg.det(self.jacobian(xy))) ** -0.5)


def _smoothly_back(warp: Warp, xy: Floats) -> Floats:
    """`warp.inverse` of points that may be dense enough to be interpolated between those of a lattice."""
    if warp.spline is None or not len(xy):
        return warp.inverse(xy, _ERROR)
    (low, high), step = bounds(xy), _LATTICE * warp.spline.spacing * warp.scale
    count = (high - low) // step + 3
    if not count.prod() < len(xy):
        return warp.inverse(xy, _ERROR)
    lattice = warp.inverse(low + step * np.indices(count.astype(int).tolist()).transpose(1, 2, 0))
    # A chord strays from its curve by an eighth of the second difference.
    if not max(np.abs(np.diff(lattice, 2, axis)).max() for axis in range(2)) / 8 < _ERROR:
        return warp.inverse(xy, _ERROR)
    pixels = np.empty(xy.shape)
    _interpolate(lattice, low, step, np.ascontiguousarray(xy), pixels)
    return pixels


@kernel
def _interpolate(lattice: Floats, low: Floats, step: float, xy: Floats, found: Floats) -> None:
    for k in range(len(xy)):
        x, y = (xy[k, 0] - low[0]) / step, (xy[k, 1] - low[1]) / step
        i, j = int(x), int(y)
        for axis in range(2):
            near = lattice[i, j, axis] + (y - j) * (lattice[i, j + 1, axis] - lattice[i, j, axis])
            far = lattice[i + 1, j, axis] + (y - j) * (lattice[i + 1, j + 1, axis] - lattice[i + 1, j, axis])
            found[k, axis] = near + (x - i) * (far - near)


def _converted(xy: Floats, source: Chart, target: Chart) -> Floats:
    return xy if source is target else target.to_work(source.from_work(xy))


def times_of(dates: Sequence[Date]) -> pandas.Index:
    """When the images were taken or, if that is not known, their places in the series from 0."""
    times = [date.raster.time for date in dates]
    if None in times:
        return pandas.Index(range(len(times)), "Int64", name="date")
    return pandas.DatetimeIndex(times, name="date").as_unit("ns")
