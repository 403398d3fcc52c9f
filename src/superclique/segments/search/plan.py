"""Which sweeps to make, and in what order.

A sweep turns a disc of the smaller side's lines through every angle, at a few scales, over one level of
the larger side. The disc is a fixed number of cells wide, which fixes the steps of angle and scale. So on
a coarse level it spans much ground and costs little, and on a fine one it finds a small chip. Sweeps are
ordered by their work over their chance of holding the answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from .sides import Level, Side
from .sweep import Trial

_RADIUS, _LEAST_RADIUS = 26, 7  # cells
_STEP = 1.4  # cells by which the disc's rim moves from one angle or scale to the next
_POINTS = 160
_SHIFT_RADIUS, _SHIFT_POINTS = 60, 640  # without turns, only the bending of the ground limits the disc
_SCALE_RANGE = np.log(6)  # either way from the ratio of the sides' typical lengths
_SCALE_SPREAD = 0.5  # the logarithm of the true scale is usually this near to a guess
_SCALES_IN_A_SWEEP = 6
_OVERSIZE = 1.15  # how much larger than the target a probe's side may be, so that the two roles overlap
_OFF_CENTRE_CHANCE = 0.15  # that a quarter's disc finds what the central one did not
_OVERHEAD = 1e9  # of any sweep, in additions
_BUDGET = 4e11  # additions in all


@dataclass(frozen=True, eq=False)
class Sweep:
    """The disc of `probe` around `centre` against one level of `target`, at some scales."""

    probe: Side
    centre: complex
    target: Side
    level: Level
    scales: Floats
    turns: bool

    def radius(self, scale: float) -> float:
        """The disc's radius in the probe's units."""
        return (_RADIUS if self.turns else _SHIFT_RADIUS) * self.level.cell / scale

    def trials(self) -> Iterator[Trial]:
        for scale in self.scales:
            most = _POINTS if self.turns else _SHIFT_POINTS
            probe = self.probe.probe(self.centre, self.radius(scale), self.level.cell / scale, most)
            if not len(probe.place):
                continue
            count = self._angles(scale)
            factors = scale * np.exp(2j * np.pi * np.arange(count) / count)
            yield Trial(probe, factors, mirrored=False)
            if self.turns:
                yield Trial(probe.mirrored(), factors, mirrored=True)

    @property
    def poses(self) -> float:
        """How many poses the sweep tells apart."""
        cells = (np.sqrt(self.target.area) / self.level.cell + 2 * _RADIUS) ** 2
        return cells * sum(map(self._angles, self.scales)) * (1 + self.turns)

    @property
    def work(self) -> float:
        return self.poses * _POINTS + _OVERHEAD

    def _angles(self, scale: float) -> int:
        return int(np.ceil(2 * np.pi / _step(self.probe, self.level, scale))) if self.turns else 1


def shift_sweeps(data: Side, model: Side) -> list[Sweep]:
    """The sweeps for an unknown shift."""
    probe, target = sorted((data, model), key=lambda side: side.radius)
    sweeps = [Sweep(probe, centre, target, target.levels[0], np.ones(1), False) for centre in probe.centres]
    return sweeps if probe.radius > sweeps[0].radius(1) else sweeps[:1]


def similarity_sweeps(data: Side, model: Side) -> list[Sweep]:
    """The sweeps for an unknown similarity, as many as the budget allows."""
    rated = [*_rated_sweeps(data, model), *_rated_sweeps(model, data)]
    sweeps = [sweep for sweep, _ in sorted(rated, key=lambda pair: pair[0].work / pair[1])]
    spent = np.cumsum([sweep.work for sweep in sweeps])
    return sweeps[: max(int(np.searchsorted(spent, _BUDGET)), 1)]


def _rated_sweeps(probe: Side, target: Side) -> Iterator[tuple[Sweep, float]]:
    """Each sweep in which `probe` is the smaller side, and its chance of holding the answer."""
    alike, as_large = target.length / probe.length, target.radius / probe.radius
    for level in target.levels:
        scales = [max(alike / np.exp(_SCALE_RANGE), _LEAST_RADIUS * level.cell / probe.radius)]
        while scales[-1] < min(alike * np.exp(_SCALE_RANGE), as_large * _OVERSIZE):
            scales.append(scales[-1] * np.exp(_step(probe, level, scales[-1])))
        for first in range(0, len(scales) - 1, _SCALES_IN_A_SWEEP):
            some = np.array(scales[first : first + _SCALES_IN_A_SWEEP])
            cells = probe.radius * some.mean() / level.cell
            likely = 1 / (1 + (np.log(some / alike) / _SCALE_SPREAD) ** 2) ** 2
            chance = likely.sum() * _step(probe, level, some.mean()) * min(cells / _RADIUS, 1) ** 4
            for k, centre in enumerate(probe.centres if cells > 1.5 * _RADIUS else probe.centres[:1]):
                yield (
                    Sweep(probe, centre, target, level, some, True),
                    chance * (_OFF_CENTRE_CHANCE if k else 1),
                )


def _step(probe: Side, level: Level, scale: float) -> float:
    """The step in angle, and in the logarithm of the scale."""
    return _STEP / min(probe.radius * scale / level.cell, _RADIUS)
