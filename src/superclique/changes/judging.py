"""One tile of a survey: from the pixels along its strokes to the few numbers kept of each stretch."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..pose.blocks import Blocks
from .borders import Steps
from .dating import KEPT, in_place, pooled
from .fates import EPOCHS, change_dates, posteriors
from .kind import Kind
from .priors import WHOLE
from .stretches import Stretches, opens
from .strokes import AxisSpans, Strokes
from .veils import VeilEvidence

# The least likelihood ratio of a line against its loss that counts as a sighting. Of the simulated hedges
# between 2 and 3, 98 % stood, and they were a sixth of those left for review.
_SHOWN = 2.0
# Tiles are large enough that Python takes little of their time, and the largest take about 100 MB.
_TILES = 6  # of a small map
_FEWEST, _MOST, _MOST_ON_ALL_DATES = 1 << 13, 1 << 16, 1 << 19  # stretches in one
_BAND = 512  # units: the height of a tile, like that of a file's own


class Judged(NamedTuple):
    """For each stretch: the probability that it is `gone` on the last date, and whether it `shows` well
    enough to vouch for its feature. It lies `offset` work units along its normal, and is brighter than its
    sides by `decibels`.

    `seen` (stretches, dates) says when it could be judged, and `shown` is what it showed `in_place`.
    """

    gone: Floats
    shows: Mask
    offset: Floats
    decibels: Floats
    seen: Mask
    shown: Floats

    @classmethod
    def room(cls, count: int, dates: int) -> "Judged":
        each = (np.empty(count, dtype) for dtype in (np.float32, bool, np.float16, np.float16))
        return cls._make([*each, np.empty((count, dates), bool), np.empty((count, dates, KEPT), np.float16)])


def tiles_of(strokes: Strokes, some: Ints, kind: Kind) -> list[Ints]:
    """Some strokes in groups that lie together."""
    size = strokes.strokes.size[some]
    x, y = strokes[strokes.strokes.first[some] + size // 2].middles.T
    order, total = np.lexsort((x, np.floor(y / (_BAND * kind.unit)))), size.sum()
    most = min(_MOST, _MOST_ON_ALL_DATES // len(kind.dates))
    count = max(-(-total // most), min(round(total / _FEWEST), _TILES))
    tile = (np.cumsum(size[order]) - size[order]) * count // total
    return [np.sort(each) for each in np.split(some[order], np.flatnonzero(opens(tile)))[1:]]


def judge(kind: Kind, blocks: Blocks, tile: tuple[Stretches, Mask]) -> tuple[Judged, VeilEvidence]:
    """Judge whole strokes, but not on the dates on which the mask says that their stretches are hidden."""
    stretches, hidden = tile
    responses, priors, arcs = kind.along(stretches), kind.priors, stretches.arcs
    responses.weight[hidden] = 0
    tried, steps = change_dates(responses.dates, EPOCHS), Steps.of(stretches, responses)
    found = posteriors(stretches, steps.by_arc, responses, priors, tried)

    gone, whole = (found.fate @ (np.arange(1 + 2 * len(tried)) > k).astype("f") for k in (0, len(tried)))
    rate = priors.of_change(responses.dates)[WHOLE].sum()
    shows = whole < rate / (rate + _SHOWN * (1 - rate))
    if priors.mere_borders:
        shows |= (steps.by_arc.sum(axis=1) > np.log(_SHOWN))[arcs.number]
    shown = in_place(steps, responses, found.offset)
    judged = Judged(
        gone=np.minimum(gone, 1),
        shows=shows & responses.seen,
        offset=(found.offset @ (responses.offsets * kind.unit).astype("f")).astype(np.float16),
        decibels=_decibels(kind, shown[..., 1], responses.weight),
        seen=responses.weight > 0,
        shown=shown,
    )
    by_arc = pooled(shown, AxisSpans.of(arcs), len(arcs.size), kind.contrast, priors)
    return judged, VeilEvidence.of(stretches, responses, by_arc, blocks)


def _decibels(kind: Kind, ridge: Floats, weight: Floats) -> Floats:
    """By how much each stretch is brighter than its sides, on average over the dates."""
    exponents = np.array([rule.exponent for rule in kind.rules], np.float32)
    gain = np.array([each.gain if each else 0 for each in kind.templates], np.float32) / exponents
    excess = exponents.mean() * ((ridge * weight) @ gain) / np.maximum(weight @ np.ones_like(gain), 1e-9)
    return (10 / exponents.mean() * np.log10(np.maximum(1 + excess, 0.1))).astype(np.float16)
