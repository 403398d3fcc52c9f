"""An image whose lines find no pose, from its tie points: they propose, and the pixels vote."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, bounds
from ...pose.blocks import Blocks
from ...pose.fit import Stiffness
from ...pose.holdout import HeldOut
from ...pose.warp import Warp
from ...segments.geometry import within
from ..lines.ties import curve_through, curved_through_ties, foretold, lattice, through_ties
from ..types import Coverage, Registered, Registration, Unregistered
from .fit import PixelFit, fit_pixels
from .growth import grown
from .job import ImageJob
from .patches import BLOCK
from .relief import on_relief
from .seed import BENT_REACH, Seed, find_seed

# Judgements, unless a source is given.
_NEAR_A_TIE = 4.0  # cells, by which a point that was picked by eye may be off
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
    return _as_the_ties_say(job, fit, seed, ties)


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


def _as_the_ties_say(job: ImageJob, fit: PixelFit, seed: Seed, ties: Floats) -> Registration:
    """The warp that the ties foretell, on the ground where they are sure and the pixels' votes agree."""
    voted = seed.pose.warp
    pose, unit, places = Warp(voted.matrix), job.cell * voted.scale, lattice((np.zeros(2), job.source.size))
    warp = curve_through(places, foretold(ties, pose, places, unit)[0], pose, unit) if job.may_bend else voted
    lines, near = job.in_view(warp, job.cell)[0].places, _NEAR_A_TIE * unit
    blocks = Blocks.over(*bounds(lines), BLOCK * unit)
    position = warp.inverse(blocks.centres)
    expected, doubt = foretold(ties, pose, position, unit)
    doubt = np.hypot(doubt, np.hypot(*(expected - blocks.centres).T))
    residual = voted(position) - blocks.centres
    count = np.bincount(blocks.number(lines), minlength=len(blocks))
    holds = (doubt < near) & (np.hypot(*residual.T) < near) & within(position, np.zeros(2), job.source.size)
    if _miss(warp, ties) > near or not count[holds].any():
        return Unregistered("failed", _VAGUE, (replace(seed.pose, nats=0.0),))
    # What the ties miss by may be bends that no curve follows.
    variance, seen = doubt**2 + _miss(warp, ties) ** 2, holds & (count > 0)
    error = np.where(holds, np.sqrt(variance), np.inf).reshape(blocks.shape)
    coverage = Coverage(blocks, error < np.inf, float(count[holds].sum() / count.sum()), error)
    accuracy = HeldOut(position, variance, residual, count, residual[seen].mean(axis=0)).only(seen)
    return Registered(warp, Stiffness.like(warp, 0.0), coverage, accuracy, seed.evidence, fit.scatter)


def _miss(warp: Warp, ties: Floats) -> float:
    """The root mean square distance by which a warp misses the ties."""
    return float(np.sqrt(((warp(ties[:, 0]) - ties[:, 1]) ** 2).sum(axis=1).mean()))
