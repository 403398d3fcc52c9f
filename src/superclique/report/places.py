"""Where the report's rows lie: on Earth, on the map as it was given, and among the zones."""

from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import shapely

from ..arrays import Floats, Ints
from ..io.crs import parse_crs, reproject, reprojected, wrapped
from ..plot.view import MapView
from .listing import Listing
from .packing import pack_segments

if TYPE_CHECKING:
    from ..maps.result import MatchResult

DEGREES = "EPSG:4326"

_NODES = 12, 128  # the fewest and most pairs of nodes across the grids of places; a judgement


def places_of(points: Floats, result: "MatchResult", view: MapView) -> Floats:
    """Points of the view as longitude and latitude, with no jump among them; without a CRS, as the map's."""
    crs = result.inputs.map_layer.crs
    places = view.to_map(np.r_[view.box.mean(axis=0, keepdims=True), points.reshape(-1, 2)])
    if crs is not None:
        places = reproject(places, crs, DEGREES)
        places = wrapped(places, places[0, 0])
    return places[1:].reshape(points.shape)


def grids_of(result: "MatchResult", view: MapView, step: float, place_step: float) -> dict[str, Any]:
    """Where the nodes of a grid lay before, and where they are on Earth: far less than the map twice more."""
    across = 2 * int(np.clip(np.sqrt(len(view.lines)), *_NODES))
    nodes = np.stack(
        np.meshgrid(*np.linspace(view.surroundings[0], view.surroundings[1], across).T), axis=-1
    ).reshape(-1, 2, 2)
    return {
        "before": pack_segments(view.as_given(nodes), step) if view.as_given and view.is_fitted else None,
        "places": pack_segments(places_of(nodes, result, view), place_step) if view.registered else None,
    }


def zones_in_view(zones: geopandas.GeoDataFrame, result: "MatchResult", view: MapView) -> np.ndarray:
    """The part of each zone that lies around the data, in the view's plane."""
    if not (len(zones) and view.registered):
        return np.full(len(zones), None)
    crs, extent = result.inputs.map_layer.crs, view.extent
    rim = shapely.segmentize(shapely.box(*view.surroundings.ravel()), extent / 50)
    rim = shapely.transform(rim, lambda xy: reproject(view.to_map(xy), crs, parse_crs(zones.crs)))
    parts = zones.geometry.make_valid(method="structure", keep_collapsed=False).intersection(rim.buffer(0))
    parts = parts.buffer(0).segmentize(rim.length / 400)
    shapes = shapely.transform(reprojected(parts, crs).to_numpy(), view.from_map)
    return shapely.simplify(shapes, extent / 2**15)


def zone_of(listing: Listing, zones: np.ndarray) -> Ints:
    """The zone in which the middle of each row lies, or -1."""
    zone = np.full(len(listing), -1)
    if len(zones):
        within, row = shapely.STRtree(shapely.points(listing.middles())).query(zones, "intersects")
        zone[row[::-1]] = within[::-1]
    return zone


def square_of(zone: shapely.Geometry | None) -> dict[str, Any] | None:
    """A point inside a zone for its name, and the side of the square that shows it."""
    if zone is None or zone.is_empty:
        return None
    left, top, right, bottom = zone.bounds
    return {"centre": zone.point_on_surface().coords[0], "side": max(right - left, bottom - top)}
