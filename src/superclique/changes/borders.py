"""The steps between fields, as evidence that a border is there.

A step is Gaussian, and the same along one pair of fields. It is nothing where both bear the same crop.
"""

import numpy as np

from ..arrays import Floats, Ints
from .priors import Priors
from .sightings import Sightings, random_effect
from .stretches import Runs, Stretches

_SAME_CROP = 0.15  # the chance that a border shows no step on one date


def step_ratios(stretches: Stretches, sightings: Sightings, size: float = 1.0) -> Floats:
    """The log likelihood ratios (sides, dates) of a border against one field, for `size` typical steps."""
    weight, first = sightings.weight, stretches.sides.first
    score, information = (stretches.sides.sums(each) for each in (weight * sightings.step, weight))
    return sometimes(random_effect(score, information, size * sightings.step_size[first]), _SAME_CROP)


def shared_step_ratios(stretches: Stretches, sightings: Sightings) -> Floats:
    """Each stretch's part (stretches, dates) of its side's `step_ratios`."""
    density = step_ratios(stretches, sightings) / np.maximum(stretches.sides.sums(sightings.weight), 1e-9)
    return density[stretches.sides.number] * sightings.weight


def arc_ratios(stretches: Stretches, sightings: Sightings, size: float = 1.0) -> Floats:
    """The `step_ratios` (arcs, dates) of whole arcs."""
    return np.add.reduceat(
        step_ratios(stretches, sightings, size), stretches.sides.number[stretches.arcs.first]
    )


def without_border(arcs: Runs, ratios: Floats, tried: Ints, priors: Priors) -> Floats:
    """Each stretch's part (stretches, tried) of the log likelihood ratio, by the `ratios` of its arc's steps,
    of a loss on one of the dates `tried` that may take the border with it, against a border that stays.
    """
    stands = np.arange(ratios.shape[1])[:, None] < tried
    before, after = ratios @ stands, ratios @ ~stands
    # A step may also fade for a season or for good, which is commoner than that it never shows.
    after = np.where(stands.any(axis=0), sometimes(after, min(3 * priors.stepless, 0.6)), after)
    lost, kept = (before + each for each in (sometimes(after, 1 - priors.border_stays), after))
    ratio = sometimes(lost, priors.stepless) - sometimes(kept, priors.stepless)
    return (ratio / arcs.size[:, None])[arcs.number]


def sometimes(log_ratio: Floats, blank: float) -> Floats:
    """The log likelihood ratio of something that shows nothing with the probability `blank`."""
    return np.logaddexp(log_ratio + float(np.log1p(-blank)), float(np.log(blank)))
