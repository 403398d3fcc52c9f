"""Radar images of one date, read as power by window.

A `Raster` says where the pixels are and what was learnt about them, and holds no open handle, so a task
can carry it to any thread or machine. `read_power` is a pure function of it and a window.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..compute import in_threads
from ..errors import EmptyInputError, InputError
from .bands import ArrayStore, Band, Image, read_bands
from .georeferencing import Georeferencing
from .masks import PolygonMask, RasterMask, open_mask
from .options import ImageOptions
from .paths import as_path
from .radiometry import BORDER_RAMP, BORDER_RUN, SCALES, borders, guess_scale, to_power
from .series import open_dates
from .tiles import Window, clipped, grown, place, tiles

# Images are decoded once, and kept at four bytes a pixel, if none has more pixels than the first
# number and all together no more than the second: 64 MB and 512 MB.
_HELD_EACH, _HELD_IN_ALL = 2**24, 2**27
# The scale and the gains are judged on a grid of chips with this side, in pixels.
_CHIP, _CHIPS_ACROSS = 64, 4
# Where those show nothing, or a mask may hide all, valid pixels are sought in strips or tiles of this size.
_SCAN_PIXELS, _SCAN_TILE = 2**23, 1024
_TASK_PIXELS = 2**19  # of a strip that one thread decodes: its temporaries then fit the processor's cache


@dataclass(frozen=True, eq=False)
class Raster:
    """An image of one date, and how to read it as power.

    Power is the mean, over the `channels` that have a value there, of each one's power times its gain.
    Zeros outside a border read as `floor`, so that their logarithm exists. `time` is that of the
    acquisition, in UTC, and `notes` tell the user what was guessed.

    A small image is decoded once, and `held` as power: it no longer needs its file. Only a copy that is
    pickled for another process reads the file again.
    """

    path: str
    shape: tuple[int, int]
    channels: tuple[Band, ...]
    scale: str
    georeferencing: Georeferencing = field(default_factory=Georeferencing)
    mask: RasterMask | PolygonMask | None = None
    gains: tuple[float, ...] = (1.0,)
    floor: float = 1e-12
    time: datetime | None = None
    notes: tuple[str, ...] = ()
    held: Floats | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held": None}

    @property
    def bands(self) -> tuple[int, ...]:
        """The numbers of the bands that are read, each in its file and from 1."""
        return tuple(band.index for band in self.channels)

    @property
    def crs(self) -> str | None:
        """The WKT of the image's own coordinates, if it has any."""
        return self.georeferencing.crs

    def to_coordinates(self, xy: Floats) -> Floats:
        """Pixel coordinates (..., 2), as (column, row) from the top-left corner, to the image's own."""
        return self.georeferencing.to_coordinates(xy)

    def to_pixels(self, xy: Floats) -> Floats:
        """The inverse of `to_coordinates`."""
        return self.georeferencing.to_pixels(xy)


def open_rasters(sources: Sequence[Any], options: ImageOptions) -> tuple[Raster, ...]:
    """A raster for each date in the sources, earliest first.

    Either all have a time or none has, and then they keep the order given. Rasters whose pixels lie in
    the same places share one `georeferencing` object. A date without valid pixels is left out.
    """
    scenes = open_dates(sources, options)
    grids = {scene.grid: scene for scene in reversed(scenes)}
    path = None if options.mask is None else as_path(options.mask, "mask")
    masks = {grid: path and open_mask(path, each.shape, each.georeferencing) for grid, each in grids.items()}
    pixels = [scene.shape[0] * scene.shape[1] for scene in scenes]
    hold = max(pixels) <= _HELD_EACH and sum(pixels) <= _HELD_IN_ALL

    def opened(scene: Image) -> Raster | EmptyInputError:
        shared = replace(scene, georeferencing=grids[scene.grid].georeferencing)
        try:
            return _raster_of(shared, options.scale, masks[scene.grid], hold=hold)
        except EmptyInputError as error:
            return error

    outcomes = in_threads(opened, scenes)
    rasters = [each for each in outcomes if isinstance(each, Raster)]
    blank = [each for each in outcomes if isinstance(each, EmptyInputError)]
    if not rasters:
        raise blank[0]
    notes = *rasters[0].notes, *(f"Left out a date: {error}" for error in blank)
    return replace(rasters[0], notes=notes), *rasters[1:]


