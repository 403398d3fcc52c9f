"""The relations of neighbouring segments. They do not change when a scene is moved, turned or scaled."""

from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..compute import kernel
from ..engine.grouping import DelaunayGrouping
from ..engine.kinds import ArcFeature
from .junctions import SAME_DIRECTION

ARC_KINDS = ("collinear", "parallel", "junction", "near")
COLLINEAR, PARALLEL, JUNCTION, NEAR = range(len(ARC_KINDS))

# A judgement: detectors stop short of corners, so segments meet within this share of their mean length.
_MEETING_GAP = 0.2
# Middles move by this share of the length, so that segments which cross at their middles are two places.
_NUDGE = 1e-9


def segment_grouping(segments: Floats) -> DelaunayGrouping:
    """Arcs join the segments whose middles are Delaunay neighbours, and each has one of `ARC_KINDS`."""
    segments = np.require(segments, np.float64, ["C", "W"])
    places = np.empty((len(segments), 2))
    _fill_places(segments, places)
    return DelaunayGrouping(places, (ArcFeature(len(ARC_KINDS)),), partial(arc_kinds, segments))


def arc_kinds(segments: Floats, first: Ints, second: Ints) -> Ints:
    """(arcs, 1): the index in `ARC_KINDS` of the relation between each two segments."""
    kinds = np.empty((len(first), 1), np.int64)
    _fill_kinds(segments.view(np.complex128)[..., 0], first, second, kinds)
    return kinds


@kernel
def _fill_places(segments: Floats, places: Floats) -> None:
    """The nudge is at twice the segment's angle, which is the same for both orders of its ends."""
    for row, ends in enumerate(segments):
        step = complex(ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1])
        nudge = step * step * (_NUDGE / max(np.sqrt(step.real**2 + step.imag**2), 1e-300))
        places[row, 0] = (ends[0, 0] + ends[1, 0]) / 2 + nudge.real
        places[row, 1] = (ends[0, 1] + ends[1, 1]) / 2 + nudge.imag


@kernel
def _fill_kinds(ends: np.ndarray, first: Ints, second: Ints, kinds: Ints) -> None:
    for arc in range(len(first)):
        a, b = first[arc], second[arc]
        kinds[arc, 0] = _kind(ends[a, 0], ends[a, 1], ends[b, 0], ends[b, 1])


@kernel
def _kind(a0: complex, a1: complex, b0: complex, b1: complex) -> int:
    a, b, apart = a1 - a0, b1 - b0, (b0 + b1 - a0 - a1) / 2
    if _same_direction(a, b):
        return COLLINEAR if _same_direction(a, apart) and _same_direction(b, apart) else PARALLEL
    crossing = _cross(a, b0 - a0) * _cross(a, b1 - a0) < 0 and _cross(b, a0 - b0) * _cross(b, a1 - b0) < 0
    gap = min(_gap(a0 - b0, b), _gap(a1 - b0, b), _gap(b0 - a0, a), _gap(b1 - a0, a))
    return JUNCTION if crossing or gap <= _MEETING_GAP * (abs(a) + abs(b)) / 2 else NEAR


@kernel
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@kernel
def _same_direction(a: complex, b: complex) -> bool:
    return abs(_cross(a, b)) < SAME_DIRECTION * abs(a) * abs(b)


@kernel
def _gap(point: complex, step: complex) -> float:
    """The distance from a point to the segment from the origin to `step`."""
    along = (point * step.conjugate()).real / max(step.real**2 + step.imag**2, 1e-300)
    return abs(point - min(max(along, 0.0), 1.0) * step)
