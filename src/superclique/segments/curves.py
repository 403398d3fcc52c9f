"""Winding lines, as vertices in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask, ranges, totals
from .chains import Chains
from .geometry import lengths, points_along

# A judgement.
_HAIR = 1e-6  # of a unit of length: a part that ends on a vertex takes nothing from beyond it


@dataclass(frozen=True, eq=False)
class Curves:
    """Curve c passes through `xy[first[c] : first[c + 1]]`, which are two vertices or more."""

    xy: Floats
    first: Ints

    @classmethod
    def of_counts(cls, xy: Floats, count: Ints) -> "Curves":
        return cls(xy, np.r_[0, np.cumsum(count)].astype(np.intp))

    @classmethod
    def straight(cls, segments: Floats) -> "Curves":
        return cls(segments.reshape(-1, 2), 2 * np.arange(len(segments) + 1))

    @classmethod
    def of_chains(cls, segments: Floats, chains: Chains) -> "Curves":
        """Each chain as a curve, whose `segments` are the chain's own in walking order."""
        return cls.of_runs(chains.along(segments), chains.first)

    @classmethod
    def of_runs(cls, segments: Floats, first: Ints) -> "Curves":
        """Curve c is `segments[first[c] : first[c + 1]]`, which lie head to tail."""
        xy = np.insert(segments[:, 0], first[1:], segments[first[1:] - 1, 1], axis=0)
        return cls(xy, first + np.arange(len(first)))

    @classmethod
    def none(cls) -> "Curves":
        return cls.straight(np.zeros((0, 2, 2)))

    @classmethod
    def concatenated(cls, parts: Sequence["Curves"]) -> "Curves":
        parts = [cls.none(), *parts]
        counts = np.concatenate([np.diff(part.first) for part in parts])
        return cls.of_counts(np.vstack([part.xy for part in parts]), counts)

    def __len__(self) -> int:
        return len(self.first) - 1

    def __getitem__(self, chosen: Ints | Mask) -> "Curves":
        count = np.diff(self.first)[chosen]
        return Curves.of_counts(self.xy[ranges(self.first[:-1][chosen], count)[1]], count)

    def __add__(self, other: "Curves") -> "Curves":
        return Curves.concatenated([self, other])

    @cached_property
    def of_vertex(self) -> Ints:
        """The curve of each vertex."""
        return np.repeat(np.arange(len(self)), np.diff(self.first))

    @cached_property
    def of_segment(self) -> Ints:
        """The curve of each of `segments`."""
        return np.repeat(np.arange(len(self)), np.diff(self.first) - 1)

    @cached_property
    def segments(self) -> Floats:
        """(n, 2, 2): from each vertex to the next."""
        start = np.arange(len(self.of_segment)) + self.of_segment
        return np.stack([self.xy[start], self.xy[start + 1]], axis=1)

    @cached_property
    def ends(self) -> Floats:
        """(2 n, 2): the first and the last vertex of each curve."""
        return self.xy[np.column_stack([self.first[:-1], self.first[1:] - 1]).ravel()]

    @cached_property
    def lengths(self) -> Floats:
        return totals(self.of_segment, lengths(self.segments), len(self))

    @cached_property
    def middles(self) -> Floats:
        return self.at(np.arange(len(self)), self.lengths / 2)

    @cached_property
    def distance(self) -> Floats:
        """How far along its curve each vertex lies."""
        return self._run - self._run[self.first[:-1]][self.of_vertex]

    @cached_property
    def _run(self) -> Floats:
        """The same along one axis, on which the curves lie end to end with room between them."""
        step = np.hypot(*np.diff(self.xy, axis=0, prepend=self.xy[:1]).T)
        step[self.first[:-1]] = 1
        return np.cumsum(step)

    def at(self, curve: Ints, distance: Floats) -> Floats:
        """The points at distances along curves, or at their ends for distances beyond those."""
        if not len(curve):
            return np.zeros((0, 2))
        run = self._run[self.first[curve]] + np.clip(distance, 0, self.lengths[curve])
        return np.column_stack([np.interp(run, self._run, axis) for axis in self.xy.T])

    def along(self, segment: Ints, shares: Floats) -> Floats:
        """(k, 2) shares of some of `segments`, as distances along their curves."""
        start = segment + self.of_segment[segment]
        return (
            self.distance[start, None] + shares * (self.distance[start + 1] - self.distance[start])[:, None]
        )

    def pieces(self, curve: Ints, spans: Floats) -> tuple[Ints, Ints, Floats]:
        """What lies between (k, 2) ascending distances along curves: their row, a segment, its shares."""
        run = self._run[self.first[curve], None] + spans
        low, high = np.searchsorted(self._run, run + np.array([_HAIR, -_HAIR])).T - 1
        low, high = (np.clip(each, self.first[curve], self.first[curve + 1] - 2) for each in (low, high))
        row, start = ranges(low, np.maximum(high - low, 0) + 1)
        step = self._run[start + 1] - self._run[start]
        return row, start - curve[row], np.clip((run[row] - self._run[start, None]) / step[:, None], 0, 1)

    def between(self, curve: Ints, spans: Floats) -> "Curves":
        """The parts between (k, 2) ascending distances along curves, with the vertices that they have."""
        row, segment, shares = self.pieces(curve, spans)
        first = np.searchsorted(row, np.arange(len(curve) + 1))
        return Curves.of_runs(points_along(self.segments[segment], shares), first)

    def parts(self, curve: Ints, spans: Floats, spacing: float) -> "Curves":
        """The parts between (k, 2) distances along curves, in equal steps of about `spacing`."""
        steps = np.maximum(np.rint(np.abs(spans[:, 1] - spans[:, 0]) / spacing), 1).astype(np.intp)
        row, rank = ranges(0, steps + 1)
        distance = spans[row, 0] + (spans[:, 1] - spans[:, 0])[row] * rank / steps[row]
        return Curves.of_counts(self.at(curve[row], distance), steps + 1)

    def evenly(self, spacing: float) -> "Curves":
        """The same curves in equal steps of about `spacing`."""
        return self.parts(np.arange(len(self)), self.lengths[:, None] * [0, 1], spacing)

    def tips(self, length: float) -> Floats:
        """(2 n, 2, 2): for the start and the end of each curve, the chord of its last `length`, outwards."""
        curve, total = np.arange(len(self)).repeat(4), self.lengths[:, None]
        distance = total * [0, 0, 1, 1] + [length, 0, -length, 0]
        return self.at(curve, distance.ravel()).reshape(-1, 2, 2)

    def with_ends(self, ends: Floats) -> "Curves":
        """The curves carried on to (n, 2, 2) further points, before their starts and after their ends."""
        places = np.column_stack([self.first[:-1], self.first[1:]]).ravel()
        return Curves.of_counts(
            np.insert(self.xy, places, ends.reshape(-1, 2), axis=0), np.diff(self.first) + 2
        )
