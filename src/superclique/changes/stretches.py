"""Lines cut into stretches: the short lengths of which each is judged to be there or not.

A *stroke* is a line followed as straight on as it goes, through junctions too. An *arc* is the part of a
stroke between two junctions or corners. Neither depends on where the map's features happen to end.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask, ranges, totals
from ..relations.continuing import straight_on
from ..segments.chains import walked
from ..segments.geometry import canonical, equal_parts, lengths, middles, points_along, steps
from ..segments.paths import number_points

_SIDE = 8  # stretches; further on, the fields beside a line may be others


@dataclass(frozen=True, eq=False)
class Runs:
    """Rows in consecutive groups: the `first` row and the `size` of each group, and each row's `number`."""

    first: Ints
    size: Ints
    number: Ints

    @classmethod
    def opening(cls, begins: Mask) -> "Runs":
        first = np.flatnonzero(begins)
        return cls(first, np.diff(first, append=len(begins)), np.cumsum(begins) - 1)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.first)


@dataclass(frozen=True, eq=False)
class Stretches:
    """Chords `ends` (n, 2, 2) in walking order, with the ascending numbers of their `stroke` and `arc`.

    `length` is that of the line itself. `width` is that of a line drawn as a thin polygon, else 0.
    `at_end` says whether a stretch is the first or last of its arc.
    """

    ends: Floats
    length: Floats
    width: Floats
    stroke: Ints
    arc: Ints
    at_end: Mask

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, rows: Ints | slice) -> "Stretches":
        """The stretches of ascending `rows`. Strokes and arcs end where rows are left out."""
        skips = False if isinstance(rows, slice) else np.diff(rows, prepend=-2) > 1
        stroke, arc = (np.cumsum(skips | opens(each[rows])) - 1 for each in (self.stroke, self.arc))
        return Stretches(self.ends[rows], self.length[rows], self.width[rows], stroke, arc, self.at_end[rows])

    @cached_property
    def middles(self) -> Floats:
        return middles(self.ends)

    @cached_property
    def heading(self) -> Floats:
        """The (n, 2) unit vectors along the stretches."""
        step = steps(self.ends)
        angle = np.arctan2(step[:, 1], step[:, 0])
        return np.column_stack([np.cos(angle), np.sin(angle)])

    @cached_property
    def normal(self) -> Floats:
        """The (n, 2) unit vectors across the stretches, towards positive offsets."""
        return self.heading[:, ::-1] * [-1, 1]

    @cached_property
    def arcs(self) -> Runs:
        return Runs.opening(opens(self.arc))

    @cached_property
    def sides(self) -> Runs:
        """The arcs, of which long ones are cut into equal parts: about the side of one field each."""
        count, rank = (
            self.arcs.size[self.arcs.number],
            np.arange(len(self)) - self.arcs.first[self.arcs.number],
        )
        return Runs.opening((rank == 0) | (np.diff(rank * -(-count // _SIDE) // count, prepend=0) > 0))

    def batches(self, size: int) -> list[slice]:
        """The rows in slices of about `size`, which cut no stroke."""
        starts = np.flatnonzero(opens(self.stroke))
        edges = np.r_[starts[opens(starts // max(size, 1))], len(self)].tolist()
        return list(map(slice, edges[:-1], edges[1:]))

    def sample(self, most: int, run: int = 32) -> Ints:
        """About `most` rows, in evenly spread runs."""
        if len(self) <= most:
            return np.arange(len(self))
        starts = np.linspace(0, len(self) - run, most // run).astype(int)
        return (starts[:, None] + np.arange(run)).ravel()

    def smoothed(self, values: Floats, weights: Floats | Mask, reach: int) -> Floats:
        """The weighted mean of the values within `reach` stretches on the same arc; 0 without weight."""
        total, weight = values * weights, np.array(weights, values.dtype)
        sums = total.copy(), weight.copy()
        for lag in range(1, reach + 1):
            same = self.arc[lag:] == self.arc[:-lag]
            for summed, each in zip(sums, (total, weight), strict=True):
                summed[lag:] += each[:-lag] * same
                summed[:-lag] += each[lag:] * same
        return sums[0] / np.maximum(sums[1], 1e-12)


class Cuts(NamedTuple):
    """Row k: stretch `stretch[k]` takes in what lies between the (k, 2) `shares` of segment `segment[k]`."""

    stretch: Ints
    segment: Ints
    shares: Floats


def opens(ascending: Ints) -> Mask:
    """Whether each of some sorted numbers is the first of its value."""
    begins = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=begins[1:])
    return begins


def cut(segments: Floats, size: float, width: Floats | None = None) -> tuple[Stretches, Cuts]:
    """Cut each arc of (m, 2, 2) segments into equal stretches, as near to `size` as they can be."""
    real = np.flatnonzero(lengths(segments) > 0)
    ordered, rows, flipped = canonical(segments[real])
    node = number_points(ordered.reshape(-1, 2))
    strokes = walked(ordered, straight_on(ordered, node, size))
    path, source = strokes.along(ordered), real[rows[strokes.segment]]
    starts_arc = opens(strokes.chain) | (np.bincount(node)[strokes.along(node.reshape(-1, 2))[:, 0]] > 2)

    # All strokes are laid out along one axis, on which the segments start at `reached`.
    length = lengths(path)
    reached = np.r_[0, np.cumsum(length)]
    first = np.flatnonzero(starts_arc)
    last, extent = np.r_[first[1:], len(path)] - 1, totals(np.cumsum(starts_arc) - 1, length)
    count = np.maximum(np.round(extent / size), 1).astype(np.intp)
    arc, shares = equal_parts(count)
    span = reached[first[arc], None] + shares * extent[arc, None]
    low, high = np.clip(np.searchsorted(reached, span, "right").T - 1, first[arc], last[arc])

    stretch, step = ranges(low, high - low + 1)
    on_step = np.clip((span[stretch] - reached[step, None]) / length[step, None], 0, 1)
    points, begins = points_along(path[step], on_step), np.flatnonzero(opens(stretch))
    stretches = Stretches(
        ends=np.stack([points[begins, 0], points[begins + high - low, 1]], axis=1),
        length=(extent / count)[arc],
        width=np.zeros(len(arc)) if width is None else width[source[low]],
        stroke=strokes.chain[low],
        arc=arc,
        at_end=(shares[:, 0] == 0) | (shares[:, 1] == 1),
    )
    backwards = (strokes.backwards != flipped[strokes.segment])[step]
    return stretches, Cuts(stretch, source[step], np.where(backwards[:, None], 1 - on_step, on_step))
