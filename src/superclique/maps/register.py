"""Register one set of segments to another, and judge the result."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..pose.holdout import held_out_error
from ..pose.warp import Warp
from ..segments.geometry import canonical, middles, thinned
from ..segments.grid import grid_of
from ..segments.votes import Ballot
from .lines.bends import COARSE, FINE, voted_warp
from .lines.coverage import coverage_of
from .lines.odds import Noise
from .lines.scene import Scene, scene_of
from .lines.settling import Fit, settle
from .lines.starts import Starts, echoes, starting_poses, vote_cell
from .lines.trials import Trial, first_half, try_pose
from .registration import Coverage, Registration, RivalPose, Search

ENOUGH = 10.0  # nats of held-out evidence, beyond the cost of the search
_ENOUGH_CROSSWISE = 6.0
_RIVAL_SHARE = 0.7  # of the best pose's evidence
# Voting again on data that is partly in place reaches ground that was too steep the first time.
_VOTES = (COARSE, False), (FINE, False), (FINE, True), (FINE, True)
_FIELD_RADIUS = 32  # cells
_WHOLE = 0.98  # share of a scene


def register_lines(data: Floats, model: Floats, search: Search) -> Registration:
    """Find how (n, 2, 2) data segments lie on the map's, within `search`."""
    return register_scene(scene_of(canonical(data)[0], canonical(model)[0]), search)


def register_scene(scene: Scene, search: Search) -> Registration:
    if not len(scene.data):
        return Registration("failed", "the data shows no lines")
    starts = starting_poses(scene, search)
    trials = _ranked(scene, starts.warps, starts, search)
    best = trials[0] if trials else None
    base = Warp() if starts.local or best is None else best.warp
    bent = best is None or best.evidence - starts.cost < ENOUGH
    cost = starts.cost
    if bent:
        field = _bent_trial(scene, base, search)
        cost = 0 if starts.local else starts.cost
        if field is None or field.evidence - cost < ENOUGH:
            evidence = max(best.evidence - starts.cost, 0) if best else 0.0
            return Registration("failed", _nothing_found(search), best and best.warp, evidence)
        best = field

    fit, coverage = _fitted(scene, best.warp, base, search)
    if bent or _steep(fit, vote_cell(scene, search, fit.warp.scale)):
        # Rigid poses that each fit a part of bent ground are no rivals.
        trials = _ranked(scene, echoes(scene, fit.warp, search), starts, search) or [best]
    found = Registration(
        "registered", "", fit.warp, best.evidence - cost, (), fit.stiffness, fit.noise.ends, coverage
    )
    if not _allowed(scene, fit.warp, search):
        return replace(found, verdict="failed", reason=f"the lines agree at a shift beyond {search.limit}")
    if rivals := _rivals(scene, trials, search):
        reason = f"{len(rivals)} other pose(s) fit about as well: the map repeats itself"
        return replace(found, verdict="ambiguous", reason=reason, rivals=_listed(rivals, cost))
    if best.crosswise < _ENOUGH_CROSSWISE:
        slides = [
            best.warp.then(Warp.shift(k * scene.spacing / 2 * best.main_direction).matrix) for k in (-1, 1)
        ]
        rivals = [try_pose(scene, warp, _first_noise(scene, search, warp), "shift") for warp in slides]
        reason = f"the lines that agree all run one way, which leaves the shift along them open within {search.limit}"
        return replace(found, verdict="ambiguous", reason=reason, rivals=_listed(rivals, cost))
    reason = f"held-out map lines agree with the data by {found.evidence:,.0f} nats more than chance"
    return replace(found, reason=reason, held_out=held_out_error(fit.offsets, fit.warp, fit.stiffness))


def _first_noise(scene: Scene, search: Search, warp: Warp) -> Noise:
    cell = vote_cell(scene, search, warp.scale)
    return Noise(0.6 * cell, 0.9 * cell)


