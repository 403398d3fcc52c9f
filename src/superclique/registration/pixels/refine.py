"""Going back to the pixels: measure each map line's offset in the image itself, and refit the warp."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...pose.blocks import Blocks
from ...pose.fit import Stiffness, fit_displacements, fit_warp
from ...pose.offsets import Offsets
from ...pose.stiffness import choose_stiffness
from ...pose.variogram import shared_by_lines
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from .job import Job
from .location import LEAST_SCATTER, Sightings, sight
from .look import Look, best_look, left_normals

_MOST_LOOKS, _MOST_STEPS = 5, 6
# Root mean square movements, in cells.
_SETTLED = 0.04  # of a last step
_STALE = 0.4  # from where the profiles were sampled, past which the appearance is learnt again
_FIRST_BLURS = 0.9, 0.6, 0.35
_SHARPER = 1.5  # when the scatter has fallen by this factor, finer bends may show
_STEEP = 0.05  # the root mean square gradient of the displacement
_STRAIN_PLACES = 1000
_NARROWER_BLOCK, _WIDER_BLOCK, _TALL_BLOCK = 0.5, 1.8, 2.5
_HINT, _GENTLE = (
    3.0,
    1.0,
)  # standard errors of misfit, and cells of bend, under which other dates' stiffness serves
_FEWEST_ACROSS = 4  # blocks
_SURE, _MUCH_SHARED = 3.5, 0.25  # standard errors, and a share of the lines' scatter


@dataclass(frozen=True, eq=False)
class Refined:
    """A warp fitted to the pixels, and the last look at them. `offsets` are those of its smooth part."""

    warp: Warp
    stiffness: Stiffness
    offsets: Offsets
    look: Look
    sightings: Sightings
    expected: Floats  # where `warp` puts each piece across its profile

    @cached_property
    def strain(self) -> float:
        return self.warp.strain(middles(thinned(self.look.placed, _STRAIN_PLACES)))

    @property
    def steep(self) -> bool:
        """Whether the warp bends so sharply that parts of it may have locked on the wrong lines."""
        return self.strain > _STEEP

    @property
    def doubtful(self) -> bool:
        """Whether even the ground that seems to fit may lie better elsewhere."""
        return self.steep or self.sightings.rough


def refine(job: Job, warp: Warp, cell: int) -> Refined | None:
    """Refine a warp that is right to two cells of `cell` pixels. None if hardly any piece lies on valid ones.

    The image is read once for each look, and the warp is iterated on the stored likelihoods.
    """
    refined = None
    for _ in range(_MOST_LOOKS):
        look = best_look(job, warp, cell)
        settled = _settle(job, look, warp) if look else None
        if settled is None:
            break
        refined, warp = settled, settled.warp
        if _rms(refined.expected, refined.sightings.shown) < _STALE:
            break
    return refined


def _settle(job: Job, look: Look, warp: Warp) -> Refined | None:
    """Take Newton steps on the warp until it stops moving.

    A piece's line is `normal . xy = line` on the displaced map, where a cell of its profile is `gain` long.
    """
    middle, across = middles(look.placed), look.cell * look.normals
    normal = left_normals(warp.smooth(look.placed))
    gain = _dot(normal, warp.smooth(middle + across / 2) - warp.smooth(middle - across / 2))
    gain = np.copysign(np.maximum(np.abs(gain), 0.2 * look.cell * warp.scale), gain)  # the warp may fold

    def expect(warp: Warp) -> tuple[Floats, Floats]:
        line = _dot(normal, middles(warp.displaced(look.pieces.ends)))
        return line, (line - _dot(normal, warp.smooth(middle))) / gain

    (line, expected), chosen_at = expect(warp), np.inf
    given, least = job.search.stiffness_under(warp), job.hedge.spread / look.cell if job.hedge else 0.0
    stiffness = given or Stiffness.like(warp, look.cell * warp.scale)
    # A bent warp may be right on the whole and yet a pixel off in places, which only a wide blur draws in.
    for blur in _FIRST_BLURS * (warp.spline is not None) + _MOST_STEPS * (0.0,):
        sightings = sight(look.curves, expected, max(blur, least))
        target, weight = line - gain * sightings.offset, sightings.weight / gain**2
        offsets = Offsets(middle, normal, target, weight, look.pieces.line)[weight > 0]
        if not len(offsets):
            return None
        if given is None and not blur and sightings.scatter < chosen_at / _SHARPER:
            stiffness, chosen_at = _stiffness(job, offsets, warp.smooth, sightings, look), sightings.scatter
        warp, before = fit_displacements(offsets, warp, stiffness), expected
        line, expected = expect(warp)
        if not blur and _rms(expected - before, sightings.shown) < _SETTLED:
            break
    offsets = replace(offsets, target=(line - gain * sightings.offset)[weight > 0])
    return Refined(warp, stiffness, offsets, look, sightings, expected)


def _stiffness(job: Job, offsets: Offsets, warp: Warp, sightings: Sightings, look: Look) -> Stiffness:
    """Choose on held-out blocks, whose size sets the shortest bends that can be found.

    Lines that scatter widely are those of a rough map, whose errors run on along each line and so need larger
    blocks; unless different lines share their misfit, which then is a bend that needs smaller ones.
    """
    side = offsets.block_side()
    if job.usual and job.usual.amplitude:
        left = offsets.residuals(fit_warp(offsets, warp, job.usual))
        shared = shared_by_lines(offsets, left, Blocks.over(*offsets.bounds, side))
        if shared.variance < _HINT * shared.doubt and job.usual.amplitude < _GENTLE * look.cell * warp.scale:
            return job.usual
    if job.hedge:  # each has a height of its own
        return choose_stiffness(offsets, warp, block=_TALL_BLOCK * side)
    if sightings.scatter > LEAST_SCATTER and _bends_unfollowed(offsets, warp, sightings.scatter * look.cell):
        side *= _NARROWER_BLOCK
    elif sightings.rough:
        along = np.sqrt(
            len(look.pieces) / len(np.unique(look.pieces.line))
        )  # pieces, at which a line leaves a block
        wider = side * max(_WIDER_BLOCK, along)
        return choose_stiffness(offsets, warp, block=min(wider, max(offsets.extent / _FEWEST_ACROSS, side)))
    side = min(side, Stiffness.like(warp, 0.0).length)
    return choose_stiffness(offsets, warp, block=side)


def _bends_unfollowed(offsets: Offsets, warp: Warp, scatter: float) -> bool:
    """Whether different lines share much of their `scatter`, in pixels, over less than a block."""
    residual, blocks = offsets.residuals(warp), Blocks.over(*offsets.bounds, offsets.block_side())
    much = _MUCH_SHARED * 2 * (scatter * warp.scale) ** 2
    misfits = (shared_by_lines(offsets, residual, blocks.split(parts)) for parts in (2, 4))
    return any(each.variance > max(_SURE * each.doubt, much) for each in misfits)


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(values**2 @ weights / max(weights.sum(), 1e-12)))


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
