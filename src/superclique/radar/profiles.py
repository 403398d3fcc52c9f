"""An image, and where its tasks run."""

from concurrent.futures import Executor
from dataclasses import dataclass

from ..io.rasters import Raster
from ..progress import Progress


@dataclass(frozen=True)
class Source:
    raster: Raster
    executor: Executor | None = None
    progress: Progress | None = None
