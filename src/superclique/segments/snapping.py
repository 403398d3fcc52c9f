"""Give paths the same vertices wherever they touch or run together."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined
from .geometry import lengths
from .grid import MOST_CROWDED, SegmentGrid, crowding, grid_of, near, scratch
from .paths import Paths, number_points


def snapped(paths: Paths, distance: float) -> Paths:
    """Unite vertices within `distance` of each other, and put those that near an edge into the edge.

    A line may end on the middle of another, and neighbouring polygons are rarely digitised with the same
    points: corners differ slightly, and one has a vertex in the middle of the other's side.
    """
    if not len(paths.edges) or distance <= 0:
        return paths
    point, edge = _touches(paths, distance)
    point, other = np.tile(point, 2), np.concatenate([edge, edge + 1])
    close = np.hypot(*(paths.xy[point] - paths.xy[other]).T) <= distance
    if close.any():
        paths = replace(paths, xy=_united(paths.xy, point[close], other[close]))
        point, edge = _touches(paths, distance)
    else:
        point = point[: len(edge)]
    return _with_points_in_edges(paths, point, edge)


def _touches(paths: Paths, distance: float) -> tuple[Ints, Ints]:
    """Pairs of a vertex and an edge that passes within `distance` of it, but does not end there.

    Each place counts once, by one of its vertices. An edge is named by its first vertex.
    """
    number, edges = number_points(paths.xy), paths.edges
    ends = paths.xy.take(np.column_stack([edges, edges + 1]), axis=0)
    grid = grid_of(ends, max(lengths(ends).mean(), distance))
    places = np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))
    spots = paths.xy.take(places.repeat(2), axis=0).reshape(-1, 2, 2)
    pairs = np.empty((len(places), 2), np.int64)
    count = 0
    if crowding(grid) <= MOST_CROWDED:  # a pile would take quadratic time, and no match accepts one
        while (count := _list_touches(spots, grid, distance, *scratch(grid), pairs)) > len(pairs):
            pairs = np.empty((count, 2), np.int64)
    return places[pairs[:count, 0]], edges[pairs[:count, 1]]


@inlined
def _list_touches(
    spots: Floats, grid: SegmentGrid, distance: float, visited: Ints, found: Ints, pairs: Ints
) -> int:
    """Fill `pairs` as far as there is room, and return how many there are. A spot has no length."""
    count = 0
    for k in range(len(spots)):
        x, y = spots[k, 0, 0], spots[k, 0, 1]
        for edge in found[: near(grid, spots[k], distance, k + 1, visited, found)]:
            ends = grid.segments[edge]
            px, py, dx, dy = x - ends[0, 0], y - ends[0, 1], ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
            share = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
            is_own = (px == 0 and py == 0) or (x == ends[1, 0] and y == ends[1, 1])
            if not is_own and (px - share * dx) ** 2 + (py - share * dy) ** 2 <= distance**2:
                if count < len(pairs):
                    pairs[count, 0], pairs[count, 1] = k, edge
                count += 1
    return count


def _united(xy: Floats, one: Ints, other: Ints) -> Floats:
    """Move each point to the least one that it is paired with, unless that moves too: no chains."""
    # Sorted points make the outcome independent of the order of the features.
    points, number = np.unique(np.ascontiguousarray(xy).view(complex)[:, 0], return_inverse=True)
    leader = np.arange(len(points))
    np.minimum.at(leader, number[one], number[other])
    leader = np.where(leader[leader] == leader, leader, np.arange(len(points)))
    return points[leader[number]].view(float).reshape(-1, 2)


def _with_points_in_edges(paths: Paths, point: Ints, edge: Ints) -> Paths:
    """The paths with each vertex `point` also in its `edge`, if it lies between that edge's ends."""
    if not len(point):
        return paths
    step, offset = paths.xy[edge + 1] - paths.xy[edge], paths.xy[point] - paths.xy[edge]
    along = np.einsum("ij,ij->i", step, offset)
    on = (along > 0) & (along < np.einsum("ij,ij->i", step, step))
    before = np.concatenate([np.arange(len(paths.xy)), edge[on]])
    order = np.lexsort((np.concatenate([np.zeros(len(paths.xy)), along[on]]), before))
    return replace(
        paths, xy=np.concatenate([paths.xy, paths.xy[point[on]]])[order], path=paths.path[before[order]]
    )
