"""Polylines as flat arrays, and the steps that make shared stretches of them identical."""

from dataclasses import dataclass, replace

import numpy as np
import pandas
import shapely

from ..arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Paths:
    """Vertices `xy` (v, 2) with the ascending number of the `path` of each; a feature and width per path."""

    xy: Floats
    path: Ints
    feature: Ints
    width: Floats

    @property
    def edges(self) -> Ints:
        """The vertices that have a successor on their path."""
        return np.flatnonzero(self.path[1:] == self.path[:-1])

    def select(self, vertices: Ints | Mask) -> "Paths":
        """The same paths with only some of their vertices."""
        return replace(self, xy=self.xy[vertices], path=self.path[vertices])


def paths_of(lines: np.ndarray, feature: Ints, width: Floats | None = None) -> Paths:
    """The paths of LineStrings or LinearRings."""
    xy, path = shapely.get_coordinates(lines, return_index=True)
    return Paths(xy, path, feature, np.zeros(len(lines)) if width is None else width)


def joined(parts: list[Paths]) -> Paths:
    """Several sets of paths as one."""
    first = np.cumsum([0] + [len(part.feature) for part in parts])
    return Paths(
        np.concatenate([part.xy for part in parts]),
        np.concatenate([part.path + start for part, start in zip(parts, first, strict=False)]),
        np.concatenate([part.feature for part in parts]),
        np.concatenate([part.width for part in parts]),
    )


def number_points(xy: Floats) -> Ints:
    """A number for each point (n, 2), the same for equal points, in order of first appearance."""
    return pandas.factorize(np.ascontiguousarray(xy).view(complex)[:, 0])[0]


def number_edges(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """A number for each edge between numbered points, whichever way it runs, and the first edge of each."""
    number = pandas.factorize(np.minimum(start, end) << 32 | np.maximum(start, end))[0]
    return number, np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))


def snapped(paths: Paths, distance: float) -> Paths:
    """Give paths that run within `distance` of each other the same vertices there.

    Neighbouring polygons are rarely digitised with the same points: corners differ slightly, and one
    has a vertex in the middle of the other's side.
    """
    if not len(paths.xy) or distance <= 0:
        return paths
    # Sorted points make the outcome independent of the order of the features.
    points, point = np.unique(np.ascontiguousarray(paths.xy).view(complex)[:, 0], return_inverse=True)
    xy = points.view(float).reshape(-1, 2)
    number = _leaders(xy, distance)[point]
    edges = paths.edges
    same = number_edges(number[edges], number[edges + 1])[0]
    loose = edges[np.bincount(same)[same] == 1]  # an edge that two paths have is settled
    ends = xy[np.unique(number[np.concatenate([loose, loose + 1])])]
    return _with_points_on_edges(replace(paths, xy=xy[number]), loose, ends, distance)


def _leaders(xy: Floats, distance: float) -> Ints:
    """For each point, the first one near it, unless that follows another itself: clusters cannot chain."""
    from scipy.spatial import KDTree

    first, second = KDTree(xy, balanced_tree=False).query_pairs(distance, output_type="ndarray").T
    leader = np.arange(len(xy))
    np.minimum.at(leader, second, first)
    return np.where(leader[leader] == leader, leader, np.arange(len(xy)))


def _with_points_on_edges(paths: Paths, edges: Ints, points: Floats, distance: float) -> Paths:
    """The paths with each of the points as a new vertex in those of the edges that pass close to it."""
    start, end = paths.xy[edges], paths.xy[edges + 1]
    boxes = shapely.box(*(np.minimum(start, end) - distance).T, *(np.maximum(start, end) + distance).T)
    edge, point = shapely.STRtree(shapely.points(points)).query(boxes)
    step, offset = (end - start)[edge], points[point] - start[edge]
    square = np.einsum("ij,ij->i", step, step)
    along, across = np.einsum("ij,ij->i", step, offset), step[:, 0] * offset[:, 1] - step[:, 1] * offset[:, 0]
    on = (along > 0) & (along < square) & (across**2 <= distance**2 * square)
    before = np.concatenate([np.arange(len(paths.xy)), edges[edge[on]]])
    order = np.lexsort((np.concatenate([np.zeros(len(paths.xy)), along[on]]), before))
    return replace(
        paths, xy=np.concatenate([paths.xy, points[point[on]]])[order], path=paths.path[before[order]]
    )


def corners(paths: Paths, number: Ints, tolerance: float) -> Mask:
    """The vertices that remain when paths are simplified, given each vertex's `number_points`.

    Ends and junctions stay, and a point that one path keeps is kept by all, so shared stretches stay shared.
    """
    is_end = (np.diff(paths.path, prepend=-1) != 0) | (np.diff(paths.path, append=-1) != 0)
    if is_end.all():
        return is_end
    edges = paths.edges
    edges = edges[number[edges] != number[edges + 1]]
    distinct = edges[number_edges(number[edges], number[edges + 1])[1]]
    kept = np.bincount(np.concatenate([number[distinct], number[distinct + 1]]), minlength=len(number)) != 2
    kept[number[is_end]] = True
    # An arc runs from one kept vertex to the next. GEOS carries each vertex's number along as its height.
    opens = kept[number[edges]] | (np.diff(paths.path[edges], prepend=-1) != 0)
    arc = np.cumsum(opens) - 1
    last = np.flatnonzero(np.diff(arc, append=-1))
    vertex, arc = np.insert(edges, last + 1, edges[last] + 1), np.insert(arc, last + 1, arc[last])
    if len(vertex):
        arcs = shapely.linestrings(np.column_stack([paths.xy[vertex], number[vertex]]), indices=arc)
        simple = shapely.simplify(arcs, tolerance, preserve_topology=False)
        kept[shapely.get_coordinates(simple, include_z=True)[:, 2].astype(int)] = True
    return kept[number]
