"""The dates of a series, as they are given and with north at the top."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...io.frame import Frame
from ...io.rasters import Raster
from ...pose.warp import Warp
from ...progress import Progress
from ...radar.pictures import Upright, pixel_size
from ...segments.linework import Linework
from ..types import Search
from .job import ImageJob
from .pieces import MapCutter
from .source import PixelSource
from .transfer import Transfer

# A judgement.
_HEDGE = 4.5  # metres: in cells of this side, a hedge or a street is one or two wide


@dataclass(frozen=True, eq=False)
class Image:
    """One date: its pixels, the map's `lines` in its `frame`, and where to search.

    `extracted` gives the image's own segments. It is called only where the pixels cannot find the pose.
    """

    raster: Raster
    lines: Linework
    frame: Frame
    search: Search
    extracted: Callable[[], Floats]


@dataclass(frozen=True, eq=False)
class UprightDate:
    """An image, its upright `picture`, the `job` of registering that, and the way back."""

    image: Image
    picture: Upright
    job: ImageJob
    to_stored: Transfer


def upright_dates(
    images: Sequence[Image], executor: Executor | None, progress: Progress | None
) -> Iterator[UprightDate]:
    cutters: dict[Linework, MapCutter] = {}
    for image in images:
        picture, search = Upright.of(image.raster), image.search
        to_stored = Transfer.to_stored(picture, image.frame.shared)
        turn = to_stored.inverse
        if image.lines not in cutters:
            cutters[image.lines] = MapCutter(Warp(turn.map)(image.lines.segments))
        search = replace(
            search,
            ties=np.stack([Warp(turn.data)(search.ties[:, 0]), search.ties[:, 1]], 1),
            reliefs=tuple(each.carried(turn.map) for each in search.reliefs),
            ground=search.ground @ to_stored.map[:, :2],
        )
        cell = round(np.fmax(_HEDGE / pixel_size(image.raster), 1))
        job = ImageJob(PixelSource(picture, executor, progress), cutters[image.lines], search, cell)
        yield UprightDate(image, picture, job, to_stored)
