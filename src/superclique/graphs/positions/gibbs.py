"""A Markov chain over the labellings of a small graph, with the warp integrated out.

The chain holds the mean and covariance of every node's place given the present pairs. Adding or removing a
pair is a rank-one update of them. Each step frees two neighbouring nodes and draws both labels anew, so that
they can trade partners. A chain starts hot, with far more noise than there is, and cools.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...compute import inlined, kernel, vector_kernel
from .kriging import LEAST_NOISE, GaussianProcess, fill_covariance, remove_similarity

# These were chosen on the CMU House and on contours of cars.
# Each node's noise has a size of its own, which makes it Student's t with this many degrees of freedom.
_FREEDOM = 4.0
# A node is offered this many partners within this many standard deviations of its predicted place.
_OFFERS, _REACH = 8, 5.5


class ChainModel(NamedTuple):
    """Nodes at `z`, each with a row of `neighbours`, and `targets`. `table` is as in `beam.Patch`.

    The size of noise and bending is learned, and `process` counts as `trust` coordinates.
    """

    z: np.ndarray
    neighbours: Ints
    targets: np.ndarray
    table: Floats
    process: GaussianProcess
    trust: float


class Sampled(NamedTuple):
    """A chain's last `labels` and `pose` (rotation and scale), and its means once cold.

    Those are of each pair's `presence`, and of the log posterior against "all is clutter".
    """

    labels: Ints
    pose: complex
    presence: Floats
    log_posterior: float


class _Conditional(NamedTuple):
    """`places` are the targets in the nodes' frame, and `noise` is each node's own variance."""

    labels: Ints
    owner: Ints
    places: np.ndarray
    mean: np.ndarray
    covariance: Floats
    noise: Floats


def run_chain(field: ChainModel, labels: Ints, heat: Floats, rng: np.random.Generator) -> Sampled:
    """One sweep for each entry of `heat`, the least noise of that sweep. Sweeps with none are averaged."""
    size, shape = len(labels), (len(heat), len(labels))
    owner = np.full(len(field.targets), -1)
    owner[labels[labels >= 0]] = np.flatnonzero(labels >= 0)
    state = _Conditional(
        labels.copy(), owner, field.targets.copy(), field.z.copy(), np.empty((size, size)), np.ones(size)
    )
    gammas = rng.standard_gamma(_FREEDOM / 2, shape), rng.standard_gamma(_FREEDOM / 2 + 1, shape)
    draws = np.stack([*rng.random((2, *shape)), *rng.standard_normal((2, *shape)), *gammas], axis=-1)
    presence, cold = np.zeros(field.table.shape), np.count_nonzero(heat == 0)
    pose, total = _sweeps(field, state, np.exp(field.table), heat, draws, presence)
    return Sampled(state.labels, pose, presence / cold, total / cold)


@kernel
def _sweeps(
    field: ChainModel, state: _Conditional, likelihood: Floats, heat: Floats, draws: Floats, presence: Floats
) -> tuple[complex, float]:
    size, total, amplitude, pose = len(field.z), 0.0, 1.0, 1 + 0j
    spread, offers, weights = np.ones(size), np.empty((2, _OFFERS + 1), np.int64), np.empty((2, _OFFERS + 1))
    for sweep in range(len(heat)):
        pose *= _reframe(field.z, state)
        noise = max(amplitude * field.process.noise, heat[sweep], LEAST_NOISE)
        for node in range(size):
            state.noise[node] = noise**2 * spread[node]
        pairs, squares, log_posterior = _condition(field, state, amplitude)
        if not heat[sweep]:
            total += log_posterior - 2 * pairs * np.log(abs(pose))
        for node in range(size):
            other = field.neighbours[node, int(draws[sweep, node, 0] * field.neighbours.shape[1])]
            pairs -= _release(state, node) + _release(state, other)
            _list_offers(state, node, likelihood[node], offers[0], weights[0])
            _list_offers(state, other, likelihood[other], offers[1], weights[1])
            first, second = _draw(
                state, (node, other), offers, weights, pairs, abs(pose), draws[sweep, node, 1]
            )
            pairs += _take(state, node, first) + _take(state, other, second)
        for node in range(size):
            label, (_, _, across, along, prior, posterior) = state.labels[node], draws[sweep, node]
            spread[node] = _FREEDOM / 2 / prior
            if label >= 0:
                wander = np.sqrt(max(state.covariance[node, node], 0.0)) * complex(across, along)
                miss = abs(state.places[label] - state.mean[node] + wander) / noise
                spread[node] = (_FREEDOM + miss**2) / 2 / posterior
                presence[node, label] += not heat[sweep]
        if heat[sweep] <= amplitude * field.process.noise:
            amplitude = np.sqrt(
                (field.trust + squares * amplitude**2) / (field.trust + max(2 * pairs - 6, 0))
            )
    return pose, total


@kernel
def _reframe(z: np.ndarray, state: _Conditional) -> complex:
    """Move the targets so that partners best lie on their nodes. Returns the rotation and scale undone."""
    nodes, partners, count = np.empty_like(z), np.empty_like(z), 0
    for node, label in enumerate(state.labels):
        if label >= 0:
            nodes[count], partners[count], count = z[node], state.places[label], count + 1
    if count < 2:
        return 1 + 0j
    a, b = remove_similarity(nodes, partners, count)
    for target in range(len(state.places)):
        state.places[target] = (state.places[target] - a) * (1 / b)
    return b


@kernel
def _condition(field: ChainModel, state: _Conditional, amplitude: float) -> tuple[int, float, float]:
    """Find the places' distribution afresh. Returns the pairs, their squares and the log posterior."""
    size, targets = field.table.shape
    covariance, process = state.covariance, field.process
    fill_covariance(
        field.z,
        size,
        GaussianProcess(0.0, amplitude * process.bend, process.shear, process.length),
        covariance,
    )
    for node in range(size):
        state.mean[node] = field.z[node]
        for other in range(node):
            covariance[other, node] = covariance[node, other]
    pairs, squares, log_density = 0, 0.0, 0.0
    for node, label in enumerate(state.labels):
        if label >= 0:
            variance = covariance[node, node] + state.noise[node]
            square = abs(state.places[label] - state.mean[node]) ** 2 / variance
            log_density += field.table[node, label] - np.log(2 * np.pi * variance) - square / 2
            pairs, squares = pairs + 1, squares + square
            _observe(state, node, 1.0)
    # Every number of pairs is as likely as any other.
    ways = lgamma(size + 1) - lgamma(size - pairs + 1) + lgamma(targets + 1) - lgamma(targets - pairs + 1)
    return pairs, squares, log_density + pairs * np.log(targets) + lgamma(pairs + 1) - ways


