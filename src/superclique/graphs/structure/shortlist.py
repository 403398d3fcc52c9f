"""The first candidates of each node, before anything is known of its neighbours."""

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Ints
from ...compute import cores
from ...errors import LimitError
from ..scores import Scores

# Each node is offered as many partners as this budget of pairs allows, within these bounds.
# A graph that is only a small part of the other needs more, since most of the nodes like its own lie
# elsewhere.
_BUDGET, _FEWEST, _MOST, _MOST_FOR_A_PART = 60_000, 6, 60, 900
# Up to this many pairs, the caller's own score is asked about them all. A call takes about a microsecond.
MAX_ASKED = 4_000_000


def shortlist(scores: Scores) -> Ints:
    """The keys, `small * large size + large`, of each small node's best partners and of the listed pairs."""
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
    elif rules.own is None or scores.likeness.informative:
        partners = _most_alike(scores, count)
    else:
        raise LimitError(
            f"unary would be asked about {n_small * n_large:,} pairs; the limit is {MAX_ASKED:,}. "
            "Give candidates or attributes as well."
        )
    return distinct(np.append(np.arange(n_small)[:, None] * n_large + partners, listed))


def distinct(keys: Ints) -> Ints:
    """Like `numpy.unique` for keys that are not negative, in a fraction of its time."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _most_alike(scores: Scores, count: int) -> Ints:
    likenesses = [scores.likeness] + ([scores.structure] if scores.structure else [])
    points = np.hstack([*(likeness.embedding() for likeness in likenesses), np.zeros((sum(scores.sizes), 1))])
    # Equal nodes would all be offered the same few partners, and would stall the tree.
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)
    slack = 1.0 if points.shape[1] > 5 else 0.0  # an exact search is slow in many dimensions
    small, large = np.split(points, [scores.sizes[0]])
    return KDTree(large).query(small, np.arange(count) + 1, eps=slack, workers=cores())[1]
