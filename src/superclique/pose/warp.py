"""The warp: an affine map plus a smooth displacement."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.fft import next_fast_len

from ..arrays import Floats
from ..compute import in_chunks, vector_kernel

_CHUNK = 1 << 15
_INVERSE_STEPS = 50
_INVERSE_TOLERANCE = 1e-9  # of the knot spacing


@dataclass(frozen=True, eq=False)
class Spline:
    """A displacement field, as a cubic B-spline on a square grid. It is constant beyond the grid.

    `coefficients` is (rows, columns, 2), and knot (1, 1) lies at `origin`.
    """

    origin: Floats
    spacing: float
    coefficients: Floats

    @classmethod
    def over(cls, low: Floats, high: Floats, spacing: float) -> Self:
        """A field of zeros whose grid is centred on the box from `low` to `high`."""
        # The fit works in the cosine basis, whose transform is quick only for some sizes.
        cells = np.array([next_fast_len(int(side / spacing) + 4, real=True) - 3 for side in high - low])
        return cls((low + high - cells * spacing) / 2, spacing, np.zeros((cells[1] + 3, cells[0] + 3, 2)))

    def covers(self, low: Floats, high: Floats) -> bool:
        size = np.array(self.coefficients.shape[1::-1]) - 3
        return bool((self.in_knots(low) >= 0).all() and (self.in_knots(high) <= size).all())

    def in_knots(self, xy: Floats) -> Floats:
        """Positions in units of the spacing, from the origin."""
        return (xy - self.origin) / self.spacing


@dataclass(frozen=True, eq=False)
class Warp:
    """A map from the data's work coordinates to the map's: `matrix @ (x, y, 1) + spline(x, y)`."""

    matrix: Floats = field(default_factory=lambda: np.eye(2, 3))
    spline: Spline | None = None

    @classmethod
    def shift(cls, by: Floats) -> Self:
        return cls(np.column_stack([np.eye(2), by]))

    @property
    def linear(self) -> Floats:
        return self.matrix[:, :2]

    @property
    def scale(self) -> float:
        """Map lengths for each data length."""
        return float(np.sqrt(abs(np.linalg.det(self.linear))))

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.linear) < 0)

    @property
    def rotation(self) -> float:
        """The angle in radians by which the data turns, after its y axis is flipped if it is mirrored."""
        (a, b), (c, d) = self.linear * [1, -1 if self.mirrored else 1]
        return float(np.arctan2(c - b, a + d))

    @property
    def bend(self) -> float:
        """Roughly the standard deviation of each component of the smooth displacement, in map units."""
        return float(self.spline.coefficients.std()) if self.spline else 0.0

    def __call__(self, xy: Floats) -> Floats:
        """Move points of shape (..., 2) from the data to the map."""
        points = np.ascontiguousarray(xy, dtype=float).reshape(-1, 2)
        moved, spline = np.empty_like(points), self.spline or _NO_SPLINE
        grid = spline.origin, float(spline.spacing), spline.coefficients
        in_chunks(_move, len(points), _CHUNK, points, np.ascontiguousarray(self.matrix, float), *grid, moved)
        return moved.reshape(np.shape(xy))

    def then(self, matrix: Floats) -> "Warp":
        """This warp followed by the affine map of a (2, 3) matrix."""
        spline = self.spline and replace(self.spline, coefficients=self.spline.coefficients @ matrix[:, :2].T)
        return Warp(matrix @ np.vstack([self.matrix, [0, 0, 1]]), spline)

    def inverse(self, xy: Floats) -> Floats:
        """Move points of shape (..., 2) from the map to the data, by fixed-point iteration."""
        back = Warp(np.linalg.inv(self.linear) @ np.eye(2, 3))
        targets = np.asarray(xy, dtype=float).reshape(-1, 2)
        points = back(targets - self.matrix[:, 2])
        if self.spline:
            for _ in range(_INVERSE_STEPS):
                step = back(targets - self(points))
                points += step
                if not (np.abs(step) > _INVERSE_TOLERANCE * self.spline.spacing).any():
                    break
        return points.reshape(np.shape(xy))

    def to_dict(self) -> dict[str, Any]:
        """The warp as JSON values."""
        spline = self.spline and {
            "origin": self.spline.origin.tolist(),
            "spacing": float(self.spline.spacing),
            "coefficients": self.spline.coefficients.tolist(),
        }
        return {"matrix": self.matrix.tolist(), "spline": spline}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The reverse of `to_dict`. Raises KeyError, TypeError or ValueError if `stored` is malformed."""
        matrix, grid = np.array(stored["matrix"], float).reshape(2, 3), stored["spline"]
        if grid is None:
            return cls(matrix)
        coefficients, spacing = np.array(grid["coefficients"], float), float(grid["spacing"])
        if coefficients.shape[2:] != (2,) or min(coefficients.shape[:2]) < 4 or not spacing > 0:
            raise ValueError("the spline's grid is malformed")
        return cls(matrix, Spline(np.array(grid["origin"], float).reshape(2), spacing, coefficients))


_NO_SPLINE = Spline(np.zeros(2), 1.0, np.zeros((0, 0, 2)))


@vector_kernel
def basis(position: float, knots: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four knots that bear on a position along one axis, and their weights."""
    clamped = min(position, knots - 3.0) if position > 0 else 0.0  # NaN lands on 0 too
    first = min(int(clamped), knots - 4)
    t = clamped - first
    s = 1 - t
    return first, (s * s * s / 6, t * t * (t / 2 - 1) + 2 / 3, s * s * (s / 2 - 1) + 2 / 3, t * t * t / 6)


@vector_kernel
def displacement(coefficients: Floats, u: float, v: float) -> tuple[float, float]:
    """The spline's value at (u, v), in knots from its origin."""
    column, across = basis(u, coefficients.shape[1])
    row, down = basis(v, coefficients.shape[0])
    dx = dy = 0.0
    for i in range(4):
        for j in range(4):
            dx += down[i] * across[j] * coefficients[row + i, column + j, 0]
            dy += down[i] * across[j] * coefficients[row + i, column + j, 1]
    return dx, dy


@vector_kernel
def _move(
    start: int,
    stop: int,
    points: Floats,
    matrix: Floats,
    origin: Floats,
    spacing: float,
    coefficients: Floats,
    moved: Floats,
) -> None:
    for k in range(start, stop):
        x, y = points[k, 0], points[k, 1]
        dx = dy = 0.0
        if coefficients.size:
            dx, dy = displacement(coefficients, (x - origin[0]) / spacing, (y - origin[1]) / spacing)
        moved[k, 0] = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] + dx
        moved[k, 1] = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] + dy
