"""The parts of winding lines that run along other lines, and what is left of them."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...relations.alongside import parts_alongside
from ...segments.curves import Curves
from ...segments.grid import grid_of
from ..intervals import Intervals


def on_curves(curves: Curves, segment: Ints, shares: Floats) -> Intervals:
    """Parts (k, 2) of the curves' segments, as parts of the curves."""
    curve = curves.of_segment[segment]
    start, end = np.sort(curves.along(segment, shares) / curves.lengths[curve, None], axis=1).T
    return Intervals(curve, start, np.minimum(end, 1))


def solid(curves: Curves, parts: Intervals, shortest: float) -> Intervals:
    """The union of parts, with the gaps closed that are no longer than `shortest`, and then without
    the parts that short. So a line stays whole where it merely grazes another.
    """
    gaps = parts.gaps(len(curves))
    closed = longer(curves, gaps, shortest).gaps(len(curves)) if len(gaps) else parts.merged()
    return longer(curves, closed, shortest)


def longer(curves: Curves, parts: Intervals, length: float) -> Intervals:
    """Those of the parts that are longer than a length."""
    return parts[parts.size * curves.lengths[parts.line] > length]


def outside(curves: Curves, parts: Intervals, shortest: float) -> Intervals:
    """What the parts leave of the curves, where that is longer than `shortest`."""
    return longer(curves, solid(curves, parts, shortest).gaps(len(curves)), shortest)


def cut_out(curves: Curves, parts: Intervals) -> Curves:
    """Parts of curves as curves of their own."""
    return curves.between(parts.line, parts.shares * curves.lengths[parts.line, None])


def unrepeated(curves: Curves, merit: Floats, tolerance: float, shortest: float) -> Intervals:
    """The parts of curves that run along no curve of more `merit`."""
    if not len(curves):
        return Intervals.none()
    segment, other, shares = parts_alongside(
        curves.segments, grid_of(curves.segments), tolerance, smooth=True
    )
    rank = np.argsort(np.argsort(merit, kind="stable"))[curves.of_segment]
    beaten = rank[other] > rank[segment]
    return outside(curves, on_curves(curves, segment[beaten], shares[beaten]), shortest)


def merged_by(parts: Intervals, group: Ints) -> Intervals:
    """The union of the parts of each line that are in one group."""
    lines = parts.line.max(initial=0) + 1
    keys, pair = np.unique(group * lines + parts.line, return_inverse=True)
    merged = replace(parts, line=pair).merged()
    return replace(merged, line=keys[merged.line] % lines)
