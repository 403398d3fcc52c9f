"""How likely an unmapped line is to be real, learnt without any example of a false one.

The data's lines that lie on the map are real. The others are a mixture of real ones, which resemble them,
and clutter. With `s(x)` the probability that an unmapped line of traits x is real, a line of those traits
is a mapped one with probability `s / (s + k)`, for some constant k. Both are fitted by maximum likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ..arrays import Floats, Mask
from ..segments.geometry import thinned

_SAMPLE = 3000
_USUAL_ODDS = 2.5  # the log odds that an unmapped line is real if it looks like the mapped ones
_ODDS_DOUBT, _SLOPE_DOUBT = 0.7, 2.0  # standard deviations of the priors


@dataclass(frozen=True, eq=False)
class Trait:
    """A value for each line. `better` is 1 if more can only make it more real, -1 for the reverse, else 0."""

    values: Floats | Mask
    better: int = 0


def probability_real(described: list[Trait], on_map: Mask, comparable: Mask) -> Floats:
    """The probability of each `comparable` line that is not `on_map`, and 0 for the others."""
    values = np.column_stack([trait.values for trait in described]).astype(float)
    probability, asked = np.zeros(len(values)), comparable & ~on_map
    if asked.any():
        mapped = values[on_map]
        probability[asked] = (
            _fitted(mapped, values[asked], [each.better for each in described]) if len(mapped) else 0.5
        )
    return probability


def _fitted(mapped: Floats, unmapped: Floats, better: list[int]) -> Floats:
    from scipy.optimize import minimize

    samples = thinned(mapped, _SAMPLE), thinned(unmapped, _SAMPLE)
    centre, spread = samples[0].mean(axis=0), np.concatenate(samples).std(axis=0) + 1e-9
    traits = (np.concatenate(samples) - centre) / spread
    is_mapped = np.arange(len(traits)) < len(samples[0])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_k, odds, slopes = parameters[0], parameters[1], parameters[2:]
        real = odds + traits @ slopes
        score = log_expit(real) - log_k
        error = expit(score) - is_mapped
        pull = error * expit(-real)
        prior = np.r_[0, (odds - _USUAL_ODDS) / _ODDS_DOUBT, slopes / _SLOPE_DOUBT]
        gradient = np.r_[
            -error.sum(), pull.sum() + prior[1] / _ODDS_DOUBT, pull @ traits + prior[2:] / _SLOPE_DOUBT
        ]
        return prior @ prior / 2 - log_expit(np.where(is_mapped, score, -score)).sum(), gradient

    limits = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (0, 0, *better)]
    start = np.r_[0, _USUAL_ODDS, np.zeros(len(centre))]
    _, odds, *slopes = minimize(loss, start, jac=True, bounds=limits).x
    return expit(odds + (unmapped - centre) / spread @ slopes)
