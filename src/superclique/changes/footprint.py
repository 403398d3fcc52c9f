"""The ground that a set of lines covers. Beyond it, their absence says nothing."""

import numpy as np

from ..arrays import Floats, Mask

_DIRECTIONS = np.exp(1j * np.pi * np.arange(12) / 12)[:, None].view(float)


def outermost(segments: Floats) -> Floats:
    """The few ends of segments that decide `among`."""
    ends = segments.reshape(-1, 2)
    along = (ends @ direction for direction in _DIRECTIONS)
    return ends[np.ravel([(each.argmin(), each.argmax()) for each in along])]


def among(xy: Floats, segments: Floats, margin: float) -> Mask:
    """Whether points lie within `margin` of the tightest 24-sided figure around the segments."""
    inside, ends = np.ones(len(xy), bool), segments.reshape(-1, 2)
    for direction in _DIRECTIONS:
        theirs, ours = ends @ direction, xy @ direction
        inside &= (ours >= theirs.min() - margin) & (ours <= theirs.max() + margin)
    return inside
