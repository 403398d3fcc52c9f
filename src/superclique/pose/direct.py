"""The spline's normal equations in full, for a small grid that offsets hold far more than its prior."""

import numpy as np
from scipy.fft import dct

from ..arrays import Floats
from ..compute import kernel, vector_kernel
from .spline import basis


def solve_spline(places: Floats, precision: Floats, wanted: Floats, rigidity: Floats) -> Floats:
    """The (rows, columns, 2) coefficients c that solve (B' A B + 1 / S) c = B' A wanted.

    `places` are in knots, A is their (n, 2, 2) `precision`, and 1 / S is the `rigidity` of each cosine mode.
    """
    down, across = (dct(np.eye(count), axis=0, norm="ortho") for count in rigidity.shape)
    within_rows = np.einsum("pq,qj,ql->pjl", rigidity, across, across)
    prior = np.einsum("pik,pjl->ijkl", down[:, :, None] * down[:, None], within_rows)
    system = np.zeros((2 * rigidity.size + 1, 2 * rigidity.size))
    system[:-1:2, ::2] = system[1::2, 1::2] = prior.reshape(rigidity.size, -1)
    _add_offsets(places, precision, wanted, len(down), len(across), system)
    _solve(system)
    return system[-1].reshape(*rigidity.shape, 2).copy()


@kernel
def _add_offsets(
    places: Floats, precision: Floats, wanted: Floats, rows: int, columns: int, system: Floats
) -> None:
    """Add the lower half of B' A B to `system`, and B' A wanted to its last row."""
    knot, weight = np.empty(16, np.int64), np.empty(16)
    for k in range(len(places)):
        column, across = basis(places[k, 0], columns)
        row, down = basis(places[k, 1], rows)
        for i in range(16):
            knot[i], weight[i] = 2 * ((row + i // 4) * columns + column + i % 4), down[i // 4] * across[i % 4]
        for i in range(16):
            for a in range(2):
                x, y = weight[i] * precision[k, a, 0], weight[i] * precision[k, a, 1]
                system[-1, knot[i] + a] += x * wanted[k, 0] + y * wanted[k, 1]
                for j in range(i + 1):
                    system[knot[i] + a, knot[j]] += x * weight[j]
                    system[knot[i] + a, knot[j] + 1] += y * weight[j]


@vector_kernel
def _solve(system: Floats) -> None:
    """Replace the last row by the solution. Unlike LAPACK's, this Cholesky's bits ignore the cores."""
    size = system.shape[1]
    for i in range(size + 1):
        ours = system[i]
        for j in range(min(i + 1, size)):
            theirs, known = system[j], 0.0
            for k in range(j):
                known += ours[k] * theirs[k]
            ours[j] = np.sqrt(ours[j] - known) if i == j else (ours[j] - known) / theirs[j]
    solution = system[size]
    for i in range(size - 1, -1, -1):
        solution[i] /= system[i, i]
        for k in range(i):
            solution[k] -= system[i, k] * solution[i]
