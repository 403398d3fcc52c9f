"""Hills. Without terrain correction, ground shows nearer to the radar by its height times cot(incidence).

That is one vector for the whole image, so it can be searched and fitted: no orbit is needed.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Ints, Mask
from ...pose.displacements import FLATTEST, STEEPEST, Relief
from ...pose.warp import Warp
from ...radar.pictures import Picture
from ...segments.geometry import lengths, middles
from ..types import CoveredRegion
from .job import ImageJob
from .patches import patches_of
from .votes import Energy

# Judgements, unless a source is given.
_PATCH = 448  # cells on a side
_LEVEL = 0.7  # cells: the heights that vote together
_HIGHEST = 12.0  # cells above or below the patch's median height, that vote at all
_SMEAR = 1.6  # cells by which a vector's neighbour moves a typical height
_WIDEST = 320  # cells
_FORESHORTENED = 0.3  # of its length: ground that shows shorter than this is as good as in layover
_PARTS = 4  # of a block's side, in which hidden ground is told
_MOSTLY_SEEN = 0.75  # of a part, for it to be covered


def relief_starts(job: ImageJob) -> Iterator[tuple[Warp, float]]:
    """Warps that lay the map on the hills as the pixels' votes prefer, each with the cost of that choice.

    An image was projected on the mean height of its scene, or else on the level of the sea.
    """
    if not (job.search.reliefs and len((view := job.in_view(Warp(), job.cell))[0])):
        yield Warp(), 0.0
        return
    (relief,), reach, (pieces, placed) = job.search.reliefs, job.search.reach, view
    heights, placed = relief.amount(pieces.places), placed / job.cell
    to_cells = np.linalg.inv(job.search.ground) / job.cell
    rise = np.sqrt(abs(np.linalg.det(to_cells)))  # cells in a metre
    patch = max(patches_of(middles(placed), _PATCH), key=lambda rows: lengths(placed[rows]).sum())
    patch = patch[np.abs(heights[patch] - np.quantile(heights[patch], 0.5, method="lower")) * rise < _HIGHEST]
    vectors = _vectors(heights[patch].std() * rise) @ to_cells.T
    for datum in (float(heights.mean()), 0.0):
        level = np.round((heights[patch] - datum) * rise / _LEVEL).astype(np.intp)
        moves = np.arange(level.min(), level.max() + 1)[:, None] * (_LEVEL / rise) * vectors[:, None]
        near = np.abs(moves).max(axis=(1, 2)) <= _WIDEST
        task = (
            placed[patch],
            level - level.min(),
            np.round(moves[near]).astype(int),
            int(min(reach / job.cell, _WIDEST / 2)) + 3,
        )
        (scores,) = job.source.run(_scores, [task], job.cell, "voting with pixels")
        vector = job.cell * vectors[near][scores.argmax()]
        found = replace(relief, heights=relief.heights - np.float32(datum), vector=vector)
        yield Warp(displacements=(found,)), float(np.log(len(scores)))


def without_hidden(region: CoveredRegion, relief: Relief, ground: Floats, places: Floats) -> CoveredRegion:
    """The region less the ground in layover or shadow. Its share is that of the map's (n, 2) `places`."""
    if not relief.is_radars(ground):
        return region
    blocks = region.blocks.split(_PARTS)
    hidden = _hidden(relief, ground)
    within_a_part = blocks.side * np.hypot(*relief.to_grid[0, :2])
    share = ndimage.uniform_filter(hidden.astype(np.float32), max(round(within_a_part), 1))
    at = Warp(relief.to_grid)(blocks.centres).T[::-1]
    lost = (
        ndimage.map_coordinates(share, at, order=1, mode="nearest").reshape(blocks.shape) > 1 - _MOSTLY_SEEN
    )
    if not lost.any():
        return region
    seen = CoveredRegion(blocks, region.holds.repeat(_PARTS, 0).repeat(_PARTS, 1) & ~lost, 0.0)
    return replace(
        seen, share=region.share * seen.contains(places).sum() / max(region.contains(places).sum(), 1)
    )


def _hidden(relief: Relief, ground: Floats) -> Mask:
    """The nodes that share their range with others, or that higher ground screens from the radar."""
    lean = relief.to_grid[:, :2] @ relief.vector  # nodes for a metre of height
    step = lean / np.hypot(*lean)
    run = np.hypot(*ground @ np.linalg.solve(relief.to_grid[:, :2], step))  # metres in a step to the radar
    cotangent, heights = np.hypot(*ground @ relief.vector), relief.heights
    hidden = np.zeros(heights.shape, bool)
    longest = np.ptp(heights) * max(cotangent, 1 / cotangent) / run
    for count in np.unique(np.geomspace(1, max(longest, 1), 12).round()):
        distance = count * run
        nearer, further = (
            ndimage.shift(heights, way * count * step[::-1], order=1, mode="nearest") for way in (-1, 1)
        )
        gap = distance * (1 - _FORESHORTENED * (count == 1)) / cotangent
        hidden |= (
            (heights - nearer > gap) | (further - heights > gap) | (nearer - heights > distance * cotangent)
        )
    return hidden


def _vectors(spread: float) -> Floats:
    """0, and the (east, north) moves for a metre of height, as finely as heights of this `spread` need."""
    step = _SMEAR / max(spread, 1e-9)
    count = int(STEEPEST / step)
    vectors = step * (np.indices((2 * count + 1,) * 2).reshape(2, -1).T - count)
    size = np.hypot(*vectors.T)
    return np.vstack([np.zeros(2), vectors[(size > FLATTEST) & (size < STEEPEST)]])


def _scores(picture: Picture, task: tuple[Floats, Ints, Ints, int]) -> Floats:
    """For each vector, the best sum of the levels' votes after their (vectors, levels, 2) moves."""
    pieces, level, moves, reach = task
    wide = reach + int(np.abs(moves).max())
    votes, _ = Energy.around(picture, pieces, wide).scores(pieces, level, moves.shape[1], wide)
    size = 2 * reach + 1

    def best(corners: Ints) -> float:
        return np.max(
            sum(
                each[y : y + size, x : x + size] for each, (x, y) in zip(votes, corners.tolist(), strict=True)
            )
        )

    return np.array([best(corners) for corners in moves + wide - reach])


def on_relief(warp: Warp, job: ImageJob) -> Warp:
    """The warp with the job's relief, if it has any. That moves nothing until its vector is fitted."""
    return replace(warp, displacements=job.search.reliefs)
