"""Each image, or the set of lines, of a match: its data, its registration and, if that holds, its pairs."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas

from ..arrays import Ints
from ..compute import serial_blas
from ..io.attitude import Attitude
from ..pairing.features import feature_pairs
from ..pairing.graph import Lines
from ..pairing.loop import Pairing, pair_lines
from ..pairing.model import Method, Task
from ..pairing.overlaps import Overlaps
from ..progress import Progress, silent
from ..registration.by_lines import register_lines
from ..registration.lines.scene import scene_of
from ..registration.types import Registered, Registration, Search
from ..segments.geometry import middles
from ..segments.linework import Linework, plain_linework
from ..segments.ordered import Ordered
from .inputs import Inputs

if TYPE_CHECKING:
    from ..io.rasters import Raster
    from ..io.vectors import Layer
    from ..radar.extraction import Extraction

_LAST_BIT = 2.0**-20  # pixels: above the rounding of any image's coordinates, and below all that matters


@dataclass(eq=False)
class Workers:
    """Where the work is done, and who is told. They are the caller's only while `match` runs."""

    executor: Executor | None
    progress: Progress

    def dismiss(self) -> None:
        self.executor, self.progress = None, silent


@dataclass(frozen=True, eq=False)
class LineData:
    """Lines that the user gave."""

    layer: "Layer"
    lines: Linework

    @property
    def ids(self) -> pandas.Index:
        return self.layer.ids

    def table(self) -> geopandas.GeoDataFrame:
        return self.layer.frame


@dataclass(frozen=True, eq=False)
class ImageData:
    """The lines of an image, which are extracted when they are first asked for."""

    raster: "Raster"
    workers: Workers

    @cached_property
    def extraction(self) -> "Extraction":
        from ..radar.extraction import extract

        return extract(self.raster, executor=self.workers.executor, progress=self.workers.progress)

    @cached_property
    def lines(self) -> Linework:
        return plain_linework(self.extraction.segments)

    @property
    def ids(self) -> pandas.Index:
        return pandas.RangeIndex(len(self.lines))

    def table(self) -> geopandas.GeoDataFrame:
        from .extract import lines_frame

        return lines_frame(self.raster, self.extraction)


@dataclass(frozen=True, eq=False)
class Scene:
    """A scene in work coordinates. Unless it is a `RegisteredScene`, it claims no pairs."""

    inputs: Inputs
    data: LineData | ImageData
    registration: Registration

    @cached_property
    def pairing(self) -> Pairing:
        return Pairing.none()

    @property
    def overlaps(self) -> Overlaps:
        return self.pairing.rounds[-1]

    @cached_property
    def paired_rows(self) -> pandas.DataFrame:
        """The pairs of features, by their rows in the two layers and in work units."""
        scale = self.registration.warp.scale if isinstance(self.registration, Registered) else 1.0
        return feature_pairs(self.overlaps, self.data.lines, self.inputs.map_lines, scale)

    def pairs(self) -> pandas.DataFrame:
        """The pairs of features, by the user's ids and in the user's units."""
        pairs, inputs = self.paired_rows, self.inputs
        return pairs.assign(
            data_id=self.data.ids[pairs["data_id"]],
            map_id=inputs.map_layer.ids[pairs["map_id"]],
            length=pairs["length"] * inputs.frame.scale,
            offset=pairs["offset"] * inputs.frame.scale,
        )


@dataclass(frozen=True, eq=False)
class RegisteredScene(Scene):
    """A scene that lies on the map. `noise` is the user's, or 0 if it is to be learnt."""

    registration: Registered
    method: Method
    noise: float
    workers: Workers

    @cached_property
    def attitude(self) -> Attitude:
        """How the map's plane is turned. Samples are drawn with north up, so that storage cannot matter."""
        if not (isinstance(self.data, ImageData) and self.inputs.frame.shared):
            return Attitude()
        from ..radar.pictures import Upright

        return Upright.of(self.data.raster).attitude

    @cached_property
    def pairing(self) -> Pairing:
        found, (ours, theirs), turn = self.registration, self._kinds(), self.attitude
        sides = [found.warp(self.data.lines.segments), self.inputs.map_lines.segments]
        if isinstance(self.data, ImageData):  # turning rounds the last bits, which must break no tie
            sides = [np.round(turn.upright(each) / _LAST_BIT) * _LAST_BIT for each in sides]
        data, model = map(Ordered.of, sides)
        task = Task(
            data=Lines(data.segments, ours[data.rows]),
            model=Lines(model.segments, theirs[model.rows]),
            covered=found.coverage.contains(turn.stored(middles(model.segments))),
            noise=self.noise or found.noise,
            known=bool(self.noise),
            classes=self.inputs.classes is not None,
            method=self.method,
        )
        self.workers.progress("pairing", 0, 1)
        pairing = pair_lines(task).as_given(data, model)
        self.workers.progress("pairing", 1, 1)
        return pairing

    def _kinds(self) -> tuple[Ints, Ints]:
        """What else than geometry tells of a pair: the kind of an extracted line, or the user's classes."""
        sides = self.data.lines, self.inputs.map_lines
        if self.inputs.classes is not None:
            ours, theirs = map(_by_segment, self.inputs.classes, sides)
            return ours, theirs
        ours, theirs = (np.zeros(len(lines), int) for lines in sides)
        return self.data.extraction.kind if isinstance(self.data, ImageData) else ours, theirs


def _by_segment(classes: Ints, lines: Linework) -> Ints:
    """Each segment's class, or -1 where the features that share it differ."""
    first = np.flatnonzero(np.diff(lines.owner_segment, prepend=-1))
    low, high = (
        extreme.reduceat(classes[lines.owner_feature], first) for extreme in (np.minimum, np.maximum)
    )
    return np.where(low == high, low, -1)


def register(
    opened: Sequence[Inputs], searches: Sequence[Search], method: Method, workers: Workers
) -> list[Scene]:
    """Register a set of lines, or all the dates of a series together."""
    data = [_data_of(inputs, workers) for inputs in opened]
    workers.progress("registering", 0, 1)
    if images := [each for each in data if isinstance(each, ImageData)]:
        from ..registration.by_pixels import Image, register_images

        def image(inputs: Inputs, each: ImageData, search: Search) -> Image:
            return Image(each.raster, inputs.map_lines, inputs.frame, search, lambda: each.lines.segments)

        with serial_blas():
            found = register_images(
                list(map(image, opened, images, searches)), workers.executor, workers.progress
            )
    else:
        sides = (Ordered.of(lines.segments).segments for lines in (data[0].lines, opened[0].map_lines))
        found = [register_lines(scene_of(*sides), searches[0])]
    workers.progress("registering", 1, 1)
    return [
        RegisteredScene(inputs, each, registration, method, search.noise or 0.0, workers)
        if isinstance(registration, Registered)
        else Scene(inputs, each, registration)
        for inputs, each, search, registration in zip(opened, data, searches, found, strict=True)
    ]


def _data_of(inputs: Inputs, workers: Workers) -> LineData | ImageData:
    if inputs.raster is not None:
        return ImageData(inputs.raster, workers)
    assert inputs.data_layer is not None and inputs.data_lines is not None
    return LineData(inputs.data_layer, inputs.data_lines)
