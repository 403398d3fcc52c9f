"""The odds that a run is a true match, against the chance of such a run, which is measured.

The likeness of a run is the density of its offsets across the line, times a weight for how its ends
agree. Divided by the total likeness that the same data finds at wrong offsets, and multiplied by the
number of true runs, that is the ratio of true to accidental runs of its kind.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.chance import slid
from ...segments.geometry import points_along
from ...segments.runs import Runs, find_runs
from .noise import Noise
from .scene import SegmentSets

# Judgements, unless a source is given.
_CHANCE_SEGMENTS = 6000  # that are slid, which measures chance to a few per cent
_MOST_SLIDES = 48  # of one segment


def agreement(runs: Runs) -> Floats:
    """What the ends say: lines break, but seldom overshoot."""
    on_data, on_model = runs.cover.T
    return on_data**3 * on_model * np.sqrt(on_model)


@dataclass(frozen=True, eq=False)
class Chance:
    """The runs that the data finds at wrong offsets."""

    runs: Runs
    weight: Floats

    def likeness(self, noise: Noise) -> Floats:
        """Each run's part of the likeness that the data would find in one place by chance."""
        return self.weight * noise.tilt_density(self.runs.across)


def measure_chance(scene: SegmentSets, moved: Floats, gate: float) -> Chance:
    """Slide each of the `moved` segments just off the map's line, in many ways, and collect their runs.

    Clutter gathers near real lines, so chance is measured as close by as the gate allows. A wide gate must
    not slide the data off the map, where it would find too little.
    """
    count = max(min(_CHANCE_SEGMENTS, _MOST_SLIDES * len(moved)), 1)
    width = np.clip(scene.spacing, 2 * gate, 10 * gate)
    clear = np.clip(width / 2, 1.25 * gate, 2 * gate)
    _, copies = slid(moved, count, along=min(width, scene.spacing), nearest=clear, furthest=width)
    runs = find_runs(copies, scene.grid, gate)
    # Mean offsets are uniform within the gate, so each run stands for all of them.
    return Chance(runs, agreement(runs) * len(moved) / count / (2 * gate))


@dataclass(frozen=True, eq=False)
class Overlay:
    """The runs of data `segments` under `warp`, with what chance would give there."""

    segments: Floats
    warp: Warp
    runs: Runs
    chance: Chance
    gate: float

    @cached_property
    def agreement(self) -> Floats:
        return agreement(self.runs)

    @cached_property
    def _rows(self) -> Offsets:
        """Two offsets for each piece, weighted by the piece's part in its run."""
        pieces = self.runs.pieces
        position = points_along(
            self.segments.take(self.runs.data[pieces.run], axis=0), pieces.on_data
        ).reshape(-1, 2)
        part = np.sqrt((pieces.on_data[:, 1] - pieces.on_data[:, 0]) / self.runs.cover[pieces.run, 0])
        return Offsets(
            position,
            pieces.normal.repeat(2, 0),
            pieces.target.repeat(2),
            part.repeat(2),
            pieces.run.repeat(2),
        )

    def part(self, runs: Mask, chance_runs: Mask) -> "Overlay":
        chance = Chance(self.chance.runs[chance_runs], self.chance.weight[chance_runs])
        return replace(self, runs=self.runs[runs], chance=chance)

    def across(self, warp: Warp) -> Floats:
        """(n, 2): how far the map lies to the left of each run's ends, under a slightly different warp."""
        return self.at_ends(self.residuals(warp))

    def residuals(self, warp: Warp) -> Floats:
        """The same at both ends of every piece: a value for each row of `offsets`."""
        return self._rows.residuals(warp)

    def at_ends(self, residual: Floats) -> Floats:
        """(n, 2): of a value for each row of `offsets`, those at the two ends of each run."""
        return residual[self._end_rows]

    @cached_property
    def _end_rows(self) -> Ints:
        return np.column_stack([2 * self.runs.first, 2 * (self.runs.first + self.runs.count) - 1])

    def offsets(self, precision: Floats) -> Offsets:
        """What the runs ask of the warp, given the precision of each one's mean offset."""
        rows = self._rows
        weight = (precision / 2).repeat(2 * self.runs.count)
        weight *= rows.weight
        return replace(rows, weight=weight)

    def ratios(self, across: Floats, noise: Noise) -> Floats:
        """Each run's odds for each true run that the scene holds. By chance they sum to 1."""
        return self.agreement * noise.density(across) / self.expected(self.chance.likeness(noise))

    def expected(self, likeness: Floats) -> float:
        """The sum of chance likenesses, with one run more than was seen, so that it is never zero."""
        return float(likeness.sum() + (likeness.max() if len(likeness) else 1 / (2 * self.gate**2)))


def overlay_of(scene: SegmentSets, warp: Warp, gate: float) -> Overlay:
    """The scene under a warp."""
    moved = warp(scene.data)
    return Overlay(
        scene.data, warp, find_runs(moved, scene.grid, gate), measure_chance(scene, moved, gate), gate
    )


def shared_out(odds: Floats, rivals: Ints) -> Floats:
    """Probabilities, when at most one of the runs with the same number in `rivals` is true."""
    return odds / (1 + np.bincount(rivals, odds)[rivals])
