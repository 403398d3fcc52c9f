"""From a vote surface for each block to a smooth field of shifts, by passing messages between blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_threads, vector_kernel

# Judgements, unless a source is given.
_TILE = 24  # blocks on a side that are solved together, which bounds the memory
_MARGIN = 2  # blocks that a tile borrows from its neighbours
_DISSENT = 1e-4  # the chance that a block has nothing in common with its neighbour
_DEEPEST = -25.0  # no block rules a shift out by more nats than this
_PEAK_RADIUS = 2  # cells around the best shift, whose belief counts for it

Surfaces = Callable[[slice, slice], Floats]


@dataclass(frozen=True, eq=False)
class ShiftField:
    """For each block: its shift (x, y) in cells from the middle of its surface, and the belief in it.

    `support` is held-out evidence, in nats: how much better than chance the other blocks foretold
    this block's own surface.
    """

    shift: Floats
    confidence: Floats
    support: Floats


def shift_field(surfaces: Surfaces, shape: tuple[int, int], step: float) -> ShiftField:
    """The most probable shift of each of `shape` blocks, if neighbours differ by about `step` cells.

    `surfaces(rows, columns)` returns the float32 log likelihoods of those blocks, of shape
    (rows, columns, height, width), both odd. Shifts along one way have a height of 1. It is called on
    several threads.
    """
    field = ShiftField(np.zeros((*shape, 2)), np.zeros(shape), np.zeros(shape))
    reach = 2 * np.ceil(1.1 * step)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / step) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)

    def solve(tile: tuple[slice, ...]) -> None:
        wide = [
            slice(max(s.start - _MARGIN, 0), min(s.stop + _MARGIN, n))
            for s, n in zip(tile, shape, strict=True)
        ]
        inner = tuple(slice(s.start - w.start, s.stop - w.start) for s, w in zip(tile, wide, strict=True))
        shift, confidence, support = _solve(surfaces(*wide), taps)
        field.shift[tile], field.confidence[tile] = shift[inner], confidence[inner]
        field.support[tile] = support[inner]

    in_threads(solve, product(*map(_runs, shape)))
    return field


def _runs(count: int) -> list[slice]:
    edges = np.linspace(0, count, -(-count // _TILE) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _solve(scores: Floats, taps: Floats) -> tuple[Floats, Floats, Floats]:
    """Sum-product along the rows of blocks and then down the columns, so that each block hears all."""
    likelihood = np.subtract(scores, scores.max(axis=(2, 3), keepdims=True), order="C")
    np.exp(np.maximum(likelihood, _DEEPEST, out=likelihood), out=likelihood)
    rows, columns, height, width = likelihood.shape
    down = taps if height > 1 else np.ones(1, np.float32)
    blocks = np.arange(rows * columns).reshape(rows, columns)
    own = likelihood.reshape(-1, height, width)

    along_rows = np.ones_like(own)
    for chain in (*blocks, *blocks[:, ::-1]):
        _pass_along(np.ascontiguousarray(chain), own, taps, down, along_rows)
    row_belief = own * along_rows
    heard = along_rows
    for chain in (*blocks.T, *blocks.T[:, ::-1]):
        _pass_along(np.ascontiguousarray(chain), row_belief, taps, down, heard)

    summary = np.empty((rows * columns, 4))
    _summarise(own, heard, summary)
    summary = summary.reshape(rows, columns, 4)
    return summary[..., :2], summary[..., 2], summary[..., 3]


@vector_kernel
def _pass_along(chain: Ints, evidence: Floats, across: Floats, down: Floats, heard: Floats) -> None:
    """Multiply into `heard` the message that each block of a chain gets from those before it."""
    _, height, size = evidence.shape
    # Padded rows laid end to end make both blurs one long loop.
    width, tall = size + len(across) - 1, height + len(down) - 1
    belief, blurred = np.zeros(width * (tall + 1), np.float32), np.zeros(width * tall, np.float32)
    message, first = np.ones(height * width, np.float32), len(down) // 2 * width + len(across) // 2
    for link in range(1, len(chain)):
        source, listener, total = evidence[chain[link - 1]], heard[chain[link]], np.float32(0)
        for y in range(height):
            row, incoming, own = belief[first + y * width :], message[y * width :], source[y]
            for x in range(size):
                row[x] = incoming[x] * own[x]
                total += row[x]
        blur(belief, across, 1, blurred)
        blur(blurred, down, width, message)
        gain = np.float32((1 - _DISSENT) * height * size / total)
        for y in range(height):
            outgoing, ear = message[y * width :], listener[y]
            for x in range(size):
                outgoing[x] = outgoing[x] * gain + np.float32(_DISSENT)
                ear[x] *= outgoing[x]


@vector_kernel
def blur(source: Floats, taps: Floats, stride: int, target: Floats) -> None:
    """Convolve with 4 k + 1 symmetric taps, `stride` apart, of which the first lies on `source[0]`."""
    half = len(taps) // 2
    middle = source[half * stride :]
    for k in range(len(target)):
        target[k] = taps[half] * middle[k]
    for t in range(0, half, 2):  # four taps at a time save most passes over the memory
        outer, inner = taps[t], taps[t + 1]
        a, b = source[t * stride :], source[(t + 1) * stride :]
        c, d = source[(2 * half - t - 1) * stride :], source[(2 * half - t) * stride :]
        for k in range(len(target)):
            target[k] += outer * (a[k] + d[k]) + inner * (b[k] + c[k])


@vector_kernel
def _summarise(own: Floats, heard: Floats, summary: Floats) -> None:
    """Each block's shift, the belief near that peak, and its support."""
    _, rows, size = own.shape
    for block in range(len(own)):
        mine, theirs = own[block].reshape(-1), heard[block].reshape(-1)
        total = own_total = heard_total = np.float32(0)
        for k in range(len(mine)):
            total += mine[k] * theirs[k]
            own_total += mine[k]
            heard_total += theirs[k]
        peak, height = 0, np.float32(0)
        for k in range(len(mine)):
            if mine[k] * theirs[k] > height:
                peak, height = k, mine[k] * theirs[k]
        mass = mean_x = mean_y = 0.0
        for y in range(max(peak // size - _PEAK_RADIUS, 0), min(peak // size + _PEAK_RADIUS + 1, rows)):
            for x in range(max(peak % size - _PEAK_RADIUS, 0), min(peak % size + _PEAK_RADIUS + 1, size)):
                belief = np.float64(mine[y * size + x] * theirs[y * size + x])
                mass, mean_x, mean_y = mass + belief, mean_x + belief * x, mean_y + belief * y
        summary[block, 0] = mean_x / mass - size // 2
        summary[block, 1] = mean_y / mass - rows // 2
        summary[block, 2] = mass / total
        summary[block, 3] = np.log(np.float64(total) / own_total / heard_total * len(mine))
