"""Pairs whose positions are grossly wrong, as after a bad geocode, and which only their attributes tell."""

from dataclasses import replace
from math import log

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints, totals
from ...engine.assignment import Candidates, marginals
from ..scores import Scores
from ..solution import STRAY, Solution, entropy
from ..structure.proposals import nearest

# Judgements. Each node is offered this many partners, and their number is estimated in that many rounds.
_OFFERS, _ROUNDS = 5, 8
# That there are strays at all must be likelier by this many nats, beyond that many times what chance gives.
_NEEDED, _OVER_CHANCE = 3.0, 2.0
# Attributes single out a partner if a typical pair's score is this many nats over the log of the nodes left.
_TELLING = 1.5


def with_strays(match: Solution, scores: Scores) -> Solution:
    """The match, and the pairs among its leftover nodes, if those are more alike than chance makes them."""
    if not len(scores.attributes.unit):
        return match
    small, large = scores.turned(match.data, match.model)
    n_small, n_large = scores.sizes
    free = 1 - totals(small, match.probability, n_small), 1 - totals(large, match.probability, n_large)
    left = [np.flatnonzero(each > 0.5) for each in free]
    if not (len(left[0]) and len(left[1]) and match.count):
        return match
    typical = np.median(scores.attributes(small[match.chosen], large[match.chosen]))
    if typical < log(len(left[1])) + _TELLING:
        return match

    # The leftovers are a matching problem of their own, with the noise that the placed pairs show.
    scores = scores.refit(small, large, match.probability)
    points = scores.attributes.embedding()
    pairs, probability, evidence = _paired(scores, points, *left)
    if evidence < _NEEDED:
        return match
    # A slight error in the attributes' density adds up over many nodes. Those that have partners measure it.
    placed = small[match.chosen][:: max(match.count // len(left[0]), 1)]
    if evidence < _NEEDED + _OVER_CHANCE * max(_paired(scores, points, placed, left[1])[2], 0):
        return match
    small, large = left[0][pairs.data], left[1][pairs.model]
    return _joined(match, scores, small, large, probability * free[0][small] * free[1][large], evidence)


def _paired(scores: Scores, points: Floats, small: Ints, large: Ints) -> tuple[Candidates, Floats, float]:
    """Pairs among some nodes, their probabilities under the likeliest number, and the nats against none."""
    near = nearest(points[small], points[scores.sizes[0] + large], min(_OFFERS, len(large)))
    rows, columns = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()
    pairs = Candidates(rows, columns, scores(small[rows], large[columns]), (len(small), len(large)))
    rules = replace(scores.rules, known=scores.rules.known[:0])
    prior = replace(scores, rules=rules, sizes=pairs.shape, matched=min(pairs.shape) / 2)
    for _ in range(_ROUNDS):
        probability = marginals(replace(pairs, score=pairs.score + prior.log_odds))
        prior = replace(prior, matched=float(probability.sum()))
    fit = float(probability[probability > 0] @ pairs.score[probability > 0])
    doubt = entropy(pairs.data, pairs.model, probability)
    return pairs, probability, fit + doubt + prior.log_prior_of(prior.matched)


def _joined(
    match: Solution, scores: Scores, small: Ints, large: Ints, probability: Floats, evidence: float
) -> Solution:
    beliefs = match.matrix(scores) + csr_array((probability, (small, large)), scores.sizes)
    both = Solution.of_beliefs(scores, beliefs, match.evidence + evidence)
    pieces = match.pieces if len(match.pieces) else np.zeros(len(match.labels), np.int64)
    pieces = np.where(both.labels == match.labels, pieces, STRAY)
    return replace(both, history=match.history, pieces=pieces)
