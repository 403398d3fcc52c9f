"""What to leave out of an image: the non-zero pixels of another raster, or the inside of polygons."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio.features
import shapely
from rasterio.transform import Affine

from ..arrays import Floats, Mask
from ..errors import InputError, NoOverlapError
from .bands import StoredImage
from .crs import reproject
from .datasets import is_raster, locate, open_dataset, open_input, read_georeferencing
from .extents import Region, lattice, touching
from .georeferencing import Georeferencing
from .offline import without_secrets
from .options import Selection
from .paths import PathLike, as_path
from .resampling import mapped_centres, window_around, within
from .tiles import Window

# These are judgements.
_PROBES = 200  # along each side of the image, to see whether the mask lies on it at all
_MARGIN = 0.05  # of the image's side: polygons are cut this far outside it
_STEPS = 256  # along the image's side; an edge of a 250 km scene then strays by centimetres


@dataclass(frozen=True, eq=False)
class RasterMask:
    """A mask on a grid of its own. It is laid on the image by the georeferencing of both."""

    source: str
    remote: bool
    shape: tuple[int, int]
    own: Georeferencing
    image: Georeferencing

    @property
    def path(self) -> str:
        return without_secrets(self.source)

    def read(self, window: Window) -> Mask:
        """Which pixels of a window of the image are left out. Those that the mask does not reach are not."""
        places = mapped_centres(self.from_image, window)
        hidden = np.zeros(places.shape[1:], bool)
        if source := window_around(places, self.shape):
            with open_dataset(self.source, self.remote) as dataset:
                values = dataset.read(1, window=(source[:2], source[2:]))
            reached = within(places, self.shape)
            columns, rows = places[:, reached].astype(int)
            marks = np.nan_to_num(values[rows - source[0], columns - source[2]])
            # In HyP3's map of layover and shadow, 1 means "tested, and neither".
            hidden[reached] = marks > 1 if Path(self.path).stem.lower().endswith("ls_map") else marks != 0
        return hidden

    def from_image(self, pixels: Floats) -> Floats:
        """The image's pixel coordinates to the mask's."""
        return self.own.to_pixels(
            reproject(self.image.to_coordinates(pixels), self.image.crs, self.own.crs), self.shape
        )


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


def open_mask(path: PathLike, image: StoredImage, remote: bool) -> RasterMask | PolygonMask:
    """The mask in a raster or vector file, laid on an image."""
    as_path(path, "mask")
    path, shape, placed = locate(path, remote), image.shape, image.georeferencing
    if not is_raster(path, remote):
        return _polygon_mask(path, shape, placed, remote)
    with open_input(path, remote) as dataset:
        mask = RasterMask(path, remote, dataset.shape, read_georeferencing(dataset), placed)
    if "none" in (mask.own.kind, placed.kind):
        if mask.shape != shape:
            raise InputError(
                f"The mask {mask.path} has {mask.shape[1]} x {mask.shape[0]} pixels and the image "
                f"{shape[1]} x {shape[0]}. Unless both are georeferenced, they must have the same size."
            )
        return replace(mask, own=Georeferencing(), image=Georeferencing())
    probes = lattice(np.array([0, 0, *shape[::-1]]), _PROBES)
    own_centre = reproject(mask.own.to_coordinates(np.array(mask.shape[::-1]) / 2), mask.own.crs, placed.crs)
    if not (
        within(mask.from_image(probes).T, mask.shape).any() or within(placed.to_pixels(own_centre), shape)
    ):
        raise NoOverlapError(f"The mask {mask.path} does not overlap the image.")
    return mask


def _polygon_mask(path: str, shape: tuple[int, int], image: Georeferencing, remote: bool) -> PolygonMask:
    """Polygons are cut to the image in their own CRS, where their edges are straight, and then follow it."""
    from .vectors import read_layer

    region = Region(image, np.array([0.0, 0.0, *shape[::-1]]), _MARGIN * max(shape), "none")
    layer = read_layer(path, Selection(role="mask", remote=remote))
    areas = layer.geometry[shapely.get_dimensions(layer.geometry) == 2]
    if not len(areas):
        raise InputError(f"The mask {layer.name} has no polygons.")
    if (boxes := region.boxes(layer.crs)) is not None:
        cuts = [
            shapely.intersection(
                shapely.make_valid(areas[touching(shapely.bounds(areas), box)]), shapely.box(*box)
            )
            for box in boxes
        ]
        areas = shapely.get_parts(np.concatenate(cuts))
        areas = shapely.segmentize(
            areas[shapely.area(areas) > 0], (boxes[0, 2:] - boxes[0, :2]).min() / _STEPS
        )
    areas = shapely.transform(areas, lambda xy: image.to_pixels(reproject(xy, layer.crs, image.crs)))
    areas = areas[shapely.intersects(shapely.box(0, 0, *shape[::-1]), shapely.envelope(areas))]
    if not len(areas):
        raise NoOverlapError(f"The mask {layer.name} does not overlap the image.")
    return PolygonMask(layer.name, shapely.make_valid(areas))
