"""The priors that can be read off the map's stretches directly, before any is judged."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from .borders import Steps
from .priors import Priors
from .responses import Responses
from .stretches import Stretches

# A few motorways must not set the moments of the streets, so ridges are clipped at so many standard
# deviations. That, and the faint lines that pass for gone, narrow the spread by about this factor.
# Chosen on real streets.
_CLIP, _NARROWED = 2.0, 1.15
# Judgements:
_SPREADS, _STEPLESS = (0.2, 1.0), (0.05, 0.5)  # the bounds of those priors
_STEP_SIZES = 0.0, 0.15, 0.3, 0.6, 1.2  # over the typical one: none, two faint, two plain
_ROUNDS = 30  # of EM


def with_varieties(priors: Priors, stretches: Stretches, responses: Responses, standing: Floats) -> Priors:
    """The spread of the excess ridge, from products of stretches that share an arc but not their noise.

    `responses` have one offset, and `standing` is the probability that each stretch is there.
    """
    excess = responses.ridge[..., 0] - responses.expected
    limit = _CLIP * np.sqrt(np.vdot(excess**2, responses.weight) / (responses.weight.sum() + 1e-9))
    pull = (responses.weight > 0) * (stretches.length * standing).astype("f")[:, None]
    sums = pull * excess.clip(-limit, limit) @ responses.contrast, pull @ responses.contrast**2 + 1e-9
    pairs = np.where(stretches.arc[2:] == stretches.arc[:-2], 1, 1e-9)
    variance = np.divide(*((each[2:] * each[:-2]) @ pairs for each in sums))
    return replace(priors, spread=float(np.clip(np.sqrt(max(variance, 0)), *_SPREADS)) * _NARROWED)


def with_borders(priors: Priors, steps: Steps, responses: Responses) -> Priors:
    """How far the map's lines are more than steps, and how many of them show no step.

    A loss is told by the lack of what every line of the kind shows. If ridges differ more than they agree,
    and if many steps are faint, then lines that show nothing are no surprise.
    """
    agreed, weight = responses.signal.sum(), responses.weight.sum(axis=0)
    varied, stepped = weight @ responses.contrast**2 * priors.spread**2, weight @ responses.step_size**2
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
