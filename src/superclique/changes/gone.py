"""The table of what is gone, on the map's own lines."""

import geopandas
import numpy as np
import pandas
import shapely
from geopandas.array import from_shapely

from ..arrays import Floats, Ints, ranges, totals
from ..io.frame import Frame
from ..io.vectors import Layer
from ..segments.geometry import lengths, points_along
from ..segments.linework import Linework
from ..segments.paths import paths_of
from .findings import Losses
from .intervals import Intervals
from .stretches import opens

CONFIDENCE = 0.9
"""The probability that a change lies between its `after` and its `by`."""

_LINES = shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING
_TRIFLE = 1e-9  # of a feature's length: rounding


def gone_table(
    losses: Losses, times: pandas.Index, layer: Layer, lines: Linework, frame: Frame
) -> geopandas.GeoDataFrame:
    """A row for each loss, in the order of the map's features. See docs/changes.md."""
    parts = losses.parts
    geometry, is_line = np.empty(len(parts), object), np.zeros(len(parts), bool)
    if layer.segments is None:
        is_line = np.isin(shapely.get_type_id(layer.geometry[parts.line]), _LINES)
    if is_line.any():
        geometry[is_line] = _cut(parts[is_line], *_as_drawn(layer, np.unique(parts.line[is_line]), frame))
    if not is_line.all():
        geometry[~is_line] = _cut(parts[~is_line], *_as_traced(lines, np.unique(parts.line[~is_line]), frame))
    columns = {
        "map_id": layer.ids[parts.line],
        "probability": losses.probability,
        "length": parts.size * lines.feature_lengths(len(layer))[parts.line] * frame.scale,
        "start": parts.start,
        "end": parts.end,
        **date_columns(losses.when, times),
    }
    return geopandas.GeoDataFrame(columns | {"geometry": from_shapely(geometry, layer.crs)})


def date_columns(posterior: Floats, times: pandas.Index) -> dict[str, pandas.Index]:
    """`date`, `after` and `by`, from the posteriors (n, dates) of the first image to show a change.

    The interval grows from the likeliest image towards the likelier side until it holds `CONFIDENCE`.
    """
    rows, likeliest = np.arange(len(posterior)), posterior.argmax(axis=1)
    padded = np.pad(posterior, ((0, 0), (1, 1)), constant_values=-1)
    low, high, held = likeliest.copy(), likeliest.copy(), posterior[rows, likeliest]
    for _ in range(len(times) - 1):
        earlier, later, short = padded[rows, low], padded[rows, high + 2], held < CONFIDENCE
        low, high = low - (short & (earlier > later)), high + (short & (earlier <= later))
        held = held + np.maximum(earlier, later) * short
    places = {"date": likeliest, "after": low - 1, "by": high}
    return {
        name: pandas.Index(times.array.take(np.where(likeliest > 0, each, -1), allow_fill=True))
        for name, each in places.items()
    }


def _as_drawn(layer: Layer, features: Ints, frame: Frame) -> tuple[Floats, Ints, Floats]:
    """The edges of some linear features with all their vertices, each one's feature, and its span of that."""
    simple, owner = shapely.get_parts(layer.geometry[features], return_index=True)
    paths = paths_of(simple, owner)
    edges, owner = paths.xy[paths.edges[:, None] + np.arange(2)], paths.feature[paths.path[paths.edges]]
    length = np.nan_to_num(lengths(frame.map_to_work(edges)), posinf=0)
    share = length / totals(owner, length)[owner]
    end = np.cumsum(share) - owner  # the shares of each feature before it add up to one
    return edges, features[owner], np.column_stack([end - share, end])


def _as_traced(lines: Linework, features: Ints, frame: Frame) -> tuple[Floats, Ints, Floats]:
    """The same for the centre lines and outlines of polygons, which exist only as they were traced."""
    rows = np.flatnonzero(np.isin(lines.owner_feature, features))
    rows = rows[np.lexsort((lines.owner_span[rows].min(axis=1), lines.owner_feature[rows]))]
    edges, span = lines.owned_segments()[rows], lines.owner_span[rows]
    edges = np.where((span[:, 0] > span[:, 1])[:, None, None], edges[:, ::-1], edges)
    return frame.work_to_map(edges), lines.owner_feature[rows], np.sort(span, axis=1)


def _cut(parts: Intervals, edges: Floats, feature: Ints, span: Floats) -> np.ndarray:
    """Each part as a line, from edges in order along their features. It has several pieces if they do."""
    real = span[:, 1] > span[:, 0]
    edges, feature, span = edges[real], feature[real], span[real]
    first = np.searchsorted(2 * feature + span[:, 1], 2 * parts.line + parts.start + _TRIFLE)
    last = np.searchsorted(2 * feature + span[:, 0], 2 * parts.line + parts.end - _TRIFLE)
    part, edge = ranges(first, np.maximum(last - first, 1))
    shares = (parts.shares[part] - span[edge, :1]) / np.diff(span[edge])
    pieces = points_along(edges[edge], shares)
    whole = np.column_stack([shares[:, 0] < _TRIFLE, shares[:, 1] > 1 - _TRIFLE])
    pieces[whole] = edges[edge][whole]
    opening = opens(part) | np.append(True, (pieces[1:, 0] != pieces[:-1, 1]).any(axis=1))
    line, kept = np.cumsum(opening) - 1, np.column_stack([opening, np.ones(len(part), bool)])
    lines, part = shapely.linestrings(pieces[kept], indices=line.repeat(1 + opening)), part[opening]
    geometry, several = lines[opens(part)], np.bincount(part) > 1
    if several.any():
        multiple = shapely.multilinestrings(
            lines[several[part]], indices=(np.cumsum(several) - 1)[part[several[part]]]
        )
        geometry[several] = shapely.line_merge(multiple, directed=True)
    return geometry
