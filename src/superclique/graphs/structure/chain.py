"""A Markov chain over the labellings of two networks, each as likely as the exponential of its score.

    score = sum over pairs of unary + sum over two pairs of (gain if both have an edge - cost of each edge)
            + by_count[pairs]

A step picks a candidate, and drops it if it is chosen or else takes it, in a swap if both its nodes have
partners. Every candidate's score given the others is kept up to date, so a refused step costs almost nothing.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...compute import inlined, kernel
from ...engine.assignment import Candidates, run_starts
from ...engine.grouping import Supercliques

# Measured: a step takes about as long as updating this many scores.
_STEP = 12


class EdgeTerms(NamedTuple):
    """Nats for two pairs whose nodes are joined in the small graph, in the large, or in both.

    An arc costs its `small_cost` or `large_cost`. Two that correspond get back the `gain`, and
    `kind_gain[feature, small level, large level]`. Neighbours must be in ascending order.
    """

    small: Supercliques
    large: Supercliques
    small_cost: Floats
    large_cost: Floats
    gain: float
    kind_gain: Floats
    by_count: Floats


class Walk(NamedTuple):
    """The `last` and the `best` choice of each small node, and each candidate's `presence` when cold.

    `work` counts the steps and the scores that were updated.
    """

    last: Ints
    best: Ints
    presence: Floats
    work: int


def walk(terms: EdgeTerms, pairs: Candidates, chosen: Ints, coldness: Floats, seed: int) -> Walk:
    """One sweep for each inverse temperature in `coldness`, from the candidates `chosen`.

    `pairs` go from the small graph to the large, in ascending order of both. The coldest sweeps are averaged.
    """
    last, best, presence = np.full(len(chosen), -1), chosen.copy(), np.zeros(len(pairs))
    listed = run_starts(pairs.data, len(chosen)), pairs.data, pairs.model, pairs.score.copy()
    cold = coldness == coldness.max()
    work = _sweeps(terms, *listed, coldness, cold / cold.sum(), seed, last, best, presence)
    return Walk(last, best, presence, work)


def walk_turned(terms: EdgeTerms, pairs: Candidates, chosen: Ints, coldness: Floats, seed: int) -> Walk:
    """The same as `walk`, but from the large graph's side, which is quicker if that has fewer edges."""
    order = np.argsort(pairs.model, kind="stable")

    def across(choices: Ints, nodes: Ints, size: int, renumbered: Ints) -> Ints:
        turned, taken = np.full(size, -1), choices[choices >= 0]
        turned[nodes[taken]] = renumbered[taken]
        return turned

    small, large, small_cost, large_cost, gain, kind_gain, by_count = terms
    terms = EdgeTerms(large, small, large_cost, small_cost, gain, kind_gain.swapaxes(1, 2).copy(), by_count)
    turned, rank = (
        Candidates(pairs.model[order], pairs.data[order], pairs.score[order], pairs.shape[::-1]),
        np.argsort(order),
    )
    walked = walk(terms, turned, across(chosen, pairs.model, pairs.shape[1], rank), coldness, seed)
    last, best = (across(choices, turned.model, pairs.shape[0], order) for choices in walked[:2])
    return Walk(last, best, walked.presence[rank], walked.work)


