"""Runs in the engine's terms: a unary model of data segments against stretches, and a motion model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..engine.assignment import Candidates
from ..pose.fit import fit_warp, log_prior
from ..pose.warp import Warp
from ..registration.lines.settling import Fit
from ..segments.geometry import middles
from .habits import Habits

_LEAST_CLUTTER = 0.03  # even a segment that has a partner stands for this much clutter
_MOST_DETECTED = 0.9
_VOUCHED = (
    1.07  # a run vouches for a little more than its own length, as its stretch need not be covered whole
)


@dataclass(frozen=True, eq=False)
class Described:
    """Some runs' (traits, n) levels, and their odds by class before any habit is known."""

    levels: Ints
    first_odds: Floats


@dataclass(frozen=True, eq=False)
class Contest:
    """The unary model. Run k of `fit` is a candidate pair of its data segment and `stretch[k]`."""

    fit: Fit
    stretch: Ints
    stretches: Floats
    runs: Described
    chance_runs: Described
    length_in_view: float  # of the map, where there is data

    def candidates(self, motion: "Lie") -> Candidates:
        overlay = self.fit.overlay
        return Candidates(
            overlay.runs.data, self.stretch, motion.scores, (len(overlay.segments), len(self.stretches))
        )

    def offsets(self, motion: "Lie", data: Ints, model: Ints) -> Floats:
        return motion.warp(middles(self.fit.overlay.segments[data])) - middles(self.stretches[model])


@dataclass(frozen=True, eq=False)
class Lie:
    """The motion model: how the data lies on the map, and what its true runs look like."""

    contest: Contest
    warp: Warp
    across: Floats
    habits: Habits
    probability: Floats
    moves: int  # rounds left in which the warp is refitted

    @classmethod
    def first(cls, contest: Contest, moves: int) -> "Lie":
        fit = contest.fit
        return cls(contest, fit.warp, fit.across, Habits.unknown(contest.runs.levels), fit.probability, moves)

    @cached_property
    def log_prior(self) -> float:
        return log_prior(self.warp, self.contest.fit.stiffness)

    def refit(self, candidates: Candidates, probability: Floats) -> "Lie":
        contest, fit, lie = self.contest, self.contest.fit, replace(self, probability=probability)
        if self.moves:
            precision = probability * fit.noise.trust(self.across) / fit.noise.offset**2
            warp = fit_warp(fit.overlay.offsets(precision), self.warp, fit.stiffness)
            lie = replace(lie, warp=warp, across=fit.overlay.across(warp), moves=self.moves - 1)
        by_chance = contest.chance_runs.levels, lie.clutter_likeness()
        return replace(lie, habits=self.habits.learned(contest.runs.levels, probability, *by_chance))

    def clutter_likeness(self) -> Floats:
        """The likeness of chance's runs, counting a data segment as far as it is clutter."""
        overlay, noise = self.contest.fit.overlay, self.contest.fit.noise
        clutter = 1 - np.bincount(overlay.runs.data, self.probability, len(overlay.segments))
        weight = (
            np.maximum(clutter, _LEAST_CLUTTER)[overlay.chance.data] * self.contest.chance_runs.first_odds
        )
        return overlay.chance.likeness(noise) * weight

    @cached_property
    def scores(self) -> Floats:
        """log(true runs of this kind / clutter of this kind) - log(1 - P), for the detection probability P.

        That is M + F - c of the point-set paper's eq. 8, with densities that are measured.
        """
        runs, overlay, noise = self.contest.runs, self.contest.fit.overlay, self.contest.fit.noise
        likeness = (
            overlay.agreement
            * noise.density(self.across)
            * runs.first_odds
            * self.habits.factors(runs.levels)
        )
        odds = likeness * max(self.probability.sum(), 1) / overlay.expected(self.clutter_likeness())
        seen = (
            self.probability * np.minimum(_VOUCHED * overlay.runs.cover[:, 1], 1) * overlay.runs.span
        ).sum()
        return np.log(odds) - np.log1p(-min(seen / self.contest.length_in_view, _MOST_DETECTED))
