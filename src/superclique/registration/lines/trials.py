"""The trial of a pose: fit it on half of the map, and score it on the other half."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ...pose.fit import Pose, Stiffness, fit_warp
from ...pose.warp import Warp
from ...segments.geometry import middles, steps
from .noise import Noise
from .odds import Overlay, overlay_of, shared_out, true_count
from .scene import Scene

_ROUNDS = 3
_SECTORS = 12  # of the half circle of directions
_SECTORS_IN_A_BUNDLE = 3


@dataclass(frozen=True, eq=False)
class Trial:
    """A pose, and its held-out evidence in nats: `gains` from lines with these `angles`, and chance's cost.

    Costs are gains below zero. Angles are in the map, modulo pi.
    """

    warp: Warp
    gains: Floats
    angles: Floats

    @cached_property
    def evidence(self) -> float:
        return float(self.gains.sum())

    @cached_property
    def crosswise(self) -> float:
        """The evidence that is left without the best bundle of near-parallel lines."""
        sectors = np.bincount((self.angles * _SECTORS / np.pi).astype(int) % _SECTORS, self.gains, _SECTORS)
        return (
            self.evidence - np.sum([np.roll(sectors, k) for k in range(_SECTORS_IN_A_BUNDLE)], axis=0).max()
        )

    @property
    def main_direction(self) -> Floats:
        """The unit vector along which the lines that give most evidence run."""
        angle = np.angle((np.maximum(self.gains, 0) ** 2 * np.exp(2j * self.angles)).sum()) / 2
        return np.array([np.cos(angle), np.sin(angle)])


def first_half(scene: Scene, model: Floats) -> Mask:
    """Whether map segments lie on the white squares of a chessboard whose squares are a field wide."""
    square = ((middles(model) - scene.grid.low) / scene.spacing).astype(np.int64)
    return (square[:, 0] + square[:, 1]) % 2 == 0


def try_pose(scene: Scene, start: Warp, noise: Noise, pose: Pose, *, both_halves: bool = True) -> Trial:
    """Correct `start` rigidly on each half of the map, and sum the evidence that the other half gives.

    Without `both_halves` only the second half is scored, for a start that has seen the first.
    """
    scene = scene.under(start, noise.gate).sample()
    if not len(scene.data):
        return Trial(start, np.zeros(0), np.zeros(0))
    whole = overlay_of(replace(scene, data=start(scene.data)), Warp(), noise.gate)
    white, white_by_chance = (
        first_half(scene, scene.model[runs.model]) for runs in (whole.runs, whole.chance.runs)
    )
    halves = [whole.part(white == colour, white_by_chance == colour) for colour in (True, False)]

    scores, corrections = [], []
    for fitted, held in (halves, halves[::-1])[: 1 + both_halves]:
        correction, learned = _fit(fitted, noise, pose, scene.grain)
        scores.append(_score(held, correction, learned))
        corrections.append(correction.matrix)
    gains, lines = map(np.concatenate, zip(*scores, strict=True))
    dx, dy = steps(scene.model[lines]).T
    return Trial(start.then(np.mean(corrections, axis=0)), gains, np.arctan2(dy, dx) % np.pi)


def _fit(overlay: Overlay, noise: Noise, pose: Pose, grain: float) -> tuple[Warp, Noise]:
    correction, across = Warp(), overlay.runs.across
    for _ in range(_ROUNDS):
        ratios = overlay.ratios(across, noise)
        probability = shared_out(true_count(ratios, rounds=3) * ratios, overlay.runs.model)
        if probability.sum() < 2:
            break
        correction = fit_warp(overlay.offsets(probability * noise.trust(across)), correction, Stiffness(pose))
        across = overlay.across(correction)
        noise = noise.learned(across, probability, grain)
    # What is fitted to a few lines fits the others less well.
    return correction, Noise(noise.offset * 1.15, noise.tilt)


def _score(overlay: Overlay, correction: Warp, noise: Noise) -> tuple[Floats, Ints]:
    """The terms of sum(log(1 + T ratio)) - T, and each one's map segment. T goes where chance's runs are.

    A map segment counts once, however many fragments it has, and a data segment once, however many map
    lines lie within its noise.
    """
    runs, ratios = overlay.runs, overlay.ratios(overlay.across(correction), noise)
    highest = np.zeros(len(overlay.segments))
    np.maximum.at(highest, runs.data, ratios)
    best = ratios == highest[runs.data]
    lines, line_of = np.unique(runs.model[best], return_inverse=True)
    ratios = totals(line_of, ratios[best])
    count, chance = true_count(ratios), overlay.chance.likeness(noise)
    costs = count * chance / chance.sum() if len(chance) else np.full(len(lines), count / max(len(lines), 1))
    charged = overlay.chance.runs.model if len(chance) else lines
    return np.concatenate([np.log1p(count * ratios), -costs]), np.concatenate([lines, charged])
