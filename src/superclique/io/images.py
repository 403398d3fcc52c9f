"""Files, products and open datasets, opened as bands on a grid."""

import math
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from ..errors import InputError, LimitError
from .backscatter import by_name
from .bands import ArrayStore, Band, Store, StoredImage, polarisation
from .datasets import MAX_PIXELS, is_raster, locate, open_dataset, open_input, read_georeferencing
from .dates import time_in, time_in_tags, time_on_axis
from .in_memory import from_array, from_xarray
from .offline import without_secrets
from .options import ImageOptions
from .products import images_in
from .sources import is_dataset, is_xarray
from .values import file_store, read_values

_NARROWEST = 8  # pixels, by judgement; a narrower variable of a NetCDF file is a table, such as bounds


def open_images(source: Any, options: ImageOptions) -> list[StoredImage]:
    """An image for each grid that a source has. Each band has the time that the source gives it."""
    if options.transform is not None and (isinstance(source, str | os.PathLike) or is_dataset(source)):
        raise InputError("The option transform applies to an array. A file is placed by its own.")
    if isinstance(source, str | os.PathLike):
        return _from_path(locate(source, options.remote), options)
    if is_dataset(source):
        return _from_open(source, options)
    parts = from_xarray(source, options) if is_xarray(source) else [from_array(source, options)]
    return _by_grid(parts, parts[0].path)


def _from_path(path: str, options: ImageOptions) -> list[StoredImage]:
    files = images_in(Path(path))
    if not files or (not any(map(_is_labelled, files)) and is_raster(path, options.remote)):
        return _by_grid(_from_file(path, options), without_secrets(path))  # GDAL knows some folders itself
    if len(files) > 1:
        files = {name: flags for name, flags in files.items() if _is_labelled(name)}
    if not files:
        raise InputError(
            f"{path} holds several images whose names give no date or polarisation. Give the dates of one "
            "place as a list, or match each image on its own with batch."
        )
    parts = []
    for name, flags in files.items():
        for part in _from_file(name, options):
            own = Path(name).stem if len(part.bands) == 1 else ""
            bands = (
                replace(band, name=band.name or own, time=band.time or time_in(Path(path).name), flags=flags)
                for band in part.bands
            )
            parts.append(replace(part, bands=tuple(bands)))
    return _by_grid(parts, path)


def _is_labelled(name: str) -> bool:
    return bool(polarisation(Path(name).stem) or time_in(Path(name).stem))


def _by_grid(parts: list[StoredImage], path: str) -> list[StoredImage]:
    grids = defaultdict(list)
    for part in parts:
        _check_size(part.shape, path)
        grids[part.grid].append(part)
    return [
        replace(same[0], path=path, bands=tuple(band for part in same for band in part.bands))
        for same in grids.values()
    ]


def _from_file(path: str, options: ImageOptions) -> list[StoredImage]:
    """The image in a file, or an image for each of its variables."""
    with open_input(path, options.remote) as dataset:
        if dataset.count:
            _check_size(dataset.shape, path)
            return [_described(dataset, path, file_store(dataset, path, options.remote), options)]
        names = [name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
        if dataset.driver not in ("netCDF", "HDF5"):
            raise InputError(
                f"{path} holds several images. Give one of these as the path: {', '.join(names)}"
            )
    parts = []
    for name in names:
        with open_dataset(name, options.remote) as dataset:
            if min(dataset.shape) >= _NARROWEST:
                variable = name.rpartition(":")[2].rpartition("/")[2]
                store = file_store(dataset, name, options.remote)
                parts.append(_described(dataset, path, store, options, variable))
    if not parts:
        raise InputError(f"{path} holds no image. If it is a product's metadata, give the product's folder.")
    # Smaller variables are tables, such as those of noise, which may have the same names.
    radar = by_name([band for part in parts for band in part.bands])
    shape = max((part.shape for part in parts if part.bands[0] in radar), key=math.prod)
    return [part for part in parts if part.shape == shape]


def _from_open(dataset: Any, options: ImageOptions) -> list[StoredImage]:
    """A plain file is read by window like any other. Any other dataset is read whole, now."""
    if dataset.closed:
        raise InputError(
            f"The dataset {without_secrets(dataset.name)} is closed. Give its path, or keep it open."
        )
    if isinstance(dataset, DatasetReader) and not dataset.options and Path(dataset.name).is_file():
        return _from_path(locate(dataset.name), options)
    _check_size(dataset.shape, path := without_secrets(dataset.name))
    values = read_values(dataset, dataset.indexes, (0, dataset.height, 0, dataset.width))
    return [_described(dataset, path, ArrayStore(tuple(values)), options)]


def _described(
    dataset: Any, path: str, store: Store, options: ImageOptions, variable: str = ""
) -> StoredImage:
    tags, bands = dataset.tags() | dataset.tags(ns="IMAGERY"), []
    for index, name, unit, colour in zip(
        dataset.indexes, dataset.descriptions, dataset.units, dataset.colorinterp, strict=True
    ):
        own = dataset.tags(index)
        tagged = (own.get(key) for key in ("NETCDF_VARNAME", "POLARISATION", "POLARIZATION", "DESCRIPTION"))
        name = "alpha" if colour == ColorInterp.alpha else variable or name or next(filter(None, tagged), "")
        axes = (
            time_on_axis(value, tags.get(f"{key.removeprefix('NETCDF_DIM_')}#units", ""))
            for key, value in own.items()
            if key.startswith("NETCDF_DIM_")
        )
        time = next(filter(None, axes), None) or time_in_tags(own) or time_in(name)
        bands.append(Band(store, index, name, unit or "", time))
    if not any(band.time for band in bands):
        file = path.split('"')[1] if path.count('"') == 2 else without_secrets(path)  # as NETCDF:"a.nc":VV
        usual = time_in_tags(tags) or time_in(Path(file).name)
        bands = [replace(band, time=usual) for band in bands]
    placed = read_georeferencing(dataset, options.crs, options.georeferencing)
    return StoredImage(path, dataset.shape, placed, tuple(bands))


def _check_size(shape: tuple[int, int], path: str) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise LimitError(
            f"{path} has {shape[1]:,} x {shape[0]:,} pixels; the limit is {MAX_PIXELS:,}. Cut it into parts."
        )
