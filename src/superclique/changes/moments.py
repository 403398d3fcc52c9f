"""The priors that can be read off the map's stretches directly, before any is judged."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from .borders import Steps
from .priors import Priors
from .sightings import Sightings
from .stretches import Stretches

# A few motorways must not set the moments of the streets, so ridges are clipped at so many standard
# deviations. That, and the faint lines that pass for gone, narrow the spread by about this factor.
_CLIP, _NARROWED = 2.0, 1.15
_SPREADS, _MOST_SKEW = (0.2, 1.0), 2.0  # an exponential distribution has that skew
_STEP_SIZES = 0.0, 0.15, 0.3, 0.6, 1.2  # over the typical one: none, two faint, two plain
_STEPLESS = 0.02, 0.5
_ROUNDS = 30


def with_varieties(priors: Priors, stretches: Stretches, sightings: Sightings, standing: Floats) -> Priors:
    """The moments of the excess ridge, from products of stretches that share an arc but not their noise.

    `sightings` have one offset, and `standing` is the probability that each stretch is there.
    """
    excess = sightings.ridge[..., 0] - sightings.expected
    limit = _CLIP * np.sqrt(np.vdot(excess**2, sightings.weight) / (sightings.weight.sum() + 1e-9))
    pull = (sightings.weight > 0) * (stretches.length * standing).astype("f")[:, None]
    contrast = sightings.contrast
    sums = (
        (pull * excess.clip(-limit, limit) @ contrast).astype(float),
        (pull @ contrast**2).astype(float) + 1e-9,
    )
    pairs, triples = (np.where(stretches.arc[lag:] == stretches.arc[:-lag], 1, 1e-9) for lag in (2, 4))
    second = np.divide(*((each[2:] * each[:-2]) @ pairs for each in sums))
    third = np.divide(*((each[4:] * each[2:-2] * each[:-4]) @ triples for each in sums))
    spread = float(np.clip(np.sqrt(max(second, 0)), *_SPREADS))
    # A long tail towards no ridge at all would be that of the lost lines.
    away = np.sign(np.vdot(pull * contrast, sightings.expected))
    skew = away * np.clip(away * third / spread**3, 0, _MOST_SKEW)
    return replace(priors, spread=spread * _NARROWED, skew=float(skew))


def with_borders(priors: Priors, steps: Steps, sightings: Sightings) -> Priors:
    """How far the map's lines are more than steps, and how many of them show no step.

    A loss is told by the lack of what every line of the kind shows. If ridges differ more than they agree,
    and if many steps are faint, then lines that show nothing are no surprise.
    """
    agreed, weight = sightings.signal.sum(), sightings.weight.sum(axis=0)
    varied, stepped = weight @ sightings.contrast**2 * priors.spread**2, weight @ sightings.step_size**2
    distinct = float(min(2 * agreed / (varied + stepped), 1) ** 2)
    # Half of the lines that are more than a border leave it behind; a mere border cannot.
    stays = float(np.clip(2 * distinct * agreed / (agreed + stepped), 0.01, 0.5))
    blank, fainter, faint, *_ = _step_shares(steps)
    stepless = float(np.clip(fainter + faint / 2, *_STEPLESS))
    return replace(priors, border_stays=stays, stepless=stepless, distinct=distinct, blank=float(blank))


def _step_shares(steps: Steps) -> Floats:
    """The share of the arcs whose steps are of each size, by EM."""
    arcs, dates = steps.stretches.sides_by_arc, np.ones(len(steps.typical), np.float32)
    ratios = np.array([arcs.sums(steps.ratios(size) @ dates) for size in _STEP_SIZES])
    likelihood = softmax(ratios[:, arcs.sums(steps.information @ dates) > 0], axis=0).astype(float)
    share = np.full(len(_STEP_SIZES), 1 / len(_STEP_SIZES))
    for _ in range(_ROUNDS):
        share = (share * (likelihood @ (1 / (share @ likelihood))) + 1) / (likelihood.shape[1] + len(share))
    return share
