"""Profiles across stretches of line in a pooled picture. Places and lengths are in its cells."""

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel
from ...radar.sampling import Row, empty_row, place_row, sample

STEP = 2.0
"""The length of a stretch."""
SPACING = 0.5
"""Between the samples of a profile, which keeps all that an oblique line shows."""
HEADINGS = 32
"""The directions that are told apart in a full turn."""


def profiles_at(picture: Floats, xy: Floats, angle: Floats, size: int) -> Floats:
    """The (n, passes, size) profiles of stretches with these middles and headings; zeros where unseen."""
    profiles = np.empty((len(xy), len(picture), size), np.float32)
    _read_all(picture, np.column_stack([xy, angle]).astype(np.float32), profiles)
    return profiles


@vector_kernel
def _read_all(picture: Floats, poses: Floats, profiles: Floats) -> None:
    row = empty_row(profiles.shape[2])
    for i in range(len(poses)):
        x, y, angle = poses[i, 0], poses[i, 1], poses[i, 2]
        read_across(picture, x, y, np.cos(angle), np.sin(angle), row, profiles[i])


@vector_kernel
def read_across(
    picture: Floats, x: np.float32, y: np.float32, cos: np.float32, sin: np.float32, row: Row, profile: Floats
) -> None:
    """Fill (passes, size) with one stretch's profile. It is zero in a pass that lacks any of the samples."""
    passes, height, width = picture.shape
    size, half, pixels = profile.shape[1], np.float32(0.5), picture.reshape(-1)
    for side in range(passes):
        for k in range(size):
            profile[side, k] = 0
    rim = size * SPACING / 2 + STEP
    if not (rim < x < width - rim and rim < y < height - rim):
        return
    across = np.float32(SPACING)
    for along in (-half, half):
        place_row(
            row, np.uint32(width), x - half + along * cos, y - half + along * sin, -across * sin, across * cos
        )
        for side in range(passes):
            image = pixels[side * height * width :]
            for k in range(size):
                profile[side, k] += half * sample(image, np.uint32(width), row, k)
    for side in range(passes):
        total = np.float32(0)
        for k in range(size):
            total += profile[side, k]
        if not total > 0:
            for k in range(size):
                profile[side, k] = 0


@vector_kernel
def heading_of(angle: float) -> int:
    """The nearest of the `HEADINGS` to an angle, or to each of an array."""
    return np.int64(np.floor(angle * (HEADINGS / 2 / np.pi) + 0.5)) % HEADINGS
