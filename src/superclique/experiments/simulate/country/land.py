"""What lies on the ground: hedges, roads, woods and bare field borders, generated or from real maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ....arrays import Floats, Ints
from ....errors import EmptyInputError
from ....io.crs import reprojected
from ....io.vectors import read_layer
from ....segments.geometry import lengths
from ..damage import Displacement
from ..distortion import draw_distortion
from ..fields import simulate_fields
from ..landscape import CENTRE, CRS, collinear_ends, georeferenced, traced

# Metres, and shares, chosen by eye to resemble the bocage of western France.
WINDING = Displacement(shift=0, warp=6, wavelength=260)
VERTEX_SPACING = 20.0
HEDGED, WOODED, ROADS, ROADSIDE = 0.62, 0.05, 0.09, 0.25  # of borders, of fields, of length, of roads
ROADSIDE_OFFSET = 8.0
STRAIGHT_ON = np.radians(15)  # borders that meet within this angle are one line
UNCUT = 0.55  # the chance that a map's feature runs on through such a junction
LONGEST_BORDER = 400.0  # a real hedge's field is closed by a bare border of at most this length


@dataclass(frozen=True)
class Land:
    """Arrays of shapely geometries in metres: `woods` are polygons, and the others lines."""

    hedges: np.ndarray
    roads: np.ndarray
    woods: np.ndarray
    borders: np.ndarray  # between fields, with no hedge
    crs: Any

    @cached_property
    def fields(self) -> np.ndarray:
        """The polygons that all the lines enclose."""
        lines = np.concatenate([self.hedges, self.roads, self.borders, shapely.boundary(self.woods)])
        return _enclosed(lines)


def linked(pairs: Ints, count: int) -> Ints:
    """A label for each of `count` items, shared by those that (k, 2) pairs link."""
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def generated_land(count: int, seed: int, rng: np.random.Generator) -> Land:
    """Farmland with `count` borders between junctions."""
    segments = georeferenced(simulate_fields(count, seed=seed))
    joints = np.unique(np.sort(collinear_ends(segments, STRAIGHT_ON) // 2), axis=0)

    # Roads take the longest of the lines that run straight on.
    through = linked(joints, len(segments))
    length = np.bincount(through, lengths(segments))
    longest = np.argsort(-length)
    is_road = np.isin(through, longest[np.cumsum(length[longest]) <= ROADS * length.sum()])

    fields = _enclosed(shapely.linestrings(segments))
    woods = fields[rng.random(len(fields)) < WOODED]
    by_wood = shapely.dwithin(shapely.multipolygons(woods), shapely.points(segments.mean(axis=1)), 1.0)
    feature = linked(joints[(rng.random(len(joints)) < UNCUT) & ~by_wood[joints].any(axis=1)], len(segments))
    draw = rng.random(len(segments))[feature]
    hedges = _merged(segments, feature, (draw < HEDGED) & ~is_road & ~by_wood)
    borders = _merged(segments, feature, (draw >= HEDGED) & ~is_road & ~by_wood)
    roadside = _merged(segments, feature, (draw < ROADSIDE) & is_road & ~by_wood)
    roadside = shapely.offset_curve(roadside, rng.choice([-1, 1], len(roadside)) * ROADSIDE_OFFSET)

    bend = draw_distortion(WINDING, CENTRE, rng).to_data
    layers = np.concatenate([hedges, _single(roadside)]), _merged(segments, through, is_road), woods, borders
    hedges, roads, woods, borders = (
        shapely.transform(shapely.segmentize(layer, VERTEX_SPACING), bend) for layer in layers
    )
    return Land(hedges, roads, woods, borders, CRS)


def real_land(hedges: Any, roads: Any, woods: Any) -> Land:
    """The land of the user's own layers. Bare borders carry each hedge on, so that it bounds a field."""
    segments, crs = traced(hedges)
    lines = _single(shapely.line_merge(shapely.multilinestrings(shapely.linestrings(segments))))
    road_lines, wood_areas = _parts(roads, crs, "LineString"), _parts(woods, crs, "Polygon")
    others = np.concatenate([lines, road_lines, shapely.boundary(wood_areas)])
    return Land(lines, road_lines, wood_areas, _carried_on(lines, others), crs)


def _parts(source: Any, crs: Any, kind: str) -> np.ndarray:
    """The single geometries of one kind in a file or a GeoDataFrame, in `crs`."""
    if source is None:
        return np.empty(0, object)
    try:
        shapes = read_layer(source).frame.geometry
    except EmptyInputError:  # a place may have no woods
        return np.empty(0, object)
    parts = (reprojected(shapes, crs) if crs and shapes.crs else shapes).force_2d().explode()
    return parts[parts.geom_type == kind].to_numpy()


def _carried_on(hedges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Straight lines from the hedges' ends to just beyond the first of `others` that they cross."""
    ends = np.concatenate([hedges, shapely.reverse(hedges)])
    tip, inner = (shapely.get_coordinates(shapely.line_interpolate_point(ends, at)) for at in (0, 30))
    ahead = (tip - inner) / np.maximum(np.hypot(*(tip - inner).T), 1e-9)[:, None]
    rays = shapely.linestrings(np.stack([tip + 0.01 * ahead, tip + LONGEST_BORDER * ahead], axis=1))
    ray, other = shapely.STRtree(others).query(rays, "intersects")
    reach = np.full(len(rays), np.inf)
    np.fmin.at(reach, ray, shapely.distance(shapely.points(tip[ray]), rays[ray] & others[other]))
    hit = np.isfinite(reach)
    return shapely.linestrings(np.stack([tip[hit], tip[hit] + (reach[hit, None] + 0.01) * ahead[hit]], 1))


def _merged(segments: Floats, group: Ints, chosen: np.ndarray) -> np.ndarray:
    """The chosen segments of each group as one LineString."""
    rows = np.flatnonzero(chosen)[np.argsort(group[chosen], kind="stable")]
    if not len(rows):
        return np.empty(0, object)
    label = np.unique(group[rows], return_inverse=True)[1]
    return _single(
        shapely.line_merge(shapely.multilinestrings(shapely.linestrings(segments[rows]), indices=label))
    )


def _single(geometry: Any) -> np.ndarray:
    parts = shapely.get_parts(geometry)
    return parts[shapely.length(parts) > 0]


def _enclosed(lines: np.ndarray) -> np.ndarray:
    noded = shapely.union_all(lines, grid_size=0.01)
    return shapely.get_parts(shapely.polygonize(shapely.get_parts(noded)))
