"""The corrected image: as control points, which move no pixel, or resampled.

An image that was matched by its georeferencing keeps its CRS. Any other takes the map's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..errors import CRSError
from ..io.control_points import write_control_points, write_control_vrt
from ..io.crs import is_geographic, wrapped
from ..io.extents import box_around, lattice
from ..io.georeferencing import Georeferencing, apply_affine, fit_affine, invert_affine
from ..io.rasters import Raster
from ..io.resampled import Resampling, write_resampled
from ..io.vrt import dataset_of
from ..progress import Progress
from .transform import Passage, Transform

# These are judgements.
# Control points along each side. GDAL's thin-plate spline is slow past a few thousand in all.
_GRID_SIDES = (5, 9, 17, 33, 49)
_GRID_ERROR = 0.1  # pixels, of linear interpolation between the points; a spline does better


@dataclass(frozen=True, eq=False)
class Correction:
    """An image file, where it lies now, and the passage that takes it to where it should."""

    path: str
    shape: tuple[int, int]
    georeferencing: Georeferencing
    passage: Passage
    remote: bool = False

    @property
    def crs(self) -> str | None:
        """The CRS of the corrected image."""
        return self.georeferencing.crs if self.passage.shared else self.passage.target.crs

    def lattice(self, side: int) -> tuple[Floats, Floats]:
        """A grid of points over the image: their pixel coordinates, and their corrected coordinates."""
        pixels = lattice(np.array([0.0, 0.0, *self.shape[::-1]]), side)
        places = self.georeferencing.to_coordinates(pixels)
        places = self.passage.forward(places, self.georeferencing.crs, self.crs)
        if not np.isfinite(places).all():
            raise CRSError("The image lies where the transform's CRSs do not reach.")
        return pixels, wrapped(places, places[0, 0]) if is_geographic(self.crs) else places

    def control(self) -> Floats:
        """Rows of (column, row, x, y): the coarsest grid that follows the warp."""
        side = next((side for side in _GRID_SIDES if self._grid_error(side) < _GRID_ERROR), _GRID_SIDES[-1])
        return np.column_stack(self.lattice(side))

    def resampling(self, method: str | None = None) -> Resampling:
        """The job of resampling the image to a grid that covers it where it should lie."""
        pixels, places = self.lattice(_GRID_SIDES[-1])
        is_kept = self.passage.shared and self.georeferencing.control is None
        matrix = self.georeferencing.matrix if is_kept else self._north_up(pixels, places)
        box = box_around(apply_affine(invert_affine(matrix), places)).round()
        grid = Georeferencing(self.crs, np.column_stack([matrix[:, :2], apply_affine(matrix, box[:2])]))
        back, own = self.passage.reversed(), self.georeferencing

        def to_source(xy: Floats) -> Floats:
            return own.to_pixels(back.forward(grid.to_coordinates(xy), grid.crs, own.crs))

        shape = max(int(box[3] - box[1]), 1), max(int(box[2] - box[0]), 1)
        return Resampling(self.path, shape, grid, to_source, method, self.remote)

    def _grid_error(self, side: int) -> float:
        """The largest error in pixels of linear interpolation between the points of a grid."""
        pixels, places = self.lattice(2 * side - 1)
        fine = apply_affine(fit_affine(places, pixels), places).reshape(2 * side - 1, -1, 2)
        return max(np.abs(np.diff(fine, 2, axis)).max() for axis in (0, 1)) / 2

    def _north_up(self, pixels: Floats, places: Floats) -> Floats:
        """The matrix of pixels that are square on the ground and have the area of the image's."""
        aspect = np.cos(np.radians(places[:, 1].mean())) if is_geographic(self.crs) else 1.0
        size = np.sqrt(abs(np.linalg.det(fit_affine(pixels, places)[:, :2])) * aspect)
        return np.array([[size / aspect, 0, places[:, 0].min()], [0, -size, places[:, 1].max()]])


def write_vrt(raster: Raster, transform: Transform, path: Path) -> None:
    """The matched image as a VRT with control points, for `gdalwarp -tps`. It must be stored in files."""
    with _correction(raster, transform) as image:
        write_control_vrt(image.path, image.control(), image.crs, path, image.remote)


def write_points(raster: Raster, transform: Transform, path: Path) -> None:
    """The same control points for QGIS's georeferencer."""
    with _correction(raster, transform) as image:
        write_control_points(image.path, image.control(), image.crs, path, image.remote)


def write_geotiff(raster: Raster, transform: Transform, path: Path, progress: Progress | None = None) -> None:
    """The matched image, resampled so that it lies on the map."""
    with _correction(raster, transform) as image:
        write_resampled(image.resampling(), path, progress)


@contextmanager
def _correction(raster: Raster, transform: Transform) -> Iterator[Correction]:
    with dataset_of(raster.stored, raster.shape, raster.georeferencing) as (name, remote):
        yield Correction(name, raster.shape, raster.georeferencing, transform.towards("map"), remote)
