"""A whole map as strokes, from which any of its stretches are cut when they are needed.

All strokes are laid end to end along one *axis*, on which stretch number i lies between i and i + 1. A large
map has tens of millions of stretches, so only its segments are kept.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask, ranges
from ..compute import kernel
from ..relations.continuing import straight_on
from ..segments.chains import walked
from ..segments.geometry import canonical, equal_parts, lengths
from ..segments.paths import number_points
from .stretches import RowGroups, Stretches, opens

_LONGEST = 128  # stretches, after which an arc or a stroke is ended, so that it fits a tile


class AxisSpans(NamedTuple):
    """Parts of the axis: that from `start[k]` up to `stop[k]` belongs to `group[k]`."""

    group: Ints
    start: Floats
    stop: Floats

    @classmethod
    def of(cls, groups: RowGroups) -> "AxisSpans":
        edges = groups.edges.astype(float)
        return cls(np.arange(len(groups.size)), edges[:-1], edges[1:])

    def sums(self, values: Floats | Mask) -> Floats:
        """For each span, the sum of a value for each stretch, times the share of it that lies there."""
        sums = np.zeros(len(self.start))
        _integrate(self.start, self.stop, np.asarray(values, np.float32), sums)
        return sums


@kernel
def _integrate(start: Floats, stop: Floats, values: Floats, sums: Floats) -> None:
    for k in range(len(sums)):
        for row in range(int(start[k]), int(np.ceil(stop[k]))):
            sums[k] += (min(stop[k], row + 1) - max(start[k], row)) * values[row]


@dataclass(frozen=True, eq=False)
class Strokes:
    """The steps of `path` (m, 2, 2) in walking order, which lie on the axis between their two `marks`.

    Each is the map's `segment` of that number, perhaps `backwards`, and has its `width`. `arcs` and `strokes`
    group the stretches, and `length` is that of each arc's stretches.
    """

    path: Floats
    marks: Floats
    segment: Ints
    backwards: Mask
    width: Floats
    arcs: RowGroups
    strokes: RowGroups
    length: Floats

    def __len__(self) -> int:
        return int(self.arcs.edges[-1])

    def __getitem__(self, rows: Ints) -> Stretches:
        """The stretches of ascending `rows`. Strokes and arcs end where rows are left out."""
        count, layout = len(rows), (self.marks, self.arcs.edges, self.strokes.edges)
        (length, width), (stroke, arc) = np.empty((2, count)), np.empty((2, count), np.intp)
        columns: tuple = np.empty((count, 2, 2)), length, width, stroke, arc, np.empty(count, bool)
        _cut(np.asarray(rows, np.intp), self.path, self.width, self.length, *layout, *columns)
        return Stretches(*columns)

    def on_segments(self, start: Floats | Ints, stop: Floats | Ints) -> tuple[Ints, Ints, Floats]:
        """Parts of the axis in pieces: each one's part, its segment, and the (k, 2) shares of that."""
        first = np.searchsorted(self.marks, start, "right") - 1
        part, step = ranges(first, np.searchsorted(self.marks, stop) - first)
        low, high, backwards = self.marks[step], self.marks[step + 1], self.backwards[step]
        shares = (
            np.abs(np.clip((each[part] - low) / (high - low), 0, 1) - backwards) for each in (start, stop)
        )
        real = high > low
        return part[real], self.segment[step[real]], np.column_stack(list(shares))[real]

    def on_axis(self, segment: Ints, shares: Floats, group: Ints) -> AxisSpans:
        """The reverse, for parts of segments that belong to groups."""
        step = self._step[segment]
        low, high, backwards = self.marks[step], self.marks[step + 1], self.backwards[step]
        one, other = (np.minimum(low + np.abs(each - backwards) * (high - low), high) for each in shares.T)
        return AxisSpans(group, np.minimum(one, other), np.maximum(one, other))

    @cached_property
    def _step(self) -> Ints:
        step = np.empty(len(self.segment), np.int32)
        step[self.segment] = np.arange(len(step))
        return step

    def rows_of(self, strokes: Ints) -> Ints:
        """The rows of the stretches of some strokes."""
        return ranges(self.strokes.first[strokes], self.strokes.size[strokes])[1]

    def holding(self, rows: Ints) -> Ints:
        """The strokes that hold any of some ascending rows."""
        stroke = np.searchsorted(self.strokes.edges, rows, "right") - 1
        return stroke[opens(stroke)]


