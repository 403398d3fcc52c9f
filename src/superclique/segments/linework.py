"""From the features of a real map to straight segments that know which features they belong to."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely import GeometryType

from ..arrays import Floats, Ints, Mask
from ..errors import LimitError
from .centre_lines import breadth, centre_lines
from .paths import Paths, corners, joined, number_edges, number_points, paths_of, snapped

POLYGONS = ("auto", "outline", "centre")

MAX_VERTICES = 30_000_000
"""The most vertices of the features that take part in a match."""
MAX_COINCIDENT = 100
"""The most features that may share one segment. Each of them pairs with each on the other side."""

_SNAP = 0.25  # of the tolerance: borders closer than this are one border
_THIN = 4.0  # a thin polygon is at least so many times as long as wide
_THIN_IN_ANY_UNIT = 10.0
_SLIVER = 1e-6  # of its length: a polygon narrower than this has no inside to find the middle of


@dataclass(frozen=True, eq=False)
class Linework:
    """Straight `segments` (n, 2, 2) in work coordinates, each stretch of ground once.

    `width` (n,) is that of the thin polygon whose centre line a segment is, and else 0. Owner row k says
    that segment `owner_segment[k]` (ascending) is part of the feature in row `owner_feature[k]` of its layer.
    `owner_span[k]` holds the shares of the feature's length at the segment's first and second end, so it
    descends where the feature runs the other way. A feature may have no segments at all.
    """

    segments: Floats
    width: Floats
    owner_segment: Ints
    owner_feature: Ints
    owner_span: Floats

    def __len__(self) -> int:
        return len(self.segments)

    def first_feature(self, segment: Ints) -> Ints:
        """The first of the features that each of these segments belongs to."""
        return self.owner_feature[np.searchsorted(self.owner_segment, segment)]


@dataclass(frozen=True)
class Tracing:
    """How features become segments. Lengths are in work units, and None where those mean nothing.

    Segments stray at most `tolerance` from a winding line. With `polygons="auto"`, thin polygons up to
    `widest` across become centre lines, and others their outlines.
    """

    tolerance: float | None = None
    widest: float | None = None
    polygons: str = "auto"


def plain_linework(segments: Floats) -> Linework:
    """Segments as they are, each a feature of its own."""
    rows = np.arange(len(segments))
    return Linework(segments, np.zeros(len(rows)), rows, rows, np.tile([0.0, 1.0], (len(rows), 1)))


def trace(
    geometry: np.ndarray, tracing: Tracing = Tracing(), to_work: Callable[[Floats], Floats] = np.asarray
) -> Linework:
    """The linework of shapely geometries. Points, empty shapes and those that `to_work` loses give none."""
    if (vertices := shapely.get_num_coordinates(geometry).sum()) > MAX_VERTICES:
        raise LimitError(f"The features have {vertices:,} vertices; the limit is {MAX_VERTICES:,}.")
    parts, feature, is_area = _simple_parts(geometry, np.arange(len(geometry)))
    paths = paths_of(parts[~is_area], feature[~is_area])
    paths = replace(paths, xy=to_work(paths.xy))
    if not np.isfinite(paths.xy).all():
        paths = paths.select(~np.isin(paths.path, paths.path[~np.isfinite(paths.xy).all(axis=1)]))
    if not is_area.any():
        return _straightened(paths, _tolerance(tracing, paths))
    lines, outlines = _paths_of_areas(parts[is_area], feature[is_area], tracing, to_work)
    tolerance = _tolerance(tracing, joined([paths, lines, outlines]))
    return _straightened(joined([paths, lines, snapped(outlines, _SNAP * tolerance)]), tolerance)


def _simple_parts(geometry: np.ndarray, feature: Ints) -> tuple[np.ndarray, Ints, Mask]:
    """The single lines and polygons in geometries, the feature of each, and which are polygons."""
    kind = shapely.get_type_id(geometry)
    while (kind >= GeometryType.MULTIPOINT).any():
        geometry, parent = shapely.get_parts(geometry, return_index=True)
        feature, kind = feature[parent], shapely.get_type_id(geometry)
    keep = kind > GeometryType.POINT
    return geometry[keep], feature[keep], kind[keep] == GeometryType.POLYGON


def _paths_of_areas(
    polygons: np.ndarray, feature: Ints, tracing: Tracing, to_work: Callable[[Floats], Floats]
) -> tuple[Paths, Paths]:
    """The centre lines of the thin polygons, and the outlines of the others."""
    xy, owner = shapely.get_coordinates(polygons, return_index=True)
    xy = to_work(xy)
    is_lost = np.bincount(owner, ~np.isfinite(xy).all(axis=1), len(polygons)) > 0
    polygons = shapely.set_coordinates(shapely.force_2d(polygons[~is_lost]), xy[~is_lost[owner]])
    feature = feature[~is_lost]
    broken = ~shapely.is_valid(polygons)
    polygons[broken] = shapely.make_valid(polygons[broken])
    parts, feature, is_area = _simple_parts(polygons, feature)
    collapsed = paths_of(parts[~is_area], feature[~is_area])
    polygons, feature = parts[is_area], feature[is_area]

    width, length = breadth(polygons)
    thin = _are_thin(polygons, width, length, tracing) & (width > _SLIVER * length)
    rings, parent = shapely.get_rings(polygons[~thin], return_index=True)
    outlines = paths_of(rings, feature[~thin][parent])
    if not thin.any():
        return collapsed, outlines
    axes, parent = centre_lines(polygons[thin], width[thin])
    return joined([collapsed, paths_of(axes, feature[thin][parent], width[thin][parent])]), outlines


def _are_thin(polygons: np.ndarray, width: Floats, length: Floats, tracing: Tracing) -> Mask:
    if tracing.polygons != "auto" or not len(polygons):
        return np.full(len(polygons), tracing.polygons == "centre")
    if tracing.widest is None:
        narrow, thin = width <= 2 * np.median(width), length >= _THIN_IN_ANY_UNIT * width
    else:
        narrow = width <= tracing.widest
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


def _tolerance(tracing: Tracing, paths: Paths) -> float:
    """The given tolerance, or one that is small beside both the typical line and the typical step."""
    if tracing.tolerance is not None:
        return tracing.tolerance
    edges = paths.edges
    if not len(edges):
        return 0.0
    steps = np.linalg.norm(paths.xy[edges + 1] - paths.xy[edges], axis=1)
    return float(min(np.median(np.bincount(paths.path[edges], steps)) / 100, np.median(steps) / 2))


def _straightened(paths: Paths, tolerance: float) -> Linework:
    number = number_points(paths.xy)
    kept = corners(paths, number, tolerance)
    if not kept.all():
        paths, number = paths.select(kept), number[kept]
    edges = paths.edges
    edges = edges[number[edges] != number[edges + 1]]
    edges = edges[np.argsort(paths.feature[paths.path[edges]], kind="stable")]
    segment, first = number_edges(number[edges], number[edges + 1])
    check_coincidence(np.bincount(segment))
    ends = paths.xy.take(edges[:, None] + np.arange(2), axis=0)
    feature = paths.feature[paths.path[edges]]
    span = _spans(ends, feature)
    backwards = np.flatnonzero(number[edges] != number[edges[first[segment]]])
    span[backwards] = span[backwards, ::-1]
    order = np.argsort(segment, kind="stable")
    width = paths.width[paths.path[edges[first]]]
    return Linework(ends.take(first, axis=0), width, segment[order], feature[order], span.take(order, axis=0))


def _spans(segments: Floats, feature: Ints) -> Floats:
    """The shares of its feature's length at both ends of each segment; a feature's segments are in order."""
    length = np.hypot(*(segments[:, 1] - segments[:, 0]).T)
    share = length / np.bincount(feature, length)[feature]
    # Each feature's shares add up to one, so the running sum counts the features before it.
    end = np.cumsum(share) - (np.cumsum(np.diff(feature, prepend=-1) != 0) - 1)
    return np.clip(np.column_stack([end - share, end]), 0, 1)


def check_coincidence(copies: Ints) -> None:
    """Refuse lines of which too many lie on one segment, given that number for each segment."""
    if (most := copies.max(initial=0)) > MAX_COINCIDENT:
        raise LimitError(
            f"{most:,} lines coincide; the limit is {MAX_COINCIDENT}. Remove the duplicate geometries."
        )
