"""Attributes that hold a feature's length or area, kept true when the feature is edited."""

import numpy as np
import pandas

from ...arrays import Floats, Mask

# These are judgements.
_CLOSE = 0.02  # of a value: room for rounding, and for another projection
_NEARLY_ALL = 0.9  # of the features; the others may have been edited without their attributes
_FEWEST = 10  # features; among fewer, a column could follow their sizes by chance


def resized(
    before: pandas.DataFrame, sizes_before: Floats, after: pandas.DataFrame, sizes: Floats, edited: Mask
) -> pandas.DataFrame:
    """`after`, with new values for its `edited` rows in each column that was proportional to a size.

    A table's sizes have a row for each kind, such as length and area, and a column for each feature.
    """
    after = after.copy()
    for name, column in before.select_dtypes("number", exclude=["timedelta", "complex"]).items():
        values = column.to_numpy(float, na_value=np.nan)
        fits = [_proportion(values, each) for each in sizes_before]
        kind = int(np.argmin([misfit for misfit, _ in fits]))
        if fits[kind][0] <= _CLOSE:
            values = fits[kind][1] * sizes[kind, edited]
            values = values if column.dtype.kind == "f" else values.round()
            after.loc[edited, name] = pandas.array(values).astype(after[name].dtype)
    return after


def _proportion(values: Floats, sizes: Floats) -> tuple[float, float]:
    """The share by which nearly all values follow the sizes, and the factor between the two."""
    known = np.isfinite(values) & (values != 0) & (sizes > 0)
    values, sizes = values[known], sizes[known]
    if len(values) < _FEWEST or _misfit(sizes) <= 2 * _CLOSE:  # features of one size fit any constant
        return np.inf, np.nan
    return _misfit(values / sizes), float(np.median(values / sizes))


def _misfit(values: Floats) -> float:
    """The share of their median within which nearly all values lie."""
    middle = np.median(values)
    return float(np.quantile(np.abs(values / middle - 1), _NEARLY_ALL)) if middle else np.inf
