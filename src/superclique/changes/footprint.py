"""The ground on which a change can be told: that which both sides show, and where they registered."""

import numpy as np

from ..arrays import Floats, Mask
from ..maps.placement import Placement

_MARGIN = 3.0  # times the lines' noise
_DIRECTIONS = 12


def in_data(xy: Floats, scene: Placement) -> Mask:
    """Whether points of the map lie among the data's lines, in the part that registered."""
    return _among(xy, scene.registered.warp(scene.data.segments), scene)


def in_map(xy: Floats, scene: Placement) -> Mask:
    """Whether points of the map lie among its own lines, in the part that registered."""
    return _among(xy, scene.model.segments, scene)


def _among(xy: Floats, segments: Floats, scene: Placement) -> Mask:
    found = scene.registered
    inside = _inside_hull(xy, segments, _MARGIN * found.noise)
    return inside & found.coverage.contains(xy)


def _inside_hull(xy: Floats, segments: Floats, margin: float) -> Mask:
    """Whether points lie within `margin` of the tightest 24-sided figure around the segments."""
    inside, ends = np.ones(len(xy), bool), segments.reshape(-1, 2)
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        direction = np.array([np.cos(angle), np.sin(angle)])
        theirs, ours = ends @ direction, xy @ direction
        inside &= (ours >= theirs.min() - margin) & (ours <= theirs.max() + margin)
    return inside
