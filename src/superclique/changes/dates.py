"""One registered image of a series, as the search for changes sees it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas

from ..arrays import Floats, Mask
from ..io.rasters import Raster


@dataclass(frozen=True, eq=False)
class Date:
    """An image, and how the map lies on it. All dates of a series share the map's work coordinates.

    `to_pixels` takes (n, 2) points of the map to the image, and `holds` says at which of them the
    registration can be trusted. `executor` runs the image's tiles; without one, local threads do.
    """

    raster: Raster
    to_pixels: Callable[[Floats], Floats]
    holds: Callable[[Floats], Mask]
    executor: Executor | None = None

    def jacobian(self, xy: Floats) -> Floats:
        """The (2, 2) matrix that takes a step on the map to one in pixels, around (n, 2) points."""
        centre, reach = np.median(xy, axis=0), np.ptp(xy, axis=0).max() / 4 or 1.0
        ahead, behind = (self.to_pixels(centre + way * reach * np.eye(2)) for way in (1, -1))
        return (ahead - behind).T / (2 * reach)

    def pixel(self, xy: Floats) -> float:
        """The side of a pixel on the map, around (n, 2) points."""
        return float(abs(np.linalg.det(self.jacobian(xy))) ** -0.5)


def times_of(dates: Sequence[Date]) -> pandas.Index:
    """When the images were taken or, if that is not known, their places in the series from 0."""
    times = [date.raster.time for date in dates]
    if None in times:
        return pandas.Index(range(len(times)), "Int64", name="date")
    return pandas.DatetimeIndex(times, name="date").as_unit("ns")
