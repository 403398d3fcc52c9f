"""The orthonormal cosine transform of a (rows, columns, 2) grid of vectors."""

from functools import lru_cache

import numpy as np
from scipy.fft import dct, dctn, idctn

from ..arrays import Floats

_SMALL = 64  # knots on a side, up to which products of matrices measured quicker than the fast transform


def to_modes(grid: Floats) -> Floats:
    if max(grid.shape) > _SMALL:
        return dctn(grid, axes=(0, 1), norm="ortho")
    down, across = _matrices(grid.shape)
    return (down @ grid.reshape(len(grid), -1) @ across.T).reshape(grid.shape)


def from_modes(modes: Floats) -> Floats:
    if max(modes.shape) > _SMALL:
        return np.ascontiguousarray(idctn(modes, axes=(0, 1), norm="ortho"))
    down, across = _matrices(modes.shape)
    return (down.T @ modes.reshape(len(modes), -1) @ across).reshape(modes.shape)


@lru_cache(64)
def _matrices(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    down, across = (dct(np.eye(count), axis=0, norm="ortho") for count in shape[:2])
    return down, np.kron(across, np.eye(2))
