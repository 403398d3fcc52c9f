"""How exact a first guess needs to be, and how far it may lie."""

import numpy as np

from ...arrays import Floats
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..types import Search
from .noise import Noise
from .scene import Scene

_CELLS_IN_REACH = 30
_PLACES = 200


def vote_cell(scene: Scene, search: Search, warp: Warp) -> float:
    """The tolerance of a vote: finer than the map's grain in a short search, but no finer than the data."""
    reach = np.inf if search.any_pose else search.reach
    cell = np.clip(reach / _CELLS_IN_REACH, scene.grain / 3, 0.75 * scene.grain)
    return float(max(cell, search.resolution * warp.scale, search.noise or 0))


def first_noise(scene: Scene, search: Search, warp: Warp) -> Noise:
    """The noise to assume under a warp that comes from a vote."""
    cell = vote_cell(scene, search, warp)
    return Noise(0.6 * cell, 0.9 * cell)


def within_limit(scene: Scene, warp: Warp, search: Search, open_along: Floats | None = None) -> bool:
    """Whether the data's median shift is within the user's limit, give or take what noise allows.

    The part of the shift along the unit vector `open_along` is not known, and does not count.
    """
    if search.turns or np.isinf(search.reach):
        return True
    places = middles(thinned(scene.data, _PLACES))
    shift = np.median(warp(places) - places, axis=0)
    if open_along is not None:
        shift -= (shift @ open_along) * open_along
    slack = vote_cell(scene, search, warp) / 4
    return bool(np.hypot(*shift) <= slack or search.allows(shift * (1 - slack / np.hypot(*shift))))


def distance_between(scene: Scene, one: Warp, other: Warp) -> float:
    """How far apart two warps put a typical point of the data."""
    places = middles(thinned(scene.data, _PLACES))
    return float(np.median(np.hypot(*(one(places) - other(places)).T)))
