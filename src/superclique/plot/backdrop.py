"""A radar image as grey pictures: the whole of it reduced, or a part in full."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from ..arrays import Floats
from ..io.rasters import Raster, read_power
from ..io.tiles import Window, run_tasks, tiles
from ..progress import Progress

OVERVIEW_SIDE = 3072  # larger images are reduced to this, by averaging their power
STRETCH = (1.0, 99.6)  # the percentiles shown as black and white; hedges live in the bright tail
WHITE, GAMMA = 225, 1.3  # both dim the image a little, so that coloured lines stand out
NODATA_GREY = 24
_TILE = 2048  # pixels of the image that one task reads, a side
_SAMPLES = 100_000  # enough for the percentiles


@dataclass(frozen=True)
class Backdrop:
    """An image's overview, each pixel of which is `factor` of the image's across."""

    raster: Raster
    overview: Image.Image
    factor: int
    levels: tuple[float, float]  # the dB of black and of white
    corner: tuple[int, int] = (0, 0)  # the column and row of the image at which the overview begins

    def close_up(self, box: Floats) -> "Backdrop":
        """A backdrop of the part between two corners (2, 2) at full resolution, which is read just once."""
        (left, top), (right, bottom) = np.floor(box[0]).astype(int), np.ceil(box[1]).astype(int)
        part = _grey(read_power(self.raster, (top, bottom, left, right)), self.levels)
        return replace(self, overview=part, factor=1, corner=(left, top))

    def picture(self, box: Floats, size: tuple[int, int]) -> Image.Image:
        """The part between two corners (2, 2) in pixel coordinates, at `size` (width, height)."""
        if self.is_too_coarse(box, size[0]):
            return self.close_up(box).picture(box, size)
        box = (box - self.corner) / self.factor
        (left, top), (right, bottom) = np.floor(box[0]).astype(int), np.ceil(box[1]).astype(int)
        part = Image.new("L", (right - left, bottom - top), NODATA_GREY)
        part.paste(self.overview, (-left, -top))
        return part.resize(
            size, Image.Resampling.BICUBIC, tuple(np.clip(box - [left, top], 0, part.size).ravel())
        )

    def is_too_coarse(self, box: Floats, width: int) -> bool:
        """Whether a picture of that width would show more than the overview holds."""
        return self.factor > max((box[1, 0] - box[0, 0]) / width, 1)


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
