"""What the data says of each map feature, and the status that follows from it."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..plot.palette import STATUSES
from ..segments.linework import Linework
from .intervals import Intervals, on_features

MISSING = 0.5
"""A feature is missing if its `p_missing` is above this: by definition, more likely gone than not."""

_OBSERVED = 0.5  # a feature needs this share of its length in the data, unless it shows. A definition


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


@dataclass(frozen=True, eq=False)
class Absence:
    """The whole map in pieces: piece k lies between the (k, 2) `shares` of segment `segment[k]`.

    It is gone with its `probability`, which is 0 unless it was `observed`. The pieces of a `group` tend to
    go together, and `when` (groups, dates) is the posterior of the first image that lacks each.
    """

    segment: Ints
    shares: Floats
    probability: Floats
    observed: Mask
    group: Ints
    when: Floats

    @classmethod
    def unobserved(cls, segments: int) -> "Absence":
        rows, whole, none = np.arange(segments), np.tile([0.0, 1.0], (segments, 1)), np.zeros(segments)
        return cls(rows, whole, none, none > 0, rows, np.ones((segments, 1)))


@dataclass(frozen=True, eq=False)
class Losses:
    """Parts of features that are probably gone. `when` (parts, dates) is the posterior of the first image
    that lacks each.
    """

    parts: Intervals
    probability: Floats
    when: Floats

    @classmethod
    def none(cls) -> "Losses":
        return cls(Intervals.none(), np.zeros(0), np.ones((0, 1)))


def claimed(
    segment: Ints, shares: Floats, gone: Floats, lines: Linework, sliver: float
) -> tuple[Intervals, Floats, tuple[Ints, Ints]]:
    """The parts of features that are more likely gone than not, and the mean probability of each.

    Piece k of the map lies between the (k, 2) `shares` of a `segment`, and is `gone` with that probability.
    A loss neither takes nor leaves less than the length `sliver` at the end of a feature. Also returns which
    piece makes up which part, as (part, piece).
    """
    likely = np.flatnonzero(gone > MISSING)
    pieces, row, _ = on_features(lines, segment[likely], shares[likely])
    extent, parts = lines.feature_lengths(), pieces.merged()
    part = parts.holding(pieces)

    small = np.minimum(sliver / extent[parts.line], 0.5)
    kept = (parts.size >= small) | ((parts.start > 0.01) & (parts.end < 0.99))
    kept &= parts.size > 1e-9  # a feature that only touches a loss at a corner has lost nothing
    small = np.minimum(small, parts.size / 2)
    start, end = np.where(parts.start < small, 0, parts.start), np.where(parts.end > 1 - small, 1, parts.end)
    start = np.where(np.diff(parts.line, prepend=-1) != 0, start, parts.start)
    end = np.where(np.diff(parts.line, append=-1) != 0, end, parts.end)
    used = kept[part]
    part, piece, length = (
        (np.cumsum(kept) - 1)[part[used]],
        likely[row[used]],
        (pieces.size * extent[pieces.line])[used],
    )
    probability = weighted_means(part, gone[piece], length, kept.sum())
    return Intervals(parts.line, start, end)[kept], probability, (part, piece)


def weighted_means(rows: Ints, values: Floats | Mask, weights: Floats, count: int) -> Floats:
    """The mean of the values in each of `count` rows; NaN where a row has no weight."""
    total = np.bincount(rows, weights, count)
    return np.divide(
        np.bincount(rows, weights * values, count), total, np.full(count, np.nan), where=total > 0
    )
