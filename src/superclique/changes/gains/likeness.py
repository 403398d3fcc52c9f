"""How likely an unmapped line is to be real, learnt without any example of a false one.

The data's lines that lie on the map are real. The others are a mixture of real ones, which resemble them,
and clutter. With `s(x)` the probability that an unmapped line of traits x is real, a line of those traits
is a mapped one with probability `s / (s + k)`, for some constant k. The log odds of s fall linearly as each
trait falls short of what is usual on the map. They and k are fitted together, by maximum posterior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ...arrays import Floats, Mask
from ...segments.geometry import thinned

_SAMPLE = 3000
# Chosen on simulated countryside, for probabilities that are true ones. A trait counts against a line below
# these quantiles of the mapped lines. The priors are those of the nats lost for each standard deviation.
_KNEES = (0.25, 0.7)
_USUAL_SLOPES, _SLOPE_DOUBTS = (0.35, 0.05), (0.4, 0.15)
_USUAL_ODDS, _ODDS_DOUBT = 5.0, 0.7  # the prior of the log odds that a line is real if no trait falls short
# The more there is off the map, the more of it passes for real. So beyond this length, for each unit of
# length on the map, those odds fall by this power.
_USUAL_SURPLUS, _WARINESS = 0.7, 1.7
_USUAL_SHARE = 0.2  # of the lines off the map that are real
_LEAST_SPREAD = 0.3  # of that of all lines: mapped ones may all be alike in a trait
_WEIGHT = 0.25  # a line counts for this power of its length: a long one is measured better, but is one line


@dataclass(frozen=True, eq=False)
class Trait:
    """A value for each line. `better` is 1 if more can only make it more real, and -1 for the reverse."""

    values: Floats
    better: int


def probability_real(
    traits: list[Trait], length: Floats, on_map: Mask, comparable: Mask, surplus: float, faintness: float = 0
) -> Floats:
    """The probability of each `comparable` line that is not `on_map`, and 0 for the others.

    `surplus` is the length of all lines found off the map, over that of those on it. `faintness` is taken
    off the prior log odds of a line that looks just like the mapped ones, unless many such prove real.
    """
    values = np.column_stack([trait.better * trait.values for trait in traits]).astype(float)
    mapped, asked = (np.flatnonzero(comparable & each) for each in (on_map, ~on_map))
    probability = np.where(comparable & ~on_map, 0.5, 0.0)
    if not len(mapped) or not len(asked):
        return probability
    mapped = thinned(mapped, _SAMPLE)
    sample = np.r_[mapped, thinned(asked, _SAMPLE)]
    low, high, *knees = np.quantile(
        values[mapped], [0.16, 0.84, *_KNEES], axis=0, weights=length[mapped], method="inverted_cdf"
    )
    spread = np.hypot((high - low) / 2, _LEAST_SPREAD * values[sample].std(axis=0)) + 1e-9
    shortfalls = (np.minimum(values[:, None] - knees, 0) / spread).reshape(len(values), -1)

    def judged(usual_odds: float) -> Floats:
        odds, *slopes = _fitted(shortfalls[sample], on_map[sample], length[sample] ** _WEIGHT, usual_odds)
        return expit(odds + shortfalls[asked] @ slopes)

    usual_odds = _USUAL_ODDS - _WARINESS * np.log(max(surplus / _USUAL_SURPLUS, 1))
    probability[asked] = judged(usual_odds - faintness)
    if faintness > 0 and (share := probability[asked].mean()) > _USUAL_SHARE:
        probability[asked] = judged(usual_odds - faintness * (_USUAL_SHARE / share) ** 2)
    return probability


def _fitted(shortfalls: Floats, on_map: Mask, weight: Floats, usual_odds: float) -> Floats:
    """The log odds of a line that falls short in nothing, and the slopes."""
    from scipy.optimize import minimize

    traits, weight = shortfalls.shape[1] // len(_KNEES), weight / weight.mean()
    usual = np.r_[0, usual_odds, np.repeat(_USUAL_SLOPES, traits)]
    doubt = np.r_[np.inf, _ODDS_DOUBT, np.repeat(_SLOPE_DOUBTS, traits)]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_k, odds, slopes = parameters[0], parameters[1], parameters[2:]
        real = odds + shortfalls @ slopes
        score = log_expit(real) - log_k
        error = weight * (expit(score) - on_map)
        pull, surprise = error * expit(-real), (parameters - usual) / doubt
        gradient = np.r_[-error.sum(), pull.sum(), pull @ shortfalls] + surprise / doubt
        return surprise @ surprise / 2 - weight @ log_expit(np.where(on_map, score, -score)), gradient

    # Where s is near 1 the loss is flat, so the search also starts from a strict judge.
    limits = [(None, None)] * 2 + [(0, None)] * shortfalls.shape[1]
    starts = usual, usual + np.r_[-2, -1, np.ones(shortfalls.shape[1])]
    return min((minimize(loss, x, jac=True, bounds=limits) for x in starts), key=lambda fit: fit.fun).x[1:]
