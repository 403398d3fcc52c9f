"""How segments lie among others: which parts run along one, and how far an end is from one that crosses."""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_chunks, inlined, kernel
from ..segments.grid import SegmentGrid, near, scratch
from .junctions import as_complex, modulus

_PARALLEL = 0.87  # the cosine of 30 degrees: a judgement, wide enough for the chords of a bend
_CHUNK = 1 << 13  # segments for each task: arbitrary, and it changes no result


def parts_alongside(
    segments: Floats, others: SegmentGrid, tolerance: float, *, smooth: bool = False
) -> tuple[Ints, Ints, Floats]:
    """Each part of a segment within `tolerance` of a near-parallel other: the two rows, and (k, 2) shares.

    Unless the others are `smooth`, a short one may be a step of a ragged outline, and counts at any angle.
    """
    limits = float(tolerance), 0.0 if smooth else 2.0 * tolerance

    def chunk(start: int, stop: int) -> Floats:
        some, parts = segments[start:stop], np.empty((2 * (stop - start), 4))
        while (count := _find_parts(some, others, *limits, *scratch(others), parts)) > len(parts):
            parts = np.empty((count, 4))
        return np.add(parts[:count], (start, 0, 0, 0))

    parts = np.concatenate(in_chunks(chunk, len(segments), _CHUNK))
    return parts[:, 0].astype(np.intp), parts[:, 1].astype(np.intp), parts[:, 2:]


def gaps_to_crossings(segments: Floats, others: SegmentGrid, furthest: float) -> Floats:
    """(n, 2): the distance from each end to the nearest other that is not parallel, `furthest` at most."""
    gaps = np.full((len(segments), 2), float(furthest))

    def chunk(start: int, stop: int) -> None:
        _find_gaps(segments[start:stop], others, *scratch(others), gaps[start:stop])

    in_chunks(chunk, len(segments), _CHUNK)
    return gaps


@inlined
def _frame(segments: Floats, row: int) -> tuple[complex, complex, float]:
    """A segment's start, the factor that turns it to point along x, and its length."""
    start = as_complex(segments, row, 0)
    step = as_complex(segments, row, 1) - start
    return start, step.conjugate() * (1 / modulus(step)), modulus(step)


@inlined
def _in_frame(start: complex, turn: complex, others: Floats, row: int) -> tuple[float, float, float, float]:
    """Both ends of another segment, along one and across it."""
    a, b = (as_complex(others, row, 0) - start) * turn, (as_complex(others, row, 1) - start) * turn
    return a.real, a.imag, b.real, b.imag


@kernel
def _find_parts(
    segments: Floats,
    others: SegmentGrid,
    tolerance: float,
    ragged: float,
    visited: Ints,
    found: Ints,
    parts: Floats,
) -> int:
    """Fill `parts` with rows of (segment, other, from, to) while there is room, and count them all."""
    count = 0
    for k in range(len(segments)):
        origin, turn, length = _frame(segments, k)
        for other in found[: near(others, segments[k], tolerance, k + 1, visited, found)]:
            u0, v0, u1, v1 = _in_frame(origin, turn, others.segments, other)
            if max(u0, u1) <= 0 or min(u0, u1) >= length:
                continue
            span = modulus(complex(u1 - u0, v1 - v0))
            if abs(u1 - u0) <= _PARALLEL * span and span > ragged:
                continue
            first, last = 0.0, 1.0
            if v1 != v0:
                enters, leaves = (-tolerance - v0) / (v1 - v0), (tolerance - v0) / (v1 - v0)
                first, last = max(min(enters, leaves), 0.0), min(max(enters, leaves), 1.0)
            if first >= last or abs(v0 + (v1 - v0) * (first + last) / 2) > tolerance:
                continue
            one, two = u0 + (u1 - u0) * first, u0 + (u1 - u0) * last
            start, end = max(min(one, two) / length, 0.0), min(max(one, two) / length, 1.0)
            if start < end:
                if count < len(parts):
                    parts[count, 0], parts[count, 1], parts[count, 2], parts[count, 3] = k, other, start, end
                count += 1
    return count


@kernel
def _find_gaps(segments: Floats, others: SegmentGrid, visited: Ints, found: Ints, gaps: Floats) -> None:
    for k in range(len(segments)):
        origin, turn, length = _frame(segments, k)
        for other in found[: near(others, segments[k], gaps[k, 0], k + 1, visited, found)]:
            u0, v0, u1, v1 = _in_frame(origin, turn, others.segments, other)
            du, dv = u1 - u0, v1 - v0
            if abs(du) < _PARALLEL * modulus(complex(du, dv)):
                for end in range(2):
                    u = u0 - end * length
                    share = min(max(-(u * du + v0 * dv) / (du * du + dv * dv), 0.0), 1.0)
                    gaps[k, end] = min(gaps[k, end], modulus(complex(u + share * du, v0 + share * dv)))
