"""Routes: the paths through the map that a data segment may stand for. They are its candidate labels.

A route of one map segment pairs two lines, or a fragment with its line. A route of several cuts the data
segment at the map's junctions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import in_chunks, inlined, kernel
from ..relations.junctions import as_complex, modulus
from ..segments.grid import SegmentGrid, near, scratch

_CHUNK = 8192  # segments for each task: arbitrary, and it changes no result
# Judgements, which were checked on simulated scenes and on real pairs of maps.
_STEEPEST = 0.6  # the tangent of the widest angle between a leg and its data segment, on an exact map
_OVERSHOOT = 1 / 3  # of the gate along a line, about one scale of the noise: what is shorter cannot be told
_MOST_LEGS = 512  # beside one data segment
_MOST_LINKS = 4  # legs that lead to one leg


class Gates(NamedTuple):
    """How far the map may lie from a data segment: `across` it, and `along` it at an end that is flush.

    `rough` is the part of those by which each junction of the map may be off on its own. Legs that
    miss each other by less than `gap` still follow on.
    """

    across: float
    along: float
    rough: float
    gap: float


@dataclass(frozen=True, eq=False)
class Routes:
    """Route r lays segment `data[r]` (ascending) along `count[r]` legs, which are whole map segments.

    A leg enters its segment by the end `entry`, where end 2j is the start of segment j and 2j + 1 its other
    end. `ends` (legs, 2) are complex: along the data segment from its start, and to its left. `bend` is how
    far the route strays from a straight line.
    """

    data: Ints
    count: Ints
    bend: Floats
    entry: Ints
    ends: np.ndarray

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, chosen: Mask) -> "Routes":
        legs = chosen.repeat(self.count)
        by_route = self.data[chosen], self.count[chosen], self.bend[chosen]
        return Routes(*by_route, self.entry[legs], self.ends.compress(legs, 0))

    @cached_property
    def route(self) -> Ints:
        """The route of each leg."""
        return np.repeat(np.arange(len(self)), self.count)

    @cached_property
    def model(self) -> Ints:
        """The map segment of each leg."""
        return self.entry // 2

    @cached_property
    def outer(self) -> Ints:
        """(routes, 2): the first leg and the last."""
        last = np.cumsum(self.count) - 1
        return np.column_stack([last - self.count + 1, last])

    def entry_at(self, route: Ints, side: Ints) -> Ints:
        """The end of a map segment at which each route starts, if its `side` is 0, or else stops."""
        return self.entry[self.outer[route, side]] ^ side


def find_routes(segments: Floats, grid: SegmentGrid, gates: Gates) -> Routes:
    """The routes of segments that are already in the map's frame."""

    def search(start: int, stop: int) -> list[tuple[np.ndarray, ...]]:
        (visited, found), room = scratch(grid), 2 * (stop - start) + _MOST_LEGS
        tables: list[tuple[np.ndarray, ...]] = []
        while not tables or start < stop:
            rows, legs = np.empty((room, 3)), (np.empty(room, np.int64), np.empty((room, 2), complex))
            visited[:] = 0
            start, routes, used = _search(start, stop, segments, grid, gates, visited, found, rows, *legs)
            tables.append((rows[:routes], legs[0][:used], legs[1][:used]))
            room *= 2
        return tables

    segments, gates = np.ascontiguousarray(segments, float), Gates(*map(float, gates))
    tables = (table for chunk in in_chunks(search, len(segments), _CHUNK) for table in chunk)
    rows, entry, ends = map(np.concatenate, zip(*tables, strict=True))
    data, count, bend = rows.T
    return Routes(data.astype(np.int64), count.astype(np.int64), bend.copy(), entry, ends)


