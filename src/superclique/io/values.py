"""The stored values of an image's pixels, by window."""

import os
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags

from ..errors import InputError, UnreadableError
from .bands import blanked, unpacked
from .datasets import holders, open_dataset, reading
from .offline import is_address
from .tiles import Window

# These are judgements, which trade memory for time and change no result.
# A file compressed row by row must be decoded across its whole width to read any window. The tiles of
# one row therefore share the decoded strips, of which the latest few are kept: 384 MB at most.
_WIDE = 4096
_STRIP_BYTES = 2**24
_STRIPS_KEPT = 24
_WATCHED = 16  # files of a VRT; each read looks at them all, and a mosaic may have thousands
_decoding = threading.Lock()
# Of an uncompressed TIFF, read only the window and not its whole rows. See `file_store`.
_DIRECT = {"GTIFF_DIRECT_IO": "YES"}


@dataclass(frozen=True)
class FileStore:
    """The bands of what GDAL opens as `path`. It holds no open handle.

    `strip` is the number of rows of one band to decode and keep at a time, or None if windows are cheap
    to read. `stamps` has each file that holds the pixels, with its size and time when it was opened.
    """

    path: str
    remote: bool = False
    stamps: tuple[tuple[str, tuple[int, int] | None], ...] = ()
    strip: int | None = None

    def check(self) -> None:
        """Make sure that the pixels are still those that were opened."""
        if changed := [file for file, stamp in self.stamps if _stamp(file) != stamp]:
            raise UnreadableError(
                f"{changed[0]} has changed or gone since it was matched, and is still needed. Call "
                "result.evaluate() while it is there, or match again."
            )

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        self.check()
        row0, row1, column0, column1 = window
        if self.strip is None:
            with open_dataset(self.path, self.remote, **_DIRECT) as dataset:
                return read_values(dataset, indexes, window)
        height = max(1, self.strip // len(indexes))
        starts = range(row0 - row0 % height, row1, height)
        with _decoding:
            strips = [_strip(self, indexes, start, start + height) for start in starts]
        values = np.concatenate([each[..., column0:column1] for each in strips], axis=1)
        return values[:, row0 - starts[0] : row1 - starts[0]]


def file_store(dataset: Any, path: str, remote: bool) -> FileStore:
    """The store of an open raster, once it is known to be whole."""
    is_tiff = dataset.driver == "GTiff"
    is_zipped = path.startswith("/vsizip/")
    if is_tiff and not (is_zipped or is_address(path)):
        # This fails if a download was cut short, which direct reads would not notice.
        dataset.read(window=((dataset.height - 1, dataset.height), (dataset.width - 1, dataset.width)))
    names = dataset.files[:_WATCHED] if dataset.driver == "VRT" else [path]
    stamps = tuple((file, _stamp(file)) for file in holders(names) if not is_address(file))
    is_by_row = dataset.block_shapes[0][1] >= dataset.width > _WIDE
    is_large_zip = is_zipped and dataset.width * dataset.height > _WIDE**2
    if not is_large_zip and (not is_by_row or (is_tiff and dataset.compression is None)):
        return FileStore(path, remote, stamps)
    item_size = max(read_values(dataset, (1,), (0, 1, 0, 1)).itemsize, 4)  # nodata turns integers to floats
    return FileStore(path, remote, stamps, max(1, _STRIP_BYTES // (dataset.width * item_size)))


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        state = Path(file).stat()
    except OSError:
        return None
    return state.st_size, state.st_mtime_ns


@lru_cache(maxsize=_STRIPS_KEPT)
def _strip(store: FileStore, indexes: tuple[int, ...], start: int, stop: int) -> NDArray:
    is_zipped = store.path.startswith("/vsizip/")
    with (
        reading(store.path, store.remote, **_DIRECT),
        nullcontext(_kept_open(store, os.getpid())) if is_zipped else rasterio.open(store.path) as dataset,
    ):
        return read_values(dataset, indexes, (start, min(stop, dataset.height), 0, dataset.width))


@lru_cache(maxsize=4)
def _kept_open(store: FileStore, process: int) -> Any:
    """A new handle on a member of a zip would inflate it again from its first byte."""
    return rasterio.open(store.path)


def read_values(dataset: Any, bands: tuple[int, ...], window: Window) -> NDArray:
    """Pixel values (bands, rows, columns), unpacked, with NaN where the file marks them as nodata."""
    ranges, rows = (window[:2], window[2:]), np.array(bands) - 1
    if len({dataset.dtypes[row] for row in rows}) > 1:  # as a VRT may have, and rasterio cannot read at once
        return np.concatenate([read_values(dataset, (band,), window) for band in bands])
    values = dataset.read(bands, window=ranges)
    if dataset.colorinterp[rows[0]] == ColorInterp.palette:
        values = _greys(dataset, bands[0], values)
    values = unpacked(values, np.take(dataset.scales, rows), np.take(dataset.offsets, rows))
    if any(MaskFlags.all_valid not in dataset.mask_flag_enums[row] for row in rows):
        values = blanked(values, dataset.read_masks(bands, window=ranges) == 0)
    return values


def _greys(dataset: Any, band: int, codes: NDArray) -> NDArray:
    """The brightness that a palette gives to each code."""
    colours = np.array(list(dataset.colormap(band).values()), np.uint8)
    used = np.flatnonzero(np.bincount(codes.ravel(), minlength=len(colours))[: len(colours)])
    used = used[(colours[used, 3] > 0) & (used != dataset.nodata)]
    if np.ptp(colours[used, :3], axis=1).any():
        raise InputError(
            f"The pixels of {dataset.name} are codes in a palette of colours, not brightness. Use the image "
            "from which this picture was made, or turn it to grey: gdal_translate -expand gray."
        )
    return blanked(colours[:, 0].take(codes, mode="clip"), colours[:, 3].take(codes, mode="clip") == 0)
