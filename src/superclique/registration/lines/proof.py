"""The pose with the best held-out evidence, beyond what the search and chance itself would have found."""

from dataclasses import dataclass, replace

import numpy as np

from ...pose.fit import Pose
from ...pose.warp import Warp
from ...segments.grid import grid_of
from ..types import Search
from .bends import COARSE, FINE, block_ballot, voted_warp
from .scene import Scene
from .starts import DECOY_COST, Starts, decoys, starting_poses
from .tolerance import distance_between, first_noise, within_limit
from .trials import Trial, first_half, try_pose

ENOUGH = 10.0  # nats of held-out evidence, beyond all costs
ENOUGH_CROSSWISE = 6.0  # nats from the lines that run across the best bundle
RIVAL_SHARE = 0.7  # of the best pose's evidence
DISTINCT = 2.0  # grains between two poses

# Lines that wind or run on agree in groups, so that luck brings more than independent lines would give.
# On mirrored real maps the best of all shifts scored up to this multiple of the next three.
_LUCK = 2.4
_MOST_LUCK = 70.0  # nats
_SHARED_LINES = 15.0  # nats: what a bent warp can learn of the held-out half through lines that enter both


@dataclass(frozen=True, eq=False)
class Proof:
    """A trial, and the evidence that a wrong pose could have reached in its place."""

    trial: Trial
    cost: float

    @property
    def evidence(self) -> float:
        return self.trial.evidence - self.cost

    @property
    def convinces(self) -> bool:
        return self.evidence >= ENOUGH and self.trial.crosswise >= ENOUGH_CROSSWISE


def best_proof(scene: Scene, search: Search) -> tuple[Proof | None, list[Trial]]:
    """The best rigid pose, or a bent one if that does not convince; and all the rigid trials, best first."""
    trials: list[Trial] = []
    starts = Starts([], 0.0, "shift")
    for starts in starting_poses(scene, search):
        trials = ranked(scene, trials + tried(scene, starts.warps, starts.pose, search), search)
        if trials and Proof(trials[0], starts.cost + 2 * ENOUGH).convinces:
            break
    proofs = [_less_luck(scene, Proof(trial, starts.cost), search) for trial in trials[:1]]
    if not any(proof.convinces for proof in proofs):
        # A pose that was given has seen nothing of the held-out half, and so costs nothing.
        bases = [(prior, 0.0) for prior in starts.priors] or [
            (trial.warp, starts.cost) for trial in trials[:1]
        ]
        bent = [
            Proof(t, cost + _SHARED_LINES) for base, cost in bases for t in _bent_trials(scene, base, search)
        ]
        proofs += [_less_luck(scene, proof, search) for proof in bent]
    return max(proofs, key=lambda proof: (proof.convinces, proof.evidence), default=None), trials


def tried(scene: Scene, warps: list[Warp], pose: Pose, search: Search) -> list[Trial]:
    return [try_pose(scene, warp, first_noise(scene, search, warp), pose) for warp in warps]


def ranked(scene: Scene, trials: list[Trial], search: Search) -> list[Trial]:
    """The trials, best first. One beyond the limit leads only if it has no rival within."""
    return sorted(
        trials, key=lambda t: -t.evidence * (1 if within_limit(scene, t.warp, search) else RIVAL_SHARE)
    )


def _less_luck(scene: Scene, proof: Proof, search: Search) -> Proof:
    """Add to the cost the luck that the best wrong shifts nearby have, if that could matter."""
    best = proof.trial
    if not ENOUGH <= proof.evidence < ENOUGH + _MOST_LUCK:
        return proof
    wrong = [
        trial.evidence
        for trial in tried(scene, decoys(scene, best.warp, search), "shift", search)
        if trial.evidence < RIVAL_SHARE * best.evidence
        and distance_between(scene, trial.warp, best.warp) > DISTINCT * scene.grain
    ]
    luck = _LUCK * np.mean(sorted(wrong)[-3:]) if wrong else 0.0
    return replace(proof, cost=proof.cost + float(np.clip(luck - DECOY_COST, 0, _MOST_LUCK)))


def _bent_trials(scene: Scene, base: Warp, search: Search) -> list[Trial]:
    """Let one half of the map vote for bent warps, and try them on the other half."""
    ballot, half = block_ballot(scene, search, base), scene.model[first_half(scene, scene.model)]
    scene = scene.under(base, ballot.cell * ballot.radius)
    if not (len(half) and len(scene.data)):
        return []
    voters, noise = replace(scene, grid=grid_of(half)), first_noise(scene, search, base)
    warps = [voted_warp(voters, base, ballot, level) for level in (COARSE, FINE)]
    return [try_pose(scene, warp, noise, "shift", both_halves=False) for warp in warps if warp]
