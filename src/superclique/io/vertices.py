"""Moving the vertices of geometries, with their heights and measures."""

import re
from collections.abc import Callable

import numpy as np
import shapely

from ..arrays import Floats

_XY = re.compile(r"(?<=[(,]) ?[-\d]\S* [^\s,)]+")  # the first two numbers of a vertex in WKT


def with_coordinates(geometry: np.ndarray, move: Callable[[Floats], Floats]) -> np.ndarray:
    """Copies of geometries whose x and y (n, 2) have gone through a function."""
    xyz, owners = shapely.get_coordinates(geometry, include_z=True, return_index=True)
    xyz[:, :2] = move(xyz[:, :2])
    moved, measured = shapely.set_coordinates(geometry.copy(), xyz), shapely.has_m(geometry)
    # shapely can read M values but not set them, so those geometries are rewritten as text.
    places = iter(xyz[measured[owners], :2].tolist())
    texts = shapely.to_wkt(geometry[measured], rounding_precision=-1)
    moved[measured] = shapely.from_wkt(
        [_XY.sub(lambda _: "{} {}".format(*next(places)), text) for text in texts]
    )
    return moved
