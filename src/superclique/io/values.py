"""The stored values of an image's pixels, by window."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags

from ..errors import UnreadableError
from .bands import blanked
from .datasets import open_dataset
from .tiles import Window

# A file compressed row by row must be decoded across its whole width to read any window. The tiles of
# one row therefore share the decoded strips, of which the latest few are kept: 384 MB at most.
_WIDE = 4096
_STRIP_BYTES = 2**24
_STRIPS_KEPT = 24
_decoding = threading.Lock()


def check_complete(dataset: Any) -> None:
    """Make sure that all the pixels of an open raster are on this machine."""
    if remote := [name for name in dataset.files if "://" in name]:
        raise UnreadableError(f"{dataset.name} takes its pixels from the network ({remote[0]}). Copy them.")
    if dataset.driver == "GTiff":
        # This fails if a download was cut short, which direct reads would not notice.
        dataset.read(window=((dataset.height - 1, dataset.height), (dataset.width - 1, dataset.width)))


def strip_height(dataset: Any) -> int | None:
    """How many rows of one band to decode and keep at a time; None if windows are cheap to read."""
    is_plain = dataset.driver == "GTiff" and dataset.compression is None
    is_by_row = dataset.block_shapes[0][1] >= dataset.width > _WIDE
    if is_plain or not is_by_row or not Path(dataset.name).is_file():
        return None
    item_size = max(read_values(dataset, (1,), (0, 1, 0, 1)).itemsize, 4)  # nodata turns integers to floats
    return max(1, _STRIP_BYTES // (dataset.width * item_size))


@dataclass(frozen=True)
class FileStore:
    """The bands of what GDAL opens as `path`, whose `strip_height` is `strip`. It holds no open handle."""

    path: str
    strip: int | None = None

    def read(self, indexes: tuple[int, ...], window: Window) -> NDArray:
        if self.strip is None:
            # Of an uncompressed TIFF, read only the window and not its whole rows. See `check_complete`.
            with open_dataset(self.path, GTIFF_DIRECT_IO="YES") as dataset:
                return read_values(dataset, indexes, window)
        (row0, row1, column0, column1), height = window, max(1, self.strip // len(indexes))
        modified, starts = Path(self.path).stat().st_mtime_ns, range(row0 - row0 % height, row1, height)
        with _decoding:
            strips = [_strip(self.path, modified, indexes, start, start + height) for start in starts]
        values = np.concatenate([each[..., column0:column1] for each in strips], axis=1)
        return values[:, row0 - starts[0] : row1 - starts[0]]


@lru_cache(maxsize=_STRIPS_KEPT)
def _strip(path: str, modified: int, bands: tuple[int, ...], start: int, stop: int) -> NDArray:
    with open_dataset(path) as dataset:
        return read_values(dataset, bands, (start, min(stop, dataset.height), 0, dataset.width))


def read_values(dataset: Any, bands: tuple[int, ...], window: Window) -> NDArray:
    """Pixel values (bands, rows, columns), unpacked, with NaN where the file marks them as nodata."""
    ranges = window[:2], window[2:]
    values = dataset.read(bands, window=ranges)
    factor, offset = (
        np.array(each, np.float32)[np.array(bands) - 1] for each in (dataset.scales, dataset.offsets)
    )
    if (factor != 1).any() or offset.any():
        values = values * factor[:, None, None] + offset[:, None, None]
    if any(MaskFlags.all_valid not in dataset.mask_flag_enums[band - 1] for band in bands):
        values = blanked(values, dataset.read_masks(bands, window=ranges) == 0)
    return values
