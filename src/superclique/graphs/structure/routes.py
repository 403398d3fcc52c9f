"""How the engine is started when positions are not used."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...engine.assignment import Candidates
from ...engine.grouping import Supercliques
from ...engine.problem import Relaxed
from ...errors import LimitError
from ..job import FixedUnary, Job
from ..scores import Scores
from .profiles import adjacency, all_arcs, structure_likeness
from .relational import RelationalUnary, Spread
from .symmetry import isomorphism

# Any two sparse graphs can be labelled so that about half of their arcs agree. A match is believed for its
# relations only if no more than this share is in error.
_CREDIBLE_ERROR = 0.25
# In a graph this many times the other's size, nodes have neighbours that the other lacks, and other profiles.
_MUCH_LARGER = 1.5
# The score of an isomorphism's pairs, which have no rivals.
_SAME = 10.0

Graphs = tuple[Supercliques, Supercliques]


def is_credible(relaxed: Relaxed) -> bool:
    return relaxed.prior.error <= _CREDIBLE_ERROR


def by_attributes(job: Job, scores: Scores) -> Relaxed:
    return job.relax(RelationalUnary(), Spread.first(scores, None, job.planar), method="unary")


def by_relations(job: Job, scores: Scores) -> Relaxed:
    graphs = all_arcs(job.groupings[0], len(job.data)), all_arcs(job.groupings[1], len(job.model))
    free = not job.planar and scores.rules.own is None and job.settings.method == "integrated"
    tied = free and scores.likeness.leaves_ties and not scores.rules.restricted.any()
    if tied and (copy := _as_copy(job, graphs)):
        return copy
    related = _relaxed(job, scores, graphs)
    if (
        free
        and len(scores.likeness.unit)
        and _comparable(scores)
        and not is_credible(related)
        and job.goes_on()
    ):
        # Attributes whose noise was misjudged at the start mislead more than they help.
        with suppress(LimitError):
            bare = _relaxed(job, replace(scores, likeness=scores.likeness.without_numbers()), graphs)
            related = bare if is_credible(bare) else related
    return related


def _comparable(scores: Scores) -> bool:
    return scores.sizes[1] < _MUCH_LARGER * scores.sizes[0]


def _relaxed(job: Job, scores: Scores, graphs: Graphs) -> Relaxed:
    small, large = graphs if scores.data_is_small else graphs[::-1]
    if scores.rules.own is None and scores.likeness.leaves_ties and _comparable(scores):
        scores = replace(scores, structure=structure_likeness(small, large))
    if not (len(scores.likeness.unit) or scores.rules.own or job.planar or scores.matched_is_given):
        # Structure alone cannot say which nodes are extra until it has tried to place them all.
        scores = replace(scores, matched=scores.sizes[0], matched_is_given=True)
    return job.relax(
        RelationalUnary(), Spread.first(scores, (adjacency(small), adjacency(large)), job.planar)
    )


def _as_copy(job: Job, graphs: Graphs) -> Relaxed | None:
    """The match of graphs that are the same but for their labels."""
    attributes = [np.hstack([side.columns.numbers, side.columns.codes]) for side in (job.data, job.model)]
    if (same := isomorphism(graphs, np.concatenate(attributes), job.goes_on)) is None:
        return None
    (partner, probability), size = same, len(job.data)
    pairs = Candidates(np.arange(size), partner, np.full(size, _SAME), (size, size))
    return replace(job.relax(FixedUnary(pairs), rounds=1), probability=probability)
