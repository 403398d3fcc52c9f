"""The probability that a traced line is of the map's kind, learnt from the lines of a few tiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...arrays import Floats, concatenated
from ...segments.geometry import thinned
from .likeness import SAMPLE, Likeness
from .looks import Looks
from .neighbours import Neighbours

# Chosen on simulated countryside and on the streets of Santa Monica.
_JOINING = np.array([0, 0.45, 1])  # the share of its gain that a line has with no end carried on, one or both
_SURPLUS = 1.3  # of clutter, that is assumed in any image
_PASSING, _POWER = 0.3, 2  # it grows by this power once so much passes, for each unit of length on the map
_MOST_GAIN = 3.0  # nats
_DOUBT = 5.0  # so many lines, real and false, are taken to be carried on as often as any
_ROUNDS = 8  # of EM: the gain then moves by hundredths


@dataclass(frozen=True, eq=False)
class Judge:
    """A line's traits and its neighbours give its `likeness`. It may `gain` by filling a gap in the map."""

    neighbours: Neighbours
    likeness: Likeness
    gain: float

    @classmethod
    def of(cls, examples: Looks, others: Looks, sampled: float) -> "Judge":
        """From the lines off the map, and those on a `sampled` share of it, of which there must be some."""
        surplus = min(sampled, 1) * others.length.sum() / examples.length.sum()
        others = others[thinned(np.arange(len(others.length)), SAMPLE)]
        looks = concatenated([examples, others])
        on_map = np.arange(len(looks.length)) < len(examples.length)
        neighbours = Neighbours.of(looks, on_map)
        traits = np.column_stack([looks.traits, neighbours.log_odds(looks)])
        likeness = Likeness.of(traits, looks.length, on_map, _SURPLUS)
        # Most clutter is plainly that, and does no harm. What counts is how much of it passes for real.
        passing = (
            surplus
            * (expit(likeness.log_odds(traits[~on_map])) @ others.length)
            / (others.length.sum() + 1e-9)
        )
        if passing > _PASSING:
            likeness = Likeness.of(traits, looks.length, on_map, _SURPLUS * (passing / _PASSING) ** _POWER)
        return cls(neighbours, likeness, _gain(likeness.log_odds(traits[~on_map]), others))

    def probability(self, looks: Looks) -> Floats:
        traits = np.column_stack([looks.traits, self.neighbours.log_odds(looks)])
        return expit(self.likeness.log_odds(traits) + self.gain * _JOINING[looks.joins])


def _gain(log_odds: Floats, looks: Looks) -> float:
    """By how many nats a line is likelier real if the map carries it on at both ends.

    The map's own lines cannot teach that. So it is fitted by EM to those off it, given their other odds.
    """
    weight, fills = looks.length * len(log_odds) / (looks.length.sum() + 1e-9), looks.joins == 2
    usual, ratio = (weight @ fills + 1) / (len(fills) + 2), np.zeros(2)
    for _ in range(_ROUNDS):
        real = expit(log_odds + ratio[fills * 1])
        shares = np.array(
            [(each @ fills + _DOUBT * usual) / (each.sum() + _DOUBT) for each in weight * [real, 1 - real]]
        )
        ratio = np.log([(1 - shares[0]) / (1 - shares[1]), shares[0] / shares[1]])
    return float(np.clip(ratio[1] - ratio[0], 0, _MOST_GAIN))