def open_raster(path: Any, **options: Any) -> Raster:
    """The raster of an image of one date. The options are those of `ImageOptions`."""
    first, *others = open_rasters([path], ImageOptions(**options))
    if others:
        raise InputError(f"{first.path} holds {len(others) + 1} dates. Choose the bands of one (--band).")
    return first


def _raster_of(
    image: Image, scale: str | None, mask: RasterMask | PolygonMask | None, *, hold: bool
) -> Raster:
    """Look at an image of one date and settle how to read it. With `hold`, decode it now and keep it."""
    stored = image.bands
    image = _decoded(image) if hold else image
    chips, first = _sample(image), image.bands[0]
    scale, reason = _settle_scale(chips[0], f"{first.name} {first.unit}", Path(image.path).stem, scale)
    numbers = ", ".join(str(band.index) for band in stored)
    notes = [f"Read band {numbers} of {image.name} as {scale}: {reason}.", *image.notes]
    if (control := image.georeferencing.control) is not None:
        notes.append(f"The image is placed by its {len(control)} control points (GCPs).")
    if mask is not None:
        notes.append(f"Left out what {Path(mask.path).name} marks: its non-zero pixels, or its polygons.")
    raster = Raster(image.path, image.shape, image.bands, scale, image.georeferencing, mask)
    raster = _calibrated(replace(raster, time=first.time, notes=tuple(notes)), chips)
    if hold:
        power = np.concatenate(in_threads(lambda window: read_power(raster, window), _strips(image.shape)))
        raster = replace(
            raster, channels=tuple(stored[band.index - 1] for band in raster.channels), held=power
        )
    windows = tiles(raster.shape, _SCAN_TILE)
    if mask is not None and not any(np.isfinite(read_power(raster, window)).any() for window in windows):
        raise EmptyInputError(
            f"The mask {mask.path} leaves no valid pixels of {raster.path}. It must mark what to leave out, "
            "and be zero elsewhere."
        )
    return raster


def read_power(raster: Raster, window: Window) -> Floats:
    """The power in a window, as float32: NaN at nodata, borders, masked pixels and outside the image."""
    inside = clipped(window, raster.shape)
    shape = window[1] - window[0], window[3] - window[2]
    if inside[0] >= inside[1] or inside[2] >= inside[3]:
        return np.full(shape, np.nan, np.float32)
    padded = np.empty(shape, np.float32) if inside == tuple(window) else np.full(shape, np.nan, np.float32)
    power = padded[place(inside, window)]
    if raster.held is not None:
        power[:] = raster.held[slice(*inside[:2]), slice(*inside[2:])]
        return padded
    # With this margin, a pixel is judged to be border or not whichever window it is read in.
    wider = clipped(grown(inside, BORDER_RUN + BORDER_RAMP), raster.shape)
    power[:] = _combine(read_bands(raster.channels, wider), raster)[place(inside, wider)]
    if raster.mask is not None:
        power[raster.mask.read(inside)] = np.nan
    return padded


