"""What moves the ground in an image and is not smooth: its relief, and the seams of a mosaic.

Each takes a point m of the map to `m + amount(m) * vector`, so the vector is fitted by least squares.
"""

import base64
import zlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..compute import in_chunks, vector_kernel

# Metres of displacement for a metre of height, derived from the range of incidence angles that radars have.
STEEPEST, FLATTEST = 1 / np.tan(np.radians([18.0, 70.0]))

# Judgements, unless a source is given.
_LEAST_HILLS = 3.0  # metres: about the error of a global elevation model
_CHUNK = 1 << 14  # points for a thread
_HALVINGS = 32  # of the range of heights, which leaves a micrometre of a mountain


@dataclass(frozen=True, eq=False)
class Relief:
    """Ground shows nearer to the radar by its height over the tangent of the incidence angle.

    `heights` (rows, columns) are float32 metres above the level that the image was projected on. They are
    interpolated linearly, and the (2, 3) matrix `to_grid` takes a point of the map to its (column, row).
    `vector` is the displacement for a metre of height.
    """

    heights: Floats
    to_grid: Floats
    vector: Floats

    def amount(self, xy: Floats) -> Floats:
        """The height at points of shape (..., 2)."""
        return self._heights(xy, np.zeros(2))

    def undone(self, xy: Floats) -> Floats:
        """The points that are displaced to `xy`. In layover, one of them."""
        return xy - self._heights(xy, self.to_grid[:, :2] @ self.vector)[..., None] * self.vector

    def is_radars(self, ground: Floats) -> bool:
        """Whether a radar could have displaced the ground so, if `ground` takes the map's steps to metres."""
        return bool(
            FLATTEST < np.hypot(*ground @ self.vector) < STEEPEST and self.heights.std() > _LEAST_HILLS
        )

    def carried(self, matrix: Floats) -> Self:
        """The same relief on a map that has been moved by a (2, 3) matrix."""
        to_grid = self.to_grid @ np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))
        return replace(self, to_grid=to_grid, vector=matrix[:, :2] @ self.vector)

    def to_dict(self) -> dict[str, Any]:
        packed = base64.b64encode(zlib.compress(self.heights.astype("<f4").tobytes(), 1)).decode()
        arrays = {"to_grid": self.to_grid.tolist(), "vector": self.vector.tolist()}
        return {"kind": "relief", **arrays, "shape": list(self.heights.shape), "heights": packed}

    def _heights(self, xy: Floats, lean: Floats) -> Floats:
        places = np.reshape(xy, (-1, 2)) @ self.to_grid[:, :2].T + self.to_grid[:, 2]
        found = np.empty(len(places))
        limits = (float(self.heights.min()), float(self.heights.max())) if lean.any() else (0.0, 0.0)
        in_chunks(_heights_shown, len(places), _CHUNK, self.heights, places, lean, limits, found)
        return found.reshape(np.shape(xy)[:-1])


@dataclass(frozen=True, eq=False)
class Seam:
    """The ground beyond the straight line `normal . xy = distance` shows further on by `vector`."""

    normal: Floats
    distance: float
    vector: Floats

    def amount(self, xy: Floats) -> Floats:
        """1 beyond the seam, and 0 before it."""
        return (xy @ self.normal > self.distance) * 1.0

    def undone(self, xy: Floats) -> Floats:
        """The points that are displaced to `xy`. A gap or an overlap is shared evenly by the two sides."""
        return xy - self.amount(xy - self.vector / 2)[..., None] * self.vector

    def carried(self, matrix: Floats) -> "Seam":
        """The same seam on a map that has been moved by a (2, 3) matrix."""
        normal = np.linalg.solve(matrix[:, :2].T, self.normal)
        return Seam(normal, float(self.distance + normal @ matrix[:, 2]), matrix[:, :2] @ self.vector)

    def to_dict(self) -> dict[str, Any]:
        arrays = {"normal": self.normal.tolist(), "vector": self.vector.tolist()}
        return {"kind": "seam", "distance": float(self.distance), **arrays}


Displacement = Relief | Seam


def displacement_from_dict(stored: dict[str, Any]) -> Displacement:
    """The reverse of `to_dict`. Raises KeyError, TypeError or ValueError if `stored` is malformed."""
    vector = np.array(stored["vector"], float).reshape(2)
    if stored["kind"] == "seam":
        return Seam(np.array(stored["normal"], float).reshape(2), float(stored["distance"]), vector)
    if stored["kind"] != "relief":
        raise ValueError(f"{stored['kind']!r} is no kind of displacement")
    rows, columns = map(int, stored["shape"])
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(stored["heights"]), 4 * rows * columns + 1)
    except zlib.error as error:
        raise ValueError("the relief's heights cannot be unpacked") from error
    heights = np.frombuffer(raw, "<f4").reshape(rows, columns).astype(np.float32)
    if min(heights.shape) < 2 or not np.isfinite(heights).all():
        raise ValueError("the relief's grid is malformed")
    return Relief(heights, np.array(stored["to_grid"], float).reshape(2, 3), vector)


@vector_kernel
def _height(heights: Floats, x: float, y: float) -> float:
    x = min(x, heights.shape[1] - 1.0) if x > 0 else 0.0  # NaN lands on 0 too
    y = min(y, heights.shape[0] - 1.0) if y > 0 else 0.0
    column, row = min(int(x), heights.shape[1] - 2), min(int(y), heights.shape[0] - 2)
    upper = heights[row, column] + (x - column) * (heights[row, column + 1] - heights[row, column])
    lower = heights[row + 1, column] + (x - column) * (
        heights[row + 1, column + 1] - heights[row + 1, column]
    )
    return upper + (y - row) * (lower - upper)


@vector_kernel
def _heights_shown(
    start: int,
    stop: int,
    heights: Floats,
    places: Floats,
    lean: Floats,
    limits: tuple[float, float],
    found: Floats,
) -> None:
    """Solve h = heights(place - h * lean) by bisection between two limits."""
    for k in range(start, stop):
        low, high = limits
        for _ in range(_HALVINGS if high > low else 1):
            middle = (low + high) / 2
            found[k] = _height(heights, places[k, 0] - middle * lean[0], places[k, 1] - middle * lean[1])
            low, high = (middle, high) if found[k] > middle else (low, middle)
