"""NumPy arrays and xarray's objects as images. xarray itself is never imported."""

import json
from datetime import datetime
from typing import Any

import numpy as np
from rasterio.transform import Affine

from ..arrays import Floats
from ..errors import CRSError, InputError
from .bands import ArrayStore, Band, StoredImage
from .crs import parse_crs
from .dates import given_times, time_in, time_in_tags
from .extents import lattice
from .georeferencing import Georeferencing, apply_affine, fit_affine, invert_affine
from .options import ImageOptions

_AXES = (("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("northing", "easting"))
_LABELS = ("band", "variable", "polarization", "polarisation", "time")  # axes that a selection leaves
_UNEVEN = 0.1  # pixels, since coordinates stored as float32 can be off by half as much


def from_array(source: Any, options: ImageOptions) -> StoredImage:
    """An array (rows, columns) or (bands, rows, columns), or a pair of one and its transform."""
    values, transform = source if isinstance(source, tuple) else (source, options.transform)
    if not (isinstance(values, np.ndarray) and values.ndim in (2, 3) and values.dtype.kind in "uifc"):
        kind = (
            f"{values.dtype} of shape {values.shape}" if hasattr(values, "dtype") else type(values).__name__
        )
        raise InputError(
            f"An image must be a path, or numbers in the shape (bands, rows, columns), not {kind}."
        )
    if values.ndim == 3 and values.shape[2] <= 4 < values.shape[0]:
        raise InputError(
            f"The array has the shape {values.shape}. Put its bands first: np.moveaxis(array, -1, 0)."
        )
    store = ArrayStore(tuple(values) if values.ndim == 3 else (values,))
    bands = tuple(Band(store, index + 1) for index in range(len(store.planes)))
    return StoredImage("the array", values.shape[-2:], _by_transform(transform, options.crs), bands)


def from_xarray(source: Any, options: ImageOptions) -> list[StoredImage]:
    """An image for a DataArray, or for each variable of a Dataset that has rows and columns."""
    arrays = list(source.data_vars.values()) if hasattr(source, "data_vars") else [source]
    images = [_from_data_array(array, source, options) for array in arrays if _axes(array)]
    if not images:
        raise InputError(f"The array's dimensions are {', '.join(map(str, source.dims))}. It needs y and x.")
    return images


def _by_transform(transform: Any, crs: Any) -> Georeferencing:
    if transform is None:
        if parse_crs(crs):
            raise CRSError("A CRS does not place an array. Give its transform= too.")
        return Georeferencing()
    if not isinstance(transform, Affine) or transform.is_degenerate or not np.isfinite(transform[:6]).all():
        # Six plain numbers could be in GDAL's order or in rasterio's.
        raise InputError(f"transform must be an invertible Affine, as rasterio gives it, not {transform!r}.")
    return Georeferencing(parse_crs(crs), np.reshape(transform[:6], (2, 3)))


def _axes(array: Any) -> tuple[str, str] | None:
    return next((pair for pair in _AXES if set(pair) <= set(array.dims)), None)


def _from_data_array(array: Any, whole: Any, options: ImageOptions) -> StoredImage:
    array = array.transpose(..., *_axes(array) or ())
    attributes, others = array.attrs, array.dims[:-2]
    nodata = attributes.get("nodata", attributes.get("_FillValue"))
    packing = attributes.get("scale_factor", 1.0), attributes.get("add_offset", 0.0)
    bands = []
    for place in np.ndindex(array.shape[:-2]):
        plane = array.isel(dict(zip(others, place, strict=True)))
        name = _band_name(plane, others)
        time = _time(plane) or time_in(name) or time_in_tags(whole.attrs | attributes)
        store = ArrayStore((plane.variable,), nodata, *packing)
        bands.append(Band(store, 1, name, str(attributes.get("units", "")), time))
    if options.transform is not None or options.georeferencing == "none":
        placed = _by_transform(options.transform, options.crs or (options.transform and _crs(array, whole)))
    else:
        placed = _by_coordinates(array, whole, parse_crs(options.crs or _crs(array, whole)))
    return StoredImage("the array", array.shape[-2:], placed, tuple(bands))


def _band_name(plane: Any, axes: tuple[str, ...]) -> str:
    """From its labels, and its variable or the `long_name` in which rioxarray keeps a file's band names."""
    along = [plane.coords[name] for name in dict.fromkeys((*axes, *_LABELS)) if name in plane.coords]
    labels = [str(each.item()) for each in along if each.ndim == 0 and each.dtype.kind in "UO"]
    names = plane.attrs.get("long_name", "")
    if not isinstance(names, str):
        number = int(plane.coords["band"]) if "band" in plane.coords and not labels else 0
        names = names[number - 1] if 0 < number <= len(names) else ""
    return " ".join([*labels, str(plane.name or names)]).strip()


def _time(plane: Any) -> datetime | None:
    times = {name: each for name, each in plane.coords.items() if each.ndim == 0 and each.dtype.kind == "M"}
    return given_times(times.get("time", next(iter(times.values()))).values[()])[0] if times else None


def _grid_mapping(array: Any, whole: Any) -> dict[str, Any]:
    """The attributes of the variable that holds the CRS, by the CF conventions."""
    name = (array.attrs | array.encoding).get("grid_mapping", "spatial_ref")
    holder = getattr(whole, "variables", array.coords)
    return holder[name].attrs if name in holder else {}


def _crs(array: Any, whole: Any) -> Any:
    known = whole.attrs | array.attrs | _grid_mapping(array, whole)
    return next((known[key] for key in ("crs_wkt", "spatial_ref", "crs") if key in known), None)


def _by_coordinates(array: Any, whole: Any, crs: str | None) -> Georeferencing:
    """By the coordinates of the pixels' centres. The stored geotransform goes stale when an array is cut."""
    y, x = ("yc", "xc") if "xc" in array.coords else array.dims[-2:]  # rioxarray's names in a rotated image
    points = _grid_mapping(array, whole).get("gcps")
    if x not in array.coords or y not in array.coords:
        if points:
            return _by_control(points, np.eye(2, 3), array.shape[-2:], crs)
        if crs is not None:
            raise CRSError("The array has a CRS but no coordinates along x and y. Give its transform=.")
        return Georeferencing()
    columns, rows = lattice(np.array([0, 0, array.shape[-1] - 1, array.shape[-2] - 1])).astype(int).T
    sides = (array.coords[name].variable.set_dims(dict(list(array.sizes.items())[-2:])) for name in (x, y))
    places = np.column_stack([side.values[rows, columns] for side in sides]).astype(float)
    centres = np.column_stack([columns, rows]) + 0.5
    matrix = fit_affine(centres, places)
    if (
        not np.linalg.det(matrix[:, :2])
        or np.abs(apply_affine(invert_affine(matrix), places) - centres).max() > _UNEVEN
    ):
        raise InputError("The array's coordinates are not evenly spaced. Resample it to a regular grid.")
    matrix = np.array([[float(f"{value:.13g}") for value in row] for row in matrix.round(14)])
    return _by_control(points, matrix, None, crs) if points else Georeferencing(crs, matrix)


def _by_control(
    points: Any, to_file: Floats, whole: tuple[int, int] | None, crs: str | None
) -> Georeferencing:
    """By rioxarray's GCPs, which count the file's pixels. Without coordinates, the array must be `whole`."""
    features = (json.loads(points) if isinstance(points, str) else points)["features"]
    pixels = np.array([[each["properties"][key] for key in ("col", "row")] for each in features], float)
    if whole is not None and (pixels.max(axis=0) > np.add(whole[::-1], 1)).any():
        raise InputError(
            "The array was cut from an image with control points, which no longer fit it. Give the file."
        )
    ground = [each["geometry"]["coordinates"][:2] for each in features]
    return Georeferencing(
        crs, control=np.column_stack([apply_affine(invert_affine(to_file), pixels), ground])
    )
