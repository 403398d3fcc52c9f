"""The pairs worth considering: nodes that are alike, and nodes whose neighbours are partners.

A pair's key is `small node * large size + large node`.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...arrays import Floats, Ints, Mask
from ...compute import cores, in_threads, kernel
from ...errors import LimitError
from ..scores import Scores

# These were chosen on co-author, citation and contact networks.
# At first each node is offered as many partners as this budget of pairs allows, within these bounds.
# A graph that is only a small part of the other needs more, since most of the nodes like its own lie
# elsewhere.
_BUDGET, _FEWEST, _MOST, _MOST_FOR_A_PART = 60_000, 6, 60, 900
# Up to this many pairs, the caller's own score is asked about them all. A call takes about a microsecond.
MAX_ASKED = 4_000_000
# A pair points to no others if it is believed less than this, or if they would be more than that.
_TOO_FAINT_TO_POINT, _MOST_POINTED = 0.02, 100_000
_POINTED_PER_TASK = 1_000_000
# A node is in doubt if no partner is this probable. It is offered so many that its neighbours point to, and
# so many that are alike, among which the log of the degree only breaks ties.
_SURE, _POINTED, _ALIKE, _TIE_BREAK = 0.9, 8, 8, 0.05


def shortlist(scores: Scores) -> Ints:
    """The keys of each small node's best partners and of the listed pairs."""
    (n_small, n_large), rules = scores.sizes, scores.rules
    most = min(max(_MOST, _MOST * n_large // (3 * n_small)), _MOST_FOR_A_PART)
    count = min(max(_FEWEST, _BUDGET // n_small), most, n_large)
    small, large = scores.turned(*rules.pairs(rules.listed))
    listed = small * n_large + large
    partners: Ints
    if rules.restricted.all():
        return np.sort(listed)
    if rules.own is not None and n_small * n_large <= MAX_ASKED:
        partners = np.argsort(-scores.table(np.arange(n_small), np.arange(n_large)), kind="stable")[:, :count]
    elif rules.own is None or scores.attributes.informative:
        models = [scores.attributes] + ([scores.signatures] if scores.signatures else [])
        points = np.hstack([model.embedding() for model in models])
        partners = nearest(points[:n_small], points[n_small:], count)
    else:
        raise LimitError(
            f"unary would be asked about {n_small * n_large:,} pairs; the limit is {MAX_ASKED:,}. "
            "Give candidates or attributes as well."
        )
    return distinct(np.append(np.arange(n_small)[:, None] * n_large + partners, listed))


def second_thoughts(scores: Scores, links: tuple[csr_array, csr_array], beliefs: csr_array) -> list[Ints]:
    """The keys of new pairs among the nodes that (small, large) `beliefs` leave in doubt."""
    n_small, n_large = scores.sizes
    free = [beliefs.max(axis=axis).toarray() < _SURE for axis in (1, 0)]
    small, large = map(np.flatnonzero, free)
    if not (len(small) and len(large)):
        return []

    def score(small: Ints, large: Ints) -> Floats:
        allowed, score = free[0][small] & free[1][large], np.full(len(small), -np.inf)
        score[allowed] = scores(small[allowed], large[allowed])
        return score

    # The sparser graph's nodes choose: each of their few edges must be kept, and few partners can do that.
    if links[0].nnz <= links[1].nnz:
        nodes, partners = pointed_to(links, beliefs, small, score, _POINTED)
    else:
        partners, nodes = pointed_to(links[::-1], beliefs.T, large, lambda a, i: score(i, a), _POINTED)
    keys: list[Ints] = [nodes * n_large + partners]
    if scores.attributes.informative:
        degree = np.concatenate([np.diff(each.indptr) for each in links])
        points = np.column_stack([scores.attributes.embedding(), _TIE_BREAK * np.log1p(degree)])
        alike = nearest(points[small], points[n_small + large], min(_ALIKE, len(large)))
        keys.append((small[:, None] * n_large + large[alike]).ravel())
    return keys


def pointed_to(
    links: tuple[csr_array, csr_array],
    beliefs: csr_array,
    nodes: Ints,
    unary: Callable[[Ints, Ints], Floats],
    count: int,
) -> tuple[Ints, Ints]:
    """Some of the first graph's `nodes`, each with the `count` best neighbours of its neighbours' labels."""
    own_degree, other_degree = (np.diff(each.indptr).astype(int) for each in links)
    held = beliefs.tocoo()
    telling = (held.data > _TOO_FAINT_TO_POINT) & (
        own_degree[held.row] * other_degree[held.col] <= _MOST_POINTED
    )
    reached = csr_array((held.data[telling], (held.row[telling], held.col[telling])), held.shape) @ links[1]

    def best_of(rows: Ints) -> Ints:
        votes = links[0][rows] @ reached
        node, partner = np.repeat(rows, np.diff(votes.indptr)), votes.indices.astype(int)
        degrees = own_degree[node], other_degree[partner]
        # Roughly the support that the dictionary will find.
        support = votes.data * np.log(1 + len(other_degree) / np.maximum(*degrees)) - np.minimum(*degrees) / 2
        best = best_of_rows(votes.indptr.astype(int), unary(node, partner) + support, count)
        return np.stack([node[best], partner[best]])

    task = np.cumsum((links[0] @ np.diff(reached.indptr))[nodes]) // _POINTED_PER_TASK
    node, partner = np.hstack(in_threads(best_of, np.split(nodes, np.flatnonzero(np.diff(task)) + 1)))
    return node, partner


def keys_of(beliefs: csr_array) -> Ints:
    """The keys of a (small, large) matrix's entries."""
    entries = beliefs.tocoo()
    return entries.row.astype(int) * beliefs.shape[1] + entries.col


def distinct(keys: Ints) -> Ints:
    """Like `numpy.unique` for keys that are not negative, in a fraction of its time."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def nearest(small: Floats, large: Floats, count: int) -> Ints:
    """(small, count): the rows of `large` that are nearest to each of `small`."""
    # Equal nodes would all be offered the same few partners, and would stall the tree.
    points = np.pad(np.concatenate([small, large]), ((0, 0), (0, 1)))
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)
    slack = 1.0 if points.shape[1] > 5 else 0.0  # an exact search is slow in many dimensions
    return KDTree(points[len(small) :]).query(
        points[: len(small)], np.arange(count) + 1, slack, workers=cores()
    )[1]


@kernel
def best_of_rows(start: Ints, value: Floats, count: int) -> Mask:
    """Marks the `count` greatest values of each row."""
    best, ranked = np.zeros(len(value), np.bool_), np.empty(count + 1, np.int64)
    for row in range(len(start) - 1):
        filled = 0
        for entry in range(start[row], start[row + 1]):
            at = filled
            while at and value[ranked[at - 1]] < value[entry]:
                ranked[at] = ranked[at - 1]
                at -= 1
            ranked[at], filled = entry, min(filled + 1, count)
        for at in range(filled):
            best[ranked[at]] = True
    return best
