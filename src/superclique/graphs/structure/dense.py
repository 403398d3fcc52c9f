"""A global start for networks: graduated assignment, with a belief for every pair of nodes.

From flat beliefs P, each round scores the pair (i, a) by its neighbours,

    sum over neighbours j of i of  log(1 - s + s * (P B)[j, a] / q[a])

where B is the large graph's adjacency, q[a] the chance that a random node is a neighbour of a, and s the
share of edges that are kept. That is the dictionary's sum with each neighbour on its own, which makes it two
matrix products. Sinkhorn's scaling then keeps the beliefs one to one. Unlike the products A P B of Gold and
Rangarajan, the logarithm lets a faint hint from each of many neighbours outweigh one loud neighbour.
"""

from collections.abc import Callable
from functools import reduce
from itertools import starmap
from operator import iadd
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints, totals
from ...engine.assignment import Candidates
from ...engine.grouping import Supercliques
from ...engine.kinds import ArcFeature
from .edges import Networks

# A limit: the tables of this size take about a gigabyte.
MAX_PAIRS = 25_000_000
# Each round's weight of the edges, and of the hint. These and the next two were chosen on thinned contact and
# co-author networks, and on geometric, small-world and scale-free random graphs.
_SCHEDULE = np.geomspace((0.4, 1), (1, 0.1), 45, dtype=np.float32)
_KEPT, _DAMPING = 0.7, 0.5
_SCALINGS = 8
# The rounds end when only this share of the belief moves, or one round after the mean node is this sure. That
# round clears away the faint pairs, which would cost a chain far more.
_SETTLED, _SURE = 1e-3, 0.97
# exp() of less would be subnormal in single precision once scaled, and slow.
_FAINTEST = -40.0
# Each kind of arc costs a table, so graded kinds are cut into thirds and only the commonest are told apart.
_GRADES, _MOST_KINDS = 3, 8
# The share of corresponding arcs that are taken to be of the same kind.
_SAME_KIND = 0.6
# Above this share of entries, a dense product is the faster.
_DENSE = 0.04


class Guide(NamedTuple):
    """What steers a run beside the unary scores: a `hint`, and a first belief in the pairs `held`.

    With `both_ways`, a pair is judged by the neighbours of its large node as well, and the hint fades.
    """

    hint: Floats
    held: Candidates
    both_ways: bool


def graduated_assignment(
    networks: Networks, unary: Floats, guide: Guide, goes_on: Callable[[], bool]
) -> Floats:
    """(small, large) beliefs, whose rows sum to 1, from a table of log likelihood ratios."""
    forward = _channels(networks.small, networks.large, networks.features)
    backward = _channels(networks.large, networks.small, networks.features) if guide.both_ways else []
    unary, prices = np.maximum(unary, 10 * _FAINTEST, dtype=np.float32), np.zeros(unary.shape[1], np.float32)
    latest, held = _balanced(unary + guide.hint, prices), guide.held
    belief = latest * np.maximum(1 - totals(held.data, held.score, len(unary)), 0, dtype=np.float32)[:, None]
    belief[held.data, held.model] += held.score
    sure = False
    for weight, fading in _SCHEDULE:
        if not goes_on():
            break
        score = _support(forward, belief)
        if backward:
            score += _support(backward, belief.T).T
        score *= weight / (1 + guide.both_ways)
        score += unary
        score += fading * guide.hint if guide.both_ways else guide.hint
        latest = _balanced(score, prices)
        step = latest - belief
        belief += (1 - _DAMPING) * step
        if sure or np.abs(step, out=step).sum() < _SETTLED * len(step):
            break
        sure = latest.max(axis=1).mean() > _SURE
    return latest


def _support(channels: list[tuple[Any, Any]], belief: Floats) -> Floats:
    def of_kind(own: Any, other: Any) -> Floats:
        ratio = np.ascontiguousarray(belief @ other)
        ratio += 1 - _KEPT
        return own @ np.log(ratio, out=ratio)

    return reduce(iadd, starmap(of_kind, channels))


def _balanced(score: Floats, prices: Floats) -> Floats:
    """exp(score + prices) in place, with rows that sum to 1 and columns to at most 1. Moves the prices."""
    score += prices
    score -= score.max(axis=1, keepdims=True)
    weight = np.exp(np.maximum(score, _FAINTEST, out=score), out=score)
    # The large graph's spare nodes go to one more row, which likes them all the same.
    spare, idle = len(prices) - len(weight), np.exp(np.maximum(prices - prices.max(), _FAINTEST))
    columns = np.ones_like(prices)
    for _ in range(_SCALINGS):
        columns = 1 / ((1 / (weight @ columns)) @ weight + spare * idle / (idle @ columns))
        columns /= np.exp(np.log(columns).mean())
    weight *= columns
    weight /= weight.sum(axis=1, keepdims=True)
    prices += np.log(columns)
    return weight


def _channels(
    own: Supercliques, other: Supercliques, features: tuple[ArcFeature, ...]
) -> list[tuple[Any, Any]]:
    """For each kind of arc: one graph's adjacency, and the other graph's `s B / q` for that kind."""
    size, degree = len(other.start) - 1, np.diff(other.start)
    ratio = np.repeat(_KEPT * (size + 2) / (degree + 1), degree)
    if not (features and len(own.neighbour)):
        return [(_matrix(own, np.ones(len(own.neighbour))), _matrix(other, ratio).T)]
    graded = [feature.graded for feature in features]
    coarse = np.concatenate([_coarse_kinds(arcs, graded) for arcs in (own, other)])
    _, kind, counts = np.unique(coarse, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    in_own, in_other = np.split(np.minimum(rank, _MOST_KINDS - 1)[kind], [len(own.neighbour)])
    channels = []
    for each in np.unique(in_own):
        same = in_other == each
        alike = 1 - _SAME_KIND + _SAME_KIND * same * len(same) / max(same.sum(), 1)
        channels.append((_matrix(own, in_own == each), _matrix(other, ratio * alike).T))
    return channels


def _coarse_kinds(arcs: Supercliques, graded: list[bool]) -> Ints:
    """One number for each arc. Grades are by rank in the arc's own graph, so its unit does not matter."""
    kind = np.zeros(len(arcs.neighbour), np.int64)
    for levels, by_rank in zip(arcs.kind.T, graded, strict=True):
        if by_rank:
            counts = np.bincount(levels)
            levels = ((np.cumsum(counts) - counts / 2) * _GRADES // max(len(levels), 1)).astype(int)[levels]
        kind = kind * 1009 + levels
    return kind


def _matrix(arcs: Supercliques, values: Any) -> Any:
    size = len(arcs.start) - 1
    matrix = csr_array((values.astype(np.float32), arcs.neighbour, arcs.start), (size, size), copy=True)
    matrix.eliminate_zeros()
    return matrix.toarray() if matrix.nnz > _DENSE * size**2 or size < 100 else matrix
