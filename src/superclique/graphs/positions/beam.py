"""A beam search for the partners of a patch of nodes, under a warp that is learned as the match grows.

Each hypothesis starts from a seed of two pairs, which fix a similarity. It visits the patch's other nodes in
a fixed order, and gives each a partner or none. Its score is the log likelihood ratio of those partners'
places against clutter. That is a martingale if the graphs are unrelated, so a score of `s` has a chance below
`exp(-s)`.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...compute import inlined, kernel
from ...engine.spatial import STACK_SIZE, BoxTree, search

# These were chosen on cluttered and scrambled random points, the CMU House and contours of cars.
# The size of noise and bending is learned along the way. The first guess counts as this many coordinates.
_PRIOR_FREEDOM = 4.0
# A node is offered this many partners within this many standard deviations of its predicted place.
_OFFERS, _REACH = 6, 4.0
# Matched nodes come in clumps, so the chance of a partner follows the last few nodes, within bounds.
_FIRST_RATE, _MEMORY, _RATES = 0.7, 0.85, (0.15, 0.93)
# Hypotheses this far behind the best are dropped, and a search ends when its best has fallen this far.
_BEHIND, _HOPELESS = 10.0, 8.0
# From each node to the next, the beam narrows by this factor from the number of seeds to its width.
_NARROWING = 0.7


class Patch(NamedTuple):
    """Nodes at `z` in the order of their visits, and the `covariance` of their departures (lower triangle).

    `targets` are the places where they may lie. `table[i, j]` is the score of node `i` with target `j`, less
    the log density of targets there.
    """

    z: np.ndarray
    covariance: Floats
    targets: BoxTree
    table: Floats


class Seeds(NamedTuple):
    """Targets for the patch's first two nodes."""

    first: Ints
    second: Ints
    score: Floats


class _Beam(NamedTuple):
    """Hypothesis `[node, slot]` gives that node a `target` or -1, and continues `[node - 1, parent]`.

    If it has a target, `factor` is its row of the Cholesky factor of the matched nodes' covariance, and
    `white` its whitened departure. `state` holds the score, the sum of squares and the chance of a partner.
    """

    parent: Ints
    target: Ints
    seed: Ints
    state: Floats
    factor: Floats
    white: np.ndarray


def beam_search(patch: Patch, seeds: Seeds, width: int) -> tuple[Ints, float]:
    """The best hypothesis found: each node's target or -1, and its score."""
    size, slots = len(patch.z), max(width, len(seeds.score))
    parent, target, seed = np.empty((3, size, slots), np.int64)
    floats = np.empty((size, slots, 3)), np.empty((size, slots, size)), np.empty((size, slots), complex)
    labels = np.full(size, -1)
    return labels, _search(patch, seeds, width, _Beam(parent, target, seed, *floats), labels)


@kernel
def _search(patch: Patch, seeds: Seeds, width: int, beam: _Beam, labels: Ints) -> float:
    size, slots = beam.parent.shape
    alive = _plant(patch, seeds, beam)
    # Each child's parent, target, score, square and whitened departure; each parent's next row of the factor.
    links, values = np.empty((slots * (_OFFERS + 1), 2), np.int64), np.empty((slots * (_OFFERS + 1), 3))
    rows, counts = np.empty((slots, size)), np.empty(slots, np.int64)
    best, best_node, best_slot, allowed = -np.inf, 0, 0, float(slots)
    for node in range(2, size):
        children = _children(patch, seeds, beam, node, alive, (links, values, rows, counts))
        top = -np.inf
        for child in range(children):
            top = max(top, values[child, 0])
        least, alive = _threshold(values, children, top, max(width, int(allowed))), 0
        allowed *= _NARROWING
        for child in range(children):
            if values[child, 0] < least or (alive >= slots - 1 and values[child, 0] < top) or alive == slots:
                continue
            parent, target = links[child, 0], links[child, 1]
            white, (_, squares, rate) = (
                complex(values[child, 1], values[child, 2]),
                beam.state[node - 1, parent],
            )
            beam.parent[node, alive], beam.target[node, alive] = parent, target
            beam.seed[node, alive], beam.white[node, alive] = beam.seed[node - 1, parent], white
            beam.state[node, alive, 0] = values[child, 0]
            beam.state[node, alive, 1] = squares + white.real**2 + white.imag**2
            beam.state[node, alive, 2] = min(
                max(_MEMORY * rate + (1 - _MEMORY) * (target >= 0), _RATES[0]), _RATES[1]
            )
            for column in range(counts[parent] + 1):
                beam.factor[node, alive, column] = rows[parent, column]
            if values[child, 0] > best:
                best, best_node, best_slot = values[child, 0], node, alive
            alive += 1
        if top < best - _HOPELESS:
            break
    for node in range(best_node, -1, -1):
        labels[node], best_slot = beam.target[node, best_slot], beam.parent[node, best_slot]
    return best


