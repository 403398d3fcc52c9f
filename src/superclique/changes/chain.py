"""The forward-backward algorithm for three hidden chains along a stroke: offset, fate and variety.

Each chain is reversible, so one step serves both directions:

    offset:  any matrix, as a walk plus a fresh draw from the prior
    fate:    a star: fate 0 leads to every other, and every other only back to 0
    variety: it stays, or is drawn afresh

A state is an array of (offsets, fates, varieties), whose last axis is one value of lanes.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined
from ..simd import LANES, full, load, store, total

VARIETIES = LANES
"""As many as the processor works on at once."""


class Transitions(NamedTuple):
    """The stationary priors of the chains, and their moves: row 0 within an arc, row 1 at a junction.

    `walk` (offsets, offsets) moves the offset unless it is drawn afresh, which has the probability
    `redraw[:, 0]`. `redraw[:, 1]` is that of a fresh variety. `leave` (2, fates) is the probability of a
    return to fate 0, and `enter` that of the reverse. All are float32. The walk takes no step longer than
    `band` offsets.
    """

    offset: Floats
    fate: Floats
    variety: Floats
    walk: Floats
    redraw: Floats
    leave: Floats
    enter: Floats
    band: int


class Marginals(NamedTuple):
    """Posterior probabilities for each stretch. That of `variety` is joint with being in fate 0."""

    fate: Floats
    offset: Floats
    variety: Floats


class Emissions(NamedTuple):
    """The likelihood of a stroke's stretch i in a state is the product of
    `looks[i, offset, look[fate], variety]` and `of_fate[arc, fate]`, for the arc that it is on.
    """

    looks: Floats
    look: Ints
    of_fate: Floats


@inlined
def sweep(
    start: int,
    stop: int,
    arc: Ints,
    seen: Emissions,
    moves: Transitions,
    room: Floats,
    low: int,
    found: Marginals,
) -> None:
    """Add to zeros the marginals of the stroke of these rows, whose offsets are those from number `low` on.

    `room` holds a state for each stretch, and two more. The forward sweep keeps the prior of each stretch
    given those before it, and the backward sweep carries the likelihood of the rest, times the prior.
    """
    state, spare, scale = len(room) - 1, len(room) - 2, np.float32(1)
    for backward in range(2):
        for step in range(stop - start):
            i = stop - 1 - step if backward else start + step
            if step == 0:
                _reset(room, state, moves)
            else:
                _move(room, state, spare, moves, int(arc[i] != arc[i + 2 * backward - 1]), scale)
            scale = _weigh(room, state, i - start, seen, arc[i], not backward)
            if backward:
                _collect(room, state, i - start, moves, found, i, low)


@inlined
def _reset(room: Floats, state: int, moves: Transitions) -> None:
    for d in range(len(moves.offset)):
        for f in range(len(moves.fate)):
            store(room, (state, d, f, 0), load(moves.variety, (0,)) * (moves.offset[d] * moves.fate[f]))


@inlined
def _weigh(room: Floats, state: int, row: int, seen: Emissions, arc: int, keep: bool) -> np.float32:
    """Multiply the state by one stretch's likelihoods, and return the factor that would normalise it."""
    whole = full(0)
    for d in range(room.shape[1]):
        part = full(0)
        for f in range(room.shape[2]):
            value = load(room, (state, d, f, 0))
            if keep:
                store(room, (row, d, f, 0), value)
            value *= load(seen.looks, (row, d, seen.look[f], 0)) * seen.of_fate[arc, f]
            store(room, (state, d, f, 0), value)
            part += value
        whole += part
    return np.float32(1) / total(whole)


@inlined
def _move(room: Floats, state: int, spare: int, moves: Transitions, how: int, scale: np.float32) -> None:
    """Take the state on by one stretch, and multiply it by `scale`."""
    offsets, fates = room.shape[1], room.shape[2]
    jump, fresh, variety = moves.redraw[how, 0], moves.redraw[how, 1], load(moves.variety, (0,))
    for d in range(offsets):
        stood = stands = load(room, (state, d, 0, 0))
        for f in range(fates - 1, -1, -1):
            value = stands
            if f:
                value = load(room, (state, d, f, 0))
                flow = moves.enter[how, f] * stood - moves.leave[how, f] * value
                value, stands = value + flow, stands - flow
            store(room, (spare, d, f, 0), value + fresh * (total(value) * variety - value))
    for f in range(fates):
        anywhere = full(0)
        for d in range(offsets):
            anywhere += load(room, (spare, d, f, 0))
        for d in range(offsets):
            value = full(0)
            for source in range(max(d - moves.band, 0), min(d + moves.band + 1, offsets)):
                value += moves.walk[source, d] * load(room, (spare, source, f, 0))
            store(room, (state, d, f, 0), (value + jump * (moves.offset[d] * anywhere - value)) * scale)


@inlined
def _collect(
    room: Floats, state: int, row: int, moves: Transitions, found: Marginals, i: int, low: int
) -> None:
    """The marginals of one stretch: its posterior is the product of the two sweeps over the prior."""
    offsets, fates, rarity = room.shape[1], room.shape[2], 1 / load(moves.variety, (0,))
    whole = standing = full(0)
    for d in range(offsets):
        part = full(0)
        for f in range(fates):
            value = load(room, (row, d, f, 0)) * load(room, (state, d, f, 0))
            value *= rarity * (np.float32(1) / (moves.offset[d] * moves.fate[f]))
            store(room, (row, d, f, 0), value)
            part += value
        found.offset[i, low + d] = total(part)
        whole, standing = whole + part, standing + load(room, (row, d, 0, 0))
    scale = np.float32(1) / total(whole)
    store(found.variety, (i, 0), standing * scale)
    for d in range(offsets):
        found.offset[i, low + d] *= scale
    for f in range(fates):
        part = full(0)
        for d in range(offsets):
            part += load(room, (row, d, f, 0))
        found.fate[i, f] = total(part) * scale
