"""Try a probe at every cell of a target, for each of a list of rotations and scales."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ....arrays import Floats, Ints, Mask, bounds
from ....compute import in_threads, kernel
from ....segments.geometry import divided, middles
from .field import BLOCK, NEUTRAL, Field, field_of, plane_of
from .polish import polished, scores
from .sides import Level, Points, Probe

# Judgements, unless a source is given.
_TILE = 512  # cells a side; the memory of a search is that of one tile's field for each thread
_PART = 32  # cells: lines are cut so that no point lies further than this from the middle of its part
_RUN = 1024  # consecutive cells that are summed at once, and of which only the best is kept
_GROUP = 8  # points whose values add up in one byte
_WORK_FOR_A_POLISH = 1e7  # additions that take about as long as polishing one pose
_LEAST_POLISHED = 150  # poses of a sweep


@dataclass(frozen=True, eq=False)
class Turning:
    """A probe, and the factors by which to turn and scale it."""

    probe: Probe
    factors: Points
    mirrored: bool


class ScoredPoses(NamedTuple):
    """Poses (k, 2), place -> pose[0] * place + pose[1]; whether they mirror the probe first; their scores."""

    poses: Points
    mirrored: Mask
    scores: Floats


@dataclass(frozen=True, eq=False)
class _LevelTile:
    """A part of a level, with a `margin` of cells for the probe's reach, and the `least` poses to polish."""

    level: Level
    lines: Floats
    origin: complex
    shape: tuple[int, int]
    margin: int
    least: int


def sweep(turnings: list[Turning], level: Level, *, turns: bool) -> ScoredPoses:
    """The most promising poses, polished and best first. Without `turns`, polishing only shifts them."""
    reach = max(np.abs(each.probe.place).max() * abs(each.factors[0]) for each in turnings)
    tiles = _tiles(level, int(reach / level.cell) + 2)
    return _ranked(in_threads(partial(_sweep_tile, turnings, turns), tiles))


def _ranked(parts: list[ScoredPoses]) -> ScoredPoses:
    poses, mirrored, score = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-score, kind="stable")
    return ScoredPoses(poses[order], mirrored[order], score[order])


def _tiles(level: Level, margin: int) -> Iterator[_LevelTile]:
    """Equal tiles that, without their margins, cover the lines once. Empty ground gets none."""
    low, high = bounds(level.lines)
    low, size = low - BLOCK * level.cell, (high - low) / level.cell + 2 * BLOCK
    side = np.ceil(size / np.ceil(size / _TILE))
    parts = divided(level.lines, 2 * _PART * level.cell)[0]
    place = (middles(parts) - low) / level.cell
    corners = np.unique((place // side) @ [1, 1j])
    index = KDTree(place, balanced_tree=False, compact_nodes=False)
    columns, rows = side.astype(int) + 2 * margin
    least = int(_LEAST_POLISHED / np.sqrt(len(corners))) + 1
    for first in np.column_stack([corners.real, corners.imag]) * side:
        near = index.query_ball_point(first + side / 2, side.max() / 2 + margin + _PART, p=np.inf)
        origin = complex(*(low + (first - margin) * level.cell))
        yield _LevelTile(level, parts[near], origin, (rows, columns), margin, least)


def _sweep_tile(turnings: list[Turning], turns: bool, tile: _LevelTile) -> ScoredPoses:
    """Find every turning's peaks, and polish the highest: as many as cost about what finding them did."""
    field = field_of(tile.lines, tile.origin, tile.level.cell, tile.shape)
    peaks = in_threads(partial(_peaks, field, tile.margin), turnings)
    work = sum(len(each.factors) * len(each.probe.place) for each in turnings) * field.values[0].size
    heights = np.concatenate([height.ravel() for height, _ in peaks])
    chosen = np.zeros(len(heights), bool)
    chosen[np.argsort(-heights, kind="stable")[: max(int(work / _WORK_FOR_A_POLISH), tile.least)]] = True
    chosen_of = np.split(chosen, np.cumsum([height.size for height, _ in peaks]))

    def improved(k: int) -> ScoredPoses:
        turning, cells = turnings[k], peaks[k][1]
        factor, run = np.nonzero(chosen_of[k].reshape(cells.shape))
        row, column = np.divmod(cells[factor, run], field.values.shape[2])
        shifts = field.origin + (column + 0.5 + 1j * (row + 0.5)) * field.cell
        rough = np.column_stack([turning.factors[factor], shifts])
        poses = polished(turning.probe, tile.level, rough, turns=turns, field=field)
        score = scores(turning.probe, field, poses)
        return ScoredPoses(poses, np.full(len(poses), turning.mirrored), score)

    return _ranked(in_threads(improved, range(len(turnings))))


def _peaks(field: Field, margin: int, turning: Turning) -> tuple[Ints, Ints]:
    """The best sum in each run of cells and the cell that has it, both (factor, run).

    Cells are numbered row by row and runs ignore the ends of rows: a probe that is centred in the margin
    wraps round, and gets a sum that means little.
    """
    _, rows, columns = field.values.shape
    first, count = margin * columns + margin, (rows - 2 * margin) * columns - 2 * margin
    heights, cells = np.zeros((2, len(turning.factors), -(-count // _RUN)), np.int32)
    _scan(field, turning.probe, turning.factors, first, count, heights, cells)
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
        a = offsets[s] + start
        b = offsets[s + 1] + start
        c = offsets[s + 2] + start
        d = offsets[s + 3] + start
        e = offsets[s + 4] + start
        f = offsets[s + 5] + start
        g = offsets[s + 6] + start
        h = offsets[s + 7] + start
        for i in range(np.uint64(size)):
            one = values[a + i] + values[b + i] + values[c + i] + values[d + i]
            totals[i] += np.uint8(one + values[e + i] + values[f + i] + values[g + i] + values[h + i])
    height = np.int16(0)
    for i in range(size):
        height = max(height, totals[i])
    return int(height)
