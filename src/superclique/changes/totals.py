"""Lengths by zone and period: estimates with 95 % intervals, which count what is too faint to be claimed.

Each piece of line has changed with its own probability p, so the expected length is the sum of p * length.
The pieces of one group, such as an arc, share their fate as far as those probabilities allow, and groups are
independent but for one error of the odds that all of them share. A few groups are misjudged, however sure
they seem. The interval is that of a gamma distribution with this mean and variance.

A loss within a series that only the last n images show may leave no trace in them. In simulated countryside
the odds of that are about 2 / (3 n), and up to 1 / n. So the estimate and the upper end grow by those shares
of each such loss that was seen.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas
import shapely
from scipy.special import gammaincinv

from ..arrays import Floats, Ints, Mask, totals
from .stretches import opens

PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}
EARLIER = "earlier"
"""The period of the changes that predate the first image."""

_TRACELESS = 2 / 3  # see above
_UNSEEN = 0.002  # of the observed length: so much may be new and never become a candidate. A judgement
_TAIL = 0.025  # by definition of a 95 % interval
_MISJUDGED = 0.05  # of the sure changes: 2 to 5 % were false in simulated images, and some leave no trace
_ODDS_ERROR = 0.5  # the standard deviation of the log odds of change, which are learnt in the scene


@dataclass(frozen=True, eq=False)
class Lengths:
    """Pieces of line with their `length` in the result's unit. Only zones need their (n, 2, 2) `ends()`.

    Each has changed with its `probability`. If so, image t was the first to show it with the probability
    `when[group, t]`.
    """

    ends: Callable[[], Floats]
    length: Floats
    probability: Floats
    group: Ints
    when: Floats


def totals_table(
    mapped: Lengths, observed: Mask, new: Lengths, zones: np.ndarray | None, period_of: Ints
) -> pandas.DataFrame:
    """A row for each period in each polygon of `zones`, or without zones for all the lines.

    `observed` says which of the `mapped` pieces could be judged, and `period_of` numbers each image's period.
    """
    count, periods = 1 if zones is None else len(zones), np.eye(period_of.max() + 1)[period_of]

    def estimates(pieces: Lengths, zone: Ints, piece: Ints, length: Floats) -> Floats:
        group, p = pieces.group[piece], pieces.probability[piece]
        shares = (pieces.when @ periods).T
        return np.stack([_estimate(zone, group, length, p * then[group], count) for then in shares], axis=-1)

    zone, piece, length = parts = _in_zones(mapped, zones)
    whole, seen = (totals(zone, each, count)[:, None] for each in (length, length * observed[piece]))
    gone, traceless = estimates(mapped, *parts), np.r_[0, 1 / np.arange(len(periods) - 1, 0, -1)]
    group, lost = mapped.group[piece], length * mapped.probability[piece]
    late = [totals(zone, lost * then[group], count) for then in (mapped.when * traceless @ periods).T]
    gone = np.minimum(gone + np.multiply.outer([_TRACELESS, 0, 1], np.transpose(late)), seen)
    gained = estimates(new, *_in_zones(new, zones))
    gained[2] = np.maximum(gained[2], _UNSEEN * seen / periods.shape[1])

    names = "mapped", "observed", "gone", "gone_low", "gone_high", "new", "new_low", "new_high"
    columns = np.broadcast_arrays(whole, seen, *gone, *gained)
    return pandas.DataFrame({name: each.ravel() for name, each in zip(names, columns, strict=True)})


def periods_of(times: pandas.DatetimeIndex, period: str) -> tuple[Ints, pandas.Index]:
    """For each image, the number of the period to which the changes that it first shows belong; and names."""
    return pandas.factorize(pandas.Index([EARLIER, *times[1:].to_period(PERIODS[period]).astype(str)]))


def _in_zones(pieces: Lengths, zones: np.ndarray | None) -> tuple[Ints, Ints, Floats]:
    """Zone, piece and the length of it that lies there. Zones divide a piece on their common border."""
    if zones is None:
        count = len(pieces.length)
        return np.zeros(count, np.intp), np.arange(count), pieces.length
    lines = shapely.linestrings(pieces.ends())
    shapely.prepare(zones)
    zone, piece = shapely.STRtree(lines).query(zones, "intersects")
    share, cut = np.ones(len(zone)), np.flatnonzero(~shapely.contains_properly(zones[zone], lines[piece]))
    inside, on_border = (
        shapely.length(lines[piece[cut]] & shape[zone[cut]]) for shape in (zones, shapely.boundary(zones))
    )
    sharing = totals(piece[cut], on_border)[piece[cut]] / np.maximum(
        shapely.length(lines[piece[cut]]), 1e-300
    )
    inside -= on_border * (1 - 1 / np.maximum(sharing, 1))
    share[cut] = inside / np.maximum(shapely.length(lines[piece[cut]]), 1e-300)
    return zone, piece, share * pieces.length[piece]


def _estimate(zone: Ints, group: Ints, length: Floats, p: Floats, count: int) -> Floats:
    """The (3, count) expected length that has changed in each zone, and the two ends of its interval."""
    key = zone * (group.max(initial=0) + 1) + group
    order = np.argsort(key - p.astype(float) / 2, kind="stable")
    zone, length, p, first = zone[order], length[order], p[order], opens(key[order])
    cluster, reached = np.cumsum(first) - 1, np.cumsum(length) - length
    # Where a piece has changed, so have all the likelier ones of its group.
    likelier = reached - reached[first][cluster]
    expected = totals(cluster, p * length)
    squares = totals(cluster, p * length * (2 * likelier + length)) - (1 - _MISJUDGED) * expected**2
    mean, doubt = totals(zone, p * length, count), totals(zone, p * (1 - p) * length, count)
    variance = np.maximum(totals(zone[first], squares, count) + (_ODDS_ERROR * doubt) ** 2, 0)
    scale = (variance + 1e-12) / (mean + 1e-6)
    low, high = gammaincinv((mean + 1e-6) / scale, [[_TAIL], [1 - _TAIL]]) * scale
    none = np.exp(totals(zone[first], np.log(np.maximum(1 - p[first], 1e-9)), count))
    most = totals(zone, length * (p > 0), count)
    return np.array([mean, np.where(none > _TAIL, 0, np.minimum(low, mean)), np.clip(high, mean, most)])
