"""From the matches of several starts to one answer and its verdict."""

from dataclasses import replace

import numpy as np

from ...engine.verdict import Verdict, by_contest
from ..scores import Scores
from ..solution import Solution
from .sampling import TEMPERING

# A judgement: two matches are rivals if they share less than this of their pairs.
_SHARED = 0.3
# Among hopeless matches the smallest loses least, but a whole one is the better guess, by this many nats for
# each pair. Chosen on the noisiest of Chui and Rangarajan's characters, and on contours of cars.
_WHOLE = 0.5
# A tolerance, by judgement: a match with less of the best one's weight is not averaged with it.
_SLIGHT = 0.01


def winner(matches: list[Solution], scores: Scores) -> tuple[Solution, Verdict]:
    """The best match, averaged with those that mostly agree, and judged against the others."""
    best = max(matches, key=_estimate)
    allies = [match for match in matches if _agree(match, best)]
    rival = max((match.evidence for match in matches if not _agree(match, best)), default=-np.inf)
    verdict = by_contest(max(match.evidence for match in allies), rival, best.count)
    if verdict.word == "failed":
        return max(matches, key=lambda match: _estimate(match) + _WHOLE * match.count), verdict
    return _averaged(best, allies, scores), verdict


def _estimate(match: Solution) -> float:
    """Caution belongs in the verdict: it must not give the choice to a worse match."""
    return match.evidence + match.margin


def _agree(first: Solution, second: Solution) -> bool:
    same = int(np.count_nonzero((first.labels == second.labels) & (first.labels >= 0)))
    return first is second or same >= _SHARED * max(min(first.count, second.count), 1)


def _averaged(best: Solution, allies: list[Solution], scores: Scores) -> Solution:
    """Each start is too sure of the details in which it differs from the others."""
    weighed = [(np.exp(TEMPERING * (_estimate(match) - _estimate(best))), match) for match in allies]
    weighed = [(weight, match) for weight, match in weighed if weight > _SLIGHT]
    if len(weighed) == 1:
        return best
    total = sum(weight * match.matrix(scores) for weight, match in weighed)
    mean = Solution.of_beliefs(scores, total / sum(weight for weight, _ in weighed), best.evidence)
    return replace(mean, history=best.history, pieces=best.pieces)
