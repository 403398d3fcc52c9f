"""Pictures of one piece of ground from several dates, in the pixels of the image that is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..arrays import Floats, Mask, bounds
from ..io.rasters import Raster, read_power
from ..io.tiles import run_tasks
from ..progress import Progress

# These are judgements.
POOLED = 4  # the most dates in one picture: four halve the speckle, and still lie within a season
_NEIGHBOURHOOD = 512  # opening an image costs more than a chip, so those within this square are read together
_SAMPLE, _SAMPLES_ACROSS = 48, 3  # windows on which an image's brightness is judged
_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])  # in the order in which Pillow takes a quadrilateral


@dataclass(frozen=True, eq=False)
class Pass:
    """One registered image of a series. `to_pixels` takes points of the view's plane to its own pixels."""

    raster: Raster
    to_pixels: Callable[[Floats], Floats]


def gain(raster: Raster, model: Raster) -> float:
    """The factor that makes an image as bright as another: dates need not be calibrated."""
    return 1.0 if raster is model else float(np.nan_to_num(_level(model) / _level(raster), nan=1.0))


def _level(raster: Raster) -> float:
    shares = np.mgrid[0:_SAMPLES_ACROSS, 0:_SAMPLES_ACROSS].reshape(2, -1).T + 0.5
    corners = (shares / _SAMPLES_ACROSS * raster.shape).astype(int)
    power = np.ravel(
        [read_power(raster, (top, top + _SAMPLE, left, left + _SAMPLE)) for top, left in corners]
    )
    return float(np.median(power[power > 0])) if (power > 0).any() else np.nan


def resampled(picture: Image.Image, quads: Floats, size: tuple[int, int]) -> Floats:
    """A picture of power on a new grid, of whose (rows, columns) cells `quads` has the four corners."""
    y, x = (
        np.linspace(0, side, cells + 1).round().astype(int)
        for side, cells in zip(size[::-1], quads.shape, strict=False)
    )
    mesh = [((x[j], y[i], x[j + 1], y[i + 1]), quads[i, j].ravel()) for i, j in np.ndindex(quads.shape[:2])]
    return np.asarray(
        picture.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, fillcolor=np.nan)
    )


def cells_of(size: tuple[int, int], across: int) -> Floats:
    """The corners (rows, columns, 4, 2) of the cells into which `resampled` cuts a picture of this size."""
    x, y = (np.linspace(0, side, min(across, side) + 1).round() for side in size)
    row, column = np.indices((len(y) - 1, len(x) - 1))[..., None]
    return np.stack([x[column + _CORNERS[:, 0]], y[row + _CORNERS[:, 1]]], axis=-1)


def mean_chips(
    passes: Sequence[Pass],
    model: Raster,
    boxes: Floats,
    uses: Mask,
    size: tuple[int, int],
    progress: Progress | None,
) -> Floats:
    """For each box (2, 2), the mean power of the passes that its row of `uses` marks, at (width, height)."""
    corners = boxes[:, :1] + _CORNERS * (boxes[:, 1:] - boxes[:, :1])
    total, count = np.zeros((2, len(boxes), *size[::-1]), np.float32)
    neighbourhood = np.unique(boxes[:, 0] // _NEIGHBOURHOOD, axis=0, return_inverse=True)[1].ravel()
    used = np.flatnonzero(uses.any(axis=0)).tolist()
    quads = {k: passes[k].to_pixels(corners.reshape(-1, 2)).reshape(corners.shape) for k in used}
    gains = {k: gain(passes[k].raster, model) for k in used}

    def cut(near: int) -> None:
        for k in used:
            if not len(rows := np.flatnonzero((neighbourhood == near) & uses[:, k])):
                continue
            low, high = bounds(quads[k][rows])
            (left, top), (right, bottom) = np.floor(low - 1).astype(int), np.ceil(high + 1).astype(int)
            picture = Image.fromarray(read_power(passes[k].raster, (top, bottom, left, right)))
            for row in rows:
                power = resampled(picture, quads[k][row][None, None] - [left, top], size)
                total[row] += gains[k] * np.nan_to_num(power)
                count[row] += np.isfinite(power)

    run_tasks(cut, list(np.unique(neighbourhood)), None, progress, "cutting chips")
    return total / np.where(count > 0, count, np.nan)