@kernel
def _plant(patch: Patch, seeds: Seeds, beam: _Beam) -> int:
    """Fill in the first two nodes of each seed. Their departures from its similarity are zero."""
    first = np.sqrt(patch.covariance[0, 0])
    shared = patch.covariance[1, 0] / first
    for seed in range(len(seeds.score)):
        beam.target[0, seed], beam.target[1, seed] = seeds.first[seed], seeds.second[seed]
        beam.parent[0, seed] = beam.parent[1, seed] = beam.seed[1, seed] = seed
        beam.factor[0, seed, 0], beam.factor[1, seed, 0] = first, shared
        beam.factor[1, seed, 1] = np.sqrt(patch.covariance[1, 1] - shared**2)
        beam.white[0, seed] = beam.white[1, seed] = 0
        beam.state[1, seed, 0], beam.state[1, seed, 1], beam.state[1, seed, 2] = (
            seeds.score[seed],
            0,
            _FIRST_RATE,
        )
    return len(seeds.score)


@kernel
def _children(
    patch: Patch, seeds: Seeds, beam: _Beam, node: int, alive: int, out: tuple[Ints, Floats, Floats, Ints]
) -> int:
    """List the ways in which each living hypothesis can go on, and count them."""
    links, values, rows, counts = out
    xy, free, path = patch.targets.xy, np.full(len(patch.targets.xy), True), np.empty((node, 2), np.int64)
    near, squared, stack = np.empty(_OFFERS, np.int64), np.empty(_OFFERS), np.empty(STACK_SIZE, np.int64)
    children, along = 0, 1 / (patch.z[1] - patch.z[0])
    for slot in range(alive):
        count, at = 0, slot
        for earlier in range(node - 1, -1, -1):
            if beam.target[earlier, at] >= 0:
                path[count, 0], path[count, 1], free[beam.target[earlier, at]] = earlier, at, False
                count += 1
            at = beam.parent[earlier, at]
        departure, counts[slot] = _condition(patch.covariance, beam, node, path, count, rows[slot]), count

        seed = beam.seed[node - 1, slot]
        origin = complex(xy[seeds.first[seed], 0], xy[seeds.first[seed], 1])
        b = (complex(xy[seeds.second[seed], 0], xy[seeds.second[seed], 1]) - origin) * along
        place, unit = origin + b * (patch.z[node] - patch.z[0] + departure), b * rows[slot, count]
        score, squares, rate = beam.state[node - 1, slot]
        freedom = _PRIOR_FREEDOM + 2 * (count - 2)
        variance = (_PRIOR_FREEDOM + squares) / freedom * (unit.real**2 + unit.imag**2)
        found = search(
            patch.targets, place.real, place.imag, free, _REACH**2 * variance, near, squared, stack
        )

        links[children, 0], links[children, 1] = slot, -1
        values[children, 0], values[children, 1], values[children, 2] = score + np.log(1 - rate), 0, 0
        children, peak = children + 1, score + np.log(rate / (2 * np.pi * variance))
        for offer in range(found):
            target = near[offer]
            white = (complex(xy[target, 0], xy[target, 1]) - place) / unit
            fall = (freedom / 2 + 1) * np.log(1 + squared[offer] / variance / freedom)
            links[children, 0], links[children, 1] = slot, target
            values[children, 0] = peak - fall + patch.table[node, target]
            values[children, 1], values[children, 2] = white.real, white.imag
            children += 1
        for step in range(count):
            free[beam.target[path[step, 0], path[step, 1]]] = True
    return children


@inlined
def _condition(covariance: Floats, beam: _Beam, node: int, path: Ints, count: int, row: Floats) -> complex:
    """A node's expected departure given the matched nodes on `path` (last first). Fills its factor `row`."""
    departure, variance = 0j, covariance[node, node]
    for column in range(count):
        earlier, slot = path[count - 1 - column, 0], path[count - 1 - column, 1]
        rest = covariance[node, earlier]
        for inner in range(column):
            rest -= row[inner] * beam.factor[earlier, slot, inner]
        row[column] = rest / beam.factor[earlier, slot, column]
        departure += row[column] * beam.white[earlier, slot]
        variance -= row[column] ** 2
    row[count] = np.sqrt(variance)
    return departure


@kernel
def _threshold(values: Floats, count: int, top: float, width: int) -> float:
    """A score that at most `width` of the children reach, by bisection."""
    low, high = top - _BEHIND, top
    for _ in range(8):
        middle, above = (low + high) / 2, 0
        for child in range(count):
            above += values[child, 0] >= middle
        low, high = (middle, high) if above > width else (low, middle)
    return high
