"""The registration on its own: saved, loaded, and applied to points and layers in either direction."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

import geopandas
import numpy as np
import shapely

from ..arrays import Floats
from ..errors import CRSError, InputError, LimitError, UnreadableError
from ..io.crs import parse_crs, reproject
from ..io.frame import Chart, Frame
from ..io.options import check_length
from ..io.paths import PathLike, as_path
from ..io.resampling import Mapping
from ..io.staging import whole_file
from ..io.vertices import with_coordinates
from ..pose.warp import Warp
from ..segments.linework import MAX_VERTICES

FORMAT = "superclique transform"
VERSION = 2  # of the stored format, by definition
DIRECTIONS = ("map", "data")

Features: TypeAlias = geopandas.GeoDataFrame | geopandas.GeoSeries


@dataclass(frozen=True, eq=False)
class Passage:
    """One direction of a transform: `there` and `back` run between the work planes of two charts.

    If those are one plane, `shared`, what is carried only moves a little and can keep its CRS.
    """

    source: Chart
    target: Chart
    there: Mapping
    back: Mapping
    shared: bool

    def forward(self, xy: Floats, start: str | None = None, end: str | None = None) -> Floats:
        """Carry points over. They are in the charts' own CRSs, unless `start` and `end` name others."""
        moved = self.target.from_work(self.there(self.source.to_work(reproject(xy, start, self.source.crs))))
        return reproject(moved, self.target.crs, end)

    def reversed(self) -> "Passage":
        """The other direction."""
        return Passage(self.target, self.source, self.back, self.there, self.shared)

    def check(self, crs: str | None, name: str) -> None:
        """Make sure that something in this CRS can be carried."""
        if crs is None and self.source.crs is not None:
            raise CRSError(
                f"The transform starts from a CRS, and {name} has none. Give it with crs= (--crs)."
            )
        if crs is not None and self.source.crs is None:
            raise CRSError(
                f"The transform starts from coordinates without a CRS, but {name} has one. "
                "Is the direction right (--to)?"
            )


