"""The probability that a traced line is of the map's kind, learnt from the lines of a few tiles."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...arrays import Floats, concatenated
from ...segments.geometry import thinned
from .likeness import SAMPLE, Likeness
from .looks import Looks
from .neighbours import Neighbours

# Nats by which a line is likelier real for each class of its joins: the values that are tried, and their
# prior. Chosen on simulated countryside and on the streets of Santa Monica.
_GAINS, _USUAL_GAIN, _GAIN_DOUBT = np.linspace(0, 2.5, 26), 0.75, 0.5


@dataclass(frozen=True, eq=False)
class Judge:
    """A line's traits and its neighbours give its `likeness`. Its `gains` depend on its joins."""

    neighbours: Neighbours
    likeness: Likeness
    gains: Floats

    @classmethod
    def of(cls, examples: Looks, others: Looks, sampled: float) -> "Judge":
        """From the lines off the map, and those on a `sampled` share of it, of which there must be some."""
        count = len(others.length)
        others = others[thinned(np.arange(count), SAMPLE)]
        looks = concatenated([examples, others])
        on_map = np.arange(len(looks.length)) < len(examples.length)
        neighbours = Neighbours.of(looks, on_map)
        traits = np.column_stack([looks.traits, neighbours.log_odds(looks)])
        likeness = Likeness.of(traits, looks.length, on_map, len(others.length) / max(count, 1) / sampled)
        return cls(neighbours, likeness, _gains(expit(likeness.log_odds(traits[~on_map])), others))

    def probability(self, looks: Looks) -> Floats:
        traits = np.column_stack([looks.traits, self.neighbours.log_odds(looks)])
        return expit(self.likeness.log_odds(traits) + self.gains[looks.joins])


def _gains(probability: Floats, looks: Looks) -> Floats:
    """The log likelihood ratios of the three classes of `Looks.joins`.

    The map's own lines cannot teach that, so it is fitted to those off it, given their other odds. From
    each class to the next, its share of the real lines over its share of the clutter grows by one factor.
    """
    weight = looks.length * len(probability) / (looks.length.sum() + 1e-9)
    clutter = np.bincount(looks.joins, weight * (1 - probability), 3) + 1
    ratios = np.exp(np.outer(_GAINS, range(3)))
    ratios /= ratios @ clutter[:, None] / clutter.sum()
    likelihood = np.log(1 - probability + probability * ratios[:, looks.joins]) @ weight
    return np.log(ratios[np.argmax(likelihood - ((_GAINS - _USUAL_GAIN) / _GAIN_DOUBT) ** 2 / 2)])
