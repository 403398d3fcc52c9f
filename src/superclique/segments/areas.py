"""Polygons as lines: thin ones by their centre lines, and the others by their outlines."""

from collections.abc import Callable

import numpy as np
import shapely
from shapely import GeometryType

from ..arrays import Floats, Ints, Mask
from .centre_lines import breadth, centre_lines
from .geometry import thinned
from .paths import Paths, joined, paths_of

# Judgements, unless a source is given.
_THIN = 4.0  # a thin polygon is at least so many times as long as wide
_THIN_IN_ANY_UNIT = 10.0  # the same, where no width can be judged
_SLIVER = 1e-6  # of its length: a polygon narrower than this has no inside to find the middle of
_EXACT = 1e-9  # of a ring's length: the rounding of its coordinates
_TANGLED = 2.0  # times the length of its hull; a shorter ring crosses itself too seldom to cost anything
_SAMPLED_SIDES = 32  # whose crossings are counted


def simple_parts(geometry: np.ndarray, feature: Ints) -> tuple[np.ndarray, Ints, Mask]:
    """The single lines and polygons in geometries, the feature of each, and which are polygons."""
    kind = shapely.get_type_id(geometry)
    while (kind >= GeometryType.MULTIPOINT).any():
        geometry, parent = shapely.get_parts(geometry, return_index=True)
        feature, kind = feature[parent], shapely.get_type_id(geometry)
    keep = kind > GeometryType.POINT
    return geometry[keep], feature[keep], kind[keep] == GeometryType.POLYGON


def paths_of_areas(
    polygons: np.ndarray, feature: Ints, rule: str, widest: float | None, to_work: Callable[[Floats], Floats]
) -> tuple[Paths, Paths]:
    """The centre lines of the thin polygons, and the outlines of the others.

    `rule` and `widest` are those of `Tracing`.
    """
    xy, owner = shapely.get_coordinates(polygons, return_index=True)
    xy = to_work(xy)
    is_lost = np.bincount(owner, ~np.isfinite(xy).all(axis=1), len(polygons)) > 0
    polygons = shapely.set_coordinates(shapely.force_2d(polygons[~is_lost]), xy[~is_lost[owner]])
    feature = feature[~is_lost]
    broken = np.flatnonzero(~shapely.is_valid(polygons))
    scrambled = _are_scrambled(polygons[broken])
    polygons[broken[scrambled]] = shapely.boundary(polygons[broken[scrambled]])
    polygons[broken[~scrambled]] = shapely.make_valid(polygons[broken[~scrambled]])
    parts, feature, is_area = simple_parts(polygons, feature)
    collapsed = paths_of(parts[~is_area], feature[~is_area])
    # Simplifying and triangulating would depend on where a ring starts, and on which way it runs.
    polygons, feature = shapely.normalize(parts[is_area]), feature[is_area]

    width, length = breadth(polygons)
    thin = _are_thin(polygons, width, length, rule, widest) & (width > _SLIVER * length)
    rings, parent = shapely.get_rings(polygons[~thin], return_index=True)
    # Vertices amid straight sides would take part in snapping, and so move the corners.
    rings = shapely.simplify(rings, _EXACT * shapely.length(rings), preserve_topology=False)
    outlines = paths_of(rings, feature[~thin][parent])
    if not thin.any():
        return collapsed, outlines
    axes, parent = centre_lines(polygons[thin], width[thin])
    return joined([collapsed, paths_of(axes, feature[thin][parent], width[thin][parent])]), outlines


def _are_scrambled(polygons: np.ndarray) -> Mask:
    """Whether the sides of invalid polygons cross more often than they meet, so that they bound nothing.

    Mending one would make a polygon of each of its shreds, whose number is the square of the sides'.
    """
    scrambled = shapely.length(polygons) > _TANGLED * shapely.length(shapely.convex_hull(polygons))
    for k in np.flatnonzero(scrambled):
        xy = shapely.get_coordinates(polygons[k].exterior)
        sides = shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1))
        some = thinned(sides, _SAMPLED_SIDES)
        scrambled[k] = shapely.STRtree(sides).query(some, "crosses").shape[1] > 2 * len(some)
    return scrambled


def _are_thin(polygons: np.ndarray, width: Floats, length: Floats, rule: str, widest: float | None) -> Mask:
    if rule != "auto" or not len(polygons):
        return np.full(len(polygons), rule == "centre")
    if widest is None:
        narrow, thin = width <= 2 * np.median(width), length >= _THIN_IN_ANY_UNIT * width
    else:
        narrow = width <= widest
        thin = narrow & (length >= _THIN * width)
    # Among hedges, a short one is a hedge too.
    thin |= narrow & (thin.mean() > 0.5)
    hemmed_in = _are_hemmed_in(polygons[thin], width[thin], polygons)
    # Among strip fields, the outermost is a field too.
    thin[thin] = ~hemmed_in & (2 * hemmed_in.sum() <= len(hemmed_in))
    return thin


def _are_hemmed_in(strips: np.ndarray, width: Floats, polygons: np.ndarray) -> Mask:
    """Whether other polygons line most of each strip's outline: then it is a field, seen by its borders."""
    shares = np.linspace(0, 1, 8, endpoint=False) + 1 / 16
    probes = shapely.line_interpolate_point(
        shapely.get_exterior_ring(strips)[:, None], shares, normalized=True
    )
    reach = (width / 4).repeat(len(shares))
    probe = shapely.STRtree(polygons).query(probes.ravel(), "dwithin", reach)[0]
    is_shared = np.bincount(probe, minlength=probes.size).reshape(probes.shape) > 1
    return is_shared.mean(axis=1) > 0.5
