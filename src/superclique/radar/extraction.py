"""From an image to its lines, tile by tile.

Each tile is traced with a margin and reports what lies in its own window, so no line is reported twice.
The pieces are then joined, across seams and gaps alike, and those that speckle could explain are dropped.
"""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints, Mask
from ..errors import InputError
from ..io.rasters import Raster, read_power
from ..io.tiles import Progress, Window, clipped, grown, run_tasks, tiles
from ..segments.joining import join_collinear
from .sections import KINDS, Templates, templates
from .seeds import GRID, find_seeds, seed_precision
from .speckle import Speckle, measure_speckle
from .tracing import CONTRAST, ENDS, KIND, SIGNIFICANCE, trace_lines

TILE = 768
FALSE_SHARE = 0.2

_MARGIN = GRID  # half of the longest window
_PATCH = 128  # pixels a side of the patches in which speckle is measured
_GOLDEN = (5**0.5 - 1) / 2
_SEAM = -0.13  # seams lie off the pixel grid, where no line of a drawn test image runs exactly along them
_GAP, _TOLERANCE = 8.0, 0.45  # pixels, for joining
_HOLE = 5  # pixels a side of the neighbourhood that fills a lone missing pixel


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


def extract(
    raster: Raster,
    *,
    false_share: float = FALSE_SHARE,
    tile: int = TILE,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """Find the ridges, valleys and steps of an image.

    Of each kind, at most about `false_share` of the lines are speckle. `tile` is the side of one task's
    window, in pixels.
    """
    if not 0 < false_share < 1:
        raise InputError(f"false_share must lie between 0 and 1, not {false_share!r}.")
    if not tile >= 2 * GRID:
        raise InputError(f"tile must be at least {2 * GRID} pixels, not {tile!r}.")
    speckle = measure_speckle(_patches(raster))
    task = partial(_trace_tile, raster, templates(speckle), seed_precision(speckle))
    tables, areas = zip(
        *run_tasks(task, tiles(raster.shape, int(tile)), executor, progress, "extract"), strict=True
    )
    table = np.concatenate(tables)
    segments, kind, contrast, significance = _joined(table)
    keep = np.zeros(len(segments), bool)
    for each in range(len(KINDS)):
        keep[kind == each] = _discoveries(significance[kind == each], sum(areas), false_share)
    return Extraction(segments[keep], kind[keep], contrast[keep], significance[keep], speckle)


def false_lines(significance: Floats, pixels: float) -> Floats:
    """How many lines of one kind reach a significance in that many pixels of pure speckle.

    The law was fitted to simulated speckle; the tests check it over looks and correlations.
    """
    return 130e-6 * pixels * np.exp(-3.6 * (significance - 4.5))


def _discoveries(significance: Floats, pixels: int, false_share: float) -> Mask:
    """The lines to keep, by Benjamini and Hochberg's rule.

    A landscape full of hedges can afford fainter ones than open sea, where any faint line is speckle.
    """
    ranked = np.sort(significance)[::-1]
    passes = false_lines(ranked, pixels) <= false_share * np.arange(1, len(ranked) + 1)
    return significance >= ranked[passes].min(initial=np.inf)


def _patches(raster: Raster) -> Iterator[Floats]:
    """Every patch of the image, in an order whose every beginning is spread over all of it."""
    windows = tiles(raster.shape, _PATCH)
    for index in np.argsort(np.arange(len(windows)) * _GOLDEN % 1):
        yield read_power(raster, windows[index])


def _trace_tile(raster: Raster, bank: Templates, precision: Floats, window: Window) -> tuple[Floats, int]:
    """The table of lines inside a window, in the image's pixel coordinates, and its count of valid pixels."""
    top, bottom, left, right = clipped(grown(window, _MARGIN), raster.shape)
    top, left = top // GRID * GRID, left // GRID * GRID
    amplitude = np.sqrt(read_power(raster, (top, bottom, left, right)))
    valid = np.isfinite(amplitude)
    area = np.count_nonzero(valid[window[0] - top : window[1] - top, window[2] - left : window[3] - left])
    if area and not valid.all():
        _fill_holes(amplitude, valid)
    # Rows of padding would move the windows' grid, so both views get a whole step of it.
    views = tuple(np.pad(view, GRID // 2, constant_values=np.nan).copy() for view in (amplitude, amplitude.T))
    table = trace_lines(views, find_seeds(views, precision), bank)
    table[:, ENDS] += np.tile([left, top], 2) + 0.5 - GRID // 2
    return _inside(table, window), int(area)


def _fill_holes(amplitude: Floats, valid: Mask) -> None:
    """Give lone missing pixels the mean of those around them, or each would end the lines that pass it."""
    share = ndimage.uniform_filter(valid.astype(np.float32), _HOLE)
    holes = ~valid & (share > 0.7)
    if holes.any():
        amplitude[holes] = ndimage.uniform_filter(np.where(valid, amplitude, 0), _HOLE)[holes] / share[holes]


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


def _joined(table: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    """Join a table's lines. Each gets its pieces' kind, their mean contrast and their best significance."""
    pieces = table[:, ENDS].reshape(-1, 2, 2)
    piece_kind = table[:, KIND].astype(np.int64)
    segments, group = join_collinear(pieces, piece_kind, gap=_GAP, tolerance=_TOLERANCE)
    kind, significance = np.zeros(len(segments), np.int64), np.zeros(len(segments))
    kind[group] = piece_kind
    np.maximum.at(significance, group, table[:, SIGNIFICANCE])
    length = np.linalg.norm(pieces[:, 1] - pieces[:, 0], axis=1)
    contrast = np.bincount(group, length * table[:, CONTRAST]) / np.bincount(group, length)
    return segments, kind, contrast, significance