@dataclass(frozen=True, eq=False)
class Transform:
    """How the data lies on the map: a `warp` between the work coordinates of a `frame`.

    Take it from `MatchResult.transform`, or `load` a `transform.json`.

    Examples
    --------
    >>> import superclique
    >>> lines = superclique.simulate_fields(300)
    >>> result = superclique.match(lines + [40, -25], lines)
    >>> result.transform.save("transform.json")
    >>> superclique.Transform.load("transform.json").to_map([[540, 475]]).round().tolist()
    [[500.0, 500.0]]
    """

    frame: Frame
    warp: Warp

    def to_map(self, xy: Any) -> Floats:
        """Move points from the data's coordinates to the map's.

        Parameters
        ----------
        xy : array_like of shape (n, 2)

        Returns
        -------
        ndarray of shape (n, 2)

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> transform = superclique.match(lines + [40, -25], lines).transform
        >>> transform.to_map([[540, 475]]).round().tolist()
        [[500.0, 500.0]]
        """
        return self.towards("map").forward(_points(xy))

    def to_data(self, xy: Any) -> Floats:
        """Move points from the map's coordinates to the data's.

        Parameters
        ----------
        xy : array_like of shape (n, 2)

        Returns
        -------
        ndarray of shape (n, 2)

        Examples
        --------
        >>> import superclique
        >>> lines = superclique.simulate_fields(300)
        >>> transform = superclique.match(lines + [40, -25], lines).transform
        >>> transform.to_data([[500, 500]]).round().tolist()
        [[540.0, 475.0]]
        """
        return self.towards("data").forward(_points(xy))

    def towards(self, side: str) -> Passage:
        """The direction that ends on the "map" or on the "data"."""
        if side not in DIRECTIONS:
            raise InputError(f"to must be one of {', '.join(DIRECTIONS)}, not {side!r}.")
        passage = Passage(self.frame.data, self.frame.map, self.warp, self.warp.inverse, self.frame.shared)
        return passage if side == "map" else passage.reversed()

    def carry(self, layer: Features, *, to: str = "map", densify: float | None = None) -> Features:
        """A copy of a layer that lies as the data does, moved onto the map and in its CRS, or the reverse.

        Parameters
        ----------
        layer : GeoDataFrame or GeoSeries
        to : {"map", "data"}
            The side that it goes to.
        densify : float, optional
            Only vertices move. To let longer edges bend, divide them first; in the layer's units.

        Returns
        -------
        GeoDataFrame or GeoSeries
            Vertices keep their heights and measures.

        Examples
        --------
        >>> import geopandas, superclique
        >>> lines = superclique.simulate_fields(300)
        >>> transform = superclique.match(lines + [40, -25], lines).transform
        >>> wells = geopandas.GeoSeries.from_xy([540], [475])
        >>> transform.carry(wells).get_coordinates().round().values.tolist()
        [[500.0, 500.0]]
        """
        if not isinstance(layer, Features):
            raise InputError(f"carry takes a GeoDataFrame or a GeoSeries, not {type(layer).__name__}.")
        passage, crs = self.towards(to), parse_crs(layer.crs)
        passage.check(crs, "the layer")
        geometry = np.array(layer.geometry.array)
        geometry = geometry if densify is None else _densified(geometry, densify)
        geometry = with_coordinates(geometry, lambda xy: passage.forward(xy, crs))
        if not np.isfinite(shapely.get_coordinates(geometry)).all():
            raise CRSError("Some of the layer lies where the transform's CRSs do not reach.")
        moved = geopandas.GeoSeries(geometry, layer.index, passage.target.crs, name=layer.geometry.name)
        return moved if isinstance(layer, geopandas.GeoSeries) else layer.set_geometry(moved)

    def to_dict(self) -> dict[str, Any]:
        """The transform as plain values for JSON, with the version of the format."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "frame": self.frame.to_dict(),
            "warp": self.warp.to_dict(),
        }

    def save(self, path: PathLike) -> None:
        """Write the transform as JSON, whole or not at all. The class has an example.

        Parameters
        ----------
        path : path
            A file that is there is replaced.
        """
        with whole_file(path, overwrite=True) as staged:
            staged.write_text(json.dumps(self.to_dict()) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "Transform":
        """Read what `save` wrote, in this release or an earlier one. The class has an example.

        Parameters
        ----------
        path : path

        Returns
        -------
        Transform

        Raises
        ------
        UnreadableError
            If the file is no transform, is damaged, or comes from a later release.
        """
        path = as_path(path, "The transform")
        try:
            saved = json.loads(path.read_bytes())
        except OSError as error:
            raise UnreadableError(f"The transform {path} cannot be read: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise UnreadableError(f"{path} is not a saved transform: it is not JSON.") from error
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise UnreadableError(f"{path} is not a saved transform.")
        if saved.get("version") not in (1, VERSION):
            raise UnreadableError(
                f"{path} is a transform of format version {saved.get('version')!r}, and this superclique "
                f"reads versions 1 and {VERSION}."
            )
        try:
            warp = _from_version_1(saved["warp"]) if saved["version"] == 1 else saved["warp"]
            transform = cls(Frame.from_dict(saved["frame"]), Warp.from_dict(warp))
            json.dumps(transform.to_dict(), allow_nan=False)  # every number is finite
            np.linalg.inv(transform.warp.linear)
        except KeyError as error:
            raise UnreadableError(f"The transform {path} is damaged: it has no {error}.") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise UnreadableError(f"The transform {path} is damaged: {error}") from error
        return transform


def _from_version_1(warp: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew no relief and no seams, and its splines lay along x and y."""
    spline = None if warp["spline"] is None else warp["spline"] | {"axes": np.eye(2)}
    return warp | {"spline": spline, "displacements": []}


def _densified(geometry: np.ndarray, step: float) -> np.ndarray:
    check_length(step, "densify")
    if shapely.has_m(geometry).any():
        raise InputError(
            "densify would drop the layer's M values. Leave it out, or densify the layer in a GIS."
        )
    if np.nansum(shapely.length(geometry)) > step * MAX_VERTICES:
        raise LimitError(f"densify={step:g} would make more vertices than the limit of {MAX_VERTICES:,}.")
    return shapely.segmentize(geometry, step)


def _points(xy: Any) -> Floats:
    try:
        points = np.asarray(xy, float)
    except (TypeError, ValueError) as error:
        raise InputError("Points must be numbers, in the shape (n, 2).") from error
    if points.shape[-1:] != (2,):
        raise InputError(f"Points must have the shape (n, 2), not {points.shape}.")
    return points
