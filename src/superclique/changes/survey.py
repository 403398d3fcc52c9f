"""The survey of a map in a series of images: what is known of every stretch on every date.

What the map's lines look like, and how often they go, is learnt from a sample. Then the map is judged tile
by tile, and only a few numbers are kept of each stretch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, tee

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask
from ..compute import in_threads
from ..io.tiles import stream_tasks
from ..segments.geometry import canonical, middles, thinned
from ..segments.linework import Linework
from .brightness import brightness_of
from .dates import Date, times_of
from .dating import Pooled, pooled
from .judging import Judged, judge, tiles_of
from .kind import Kind, learn_kind
from .learning import fitted
from .scale import unit_of
from .stretches import STRETCH
from .strokes import AxisSpans, Strokes, runs_from, strokes_of
from .veils import VeilEvidence, blocks_over, veiled

# Stretches to learn from: in one image, and at least in a series, whose dates' errors average out. Learning
# from all 200,000 of a simulated image raised the F1 of `missing` by less than 0.01.
_SAMPLE, _SERIES_SAMPLE = 8192, 4096
_RUN = 32  # stretches in a row in the sample, which is a few arcs
_PLACES = 256  # of the map, some of which should lie in each image
_MUCH_HIDDEN = 0.005  # of the map and its dates: more would have misled the priors. A judgement


@dataclass(frozen=True, eq=False)
class Survey:
    """The map's `strokes`, and what was `judged` of their stretches. Hidden ground counts as not seen."""

    kind: Kind
    strokes: Strokes
    judged: Judged

    @property
    def times(self) -> pandas.Index:
        return times_of(self.kind.dates)

    @property
    def gone(self) -> Floats:
        return self.judged.gone

    @property
    def seen(self) -> Mask:
        return self.judged.seen

    @property
    def offset(self) -> Floats:
        return self.judged.offset

    def pooled(self, spans: AxisSpans, count: int, counted: Floats | None = None) -> Pooled:
        """What `count` groups of spans show on each date. Each stretch may be `counted` only in part."""
        return pooled(self.judged.shown, spans, count, self.kind.contrast, self.kind.priors, counted)


def survey(dates: Sequence[Date], lines: Linework) -> Survey:
    """Judge a map's lines in registered images, the earliest first."""
    executor = dates[0].executor
    local = [replace(date, executor=None) for date in dates]  # tasks carry these
    segments = canonical(lines.segments)[0]
    places = middles(thinned(segments, _PLACES))
    rules = in_threads(partial(brightness_of, places), local)
    unit = unit_of(local, rules, segments)
    strokes = strokes_of(lines.segments, STRETCH * unit, lines.width)

    size = max(int(_SAMPLE / len(dates) ** 0.5), _SERIES_SAMPLE)
    rows = runs_from(_covered(local, strokes), size, _RUN, len(strokes))
    sample = strokes[rows]
    first, responses = learn_kind(list(zip(local, rules, strict=True)), sample, unit, executor)
    kind = replace(first, priors=fitted(sample, responses, first.priors))

    blocks, hidden = blocks_over(strokes, kind.priors.arc), np.zeros((len(strokes), len(dates)), bool)
    judged, evidence = Judged.room(*hidden.shape), VeilEvidence.room(*hidden.shape)

    def fill(some: Ints) -> None:
        """Judge some strokes. Each tile of them is a task."""
        tiles, again = tee(map(strokes.rows_of, tiles_of(strokes, some, kind)))
        tasks = ((strokes[each], hidden[each]) for each in again)
        for tile, found in zip(
            tiles, stream_tasks(partial(judge, kind, blocks), tasks, executor), strict=True
        ):
            for column, values in zip((*judged, *evidence), chain(*found), strict=True):
                column[tile] = values

    fill(every := np.arange(len(strokes.strokes.size)))
    hidden = veiled(blocks, evidence, judged.seen, times_of(dates), [each.is_steep(places) for each in dates])
    if np.count_nonzero(hidden) > _MUCH_HIDDEN * hidden.size:
        responses.weight[hidden[rows]] = 0
        kind = replace(first, priors=fitted(sample, responses, first.priors))
        fill(every)
    elif hidden.any():
        fill(strokes.holding(np.flatnonzero(hidden) // len(dates)))
    return Survey(replace(kind, dates=tuple(dates)), strokes, judged)


def _probes(strokes: Strokes) -> Ints:
    """The evenly spread rows among which a sample's runs begin."""
    return np.arange(0, len(strokes), len(strokes) // _SAMPLE + 1)


def _covered(dates: Sequence[Date], strokes: Strokes) -> Ints:
    """The probes that any image holds; if there are none, all."""
    rows = _probes(strokes)
    xy, covered = strokes[rows].middles, np.zeros(len(rows), bool)
    for date in dates:
        if len(rest := np.flatnonzero(~covered)):
            covered[rest] = date.locate(xy[rest])[1]
    return rows[covered | ~covered.any()]
