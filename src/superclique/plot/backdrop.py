"""A radar image as grey pictures: the whole of it reduced, or a part in full."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from ..arrays import Floats
from ..io.rasters import Raster, read_power
from ..io.tiles import Window, run_tasks, tiles
from ..progress import Progress
from .dates import POOLED, Pass, cells_of, gain, mean_chips, resampled

# These were chosen by eye.
OVERVIEW_SIDE = 3072  # larger images are reduced to this, by averaging their power
STRETCH = (1.0, 99.6)  # the percentiles shown as black and white; hedges live in the bright tail
WHITE, GAMMA = 225, 1.3  # both dim the image a little, so that coloured lines stand out
NODATA_GREY = 24
_TILE = 2048  # pixels of the image that one task reads, a side
_CELLS = 32  # across a picture; within one, another date is placed bilinearly
_SAMPLES = 100_000  # enough for the percentiles


@dataclass(frozen=True)
class Backdrop:
    """An image's overview, each pixel of which is `factor` of the image's across."""

    raster: Raster
    overview: Image.Image
    factor: int
    levels: tuple[float, float]  # the dB of black and of white
    passes: tuple[Pass, ...]  # those whose mean it shows, or none if it shows the image itself

    def picture(self, box: Floats, size: tuple[int, int]) -> Image.Image:
        """The part between two corners (2, 2) in pixel coordinates, at `size` (width, height)."""
        if self.factor > max((box[1, 0] - box[0, 0]) / size[0], 1):  # the overview would be blurred
            passes = self.passes or (Pass(self.raster, np.asarray),)
            power = mean_chips(passes, self.raster, box[None], np.ones((1, len(passes)), bool), size, None)
            return Image.fromarray(grey(power[0], self.levels))
        box = box / self.factor
        (left, top), (right, bottom) = np.floor(box[0]).astype(int), np.ceil(box[1]).astype(int)
        part = Image.new("L", (right - left, bottom - top), NODATA_GREY)
        part.paste(self.overview, (-left, -top))
        return part.resize(
            size, Image.Resampling.BICUBIC, tuple(np.clip(box - [left, top], 0, part.size).ravel())
        )


def read_backdrop(raster: Raster, passes: Sequence[Pass] = (), progress: Progress | None = None) -> Backdrop:
    """An image; or of a series, the mean of its last few `passes` in that image's pixels."""
    power, factor = _overview(raster, progress)
    passes = passes[-POOLED:] if len(passes) > 1 else ()
    if passes:
        size = power.shape[::-1]
        cells, (total, count) = factor * cells_of(size, _CELLS), np.zeros((2, *power.shape), np.float32)
        for each in passes:
            own, reduction = (power, factor) if each.raster is raster else _overview(each.raster, progress)
            own = resampled(Image.fromarray(own), each.to_pixels(cells) / reduction, size)
            total += gain(each.raster, raster) * np.nan_to_num(own)
            count += np.isfinite(own)
        power = np.where(count > 0, total / np.maximum(count, 1), power)
    valid = power[power > 0]
    low, high = (
        10 * np.log10(np.percentile(valid[:: len(valid) // _SAMPLES + 1], STRETCH)) if len(valid) else (0, 0)
    )
    # Averaging narrowed the speckle, and parts shown in full need room for it.
    room = 2.0 if factor > 1 else 0.01
    levels = float(low - room), float(high + room)
    return Backdrop(raster, Image.fromarray(grey(power, levels)), factor, levels, tuple(passes))


def _overview(raster: Raster, progress: Progress | None) -> tuple[Floats, int]:
    """An image's power, read once and tile by tile, and the factor by which it is reduced."""
    factor = -(-max(raster.shape) // OVERVIEW_SIDE)
    rows, columns = (-(-side // factor) for side in raster.shape)
    windows = tiles((rows, columns), max(_TILE // factor, 1))
    power = np.empty((rows, columns), np.float32)
    parts = run_tasks(partial(_reduced, raster, factor), windows, None, progress, "reading the overview")
    for (top, bottom, left, right), part in zip(windows, parts, strict=True):
        power[top:bottom, left:right] = part
    return power, factor


def _reduced(raster: Raster, factor: int, window: Window) -> Floats:
    """The mean power in each square of `factor` pixels; NaN if any of them is."""
    top, bottom, left, right = (factor * edge for edge in window)
    power = read_power(raster, (top, bottom, left, right))
    rows = power.reshape(-1, factor, power.shape[1]).sum(axis=1)
    return np.sum([rows[:, column::factor] for column in range(factor)], axis=0) / np.float32(factor**2)


def grey(power: Floats, levels: tuple[float, float]) -> np.ndarray:
    """Power as bytes, between the decibels of black and of white."""
    share = np.clip((10 * np.log10(power) - levels[0]) / (levels[1] - levels[0]), 0, 1)
    return np.nan_to_num(WHITE * share**GAMMA, nan=NODATA_GREY).astype(np.uint8)