@kernel
def _search(
    start: int,
    stop: int,
    segments: Floats,
    grid: SegmentGrid,
    gates: Gates,
    visited: Ints,
    found: Ints,
    rows: Floats,
    entry: Ints,
    ends: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the tables; return the segment at which they were full, and their numbers of routes and legs."""
    loose, loose_entry = np.empty((_MOST_LEGS, 2), np.complex128), np.empty(_MOST_LEGS, np.int64)
    links, onward = np.empty((_MOST_LEGS, _MOST_LINKS + 1), np.int64), np.empty(_MOST_LEGS, np.bool_)
    cost, via = np.empty(_MOST_LEGS), np.empty(_MOST_LEGS, np.int64)
    routes = used = 0
    for row in range(start, stop):
        nearby = near(grid, segments[row], gates.across + gates.rough, row + 1, visited, found)
        length = modulus(as_complex(segments, row, 1) - as_complex(segments, row, 0))
        if length == 0:  # rounding can leave nothing of a speck that has been moved
            continue
        count = _gather(segments, row, grid.segments, found[:nearby], gates, loose, loose_entry)
        _link(loose[:count], gates, links, onward)
        complete = routes, used
        for head in range(count):
            from_end = loose[head, 0].real <= gates.along or not links[head, 0]
            _cheapest_ways(loose[:count], links, head, cost, via)
            for tail in range(head, count):
                to_end = length - loose[tail, 1].real <= gates.along or not onward[tail]
                # A route may stop short of one end of the data segment, but not of both.
                if cost[tail] == np.inf or not (from_end or to_end):
                    continue
                if used + tail - head >= len(entry):
                    return row, *complete
                legs = _retraced(tail, via, loose, loose_entry, entry[used:], ends[used:])
                if _described(ends[used : used + legs], length, gates, from_end and to_end, rows[routes]):
                    rows[routes, 0], rows[routes, 1] = row, legs
                    routes, used = routes + 1, used + legs
    return stop, routes, used


@inlined
def _retraced(
    tail: int, via: Ints, loose: np.ndarray, loose_entry: Ints, entry: Ints, ends: np.ndarray
) -> int:
    """Copy the legs that lead to `tail` into the tables, in order; return how many."""
    legs, leg = 0, tail
    while leg >= 0:
        legs, leg = legs + 1, via[leg]
    for place in range(legs - 1, -1, -1):
        entry[place], ends[place, 0], ends[place, 1] = loose_entry[tail], loose[tail, 0], loose[tail, 1]
        tail = via[tail]
    return legs


@inlined
def _gather(
    segments: Floats, row: int, model: Floats, nearby: Ints, gates: Gates, loose: np.ndarray, entry: Ints
) -> int:
    """List the legs that one data segment could take, in order of where they begin; return how many."""
    origin = as_complex(segments, row, 0)
    step, count = as_complex(segments, row, 1) - origin, 0
    length = modulus(step)
    turn = step.conjugate() / length
    for other in nearby:
        for end in range(2):
            a, b = (
                (as_complex(model, other, end) - origin) * turn,
                (as_complex(model, other, 1 - end) - origin) * turn,
            )
            run, rise = (b - a).real, abs((b - a).imag)
            # On a rough map a short line may point anywhere, and lie wholly beyond the data's end.
            flush = max(modulus(a), modulus(b - length)) <= gates.rough
            onward = run > 0 and rise <= _STEEPEST * run + gates.rough and b.real > 0 and a.real < length
            if not (flush or onward) or count == _MOST_LEGS:
                continue
            enters, leaves = _across_at(a, b, 0.0), _across_at(a, b, length)
            if flush or (
                abs(enters + leaves) <= 3 * gates.across and abs(leaves - enters) <= 2 * gates.across
            ):
                place = count
                while place and loose[place - 1, 0].real > a.real:
                    loose[place, 0], loose[place, 1] = loose[place - 1, 0], loose[place - 1, 1]
                    entry[place], place = entry[place - 1], place - 1
                loose[place, 0], loose[place, 1], entry[place], count = a, b, 2 * other + end, count + 1
    return count


@inlined
def _across_at(a: complex, b: complex, x: float) -> float:
    """How far to the left a leg lies at `x`, or at its nearer end."""
    share = (x - a.real) / (b.real - a.real) if b.real > a.real else 1.0 * (x > 0)
    return a.imag + min(max(share, 0.0), 1.0) * (b.imag - a.imag)


@inlined
def _link(loose: np.ndarray, gates: Gates, links: Ints, onward: Mask) -> None:
    """`links[b]` counts and then lists the legs that lead to b; `onward[a]` is whether a leads to any.

    Legs that share a vertex are linked. Where there is none, the best across a gap will do.
    """
    for b in range(len(loose)):
        links[b, 0], onward[b] = 0, False
    for b in range(len(loose)):
        least, best = np.inf, -1
        for a in range(b if loose[b, 1].real > loose[b, 0].real else 0):
            gap = loose[b, 0] - loose[a, 1]
            if loose[a, 1].real <= loose[a, 0].real or loose[b, 1].real <= loose[a, 1].real:
                continue
            if gap == 0 and links[b, 0] < _MOST_LINKS:
                links[b, 0] += 1
                links[b, links[b, 0]], onward[a] = a, True
            leap = abs(gap.imag) + abs(gap.real) / 2
            if gap.real > -gates.gap and abs(gap.imag) < gates.gap + gap.real / 4 and leap < least:
                least, best = leap, a
        if links[b, 0] == 0 and best >= 0:
            links[b, 0], links[b, 1], onward[best] = 1, best, True


@inlined
def _cheapest_ways(loose: np.ndarray, links: Ints, head: int, cost: Floats, via: Ints) -> None:
    """From one leg to each later one, the way whose vertices lie closest to the data segment."""
    cost[head], via[head] = 0.0, -1
    for b in range(head + 1, len(loose)):
        cost[b] = np.inf
        for a in links[b, 1 : links[b, 0] + 1]:
            if a >= head and cost[a] + loose[b, 0].imag ** 2 < cost[b]:
                cost[b], via[b] = cost[a] + loose[b, 0].imag ** 2, a


@inlined
def _described(legs: np.ndarray, length: float, gates: Gates, whole: bool, row: Floats) -> bool:
    """Whether a route is within the gates; if so its bend is in `row`."""
    begins, stops = max(legs[0, 0].real, 0.0), min(legs[-1, 1].real, length)
    first, last = _across_at(legs[0, 0], legs[0, 1], 0.0), _across_at(legs[-1, 0], legs[-1, 1], length)
    if abs(first + last) > 2 * gates.across or abs(last - first) > 2 * gates.across:
        return False
    # Neither the whole nor an outer leg may be a mere overshoot at a junction.
    least = _OVERSHOOT * gates.along
    if len(legs) > 1 and min(legs[0, 1].real, length - legs[-1, 0].real) < least:
        return False
    flush = max(modulus(legs[0, 0]), modulus(legs[-1, 1] - length)) <= gates.along
    if not flush and stops - begins < (min(least, length / 2) if whole else length / 4):
        return False
    row[2] = 0.0
    for k in range(1, len(legs)):
        chord = first + (last - first) * (legs[k, 0].real - begins) / (stops - begins)
        row[2] = max(row[2], abs(legs[k, 0].imag - chord))
    return True
