"""The pixels that are being registered, and where the tasks that read them run."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Floats
from ...io.tiles import Window, run_tasks
from ...progress import Progress
from ...radar.pictures import Upright
from .pool import DateMean


@dataclass(frozen=True, eq=False)
class PixelSource:
    """One image, or several pooled, with north at the top. Lengths are in its pixels."""

    picture: Upright | DateMean
    executor: Executor | None = None
    progress: Progress | None = None

    @property
    def size(self) -> Floats:
        """The width and the height."""
        return np.array(self.picture.shape[::-1], float)

    def run(self, function: Callable[[Any, Any], Any], tasks: list, cell: int, stage: str) -> list:
        """`function(picture, task)` for each task in turn, on the picture in cells of `cell` pixels."""
        reading = partial(function, replace(self.picture, factor=cell))
        return run_tasks(reading, tasks, self.executor, self.progress, stage)


def window_around(xy: Floats, margin: float) -> Window:
    """The cells within `margin` of the box around points of shape (..., 2)."""
    x, y = xy[..., 0], xy[..., 1]
    low = np.floor([y.min() - margin, x.min() - margin]).astype(int).tolist()
    high = np.ceil([y.max() + margin, x.max() + margin]).astype(int).tolist()
    return low[0], high[0], low[1], high[1]
