"""Join fragments that continue one another into longer segments."""

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints
from ..compute import kernel
from .junctions import SAME_DIRECTION

_LEAST_COSINE = np.sqrt(1 - SAME_DIRECTION**2)  # derived: the same angle
_GAP_SHARE = 0.25  # of the length that is seen; a judgement: two stubs do not make a line of their gap


def join_collinear(segments: Floats, kind: Ints, *, gap: float, tolerance: float) -> tuple[Floats, Ints]:
    """The joined segments (m, 2, 2), and the row among them of each of `segments` (n, 2, 2).

    Fragments of one `kind` whose ends lie within `gap` are joined, nearest first, as long as each side
    stays within `tolerance` (root mean square) of the common least-squares line. So a curve stays a
    chain of chords. Every fragment must have a length.
    """
    ends = segments.reshape(-1, 2)
    pairs = KDTree(ends, balanced_tree=False, compact_nodes=False).query_pairs(gap, output_type="ndarray")
    step = (segments[:, 1] - segments[:, 0]) @ [1, 1j]
    length, middle = np.abs(step), segments.mean(axis=1) @ [1, 1j]
    direction = step / length
    a, b = pairs.T // 2
    pairs = pairs[(kind[a] == kind[b]) & (np.abs((direction[a] * direction[b].conj()).real) > _LEAST_COSINE)]
    distance = np.hypot(*(ends[pairs[:, 0]] - ends[pairs[:, 1]]).T)
    order = np.lexsort((pairs[:, 1], pairs[:, 0], distance))

    # A group is summed up by its length, its centre, and the means of z^2 and |z|^2 about that centre.
    moments = np.column_stack([length, middle, step**2 / 12, length**2 / 12])
    parent = np.arange(len(segments))
    _merge(pairs[order] // 2, distance[order], moments, parent, tolerance)
    roots, group = np.unique(parent, return_inverse=True)

    centre, axis = moments[roots, 1], np.exp(0.5j * np.angle(moments[roots, 2]))
    along = ((segments @ [1, 1j] - centre[group, None]) / axis[group, None]).real
    first, last = np.zeros((2, len(roots)))
    np.minimum.at(first, group, along.min(axis=1))
    np.maximum.at(last, group, along.max(axis=1))
    joined = centre[:, None] + np.column_stack([first, last]) * axis[:, None]
    return np.stack([joined.real, joined.imag], axis=-1), group


@kernel
def _merge(pairs: Ints, gaps: Floats, moments: np.ndarray, parent: Ints, tolerance: float) -> None:
    """Unite each pair's groups in turn, where they fit one line. Leaves each fragment's root in `parent`."""
    for k in range(len(pairs)):
        a, b = _root(parent, pairs[k, 0]), _root(parent, pairs[k, 1])
        length = (moments[a, 0] + moments[b, 0]).real
        if a == b or gaps[k] > _GAP_SHARE * length:
            continue
        share = moments[a, 0].real / length
        apart = moments[a, 1] - moments[b, 1]
        centre = moments[b, 1] + share * apart
        square = share * moments[a, 2] + (1 - share) * (moments[b, 2] + share * apart * apart)
        spread = share * moments[a, 3] + (1 - share) * (moments[b, 3] + share * abs(apart) ** 2)
        if max(_misfit(moments[a], centre, square), _misfit(moments[b], centre, square)) <= tolerance**2:
            parent[b] = a
            moments[a, 0], moments[a, 1], moments[a, 2], moments[a, 3] = length, centre, square, spread
    for fragment in range(len(parent)):
        parent[fragment] = _root(parent, fragment)


@kernel
def _misfit(group: np.ndarray, centre: complex, square: complex) -> float:
    """A group's mean squared distance from the line through `centre` whose angle is half that of `square`."""
    offset = group[1] - centre
    along = ((group[2] + offset * offset) * square.conjugate()).real / abs(square)
    return (group[3].real + abs(offset) ** 2 - along) / 2


@kernel
def _root(parent: Ints, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
