"""The ground that a set of lines covers. Beyond it, their absence says nothing."""

import numpy as np

from ..arrays import Floats, Mask

_DIRECTIONS = 12


def among(xy: Floats, segments: Floats, margin: float) -> Mask:
    """Whether points lie within `margin` of the tightest 24-sided figure around the segments."""
    inside, ends = np.ones(len(xy), bool), segments.reshape(-1, 2)
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        direction = np.array([np.cos(angle), np.sin(angle)])
        theirs, ours = ends @ direction, xy @ direction
        inside &= (ours >= theirs.min() - margin) & (ours <= theirs.max() + margin)
    return inside