def _ranked(scene: Scene, warps: list[Warp], starts: Starts, search: Search) -> list[Trial]:
    """The trials of these poses, best first. One beyond the limit counts only if it has no rival within."""
    trials = [try_pose(scene, warp, _first_noise(scene, search, warp), starts.pose) for warp in warps]
    return sorted(
        trials, key=lambda t: -t.evidence * (1 if _allowed(scene, t.warp, search) else _RIVAL_SHARE)
    )


def _allowed(scene: Scene, warp: Warp, search: Search) -> bool:
    if search.any_pose or search.ties is not None or np.isinf(search.reach):
        return True
    places = middles(thinned(scene.data, 200))
    shift = np.median(warp(places) - places, axis=0)
    slack = max(1 - vote_cell(scene, search) / 4 / max(np.hypot(*shift), 1e-300), 0)
    return bool(search.allows(shift * slack))


def _rivals(scene: Scene, trials: list[Trial], search: Search) -> list[Trial]:
    """The other poses within the limit that have nearly as much evidence as the first."""
    places = middles(thinned(scene.data, 200))
    least, kept = min(_RIVAL_SHARE * trials[0].evidence, trials[0].evidence - ENOUGH), trials[:1]
    for trial in trials[1:]:
        apart = min(np.median(np.hypot(*(trial.warp(places) - other.warp(places)).T)) for other in kept)
        if trial.evidence > least and apart > 3 * scene.grain and _allowed(scene, trial.warp, search):
            kept.append(trial)
    return kept[1:]


def _listed(rivals: list[Trial], cost: float) -> tuple[RivalPose, ...]:
    return tuple(RivalPose(rival.warp, rival.evidence - cost) for rival in rivals)


def _bent_trial(scene: Scene, base: Warp, search: Search) -> Trial | None:
    """Let one half of the map vote for a bent warp, and try it on the other half."""
    half = scene.model[first_half(scene, scene.model)]
    if not len(half):
        return None
    grid, ballot = grid_of(half), Ballot(vote_cell(scene, search, base.scale), _FIELD_RADIUS)
    scene = scene.under(base, ballot.cell * ballot.radius)
    if not len(scene.data):
        return None
    warps = [voted_warp(scene, grid, base, ballot, level) for level in (COARSE, FINE)]
    noise = _first_noise(scene, search, base)
    trials = [try_pose(scene, warp, noise, "shift", both_halves=False) for warp in warps if warp]
    return max(trials, key=lambda trial: trial.evidence, default=None)


def _fitted(scene: Scene, start: Warp, base: Warp, search: Search) -> tuple[Fit, Coverage]:
    """Settle from `start`; unless that fits everywhere with little bending, from the blocks' votes too."""
    ballot = Ballot(vote_cell(scene, search, base.scale), _FIELD_RADIUS)
    scene, noise = scene.under(start, ballot.cell * ballot.radius), _first_noise(scene, search, start)
    fit = settle(scene, start, noise, search)
    coverage = coverage_of(scene, fit)
    for level, revisit in _VOTES:
        if coverage.share >= _WHOLE and not _steep(fit, ballot.cell):
            break
        on = fit.warp if revisit else Warp(fit.warp.matrix)
        bent = voted_warp(scene, scene.grid, on, ballot, level)
        other = bent and _differs(scene, bent, fit.warp, ballot.cell) and settle(scene, bent, noise, search)
        gain = other.evidence - fit.evidence if other else 0.0
        if other and gain > 0:
            fit, coverage = other, coverage_of(scene, other)
        if revisit and gain < ENOUGH:
            break
    return fit, coverage


def _steep(fit: Fit, cell: float) -> bool:
    return fit.stiffness.amplitude > 0.8 * cell


def _differs(scene: Scene, one: Warp, other: Warp, cell: float) -> bool:
    """Whether two warps disagree, anywhere, by more than settling would make up."""
    places = middles(thinned(scene.data, 20_000))
    return bool(np.abs(one(places) - other(places)).max() > 1.5 * cell)


def _nothing_found(search: Search) -> str:
    if search.any_pose or np.isinf(search.reach):
        return "no pose lays the data on the map better than chance would"
    where = "near the tie points" if search.ties is not None else f"within {search.limit}"
    return f"no shift {where} lays the data on the map better than chance would"
