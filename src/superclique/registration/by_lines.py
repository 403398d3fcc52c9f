"""Register one set of segments to another."""

from dataclasses import replace

import numpy as np

from ..compute import serial_blas
from .lines.bends import block_ballot
from .lines.carriageways import readings
from .lines.coverage import ValidatedFit
from .lines.hypotheses import best_trials, ranked, tried
from .lines.regrowth import best_fit, is_steep
from .lines.scene import SegmentSets
from .lines.search.poses import rival_poses
from .lines.starts import echoes
from .lines.tolerance import pose_metric
from .lines.trials import PoseTrial
from .types import PoseEvidence, Registration, Search, Unregistered
from .verdict import ENOUGH, PoseMetric, near_equals, nothing_found, objection

# Judgements.
_MOST_BENT_ANEW = 3  # shifted copies of a fit
_MOST_RESCALING = 1.25  # a fit that strays further from its start has collapsed on a few lines


@serial_blas()
def register_lines(scene: SegmentSets, search: Search) -> Registration:
    """Find a pose that held-out lines bear out, fit the warp from it, and look for reasons to doubt it."""
    if not len(scene.data):
        return Unregistered("failed", "the data shows no lines")
    read = [(each, best_trials(each, search)) for each in readings(scene)]
    scene, trials = max(read, key=lambda pair: pair[1][0].promise if pair[1] else -np.inf)
    trials = [replace(trial, cost=trial.cost + np.log(len(read))) for trial in trials]
    if not trials or trials[0].evidence < ENOUGH:
        return nothing_found(search, *trials[:1])

    validated = best_fit(scene, trials[0], search)
    best, fit = trials[0], validated.fit
    if not 1 / _MOST_RESCALING < fit.warp.scale / best.warp.scale < _MOST_RESCALING:
        return nothing_found(search, replace(best, nats=0.0))
    metric = pose_metric(scene, search, fit.warp, fit.noise.offset)

    def rivals() -> list[PoseEvidence]:
        contests = _contests(scene, trials, validated, metric, search)
        return [rival for contest in contests for rival in near_equals([*contest], metric, search)]

    refusal = objection(replace(best, warp=fit.warp), rivals, metric, search)
    return refusal or validated.registered(best.evidence)


def _contests(
    scene: SegmentSets, trials: list[PoseTrial], validated: ValidatedFit, metric: PoseMetric, search: Search
) -> list[list[PoseTrial]]:
    """Lists of trials that can be compared with one another, each led by its best."""
    best, fit = trials[0], validated.fit
    if search.any_pose and not best.warp.spline:
        # The search's steps in scale may have hidden a second place that fits as well.
        more = rival_poses(scene.data, scene.model, best.warp) + echoes(scene, best.warp, search, best.noise)
        trials = ranked(
            scene, trials + tried(scene, more, "similarity", search, best.cost, best.noise), search
        )
    if not (best.warp.spline or is_steep(scene, fit, search) or fit.warp.bend > scene.grain):
        return [trials]
    # Rigid poses that each fit one part of bent ground are no rivals. Shifted copies of the fit may be.
    ballot, shifted = block_ballot(scene, search, fit.warp), echoes(scene, fit.warp, search, fit.noise)
    copies = ranked(scene, tried(scene, shifted, "shift", search, best.cost, fit.noise), search)
    reach = 0.0 if best.warp.spline else ballot.cell * ballot.radius
    copies += _bent_anew(scene, copies, validated, metric, search)
    return [copies, [best, *(t for t in trials[1:] if metric.distance(t.warp, fit.warp) > reach)]]


def _bent_anew(
    scene: SegmentSets, copies: list[PoseTrial], validated: ValidatedFit, metric: PoseMetric, search: Search
) -> list[PoseTrial]:
    """The best shifted `copies` of a fit, each with bends of its own, and with nats on the copies' scale.

    The fit's bends suit its own place alone. On a grid of streets, others may suit the next place as well.
    """
    apart = (each for each in copies if metric.distance(each.warp, validated.fit.warp) > metric.distinct)
    strong = [each for each in apart if each.nats > ENOUGH and metric.within_limit(each, search)]
    fits = ((each, best_fit(scene, each, search)) for each in strong[:_MOST_BENT_ANEW])
    return [
        replace(each, warp=own.fit.warp, nats=copies[0].nats * own.evidence / max(validated.evidence, ENOUGH))
        for each, own in fits
    ]
