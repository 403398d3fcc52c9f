"""Coordinate reference systems: parsing, reprojection, and local metric projections.

Everywhere else a CRS is the text that `parse_crs` returns, which pickles, hashes and saves as it is.
Coordinates are always (x, y): longitude before latitude.
"""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj

from ..arrays import Floats
from ..errors import CRSError
from .vertices import with_coordinates

_thread = threading.local()


@lru_cache(maxsize=64)
def system(crs: str) -> pyproj.CRS:
    """The pyproj object of a CRS."""
    return pyproj.CRS(crs)


def parse_crs(crs: Any) -> str | None:
    """The WKT of anything that pyproj takes for a CRS; None if there is none that places things on Earth.

    The word "none" overrides a CRS that a file only claims, as GeoJSON in pixel coordinates does.
    """
    if crs is None or (isinstance(crs, str) and crs.lower() == "none"):
        return None
    try:
        parsed = system(crs) if isinstance(crs, str) else pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise CRSError(f"{crs!r} is not a known CRS. Give a code such as EPSG:32630, or WKT.") from error
    is_placeholder = parsed.name.startswith("Undefined")  # how a GeoPackage says that it has no CRS
    return parsed.to_wkt() if (parsed.is_projected or parsed.is_geographic) and not is_placeholder else None


def stored_crs(wkt: Any) -> str | None:
    """A CRS as a saved file holds it, if it still is one."""
    if wkt is not None and not (isinstance(wkt, str) and parse_crs(wkt)):
        raise CRSError(f"{wkt!r} is no CRS that places things on Earth.")
    return wkt


def prj_text(crs: pyproj.CRS) -> str:
    """A CRS in the first version of WKT, the only one that GDAL reads beside a shapefile, if it fits that."""
    try:
        return crs.to_wkt("WKT1_GDAL")
    except pyproj.exceptions.CRSError:
        return crs.to_wkt()


def is_same(one: str, other: str) -> bool:
    """Whether two CRSs are one, though a shapefile's dialect of WKT has neither a code nor an axis order."""
    codes = {system(crs).to_epsg() for crs in (one, other)}
    return system(one).equals(other, ignore_axis_order=True) or (len(codes) == 1 and None not in codes)


def is_geographic(crs: str | None) -> bool:
    """Whether coordinates are longitude and latitude."""
    return crs is not None and system(crs).is_geographic


def transformer(source: str, target: str) -> pyproj.Transformer:
    """The operation from one CRS to another, for this thread."""
    if not hasattr(_thread, "transformer"):
        _thread.transformer = lru_cache(maxsize=64)(_with_installed_grids)
    return _thread.transformer(source, target)


