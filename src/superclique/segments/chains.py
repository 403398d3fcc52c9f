"""Chains: segments in their order along a line, from one junction or dead end to the next.

End 2k is the start of segment k, and end 2k + 1 its other end.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from .paths import number_points

# Judgements, unless a source is given.
_STRAIGHT = 1e-4  # radians: what reprojection bends a straight line by, over a field or two
_ASKEW = 0.318  # a slope that no drawn line has exactly, so that extremes are corners and never whole sides
_TIE_BREAK = 1e-4  # favours the later of two vertices that are equally far


@dataclass(frozen=True, eq=False)
class Chains:
    """Chain c is the segments `segment[first[c] : first[c + 1]]`, head to tail once those that are
    `backwards` are turned round. Every segment is in one chain.
    """

    segment: Ints
    backwards: Mask
    first: Ints

    def __len__(self) -> int:
        return len(self.first) - 1

    @cached_property
    def chain(self) -> Ints:
        """The chain of each item of `segment`."""
        return np.repeat(np.arange(len(self)), np.diff(self.first))

    def along(self, ends: np.ndarray) -> np.ndarray:
        """Values (n, 2, ...) at the segments' ends, such as the segments themselves, in walking order."""
        entered = 2 * self.segment + self.backwards
        return ends.reshape(-1, *ends.shape[2:]).take(np.column_stack([entered, entered ^ 1]), axis=0)


def chains_of(segments: Floats) -> Chains:
    """The chains of (n, 2, 2) segments, which go on wherever exactly two ends coincide."""
    return walked(segments, continuations(number_points(segments.reshape(-1, 2))))


def continuations(node: Ints) -> Ints:
    """For each end, given the number of its point: the one other end there, or else -1."""
    ends = np.arange(len(node))
    return np.where(np.bincount(node)[node] == 2, np.bincount(node, ends).astype(int)[node] - ends, -1)


def crossings(segments: Floats, node: Ints) -> tuple[Ints, Ints]:
    """The ends at points where two straight lines merely cross, and the end that continues each.

    Dissolving a layer puts a vertex at every such point, which says nothing new about the ground.
    """
    fourfold = np.flatnonzero(np.bincount(node)[node] == 4)
    ends = fourfold[np.argsort(node[fourfold], kind="stable")].reshape(-1, 4)
    points = segments.reshape(-1, 2) @ [1, 1j]
    away = np.sign(points[ends ^ 1] - points[ends])
    opposite = np.abs(away[:, :, None] + away[:, None]) < _STRAIGHT
    crosses = (opposite.sum(axis=2) == 1).all(axis=1)
    return ends[crosses].ravel(), np.take_along_axis(ends, opposite.argmax(axis=2), 1)[crosses].ravel()


def walked(segments: Floats, continuation: Ints) -> Chains:
    """The chains that follow each end's `continuation`. Where each starts depends on its geometry alone."""
    entered, opens = np.empty(len(segments), np.int64), np.zeros(len(segments) + 1, bool)
    _walk(segments.reshape(-1, 2) @ [1, _ASKEW], continuation, entered, opens)
    return Chains(entered >> 1, (entered & 1) == 1, np.flatnonzero(opens))


@kernel
def _walk(height: Floats, continuation: Ints, entered: Ints, opens: Mask) -> None:
    """List the end by which each segment is entered. Chains and rings start at their lowest end."""
    seen, count = np.zeros(len(entered), np.bool_), 0
    for rings in range(2):
        for start in range(len(continuation)):
            if seen[start >> 1] or (continuation[start] >= 0 and not rings):
                continue
            end = lowest = start
            while continuation[end ^ 1] >= 0 and continuation[end ^ 1] != start:
                end = continuation[end ^ 1]
                if rings and height[end] < height[lowest]:
                    lowest = end
            end = end ^ 1 if height[end ^ 1] < height[lowest] else lowest
            opens[count] = True
            while end >= 0 and not seen[end >> 1]:
                entered[count], seen[end >> 1], count = end, True, count + 1
                end = continuation[end ^ 1]
    opens[count] = True


def corners(steps: Floats, first: Ints, tolerance: float) -> Mask:
    """Which of the chains' `steps` (n, 2, 2), in walking order, start at a vertex that simplifying keeps.

    This is Douglas and Peucker's method. Of a side that runs parallel to its chord it keeps an end, so
    that vertices in the middle of straight sides never matter.
    """
    kept = np.zeros(len(steps), bool)
    kept[first[:-1]] = True
    _keep_corners(steps, first, float(tolerance), kept)
    return kept


@kernel
def _keep_corners(steps: Floats, first: Ints, tolerance: float, kept: Mask) -> None:
    pending = np.empty(len(steps) + 1, np.int64)  # where the stretches that are yet to be judged stop
    for chain in range(len(first) - 1):
        start, pending[0], depth = first[chain], first[chain + 1], 1
        while depth:
            stop, x, y = pending[depth - 1], steps[start, 0, 0], steps[start, 0, 1]
            dx, dy = steps[stop - 1, 1, 0] - x, steps[stop - 1, 1, 1] - y
            square, farthest, most, best = max(dx * dx + dy * dy, 1e-300), start, 0.0, 0.0
            for k in range(start + 1, stop):
                px, py = steps[k, 0, 0] - x, steps[k, 0, 1] - y
                share = min(max((px * dx + py * dy) / square, 0.0), 1.0)
                distance = np.sqrt((px - share * dx) ** 2 + (py - share * dy) ** 2)
                score = distance * (1 + _TIE_BREAK * share)
                most = max(most, distance)
                if score > best:
                    farthest, best = k, score
            if most > tolerance:
                kept[farthest], pending[depth], depth = True, farthest, depth + 1
            else:
                start, depth = stop, depth - 1
