"""The pose with the best held-out evidence, beyond what the search and chance itself would have found."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ...pose.fit import Pose
from ...pose.warp import Warp
from ..types import Search
from ..verdict import ENOUGH, RIVAL_SHARE, convinces
from .bent import grown_trials, voted_trials
from .noise import Noise
from .scene import SegmentSets
from .starts import DECOY_COST, Starts, decoys, near_starts, priors_of, wide_starts
from .tolerance import first_noise, pose_metric, rough_cell, rough_noise
from .trials import PoseTrial, try_pose

# Judgements, unless a source is given.
# Lines that wind or run on agree in groups, so that luck brings more than independent lines would give.
# On mirrored real maps the best of all shifts scored up to this multiple of the next three.
_LUCK = 2.4
_MOST_LUCK = 70.0  # nats
_SHARP = 0.4  # grains: a pose that leaves the lines further off may have met a rough map, or bent ground
# Nats for each line, of so many at most. A true pose has 1 to 3, and one that fits a strip of a stretch 0.1.
_FAIR, _MUCH, _MOST_LINES = 0.25, 2.0, 1000
_NONE = Noise(0.0, 0.0)
_RETRIED = 3  # of the wide search's poses, as a rough map's
_QUICK_SWEEPS = 3  # that come before the junctions: they find most poses, and cost about as much


def best_trials(scene: SegmentSets, search: Search) -> list[PoseTrial]:
    """The best trial of any kind of proposal, and then the others of its kind. Empty if there were none."""
    best: list[PoseTrial] = []
    for trials in filter(None, _contests(scene, search)):
        trials = [_null_corrected(scene, trials[0], search), *trials[1:]]
        best = max(best or trials, trials, key=lambda each: (convinces(each[0]), each[0].promise))
        if _suffices(scene, best[0]):
            break
    return best


def _suffices(scene: SegmentSets, best: PoseTrial) -> bool:
    """Whether a pose is clear and no partial fit: it explains much, or fits sharply and explains some."""
    lines = min(len(scene.data), len(scene.model), _MOST_LINES)
    sharp = best.noise.offset < _SHARP * scene.grain
    return best.is_clear and best.promise > (_FAIR if sharp else _MUCH) * lines


def _contests(scene: SegmentSets, search: Search) -> Iterator[list[PoseTrial]]:
    """The trials of each kind of proposal, best first, from the cheapest kind to the dearest."""
    priors = priors_of(scene, search)
    return _near_contests(scene, search, priors) if priors else _wide_contests(scene, search)


def _near_contests(scene: SegmentSets, search: Search, priors: list[Warp]) -> Iterator[list[PoseTrial]]:
    for cell, noise in ((0.0, _NONE), (rough_cell(scene), rough_noise(scene))):
        starts = near_starts(scene, search, priors, cell)
        yield ranked(scene, tried(scene, starts.warps, starts.pose, search, starts.cost, noise), search)
    # A pose that was given has seen nothing of the held-out half, and so costs nothing.
    for prior in priors:
        yield voted_trials(scene, search, prior, 0.0)
    yield grown_trials(scene, search, priors[0])


def _wide_contests(scene: SegmentSets, search: Search) -> Iterator[list[PoseTrial]]:
    sweeps = wide_starts(scene, search)
    rigid = _first_to_convince(scene, islice(sweeps, _QUICK_SWEEPS), [], search)
    if found := bool(rigid) and rigid[0].is_clear:
        yield rigid
    yield (grown := grown_trials(scene, search, None if search.any_pose else Warp()))
    if not (found or grown):
        yield (rigid := _first_to_convince(scene, sweeps, rigid, search))
    if rigid:
        pose: Pose = "similarity" if search.any_pose else "shift"
        warps = [trial.warp for trial in rigid[:_RETRIED]]
        yield ranked(scene, tried(scene, warps, pose, search, rigid[0].cost, rough_noise(scene)), search)
        yield voted_trials(scene, search, rigid[0].warp, rigid[0].cost)


def _first_to_convince(
    scene: SegmentSets, batches: Iterator[Starts], trials: list[PoseTrial], search: Search
) -> list[PoseTrial]:
    """Add the trials of one batch after another, until one is clear. All bear the whole cost."""
    for starts in batches:
        trials = [replace(trial, cost=starts.cost) for trial in trials]
        trials = ranked(scene, trials + tried(scene, starts.warps, starts.pose, search, starts.cost), search)
        if trials and trials[0].is_clear:
            break
    return trials


def tried(
    scene: SegmentSets, warps: list[Warp], pose: Pose, search: Search, cost: float, least: Noise = _NONE
) -> list[PoseTrial]:
    """The trials of rigid poses, each with the noise of a vote, but at `least` this."""
    return [try_pose(scene, w, first_noise(scene, search, w).at_least(least), pose, cost) for w in warps]


def ranked(scene: SegmentSets, trials: list[PoseTrial], search: Search) -> list[PoseTrial]:
    """The trials, best first. One beyond the limit leads only if it has no rival within."""
    if len(trials) < 2:
        return trials
    metric = pose_metric(scene, search, trials[0].warp)
    return sorted(trials, key=lambda t: -t.nats * (1 if metric.within_limit(t, search) else RIVAL_SHARE))


def _null_corrected(scene: SegmentSets, best: PoseTrial, search: Search) -> PoseTrial:
    """Add to the cost the luck that the best wrong shifts nearby have, if that could matter."""
    if not ENOUGH <= best.evidence < ENOUGH + _MOST_LUCK * best.share:
        return best
    metric = pose_metric(scene, search, best.warp, best.noise.offset)
    others = tried(scene, decoys(scene, best.warp, search, best.noise), "shift", search, 0.0, best.noise)
    distinct = (trial for trial in others if metric.distance(trial.warp, best.warp) > metric.distinct)
    wrong = [trial.nats for trial in distinct if trial.nats < RIVAL_SHARE * best.nats]
    luck = _LUCK * np.mean(sorted(wrong)[-3:]) if wrong else 0.0
    return replace(best, cost=best.cost + float(best.share * np.clip(luck - DECOY_COST, 0, _MOST_LUCK)))
