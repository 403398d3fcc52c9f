"""Votes for the shift between two sets of segments.

A data segment and a near-parallel map segment agree along a streak of shifts. Each data segment
shares one vote among its streaks, so that a rare direction or a lone line counts for more.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints
from ..compute import in_threads, kernel, vector_kernel
from .grid import SegmentGrid, near, scratch

# Judgements, unless a source is given.
_TURN = 0.06  # radians by which a warp may turn a line
_TRUE_SHARE = 0.3  # of the data, as assumed before anything is known
_LOUDEST = 3.0  # nats for one segment
_BACKGROUND_CELLS = 6.0  # the standard deviation over which chance is averaged
_POOLED_PARTS = 4  # of the data, for threads


@dataclass(frozen=True)
class Ballot:
    """A square of shifts: `radius` cells of side `cell` each way from zero."""

    cell: float
    radius: int

    @property
    def size(self) -> int:
        return 2 * self.radius + 1


def vote(data: Floats, block: Ints, blocks: int, grid: SegmentGrid, ballot: Ballot) -> Floats:
    """(blocks, size, size) float32, y before x: roughly the log likelihood of each shift in each block."""
    surfaces = np.zeros((blocks, ballot.size, ballot.size), np.float32)
    _vote(np.ascontiguousarray(data), block, grid, float(ballot.cell), *scratch(grid), surfaces)
    return surfaces


def pooled_peaks(data: Floats, grid: SegmentGrid, ballot: Ballot) -> tuple[Floats, Floats]:
    """The (k, 2) shifts at which all the votes together peak, best first, and their heights above chance."""
    parts = np.array_split(data, _POOLED_PARTS if len(data) > 400 else 1)
    surface = np.sum(
        in_threads(lambda part: vote(part, np.zeros(len(part), int), 1, grid, ballot)[0], parts), 0
    )
    surface -= ndimage.gaussian_filter(surface, _BACKGROUND_CELLS, truncate=2.5)
    rows, columns = np.nonzero((surface == ndimage.maximum_filter(surface, 5)) & (surface > 0))
    order = np.argsort(-surface[rows, columns], kind="stable")
    peaks = np.column_stack([columns[order], rows[order]])
    return (peaks - ballot.radius) * ballot.cell, surface[rows, columns][order]


@kernel
def _vote(
    data: Floats, block: Ints, grid: SegmentGrid, cell: float, visited: Ints, found: Ints, surfaces: Floats
) -> None:
    size, model = surfaces.shape[1], grid.segments
    reach, agreement = cell * (size // 2), np.empty(len(found))
    for i in range(len(data)):
        ux, uy = data[i, 1, 0] - data[i, 0, 0], data[i, 1, 1] - data[i, 0, 1]
        length = np.sqrt(ux * ux + uy * uy)
        count, mass = 0, 0.0
        for j in found[: near(grid, data[i], reach, i + 1, visited, found)]:
            qx, qy = model[j, 1, 0] - model[j, 0, 0], model[j, 1, 1] - model[j, 0, 1]
            span = np.sqrt(qx * qx + qy * qy)
            allowed = min(_TURN + 1.2 * cell / min(length, span), 0.5)
            misfit = ((ux * qy - uy * qx) / (length * span * allowed)) ** 2
            if misfit < 1:
                found[count], agreement[count] = j, 1 - misfit
                count, mass = count + 1, mass + (1 - misfit) * np.sqrt(length * span) * 2 * cell
        loudness = min(np.log1p(_TRUE_SHARE * 4 * reach * reach / mass), _LOUDEST)
        for k in range(count):
            _streak(data[i], model[found[k]], length, cell, loudness * agreement[k], surfaces[block[i]])


@vector_kernel
def _streak(ends: Floats, line: Floats, length: float, cell: float, height: float, surface: Floats) -> None:
    """Add the shifts that lay a segment on a map line, weighted by the overlap and three cells wide."""
    radius = len(surface) // 2
    major = int(abs(line[1, 1] - line[0, 1]) > abs(line[1, 0] - line[0, 0]))
    run, rise = line[1, major] - line[0, major], line[1, 1 - major] - line[0, 1 - major]
    span = np.sqrt(run * run + rise * rise)
    slope, step = rise / run, cell * span / abs(run)
    middle = (line[0, major] + line[1, major] - ends[0, major] - ends[1, major]) / (2 * cell) + radius
    beside = (line[0, 1 - major] + line[1, 1 - major] - ends[0, 1 - major] - ends[1, 1 - major]) / (2 * cell)
    half, shorter = (length + span) / 2, min(length, span)
    height /= np.sqrt(length * span)
    cells, along, across = surface.reshape(-1), (len(surface) if major else 1), (1 if major else len(surface))
    for t in range(max(int(middle - half / step) + 1, 0), min(int(middle + half / step) + 1, len(surface))):
        place = beside + radius + slope * (t - middle)
        if 0.5 <= place < len(surface) - 1.5:
            nearest = int(place + 0.5)
            weight = height * max(min(half - abs(t - middle) * step, shorter), 0.0)
            for side in range(-1, 2):
                cells[t * along + (nearest + side) * across] += weight * (
                    1 - (nearest + side - place) ** 2 / 2.25
                )
