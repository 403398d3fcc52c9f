"""Whatever a user may give as an image, opened as bands on a grid."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rasterio.enums import ColorInterp

from ..errors import InputError, LimitError
from .bands import Band, Image
from .datasets import MAX_PIXELS, locate, open_dataset, read_georeferencing
from .dates import time_in, time_in_tags, time_on_axis
from .options import ImageOptions
from .values import FileStore, check_complete, strip_height


def open_image(source: Any, options: ImageOptions) -> Image:
    """The bands of an image, each with the time that the source gives it. No pixels are read."""
    path = locate(source)
    with open_dataset(path) as dataset:
        image = _from_dataset(dataset, path, options)
    rows, columns = image.shape
    if rows * columns > MAX_PIXELS:
        raise LimitError(
            f"{image.path} has {columns:,} x {rows:,} pixels; the limit is {MAX_PIXELS:,}. Cut it into parts."
        )
    return image


def _from_dataset(dataset: Any, path: str, options: ImageOptions) -> Image:
    if dataset.count == 0:
        choices = "\n  ".join(dataset.subdatasets)
        raise InputError(f"{dataset.name} holds several images. Give one of these as the path:\n  {choices}")
    placed = read_georeferencing(dataset, options.crs, options.georeferencing)
    check_complete(dataset)
    store, tags = FileStore(path, strip_height(dataset)), dataset.tags() | dataset.tags(ns="IMAGERY")
    usual = time_in_tags(tags) or time_in(Path(path).name)
    bands = []
    for index, name, unit, colour in zip(
        dataset.indexes, dataset.descriptions, dataset.units, dataset.colorinterp, strict=True
    ):
        own = dataset.tags(index)
        name = "alpha" if colour == ColorInterp.alpha else name or own.get("DESCRIPTION", "")
        on_axis = time_on_axis(own.get("NETCDF_DIM_time", ""), tags.get("time#units", ""))
        time = on_axis or time_in_tags(own) or time_in(name)
        bands.append(Band(store, index, name, unit or "", time))
    if not any(band.time for band in bands):
        bands = [replace(band, time=usual) for band in bands]
    return Image(path, dataset.shape, placed, tuple(bands))
