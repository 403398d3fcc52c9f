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
from .tolerance import first_noise, vote_cell, within_limit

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


def best_fit(scene: Scene, start: Warp, search: Search) -> Examined:
    """Settle from `start`; unless that fits everywhere with little bending, from the blocks' votes too."""
    ballot, noise = block_ballot(scene, search, start), first_noise(scene, search, start)
    scene = scene.under(start, ballot.cell * ballot.radius)
    best = _examined(scene, settle(scene, start, noise, search))
    places = middles(thinned(scene.data, _PLACES))
    lines = min(len(scene.data), len(scene.model))

    def moved_share(warp: Warp) -> float:
        return np.mean(np.hypot(*(warp(places) - best.fit.warp(places)).T) > _DIFFERENT * ballot.cell)

    for level, revisit in _VOTES if search.stiffness is None or search.stiffness.amplitude else ():
        # On gentle ground only the parts that do not fit need a vote.
        settled = None if is_steep(scene, best.fit, search) else best.coverage
        if settled and 1 - settled.share <= min(_NEGLIGIBLE, _FEW_BLOCKS / max(settled.holds.sum(), 1)):
            break
        base, gain = best.fit.warp if revisit or settled else Warp(best.fit.warp.matrix), 0.0
        if (bent := voted_warp(scene, base, ballot, level, settled)) and moved_share(bent):
            other = _examined(scene, settle(scene, bent, noise, search))
            allowed = within_limit(scene, other.fit.warp, search)
            luck = _LUCK_OF_A_LINE * lines * moved_share(other.fit.warp)
            gain = other.evidence * (1 if allowed else 0.5) - luck - best.evidence
            best = other if gain > 0 else best
        if gain < _WORTH_ANOTHER and (revisit or (settled and level == FINE)):
            break
    return best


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
