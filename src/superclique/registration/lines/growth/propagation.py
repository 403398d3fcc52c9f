"""Kernels that spread a match from segment to segment, each foretold by the matches around it.

Points are complex numbers. A local affine map is (place, a, b): it takes the point `z` from a segment's
middle to `place + a z + b conj(z)`. Lengths are in the map's units unless said otherwise.
"""

from typing import NamedTuple

import numpy as np

from ....arrays import Floats, Ints, Mask
from ....compute import inlined, kernel, vector_kernel
from ....relations.junctions import as_complex, modulus
from ....segments.grid import SegmentGrid, near

WITNESSES = 14  # matched segments from which one is foretold: a ring or two of fields, as a judgement
WOKEN = 16  # neighbours that are looked at again when a match changes; a judgement too
# Judgements, unless a source is given.
_MOST_VISITS = 8  # of one segment, so that no two can take turns for ever
_SLOPE = 0.25  # how much the linear part may differ from a neighbour's, as a standard deviation
_LOOSE = 0.3  # and the place, in lengths of a bend
_GATE = 3.0  # standard deviations
_LEAST_COSINE = 0.8  # of the angle between a segment and its line
_MOST_STRETCH = 0.55  # |b / a|: one direction is stretched 3.4 times as much as the other
_TRUE_SHARE = 0.5  # of the data, before anything is known


class GrowthIndex(NamedTuple):
    """The data's `middle` and `half` step, and each one's nearest `neighbours`; and the map.

    `chance` is the density, around each map line, of the offsets at two ends that a wrong segment of unit
    length finds. `visited` and `found` are scratch for `near`, with the last visitor's number in `visitor`.
    """

    middle: np.ndarray
    half: np.ndarray
    neighbours: Ints
    grid: SegmentGrid
    chance: Floats
    visited: Ints
    found: Ints
    visitor: Ints


class Bending(NamedTuple):
    """The standard deviations of an end across its line and of bends, and the bends' `length`."""

    noise: float
    amplitude: float
    length: float


class Matches(NamedTuple):
    """For each data segment: its local affine map (n, 3), its map `line` or -1, and the `variance` (n, 2)
    with which its ends lie on that. `nats` is what it said for the growth when it was last looked at.
    """

    affine: np.ndarray
    line: Ints
    variance: Floats
    nats: Floats


@inlined
def likeliest_line(
    ground: GrowthIndex, start: complex, end: complex, first: float, both: float, last: float, spot: Floats
) -> tuple[int, float, float]:
    """The map line on which a foretold segment most likely lies, its probability, and the evidence in nats.

    The ends' offsets across the line have the covariance [[first, both], [both, last]].
    """
    length, lines = modulus(end - start), ground.grid.segments
    way, determinant = (end - start).conjugate() / length, first * last - both * both
    spot[0, 0], spot[0, 1], spot[1, 0], spot[1, 1] = start.real, start.imag, end.real, end.imag
    ground.visitor[0] += 1
    reach = _GATE * np.sqrt(min(first, last))
    count = near(ground.grid, spot, reach, ground.visitor[0], ground.visited, ground.found)
    best, most, total, agreeing, at_start, at_end = -1, 0.0, 0.0, 0.0, 0.0, 0.0
    for k in range(count):
        line = ground.found[k]
        a, b = (as_complex(lines, line, 0) - start) * way, (as_complex(lines, line, 1) - start) * way
        overlap, run = min(max(a.real, b.real), length) - max(min(a.real, b.real), 0.0), b.real - a.real
        if overlap <= 0 or abs(run) < _LEAST_COSINE * modulus(b - a):
            continue
        slope = (b.imag - a.imag) / run
        one = a.imag - slope * a.real
        two = one + slope * length
        misfit = (last * one * one - 2 * both * one * two + first * two * two) / determinant
        if misfit > 2 * _GATE**2:
            continue
        # Lines break, but seldom overshoot.
        agreement = (overlap / length) ** 2 * np.sqrt(overlap / abs(run))
        ratio = (
            agreement
            * np.exp(-misfit / 2)
            * length
            / (2 * np.pi * np.sqrt(determinant) * ground.chance[line])
        )
        # Lines that continue one another say the same, and are no rivals.
        same = best >= 0 and (one - at_start) ** 2 + (two - at_end) ** 2 < (first + last) / 8
        total += ratio
        agreeing = agreeing + ratio if same else ratio if ratio > most else agreeing
        if ratio > most:
            best, most, at_start, at_end = line, ratio, one, two
    mixture = 1 - _TRUE_SHARE + _TRUE_SHARE * total
    return best, _TRUE_SHARE * agreeing / mixture, np.log(mixture)


@inlined
def _covariance(one: complex, other: complex, bending: Bending) -> float:
    """Of each component of the displacement at two places: a shift, a slope, rational-quadratic bends."""
    apart = one - other
    bends = bending.amplitude / (1 + (apart.real**2 + apart.imag**2) * (0.25 / bending.length**2))
    linear = _SLOPE**2 * (one.real * other.real + one.imag * other.imag)
    return (_LOOSE * bending.length) ** 2 + linear + bends * bends


@vector_kernel
def _whiten(places: np.ndarray, normals: np.ndarray, bending: Bending, count: int, table: Floats) -> None:
    """Factor the covariance of `count` witnessed offsets and of the two asked for after them, by Cholesky.

    The diagonal of `table` holds their own noise to begin with. Its last row holds the residuals, which
    come out whitened.
    """
    for i in range(count + 2):
        for j in range(i + 1):
            alike = normals[i].real * normals[j].real + normals[i].imag * normals[j].imag
            value = alike * _covariance(places[i], places[j], bending) + (table[i, i] if i == j else 0.0)
            for k in range(min(j, count)):
                value -= table[i, k] * table[j, k]
            table[i, j] = value if j >= count else np.sqrt(value) if i == j else value / table[j, j]
    for j in range(count):
        for k in range(j):
            table[-1, j] -= table[-1, k] * table[j, k]
        table[-1, j] /= table[j, j]