def _strips(shape: tuple[int, int], pixels: int = _TASK_PIXELS) -> list[Window]:
    height = max(1, pixels // shape[1])
    return [(row, min(row + height, shape[0]), 0, shape[1]) for row in range(0, shape[0], height)]


def _decoded(image: Image) -> Image:
    """The image with its values in memory."""
    parts = in_threads(lambda window: read_bands(image.bands, window), _strips(image.shape))
    store = ArrayStore(np.concatenate(parts, axis=1))
    bands = (replace(band, store=store, index=index) for index, band in enumerate(image.bands, 1))
    return replace(image, bands=tuple(bands))


def _combine(values: NDArray, raster: Raster) -> Floats:
    """The power of pixel values (bands, rows, columns). Each band has borders of its own."""
    powers = to_power(values, raster.scale)
    for band, power, gain in zip(values, powers, raster.gains, strict=True):
        blank = ~(power > 0) | (band == 0) if raster.scale == "db" else ~(power > 0)
        if blank.any():
            power[borders(blank)] = np.nan
        power *= gain
    power = powers.mean(axis=0) if len(powers) > 1 else powers[0]
    if len(powers) > 1 and (partial := np.isnan(power)).any():
        with np.errstate(invalid="ignore"):
            power[partial] = np.nansum(powers[:, partial], axis=0) / np.isfinite(powers[:, partial]).sum(
                axis=0
            )
    power[power == 0] = raster.floor
    return power


def _sample(image: Image) -> NDArray:
    """Chips (bands, k, rows, columns) from all over the image, or from wherever it has valid pixels."""
    height, width = (min(_CHIP, side) for side in image.shape)
    rows, columns = (
        np.unique(np.linspace(0, side - chip, 2 * _CHIPS_ACROSS + 1)[1::2].astype(int))
        for side, chip in zip(image.shape, (height, width), strict=True)
    )
    windows = [(row, row + height, column, column + width) for row in rows for column in columns]
    chips = np.stack([read_bands(image.bands, window) for window in windows], axis=1)
    return chips if len(_levels(chips)) > 1 else _scan(image)


def _scan(image: Image) -> NDArray:
    """The first strip of the image that shows anything, as one chip."""
    seen: set[float] = set()
    for window in _strips(image.shape, _SCAN_PIXELS):
        strip = read_bands(image.bands, window)
        seen |= _levels(strip)
        if len(seen) > 1:
            return strip[:, None]
    size = f"{image.path} ({image.shape[1]} x {image.shape[0]} pixels)"
    size += f" of {time:%Y-%m-%d}" if (time := image.bands[0].time) else ""
    if seen:
        raise EmptyInputError(f"{size} is blank: every valid pixel has the value {seen.pop():g}.")
    raise EmptyInputError(f"{size} has no valid pixels (0 %): all are nodata or zero.")


def _levels(values: NDArray) -> set[float]:
    """The lowest and the highest valid value: two if the pixels vary, one if not, none if all are blank."""
    if not values.any():
        return set()
    valid = values[np.isfinite(values) & (values != 0)]
    return {valid.min().item(), valid.max().item()} if valid.size else set()


def _settle_scale(chips: NDArray, label: str, name: str, given: str | None) -> tuple[str, str]:
    guess, reason = guess_scale(chips, label, name)
    if given is None:
        return guess, reason + " (override with --scale)"
    if str(given).lower() not in SCALES:
        raise InputError(f"scale must be one of {', '.join(SCALES)}, not {given!r}.")
    if (given.lower() == "complex") != (guess == "complex"):
        raise InputError(f"The scale cannot be {given!r}: the pixels are of type {chips.dtype}.")
    return given.lower(), "as asked"


def _calibrated(raster: Raster, chips: NDArray) -> Raster:
    """Give each band the same typical power, so that a weak one such as VH averages speckle down too."""
    powers = [power[power > 0] for power in to_power(chips, raster.scale)]
    live = {band: power for band, power in zip(raster.channels, powers, strict=True) if power.size}
    if not live:
        raise EmptyInputError(
            f"{raster.path} has no valid pixels when read as {raster.scale}. Is that its scale (--scale)?"
        )
    typical = np.array([np.median(power) for power in live.values()], float)
    gains = tuple((typical[0] / typical).tolist())
    floor = min(gain * float(power.min()) for gain, power in zip(gains, live.values(), strict=True))
    return replace(raster, channels=tuple(live), gains=gains, floor=floor / len(live))
