"""From a pose that holds in part of a scene to one for all of it: blocks vote, and hear their neighbours."""

from dataclasses import replace

import numpy as np

from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import middles
from ..types import Region
from .job import Job
from .patches import BLOCK, Ballot, BlockShifts, patch_shifts, patches_of

WIDE, CLOSE = Ballot(32, BLOCK, (1.5, 0.6, 3.0)), Ballot(16, 0.75 * BLOCK, (1.5, 0.7, 3.0))
"""A wide vote finds the hills. Close ones, around a warp that already bends, climb the steep slopes."""

_PATCH, _OVERLAP = 20, 1.5  # blocks
_CONFIDENT = 0.3
_BLOCKS_IN_A_BEND = 1.4


def voted_shifts(
    job: Job, warp: Warp, cell: int, ballot: Ballot, settled: Region | None
) -> list[BlockShifts]:
    """The shifts from `warp` that blocks are sure of. Patches that are all `settled` stay."""
    pieces, placed = job.in_view(warp, cell)
    placed = placed / cell
    patches = patches_of(middles(placed), _PATCH * ballot.block, _OVERLAP * ballot.block)
    done = settled.contains(pieces.places) if settled else np.zeros(len(pieces), bool)
    tasks = [(placed[rows], ballot) for rows in patches if not done[rows].all()]
    found = job.source.run(patch_shifts, tasks, cell, "voting with pixels")
    kept = [BlockShifts.none(placed[rows], ballot.block) for rows in patches if done[rows].all()]
    return found + kept


def warp_through(shifts: list[BlockShifts], start: Warp, cell: int, block: float) -> Warp:
    """`start` moved by the blocks' shifts. Four points in each block keep the finer bends that it had."""
    quarters = block / 4 * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    places = cell * np.concatenate([each.centre[:, None] + quarters for each in shifts]).reshape(-1, 2)
    shift = cell * np.concatenate([each.shift for each in shifts]).repeat(4, axis=0)
    confidence = np.concatenate([each.confidence for each in shifts]).repeat(4)
    weight = np.where(confidence > _CONFIDENT, confidence, 1e-3) / (2 * cell * start.scale) ** 2
    offsets, smooth = Offsets.of_points(places + shift, start.smooth(places), weight), start.smooth
    rigid = Stiffness(Stiffness.like(smooth, 0.0).pose)
    left = offsets.residuals(fit_warp(offsets, smooth, rigid))
    amplitude = float(np.sqrt(np.average(left**2, weights=offsets.weight)))
    bent = fit_warp(
        offsets, smooth, replace(rigid, amplitude=amplitude, length=_BLOCKS_IN_A_BEND * block * cell)
    )
    return replace(bent, displacements=start.displacements)
