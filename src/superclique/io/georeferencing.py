"""Where a plane of pixels lies on the ground: by an affine matrix, or by control points."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .crs import is_geographic, local_projection, middle, reproject, stored_crs, wrapped

# The spline through the control points is tabulated, so that using it costs the same however many they are.
_TABLE_SIDE = 128
_TABLE_MARGIN = 0.25
_MOST_CONTROL_POINTS = 2500  # the spline's system is dense
_INVERSE_ROUNDS = 30  # at most; a gentle bend is undone in a few
_INVERSE_TOLERANCE = 1e-6  # pixels


def apply_affine(matrix: Floats, xy: Floats) -> Floats:
    """Points (..., 2) through a (2, 3) matrix."""
    # One flat product: NumPy would otherwise multiply each pair of points on its own.
    moved = np.reshape(xy, (-1, 2)) @ np.ascontiguousarray(matrix[:, :2].T)
    moved[:, 0] += matrix[0, 2]
    moved[:, 1] += matrix[1, 2]
    return moved.reshape(np.shape(xy))


def invert_affine(matrix: Floats) -> Floats:
    """The (2, 3) matrix that undoes another."""
    return np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]


def fit_affine(source: Floats, target: Floats) -> Floats:
    """The (2, 3) matrix that takes points (n, 2) closest to their targets."""
    centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    linear = np.linalg.lstsq(source - centre, target - target_centre)[0].T
    return np.column_stack([linear, target_centre - linear @ centre])


@dataclass(frozen=True, eq=False)
class Georeferencing:
    """A mapping between pixel coordinates (column, row; (0, 0) is a corner) and coordinates in `crs`.

    `control` holds rows of (column, row, x, y); where given, a thin-plate spline through them
    replaces `matrix`. The default is no georeferencing: coordinates are pixel coordinates.
    """

    crs: str | None = None
    matrix: Floats = field(default_factory=lambda: np.eye(2, 3))
    control: Floats | None = None

    @property
    def kind(self) -> str:
        """One of "affine", "gcps" and "none"."""
        if self.control is not None:
            return "gcps"
        return "none" if self.crs is None and np.array_equal(self.matrix, np.eye(2, 3)) else "affine"

    def to_coordinates(self, pixels: Floats) -> Floats:
        """Pixel coordinates (..., 2) to those of the CRS."""
        if self.control is None:
            return apply_affine(self.matrix, pixels)
        spline = self._spline
        return reproject(apply_affine(spline.matrix, pixels + spline.bend(pixels)), spline.crs, self.crs)

    def to_pixels(self, xy: Floats, shape: tuple[int, int] = (0, 0)) -> Floats:
        """Coordinates (..., 2) of the CRS to pixel coordinates.

        A raster that spans more than 180 degrees needs its `shape`, to know which turn a longitude is on.
        """
        if self.control is None:
            if is_geographic(self.crs):
                xy = wrapped(xy, self.matrix[0] @ (shape[1] / 2, shape[0] / 2, 1))
            return apply_affine(invert_affine(self.matrix), xy)
        spline = self._spline
        return spline.unbend(apply_affine(invert_affine(spline.matrix), reproject(xy, self.crs, spline.crs)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        control = None if self.control is None else self.control.tolist()
        return {"crs": self.crs, "matrix": self.matrix.tolist(), "control": control}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Georeferencing":
        """The inverse of `to_dict`. Raises KeyError, TypeError or ValueError if `saved` is malformed."""
        control = None if saved["control"] is None else np.array(saved["control"], float).reshape(-1, 4)
        placed = cls(stored_crs(saved["crs"]), np.array(saved["matrix"], float).reshape(2, 3), control)
        placed.to_pixels(placed.to_coordinates(np.zeros((1, 2))))  # which fails unless it can be inverted
        return placed

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the spline's table out of the tasks that carry this to other machines."""
        return Georeferencing, (self.crs, self.matrix, self.control)

    @cached_property
    def _spline(self) -> "_ControlSpline":
        assert self.control is not None
        return _fit_spline(self.control, self.crs)


@dataclass(frozen=True)
class _ControlSpline:
    """Pixels go to the plane of `crs` by `matrix`, after a smooth displacement of their own."""

    crs: str | None
    matrix: Floats
    tables: list[Any]

    def bend(self, pixels: Floats) -> Floats:
        return np.stack([table.ev(pixels[..., 0], pixels[..., 1]) for table in self.tables], axis=-1)

    def unbend(self, bent: Floats) -> Floats:
        """Solve pixels + bend(pixels) = bent by iteration, which converges since the bend is gentle."""
        target = np.reshape(bent, (-1, 2))
        pixels, moving = target.copy(), np.flatnonzero(np.isfinite(target).all(axis=1))
        for _ in range(_INVERSE_ROUNDS):
            step = target[moving] - self.bend(pixels[moving]) - pixels[moving]
            pixels[moving] += step
            moving = moving[np.abs(step).max(axis=1) > _INVERSE_TOLERANCE]
        return pixels.reshape(np.shape(bent))


def _fit_spline(control: Floats, crs: str | None) -> _ControlSpline:
    from scipy.interpolate import RBFInterpolator, RectBivariateSpline

    if not (len(control) and np.isfinite(control).all()):
        raise InputError("The control points of an image must be finite numbers.")
    control = control[np.unique(control[:, :2], axis=0, return_index=True)[1]]
    if len(control) > _MOST_CONTROL_POINTS:
        control = np.random.default_rng(0).choice(control, _MOST_CONTROL_POINTS, replace=False)
    pixels, ground = control[:, :2], control[:, 2:]
    # Degrees are no plane to interpolate in, least of all across 180 degrees or near a pole.
    plane = local_projection(middle(ground, crs), crs) if crs and is_geographic(crs) else crs
    ground = reproject(ground, crs, plane)
    if any(np.linalg.matrix_rank(side - side[0]) < 2 for side in (pixels, ground)):
        raise InputError("An image needs at least three control points that are not in one line.")
    matrix = fit_affine(pixels, ground)
    margin = _TABLE_MARGIN * np.ptp(pixels, axis=0)
    columns, rows = np.linspace(pixels.min(axis=0) - margin, pixels.max(axis=0) + margin, _TABLE_SIDE).T
    nodes = np.stack(np.meshgrid(columns, rows, indexing="ij"), axis=-1).reshape(-1, 2)
    bend = RBFInterpolator(pixels, apply_affine(invert_affine(matrix), ground) - pixels)(nodes)
    tables = [RectBivariateSpline(columns, rows, axis.reshape(_TABLE_SIDE, -1)) for axis in bend.T]
    return _ControlSpline(plane, matrix, tables)
