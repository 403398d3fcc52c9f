"""A spatial index of segments that kernels can query."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel
from .geometry import bounds, lengths, typical_length

_CELLS_FOR_A_SEGMENT = 8  # at the most, which bounds the memory of a sparse map


class SegmentGrid(NamedTuple):
    """Square cells, numbered row by row; cell c is crossed by `members[first[c] : first[c + 1]]`."""

    segments: Floats
    low: Floats
    side: float
    columns: int
    rows: int
    first: Ints
    members: Ints


def grid_of(segments: Floats) -> SegmentGrid:
    """Index segments in cells of about their own length."""
    low, high = bounds(segments)
    size, cells = high - low, _CELLS_FOR_A_SEGMENT * len(segments) + 4096
    finest = max(np.sqrt(size.prod() / cells), size.max() / cells, lengths(segments).mean() / 4)
    side = float(max(min(typical_length(segments), np.sqrt(2 * size.prod() / len(segments))), finest)) or 1.0
    columns, rows = (int(extent / side) + 1 for extent in size)
    empty = SegmentGrid(segments, low, side, columns, rows, np.zeros(columns * rows + 2, np.int64), _NOBODY)
    _enter(empty)
    np.cumsum(empty.first, out=empty.first)
    grid = empty._replace(members=np.empty(empty.first[-1], np.int32))
    _enter(grid)
    return grid._replace(first=grid.first[:-1])


_NOBODY = np.empty(0, np.int32)


def crowding(grid: SegmentGrid) -> float:
    """How many segments share a cell with a typical one."""
    count = np.diff(grid.first).astype(float)
    return float((count**2).sum() / count.sum())


@inlined
def _rows_near(grid: SegmentGrid, ends: Floats, margin: float) -> range:
    top, bottom = min(ends[0, 1], ends[1, 1]) - margin, max(ends[0, 1], ends[1, 1]) + margin
    return _span(top - grid.low[1], bottom - grid.low[1], grid.side, grid.rows)


@inlined
def _columns_near(grid: SegmentGrid, ends: Floats, margin: float, row: int) -> range:
    """The cells of one row that come within `margin` of a segment."""
    enters, leaves, rise = ends[0, 0], ends[1, 0], ends[1, 1] - ends[0, 1]
    if rise != 0:
        top = grid.low[1] + row * grid.side - ends[0, 1]
        enters = ends[0, 0] + (ends[1, 0] - ends[0, 0]) * min(max((top - margin) / rise, 0.0), 1.0)
        leaves = ends[0, 0] + (ends[1, 0] - ends[0, 0]) * min(
            max((top + grid.side + margin) / rise, 0.0), 1.0
        )
    left, right = min(enters, leaves) - margin, max(enters, leaves) + margin
    return _span(left - grid.low[0], right - grid.low[0], grid.side, grid.columns)


@inlined
def _span(low: float, high: float, side: float, count: int) -> range:
    return range(int(min(max(low / side, 0.0), count)), int(min(max(high / side + 1, 0.0), count)))


@kernel
def _enter(grid: SegmentGrid) -> None:
    """Count each cell's segments if there is no room for members yet, else list them."""
    for k in range(len(grid.segments)):
        for row in _rows_near(grid, grid.segments[k], 0.0):
            for column in _columns_near(grid, grid.segments[k], 0.0, row):
                cell = row * grid.columns + column
                if len(grid.members):
                    grid.members[grid.first[cell + 1]] = k
                    grid.first[cell + 1] += 1
                else:
                    grid.first[cell + 2] += 1


@inlined
def near(grid: SegmentGrid, ends: Floats, margin: float, visitor: int, visited: Ints, found: Ints) -> int:
    """List in `found` every segment within `margin` of `ends`, and some further off; return how many.

    `visited` and `found` are int32 scratch arrays with an item for each segment. `visited` starts as
    zeros, and each call needs a `visitor` number of its own, above zero.
    """
    count = 0
    for row in _rows_near(grid, ends, margin):
        columns = _columns_near(grid, ends, margin, row)
        cell = row * grid.columns
        for entry in range(grid.first[cell + columns.start], grid.first[cell + columns.stop]):
            member = grid.members[entry]
            if visited[member] != visitor:
                visited[member] = visitor
                found[count] = member
                count += 1
    return count


def scratch(grid: SegmentGrid) -> tuple[Ints, Ints]:
    """The `visited` and `found` arrays for `near`."""
    return np.zeros(len(grid.segments), np.int32), np.empty(len(grid.segments), np.int32)
