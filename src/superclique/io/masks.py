"""What to leave out of an image: the non-zero pixels of another raster, or the inside of polygons."""

from dataclasses import dataclass

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine

from ..arrays import Floats, Mask
from ..errors import InputError, NoOverlapError
from .crs import reproject
from .datasets import is_raster, locate, open_dataset, read_georeferencing
from .georeferencing import Georeferencing
from .options import Selection
from .paths import PathLike
from .resampling import mapped_centres, window_around, within
from .tiles import Window

_PROBES = 200  # along each side of the image, to see whether the mask lies on it at all


@dataclass(frozen=True, eq=False)
class RasterMask:
    """A mask on a grid of its own. It is laid on the image by the georeferencing of both."""

    path: str
    shape: tuple[int, int]
    own: Georeferencing
    image: Georeferencing

    def read(self, window: Window) -> Mask:
        """Which pixels of a window of the image are left out. Those that the mask does not reach are not."""
        places = mapped_centres(self.from_image, window)
        hidden = np.zeros(places.shape[1:], bool)
        if source := window_around(places, self.shape):
            with open_dataset(self.path) as dataset:
                values = dataset.read(1, window=(source[:2], source[2:]))
            reached = within(places, self.shape)
            columns, rows = places[:, reached].astype(int)
            hidden[reached] = np.nan_to_num(values[rows - source[0], columns - source[2]]) != 0
        return hidden

    def from_image(self, pixels: Floats) -> Floats:
        """The image's pixel coordinates to the mask's."""
        return self.own.to_pixels(reproject(self.image.to_coordinates(pixels), self.image.crs, self.own.crs))


@dataclass(frozen=True, eq=False)
class PolygonMask:
    """Polygons in the image's pixel coordinates."""

    path: str
    polygons: np.ndarray

    def read(self, window: Window) -> Mask:
        """Which pixels of a window of the image are left out."""
        row0, row1, column0, column1 = window
        near = self.polygons[shapely.intersects(shapely.box(column0, row0, column1, row1), self.polygons)]
        corner = Affine.translation(column0, row0)
        return rasterio.features.geometry_mask(near, (row1 - row0, column1 - column0), corner, invert=True)


def open_mask(path: PathLike, shape: tuple[int, int], image: Georeferencing) -> RasterMask | PolygonMask:
    """The mask in a raster or vector file, for an image of this shape and georeferencing."""
    path = locate(path)
    if not is_raster(path):
        return _polygon_mask(path, shape, image)
    with open_dataset(path) as dataset:
        mask = RasterMask(path, dataset.shape, read_georeferencing(dataset), image)
    if "none" in (mask.own.kind, image.kind):
        if mask.shape != shape:
            raise InputError(
                f"The mask {path} has {mask.shape[1]} x {mask.shape[0]} pixels and the image {shape[1]} x "
                f"{shape[0]}. Unless both are georeferenced, they must have the same size."
            )
        return RasterMask(path, shape, Georeferencing(), Georeferencing())
    probes = np.stack(np.meshgrid(*np.linspace((0, 0), shape[::-1], _PROBES).T), axis=-1).reshape(-1, 2)
    own_centre = reproject(mask.own.to_coordinates(np.array(mask.shape[::-1]) / 2), mask.own.crs, image.crs)
    if not (
        within(mask.from_image(probes).T, mask.shape).any() or within(image.to_pixels(own_centre), shape)
    ):
        raise NoOverlapError(f"The mask {path} does not overlap the image.")
    return mask


def _polygon_mask(path: str, shape: tuple[int, int], image: Georeferencing) -> PolygonMask:
    from .vectors import read_layer

    layer = read_layer(path, Selection(role="mask"))
    areas = layer.geometry[shapely.get_dimensions(layer.geometry) == 2]
    if not len(areas):
        raise InputError(f"The mask {path} has no polygons.")
    areas = shapely.transform(areas, lambda xy: image.to_pixels(reproject(xy, layer.crs, image.crs)))
    areas = areas[shapely.intersects(shapely.box(0, 0, *shape[::-1]), shapely.envelope(areas))]
    if not len(areas):
        raise NoOverlapError(f"The mask {path} does not overlap the image.")
    return PolygonMask(path, shapely.make_valid(areas))
