"""Writing an image on another grid, tile by tile, through any smooth mapping."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError

from ..arrays import Floats, Mask
from ..compute import kernel
from ..errors import InputError, LimitError, OutputError
from ..progress import Progress
from .datasets import MAX_PIXELS, open_dataset
from .fill import RUN, is_fill
from .georeferencing import Georeferencing
from .resampling import Mapping, mapped_centres, window_around
from .tiles import Window, chip_windows, stream_tasks, tiles
from .values import read_values

RESAMPLINGS = ("bilinear", "nearest")

# The numbers are judgements.
_TILE = 512  # pixels a side of a task, and of the block that it fills in the file
_MOST_CLASSES = 64  # CORINE, a large legend, has 44; eight-bit radar has well over a hundred levels
_LAYOUT = {"driver": "GTiff", "tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "BIGTIFF": "IF_SAFER"}
# In one thread, since GDAL's own would hang a process that is forked later.
_COMPRESSION = {"compress": "deflate", "zlevel": 1}


@dataclass(frozen=True, eq=False)
class Resampling:
    """A new grid for the image at `source`: `mapping` takes its pixel coordinates to the source's.

    By default a band is blended bilinearly, unless it holds complex pixels or classes, which do not mix.
    """

    source: str
    shape: tuple[int, int]
    grid: Georeferencing
    mapping: Mapping
    method: str | None = None
    remote: bool = False


def write_resampled(job: Resampling, path: Path, progress: Progress | None = None) -> None:
    """Write a GeoTIFF with the source's bands and type. What the source does not cover is nodata."""
    if job.method not in (None, *RESAMPLINGS):
        raise InputError(f"resampling must be one of {', '.join(RESAMPLINGS)}, not {job.method!r}.")
    if job.shape[0] * job.shape[1] > MAX_PIXELS:
        raise LimitError(f"The new image would have {job.shape} pixels; the limit is {MAX_PIXELS:,}.")
    windows = tiles(job.shape, _TILE)
    with open_dataset(job.source, job.remote) as source:
        profile = _profile(source, job)
        blend = [job.method == "bilinear"] * source.count if job.method else _continuous(source)
        stream = stream_tasks(partial(_resample, job, blend, profile["nodata"] or 0), windows)
        try:
            with closing(stream), rasterio.open(path, "w", **profile) as target:
                _copy_description(source, target)
                for done, (window, (values, valid)) in enumerate(zip(windows, stream, strict=True), 1):
                    target.write(values, window=(window[:2], window[2:]))
                    if profile["nodata"] is None:
                        target.write_mask(valid, window=(window[:2], window[2:]))
                    if progress is not None:
                        progress("resampling", done, len(windows))
            # GDAL only logs a failure to write the last blocks, as on a full disk.
            with rasterio.open(path) as written:
                written.read(window=(windows[-1][:2], windows[-1][2:]), masked=True)
        except RasterioError as error:
            raise OutputError(f"{path.name} cannot be written: {error.__cause__ or error}") from error


def _continuous(source: Any) -> list[bool]:
    """Whether each band holds a quantity that may be blended, and not codes."""
    if source.dtypes[0].startswith("complex") or ColorInterp.palette in source.colorinterp:
        return [False] * source.count
    chips = np.stack(
        [read_values(source, source.indexes, window) for window in chip_windows(source.shape)], axis=1
    )
    return list(map(_is_quantity, chips))


def _is_quantity(chips: NDArray) -> bool:
    """Classes have few values, and the codes of parcels have many but are the same as their neighbours."""
    corner = chips[:, :-1, :-1]
    varies = (corner != chips[:, 1:, :-1]) | (corner != chips[:, :-1, 1:])
    known = np.isfinite(corner) & (corner != 0)
    return len(np.unique(corner[known])) > _MOST_CLASSES and varies[known].mean() > 0.5


def _profile(source: Any, job: Resampling) -> dict[str, Any]:
    dtype = np.result_type(*(kind.replace("complex_int16", "complex64") for kind in source.dtypes)).name
    nodata = np.nan if source.nodata is None and dtype.startswith("float") else source.nodata
    place = {"crs": job.grid.crs, "transform": rasterio.Affine(*job.grid.matrix.ravel())}
    size = {"height": job.shape[0], "width": job.shape[1], "count": source.count}
    return _LAYOUT | _COMPRESSION | place | size | {"dtype": dtype, "nodata": nodata}


def _copy_description(source: Any, target: Any) -> None:
    for name in ("descriptions", "units", "scales", "offsets", "colorinterp"):
        setattr(target, name, getattr(source, name))
    if source.colorinterp[0] == ColorInterp.palette:
        target.write_colormap(1, source.colormap(1))


def _resample(job: Resampling, blend: list[bool], fill: float, window: Window) -> tuple[NDArray, Mask]:
    """The new pixels (bands, rows, columns) of a window, and which of them have a value in any band."""
    places = mapped_centres(job.mapping, window)
    with open_dataset(job.source, job.remote) as source:
        row0, row1, column0, column1 = window_around(places, source.shape, margin=RUN + 1) or (0, 1, 0, 1)
        ranges = (row0, row1), (column0, column1)
        stored = (
            np.ma.stack([source.read(band, window=ranges, masked=True) for band in source.indexes])
            if len(set(source.dtypes)) > 1
            else source.read(window=ranges, masked=True)
        )
    known = ~np.ma.getmaskarray(stored) & np.isfinite(stored.data)
    x, y = places[0] - column0, places[1] - row0
    values = np.full((len(stored), *x.shape), fill, stored.dtype)
    valid = np.zeros(x.shape, bool)
    for band, band_known, new, blends in zip(stored.data, known, values, blend, strict=True):
        mixes = band_known & ~is_fill(band) if blends else np.zeros_like(band_known)
        _interpolate(band, band_known, mixes, x, y, stored.dtype.kind in "iu", new, valid)
    return values, valid


@kernel
def _interpolate(
    band: NDArray, known: Mask, mixes: Mask, x: Floats, y: Floats, whole: bool, new: NDArray, valid: Mask
) -> None:
    """Set `new` wherever (x, y) falls on a known pixel: to that, or a blend of the four if they mix."""
    rows, columns = band.shape
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            u, v = x[i, j], y[i, j]
            if not (0 <= u < columns and 0 <= v < rows and known[int(v), int(u)]):
                continue
            valid[i, j] = True
            if not mixes[int(v), int(u)]:
                new[i, j] = band[int(v), int(u)]
                continue
            total, weights = 0.0, 0.0
            for row in range(max(int(v + 0.5) - 1, 0), min(int(v + 0.5) + 1, rows)):
                for column in range(max(int(u + 0.5) - 1, 0), min(int(u + 0.5) + 1, columns)):
                    if mixes[row, column]:
                        weight = (1 - abs(row + 0.5 - v)) * (1 - abs(column + 0.5 - u))
                        total += weight * band[row, column]
                        weights += weight
            new[i, j] = np.rint(total / weights) if whole else total / weights
