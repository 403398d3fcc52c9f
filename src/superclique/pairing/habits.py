"""What true runs look like in one scene, learnt against the runs that chance makes.

Each trait of a run (how its ends fall short, how much it covers, ...) has a table of factors for the
odds. Iterative proportional fitting makes chance's runs, so weighted, resemble the true ones.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..registration.lines.noise import Noise
from ..segments.runs import Runs

_LEVELS = 12
_PRIOR_RUNS = 4.0  # a factor stays near 1 until a level has more runs than this
_UNSEEN = 10.0  # runs' worth of chance that is taken to look like true runs
_SWEEPS = 2
_OCTAVES = 2.0 ** np.arange(-5, 0)
_GAP_STEPS = np.concatenate([[-1 / 4, -1 / 16, -1e-9, 1e-9], _OCTAVES[1:]])
_COVER_STEPS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
_NOISE_STEPS = np.array([0.5, 1, 1.5, 2, 3, 4])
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


def traits(runs: Runs, across: Floats, noise: Noise, field: float, kind: Ints) -> Ints:
    """(traits, n): the level of each run. `field` is a typical length, and `kind` the caller's own trait."""
    first, last = runs.gaps.T
    # An end is flush with the map's if it is no further from it than noise would put it.
    ends = np.minimum(first, last), np.maximum(first, last)
    gaps = (np.sign(gap) * np.maximum(np.abs(gap) - noise.ends, 0) / runs.span for gap in ends)
    sizes = (
        np.clip(2 * np.log2(size / field) + 7, 0, _LEVELS - 1).astype(int)
        for size in (runs.length, runs.span)
    )
    return np.array(
        [
            *(np.searchsorted(_GAP_STEPS, gap) for gap in gaps),
            np.searchsorted(_COVER_STEPS, runs.cover[:, 1]),
            np.minimum(runs.count - 1, 2) + 3 * np.searchsorted(_NOISE_STEPS[1::2], runs.bend / noise.ends),
            np.searchsorted(_NOISE_STEPS, np.sqrt(noise.distance(across))),
            *sizes,
            kind,
        ],
        np.uint8,
    )


@dataclass(frozen=True, eq=False)
class Habits:
    """`tables[trait, level]` multiplies the odds of the runs with that level of that trait."""

    tables: Floats
    scale: float = 1.0

    @classmethod
    def unknown(cls, levels: Ints) -> "Habits":
        return cls(np.ones((len(levels), _LEVELS)))

    def factors(self, levels: Ints) -> Floats:
        product = np.full(levels.shape[1], self.scale)
        for table, level in zip(self.tables, levels, strict=True):
            product *= table[level]
        return product

    def learned(self, true: Ints, probability: Floats, by_chance: Ints, likeness: Floats) -> "Habits":
        """The habits of the runs with levels `true`, given the levels and likeness of chance's runs.

        The factors average 1 over chance's runs, so that they leave the total likeness as it is.
        """
        total = probability.sum()
        if not (likeness.any() and total):
            return self
        # Chance can make any run, though its sample may lack some kinds: their factors must not run away.
        levels = np.concatenate([by_chance, true], axis=1)
        unseen = _UNSEEN / (_UNSEEN + likeness.sum() ** 2 / (likeness**2).sum())
        weight = np.concatenate([(1 - unseen) * likeness / likeness.sum(), unseen * probability / total])
        weight *= self.factors(levels)
        counts, tables = [np.bincount(level, probability, _LEVELS) for level in true], self.tables.copy()
        for _ in range(_SWEEPS):
            for table, level, count in zip(tables, levels, counts, strict=True):
                expected = np.bincount(level, weight, _LEVELS) * total / weight.sum() / table
                change = (count + _PRIOR_RUNS) / (expected + _PRIOR_RUNS) / table
                table *= change
                weight *= change[level]
        return Habits(tables, self.scale / weight.sum())
