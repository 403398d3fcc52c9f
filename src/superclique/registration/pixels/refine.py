"""Going back to the pixels: measure each map line's offset in the image itself, and refit the warp."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_displacements
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from .bends import stiffness_for
from .job import Job
from .location import Sightings, sight
from .look import Look, best_look, left_normals

_MOST_LOOKS, _MOST_STEPS = 5, 6
# Root mean square movements, in cells.
_SETTLED = 0.04  # of a last step
_STALE = 0.4  # from where the profiles were sampled, past which the appearance is learnt again
_CRAWLING, _FEW = 1.2, 0.002  # if more than this share moved so far, the ground beyond it is still to come
_FIRST_BLURS = 0.9, 0.6, 0.35
_SHARPER = 1.5  # when the scatter has fallen by this factor, finer bends may show
_STEEP = 0.05  # the root mean square gradient of the displacement
_STRAIN_PLACES = 1000
_FOLDED = 0.2  # of the scale: the least by which a step across a piece is taken to move it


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
        """Whether even the ground that seems to fit may lie better elsewhere.

        Bends of a cell reach three here and there, which is beyond the profiles.
        """
        return self.steep or self.sightings.rough or self.warp.bend > self.look.cell * self.warp.scale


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
        if (
            _rms(refined.expected, refined.sightings.shown) < _STALE
            and (np.abs(refined.expected) > _CRAWLING).mean() < _FEW
        ):
            break
    return refined


def _settle(job: Job, look: Look, warp: Warp) -> Refined | None:
    """Take Newton steps on the warp until it stops moving.

    A piece's line is `normal . xy = line` on the displaced map, where a cell of its profile is `gain` long.
    """
    middle, across = middles(look.placed), look.cell * look.normals
    normal = left_normals(warp.smooth(look.placed))
    gain = _dot(normal, warp.smooth(middle + across / 2) - warp.smooth(middle - across / 2))
    gain = np.copysign(np.maximum(np.abs(gain), _FOLDED * look.cell * warp.scale), gain)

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
            stiffness, chosen_at = (
                stiffness_for(job, look, sightings, offsets, warp.smooth),
                sightings.scatter,
            )
        warp, before = fit_displacements(offsets, warp, stiffness), expected
        line, expected = expect(warp)
        if not blur and _rms(expected - before, sightings.shown) < _SETTLED:
            break
    offsets = replace(offsets, target=(line - gain * sightings.offset)[weight > 0])
    return Refined(warp, stiffness, offsets, look, sightings, expected)


def _rms(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(values**2 @ weights / max(weights.sum(), 1e-12)))


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
