"""Runs: the ways in which a data segment can lie along the map.

Lines break differently on the two sides. So a segment is cut into *pieces* where it passes a map
vertex, each along one map segment, and the pieces that continue one another form a *run*.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import in_chunks, inlined, kernel
from .grid import SegmentGrid, near, scratch

# Judgements, unless a source is given.
_CHUNK = 8192  # segments for a thread
_STEEPEST = 0.6  # tangent of the widest angle between a piece and its map segment
_MOST_PIECES = 512  # for one data segment

# Columns, by definition. A piece: its map segment, and at each end the share of the data segment and of
# the map segment that lies before it, and how far the map lies to the left; then the map's line.
_MODEL, _ON_DATA, _ON_MODEL, _OFFSET, _NORMAL, _TARGET, _PIECE_WIDTH = 0, 1, 3, 5, 7, 9, 10
# A run: see the properties of `Runs`.
_DATA, _COUNT, _MAIN, _COVER, _ACROSS, _RUN_WIDTH = 0, 1, 2, 3, 5, 7


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece k of `run[k]` lies along `model[k]`, between the (k, 2) shares of each side's length."""

    run: Ints
    model: Ints
    on_data: Floats
    on_model: Floats
    offset: Floats  # (k, 2) how far the map lies to the left of its ends
    normal: Floats  # (k, 2) the map's left-hand unit normal
    target: Floats  # normal . p for any point p of the map's line


@dataclass(frozen=True, eq=False)
class Runs:
    """A table of runs, in the order of their data segments. Lengths are in the map's units."""

    table: Floats
    piece_table: Floats

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def data(self) -> Ints:
        return self.table[:, _DATA].astype(np.int64)

    @cached_property
    def model(self) -> Ints:
        """The map segment under the longest piece."""
        return self.table[:, _MAIN].astype(np.int64)

    @cached_property
    def count(self) -> Ints:
        """The number of pieces."""
        return self.table[:, _COUNT].astype(np.int64)

    @cached_property
    def first(self) -> Ints:
        """The index of the first piece."""
        return np.cumsum(self.count) - self.count

    @cached_property
    def pieces(self) -> Pieces:
        table, run = self.piece_table, np.repeat(np.arange(len(self)), self.count)
        on_data, on_model, offset, normal = (
            table[:, k : k + 2] for k in (_ON_DATA, _ON_MODEL, _OFFSET, _NORMAL)
        )
        return Pieces(
            run, table[:, _MODEL].astype(np.int64), on_data, on_model, offset, normal, table[:, _TARGET]
        )

    def __getitem__(self, chosen: Mask) -> "Runs":
        return Runs(self.table.compress(chosen, 0), self.piece_table.compress(chosen.repeat(self.count), 0))

    @property
    def cover(self) -> Floats:
        """(n, 2): the share of the data segment, and of the map segments, that the pieces take up."""
        return self.table[:, _COVER : _COVER + 2]

    @property
    def across(self) -> Floats:
        """(n, 2): how far the map lies to the left where the run begins and ends."""
        return self.table[:, _ACROSS : _ACROSS + 2]


def find_runs(moved: Floats, grid: SegmentGrid, gate: float) -> Runs:
    """The runs of segments that are already in the map's frame, where the map is within `gate` of them."""

    def search(start: int, stop: int) -> list[tuple[Floats, Floats]]:
        visited, found = scratch(grid)
        tables: list[tuple[Floats, Floats]] = []
        while not tables or start < stop:
            room = stop - start + 2 * _MOST_PIECES
            runs, pieces = np.empty((room, _RUN_WIDTH)), np.empty((room, _PIECE_WIDTH))
            start, run_count, piece_count = _search(
                start, stop, moved, grid, gate, visited, found, runs, pieces
            )
            tables.append((runs[:run_count], pieces[:piece_count]))
        return tables

    moved, gate = np.ascontiguousarray(moved, float), float(gate)
    tables = [table for chunk in in_chunks(search, len(moved), _CHUNK) for table in chunk]
    return Runs(*map(np.concatenate, zip(*tables, strict=True)))


