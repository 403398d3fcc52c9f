"""Small rasters and maps for tests of reading."""

import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from superclique.io.options import ImageOptions
from superclique.io.rasters import open_rasters

UTM = "EPSG:32631"
GRID = Affine(10, 0, 500_000, 0, -10, 6_200_000)


def speckle(shape=(96, 128), looks=4, seed=0):
    """Power with a mean of 0.1."""
    return np.random.default_rng(seed).gamma(looks, 0.1 / looks, shape).astype("float32")


def write_raster(path, values, *, crs=UTM, transform=GRID, descriptions=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    profile = {"driver": "GTiff", "dtype": values.dtype} | profile
    size = {"count": count, "height": height, "width": width}
    with rasterio.open(path, "w", crs=crs, transform=transform, **size, **profile) as file:
        file.write(values)
        if descriptions:
            file.descriptions = descriptions
    return path


def open_raster(path, **options):
    (raster,) = open_rasters([path], ImageOptions(**options))
    return raster


def control_points(shape, to_ground, side=5):
    """A grid of GCPs from a function of pixel coordinates (n, 2)."""
    pixels = np.stack(np.meshgrid(*np.linspace((0, 0), shape[::-1], side).T), axis=-1).reshape(-1, 2)
    return [
        GroundControlPoint(row, col, x, y)
        for (col, row), (x, y) in zip(pixels, to_ground(pixels), strict=True)
    ]


def through(affine, xy):
    return np.asarray(xy) @ np.reshape(affine[:6], (2, 3))[:, :2].T + [affine.c, affine.f]


def lines_frame(segments, crs=UTM, index=None, **columns):
    return geopandas.GeoDataFrame(columns, geometry=shapely.linestrings(segments), crs=crs, index=index)


def hedges(count=40, seed=0):
    """Segments (count, 2, 2) on the ground that `GRID` and `speckle` cover."""
    rng = np.random.default_rng(seed)
    return through(GRID, rng.uniform(10, 86, (count, 1, 2)) + rng.uniform(-9, 9, (count, 2, 2)))
