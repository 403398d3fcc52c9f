"""What a node's place in the structure looks like, as attributes for graphs that have none."""

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints, totals
from ...engine.grouping import Supercliques
from ...errors import LimitError
from ..attribute_model import AttributeModel
from ..columns import Columns
from .edges import Networks, adjacency

# Signatures change with every edge that is lost or gained, so they are compared with this many times the
# noise that their nearest matches suggest: chosen on thinned networks.
_LOOSENESS = 4.0
# Paths of two edges that are visited to count triangles: about ten seconds.
MAX_WEDGES = 2_000_000_000
# Above this share of entries, a dense product is the faster.
_DENSE = 0.04
_ROWS = 1024


def signature_model(networks: Networks) -> AttributeModel:
    """A loose comparison of signatures. It is never sharpened: the relations say the same better."""

    def signatures(arcs: Supercliques) -> Columns:
        links, degree = adjacency(arcs), np.diff(arcs.start)
        strengths = [np.bincount(arcs.centre, levels, len(degree)) for levels in arcs.kind.T]
        own = np.log1p(np.column_stack([degree, triangles(links), *strengths]))
        near = _around(links, own)
        numbers = np.hstack([own, near, _around(links, near[:, :1])])
        return Columns(numbers, np.zeros((len(degree), 0), np.int64), tuple(range(numbers.shape[1])))

    return AttributeModel.first_guess(signatures(networks.small), signatures(networks.large)).widened(
        _LOOSENESS
    )


def signature_table(networks: Networks) -> Floats:
    """(small, large): minus half the squared distance between degrees and clustering, own and neighbours'.

    The grades of a node's edges count too, and are all that a complete graph has. Each graph is standardised
    on its own, so that edges lost all over it change little.
    """

    def signatures(links: csr_array, arcs: Supercliques) -> Floats:
        degree = np.diff(links.indptr).astype(float)
        own = np.column_stack([np.log1p(degree), triangles(links) / np.maximum(degree * (degree - 1), 1)])
        weights = [_mean_and_spread(arcs, arcs.kind[:, k], degree) for k in graded]
        both = np.hstack([own, _around(links, own), *weights])
        return ((both - both.mean(axis=0)) / (both.std(axis=0) + 1e-9)).astype(np.float32)

    graded = [k for k, feature in enumerate(networks.features) if feature.graded]
    small, large = map(signatures, networks.links, (networks.small, networks.large))
    return small @ large.T - np.square(large).sum(axis=1) / 2


def triangles(links: csr_array) -> Floats:
    """The triangles at each node. Edges are followed towards the higher degree, so hubs are cheap."""
    size, degree = links.shape[0], np.diff(links.indptr)
    if links.nnz > _DENSE * size**2 or size < 100:
        dense = links.astype(np.float32).toarray()
        return (dense @ dense * dense).sum(axis=1, dtype=float) / 2
    rank, (tail, head) = degree.astype(int) * size + np.arange(size), links.nonzero()
    up = csr_array(
        ((rank[tail] < rank[head]).astype(float), links.indices, links.indptr), links.shape, copy=True
    )
    up.eliminate_zeros()
    if (wedges := int(np.diff(up.indptr).astype(int) @ degree)) > MAX_WEDGES:
        raise LimitError(
            f"Counting a graph's triangles would visit {wedges:,} paths; by structure alone the limit is "
            f"{MAX_WEDGES:,}. Give the nodes a numeric attribute."
        )
    count = np.zeros(size)
    for start in range(0, size, _ROWS):
        rows = slice(start, start + _ROWS)
        # A triangle is found from each of its two lower corners.
        closed = (links[rows] @ up * up[rows]).tocoo()
        count[rows] += closed.sum(axis=1)
        np.add.at(count, closed.col, closed.data / 2)
    return count


def _mean_and_spread(arcs: Supercliques, levels: Ints, degree: Floats) -> Floats:
    mean, square = (totals(arcs.centre, levels**k, len(degree)) / np.maximum(degree, 1) for k in (1.0, 2.0))
    return np.column_stack([mean, np.sqrt(np.maximum(square - mean**2, 0))])


def _around(links: csr_array, values: Floats) -> Floats:
    """The mean of each node's neighbours' values."""
    return links @ values / np.maximum(np.diff(links.indptr), 1)[:, None]
