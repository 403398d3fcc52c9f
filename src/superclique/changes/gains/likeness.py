"""How likely an unmapped line is to be real, learnt without any example of a false one.

The data's lines that lie on the map are real. The others are a mixture of real ones, which resemble them,
and clutter. With `s(x)` the probability that an unmapped line of traits x is real, a line of those traits
is a mapped one with probability `s / (s + k)`, for some constant k. The log odds of s fall linearly as each
trait falls short of what is usual on the map. They and k are fitted together, by maximum posterior.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from ...arrays import Floats, Mask
from ...segments.geometry import thinned

_SAMPLE = 1500  # lines on the map, and as many off it: more did not change the fit
# Chosen on simulated countryside, for probabilities that are true ones. A trait counts against a line below
# these quantiles of the mapped lines. The priors are those of the nats lost for each standard deviation.
_KNEES = (0.25, 0.7)
_USUAL_SLOPES, _SLOPE_DOUBTS = (0.35, 0.05), (0.8, 0.3)
_USUAL_ODDS, _ODDS_DOUBT = 5.0, 0.7  # the prior of the log odds that a line is real if no trait falls short
_LEAST_SPREAD = 0.15  # of that of all lines: mapped ones may all be alike in a trait
_WEIGHT = 0.25  # a line counts for this power of its length: a long one is measured better, but is one line


@dataclass(frozen=True, eq=False)
class Likeness:
    """A line has the log odds `most`, less `slopes` for each `spread` that a trait lies below its `knees`."""

    knees: Floats
    spread: Floats
    most: float
    slopes: Floats

    @classmethod
    def of(cls, traits: Floats, length: Floats, on_map: Mask, wariness: float = 0) -> "Likeness":
        """Learn from (n, k) traits, of which more is better. `wariness` is taken off the prior log odds.

        Without lines both on the map and off it, the odds are even.
        """
        count = traits.shape[1]
        mapped, others = (thinned(np.flatnonzero(each), _SAMPLE) for each in (on_map, ~on_map))
        if not len(mapped) or not len(others):
            return cls(np.zeros((1, count)), np.ones(count), 0.0, np.zeros(count))
        sample = np.r_[mapped, others]
        low, high, *knees = np.quantile(
            traits[mapped], [0.16, 0.84, *_KNEES], axis=0, weights=length[mapped], method="inverted_cdf"
        )
        spread = np.hypot((high - low) / 2, _LEAST_SPREAD * traits[sample].std(axis=0)) + 1e-9
        blank = cls(np.array(knees, float), spread, 0.0, np.zeros(0))
        shortfalls, weight = blank._shortfalls(traits[sample]), length[sample] ** _WEIGHT
        fit = _fitted(shortfalls, on_map[sample], weight, _USUAL_ODDS - wariness)
        return replace(blank, most=fit[0], slopes=fit[1:])

    def log_odds(self, traits: Floats) -> Floats:
        """That unmapped lines of (n, k) traits are real."""
        return self.most + self._shortfalls(traits) @ self.slopes

    def _shortfalls(self, traits: Floats) -> Floats:
        return (np.minimum(traits[:, None] - self.knees, 0) / self.spread).reshape(-1, self.knees.size)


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
