"""Exact copies of a small graph inside a larger one, by backtracking."""

from typing import NamedTuple

import numpy as np

from ...arrays import Ints, Mask
from ...compute import inlined, kernel
from ...engine.grouping import Supercliques
from .chain import find, split_mix
from .edges import Networks

# Budgets: up to this many copies are listed. If there are more, this many are drawn, each by a search in a
# new order.
_LISTED, _DRAWN = 512, 32


class _Backtracking(NamedTuple):
    """Node `order[k]` is placed `k`-th, next to the label of `parent[k]` unless that is -1."""

    small: Supercliques
    large: Supercliques
    allowed: Mask
    order: Ints
    parent: Ints
    induced: bool


def copies(networks: Networks, allowed: Mask, induced: bool, steps: int) -> Ints:
    """(copies, small nodes): labellings that keep every edge and its kind, as far as `steps` find them.

    `allowed` is a (small, large) table. An `induced` copy has no edges besides.
    """
    small, large = networks.small, networks.large
    search = _Backtracking(small, large, allowed, *_visiting_order(small, allowed.sum(axis=1)), induced)
    found = np.empty((_LISTED, len(allowed)), np.int64)
    count, complete = _backtrack(search, found, steps, 0)
    if complete or not count:
        return found[:count]
    # The copies that one search lists differ only in their last nodes.
    drawn, filled = found[:_DRAWN].copy(), 1
    for seed in range(1, _DRAWN):
        filled += _backtrack(search, drawn[filled : filled + 1], steps // _DRAWN, seed)[0]
    return drawn[:filled] if filled > 1 else found[:count]


@kernel
def _visiting_order(arcs: Supercliques, options: Ints) -> tuple[Ints, Ints]:
    """Next comes the node with most neighbours placed, then with fewest options, then with most edges."""
    size = len(options)
    order, parent, placed_by = np.full(size, -1), np.full(size, -1), np.full(size, -1)
    ties = np.full(size, 0)
    for rank in range(size):
        best = -1, 0, 0
        for node in range(size):
            key = ties[node], -options[node], arcs.start[node + 1] - arcs.start[node]
            if ties[node] >= 0 and key > best:
                best, order[rank] = key, node
        node = order[rank]
        parent[rank], ties[node] = placed_by[node], -size - 1
        for other in arcs.neighbour[arcs.start[node] : arcs.start[node + 1]]:
            ties[other] += 1
            placed_by[other] = node if placed_by[other] < 0 else placed_by[other]
    return order, parent


@kernel
def _backtrack(search: _Backtracking, found: Ints, steps: int, seed: int) -> tuple[int, bool]:
    """Fill rows of `found`. Returns how many, and whether there are no others."""
    large, (size, targets) = search.large, search.allowed.shape
    labels, owner = np.full(size, -1), np.full(targets, -1)
    tried, offset = np.full(size, 0), np.full(size, 0)
    depth, count, random = 0, 0, np.uint64(seed)
    while depth >= 0 and steps > 0 and count < len(found):
        node, parent, steps = search.order[depth], search.parent[depth], steps - 1
        if labels[node] >= 0:
            owner[labels[node]], labels[node] = -1, -1
        first = large.start[labels[parent]] if parent >= 0 else 0
        options = large.start[labels[parent] + 1] - first if parent >= 0 else targets
        if tried[depth] == options:
            tried[depth], depth = 0, depth - 1
            continue
        if not tried[depth]:
            random, bits = split_mix(random)
            offset[depth] = bits >> np.uint64(33)
        option = (tried[depth] + offset[depth]) % options
        target = large.neighbour[first + option] if parent >= 0 else option
        tried[depth] += 1
        if owner[target] < 0 and search.allowed[node, target] and _fits(search, labels, owner, node, target):
            labels[node], owner[target] = target, node
            if depth + 1 < size:
                depth += 1
            else:
                for each in range(size):
                    found[count, each] = labels[each]
                count += 1
    return count, depth < 0


@inlined
def _fits(search: _Backtracking, labels: Ints, owner: Ints, node: int, target: int) -> bool:
    """Whether the edges to placed nodes agree, and enough free neighbours are left for the others."""
    small, large, placed, waiting = search.small, search.large, 0, 0
    first, last = large.start[target], large.start[target + 1]
    if last - first < small.start[node + 1] - small.start[node]:
        return False
    for x in range(small.start[node], small.start[node + 1]):
        label = labels[small.neighbour[x]]
        if label < 0:
            waiting += 1
            continue
        y, placed = find(large.neighbour, first, last, label), placed + 1
        if y < 0:
            return False
        for feature in range(small.kind.shape[1]):
            if small.kind[x, feature] != large.kind[y, feature]:
                return False
    taken = 0
    if last - first <= len(labels):
        for y in range(first, last):
            taken += owner[large.neighbour[y]] >= 0
    else:  # a hub
        for label in labels:
            taken += find(large.neighbour, first, last, label) >= 0
    return last - first - taken >= waiting and not (search.induced and taken > placed)
