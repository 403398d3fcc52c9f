"""The Delaunay neighbours of single points, in order round each, without triangulating the rest.

A point's Voronoi cell starts as a huge square and is cut by the bisector of each point near enough to reach
it. The points that own its sides are the neighbours. So deleting or reinstating a node costs only the few
cells around it, and a node that is not kept can be asked what its ring would be. Points on one circle get no
diagonal, collinear points form a chain, and of coincident points only one is anybody's neighbour.
"""

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import in_chunks, inlined, kernel
from .spatial import LEAF_SIZE, STACK_SIZE, BoxTree, gap_squared, push_children

# Tolerances and budgets, none of which changes the rings of ordinary points.
# The first square's size, in extents of the points. Only slivers along the hull reach further.
_FAR = 1e5
# A corner this near to a bisector, as a share of the squared distance between its two points, lies on it.
_TIE = 1e-8
# The most sides of a cell. Only the centre of a circle of points has more, and its ring is cut short.
_MOST_SIDES = 256
_CHUNK = 1024


def delaunay_rings(tree: BoxTree, nodes: Ints, kept: Mask) -> tuple[Ints, Ints]:
    """How many neighbours each of `nodes` has among the kept points, and all of them, anticlockwise."""
    counts, neighbours = zip(*in_chunks(_rings, len(nodes), _CHUNK, tree, nodes, kept), strict=True)
    return np.concatenate(counts), np.concatenate(neighbours)


@kernel
def _rings(start: int, stop: int, tree: BoxTree, nodes: Ints, kept: Mask) -> tuple[Ints, Ints]:
    counts, neighbours = (
        np.zeros(stop - start, np.int64),
        np.empty(8 * (stop - start) + _MOST_SIDES, np.int64),
    )
    corner, owner = np.empty((2 * _MOST_SIDES, 2)), np.empty(2 * _MOST_SIDES, np.int64)
    stack, filled = np.empty(STACK_SIZE, np.int64), 0
    for row in range(start, stop):
        if filled + _MOST_SIDES > len(neighbours):
            neighbours = np.concatenate((neighbours, neighbours))
        for side in range(_cell(tree, nodes[row], kept, corner, owner, stack)):
            if owner[side] >= 0:
                neighbours[filled] = owner[side]
                filled += 1
                counts[row - start] += 1
    return counts, neighbours[:filled]


@inlined
def _cell(tree: BoxTree, node: int, kept: Mask, corner: Floats, owner: Ints, stack: Ints) -> int:
    """Build a node's cell about the origin, and count its sides. Side `s` starts at `corner[s]`."""
    xy, order, box = tree
    x, y, leaves = xy[node, 0], xy[node, 1], len(box) // 2
    far = _FAR * max(box[1, 2] - box[1, 0], box[1, 3] - box[1, 1])
    for side in range(4):
        corner[side, 0], corner[side, 1] = (far if side % 3 == 0 else -far), (far if side < 2 else -far)
        owner[side] = -1
    sides, top, stack[0] = 4, 1, 1
    while top:
        top -= 1
        index = stack[top]
        # A point cuts the cell if it is nearer to one of the corners than the node is.
        reaches = False
        for side in range(sides):
            across, along = corner[side, 0], corner[side, 1]
            if gap_squared(box, index, x + across, y + along) < across * across + along * along:
                reaches = True
                break
        if reaches and index < leaves:
            top = push_children(box, index, x, y, stack, top)
        elif reaches:
            first = (index - leaves) * LEAF_SIZE
            for rank in range(first, min(first + LEAF_SIZE, len(order))):
                point = order[rank]
                if kept[point] and sides < _MOST_SIDES:
                    sides = _cut(corner, owner, sides, xy[point, 0] - x, xy[point, 1] - y, point)
    return sides


@inlined
def _cut(corner: Floats, owner: Ints, sides: int, x: float, y: float, point: int) -> int:
    """Cut the cell by the bisector between the origin and (x, y). The arrays' second half is work space."""
    half = (x * x + y * y) / 2
    tie, deepest = _TIE * half, 0.0
    for side in range(sides):
        deepest = max(deepest, corner[side, 0] * x + corner[side, 1] * y - half)
    if deepest <= tie:
        return sides
    filled = _MOST_SIDES
    for side in range(sides):
        after = side + 1 if side + 1 < sides else 0
        here = corner[side, 0] * x + corner[side, 1] * y - half
        there = corner[after, 0] * x + corner[after, 1] * y - half
        if here < -tie:
            corner[filled, 0], corner[filled, 1], owner[filled] = (
                corner[side, 0],
                corner[side, 1],
                owner[side],
            )
            filled += 1
        if (here < -tie) != (there < -tie):
            for axis in range(2):
                corner[filled, axis] = (corner[side, axis] * there - corner[after, axis] * here) / (
                    there - here
                )
            owner[filled] = point if here < -tie else owner[side]
            filled += 1
    for side in range(filled - _MOST_SIDES):
        old = _MOST_SIDES + side
        corner[side, 0], corner[side, 1], owner[side] = corner[old, 0], corner[old, 1], owner[old]
    return filled - _MOST_SIDES
