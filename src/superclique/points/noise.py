"""Matching when the noise is not given."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from .evidence import evidence, judged
from .likelihood import SAME_SHIFT
from .problem import Problem
from .result import PointMatch
from .space import Space

# First guesses, as shares of the spacing between points. Above a third of it, neighbours are confused.
_GUESSES = (0.2, 0.05, 0.0125)
_ROUNDS = 30
# Estimation stops when no variance changes by more than this share.
_SETTLED = 0.03
# A uniform spread is this many standard deviations wide.
_WIDTH = np.sqrt(12)
# The correlations count for half when there are this many pairs for each attribute.
_PAIRS_FOR_CORRELATION = 10


def solve_for_noise(
    problem: Problem, space_for: Callable[[Floats], Space], start: Floats | None
) -> PointMatch:
    """Match from several guesses of the noise, refine each from its pairs, and keep the best evidence."""
    count, attributes = problem.model.shape
    spread = problem.model.std(axis=0) if count else np.zeros(attributes)
    spacing = _WIDTH * np.where(spread > 0, spread, 1.0) / max(count, 1) ** (1 / max((spread > 0).sum(), 1))
    matches = [_refine(problem, space_for, np.diag((share * spacing) ** 2), start) for share in _GUESSES]
    nats = [
        evidence(match, problem.measured, problem.model, space_for(match.noise), True) for match in matches
    ]
    return judged(matches[int(np.argmax(nats))], max(nats))


def _refine(
    problem: Problem, space_for: Callable[[Floats], Space], guess: Floats, start: Floats | None
) -> PointMatch:
    first = match = problem.solve(space_for(guess), start)
    for _ in range(_ROUNDS):
        covariance = _covariance(problem, match, guess)
        if np.allclose(covariance.diagonal(), match.noise.diagonal(), rtol=_SETTLED, atol=0):
            break
        match = problem.solve(space_for(covariance), match.shift)
    if match is first or start is not None:
        return match
    space = space_for(match.noise)
    searched = problem.solve(space)
    if searched.score >= match.score:
        return searched
    same = np.linalg.norm(space.whiten(searched.shift - match.shift)) < SAME_SHIFT
    return replace(match, margin=match.score - searched.score + (searched.margin if same else 0))


def _covariance(problem: Problem, match: PointMatch, guess: Floats) -> Floats:
    """The pairs' covariance. The guess counts as one more pair, a floor for pairs that agree exactly."""
    residual = problem.measured[match.pairs[:, 0]] - problem.model[match.pairs[:, 1]] - match.shift
    count = max(len(residual), 1)  # one pair is spent on the shift, and the guess makes up for it
    covariance = (residual.T @ residual + guess) / count
    trust = count / (count + _PAIRS_FOR_CORRELATION * len(guess))
    return trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
