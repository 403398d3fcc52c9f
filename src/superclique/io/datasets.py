"""Opening raster files with GDAL, and reading the georeferencing that they declare."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from ..arrays import Floats
from ..errors import CRSError, InputError, UnreadableError
from .crs import parse_crs, reproject
from .georeferencing import Georeferencing
from .offline import OFFLINE
from .paths import PathLike, as_path

GEOREFERENCING = ("affine", "gcps", "none")
MAX_PIXELS = 4_000_000_000
"""The largest image: about nine Sentinel-1 scenes."""

_SETTINGS = OFFLINE | {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # a folder may hold thousands of scenes
}
# An affine matrix that is this close to the control points, in pixels, says the same as they do.
_AGREEMENT = 1.0
_RPC_GRID = 15  # control points along each side, to stand in for rational polynomials

# An image without georeferencing is an ordinary input. `catch_warnings` would not be safe in threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


def locate(path: PathLike) -> str:
    """A file's absolute path, which other processes can open too. GDAL's own kinds of name stay as given."""
    file = as_path(path, "An image")
    return str(file.absolute()) if file.exists() else os.fspath(path)


@contextmanager
def open_dataset(path: str, **settings: str) -> Iterator[rasterio.DatasetReader]:
    """Open a raster under these GDAL settings. A fault in opening or reading it is an `UnreadableError`."""
    opened = False
    try:
        with rasterio.Env(**_SETTINGS, **settings), rasterio.open(path) as dataset:
            opened = True
            yield dataset
    except UnicodeEncodeError as error:
        raise UnreadableError(f"GDAL cannot open {path!r}, whose name is not UTF-8. Rename it.") from error
    except RasterioError as error:
        if opened:
            cause = error.__cause__ or error
            raise UnreadableError(f"The pixels of {path} cannot be read: {cause}") from error
        if not Path(path).exists():
            raise UnreadableError(f"{path} does not exist as a local file.") from error
        raise UnreadableError(f"{path} is not an image that GDAL can read: {error}") from error


def is_raster(path: PathLike) -> bool:
    """Whether GDAL opens a file as an image."""
    try:
        with open_dataset(locate(path)):
            return True
    except UnreadableError:
        return False


def read_georeferencing(dataset: Any, crs: Any = None, trust: str | None = None) -> Georeferencing:
    """What places an open raster. `crs` overrides the declared one; `trust` is one of `GEOREFERENCING`."""
    if trust not in (None, *GEOREFERENCING):
        raise InputError(f"georeferencing must be one of {', '.join(GEOREFERENCING)}, not {trust!r}.")
    found = {"affine": _by_affine(dataset, crs), "gcps": _by_control(dataset, crs), "none": Georeferencing()}
    affine, control = found["affine"], found["gcps"]
    if trust is None and affine and control:
        _check_agreement(dataset.name, affine, control)
    if trust is None and parse_crs(crs) and not (affine or control):
        raise CRSError(
            f"{dataset.name} has neither a geotransform nor control points, so a CRS does not place it. "
            'Give tie points (--ties), or use pose="any" (--pose any).'
        )
    chosen = found[trust] if trust else affine or control or found["none"]
    if chosen is None:
        raise InputError(f"{dataset.name} has no georeferencing of the kind {trust!r}.")
    return chosen


def _by_affine(dataset: Any, crs: Any) -> Georeferencing | None:
    # GDAL reports the identity where a file has no geotransform, even beside a CRS.
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None
    matrix = np.reshape(dataset.transform[:6], (2, 3))
    return Georeferencing(parse_crs(crs or _text(dataset.crs)), matrix)


def _by_control(dataset: Any, crs: Any) -> Georeferencing | None:
    points, declared = dataset.gcps
    if points:
        control = np.array([(point.col, point.row, point.x, point.y) for point in points])
        return Georeferencing(parse_crs(crs or _text(declared)), control=control)
    if dataset.transform.is_identity and dataset.rpcs:
        return Georeferencing(parse_crs("EPSG:4326"), control=_control_from_rpcs(dataset))
    return None


def _control_from_rpcs(dataset: Any) -> Floats:
    """A grid of control points from rational polynomial coefficients, at the scene's mean height."""
    rows, columns = np.linspace((0, 0), dataset.shape, _RPC_GRID).T
    columns, rows = (axis.ravel() for axis in np.meshgrid(columns, rows))
    with rasterio.transform.RPCTransformer(dataset.rpcs) as model:
        ground = model.xy(rows, columns, zs=np.full(len(rows), dataset.rpcs.height_off), offset="ul")
    return np.column_stack([columns, rows, *ground])


def _text(crs: Any) -> str | None:
    return crs.to_wkt(version="WKT2_2019") if crs else None


def _check_agreement(name: str, affine: Georeferencing, control: Georeferencing) -> None:
    assert control.control is not None
    pixels, ground = control.control[:, :2], control.control[:, 2:]
    gap = np.linalg.norm(affine.to_pixels(reproject(ground, control.crs, affine.crs)) - pixels, axis=1).max()
    if not gap <= _AGREEMENT:
        raise InputError(
            f"{name} has both a geotransform and control points, and they disagree by up to {gap:,.0f} "
            'pixels. Say which to trust: georeferencing="gcps" or "affine" (--georeferencing).'
        )
