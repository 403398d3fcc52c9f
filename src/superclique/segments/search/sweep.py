"""Try a probe at every cell of a target, for each of a list of rotations and scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...arrays import Floats, Ints
from ...compute import in_threads, kernel
from ..geometry import bounds, divided, middles
from .field import BLOCK, NEUTRAL, Field, field_of, plane_of
from .polish import polished, scores
from .sides import Level, Points, Probe

_TILE = 512  # cells a side; the memory of a search is that of one tile's field for each thread
_RUN = 1024  # consecutive cells that are summed at once, and of which only the best is kept
_GROUP = 8  # points whose values add up in one byte
_WORK_FOR_A_POLISH = 1e7  # additions: about four times what polishing one pose costs
_LEAST_POLISHED = 150


@dataclass(frozen=True, eq=False)
class Trial:
    """A probe, and the factors by which to turn and scale it."""

    probe: Probe
    factors: Points
    mirrored: bool


def sweep(trials: list[Trial], level: Level, *, turns: bool) -> tuple[Ints, Points, Floats]:
    """The most promising poses, polished and best first: the trial of each, (k, 2) poses, and scores."""
    reach = max(np.abs(trial.probe.place).max() * abs(trial.factors[0]) for trial in trials)
    margin = int(reach / level.cell) + 2
    parts = in_threads(partial(_sweep_tile, trials, level, margin, turns), _tiles(level, margin))
    trial, poses, score = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-score, kind="stable")
    return trial[order], poses[order], score[order]


def _tiles(level: Level, margin: int) -> Iterator[tuple[Floats, complex, tuple[int, int]]]:
    """The lines, origin and shape of each field. Without their margins they cover the lines' box once."""
    low, high = bounds(level.lines)
    low, size = low - BLOCK * level.cell, (high - low) / level.cell + 2 * BLOCK
    side = np.ceil(size / np.ceil(size / _TILE))
    parts = divided(level.lines, _TILE / 4 * level.cell)[0]
    place = (middles(parts) - low) / level.cell
    for corner in np.unique((place // side) @ [1, 1j]):
        first = np.array([corner.real, corner.imag]) * side - margin
        near = np.abs(place - first - margin - side / 2) < side / 2 + margin + _TILE / 8
        columns, rows = side.astype(int) + 2 * margin
        yield parts[near[:, 0] & near[:, 1]], complex(*(low + first * level.cell)), (rows, columns)


def _sweep_tile(
    trials: list[Trial], level: Level, margin: int, turns: bool, tile: tuple[Floats, complex, tuple[int, int]]
) -> tuple[Ints, Points, Floats]:
    field = field_of(tile[0], tile[1], level.cell, tile[2])
    peaks = in_threads(partial(_peaks, field, margin), trials)
    heights = np.concatenate([height.ravel() for height, _ in peaks])
    work = sum(len(trial.factors) * len(trial.probe.place) for trial in trials) * field.values[0].size
    count = min(max(int(work / _WORK_FOR_A_POLISH), _LEAST_POLISHED), len(heights))
    chosen = np.zeros(len(heights), bool)
    chosen[np.argpartition(-heights, count - 1)[:count]] = True
    chosen_of = np.split(chosen, np.cumsum([height.size for height, _ in peaks]))

    def improved(k: int) -> tuple[Ints, Points, Floats]:
        cells = peaks[k][1]
        turn, run = np.nonzero(chosen_of[k].reshape(cells.shape))
        row, column = np.divmod(cells[turn, run], field.values.shape[2])
        shifts = field.origin + (column + 0.5 + 1j * (row + 0.5)) * field.cell
        poses = polished(
            trials[k].probe, level, np.column_stack([trials[k].factors[turn], shifts]), turns=turns
        )
        return np.full(len(poses), k), poses, scores(trials[k].probe, level, field, poses)

    trial, poses, score = zip(*in_threads(improved, range(len(trials))), strict=True)
    return np.concatenate(trial), np.concatenate(poses), np.concatenate(score)


def _peaks(field: Field, margin: int, trial: Trial) -> tuple[Ints, Ints]:
    """The best sum in each run of cells and the cell that has it, both (factor, run).

    Cells are numbered row by row and runs ignore the ends of rows: a probe that is centred in the margin
    wraps round, and gets a sum that means little.
    """
    _, rows, columns = field.values.shape
    first, count = margin * columns + margin, (rows - 2 * margin) * columns - 2 * margin
    heights, cells = np.zeros((2, len(trial.factors), -(-count // _RUN)), np.int32)
    _scan(field, trial.probe, trial.factors, first, count, heights, cells)
    return heights, cells


@kernel
def _scan(
    field: Field, probe: Probe, factors: Points, first: int, count: int, heights: Ints, cells: Ints
) -> None:
    _, rows, columns = field.values.shape
    values, points = field.values.reshape(-1), len(probe.place) // _GROUP * _GROUP
    offsets, totals = np.empty(points, np.uint64), np.empty(_RUN, np.int16)
    for turn in range(len(factors)):
        for s in range(points):
            place = factors[turn] * probe.place[s] / field.cell
            row, column = int(np.floor(place.imag + 0.5)), int(np.floor(place.real + 0.5))
            offsets[s] = (
                (plane_of(factors[turn] * probe.direction[s]) * rows + row) * columns + column + first
            )
        for run in range(heights.shape[1]):
            size = min(_RUN, count - run * _RUN)
            height = _sum_run(values, offsets, np.uint64(run * _RUN), size, totals)
            best = 0
            while totals[best] != height:
                best += 1
            heights[turn, run], cells[turn, run] = height - NEUTRAL * points, first + run * _RUN + best


@kernel
def _sum_run(values: Ints, offsets: Ints, start: np.uint64, size: int, totals: Ints) -> int:
    """Set totals[i] to the sum of values[offsets + start + i], and return the largest."""
    for i in range(size):
        totals[i] = 0
    for s in range(0, len(offsets), _GROUP):
        a, b, c, d = (
            offsets[s] + start,
            offsets[s + 1] + start,
            offsets[s + 2] + start,
            offsets[s + 3] + start,
        )
        e, f, g, h = (
            offsets[s + 4] + start,
            offsets[s + 5] + start,
            offsets[s + 6] + start,
            offsets[s + 7] + start,
        )
        for i in range(np.uint64(size)):
            one = values[a + i] + values[b + i] + values[c + i] + values[d + i]
            totals[i] += np.uint8(one + values[e + i] + values[f + i] + values[g + i] + values[h + i])
    height = np.int16(0)
    for i in range(size):
        height = max(height, totals[i])
    return height
