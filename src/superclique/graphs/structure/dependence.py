"""How far the weights of a node's edges err together, as distances and correlations do."""

import numpy as np
from scipy.sparse import csr_array

from ...arrays import totals
from .chain import EdgeTerms
from .edges import Networks, Overlap

# A budget of time: the nodes whose cycles are followed.
_SAMPLE = 24


def design_effect(networks: Networks, terms: EdgeTerms, overlap: Overlap) -> float:
    """How many of a node's arcs say as much as one independent arc, after Kish."""
    graded = (k for k, feature in enumerate(networks.features) if feature.graded)
    return max(1.0, _by_node(terms, overlap), *(_by_cycles(networks, overlap, k) for k in graded))


def _by_node(terms: EdgeTerms, overlap: Overlap) -> float:
    """Some nodes have larger errors than others.

    With `r` an arc's gain by kind, less the mean gain at its level, this is
    `sum over nodes of (sum of r) ** 2 / sum of r ** 2`.
    """
    kinds = terms.small.kind[overlap.small].T, terms.large.kind[overlap.large].T
    residual = np.zeros(len(overlap.small))
    for gain, own, other in zip(terms.kind_gain, *kinds, strict=True):
        gains = gain[own, other]
        residual += gains - totals(own, gains)[own] / np.bincount(own)[own]
    by_node = totals(terms.small.centre[overlap.small], residual)
    return float(by_node @ by_node / (residual @ residual + 1e-9))


def _by_cycles(networks: Networks, overlap: Overlap, feature: int) -> float:
    """A node's errors may stem from a few hidden numbers, such as its place.

    The matrix R of the differences in grade is then of a low rank, and its products round cycles of four no
    longer cancel. This is 1 plus their sum, over that of `(R R')[i, i] ** 2`: about nodes / rank.
    """
    small, size = networks.small, len(networks.small.start) - 1
    errors = small.kind[overlap.small, feature] - networks.large.kind[overlap.large, feature]
    places = small.centre[overlap.small], small.neighbour[overlap.small]
    matrix = csr_array((errors.astype(float), places), (size, size))
    nodes = np.arange(0, size, size // _SAMPLE + 1)
    squares = matrix**2
    own = squares[nodes].sum(axis=1)
    there_and_back = (squares[nodes] @ squares.sum(axis=0)).sum() - (squares[nodes] ** 2).sum()
    cycles = ((matrix[nodes] @ matrix.T) ** 2).sum() - own @ own - there_and_back
    return float(1 + cycles / (own @ own + 1e-9))
