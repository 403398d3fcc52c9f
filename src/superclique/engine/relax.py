"""The engine: grouping and matching as one optimisation.

A labelling gives each data node a model node or calls it clutter. Against "all is clutter" it scores

    unary(labels, motion) + weight * sum over kept nodes of log(P(superclique) / chance) + log prior(motion)

Soft rounds find the neighbourhood of a good labelling and estimate the parameters. Discrete rounds then keep
only the moves that raise the score.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

from ..progress import Progress
from .discrete import discrete_rounds
from .grouping import Grouping
from .labels import nearest_labels
from .printed import printed_rounds
from .problem import Motion, Problem, Relaxed, Round, Settings, State, Unary
from .soft import first_state, soft_rounds

__all__ = ["Motion", "Relaxed", "Round", "Settings", "Unary", "relax"]


def relax(
    unary: Unary,
    data: Grouping,
    model: Grouping,
    *,
    motion: Motion | None = None,
    settings: Settings = Settings(),  # noqa: B008 (frozen)
    progress: Progress | None = None,
) -> Relaxed:
    """Match the nodes of two grouped graphs one to one, refitting `motion` on the way."""
    problem = Problem(unary, data, model, settings, time.monotonic() + settings.time_limit, progress)
    history, last = [], None
    for state in _states(problem, motion):
        history.append(Round.between(last, state))
        last = state
    return Relaxed(**vars(last), history=tuple(history), groupings=(data, model))


def _states(problem: Problem, motion: Motion | None) -> Iterator[State]:
    start = first_state(problem, problem.unary.candidates(motion), motion)
    if problem.settings.method in ("nearest", "printed"):
        start = replace(start, chosen=nearest_labels(start.candidates))
    yield start
    if problem.settings.method == "printed":
        yield from printed_rounds(problem, start)
    elif problem.settings.method != "nearest":
        state = start
        for state in soft_rounds(problem, start):
            yield state
        yield from discrete_rounds(problem, state)
