"""Cross-profiles: the image's brightness across straight pieces of line, averaged along each."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from ..io.rasters import Raster, read_power
from ..io.tiles import Progress, Window, run_tasks
from ..segments.geometry import middles, within

ACROSS = np.arange(-12, 13) / 2
"""Where a profile is sampled, in units of its scale. Half a pixel keeps all that an oblique line shows."""
_CORE = 4  # samples on each side of the middle that must be valid for a piece to count as observed
_TILE = 4096, 384  # columns and rows: most files are stored in strips


@dataclass(frozen=True)
class Profiles:
    """`decibels` (n, len(ACROSS)) towards each piece's left normal, less their mean.

    `length` (n,) is how much of the piece lay on valid pixels. Where it is 0, the profile is flat.
    """

    decibels: Floats
    length: Floats

    def __getitem__(self, rows: Ints | slice) -> "Profiles":
        return Profiles(self.decibels[rows], self.length[rows])


@dataclass(frozen=True)
class Source:
    """An image, and where its tile tasks run and report."""

    raster: Raster
    executor: Executor | None = None
    progress: Progress | None = None

    def run(self, function: Callable, tasks: list, stage: str) -> list:
        """`function(raster, task)` for each task, in order."""
        return run_tasks(partial(function, self.raster), tasks, self.executor, self.progress, stage)


def sample_profiles(source: Source, pieces: Floats, scale: float = 1.0) -> Profiles:
    """The profile under each of `pieces` (n, 2, 2), which are short and in pixel coordinates.

    A profile depends on its own piece alone, so not on the tiling. `scale` widens it, for broad lines.
    """
    groups = _by_tile(middles(pieces), source.raster.shape)
    profiles = Profiles(np.zeros((len(pieces), len(ACROSS)), np.float32), np.zeros(len(pieces), np.float32))
    parts = source.run(_tile_profiles, [(pieces[rows], scale) for rows in groups], "measuring lines")
    for rows, part in zip(groups, parts, strict=True):
        profiles.decibels[rows], profiles.length[rows] = part.decibels, part.length
    return profiles


def _by_tile(xy: Floats, shape: tuple[int, int]) -> list[Ints]:
    """The rows of `xy` in each tile of an image that holds any. Points outside the image are left out."""
    inside = np.flatnonzero(within(xy, np.zeros(2), np.array(shape[::-1])))
    column, row = (xy[inside] / _TILE).astype(np.int32).T
    tile = row * (shape[1] // _TILE[0] + 1) + column
    order = np.argsort(tile, kind="stable")
    return np.split(inside[order], np.flatnonzero(np.diff(tile[order])) + 1) if len(inside) else []


def window_around(pieces: Floats, margin: float) -> Window:
    """The pixels within `margin` of the box around `pieces`."""
    x, y = pieces[..., 0], pieces[..., 1]
    low = np.floor([y.min() - margin, x.min() - margin]).astype(int).tolist()
    high = np.ceil([y.max() + margin, x.max() + margin]).astype(int).tolist()
    return low[0], high[0], low[1], high[1]


def _tile_profiles(raster: Raster, task: tuple[Floats, float]) -> Profiles:
    pieces, scale = task
    window = window_around(pieces, (ACROSS[-1] + 1) * scale + 2)
    # Averaging amplitude is nearly as efficient under speckle as averaging power, and a point target
    # weighs far less.
    amplitude = np.sqrt(read_power(raster, window))
    taps = round(scale)
    across = (
        ((ACROSS[:, None] + (np.arange(taps) - (taps - 1) / 2) / (2 * taps)) * scale)
        .ravel()
        .astype(np.float32)
    )
    total = np.zeros((len(pieces), len(across)), np.float32)
    count = np.zeros_like(total)
    _sum_along(amplitude, pieces - (window[2] + 0.5, window[0] + 0.5), across, total, count)
    if taps > 1:
        total, count = (each.reshape(len(pieces), -1, taps).mean(axis=2) for each in (total, count))
    return _as_profiles(total, count)


def _as_profiles(total: Floats, count: Floats) -> Profiles:
    middle = len(ACROSS) // 2
    length = count[:, middle - _CORE : middle + _CORE + 1].min(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        decibels = 20 * np.log10(total / count)
    decibels[length == 0] = 0
    # A flank that lies on nodata continues at its last valid level.
    for step in range(_CORE + 1, middle + 1):
        for side in (-1, 1):
            outer, inner = decibels[:, middle + side * step], decibels[:, middle + side * (step - 1)]
            np.copyto(outer, inner, where=np.isnan(outer))
    return Profiles(decibels - decibels.mean(axis=1, keepdims=True), length)


@vector_kernel
def _sum_along(image: Floats, pieces: Floats, across: Floats, total: Floats, count: Floats) -> None:
    """Integrate the bilinear image along each piece's parallels; `count` is the length that was valid."""
    size, width, pixels = len(across), np.uint32(image.shape[1]), image.reshape(-1)
    corner, right, down = np.empty(size, np.uint32), np.empty(size, np.float32), np.empty(size, np.float32)
    one = np.uint32(1)
    for i in range(len(pieces)):
        dx, dy = pieces[i, 1, 0] - pieces[i, 0, 0], pieces[i, 1, 1] - pieces[i, 0, 1]
        length = np.hypot(dx, dy)
        if length == 0:
            continue
        stations, sums, counts = int(length) + 1, total[i], count[i]
        step, normal_x, normal_y = (
            np.float32(length / stations),
            np.float32(-dy / length),
            np.float32(dx / length),
        )
        for station in range(stations):
            share = (station + 0.5) / stations
            x0, y0 = np.float32(pieces[i, 0, 0] + share * dx), np.float32(pieces[i, 0, 1] + share * dy)
            for k in range(size):  # apart from the look-ups, so that it is vectorised
                x, y = x0 + across[k] * normal_x, y0 + across[k] * normal_y
                column, row = np.floor(x), np.floor(y)
                corner[k], right[k], down[k] = np.int32(row) * width + np.int32(column), x - column, y - row
            for k in range(size):
                at, below = corner[k], corner[k] + width
                upper = pixels[at] + right[k] * (pixels[at + one] - pixels[at])
                lower = pixels[below] + right[k] * (pixels[below + one] - pixels[below])
                value = upper + down[k] * (lower - upper)
                if value == value:
                    sums[k] += step * value
                    counts[k] += step
