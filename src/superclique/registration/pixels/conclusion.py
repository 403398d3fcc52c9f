"""From an image's final warp to its registration: where it holds, and how large its error is."""

from ...pose.displacements import Relief
from ...pose.holdout import CrossValidation
from ..coverage import concluded
from ..types import Registration, Unregistered
from .fit import PixelFit
from .lean import Lean
from .location import LEAST_SCATTER
from .relief import without_hidden
from .seed import Seed
from .support import Supported

# Judgements, unless a source is given.
_HALVINGS = 2  # of a block's side; the middles of pieces lie no closer
_UNDECIDED = 0.7  # of the scatter, which keeps the true error at about twice the stated one or less
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


def conclusion(best: Supported, lean: Lean, seed: Seed) -> Registration:
    """The registration on the feet of the lines, and on the ground that the radar can see."""
    fit, region = best.fit, best.region
    warp, offsets = fit.warp, fit.offsets
    for each in warp.displacements:
        if isinstance(each, Relief):
            region = without_hidden(region, each, fit.job.search.ground, fit.sample.pieces.places)
    covered = region.contains(warp(offsets.position))
    if not covered.any():
        return Unregistered("failed", "the pose holds in no part of the image", (seed.pose,))
    offsets = offsets if covered.all() else offsets[covered]
    accuracy = CrossValidation.of(offsets, warp.smooth, fit.stiffness).error(_HALVINGS)
    accuracy = accuracy.plus((_undecided(fit) + lean.variance) * warp.scale**2)
    noise = max(fit.locations.scatter * fit.sample.cell, _LEAST_NOISE) * warp.scale
    return concluded(lean.on_feet(warp), fit.stiffness, region, accuracy, seed.evidence, noise)


def _undecided(fit: PixelFit) -> float:
    """The mean square error, in pixels, that is put down to bends shorter than a field.

    Those cannot be told from the map's own errors, so the lines' scatter counts in part.
    """
    cell, scatter, hedge = fit.sample.cell, fit.locations.scatter, fit.job.hedge
    if not hedge.lean:
        scatter = max(scatter, fit.sample.local_scatter(fit.expected))
    usual = max(LEAST_SCATTER, hedge.spread / cell)
    return 2 * max(scatter**2 - usual**2, 0) * (_UNDECIDED * cell) ** 2
