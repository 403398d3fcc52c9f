"""Cross-profiles: the image's brightness across straight pieces of line, averaged along each."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...arrays import Floats, Ints
from ...compute import vector_kernel
from ...radar.pictures import Picture
from ...radar.sampling import empty_row, place_row, sample
from ...segments.geometry import middles, within
from .source import Source, window_around

ACROSS = np.arange(-12, 13) / 2
"""Where a profile is sampled, in cells. Half a cell keeps all that an oblique line shows."""
_MEAN = np.full(len(ACROSS), 1 / len(ACROSS), np.float32)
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


def sample_profiles(source: Source, pieces: Floats, cell: int) -> Profiles:
    """The profile under each of `pieces`, given in cells of `cell` pixels. Outside the picture it is flat."""
    tiles = _by_tile(middles(pieces), source.size / cell)
    found = Profiles(np.zeros((len(pieces), len(ACROSS)), np.float32), np.zeros(len(pieces), np.float32))
    parts = source.run(_measure_tile, [pieces[rows] for rows in tiles], cell, "measuring lines")
    for rows, part in zip(tiles, parts, strict=True):
        found.decibels[rows], found.length[rows] = part.decibels, part.length
    return found


def _by_tile(xy: Floats, size: Floats) -> list[Ints]:
    """The rows of `xy` in each tile of a picture that holds any. Points outside it are left out."""
    inside = np.flatnonzero(within(xy, np.zeros(2), size))
    column, row = (xy[inside] / _TILE).astype(np.int32).T
    tile = row * int(size[0] // _TILE[0] + 1) + column
    order = np.argsort(tile, kind="stable")
    return [*np.split(inside[order], np.flatnonzero(np.diff(tile[order], prepend=-1)))[1:]]


def _measure_tile(picture: Picture, pieces: Floats) -> Profiles:
    """Under speckle, amplitude averages nearly as well as power does, and a pylon weighs less."""
    window = window_around(pieces, ACROSS[-1] + 3)
    total, count = np.zeros((2, len(pieces), len(ACROSS)), np.float32)
    corner = window[2] + 0.5, window[0] + 0.5
    _sum_along(picture.amplitude(window), pieces - corner, total, count)
    with np.errstate(invalid="ignore"):
        decibels = np.log(total / count) * np.float32(20 / np.log(10))
    middle = len(ACROSS) // 2
    length = reduce(np.minimum, count.T[middle - _CORE : middle + _CORE + 1])
    decibels[length == 0] = 0
    # A flank that lies on nodata continues at its last valid level.
    if len(holed := np.flatnonzero(np.isnan(decibels @ _MEAN))):
        for step in range(_CORE + 1, middle + 1):
            for side in (-1, 1):
                outer, inner = (decibels[holed, middle + side * k] for k in (step, step - 1))
                decibels[holed, middle + side * step] = np.where(np.isnan(outer), inner, outer)
    return Profiles(decibels - (decibels @ _MEAN)[:, None], length)


@vector_kernel
def _sum_along(image: Floats, pieces: Floats, total: Floats, count: Floats) -> None:
    """Integrate the bilinear image along each piece's parallels; `count` is the length that was valid."""
    size, width, pixels = total.shape[1], np.uint32(image.shape[1]), image.reshape(-1)
    row, spacing = empty_row(size), ACROSS[1] - ACROSS[0]
    for i in range(len(pieces)):
        dx, dy = pieces[i, 1, 0] - pieces[i, 0, 0], pieces[i, 1, 1] - pieces[i, 0, 1]
        length = np.hypot(dx, dy)
        if length == 0:
            continue
        stations, sums, counts = int(length) + 1, total[i], count[i]
        step = np.float32(length / stations)
        across_x, across_y = np.float32(-spacing * dy / length), np.float32(spacing * dx / length)
        for station in range(stations):
            share = (station + 0.5) / stations
            x0, y0 = np.float32(pieces[i, 0, 0] + share * dx), np.float32(pieces[i, 0, 1] + share * dy)
            place_row(row, width, x0, y0, across_x, across_y)
            for k in range(size):
                value = sample(pixels, width, row, k)
                if value == value:
                    sums[k] += step * value
                    counts[k] += step
