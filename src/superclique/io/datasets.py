"""Opening raster files with GDAL, and reading the georeferencing that they declare."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioError

from ..arrays import Floats
from ..errors import CRSError, InputError, UnreadableError
from .crs import parse_crs, reproject
from .georeferencing import Georeferencing
from .offline import configured, is_address, refusal, without_secrets
from .paths import PathLike, as_path
from .quiet import ignoring

GEOREFERENCING = ("affine", "gcps", "none")
MAX_PIXELS = 4_000_000_000  # the limit of an image: about nine Sentinel-1 scenes

_SETTINGS = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}  # a folder may hold thousands of scenes
_NETCDF = (".h5", ".hdf5", ".he5")  # GDAL's HDF5 driver would ignore the coordinates that these declare
# Drivers for files that describe a web service.
_SERVICES = {"WMS", "WMTS", "WCS", "OGCAPI", "DAAS", "PLMOSAIC", "EEDAI", "NGW"}
# These limits are judgements.
_DEEPEST, _LARGEST_TEXT = 8, 2**22  # VRTs within VRTs, and the bytes of a file that may describe others
_WRAPPED = re.compile(r'(?i)(?:/vsizip/\{?|:"(?!/vsi))(.+?(?:\.zip|(?=")))')
# An affine matrix that is this close to the control points, in pixels, says the same as they do.
_AGREEMENT = 1.0
_RPC_GRID = 15  # control points along each side, to stand in for rational polynomials


def locate(path: PathLike, remote: bool = False) -> str:
    """A file's absolute path, which other processes can open too. GDAL's own kinds of name stay as given."""
    file = as_path(path, "An image")
    if is_address(path) and not remote:
        raise refusal(str(path))
    return str(file.absolute()) if os.path.exists(file) else os.fspath(path)  # noqa: PTH110


@contextmanager
def reading(path: str, remote: bool = False, **settings: str) -> Iterator[None]:
    """Run GDAL under these settings, offline unless `remote`. Its faults become `UnreadableError`."""
    if is_address(path):
        settings["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"  # or it asks for each side file that may exist
    # An image without georeferencing is an ordinary input.
    with (
        ignoring("Dataset has no geotransform"),
        configured("rasterio", _SETTINGS | settings, remote=remote) as asked,
    ):
        try:
            yield
        except RasterioError as error:
            cause = str(error.__cause__ or error)
            if not remote and (asked or is_address(cause)):
                raise refusal(path) from None
            message = without_secrets(f"The pixels of {path} cannot be read: {cause}")
            raise UnreadableError(message) from error


@contextmanager
def open_dataset(path: str, remote: bool = False, **settings: str) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for `reading`."""
    with reading(path, remote, **settings), _opened(path) as dataset:
        yield dataset


def _opened(path: str) -> rasterio.DatasetReader:
    try:
        if path.lower().endswith(_NETCDF):
            with suppress(RasterioError):  # a file of plain HDF5
                return rasterio.open(f'NETCDF:"{path}"')
        return rasterio.open(path)
    except UnicodeEncodeError as error:
        raise UnreadableError(f"GDAL cannot open {path!r}, whose name is not UTF-8. Rename it.") from error
    except RasterioError as error:
        if is_address(path) or path.startswith("/vsi"):
            raise
        if not os.path.exists(path):  # noqa: PTH110
            raise UnreadableError(f"{path} does not exist as a local file.") from error
        raise UnreadableError(f"{path} is not an image that GDAL can read: {error}") from error


def is_raster(path: PathLike, remote: bool = False) -> bool:
    """Whether GDAL opens a file as an image."""
    name = locate(path, remote)
    try:
        with open_dataset(name, remote):
            return True
    except UnreadableError:
        return False


@contextmanager
def open_input(path: str, remote: bool) -> Iterator[rasterio.DatasetReader]:
    """Open a raster for the first time. Unless `remote`, all its pixels must be on this machine."""
    with open_dataset(path, remote) as dataset:
        parts = {} if remote else _parts(dataset)
        if any(is_address(name) or driver in _SERVICES for name, driver in parts.items()):
            raise refusal(dataset.name)
        yield dataset


def raster_files(path: str) -> list[str]:
    """The files that make up a raster, through any depth of VRTs; just the path, if it is none."""
    with suppress(UnreadableError), open_dataset(path) as dataset:
        return holders([path, *dataset.files, *_parts(dataset)])
    return [path]


def holders(names: list[str]) -> list[str]:
    """The files behind GDAL's names: a.zip for /vsizip/{a.zip}/b.tif, and a.nc for NETCDF:"a.nc":VV."""
    return list(dict.fromkeys(found[1] if (found := _WRAPPED.search(name)) else name for name in names))


def _parts(dataset: Any, depth: int = 0) -> dict[str, str | None]:
    """The name of an open raster and of each that it draws on, with its driver if it can be opened."""
    parts = {dataset.name: dataset.driver}
    if dataset.driver != "VRT" or depth == _DEEPEST:
        return parts
    for name in dataset.files[1:]:
        parts[name] = None
        # Opening each tile of a mosaic would be slow, and a large file describes nothing but itself.
        if not is_address(name) and not (Path(name).is_file() and Path(name).stat().st_size > _LARGEST_TEXT):
            with suppress(RasterioError), rasterio.open(name) as inner:
                parts |= _parts(inner, depth + 1)
    return parts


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
