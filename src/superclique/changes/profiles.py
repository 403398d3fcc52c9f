"""Profiles: an image's brightness across stretches of line, averaged along each.

Brightness is a power of the pixels' values, with an exponent that is set by their own spread. So it is
the same whether a file's amplitudes were taken for power or its powers for amplitude.
"""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from ..arrays import Floats, Ints, bounds
from ..compute import vector_kernel
from ..io.rasters import Raster, read_power
from ..io.tiles import run_tasks
from ..radar.sampling import empty_row, place_row, sample
from ..segments.geometry import thinned
from .dates import Date
from .stretches import Stretches, opens

SPACING = 0.5
"""Between the samples of a profile, in units. Half a pixel keeps all that an oblique line shows."""
STRETCH = 2.0
"""The length of a stretch, in units."""

_CORE = 5  # samples to each side of the middle that must be valid
_FLAT = 1e-5  # a profile that varies by less than this share lies on a fill value: speckle never does
# Of the log of brightness. That makes it about the amplitude, whose mean is nearly as efficient under
# speckle as that of power, while a point target weighs far less.
_SPREAD = 0.42
_CHIP, _LAG = 64, 16  # pixels: the spread is measured in such chips, between pixels so far apart
_TILE = 4096, 512  # columns and rows: most files are stored in strips


@dataclass(frozen=True)
class Brightness:
    """The rule `exp(exponent * (log(power) - level))`."""

    exponent: float
    level: float

    def of(self, power: Floats) -> Floats:
        return np.exp((np.log(power) - np.float32(self.level)) * np.float32(self.exponent))


def brightness_of(date: Date, xy: Floats) -> Brightness:
    """The rule for an image, from chips around some of (n, 2) points of the map."""
    corners = np.round(np.nan_to_num(date.to_pixels(thinned(xy, 12)))).astype(int) - _CHIP // 2
    chips = np.log([read_power(date.raster, (y, y + _CHIP, x, x + _CHIP)) for x, y in corners.tolist()])
    differences = np.abs(chips[..., _LAG:] - chips[..., :-_LAG])
    differences = differences[differences > 0]
    if not len(differences):
        return Brightness(0.5, 0.0)
    spread = float(differences.mean()) * np.sqrt(np.pi) / 2
    return Brightness(_SPREAD / spread, float(np.nanmean(chips)))


def profiles_across(date: Date, rule: Brightness, stretches: Stretches, unit: float, reach: int) -> Floats:
    """The (n, 2 * reach + 1) profiles, towards each stretch's normal; zeros where the image shows nothing.

    `unit` is in the map's work coordinates. Where a flank lies on nodata, it goes on at its last level.
    """
    profiles = np.zeros((len(stretches), 2 * reach + 1), np.float32)
    (centre, inside), jacobian = (
        date.locate(stretches.middles),
        date.jacobian(thinned(stretches.middles, 256)),
    )
    along = stretches.heading * stretches.length[:, None] @ jacobian.T
    frames = np.stack([centre, along, stretches.normal @ (SPACING * unit * jacobian.T)], axis=1)
    block = max(int(SPACING * unit * np.sqrt(abs(np.linalg.det(jacobian))) + 0.5), 1)
    groups = _by_tile(centre, np.flatnonzero(inside), date.raster.shape[1])
    measure = partial(_tile_profiles, date.raster, rule, reach, block)
    for rows, part in zip(
        groups, run_tasks(measure, [frames[g] for g in groups], date.executor), strict=True
    ):
        profiles[rows] = part
    return profiles


def _by_tile(xy: Floats, rows: Ints, columns: int) -> list[Ints]:
    column, row = (xy[rows] / _TILE).astype(np.int32).T
    tile = row * (columns // _TILE[0] + 1) + column
    order = np.argsort(tile, kind="stable")
    return np.split(rows[order], np.flatnonzero(opens(tile[order])))[1:]


def _tile_profiles(raster: Raster, rule: Brightness, reach: int, block: int, frames: Floats) -> Floats:
    """`frames` (n, 3, 2) hold each stretch's middle, its extent and one step across it, in pixels.

    Squares of `block` pixels are averaged first, so that samples which lie far apart miss none.
    """
    margin = np.abs(frames[:, 1]).max() / 2 + reach * np.abs(frames[:, 2]).max() + 2 * block
    low, high = bounds(frames[:, 0])
    (x0, y0), (x1, y1) = (block * np.array([(low - margin) // block, (high + margin) // block + 1])).tolist()
    image = rule.of(read_power(raster, (int(y0), int(y1), int(x0), int(x1))))
    if block > 1:
        image = reduce(np.add, (image[row::block] for row in range(block)))
        image = reduce(np.add, (image[:, column::block] for column in range(block))) / np.float32(block**2)
    frames = (frames - [(x0 + block / 2, y0 + block / 2), (0, 0), (0, 0)]) / block
    profiles = np.zeros((len(frames), 2 * reach + 1), np.float32)
    _average_along(image, frames.astype(np.float32), profiles)
    return profiles


@vector_kernel
def _average_along(image: Floats, frames: Floats, profiles: Floats) -> None:
    """Fill each profile with the means of the bilinear image along its stretch's parallels."""
    size, width, pixels = profiles.shape[1], np.uint32(image.shape[1]), image.reshape(-1)
    row, middle = empty_row(size), size // 2
    for i in range(len(frames)):
        stations, sums = int(np.hypot(frames[i, 1, 0], frames[i, 1, 1]) + 0.5) or 1, profiles[i]
        dx, dy, weight = frames[i, 2, 0], frames[i, 2, 1], np.float32(1 / stations)
        for station in range(stations):
            share = np.float32((station + 0.5) / stations - 0.5)
            x0, y0 = frames[i, 0, 0] + share * frames[i, 1, 0], frames[i, 0, 1] + share * frames[i, 1, 1]
            place_row(row, width, x0, y0, dx, dy)
            for k in range(size):
                sums[k] += weight * sample(pixels, width, row, k)
        unrest = np.float32(0)
        for k in range(middle - _CORE, middle + _CORE + 1):
            unrest += abs(sums[k] - sums[middle])
        if not unrest > _FLAT * sums[middle]:
            for k in range(size):
                sums[k] = 0
        for k in range(_CORE + 1, middle + 1):
            for side in (-1, 1):
                if sums[middle + side * k] != sums[middle + side * k]:
                    sums[middle + side * k] = sums[middle + side * (k - 1)]
