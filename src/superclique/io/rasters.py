"""Radar images of one date, read as power by window.

A `Raster` says where the pixels are and what was learnt about them, and holds no open handle, so a task
can carry it to any thread or machine. `read_power` is a pure function of it and a window.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compute import cores, in_pool_thread, in_threads
from ..errors import EmptyInputError
from .bands import Band, StoredImage, read_bands
from .calibration import Calibration, calibrate
from .fill import RAMP, RUN
from .georeferencing import Georeferencing
from .masks import PolygonMask, RasterMask, open_mask
from .offline import is_address
from .options import ImageOptions
from .radiometry import Guess, by_odds
from .series import Acquisition, open_dates
from .tiles import Window, clipped, grown, place, slices, strips, tiles

# These are judgements, which trade memory for time and change no result.
# Images are decoded once, and kept at four bytes a pixel, if none has more pixels than the first
# number and all together no more than the second: 64 MB and 512 MB.
_HELD_EACH, _HELD_IN_ALL = 2**24, 2**27
_HELD_REMOTE = 2**20  # of a larger image on the network, only the windows that are needed are fetched
_BATCH_VALUES = 2**25  # that are decoded at once from the dates of one file
_TASK_PIXELS = 2**19  # of a strip that one thread converts: its temporaries then fit the processor's cache
_SCAN_TILE = 1024  # pixels a side of the windows in which valid pixels are sought under a mask


@dataclass(frozen=True, eq=False)
class Raster:
    """An image of one date, and how to read it as power.

    `path` names the source, which may be a product or an array: read pixels only through `read_power`.
    `stored` are all its bands of this date, and `calibration` says which are used and how. `time` is that
    of the acquisition, in UTC, and `notes` tell the user what was guessed.

    A small image is decoded once, and `held` as power: it no longer needs its file. Only a copy that is
    pickled for another process reads the file again.
    """

    path: str
    shape: tuple[int, int]
    georeferencing: Georeferencing
    stored: tuple[Band, ...]
    calibration: Calibration
    masks: tuple[RasterMask | PolygonMask, ...] = ()
    time: datetime | None = None
    notes: tuple[str, ...] = ()
    held: Floats | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held": None}

    @property
    def bands(self) -> tuple[int, ...]:
        """The numbers of the bands that are read, each in its file and from 1."""
        return tuple(band.index for band in self.calibration.bands)

    @property
    def scale(self) -> str:
        """What the stored numbers are: "amplitude", "power", "db" or "complex"."""
        return self.calibration.guess.scale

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
    grids = {scene.image.grid: scene.image for scene in scenes}
    masks = {
        grid: () if options.mask is None else (open_mask(options.mask, image, options.remote),)
        for grid, image in grids.items()
    }
    pixels = [math.prod(scene.image.shape) for scene in scenes]
    most = _HELD_REMOTE if any(map(is_address, sources)) else _HELD_EACH
    hold = max(pixels) <= most and sum(pixels) <= _HELD_IN_ALL

    def opened(scene: Acquisition, decoded: StoredImage | None, guess: Guess | None = None) -> Raster:
        placed = grids[scene.image.grid].georeferencing
        return _raster_of(scene, decoded, placed, options, masks[scene.image.grid], guess)

    def unless_blank(scene: Acquisition, decoded: StoredImage | None) -> Raster | EmptyInputError:
        try:
            return opened(scene, decoded)
        except EmptyInputError as error:
            return error

    def attempted(batch: list[Acquisition]) -> list[Raster | EmptyInputError]:
        images = _decoded([scene.image for scene in batch]) if hold else [None] * len(batch)
        return in_threads(lambda pair: unless_blank(*pair), zip(batch, images, strict=True))

    batches = _batches(scenes)
    outcomes = dict(zip(chain(*batches), chain(*in_threads(attempted, batches)), strict=True))
    rasters = {scene: each for scene in scenes if isinstance(each := outcomes[scene], Raster)}
    blank = {scene.image: each for scene in scenes if isinstance(each := outcomes[scene], EmptyInputError)}
    if not rasters:
        raise blank[scenes[0].image]
    # Where the pixels of a date leave its scale in doubt, those of all dates decide it.
    odds = [each.calibration.guess.odds for each in rasters.values()]
    common = by_odds(float(np.mean([each for each in odds if np.isfinite(each)] or 0)))
    for scene, raster in rasters.items():
        if raster.calibration.guess.is_doubtful and raster.scale != common.scale:
            rasters[scene] = opened(scene, _decoded([scene.image])[0] if hold else None, common)
    notes = [
        f"Left out a date: {str(error).replace(image.path, image.name)}" for image, error in blank.items()
    ]
    return _with_notes(list(rasters.values()), notes)


def _batches(scenes: list[Acquisition]) -> list[list[Acquisition]]:
    """Dates to decode together. A file that interleaves its bands costs as much for one as for all."""
    files = defaultdict(list)
    for scene in scenes:
        files[scene.image.bands[0].store].append(scene)
    batches = []
    for dates in files.values():
        size = max(1, _BATCH_VALUES // (math.prod(dates[0].image.shape) * len(dates[0].image.bands)))
        batches += [dates[start : start + size] for start in range(0, len(dates), size)]
    return batches


def _with_notes(rasters: list[Raster], notes: list[str]) -> tuple[Raster, ...]:
    """The rasters with notes on the whole series. What holds for every date is said in the same words."""
    general = [
        [note.replace(f" of {Path(each.path).name}", " of each date") for note in each.notes]
        for each in rasters
    ]
    shared = set.intersection(*map(set, general)) if len(rasters) > 1 else set()
    return tuple(
        replace(
            each, notes=(*(a if a in shared else b for a, b in zip(own, each.notes, strict=True)), *notes)
        )
        for each, own in zip(rasters, general, strict=True)
    )


def read_power(raster: Raster, window: Window) -> Floats:
    """The power in a window, as float32: NaN at nodata, borders, masked pixels and outside the image."""
    inside = clipped(window, raster.shape)
    shape = window[1] - window[0], window[3] - window[2]
    if inside[0] >= inside[1] or inside[2] >= inside[3]:
        return np.full(shape, np.nan, np.float32)
    padded = np.empty(shape, np.float32) if inside == tuple(window) else np.full(shape, np.nan, np.float32)
    held = raster.held
    padded[place(inside, window)] = _converted(raster, inside) if held is None else held[slices(inside)]
    return padded


def _converted(raster: Raster, window: Window) -> Floats:
    """The power in a window within the image, from its stored values."""
    # With this margin, a pixel is judged to be fill or not whichever window it is read in.
    wider = clipped(grown(window, 2 * RUN + RAMP), raster.shape)
    power = raster.calibration.power(wider)[place(window, wider)]
    for mask in raster.masks:
        power[mask.read(window)] = np.nan
    return power


def _raster_of(
    scene: Acquisition,
    decoded: StoredImage | None,
    placed: Georeferencing,
    options: ImageOptions,
    masks: tuple[RasterMask | PolygonMask, ...],
    guess: Guess | None,
) -> Raster:
    """The raster of one date, which is held if the image comes `decoded`."""
    image = replace(decoded or scene.image, georeferencing=placed)
    calibration, notes = calibrate(image, options, guess)
    if (control := image.georeferencing.control) is not None:
        notes.append(f"The image is placed by its {len(control)} control points (GCPs).")
    flags = dict.fromkeys(band.flags for band in image.bands if band.flags)
    notes += [*image.notes, *(f"Left out what {Path(mask.path).name} marks." for mask in masks)]
    notes += ["Left out the layover and shadow that the product marks."] * bool(flags)
    masks += tuple(open_mask(path, image, options.remote) for path in flags)
    time = image.bands[0].time
    raster = Raster(
        image.path, image.shape, image.georeferencing, scene.stored, calibration, masks, time, tuple(notes)
    )
    if decoded:
        held = np.empty(image.shape, np.float32)
        in_threads(
            lambda window: np.copyto(held[slices(window)], _converted(raster, window)),
            strips(image.shape, _TASK_PIXELS),
        )
        unloaded = calibration.reading(dict(zip(image.bands, scene.image.bands, strict=True)))
        raster = replace(raster, calibration=unloaded, held=held)
    windows = tiles(raster.shape, _SCAN_TILE)
    if masks and not any(np.isfinite(read_power(raster, window)).any() for window in windows):
        raise EmptyInputError(
            f"The mask {Path(masks[0].path).name} leaves no valid pixels of {raster.path}. It must mark what "
            "to leave out, and be zero elsewhere."
        )
    return raster


def _decoded(images: list[StoredImage]) -> list[StoredImage]:
    """Images of one grid, with their values in memory. Reads are few, as some formats cannot seek."""
    shape, bands = images[0].shape, [band for image in images for band in image.bands]
    share = math.prod(shape) // (1 if in_pool_thread() else cores()) + shape[1]
    parts = in_threads(partial(read_bands, bands), strips(shape, max(share, _TASK_PIXELS)))
    planes = iter(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1))
    return [
        replace(image, bands=tuple(replace(band, store=_Plane(next(planes))) for band in image.bands))
        for image in images
    ]


@dataclass(frozen=True, eq=False)
class _Plane:
    """One decoded band, which keeps the number that it has in its file."""

    values: Any

    def read(self, indexes: tuple[int, ...], window: Window) -> Any:
        return self.values[slices(window)][None]
