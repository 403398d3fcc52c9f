"""From the registered scenes of a match to what has changed, in the user's ids, coordinates and units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import pandas
import shapely

from ..changes.comparison import Comparison
from ..changes.features import feature_table
from ..changes.findings import Absence, Findings, Losses
from ..changes.gains.from_lines import new_parts
from ..changes.gains.table import LISTED, new_table, undated
from ..changes.gone import date_columns, gone_table
from ..changes.paired import paired_absence, paired_findings, paired_losses
from ..changes.totals import PERIODS, Lengths, periods_of, totals_table
from ..compute import serial_blas
from ..errors import CRSError, InputError
from ..io.crs import reprojected
from ..io.options import Selection
from ..io.vectors import read_layer
from ..segments.curves import Curves
from ..segments.geometry import lengths, points_along
from ..segments.paths import paths_of
from .inputs import Inputs
from .scenes import RegisteredScene, Scene

if TYPE_CHECKING:
    from ..changes.survey import Survey
    from ..io.rasters import Raster


@dataclass(frozen=True, eq=False)
class Changes:
    """What a match that did not register says of the map: nothing. Its subclasses know more."""

    inputs: Inputs

    @property
    def count(self) -> int:
        return len(self.inputs.map_layer)

    @cached_property
    def findings(self) -> Findings:
        return Findings.nothing(self.count)

    @cached_property
    def absence(self) -> Absence:
        return Absence.unobserved(len(self.inputs.map_lines))

    @cached_property
    def losses(self) -> Losses:
        return Losses.none()

    @property
    def times(self) -> pandas.Index:
        return pandas.DatetimeIndex([pandas.NaT], name="date").as_unit("ns")

    def timeline(self) -> pandas.DataFrame:
        return pandas.DataFrame(index=self.inputs.map_layer.ids, columns=self.times[:0], dtype=float)

    def features(self) -> pandas.DataFrame:
        length = self.inputs.map_lines.feature_lengths(self.count) * self.inputs.frame.scale
        return feature_table(self.findings, self.inputs.map_layer.ids, length)

    def gone(self) -> geopandas.GeoDataFrame:
        inputs = self.inputs
        return gone_table(self.losses, self.times, inputs.map_layer, inputs.map_lines, inputs.frame)

    @cached_property
    def gains(self) -> geopandas.GeoDataFrame:
        """Every candidate for a new line, with its `probability`."""
        columns = {"probability": np.zeros(0), **undated(0, self.times)}
        return self._new_table(Curves.none(), columns)

    def new(self) -> geopandas.GeoDataFrame:
        return self.gains[self.gains["probability"] >= LISTED].reset_index(drop=True)

    def _new_table(self, curves: Curves, columns: dict) -> geopandas.GeoDataFrame:
        return new_table(curves, columns, self.inputs.frame, self.inputs.map_layer.crs)

    def totals(self, zones: Any, period: str | None) -> pandas.DataFrame:
        """See `Outcome.totals`."""
        ids, shapes = (pandas.RangeIndex(1), None) if zones is None else self._zones(zones)
        period_of = np.zeros(len(self.times), int)
        if period is not None:
            if period not in PERIODS:
                raise InputError(f"period must be one of {', '.join(PERIODS)}, not {period!r}.")
            if not isinstance(self.times, pandas.DatetimeIndex) or self.times.hasnans:
                raise InputError("Totals by period need images with dates. Give them with dates= (--dates).")
            period_of, names = periods_of(self.times, period)
            names = names.rename("period")
            ids = names if zones is None else pandas.MultiIndex.from_product([ids, names])
        absence, frame = self.absence, self.inputs.frame
        segments, (start, stop) = self.inputs.map_lines.segments, absence.shares.T
        length = self._on_ground(segments)[absence.segment] * np.abs(stop - start)

        def ends() -> np.ndarray:
            return frame.work_to_map(points_along(segments[absence.segment], absence.shares))

        mapped = Lengths(ends, length, absence.probability, absence.group, absence.when)
        planted = self._new_pieces(self.gains, dated=period is not None)
        return totals_table(mapped, absence.observed, planted, shapes, period_of).set_axis(ids)

    def _on_ground(self, segments: np.ndarray) -> np.ndarray:
        return lengths(segments @ self.inputs.frame.ground.T)

    def _new_pieces(self, new: geopandas.GeoDataFrame, *, dated: bool) -> Lengths:
        paths = paths_of(*shapely.get_parts(np.asarray(new.geometry.array), return_index=True))
        ends, row = paths.xy[np.c_[paths.edges, paths.edges + 1]], paths.feature[paths.path[paths.edges]]
        first, times = np.zeros(len(new), int), self.times
        if dated and len(times) > 1 and "date" in new:
            first = np.where(new["date"].isna(), 0, np.maximum(times.searchsorted(new["date"]), 1))
        length = self._on_ground(self.inputs.frame.map_to_work(ends))
        return Lengths(
            lambda: ends, length, new["probability"].to_numpy(float)[row], row, np.eye(len(times))[first]
        )

    def _zones(self, zones: Any) -> tuple[pandas.Index, np.ndarray]:
        """The zones' ids, and their polygons in the map's coordinates."""
        layer, crs = read_layer(zones, Selection(role="zones")), self.inputs.map_layer.crs
        if layer.crs and not crs:
            raise CRSError("The zones have a CRS and the map has none. Give them in the map's coordinates.")
        shapes = np.asarray(
            (reprojected(layer.frame.geometry, crs) if layer.crs else layer.frame.geometry).array
        )
        if np.isin(shapely.get_dimensions(shapes), [0, 1]).any():
            raise InputError(f"Zones must be polygons, but {layer.name} holds points or lines.")
        return layer.ids, shapely.make_valid(shapes, method="structure", keep_collapsed=False)


@dataclass(frozen=True, eq=False)
class LineChanges(Changes):
    """What a second map says of the first."""

    comparison: Comparison
    data_ids: pandas.Index

    @cached_property
    def findings(self) -> Findings:
        return paired_findings(self.comparison, self.inputs.frame.scale)

    @cached_property
    def absence(self) -> Absence:
        return paired_absence(self.comparison, self.findings)

    @cached_property
    def losses(self) -> Losses:
        return paired_losses(self.comparison, self.absence)

    @cached_property
    def gains(self) -> geopandas.GeoDataFrame:
        found = new_parts(self.comparison)
        columns = {"probability": found.probability, "data_id": self.data_ids[found.feature]}
        return self._new_table(found.curves, columns | undated(len(found.feature), self.times))


@dataclass(frozen=True, eq=False)
class ImageChanges(Changes):
    """What a series of images says of the map. Its modules load late: line data needs no raster library."""

    scenes: Sequence[RegisteredScene]
    rasters: Sequence["Raster"]

    @cached_property
    @serial_blas()
    def survey(self) -> "Survey":
        from ..changes.dates import Date
        from ..changes.survey import survey

        shared, turn, dates = self.inputs.frame.map, self.scenes[0].attitude, []
        for scene, raster in zip(self.scenes, self.rasters, strict=True):
            found, chart, executor = scene.registration, scene.inputs.frame.map, scene.workers.executor
            dates.append(Date(raster, found.warp, found.coverage, chart, shared, executor, turn))
        lines = self.inputs.map_lines
        return survey(dates, replace(lines, segments=turn.upright(lines.segments)))

    @cached_property
    def findings(self) -> Findings:
        from ..changes.presence import pixel_findings

        return pixel_findings(self.survey, self.inputs.map_lines, self.count, self.inputs.frame.scale)

    @cached_property
    def absence(self) -> Absence:
        from ..changes.presence import pixel_absence

        return pixel_absence(self.survey)

    @cached_property
    def losses(self) -> Losses:
        from ..changes.presence import pixel_losses

        return pixel_losses(self.survey, self.inputs.map_lines)

    @cached_property
    @serial_blas()
    def gains(self) -> geopandas.GeoDataFrame:
        from ..changes.gains.from_images import new_lines

        turn = self.scenes[0].attitude
        found = new_lines(self.survey, turn.upright(self.inputs.map_lines.segments))
        columns = found.columns | date_columns(found.when, self.times)
        return self._new_table(replace(found.curves, xy=turn.stored(found.curves.xy)), columns)

    @property
    def times(self) -> pandas.Index:
        return self.survey.times

    def timeline(self) -> pandas.DataFrame:
        from ..changes.presence import timeline_of

        return timeline_of(self.survey, self.inputs.map_lines, self.inputs.map_layer.ids)


def changes_of(scenes: Sequence[Scene]) -> Changes:
    """The changes that the registered ones among some scenes show."""
    registered = [scene for scene in scenes if isinstance(scene, RegisteredScene)]
    if not registered:
        return Changes(scenes[0].inputs)
    first, inputs = registered[0], registered[0].inputs
    if rasters := [scene.inputs.raster for scene in registered if scene.inputs.raster is not None]:
        return ImageChanges(inputs, registered, rasters)
    counts = len(first.data.ids), len(inputs.map_layer)
    sides = first.data.lines, inputs.map_lines, counts
    comparison = Comparison(*sides, first.registration, first.overlaps, first.paired_rows)
    return LineChanges(inputs, comparison, first.data.ids)
