"""Which unary model the engine runs with: a warp, a sample of warps, or relations alone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.assignment import Candidates
from ..engine.problem import Relaxed
from .job import FixedUnary, Job
from .layout import Layout
from .placed import PlacedUnary
from .profiles import adjacency, all_arcs, structure_likeness
from .relational import RelationalUnary, Spread
from .sampling import can_overlay, can_sample
from .scores import Scores
from .search import DECISIVE, Search
from .symmetry import isomorphism

# Two points fit any similarity.
_FEWEST_PLACED = 3
# A decisive warp that pairs this share of the small graph is not checked against the relations alone.
_EXPLAINED = 0.5
# In a small graph, a few patches with this many nats are followed up before the search is over.
_PROMISING, _TRIES = 10.0, 3
# This many nats for each pair leave no doubt of the labels, if there are enough pairs.
_SHARP, _ENOUGH_PAIRS = 3.8, 15
# Any two graphs in the plane can be labelled so that over half of their arcs agree. Relations are believed in
# place of a warp only if no more than this share is in error.
_CREDIBLE_ERROR = 0.25
# In a graph this many times the other's size, nodes have neighbours that the other lacks, and other profiles.
_MUCH_LARGER = 1.5


class _Placed(NamedTuple):
    """A match under a warp, and its log likelihood ratio against "no node has a partner"."""

    relaxed: Relaxed
    evidence: float


def solve(job: Job, warp: bool) -> Relaxed:
    """The match under a warp if one explains the graphs, and else the match by relations alone."""
    data, model = job.data, job.model
    if not (len(data) and len(model)):
        return job.relax(
            FixedUnary(Candidates(np.zeros(0, int), np.zeros(0, int), np.zeros(0), (len(data), len(model))))
        )
    scores = job.first_scores()
    if not warp or data.xy is None or model.xy is None or scores.sizes[0] < _FEWEST_PLACED:
        return _by_relations(job, scores)

    layout = Layout.of(*((data.xy, model.xy) if scores.data_is_small else (model.xy, data.xy)))
    search = Search(layout, scores, job.given.noise, job.given.bend, job.goes_on)
    placed = _among_few(job, search) if can_sample(scores.sizes) else _among_many(job, search)
    if placed and placed.evidence > DECISIVE and _pairs(placed.relaxed) >= _EXPLAINED * scores.sizes[0]:
        return placed.relaxed
    related = _by_relations(job, scores)
    credible = related.prior.error <= _CREDIBLE_ERROR
    if placed is None:
        return related if credible or not job.planar else _by_attributes(job, scores)
    better = (
        related.objective > placed.evidence + DECISIVE
        if job.planar
        else _pairs(related) >= _pairs(placed.relaxed)
    )
    return related if credible and better else placed.relaxed


def _pairs(relaxed: Relaxed) -> int:
    return int(np.count_nonzero(relaxed.chosen >= 0))


def _among_many(job: Job, search: Search) -> _Placed | None:
    """All that grows from the first decisive patch."""
    for found in search.patches():
        if found.evidence > DECISIVE:
            relaxed = job.relax(PlacedUnary(), search.placement(found))
            return _Placed(relaxed, relaxed.objective)
    return None


def _among_few(job: Job, search: Search) -> _Placed | None:
    """The first promising patch that leads to a sharp match, or else a sample of all that is plausible."""
    patches, tries, overlays = [], [], can_overlay(search.scores.sizes)
    for found in search.patches():
        patches.append(found)
        if found.evidence < _PROMISING or len(tries) == _TRIES:
            continue
        tries.append(job.relax(PlacedUnary(), search.placement(found)))
        placed = max(tries, key=lambda relaxed: relaxed.objective)
        # Where the graphs cannot simply lie on each other, chains would start only from these same patches.
        pairs = _pairs(placed) if overlays or len(tries) < _TRIES else 0
        if placed.objective > _SHARP * max(pairs, _ENOUGH_PAIRS):
            return _Placed(placed, placed.objective)
    if not patches:
        return None
    best = max(patches, key=lambda found: found.evidence)
    sampled = search.sampler(best).explore(patches)
    return _Placed(job.relax(sampled), sampled.evidence)


def _by_attributes(job: Job, scores: Scores) -> Relaxed:
    return job.relax(RelationalUnary(), Spread.first(scores, None, job.planar), method="unary")


def _by_relations(job: Job, scores: Scores) -> Relaxed:
    data, model = map(all_arcs, job.groupings, (len(job.data), len(job.model)))
    small, large = (data, model) if scores.data_is_small else (model, data)
    bare = not len(scores.likeness.unit) and scores.rules.own is None
    tied = bare or (scores.likeness.leaves_ties and scores.rules.own is None)
    if tied and scores.sizes[1] < _MUCH_LARGER * scores.sizes[0]:
        scores = replace(scores, structure=structure_likeness(small, large))
    if bare and not job.planar and not scores.matched_is_given:
        # Structure alone cannot say which nodes are extra until it has tried to place them all.
        scores = replace(scores, matched=scores.sizes[0], matched_is_given=True)

    if tied and not job.planar and not scores.rules.restricted.any() and job.settings.method == "integrated":
        rows = np.concatenate(
            [np.hstack([side.columns.numbers, side.columns.codes]) for side in (job.data, job.model)]
        )
        if same := isomorphism((data, model), rows, job.goes_on):
            (partner, probability), nodes = same, np.arange(len(job.data))
            relaxed = job.relax(
                FixedUnary(Candidates(nodes, partner, nodes * 0 + 10.0, scores.sizes)), rounds=1
            )
            return replace(relaxed, probability=probability)
    return job.relax(
        RelationalUnary(), Spread.first(scores, (adjacency(small), adjacency(large)), job.planar)
    )
