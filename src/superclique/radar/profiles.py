"""Profiles: an image's brightness across straight pieces of line, averaged along each."""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import kernel
from ..simd import LANES, bilinear, full, load_part, store_part, total

# Judgements of speed, which change no result.
_TILE = 4096, 1024  # columns and rows: most files are stored in strips
_PATCH = 512, 512  # the same, for pieces that lie far apart: the usual tile of a file
_READ = 500_000  # pixels that take as long to decode as a patch takes to open and read


def by_tile(xy: Floats, rows: Ints) -> list[Ints]:
    """The `rows` of (n, 2) points in groups, each of which is best served by one window of the image."""
    if not len(rows):
        return []
    x, y = (each - each.min() for each in (xy[:, 0].take(rows), xy[:, 1].take(rows)))
    width, height = x.max(), y.max()
    if width < _TILE[0] and height < _TILE[1]:
        return [rows]

    def numbered(columns: int, lines: int) -> Ints:
        return (y / lines).astype(np.int32) * int(width / columns + 1) + (x / columns).astype(np.int32)

    tile = numbered(*_PATCH)
    if np.count_nonzero(np.bincount(tile)) * _READ > width * height:
        tile = numbered(*_TILE)
    order = np.argsort(tile, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(tile[order])) + 1)


@kernel
def average_along(image: Floats, frames: Floats, core: int, profiles: Floats) -> None:
    """Fill (n, samples) `profiles` with the means of the bilinear image along each piece's parallels.

    `frames` (n, 3, 2) hold a piece's middle, its extent and one step across it, in pixels from the centre of
    the first. The image must hold all samples. A profile is zero unless its `core` samples to each side of
    the middle are valid. Where a flank lies on nodata, it goes on at its last level.
    """
    size = profiles.shape[1]
    across = np.empty(size, np.float32)
    for k in range(size):
        across[k] = k - size // 2
    for i in range(len(frames)):
        stations, whole = int(np.sqrt(frames[i, 1, 0] ** 2 + frames[i, 1, 1] ** 2) + 0.5) or 1, full(0)
        for first in range(0, size, LANES):
            steps, sums = load_part(across, (first,)), full(0)
            x, y = frames[i, 0, 0] + steps * frames[i, 2, 0], frames[i, 0, 1] + steps * frames[i, 2, 1]
            for station in range(stations):
                share = (station + 0.5) / stations - 0.5
                sums += bilinear(image, x + share * frames[i, 1, 0], y + share * frames[i, 1, 1])
            store_part(profiles, (i, first), sums * (1 / stations))
            whole += sums
        if np.isnan(total(whole)):
            _bridge(profiles[i], size // 2, core)


@kernel
def _bridge(profile: Floats, middle: int, core: int) -> None:
    for k in range(middle + 1):
        for side in (-1, 1):
            if np.isnan(profile[middle + side * k]):
                if k <= core:
                    profile[:] = 0
                    return
                profile[middle + side * k] = profile[middle + side * (k - 1)]
