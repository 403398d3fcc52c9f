"""Which line is which: grouping, labelling and learning in turn, until they agree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..arrays import Floats, Mask, bounds
from ..relations.groups import MERGED
from ..segments.geometry import middles, spacing_of, typical_length, within
from ..segments.ordered import Ordered
from .attributes import LineNoise
from .candidates import Candidates
from .chance import Chance, measure_chance
from .graph import SHORTFALL, Lines, data_graph, map_graph
from .labelling import HammingPrior, Labelling, label
from .overlaps import Overlaps, overlaps_of
from .roughness import measure_roughness
from .unary import LineUnary

Method = Literal["integrated", "fixed", "unary"]
METHODS: tuple[Method, ...] = get_args(Method)

_MOST_ROUNDS = 10
_SETTLED = 0.01  # the share of the true routes by which their number may still change
_STEADY = 0.04  # the same for the noise
_SAMPLE, _PATCHES = 8000, 8  # segments, in so many compact patches, from which a large scene is learnt
_FINEST = 5e-4  # of a field's side: the least noise, since true lines may agree exactly
_TOUCH = 4.0  # of the noise: the data's ends meet within this, unless that has been measured
_MAP_TOUCH = 0.1  # of the noise: the map's own ends meet within this
_WIDEST = 0.1  # of a field's side: lines further apart are no carriageways
# A side has no carriageways if less than half a true route lies on merged lines, or less than this share.
_FEW_MERGED = 0.002
# Where the junctions' share of an end's variance is less, the relations only repeat the positions.
_SMOOTH, _ROUGH = 0.1, 0.33
_HOPELESS = 1e-4  # odds from which no relations could save a reading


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
class Grouping:
    """The distances within which the data's ends `touch`, and each side's lines may be merged; or 0."""

    touch: float
    widest: tuple[float, float]


@dataclass(frozen=True, eq=False)
class SceneModel:
    """All that is learnt in a scene."""

    unary: LineUnary
    prior: HammingPrior
    grouping: Grouping


@dataclass(frozen=True, eq=False)
class Pairing:
    """The overlaps after each round, and the `weight` that the relations had in the last.

    `tolerances` are those of `perceptual_arcs`, for the data and for the map.
    """

    rounds: tuple[Overlaps, ...]
    weight: float = 0.0
    tolerances: tuple[tuple[float, float, float], ...] = ((0.0, 0.0, 0.0),) * 2

    @classmethod
    def none(cls) -> "Pairing":
        return cls((Overlaps.none(),))

    @classmethod
    def of(cls, labellings: Iterable[Labelling], model: SceneModel) -> "Pairing":
        noise, grouping = model.unary.noise.ends, model.grouping
        ours = grouping.touch or _TOUCH * noise, SHORTFALL, grouping.widest[0]
        theirs = _MAP_TOUCH * noise, 0.0, grouping.widest[1]
        return cls(tuple(map(overlaps_of, labellings)), model.prior.weight, (ours, theirs))

    def as_given(self, data: Ordered, model: Ordered) -> "Pairing":
        return replace(self, rounds=tuple(overlaps.as_given(data, model) for overlaps in self.rounds))


def pair_lines(task: Task) -> Pairing:
    """Pair the segments of a scene that has been registered."""
    if not len(task.data):
        return Pairing.none()
    spacing = float(spacing_of(task.model.segments))
    if len(task.data) <= 2 * _SAMPLE:
        labellings, models = zip(*_rounds(task, spacing), strict=True)
        return Pairing.of(labellings, models[-1])
    *_, (_, model) = _rounds(_sample(task, spacing), spacing)
    return Pairing.of([_labelled(_candidates(task, model), model)], model)


def _rounds(task: Task, spacing: float) -> Iterator[tuple[Labelling, SceneModel]]:
    """Each round's labelling, and the model that gave it."""
    typical = typical_length(task.model.segments)
    floor = _FINEST * np.sqrt(spacing * min(typical, spacing))
    widest = _WIDEST * spacing * (task.method == "integrated")
    unary = LineUnary(LineNoise.of_ends(max(task.noise, floor)), typical, task.classes)
    model = searched = SceneModel(unary, HammingPrior(), Grouping(0.0, (widest, widest)))
    candidates = _candidates(task, model)
    chance = measure_chance(candidates.data, candidates.model, unary.noise.gates, spacing)
    model, count = replace(model, unary=unary.started(candidates, chance)), 0.0
    for done in range(_MOST_ROUNDS):
        labelling = _labelled(candidates, model)
        yield labelling, model
        before, model = model, _learned(task, model, labelling, chance, floor, done > 0)
        change, count = abs(labelling.probability.sum() - count), labelling.probability.sum()
        if _outgrown(searched, model):
            searched, candidates = model, _candidates(task, model)
            chance = measure_chance(candidates.data, candidates.model, model.unary.noise.gates, spacing)
        elif (
            done > 1
            and change < _SETTLED * count
            and _alike(before.unary.noise.ends, model.unary.noise.ends, _STEADY)
        ):
            return


