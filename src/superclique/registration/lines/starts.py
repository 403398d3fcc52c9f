"""The rigid poses that are worth a trial, and what it cost to find them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, bounds
from ...pose.fit import Pose
from ...pose.warp import Warp
from ...segments.votes import Ballot, pooled_peaks
from ..types import Search
from .noise import Noise
from .scene import SegmentSets
from .search.poses import search_poses
from .ties import curved_through_ties, through_ties
from .tolerance import vote_cell

# Judgements, unless a source is given.
_MOST_WITHIN, _MOST_BEYOND = 6, 2  # poses, inside the limit and outside it
_LEAST_RADIUS, _ECHO_RADIUS, _WIDEST_RADIUS = 24, 48, 400  # cells
_MOST_DECOYS = 8  # wrong shifts, whose trials measure luck
DECOY_COST = 2 * np.log(2 * _ECHO_RADIUS + 1)  # the log of the number of shifts that they are among
LOOK_BEYOND = 1.5  # a true pose just past the limit must be seen, or its echoes within would pass
_WORTH_A_TRIAL = 0.55  # of the best peak's height
_FEWEST_FOR_AFFINE = 150  # segments on each side


@dataclass(frozen=True, eq=False)
class Starts:
    """Poses, best first. `cost` is the log of the number of poses that have been looked at so far."""

    warps: list[Warp]
    cost: float
    pose: Pose  # what a trial may correct


def priors_of(scene: SegmentSets, search: Search) -> list[Warp]:
    """How the data is known to lie before any search; empty if that is too little known for a vote."""
    if not len(search.ties):
        radius = LOOK_BEYOND * search.reach / vote_cell(scene, search, Warp())
        return [] if search.any_pose or radius > _WIDEST_RADIUS else [Warp()]
    priors = through_ties(search.ties)
    if search.stiffness and not search.stiffness.amplitude:
        return priors
    return priors + curved_through_ties(search.ties, bounds(scene.data), vote_cell(scene, search, priors[0]))


def near_starts(scene: SegmentSets, search: Search, priors: list[Warp], least_cell: float) -> Starts:
    """The shifts of the priors that votes favour, in cells no finer than `least_cell`."""
    cell = max(vote_cell(scene, search, priors[0]), least_cell)
    ballot = Ballot(cell, int(np.clip(LOOK_BEYOND * search.reach / cell + 2, _LEAST_RADIUS, _WIDEST_RADIUS)))
    warps = [warp for prior in priors for warp in _voted(scene, prior, ballot, search)]
    return Starts(warps, np.log(len(priors) * ballot.size**2), _freedom(scene, search))


def wide_starts(scene: SegmentSets, search: Search) -> Iterator[Starts]:
    """Batches of poses from the wide search, the likeliest first."""
    for found in search_poses(scene.data, scene.model, similarity=search.any_pose):
        yield Starts(found.warps, found.cost, _freedom(scene, search))


def _freedom(scene: SegmentSets, search: Search) -> Pose:
    if not search.turns:
        return "shift"
    return "affine" if min(len(scene.data), len(scene.model)) >= _FEWEST_FOR_AFFINE else "similarity"


def echoes(scene: SegmentSets, warp: Warp, search: Search, noise: Noise) -> list[Warp]:
    """`warp`, and its copies at the other places nearby where the map looks much the same, within `noise`."""
    return _voted(scene, warp, _nearby(scene, warp, search, noise), search)


def decoys(scene: SegmentSets, warp: Warp, search: Search, noise: Noise) -> list[Warp]:
    """The best few shifted copies of `warp`, however poor they are."""
    shifts, _ = _peaks(scene, warp, _nearby(scene, warp, search, noise))
    return [warp.then(Warp.shift(shift).matrix) for shift in shifts[:_MOST_DECOYS]]


def _nearby(scene: SegmentSets, warp: Warp, search: Search, noise: Noise) -> Ballot:
    return Ballot(max(vote_cell(scene, search, warp), noise.offset), _ECHO_RADIUS)


def _voted(scene: SegmentSets, base: Warp, ballot: Ballot, search: Search) -> list[Warp]:
    shifts, heights = _peaks(scene, base, ballot)
    shifts = shifts[heights >= _WORTH_A_TRIAL * heights[:1]]
    allowed = search.allows(shifts * 0.9)
    shifts = np.concatenate([shifts[allowed][:_MOST_WITHIN], shifts[~allowed][:_MOST_BEYOND]])
    return [base.then(Warp.shift(shift).matrix) for shift in shifts]


def _peaks(scene: SegmentSets, base: Warp, ballot: Ballot) -> tuple[Floats, Floats]:
    return pooled_peaks(
        base(scene.under(base, ballot.cell * ballot.radius).sample().data), scene.grid, ballot
    )
