"""The stored values of an image's pixels, by window."""

import os
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, Interleaving, MaskFlags

from ..errors import InputError, UnreadableError
from .bands import blanked, unpacked
from .datasets import holders, open_dataset, reading
from .offline import is_address
from .tiles import Window

# A file that is compressed row by row must be decoded across its whole width to read any window. If it is
# wide, its strips are therefore decoded once, and kept. These sizes are judgements, and change no result.
_WIDE = 4096
_STRIP_BYTES = 2**24
# The same goes for a large stack of dates whose bands lie pixel by pixel, since reading one decodes them all.
_MANY_BANDS, _LARGE_STACK = 5, 2**27
_WATCHED = 16  # files of a VRT; each read looks at them all, and a mosaic may have thousands
# Of an uncompressed TIFF, read only the window and not its whole rows. See `file_store`.
_DIRECT = {"GTIFF_DIRECT_IO": "YES"}


@dataclass(frozen=True)
class FileStore:
    """The bands of what GDAL opens as `path`. It holds no open handle.

    `strip` is the number of rows of one band to decode and keep at a time, or None if windows are cheap
    to read. Of a `stack` of so many bands, strips have just that many rows of all. `stamps` has each file
    that holds the pixels, with its size and time when it was opened.
    """

    path: str
    remote: bool = False
    stamps: tuple[tuple[str, tuple[int, int] | None], ...] = ()
    strip: int | None = None
    stack: int = 0

    def check(self) -> None:
        """Make sure that the pixels are still those that were opened."""
        if changed := [file for file, stamp in self.stamps if _stamp(file) != stamp]:
            raise UnreadableError(
                f"{changed[0]} has changed or gone since it was matched, and is still needed. Call "
                "result.evaluate() while it is there, or match again."
            )

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        self.check()
        if self.strip is None:
            with open_dataset(self.path, self.remote, **_DIRECT) as dataset:
                return read_values(dataset, indexes, window)
        row0, row1, column0, column1 = window
        bands = tuple(range(1, self.stack + 1)) or indexes
        height = self.strip if self.stack else max(1, self.strip // len(indexes))
        strips, wanted, parts = _strips_of(self, os.getpid()), list(map(bands.index, indexes)), []
        for top in range(row0 - row0 % height, row1, height):
            strip = strips.read(bands, top, top + height)
            parts.append(strip[wanted, max(row0 - top, 0) : row1 - top, column0:column1])
        return np.concatenate(parts, axis=1)


def file_store(dataset: Any, path: str, remote: bool) -> FileStore:
    """The store of an open raster, once it is known to be whole."""
    is_tiff = dataset.driver == "GTiff"
    is_zipped = path.startswith("/vsizip/")
    if is_tiff and not (is_zipped or is_address(path)):
        # This fails if a download was cut short, which direct reads would not notice.
        dataset.read(window=((dataset.height - 1, dataset.height), (dataset.width - 1, dataset.width)))
    names = dataset.files[:_WATCHED] if dataset.driver == "VRT" else [path]
    stamps = tuple((file, _stamp(file)) for file in holders(names) if not is_address(file))
    pixels, (block_rows, block_columns) = dataset.width * dataset.height, dataset.block_shapes[0]
    rows = max(1, _STRIP_BYTES // (4 * dataset.width))  # of floats, to which nodata turns integers
    is_stack = is_tiff and dataset.interleaving == Interleaving.pixel and dataset.count >= _MANY_BANDS
    if is_stack and pixels * dataset.count > _LARGE_STACK and not is_address(path):
        return FileStore(
            path, remote, stamps, block_rows * max(1, rows // dataset.count // block_rows), dataset.count
        )
    is_by_row = block_columns >= dataset.width > _WIDE and not (is_tiff and dataset.compression is None)
    return FileStore(path, remote, stamps, rows if is_by_row or (is_zipped and pixels > _WIDE**2) else None)


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        state = Path(file).stat()
    except OSError:
        return None
    return state.st_size, state.st_mtime_ns


class _Strips:
    """The decoded strips of one image, in a temporary file: those of a series would fill the memory."""

    def __init__(self, path: str, remote: bool) -> None:
        self.path, self.remote, self.lock = path, remote, threading.Lock()
        self.kept: dict[tuple[tuple[int, ...], int], dict[str, Any]] = {}
        self.dataset: Any = None
        self.file: Any = None

    def read(self, indexes: tuple[int, ...], top: int, bottom: int) -> NDArray:
        with self.lock:
            if (indexes, top) in self.kept:
                return np.memmap(self.file, mode="r", **self.kept[indexes, top])
            with reading(self.path, self.remote, **_DIRECT):
                dataset = self.dataset or rasterio.open(self.path)
                values = read_values(dataset, indexes, (top, min(bottom, dataset.height), 0, dataset.width))
                if self.path.startswith("/vsizip/"):  # a new handle would inflate it from its first byte
                    self.dataset = dataset
                else:
                    dataset.close()
            with suppress(OSError):  # without room, a strip is decoded each time
                self.kept[indexes, top] = self._written(values)
            return values

    def _written(self, values: NDArray) -> dict[str, Any]:
        if self.file is None:
            self.file = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self.file.close)
        offset = self.file.seek(0, os.SEEK_END)
        values.tofile(self.file)
        return {"offset": offset, "shape": values.shape, "dtype": values.dtype}


_in_use: weakref.WeakKeyDictionary[FileStore, dict[int, _Strips]] = weakref.WeakKeyDictionary()


@lru_cache(maxsize=2)
def _strips_of(store: FileStore, process: int) -> _Strips:
    """Strips last as long as their store. The cache keeps a worker's latest two from task to task."""
    return _in_use.setdefault(store, {}).setdefault(process, _Strips(store.path, store.remote))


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
