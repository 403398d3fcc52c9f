"""Which unary model the engine runs with: a warp, a sample of warps, or relations alone."""

from typing import NamedTuple

import numpy as np

from ..engine.assignment import Candidates
from ..engine.problem import Relaxed
from .job import FixedUnary, Job
from .positions.layout import Layout
from .positions.placed import PlacedUnary
from .positions.sampling import can_overlay, can_sample
from .positions.search import DECISIVE, Search
from .structure.routes import by_attributes, by_relations, is_credible

# Two points fit any similarity.
_FEWEST_PLACED = 3
# A decisive warp that pairs this share of the small graph is not checked against the relations alone.
_EXPLAINED = 0.5
# In a small graph, a few patches with this many nats are followed up before the search is over.
_PROMISING, _TRIES = 10.0, 3
# This many nats for each pair leave no doubt of the labels, if there are enough pairs.
_SHARP, _ENOUGH_PAIRS = 3.8, 15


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
        return by_relations(job, scores)

    layout = Layout.of(*((data.xy, model.xy) if scores.data_is_small else (model.xy, data.xy)))
    search = Search(layout, scores, job.given.noise, job.given.bend, job.goes_on)
    placed = _among_few(job, search) if can_sample(scores.sizes) else _among_many(job, search)
    if placed and placed.evidence > DECISIVE and _pairs(placed.relaxed) >= _EXPLAINED * scores.sizes[0]:
        return placed.relaxed
    related = by_relations(job, scores)
    credible = is_credible(related)
    if placed is None:
        return related if credible or not job.planar else by_attributes(job, scores)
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
    patches, overlays = [], can_overlay(search.scores.sizes)
    tries: list[Relaxed] = []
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
