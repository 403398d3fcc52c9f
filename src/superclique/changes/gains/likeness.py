"""How likely an unmapped line is to be real, learnt without any example of a false one.

The data's lines that lie on the map are real. The others are a mixture of real ones, which resemble them,
and clutter. With `s(x)` the probability that an unmapped line of traits x is real, a line of those traits
is a mapped one with probability `s / (s + k)`, for some constant k. Both are fitted by maximum likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from ...arrays import Floats, Mask
from ...segments.geometry import thinned

_SAMPLE = 3000
# Chosen on simulated countryside, for probabilities that are true ones.
_KNEES = (0.25, 0.7)
_USUAL_SLOPES, _SLOPE_DOUBTS = (0.3, 0), (0.6, 0.15)
_USUAL_ODDS, _ODDS_DOUBT = 5.0, 0.7
_USUAL_SHARE, _SHARE_DOUBT = 0.05, 100
_LEAST_SPREAD = 0.3  # of that of all lines: mapped ones may all be alike in a trait


@dataclass(frozen=True, eq=False)
class Trait:
    """A value for each line. `better` is 1 if more can only make it more real, and -1 for the reverse."""

    values: Floats
    better: int


def probability_real(described: list[Trait], on_map: Mask, comparable: Mask) -> Floats:
    """The probability of each `comparable` line that is not `on_map`, and 0 for the others."""
    values = np.column_stack([trait.better * trait.values for trait in described]).astype(float)
    probability, asked = np.zeros(len(values)), comparable & ~on_map
    if asked.any():
        mapped = values[on_map & comparable]
        probability[asked] = _fitted(mapped, values[asked]) if len(mapped) else 0.5
    return probability


def _fitted(mapped: Floats, unmapped: Floats) -> Floats:
    from scipy.optimize import minimize

    samples = thinned(mapped, _SAMPLE), thinned(unmapped, _SAMPLE)
    knees = np.quantile(samples[0], _KNEES, axis=0)
    spread = np.hypot(samples[0].std(axis=0), _LEAST_SPREAD * np.concatenate(samples).std(axis=0)) + 1e-9

    def shortfalls(values: Floats) -> Floats:
        return (np.minimum(values[:, None] - knees, 0) / spread).reshape(len(values), -1)

    traits = shortfalls(np.concatenate(samples))
    is_mapped = np.arange(len(traits)) < len(samples[0])
    usual = np.r_[np.log(_USUAL_SHARE), _USUAL_ODDS, np.repeat(_USUAL_SLOPES, len(spread))]
    usual[0] += np.log(len(samples[1]) / len(unmapped) * len(mapped) / len(samples[0]))
    doubt = np.r_[_SHARE_DOUBT, _ODDS_DOUBT, np.repeat(_SLOPE_DOUBTS, len(spread))]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_k, odds, slopes = parameters[0], parameters[1], parameters[2:]
        real = odds + traits @ slopes
        score = log_expit(real) - log_k
        error = expit(score) - is_mapped
        pull, surprise = error * expit(-real), (parameters - usual) / doubt
        gradient = np.r_[-error.sum(), pull.sum(), pull @ traits] + surprise / doubt
        return surprise @ surprise / 2 - log_expit(np.where(is_mapped, score, -score)).sum(), gradient

    limits = [(None, None)] * 2 + [(0, None)] * traits.shape[1]
    _, odds, *slopes = minimize(loss, usual, jac=True, bounds=limits).x
    return expit(odds + shortfalls(unmapped) @ slopes)
