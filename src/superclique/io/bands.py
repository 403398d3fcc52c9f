"""An image as it is stored: bands of numbers on one grid, before anything is known of what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .georeferencing import Georeferencing
from .tiles import Window, slices

_POLARISATION = re.compile(r"(?<![a-z])(?:[hv][hv]|[rlc][hv])(?![a-z])")


class Store(Protocol):
    """Where the numbers of some bands are kept."""

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        """Values (bands, rows, columns), with NaN for nodata. Bands count from 1."""


@dataclass(frozen=True, eq=False)
class ArrayStore:
    """Bands as arrays (rows, columns), which may be masked, packed, or lazy as xarray's are."""

    planes: tuple[Any, ...]
    nodata: float | None = None
    factor: float = 1.0
    offset: float = 0.0

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        parts = [self.planes[index - 1][slices(window)] for index in indexes]
        stored = np.stack([np.asarray(part) for part in parts])
        values = unpacked(stored, self.factor, self.offset)
        if isinstance(parts[0], np.ma.MaskedArray):
            values = blanked(values, np.stack([np.ma.getmaskarray(part) for part in parts]))
        return values if self.nodata is None else blanked(values, stored == self.nodata)


@dataclass(frozen=True)
class Band:
    """Band `index` of a store. `name` and `unit` are empty where the source gives none.

    `flags` is the path of the product's own mask of layover and shadow, if it has one.
    """

    store: Store
    index: int
    name: str = ""
    unit: str = ""
    time: datetime | None = None
    flags: str | None = None

    @property
    def label(self) -> str:
        """What to call the band in a message: its polarisation, or else its name, or else its number."""
        return (polarisation(self.name) or "").upper() or self.name or str(self.index)

    @property
    def words(self) -> list[str]:
        """The words of the name, in lower case: "Sigma0_VV_db" has sigma0, vv and db."""
        return re.findall(r"[a-z0-9]+", self.name.lower())


@dataclass(frozen=True, eq=False)
class StoredImage:
    """Bands on one grid. `path` is that of the file or product, or else says what the source was."""

    path: str
    shape: tuple[int, int]
    georeferencing: Georeferencing
    bands: tuple[Band, ...]
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return Path(self.path).name

    @property
    def grid(self) -> tuple[Any, ...]:
        """A key that is equal for images whose pixels lie in the same places."""
        placed = self.georeferencing
        control = None if placed.control is None else placed.control.tobytes()
        return self.shape, placed.crs, placed.matrix.tobytes(), control

    def dated(self, times: Sequence[datetime | None]) -> "StoredImage":
        """The image with a time for each band."""
        bands = (replace(band, time=time) for band, time in zip(self.bands, times, strict=True))
        return replace(self, bands=tuple(bands))


def polarisation(name: str) -> str | None:
    """The polarisation that a band's or a file's name gives, as "vv"."""
    found = _POLARISATION.search(name.lower())
    return found and found[0]


def read_bands(bands: Sequence[Band], window: Window) -> NDArray:
    """The values (bands, rows, columns) of a window, with one read of each store."""
    runs = groupby(bands, key=lambda band: band.store)
    parts = [store.read(tuple(band.index for band in run), window) for store, run in runs]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def unpacked(values: NDArray, factor: Any, offset: Any) -> NDArray:
    """Values (bands, rows, columns) times a factor plus an offset, which may differ between the bands."""
    factor, offset = (np.reshape(np.float32(each), (-1, 1, 1)) for each in (factor, offset))
    return values * factor + offset if (factor != 1).any() or offset.any() else values


def blanked(values: NDArray, missing: NDArray) -> NDArray:
    """Values with NaN where they are missing. Whole numbers stay whole if none is."""
    return np.where(missing, np.float32(np.nan), values) if missing.any() else values
