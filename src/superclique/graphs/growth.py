"""From a patch of matched nodes to all that its warp reaches, one rim of neighbours at a time."""

import numpy as np

from ..arrays import Ints, Mask
from .patches import Found
from .placed import Offers, Placement, hold

# A pair joins the anchors if it is this probable on the evidence so far.
_SURE = 0.75
RIM_NEIGHBOURS = 10


def grow(placement: Placement, found: Found, neighbours: Ints, free: Mask) -> None:
    """Add a patch to the placement's anchors as a new piece, and all that follows from it.

    `neighbours` has a row for each small node. The large nodes that are taken are struck off `free`.
    """
    anchors, certain = placement.anchors, np.ones(len(found.small))
    piece = np.full(len(certain), found.small[0])
    joined, probability = Offers(found.small, found.large, certain, piece, certain), certain
    while len(probability):
        hold(anchors, placement.layout, joined, probability)
        free[joined.large] = False
        rim = np.unique(neighbours[joined.small])
        offers = placement.offers_to(rim[~anchors.held[rim]], free)
        weight = np.exp(np.minimum(offers.score + placement.scores.log_odds, 100))
        node, partner = (np.unique(ends, return_inverse=True)[1] for ends in (offers.small, offers.large))
        probability = weight / (
            1 + np.bincount(node, weight)[node] + np.bincount(partner, weight)[partner] - weight
        )
        sure = probability > _SURE
        joined, probability = Offers(*(field[sure] for field in offers)), probability[sure]
