"""A bent starting warp, for relief that no single shift fits: votes by block, joined into a field."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...pose.field import shift_field
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import bounds, divided, middles
from ...segments.grid import SegmentGrid
from ...segments.votes import Ballot, vote
from ..registration import Search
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


def voted_warp(scene: Scene, grid: SegmentGrid, base: Warp, ballot: Ballot, level: Level) -> Warp | None:
    """`base` corrected by the votes of blocks for the map in `grid`; None if too few agree."""
    side = level.fields * scene.spacing
    parts, _ = divided(base(scene.data), side)
    low, high = bounds(middles(parts))
    columns, rows = np.maximum(np.round((high - low) / side), 1).astype(int)
    if not _FEWEST_BLOCKS <= rows * columns <= _MOST_BLOCKS:
        return None
    place = ((middles(parts) - low) / (high - low + side * 1e-6) * [columns, rows]).astype(np.int64)
    block = place[:, 1] * columns + place[:, 0]
    order = np.argsort(block, kind="stable")
    parts, place, count = parts[order], place[order], np.bincount(block, minlength=rows * columns)
    first = np.concatenate([[0], np.cumsum(count)])

    def surfaces(down: slice, across: slice) -> Floats:
        starts = np.arange(down.start, down.stop) * columns
        voters = np.concatenate([np.arange(first[s + across.start], first[s + across.stop]) for s in starts])
        shape = down.stop - down.start, across.stop - across.start
        local = (place[voters, 1] - down.start) * shape[1] + place[voters, 0] - across.start
        return vote(parts[voters], local, shape[0] * shape[1], grid, ballot).reshape(*shape, ballot.size, -1)

    field = shift_field(surfaces, (rows, columns), level.step)
    sure = (field.confidence.ravel() > _CONFIDENT) & (field.support.ravel() > 0) & (count > 0)
    if sure.sum() < _FEWEST_BLOCKS:
        return None
    centres = np.column_stack([np.bincount(block[order], x, len(count))[sure] for x in middles(parts).T])
    centres /= count[sure, None]
    sources, targets = base.inverse(centres), centres + field.shift.reshape(-1, 2)[sure] * ballot.cell
    offsets = Offsets.of_points(sources, targets, np.full(len(centres), 4 / ballot.cell**2))
    amplitude = (targets - Warp(base.matrix)(sources)).std(axis=0).mean() + ballot.cell / 4
    pose = "shift" if (base.linear == np.eye(2)).all() else "affine"
    return fit_warp(offsets, base, Stiffness(pose, amplitude, side / base.scale))
