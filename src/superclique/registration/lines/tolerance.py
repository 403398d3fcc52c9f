"""How exact a first guess needs to be, and how poses are compared."""

import numpy as np

from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..types import Search
from ..verdict import PoseMetric
from .noise import Noise
from .scene import SegmentSets

# Judgements, unless a source is given.
_CELLS_IN_REACH = 30  # of a vote, which bounds its time
_PLACES = 200  # at which two poses are compared
_DISTINCT = 2.0  # grains between two poses
_ROUGH = 1.5  # grains. On maps whose junctions are a fifth to a third of a line off, wider gains little.


def vote_cell(scene: SegmentSets, search: Search, warp: Warp) -> float:
    """The tolerance of a vote: finer than the map's grain in a short search, but no finer than the data."""
    reach = np.inf if search.any_pose else search.reach
    cell = np.clip(reach / _CELLS_IN_REACH, scene.grain / 3, 0.75 * scene.grain)
    return float(max(cell, search.resolution * warp.scale, search.noise))


def first_noise(scene: SegmentSets, search: Search, warp: Warp) -> Noise:
    """The noise to assume under a warp that comes from a vote."""
    cell = vote_cell(scene, search, warp)
    return Noise(0.6 * cell, 0.9 * cell)


def least_noise(search: Search, warp: Warp) -> float:
    """What the user says of an end's error across its line, or else what the data's resolution does."""
    return search.noise or search.resolution * warp.scale / 2


def rough_cell(scene: SegmentSets) -> float:
    """The tolerance of a vote on a map that was drawn freehand, or generalised."""
    return _ROUGH * scene.grain


def rough_noise(scene: SegmentSets) -> Noise:
    """The noise to assume on such a map, each of whose junctions is off on its own."""
    return Noise.of_ends(1.25 * rough_cell(scene))


def pose_metric(scene: SegmentSets, search: Search, warp: Warp, noise: float = 0.0) -> PoseMetric:
    """How to compare poses like `warp`, about which the lines' ends scatter by `noise`."""
    places, distinct = middles(thinned(scene.data, _PLACES)), _DISTINCT * max(scene.grain, 1.5 * noise)
    return PoseMetric(places, distinct, vote_cell(scene, search, warp) / 4, scene.spacing / 2)
