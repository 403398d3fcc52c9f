"""The geometry of an edit: features with stretches cut out, and new lines joined to the network."""

from typing import Any

import numpy as np
import shapely
from shapely.ops import substring

from ...arrays import Ints, Mask
from .chainage import Spans, collected, line_parts
from .register import ON_THE_LINE, Register

# These are judgements.
_SNAP = 1.5  # tolerances; a line that is found in an image stops about two pixels short of a junction
_BULGE = 2.0  # a gap is cut this many widths to each side, through any tree that widens the hedge


def remains(register: Register, cuts: Spans) -> tuple[Ints, np.ndarray, np.ndarray]:
    """The rows that cuts touch, and what is left of each, or None: in its own CRS, and as lines in the plane.

    Lines keep their vertices and heights. A stub shorter than the tolerance goes with its cut.
    """
    chainage = register.chainage
    rows = np.unique(chainage.owner[chainage.line_of(cuts)])
    whole = chainage.whole[np.isin(chainage.owner, rows)]
    left = whole.minus(cuts, register.tolerance)
    lines = collected(chainage.cut(left), np.searchsorted(rows, left.row), len(rows))

    thin, own = register.width > 0, np.full(len(chainage.lines), None, object)
    drawn = rows[~thin[rows]]
    own[np.isin(chainage.owner, drawn)] = line_parts(register.geometry[drawn])[0]
    plain = left[~thin[left.row]]
    shapes = collected(chainage.cut(plain, own), np.searchsorted(rows, plain.row), len(rows))
    taken = whole[thin[whole.row]].minus(left)
    gaps = collected(chainage.cut(taken), np.searchsorted(rows, taken.row), len(rows))
    for k in np.flatnonzero(thin[rows] & ~shapely.is_missing(lines)):
        shapes[k], lines[k] = _opened(register, rows[k], gaps[k], lines[k])
    return rows, shapes, lines


def _opened(register: Register, row: int, gaps: shapely.Geometry, axis: shapely.Geometry) -> tuple[Any, Any]:
    """A thin polygon without the gaps in its centre line, and what stays of the rest of that, the `axis`."""
    width = register.width[row]
    blade = gaps.buffer(_BULGE * width, cap_style="flat")
    # The centre line branches in a tree. Branches that a gap cuts off from the hedge go with it.
    parts, joined = shapely.get_parts(axis), shapely.get_parts(axis.buffer(width / 100))
    lasting = shapely.union_all(joined[~shapely.contains(blade.buffer(register.tolerance / 2), joined)])
    parts = parts[shapely.intersects(parts, lasting)]
    if not len(parts):
        return None, None
    axis = shapely.multilinestrings(parts)
    blade -= axis.buffer(0.6 * width, cap_style="flat")
    polygon = shapely.make_valid(register.geometry[row], method="structure", keep_collapsed=False)
    pieces = shapely.get_parts(polygon - register.from_plane(blade))
    pieces = pieces[shapely.length(shapely.intersection(register.to_plane(pieces), axis)) > width / 2]
    return shapely.union_all(pieces) if len(pieces) else polygon, axis


def snapped(lines: np.ndarray, network: np.ndarray, tolerance: float) -> np.ndarray:
    """LineStrings whose ends are moved onto the network where it is near, or else onto one another."""
    lines, network, reach = lines.copy(), line_parts(network)[0], _SNAP * tolerance
    free: Mask = np.ones((len(lines), 2), bool)
    for targets in (network, lines):  # the second is changed as it is used, but only at its ends
        tree = shapely.STRtree(targets.copy())
        for k, end in np.argwhere(free):
            line = lines[k] if end else lines[k].reverse()
            tip = shapely.get_point(line, -1)
            near = tree.query(tip, "dwithin", reach)
            near = near[near != k] if targets is lines else near
            if len(near) and (joined := _joined(line, targets[near], tolerance)) is not None:
                lines[k], free[k, end] = joined if end else joined.reverse(), False
    return lines


def _joined(line: shapely.LineString, targets: np.ndarray, tolerance: float) -> shapely.LineString | None:
    """A line that ends on the nearest target, at one of the targets' ends if that is hardly further."""
    tip = shapely.get_point(line, -1)
    feet = shapely.get_point(shapely.shortest_line(targets, tip), 0)
    places = np.r_[shapely.get_point(targets, 0), shapely.get_point(targets, -1), feet]
    distance = shapely.distance(places, tip)
    best = (distance + ON_THE_LINE * tolerance * (np.arange(len(places)) >= 2 * len(targets))).argmin()
    if 2 * distance[best] >= line.length:
        return None
    # The last stretch is given up, so that an overshoot is trimmed and a sidestep is no right angle.
    body = shapely.get_coordinates(
        substring(line, 0, line.length - max(1.5 * distance[best], 1e-3 * tolerance))
    )
    body = body[:-1] if distance[best] < 1e-3 * tolerance else body
    return shapely.linestrings(np.r_[body, shapely.get_coordinates(places[best])])


def with_heights(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Among features that have heights, new ones get those of the nearest vertices: a layer cannot mix."""
    known = shapely.get_coordinates(others[shapely.has_z(others)], include_z=True)
    if not (len(known) and len(shapes)):
        return shapes
    xy = shapely.get_coordinates(shapes)
    nearest = shapely.STRtree(shapely.points(known)).nearest(shapely.points(xy))
    return shapely.set_coordinates(shapely.force_3d(shapes), np.column_stack([xy, known[nearest, 2]]))


def in_own_terms(register: Register, lines: np.ndarray, others: np.ndarray) -> np.ndarray:
    """New lines of the plane, as the register draws its features, which are now `others`.

    Among thin polygons they become polygons of the usual width that overlap no other.
    """
    others = others[~shapely.is_missing(others)]
    tree, thin = shapely.STRtree(others), register.width > 0
    if 2 * thin.sum() > len(register.frame) - register.is_area.sum():
        half = np.median(register.width[thin]) / 2
        shapes = register.from_plane(shapely.buffer(lines, half, cap_style="flat", quad_segs=2))
        fellows = shapely.STRtree(shapes.copy())
        for k, shape in enumerate(shapes):
            earlier = fellows.query(shape)
            taken = shapely.make_valid(np.r_[others[tree.query(shape)], shapes[earlier[earlier < k]]])
            shapes[k] = shape - shapely.union_all(taken) or shape
        return shapes
    # What is straight in the plane is slightly bent in the register's CRS, so ends are put back on its lines.
    shapes = register.from_plane(lines)
    xy, owner = shapely.get_coordinates(shapes, return_index=True)
    ends = np.flatnonzero((np.diff(owner, prepend=-1) != 0) | (np.diff(owner, append=-1) != 0))
    tips = shapely.points(xy[ends])
    if len(others) and len(tips):
        feet = shapely.get_point(shapely.shortest_line(others[tree.nearest(tips)], tips), 0)
        touches = (
            shapely.distance(*register.to_plane(np.r_[feet, tips]).reshape(2, -1)) < register.tolerance / 100
        )
        xy[ends[touches]] = shapely.get_coordinates(feet[touches])
    return shapely.set_coordinates(shapes, xy)
