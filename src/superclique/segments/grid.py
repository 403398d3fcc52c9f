"""A spatial index of segments that kernels can query."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, bounds
from ..compute import inlined
from .geometry import lengths, typical_length

MOST_CROWDED = 2000  # segments in one cell of about their own length: a limit on time

# Judgements of time against memory, none of which changes what is found.
_ENTRIES_FOR_A_SEGMENT, _FEW_ENTRIES = 4, 1 << 14  # long lines enter many cells, which bounds their side
_SLOTS_FOR_A_SEGMENT = 8  # at the most, which bounds the memory of a sparse map
_WIDEST = 2.0  # typical lengths on the side of a cell
_MOST_CELLS_ON_A_SIDE = 2**24  # so that their numbers stay exact
_NOBODY = np.empty(0, np.int32)


class SegmentGrid(NamedTuple):
    """Square cells over the box from `low` to `high`, numbered row by row.

    Cell c has the slot s = c % (len(first) - 1). Its segments are among `members[first[s] : first[s + 1]]`.
    Cells share slots only where the box is mostly empty.
    """

    segments: Floats
    low: Floats
    high: Floats
    side: float
    columns: int
    rows: int
    first: Ints
    members: Ints


def grid_of(segments: Floats, side: float | None = None) -> SegmentGrid:
    """Index segments in cells of a `side`: by default about their length, or less if they are dense."""
    low, high = bounds(segments)
    size, slots = high - low, _SLOTS_FOR_A_SEGMENT * len(segments) + 4099
    if side is None:
        length = typical_length(segments)
        sparse, dense = np.sqrt(size.prod() / slots), np.sqrt(2 * size.prod() / len(segments))
        # A box that is mostly empty says nothing of the density.
        side = length if sparse > _WIDEST * length else np.clip(length, sparse, dense)
    finest = lengths(segments).sum() / max(_ENTRIES_FOR_A_SEGMENT * len(segments), _FEW_ENTRIES)
    side = float(max(side, finest, size.max() / _MOST_CELLS_ON_A_SIDE)) or 1.0
    columns, rows = (int(extent / side) + 1 for extent in size)
    first = np.zeros(min(columns * rows, slots) + 2, np.int64)
    _enter(SegmentGrid(segments, low, high, side, columns, rows, first, _NOBODY))
    np.cumsum(first, out=first)
    grid = SegmentGrid(segments, low, high, side, columns, rows, first, np.empty(first[-1], np.int32))
    _enter(grid)
    return grid._replace(first=first[:-1])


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


@inlined
def _enter(grid: SegmentGrid) -> None:
    """Count each cell's segments if there is no room for members yet, else list them."""
    for k in range(len(grid.segments)):
        for row in _rows_near(grid, grid.segments[k], 0.0):
            for column in _columns_near(grid, grid.segments[k], 0.0, row):
                slot = (row * grid.columns + column) % (len(grid.first) - 2)
                if len(grid.members):
                    grid.members[grid.first[slot + 1]] = k
                    grid.first[slot + 1] += 1
                else:
                    grid.first[slot + 2] += 1


@inlined
def near(grid: SegmentGrid, ends: Floats, margin: float, visitor: int, visited: Ints, found: Ints) -> int:
    """List in `found` every segment within `margin` of `ends`, and some further off; return how many.

    `visited` and `found` are int32 scratch arrays with an item for each segment. `visited` starts as
    zeros, and each call needs a `visitor` number of its own, above zero.
    """
    count, slots, entries = 0, len(grid.first) - 1, len(grid.members)
    for row in _rows_near(grid, ends, margin):
        columns = _columns_near(grid, ends, margin, row)
        start = (row * grid.columns + columns.start) % slots
        stop = start + min(len(columns), slots)
        last = grid.first[stop] if stop <= slots else entries + grid.first[stop - slots]
        for entry in range(grid.first[start], last):
            member = grid.members[entry if entry < entries else entry - entries]
            if visited[member] != visitor:
                visited[member] = visitor
                found[count] = member
                count += 1
    return count


def scratch(grid: SegmentGrid) -> tuple[Ints, Ints]:
    """The `visited` and `found` arrays for `near`."""
    return np.zeros(len(grid.segments), np.int32), np.empty(len(grid.segments), np.int32)