@vector_kernel
def _observe(state: _Conditional, node: int, sign: float) -> None:
    """Add what a node's partner says of all places, or with a sign of -1 take it out."""
    covariance = state.covariance
    column, gain = covariance[node].copy(), 1 / (covariance[node, node] + sign * state.noise[node])
    surprise = state.places[state.labels[node]] - state.mean[node]
    for row in range(len(column)):
        share = column[row] * gain
        state.mean[row] += share * surprise
        for other in range(len(column)):
            covariance[row, other] -= share * column[other]


@inlined
def _release(state: _Conditional, node: int) -> int:
    if state.labels[node] < 0:
        return 0
    _observe(state, node, -1.0)
    state.owner[state.labels[node]], state.labels[node] = -1, -1
    return 1


@inlined
def _take(state: _Conditional, node: int, target: int) -> int:
    if target < 0:
        return 0
    state.labels[node], state.owner[target] = target, node
    _observe(state, node, 1.0)
    return 1


@inlined
def _list_offers(state: _Conditional, node: int, likelihood: Floats, offers: Ints, weights: Floats) -> None:
    """No partner, and then the nearest free targets with their likelihoods. Spare entries weigh nothing."""
    reach = _REACH**2 * (state.covariance[node, node] + state.noise[node])
    for entry in range(len(offers)):
        offers[entry], weights[entry] = -1, reach
    for target, owner in enumerate(state.owner):
        miss = state.places[target] - state.mean[node]
        squared, at = miss.real**2 + miss.imag**2, _OFFERS
        if squared < weights[at] and owner < 0 and likelihood[target] > 0:
            while at > 1 and weights[at - 1] > squared:
                offers[at], weights[at] = offers[at - 1], weights[at - 1]
                at -= 1
            offers[at], weights[at] = target, squared
    for entry, target in enumerate(offers):
        weights[entry] = likelihood[target] if target >= 0 else 1.0 * (entry == 0)


@inlined
def _draw(
    state: _Conditional,
    nodes: tuple[int, int],
    offers: Ints,
    weights: Floats,
    pairs: int,
    scale: float,
    chance: float,
) -> tuple[int, int]:
    """Draw two nodes' targets from their joint posterior, with one uniform number."""
    (first, second), covariance = nodes, state.covariance
    size, targets, total, drawn = len(state.labels), len(state.owner), 0.0, (-1, -1)
    for one in range(_OFFERS + 1):
        if not weights[0, one]:
            break
        weight, matched = 1.0, pairs
        mean, variance = state.mean[second], covariance[second, second] + state.noise[second]
        if one:
            miss, own = (
                state.places[offers[0, one]] - state.mean[first],
                covariance[first, first] + state.noise[first],
            )
            weight, matched = (
                weights[0, one] * _pair_odds(miss, own, scale, (size, targets, pairs)),
                pairs + 1,
            )
            mean += covariance[first, second] / own * miss
            variance -= covariance[first, second] ** 2 / own
        for two in range(_OFFERS + 1):
            if not weights[1, two] or (one and offers[0, one] == offers[1, two]):
                continue
            both = weight * weights[1, two]
            if two:
                both *= _pair_odds(
                    state.places[offers[1, two]] - mean, variance, scale, (size, targets, matched)
                )
            # Reservoir sampling: what is left of the uniform number is uniform again.
            total += both
            if chance * total < both:
                drawn, chance = (offers[0, one], offers[1, two]), chance * total / both
            elif total > both:
                chance = (chance * total - both) / (total - both)
    return drawn


@kernel
def _pair_odds(miss: complex, variance: float, scale: float, counts: tuple[int, int, int]) -> float:
    """The prior odds of one more pair, times the density of its miss in the targets' own units."""
    size, targets, pairs = counts
    density = np.exp(-(miss.real**2 + miss.imag**2) / (2 * variance)) / (2 * np.pi * variance * scale**2)
    return (pairs + 1) / (size - pairs) * targets / (targets - pairs) * density
