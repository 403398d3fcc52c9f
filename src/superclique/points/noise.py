"""Matching when the noise is not given."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from .evidence import evidence, judged
from .likelihood import SAME_SHIFT
from .problem import PointProblem
from .result import PointMatch
from .space import Space

# First guesses, as shares of the spacing between points. Above a third of it, neighbours are confused.
_GUESSES = (0.2, 0.05, 0.0125)
# Judgements: no finer guess follows a match with this many nats and one for each point, whose variance is
# that many times what the guess adds to it.
_DECISIVE, _ABOVE_FLOOR = 50.0, 10.0
_ROUNDS = 30
# Estimation stops when no variance changes by more than this share.
_SETTLED = 0.03
# A uniform spread is this many standard deviations wide.
_WIDTH = np.sqrt(12)
# The correlations count for half when there are this many pairs for each attribute.
_PAIRS_FOR_CORRELATION = 10


def solve_for_noise(
    problem: PointProblem, space_for: Callable[[Floats], Space], start: Floats | None
) -> PointMatch:
    """Match from several guesses of the noise, refine each from its pairs, and keep the best evidence."""
    count, attributes = problem.model.shape
    spread = problem.model.std(axis=0) if count else np.zeros(attributes)
    spacing = _WIDTH * np.where(spread > 0, spread, 1.0) / max(count, 1) ** (1 / max((spread > 0).sum(), 1))
    tried = []
    for share in _GUESSES:
        guess = np.diag((share * spacing) ** 2)
        match = _refine(problem, space_for, guess, start)
        tried.append((nats := _evidence(problem, match, space_for), match))
        # A finer guess can only help if few points were paired, or if this one holds the noise up.
        floor = (match.noise.diagonal() * len(match.pairs) < _ABOVE_FLOOR * guess.diagonal()).any()
        if nats > max(min(len(problem.measured), count), _DECISIVE) and not floor:
            break
    best = max(tried, key=lambda each: each[0])[1]
    if start is None and np.isnan(best.margin):
        best = _with_margin(problem, best, space_for(best.noise))
    return judged(best, _evidence(problem, best, space_for))


def _evidence(problem: PointProblem, match: PointMatch, space_for: Callable[[Floats], Space]) -> float:
    return evidence(match, problem.measured, problem.model, space_for(match.noise), True)


def _refine(
    problem: PointProblem, space_for: Callable[[Floats], Space], guess: Floats, start: Floats | None
) -> PointMatch:
    match = problem.solve(space_for(guess), start)
    for _ in range(_ROUNDS):
        covariance = _covariance(problem, match, guess)
        if np.allclose(covariance.diagonal(), match.noise.diagonal(), rtol=_SETTLED, atol=0):
            break
        match = problem.solve(space_for(covariance), match.shift)
    return match


def _with_margin(problem: PointProblem, match: PointMatch, space: Space) -> PointMatch:
    """After a new search at the estimated noise, which finds the rival shifts and may find a better one."""
    searched = problem.solve(space)
    if searched.score >= match.score:
        return searched
    same = np.linalg.norm(space.whiten(searched.shift - match.shift)) < SAME_SHIFT
    return replace(match, margin=match.score - searched.score + (searched.margin if same else 0))


def _covariance(problem: PointProblem, match: PointMatch, guess: Floats) -> Floats:
    """The pairs' covariance. The guess counts as one more pair, a floor for pairs that agree exactly."""
    residual = problem.measured[match.pairs[:, 0]] - problem.model[match.pairs[:, 1]] - match.shift
    count = max(len(residual), 1)  # one pair is spent on the shift, and the guess makes up for it
    covariance = (residual.T @ residual + guess) / count
    trust = count / (count + _PAIRS_FOR_CORRELATION * len(guess))
    return trust * covariance + (1 - trust) * np.diag(covariance.diagonal())
