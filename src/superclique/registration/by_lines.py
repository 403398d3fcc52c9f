"""Register one set of segments to another, and give the verdict."""

from dataclasses import replace

from ..pose.warp import Warp
from ..segments.search.poses import rival_poses
from .lines.bends import block_ballot
from .lines.fitting import best_fit, is_steep
from .lines.proof import DISTINCT, ENOUGH, ENOUGH_CROSSWISE, RIVAL_SHARE, best_proof, ranked, tried
from .lines.scene import Scene
from .lines.settling import Fit
from .lines.starts import echoes
from .lines.tolerance import distance_between, within_limit
from .lines.trials import Trial
from .types import Registration, RivalPose, Search

_MOST_RESCALING = 1.25  # a fit that strays further from its start has collapsed on a few lines


def register_scene(scene: Scene, search: Search) -> Registration:
    """Find a pose that held-out lines bear out, fit the warp from it, and look for reasons to doubt it."""
    if not len(scene.data):
        return Registration("failed", "the data shows no lines")
    proof, trials = best_proof(scene, search)
    if proof is None:
        return Registration("failed", _nothing_found(search))
    if proof.evidence < ENOUGH:
        return Registration("failed", _nothing_found(search), proof.trial.warp, max(proof.evidence, 0.0))

    best = proof.trial
    examined = best_fit(scene, best.warp, search)
    fit = examined.fit
    if not 1 / _MOST_RESCALING < fit.warp.scale / best.warp.scale < _MOST_RESCALING:
        return Registration("failed", _nothing_found(search), best.warp)
    found = Registration(
        "registered", "", fit.warp, proof.evidence, (), fit.stiffness, fit.noise.ends, examined.coverage
    )
    open_along = best.main_direction if best.crosswise < ENOUGH_CROSSWISE else None
    if not within_limit(scene, fit.warp, search, open_along):
        return replace(found, verdict="failed", reason=f"the lines agree at a shift beyond {search.limit}")

    rivals, reason = (
        _rivals(scene, best, fit, trials, search),
        "the map repeats itself, and other poses fit about as well",
    )
    if not rivals and open_along is not None:
        slides = (Warp.shift(way * scene.spacing / 2 * open_along) for way in (-1, 1))
        rivals = tried(scene, [best.warp.then(slide.matrix) for slide in slides], "shift", search)
        reason = (
            f"the lines that agree all run one way, so the shift along them is open, even past {search.limit}"
        )
    if rivals:
        poses = tuple(RivalPose(rival.warp, rival.evidence - proof.cost) for rival in rivals)
        return replace(found, verdict="ambiguous", reason=reason, rivals=poses)
    reason = f"held-out map lines agree with the data by {proof.evidence:,.0f} nats more than chance"
    return replace(found, reason=reason, held_out=examined.held_out)


def _rivals(scene: Scene, best: Trial, fit: Fit, trials: list[Trial], search: Search) -> list[Trial]:
    if search.any_pose:
        # The search's steps in scale may have hidden a second place that fits as well.
        more = rival_poses(scene.data, scene.model, best.warp) + echoes(scene, best.warp, search)
        trials = ranked(scene, trials + tried(scene, more, "similarity", search), search)
    if not (best.warp.spline or is_steep(scene, fit, search) or fit.warp.bend > scene.grain):
        return _near_equals(scene, trials, search)
    # Rigid poses that each fit one part of bent ground are no rivals. Shifted copies of the fit may be.
    ballot = block_ballot(scene, search, fit.warp)
    distant = [t for t in trials if distance_between(scene, t.warp, fit.warp) > ballot.cell * ballot.radius]
    copies = ranked(scene, tried(scene, echoes(scene, fit.warp, search), "shift", search), search)
    return _near_equals(scene, copies, search) + _near_equals(scene, [best, *distant], search)


def _near_equals(scene: Scene, trials: list[Trial], search: Search) -> list[Trial]:
    """The other poses within the limit that have nearly as much evidence as the first."""
    kept = trials[:1]
    for trial in trials[1:]:
        strong = trial.evidence > min(RIVAL_SHARE * kept[0].evidence, kept[0].evidence - ENOUGH)
        apart = min(distance_between(scene, trial.warp, other.warp) for other in kept)
        if strong and apart > DISTINCT * scene.grain and within_limit(scene, trial.warp, search):
            kept.append(trial)
    return kept[1:]


def _nothing_found(search: Search) -> str:
    if search.any_pose or search.reach == float("inf"):
        return "no pose lays the data on the map better than chance would"
    where = "near the tie points" if search.ties is not None else f"within {search.limit}"
    return f"no shift {where} lays the data on the map better than chance would"
