"""One side of a match as an attributed relational graph: its segments, how they meet, and their groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..relations.groups import Groups, cuts, joins, merges, singles
from ..relations.junctions import Junctions, find_junctions
from ..segments.grid import SegmentGrid, grid_of

# Ends are extended by this share of their length to find what they meet. Chosen on simulated scenes,
# where more gave false junctions to the clutter.
SHORTFALL = 0.1


@dataclass(frozen=True, eq=False)
class Lines:
    """Segments in the map's work coordinates, each with a small code for its `kind`: a class, or -1."""

    segments: Floats
    kind: Ints

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, rows: Ints | Mask) -> "Lines":
        return Lines(self.segments[rows], self.kind[rows])

    @cached_property
    def boxes(self) -> Floats:
        """(4, n): the least x and y of each segment, and the greatest."""
        start, end = self.segments.transpose(1, 2, 0)
        return np.concatenate([np.minimum(start, end, order="C"), np.maximum(start, end, order="C")])


@dataclass(frozen=True, eq=False)
class LineGraph:
    """The nodes are `groups` of the lines, and they are related through `junctions`.

    `meets` (groups, 2) is whether each end touches another line, and `doubled` the share of the lines that
    run in twos.
    """

    lines: Lines
    junctions: Junctions
    groups: Groups
    meets: Mask
    doubled: float

    @property
    def segments(self) -> Floats:
        return self.groups.lines.segments

    @cached_property
    def kind(self) -> Ints:
        return self.lines.kind[self.groups.lines.first_feature(np.arange(len(self.groups)))]

    @cached_property
    def grid(self) -> SegmentGrid:
        return grid_of(self.segments)


def data_graph(lines: Lines, touch: float, widest: float, regroup: bool) -> LineGraph:
    """Ends meet within `touch`, and lines up to `widest` apart may be merged; either may be 0 for never."""
    segments = lines.segments
    junctions = find_junctions(segments, touch, shortfall=SHORTFALL) if touch else Junctions.apart(segments)
    regrouped = [cuts(segments, junctions), joins(segments, junctions, touch)] if touch and regroup else []
    return _graph(lines, junctions, regrouped, touch, widest * regroup)


def map_graph(lines: Lines, touch: float, widest: float) -> LineGraph:
    """The same for the map, which routes join and fragments cut as they need."""
    junctions = find_junctions(lines.segments, touch) if touch else Junctions.apart(lines.segments)
    return _graph(lines, junctions, [], touch, widest)


def _graph(
    lines: Lines, junctions: Junctions, regrouped: list[Groups], touch: float, widest: float
) -> LineGraph:
    offered, doubled = [singles(lines.segments, junctions), *regrouped], 0.0
    if widest:
        merged, doubled = merges(lines.segments, widest)
        offered.append(merged)
    groups = Groups.together(offered)
    meets = np.zeros((len(groups), 2), bool)
    if touch:
        apart = np.linalg.norm(groups.lines.segments - junctions.xy[groups.ends], axis=2)
        meets = (groups.ends >= 0) & (junctions.degree[groups.ends] > 1) & (apart <= touch)
    return LineGraph(lines, junctions, groups, meets, doubled)
