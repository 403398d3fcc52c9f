"""What the data says of each map feature, and the status that follows from it."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..plot.palette import STATUSES
from .intervals import Intervals

MISSING = 0.5
"""A feature is missing if its `p_missing` is above this."""

_OBSERVED = 0.5  # a feature needs this share of its length in the data, unless what is there shows it


@dataclass(frozen=True, eq=False)
class Findings:
    """A row for each feature: whether it is `matched`, and the share of it that the data `observed`.

    `seen` are the parts of the features that show. `offset` is in the frame's unit.
    """

    matched: Mask
    p_missing: Floats
    observed: Floats
    seen: Intervals
    offset: Floats
    more: dict[str, Floats] = field(default_factory=dict)  # further columns

    @classmethod
    def nothing(cls, count: int) -> "Findings":
        unknown = np.full(count, np.nan)
        return cls(np.zeros(count, bool), unknown, np.zeros(count), Intervals.none(), unknown)

    @property
    def status(self) -> np.ndarray:
        conditions = [self.matched, self.observed < _OBSERVED, self.p_missing > MISSING]
        codes = [STATUSES.index(name) for name in ("matched", "unobserved", "missing", "review")]
        return np.array(STATUSES, object)[np.select(conditions, codes[:-1], codes[-1])]


def weighted_means(rows: Ints, values: Floats | Mask, weights: Floats, count: int) -> Floats:
    """The mean of the values in each of `count` rows; NaN where a row has no weight."""
    total = np.bincount(rows, weights, count)
    return np.divide(
        np.bincount(rows, weights * values, count), total, np.full(count, np.nan), where=total > 0
    )
