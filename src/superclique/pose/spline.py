"""A smooth displacement field: a cubic B-spline on a square grid."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.fft import next_fast_len

from ..arrays import Floats, bounds
from ..compute import vector_kernel

# A judgement.
_WORTH_TURNING = 0.5  # of the area of the upright box


@dataclass(frozen=True, eq=False)
class Box:
    """A rectangle from `low` to `high` along the two unit vectors that are the rows of `axes`."""

    low: Floats
    high: Floats
    axes: Floats = field(default_factory=lambda: np.eye(2))

    @classmethod
    def around(cls, xy: Floats) -> Self:
        """The upright box around (n, 2) points, or for a slanting corridor the one along it."""
        z = np.ascontiguousarray(xy, float).view(complex)[:, 0]
        upright, centred = cls(*bounds(xy)), z - z.mean()
        along = np.exp(0.5j * np.angle((centred * centred).sum()))
        axes = np.array([[along.real, along.imag], [-along.imag, along.real]])
        turned = cls(*bounds((z * along.conj()).view(float)), axes)
        return turned if turned.size.prod() < _WORTH_TURNING * upright.size.prod() else upright

    @property
    def size(self) -> Floats:
        return self.high - self.low

    @property
    def corners(self) -> Floats:
        return (self.low + self.size * [(0, 0), (1, 0), (1, 1), (0, 1)]) @ self.axes

    def grown(self, margin: float) -> "Box":
        return Box(self.low - margin, self.high + margin, self.axes)


@dataclass(frozen=True, eq=False)
class Spline:
    """A displacement field, which is constant beyond its grid.

    `coefficients` is (rows, columns, 2), and knot (1, 1) lies at `origin`. Columns are counted along the
    first row of `axes`, and rows along the second.
    """

    origin: Floats
    spacing: float
    coefficients: Floats
    axes: Floats = field(default_factory=lambda: np.eye(2))

    @classmethod
    def over(cls, box: Box, spacing: float) -> Self:
        """A field of zeros whose grid is centred on a box."""
        # The fit works in the cosine basis, whose transform is quick only for some sizes.
        cells = np.array([next_fast_len(int(side / spacing) + 4, real=True) - 3 for side in box.size])
        origin = (box.low + box.high - cells * spacing) / 2 @ box.axes
        return cls(origin, spacing, np.zeros((cells[1] + 3, cells[0] + 3, 2)), box.axes)

    @property
    def main_way(self) -> tuple[complex, float]:
        """The unit vector x + iy along which the field varies most, and that share of its variance."""
        z = self.coefficients.reshape(-1, 2) @ [1, 1j]
        z -= z.mean()
        moment = (z * z).sum() / max((z * z.conj()).real.sum(), 1e-300)
        return complex(np.exp(0.5j * np.angle(moment))), float(1 + abs(moment)) / 2

    def covers(self, box: Box) -> bool:
        corners = self.in_knots(box.corners)
        return bool(
            (corners >= 0).all() and (corners <= np.subtract(self.coefficients.shape[1::-1], 3)).all()
        )

    @cached_property
    def to_knots(self) -> tuple[float, ...]:
        """`in_knots` as a (2, 3) matrix, row by row."""
        return tuple((np.column_stack([self.axes, -self.axes @ self.origin]) / self.spacing).ravel().tolist())

    def in_knots(self, xy: Floats) -> Floats:
        """Positions in units of the spacing, from the origin."""
        return (xy - self.origin) @ self.axes.T / self.spacing

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("origin", "axes", "coefficients")}
        return {"spacing": float(self.spacing), **arrays}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        coefficients, spacing = np.array(stored["coefficients"], float), float(stored["spacing"])
        if coefficients.shape[2:] != (2,) or min(coefficients.shape[:2]) < 4 or not spacing > 0:
            raise ValueError("the spline's grid is malformed")
        origin, axes = np.array(stored["origin"], float), np.array(stored["axes"], float)
        return cls(origin.reshape(2), spacing, coefficients, axes.reshape(2, 2))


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
        x = y = 0.0
        for j in range(4):  # unsigned indices are not checked for their sign
            x += across[j] * coefficients[np.uint64(row + i), np.uint64(column + j), 0]
            y += across[j] * coefficients[np.uint64(row + i), np.uint64(column + j), 1]
        dx, dy = dx + down[i] * x, dy + down[i] * y
    return dx, dy
