"""A register's features as lines in a metric plane, on which findings and decisions are placed."""

from dataclasses import dataclass
from functools import cached_property

import geopandas
import numpy as np
import pandas
import shapely

from ...arrays import Floats, Ints, Mask
from ...io.frame import Chart, vector_chart
from ...io.text import id_texts
from ...segments.linework import Tracing, trace
from .chainage import Chainage, Spans, collected

# The share of the tolerance by which a stretch may stray from the feature that it was cut from. It is a
# judgement: of Sentinel-1's 15 m, it admits the 3 m of simplifying and leaves out a lane's other hedge.
ON_THE_LINE = 0.4


@dataclass(frozen=True, eq=False)
class Register:
    """The features of `frame`, named by `ids`.

    Lines within `tolerance` of each other are the same line. That is in metres, or without a CRS in the
    map's own unit. `tracing` says which polygons stand for their centre lines.
    """

    frame: geopandas.GeoDataFrame
    ids: pandas.Index
    tolerance: float
    tracing: Tracing
    chart: Chart

    @classmethod
    def of(
        cls, frame: geopandas.GeoDataFrame, ids: pandas.Index, tolerance: float, tracing: Tracing
    ) -> "Register":
        corners = frame.geometry.bounds.dropna().to_numpy().reshape(-1, 2)
        return cls(frame, ids, tolerance, tracing, vector_chart(corners, frame.crs and frame.crs.srs))

    @property
    def geometry(self) -> np.ndarray:
        return np.asarray(self.frame.geometry.array)

    @cached_property
    def _traced(self) -> tuple[np.ndarray, Floats]:
        return self._as_lines(self.geometry)

    @property
    def lines(self) -> np.ndarray:
        """Each feature in the plane: a line itself, a polygon as its centre line or its outline."""
        return self._traced[0]

    @property
    def width(self) -> Floats:
        """That of each feature which is a thin polygon, and else 0."""
        return self._traced[1]

    @cached_property
    def is_area(self) -> Mask:
        """Which features are fields, woods or the like, of which the outline was matched."""
        return ~_are_lines(self.geometry) & (self.width == 0) & ~shapely.is_missing(self.lines)

    @cached_property
    def chainage(self) -> Chainage:
        return Chainage.of(self.lines, self.tolerance)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(reversed(id_texts(self.ids)), reversed(range(len(self.ids))), strict=True))

    def rows_of(self, ids: pandas.Series) -> Ints:
        """The first row of each id, or -1. Ids are compared as text, since files do not keep their type."""
        return np.array([self._rows.get(each, -1) for each in id_texts(ids)], int)

    def placed(self, table: pandas.DataFrame) -> np.ndarray:
        """The shapes of a table, which is in the register's CRS, as lines in the plane."""
        return self._as_lines(table["geometry"].to_numpy())[0]

    def on_features(self, shapes: np.ndarray, ids: pandas.Series) -> Spans:
        """Where each shape lies on the feature that is named for it."""
        return self.chainage.along(shapes, ON_THE_LINE * self.tolerance, self.rows_of(ids))

    def to_plane(self, shapes: np.ndarray) -> np.ndarray:
        """Shapes of which the plane cannot hold a vertex become None."""
        moved = shapely.transform(shapes, self.chart.to_work)
        xy, owner = shapely.get_coordinates(moved, return_index=True)
        moved[owner[~np.isfinite(xy).all(axis=1)]] = None
        return moved

    def from_plane(self, shapes: np.ndarray) -> np.ndarray:
        return shapely.transform(shapes, self.chart.from_work)

    def _as_lines(self, shapes: np.ndarray) -> tuple[np.ndarray, Floats]:
        lines, width = self.to_plane(shapes), np.zeros(len(shapes))
        others = np.flatnonzero(~_are_lines(shapes) & ~shapely.is_missing(lines))
        if len(others):
            traced = trace(lines[others], self.tracing)
            pieces = shapely.linestrings(traced.segments[traced.owner_segment])
            lines[others] = shapely.line_merge(collected(pieces, traced.owner_feature, len(others)))
            np.maximum.at(width, others[traced.owner_feature], traced.width[traced.owner_segment])
        return lines, width


def _are_lines(shapes: np.ndarray) -> Mask:
    kind = shapely.GeometryType
    return np.isin(shapely.get_type_id(shapes), [kind.LINESTRING, kind.LINEARRING, kind.MULTILINESTRING])
