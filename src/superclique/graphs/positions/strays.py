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
# That there are strays at all must be likelier by this many nats.
_NEEDED = 3.0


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
    if typical < log(len(left[1])):  # they could not single out a partner
        return match

    # The leftovers are a matching problem of their own, with the noise that the placed pairs show.
    scores = scores.refit(small, large, match.probability)
    points = scores.attributes.embedding()
    near = nearest(points[left[0]], points[n_small + left[1]], min(_OFFERS, len(left[1])))
    rows, columns = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()
    small, large = left[0][rows], left[1][columns]
    pairs = Candidates(rows, columns, scores(small, large), (len(left[0]), len(left[1])))
    probability, evidence = _estimated(pairs, scores)
    if evidence < _NEEDED:
        return match
    return _joined(match, scores, small, large, probability * free[0][small] * free[1][large], evidence)


def _estimated(pairs: Candidates, scores: Scores) -> tuple[Floats, float]:
    """The probabilities under the likeliest number of pairs, and the nats against none."""
    rules = replace(scores.rules, known=scores.rules.known[:0])
    prior = replace(scores, rules=rules, sizes=pairs.shape, matched=min(pairs.shape) / 2)
    for _ in range(_ROUNDS):
        probability = marginals(replace(pairs, score=pairs.score + prior.log_odds))
        prior = replace(prior, matched=float(probability.sum()))
    fit = float(probability[probability > 0] @ pairs.score[probability > 0])
    doubt = entropy(pairs.data, pairs.model, probability)
    return probability, fit + doubt + prior.log_prior_of(prior.matched)


def _joined(
    match: Solution, scores: Scores, small: Ints, large: Ints, probability: Floats, evidence: float
) -> Solution:
    beliefs = match.matrix(scores) + csr_array((probability, (small, large)), scores.sizes)
    both = Solution.of_beliefs(scores, beliefs, match.evidence + evidence)
    pieces = match.pieces if len(match.pieces) else np.zeros(len(match.labels), np.int64)
    pieces = np.where(both.labels == match.labels, pieces, STRAY)
    return replace(both, history=match.history, pieces=pieces)
