"""Where and when the ground was hidden: under a flood, snow or a fill value, or by a faulty registration.

When all the lines of a patch vanish at once, that is the likelier cause, unless they stay away for longer
than any flood or winter.
"""

from typing import NamedTuple

import numpy as np
import pandas
from scipy import ndimage

from ..arrays import Floats, Ints, Mask, bounds, totals
from ..compute import in_threads
from ..pose.blocks import Blocks
from .borders import sometimes
from .dating import Pooled
from .noise import quantile
from .responses import Responses
from .stretches import Stretches
from .strokes import Strokes

# Judgements, each of which was checked on simulated floods, snow and clearances:
_LONE_LOSS = 0.12  # the chance, with no veil, that an arc is gone although its neighbours are
_SHOWN_THROUGH = -1.6  # nats: the most that one visible arc says against a veil
_ARC_COST = 0.05  # nats for each veiled arc, since a patch of any shape is free to gather luck
# Nats for a patch, beside those for its place. Among 4,000 hedges of which an eighth were gone, luck gathered
# up to 4 such nats, and snow over 16 hedges 13.
_PATCH_COST = 5.0
_LONGEST = pandas.Timedelta(days=180), 5  # that a veil lasts: in time or, where that is unknown, in images


class VeilEvidence(NamedTuple):
    """Each stretch's `block`, and by date its part of the nats by which its arc speaks for a veil."""

    block: Ints
    support: Floats

    @classmethod
    def room(cls, count: int, dates: int) -> "VeilEvidence":
        return cls(np.empty(count, np.int32), np.empty((count, dates), "f"))

    @classmethod
    def of(cls, stretches: Stretches, responses: Responses, arcs: Pooled, blocks: Blocks) -> "VeilEvidence":
        ratios = arcs.line_ratios + np.maximum(arcs.step, 0) / 2  # a map laid astray still meets some steps
        support = np.maximum(-sometimes(ratios, _LONE_LOSS), _SHOWN_THROUGH) - _ARC_COST
        size = stretches.arcs.size
        support = (support / size[:, None].astype("f")).repeat(size, axis=0) * (responses.weight > 0)
        return cls(blocks.number(stretches.middles).astype(np.int32), support)


def blocks_over(strokes: Strokes, arc: float) -> Blocks:
    """The grid on which veils are sought, where the typical arc has so many stretches."""
    return Blocks.over(*bounds(strokes.path), arc * quantile(strokes.length, 0.5) / 2)


def veiled(
    blocks: Blocks, evidence: VeilEvidence, seen: Mask, times: pandas.Index, steep: list[bool]
) -> Mask:
    """Which stretches were hidden on which dates. A `steep` registration may be faulty just anywhere."""
    blank = np.zeros(seen.shape, bool)

    def mark(date: int) -> Ints:
        cost = _PATCH_COST + (0 if steep[date] else np.log(len(blocks)))
        rows = _in_patches(evidence.support[:, date], evidence.block, blocks, cost)
        blank[rows, date] = seen[rows, date]
        return rows

    rows = np.unique(np.concatenate(in_threads(mark, range(len(times)))))
    blank[rows[_cleared(blank[rows], seen[rows], times)]] = False
    return blank


def _in_patches(support: Floats, block: Ints, blocks: Blocks, cost: float) -> Ints:
    """The stretches in and beside connected blocks whose `support` for a veil outweighs its `cost`."""
    field = np.zeros(len(blocks), np.float32)
    np.add.at(field, block, support)
    label, count = ndimage.label(ndimage.gaussian_filter(field.reshape(blocks.shape), 1.5, truncate=2) > 0)
    is_veil = totals(label.ravel(), field, count + 1) > cost
    is_veil[0] = False
    if not is_veil.any():
        return np.zeros(0, np.intp)
    return np.flatnonzero(ndimage.maximum_filter(is_veil[label], 3).ravel()[block])


def _cleared(blank: Mask, seen: Mask, times: pandas.Index) -> Mask:
    """The stretches whose patch has been blank for too long, and on most dates since: it was cleared."""
    first, last = blank.argmax(axis=1), blank.shape[1] - 1 - blank[:, ::-1].argmax(axis=1)
    longest = _LONGEST[0] if isinstance(times, pandas.DatetimeIndex) else _LONGEST[1]
    since = (seen & np.maximum.accumulate(blank, axis=1)).sum(axis=1)
    lasts = np.asarray(times[last] - times[first] >= longest, bool)
    return lasts & (blank.sum(axis=1) >= np.maximum(0.7 * since, 3))
