"""The rigid poses that are worth a trial, and what it cost to find them."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...pose.fit import Pose, Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.votes import Ballot, pooled_peaks
from ..registration import Search
from .scene import Scene
from .tolerance import vote_cell

MOST_POSES = 8
_LEAST_RADIUS, _WIDEST_RADIUS = 24, 400  # cells
_LOOK_BEYOND = 1.5  # a true pose just past the limit must be seen, or its echoes within would pass
_WORTH_A_TRIAL = 0.55  # of the best peak's height


@dataclass(frozen=True, eq=False)
class Starts:
    """Poses, best first. `cost` is the log of the number of poses that could have been found."""

    warps: list[Warp]
    cost: float
    pose: Pose  # what a trial may correct
    local: bool  # whether the data lay near the map as given


def starting_poses(scene: Scene, search: Search) -> Starts:
    if search.ties is not None:
        tied = through_ties(search.ties)
        return _shifted(
            scene, tied, _LEAST_RADIUS * 2, search, "affine" if len(search.ties) > 2 else "similarity"
        )
    radius = _LOOK_BEYOND * search.reach / vote_cell(scene, search, Warp())
    if not search.any_pose and radius <= _WIDEST_RADIUS:
        return _shifted(scene, Warp(), max(int(radius) + 2, _LEAST_RADIUS), search, "shift")
    from ...pose.search import search_poses

    found = search_poses(scene.data, scene.model, similarity=search.any_pose)
    raise NotImplementedError(found)


def echoes(scene: Scene, warp: Warp, search: Search) -> list[Warp]:
    """`warp` shifted to each other place nearby where the map looks much the same."""
    return _shifted(scene, warp, 2 * _LEAST_RADIUS, search, "shift").warps


def _shifted(scene: Scene, base: Warp, radius: int, search: Search, pose: Pose) -> Starts:
    ballot = Ballot(vote_cell(scene, search, base), radius)
    voters = base(scene.under(base, ballot.cell * radius).sample().data)
    shifts, heights = pooled_peaks(voters, scene.grid, ballot)
    warps = [
        base.then(Warp.shift(shift).matrix)
        for shift in shifts[heights >= _WORTH_A_TRIAL * heights[:1]][:MOST_POSES]
    ]
    return Starts(warps, 2 * np.log(ballot.size), pose, local=pose == "shift")


def through_ties(ties: Floats) -> Warp:
    """The pose that (k, 2, 2) tie points give: a shift for one, a similarity for two, else an affine map.

    Points that are nearly in a row cannot fix an affine map, and count as two.
    """
    spread = np.linalg.svd(ties[:, 0] - ties[:, 0].mean(axis=0), compute_uv=False)
    pose: Pose = "shift" if not spread[0] else "affine" if spread[-1] > spread[0] / 20 else "similarity"
    return fit_warp(Offsets.of_points(ties[:, 0], ties[:, 1], np.ones(len(ties))), Warp(), Stiffness(pose))
