"""Cross-profiles: the image's brightness across straight pieces of line, averaged along each."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ..arrays import Floats, Ints
from ..compute import vector_kernel
from ..io.rasters import Raster, read_power
from ..io.tiles import Window, run_tasks
from ..progress import Progress
from ..segments.geometry import middles, within

ACROSS = np.arange(-12, 13) / 2
"""Where a profile is sampled, in units of its scale. Half a pixel keeps all that an oblique line shows."""
_MEAN = np.full(len(ACROSS), 1 / len(ACROSS), np.float32)
_FLANKS = (np.abs(ACROSS) >= 3).astype(np.float32)  # beyond the line's own blur
_PROBE_ACROSS = np.array([-3, -1.8, 0, 1.8, 3])
_PROBE_FILTERS = np.array([[-1, -1, 4, -1, -1], [-2, -2, 0, 2, 2]]).T / 4
_CORE = 4  # samples on each side of the middle that must be valid for a piece to count as observed
_TILE = 4096, 384  # columns and rows: most files are stored in strips


@dataclass(frozen=True)
class Profiles:
    """`decibels` (n, len(ACROSS)) towards each piece's left normal, less their mean.

    `length` (n,) is how much of the piece lay on valid pixels. Where it is 0, the profile is flat.
    `flanks` (n,) is the brightness of the ground to both sides, in the image's own decibels.
    """

    decibels: Floats
    length: Floats
    flanks: Floats

    def __getitem__(self, rows: Ints | slice) -> "Profiles":
        return Profiles(self.decibels[rows], self.length[rows], self.flanks[rows])


@dataclass(frozen=True)
class Source:
    """An image, and where its tile tasks run and report."""

    raster: Raster
    executor: Executor | None = None
    progress: Progress | None = None

    def run(self, function: Callable, tasks: list, stage: str) -> list:
        """`function(raster, task)` for each task, in order."""
        return run_tasks(partial(function, self.raster), tasks, self.executor, self.progress, stage)


def sample_profiles(source: Source, pieces: Floats, probes: Floats, scale: float) -> tuple[Profiles, Floats]:
    """The profile under each of `pieces`, and just the (k, 2) ridge and step contrasts under `probes`, in dB.

    Both are short segments in pixel coordinates, measured in one reading of the image. `scale` widens the
    profiles, for broad lines. What lies outside the image gets zeros.
    """
    groups = [_by_tile(middles(each), source.raster.shape) for each in (pieces, probes)]
    nothing = np.zeros(0, np.intp)
    rows = [[group.get(tile, nothing) for group in groups] for tile in sorted({*groups[0], *groups[1]})]
    tasks = [(pieces[some], probes[others], scale) for some, others in rows]
    length, flanks = np.zeros((2, len(pieces)), np.float32)
    decibels = np.zeros((len(pieces), len(ACROSS)), np.float32)
    contrasts = np.zeros((len(probes), 2), np.float32)
    for (some, others), (part, probed) in zip(
        rows, source.run(_measure_tile, tasks, "measuring lines"), strict=True
    ):
        decibels[some], length[some], flanks[some] = part.decibels, part.length, part.flanks
        contrasts[others] = probed
    return Profiles(decibels, length, flanks), contrasts


def _by_tile(xy: Floats, shape: tuple[int, int]) -> dict[int, Ints]:
    """The rows of `xy` in each tile of an image that holds any. Points outside the image are left out."""
    inside = np.flatnonzero(within(xy, np.zeros(2), np.array(shape[::-1])))
    column, row = (xy[inside] / _TILE).astype(np.int32).T
    tile = row * (shape[1] // _TILE[0] + 1) + column
    order = np.argsort(tile, kind="stable")
    first = np.flatnonzero(np.diff(tile[order], prepend=-1))
    return dict(zip(tile[order[first]].tolist(), np.split(inside[order], first)[1:], strict=True))


def window_around(pieces: Floats, margin: float) -> Window:
    """The pixels within `margin` of the box around `pieces`."""
    x, y = pieces[..., 0], pieces[..., 1]
    low = np.floor([y.min() - margin, x.min() - margin]).astype(int).tolist()
    high = np.ceil([y.max() + margin, x.max() + margin]).astype(int).tolist()
    return low[0], high[0], low[1], high[1]


def _measure_tile(raster: Raster, task: tuple[Floats, Floats, float]) -> tuple[Profiles, Floats]:
    pieces, probes, scale = task
    window = window_around(np.concatenate([pieces, probes]), (ACROSS[-1] + 1) * scale + 2)
    # Averaging amplitude is nearly as efficient under speckle as averaging power, and a point target
    # weighs far less.
    amplitude = np.sqrt(read_power(raster, window))
    corner = window[2] + 0.5, window[0] + 0.5
    profiles = _as_profiles(*_decibels(amplitude, pieces - corner, ACROSS, scale))
    return profiles, np.nan_to_num(
        _decibels(amplitude, probes - corner, _PROBE_ACROSS, scale)[0] @ _PROBE_FILTERS
    )


def _decibels(amplitude: Floats, pieces: Floats, across: Floats, scale: float) -> tuple[Floats, Floats]:
    """The mean level along each piece's parallels, and their valid lengths. Broad parallels get more taps."""
    taps = round(scale)
    across = ((across[:, None] + (np.arange(taps) - (taps - 1) / 2) / (2 * taps)) * scale).astype(np.float32)
    total, count = np.zeros((2, len(pieces), across.size), np.float32)
    _sum_along(amplitude, pieces, across.ravel(), total, count)
    if taps > 1:
        total, count = (each.reshape(len(pieces), *across.shape).mean(axis=2) for each in (total, count))
    with np.errstate(invalid="ignore"):
        return np.log(total / count) * np.float32(20 / np.log(10)), count


def _as_profiles(decibels: Floats, count: Floats) -> Profiles:
    middle = len(ACROSS) // 2
    length = reduce(np.minimum, count.T[middle - _CORE : middle + _CORE + 1])
    decibels[length == 0] = 0
    # A flank that lies on nodata continues at its last valid level.
    holed = np.flatnonzero(np.isnan(decibels @ _MEAN))
    for step in range(_CORE + 1, middle + 1):
        for side in (-1, 1):
            outer, inner = (decibels[holed, middle + side * k] for k in (step, step - 1))
            decibels[holed, middle + side * step] = np.where(np.isnan(outer), inner, outer)
    return Profiles(decibels - (decibels @ _MEAN)[:, None], length, decibels @ _FLANKS / _FLANKS.sum())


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
