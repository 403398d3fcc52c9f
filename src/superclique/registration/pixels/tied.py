"""An image whose lines find no pose, from its tie points: they propose, and the pixels vote."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ..lines.ties import curved_through_ties, open_curvature, through_ties
from ..types import Registered, Registration, Unregistered
from .fit import fit_pixels
from .growth import grown
from .job import ImageJob
from .relief import on_relief
from .seed import BENT_REACH, Seed, find_seed

# Judgements, unless a source is given.
_NEAR_A_TIE = 4.0  # cells, by which a point that was picked by eye may be off
_POINTS_IN_A_POSE = {"shift": 1, "similarity": 2, "affine": 3, "quadratic": 6}
_VAGUE = "the image shows the map's lines too vaguely to correct the tie points; give more, spread over it"


def register_by_ties(job: ImageJob, ties: Floats) -> Registration:
    """Register from (k, 2, 2) ties.

    Where lines show only vaguely, as streets do among like streets, each has a neighbour to lock on, and
    the pixels would confirm any bend. Then the ties say how the image bends, and where that is known.
    """
    seed = _voted(job, ties)
    if isinstance(seed, Unregistered):
        return seed
    pose = job.search.stiffness or Stiffness(Stiffness.like(seed.pose.warp, 0.0).pose)
    stiff = replace(job, search=replace(job.search, stiffness=pose))
    fit = fit_pixels(stiff, seed.pose.warp, job.cell)
    if not (fit and fit.locations.rough):
        return grown(job, seed)
    found = grown(stiff, seed)
    if isinstance(found, Unregistered):
        return found
    near = _NEAR_A_TIE * job.cell * found.warp.scale
    if _miss(found.warp, ties) < near and (held := _held_to_ties(found, ties, near)).coverage.holds.any():
        return held
    return Unregistered("failed", _VAGUE, (replace(seed.pose, nats=0.0),))


def _voted(job: ImageJob, ties: Floats) -> Seed | Unregistered:
    """The best outcome of votes around each warp that the ties propose."""
    starts = through_ties(ties)
    unit, reach = job.cell * starts[0].scale, min(job.search.reach / starts[0].scale, BENT_REACH * job.cell)
    if job.may_bend:
        starts += curved_through_ties(ties, (np.zeros(2), job.source.size), unit)
    # Where a start misses the ties, no shift of it can fit more than a part of the image.
    misses = np.array([_miss(start, ties) for start in starts])
    starts = [starts[k] for k in np.flatnonzero(misses <= misses.min() + _NEAR_A_TIE / 2 * unit)]
    outcomes = (find_seed(job, on_relief(start, job), reach, np.log(len(starts))) for start in starts)
    return max(outcomes, key=lambda outcome: outcome.evidence)


def _held_to_ties(found: Registered, ties: Floats, near: float) -> Registered:
    """The pose that weighs the pixels' and the ties, on the ground where they leave less than `near` open."""
    accuracy, coverage, tie_error = (
        found.accuracy,
        found.coverage,
        max(_miss(found.warp, ties), found.accuracy.rmse),
    )
    # A pose with a given mean square error is worth as many points of that error as it takes to fix it.
    worth = _POINTS_IN_A_POSE[found.stiffness.pose] * accuracy.rows / accuracy.rows.sum() / accuracy.rmse**2
    sources = np.concatenate([accuracy.position, ties[:, 0]])
    targets = np.concatenate([found.warp(accuracy.position), ties[:, 1]])
    offsets = Offsets.of_points(sources, targets, np.concatenate([worth, np.full(len(ties), tie_error**-2)]))
    warp = fit_warp(offsets, found.warp, found.stiffness)

    bound = open_curvature(ties[:, 1], coverage.blocks.centres, tie_error / 2).reshape(coverage.holds.shape)
    holds = coverage.holds & (bound < near)
    error = np.where(holds, np.hypot(coverage.error, bound), np.inf)
    share = coverage.share * holds.sum() / max(coverage.holds.sum(), 1)
    accuracy = accuracy.plus(float((bound[holds] ** 2).sum() / max(holds.sum(), 1)))
    return replace(
        found, warp=warp, accuracy=accuracy, coverage=replace(coverage, holds=holds, share=share, error=error)
    )


def _miss(warp: Warp, ties: Floats) -> float:
    """The root mean square distance by which a warp misses the ties."""
    return float(np.sqrt(((warp(ties[:, 0]) - ties[:, 1]) ** 2).sum(axis=1).mean()))
