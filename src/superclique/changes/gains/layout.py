"""How lines lie among their neighbours: hedges are long and end on hedges, while furrows come in rows."""

import numpy as np

from ...arrays import totals
from ...relations.alongside import gaps_to_crossings, parts_alongside
from ...segments.curves import Curves
from ...segments.geometry import lengths
from ...segments.grid import SegmentGrid
from .likeness import Trait

_FURTHEST = 4.0  # tolerances from a line to one that it meets, or that keeps it company


def layout_traits(curves: Curves, network: SegmentGrid, tolerance: float) -> list[Trait]:
    """Each curve's length, and how far its nearer and its further end are from a line across them."""
    gaps = gaps_to_crossings(curves.tips(_FURTHEST * tolerance), network, _FURTHEST * tolerance)
    nearer, further = np.sort(gaps[:, 1].reshape(-1, 2), axis=1).T / tolerance
    return [Trait(np.log(curves.lengths), better=1), Trait(nearer, better=-1), Trait(further, better=-1)]


def company(curves: Curves, lines: SegmentGrid, tolerance: float) -> Trait:
    """How many of `lines` run close beside each curve, which is one of them."""
    segment, _, shares = parts_alongside(curves.segments, lines, _FURTHEST * tolerance, smooth=True)
    beside = lengths(curves.segments)[segment] * (shares[:, 1] - shares[:, 0])
    return Trait(
        np.maximum(totals(curves.of_segment[segment], beside, len(curves)) / curves.lengths, 1), better=-1
    )
