"""Bent proposals. Each is fitted to part of the map, and tried on the rest."""

from dataclasses import replace

import numpy as np

from ...pose.warp import Warp
from ...segments.grid import grid_of
from ..types import Search
from ..verdict import convinces
from .bends import COARSE, FINE, block_ballot, voted_warp
from .growth.growing import Growth, Soil
from .growth.seeds import sprouts
from .scene import Scene
from .starts import LOOK_BEYOND
from .tolerance import first_noise
from .trials import BLACK, ONE_QUARTER, WHITE, Trial, quarters, try_pose

_SHARED_LINES = 15.0  # nats: what a bent warp can learn of the held-out part through lines that enter both
_MOST_GROWTHS = 5
_FEWEST_TO_GROW = 60  # segments on each side; a quarter of fewer could not convince


def voted_trials(scene: Scene, search: Search, base: Warp, cost: float) -> list[Trial]:
    """Let the blocks of half the map vote for bends of `base`. The better trial, if any."""
    ballot, half = block_ballot(scene, search, base), scene.model[np.isin(quarters(scene, scene.model), WHITE)]
    scene = scene.under(base, ballot.cell * ballot.radius)
    if not (len(half) and len(scene.data)):
        return []
    voters, noise = replace(scene, grid=grid_of(half)), first_noise(scene, search, base)
    warps = [voted_warp(voters, base, ballot, level) for level in (COARSE, FINE)]
    trials = [try_pose(scene, warp, noise, "shift", cost + _SHARED_LINES, BLACK) for warp in warps if warp]
    return sorted(trials, key=lambda trial: (not convinces(trial), -trial.nats))[:1]


def grown_trials(scene: Scene, search: Search, prior: Warp | None) -> list[Trial]:
    """Grow warps from wedges of junctions, near a `prior` or else at any pose. The trials, best first.

    Growths that convince and do not contradict the best are parts of it. The others are its rivals.
    """
    base = Warp(prior.matrix) if prior else Warp()
    scene = scene.under(base, LOOK_BEYOND * search.reach) if prior else scene
    if min(len(scene.data), len(scene.model)) < _FEWEST_TO_GROW:
        return []
    moved = replace(scene, data=base(scene.data))
    soil = Soil.of(moved, search.noise or (search.resolution * base.scale / 2 if prior else 0.0))
    sown_in = soil.without(np.isin(quarters(scene, scene.model), ONE_QUARTER))

    def warp_of(growth: Growth) -> Warp:
        return replace(growth, soil=replace(soil, scene=scene)).warp("affine" if search.turns else "shift")

    def trial_of(growth: Growth) -> Trial:
        warp = warp_of(growth)
        return try_pose(scene, warp, first_noise(scene, search, warp), "shift", cost + _SHARED_LINES, ONE_QUARTER)

    trials: list[Trial] = []
    for growths, cost in sprouts(soil, sown_in, LOOK_BEYOND * search.reach + scene.spacing if prior else None):
        tried = sorted(((trial_of(g), g) for g in growths[:_MOST_GROWTHS]), key=lambda pair: -pair[0].nats)
        if tried and convinces(tried[0][0]):
            (best, whole), rivals = tried[0], []
            for trial, growth in tried[1:]:
                if whole.contradicts(growth):
                    rivals.append(trial)
                elif convinces(trial):
                    whole = whole.joined(growth)
            return [replace(best, warp=warp_of(replace(whole, soil=soil).spread().matured())), *rivals]
        trials = trials or [trial for trial, _ in tried[:1]]
    return trials
