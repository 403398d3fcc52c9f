"""Checks of the arrays that users pass as points and as options."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError, LimitError

# A limit: voting for a shift takes some seconds for each million points.
MAX_POINTS = 5_000_000


def as_numbers(values: ArrayLike, name: str) -> Floats:
    try:
        if np.ma.is_masked(values):
            raise ValueError("masked values are no numbers")
        array = np.asarray(values)
        array = (
            np.array(array.tolist()) if array.dtype == object else array
        )  # as pandas's nullable types give
        return array.astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers, none missing, in rows of equal length") from error


def is_table(values: object) -> bool:
    """Whether something is a DataFrame, found without loading pandas."""
    return hasattr(values, "columns") and hasattr(values, "iloc")


def column_names(points: Any) -> tuple[str, ...]:
    """A DataFrame's columns as text; none for an array."""
    return tuple(map(str, points.columns)) if is_table(points) else ()


def in_column_order(points: Any, wanted: tuple[str, ...], name: str) -> Any:
    """A DataFrame with its columns in the `wanted` order. Without any name in common, their order stands."""
    own = column_names(points)
    if own == wanted or not set(own) & set(wanted):
        return points
    if sorted(own) != sorted(set(wanted)) or len(own) != len(wanted):
        raise InputError(f"{name} has the columns {list(own)}, where {list(wanted)} are expected")
    return points.iloc[:, [own.index(column) for column in wanted]]


def as_points(points: ArrayLike, name: str, attributes: int | None = None) -> Floats:
    """A finite (n, attributes) array. An empty list is a set without points."""
    values = as_numbers(points, name)
    if values.shape == (0,):
        values = values.reshape(0, attributes or 1)
    if values.ndim != 2 or values.shape[1] == 0:
        raise InputError(f"{name} must have the shape (points, attributes), not {values.shape}")
    if attributes is not None and values.shape[1] != attributes:
        raise InputError(f"{name} has {values.shape[1]} attributes where {attributes} are expected")
    if len(values) > MAX_POINTS:
        raise LimitError(f"{name} has {len(values):,} points; the limit is {MAX_POINTS:,}")
    if not np.isfinite(values).all():
        raise InputError(f"{name} has NaN or infinity in row {np.argmin(np.isfinite(values).all(axis=1))}")
    return values


def one_for_each(values: ArrayLike, count: int, name: str, below: float = np.inf) -> Floats:
    """(count,) numbers strictly between 0 and `below`, from that many or from one."""
    numbers = as_numbers(values, name)
    if numbers.shape not in ((), (count,)):
        raise InputError(f"{name} must be one number or {count} of them, not of shape {numbers.shape}")
    if not ((numbers > 0) & (numbers < below)).all():
        raise InputError(f"{name} must be above 0 and below {below:g}")
    return np.broadcast_to(numbers, count).copy()


def as_whole_number(value: object, name: str, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        span = f"from {least} to {most:,}" if np.isfinite(most) else f"of at least {least}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def as_covariance(spread: ArrayLike, attributes: int, name: str) -> Floats:
    """A covariance matrix from one standard deviation, one for each attribute, or the matrix itself."""
    values = as_numbers(spread, name)
    if values.shape == (attributes, attributes) and np.allclose(values, values.T, atol=0):
        return values
    if values.shape not in ((), (attributes,)) or not (values >= 0).all():
        raise InputError(
            f"{name} must be a number >= 0, {attributes} of them (one for each attribute), "
            f"or a symmetric {attributes} x {attributes} matrix; got {values.tolist()}"
        )
    with np.errstate(over="ignore"):  # a spread too large to square is as good as infinite
        return np.diag(np.broadcast_to(values, attributes) ** 2)
