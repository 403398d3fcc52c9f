"""Which line is which: grouping, labelling and learning in turn, until they agree."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..compute import serial_blas
from ..segments.geometry import spacing_of
from ..segments.ordered import Ordered
from .candidates import CandidateRoutes
from .chance import FalseAlarms, measure_chance
from .graph import SHORTFALL, LineGraph
from .labelling import HammingPrior, Labelling
from .large import is_large, overlaps_by_tiles, sample_of
from .model import MAP_TOUCH, SceneModel, Task
from .overlaps import Overlaps, overlaps_of

# Chosen on simulated rough maps, where twelve rounds and a third of this tolerance gain under 0.002 of F1.
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 8
_SETTLED = 0.01  # the share by which the number of true routes may still change
_TRIFLE = 0.01  # of the pairs: a smaller change is judged not worth the relations' time in a large scene
_TOUCH = 4.0  # of the noise, as 98 % of true ends do: the data's ends meet within this, unless it is measured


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
        noise, within = model.unary.noise.ends, model.tolerances
        ours = within.touch or _TOUCH * noise, SHORTFALL, within.widest[0]
        theirs = MAP_TOUCH * noise, 0.0, within.widest[1]
        return cls(tuple(rounds), model.prior.weight, (ours, theirs))

    def as_given(self, data: Ordered, model: Ordered) -> "Pairing":
        return replace(self, rounds=tuple(overlaps.as_given(data, model) for overlaps in self.rounds))


@serial_blas()
def pair_lines(task: Task) -> Pairing:
    """Pair the segments of a scene that has been registered."""
    if not len(task.data):
        return Pairing.none()
    spacing = float(spacing_of(task.model.segments))
    first = SceneModel.first(task, spacing)
    if not is_large(task):
        rounds = [(overlaps_of(labelling), model) for labelling, model in _rounds(task, spacing, first)]
        return Pairing.of((overlaps for overlaps, _ in rounds), rounds[-1][1])
    sample = sample_of(task)
    if not len(sample.model):  # the map lies on a small part of the data, between the patches
        sample = task
    labelling, model = deque(_rounds(sample, spacing, first), maxlen=1).pop()
    model = model.without_idle_merges(labelling, _TRIFLE)
    if model.prior.weight:
        plain = replace(model, prior=HammingPrior())
        related, alone = _pairs(labelling), _pairs(plain.labelling(labelling.candidates, sample.covered))
        model = model if len(related ^ alone) > _TRIFLE * len(related) else plain
    routes = len(labelling.candidates) * len(task.data) / len(sample.data)
    return Pairing.of([overlaps_by_tiles(task, model, spacing, routes)], model)


def _rounds(task: Task, spacing: float, model: SceneModel) -> Iterator[tuple[Labelling, SceneModel]]:
    """Each round's labelling, and the model that gave it, from a first `model`."""
    searched, (candidates, chance) = model, _searched(model.graphs(task), model, spacing)
    model, count = replace(model, unary=model.unary.started(candidates, chance)), 0.0
    for done in range(1, _MOST_ROUNDS + 1):
        labelling = model.labelling(candidates, task.covered)
        yield labelling, model
        false_alarms = chance.beside(labelling)
        model = model.rescaled(task, labelling, false_alarms)
        if done > 1:
            model = model.without_idle_merges(labelling)
        before, count, outgrown = count, labelling.probability.sum(), model.outgrows(searched)
        if done >= _LEAST_ROUNDS and abs(count - before) < _SETTLED * count and not outgrown:
            return
        model = model.learned(labelling, false_alarms)
        if outgrown:
            regrouped = model.tolerances.touch or searched.tolerances.touch
            graphs = model.graphs(task) if regrouped else (candidates.data, candidates.model)
            searched, (candidates, chance) = model, _searched(graphs, model, spacing)
        candidates = model.admitted(candidates)
        if (admitted := model.admitted(chance.candidates)) is not chance.candidates:
            chance = replace(chance, candidates=admitted)


def _searched(
    graphs: tuple[LineGraph, LineGraph], model: SceneModel, spacing: float
) -> tuple[CandidateRoutes, FalseAlarms]:
    return model.candidates(*graphs), measure_chance(*graphs, model.unary.noise.gates, spacing)


def _pairs(labelling: Labelling) -> set[tuple[int, int]]:
    found = overlaps_of(labelling)
    return set(zip(found.data[found.claimed].tolist(), found.model[found.claimed].tolist(), strict=True))
