"""The warp: an affine map, a smooth displacement, and what relief and seams add to them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..compute import in_chunks, vector_kernel
from .displacements import Displacement, displacement_from_dict
from .spline import Spline, displacement

# Judgements, unless a source is given.
_CHUNK = 1 << 15  # points for a thread
_INVERSE_STEPS = 60  # at the most; only a fold takes more than ten
_INVERSE_TOLERANCE = 1e-9  # of the knot spacing
_FOLDED = 0.05  # of the expected gradient: a step that moves less teaches nothing
_PROBE = 1e-4  # of the knot spacing: the step over which a derivative is taken

STEEP = 0.05
"""The `strain` from which parts of a warp may have locked on the wrong lines: a judgement."""


@dataclass(frozen=True, eq=False)
class Warp:
    """A map from the data's work coordinates to the map's.

    A point x of the data shows the point m of the map for which `matrix @ (x, 1) + spline(x)` equals
    `displaced(m)`. Without `displacements` that is m itself.
    """

    matrix: Floats = field(default_factory=lambda: np.eye(2, 3))
    spline: Spline | None = None
    displacements: tuple[Displacement, ...] = ()

    @classmethod
    def shift(cls, by: Floats) -> Self:
        return cls(np.column_stack([np.eye(2), by]))

    @property
    def linear(self) -> Floats:
        return self.matrix[:, :2]

    @property
    def scale(self) -> float:
        """Map lengths for each data length."""
        return abs(self._determinant) ** 0.5

    @property
    def mirrored(self) -> bool:
        return self._determinant < 0

    @property
    def rotation(self) -> float:
        """The angle in radians by which the data turns, after its y axis is flipped if it is mirrored."""
        (a, b), (c, d) = self.linear * [1, -1 if self.mirrored else 1]
        return float(np.arctan2(c - b, a + d))

    @property
    def bend(self) -> float:
        """Roughly the standard deviation of each component of the smooth displacement, in map units."""
        return float(self.spline.coefficients.std()) if self.spline else 0.0

    @property
    def smooth(self) -> "Warp":
        """The warp from the data to the displaced map."""
        return Warp(self.matrix, self.spline) if self.displacements else self

    def __call__(self, xy: Floats) -> Floats:
        """Move points of shape (..., 2) from the data to the map."""
        moved = self._through(_move, xy)
        for each in reversed(self.displacements):
            moved = each.undone(moved)
        return moved

    def inverse(self, xy: Floats, error: float = 0.0) -> Floats:
        """Move points of shape (..., 2) from the map to the data, to within an `error` that saves time."""
        return self._through(_move_back, self.displaced(xy), error)

    def displaced(self, xy: Floats) -> Floats:
        """Points of the map, of shape (..., 2), where relief and seams put them."""
        for each in self.displacements:
            xy = xy + each.amount(xy)[..., None] * each.vector
        return xy

    def strain(self, xy: Floats) -> float:
        """The root mean square gradient of the bends at (n, 2) points of the data, beside the scale."""
        if self.spline is None:
            return 0.0
        bends, step = Warp(np.zeros((2, 3)), self.spline), _PROBE * self.spline.spacing
        gradient = (bends(xy + step * np.eye(2)[:, None]) - bends(xy)) / step
        return float(np.sqrt(np.square(gradient).sum() / len(xy)) / self.scale)

    def then(self, matrix: Floats) -> "Warp":
        """This warp followed by the affine map of a (2, 3) matrix."""
        spline = self.spline and replace(self.spline, coefficients=self.spline.coefficients @ matrix[:, :2].T)
        displacements = tuple(each.carried(matrix) for each in self.displacements)
        return Warp(matrix @ np.vstack([self.matrix, [0, 0, 1]]), spline, displacements)

    def after(self, matrix: Floats) -> "Warp":
        """This warp preceded by the affine map of a (2, 3) matrix."""
        linear, spline = matrix[:, :2], self.spline
        if spline:
            origin = np.linalg.solve(linear, spline.origin - matrix[:, 2])
            spline = replace(spline, origin=origin, axes=spline.axes @ linear)
        return Warp(self.matrix @ np.vstack([matrix, [0, 0, 1]]), spline, self.displacements)

    def to_dict(self) -> dict[str, Any]:
        """The warp as JSON values."""
        return {
            "matrix": self.matrix.tolist(),
            "spline": self.spline and self.spline.to_dict(),
            "displacements": [each.to_dict() for each in self.displacements],
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The reverse of `to_dict`. Raises KeyError, TypeError or ValueError if `stored` is malformed."""
        spline = None if stored["spline"] is None else Spline.from_dict(stored["spline"])
        displacements = tuple(map(displacement_from_dict, stored["displacements"]))
        return cls(np.array(stored["matrix"], float).reshape(2, 3), spline, displacements)

    @property
    def _determinant(self) -> float:
        (a, b, _), (c, d, _) = self.matrix.tolist()
        return a * d - b * c

    def _through(self, move: Any, xy: Floats, *more: float) -> Floats:
        points = np.ascontiguousarray(xy, dtype=float).reshape(-1, 2)
        moved, spline = np.empty_like(points), self.spline or _NO_SPLINE
        matrix = tuple(np.asarray(self.matrix, float).ravel().tolist())
        in_chunks(
            move, len(points), _CHUNK, points, matrix, spline.to_knots, spline.coefficients, moved, *more
        )
        return moved.reshape(np.shape(xy))


