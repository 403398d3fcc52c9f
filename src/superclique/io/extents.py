"""Boxes around things, as (west, south, east, north), and the ground that a match needs of its map."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask, bounds
from .crs import is_geographic, reproject, system, wrapped
from .georeferencing import Georeferencing

_PROBES = 21  # as in PROJ, along each side of a box, whose sides bend when it is reprojected


def box_around(xy: Floats) -> Floats:
    """The box around points (..., 2)."""
    return np.concatenate(bounds(xy))


def widened(box: Floats, margin: float) -> Floats:
    """A box with a margin on each side."""
    return box + margin * np.array([-1, -1, 1, 1])


def lattice(box: Floats, side: int = _PROBES) -> Floats:
    """A grid of points (side * side, 2) over a box, its edges included."""
    return np.stack(np.meshgrid(*np.linspace(box[:2], box[2:], side).T), axis=-1).reshape(-1, 2)


def touching(boxes: Floats, box: Floats) -> Mask:
    """Which of the boxes (n, 4) meet another."""
    west, south, east, north = boxes.T
    return (west <= box[2]) & (east >= box[0]) & (south <= box[3]) & (north >= box[1])


def describe_box(box: Floats, crs: str | None) -> str:
    """A box in words."""
    west, south, east, north = (f"{value:.7g}" if abs(value) < 1e4 else f"{value:.0f}" for value in box)
    return f"x {west} to {east}, y {south} to {north}" + (f" in {system(crs).name}" if crs else "")


@dataclass(frozen=True, eq=False)
class Region:
    """The data's `box` in the plane of `grid`, and a `margin` around it. `limit` is `max_shift` in words."""

    grid: Georeferencing
    box: Floats
    margin: float
    limit: str

    def boxes(self, crs: str | None) -> Floats | None:
        """Boxes (k, 4) in another CRS that cover the region, or None where that CRS cannot say."""
        box = self._box_in(crs, self.margin) if np.isfinite(self.margin) else None
        if box is None or (crs is None) != (self.grid.crs is None):
            return None
        if not is_geographic(crs):
            return box[None]
        # The same ground has other longitudes in a map that counts from -180, or from 0 to 360.
        turns = box + np.outer([-360, 0, 360], [1, 0, 1, 0])
        return turns[touching(turns, np.array([-180, -90, 360, 90]))]

    def describe(self, crs: str | None) -> str:
        """The data's extent in words, in another CRS if that reaches it."""
        box = self._box_in(crs, 0)
        if box is None:
            return describe_box(box_around(self.grid.to_coordinates(lattice(self.box))), self.grid.crs)
        return describe_box(box, crs)

    def _box_in(self, crs: str | None, margin: float) -> Floats | None:
        places = reproject(self.grid.to_coordinates(lattice(widened(self.box, margin))), self.grid.crs, crs)
        if not np.isfinite(places).all():
            return None
        return box_around(wrapped(places, places[len(places) // 2, 0]) if is_geographic(crs) else places)
