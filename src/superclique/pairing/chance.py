"""The routes that the data finds by chance, when each node is slid to where it does not belong.

They stand for the false alarms of the point-set likelihood, whose density is thus measured and not assumed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from ..arrays import Floats, Ints
from ..engine.packing import overlapping
from ..points.likelihood import score_pairs
from ..segments.chance import slid
from .attributes import TAILS, LineNoise
from .candidates import CandidateRoutes
from .graph import LineGraph
from .labelling import Labelling
from .routes import Gates

_READINGS = 12_000  # in the sample, which measures chance to a few per cent; 5,000 cost 0.003 of F1
# Limits of time.
_TRIAL, _MOST_IN_ALL, _MOST_SLIDES = 500, 100_000, 100  # slides: to size the sample, in it, and of one node
# Two primes in nearly the golden ratio deal the noise's quantiles out evenly.
_QUANTILES, _STRIDE = stdtrit(TAILS, (np.arange(61) + 0.5) / 61), 37
# Judgements: however well the sides agree, this share of the data may be clutter, and this of the map missed.
_LEAST_CLUTTER, _LEAST_MISSED = 0.03, 0.15


@dataclass(frozen=True, eq=False)
class FalseAlarms:
    """Chance's `candidates`, each of whose readings counts for its `weight`."""

    candidates: CandidateRoutes
    weight: Floats | float

    def drawn(self, noise: LineNoise) -> tuple[Floats, Floats]:
        """The readings' attributes, and the weight of each.

        Mean offsets are uniform within the gate, so each reading stands for all of them. It is given one
        that a true route could have, and weighted to make up for that.
        """
        readings = self.candidates.readings
        drawn = np.arange(len(readings)) * _STRIDE % len(_QUANTILES)
        scale = np.sqrt(noise.variances(readings)[:, 0])
        density = np.exp(score_pairs(np.zeros(len(_QUANTILES)), _QUANTILES[:, None].copy(), TAILS))
        attributes = np.column_stack([scale * _QUANTILES[drawn], readings.attributes[:, 1:]])
        return attributes, self.weight * scale / density[drawn]

    @cached_property
    def _claims(self) -> tuple[Ints, Ints, Floats]:
        return self.candidates.claims(np.zeros((len(self.candidates), 2), bool))

    def beside(self, labelling: Labelling) -> "FalseAlarms":
        """With each reading weighted by how likely it is that no true route is in its way, on either side."""
        candidates, (route, segment, spans) = self.candidates, self._claims
        contested = np.zeros((len(candidates), 2))
        side = segment >= len(candidates.data.lines)
        taken = overlapping(labelling.packing, labelling.probability, segment, spans)
        np.maximum.at(contested.ravel(), 2 * route + side, taken)
        vacant = np.maximum(1 - contested, [_LEAST_CLUTTER, _LEAST_MISSED])
        return FalseAlarms(candidates, self.weight * (vacant[:, 0] * vacant[:, 1])[candidates.readings.route])


def measure_chance(data: LineGraph, model: LineGraph, gates: Gates, spacing: float) -> FalseAlarms:
    """Slide the data's nodes just off their places, in as many ways as it takes to get a fair sample."""
    nodes = len(data.groups)
    trial = _slid(data, model, gates, spacing, _TRIAL)
    count = min(_TRIAL * _READINGS // (len(trial.readings) + 1), _MOST_SLIDES * nodes, _MOST_IN_ALL)
    return FalseAlarms(_slid(data, model, gates, spacing, count), nodes / count / (2 * gates.across))


def _slid(data: LineGraph, model: LineGraph, gates: Gates, spacing: float, count: int) -> CandidateRoutes:
    """Clutter gathers near real lines, so chance is measured as close by as the gate allows."""
    width = float(np.clip(spacing, 4 * gates.across, 10 * gates.across))
    nodes, placed = slid(data.segments, count, along=width, nearest=2 * gates.across, furthest=width)
    return CandidateRoutes.of(data, model, gates, nodes, placed)
