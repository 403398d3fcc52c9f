"""Which line is which: grouping, labelling and learning in turn, until they agree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, bounds
from ..segments.geometry import middles, spacing_of, within
from ..segments.ordered import Ordered
from .chance import measure_chance
from .graph import SHORTFALL
from .labelling import Labelling
from .model import MAP_TOUCH, SceneModel, Task
from .overlaps import Overlaps, overlaps_of

# The noise is learnt in the first rounds only. Left free, it creeps onto the sharpest of the true lines.
_NOISE_ROUNDS, _LEAST_ROUNDS, _MOST_ROUNDS = 5, 4, 8
_SETTLED = 0.01  # the share by which the number of true routes may still change
_SAMPLE, _PATCHES = 8000, 8  # segments, in so many compact patches, from which a large scene is learnt
_TOUCH = 4.0  # of the noise: the data's ends meet within this, unless that has been measured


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
        theirs = MAP_TOUCH * noise, 0.0, grouping.widest[1]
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
    return Pairing.of([model.labelling(*model.graphs(task), task.covered)], model)


def _rounds(task: Task, spacing: float) -> Iterator[tuple[Labelling, SceneModel]]:
    """Each round's labelling, and the model that gave it."""
    model = searched = SceneModel.first(task, spacing)
    graphs = model.graphs(task)
    chance = measure_chance(*graphs, model.unary.noise.gates, spacing)
    model, count = replace(model, unary=model.unary.started(chance)), 0.0
    for done in range(1, _MOST_ROUNDS + 1):
        labelling = model.labelling(*graphs, task.covered)
        yield labelling, model
        if done <= _NOISE_ROUNDS:
            model = model.rescaled(task, labelling, chance)
        if done > 1:
            model = model.without_idle_merges(labelling)
        before, count, outgrown = count, labelling.probability.sum(), model.outgrows(searched)
        if done >= _LEAST_ROUNDS and abs(count - before) < _SETTLED * count and not outgrown:
            return
        model = model.learned(labelling, chance)
        if outgrown:
            searched, graphs = model, model.graphs(task)
            chance = measure_chance(*graphs, model.unary.noise.gates, spacing)


def _sample(task: Task, spacing: float) -> Task:
    """Patches of the data, whose neighbours on the ground are neighbours in order, and the map around."""
    starts = np.linspace(0, len(task.data), _PATCHES, endpoint=False).astype(int)
    rows = starts[:, None] + np.arange(_SAMPLE // _PATCHES)
    places: Floats = middles(task.model.segments)
    margin = 2 * max(spacing, 20 * task.noise)
    boxes = (bounds(task.data.segments[patch]) for patch in rows)
    near = np.any([within(places, low - margin, high + margin) for low, high in boxes], axis=0)
    return replace(task, data=task.data[rows.ravel()], model=task.model[near], covered=task.covered[near])