class _Kriging(NamedTuple):
    """Scratch for kriging: witnessed ends about the segment, their lines' normals, and `_whiten`'s table."""

    places: np.ndarray
    normals: np.ndarray
    table: Floats


@inlined
def _witnessed(
    ground: GrowthIndex, matches: Matches, row: int, said: _Kriging
) -> tuple[int, complex, complex, complex]:
    """List the ends of the matches near a segment. Returns their number, and the nearest's affine map."""
    count, place, a, b, lines = 0, 0j, 0j, 0j, ground.grid.segments
    for other in ground.neighbours[row]:
        line, apart = matches.line[other], ground.middle[other] - ground.middle[row]
        if line < 0 or other == row:
            continue
        if not count:
            a, b = matches.affine[other, 1], matches.affine[other, 2]
            place = matches.affine[other, 0] - a * apart - b * apart.conjugate()
        step = as_complex(lines, line, 1) - as_complex(lines, line, 0)
        for end in range(2):
            z = apart + (2 * end - 1) * ground.half[other]
            said.places[count], said.normals[count] = a * z + b * z.conjugate(), step * (1j / modulus(step))
            short = as_complex(lines, line, 0) - place - said.places[count]
            said.table[-1, count] = (short * said.normals[count].conjugate()).real
            said.table[count, count], count = matches.variance[other, end], count + 1
        if count == 2 * WITNESSES:
            break
    return count, place, a, b


@inlined
def _kriged(
    said: _Kriging, count: int, half: complex, bending: Bending
) -> tuple[complex, complex, complex, complex]:
    """How the witnesses move the ends at -`half` and `half`, and the (a, b) they add to the identity.

    Leaves the covariance of the ends' offsets in rows and columns `count` and `count + 1` of the table.
    """
    places, normals, table = said
    for end in range(2):
        places[count + end], normals[count + end] = (2 * end - 1) * half, half * (1j / modulus(half))
        table[count + end, count + end] = bending.noise**2
    _whiten(places, normals, bending, count, table)
    first, last, turn, stretch = 0j, 0j, 0j, 0j
    for k in range(count - 1, -1, -1):
        for later in range(k + 1, count):
            table[-1, k] -= table[later, k] * table[-1, later]
        table[-1, k] /= table[k, k]
        pull = table[-1, k] * normals[k]
        first += pull * _covariance(places[k], -half, bending)
        last += pull * _covariance(places[k], half, bending)
        turn += pull * places[k].conjugate() * (_SLOPE**2 / 2)
        stretch += pull * places[k] * (_SLOPE**2 / 2)
    return first, last, turn, stretch


@inlined
def _rematch(
    ground: GrowthIndex, bending: Bending, matches: Matches, row: int, said: _Kriging, spot: Floats
) -> None:
    """Foretell a segment from the others' matches, if any are near, and give it the line that fits."""
    count, place, a, b = _witnessed(ground, matches, row, said)
    if not count:
        return
    half = a * ground.half[row] + b * ground.half[row].conjugate()
    start, end, turn, stretch = _kriged(said, count, half, bending)
    start, end = place - half + start, place + half + end
    a, b = a + turn * a + stretch * b.conjugate(), b + turn * b + stretch * a.conjugate()
    first = said.table[count, count]
    both = said.table[count + 1, count]
    last = said.table[count + 1, count + 1]
    line, probability, matches.nats[row] = likeliest_line(ground, start, end, first, both, last, spot)
    unfolded = min(modulus(a), modulus(b)) < _MOST_STRETCH * max(modulus(a), modulus(b))
    matches.line[row] = line if probability > 0.5 and unfolded else -1
    matches.affine[row, 0], matches.affine[row, 1], matches.affine[row, 2] = (start + end) / 2, a, b
    doubt = (1 - probability) / max(probability, 0.5)
    matches.variance[row, 0] = bending.noise**2 + doubt * first
    matches.variance[row, 1] = bending.noise**2 + doubt * last


@kernel
def spread(
    ground: GrowthIndex, bending: Bending, matches: Matches, settled: Mask, queue: Ints, waiting: int
) -> None:
    """Look at the first `waiting` segments of the ring `queue`, and at all that they wake.

    Each is foretold by kriging from the nearest others that have a match, so a wrong match is dropped once
    its neighbours outvote it. A doubtful match counts for less, as in probabilistic data association.
    """
    size, spot, head = 2 * WITNESSES + 3, np.empty((2, 2)), 0
    said = _Kriging(np.empty(size, np.complex128), np.empty(size, np.complex128), np.empty((size, size)))
    queued, visits = np.zeros(len(queue), np.bool_), np.zeros(len(queue), np.uint8)
    for k in range(waiting):
        queued[queue[k]] = True
    while head < waiting:
        row, head = queue[head % len(queue)], head + 1
        before, visits[row] = matches.line[row], visits[row] + 1
        _rematch(ground, bending, matches, row, said, spot)
        for other in ground.neighbours[row, : WOKEN * (matches.line[row] != before)]:
            if not queued[other] and visits[other] < _MOST_VISITS and not settled[other]:
                queue[waiting % len(queue)], queued[other], waiting = other, True, waiting + 1
        queued[row] = False
