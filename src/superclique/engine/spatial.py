"""A tree of boxes over points in the plane, which kernels can search among any subset of the points."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import in_chunks, inlined, kernel

# A judgement, as usual for such trees.
LEAF_SIZE = 8
# Derived: a depth-first search holds one box for each level of the tree.
STACK_SIZE = 64
# Bits of each coordinate in the Hilbert key: enough to part a tight cluster beside one far outlier.
_KEY_BITS = 26
_CHUNK = 2048


class BoxTree(NamedTuple):
    """Points `xy` (n, 2), packed into leaves in the `order` of a Hilbert curve.

    `box` rows are (least x, least y, greatest x, greatest y). Box 1 is the root, the children of box `b` are
    `2b` and `2b + 1`, and the second half of the rows are the leaves.
    """

    xy: Floats
    order: Ints
    box: Floats


def box_tree(xy: Floats) -> BoxTree:
    """The tree over (n, 2) points."""
    xy = np.require(xy, np.float64, ["C", "W"])
    order = hilbert_order(xy)
    leaves = 1 << max(0, (len(xy) - 1) // LEAF_SIZE).bit_length()
    box = np.empty((2 * leaves, 4))
    box[:, :2], box[:, 2:] = np.inf, -np.inf
    tree = BoxTree(xy, order, box)
    _fill_boxes(tree)
    return tree


def hilbert_order(xy: Floats) -> Ints:
    """An order of the points in which neighbours in the plane mostly stay neighbours."""
    if not len(xy):
        return np.zeros(0, np.int64)
    x, y = xy[:, 0] - xy[:, 0].min(), xy[:, 1] - xy[:, 1].min()
    scale = (2**_KEY_BITS - 1) / (max(x.max(), y.max()) or 1.0)
    return np.argsort(_hilbert_keys(x * scale, y * scale), kind="stable")


@kernel
def _hilbert_keys(xs: Floats, ys: Floats) -> Ints:
    keys = np.empty(len(xs), np.int64)
    for point in range(len(xs)):
        x, y, key = int(xs[point]), int(ys[point]), 0
        for bit in range(_KEY_BITS - 1, -1, -1):
            right, up = (x >> bit) & 1, (y >> bit) & 1
            key = 4 * key + ((3 * right) ^ up)
            # The lower quadrants hold the curve transposed, and the right one reversed too.
            swap, flip = (x ^ y) & (up - 1), -right & (up - 1)
            x, y = x ^ swap ^ flip, y ^ swap ^ flip
        keys[point] = key
    return keys


@kernel
def _fill_boxes(tree: BoxTree) -> None:
    box, leaves = tree.box, len(tree.box) // 2
    for rank, point in enumerate(tree.order):
        leaf = leaves + rank // LEAF_SIZE
        for axis in range(2):
            box[leaf, axis] = min(box[leaf, axis], tree.xy[point, axis])
            box[leaf, axis + 2] = max(box[leaf, axis + 2], tree.xy[point, axis])
    for parent in range(leaves - 1, 0, -1):
        for axis in range(2):
            box[parent, axis] = min(box[2 * parent, axis], box[2 * parent + 1, axis])
            box[parent, axis + 2] = max(box[2 * parent, axis + 2], box[2 * parent + 1, axis + 2])


@inlined
def gap_squared(box: Floats, index: int, x: float, y: float) -> float:
    """The squared distance from a place to a box."""
    across = max(box[index, 0] - x, x - box[index, 2], 0.0)
    along = max(box[index, 1] - y, y - box[index, 3], 0.0)
    return across * across + along * along


@inlined
def push_children(box: Floats, parent: int, x: float, y: float, stack: Ints, top: int) -> int:
    """Stack a box's children so that the nearer comes off first, and return the stack's new height."""
    nearer = int(gap_squared(box, 2 * parent + 1, x, y) < gap_squared(box, 2 * parent, x, y))
    stack[top], stack[top + 1] = 2 * parent + 1 - nearer, 2 * parent + nearer
    return top + 2


def nearest(tree: BoxTree, places: Floats, count: int, among: Mask, reach: Floats | float = np.inf) -> Ints:
    """(places, count): the points of `among` within `reach` of each place, nearest first, padded with -1."""
    found = np.full((len(places), count), -1)
    if count:
        limit = np.square(reach) + np.zeros(len(places))
        in_chunks(
            _nearest,
            len(places),
            _CHUNK,
            tree,
            np.require(places, np.float64, ["C", "W"]),
            among,
            limit,
            found,
        )
    return found


@kernel
def _nearest(
    start: int, stop: int, tree: BoxTree, places: Floats, among: Mask, limit: Floats, found: Ints
) -> None:
    squared, stack = np.empty(found.shape[1]), np.empty(STACK_SIZE, np.int64)
    for row in range(start, stop):
        search(tree, places[row, 0], places[row, 1], among, limit[row], found[row], squared, stack)


@inlined
def search(
    tree: BoxTree, x: float, y: float, among: Mask, limit: float, found: Ints, squared: Floats, stack: Ints
) -> int:
    """`nearest` for one place, within a squared distance `limit`. Returns how much of `found` it filled."""
    xy, order, box = tree
    leaves, count, top = len(box) // 2, 0, 1
    stack[0] = 1
    while top:
        top -= 1
        index = stack[top]
        if not gap_squared(box, index, x, y) < limit:
            continue
        if index < leaves:
            top = push_children(box, index, x, y, stack, top)
            continue
        for rank in range((index - leaves) * LEAF_SIZE, min((index - leaves + 1) * LEAF_SIZE, len(order))):
            point = order[rank]
            distance = (xy[point, 0] - x) ** 2 + (xy[point, 1] - y) ** 2
            if distance < limit and among[point]:
                count = min(count + 1, len(found))
                at = count - 1
                while at and squared[at - 1] > distance:
                    found[at], squared[at] = found[at - 1], squared[at - 1]
                    at -= 1
                found[at], squared[at] = point, distance
                if count == len(found):
                    limit = squared[count - 1]
    return count