_NO_SPLINE = Spline(np.zeros(2), 1.0, np.zeros((0, 0, 2)))  # empty by definition
_Affine = tuple[float, ...]  # a (2, 3) matrix row by row: a kernel would count its references to an array


@vector_kernel
def _affine(matrix: _Affine, x: float, y: float) -> tuple[float, float]:
    return matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5]


@vector_kernel
def _bent(
    matrix: _Affine, to_knots: _Affine, coefficients: Floats, x: float, y: float
) -> tuple[float, float]:
    (x, y), (u, v) = _affine(matrix, x, y), _affine(to_knots, x, y)
    dx, dy = displacement(coefficients, u, v)
    return x + dx, y + dy


@vector_kernel
def _move(
    start: int,
    stop: int,
    points: Floats,
    matrix: _Affine,
    to_knots: _Affine,
    coefficients: Floats,
    moved: Floats,
) -> None:
    for k in range(start, stop):
        if coefficients.size:
            moved[k, 0], moved[k, 1] = _bent(matrix, to_knots, coefficients, points[k, 0], points[k, 1])
        else:
            moved[k, 0], moved[k, 1] = _affine(matrix, points[k, 0], points[k, 1])


@vector_kernel
def _move_back(
    start: int,
    stop: int,
    targets: Floats,
    matrix: _Affine,
    to_knots: _Affine,
    coefficients: Floats,
    moved: Floats,
    error: float,
) -> None:
    """Broyden's method from the inverse of the matrix, which learns the local gradient as it goes."""
    area = matrix[0] * matrix[4] - matrix[1] * matrix[3]
    tolerance = max(_INVERSE_TOLERANCE / np.hypot(to_knots[0], to_knots[1]), error)
    first = matrix[4] / area, -matrix[1] / area, -matrix[3] / area, matrix[0] / area
    for k in range(start, stop):
        a, b, c, d = first
        u, v = targets[k, 0] - matrix[2], targets[k, 1] - matrix[5]
        x, y = a * u + b * v, c * u + d * v
        dx, dy = 0.0, 0.0
        for step in range(_INVERSE_STEPS if coefficients.size else 0):
            reached = _bent(matrix, to_knots, coefficients, x + dx, y + dy)
            new_u, new_v = targets[k, 0] - reached[0], targets[k, 1] - reached[1]
            if step:
                # The step to which the present inverse gradient ascribes the change that this one caused.
                sx, sy = a * (u - new_u) + b * (v - new_v), c * (u - new_u) + d * (v - new_v)
                overlap = dx * sx + dy * sy
                if overlap > _FOLDED * (dx * dx + dy * dy):
                    p, q = (dx * a + dy * c) / overlap, (dx * b + dy * d) / overlap
                    a, b, c, d = a + (dx - sx) * p, b + (dx - sx) * q, c + (dy - sy) * p, d + (dy - sy) * q
                if new_u * new_u + new_v * new_v > 4 * (u * u + v * v):
                    dx, dy = dx / 2, dy / 2
                    continue
            x, y, u, v = x + dx, y + dy, new_u, new_v
            dx, dy = a * u + b * v, c * u + d * v
            if not abs(dx) + abs(dy) > tolerance:
                break
        moved[k, 0], moved[k, 1] = x, y
