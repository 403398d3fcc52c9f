"""The frame in which a match works, which hides every CRS from the rest of the library.

Work coordinates are an image's pixel coordinates, or metres around the middle of vector data. The map
is brought into the same plane, unless the pose is unknown: then it has a plane of its own.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats
from .crs import (
    is_geographic,
    local_projection,
    metres_per_step,
    middle,
    reproject,
    stored_crs,
    system,
    wrapped,
)
from .georeferencing import Georeferencing

# A projection whose lengths are true to this share is used as it is, with its own east and north. It is a
# judgement, which admits national grids and UTM, and leaves out Web Mercator away from the equator.
_TRUE_TO_SCALE = 0.01
_STEPS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


@dataclass(frozen=True, eq=False)
class Chart:
    """Between one input's own coordinates, in `crs`, and the work plane that `grid` places.

    Longitudes come back within 180 degrees of `meridian`, if that is given.
    """

    crs: str | None = None
    grid: Georeferencing = field(default_factory=Georeferencing)
    meridian: float | None = None

    def to_work(self, xy: Floats) -> Floats:
        """Own coordinates (..., 2) to work coordinates."""
        xy = np.asarray(xy, float)
        return xy if self.grid.kind == "none" else self.grid.to_pixels(reproject(xy, self.crs, self.grid.crs))

    def from_work(self, xy: Floats) -> Floats:
        """Work coordinates (..., 2) to own coordinates."""
        own = reproject(self.grid.to_coordinates(np.asarray(xy, float)), self.grid.crs, self.crs)
        return own if self.meridian is None else wrapped(own, self.meridian)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        return {"crs": self.crs, "grid": self.grid.to_dict(), "meridian": self.meridian}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Chart":
        """The inverse of `to_dict`."""
        meridian = None if saved["meridian"] is None else float(saved["meridian"])
        return cls(stored_crs(saved["crs"]), Georeferencing.from_dict(saved["grid"]), meridian)


@dataclass(frozen=True, eq=False)
class Frame:
    """The charts of the data and the map.

    `unit` is that of shifts and errors: "m", "px" or "units" (the inputs' own). `ground` (2, 2) takes a
    step in the map's work coordinates to (east, north) in that unit, or to (x, y) where there is no CRS.
    `shared` says whether both charts lead to the same plane.
    """

    data: Chart = field(default_factory=Chart)
    map: Chart = field(default_factory=Chart)
    unit: str = "units"
    ground: Floats = field(default_factory=lambda: np.eye(2))
    shared: bool = True

    @property
    def scale(self) -> float:
        """The length of one unit of the map's work coordinates in `unit`, averaged over directions."""
        (a, b), (c, d) = self.ground
        return float(np.sqrt(abs(a * d - b * c)))

    def data_to_work(self, xy: Floats) -> Floats:
        """The data's own coordinates (..., 2) to work coordinates."""
        return self.data.to_work(xy)

    def work_to_data(self, xy: Floats) -> Floats:
        """The inverse of `data_to_work`."""
        return self.data.from_work(xy)

    def map_to_work(self, xy: Floats) -> Floats:
        """The map's own coordinates (..., 2) to work coordinates."""
        return self.map.to_work(xy)

    def work_to_map(self, xy: Floats) -> Floats:
        """The inverse of `map_to_work`."""
        return self.map.from_work(xy)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        charts = {"data": self.data.to_dict(), "map": self.map.to_dict()}
        return charts | {"unit": self.unit, "ground": self.ground.tolist(), "shared": self.shared}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Frame":
        """The inverse of `to_dict`."""
        data, reference = Chart.from_dict(saved["data"]), Chart.from_dict(saved["map"])
        if saved["unit"] not in ("m", "px", "units") or not isinstance(saved["shared"], bool):
            raise ValueError("its frame is malformed")
        return cls(
            data, reference, saved["unit"], np.array(saved["ground"], float).reshape(2, 2), saved["shared"]
        )


def vector_chart(corners: Floats, crs: str | None, grid: Georeferencing | None = None) -> Chart:
    """The chart of a layer that reaches to `corners` (k, 2): to `grid`, or to a metric plane of its own."""
    meridian = (180.0 if corners[:, 0].max() > 180 else 0.0) if is_geographic(crs) else None
    if grid is not None or crs is None:
        return Chart(crs, grid or Georeferencing(), meridian)
    centre = middle(corners, crs)
    if _is_metric(centre, crs):
        return Chart(crs, Georeferencing(crs, np.column_stack([np.eye(2), centre])))
    return Chart(crs, Georeferencing(local_projection(centre, crs)), meridian)


def ground_steps(grid: Georeferencing, place: Floats) -> Floats:
    """The (2, 2) matrix from a step at `place` in a grid's plane to metres east and north."""
    if grid.crs is None:
        return np.eye(2)
    places = grid.to_coordinates(place + _STEPS)
    if not _is_metric(places[0], grid.crs):
        return metres_per_step(places, grid.crs)
    return grid.matrix[:, :2] if grid.control is None else (places[1:] - places[0]).T


def _is_metric(place: Floats, crs: str) -> bool:
    if not system(crs).is_projected:
        return False
    steps = metres_per_step(place + _STEPS, crs)
    # Axes that point west or south, as in South Africa, would turn the signs of a shift.
    return bool(
        steps.diagonal().min() > 0
        and np.abs(np.linalg.svd(steps, compute_uv=False) - 1).max() < _TRUE_TO_SCALE
    )
