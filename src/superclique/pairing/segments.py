"""Which segment is which: the engine, run on the data's segments and on stretches of the map."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, Mask, bounds
from ..engine.relax import Relaxed, Settings, relax
from ..pose.warp import Warp
from ..registration.lines.noise import Noise
from ..registration.lines.odds import overlay_of
from ..registration.lines.scene import Scene
from ..registration.lines.settling import Fit
from ..registration.types import Registered
from ..relations.arcs import segment_grouping
from ..segments.geometry import lengths, middles, repeated, typical_length, within
from ..segments.runs import Runs
from ..segments.stretches import stretches_of
from .contest import Contest, Described, Lie
from .habits import Kinds, traits

_HOPELESS = 1e-4  # a probability from which no habit could save a run
_CARE = 4.0  # habits need a larger sample of chance than a fit does
_ROUNDS = 6
_MOVES = 1  # rounds in which the warp moves: it starts out all but settled


@dataclass(frozen=True, eq=False)
class Pairing:
    """The runs that were considered, each a candidate of `relaxed`, and the stretches they compete for."""

    runs: Runs
    stretches: Floats
    relaxed: Relaxed
    warp: Warp


def pair_segments(
    scene: Scene, found: Registered, kinds: Kinds, settings: Settings, *, move: bool, noise: float | None
) -> Pairing:
    """Pair a registered scene's segments, and refit its warp if it may `move`. `noise` fixes the noise."""
    moved, at_model = found.warp(scene.data), middles(scene.model)
    covered = found.coverage.contains(at_model)
    in_view = lengths(scene.model)[covered & within(at_model, *bounds(moved))].sum()
    contest = _contest(
        scene, *_candidates(scene, _first_fit(scene, found, noise), kinds, covered), kinds, in_view
    )
    relaxed = relax(
        contest,
        segment_grouping(moved),
        segment_grouping(contest.stretches),
        motion=Lie.first(contest, _MOVES if move else 0),
        settings=replace(settings, rounds=min(settings.rounds, _ROUNDS)),
    )
    # The motion holds all of the fit's working arrays, which a result need not keep.
    return Pairing(
        contest.fit.overlay.runs, contest.stretches, replace(relaxed, motion=None), relaxed.motion.warp
    )


def _first_fit(scene: Scene, found: Registered, noise: float | None) -> Fit:
    spread = Noise.of_ends(noise or (found.noise if found.noise > 0 else scene.grain / 4))
    fit = Fit.at(overlay_of(scene, found.warp, spread.gate, care=_CARE), found.stiffness, spread)
    return fit if noise else fit.with_learned_noise(scene.grain).with_learned_noise(scene.grain)


def _candidates(scene: Scene, fit: Fit, kinds: Kinds, covered: Mask) -> tuple[Fit, Ints, Floats]:
    """The fit of the hopeful runs on `covered` map segments, each one's stretch, and the stretches."""
    runs = fit.overlay.runs
    odds = fit.ratios * kinds.levels(runs.data, runs.model)[1]
    odds *= (fit.probability > _HOPELESS) & covered[runs.model]
    stretch, stretches = stretches_of(runs, odds, scene.model)
    # Where the map forks, a segment may have two runs on one stretch; the engine wants one.
    kept = (odds > 0) & _best_of_twins(runs.data * len(stretches) + stretch, odds)
    used = np.bincount(stretch[kept], minlength=len(stretches)) > 0
    return fit.only(kept), (np.cumsum(used) - 1)[stretch[kept]], stretches.compress(used, 0)


def _contest(
    scene: Scene, fit: Fit, stretch: Ints, stretches: Floats, kinds: Kinds, in_view: float
) -> Contest:
    chance, field = fit.overlay.chance, typical_length(scene.model)

    def described(runs: Runs, data: Ints, across: Floats) -> Described:
        kind, first_odds = kinds.levels(data, runs.model)
        return Described(traits(runs, across, fit.noise, field, kind), first_odds)

    ours = described(fit.overlay.runs, fit.overlay.runs.data, fit.across)
    by_chance = described(chance.runs, chance.data, fit.noise.drawn(chance.runs.across))
    return Contest(fit, stretch, stretches, ours, by_chance, in_view + field)


def _best_of_twins(key: Ints, odds: Floats) -> Mask:
    """Of the runs with the same key, only the one with the best odds."""
    order = np.argsort(key, kind="stable")
    twins = order[repeated(key[order])]
    twins = twins[np.lexsort((-odds[twins], key[twins]))]
    best = np.ones(len(key), bool)
    best[twins[1:][np.diff(key[twins]) == 0]] = False
    return best