def _candidates(task: Task, model: SceneModel) -> Candidates:
    """Regroup both sides, and find the routes of the data's nodes on the covered part of the map."""
    noise, touch, widest = model.unary.noise, model.grouping.touch, model.grouping.widest
    data = data_graph(task.data, touch, widest[0], regroup=task.method == "integrated")
    on_map = map_graph(task.model, touch and _MAP_TOUCH * noise.ends, widest[1])
    found = Candidates.of(data, on_map, noise.gates, np.arange(len(data.groups)), data.segments)
    covered = task.covered[on_map.groups.lines.first_feature(found.main)]
    return found.only(covered[found.readings.route])


def _labelled(candidates: Candidates, model: SceneModel) -> Labelling:
    odds = model.unary.odds(candidates)
    hopeful = odds > _HOPELESS
    return label(candidates.only(hopeful), odds[hopeful], model.prior, model.unary.noise.ends)


def _learned(
    task: Task, model: SceneModel, labelling: Labelling, chance: Chance, floor: float, tried: bool
) -> SceneModel:
    """The model that a labelling suggests. Carriageways that have been `tried` in vain are given up."""
    candidates, probability = labelling.candidates, labelling.of_readings
    unary, noise = model.unary, model.unary.noise
    vacancy = chance.vacancy(labelling.packing, labelling.probability)
    rough = measure_roughness(candidates, probability, _MAP_TOUCH * noise.ends)
    spread = np.ones(3) if task.known else unary.spread(candidates, probability, chance, vacancy)
    noise = noise.rescaled(spread, rough.junction, floor)
    unary = replace(unary, noise=noise).learned(candidates, probability, chance, vacancy)

    share = (noise.junction / noise.ends) ** 2
    weight = min(share / _ROUGH, 1.0) * (share > _SMOOTH)
    merged = (
        candidates.data.groups.grouping[candidates.node],
        candidates.model.groups.grouping[candidates.main],
    )
    used = (
        labelling.probability[side == MERGED].sum() > max(_FEW_MERGED * probability.sum(), 0.5)
        for side in merged
    )
    widest = tuple(
        width * (keep or not tried) for width, keep in zip(model.grouping.widest, used, strict=True)
    )
    prior = HammingPrior(weight * (task.method != "unary"), labelling.prior.errors)
    return SceneModel(unary, prior, Grouping(rough.touch if weight else 0.0, widest))


def _outgrown(old: SceneModel, new: SceneModel) -> bool:
    """Whether the candidates that were found under one model will not do for another."""
    was, now = old.unary.noise.gates, new.unary.noise.gates
    wider = np.array(now[:3]) > 1.2 * np.array(was[:3]) + [0, 0, was.across / 5]
    regrouped = old.grouping.widest != new.grouping.widest or not _alike(
        old.grouping.touch, new.grouping.touch, 0.3
    )
    return bool(wider.any()) or now.across < 0.6 * was.across or regrouped


def _alike(one: float, other: float, share: float) -> bool:
    return abs(one - other) <= share * max(one, other)


def _sample(task: Task, spacing: float) -> Task:
    """Patches of the data, whose neighbours on the ground are neighbours in order, and the map around."""
    starts = np.linspace(0, len(task.data), _PATCHES, endpoint=False).astype(int)
    rows = starts[:, None] + np.arange(_SAMPLE // _PATCHES)
    places: Floats = middles(task.model.segments)
    margin = 2 * max(spacing, 20 * task.noise)
    boxes = (bounds(task.data.segments[patch]) for patch in rows)
    near = np.any([within(places, low - margin, high + margin) for low, high in boxes], axis=0)
    return replace(task, data=task.data[rows.ravel()], model=task.model[near], covered=task.covered[near])
