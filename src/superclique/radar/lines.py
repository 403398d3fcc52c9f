"""From a picture to its lines, tile by tile.

Each tile is traced with a margin and reports what lies in its own window, so no line is reported twice.
The pieces are then joined, across seams and gaps alike, and those that speckle could explain are dropped.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..io.tiles import Window, grown, place, run_tasks, tiles
from ..progress import Progress
from ..relations.joining import join_collinear
from ..segments.geometry import lengths
from .context import end_at_junctions, grain_odds, junction_odds
from .holes import fill_holes
from .pictures import Picture
from .sections import KINDS, RIDGE, Templates, templates
from .seeds import BLOCK, GRID, seed_precision
from .shadows import ACROSS, at_feet, profiles_across
from .speckle import Speckle, measure_speckle
from .tracing import COLUMNS, CONTRAST, ENDS, KIND, SIGNIFICANCE, trace_lines

TILE = 768  # the default side of a task, in pixels. A judgement between the margins' cost and the cache
FALSE_SHARE = 0.35  # the default bound on false lines. A judgement that favours finding faint hedges
# Lines of this significance are hardly ever speckle. They are the context in which others are judged.
SURE = 5.6

# Judgements, tried on simulated fields of 1 to 4 looks.
_MARGIN = GRID  # half of the longest window
_PATCH = 128  # pixels a side of the patches in which speckle is measured
_GOLDEN = (5**0.5 - 1) / 2  # the golden ratio, by definition
_SEAM = -0.13  # seams lie off the pixel grid, so that no edge between pixels runs exactly along one
_GAP, _TOLERANCE = 16.0, 0.5  # pixels, for joining
# Lines of each kind that pure speckle gives at a significance of 4.5, and how fast they thin out above it.
_FALSE_LEVEL, _FALSE_PER_PIXEL, _FALSE_DECAY = 4.5, (350e-6, 300e-6, 50e-6), 3.4
_SHORTEST = 3.0  # pixels: anything less is a stub that a seam cut off


@dataclass(frozen=True, eq=False)
class Extraction:
    """The lines of an image.

    `segments` (n, 2, 2) are in pixel coordinates. `kind` indexes `KINDS`. `contrast` is in decibels: a
    ridge or valley against the mean of its flanks, a step's bright side against its dark side.
    `significance` is in standard deviations of the image's noise, which `speckle` describes.
    """

    segments: Floats
    kind: Ints
    contrast: Floats
    significance: Floats
    speckle: Speckle
    pixels: int  # the valid ones that were searched, as `false_lines` counts them


def find_lines(
    picture: Picture,
    *,
    false_share: float = FALSE_SHARE,
    shadows: bool = False,
    tile: int = TILE,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """The ridges, valleys and steps of a picture, in its cells.

    With `shadows`, a bright crown and the shadow beside it are one ridge, at their foot.
    """
    speckle = measure_speckle(picture.amplitude(window) for window in spread_windows(picture.shape, _PATCH))
    task = partial(_trace_tile, picture, templates(speckle), seed_precision(speckle), shadows)
    windows = tiles(picture.shape, tile)
    tables, areas = zip(*run_tasks(task, windows, executor, progress, "extracting lines"), strict=True)
    table = np.concatenate(tables)
    segments, kind, contrast, significance = _joined(_standing(table) if shadows and len(table) else table)
    least = [_threshold(k, significance[kind == k], sum(areas), false_share) for k in range(len(KINDS))]
    keep = (significance >= np.take(least, kind)) & (lengths(segments) >= _SHORTEST)
    return Extraction(segments[keep], kind[keep], contrast[keep], significance[keep], speckle, sum(areas))


def spread_windows(shape: tuple[int, int], side: int) -> Iterator[Window]:
    """Every tile of a picture, in an order whose every beginning is spread over all of it."""
    windows = tiles(shape, side)
    return (windows[index] for index in np.argsort((np.arange(len(windows)) * _GOLDEN + 0.5) % 1))


def false_lines(kind: int, significance: Floats, pixels: float) -> Floats:
    """About how many lines of a kind reach a significance in that many pixels of pure speckle.

    The law is fitted to simulated speckle of 1 to 4 looks, with correlations from 0 to 0.85.
    """
    return _FALSE_PER_PIXEL[kind] * pixels * np.exp(-_FALSE_DECAY * (significance - _FALSE_LEVEL))


def _threshold(kind: int, significance: Floats, pixels: int, false_share: float) -> float:
    """The least significance of the lines to keep, by Benjamini and Hochberg's rule.

    A landscape full of hedges can afford fainter ones than open sea, where any faint line is speckle.
    Counts are taken two standard deviations low, so that a chance handful cannot vouch for itself.
    """
    ranked = np.sort(significance)[::-1]
    count = np.arange(1, len(ranked) + 1)
    passes = false_lines(kind, ranked, pixels) <= false_share * np.maximum(count - 2 * np.sqrt(count), 1)
    return ranked[passes].min(initial=np.inf)


def _trace_tile(
    picture: Picture, bank: Templates, precision: Floats, shadows: bool, window: Window
) -> tuple[Floats, int]:
    """The table of lines inside a window, in the picture's cells, and its count of valid cells.

    With `shadows`, each line's profile follows in further columns.
    """
    top, bottom, left, right = grown(window, _MARGIN)
    top, left = top // GRID * GRID, left // GRID * GRID
    outer = top, bottom + -bottom % BLOCK, left, right + -right % BLOCK
    amplitude = picture.amplitude(outer)
    fill_holes(amplitude)
    area = int(np.count_nonzero(amplitude[place(window, outer)] > 0))
    if not area:
        return np.empty((0, COLUMNS + shadows * len(ACROSS))), 0
    table = trace_lines((amplitude.copy() if shadows else amplitude, amplitude.T.copy()), bank, precision)
    segments, sure = table[:, ENDS].reshape(-1, 2, 2), table[:, SIGNIFICANCE] > SURE
    if shadows:
        table = np.hstack([table, profiles_across(amplitude, segments)])
    ended, cosines = end_at_junctions(segments, sure)
    odds = grain_odds(segments, sure, amplitude.shape) * junction_odds(cosines)
    table[~sure, SIGNIFICANCE] += np.log(odds[~sure]) / _FALSE_DECAY  # sure lines would vouch for themselves
    table[:, ENDS] = (ended + np.array([left, top])).reshape(-1, 4)
    return _inside(table, window), area


def _inside(table: Floats, window: Window) -> Floats:
    """The table with its lines cut to a window."""
    start, end = table[:, ENDS][:, :2], table[:, ENDS][:, 2:]
    corners = np.array([window[2:], window[:2]]).T + _SEAM
    with np.errstate(divide="ignore"):
        low, high = (corners[:, None] - start) / (end - start)
    enter = np.minimum(low, high).max(axis=1, initial=0)[:, None]
    leave = np.maximum(low, high).min(axis=1, initial=1)[:, None]
    keep = (leave > enter + 1e-6).ravel()
    table, start, step = table[keep], start[keep], (end - start)[keep]
    table[:, ENDS] = np.hstack([start + enter[keep] * step, start + leave[keep] * step])
    return table


def _standing(table: Floats) -> Floats:
    """The table with each line that casts a shadow once, as a ridge at its foot."""
    segments, profiles = table[:, ENDS].reshape(-1, 2, 2), table[:, COLUMNS:]
    moved, stands, keep = at_feet(segments, profiles, lengths(segments))
    table[:, ENDS], table[stands, KIND] = moved.reshape(-1, 4), RIDGE
    crowns = profiles[stands]
    table[stands, CONTRAST] = np.nanmax(crowns, axis=1) - crowns[:, [0, -1]].mean(axis=1)
    return table[keep]


def _joined(table: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    """Join a table's lines. Each gets its pieces' kind, their mean contrast and their best significance."""
    pieces = table[:, ENDS].reshape(-1, 2, 2)
    piece_kind = table[:, KIND].astype(np.int64)
    segments, group = join_collinear(pieces, piece_kind, gap=_GAP, tolerance=_TOLERANCE)
    kind, significance = np.zeros(len(segments), np.int64), np.zeros(len(segments))
    kind[group] = piece_kind
    np.maximum.at(significance, group, table[:, SIGNIFICANCE])
    length = lengths(pieces)
    contrast = np.bincount(group, length * table[:, CONTRAST]) / np.bincount(group, length)
    return segments, kind, contrast, significance
