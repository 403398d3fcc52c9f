"""An elevation model, in any CRS and resolution, laid on the plane in which the map is matched."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio.enums import Resampling
from scipy import ndimage

from ..arrays import Floats, bounds
from ..errors import CRSError, NoOverlapError
from .crs import reproject
from .datasets import locate, open_input, read_georeferencing
from .frame import Frame, ground_steps
from .offline import without_secrets
from .paths import PathLike, as_path

# These are judgements, but for the lengths of feet.
_FINEST = 10.0  # metres; a finer model shows trees and roofs, which are no relief
_FINER = 1.5  # nodes for each cell of the model, so that interpolating twice blurs little
_MOST_NODES = 12_000_000  # about 50 MB of heights
_MARGIN = 0.05  # of the map's extent, for the ground that casts shadows on it
_ON_EARTH = -500.0, 9000.0  # metres; other values are voids that nobody tagged
_FEET = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 0.3048006}
_STEP = 1 / 16  # metres; heights are rounded, so that they are stored compactly
_LEAST_KNOWN = 0.5  # of the map


@dataclass(frozen=True, eq=False)
class Elevation:
    """Float32 `heights` in metres. `to_grid` (2, 3) takes the map's work plane to (column, row)."""

    heights: Floats
    to_grid: Floats


def read_elevation(dem: PathLike, frame: Frame, places: Floats, remote: bool = False) -> Elevation:
    """The heights around (n, 2) `places` of the map, in work coordinates. Voids take the nearest height."""
    as_path(dem, "dem")
    path = without_secrets(source := locate(dem, remote))
    if frame.map.crs is None:
        raise CRSError("An elevation model needs a map with a CRS. Give it with map_crs= (--map-crs).")
    with open_input(source, remote) as dataset:
        grid = read_georeferencing(dataset)
        if grid.crs is None:
            raise CRSError(f"The elevation model {path} has no CRS.")
        middle = np.array(dataset.shape[::-1]) / 2
        resolution = float(np.sqrt(abs(np.linalg.det(ground_steps(grid, middle)))))
        nodes, to_grid = _nodes(places, max(resolution / _FINER, _FINEST) / frame.scale)

        def on_model(xy: Floats) -> Floats:
            own = reproject(frame.work_to_map(xy), frame.map.crs, grid.crs)
            return np.nan_to_num(grid.to_pixels(own, dataset.shape), nan=-1, posinf=-1, neginf=-1)

        coarser = frame.scale / to_grid[0, 0] / resolution
        heights, known = _sampled(dataset, on_model(nodes), coarser)
    column, row = np.round(places @ to_grid[:, :2].T + to_grid[:, 2]).astype(int).T
    if (share := known[row, column].mean()) < _LEAST_KNOWN:
        raise NoOverlapError(
            f"The elevation model {path} has heights under only {share:.0%} of the map's lines. "
            "Is it the right tile? Join several into one VRT."
        )
    return Elevation((np.round(heights / _STEP) * _STEP).astype(np.float32), to_grid)


def _nodes(places: Floats, spacing: float) -> tuple[Floats, Floats]:
    """A (rows, columns, 2) grid of points that is centred on the places, and the matrix to its indices."""
    low, high = bounds(places)
    size = high - low + 2 * (_MARGIN * np.max(high - low) + spacing)
    spacing = max(spacing, np.sqrt(size.prod() / _MOST_NODES))
    count = np.ceil(size / spacing).astype(int) + 1
    origin = (low + high - (count - 1) * spacing) / 2
    nodes = origin + spacing * np.stack(np.meshgrid(*map(np.arange, count)), axis=-1)
    return nodes, np.column_stack([np.eye(2), -origin]) / spacing


def _sampled(dataset: Any, pixels: Floats, coarser: float) -> tuple[Floats, Floats]:
    """The heights at pixel coordinates, averaged over `coarser` pixels a side, and whether each is known."""
    size = np.array(dataset.shape[::-1])
    low, high = bounds(pixels)
    low, high = np.clip([np.floor(low) - 2, np.ceil(high) + 2], 0, size).astype(int)
    nothing = np.zeros(pixels.shape[:-1]), np.zeros(pixels.shape[:-1], bool)
    if (high <= low).any():
        return nothing
    shape = np.ceil((high - low) / max(coarser, 1)).astype(int)
    window = (low[1], high[1]), (low[0], high[0])
    values = dataset.read(
        1,
        window=window,
        out_shape=tuple(shape[::-1]),
        resampling=Resampling.average,
        masked=True,
        out_dtype="f4",
    )
    metres = _FEET.get((dataset.units[0] or "").lower(), 1.0)
    values = (values.filled(np.nan) * dataset.scales[0] + dataset.offsets[0]) * metres
    valid = (values > _ON_EARTH[0]) & (values < _ON_EARTH[1])
    if not valid.any():
        return nothing
    if not valid.all():
        values = values[*ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)]
    at = np.moveaxis((pixels - low) * shape / (high - low) - 0.5, -1, 0)[::-1]
    known = ndimage.map_coordinates(valid, at, order=0, mode="grid-constant")
    return ndimage.map_coordinates(values, at, order=3, mode="nearest"), known
