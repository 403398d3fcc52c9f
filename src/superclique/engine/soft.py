"""The soft stage: labels are probabilities, the graphs shed doubtful nodes, and parameters are estimated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Mask, totals
from .assignment import Candidates, assign, marginals
from .grouping import EdgeGrouping
from .labels import carried_over, matched_nodes, total_score
from .problem import Motion, Problem, State
from .support import Beliefs, Pairs, Prior

# These were chosen on the grouping paper's cluttered points, and on graphs with lost and added edges.
# Supercliques overlap, so that their evidence is not independent and counts for less than its face value.
_WEIGHT = 0.7
# At first a whole superclique counts as this many arcs, but no arc for less than the least weight. The weight
# then grows each round. So labels stay soft until whole neighbourhoods agree.
_FIRST_ARCS, _LEAST_WEIGHT, _GROWTH = 1.8, 0.06, 1.15
# The share of a round's beliefs that is the last round's. Without it neighbours swap labels for ever.
_DAMPING = 0.3
# Over this many rounds each graph shrinks from all its nodes to those that probably have a partner.
_SHEDDING_ROUNDS = 4
# The beliefs have settled when a round moves less than this share of them. Only relations make them creep.
_SETTLED, _SETTLED_IF_UNARY = 0.005, 0.02
# A node stays if it is nearly as likely to have a partner as the typical matched node, so that no node goes
# while all are equally in doubt.
_NEARLY_TYPICAL = 0.7


def first_state(problem: Problem, candidates: Candidates, motion: Motion | None) -> State:
    """The match by unary scores alone, with every node in its graph."""
    prior = Prior.first_guess(problem.data.features, problem.data.ordered and problem.model.ordered)
    chosen, (n_data, n_model) = assign(candidates), candidates.shape
    objective = total_score(candidates.score, chosen, motion)
    everything = np.ones(n_data, bool), np.ones(n_model, bool)
    return State("start", candidates, marginals(candidates), chosen, *everything, prior, motion, objective)


def soft_rounds(problem: Problem, state: State) -> Iterator[State]:
    """Regroup, move and relabel in turn until the beliefs settle."""
    method, done = problem.settings.method, 0
    settled = _SETTLED if problem.settings.relational else _SETTLED_IF_UNARY
    gradual = method == "integrated" and problem.settings.relational
    if method == "sequential":
        kept_data, kept_model = matched_nodes(state.candidates, state.chosen)
        state = replace(state, kept_data=kept_data, kept_model=kept_model)
    while problem.goes_on("relaxing", done):
        shed = min(1.0, done / _SHEDDING_ROUNDS) if gradual else 1.0
        if method == "integrated":
            state = _regroup(state, shed)
        weight = state.prior.weight
        state, change = _soft_round(problem, state)
        warming = state.prior.weight > weight
        yield state
        done += 1
        if shed == 1 and not warming and change <= settled * state.probability.sum():
            return


def _regroup(state: State, shed: float) -> State:
    """Delete and reinstate nodes of both graphs by their probability of having a partner."""
    candidates = state.candidates
    kept_data, kept_model = (
        _likeliest(totals(nodes, state.probability, size), shed)
        for nodes, size in zip((candidates.data, candidates.model), candidates.shape, strict=True)
    )
    return replace(state, kept_data=kept_data, kept_model=kept_model)


def _likeliest(partnered: Floats, shed: float) -> Mask:
    """All nodes if `shed` is 0; if it is 1, as many as are expected to have a partner, and any that may."""
    size = len(partnered)
    if not size:
        return np.zeros(0, bool)
    dropped = int(size - size * (max(partnered.sum(), 1.0) / size) ** shed)
    typical = partnered @ partnered / max(partnered.sum(), 1e-9)
    return partnered >= min(np.partition(partnered, dropped)[dropped], _NEARLY_TYPICAL * typical, 0.5)


def _soft_round(problem: Problem, state: State) -> tuple[State, float]:
    """The next state, and how much probability moved."""
    candidates, believed = state.candidates, state.probability
    motion = state.motion if state.motion is None else state.motion.refit(candidates, believed)
    if motion is not state.motion:
        candidates = problem.unary.candidates(motion)
        believed = carried_over(state.candidates, believed, candidates)
    after = replace(state, stage="soft", candidates=candidates, motion=motion)
    if problem.settings.relational and len(candidates):
        prior, score = _relational_scores(problem, state, Pairs(candidates.data, candidates.model, believed))
        after = _scored(replace(after, prior=prior), candidates.score + score)
        after = replace(after, probability=_DAMPING * believed + (1 - _DAMPING) * after.probability)
    elif candidates is not state.candidates:
        after = _scored(after, candidates.score)
    return after, float(np.abs(after.probability - believed).sum())


def _relational_scores(problem: Problem, state: State, pairs: Pairs) -> tuple[Prior, Floats]:
    """The prior estimated again, and what their supercliques add to the pairs' scores."""
    settings, beliefs = problem.settings, Beliefs.soft(state.candidates, state.probability)
    prior = replace(state.prior, error=settings.error or state.prior.error, chance=_chance(problem, state))
    support = prior.support(pairs, *state.supercliques(problem, pairs), beliefs)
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


def _scored(state: State, score: Floats) -> State:
    """The state whose beliefs and labels follow from these scores of its candidates."""
    scored = replace(state.candidates, score=score)
    chosen = assign(scored)
    objective = total_score(score, chosen, state.motion)
    return replace(state, probability=marginals(scored), chosen=chosen, objective=objective)
