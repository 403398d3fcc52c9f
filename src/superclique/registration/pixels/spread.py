"""From a pose that holds in part of a scene to one for all of it: blocks vote, and hear their neighbours."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...arrays import Floats, totals
from ...pose.field import ShiftField
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...radar.pictures import Picture
from ...segments.geometry import middles
from ..types import CoveredRegion
from .job import ImageJob
from .patches import BLOCK, BlockBallot, BlockShifts, blocks_of, field_of, log_likelihood, patches_of
from .votes import Energy

# Judgements, unless a source is given.
_PATCH, _OVERLAP = 20, 1.5  # blocks
_SAME = 1.5  # cells; refining makes up a smaller shift
_MOST = 0.5  # of the blocks. Over 0.6 stayed on rough and real maps, and under 0.25 on lost hills.
_DISSENT = -1.0  # nats: a block that is only noise does not hold its group back by more
_CLEARER = 1.7  # than blocks are otherwise taken to be: only clear ground is climbed
_CONFIDENT = 0.3  # the belief in a block's shift, from which it counts
_BLOCKS_IN_A_BEND = 1.4  # of the warp through those shifts


@dataclass(frozen=True)
class VotingRound:
    """A vote, the nats that a group of blocks must gain to move, and the one `way` that it may, if any."""

    ballot: BlockBallot
    worth: float
    way: tuple[float, ...] = ()
    quick: bool = False  # no other bends are tried where the first moves nothing, and leaves most blocks be


# Judgements, tried on simulated hills.
# A wide vote finds the hills. One in range alone, around a warp that already bends, climbs the steep slopes.
WIDE = VotingRound(BlockBallot(32, BLOCK, (1.5, 0.6, 3.0)), 6.0)
RANGE = VotingRound(BlockBallot(32, 0.5 * BLOCK, (2.0, 4.0)), 2.0)


def voted_warp(
    job: ImageJob, warp: Warp, cell: int, vote: VotingRound, settled: CoveredRegion | None
) -> Warp | None:
    """`warp` with the moves that blocks are sure of; None if there are none. What is `settled` stays."""
    (pieces, placed), block = job.in_view(warp, cell), vote.ballot.block
    placed = placed / cell
    patches = patches_of(middles(placed), _PATCH * block, _OVERLAP * block)
    done = settled.contains(pieces.places) if settled else np.zeros(len(pieces), bool)
    tasks = [(placed[rows], vote) for rows in patches if not done[rows].all()]
    shifts = job.source.run(_moves, tasks, cell, "voting with pixels")
    if not any(each.shift.any() for each in shifts):
        return None
    for centre in (blocks_of(placed[rows], block)[-1] for rows in patches if done[rows].all()):
        shifts.append(BlockShifts(centre, np.zeros_like(centre), np.ones(len(centre)), 0.0, 0.0))
    return warp_through(shifts, warp, cell, block)


def _moves(picture: Picture, task: tuple[Floats, VotingRound]) -> BlockShifts:
    """Move the blocks of short pieces (n, 2, 2) of line that their neighbours place better than they lie."""
    pieces, vote = task
    reach, bends = vote.ballot.reach, vote.ballot.bends
    blocks, number, length, centre = blocks_of(pieces, vote.ballot.block)
    scores, _ = Energy.around(picture, pieces, reach, vote.ballot.bright).scores(
        pieces, number, len(blocks), reach
    )
    likelihood, held = log_likelihood(scores, length, blocks), length.reshape(blocks.shape) > 0
    if vote.way:  # relief displaces the ground one way only, so a small block need tell only one number
        x, y = np.round(reach + np.outer(vote.way, np.arange(-reach, reach + 1))).astype(np.intp)
        likelihood = _CLEARER * likelihood[..., None, y, x]
    # Both are held out: by how much a block's votes favour where its neighbours put it, and where it lies.
    odds, middle = np.exp(likelihood), slice(reach - 1, reach + 2)
    near = odds[..., middle] if vote.way else odds[..., middle, middle]
    staying = np.maximum(np.log(near.mean(axis=(2, 3)) / odds.mean(axis=(2, 3))), 0)

    def moved(field: ShiftField) -> BlockShifts:
        away = np.linalg.norm(field.shift, axis=-1) > _SAME
        group, _ = ndimage.label(away & held, np.ones((3, 3)))
        gain = totals(group[group > 0], (np.maximum(field.support, _DISSENT) - staying)[group > 0], 1)
        moves = gain[group] > vote.worth
        shift, confidence = field.shift * moves[..., None], field.confidence * (moves | ~away)
        shift = shift[..., :1] * vote.way if vote.way else shift
        return BlockShifts(centre, shift[held], confidence[held], gain[gain > vote.worth].sum(), 0.0)

    first = field_of(likelihood, bends[0])
    best, stay = moved(first), np.linalg.norm(first.shift[held], axis=-1) <= _SAME
    if vote.quick and not best.nats and stay.mean() > _MOST:
        return best
    return max([best, *(moved(field_of(likelihood, bend)) for bend in bends[1:])], key=lambda each: each.nats)


def warp_through(shifts: list[BlockShifts], start: Warp, cell: int, block: float) -> Warp:
    """`start` moved by the blocks' shifts. Four points in each block keep the finer bends that it had."""
    quarters = block / 4 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    places = cell * np.concatenate([each.centre[:, None] + quarters for each in shifts]).reshape(-1, 2)
    shift = cell * np.concatenate([each.shift for each in shifts]).repeat(4, axis=0)
    confidence = np.concatenate([each.confidence for each in shifts]).repeat(4)
    weight = np.where(confidence > _CONFIDENT, confidence, 1e-3) / (2 * cell * start.scale) ** 2
    offsets, smooth = Offsets.of_points(places + shift, start.smooth(places), weight), start.smooth
    rigid = Stiffness(Stiffness.like(smooth, 0.0).pose)
    left = offsets.residuals(fit_warp(offsets, smooth, rigid))
    amplitude = float(np.sqrt(np.average(left**2, weights=offsets.weight)))
    bent = fit_warp(
        offsets, smooth, replace(rigid, amplitude=amplitude, length=_BLOCKS_IN_A_BEND * block * cell)
    )
    return replace(bent, displacements=start.displacements)
