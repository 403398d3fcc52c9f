"""From a result to the plain arrays that the pictures draw."""

from typing import TYPE_CHECKING

import numpy as np
import shapely

from ..arrays import Floats, Ints
from ..plot.palette import STATUSES
from ..plot.view import MapView
from ..pose.warp import Warp
from ..segments.geometry import bounds
from .lines.starts import through_ties

if TYPE_CHECKING:
    from .result import MatchResult

# A border that several features share takes the first of their statuses in this order.
_PRECEDENCE = ("matched", "review", "missing", "unobserved")
_RIM = 0.03  # around vector data, as a share of its extent


def view_of(result: "MatchResult") -> MapView:
    frame, ties = result.inputs.frame, result.inputs.ties
    start = Warp() if frame.shared else None if ties is None else through_ties(ties)
    warp = result.warp or start or Warp()
    # Rows run downward, as a picture's y does; the y of vector data runs upward.
    flip = np.array([1.0, 1.0 if result.raster else -1.0])

    def from_map(xy: Floats) -> Floats:
        return warp.inverse(xy) * flip

    def as_given(xy: Floats) -> Floats:
        return (start or warp).inverse(warp(xy * flip)) * flip

    is_placed = start is not None or result.warp is not None
    segments, status = result.inputs.map_lines.segments, segment_statuses(result)
    data, (new, new_rows) = result.segments * flip, new_segments(result)
    is_measured = frame.shared or result.verdict == "registered"
    ground = frame.ground if frame.shared else frame.ground @ warp.linear
    north = np.linalg.solve(ground, [0, 1]) * flip
    return MapView(
        verdict=result.verdict,
        box=np.array([(0.0, 0.0), result.raster.shape[::-1]]) if result.raster else _box(data),
        raster=result.raster,
        data=data,
        is_fitted=result.warp is not None,
        lines=from_map(segments) if is_placed else segments[:0],
        status=status if is_placed else status[:0],
        new=from_map(new),
        new_rows=new_rows,
        residuals=_residuals(result, warp) * flip,
        as_given=as_given if start else None,
        unit=frame.unit if is_measured else "px" if result.raster else "m" if frame.data.crs else "units",
        ground=float(np.linalg.norm(ground[:, 0])) if is_measured else 1.0,
        north=north / np.linalg.norm(north) if is_measured and frame.unit == "m" else None,
    )


def segment_statuses(result: "MatchResult") -> Ints:
    """The status of each segment of the map, as an index into `STATUSES`."""
    lines, status = result.inputs.map_lines, result.features["status"]
    codes = np.full(len(lines), STATUSES.index("unobserved"))
    for name in reversed(_PRECEDENCE):
        codes[lines.owner_segment[(status == name).to_numpy()[lines.owner_feature]]] = STATUSES.index(name)
    return codes


def new_segments(result: "MatchResult") -> tuple[Floats, Ints]:
    """The new lines as segments in the map's work coordinates, and the row of `result.new` of each."""
    parts, row = shapely.get_parts(result.new.geometry.array, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    xy, joined = result.inputs.frame.map_to_work(xy), part[:-1] == part[1:]
    return np.stack([xy[:-1], xy[1:]], axis=1)[joined], row[part[1:][joined]]


def _box(segments: Floats) -> Floats:
    low, high = bounds(segments)
    rim = _RIM * (high - low).max()
    return np.array([low - rim, high + rim])


def _residuals(result: "MatchResult", warp: Warp) -> Floats:
    """Each held-out block's place and residual, in the data's plane."""
    if result.verdict != "registered" or (held_out := result.held_out) is None:
        return np.empty((0, 2, 2))
    return np.stack([held_out.position, held_out.residual @ np.linalg.inv(warp.linear).T], axis=1)
