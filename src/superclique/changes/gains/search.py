"""The search of one pool for lines that the map lacks, tile by tile.

A few tiles are searched first, on the map as well as off it. They teach the filter that finds lines, and the
judge of what it finds. Every other tile is then a task that returns only its likely lines.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...arrays import Floats, Mask, concatenated
from ...io.tiles import Window, grown, run_tasks
from ...segments.curves import Curves
from ...segments.geometry import lengths, middles, steps, within
from ...simd import LANES
from ..footprint import among
from .filtering import FilteredTile
from .judge import Judge
from .looks import Looks, looks_of
from .mapped import Mapped
from .matched import MatchedFilter, learn_filters, lines_and_controls
from .pooling import PooledImage
from .seeds import find_seeds
from .table import COUNTED
from .tracing import traced

# Judgements, for speed.
LESSONS, TAUGHT = 4096, 6  # stretches of the map from which a filter is learnt, and tiles that hold them

# Judgements, in cells.
_TILE, _MARGIN = 768, 24  # a line is judged as far as the margin shows it
_SQUARE, _EXAMPLES = 64.0, 40_000.0  # mapped lines are traced in such squares, to this total length
_RIM = 10.0  # beyond its outermost lines, that a map is taken to cover
_GUESS = 10.0  # nats: the score of a seed in a gap of the map, as of a faint line. A judgement


@dataclass(frozen=True, eq=False)
class Likely:
    """Curves in cells, each with its probability and its `outline`, as in `Looks`."""

    curves: Curves
    probability: Floats
    outline: Floats

    @classmethod
    def concatenated(cls, parts: Sequence["Likely"]) -> "Likely":
        return cls(
            Curves.concatenated([part.curves for part in parts]),
            np.concatenate([np.zeros(0), *(part.probability for part in parts)]),
            np.concatenate([np.zeros((0, 3)), *(part.outline for part in parts)]),
        )


@dataclass(frozen=True, eq=False)
class _MappedTile:
    """A window, and what is mapped in and `around` it."""

    window: Window
    around: Window
    mapped: Mapped

    @classmethod
    def of(cls, window: Window, mapped: Mapped) -> "_MappedTile":
        around = grown(window, _MARGIN)
        return cls(window, around, mapped.within(around))

    @property
    def corner(self) -> Floats:
        return np.array(self.around[2::-2], float)

    def holds(self, cells: Floats) -> Mask:
        top, bottom, left, right = self.window
        return within(cells, np.array([left, top]), np.array([right, bottom]))


@dataclass(frozen=True, eq=False)
class _TracedTile:
    """The lines of a tile: those off the map, in the pool's cells; and the looks of `examples` on it."""

    curves: Curves
    looks: Looks
    examples: Looks


@dataclass(frozen=True, eq=False)
class _Tracer:
    """What all tiles share. The first channels are the `passes`. `rim` are the map's outermost points; it may
    be one of mere `borders`.
    """

    filters: MatchedFilter
    passes: int
    borders: bool
    rim: Floats

    def __call__(self, tile: _MappedTile, picture: Floats, sampled: float) -> _TracedTile:
        """Trace all that is off the map, and what is on it in a `sampled` share of the ground."""
        filtered, mapped = FilteredTile.of(picture, self.filters), tile.mapped
        guesses = np.c_[np.full(len(mapped.gaps), _GUESS), middles(mapped.gaps), _angles(mapped.gaps)]
        seeds = np.vstack([find_seeds(filtered, self.filters, borders=self.borders), guesses])
        lines, missing = mapped.claims(picture.shape[1:])
        network = lines | missing
        curves, response = traced(filtered, seeds, network, network, mapped.width)
        count = len(curves)
        if sampled:
            seeds = seeds[_in_sample(seeds[:, 1:3] + tile.corner, sampled)]
            examples, theirs = traced(filtered, seeds, ~lines | missing, network, 2 * mapped.tolerance)
            curves, response = curves + examples, np.r_[response, theirs]
        looks = looks_of(picture[: self.passes], curves, response, mapped, lines)

        # Examples count by their middles, or long ones would be the likelier to.
        off, on = np.split(curves.middles + tile.corner, [count])
        covered = np.flatnonzero(among(off, self.rim, _RIM))
        own = count + np.flatnonzero(tile.holds(on) & _in_sample(on, sampled))
        curves = curves[covered]
        return _TracedTile(replace(curves, xy=curves.xy + tile.corner), looks[covered], looks[own])


