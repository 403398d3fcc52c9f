"""Register one set of segments to another, and judge the result."""

from dataclasses import replace

from ..arrays import Floats
from ..pose.fit import Pose
from ..pose.warp import Warp
from ..segments.geometry import canonical
from ..segments.grid import grid_of
from .lines.bends import COARSE, FINE, block_ballot, voted_warp
from .lines.fitting import best_fit, is_steep
from .lines.scene import Scene, scene_of
from .lines.starts import Starts, echoes, starting_poses
from .lines.tolerance import distance_between, first_noise, within_limit
from .lines.trials import Trial, first_half, try_pose
from .registration import Registration, RivalPose, Search

ENOUGH = 10.0  # nats of held-out evidence, beyond the cost of the search
_ENOUGH_CROSSWISE = 6.0  # nats from the lines that run across the best bundle
_RIVAL_SHARE = 0.7  # of the best pose's evidence
_DISTINCT = 3.0  # grains between two poses


def register_lines(data: Floats, model: Floats, search: Search) -> Registration:
    """Find how (n, 2, 2) data segments lie on the map's, within `search`."""
    return register_scene(scene_of(canonical(data)[0], canonical(model)[0]), search)


def register_scene(scene: Scene, search: Search) -> Registration:
    """Find poses, try them on held-out lines, fit the best, and look for reasons to doubt it."""
    if not len(scene.data):
        return Registration("failed", "the data shows no lines")
    trials: list[Trial] = []
    starts = Starts([], 0.0, "shift")
    for starts in starting_poses(scene, search):
        trials = _ranked(scene, trials + _tried(scene, starts.warps, starts.pose, search), search)
        if trials and _convinces((trials[0], trials[0].evidence - starts.cost - ENOUGH)):
            break
    best, evidence = _best_proof(scene, trials, starts, search)
    if best is None or evidence < ENOUGH:
        return Registration("failed", _nothing_found(search), best and best.warp, max(evidence, 0.0))

    fit, held_out, coverage = best_fit(scene, best.warp, search)
    found = Registration("registered", "", fit.warp, evidence, (), fit.stiffness, fit.noise.ends, coverage)
    open_along = best.main_direction if best.crosswise < _ENOUGH_CROSSWISE else None
    if not within_limit(scene, fit.warp, search, open_along):
        return replace(found, verdict="failed", reason=f"the lines agree at a shift beyond {search.limit}")

    if best.warp.spline or is_steep(scene, fit, search):
        # Rigid poses that each fit one part of bent ground are no rivals. Shifted copies of the fit may be.
        ballot = block_ballot(scene, search, fit.warp)
        distant = [
            t for t in trials if distance_between(scene, t.warp, fit.warp) > ballot.cell * ballot.radius
        ]
        rivals = _rivals(
            scene,
            _ranked(scene, _tried(scene, echoes(scene, fit.warp, search), "shift", search), search),
            search,
        )
        rivals += _rivals(scene, [best, *distant], search)
    else:
        rivals = _rivals(scene, trials, search)
    reason = "the map repeats itself, and other poses fit about as well"
    if not rivals and open_along is not None:
        slides = [Warp.shift(way * scene.spacing / 2 * open_along) for way in (-1, 1)]
        rivals = _tried(scene, [best.warp.then(slide.matrix) for slide in slides], "shift", search)
        reason = (
            f"the lines that agree all run one way, so the shift along them is open, even past {search.limit}"
        )
    if rivals:
        poses = tuple(RivalPose(rival.warp, rival.evidence - best.evidence + evidence) for rival in rivals)
        return replace(found, verdict="ambiguous", reason=reason, rivals=poses)
    reason = f"held-out map lines agree with the data by {evidence:,.0f} nats more than chance"
    return replace(found, reason=reason, held_out=held_out)


def _tried(scene: Scene, warps: list[Warp], pose: Pose, search: Search) -> list[Trial]:
    return [try_pose(scene, warp, first_noise(scene, search, warp), pose) for warp in warps]


def _ranked(scene: Scene, trials: list[Trial], search: Search) -> list[Trial]:
    """The trials, best first. One beyond the limit leads only if it has no rival within."""
    return sorted(
        trials, key=lambda t: -t.evidence * (1 if within_limit(scene, t.warp, search) else _RIVAL_SHARE)
    )


def _best_proof(
    scene: Scene, trials: list[Trial], starts: Starts, search: Search
) -> tuple[Trial | None, float]:
    """The best rigid trial, or a bent one if that does not convince; and its evidence beyond the search."""
    proofs = [(trial, trial.evidence - starts.cost) for trial in trials[:1]]
    if not any(map(_convinces, proofs)):
        # Votes around a pose that was given have seen nothing of the held-out half, and so cost nothing.
        bases = [(starts.prior, 0.0)] if starts.prior else [(trial.warp, starts.cost) for trial in trials[:1]]
        proofs += [
            (bent, bent.evidence - cost) for base, cost in bases for bent in _bent_trials(scene, base, search)
        ]
    return max(proofs, key=lambda proof: (_convinces(proof), proof[1]), default=(None, 0.0))


def _convinces(proof: tuple[Trial, float]) -> bool:
    trial, evidence = proof
    return evidence >= ENOUGH and trial.crosswise >= _ENOUGH_CROSSWISE


def _bent_trials(scene: Scene, base: Warp, search: Search) -> list[Trial]:
    """Let one half of the map vote for bent warps, and try them on the other half."""
    ballot, half = block_ballot(scene, search, base), scene.model[first_half(scene, scene.model)]
    scene = scene.under(base, ballot.cell * ballot.radius)
    if not (len(half) and len(scene.data)):
        return []
    grid, noise = grid_of(half), first_noise(scene, search, base)
    warps = [voted_warp(scene, grid, base, ballot, level) for level in (COARSE, FINE)]
    return [try_pose(scene, warp, noise, "shift", both_halves=False) for warp in warps if warp]


def _rivals(scene: Scene, trials: list[Trial], search: Search) -> list[Trial]:
    """The other poses within the limit that have nearly as much evidence as the first."""
    kept = trials[:1]
    for trial in trials[1:]:
        strong = trial.evidence > min(_RIVAL_SHARE * kept[0].evidence, kept[0].evidence - ENOUGH)
        apart = min(distance_between(scene, trial.warp, other.warp) for other in kept)
        if strong and apart > _DISTINCT * scene.grain and within_limit(scene, trial.warp, search):
            kept.append(trial)
    return kept[1:]


def _nothing_found(search: Search) -> str:
    if search.any_pose or search.reach == float("inf"):
        return "no pose lays the data on the map better than chance would"
    where = "near the tie points" if search.ties is not None else f"within {search.limit}"
    return f"no shift {where} lays the data on the map better than chance would"
