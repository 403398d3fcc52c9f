"""Register images to a map by the pixels under its lines."""

from collections.abc import Sequence
from concurrent.futures import Executor

from ..progress import Progress
from .pixels.dates import Image, upright_dates
from .pixels.series import carried, each_alone
from .types import Registration

__all__ = ["Image", "register_images"]


def register_images(
    images: Sequence[Image], executor: Executor | None = None, progress: Progress | None = None
) -> list[Registration]:
    """Register images of one place to one map. Dates that are too faint alone are carried by the others."""
    dates = list(upright_dates(images, executor, progress))
    found = carried(dates, each_alone(dates))
    return [date.to_stored.registration(each) for date, each in zip(dates, found, strict=True)]
