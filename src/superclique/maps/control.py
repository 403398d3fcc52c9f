"""What a registration rests on, as layers in the map's coordinates: links, residuals and coverage.

Each is empty unless the match is registered.
"""

from dataclasses import replace
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ..arrays import Floats
from ..segments.geometry import points_along
from ..segments.linework import Linework
from .outcome import Outcome

# Judgements, which change no result.
_INDEXED = 100  # vertices, from which a feature gets an index: a dissolved map would take quadratic time
_CHUNK = 1 << 16  # links whose Shapely objects exist at once


def links_of(result: Outcome) -> geopandas.GeoDataFrame:
    """For each pair, a line from the data to the map, at the middle of the longest stretch that they share.

    It starts where the data was given; or where it is registered, if the inputs shared no frame.
    """
    scene, inputs = result.scene, result.inputs
    overlaps = scene.overlaps[np.flatnonzero(scene.overlaps.claimed)]
    data, model = (_by_part(lines) for lines in (scene.data.lines, inputs.map_lines))
    parts = overlaps.of_owners(data, model)
    ids = {
        "data_id": scene.data.ids[scene.data.lines.owner_feature[parts.data]],
        "map_id": inputs.map_layer.ids[inputs.map_lines.owner_feature[parts.model]],
    }
    longest = pandas.DataFrame(ids | {"row": np.arange(len(parts.data))}).iloc[
        np.argsort(-parts.length, kind="stable")
    ]
    links = result.pairs[["data_id", "map_id", "probability"]].merge(longest.drop_duplicates(list(ids)))
    parts = parts[links["row"].to_numpy()]
    start = _middles(data.segments[data.owner_segment[parts.data]], parts.on_data)
    end = _middles(model.segments[model.owner_segment[parts.model]], parts.on_model)
    if not inputs.frame.shared and result.warp is not None:
        start = result.warp(start)
    start, end = inputs.frame.work_to_map(start), inputs.frame.work_to_map(end)
    if inputs.map_layer.segments is None:  # the segments are simplified, and the features are not
        end = _nearest_on(inputs.map_layer.geometry[inputs.map_lines.owner_feature[parts.model]], end)
    return _lines(result, links[["data_id", "map_id", "probability"]], start, end)


def controls_of(result: Outcome) -> geopandas.GeoDataFrame:
    """For each held-out block, an arrow from where the warp puts it to where its own lines would.

    `dx`, `dy` (east and north, if there is a CRS) and `residual` are in `accuracy.unit`.
    """
    if result.verdict == "registered" and result.warp and (held_out := result.held_out):
        start, residual, rows = result.warp(held_out.position), held_out.residual, held_out.rows
    else:
        start, residual, rows = np.empty((0, 2)), np.empty((0, 2)), np.empty(0, int)
    frame = result.inputs.frame
    dx, dy = frame.ground @ residual.T
    columns = {"dx": dx, "dy": dy, "residual": np.hypot(dx, dy), "measurements": rows}
    return _lines(result, columns, frame.work_to_map(start), frame.work_to_map(start + residual))


def coverage_of(result: Outcome) -> geopandas.GeoDataFrame:
    """Square blocks of the map, whether the registration `holds` in each, and its `error` there."""
    coverage, frame = result.covered, result.inputs.frame
    if coverage is not None:
        corners, holds, error = coverage.blocks.corners, coverage.holds.ravel(), coverage.error.ravel()
    else:
        corners, holds, error = np.empty((0, 4, 2)), np.empty(0, bool), np.empty(0)
    squares = shapely.polygons(frame.work_to_map(corners))
    columns = {"holds": holds, "error": np.where(holds, error * frame.scale, np.nan)}
    return geopandas.GeoDataFrame(columns, geometry=squares, crs=frame.map.crs)


def _by_part(lines: Linework) -> Linework:
    """The linework with each row of its owners as a feature, whose shares are those of its segment."""
    return replace(lines, owner_feature=np.arange(len(lines.owner_feature)), owner_span=lines.owner_part)


def _middles(segments: Floats, shares: Floats) -> Floats:
    return points_along(segments, shares.mean(axis=1, keepdims=True))[:, 0]


def _nearest_on(shapes: np.ndarray, xy: Floats) -> Floats:
    shapely.prepare(shapes[shapely.get_num_coordinates(shapes) > _INDEXED])

    def nearest(start: int, stop: int) -> Floats:
        return shapely.get_coordinates(
            shapely.shortest_line(shapes[start:stop], shapely.points(xy[start:stop]))
        )

    # In turn, since an index of GEOS must not be shared between threads.
    return np.concatenate([nearest(start, start + _CHUNK)[::2] for start in range(0, len(xy) + 1, _CHUNK)])


def _lines(result: Outcome, columns: Any, start: Floats, end: Floats) -> geopandas.GeoDataFrame:
    geometry = shapely.linestrings(np.stack([start, end], axis=1))
    return geopandas.GeoDataFrame(columns, geometry=geometry, crs=result.inputs.frame.map.crs)