def _with_installed_grids(source: str, target: str) -> pyproj.Transformer:
    """With PROJ_NETWORK=ON, which conda sets, PROJ would fetch grids, and give infinities if it could not.

    It chooses its grids when an operation is made, and each running thread has a setting of its own.
    """
    if is_online := pyproj.network.is_network_enabled():
        pyproj.network.set_network_enabled(False)
    try:
        return pyproj.Transformer.from_crs(system(source), system(target), always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise CRSError(f"No way is known from {system(source).name} to {system(target).name}.") from error
    finally:
        if is_online:
            pyproj.network.set_network_enabled(True)


def reproject(xy: Floats, source: str | None, target: str | None) -> Floats:
    """Points (..., 2) in another CRS, infinite where it does not reach; unchanged if either is None."""
    if source is None or target is None or source == target:
        return xy
    moved = np.array(xy, dtype=float).reshape(-1, 2)
    moved[:, 0], moved[:, 1] = transformer(source, target).transform(*moved.T.copy())
    return moved.reshape(np.shape(xy))


def reprojected(shapes: Any, target: str | None) -> Any:
    """A GeoSeries in another CRS, as `reproject` moves points. Without both CRSs it is only relabelled."""
    source, target = parse_crs(shapes.crs), parse_crs(target)
    geometry = with_coordinates(np.array(shapes.array), lambda xy: reproject(xy, source, target))
    return type(shapes)(geometry, shapes.index, target, name=shapes.name)


def _unbound(crs: str) -> pyproj.CRS:
    """A CRS without its heights, and without the datum shift that may be bound to it."""
    flat = system(crs).to_2d()
    return flat.source_crs if flat.is_bound and flat.source_crs else flat


@lru_cache(maxsize=64)
def _to_datum(crs: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(_unbound(crs), _unbound(crs).geodetic_crs, always_xy=True)


def _in_degrees(places: Floats, crs: str) -> Floats:
    """Longitude and latitude (k, 2) on the CRS's own datum. A few datums count in grads."""
    operation = _to_datum(crs)
    assert operation.target_crs is not None
    unit = np.degrees(operation.target_crs.axis_info[0].unit_conversion_factor)
    return unit * np.column_stack(operation.transform(*np.reshape(places, (-1, 2)).T.copy()))


def wrapped(xy: Floats, longitude: float) -> Floats:
    """Points in degrees, each moved by whole turns to within 180 degrees of `longitude`."""
    turned = np.array(xy, dtype=float)
    with np.errstate(invalid="ignore"):
        turned[..., 0] -= 360 * np.round((turned[..., 0] - longitude) / 360)
    return turned


def middle(xy: Floats, crs: str | None) -> Floats:
    """The centre of the box around points (n, 2). Longitudes either side of 180 degrees count as close."""
    if is_geographic(crs):
        xy = wrapped(xy, xy[0, 0])
    return np.array([(axis.min() + axis.max()) / 2 for axis in xy.T])


def local_projection(centre: Floats, crs: str) -> str:
    """A conformal projection in metres, true to scale and to north at `centre`, on the datum of `crs`."""
    from pyproj.crs import BoundCRS, ProjectedCRS
    from pyproj.crs.coordinate_operation import StereographicConversion

    longitude, latitude = wrapped(_in_degrees(centre, crs)[0], 0)
    conversion = StereographicConversion(float(latitude), float(longitude))
    plane = ProjectedCRS(conversion, "local stereographic", geodetic_crs=_unbound(crs).geodetic_crs)
    if (whole := system(crs).to_2d()).is_bound:
        return BoundCRS(plane, whole.target_crs, whole.coordinate_operation).to_wkt()
    return plane.to_wkt()


def metres_per_step(places: Floats, crs: str) -> Floats:
    """Metres (east, north) from the first of some nearby places (k, 2) to each other one: (2, k - 1)."""
    degrees, ellipsoid = _in_degrees(places, crs), system(crs).get_geod()
    assert ellipsoid is not None
    origin = np.broadcast_to(degrees[0], degrees[1:].shape)
    bearing, _, distance = ellipsoid.inv(*origin.T, *degrees[1:].T)
    if not np.isfinite(distance).all():
        x, y = places[0]
        raise CRSError(f"({x:.0f}, {y:.0f}) is no place on Earth in {system(crs).name}. Is the CRS right?")
    return distance * np.array([np.sin(np.radians(bearing)), np.cos(np.radians(bearing))])


def describe_reprojection(place: Floats, source: str, target: str) -> list[str]:
    """A note on how a map is reprojected at a place, and how exactly; none if it need not be."""
    if source == target or system(source).equals(system(target), ignore_axis_order=True):
        return []
    operation = transformer(source, target)
    operation.transform(*place)
    # Where PROJ has several operations for different areas, it chooses by the point.
    used = operation.get_last_used_operation() if "unavailable" in operation.description else operation
    accuracy = f"to about {used.accuracy:g} m" if used.accuracy > 0 else "exactly"
    accuracy = "with unknown accuracy" if used.accuracy < 0 else accuracy
    steps = " + ".join(step for step in used.description.split(" + ") if "axis order" not in step)
    return [f"Reprojected the map from {system(source).name} to {system(target).name}, {accuracy} ({steps})."]
