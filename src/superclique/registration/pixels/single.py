"""Register one picture from its seed: refine, and let the blocks vote wherever that leaves ground out."""

from ...pose.holdout import held_out_error
from ..coverage import concluded
from ..types import Registration, Unregistered
from .job import Job
from .refine import Refined, refine
from .seed import Seed
from .spread import CLOSE, WIDE, voted_shifts, warp_through
from .support import Supported, supported, votes_for

_WHOLE = 0.98  # of the lines in view
_MOST_CLIMBS = 4
_WORTH_ANOTHER = 1.002  # the factor by which a vote must raise the votes
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


def grown(job: Job, seed: Seed) -> Registration:
    """The registration of all the ground that the seed leads to."""
    refined = refine(job, seed.pose.warp, seed.cell)
    if refined is None:
        return Unregistered("failed", "no line of the map shows on valid pixels")
    best = supported(job, refined)
    best = _spread(job, best, seed.cell) if job.may_bend else best
    refined, region = best.refined, best.region
    warp, offsets = refined.warp, refined.offsets
    covered = region.contains(warp(offsets.position))
    if not covered.any():
        return Unregistered("failed", "the pose holds in no part of the image", (seed.pose,))
    accuracy = held_out_error(offsets if covered.all() else offsets[covered], warp.smooth, refined.stiffness)
    noise = max(refined.sightings.scatter * refined.look.cell, _LEAST_NOISE) * warp.scale
    return concluded(warp, refined.stiffness, region, accuracy, seed.evidence, noise)


def _spread(job: Job, best: Supported, cell: int) -> Supported:
    """Vote around the refined warp and refine again, for as long as that pays."""
    for ballot in (WIDE, *_MOST_CLIMBS * (CLOSE,)):
        refined = best.refined
        doubtful = refined.steep or refined.sightings.rough
        if not doubtful and best.region.share >= _WHOLE:
            break
        shifts = voted_shifts(job, refined.warp, cell, ballot, None if doubtful else best.region)
        moves = any(each.shift.any() for each in shifts)
        again = refine(job, warp_through(shifts, refined.warp, cell, ballot.block), cell) if moves else None
        if again and _merit(job, again, cell) > _WORTH_ANOTHER * _merit(job, refined, cell):
            best = supported(job, again)
        elif ballot is CLOSE or not refined.steep:
            break
    return best


def _merit(job: Job, refined: Refined, cell: int) -> float:
    return float(votes_for(job, refined, cell).sum())
