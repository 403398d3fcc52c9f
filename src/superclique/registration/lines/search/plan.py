"""Which sweeps to make, and in what order.

A sweep turns a disc of the smaller side's lines through every angle, at a few scales, over one level of
the larger side. The disc is a fixed number of cells wide, which fixes the steps of angle and scale. So on
a coarse level it spans much ground and costs little, and on a fine one it finds a small chip.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....arrays import Floats
from ....pose.warp import Warp
from .sides import Level, Side
from .sweep import Turning

# Judgements, unless a source is given.
_RADIUS, _LEAST_RADIUS = 26, 7  # cells
_STEP = 1.4  # cells by which the disc's rim moves from one angle or scale to the next
_POINTS = 160  # of a probe
_SHIFT_RADIUS, _SHIFT_POINTS = 60, 640  # without turns, only the bending of the ground limits the disc
_SCALE_RANGE = np.log(6)  # either way from the ratio of the sides' typical lengths
# How far the logarithm of the scale usually is from two guesses: that the sides' lines are alike in
# length, and that they cover the same ground.
_ALIKE_SPREAD, _AS_LARGE_SPREAD = 0.4, 0.2
_SCALES_IN_A_SWEEP = 6  # that share the drawing of a field
_OVERSIZE = 1.15  # how much larger than the target a probe's side may be, so that the two roles overlap
_IN_PARTS = 1.5  # a side this much wider than the disc is also tried from the middle of each quarter
_CENTRAL, _OFF_CENTRE = 0.8, 0.3  # the chance that a full disc finds the pose
_OVERHEAD = 2e9  # of any sweep, in additions
# Additions in all, and for each line of the larger side. Chips of 40 lines took up to half as many to find.
_LEAST_BUDGET, _MOST_BUDGET, _BUDGET_OF_A_LINE = 1.3e11, 3e11, 1.2e8
_RIVAL_BUDGET = 3e10  # additions


@dataclass(frozen=True, eq=False)
class SweepPlan:
    """The disc of `probe` around `centre` against one level of `target`, at some scales."""

    probe: Side
    centre: complex
    target: Side
    level: Level
    scales: Floats
    turns: bool
    first_angle: float = 0.0

    def radius(self, scale: float) -> float:
        """The disc's radius in the probe's units."""
        return (_RADIUS if self.turns else _SHIFT_RADIUS) * self.level.cell / scale

    def turnings(self) -> Iterator[Turning]:
        for scale in self.scales:
            most = _POINTS if self.turns else _SHIFT_POINTS
            probe = self.probe.probe(self.centre, self.radius(scale), self.level.cell / scale, most)
            count = self._angles(scale)
            factors = scale * np.exp(1j * (self.first_angle + 2 * np.pi * np.arange(count) / count))
            yield Turning(probe, factors, mirrored=False)
            if self.turns:
                yield Turning(probe.mirrored(), factors, mirrored=True)

    @property
    def poses(self) -> float:
        """How many poses the sweep tells apart."""
        cells = (np.sqrt(self.target.area) / self.level.cell + 2 * _RADIUS) ** 2
        return cells * sum(map(self._angles, self.scales)) * (1 + self.turns)

    @property
    def work(self) -> float:
        return self.poses * _POINTS + _OVERHEAD

    def chance(self, log_scale: Floats) -> Floats:
        """Roughly how likely the sweep is to find the pose, for each logarithm of the true scale."""
        low, high = np.log(self.scales[[0, -1]])
        covered = np.abs(log_scale - (low + high) / 2) < (high - low + _STEP / _RADIUS) / 2
        filled = np.minimum(self.probe.radius * np.exp(log_scale) / self.level.cell / _RADIUS, 1)
        return covered * filled**3 * (_CENTRAL if self.centre == self.probe.centres[0] else _OFF_CENTRE)

    def _angles(self, scale: float) -> int:
        return int(np.ceil(2 * np.pi / _step(self.probe, self.level, scale))) if self.turns else 1


def shift_sweeps(data: Side, model: Side) -> list[SweepPlan]:
    """The sweeps for an unknown shift."""
    probe, target = sorted((data, model), key=lambda side: side.radius)
    sweeps = [
        SweepPlan(probe, centre, target, target.levels[0], np.ones(1), False) for centre in probe.centres
    ]
    return sweeps if probe.radius > sweeps[0].radius(1) else sweeps[:1]


def similarity_sweeps(data: Side, model: Side) -> Iterator[SweepPlan]:
    """The sweeps for an unknown similarity, as many as the budget allows.

    Next is always the sweep with the best chance for its work, given that those before it found nothing.
    """
    sweeps = [*_possible_sweeps(data, model), *_possible_sweeps(model, data)]
    alike, as_large = np.log(model.length / data.length), np.log(model.radius / data.radius)
    scale = alike + np.linspace(-_SCALE_RANGE, _SCALE_RANGE, 200)
    belief = _bell(scale - alike, _ALIKE_SPREAD) + _bell(scale - as_large, _AS_LARGE_SPREAD)
    finds = np.array([sweep.chance(scale if sweep.probe is data else -scale) for sweep in sweeps])
    work, spent = np.array([sweep.work for sweep in sweeps]), 0.0
    budget = np.clip(_BUDGET_OF_A_LINE * max(len(data.lines), len(model.lines)), _LEAST_BUDGET, _MOST_BUDGET)
    while spent < budget and finds.any():
        best = int(np.argmax(finds @ belief / work))
        yield sweeps[best]
        belief, spent = belief * (1 - finds[best]), spent + work[best]
        finds[best] = 0


def rival_sweep(data: Side, model: Side, pose: Warp) -> SweepPlan:
    """The finest affordable sweep at exactly the scale of a pose, starting from its angle."""
    probe, target, scale, angle = data, model, pose.scale, pose.rotation
    if data.radius * scale > model.radius:
        probe, target, scale, angle = model, data, 1 / scale, angle if pose.mirrored else -angle
    sweeps = [
        SweepPlan(probe, probe.centres[0], target, level, np.array([scale]), True, angle)
        for level in target.levels
    ]
    return next((sweep for sweep in sweeps if sweep.work < _RIVAL_BUDGET), sweeps[-1])


def _possible_sweeps(probe: Side, target: Side) -> Iterator[SweepPlan]:
    """Each sweep in which `probe` is the smaller side."""
    alike, as_large = target.length / probe.length, target.radius / probe.radius
    for level in target.levels:
        scales = [max(alike / np.exp(_SCALE_RANGE), _LEAST_RADIUS * level.cell / probe.radius)]
        while scales[-1] < min(alike * np.exp(_SCALE_RANGE), as_large * _OVERSIZE):
            scales.append(scales[-1] * np.exp(_step(probe, level, scales[-1])))
        for first in range(0, len(scales) - 1, _SCALES_IN_A_SWEEP):
            some = np.array(scales[first : first + _SCALES_IN_A_SWEEP])
            in_parts = probe.radius * some.mean() > _IN_PARTS * _RADIUS * level.cell
            for centre in probe.centres if in_parts else probe.centres[:1]:
                yield SweepPlan(probe, centre, target, level, some, turns=True)


def _bell(offset: Floats, spread: float) -> Floats:
    """A density with long tails."""
    return 1 / (1 + (offset / spread) ** 2) / spread


def _step(probe: Side, level: Level, scale: float) -> float:
    """The step in angle, and in the logarithm of the scale."""
    return _STEP / min(probe.radius * scale / level.cell, _RADIUS)
