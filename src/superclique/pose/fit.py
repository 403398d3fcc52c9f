"""The most probable warp for given offsets.

This is the point-set paper's MAP translation (eq. 20), widened: first a shift, similarity, affine or
quadratic map by least squares, then a spline whose coefficients have a stationary Gaussian prior. That
prior is diagonal in the cosine basis, which also preconditions the conjugate gradients, so time is linear.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal

import numpy as np

from ..arrays import Floats
from ..compute import vector_kernel
from .blocks import Blocks
from .cosines import from_modes, to_modes
from .direct import solve_spline
from .offsets import Cells, Offsets, condense
from .spline import Box, Spline, basis, displacement
from .trend import bend_about_trend, fit_trend
from .warp import Warp

Pose = Literal["shift", "similarity", "affine", "quadratic"]

# Judgements, unless a source is given.
_KNOTS_IN_A_LENGTH = 1.6  # of the bends, which the spline must resolve
_CELLS_IN_A_LENGTH = 3.0  # about two for each knot
_MOST_KNOTS = 1500**2  # a limit on memory
_CELLS_ON_A_RIGID_SIDE = 48  # so that a turn is nearly a shift within each
_LENGTHS_IN_A_TREND = 4  # only the grid of a warp without bends
_MOSTLY_TREND = 0.25  # bends that a quadratic explains but for this share are a quadratic pose
_SMOOTHNESS = 8  # Matern order: nearly the squared exponential, but with some room for finer detail
_HOLD = 1e-12 * np.diag([1.0, 1, 0, 1, 1, 0])  # of the information, on the linear part
_ONE_WAY = 0.9  # of their variance in one direction, from which bends are taken to go only that way
_ACROSS = 0.12  # of the amplitude along that way. In simulated hills, 0.03 left more ground uncovered.
_MOST_STEPS = 60  # of conjugate gradients; about ten are usual
_TOLERANCE = 2e-3  # chi-square left, for each knot, when the iteration stops
# Where the prior's variance is this many times a knot's, the iteration stalls at the rim of the offsets.
_SHARP, _FEW_UNKNOWNS = 2000.0, 600


@dataclass(frozen=True)
class Stiffness:
    """The prior of a warp: its global part, and the size and reach of its bends.

    `amplitude` is the standard deviation of each component of the displacement, in map units, and 0
    allows none. `length` is the distance, in data units, over which the displacement is correlated.
    Relief displaces the ground one `way` only, x + iy on the map. With a unit `way`, the amplitude is that
    along it, and little is left across. With 0, bends go all ways.
    """

    pose: Pose = "shift"
    amplitude: float = 0.0
    length: float = np.inf
    way: complex = 0

    @classmethod
    def like(cls, warp: Warp, error: float) -> "Stiffness":
        """A prior under which a warp can keep its form, and make up an error of that size in map units."""
        pose: Pose = "shift" if (warp.linear == np.eye(2)).all() else "affine"
        if warp.spline is None:
            return cls(pose)
        bend = warp.bend
        if pose == "affine" and (about_trend := bend_about_trend(warp.spline)) < _MOSTLY_TREND * bend:
            pose, bend = "quadratic", about_trend
        way, share = warp.spline.main_way
        way *= share > _ONE_WAY and pose != "quadratic"
        return cls(pose, float(np.hypot(bend, error)), _KNOTS_IN_A_LENGTH * warp.spline.spacing, way)

    @property
    def axes(self) -> Floats:
        """The matrix whose columns are a standard deviation of the bends in two independent directions."""
        x, y = self.way.real, self.way.imag
        return self.amplitude * (np.array([[x, -_ACROSS * y], [y, _ACROSS * x]]) if self.way else np.eye(2))


def fit_warp(offsets: Offsets, start: Warp, stiffness: Stiffness) -> Warp:
    """The MAP warp. `start` gives the handedness and the displacements, and what no offset fixes."""
    if not (offsets.weight > 0).any():
        return start
    side = stiffness.length / _CELLS_IN_A_LENGTH if stiffness.amplitude else np.inf
    side = min(side, offsets.extent / _CELLS_ON_A_RIGID_SIDE)
    return fit_cells(
        condense(offsets, start, Blocks.over(*offsets.bounds, side)), start, stiffness, offsets.box
    )


def fit_cells(cells: Cells, start: Warp, stiffness: Stiffness, box: Box) -> Warp:
    """`fit_warp` for offsets that are already summed. The spline covers `box` with a margin."""
    cells = replace(cells, target=start.displaced(cells.target))
    matrix = _fit_pose(cells, start, stiffness.pose)
    if not (stiffness.amplitude or stiffness.pose == "quadratic"):
        return Warp(matrix, None, start.displacements)
    length = stiffness.length if stiffness.amplitude else (box.size.max() or 1.0) / _LENGTHS_IN_A_TREND
    wider, grid = box.grown(length / 2), start.spline
    spacing = max(length / _KNOTS_IN_A_LENGTH, np.sqrt(wider.size.prod() / _MOST_KNOTS))
    if not (grid and grid.spacing == spacing and grid.covers(box)):
        grid = Spline.over(wider, spacing)
    wanted = cells.target - Warp(matrix)(cells.position)
    if stiffness.pose != "quadratic":
        coefficients = _fit_spline(cells, wanted, grid, stiffness)
    else:
        given, coefficients = fit_trend(grid, cells.position, wanted, cells.precision)
        if stiffness.amplitude:
            bends = replace(grid, coefficients=(grid.coefficients - coefficients) * grid.coefficients.any())
            coefficients += _fit_spline(cells, wanted - given, bends, stiffness)
    return Warp(matrix, replace(grid, coefficients=coefficients), start.displacements)


def fit_displacements(offsets: Offsets, start: Warp, stiffness: Stiffness) -> Warp:
    """The MAP warp, with the vector of each of its displacements fitted too.

    `offsets` lead to the displaced map. The smooth warp could take up much of a displacement, so each is
    fitted to what the smooth warp leaves, by what it would leave of that displacement (a partial spline).
    """
    smooth = fit_warp(offsets, start.smooth, stiffness)
    if not start.displacements:
        return smooth
    on_map = start(offsets.position)
    amounts = np.array([each.amount(on_map) for each in start.displacements])
    # Their means are mere shifts, and would magnify the rounding of every fit.
    terms, centred = (
        (each[:, None] * offsets.normal.T).reshape(-1, len(offsets))
        for each in (amounts, amounts - np.average(amounts, axis=1, weights=offsets.weight)[:, None])
    )

    def left(term: Floats) -> Floats:
        asked = replace(offsets, target=term + (offsets.normal * offsets.position).sum(axis=1))
        return asked.residuals(fit_warp(asked, Warp(), stiffness))

    weighted = np.array([left(term) for term in centred]) * offsets.weight
    information = weighted @ centred.T + np.eye(len(terms))  # damped, for ground that is flat
    change = np.linalg.solve(information, -(centred * offsets.weight) @ offsets.residuals(smooth))
    moved = replace(offsets, target=offsets.target + change @ terms)
    displacements = (
        replace(each, vector=each.vector + step)
        for each, step in zip(start.displacements, change.reshape(-1, 2), strict=True)
    )
    return replace(fit_warp(moved, smooth, stiffness), displacements=tuple(displacements))


def degrees_of_freedom(warp: Warp, stiffness: Stiffness, information: float) -> float:
    """About how many numbers the bends of a warp took from offsets whose weights sum to `information`.

    Each mode counts by the share of its variance that they explain, as if they were spread evenly.
    """
    if not (warp.spline and stiffness.amplitude):
        return 0.0
    spectrum, transfer = _spectra(warp.spline.coefficients.shape[:2], stiffness.length / warp.spline.spacing)
    signal = spectrum * transfer * np.square(stiffness.axes).sum(axis=0) * information / spectrum.size
    return float((signal / (1 + signal)).sum())


def _fit_pose(cells: Cells, start: Warp, pose: Pose) -> Floats:
    """The (2, 3) matrix of the least-squares shift, similarity or affine map."""
    centre = cells.position[len(cells.position) // 2]
    base = np.eye(2, 3) if pose == "shift" else np.zeros((2, 3))
    normal, right = np.zeros((6, 6)), np.zeros(6)
    _normal_equations(cells.position, cells.target, cells.precision, centre, base, normal, right)

    # Too few cells cannot fix a linear part, which then stays the starting one.
    hold = _HOLD * normal.trace()
    free = _freedoms(pose, start.mirrored)
    solution = np.linalg.solve(free @ (normal + hold) @ free.T, free @ (right + hold @ start.matrix.ravel()))
    matrix = base + (solution @ free).reshape(2, 3)
    matrix[:, 2] -= matrix[:, :2] @ centre
    return matrix


@vector_kernel
def _normal_equations(
    position: Floats,
    target: Floats,
    precision: Floats,
    centre: Floats,
    base: Floats,
    normal: Floats,
    right: Floats,
) -> None:
    """Sum the equations for what must be added to `base`, a matrix that acts on (position - centre, 1)."""
    for k in range(len(position)):
        local = position[k, 0] - centre[0], position[k, 1] - centre[1], 1.0
        for j in range(2):
            wanted = target[k, j] - base[j, 0] * local[0] - base[j, 1] * local[1]
            for i in range(2):
                for a in range(3):
                    right[3 * i + a] += precision[k, i, j] * wanted * local[a]
                    for b in range(3):
                        normal[3 * i + a, 3 * j + b] += precision[k, i, j] * local[a] * local[b]


@cache
def _freedoms(pose: Pose, mirrored: bool) -> Floats:
    """Rows that span the flattened (2, 3) matrices of a kind of pose."""
    hand = -1 if mirrored else 1
    shifts = [[0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 1]]
    turns = [[1, 0, 0, 0, hand, 0], [0, -hand, 0, 1, 0, 0]]
    return (
        np.eye(6)
        if pose in ("affine", "quadratic")
        else np.array(shifts + turns * (pose == "similarity"), float)
    )


def _fit_spline(cells: Cells, wanted: Floats, grid: Spline, stiffness: Stiffness) -> Floats:
    """Solve (B' A B + 1 / S) c = B' A wanted, for the basis B, precisions A and prior spectrum S.

    The iteration starts from the coefficients that `grid` has.
    """
    shape, places = grid.coefficients.shape, grid.in_knots(cells.position)
    spectrum, transfer = _spectra(shape[:2], stiffness.length / grid.spacing)
    # In the axes of the prior, both components have unit variance.
    rigidity, axes = 1 / spectrum, stiffness.axes
    both = (axes[:, None, :, None] * axes[:, None]).reshape(4, 4)  # the Kronecker square
    precision, to_axes = (cells.precision.reshape(-1, 4) @ both).reshape(-1, 2, 2), np.linalg.inv(axes).T
    density, wanted = 2 * np.einsum("kii->i", precision) / rigidity.size, wanted @ to_axes
    if rigidity.size <= _FEW_UNKNOWNS and density.mean() > _SHARP:
        return solve_spline(places, precision, wanted, rigidity[..., 0]) @ axes.T
    easing = 1 / (rigidity + density * transfer)

    def pull(modes: Floats, wanted: Floats) -> Floats:
        gradient = np.zeros(shape)
        _pull(from_modes(modes), places, precision, wanted, gradient)
        return to_modes(gradient)

    modes, nothing = to_modes(grid.coefficients @ to_axes), np.zeros_like(wanted)
    residual = pull(modes, wanted) - rigidity * modes
    direction = easing * residual
    size = np.vdot(residual, direction)
    for _ in range(_MOST_STEPS):
        if size <= _TOLERANCE * min(len(places), modes.size / 2):
            break
        response = rigidity * direction - pull(direction, nothing)
        step = size / np.vdot(direction, response)
        modes += step * direction
        residual -= step * response
        eased = easing * residual
        size, previous = np.vdot(residual, eased), size
        direction = eased + size / previous * direction
    return from_modes(modes) @ axes.T


def prior_spectrum(shape: tuple[int, ...], length: float) -> Floats:
    """The variance of each cosine mode of a Matern field of unit variance; `length` is in knots."""
    down, across = (np.pi * np.arange(count) / count for count in shape)
    waves = (down[:, None] ** 2 + across**2) * length**2
    return 2 * np.pi * length**2 * (1 + waves / (2 * _SMOOTHNESS)) ** -(_SMOOTHNESS + 1)


@lru_cache(8)
def _spectra(shape: tuple[int, ...], length: float) -> tuple[Floats, Floats]:
    """The prior of each cosine mode, and the share of its power that passes to the spline."""
    down, across = (((2 + np.cos(np.pi * np.arange(count) / count)) / 3) ** 2 for count in shape)
    return prior_spectrum(shape, length)[..., None].repeat(2, axis=2), np.outer(down, across)[..., None]


@vector_kernel
def _pull(coefficients: Floats, places: Floats, precision: Floats, wanted: Floats, gradient: Floats) -> None:
    """Add B' A (wanted - B coefficients) to `gradient`."""
    for k in range(len(places)):
        dx, dy = displacement(coefficients, places[k, 0], places[k, 1])
        dx, dy = wanted[k, 0] - dx, wanted[k, 1] - dy
        x = precision[k, 0, 0] * dx + precision[k, 0, 1] * dy
        y = precision[k, 1, 0] * dx + precision[k, 1, 1] * dy
        column, across = basis(places[k, 0], coefficients.shape[1])
        row, down = basis(places[k, 1], coefficients.shape[0])
        for i in range(4):
            for j in range(4):
                gradient[np.uint64(row + i), np.uint64(column + j), 0] += down[i] * across[j] * x
                gradient[np.uint64(row + i), np.uint64(column + j), 1] += down[i] * across[j] * y
