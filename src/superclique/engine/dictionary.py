"""The dictionary prior of one superclique (eq. 1 of the grouping paper), summed without listing it.

A data node with `k` neighbours is labelled as a model node with `l`. Each of the `n = min(k, l)` slots is in
error with probability `Pe`, and the `h` that are not pair off by one of the `count(h)` structure-preserving
mappings, all equally likely: `C(k, h) C(l, h) h!` of them, or `C(k, h) C(l, h) h` if they must keep the order
round a ring. Against labels drawn at random, the prior of the neighbours' labels is

    P / chance = sum over h of  Binomial(h; n, 1 - Pe) / count(h) * sum over mappings of prod ratio[i, j]

where `ratio[i, j]` is the belief that data neighbour `i` has model neighbour `j` as its label, over the
chance of that. Only the pairs (i, j) with a ratio above zero, the *hits*, are ever looked at.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined

# A judgement: longer rings count as unordered. They hardly occur in a planar grouping, and cost their cube.
LONGEST_RING = 20
_RESCALE = 1e100  # arbitrary, so long as a few such factors fit in a double


class Hits(NamedTuple):
    """Hit `t` pairs data neighbour `row[t]` (ascending) with model neighbour `column[t]`."""

    row: Ints
    column: Ints
    ratio: Floats


@inlined
def dictionary_sum(
    hits: Hits, count: int, degrees: tuple[int, int], error: float, ordered: bool, work: Floats
) -> tuple[float, float]:
    """log(P / chance) from the first `count` hits, and the expected number of slots that are not in error.

    `work` has a row more than there are hits, and a column more than there are slots.
    """
    slots, wider = min(degrees), max(degrees)
    most, odds = min(slots, count), (1 - error) / error
    # terms[h] is the sum's term over Pe ** n. From h to h + 1 its factor grows by odds / (max(k, l) - h),
    # and on a ring by h times that.
    terms = work[-1]
    for h in range(most + 1):
        terms[h] = 0.0 if h else 1.0
    log_scale = 0.0
    if ordered and wider <= LONGEST_RING:
        _add_ring_terms(hits, count, degrees, odds, terms, work)
    else:
        log_scale = _add_unordered_terms(hits, count, degrees, odds, terms)
    total, agreeing = 0.0, 0.0
    for h in range(most + 1):
        total += terms[h]
        agreeing += h * terms[h]
    return slots * np.log(error) + log_scale + np.log(total), agreeing / total


@inlined
def _add_unordered_terms(
    hits: Hits, count: int, degrees: tuple[int, int], odds: float, terms: Floats
) -> float:
    """Elementary symmetric sums of the rows, exact for distinct labels. Returns the log of their unit."""
    slots, wider = min(degrees), max(degrees)
    log_scale, lowest, rows, ratio = 0.0, 0, 0, 0.0
    for t in range(count):
        ratio += hits.ratio[t]
        if t + 1 < count and hits.row[t + 1] == hits.row[t]:
            continue
        rows = min(rows + 1, slots)
        largest = 0.0
        for h in range(rows - 1, lowest - 1, -1):
            terms[h + 1] += terms[h] * ratio * odds / (wider - h)
            largest = max(largest, terms[h + 1])
        if largest > _RESCALE:
            log_scale += np.log(largest)
            for h in range(lowest, rows + 1):
                terms[h] /= largest
            # Terms that have vanished are not visited again, or a hub would cost the square of its degree.
            while terms[lowest] < 1 / _RESCALE:
                terms[lowest], lowest = 0.0, lowest + 1
        ratio = 0.0
    return log_scale


@inlined
def _add_ring_terms(
    hits: Hits, count: int, degrees: tuple[int, int], odds: float, terms: Floats, chains: Floats
) -> None:
    """`chains[t, h]` sums the chains of `h` hits from `first` to `t` that advance round both rings."""
    row, column, ratio = hits
    ring, wider, most = degrees[1], max(degrees), min(min(degrees), count)
    for first in range(count):
        for t in range(first, count):
            for h in range(most + 1):
                chains[t, h] = 0.0
        chains[first, 1] = ratio[first] * odds / wider
        terms[1] += chains[first, 1]
        for t in range(first + 1, count):
            turn = column[t] - column[first] + (ring if column[t] < column[first] else 0)
            for before in range(first, t):
                turned = column[before] - column[first] + (ring if column[before] < column[first] else 0)
                if row[before] < row[t] and turned < turn:
                    for h in range(1, min(most, before - first + 2)):
                        chains[t, h + 1] += chains[before, h]
            for h in range(1, most):
                chains[t, h + 1] *= ratio[t] * odds * h / (wider - h)
                terms[h + 1] += chains[t, h + 1]
