"""The quadratic trend of a warp, as slant range gives it. A cubic spline holds a quadratic exactly."""

import numpy as np

from ..arrays import Floats
from .spline import Spline

# A judgement.
_RIDGE = 1e-9  # settles the terms that the offsets leave open


def quadratic_terms(xy: Floats) -> Floats:
    """(n, 6): 1, x, y, and the terms of second order, scaled so that turning the axes keeps their norm."""
    x, y = xy.T
    return np.column_stack([np.ones(len(xy)), x, y, x * x, np.sqrt(2) * x * y, y * y])


def fit_trend(grid: Spline, position: Floats, wanted: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """The least-squares quadratic through (n, 2) displacements: its values, and its knots on a grid."""
    shape = np.array(grid.coefficients.shape[1::-1])
    terms = quadratic_terms((grid.in_knots(position) + 1) / shape.max() - 0.5)
    normal = np.einsum("kij,kab->iajb", precision, terms[:, :, None] * terms[:, None]).reshape(12, 12)
    right = np.einsum("kij,kj->ik", precision, wanted) @ terms
    weights = np.linalg.solve(normal + _RIDGE * np.trace(normal) * np.eye(12), right.ravel()).reshape(2, 6).T
    # A cubic B-spline smooths its coefficients with a variance of a third of a knot's step squared.
    sharpening = (weights[3] + weights[5]) / (3 * shape.max() ** 2)
    return terms @ weights, (_at_knots(grid) @ weights - sharpening).reshape(grid.coefficients.shape)


def bend_about_trend(grid: Spline) -> float:
    """The standard deviation of a spline's coefficients about the quadratic that fits them best."""
    terms, values = _at_knots(grid), grid.coefficients.reshape(-1, 2)
    return float((values - terms @ np.linalg.lstsq(terms, values)[0]).std())


def _at_knots(grid: Spline) -> Floats:
    shape = grid.coefficients.shape[:2]
    return quadratic_terms(np.indices(shape)[::-1].reshape(2, -1).T / max(shape) - 0.5)
