"""From rough guesses to the winding lines of the map's kind that lie under them.

A guess is carried on at both ends and becomes a ribbon. The map's templates score every place across it on
every date, and the best way along it is kept. That way begins and ends most readily at a junction.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from ...arrays import Floats
from ...compute import in_chunks
from ...relations.continuing import linked
from ...relations.ends import crossings_ahead, lengthened
from ...segments.curves import Curves
from ...segments.geometry import lengths
from ...segments.grid import SegmentGrid
from ..kind import Kind
from ..profiles import SPACING
from ..stretches import Stretches, opens
from .parts import cut_out, unrepeated
from .viterbi import best_offsets

# Lengths are in the kind's units. These and the tolls were chosen on simulated countryside of 1 to 10 m.
TOLERANCE = 1.5
"""Lines that lie closer than this are one line."""
SHORTEST = 4.0
TIP = 6.0
"""The length over which the direction at an end is taken."""

_GAP, _EXTENSION, _OVERHANG = 10.0, 10.0, 3.0
_REACH = 5  # offsets to each side of a guess
_STRENGTHS = np.array([[0.7], [1.3], [2.2]], np.float32)  # of a line, over the one that is expected
_CLUTTER = 0.3  # the ground itself mimics a line of about this strength, on every date alike
# Nats: to end at a junction, at the end of the ribbon and elsewhere; and to move by one offset.
_AT_JUNCTION, _AT_RIM, _IN_THE_OPEN, _SWERVE = 1.0, 2.0, 3.0, 1.0
_MERE_BORDERS = 0.1  # a map whose lines so seldom leave a border behind is a map of borders
_NO_STEP = 0.3  # nats that a stretch of border loses at most: the crops on both sides may be alike
_DATES = 4  # in one task


def traced(kind: Kind, guesses: Curves, network: SegmentGrid) -> Curves:
    """The lines under some guesses, each once. `network` holds the lines on which they may end."""
    if not len(guesses):
        return guesses
    unit = kind.unit
    curves = linked(guesses, gap=_GAP * unit, tolerance=TOLERANCE * unit, tip=TIP * unit)
    further = lengthened(curves.tips(TIP * unit), _EXTENSION * unit)[:, 1]
    ribbons = curves.with_ends(further).evenly(kind.stretch).smoothed(2)
    curves = _best_ways(replace(kind, reach=_REACH), stretches_of(ribbons), network)
    curves = cut_out(curves, unrepeated(curves, curves.lengths, TOLERANCE * unit, SHORTEST * unit))
    return linked(curves, gap=_GAP / 2 * unit, tolerance=TOLERANCE * unit, tip=TIP * unit)


def stretches_of(curves: Curves) -> Stretches:
    """Each segment of the curves as a stretch, and each curve as a stroke of one arc."""
    ends, curve = curves.segments, curves.of_segment
    return Stretches(ends, lengths(ends), np.zeros(len(ends)), curve, curve, np.zeros(len(ends), bool))


def _best_ways(kind: Kind, ribbons: Stretches, network: SegmentGrid) -> Curves:
    unit, begins = kind.unit, opens(ribbons.stroke)
    limits = {"ahead": kind.stretch * 2 / 3, "behind": kind.stretch / 3, "overhang": _OVERHANG * unit}
    crossed = crossings_ahead(ribbons.ends, network, **limits)[1][:, 0] != 1
    toll = np.select([crossed, begins], [_AT_JUNCTION, _AT_RIM], _IN_THE_OPEN)
    place = best_offsets(_scores(kind, ribbons), toll, begins, _SWERVE)

    rows = np.flatnonzero(place >= 0)
    breaks = begins[rows] | (np.diff(rows, prepend=-2) > 1) | (np.abs(np.diff(place[rows], prepend=0)) > 1)
    ends = (
        ribbons.ends[rows]
        + ((place[rows] - kind.reach) * SPACING * unit)[:, None, None] * ribbons.normal[rows, None]
    )
    first = np.r_[np.flatnonzero(breaks), len(rows)]
    tips = np.stack([ends[first[:-1], 0], ends[first[1:] - 1, 1]], axis=1)
    return Curves(ends.mean(axis=1), first).with_ends(tips).smoothed(2)


def _scores(kind: Kind, stretches: Stretches) -> Floats:
    """The log likelihood ratios (stretches, strengths, offsets) of a line against none, over all dates.

    A line of strength a scores a S - a^2 I / 2, from the templates' response S and its information I.
    Where the map's lines are mere borders between fields, a step counts as a line too.
    """

    def summed(start: int, stop: int) -> Floats:
        seen = kind.on(slice(start, stop)).sight(stretches)
        response, information = np.zeros((2, *seen.border.shape), np.float32)
        for date in range(seen.dates):
            for measured, expected in ((seen.ridge, seen.expected), (seen.relief, seen.expected_relief)):
                pull = (seen.weight[:, date] * expected[:, date])[:, None]
                response += pull * measured[:, date]
                information += pull * expected[:, date, None]
        border = (
            seen.border - ((seen.weight > 0) * np.log1p(seen.step_size**2)).sum(axis=1, keepdims=True) / 2
        )
        return np.array([response, information, border])

    response, information, border = reduce(np.add, in_chunks(summed, len(kind.dates), _DATES))[:, :, None]
    line = (_STRENGTHS * response - _STRENGTHS**2 * information / 2) / (1 + _CLUTTER**2 * information)
    return line + np.maximum(border, -_NO_STEP) * (kind.priors.border_stays < _MERE_BORDERS)