@kernel
def _search(
    start: int,
    stop: int,
    moved: Floats,
    grid: SegmentGrid,
    gate: float,
    visited: Ints,
    found: Ints,
    runs: Floats,
    pieces: Floats,
) -> tuple[int, int, int]:
    """Fill the tables; return the segment at which they were full, and how many rows each has."""
    loose = np.empty((_MOST_PIECES, _PIECE_WIDTH))
    follower, led = np.empty(_MOST_PIECES, np.int64), np.empty(_MOST_PIECES, np.bool_)
    run_count = piece_count = 0
    for i in range(start, stop):
        if piece_count + 2 * _MOST_PIECES > len(pieces):
            return i, run_count, piece_count
        nearby = near(grid, moved[i], gate, i + 1, visited, found)
        count = _cut(moved[i], grid.segments, found[:nearby], gate, loose)
        _link(loose[:count], _length(moved[i]), gate, follower, led)
        limit = piece_count + _MOST_PIECES
        for head in range(count):
            if not led[head] and piece_count < limit:
                first, piece = piece_count, head
                while piece >= 0:
                    for column in range(_PIECE_WIDTH):
                        pieces[piece_count, column] = loose[piece, column]
                    piece, piece_count = follower[piece], piece_count + 1
                runs[run_count, _DATA] = i
                _describe(pieces[first:piece_count], grid.segments, runs[run_count])
                run_count += 1
    return stop, run_count, piece_count


@inlined
def _cut(ends: Floats, model: Floats, nearby: Ints, gate: float, loose: Floats) -> int:
    """List the pieces of one data segment in `loose`; return how many."""
    ux, uy = ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
    length = np.sqrt(ux * ux + uy * uy)
    ux, uy, count = ux / length, uy / length, 0
    for j in nearby:
        # The map segment in the data segment's frame: from (x, y), by `run` along it and `rise` across.
        px, py = model[j, 0, 0] - ends[0, 0], model[j, 0, 1] - ends[0, 1]
        qx, qy = model[j, 1, 0] - model[j, 0, 0], model[j, 1, 1] - model[j, 0, 1]
        run, rise = qx * ux + qy * uy, qy * ux - qx * uy
        if not abs(rise) < _STEEPEST * abs(run):
            continue
        x, y = px * ux + py * uy, py * ux - px * uy
        low, high = max(min(x, x + run), 0.0), min(max(x, x + run), length)
        shorter = min(length, abs(run))
        if high - low < max(min(gate, shorter) / 2, shorter / 16):  # a mere overshoot at a junction
            continue
        enters, leaves = (low - x) / run, (high - x) / run
        if abs(y + rise * (enters + leaves) / 2) > gate or abs(rise * (leaves - enters)) > 2 * gate:
            continue
        piece = loose[count]
        piece[_MODEL], piece[_ON_DATA], piece[_ON_DATA + 1] = j, low / length, high / length
        piece[_ON_MODEL], piece[_ON_MODEL + 1] = enters, leaves
        piece[_OFFSET], piece[_OFFSET + 1] = y + rise * enters, y + rise * leaves
        span = np.copysign(np.sqrt(qx * qx + qy * qy), run)
        piece[_NORMAL], piece[_NORMAL + 1] = -qy / span, qx / span
        piece[_TARGET] = (qx * model[j, 0, 1] - qy * model[j, 0, 0]) / span
        count += 1
        if count == _MOST_PIECES:
            break
    return count


@inlined
def _link(loose: Floats, length: float, gate: float, follower: Ints, led: Mask) -> None:
    """Give each piece the one that best continues it, if any."""
    for a in range(len(loose)):
        follower[a], led[a] = -1, False
    for a in range(len(loose)):
        least = np.inf
        for b in range(len(loose)):
            gap = (loose[b, _ON_DATA] - loose[a, _ON_DATA + 1]) * length
            jump = abs(loose[b, _OFFSET] - loose[a, _OFFSET + 1])
            onward = 2 * loose[b, _ON_DATA] > loose[a, _ON_DATA] + loose[a, _ON_DATA + 1]
            if onward and gap > -gate / 4 and jump < gate / 4 + gap / 4:
                cost = jump + abs(gap) / 2 + abs(loose[b, _OFFSET + 1] - loose[a, _OFFSET]) / 64
                if cost < least:
                    least, follower[a] = cost, b
        if follower[a] >= 0:
            led[follower[a]] = True


@inlined
def _describe(pieces: Floats, model: Floats, run: Floats) -> None:
    """Fill in a row of the table of runs from the run's pieces."""
    on_data = on_model = span = longest = 0.0
    for piece in pieces:
        length = _length(model[int(piece[_MODEL])])
        share = piece[_ON_DATA + 1] - piece[_ON_DATA]
        on_data, span = on_data + share, span + length
        on_model += abs(piece[_ON_MODEL + 1] - piece[_ON_MODEL]) * length
        if share > longest:
            longest, run[_MAIN] = share, piece[_MODEL]
    run[_COUNT], run[_ACROSS], run[_ACROSS + 1] = len(pieces), pieces[0, _OFFSET], pieces[-1, _OFFSET + 1]
    run[_COVER], run[_COVER + 1] = min(on_data, 1.0), on_model / span


@inlined
def _length(ends: Floats) -> float:
    return np.sqrt((ends[1, 0] - ends[0, 0]) ** 2 + (ends[1, 1] - ends[0, 1]) ** 2)
