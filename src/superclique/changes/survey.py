"""The survey of a map in a series of images: what is known of every stretch on every date.

What the map's lines look like, and how often they go, is learnt from a sample. Then the map is judged tile
by tile, and only a few numbers are kept of each stretch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, tee
from typing import NamedTuple

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask
from ..compute import in_threads
from ..io.tiles import stream_tasks
from ..pose.blocks import Blocks
from ..segments.geometry import canonical, middles, thinned
from ..segments.linework import Linework
from .borders import Steps
from .brightness import Brightness, brightness_of
from .dates import Date, times_of
from .dating import Pooled, in_place, pooled, restored
from .fates import change_dates, posteriors
from .kind import Kind, learn_kind
from .learning import fitted, with_rates
from .priors import WHOLE
from .scale import unit_of
from .sightings import Sightings
from .stretches import STRETCH, Stretches, opens
from .strokes import Spans, Strokes, runs_from, strokes_of
from .veils import blocks_over, support_of, veiled

_SHOWN = 3.0  # the least likelihood ratio of a line against its loss that counts as a sighting. A definition
_MERE_BORDERS = 0.1  # the largest share of borders that outlast their lines, on a map of such. A judgement
# More of each changed no figure in simulated countryside:
_SAMPLE, _RUN = (
    (8192, 4096),
    32,
)  # stretches to learn from, in one image and in a long series, in runs of so many
_EPOCHS = 6  # dates within a series on which a loss is tried
_FOR_TOTALS, _TOTALS_ROUNDS = 8192, 6  # stretches, and rounds of EM
_MUCH_HIDDEN = 0.005  # of the map and its dates: more would have misled the priors

_PROBES = 1 << 13  # stretches that are located, to find where the images are
_BAND = 512  # units: tiles are wide, as most files are stored in strips
_TILES, _TILE = 6, (1 << 13, 1 << 16)  # the tiles of a small map, and the fewest and most stretches in one
_SIGHTINGS = 1 << 19  # stretches times dates in a tile: about 100 MB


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
        return cls._make([*each, np.empty((count, dates), bool), np.empty((count, dates, 6), np.float16)])


class _Cover(NamedTuple):
    """What tells of veils: each stretch's `block`, and by date its `support` and whether it was `flooded`."""

    block: Ints
    support: Floats
    flooded: Mask

    @classmethod
    def room(cls, count: int, dates: int) -> "_Cover":
        return cls(np.empty(count, np.int32), np.empty((count, dates), "f"), np.empty((count, dates), bool))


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

    def by_segment(self, values: Floats) -> Floats:
        """The mean along each of the map's segments of a value for each stretch."""
        strokes, means = self.strokes, np.empty(len(self.strokes.segment))
        sums = Spans(strokes.segment, strokes.marks[:-1], strokes.marks[1:]).sums(values)
        means[strokes.segment] = sums / np.maximum(np.diff(strokes.marks), 1e-300)
        return means

    def at_face_value(self) -> Floats:
        """`gone` without the doubt about short absences, which keeps false claims rare but shrinks sums."""
        strokes, dates = self.strokes, len(self.kind.dates)
        probes = np.arange(0, len(strokes), len(strokes) // _PROBES + 1)
        if dates == 1 or not len(seen := probes[self.seen[probes].any(axis=1)]):
            return self.gone

        def kept(rows: Ints) -> tuple[Stretches, Floats, Sightings]:
            stretches, (sightings, borders) = (
                strokes[rows],
                restored(self.judged.shown[rows], self.kind.contrast),
            )
            return stretches, stretches.arcs.sums(borders), sightings

        priors, gone = replace(self.kind.priors, seasonal=False), np.empty_like(self.gone)
        priors = with_rates(
            *kept(runs_from(seen, _FOR_TOTALS, _RUN, len(strokes))), priors, _EPOCHS, _TOTALS_ROUNDS
        )

        def judge(tile: Ints) -> None:
            rows = strokes.rows_of(tile)
            standing = posteriors(*kept(rows), priors, change_dates(dates, _EPOCHS)).fate[:, 0]
            gone[rows] = np.maximum(1 - standing, self.gone[rows])

        in_threads(judge, _tiles(strokes, np.arange(len(strokes.strokes.size)), self.kind))
        return gone

    def pooled(self, spans: Spans, count: int, counted: Floats | None = None) -> Pooled:
        """What `count` groups of spans show on each date. Each stretch may be `counted` only in part."""
        return pooled(self.judged.shown, spans, count, self.kind.contrast, self.kind.priors, counted)


def survey(dates: Sequence[Date], lines: Linework) -> Survey:
    """Judge a map's lines in registered images, the earliest first."""
    executor, local = dates[0].executor, [replace(date, executor=None) for date in dates]  # tasks carry these
    segments = canonical(lines.segments)[0]
    rules = in_threads(partial(_brightness, middles(thinned(segments, _PROBES // 8))), local)
    unit = unit_of(local, rules, segments)
    strokes = strokes_of(lines.segments, STRETCH * unit, lines.width)
    size = max(int(_SAMPLE[0] / len(dates) ** 0.5), _SAMPLE[1])
    rows = runs_from(_covered(local, strokes), size, _RUN, len(strokes))
    sample = strokes[rows]
    first, sightings = learn_kind(list(zip(local, rules, strict=True)), sample, unit, executor)
    blocks, hidden = blocks_over(strokes, first.priors.arc), np.zeros((len(strokes), len(dates)), bool)
    judged, cover = Judged.room(*hidden.shape), _Cover.room(*hidden.shape)

    def judge(some: Ints) -> None:
        """Fill in some strokes. Each tile of them is a task."""
        tiles, again = tee(map(strokes.rows_of, _tiles(strokes, some, kind)))
        tasks = ((strokes[each], hidden[each]) for each in again)
        for tile, found in zip(
            tiles, stream_tasks(partial(_judged, kind, blocks), tasks, executor), strict=True
        ):
            for column, values in zip((*judged, *cover), chain(*found), strict=True):
                column[tile] = values

    kind, every = (
        replace(first, priors=fitted(sample, sightings, first.priors)),
        np.arange(len(strokes.strokes.size)),
    )
    judge(every)
    hidden = veiled(strokes, blocks, cover.block, cover.support, judged.seen, times_of(dates)) | cover.flooded
    if np.count_nonzero(hidden) > _MUCH_HIDDEN * hidden.size:
        sightings.weight[hidden[rows]] = 0
        kind = replace(first, priors=fitted(sample, sightings, first.priors))
        judge(every)
    elif hidden.any():
        judge(strokes.holding(np.flatnonzero(hidden) // len(dates)))
    return Survey(replace(kind, dates=tuple(dates)), strokes, judged)


def _brightness(xy: Floats, date: Date) -> Brightness:
    inside = date.locate(xy)[1]
    return brightness_of(date, xy[inside | ~inside.any()])


def _covered(dates: Sequence[Date], strokes: Strokes) -> Ints:
    """Evenly spread rows of the stretches that any image holds; if there are none, of all."""
    rows = np.arange(0, len(strokes), len(strokes) // _PROBES + 1)
    xy, covered = strokes[rows].middles, np.zeros(len(rows), bool)
    for date in dates:
        if len(rest := np.flatnonzero(~covered)):
            covered[rest] = date.locate(xy[rest])[1]
    return rows[covered | ~covered.any()]


def _tiles(strokes: Strokes, some: Ints, kind: Kind) -> list[Ints]:
    """Some strokes in groups that lie together."""
    size = strokes.strokes.size[some]
    x, y = strokes[strokes.strokes.first[some] + size // 2].middles.T
    order = np.lexsort((x, np.floor(y / (_BAND * kind.unit))))
    most = min(np.clip(size.sum() // _TILES + 1, *_TILE), _SIGHTINGS // len(kind.dates))
    tile = (np.cumsum(size[order]) - size[order]) * -(-size.sum() // most) // max(size.sum(), 1)
    return [np.sort(each) for each in np.split(some[order], np.flatnonzero(opens(tile)))[1:]]


def _judged(kind: Kind, blocks: Blocks, task: tuple[Stretches, Mask]) -> tuple[Judged, _Cover]:
    """Judge whole strokes, but not on the dates on which their stretches are hidden."""
    stretches, hidden = task
    sightings = kind.sight(stretches)
    sightings.weight[hidden] = 0
    priors, tried, steps = kind.priors, change_dates(sightings.dates, _EPOCHS), Steps.of(stretches, sightings)
    found, arcs, seen = (
        posteriors(stretches, steps.by_arc, sightings, priors, tried),
        stretches.arcs,
        sightings.weight > 0,
    )
    gone, whole = (found.fate @ (np.arange(1 + 2 * len(tried)) > k).astype("f") for k in (0, len(tried)))
    rate = priors.of_change(sightings.dates)[WHOLE].sum()
    shows = whole < rate / (rate + _SHOWN * (1 - rate))
    if priors.border_stays <= _MERE_BORDERS:
        shows |= (steps.by_arc.sum(axis=1) > np.log(_SHOWN))[arcs.number]
    offset = (found.offset @ (sightings.offsets * kind.unit).astype("f")).astype(np.float16)
    shown = in_place(steps, sightings, found.offset)
    support = support_of(pooled(shown, Spans.of(arcs), len(arcs.size), kind.contrast, priors), arcs) * seen
    return (
        Judged(
            np.minimum(gone, 1),
            shows & sightings.seen,
            offset,
            _decibels(kind, shown, sightings),
            seen,
            shown,
        ),
        _Cover(blocks.number(stretches.middles).astype(np.int32), support, sightings.flooded),
    )


def _decibels(kind: Kind, shown: Floats, sightings: Sightings) -> Floats:
    """By how much each stretch is brighter than its sides, on average over the dates."""
    exponents = np.array([rule.exponent for rule in kind.rules], np.float32)
    gain = np.array([each.gain if each else 0 for each in kind.templates], np.float32) / exponents
    weight, exponent = sightings.weight @ np.ones_like(gain), exponents.mean()
    excess = exponent * ((shown[..., 1] * sightings.weight) @ gain) / np.maximum(weight, 1e-9)
    return (10 / exponent * np.log10(np.maximum(1 + excess, 0.1))).astype(np.float16)
