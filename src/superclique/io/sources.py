"""Telling images from lines, without loading the libraries that only images need."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .options import ImageOptions

_FEWEST_COLUMNS = 8  # a judgement: an array with fewer is a table of coordinates


def image_sources(data: Any, options: ImageOptions) -> list[Any] | None:
    """The images that the data is or lists; None if it is lines."""
    items = list(data) if isinstance(data, list | tuple) and not _is_placed_array(data) else [data]
    if not items:
        raise InputError("The list of images is empty.")
    if len(items) == 1 and isinstance(items[0], str | os.PathLike):
        from .datasets import is_raster, locate
        from .products import images_in

        path = locate(items[0], options.remote)
        return items if images_in(Path(path)) or is_raster(path, options.remote) else None
    return items if options.transform is not None or all(map(_is_image, items)) else None


def is_dataset(source: Any) -> bool:
    """Whether something is a dataset that rasterio has opened."""
    return hasattr(source, "read_masks")


def is_xarray(source: Any) -> bool:
    """Whether something is a DataArray or a Dataset."""
    return hasattr(type(source), "isel")


def _is_image(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim >= 2 and item.shape[-1] >= _FEWEST_COLUMNS
    return (
        isinstance(item, str | os.PathLike) or is_dataset(item) or is_xarray(item) or _is_placed_array(item)
    )


def _is_placed_array(item: Any) -> bool:
    """An array and its transform, as `rasterio.mask.mask` and `rasterio.merge.merge` return them."""
    return isinstance(item, tuple) and len(item) == 2 and hasattr(item[1], "to_gdal")
