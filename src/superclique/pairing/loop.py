"""Which line is which: grouping, labelling and learning in turn, until they agree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..segments.geometry import spacing_of
from ..segments.ordered import Ordered
from .chance import measure_chance
from .graph import SHORTFALL
from .labelling import HammingPrior, Labelling
from .large import SAMPLE, overlaps_by_strips, sample_of
from .model import MAP_TOUCH, SceneModel, Task
from .overlaps import Overlaps, overlaps_of

# The noise is learnt in the first rounds only. Left free, it creeps onto the sharpest of the true lines.
_NOISE_ROUNDS, _LEAST_ROUNDS, _MOST_ROUNDS = 5, 4, 8
_SETTLED = 0.01  # the share by which the number of true routes may still change
_TRIFLE = 0.01  # of the pairs: in a large scene, a smaller change is not worth the relations' time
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
    def of(cls, rounds: Iterable[Overlaps], model: SceneModel) -> "Pairing":
        noise, grouping = model.unary.noise.ends, model.grouping
        ours = grouping.touch or _TOUCH * noise, SHORTFALL, grouping.widest[0]
        theirs = MAP_TOUCH * noise, 0.0, grouping.widest[1]
        return cls(tuple(rounds), model.prior.weight, (ours, theirs))

    def as_given(self, data: Ordered, model: Ordered) -> "Pairing":
        return replace(self, rounds=tuple(overlaps.as_given(data, model) for overlaps in self.rounds))


def pair_lines(task: Task) -> Pairing:
    """Pair the segments of a scene that has been registered."""
    if not len(task.data):
        return Pairing.none()
    spacing = float(spacing_of(task.model.segments))
    if len(task.data) <= 2 * SAMPLE:
        labellings, models = zip(*_rounds(task, spacing), strict=True)
        return Pairing.of(map(overlaps_of, labellings), models[-1])
    sample = sample_of(task, spacing)
    if not len(sample.model):  # the map lies on a small part of the data, between the patches
        sample = task
    *_, (labelling, model) = _rounds(sample, spacing)
    if model.prior.weight and not _relations_matter(labelling, model, sample):
        *_, (labelling, model) = _rounds(replace(sample, smooth=True), spacing)
    model = model.without_idle_merges(labelling, _TRIFLE)
    return Pairing.of([overlaps_by_strips(task, model, spacing)], model)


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


def _relations_matter(labelling: Labelling, model: SceneModel, task: Task) -> bool:
    """Whether the supercliques change more than a trifle of the pairs that positions alone would give."""
    found, plain = labelling.candidates, replace(model, prior=HammingPrior())
    related, alone = (
        set(zip(each.data[each.claimed].tolist(), each.model[each.claimed].tolist(), strict=True))
        for each in map(overlaps_of, (labelling, plain.labelling(found.data, found.model, task.covered)))
    )
    return len(related ^ alone) > _TRIFLE * len(related)
