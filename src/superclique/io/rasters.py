"""Radar images as they come, read as power by window.

A `Raster` holds a path and what was learnt about the file, but no pixels and no open handle, so a task
can carry it to any thread or machine. `read_power` is a pure function of it and a window.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp

from ..arrays import Floats
from ..errors import EmptyInputError, InputError, LimitError
from .datasets import MAX_PIXELS, locate, open_dataset, read_georeferencing
from .georeferencing import Georeferencing
from .masks import PolygonMask, RasterMask, open_mask
from .paths import PathLike, as_path
from .radiometry import BORDER_RAMP, BORDER_RUN, SCALES, borders, guess_scale, to_power
from .tiles import Window, clipped, grown, place, tiles
from .values import check_complete, read_values, read_window, strip_height

Bands = int | str | Sequence[int | str]

# The scale and the gains are judged on a grid of chips with this side, in pixels.
_CHIP, _CHIPS_ACROSS = 64, 4
# Where those show nothing, or a mask may hide all, valid pixels are sought in strips or tiles of this size.
_SCAN_PIXELS, _SCAN_TILE = 2**23, 1024
# Bands that processors put beside the backscatter.
_AUXILIARY = (
    "angle",
    "incidence",
    "mask",
    "elevation",
    "layover",
    "shadow",
    "phase",
    "latitude",
    "longitude",
)


@dataclass(frozen=True, eq=False)
class Raster:
    """An image file, and how to read it as power.

    Power is the sum over `bands` (numbered from 1) of each one's power times its gain. Zeros outside
    a border read as `floor`, so that their logarithm exists. `strip` is the file's `strip_height`, and
    `notes` tell the user what was guessed.
    """

    path: str
    shape: tuple[int, int]
    bands: tuple[int, ...]
    scale: str
    georeferencing: Georeferencing = field(default_factory=Georeferencing)
    mask: RasterMask | PolygonMask | None = None
    gains: tuple[float, ...] = (1.0,)
    floor: float = 1e-12
    strip: int | None = None
    notes: tuple[str, ...] = ()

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


def open_raster(
    path: PathLike,
    *,
    band: Bands | None = None,
    scale: str | None = None,
    mask: PathLike | None = None,
    crs: Any = None,
    georeferencing: str | None = None,
) -> Raster:
    """Look at an image and settle how to read it. `ReadOptions` describes the options."""
    path, mask = locate(path), None if mask is None else as_path(mask, "mask")
    with open_dataset(path) as dataset:
        if dataset.width * dataset.height > MAX_PIXELS:
            raise LimitError(
                f"{path} has {dataset.width:,} x {dataset.height:,} pixels; the limit is {MAX_PIXELS:,}. "
                "Cut it into parts."
            )
        bands = _default_bands(dataset) if band is None else _chosen_bands(dataset, band)
        placed = read_georeferencing(dataset, crs, georeferencing)
        check_complete(dataset)
        chips, strip = _sample(dataset, bands), strip_height(dataset, bands)
        label = f"{dataset.descriptions[bands[0] - 1] or ''} {dataset.units[bands[0] - 1] or ''}"
        scale, reason = _settle_scale(chips[0], label, Path(path).stem, scale)
        notes = [f"Read band {', '.join(map(str, bands))} of {Path(path).name} as {scale}: {reason}."]
        if placed.control is not None:
            notes.append(f"The image is placed by its {len(placed.control)} control points (GCPs).")
        raster = Raster(path, dataset.shape, bands, scale, placed, strip=strip, notes=tuple(notes))
    raster = _calibrated(raster, chips)
    return raster if mask is None else _masked(raster, mask)


def read_power(raster: Raster, window: Window) -> Floats:
    """The power in a window, as float32: NaN at nodata, borders, masked pixels and outside the image."""
    inside = clipped(window, raster.shape)
    shape = window[1] - window[0], window[3] - window[2]
    if inside[0] >= inside[1] or inside[2] >= inside[3]:
        return np.full(shape, np.nan, np.float32)
    # With this margin, a pixel is judged to be border or not whichever window it is read in.
    wider = clipped(grown(inside, BORDER_RUN + BORDER_RAMP), raster.shape)
    values = read_window(raster.path, raster.bands, wider, raster.strip)
    padded = np.empty(shape, np.float32) if inside == tuple(window) else np.full(shape, np.nan, np.float32)
    power = padded[place(inside, window)]
    power[:] = _combine(values, raster)[place(inside, wider)]
    if raster.mask is not None:
        power[raster.mask.read(inside)] = np.nan
    return padded


def _masked(raster: Raster, path: PathLike) -> Raster:
    notes = *raster.notes, f"Left out what {Path(path).name} marks: its non-zero pixels, or its polygons."
    masked = replace(raster, mask=open_mask(path, raster.shape, raster.georeferencing), notes=notes)
    if not any(np.isfinite(read_power(masked, window)).any() for window in tiles(raster.shape, _SCAN_TILE)):
        raise EmptyInputError(
            f"The mask {path} leaves no valid pixels of {raster.path}. It must mark what to leave out, "
            "and be zero elsewhere."
        )
    return masked


def _combine(values: NDArray, raster: Raster) -> Floats:
    """The power of pixel values (bands, rows, columns), with their borders blanked."""
    power = to_power(values[0], raster.scale)
    if len(values) > 1:
        power *= raster.gains[0]
        for band, gain in zip(values[1:], raster.gains[1:], strict=True):
            power += gain * to_power(band, raster.scale)
    blank = ~(power > 0)
    if raster.scale == "db":
        blank |= (values == 0).all(axis=0)
    if blank.any():
        power[power == 0] = raster.floor
        power[borders(blank)] = np.nan
    return power


def _default_bands(dataset: Any) -> tuple[int, ...]:
    """Every band but transparency and those whose names say that they are not backscatter."""
    if dataset.count == 0:
        choices = "\n  ".join(dataset.subdatasets)
        raise InputError(f"{dataset.name} holds several images. Give one of these as the path:\n  {choices}")
    bands = tuple(
        band
        for band, colour, name in zip(dataset.indexes, dataset.colorinterp, dataset.descriptions, strict=True)
        if colour != ColorInterp.alpha and not any(word in (name or "").lower() for word in _AUXILIARY)
    )
    return bands or dataset.indexes


def _chosen_bands(dataset: Any, choice: Bands) -> tuple[int, ...]:
    known = {name.lower(): band for band, name in enumerate(dataset.descriptions, 1) if name}
    known |= {str(band): band for band in dataset.indexes}
    wanted = [str(each).lower() for each in np.atleast_1d(np.array(choice, object))]
    if not wanted or not known.keys() >= set(wanted):
        names = [
            f"{band} ({name})" if name else str(band) for band, name in enumerate(dataset.descriptions, 1)
        ]
        raise InputError(f"{dataset.name} has no band {choice!r}. Its bands are {', '.join(names)}.")
    return tuple(known[each] for each in wanted)


def _sample(dataset: Any, bands: tuple[int, ...]) -> NDArray:
    """Chips (bands, k, rows, columns) from all over the image, or from wherever it has valid pixels."""
    height, width = (min(_CHIP, side) for side in dataset.shape)
    rows, columns = (
        np.unique(np.linspace(0, side - chip, 2 * _CHIPS_ACROSS + 1)[1::2].astype(int))
        for side, chip in zip(dataset.shape, (height, width), strict=True)
    )
    windows = [(row, row + height, column, column + width) for row in rows for column in columns]
    chips = np.stack([read_values(dataset, bands, window) for window in windows], axis=1)
    return chips if len(_levels(chips)) > 1 else _scan(dataset, bands)


def _scan(dataset: Any, bands: tuple[int, ...]) -> NDArray:
    """The first strip of the image that shows anything, as one chip."""
    height, seen = max(1, _SCAN_PIXELS // dataset.width), set()
    for row in range(0, dataset.height, height):
        strip = read_values(dataset, bands, (row, min(row + height, dataset.height), 0, dataset.width))
        seen |= _levels(strip)
        if len(seen) > 1:
            return strip[:, None]
    size = f"{dataset.name} ({dataset.width} x {dataset.height} pixels)"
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
    live = {band: power for band, power in zip(raster.bands, powers, strict=True) if power.size}
    if not live:
        raise EmptyInputError(
            f"{raster.path} has no valid pixels when read as {raster.scale}. Is that its scale (--scale)?"
        )
    typical = np.array([np.median(power) for power in live.values()], float)
    gains = tuple((typical[0] / typical / len(typical)).tolist())
    floor = min(gain * float(power.min()) for gain, power in zip(gains, live.values(), strict=True))
    return replace(raster, bands=tuple(live), gains=gains, floor=floor)
