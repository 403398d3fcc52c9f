"""The rigid poses that are worth a trial, and what it cost to find them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...pose.fit import Pose, Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.search.poses import search_poses
from ...segments.votes import Ballot, pooled_peaks
from ..types import Search
from .scene import Scene
from .tolerance import vote_cell

_MOST_WITHIN, _MOST_BEYOND = 6, 2  # poses, inside the limit and outside it
_LEAST_RADIUS, _ECHO_RADIUS, _WIDEST_RADIUS = 24, 48, 400  # cells
_MOST_DECOYS = 8
DECOY_COST = 2 * np.log(2 * _ECHO_RADIUS + 1)
_LOOK_BEYOND = 1.5  # a true pose just past the limit must be seen, or its echoes within would pass
_WORTH_A_TRIAL = 0.55  # of the best peak's height
_IN_A_ROW = 0.05  # the spread of tie points across their line, over that along it
_FEWEST_FOR_AFFINE = 150  # segments on each side


@dataclass(frozen=True, eq=False)
class Starts:
    """Poses, best first. `cost` is the log of the number of poses that have been looked at so far."""

    warps: list[Warp]
    cost: float
    pose: Pose  # what a trial may correct
    priors: tuple[Warp, ...] = ()  # how the data was known to lie before any search, if it was


def starting_poses(scene: Scene, search: Search) -> Iterator[Starts]:
    """Batches of poses, from the likeliest search to the widest."""
    turned: Pose = "affine" if min(len(scene.data), len(scene.model)) >= _FEWEST_FOR_AFFINE else "similarity"
    priors = [Warp()] if search.ties is None else through_ties(search.ties)
    radius = _LOOK_BEYOND * search.reach / vote_cell(scene, search, priors[0])
    if search.ties is not None or (radius <= _WIDEST_RADIUS and not search.any_pose):
        radius = int(np.clip(radius + 2, _LEAST_RADIUS, _WIDEST_RADIUS))
        warps = [warp for prior in priors for warp in _voted(scene, prior, radius, search)]
        cost = np.log(len(priors) * (2 * radius + 1) ** 2)
        yield Starts(warps, cost, "shift" if search.ties is None else turned, tuple(priors))
        return
    for found in search_poses(scene.data, scene.model, similarity=search.any_pose):
        yield Starts(found.warps, found.cost, turned if search.any_pose else "shift")


def echoes(scene: Scene, warp: Warp, search: Search) -> list[Warp]:
    """`warp`, and its copies at the other places nearby where the map looks much the same."""
    return _voted(scene, warp, _ECHO_RADIUS, search)


def decoys(scene: Scene, warp: Warp, search: Search) -> list[Warp]:
    """The best few shifted copies of `warp`, however poor they are."""
    shifts, _ = _peaks(scene, warp, _ECHO_RADIUS, search)
    return [warp.then(Warp.shift(shift).matrix) for shift in shifts[:_MOST_DECOYS]]


def _voted(scene: Scene, base: Warp, radius: int, search: Search) -> list[Warp]:
    shifts, heights = _peaks(scene, base, radius, search)
    shifts = shifts[heights >= _WORTH_A_TRIAL * heights[:1]]
    allowed = search.allows(shifts * 0.9)
    shifts = np.concatenate([shifts[allowed][:_MOST_WITHIN], shifts[~allowed][:_MOST_BEYOND]])
    return [base.then(Warp.shift(shift).matrix) for shift in shifts]


def _peaks(scene: Scene, base: Warp, radius: int, search: Search) -> tuple[Floats, Floats]:
    ballot = Ballot(vote_cell(scene, search, base), radius)
    return pooled_peaks(base(scene.under(base, ballot.cell * radius).sample().data), scene.grid, ballot)


def through_ties(ties: Floats) -> list[Warp]:
    """The poses that (k, 2, 2) tie points allow.

    That is an affine map, unless the points are nearly in a row, as two are. Then it is a similarity of
    either handedness.
    """
    offsets = Offsets.of_points(ties[:, 0], ties[:, 1], np.ones(len(ties)))
    along, across = np.linalg.svd(ties[:, 0] - ties[:, 0].mean(axis=0), compute_uv=False)
    if across > _IN_A_ROW * along:
        return [fit_warp(offsets, Warp(), Stiffness("affine"))]
    return [fit_warp(offsets, Warp(np.eye(2, 3) * [1, hand, 0]), Stiffness("similarity")) for hand in (1, -1)]
