"""What a pairing is given, and what it learns of the scene from each labelling."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..arrays import Mask, dot
from ..segments.geometry import spacing_of, typical_length
from .attributes import LineNoise
from .candidates import CandidateRoutes
from .chance import FalseAlarms
from .graph import LineGraph, Lines, data_graph, map_graph
from .labelling import HammingPrior, Labelling, label
from .roughness import measure_roughness
from .unary import LineUnary

Method = Literal["integrated", "fixed", "unary"]
METHODS: tuple[Method, ...] = get_args(Method)

MAP_TOUCH = 0.1  # of the noise, within which the map's own ends meet: a judgement, for snapped maps
_FINEST = 5e-4  # of a typical line: the least noise, since true lines may agree exactly
# Carriageways are no further apart than this share of a field's side. On a sparse map, such as one of
# railways, that share of a typical line counts instead, or so many times the noise if that is more.
# Both were chosen on two real pairs of maps.
_WIDEST, _WIDEST_IN_NOISE = 0.15, 15.0
_SURE = 0.8  # the probability of a route that counts as taken; a judgement
# Junctions that are off by less than this share of a typical line leave the relations nothing to settle.
# Chosen on simulated images, where they gain nothing below it, and on two real pairs of maps, which lose.
_SMOOTH = 0.02
# The junctions' share of an end's variance from which the relations have their full weight. Chosen on
# simulated maps in heavy clutter, which can look rough.
_ROUGH = 0.33
# Routes are sought again once the gates grow by this. Chosen on rough maps, where 1.2 costs 0.005 of F1.
_WIDER = 1.05
_HOPELESS = 1e-4  # odds that the support of two whole junctions would seldom make even


@dataclass(frozen=True, eq=False)
class Task:
    """The lines of both sides in the map's work coordinates, and which of the map's are `covered`.

    `noise` is that of an end across its line: a first guess, unless it is `known`. `classes` is whether the
    kinds of the two sides can be compared.
    """

    data: Lines
    model: Lines
    covered: Mask
    noise: float
    known: bool = False
    classes: bool = False
    method: Method = "integrated"


@dataclass(frozen=True)
class Tolerances:
    """The distances within which the data's ends `touch`, and each side's lines may be merged; or 0."""

    touch: float
    widest: tuple[float, float]


@dataclass(frozen=True, eq=False)
class SceneModel:
    """All that is learnt in a scene."""

    unary: LineUnary
    prior: HammingPrior
    tolerances: Tolerances

    @classmethod
    def first(cls, task: Task, spacing: float) -> "SceneModel":
        """That of an exact map, whose fields have the side `spacing`."""
        typical = typical_length(task.model.segments)
        unary = LineUnary(
            LineNoise.of_ends(max(task.noise, _FINEST * typical)),
            typical,
            task.classes,
            task.method != "unary",
        )
        # Lines in twos halve a side's spacing, so that of the sparser side counts.
        spacing = max(spacing, spacing_of(task.data.segments))
        widest = min(_WIDEST * spacing, max(_WIDEST_IN_NOISE * task.noise, _WIDEST * typical))
        widest *= task.method == "integrated"
        return cls(unary, HammingPrior(), Tolerances(0.0, (widest, widest)))

    def graphs(self, task: Task) -> tuple[LineGraph, LineGraph]:
        """Both sides, regrouped."""
        touch, widest, noise = self.tolerances.touch, self.tolerances.widest, self.unary.noise
        data = data_graph(task.data, touch, widest[0], regroup=task.method == "integrated")
        return data, map_graph(task.model, touch and MAP_TOUCH * noise.ends, widest[1])

    def candidates(self, data: LineGraph, model: LineGraph) -> CandidateRoutes:
        """The routes of the data's nodes."""
        nodes = np.arange(len(data.groups))
        return CandidateRoutes.of(data, model, self.unary.noise.gates, nodes, data.segments)

    def admitted(self, found: CandidateRoutes) -> CandidateRoutes:
        """Without the routes that take a centre line on a side whose lines are no longer merged."""
        barred = found.merged & (np.array(self.tolerances.widest) == 0)
        return found.only(~barred.any(axis=1)[found.readings.route])

    def labelling(self, found: CandidateRoutes, covered: Mask) -> Labelling:
        """Of the data's nodes, with routes on the `covered` segments of the map."""
        odds, first = self.unary.odds(found), found.model.groups.lines.first_feature(found.main)
        hopeful = (odds > _HOPELESS) & covered[first][found.readings.route]
        return label(found.only(hopeful), odds[hopeful], self.prior, self.unary.noise.ends)

    def rescaled(self, task: Task, labelling: Labelling, chance: FalseAlarms) -> "SceneModel":
        """With the noise that a labelling shows, and the weight and tolerance of relations that follow."""
        candidates, probability, noise = labelling.candidates, labelling.of_readings, self.unary.noise
        rough = measure_roughness(candidates, probability, MAP_TOUCH * noise.ends)
        spread = np.ones(3) if task.known else self.unary.spread(labelling, chance)
        leverage = noise.leverage(candidates.readings, probability)
        noise = noise.rescaled(spread, leverage, rough.junction, _FINEST * self.unary.typical)
        share = (noise.junction / noise.ends) ** 2
        weight = min(share / _ROUGH, 1.0) * (noise.junction > _SMOOTH * self.unary.typical)
        return SceneModel(
            replace(self.unary, noise=noise),
            replace(self.prior, weight=weight * (task.method != "unary")),
            replace(self.tolerances, touch=rough.touch if weight else 0.0),
        )

    def without_idle_merges(self, labelling: Labelling, share: float = 0.0) -> "SceneModel":
        """Without centre lines on a side where no more than a `share` of the routes surely took one."""
        probability = labelling.probability
        taken = dot(probability * (probability > _SURE), labelling.candidates.merged.astype(float))
        ours, theirs = taken > share * probability.sum()
        widest = self.tolerances.widest[0] * ours, self.tolerances.widest[1] * theirs
        return replace(self, tolerances=replace(self.tolerances, widest=widest))

    def learned(self, labelling: Labelling, chance: FalseAlarms) -> "SceneModel":
        """With the traits, the rate and the Pe that a labelling shows."""
        prior = replace(self.prior, errors=labelling.errors)
        return replace(self, unary=self.unary.learned(labelling, chance), prior=prior)

    def outgrows(self, old: "SceneModel") -> bool:
        """Whether the candidates and the chance of an earlier model will not do for this one."""
        was, now = old.unary.noise.gates, self.unary.noise.gates
        wider = np.array(now[:3]) > _WIDER * np.array(was[:3]) + [0, 0, was.across / 5]
        return bool(wider.any()) or bool(old.tolerances.touch) != bool(self.tolerances.touch)
