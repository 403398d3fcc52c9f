"""Lines that are drawn in twos, as carriageways are, where the other side may draw their middle.

A shift by half their width then fits half of the lines exactly, and beats the true one, which fits none.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...arrays import Floats, totals
from ...relations.alongside import parts_alongside
from ...relations.groups import merges
from ...segments.geometry import canonical, left_normals, middles, spacing_of
from ...segments.grid import grid_of
from .scene import SegmentSets, scene_of

# All are judgements.
_WIDEST = 1.4  # times the usual gap
_MOSTLY = 0.5  # of a side's length, and of a segment's
_SAMPLE = 600  # neighbouring segments, that tell whether a side is drawn so


def readings(scene: SegmentSets) -> Iterator[SegmentSets]:
    """The scene as it is drawn, and then with centre lines on each side that mostly runs in twos."""
    yield scene
    if widest := _width_of_twos(scene.model):
        yield scene_of(scene.data, _centre_lines(scene.model, widest))
    if widest := _width_of_twos(scene.data):
        yield replace(scene, data=_centre_lines(scene.data, widest))


def _width_of_twos(segments: Floats) -> float:
    """How far apart two lines may be that are one; 0 unless most lines have such a partner."""
    some = segments[max(len(segments) - _SAMPLE, 0) // 2 :][:_SAMPLE]
    one, other, shares = parts_alongside(some, grid_of(some), spacing_of(some), smooth=True)
    beside = (one != other) & (shares[:, 1] - shares[:, 0] > _MOSTLY)
    one, other, gap = one[beside], other[beside], np.full(len(some), np.inf)
    np.minimum.at(
        gap, one, np.abs(((middles(some)[one] - some[other, 0]) * left_normals(some)[other]).sum(axis=1))
    )
    widest = _WIDEST * float(np.median(gap))
    return widest if 0 < widest < np.inf and merges(some, widest)[1] > _MOSTLY else 0.0


def _centre_lines(segments: Floats, widest: float) -> Floats:
    """The middle of each two that run side by side, and the segments that run alone, in canonical order."""
    middle = merges(segments, widest)[0].lines
    paired = totals(middle.owner_feature, np.ptp(middle.owner_span, axis=1), len(segments))
    return canonical(np.concatenate([middle.segments, segments[paired < _MOSTLY]]))[0]
