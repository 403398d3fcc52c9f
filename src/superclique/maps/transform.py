"""The registration on its own: saved, loaded, and applied to points and layers in either direction."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats
from ..errors import CRSError, InputError, UnreadableError
from ..io.crs import parse_crs, reproject
from ..io.frame import Chart, Frame
from ..io.resampling import Mapping
from ..pose.warp import Warp

if TYPE_CHECKING:
    import geopandas

FORMAT = "superclique transform"
VERSION = 1
DIRECTIONS = ("map", "data")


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
    """How the data lies on the map: a `warp` between the work coordinates of a `frame`."""

    frame: Frame
    warp: Warp

    def to_map(self, xy: Any) -> Floats:
        """Points (n, 2) in the data's coordinates to the map's."""
        return self.towards("map").forward(_points(xy))

    def to_data(self, xy: Any) -> Floats:
        """Points (n, 2) in the map's coordinates to the data's."""
        return self.towards("data").forward(_points(xy))

    def towards(self, side: str) -> Passage:
        """The direction that ends on the "map" or on the "data"."""
        if side not in DIRECTIONS:
            raise InputError(f"to must be one of {', '.join(DIRECTIONS)}, not {side!r}.")
        passage = Passage(self.frame.data, self.frame.map, self.warp, self.warp.inverse, self.frame.shared)
        return passage if side == "map" else passage.reversed()

    def carry(
        self, layer: "geopandas.GeoDataFrame", *, to: str = "map", densify: float | None = None
    ) -> "geopandas.GeoDataFrame":
        """A copy of a layer that lies as the data does, moved onto the map and in its CRS, or the reverse.

        Only vertices move, and they keep their heights. To let long edges bend, `densify` first
        divides them into steps of at most that length, in the layer's units.
        """
        import shapely

        passage, crs = self.towards(to), parse_crs(layer.crs)
        passage.check(crs, "the layer")
        if densify is not None and not densify > 0:
            raise InputError(f"densify must be above zero, not {densify!r}.")
        geometry = np.array(layer.geometry.array)
        geometry = geometry if densify is None else shapely.segmentize(geometry, densify)
        xyz = shapely.get_coordinates(geometry, include_z=True)
        xyz[:, :2] = passage.forward(xyz[:, :2], crs)
        if not np.isfinite(xyz[:, :2]).all():
            raise CRSError("Some of the layer lies where the transform's CRSs do not reach.")
        moved = layer.copy()
        moved[layer.geometry.name] = shapely.set_coordinates(geometry, xyz)
        return moved.set_crs(passage.target.crs, allow_override=True)

    def to_dict(self) -> dict[str, Any]:
        """The transform as plain values for JSON, with the version of the format."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "frame": self.frame.to_dict(),
            "warp": self.warp.to_dict(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the transform as JSON."""
        Path(path).write_text(json.dumps(self.to_dict()) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Transform":
        """Read what `save` wrote."""
        try:
            saved = json.loads(Path(path).read_bytes())
        except OSError as error:
            raise UnreadableError(f"The transform {path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise UnreadableError(f"{path} is not a saved transform: it is not JSON.") from error
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise UnreadableError(f"{path} is not a saved transform.")
        if saved.get("version") != VERSION:
            raise UnreadableError(
                f"{path} is a transform of format version {saved.get('version')!r}, and this superclique "
                f"reads version {VERSION}."
            )
        try:
            transform = cls(Frame.from_dict(saved["frame"]), Warp.from_dict(saved["warp"]))
            json.dumps(transform.to_dict(), allow_nan=False)  # every number is finite
        except (KeyError, TypeError, ValueError) as error:
            raise UnreadableError(f"The transform {path} is damaged: {error!r}.") from error
        return transform


def _points(xy: Any) -> Floats:
    points = np.asarray(xy, float)
    if points.shape[-1:] != (2,):
        raise InputError(f"Points must have the shape (n, 2), not {points.shape}.")
    return points
