"""The steps between fields, as evidence that a border is there.

A step is Gaussian, and the same along one pair of fields. It is nothing where both bear the same crop.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from .priors import Priors
from .responses import Responses, random_effect
from .stretches import Stretches

_SAME_CROP = 0.15  # the chance that a border shows no step on one date. A judgement
# A step may also fade for a season or for good. That is so many times commoner than that it never shows, up
# to this chance. Chosen on simulated countryside.
_FADING = 3.0, 0.6


@dataclass(frozen=True, eq=False)
class Steps:
    """The `score` and `information` (sides, dates) of the steps along stretches, and the `typical` ones."""

    stretches: Stretches
    score: Floats
    information: Floats
    typical: Floats

    @classmethod
    def of(cls, stretches: Stretches, responses: Responses) -> "Steps":
        sums = map(stretches.sides.sums, (responses.weight * responses.step, responses.weight))
        return cls(stretches, next(sums), next(sums), responses.step_size)

    def ratios(self, size: float) -> Floats:
        """The log likelihood ratios (sides, dates) of a border against one field, at `size` typical steps."""
        return sometimes(random_effect(self.score, self.information, size * self.typical), _SAME_CROP)

    @cached_property
    def by_side(self) -> Floats:
        return self.ratios(1.0)

    @cached_property
    def by_arc(self) -> Floats:
        return self.stretches.sides_by_arc.sums(self.by_side)

    def by_stretch(self, weight: Floats) -> Floats:
        """The part of its side's ratios that falls to each stretch, by its `weight` (stretches, dates)."""
        return (self.by_side / np.maximum(self.information, 1e-9)).repeat(
            self.stretches.sides.size, 0
        ) * weight


def without_border(ratios: Floats, tried: Ints, priors: Priors) -> Floats:
    """The log likelihood ratio (arcs, tried), by the `ratios` (arcs, dates) of the steps, of a loss on one of
    the dates `tried` that may take the border with it, against a border that stays.
    """
    stands = (np.arange(ratios.shape[1])[:, None] < tried).astype(np.float32)
    before, after = ratios @ stands, ratios @ (1 - stands)
    after[:, 1:] = sometimes(after[:, 1:], min(_FADING[0] * priors.stepless, _FADING[1]))
    lost, kept = (before + each for each in (sometimes(after, 1 - priors.border_stays), after))
    return sometimes(lost, priors.stepless) - sometimes(kept, priors.stepless)


def sometimes(log_ratio: Floats, blank: float | Floats) -> Floats:
    """The log likelihood ratio of something that shows nothing with the probability `blank`."""
    # `np.logaddexp` is not vectorised, and takes ten times as long.
    blank, most = np.asarray(blank, np.float32), log_ratio.clip(-60, 60)
    return np.log((1 - blank) * np.exp(most) + blank) + np.maximum(log_ratio - 60, 0)
