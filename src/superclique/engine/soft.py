"""The soft stage: labels are probabilities, the graphs shed doubtful nodes, and parameters are estimated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Mask, totals
from .assignment import Candidates, assign, marginals
from .evidence import free_scores, located_scores
from .labels import carried_over, matched_nodes, total_score
from .problem import Motion, Problem, State
from .support import Pairs, Prior

# The share of a round's beliefs that is the last round's. Without it neighbours swap labels for ever.
_DAMPING = 0.3
# Over this many rounds each graph shrinks from all its nodes to those that probably have a partner.
_SHEDDING_ROUNDS = 4
# The beliefs have settled when a round moves less than this share of them. Positions leave few in doubt.
_SETTLED, _SETTLED_IF_LOCATED = 0.005, 0.02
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
    settled = _SETTLED_IF_LOCATED if problem.located else _SETTLED
    if method == "sequential":
        kept_data, kept_model = matched_nodes(state.candidates, state.chosen)
        state = replace(state, kept_data=kept_data, kept_model=kept_model)
    while problem.goes_on("relaxing", done):
        shed = 1.0 if problem.located or method != "integrated" else min(1.0, done / _SHEDDING_ROUNDS)
        if method == "integrated":
            state = _regroup(state, shed)
        weight = state.prior.weight
        state, change = _soft_round(problem, state)
        warming = not problem.located and state.prior.weight > weight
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
    related = problem.settings.method != "unary" and problem.settings.weight != 0 and len(candidates) > 0

    if related and not problem.located:
        prior, score = free_scores(problem, state, Pairs(candidates.data, candidates.model, believed))
        after = _scored(replace(after, prior=prior), candidates.score + score)
        after = replace(after, probability=_DAMPING * believed + (1 - _DAMPING) * after.probability)
    else:
        if candidates is not state.candidates or state.prior.weight:
            after = _scored(after, candidates.score)
        if related:
            prior, score = located_scores(problem, after)
            after = replace(after, prior=prior)
            after = _scored(after, candidates.score + score) if prior.weight else after
    return after, float(np.abs(after.probability - believed).sum())


def _scored(state: State, score: Floats) -> State:
    """The state whose beliefs and labels follow from these scores of its candidates."""
    scored = replace(state.candidates, score=score)
    chosen = assign(scored)
    objective = total_score(score, chosen, state.motion)
    return replace(state, probability=marginals(scored), chosen=chosen, objective=objective)
