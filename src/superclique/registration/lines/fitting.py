"""The best fit from a start that has passed its trial: settle, and try what the blocks' votes suggest."""

from dataclasses import dataclass, replace

import numpy as np

from ...pose.holdout import HeldOut, held_out_error
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..types import Coverage, Search
from .bends import COARSE, FINE, block_ballot, voted_warp
from .coverage import coverage_of
from .scene import Scene
from .settling import Fit, settle
from .tolerance import first_noise, vote_cell, yardstick_of
from .trials import Trial
from .growth.growing import Growth, Soil, local_affines
from .growth.seeds import VIABLE
import os

# Voting again on data that is partly in place reaches ground that was too steep the first time.
_VOTES = (COARSE, False), (FINE, False), (FINE, True), (FINE, True)
_NEGLIGIBLE, _FEW_BLOCKS = 0.02, 4  # a share of the scene and a number of blocks, that may be left out
_WORTH_ANOTHER = 10.0  # nats
_LUCK_OF_A_LINE = (
    0.4  # nats that votes can gain for each map line that they move, in ground that is all clutter
)
_DIFFERENT = 1.5  # cells; settling would make up a smaller difference
_FEW_FIELDS = 3.0
_PLACES = 20_000


@dataclass(frozen=True, eq=False)
class Examined:
    """A fit, and what its held-out blocks say of it: its error, its evidence in nats, and where it holds."""

    fit: Fit
    held_out: HeldOut
    evidence: float
    coverage: Coverage


def best_fit(scene: Scene, start: Trial, search: Search) -> Fit:
    """Settle from `start`. Unless that fits everywhere, grow outward from where it does, and let blocks vote."""
    ballot, noise = block_ballot(scene, search, start.warp), first_noise(scene, search, start.warp)
    scene, yardstick = scene.under(start.warp, ballot.cell * ballot.radius), yardstick_of(scene, search, start.warp)
    best = _examined(scene, settle(scene, start.warp, noise.at_least(start.noise), search))
    places = middles(thinned(scene.data, _PLACES))
    lines = min(len(scene.data), len(scene.model))

    def moved_share(warp: Warp) -> float:
        return np.mean(np.hypot(*(warp(places) - best.fit.warp(places)).T) > _DIFFERENT * ballot.cell)

    def gain_from(bent: Warp | None) -> float:
        """Settle from another start, and keep the better fit."""
        nonlocal best
        if not (bent and moved_share(bent)):
            return 0.0
        other = _examined(scene, settle(scene, bent, noise, search))
        allowed = yardstick.within_limit(replace(start, warp=other.fit.warp), search)
        luck = _LUCK_OF_A_LINE * lines * (1 if best.fit.noise.is_rough(scene.grain) else moved_share(other.fit.warp))
        gain = other.evidence * (1 if allowed else 0.5) - luck - best.evidence
        best = other if gain > 0 else best
        return gain

    def unsettled() -> Coverage | None:
        return None if is_steep(scene, best.fit, search) else best.coverage

    if search.stiffness and not search.stiffness.amplitude:
        return best.fit
    for _ in range(2):
        if _is_whole(best.coverage) and not is_steep(scene, best.fit, search):
            return best.fit
        if gain_from(_regrown(scene, best, search)) < _WORTH_ANOTHER:
            break
    if _is_whole(best.coverage) and best.fit.noise.offset < 0.25 * scene.grain and not os.environ.get("VOTE"):
        return best.fit
    for level, revisit in _VOTES:
        # On gentle ground only the parts that do not fit need a vote.
        settled = unsettled()
        if settled and _is_whole(settled):
            break
        base = best.fit.warp if revisit or settled else Warp(best.fit.warp.matrix)
        gain = gain_from(voted_warp(scene, base, ballot, level, settled))
        if gain < _WORTH_ANOTHER and (revisit or (settled and level == FINE)):
            break
    return best.fit


def _is_whole(coverage: Coverage) -> bool:
    return 1 - coverage.share <= min(_NEGLIGIBLE, _FEW_BLOCKS / max(coverage.holds.sum(), 1))


def _regrown(scene: Scene, examined: Examined, search: Search) -> Warp | None:
    """The warp that grows from the sure runs on covered ground."""
    fit, runs = examined.fit, examined.fit.overlay.runs
    places = middles(scene.data[runs.data])
    sure = (fit.probability > 0.8) & examined.coverage.contains(fit.warp(places))
    if sure.sum() < 20:
        return None
    soil = Soil.of(scene, search.noise or search.resolution * fit.warp.scale / 2)
    affines = local_affines(fit.warp, places[sure], scene.grain / fit.warp.scale)
    growth = Growth.planted(soil, runs.data[sure], runs.model[sure], affines).spread().matured()
    return growth.warp("affine" if search.turns else "shift") if growth.nats > VIABLE else None


def _examined(scene: Scene, fit: Fit) -> Examined:
    held_out = held_out_error(fit.offsets, fit.warp, fit.stiffness)
    unseen = replace(fit, residual=fit.residual + held_out.by_offset - fit.offsets.residuals(fit.warp))
    unseen = unseen.with_learned_noise(scene.grain)
    return Examined(fit, held_out, unseen.evidence, coverage_of(scene, unseen))


def is_steep(scene: Scene, fit: Fit, search: Search) -> bool:
    """Whether the ground bends by about the tolerance of a vote within a few fields, fitted or not."""
    reach = min(_FEW_FIELDS * scene.spacing / (fit.stiffness.length * fit.warp.scale), 1)
    unfitted = max(fit.noise.offset**2 - (fit.noise.tilt / 2) ** 2, 0)
    return (reach * fit.warp.bend) ** 2 + 4 * unfitted > (0.85 * vote_cell(scene, search, fit.warp)) ** 2
