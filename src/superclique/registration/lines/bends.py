"""A bent starting warp, for relief that no single shift fits: votes by block, joined into a field."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, bounds, ranges, totals
from ...engine.assignment import run_starts
from ...pose.blocks import Blocks
from ...pose.field import shift_field
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import divided, middles
from ...segments.votes import Ballot, vote
from ..types import Search
from .fit import FIELDS_IN_A_BEND
from .scene import SegmentSets
from .tolerance import vote_cell

# Judgements, unless a source is given.
_RADIUS = 32  # cells
_CONFIDENT = 0.7  # the belief in a block's shift, from which it counts
_FEWEST_BLOCKS = 4  # that can tell a bend


class BlockScale(NamedTuple):
    fields: float  # on the side of a block
    step: float  # cells by which the shifts of neighbouring blocks differ


# Judgements. Large blocks hear a faint signal; small ones follow steep ground.
COARSE, FINE = BlockScale(5.0, 2.0), BlockScale(1.5, 3.5)


def block_ballot(scene: SegmentSets, search: Search, base: Warp) -> Ballot:
    """The shifts, beyond `base`, for which a block can vote."""
    return Ballot(vote_cell(scene, search, base), _RADIUS)


def voted_warp(scene: SegmentSets, base: Warp, ballot: Ballot, level: BlockScale) -> Warp | None:
    """`base` corrected by the votes of blocks; None if too few agree."""
    side = level.fields * scene.spacing
    voters = divided(base(scene.data), side)[0]
    places = middles(voters)
    blocks = Blocks.over(*bounds(places), side)
    if len(blocks) < _FEWEST_BLOCKS:
        return None
    number, count = blocks.number(places), blocks.totals(places).ravel()
    centres = (
        np.column_stack([totals(number, each, len(blocks)) for each in places.T])
        / np.maximum(count, 1)[:, None]
    )
    order, first, occupied = np.argsort(number, kind="stable"), run_starts(number, len(blocks)), count > 0

    def surfaces(rows: slice, columns: slice) -> Floats:
        some = np.ravel_multi_index(tuple(np.mgrid[rows, columns]), blocks.shape)
        block, voter = ranges(first[some.ravel()], first[some.ravel() + 1] - first[some.ravel()])
        return vote(voters[order[voter]], block, some.size, scene.grid, ballot).reshape(
            *some.shape, ballot.size, -1
        )

    field = shift_field(surfaces, blocks.shape, level.step)
    sure = occupied & (field.confidence.ravel() > _CONFIDENT) & (field.support.ravel() > 0)
    if sure.sum() < _FEWEST_BLOCKS:
        return None
    sources = base.inverse(centres[sure])
    targets = centres[sure] + field.shift.reshape(-1, 2)[sure] * ballot.cell
    offsets = Offsets.of_points(sources, targets, np.full(len(sources), 4 / ballot.cell**2))
    amplitude = (targets - Warp(base.matrix)(sources)).std(axis=0).mean() + ballot.cell / 4
    length = min(side, FIELDS_IN_A_BEND * scene.spacing)
    return fit_warp(offsets, base, Stiffness(Stiffness.like(base, 0.0).pose, amplitude, length / base.scale))
