"""The best fit from a start that has passed its trial: settle, and try what the blocks' votes suggest."""

import numpy as np

from ...pose.holdout import HeldOut, held_out_error
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..registration import Coverage, Search
from .bends import COARSE, FINE, block_ballot, voted_warp
from .coverage import coverage_of
from .scene import Scene
from .settling import Fit, settle
from .tolerance import first_noise, vote_cell, within_limit

# Voting again on data that is partly in place reaches ground that was too steep the first time.
_VOTES = (COARSE, False), (FINE, False), (FINE, True), (FINE, True)
_WHOLE = 0.98  # share of a scene
_WORTH_ANOTHER = 10.0  # nats
_PLACES = 20_000


def best_fit(scene: Scene, start: Warp, search: Search) -> tuple[Fit, HeldOut, Coverage]:
    """Settle from `start`; unless that fits everywhere with little bending, from the blocks' votes too."""
    ballot, noise = block_ballot(scene, search, start), first_noise(scene, search, start)
    scene = scene.under(start, ballot.cell * ballot.radius)
    fit = settle(scene, start, noise, search)
    held_out, coverage = _examined(scene, fit)
    places = middles(thinned(scene.data, _PLACES))
    for level, revisit in _VOTES if search.stiffness is None or search.stiffness.amplitude else ():
        if coverage.share >= _WHOLE and not is_steep(scene, fit, search):
            break
        bent = voted_warp(scene, scene.grid, fit.warp if revisit else Warp(fit.warp.matrix), ballot, level)
        gain = 0.0
        # Settling would make up a smaller difference.
        if bent and np.abs(bent(places) - fit.warp(places)).max() > 1.5 * ballot.cell:
            other = settle(scene, bent, noise, search)
            gain = other.evidence * (1 if within_limit(scene, other.warp, search) else 0.5) - fit.evidence
            if gain > 0:
                fit, held_out, coverage = other, *_examined(scene, other)
        if revisit and gain < _WORTH_ANOTHER:
            break
    return fit, held_out, coverage


def _examined(scene: Scene, fit: Fit) -> tuple[HeldOut, Coverage]:
    held_out = held_out_error(fit.offsets, fit.warp, fit.stiffness)
    return held_out, coverage_of(scene, fit, held_out)


def is_steep(scene: Scene, fit: Fit, search: Search) -> bool:
    """Whether the ground bends by about the tolerance of a vote, counting offsets that are left unfitted."""
    unfitted = max(fit.noise.offset**2 - (fit.noise.tilt / 2) ** 2, 0)
    return fit.stiffness.amplitude**2 + 4 * unfitted > (0.85 * vote_cell(scene, search, fit.warp)) ** 2
