"""What a node's place in the structure looks like, as attributes for graphs that have none."""

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats
from ...engine.grouping import Grouping, Supercliques
from ...errors import LimitError
from ..columns import Columns
from ..likeness import Likeness

# Profiles change with every edge that is lost or gained, so they are compared with this many times the noise
# that their nearest matches suggest.
_LOOSENESS = 4.0
# Counting triangles visits every path of two edges.
MAX_WEDGES = 200_000_000


def all_arcs(grouping: Grouping, size: int) -> Supercliques:
    return grouping.supercliques(np.arange(size), np.ones(size, bool))


def adjacency(arcs: Supercliques) -> csr_array:
    size = len(arcs.start) - 1
    return csr_array((np.ones(len(arcs.neighbour)), arcs.neighbour, arcs.start), shape=(size, size))


def structure_likeness(small: Supercliques, large: Supercliques) -> Likeness:
    """A loose comparison of profiles. It is never sharpened: the relations say the same better."""
    first, second = (
        Columns(each, np.zeros((len(each), 0), np.int64), ()) for each in map(_profiles, (small, large))
    )
    return Likeness.first_guess(first, second).widened(_LOOSENESS)


def _profiles(arcs: Supercliques) -> Floats:
    """(nodes, any): logs of each node's degree, triangles and graded arc features, and of its neighbours'."""
    links, degree = adjacency(arcs), np.diff(arcs.start)
    if (wedges := int(degree @ degree)) > MAX_WEDGES:
        raise LimitError(
            f"A graph has {wedges:,} paths of two edges; by structure alone the limit is {MAX_WEDGES:,}. "
            "Give the nodes a numeric attribute."
        )
    triangles = [(links[rows] @ links * links[rows]).sum(axis=1) for rows in _slices(len(degree))]
    centre = arcs.centre
    strengths = [np.bincount(centre, levels, len(degree)) for levels in arcs.kind.T]
    own = np.log1p(np.column_stack([degree, np.concatenate(triangles) / 2, *strengths]))
    near = links @ own / np.maximum(degree, 1)[:, None]
    return np.hstack([own, near, links @ near[:, :1] / np.maximum(degree, 1)[:, None]])


def _slices(count: int, size: int = 1024) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
