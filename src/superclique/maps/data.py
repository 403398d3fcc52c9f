"""The data of a match, opened: each date with its chart, and the ground that it needs of the map."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..io.extents import Region, box_around
from ..io.frame import Chart, Frame, ground_steps, vector_chart
from ..io.options import ReadOptions
from ..io.sources import image_sources
from ..io.vectors import Layer, read_layer

if TYPE_CHECKING:
    from ..io.rasters import Raster

# These are judgements.
_SHIFT, _SHIFT_PIXELS = 300.0, 30.0  # the default `max_shift`: in metres or the lines' own unit; in pixels
SURROUNDINGS = 4.0  # reaches of map around the data, so that chance can be measured at wrong shifts

_FOR_IMAGES = ("dem", "dates", "band", "scale", "mask", "georeferencing", "transform")
_FOR_LINES = ("data_layer", "data_where", "data_id_field", "data_class_field", "data_encoding")


@dataclass(frozen=True, eq=False)
class OpenData:
    """One date of the data, its chart, and its box in work coordinates."""

    raster: "Raster | None"
    layer: Layer | None
    chart: Chart
    box: Floats

    @cached_property
    def frame(self) -> Frame:
        """The frame of the data alone."""
        unit = "m" if self.chart.crs else "px" if self.raster else "units"
        ground = ground_steps(self.chart.grid, self.box[2:] / 2) if self.raster else np.eye(2)
        return Frame(self.chart, self.chart, unit, ground)

    def shift(self, max_shift: float | None = None) -> float:
        """The largest shift to search: the one that was given, or else the default."""
        usual = default_shift(self.frame.unit, self.frame.scale if self.raster else 0)
        return usual if max_shift is None else float(max_shift)

    def steps(self, length: float) -> float:
        """The most work units that a length on the ground can span."""
        return length / np.linalg.svd(self.frame.ground, compute_uv=False).min()

    def region(self, max_shift: float | None) -> Region:
        """The ground on which the map is needed."""
        margin = self.steps(SURROUNDINGS * max(self.shift(max_shift), self.shift()))
        return Region(self.chart.grid, self.box, margin, f"{self.shift(max_shift):g} {self.frame.unit}")


def default_shift(unit: str, pixel: float) -> float:
    """The default `max_shift`, given the size of the data's pixels, or 0 if it has none."""
    return max(0 if unit == "px" else _SHIFT, _SHIFT_PIXELS * pixel)


def open_data(data: Any, options: ReadOptions) -> list[OpenData]:
    """Each date of the images, earliest first; or the lines, as one."""
    if (sources := image_sources(data, options.for_images)) is not None:
        from ..io.rasters import open_rasters

        _refuse_given(options, _FOR_LINES, "lines, not to an image")
        return [
            OpenData(
                each, None, Chart(each.crs, each.georeferencing), np.array([0.0, 0.0, *each.shape[::-1]])
            )
            for each in open_rasters(sources, options.for_images)
        ]
    is_one_path = isinstance(data, list | tuple) and isinstance(data[0], str | os.PathLike)
    layer = read_layer(data[0] if is_one_path else data, options.for_data)
    _refuse_given(options, _FOR_IMAGES, "images, not to lines")
    chart = vector_chart(layer.corners, layer.crs)
    return [OpenData(None, layer, chart, box_around(chart.to_work(layer.corners)))]


def _refuse_given(options: ReadOptions, names: tuple[str, ...], use: str) -> None:
    if given := [name for name in names if getattr(options, name) is not None]:
        raise InputError(f"The option {given[0]} applies to {use}.")
