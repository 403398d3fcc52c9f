"""Telling images from lines, without loading the libraries that only images need."""

import os
from typing import Any

from ..errors import InputError
from .options import ImageOptions


def image_sources(data: Any, options: ImageOptions) -> list[Any] | None:
    """The images that the data is or lists; None if it is lines."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("The list of images is empty.")
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    from .datasets import is_raster

    return items if len(items) > 1 or is_raster(items[0]) else None
