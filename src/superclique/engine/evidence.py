"""What the relations add to the unary scores of a soft state, and how far they are trusted."""

from dataclasses import replace
from typing import cast

import numpy as np

from ..arrays import Floats, Ints
from .grouping import EdgeGrouping
from .labels import doubtful
from .problem import LocatedUnary, Problem, State
from .support import Beliefs, Pairs, Prior, Support

# Supercliques overlap, so that their evidence is not independent and counts for less than its face value.
_WEIGHT = 0.7
# At first a whole superclique counts as this many arcs, but no arc for less than the least weight. The weight
# then grows each round. So labels stay soft until whole neighbourhoods agree.
_FIRST_ARCS, _LEAST_WEIGHT, _GROWTH = 1.8, 0.06, 1.15
# Where scores know positions, a neighbour's label is by chance one of about this many: two rings' worth.
_NEARBY_LABELS = 12
# What relations add to positions is measured on a sample of pairs, and discounted by its standard error.
_SAMPLE, _FEWEST, _STANDARD_ERRORS = 500, 30, 3.0
# Below this correlation of neighbours' offsets, the relations cost more calibration than they gain.
_LEAST_COHERENCE = 0.15
# Even where neighbours move as one, part of what relations say is in the positions already.
_LOCATED_WEIGHT = 0.45


def free_scores(problem: Problem, state: State, pairs: Pairs) -> tuple[Prior, Floats]:
    """The relational scores of all pairs, where a wrong pair's neighbours have labels from anywhere."""
    settings, chance = problem.settings, _chance(problem, state)
    # Neighbours are each other's neighbours, so once they have singled a node out, more of them add little.
    knee = -np.log(chance)
    prior = replace(state.prior, error=settings.error or state.prior.error, chance=chance, knee=knee)
    support = _support(problem, state, prior, pairs)
    slots = pairs.probability @ support.slots / max(pairs.probability.sum(), 1e-9)
    weight = _GROWTH * prior.weight or max(_FIRST_ARCS / max(float(slots), 1.0), _LEAST_WEIGHT)
    prior = replace(prior, weight=min(weight, settings.weight or _WEIGHT))
    scores = prior.scores(support)
    if settings.method == "sequential":
        scores[~(state.kept_data[pairs.data] & state.kept_model[pairs.model])] = -np.inf
    prior = prior.refit(support, pairs.probability)
    return replace(prior, error=settings.error or prior.error), scores


def _chance(problem: Problem, state: State) -> float:
    """The mean belief in a pair of nodes: of the kept nodes, if arcs are drawn anew among those."""
    candidates, (n_data, n_model), believed = state.candidates, state.candidates.shape, state.probability
    if not isinstance(problem.data, EdgeGrouping):
        believed = believed[state.kept_data[candidates.data] & state.kept_model[candidates.model]]
        n_data, n_model = int(state.kept_data.sum()), int(state.kept_model.sum())
    return max(float(believed.sum()), 1.0) / max(n_data * n_model, 1)


def located_scores(problem: Problem, state: State) -> tuple[Prior, Floats]:
    """The relational scores of the doubtful pairs, where the unary scores already know positions.

    If nodes are displaced independently, positions are all the evidence there is, and the graphs made from
    them only repeat it. Relations add something as far as neighbours are displaced together, so the weight
    goes with that correlation. An average doubtful pair gets a score of zero.
    """
    settings, candidates = problem.settings, state.candidates
    some, scores = np.flatnonzero(doubtful(state.probability)), np.zeros(len(candidates))
    weight = 0.0 if len(some) < _FEWEST else settings.weight or _LOCATED_WEIGHT * _novelty(problem, state)
    prior = replace(
        state.prior, error=settings.error or state.prior.error, chance=1 / _NEARBY_LABELS, weight=weight
    )
    if weight:
        pairs = Pairs(candidates.data[some], candidates.model[some], state.probability[some])
        support = _support(problem, state, prior, pairs)
        doubt = pairs.probability * (1 - pairs.probability)
        prior = replace(prior, centre=float(np.average(support.log_ratio, weights=doubt)))
        scores[some] = prior.scores(support)
    return prior, scores


def _novelty(problem: Problem, state: State) -> float:
    """How much of what the relations say is news, from 0 to 1. Given edges are evidence of their own."""
    return 1.0 if isinstance(problem.data, EdgeGrouping) else _coherence(problem, state)


def _coherence(problem: Problem, state: State) -> float:
    """How surely neighbouring matched nodes are offset in the same direction: 0, or a mean cosine up to 1."""
    labels = state.labels
    matched = np.flatnonzero(labels >= 0)
    arcs = problem.data.supercliques(matched[:: len(matched) // _SAMPLE + 1], labels >= 0)
    if len(arcs.neighbour) < _FEWEST:
        return 0.0

    def headings(nodes: Ints) -> Floats:
        offsets = cast(LocatedUnary, problem.unary).offsets(state.motion, nodes, labels[nodes])
        return np.sign(offsets @ [1, 1j])

    cosines = (headings(arcs.centre) * headings(arcs.neighbour).conj()).real
    belief = state.probability[state.chosen[arcs.centre]] * state.probability[state.chosen[arcs.neighbour]]
    # A cosine's variance is 1/2 by chance, and an arc may be in the sample from both its ends.
    sure = float((belief @ cosines - _STANDARD_ERRORS * np.sqrt(belief @ belief)) / belief.sum())
    return sure if sure > _LEAST_COHERENCE else 0.0


def _support(problem: Problem, state: State, prior: Prior, pairs: Pairs) -> Support:
    supercliques = state.supercliques(problem, pairs)
    return prior.support(pairs, *supercliques, Beliefs.soft(state.candidates, state.probability))