@kernel
def _sweeps(
    terms: EdgeTerms,
    first: Ints,
    small: Ints,
    large: Ints,
    support: Floats,
    coldness: Floats,
    watching: Floats,
    seed: int,
    chosen: Ints,
    best: Ints,
    presence: Floats,
) -> int:
    """A candidate's score given all the chosen ones is its `support` less the `burden` of both its nodes.

    A step takes `i` from `a` to `b`, and `j` from `b` to `a`, where -1 is no node. `toggle` is a closure,
    since passing it this many arrays would cost more than its work.
    """
    (small_start, small_next, small_kind), (large_start, large_next, large_kind) = terms.small, terms.large
    _, _, small_cost, large_cost, gain, kind_gain, by_count = terms
    small_burden, large_burden = np.zeros(len(small_start)), np.zeros(len(large_start))
    owner, arc_to = np.full(len(large_start), -1), np.full(len(large_start), -1)

    def toggle(pair: int, sign: int) -> int:
        """Take a candidate, or with a `sign` of -1 drop it, and tell its neighbours'. Returns the work."""
        i, a = small[pair], large[pair]
        chosen[i] = owner[a] = pair if sign > 0 else -1
        low, high, updated = large_start[a], large_start[a + 1], 0
        for y in range(low, high):
            arc_to[large_next[y]] = y
            large_burden[large_next[y]] += sign * large_cost[y]
        for x in range(small_start[i], small_start[i + 1]):
            j = small_next[x]
            small_burden[j] += sign * small_cost[x]
            updated += first[j + 1] - first[j]
            for other in range(first[j], first[j + 1]):
                y = arc_to[large[other]]
                if np.uint64(y - low) < np.uint64(high - low):  # one test, which is seldom true
                    support[other] += sign * (gain + _by_kind(kind_gain, small_kind, x, large_kind, y))
        return high - low + updated

    count, score, top, work, random = 0, 0.0, 0.0, _STEP * len(coldness) * len(small), np.uint64(seed)
    for pair in best:
        if pair >= 0:
            count, work = count + 1, work + toggle(pair, 1)
    for sweep, cold in enumerate(coldness):
        for _ in range(len(small)):
            random, bits = split_mix(random)
            new = int(np.int64((bits >> np.uint64(32)) * np.uint64(len(small)) >> np.uint64(32)))
            i, b = small[new], large[new]
            old, rival, swapped = chosen[i], owner[b], -1
            j, a = small[rival] if rival >= 0 else -1, large[old] if old >= 0 else -1
            if old == new:
                new = rival = -1
            elif a >= 0 and j >= 0:
                swapped = find(large, first[j], first[j + 1], a)
                if swapped < 0:
                    continue
            moves, change, after = ((old, -1), (rival, -1), (new, 1), (swapped, 1)), 0.0, count
            for pair, sign in moves:
                if pair >= 0:
                    change += sign * (support[pair] - small_burden[small[pair]] - large_burden[large[pair]])
                    after += sign
            change += by_count[after] - by_count[count]
            # Those scores miscount the arc `x` from i to j, and `y` from a to b. In a swap, costs cancel.
            x, y = find(small_next, small_start[i], small_start[i + 1], j) if rival >= 0 else -1, -1
            if new >= 0 and a >= 0 and (x >= 0 or j < 0):
                y = find(large_next, large_start[a], large_start[a + 1], b)
            if swapped < 0:
                change += (small_cost[x] if x >= 0 else 0.0) + (large_cost[y] if y >= 0 else 0.0)
            elif y >= 0:
                for arc in (y, find(large_next, large_start[b], large_start[b + 1], a)):
                    change += gain + _by_kind(kind_gain, small_kind, x, large_kind, arc)
            # Odds below one in 2 ** 32 cannot be drawn.
            if change < 0 and (cold * change < -22 or np.uint32(bits) >= 2.0**32 * np.exp(cold * change)):
                continue
            for pair, sign in moves:
                if pair >= 0:
                    work += toggle(pair, sign)
            count, score = after, score + change
        for node, pair in enumerate(chosen):
            best[node] = pair if score > top else best[node]
            if pair >= 0:
                presence[pair] += watching[sweep]
        top = max(top, score)
    return work


@inlined
def _by_kind(gains: Floats, small_kind: Ints, x: int, large_kind: Ints, y: int) -> float:
    total = 0.0
    for feature in range(len(gains)):
        total += gains[feature, small_kind[x, feature], large_kind[y, feature]]
    return total


@inlined
def find(ascending: Ints, low: int, high: int, value: int) -> int:
    """The position of a value in `ascending[low:high]`, or -1."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (ascending[low + half] <= value)
        size -= half
    return low if size and ascending[low] == value else -1


@inlined
def split_mix(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state and 64 random bits of the SplitMix generator, which costs less than NumPy's to seed."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))
