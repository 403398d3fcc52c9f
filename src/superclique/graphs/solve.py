"""Which unary model the engine runs with: a warp, a sample of warps, or relations alone."""

import time
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..engine.assignment import Candidates
from ..engine.grouping import Grouping
from ..engine.problem import Motion, Progress, Relaxed, Settings, Unary
from ..engine.relax import relax
from .layout import Layout
from .likeness import Likeness
from .options import Knowledge
from .placed import PlacedUnary
from .profiles import adjacency, all_arcs, structure_likeness
from .reading import Side
from .relational import RelationalUnary, Spread
from .rules import Rules
from .sampling import can_overlay, can_sample
from .scores import FIRST_DETECTION, Scores
from .search import DECISIVE, Search

# A warp that pairs this share of the small graph is not checked against the relations alone.
_EXPLAINED = 0.5
DEBUG = []
# Two points fit any similarity.
_FEWEST_PLACED = 3
# In a small graph, a few patches with this many nats are followed up before the search is over.
_PROMISING, _TRIES = 10.0, 3
# Nats for each pair that leave no doubt of the labels, if there are enough pairs. A warp's objective predicts
# each node from all the others, and so is higher than the sampled evidence for the same match.
_SHARP_PLACED, _SHARP_SAMPLED, _ENOUGH_PAIRS = 3.7, 2.2, 15
# Relaxation finds about this many nats for each pair in the relations of unrelated graphs.
_OVERFIT = 2.5


@dataclass(frozen=True)
class _Nothing:
    shape: tuple[int, int]

    def candidates(self, motion: None) -> Candidates:
        return Candidates(np.zeros(0, int), np.zeros(0, int), np.zeros(0), self.shape)


@dataclass(frozen=True)
class Job:
    data: Side
    model: Side
    groupings: tuple[Grouping, Grouping]
    given: Knowledge
    settings: Settings
    deadline: float
    progress: Progress | None
    steps: count = field(default_factory=count)

    def goes_on(self) -> bool:
        """Report a step of the search, whose length nobody knows, and say whether there is time for another."""
        if self.progress:
            done = next(self.steps)
            self.progress("searching", done, done + 1)
        return time.monotonic() < self.deadline

    def relax(self, unary: Unary, motion: Motion | None) -> Relaxed:
        settings = replace(self.settings, time_limit=max(0.0, self.deadline - time.monotonic()))
        return relax(unary, *self.groupings, motion=motion, settings=settings, progress=self.progress)


class _Placed(NamedTuple):
    """A match under a warp, and its log likelihood ratio against "no node has a partner"."""

    relaxed: Relaxed
    evidence: float


def solve(job: Job, warp: bool) -> Relaxed:
    """The match under a warp if one explains the graphs, and else the match by relations alone."""
    data, model = job.data, job.model
    if not (len(data) and len(model)):
        return job.relax(_Nothing((len(data), len(model))), None)
    scores, placed = _first_scores(job), None
    if warp and data.xy is not None and model.xy is not None and scores.sizes[0] >= _FEWEST_PLACED:
        layout = Layout.of(*((data.xy, model.xy) if scores.data_is_small else (model.xy, data.xy)))
        search = Search(layout, scores, job.given.noise, job.given.bend, job.goes_on)
        placed = _among_few(job, search) if can_sample(scores.sizes) else _among_many(job, search)
    if placed and placed.evidence > DECISIVE and _pairs(placed.relaxed) >= _EXPLAINED * scores.sizes[0]:
        return placed.relaxed
    related = _by_relations(job, scores)
    if placed is not None:
        DEBUG.append((placed.evidence, related.objective, _pairs(related)))
    return (
        placed.relaxed
        if placed and placed.evidence >= related.objective - _OVERFIT * _pairs(related)
        else related
    )


def _pairs(relaxed: Relaxed) -> int:
    return np.count_nonzero(relaxed.chosen >= 0)


def _among_many(job: Job, search: Search) -> _Placed | None:
    for found in search.patches():
        if found.evidence > DECISIVE:
            relaxed = job.relax(PlacedUnary(), search.placement(found))
            return _Placed(relaxed, relaxed.objective)
    return None


def _among_few(job: Job, search: Search) -> _Placed | None:
    """The first promising patch that leads to a sharp match, or else a sample of all that is plausible."""
    patches, tried = [], []
    for found in search.patches():
        patches.append(found)
        if found.evidence < _PROMISING or len(tried) == _TRIES:
            continue
        relaxed = job.relax(PlacedUnary(), search.placement(found))
        tried.append(relaxed)
        if relaxed.objective > _SHARP_PLACED * max(_pairs(relaxed), _ENOUGH_PAIRS):
            return _Placed(relaxed, relaxed.objective)
        sampled = search.sampler(found).polish(found)
        enough = (
            _SHARP_SAMPLED * max(sampled.matched, _ENOUGH_PAIRS)
            if can_overlay(search.scores.sizes)
            else 1.5 * DECISIVE
        )
        if sampled.evidence > enough:
            return _Placed(job.relax(sampled, None), sampled.evidence)
    if not patches:
        return None
    best = max(patches, key=lambda found: found.evidence)
    sampled = search.sampler(best).explore(patches) if job.goes_on() else search.sampler(best).polish(best)
    return _Placed(job.relax(sampled, None), sampled.evidence)


def _by_relations(job: Job, scores: Scores) -> Relaxed:
    arcs = [
        all_arcs(grouping, len(side))
        for grouping, side in zip(job.groupings, (job.data, job.model), strict=True)
    ]
    small, large = arcs if scores.data_is_small else arcs[::-1]
    planar, rules = job.groupings[0].ordered, scores.rules
    if (not len(scores.likeness.unit) or scores.likeness.leaves_ties) and rules.own is None:
        scores = replace(scores, structure=structure_likeness(small, large))
    if not (len(scores.likeness.unit) or planar or rules.own or scores.matched_is_given):
        # Structure alone cannot say which nodes are extra until it has tried to place them all.
        scores = replace(scores, matched=scores.sizes[0], matched_is_given=True)
    return job.relax(RelationalUnary(), Spread.first(scores, (adjacency(small), adjacency(large)), planar))


def _first_scores(job: Job) -> Scores:
    data, model, clutter = job.data, job.model, job.given.clutter
    small, large = (data, model) if len(data) < len(model) else (model, data)
    likeness = Likeness.first_guess(small.columns, large.columns, job.given.covariance(data.columns.owner))
    matched = FIRST_DETECTION * len(small) if clutter is None else min((1 - clutter) * len(data), len(small))
    rules = Rules.read(data, model, job.given)
    return Scores(likeness, rules, (len(small), len(large)), small is data, matched, clutter is not None)
