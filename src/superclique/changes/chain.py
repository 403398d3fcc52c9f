"""The forward-backward algorithm for three hidden chains along each stroke: offset, fate and variety.

Each chain is reversible, so one step serves both directions:

    offset:  any matrix, as a walk plus a fresh draw from the prior
    fate:    a star: fate 0 leads to every other, and every other only back to 0
    variety: it stays, or is drawn afresh
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel

VARIETIES = 16
"""Fixed, so that the innermost loops are single vector instructions."""


class Transitions(NamedTuple):
    """The stationary priors of the chains, and their moves: row 0 within an arc, row 1 at a junction.

    `walk` (offsets, offsets) moves the offset unless it is drawn afresh, which has the probability
    `redraw[:, 0]`. `redraw[:, 1]` is that of a fresh variety. `leave` (2, fates) is the probability of a
    return to fate 0. All are float32.
    """

    offset: Floats
    fate: Floats
    variety: Floats
    walk: Floats
    redraw: Floats
    leave: Floats


class Marginals(NamedTuple):
    """Posterior probabilities for each stretch. That of `variety` is joint with being in fate 0."""

    fate: Floats
    offset: Floats
    variety: Floats


class Emissions(NamedTuple):
    """The likelihood of stretch i in a state is the product of `looks[i, offset, look[fate], variety]`,
    `of_offset[i, offset]` and `of_fate[i, fate]`. All are float32 and contiguous.

    `link` says how each stretch follows the one before: 0 within an arc, 1 at a junction, 2 not at all.
    """

    looks: Floats
    look: Ints
    of_offset: Floats
    of_fate: Floats
    link: Ints


def marginals(emissions: Emissions, moves: Transitions) -> Marginals:
    """The posteriors of all stretches."""
    count, chains = len(emissions.link), (moves.fate, moves.offset, moves.variety)
    found = Marginals(*(np.zeros((count, len(each)), np.float32) for each in chains))
    prior = (moves.offset[:, None, None] * moves.fate[:, None] * moves.variety).ravel()
    states = np.empty((count + 3, len(prior)), np.float32)
    _sweep(*emissions, *moves, prior, 1 / prior, states, *found)
    return found


@vector_kernel
def _sweep(
    looks: Floats,
    look: Ints,
    of_offset: Floats,
    of_fate: Floats,
    link: Ints,
    offset: Floats,
    fate: Floats,
    variety: Floats,
    walk: Floats,
    redraw: Floats,
    leave: Floats,
    prior: Floats,
    rarity: Floats,
    states: Floats,
    fates: Floats,
    offsets: Floats,
    varieties: Floats,
) -> None:
    """Sweep forward, keeping each stretch's state, and then back. The last three `states` are to work in."""
    count, seen = len(link), looks.reshape(len(link), -1)
    state, spare = states[count], states[count + 1 :].reshape(-1)
    for turn in range(2):
        for step in range(count):
            i = count - 1 - step if turn else step
            how, kept = 2 if step == 0 else link[i + turn], states[i]
            if how == 2:
                for j in range(len(state)):
                    state[j] = prior[j]
            else:
                _move(state, spare, offset, fate, variety, walk, redraw[how], leave[how])
            if turn:
                _collect(kept, state, rarity, fates[i], offsets[i], varieties[i])
            _weigh(state, seen[i], look, of_offset[i], of_fate[i])
            if not turn:
                for j in range(len(state)):
                    kept[j] = state[j]


@vector_kernel
def _weigh(state: Floats, seen: Floats, look: Ints, of_offset: Floats, of_fate: Floats) -> None:
    """Multiply the state by one stretch's likelihoods, and normalise it."""
    fates, looks, total = len(look), len(seen) // (len(of_offset) * VARIETIES), np.float32(0)
    for d in range(len(of_offset)):
        for f in range(fates):
            at, source = np.uint64((d * fates + f) * VARIETIES), np.uint64((d * looks + look[f]) * VARIETIES)
            factor = of_offset[d] * of_fate[f]
            for k in range(np.uint64(VARIETIES)):
                state[at + k] *= seen[source + k] * factor
    for j in range(len(state)):
        total += state[j]
    scale = np.float32(1) / total
    for j in range(len(state)):
        state[j] *= scale


@vector_kernel
def _move(
    state: Floats,
    spare: Floats,
    offset: Floats,
    fate: Floats,
    variety: Floats,
    walk: Floats,
    redraw: Floats,
    leave: Floats,
) -> None:
    """Take the state on by one stretch."""
    offsets, fates, one, varieties = len(offset), len(fate), np.float32(1), np.uint64(VARIETIES)
    size = np.uint64(fates * VARIETIES)
    anywhere = np.uint64(offsets) * size
    for j in range(size):
        spare[anywhere + j] = 0
    for d in range(offsets):
        home = np.uint64(d) * size
        for k in range(varieties):
            spare[home + k] = state[home + k]
        for f in range(1, fates):
            at, out, back = home + np.uint64(f * VARIETIES), leave[f] * fate[f] / fate[0], leave[f]
            for k in range(varieties):
                flow = out * state[home + k] - back * state[at + k]
                spare[at + k] = state[at + k] + flow
                spare[home + k] -= flow
        for f in range(fates):
            at, total = home + np.uint64(f * VARIETIES), np.float32(0)
            for k in range(varieties):
                total += spare[at + k]
            for k in range(varieties):
                spare[at + k] += redraw[1] * (total * variety[k] - spare[at + k])
        for j in range(size):
            spare[anywhere + j] += spare[home + j]
    for d in range(offsets):
        home, fresh = np.uint64(d) * size, redraw[0] * offset[d]
        for j in range(size):
            state[home + j] = fresh * spare[anywhere + j]
        for source in range(offsets):
            if walk[source, d] > 0:
                at, share = np.uint64(source) * size, (one - redraw[0]) * walk[source, d]
                for j in range(size):
                    state[home + j] += share * spare[at + j]


@vector_kernel
def _collect(
    forward: Floats, backward: Floats, rarity: Floats, fate: Floats, offset: Floats, variety: Floats
) -> None:
    """The marginals of one stretch: its posterior is the product of the two sweeps over the prior."""
    fates, total = len(fate), np.float32(0)
    for j in range(len(backward)):
        forward[j] *= backward[j] * rarity[j]
        total += forward[j]
    for d in range(len(offset)):
        for f in range(fates):
            at, part = np.uint64((d * fates + f) * VARIETIES), np.float32(0)
            for k in range(np.uint64(VARIETIES)):
                part += forward[at + k]
            fate[f] += part / total
            offset[d] += part / total
            if f == 0:
                for k in range(np.uint64(VARIETIES)):
                    variety[k] += forward[at + k] / total
