"""A bent starting warp, for relief that no single shift fits: votes by block, joined into a field."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints, bounds, ranges
from ...engine.assignment import run_starts
from ...pose.field import shift_field
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import divided, middles
from ...segments.grid import SegmentGrid
from ...segments.votes import Ballot, vote
from ..types import Region, Search
from .fit import FIELDS_IN_A_BEND
from .scene import Scene
from .tolerance import vote_cell

_RADIUS = 32  # cells
_CONFIDENT = 0.7
_FEWEST_BLOCKS = 4
_MOST_BLOCKS = 4_000_000


class Level(NamedTuple):
    fields: float  # on the side of a block
    step: float  # cells by which the shifts of neighbouring blocks differ


# Large blocks hear a faint signal; small ones follow steep ground.
COARSE, FINE = Level(5.0, 2.0), Level(1.5, 3.5)


def block_ballot(scene: Scene, search: Search, base: Warp) -> Ballot:
    """The shifts, beyond `base`, for which a block can vote."""
    return Ballot(vote_cell(scene, search, base), _RADIUS)


def voted_warp(
    scene: Scene, base: Warp, ballot: Ballot, level: Level, settled: Region | None = None
) -> Warp | None:
    """`base` corrected by the votes of blocks; None if too few agree. It stays where it is `settled`."""
    side = level.fields * scene.spacing
    blocks = _Blocks.of(divided(base(scene.data), side)[0], side)
    if blocks is None:
        return None
    centres, occupied = blocks.centres(), np.diff(blocks.first) > 0
    wanted = occupied & ~settled.contains(centres) if settled else occupied
    field = shift_field(
        partial(blocks.surfaces, scene.grid, ballot), blocks.shape, level.step, wanted.reshape(blocks.shape)
    )
    confidence = field.confidence.ravel()
    sure = occupied & ((confidence > _CONFIDENT) & (field.support.ravel() > 0) | (confidence == 0))
    if sure.sum() < _FEWEST_BLOCKS or not wanted.any():
        return None
    sources, targets = (
        base.inverse(centres[sure]),
        centres[sure] + field.shift.reshape(-1, 2)[sure] * ballot.cell,
    )
    offsets = Offsets.of_points(sources, targets, np.full(len(sources), 4 / ballot.cell**2))
    amplitude = (targets - Warp(base.matrix)(sources)).std(axis=0).mean() + ballot.cell / 4
    length = min(side, FIELDS_IN_A_BEND * scene.spacing)
    return fit_warp(offsets, base, Stiffness(Stiffness.like(base, 0.0).pose, amplitude, length / base.scale))


@dataclass(frozen=True, eq=False)
class _Blocks:
    """Segments sorted into blocks, row by row: block b has `segments[first[b] : first[b + 1]]`."""

    segments: Floats
    first: Ints
    shape: tuple[int, int]

    @classmethod
    def of(cls, segments: Floats, side: float) -> "_Blocks | None":
        """Blocks of about `side`; None if they would be too few to tell a bend, or too many."""
        places = middles(segments)
        low, high = bounds(places)
        columns, rows = (max(round(extent / side), 1) for extent in high - low)
        if not _FEWEST_BLOCKS <= rows * columns <= _MOST_BLOCKS:
            return None
        column, row = ((places - low) / (high - low + side * 1e-6) * [columns, rows]).astype(np.int64).T
        block = row * columns + column
        return cls(
            segments[np.argsort(block, kind="stable")], run_starts(block, rows * columns), (rows, columns)
        )

    def centres(self) -> Floats:
        """The mean place of each block's segments."""
        count = np.diff(self.first)
        block = np.repeat(np.arange(len(count)), count)
        sums = [np.bincount(block, x, len(count)) for x in middles(self.segments).T]
        return np.column_stack(sums) / np.maximum(count, 1)[:, None]

    def surfaces(self, grid: SegmentGrid, ballot: Ballot, down: slice, across: slice) -> Floats:
        blocks = np.arange(down.start, down.stop)[:, None] * self.shape[1] + np.arange(
            across.start, across.stop
        )
        starts = self.first[blocks.ravel()]
        block, voter = ranges(starts, self.first[blocks.ravel() + 1] - starts)
        return vote(self.segments[voter], block, blocks.size, grid, ballot).reshape(
            *blocks.shape, ballot.size, -1
        )
