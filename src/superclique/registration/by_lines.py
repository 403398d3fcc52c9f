"""Register one set of segments to another."""

from dataclasses import replace

from ..segments.geometry import middles, thinned
from ..segments.search.poses import rival_poses
from .lines.bends import block_ballot
from .lines.coverage import registered
from .lines.fitting import best_fit, is_steep
from .lines.proof import DISTINCT, best_proof, ranked, tried
from .lines.scene import Scene
from .lines.settling import Fit
from .lines.starts import echoes
from .lines.tolerance import vote_cell
from .lines.trials import Trial
from .types import PoseEvidence, Registration, Search, Unregistered
from .verdict import ENOUGH, Yardstick, near_equals, nothing_found, objection

_MOST_RESCALING = 1.25  # a fit that strays further from its start has collapsed on a few lines
_PLACES = 200


def register_lines(scene: Scene, search: Search) -> Registration:
    """Find a pose that held-out lines bear out, fit the warp from it, and look for reasons to doubt it."""
    if not len(scene.data):
        return Unregistered("failed", "the data shows no lines")
    proof, trials = best_proof(scene, search)
    if proof is None:
        return nothing_found(search)
    best = _evidence(proof.trial, proof.cost)
    if best.evidence < ENOUGH:
        return nothing_found(search, best)

    fit = best_fit(scene, best.warp, search).fit
    if not 1 / _MOST_RESCALING < fit.warp.scale / best.warp.scale < _MOST_RESCALING:
        return nothing_found(search, replace(best, nats=0.0))
    places, slack = middles(thinned(scene.data, _PLACES)), vote_cell(scene, search, fit.warp) / 4
    yardstick = Yardstick(places, DISTINCT * scene.grain, slack, scene.spacing / 2)

    def rivals() -> list[PoseEvidence]:
        contests = _contests(scene, proof.trial, fit, trials, yardstick, search)
        ranks = ([_evidence(trial, proof.cost) for trial in contest] for contest in contests)
        return [rival for poses in ranks for rival in near_equals(poses, yardstick, search)]

    refusal = objection(replace(best, warp=fit.warp), rivals, yardstick, search)
    return refusal or registered(scene, fit, best.evidence)


def _evidence(trial: Trial, cost: float) -> PoseEvidence:
    return PoseEvidence(trial.warp, trial.evidence, cost, trial.crosswise, trial.main_direction)


def _contests(
    scene: Scene, best: Trial, fit: Fit, trials: list[Trial], yardstick: Yardstick, search: Search
) -> list[list[Trial]]:
    """Lists of trials that can be compared with one another, each led by its best."""
    if search.any_pose:
        # The search's steps in scale may have hidden a second place that fits as well.
        more = rival_poses(scene.data, scene.model, best.warp) + echoes(scene, best.warp, search)
        trials = ranked(scene, trials + tried(scene, more, "similarity", search), search)
    if not (best.warp.spline or is_steep(scene, fit, search) or fit.warp.bend > scene.grain):
        return [trials]
    # Rigid poses that each fit one part of bent ground are no rivals. Shifted copies of the fit may be.
    ballot = block_ballot(scene, search, fit.warp)
    distant = [t for t in trials if yardstick.distance(t.warp, fit.warp) > ballot.cell * ballot.radius]
    copies = ranked(scene, tried(scene, echoes(scene, fit.warp, search), "shift", search), search)
    return [copies, [best, *distant]]
