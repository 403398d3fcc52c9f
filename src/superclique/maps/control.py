"""What a registration rests on, as layers in the map's coordinates: links, residuals and coverage.

Each is empty unless the match is registered.
"""

from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ..arrays import Floats
from ..segments.geometry import points_along
from ..segments.linework import Linework
from .outcome import Outcome


def links_of(result: Outcome) -> geopandas.GeoDataFrame:
    """For each pair, a line from the data to the map, at the middle of the longest stretch that they share.

    It starts where the data was given; or where it is registered, if the inputs shared no frame.
    """
    placement, inputs, overlaps = result.placement, result.inputs, result.placement.overlaps
    row = np.flatnonzero(overlaps.claimed)
    row = row[np.argsort(-overlaps.length[row], kind="stable")]
    stretches = (
        pandas.DataFrame({"row": row, "data": overlaps.data[row], "map": overlaps.model[row]})
        .merge(_owners(placement.data_lines, "data", placement.data_ids))
        .merge(_owners(inputs.map_lines, "map", inputs.map_layer.ids))
        .drop_duplicates(["data_id", "map_id"])
    )
    links = result.pairs[["data_id", "map_id", "probability"]].merge(stretches)
    start = _middles(result.segments[links["data"]], overlaps.on_data[links["row"]])
    end = _middles(inputs.map_lines.segments[links["map"]], overlaps.on_model[links["row"]])
    if not inputs.frame.shared and result.warp is not None:
        start = result.warp(start)
    return _lines(result, links[["data_id", "map_id", "probability"]], start, end)


def controls_of(result: Outcome) -> geopandas.GeoDataFrame:
    """For each held-out block, an arrow from where the warp puts it to where its own lines would.

    `dx`, `dy` (east and north, if there is a CRS) and `residual` are in `accuracy.unit`.
    """
    if result.verdict == "registered" and result.warp and (held_out := result.held_out):
        start, residual, rows = result.warp(held_out.position), held_out.residual, held_out.rows
    else:
        start, residual, rows = np.empty((0, 2)), np.empty((0, 2)), np.empty(0, int)
    dx, dy = result.inputs.frame.ground @ residual.T
    columns = {"dx": dx, "dy": dy, "residual": np.hypot(dx, dy), "measurements": rows}
    return _lines(result, columns, start, start + residual)


def coverage_of(result: Outcome) -> geopandas.GeoDataFrame:
    """Square blocks of the map, whether the registration `holds` in each, and its `error` there."""
    coverage, frame = result.covered, result.inputs.frame
    corners, holds, error = np.empty((0, 4, 2)), np.empty(0, bool), np.empty(0)
    if coverage is not None:
        corners, holds, error = coverage.blocks.corners, coverage.holds.ravel(), coverage.error.ravel()
    squares = shapely.polygons(frame.work_to_map(corners))
    columns = {"holds": holds, "error": np.where(holds, error * frame.scale, np.nan)}
    return geopandas.GeoDataFrame(columns, geometry=squares, crs=frame.map.crs)


def _owners(lines: Linework, side: str, ids: pandas.Index) -> pandas.DataFrame:
    return pandas.DataFrame({side: lines.owner_segment, f"{side}_id": ids[lines.owner_feature]})


def _middles(segments: Floats, shares: Floats) -> Floats:
    return points_along(segments, shares.mean(axis=1, keepdims=True))[:, 0]


def _lines(result: Outcome, columns: Any, start: Floats, end: Floats) -> geopandas.GeoDataFrame:
    frame = result.inputs.frame
    geometry = shapely.linestrings(frame.work_to_map(np.stack([start, end], axis=1)))
    return geopandas.GeoDataFrame(columns, geometry=geometry, crs=frame.map.crs)
