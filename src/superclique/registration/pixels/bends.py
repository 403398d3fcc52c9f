"""The stiffness of an image's warp. It is chosen on held-out blocks, whose size sets the shortest bends."""

import numpy as np

from ...pose.blocks import Blocks
from ...pose.fit import Stiffness
from ...pose.offsets import Offsets
from ...pose.stiffness import choose_stiffness
from ...pose.variogram import shared_by_lines
from ...pose.warp import Warp
from .job import ImageJob
from .location import LEAST_SCATTER, LineLocations
from .sample import ProfileSample

# The side of a block, over the usual one: for short bends, and for hedges of differing heights. Measured on
# simulated scenes: without the first, bends of 60 pixels left 1.8 times the error; without the second, 1 m
# images twice the error.
_NARROW, _WIDE = 0.5, 2.5
_SURELY_SHORT = 5.0  # standard errors. Simulated rough maps reached 3.2, and hills and short bends over 10.
# Judgements.
_FEWEST_ACROSS = 4  # blocks
_SURE = 3.0  # standard errors of a misfit that different lines share
_MUCH_SHARED = 0.25  # of the lines' scatter


def stiffness_for(
    job: ImageJob,
    sample: ProfileSample,
    locations: LineLocations,
    offsets: Offsets,
    warp: Warp,
    fitted: Stiffness,
) -> Stiffness:
    """The stiffness that predicts best; that of other dates, if `warp` was `fitted` with it and it serves."""
    side, unit = offsets.block_side, sample.cell * warp.scale
    blocks = Blocks.over(*offsets.bounds, side)
    if fitted is job.usual:
        shared = shared_by_lines(offsets, offsets.residuals(warp), blocks)
        if shared.variance < _SURE * shared.doubt:
            return fitted

    present = Stiffness.like(warp, 0.0).length
    if job.hedge.lean:  # a tall hedge leans further, and the same way as a hill
        return choose_stiffness(offsets, warp, block=_WIDE * side, one_way=False)
    if locations.scatter > LEAST_SCATTER and _unfollowed(offsets, warp, blocks, locations.scatter * unit):
        return choose_stiffness(offsets, warp, block=min(_NARROW * side, present), sure=True)
    if locations.rough:
        # The errors of a rough map run on along each line, so a block must hold whole ones.
        pieces_in_a_line = len(sample.pieces) / len(np.unique(sample.pieces.line))
        side = min(side * np.sqrt(pieces_in_a_line), max(offsets.extent / _FEWEST_ACROSS, side))
    else:
        side = min(side, present)
    return choose_stiffness(offsets, warp, block=side)


def _unfollowed(offsets: Offsets, warp: Warp, blocks: Blocks, scatter: float) -> bool:
    """Whether different lines share much of their `scatter` over less than a block, which then is a bend."""
    residual = offsets.residuals(warp)
    misfits = (shared_by_lines(offsets, residual, blocks.split(parts)) for parts in (2, 4))
    return any(
        each.variance > max(_SURELY_SHORT * each.doubt, _MUCH_SHARED * 2 * scatter**2) for each in misfits
    )
