"""Where and when the ground was hidden: under a flood, snow or a fill value, or by a faulty registration.

When all the lines of a patch vanish at once, that is the likelier cause, unless they stay away for longer
than any flood or winter.
"""

import numpy as np
import pandas
from scipy import ndimage

from ..arrays import Floats, Mask, bounds, totals
from ..pose.blocks import Blocks
from .dating import Pooled
from .sections import robust_spread
from .sightings import Sightings
from .stretches import Stretches

_WATER = 4.5  # standard deviations below the usual ground: so dark a place is no field
_LONE_LOSS = 0.12  # the chance, with no veil, that an arc is gone although its neighbours are
_SHOWN_THROUGH = -1.6  # nats: the most that one visible arc says against a veil
_ARC_COST = 0.05  # nats for each veiled arc, since a patch of any shape is free to gather luck
_PATCH_COST = 8.0  # nats: at least four arcs must vanish
_FEWEST_STROKES = 3  # one long hedge that is gone is no patch
_LONGEST = pandas.Timedelta(days=180), 5  # that a veil lasts: in time or, where that is unknown, in images


def veiled(stretches: Stretches, sightings: Sightings, arcs: Pooled, times: pandas.Index) -> Mask:
    """Which stretches were hidden on which dates, given what each of their `arcs` shows."""
    seen, size = sightings.weight > 0, np.bincount(stretches.arc)
    shown = arcs.line_ratios + np.maximum(arcs.step, 0) / 2  # a map laid astray still meets some steps
    support = np.maximum(-np.logaddexp(np.log(_LONE_LOSS), np.log1p(-_LONE_LOSS) + shown), _SHOWN_THROUGH)
    support = (support - _ARC_COST) / size[:, None]
    blocks = Blocks.over(*bounds(stretches.middles), arcs.priors.arc * float(np.median(stretches.length)) / 2)
    block = blocks.number(stretches.middles)
    blank, dark = np.zeros((2, *seen.shape), bool)
    for date in np.flatnonzero(seen.any(axis=0)):
        blank[:, date] = _patches(support[stretches.arc, date] * seen[:, date], block, blocks, stretches)
        ground = sightings.ground[:, date]
        water = ground < -_WATER * robust_spread(ground[seen[:, date]])
        dark[:, date] = stretches.smoothed(water * 1.0, seen[:, date], 2) > 0 if water.any() else False
    blank &= seen
    return (blank & ~_cleared(blank, seen, times)[:, None]) | dark


def _patches(support: Floats, block: np.ndarray, blocks: Blocks, stretches: Stretches) -> Mask:
    """The stretches in and beside connected blocks whose `support` for a veil outweighs its cost."""
    field = ndimage.gaussian_filter(
        totals(block, support, len(blocks)).reshape(blocks.shape), 1.5, truncate=2
    )
    label, count = ndimage.label(field > 0)
    patch = label.ravel()[block]
    is_veil = totals(patch, support, count + 1) > _PATCH_COST
    is_veil[0] = False
    rows = np.flatnonzero(is_veil[patch] & (support > 0))
    strokes = np.unique(np.column_stack([patch[rows], stretches.stroke[rows]]), axis=0)[:, 0]
    is_veil &= np.bincount(strokes, minlength=count + 1) >= _FEWEST_STROKES
    return ndimage.binary_dilation(is_veil[label], np.ones((3, 3))).ravel()[block]


def _cleared(blank: Mask, seen: Mask, times: pandas.Index) -> Mask:
    """The stretches whose patch has been blank for too long, and on most dates since: it was cleared."""
    first, last = blank.argmax(axis=1), blank.shape[1] - 1 - blank[:, ::-1].argmax(axis=1)
    longest = _LONGEST[0] if isinstance(times, pandas.DatetimeIndex) else _LONGEST[1]
    since = (seen & np.maximum.accumulate(blank, axis=1)).sum(axis=1)
    lasts = np.asarray(times[last] - times[first] >= longest, bool)
    return lasts & (blank.sum(axis=1) >= np.maximum(0.7 * since, 3))
