"""From a patch of matched nodes to all that its warp reaches, one rim of neighbours at a time."""

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from .patches import Found
from .placed import Placement, hold

# A pair joins the anchors if it is this probable on the evidence so far.
_SURE = 0.75
RIM_NEIGHBOURS = 10


def grow(placement: Placement, found: Found, neighbours: Ints, free: Mask) -> None:
    """Add a patch to the placement's anchors as a new piece, and all that follows from it.

    `neighbours` has a row for each small node. The large nodes that are taken are struck off `free`.
    """
    anchors, small, large = placement.anchors, found.small, found.large
    hold(anchors, placement.layout, small, large, 1.0, small[0])
    while len(small):
        free[large] = False
        rim = np.unique(neighbours[small])
        offers = placement.offers_to(rim[~anchors.held[rim]], free)
        weight = np.exp(np.minimum(offers.score + placement.scores.log_odds, 30))
        probability = weight / (1 + _shared(offers.small, weight) + _shared(offers.large, weight) - weight)
        sure = probability > _SURE
        small, large = offers.small[sure], offers.large[sure]
        hold(anchors, placement.layout, small, large, probability[sure], offers.piece[sure])


def _shared(nodes: Ints, weight: Floats) -> Floats:
    """For each pair, the weight of all the pairs of its node."""
    group = np.searchsorted(np.sort(nodes), nodes)
    return totals(group, weight)[group]
