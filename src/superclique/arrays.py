"""Names for the array types in signatures, whose shapes the docstrings give, and a few operations on them."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Table = TypeVar("Table")


def totals(group: Ints, values: Floats, count: int = 0) -> Floats:
    """The sum of the values in each group, for at least `count` groups."""
    return np.bincount(group, values, count).astype(float, copy=False)


def dot(weights: Floats, values: np.ndarray) -> Any:
    """`weights @ values`, whose rounding would depend on the number of BLAS's threads."""
    return np.einsum("i,i...->...", weights, values)


def concatenated(tables: Sequence[Table]) -> Table:
    """Dataclasses whose fields are all arrays, as one."""
    names = (column.name for column in fields(tables[0]))  # type: ignore[arg-type]
    return type(tables[0])(*(np.concatenate([getattr(table, name) for table in tables]) for name in names))


def ranges(first: Ints | int, count: Ints) -> tuple[Ints, Ints]:
    """The `count[k]` numbers from `first[k]` on, for every k in turn: each one's k, and the numbers."""
    row = np.repeat(np.arange(len(count)), count)
    return row, np.arange(len(row)) + (first - np.cumsum(count) + count)[row]


def bounds(points: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest corner of the box around points of shape (..., 2)."""
    x, y = points.reshape(-1, 2).T
    return np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