def runs_from(starts: Ints, size: int, run: int, count: int) -> Ints:
    """About `size` of `count` rows, in runs that begin at evenly spread ones of the ascending `starts`."""
    chosen = starts[np.linspace(0, len(starts) - 1, size // run).astype(int)]
    return ranges(chosen, np.minimum(chosen + run, np.append(chosen[1:], count)) - chosen)[1]


def strokes_of(segments: Floats, size: float, width: Floats | None = None) -> Strokes:
    """The strokes of (m, 2, 2) segments. Each arc has equal stretches, as near to `size` as they can be."""
    real = lengths(segments) > 0
    ordered, rows, flipped = canonical(segments if real.all() else segments[real])
    node = number_points(ordered.reshape(-1, 2))
    chains = walked(ordered, straight_on(ordered, node, size))
    path, entered = chains.along(ordered), node[2 * chains.segment + chains.backwards]
    steps = RowGroups.opening(opens(chains.chain) | (np.bincount(node)[entered] > 2))

    reached = np.append(0, np.cumsum(lengths(path)))
    extent = np.diff(reached[steps.edges])
    count = np.maximum(np.round(extent / size), 1).astype(np.intp)
    arcs, arc = RowGroups(np.append(0, np.cumsum(count))), steps.number
    marks = arcs.first[arc] + (reached[:-1] - reached[steps.first][arc]) * (count / extent)[arc]

    # A long arc is cut into equal parts, and a long chain at its junctions.
    part, shares = equal_parts(-(-count // _LONGEST))
    first = arcs.first[part] + (shares[:, 0] * count[part]).astype(np.intp)
    of_chain = RowGroups.opening(opens(chains.chain[steps.first][part]))
    lap = (first - first[of_chain.first][of_chain.number]) // _LONGEST
    # Segments without length lie at the end of the axis.
    segment = np.append(np.flatnonzero(real)[rows[chains.segment]], np.flatnonzero(~real))
    return Strokes(
        path=path,
        marks=np.append(marks, np.full(len(segments) - len(path) + 1, arcs.edges[-1])),
        segment=segment,
        backwards=np.append(chains.backwards != flipped[chains.segment], real[~real]),
        width=np.zeros(len(segment)) if width is None else width[segment],
        arcs=RowGroups(np.append(first, arcs.edges[-1])),
        strokes=RowGroups(np.append(first[opens(of_chain.number) | opens(lap)], arcs.edges[-1])),
        length=(extent / count)[part],
    )


@kernel
def _cut(
    rows: Ints,
    path: Floats,
    widths: Floats,
    arc_lengths: Floats,
    marks: Floats,
    arcs: Ints,
    strokes: Ints,
    ends: Floats,
    length: Floats,
    width: Floats,
    stroke: Ints,
    arc: Ints,
    at_end: Mask,
) -> None:
    step = its_arc = its_stroke = 0
    stroke_number = arc_number = -1
    for k, row in enumerate(rows):
        step, its_arc = _last_before(marks, row, step), _last_before(arcs, row, its_arc)
        its_stroke, skips = _last_before(strokes, row, its_stroke), k == 0 or row > rows[k - 1] + 1
        stroke_number += skips or row == strokes[its_stroke]
        arc_number += skips or row == arcs[its_arc]
        length[k], width[k], stroke[k], arc[k] = arc_lengths[its_arc], widths[step], stroke_number, arc_number
        at_end[k] = row == arcs[its_arc] or row + 1 == arcs[its_arc + 1]
        for end in range(2):
            while marks[step + 1] < row + end:
                step += 1
            share = (row + end - marks[step]) / (marks[step + 1] - marks[step])
            for axis in range(2):
                ends[k, end, axis] = path[step, 0, axis] + share * (path[step, 1, axis] - path[step, 0, axis])


@kernel
def _last_before(ascending: np.ndarray, value: int, low: int) -> int:
    """The last place from `low` on that holds no more than the value, by a galloping search."""
    stride = 1
    while ascending[low + 1] <= value:
        if low + stride < len(ascending) and ascending[low + stride] <= value:
            low, stride = low + stride, 2 * stride
        else:
            stride = max(stride // 2, 1)
    return low
