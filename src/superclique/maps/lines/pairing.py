"""Which segment is which: the engine, run on data segments and stretches of the map."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...engine.assignment import Candidates
from ...engine.relax import Relaxed, Settings, relax
from ...pose.fit import Stiffness, fit_warp, log_prior
from ...pose.warp import Warp
from ...segments.geometry import bounds, lengths, middles, repeated, typical_length, within
from ...segments.relations import segment_grouping
from ...segments.runs import Runs
from ...segments.stretches import stretches_of
from ..registration import Registration
from .habits import Habits, traits
from .odds import Noise, Overlay, overlay_of
from .scene import Scene
from .settling import Fit

_HOPELESS = 1e-4  # odds below which no habit could save a run
_LEAST_CLUTTER = 0.03  # even a segment that has a partner stands for this much clutter
_MOST_DETECTED = 0.9
_VOUCHED = 1.07
_CARE = 4.0
_ROUNDS = 6
_MOVES = 1  # rounds in which the warp moves: it starts out all but settled
# What a difference of class says before the scene's own habits are known; see `Kinds.levels`.
_CLASS_ODDS = np.array([1.0, 1.0, 0.02])


@dataclass(frozen=True, eq=False)
class Kinds:
    """A small code for each data segment, and perhaps each map segment: a class, or a kind of line."""

    data: Ints
    model: Ints | None = None

    def levels(self, data: Ints, model: Ints) -> tuple[Ints, Floats]:
        """Each pair's level and first odds. With classes on both sides: 0 unknown, 1 the same, 2 not."""
        if self.model is None:
            return self.data[data], np.ones(len(data))
        ours, theirs = self.data[data], self.model[model]
        level = np.where((ours < 0) | (theirs < 0), 0, 1 + (ours != theirs))
        return level, _CLASS_ODDS[level]


@dataclass(frozen=True, eq=False)
class Pairing:
    """The runs that were considered, each a candidate of `relaxed`, and the stretches they compete for."""

    runs: Runs
    stretches: Floats
    relaxed: Relaxed

    @property
    def warp(self) -> Warp:
        return self.relaxed.motion.warp


@dataclass(frozen=True, eq=False)
class _Contest:
    """The engine's unary model: runs, as pairs of a data segment and a stretch."""

    scene: Scene
    overlay: Overlay
    stretch: Ints
    stretches: Floats
    levels: tuple[Ints, Ints]  # the traits of the runs, and of chance's runs
    first_odds: tuple[Floats, Floats]
    stiffness: Stiffness
    noise: Noise
    length_in_view: float

    def candidates(self, motion: "_Lie") -> Candidates:
        shape = len(self.scene.data), len(self.stretches)
        return Candidates(self.overlay.runs.data, self.stretch, motion.scores, shape)

    def offsets(self, motion: "_Lie", data: Ints, model: Ints) -> Floats:
        return motion.warp(middles(self.scene.data[data])) - middles(self.stretches[model])


