"""The two roles in a search: a target that stays, and a probe that is tried all over it.

Points are complex numbers here, so that a similarity is a multiplication and an addition.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....arrays import Floats
from ....relations.joining import join_collinear
from ....segments.geometry import (
    canonical,
    equal_parts,
    lengths,
    middles,
    spacing_of,
    thinned,
    typical_length,
    weighed_lengths,
)
from ....segments.grid import SegmentGrid, grid_of

Points = np.ndarray  # complex

# Judgements, unless a source is given.
_FEWEST_IN_A_LEVEL = 50  # lines
_LEVEL_RATIO = 3.5  # of the numbers of lines in one level and the next
_CELLS_IN_A_FIELD = 9  # so that about a tenth of the cells hold a line of any one direction
_CELLS_FOR_A_SAMPLE = 2.5  # along a line
_SAMPLE_POWER = 0.75  # a line twice as long is not twice the evidence: it can coincide by chance as a whole
_GAP, _TOLERANCE = 0.3, 0.015  # for joining, in typical lengths


@dataclass(frozen=True, eq=False)
class Level:
    """A side's longest lines, and the size of cell at which they can be told apart."""

    lines: Floats
    cell: float

    @cached_property
    def grid(self) -> SegmentGrid:
        return grid_of(self.lines)


class Probe(NamedTuple):
    """Points on lines, relative to a centre, and the direction of the line at each, as a unit number."""

    place: Points
    direction: Points

    def mirrored(self) -> "Probe":
        return Probe(self.place.conj(), self.direction.conj())


class Side:
    """One input. Fragments are joined, since the two sides break their lines in different places."""

    def __init__(self, segments: Floats) -> None:
        segments = canonical(segments[lengths(segments) > 0])[0]
        self.length = typical_length(segments)
        self.area = spacing_of(segments) * weighed_lengths(segments, self.length).sum() / 2
        kind = np.zeros(len(segments), int)
        lines = join_collinear(segments, kind, gap=_GAP * self.length, tolerance=_TOLERANCE * self.length)[0]
        self.lines = lines[np.argsort(-lengths(lines), kind="stable")]
        self._lengths, self._ends = lengths(self.lines), self.lines @ [1, 1j]

        places = middles(thinned(segments, 4096)) @ [1, 1j]
        centre = _central(places)
        self.radius = float(np.quantile(np.abs(places - centre), 0.9)) + self.length / 2
        quarters = [places[(np.angle(places - centre) // (np.pi / 2)) % 4 == k] for k in range(4)]
        self.centres = [centre] + [_central(quarter) for quarter in quarters if len(quarter)]

    @cached_property
    def levels(self) -> list[Level]:
        """From all the lines down to a few of the longest."""
        steps = max(int(np.log(len(self.lines) / _FEWEST_IN_A_LEVEL) / np.log(_LEVEL_RATIO)), 0)
        counts = (len(self.lines) / _LEVEL_RATIO ** np.arange(steps + 1)).astype(int)
        spacings = 2 * self.area / np.cumsum(weighed_lengths(self.lines, self.length))[counts - 1]
        return [Level(self.lines[:n], s / _CELLS_IN_A_FIELD) for n, s in zip(counts, spacings, strict=True)]

    def probe(self, centre: complex, radius: float, cell: float, most: int) -> Probe:
        """Up to `most` points on the longest lines within `radius` of `centre`, spaced to suit `cell`."""
        start, step = self._ends[:, 0] - centre, self._ends[:, 1] - self._ends[:, 0]
        direction = step / self._lengths
        foot = -start * direction.conj()
        half_chord = np.sqrt(np.maximum(radius**2 - foot.imag**2, 0))
        enter, leave = (np.clip(foot.real + side * half_chord, 0, self._lengths) for side in (-1, 1))
        chosen = np.flatnonzero(leave > enter)[:most]
        inside = (leave - enter)[chosen]
        counts = np.maximum(np.round((inside / cell / _CELLS_FOR_A_SAMPLE) ** _SAMPLE_POWER), 1).astype(int)
        row, shares = equal_parts(counts)
        row, shares = row[:most], shares[:most]
        line = chosen[row]
        along = enter[line] + shares.mean(axis=1) * inside[row]
        return Probe(start[line] + along * direction[line], direction[line])


def _central(places: Points) -> complex:
    """The place nearest to the median, which may itself lie on empty ground."""
    return complex(places[np.abs(places - np.median(places.real) - 1j * np.median(places.imag)).argmin()])
