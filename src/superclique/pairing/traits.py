"""What true routes look like in one scene, learnt against the routes that chance makes.

Each trait of a route (how its ends fall short, how long it is, ...) has a table of likelihood ratios.
Iterative proportional fitting makes chance's routes, so weighted, resemble the true ones.
"""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints
from .attributes import LineNoise, Readings

# Judgements. Without any traits F1 falls by up to 0.05, and without one of them by up to 0.02.
_LEVELS = 12  # of each trait, at most
_PRIOR_ROUTES = 4.0  # a ratio stays near 1 until its level has more routes than this
_UNSEEN = 10.0  # routes' worth of chance that is taken to look like true routes
_SWEEPS = 2
_GAP_STEPS = np.array([-1 / 4, -1 / 16, 0, 1 / 16, 1 / 8, 1 / 5, 1 / 3, 1 / 2])  # shares of the route
_COVER_STEPS = np.linspace(0.1, 0.9, 9)
_BEND_STEPS = np.array([1, 2, 4])  # times the noise


def trait_levels(readings: Readings, noise: LineNoise, legs: Ints, typical: float) -> Ints:
    """(traits, k): the level of each reading. `typical` is the length of a typical line."""
    gaps = np.where(readings.flush, 0, readings.gaps) / readings.span[:, None]
    first, last = np.where(readings.flush, 0, 1 + np.searchsorted(_GAP_STEPS, gaps)).T
    sizes = (
        np.clip(2 * np.log2(size / typical) + 7, 0, _LEVELS - 1) for size in (readings.length, readings.span)
    )
    levels = [
        np.minimum(first, last),
        np.maximum(first, last),
        np.searchsorted(_COVER_STEPS, 1 - np.maximum(gaps, 0).sum(axis=1)),
        np.minimum(legs - 1, 2) + 3 * np.searchsorted(_BEND_STEPS, readings.bend / noise.ends),
        *sizes,
    ]
    return np.array(levels, np.uint8)


@dataclass(frozen=True, eq=False)
class TraitLikelihoods:
    """`tables[trait, level]` multiplies the odds of the routes with that level of that trait."""

    tables: Floats = field(default_factory=lambda: np.ones((0, _LEVELS)))  # none are known at first

    def ratios(self, levels: Ints) -> Floats:
        product = np.ones(levels.shape[1])
        for table, level in zip(self.tables, levels, strict=False):
            product *= table[level]
        return product

    def learned(
        self, true: Ints, probability: Floats, by_chance: Ints, density: Floats
    ) -> "TraitLikelihoods":
        """From the levels of routes that are `true` with `probability`, and those of chance's."""
        total = probability.sum()
        if not (density.any() and total):
            return self
        # Chance can make any route, though its sample may lack some kinds: their ratios must not run away.
        levels = np.concatenate([by_chance, true], axis=1)
        unseen = _UNSEEN / (_UNSEEN + density.sum() ** 2 / (density**2).sum())
        weight = np.concatenate([(1 - unseen) * density / density.sum(), unseen * probability / total])
        weight *= self.ratios(levels)
        counts = [np.bincount(level, probability, _LEVELS) for level in true]
        tables = self.tables.copy() if len(self.tables) else np.ones((len(true), _LEVELS))
        for _ in range(_SWEEPS):
            for table, level, count in zip(tables, levels, counts, strict=True):
                expected = np.bincount(level, weight, _LEVELS) * total / weight.sum() / table
                change = (count + _PRIOR_ROUTES) / (expected + _PRIOR_ROUTES) / table
                table *= change
                weight *= change[level]
        return TraitLikelihoods(tables)
