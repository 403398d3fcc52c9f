"""Register one picture from its seed: refine, and let the blocks vote wherever that leaves ground out."""

from ...pose.holdout import held_out_error
from ..coverage import concluded
from ..types import Registration, Unregistered
from .job import Job
from .refine import Refined, refine
from .seed import Seed
from .spread import CLOSE, WIDE, any_move, voted_shifts, warp_through

_WHOLE = 0.98  # of the lines in view
_MOST_CLIMBS = 4
_WORTH_ANOTHER = 1.005  # the factor by which a vote must raise the agreement
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


def grown(job: Job, seed: Seed) -> Registration:
    """The registration of all the ground that the seed leads to."""
    refined = refine(job, seed.pose.warp, seed.cell)
    if refined is None:
        return Unregistered("failed", "no line of the map shows on valid pixels")
    refined = _spread(job, refined, seed.cell) if job.may_bend else refined
    warp, region, offsets = refined.warp, refined.region, refined.offsets
    covered = region.contains(warp(offsets.position))
    if not covered.any():
        return Unregistered("failed", "the pose holds in no part of the image", (seed.pose,))
    accuracy = held_out_error(offsets if covered.all() else offsets[covered], warp.smooth, refined.stiffness)
    noise = max(refined.sightings.scatter * refined.look.cell, _LEAST_NOISE) * warp.scale
    return concluded(warp, refined.stiffness, region, accuracy, seed.evidence, noise)


def _spread(job: Job, refined: Refined, cell: int) -> Refined:
    """Vote around the refined warp and refine again, for as long as that pays."""
    for ballot in (WIDE, *_MOST_CLIMBS * (CLOSE,)):
        doubtful = refined.steep or refined.sightings.rough
        if not doubtful and refined.region.share >= _WHOLE:
            break
        shifts = voted_shifts(job, refined.warp, cell, ballot, None if doubtful else refined.region)
        again = (
            refine(job, warp_through(shifts, refined.warp, cell, ballot.block), cell)
            if any_move(shifts)
            else None
        )
        if again and again.agreement.sum() > _WORTH_ANOTHER * refined.agreement.sum():
            refined = again
        elif ballot is CLOSE or not refined.steep:
            break
    return refined
