"""The unary layer: the odds of a reading against a miss and a false alarm, by eq. 7 of the point-set paper.

    odds = noise density of its attributes * ratios of its traits * rate

The rate is such that chance's routes, where nothing true is in their way, have as much odds in all as there
are true routes. That is the pseudo-likelihood's estimate of P_d / (1 - P_d) over the density of false alarms.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints, dot, totals
from ..relations.groups import GROUPINGS, MERGED
from ..segments.chance import true_count
from .attributes import LineNoise
from .candidates import CandidateRoutes
from .chance import FalseAlarms
from .labelling import Labelling
from .traits import TraitLikelihoods, trait_levels

# First guesses of the odds, each of which a scene's own traits then correct. They were chosen on simulated
# rough maps and on two real pairs of maps.
_CLASS_ODDS = np.array([1.0, 1.0, 0.02])  # the classes are unknown, the same, or different
_MEETS = 3.0  # for each end that touches another line
_LOOSE = 0.05  # if such an end is read as free
_PRIOR_LINES = 2.0  # the present noise counts as so many lines when it is estimated again
_EVEN_CHANCE = 100.0  # and chance's attributes count as evenly spread, until more readings than this say not
_POWER = 3.0  # the prior's standard deviation of `wholeness`
_FIRST_VACANCY = 0.5


@dataclass(frozen=True, eq=False)
class LineUnary:
    """`typical` is the length of a typical line, and `classes` whether the sides' kinds are comparable.
    Unless the lines are `related`, that an end meets others makes it tight, but is no evidence in itself.

    The odds go with the share of both lines that a reading covers, to the power `wholeness`. A few dozen
    lines can teach that, though not the traits.
    """

    noise: LineNoise
    typical: float
    classes: bool
    related: bool
    traits: TraitLikelihoods = field(default_factory=TraitLikelihoods)
    rate: float = 1.0
    wholeness: float = 0.0

    def odds(self, candidates: CandidateRoutes) -> Floats:
        """Of each reading."""
        likelihood, levels = self._described(candidates, candidates.readings.attributes)
        return self.rate * likelihood * self.traits.ratios(levels)

    def started(self, candidates: CandidateRoutes, chance: FalseAlarms) -> "LineUnary":
        """With a first rate, from the number of nodes whose routes are better than chance's."""
        attributes, weight = chance.drawn(self.noise)
        expected = _expected(weight * self._described(chance.candidates, attributes)[0])
        ratio = totals(candidates.node[candidates.readings.route], self.odds(candidates)) / expected
        return replace(self, rate=max(true_count(ratio), 1) / expected / _FIRST_VACANCY)

    def spread(self, labelling: Labelling, chance: FalseAlarms) -> Floats:
        """By what factors the true readings' three variances exceed those that this model expects."""
        candidates, probability = labelling.candidates, labelling.of_readings
        attributes, weight = chance.drawn(self.noise)
        likelihood, levels = self._described(chance.candidates, attributes)
        weight = weight * likelihood * self.traits.ratios(levels)
        weight /= _expected(weight)
        weight /= dot(weight, weight) + np.finfo(float).eps  # it adds up to the sample's effective size
        seen = self.noise.spread(
            candidates.readings.attributes, candidates.readings, probability, _PRIOR_LINES
        )
        return seen / self.noise.spread(attributes, chance.candidates.readings, weight, _EVEN_CHANCE)

    def learned(self, labelling: Labelling, chance: FalseAlarms) -> "LineUnary":
        """With the wholeness, the traits and the rate of the readings that a labelling believes."""
        candidates, probability = labelling.candidates, labelling.of_readings
        attributes, weight = chance.drawn(self.noise)
        likelihood, by_chance = self._described(chance.candidates, attributes)
        density = weight * likelihood
        levels = self._described(candidates, candidates.readings.attributes)[1]
        cover = chance.candidates.readings.log_cover
        step = _newton_step(
            candidates.readings.log_cover,
            probability,
            cover,
            density * self.traits.ratios(by_chance),
            self.wholeness,
        )
        density *= np.exp(step * cover)
        traits = self.traits.learned(levels, probability, by_chance, density)
        rate = max(probability.sum(), 1) / _expected(density * traits.ratios(by_chance))
        return replace(self, traits=traits, rate=rate, wholeness=self.wholeness + step)

    def _described(self, candidates: CandidateRoutes, attributes: Floats) -> tuple[Floats, Ints]:
        """Each reading's likelihood before any trait is known, and its (traits, k) levels."""
        data, model, readings = candidates.data, candidates.model, candidates.readings
        node, main = candidates.node[readings.route], candidates.main[readings.route]
        kind, grouping, meets = data.kind[node], data.groups.grouping[node], data.meets[node]
        touching, loose = self.related * meets.sum(axis=1), (meets & ~readings.flush).sum(axis=1)
        on_merged = model.groups.grouping[main] == MERGED
        likelihood = np.exp(
            self.noise.log_likelihood(attributes, readings) + self.wholeness * readings.log_cover
        )
        likelihood *= _MEETS**touching * _LOOSE**loose
        likelihood *= data.groups.odds[node] * model.groups.odds[main]
        if self.classes:
            kind = np.where((kind < 0) | (model.kind[main] < 0), 0, 1 + (kind != model.kind[main]))
            likelihood *= _CLASS_ODDS[kind]
        legs = candidates.routes.count[readings.route]
        own = kind, 3 * touching + loose, grouping + len(GROUPINGS) * on_merged
        return likelihood, np.vstack(
            [trait_levels(readings, self.noise, legs, self.typical), np.array(own, np.uint8)]
        )


def _newton_step(true: Floats, probability: Floats, by_chance: Floats, weight: Floats, power: float) -> float:
    """The change of `power` in the factor exp(power * x) that gives chance's x the mean of the true ones."""
    count, weight = probability.sum(), weight / _expected(weight)
    mean = dot(weight, by_chance)
    slope, curvature = dot(probability, true - mean), count * dot(weight, (by_chance - mean) ** 2)
    return float(np.clip((slope - power / _POWER**2) / (curvature + 1 / _POWER**2), -1, 2))


def _expected(weights: Floats) -> float:
    """A sum over chance's readings, with one more than was seen, so that it is never zero."""
    return float(weights.sum() + weights.max(initial=np.finfo(float).eps ** 2))
