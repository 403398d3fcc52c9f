"""A radar image as grey pictures: the whole of it reduced, or a part in full."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from ..arrays import Floats
from ..io.rasters import Raster, read_power
from ..io.tiles import Progress, Window, run_tasks, tiles

OVERVIEW_SIDE = 3072  # larger images are reduced to this, by averaging their power
STRETCH = (1.0, 99.6)  # the percentiles shown as black and white; hedges live in the bright tail
WHITE, GAMMA = 225, 1.3  # both dim the image a little, so that coloured lines stand out
NODATA_GREY = 24
_TILE = 2048
_SAMPLES = 100_000


@dataclass(frozen=True)
class Backdrop:
    """An image's overview, each pixel of which is `factor` of the image's across."""

    raster: Raster
    overview: Image.Image
    factor: int
    levels: tuple[float, float]  # the dB of black and of white

    def picture(self, box: Floats, size: tuple[int, int]) -> Image.Image:
        """The part between two corners (2, 2) in pixel coordinates, at `size` (width, height)."""
        factor = self.factor if (box[1, 0] - box[0, 0]) / size[0] >= self.factor else 1
        (left, top), (right, bottom) = (
            np.floor(box[0] / factor).astype(int),
            np.ceil(box[1] / factor).astype(int),
        )
        if factor == self.factor:
            part = Image.new("L", (right - left, bottom - top), NODATA_GREY)
            part.paste(self.overview, (-left, -top))
        else:
            part = _grey(read_power(self.raster, (top, bottom, left, right)), self.levels)
        inner = np.clip(box / factor - [left, top], 0, part.size)
        return part.resize(size, Image.Resampling.BICUBIC, tuple(inner.ravel()))


def read_backdrop(raster: Raster, progress: Progress | None = None) -> Backdrop:
    """Read an image once, tile by tile."""
    factor = -(-max(raster.shape) // OVERVIEW_SIDE)
    rows, columns = (-(-side // factor) for side in raster.shape)
    windows = tiles((rows, columns), max(_TILE // factor, 1))
    power = np.empty((rows, columns), np.float32)
    parts = run_tasks(partial(_reduced, raster, factor), windows, None, progress, "reading the overview")
    for (top, bottom, left, right), part in zip(windows, parts, strict=True):
        power[top:bottom, left:right] = part
    valid = power[power > 0]
    low, high = (
        10 * np.log10(np.percentile(valid[:: len(valid) // _SAMPLES + 1], STRETCH)) if len(valid) else (0, 0)
    )
    # Averaging narrowed the speckle, and parts shown in full need room for it.
    room = 2.0 if factor > 1 else 0.01
    levels = float(low - room), float(high + room)
    return Backdrop(raster, _grey(power, levels), factor, levels)


def _reduced(raster: Raster, factor: int, window: Window) -> Floats:
    """The mean power in each square of `factor` pixels; NaN if any of them is."""
    top, bottom, left, right = (factor * edge for edge in window)
    power = read_power(raster, (top, bottom, left, right))
    rows = power.reshape(-1, factor, power.shape[1]).sum(axis=1)
    return np.sum([rows[:, column::factor] for column in range(factor)], axis=0) / np.float32(factor**2)


def _grey(power: Floats, levels: tuple[float, float]) -> Image.Image:
    share = np.clip((10 * np.log10(power) - levels[0]) / (levels[1] - levels[0]), 0, 1)
    return Image.fromarray(np.nan_to_num(WHITE * share**GAMMA, nan=NODATA_GREY).astype(np.uint8))
