"""The lines that the data shows and the map lacks."""

from collections.abc import Sequence

import geopandas
import numpy as np
import pandas
import shapely
from scipy.special import expit, logit

from ..arrays import Floats
from ..maps.placement import Placement
from ..relations.alongside import parts_alongside
from ..segments.geometry import lengths, middles, points_along
from ..segments.grid import grid_of
from .footprint import in_data
from .intervals import Intervals
from .unmapped import SHORTEST, Unmapped, tolerance_of, unmapped_lines

LISTED = 0.35
"""The least probability of a line in the layer."""

# How the odds of a line change when another image of its ground shows it too, or does not.
_SEEN_AGAIN, _NOT_AGAIN = np.log(20), np.log(0.45)


def new_lines(scenes: Sequence[Placement]) -> geopandas.GeoDataFrame:
    """The lines of the registered scenes that are probably real and not on the map, in its coordinates."""
    registered = [scene for scene in scenes if scene.registration.verdict == "registered"]
    inputs = (registered or scenes)[0].inputs
    registered = [scene for scene in registered if len(scene.data.rows)]
    if not registered:
        columns = {"probability": np.zeros(0), "length": np.zeros(0)}
        return geopandas.GeoDataFrame(columns, geometry=[], crs=inputs.map_layer.crs)
    found = [unmapped_lines(scene) for scene in registered]
    lines = found[0] if len(found) == 1 else _pooled(found, registered)
    listed = lines.table["probability"].to_numpy() >= LISTED
    kept = listed[lines.row]
    shapes = shapely.linestrings(registered[0].inputs.frame.work_to_map(lines.segments[kept]))
    if len(shapes) > listed.sum():
        row = (listed.cumsum() - 1)[lines.row[kept]]
        shapes = shapely.line_merge(shapely.multilinestrings(shapes, indices=row))
    table = lines.table[listed].reset_index(drop=True)
    return geopandas.GeoDataFrame(table, geometry=shapes, crs=inputs.map_layer.crs)


def _pooled(found: list[Unmapped], scenes: list[Placement]) -> Unmapped:
    """Several images' lines, each a single segment, once each and in the first one's work coordinates."""
    frame, tolerance = scenes[0].inputs.frame, tolerance_of(scenes[0])
    shown = [
        frame.map_to_work(scene.inputs.frame.work_to_map(lines.segments))
        for lines, scene in zip(found, scenes, strict=True)
    ]
    segments, tables = np.empty((0, 2, 2)), []
    for own, lines in zip(shown, found, strict=True):
        rest = _covered(own, segments, tolerance).gaps(len(own))
        rest = rest[rest.size * lengths(own)[rest.line] > SHORTEST * tolerance]
        segments = np.concatenate([segments, points_along(own[rest.line], rest.shares)])
        table = lines.table.iloc[lines.row[rest.line]]
        tables.append(table.assign(length=table["length"] * rest.size))
    table = pandas.concat(tables, ignore_index=True)

    images, observers = np.zeros(len(segments), int), np.zeros(len(segments), int)
    for own, scene in zip(shown, scenes, strict=True):
        shows = _covered(segments, own, tolerance).merged().total(len(segments)) > 0.5
        images += shows
        observers += shows | in_data(
            scene.inputs.frame.map_to_work(frame.work_to_map(middles(segments))), scene
        )
    odds = logit(table["probability"]) + (images - 1) * _SEEN_AGAIN + (observers - images) * _NOT_AGAIN
    return Unmapped(segments, np.arange(len(segments)), table.assign(probability=expit(odds), images=images))


def _covered(segments: Floats, others: Floats, tolerance: float) -> Intervals:
    if not len(others):
        return Intervals.none()
    row, _, shares = parts_alongside(segments, grid_of(others), tolerance)
    return Intervals(row, *shares.T)
