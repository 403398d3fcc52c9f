"""The best fit from a start that has passed its trial: refine it, and grow into the ground that it leaves."""

from dataclasses import replace

import numpy as np

from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..types import Search
from .bends import block_ballot
from .coverage import ValidatedFit
from .fit import LineFit, fit_lines
from .growth.growing import Growth, GrowthSetting, local_affines
from .scene import SegmentSets
from .tolerance import first_noise, least_noise, pose_metric, vote_cell
from .trials import PoseTrial

# Judgements, unless a source is given.
_MOST_GROWTHS = 2  # without any, the error in simulated hills was three times as large
_WORTH_ANOTHER = 10.0  # nats
_LUCK_OF_A_LINE = 0.4  # nats that bends gain for each map line that they move, where all is clutter
_DIFFERENT = 1.5  # cells; refining would make up a smaller difference
_FEW_FIELDS = 3.0  # over which ground is steep or not
_PLACES = 20_000  # at which two warps are compared
_SURE, _FEWEST_SURE = 0.8, 20  # the probability and the number of the runs from which a fit can grow


def best_fit(scene: SegmentSets, start: PoseTrial, search: Search) -> ValidatedFit:
    """Refine `start`. Unless that fits everywhere, grow from where it does."""
    ballot, noise = block_ballot(scene, search, start.warp), first_noise(scene, search, start.warp)
    scene = scene.under(start.warp, ballot.cell * ballot.radius)
    best = ValidatedFit.of(scene, fit_lines(scene, start.warp, noise.at_least(start.noise), search))
    if search.stiffness and not search.stiffness.amplitude:
        return best

    for _ in range(_MOST_GROWTHS):
        steep = is_steep(scene, best.fit, search)
        if best.is_whole and not steep:
            return best
        best, gain = _better(scene, best, _regrown(scene, best, steep, search), start, search)
        if gain < _WORTH_ANOTHER:
            break
    return best


def _better(
    scene: SegmentSets, best: ValidatedFit, bent: Warp | None, start: PoseTrial, search: Search
) -> tuple[ValidatedFit, float]:
    """`best`, or the fit that is refined from `bent` if it gains more than luck would; and that gain."""
    places, cell = middles(thinned(scene.data, _PLACES)), vote_cell(scene, search, start.warp)

    def moved_share(warp: Warp) -> float:
        return float(np.mean(np.hypot(*(warp(places) - best.fit.warp(places)).T) > _DIFFERENT * cell))

    if not (bent and moved_share(bent)):
        return best, 0.0
    fit = fit_lines(scene, bent, first_noise(scene, search, start.warp), search)
    if not fit.offsets.weight.any():
        return best, 0.0
    other = ValidatedFit.of(scene, fit)
    allowed = pose_metric(scene, search, start.warp).within_limit(replace(start, warp=other.fit.warp), search)
    # On a rough map the slightest bend finds something to gain.
    moved = 1.0 if best.fit.noise.is_rough(scene.grain) else moved_share(other.fit.warp)
    luck = _LUCK_OF_A_LINE * min(len(scene.data), len(scene.model)) * moved
    gain = other.evidence * (1 if allowed else 0.5) - luck - best.evidence
    return other if gain > 0 else best, gain


def _regrown(scene: SegmentSets, validated: ValidatedFit, steep: bool, search: Search) -> Warp | None:
    """The warp that grows from the sure runs on covered ground, which stays as it is unless `steep`."""
    fit, runs, places = validated.fit, validated.fit.overlay.runs, middles(scene.data)
    covered = validated.region.contains(fit.warp(places))
    sure = (fit.probability > _SURE) & covered[runs.data]
    if sure.sum() < _FEWEST_SURE:
        return None
    setting, rows = GrowthSetting.of(scene, scene.data, least_noise(search, fit.warp)), runs.data[sure]
    if not steep:
        setting = replace(setting, settled=covered[setting.ground.neighbours].min(axis=1))
    affines = local_affines(fit.warp, places[rows], scene.grain / fit.warp.scale)
    growth = Growth.planted(setting, rows, runs.model[sure], affines).spread().alternated()
    return growth.warp(search, tuned=True) if growth.matched.sum() >= _FEWEST_SURE else None


def is_steep(scene: SegmentSets, fit: LineFit, search: Search) -> bool:
    """Whether the ground bends by about the tolerance of a vote within a few fields, fitted or not."""
    reach = min(_FEW_FIELDS * scene.spacing / (fit.stiffness.length * fit.warp.scale), 1)
    unfitted = max(fit.noise.offset**2 - (fit.noise.tilt / 2) ** 2, 0)
    return (reach * fit.warp.bend) ** 2 + 4 * unfitted > (0.85 * vote_cell(scene, search, fit.warp)) ** 2
