"""Centre lines of thin polygons, as which surveys publish hedges, streams and roads.

The method is the chordal axis: triangulate the polygon, join the middles of the inner edges (chords), and
prune the spurs that every bump of the outline causes.
"""

import numpy as np
import shapely

from ..arrays import Floats, Ints, Mask
from .paths import number_edges, number_points

# Judgements. These four are shares of the polygon's width.
_OUTLINE_TOLERANCE = 0.08
_VERTEX_SPACING = 1.0
_SHORTEST_BRANCH = 1.5
_AXIS_TOLERANCE = 0.15

# Judgements.
_PRUNINGS = 3  # each of which bares new spurs
_STUBBY = 0.55  # of the length of the rectangle around the polygon
_MOST_STEPS = 2000  # along one outline: a sliver has next to no width


def breadth(polygons: np.ndarray) -> tuple[Floats, Floats]:
    """Width and length of the rectangle with each polygon's area and perimeter, or else of a square."""
    area, half = shapely.area(polygons), shapely.length(polygons) / 2
    length = np.maximum((half + np.sqrt(np.maximum(half**2 - 4 * area, 0))) / 2, np.sqrt(area))
    return area / np.maximum(length, np.finfo(float).tiny), length


def centre_lines(polygons: np.ndarray, width: Floats) -> tuple[np.ndarray, Ints]:
    """LineStrings along the middle of valid polygons of about this width, and the polygon of each."""
    outline = shapely.simplify(polygons, _OUTLINE_TOLERANCE * width)
    spacing = np.maximum(_VERTEX_SPACING * width, shapely.length(polygons) / _MOST_STEPS)
    mesh = shapely.constrained_delaunay_triangles(shapely.segmentize(outline, spacing))
    xy, owner = shapely.get_coordinates(mesh, return_index=True)
    links, owner = _chordal_axis(xy.reshape(-1, 4, 2)[:, :3], owner[::4], width)
    axes = _long_axes(polygons)
    # The chordal axis stops short of both ends, which leaves little of it in a stubby polygon.
    length = np.bincount(owner, np.linalg.norm(links[:, 1] - links[:, 0], axis=1), len(polygons))
    is_long = (length > _STUBBY * shapely.length(axes))[owner]
    if is_long.any():
        shapely.multilinestrings(shapely.linestrings(links[is_long]), indices=owner[is_long], out=axes)
    axes = shapely.simplify(shapely.line_merge(axes), _AXIS_TOLERANCE * width, preserve_topology=False)
    return shapely.get_parts(axes, return_index=True)


def _chordal_axis(triangles: Floats, owner: Ints, width: Floats) -> tuple[Floats, Ints]:
    """Segments (k, 2, 2) between neighbouring triangles (t, 3, 2), and the polygon that owns each."""
    corner = np.unique(number_points(triangles.reshape(-1, 2)) << 32 | owner.repeat(3), return_inverse=True)[
        1
    ]
    side = number_edges(corner, np.roll(corner.reshape(-1, 3), -1, axis=1).ravel())[0]
    order = np.argsort(side, kind="stable")
    twice = np.flatnonzero(np.diff(side[order]) == 0)
    chords = np.column_stack([order[twice], order[twice + 1]]) // 3  # the two triangles at each chord
    middles = ((triangles + np.roll(triangles, -1, axis=1)) / 2).reshape(-1, 2)[order[twice]]
    centroids = triangles.mean(axis=1)
    for _ in range(_PRUNINGS):
        centres = _centres(centroids, chords, middles)
        keep = ~_spurs(centres, chords, _SHORTEST_BRANCH * width[owner[chords[:, 0]]])
        chords, middles = chords[keep], middles[keep]
    return _centres(centroids, chords, middles)[chords], owner[chords[:, 0]]


def _centres(centroids: Floats, chords: Ints, middles: Floats) -> Floats:
    """Where the axis passes each triangle: amid the middles of its chords, or its centroid if it has none."""
    count = np.bincount(chords.ravel(), minlength=len(centroids))[:, None]
    total = np.column_stack(
        [np.bincount(chords.ravel(), axis.repeat(2), len(centroids)) for axis in middles.T]
    )
    return np.where(count > 0, total / np.maximum(count, 1), centroids)


def _spurs(centres: Floats, chords: Ints, shortest: Floats) -> Mask:
    """The chords on short branches from a junction to a dead end. Of a fork of such, the longest stays."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    degree = np.bincount(chords.ravel(), minlength=len(centres))[chords]
    chord, end = np.nonzero(degree < 3)
    size = len(chords) + len(centres)
    joins = coo_array((np.ones(len(chord)), (chord, len(chords) + chords[chord, end])), (size, size))
    branch = connected_components(joins, directed=False)[1][: len(chords)]
    length = np.bincount(branch, np.linalg.norm(centres[chords[:, 0]] - centres[chords[:, 1]], axis=1))[
        branch
    ]
    is_dead_end = np.bincount(branch, (degree == 1).any(axis=1))[branch] > 0
    root, end = np.nonzero((degree == 3) & (is_dead_end & (length < shortest))[:, None])
    junction = chords[root, end]
    order = np.lexsort((length[root], junction))
    is_longest_of_fork = (np.diff(junction[order], append=-1) != 0) & (
        np.diff(junction[order], prepend=-1) == 0
    )
    return np.isin(branch, branch[root[order[~is_longest_of_fork]]])


def _long_axes(polygons: np.ndarray) -> np.ndarray:
    """The line along the middle of the smallest rectangle around each polygon."""
    rings = shapely.get_exterior_ring(shapely.oriented_envelope(polygons))
    a, b, c, d = (shapely.get_coordinates(shapely.get_point(rings, k)) for k in range(4))
    is_long = np.linalg.norm(b - a, axis=1) > np.linalg.norm(c - b, axis=1)
    ends = np.where(is_long[:, None, None], np.stack([a + d, b + c], 1), np.stack([a + b, d + c], 1))
    return shapely.linestrings(ends / 2)
