"""From an image's final warp to its registration: where it holds, and how large its error is."""

from ...pose.displacements import Relief
from ...pose.holdout import held_out_error
from ..coverage import concluded
from ..types import Registration, Unregistered
from .job import Job
from .lean import Lean
from .look import local_scatter
from .refine import Refined
from .relief import without_hidden
from .seed import Seed
from .support import Supported

_HALVINGS = 2  # of a block's side; the middles of pieces lie no closer
_USUAL_SCATTER = 0.21  # cells, of exact lines
_UNDECIDED = 0.7  # of the scatter, which keeps the true error at about twice the stated one or less
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


def conclusion(job: Job, best: Supported, lean: Lean, seed: Seed) -> Registration:
    """The registration on the feet of the lines, and on the ground that the radar can see."""
    refined, region = best.refined, best.region
    warp, offsets = refined.warp, refined.offsets
    for each in warp.displacements:
        if isinstance(each, Relief):
            region = without_hidden(region, each, job.search.ground, refined.look.pieces.places)
    covered = region.contains(warp(offsets.position))
    if not covered.any():
        return Unregistered("failed", "the pose holds in no part of the image", (seed.pose,))
    accuracy = held_out_error(offsets[covered], warp.smooth, refined.stiffness, _HALVINGS)
    accuracy = accuracy.plus((_undecided(job, refined) + lean.variance) * warp.scale**2)
    noise = max(refined.sightings.scatter * refined.look.cell, _LEAST_NOISE) * warp.scale
    return concluded(lean.on_feet(warp), refined.stiffness, region, accuracy, seed.evidence, noise)


def _undecided(job: Job, refined: Refined) -> float:
    """The mean square error, in pixels, that is put down to bends shorter than a field.

    Those cannot be told from the map's own errors, so the lines' scatter counts in part.
    """
    cell, scatter = refined.look.cell, refined.sightings.scatter
    if job.hedge:
        usual = max(_USUAL_SCATTER, job.hedge.spread / cell)
    else:
        usual, scatter = _USUAL_SCATTER, max(scatter, local_scatter(job, refined.look, refined.warp))
    return 2 * max(scatter**2 - usual**2, 0) * (_UNDECIDED * cell) ** 2
