"""How likely an unmapped line is to be real, learnt without any example of a false one.

The data's lines that lie on the map are real. The others are a mixture of real ones, which resemble them,
and clutter. With `s(x)` the probability that an unmapped line of traits x is real, a line of those traits
is a mapped one with probability `s / (s + k)`, where k is the ratio of real unmapped lines to mapped ones.
The log odds of s fall linearly as each trait falls short of what is usual on the map. They and k are fitted
together, by maximum posterior.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from ...arrays import Floats, Mask
from ...segments.geometry import thinned

SAMPLE = 1500  # lines on the map, and as many off it, from which to learn. A judgement, for speed

# Chosen on simulated countryside and on the streets of Santa Monica, for probabilities that are true ones.
# A trait counts against a line below these quantiles of the mapped lines. The priors are those of the nats
# lost for each standard deviation.
_KNEES = (0.25, 0.7)
_USUAL_SLOPES, _SLOPE_DOUBTS = (0.35, 0.05), (0.8, 0.3)
# No data can tell how much clutter looks just like a real line, so those log odds rest on their prior. It
# rises by a share of log k, and by a share of the nats that the mean unmapped line loses: where clutter is
# plainly different, little of it is perfect.
_USUAL_ODDS, _ODDS_DOUBT, _RARITY, _SEPARATION = 5.4, 0.6, 0.75, 0.2
# Nor can it tell many new lines from much clutter that resembles faint ones, as in woods on a single date. So
# a k above this one has a prior, with that standard deviation of its log.
_USUAL_RATIO, _RATIO_DOUBT = 0.25, 0.2
_LEAST_SPREAD = 0.15  # of that of all lines: mapped ones may all be alike in a trait
_VAGUE = 100.0  # nats: as good as no prior, and no bound
_ROUNDS, _SETTLED = 50, 0.05  # the fit ends when a round gains so few nats, mostly within ten


@dataclass(frozen=True, eq=False)
class Likeness:
    """A line has the log odds `most`, less `slopes` for each `spread` that a trait lies below its `knees`."""

    knees: Floats
    spread: Floats
    most: float
    slopes: Floats

    @classmethod
    def of(cls, traits: Floats, length: Floats, on_map: Mask, bias: float = 1) -> "Likeness":
        """Learn from (n, k) traits, of which more is better. Without both sorts of line, the odds are even.

        A line off the map was `bias` times as likely to be among them as one on it.
        """
        count = traits.shape[1]
        mapped, others = (thinned(np.flatnonzero(each), SAMPLE) for each in (on_map, ~on_map))
        if not len(mapped) or not len(others):
            return cls(np.zeros((1, count)), np.ones(count), 0.0, np.zeros(count))
        sample = np.r_[mapped, others]
        low, high, *knees = np.quantile(
            traits[mapped], [0.16, 0.84, *_KNEES], axis=0, weights=length[mapped], method="inverted_cdf"
        )
        spread = np.hypot((high - low) / 2, _LEAST_SPREAD * traits[sample].std(axis=0)) + 1e-9
        blank = cls(np.array(knees, float), spread, 0.0, np.zeros(0))
        shortfalls = blank._shortfalls(traits[sample])
        origin = _SEPARATION * np.average(shortfalls[len(mapped) :], axis=0, weights=length[others])
        bias *= len(others) / len(mapped) * on_map.sum() / (~on_map).sum()
        odds, slopes = _fitted(shortfalls - origin, on_map[sample], np.log(bias))
        return replace(blank, most=odds - float(origin @ slopes), slopes=slopes)

    def log_odds(self, traits: Floats) -> Floats:
        """That unmapped lines of (n, k) traits are real."""
        return self.most + self._shortfalls(traits) @ self.slopes

    def _shortfalls(self, traits: Floats) -> Floats:
        return (np.minimum(traits[:, None] - self.knees, 0) / self.spread).reshape(-1, self.knees.size)


def _fitted(shortfalls: Floats, on_map: Mask, log_bias: float) -> tuple[float, Floats]:
    """The log odds where all `shortfalls` are zero, and the slopes. By Fisher's scoring, in bounds."""
    from scipy.optimize import nnls

    count, traits = len(on_map), shortfalls.shape[1] // len(_KNEES)
    log_k = np.log(_USUAL_RATIO) + log_bias  # as the sample shows it
    usual = np.r_[log_k, _USUAL_ODDS - _RARITY * log_bias, np.repeat(_USUAL_SLOPES, traits)]
    doubts = np.r_[_ODDS_DOUBT, np.repeat(_SLOPE_DOUBTS, traits)]
    lowest = np.r_[-_VAGUE, -_VAGUE, np.zeros(shortfalls.shape[1])]
    terms, sign = np.column_stack([np.full(count, _RARITY), np.ones(count), shortfalls]), 2.0 * on_map - 1

    def precision_at(fit: Floats) -> Floats:
        return np.r_[_RATIO_DOUBT if fit[0] > log_k else _VAGUE, doubts] ** -2.0

    def loss(fit: Floats) -> float:
        mapped = log_expit(terms @ fit) - fit[0]  # the log odds of lying on the map
        return precision_at(fit) @ (fit - usual) ** 2 / 2 - log_expit(sign * mapped).sum()

    fit = usual
    best = loss(fit)
    for _ in range(_ROUNDS):
        real, precision = expit(terms @ fit), precision_at(fit)
        mapped, slopes = real / (real + np.exp(fit[0])), terms * (1 - real)[:, None]
        slopes[:, 0] -= 1
        gradient = (mapped - on_map) @ slopes + precision * (fit - usual)
        root = np.linalg.cholesky((slopes.T * (mapped * (1 - mapped))) @ slopes + np.diag(precision))
        step = lowest - fit + nnls(root.T, root.T @ (fit - lowest) - np.linalg.solve(root, gradient))[0]
        while (now := loss(fit + step)) > best + _SETTLED:
            step /= 2
        fit, gained, best = fit + step, best - now, now
        if gained < _SETTLED:
            break
    return fit[1] + _RARITY * fit[0], fit[2:]