@dataclass(frozen=True, eq=False)
class _Lie:
    """The engine's motion model: how the data lies on the map, and what its true runs look like."""

    contest: _Contest
    warp: Warp
    across: Floats
    habits: Habits
    probability: Floats
    moves: int

    @cached_property
    def log_prior(self) -> float:
        return log_prior(self.warp, self.contest.stiffness)

    def refit(self, candidates: Candidates, probability: Floats) -> "_Lie":
        contest, lie = self.contest, replace(self, probability=probability)
        if self.moves:
            precision = probability * contest.noise.trust(self.across) / contest.noise.offset**2
            warp = fit_warp(contest.overlay.offsets(precision), self.warp, contest.stiffness)
            lie = replace(lie, warp=warp, across=contest.overlay.across(warp), moves=self.moves - 1)
        true, by_chance = contest.levels
        return replace(lie, habits=self.habits.learned(true, probability, by_chance, lie.clutter_likeness()))

    def clutter_likeness(self) -> Floats:
        """The likeness of chance's runs, counting a data segment as far as it is clutter."""
        overlay = self.contest.overlay
        clutter = 1 - np.bincount(overlay.runs.data, self.probability, len(overlay.segments))
        weight = np.maximum(clutter, _LEAST_CLUTTER)[overlay.chance.data] * self.contest.first_odds[1]
        return overlay.chance.likeness(self.contest.noise) * weight

    @cached_property
    def scores(self) -> Floats:
        """log(true runs of this kind / clutter of this kind), less the log of the chance of a miss."""
        contest = self.contest
        chance = contest.overlay.expected(self.clutter_likeness())
        likeness = contest.overlay.agreement * contest.first_odds[0] * contest.noise.density(self.across)
        odds = likeness * self.habits.factors(contest.levels[0]) * max(self.probability.sum(), 1) / chance
        return np.log(odds) - np.log1p(-self._detected())

    def _detected(self) -> float:
        """The chance that a stretch has a true run: the share of the map in view that such runs cover.

        A run vouches for a little more than its own length, since its stretch need not be covered whole.
        """
        runs = self.contest.overlay.runs
        seen = (self.probability * np.minimum(_VOUCHED * runs.cover[:, 1], 1) * runs.span).sum()
        return min(seen / self.contest.length_in_view, _MOST_DETECTED)


def pair_segments(
    scene: Scene, found: Registration, kinds: Kinds, settings: Settings, *, move: bool, noise: float | None
) -> Pairing:
    """Pair the segments of a registered scene, and refit its warp if it may `move`. `noise` fixes the noise."""
    assert found.warp is not None
    spread = Noise.of_ends(noise or (found.noise if found.noise > 0 else max(scene.grain / 4, 1e-9)))
    overlay = overlay_of(scene, found.warp, spread.gate, care=_CARE)
    fit = Fit.at(overlay, found.stiffness, spread)
    if not noise:
        fit = fit.with_learned_noise(scene.grain).with_learned_noise(scene.grain)
    spread = fit.noise
    moved, at_model = found.warp(scene.data), middles(scene.model)
    in_view = found.coverage.contains(at_model) if found.coverage else np.ones(len(at_model), bool)
    hopeful = (fit.probability > _HOPELESS) & in_view[overlay.runs.model]
    kind, first_odds = kinds.levels(overlay.runs.data, overlay.runs.model)
    runs, odds = overlay.runs[hopeful], (fit.ratios * first_odds)[hopeful]
    stretch, stretches = stretches_of(runs, odds, scene.model)
    # Where the map forks, a segment may have two runs on one stretch; the engine wants one.
    single = _best_of_twins(runs.data * len(stretches) + stretch, odds)
    hopeful[hopeful], runs = single, runs[single]

    chance, field = overlay.chance, typical_length(scene.model)
    chance_kind, chance_odds = kinds.levels(chance.data, chance.runs.model)
    levels = (
        traits(runs, runs.across, spread, field, kind[hopeful]),
        traits(chance.runs, spread.drawn(chance.runs.across), spread, field, chance_kind),
    )
    contest = _Contest(
        scene,
        replace(overlay, runs=runs),
        stretch[single],
        stretches,
        levels,
        (first_odds[hopeful], chance_odds),
        found.stiffness,
        spread,
        length_in_view=lengths(scene.model)[in_view & within(at_model, *bounds(moved))].sum() + field,
    )
    start = _Lie(
        contest,
        found.warp,
        runs.across,
        Habits.unknown(levels[0]),
        fit.probability[hopeful],
        _MOVES * move,
    )
    groupings = segment_grouping(moved), segment_grouping(stretches)
    settings = replace(settings, rounds=min(settings.rounds, _ROUNDS))
    return Pairing(runs, stretches, relax(contest, *groupings, motion=start, settings=settings))


def _best_of_twins(key: Ints, odds: Floats) -> Mask:
    order = np.argsort(key, kind="stable")
    twins = order[repeated(key[order])]
    twins = twins[np.lexsort((-odds[twins], key[twins]))]
    best = np.ones(len(key), bool)
    best[twins[1:][np.diff(key[twins]) == 0]] = False
    return best
