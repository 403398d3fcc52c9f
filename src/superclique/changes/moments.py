"""The priors that can be read off the map's stretches directly, before any is judged."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from .borders import arc_ratios
from .priors import Priors
from .sightings import Sightings
from .stretches import Stretches

# A few motorways must not set the moments of the streets, so ridges are clipped at so many standard
# deviations. That, and the faint lines that pass for gone, narrow the spread by about this factor.
_CLIP, _NARROWED = 2.0, 1.15
_SPREADS, _MOST_SKEW = (0.2, 1.0), 2.0  # an exponential distribution has that skew
_STEP_SIZES = np.array([0.0, 0.15, 0.3, 0.6, 1.2])  # over the typical one: none, two faint, two plain
_STEPLESS = 0.02, 0.5
_ROUNDS = 30


def with_varieties(priors: Priors, stretches: Stretches, sightings: Sightings, standing: Floats) -> Priors:
    """The moments of the excess ridge, from products of stretches that share an arc but not their noise.

    `sightings` have one offset, and `standing` is the probability that each stretch is there.
    """
    excess = sightings.ridge[..., 0] - sightings.expected
    limit = _CLIP * np.sqrt(np.average(excess**2, weights=sightings.weight + 1e-9))
    pull = (sightings.weight > 0) * sightings.contrast * (stretches.length * standing)[:, None]
    sums = (pull * excess.clip(-limit, limit)).sum(axis=1), (pull * sightings.contrast).sum(axis=1) + 1e-9
    pairs, triples = (np.where(stretches.arc[lag:] == stretches.arc[:-lag], 1, 1e-9) for lag in (2, 4))
    second = np.divide(*((each[2:] * each[:-2]) @ pairs for each in sums))
    third = np.divide(*((each[4:] * each[2:-2] * each[:-4]) @ triples for each in sums))
    spread = float(np.clip(np.sqrt(max(second, 0)), *_SPREADS))
    # A long tail towards no ridge at all would be that of the lost lines.
    away = np.sign(np.vdot(pull, sightings.expected))
    skew = away * np.clip(away * third / spread**3, 0, _MOST_SKEW)
    return replace(priors, spread=spread * _NARROWED, skew=float(skew))


def with_borders(priors: Priors, stretches: Stretches, sightings: Sightings) -> Priors:
    """How far the map's lines are more than steps, and how many of them show no step.

    A loss is told by the lack of what every line of the kind shows. If ridges differ more than they agree,
    and if many steps are faint, then lines that show nothing are no surprise.
    """
    agreed = sightings.signal.sum()
    varied = np.vdot(sightings.weight, sightings.contrast**2) * priors.spread**2
    steps = np.vdot(sightings.weight, sightings.step_size**2)
    distinct = float(min(2 * agreed / (varied + steps), 1) ** 2)
    # Half of the lines that are more than a border leave it behind; a mere border cannot.
    stays = float(np.clip(2 * distinct * agreed / (agreed + steps), 0.01, 0.5))
    blank, fainter, faint, *_ = _step_shares(stretches, sightings)
    stepless = float(np.clip(fainter + faint / 2, *_STEPLESS))
    return replace(priors, border_stays=stays, stepless=stepless, distinct=distinct, blank=float(blank))


def _step_shares(stretches: Stretches, sightings: Sightings) -> Floats:
    """The share of the arcs whose steps are of each size, by EM."""
    ratios = np.array([arc_ratios(stretches, sightings, size).sum(axis=1) for size in _STEP_SIZES]).T
    likelihood = softmax(ratios[stretches.arcs.sums(sightings.weight.sum(axis=1)) > 0], axis=1)
    share = np.full(len(_STEP_SIZES), 1 / len(_STEP_SIZES))
    for _ in range(_ROUNDS):
        share = (share * (likelihood.T @ (1 / (likelihood @ share))) + 1) / (len(likelihood) + len(share))
    return share