def windows_over(extent: Window) -> list[Window]:
    """Tiles of one size, in whole `LANES`, that cover a window."""
    starts = []
    for start, stop in (extent[:2], extent[2:]):
        count = max(-(-(stop - start) // _TILE), 1)
        side = max(-(-(stop - start) // (count * LANES)), 1) * LANES
        starts.append([(start + k * side, start + (k + 1) * side) for k in range(count)])
    return [(*rows, *columns) for rows in starts[0] for columns in starts[1]]


def search(
    pool: PooledImage,
    windows: list[Window],
    mapped: Mapped,
    standing: Floats,
    *,
    rim: Floats,
    borders: bool,
    executor: Executor | None,
) -> Likely:
    """The likely lines in some windows, given an even sample of the map's stretches that are `standing`."""
    tiles, xy = [_MappedTile.of(window, mapped) for window in windows], middles(standing)
    held = [np.flatnonzero(tile.holds(xy)) for tile in tiles]
    counts = np.cumsum([len(rows) for rows in held])
    if not len(tiles) or not counts[-1]:
        return Likely.concatenated([])
    taught = np.unique(np.searchsorted(counts, (np.arange(TAUGHT) + 0.5) / TAUGHT * counts[-1])).tolist()
    pictures = run_tasks(pool.channels, [tiles[k].around for k in taught], executor)

    angle = _angles(standing)
    profiles = [
        lines_and_controls(picture, xy[held[k]] - tiles[k].corner, angle[held[k]])
        for k, picture in zip(taught, pictures, strict=True)
    ]
    angles = np.concatenate([angle[held[k]] for k in taught])
    filters = learn_filters(np.concatenate(profiles, axis=2), angles, borders=borders)
    tracer = _Tracer(filters, len(pool.passes), borders, rim)

    sampled = _EXAMPLES / max(sum(lengths(tiles[k].mapped.drawn).sum() for k in taught), _EXAMPLES)
    tasks = [(tiles[k], picture, sampled) for k, picture in zip(taught, pictures, strict=True)]
    found = run_tasks(partial(_traced, tracer), tasks, executor)
    examples = concatenated([each.examples for each in found])
    if not len(examples.length):
        return Likely.concatenated([])
    judge = Judge.of(examples, concatenated([each.looks for each in found]), sampled)
    done = dict(zip(taught, found, strict=True))
    every = [(tile, done.get(k)) for k, tile in enumerate(tiles)]
    return Likely.concatenated(run_tasks(partial(_judged, pool, tracer, judge), every, executor))


def _in_sample(cells: Floats, share: float) -> Mask:
    """Whether places lie in a `share` of the squares, which a Kronecker sequence spreads."""
    return (cells // _SQUARE @ [0.7549, 0.5698]) % 1 < share


def _angles(segments: Floats) -> Floats:
    return np.arctan2(*steps(segments).T[::-1])


def _traced(tracer: _Tracer, task: tuple[_MappedTile, Floats, float]) -> _TracedTile:
    return tracer(*task)


def _judged(
    pool: PooledImage, tracer: _Tracer, judge: Judge, task: tuple[_MappedTile, _TracedTile | None]
) -> Likely:
    """The parts of a tile's likely lines that lie in its own window. It may have been traced already."""
    tile, found = task
    found = found or tracer(tile, pool.channels(tile.around), 0)
    probability = judge.probability(found.looks)
    segments, line = found.curves.segments, found.curves.of_segment
    kept = np.flatnonzero((probability >= COUNTED)[line] & tile.holds(middles(segments)))
    first = np.flatnonzero(np.diff(kept + line[kept], prepend=-2) > 1)
    curves, line = Curves.of_runs(segments[kept], np.r_[first, len(kept)]), line[kept[first]]
    return Likely(curves, probability[line], found.looks.outline[line])
