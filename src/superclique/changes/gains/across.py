"""The profiles across stretches of line in a pooled picture. Places and lengths are in its cells."""

import numpy as np

from ...arrays import Floats
from ...compute import inlined
from ...radar.profiles import average_along
from ...segments.geometry import within
from ...simd import LANES
from ..sections import SPACING
from ..stretches import STRETCH

HEADINGS = 32  # directions that are told apart in a full turn, so that a filter is six degrees off at most


def profiles_at(picture: Floats, xy: Floats, way: Floats, size: int) -> Floats:
    """The (channels, n, size) profiles of stretches, by their middles and unit directions; 0 if unseen."""
    rim = size * SPACING / 2 + STRETCH
    inside = within(xy, np.full(2, rim), np.array(picture.shape[:0:-1]) - rim)
    frames = np.empty((len(xy), 3, 2), np.float32)
    frames[:, 0], frames[:, 1] = np.where(inside[:, None], xy - 0.5, rim), STRETCH * way
    frames[:, 2, 0], frames[:, 2, 1] = -SPACING * way[:, 1], SPACING * way[:, 0]
    profiles = np.empty((len(picture), len(xy), size), np.float32)
    for image, each in zip(picture, profiles, strict=True):
        average_along(image, frames, LANES // 2, each)
    profiles[:, ~inside] = 0
    return profiles


@inlined
def heading_of(angle: float) -> int:
    """The nearest of the `HEADINGS` to an angle."""
    return int(np.floor(angle * (HEADINGS / 2 / np.pi) + 0.5)) % HEADINGS
