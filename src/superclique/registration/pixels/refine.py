"""Going back to the pixels: measure each map line's offset in the image itself, and refit the warp."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.stiffness import choose_stiffness
from ...pose.warp import Warp
from ...radar.location import Sightings, agreement, sight
from ...segments.geometry import lengths, middles, steps, thinned
from .look import Job, Look, best_look
from .pieces import Pieces

_MOST_LOOKS, _MOST_STEPS = 5, 6
# Root mean square movements, in units of the profiles' scale.
_SETTLED = 0.04  # of a last step
_STALE = 0.2  # from where the profiles were sampled, past which the appearance is learnt again
_FIRST_BLURS = 0.9, 0.6, 0.35
_SHARPER = 1.5  # when the scatter has fallen by this factor, finer bends may show
_STEEP = 0.05  # the root mean square gradient of the displacement
_STRAIN_PLACES = 2500
_WIDER_BLOCK = 1.8


@dataclass(frozen=True, eq=False)
class Refined:
    """A warp fitted to the pixels, the offsets that it was fitted to, and the last look at the image."""

    warp: Warp
    stiffness: Stiffness
    offsets: Offsets
    look: Look
    sightings: Sightings
    expected: Floats  # where `warp` puts each piece across its profile

    @cached_property
    def steep(self) -> bool:
        """Whether the warp bends so sharply that parts of it may have locked on the wrong lines."""
        places, rigid = middles(thinned(self.look.placed, _STRAIN_PLACES)), self.warp.linear
        strain = [self.warp(places + step) - self.warp(places) - rigid @ step for step in np.eye(2)]
        return bool(np.sqrt(np.square(strain).sum() / len(places)) > _STEEP * self.warp.scale)

    @cached_property
    def agreement(self) -> Floats:
        """By how many nats each piece prefers the place that the warp gives it."""
        return agreement(self.look.curves, self.expected, self.sightings.scatter)


def refine(job: Job, warp: Warp) -> Refined | None:
    """Refine a warp that is right to a pixel or two. None if hardly any piece lies on valid pixels.

    The image is read once for each look, and the warp is iterated on the stored likelihoods.
    """
    refined = None
    for _ in range(_MOST_LOOKS):
        look = best_look(job, warp)
        settled = _settle(look, job.pieces, warp, job.stiffness) if look else None
        if settled is None:
            break
        refined, warp = settled, settled.warp
        if _rms(refined.expected, refined.sightings.shown) < _STALE:
            break
    return refined


def _settle(look: Look, pieces: Pieces, warp: Warp, given: Stiffness | None) -> Refined | None:
    """Take Newton steps on the warp until it stops moving.

    A piece's line is `normal . xy = line` on the map, where one unit of its profile's offset is `gain` long.
    """
    normal, middle = _normals(pieces.ends), middles(look.placed)
    line = np.einsum("ij,ij->i", normal, pieces.ends[:, 0])
    gain = np.einsum("ij,ij->i", normal @ warp.linear, _normals(look.placed)) * look.scale

    def expect(warp: Warp) -> Floats:
        return (line - np.einsum("ij,ij->i", normal, warp(middle))) / gain

    expected, stiffness, chosen_at = (
        expect(warp),
        given or Stiffness.like(warp, look.scale * warp.scale),
        np.inf,
    )
    # A bent warp may be right on the whole and yet a pixel off in places, which only a wide blur draws in.
    blurs = _FIRST_BLURS * (warp.spline is not None)
    for blur in blurs + _MOST_STEPS * (0.0,):
        sightings = sight(look.curves, expected, blur)
        target, weight = line - gain * sightings.offset, sightings.weight / gain**2
        offsets = Offsets(middle, normal, target, weight, pieces.segment)[np.flatnonzero(weight)]
        if not len(offsets):
            return None
        if given is None and not blur and sightings.scatter < chosen_at / _SHARPER:
            block = _block_side(offsets, sightings)
            stiffness, chosen_at = choose_stiffness(offsets, warp, block=block), sightings.scatter
        warp = fit_warp(offsets, warp, stiffness)
        expected, before = expect(warp), expected
        if not blur and _rms(expected - before, sightings.shown) < _SETTLED:
            break
    return Refined(warp, stiffness, offsets, look, sightings, expected)


def _block_side(offsets: Offsets, sightings: Sightings) -> float:
    """The side of a block to hold out. The errors of a rough map run on along its lines, so it needs more."""
    return offsets.block_side() * (_WIDER_BLOCK if sightings.rough else 1)


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(values**2 @ weights / max(weights.sum(), 1e-12)))


def _normals(ends: Floats) -> Floats:
    return steps(ends)[:, ::-1] * (-1, 1) / lengths(ends)[:, None]
