"""How lines lie among others. Real ones are long and meet squarely, as fields and streets do."""

import numpy as np

from ...arrays import Floats, totals
from ...relations.alongside import gaps_to_crossings, parts_alongside
from ...relations.ends import crossings_ahead
from ...segments.curves import Curves
from ...segments.geometry import lengths
from ...segments.grid import grid_of

_ASKEW = 0.6  # the cosine beyond which two lines are not square at all. A judgement


def squareness(curves: Curves, network: Floats, ahead: float, behind: float) -> Floats:
    """Minus the sum of the cosines at which each curve's two ends would cross (n, 2, 2) segments."""
    if not len(network):
        return np.full(len(curves), -2 * _ASKEW)
    chords = curves.ends.reshape(-1, 2, 2)
    _, cosines = crossings_ahead(chords, grid_of(network), ahead=ahead, behind=behind, overhang=behind)
    return -np.minimum(np.abs(cosines), _ASKEW).sum(axis=1)


def layout_of(curves: Curves, mapped: Floats, lines: Floats, furthest: float) -> Floats:
    """(n, 5) traits: length, how the ends meet any segment, and whether the data's `lines` make it a row."""
    network = np.concatenate([mapped, lines])
    gaps = gaps_to_crossings(curves.tips(furthest), grid_of(network), furthest)[:, 1].reshape(-1, 2)
    segment, _, shares = parts_alongside(curves.segments, grid_of(lines), furthest, smooth=True)
    beside = lengths(curves.segments)[segment] * (shares[:, 1] - shares[:, 0])
    company = np.maximum(totals(curves.of_segment[segment], beside, len(curves)) / curves.lengths, 1)
    square = squareness(curves, network, furthest, furthest / 4)
    return np.column_stack([np.log(curves.lengths), -np.sort(gaps, axis=1) / furthest, square, -company])
