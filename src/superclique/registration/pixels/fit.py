"""A warp and the profiles under the map: what the pixels give to `refinement.refine`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...arrays import Floats, dot
from ...pose.fit import Stiffness
from ...pose.offsets import Offsets
from ...pose.warp import STEEP, Warp
from ...segments.geometry import left_normals, middles, thinned
from ..refinement import converged, refine, stepped
from .bends import stiffness_for
from .job import ImageJob
from .location import LEAST_SCATTER, SCATTERS, LineLocations, locate_lines
from .sample import ProfileSample, best_sample

# All are judgements, made on simulated hills. Movements are in cells, from where the profiles were sampled.
_STALE = 0.4  # the root mean square movement past which the appearance is learnt again
# Broad lines that scatter, as a town's streets do, hold a warp so weakly that an appearance learnt at its
# start would keep it there.
_STALE_IF_VAGUE = 0.07
# If more than this share moved so far, the ground beyond it is still to come. At 0.002, corners were lost.
_CRAWLING, _FEW = 1.2, 0.0005
_FIRST_BLUR = 0.5  # a bent start may be a cell off in places, which only a wide scatter draws in
_BLOCKS_IN_A_BEND = 2.0  # of the first bends; on faint hedges 1.5 and 3 did worse
_DRAWN_IN = 0.6  # of the scatter: they left less of simulated bends, and more of most real maps' errors
_GENTLE = 1.0  # cells: larger bends of other dates are not taken on trust
_STRAIN_PLACES = 1000  # at which the strain is taken
_FOLDED = 0.2  # of the scale: the least by which a step across a piece is taken to move it


@dataclass(frozen=True, eq=False)
class _Sections:
    """Each profile runs through `middle` in the picture, and along `normal` on the displaced map.

    One of its cells is `gain` long there.
    """

    middle: Floats
    normal: Floats
    gain: Floats

    @classmethod
    def of(cls, sample: ProfileSample, warp: Warp) -> Self:
        middle, across = middles(sample.placed), sample.cell / 2 * left_normals(sample.placed)
        normal, smooth = left_normals(warp.displaced(sample.pieces.ends)), warp.smooth
        gain = _dot(normal, smooth(middle + across) - smooth(middle - across))
        return cls(
            middle, normal, np.copysign(np.maximum(np.abs(gain), _FOLDED * sample.cell * warp.scale), gain)
        )


@dataclass(frozen=True, eq=False)
class PixelFit:
    """A warp, and what a sample of the picture says under it. `offsets` are those of its smooth part."""

    job: ImageJob
    sample: ProfileSample
    sections: _Sections
    warp: Warp
    stiffness: Stiffness
    expected: Floats  # where `warp` puts each piece across its profile, in cells
    locations: LineLocations
    offsets: Offsets

    @classmethod
    def of(
        cls,
        job: ImageJob,
        sample: ProfileSample,
        sections: _Sections,
        warp: Warp,
        stiffness: Stiffness,
        scatters: Floats,
    ) -> Self:
        """Weigh the profiles under whichever of the `scatters` fits best."""
        middle, normal, gain = sections.middle, sections.normal, sections.gain
        line = _dot(
            normal,
            middles(warp.displaced(sample.pieces.ends)) if warp.displacements else sample.pieces.places,
        )
        expected = (line - _dot(normal, warp.smooth(middle))) / gain
        locations = locate_lines(
            sample.curves, expected, np.maximum(scatters, job.hedge.spread / sample.cell)
        )
        target, weight = line - gain * locations.offset, locations.weight / gain**2
        offsets = Offsets(middle, normal, target, weight, sample.pieces.line)[weight > 0]
        return cls(job, sample, sections, warp, stiffness, expected, locations, offsets)

    @property
    def scatter(self) -> float:
        return self.locations.scatter * self.sample.cell * self.warp.scale

    @property
    def strain(self) -> float:
        return self.warp.strain(thinned(self.sections.middle, _STRAIN_PLACES))

    @property
    def steep(self) -> bool:
        """Whether the warp bends so sharply that parts of it may have locked on the wrong lines."""
        return self.strain > STEEP

    @property
    def doubtful(self) -> bool:
        """Whether even the ground that seems to fit may lie better elsewhere."""
        return self.locations.rough or self.steep

    def under(self, warp: Warp) -> Self:
        return self.of(self.job, self.sample, self.sections, warp, self.stiffness, SCATTERS)

    def remeasured(self) -> "PixelFit":
        shown, moved = self.locations.shown, np.abs(self.expected)
        stale = _STALE_IF_VAGUE if self.locations.rough and self.sample.broad else _STALE
        if dot(shown, moved**2) < stale**2 * shown.sum() and (moved > _CRAWLING).mean() < _FEW:
            return self
        return _measured(self.job, self.warp, self.sample.finest) or self

    def with_chosen_stiffness(self) -> Self:
        best = stiffness_for(
            self.job, self.sample, self.locations, self.offsets, self.warp.smooth, self.stiffness
        )
        return self if best == self.stiffness else replace(self, stiffness=best)


def fit_pixels(job: ImageJob, warp: Warp, cell: int) -> PixelFit | None:
    """Refine a warp that is right to two cells of `cell` pixels. None if hardly any piece is observed."""
    # The list hands the first fit over, so that nothing here keeps its sample in memory.
    first = list(filter(None, [_measured(job, warp, cell)]))
    fit = refine(_drawn_in(first.pop()), choose=job.search.stiffness is None) if first else None
    return fit if fit and len(fit.offsets) else None


def _drawn_in(fit: PixelFit) -> PixelFit:
    """The fit under bends as large as its scatter, if they take most of that away, as on no rough map.

    Faint lines say too little under a wide scatter for held-out blocks to ask for those bends.
    """
    if fit.job.search.stiffness or fit.stiffness.amplitude or fit.locations.scatter < 2 * LEAST_SCATTER:
        return fit
    fit = stepped(fit)
    generous = Stiffness(fit.stiffness.pose, fit.scatter, _BLOCKS_IN_A_BEND * fit.offsets.block_side)
    bent = converged(replace(fit, stiffness=generous))
    # Bends that leave it rough have caught the wrong lines, and would hide the hills from the blocks' votes.
    return bent if bent.scatter < _DRAWN_IN * fit.scatter and not bent.locations.rough else fit


def _measured(job: ImageJob, warp: Warp, cell: int) -> PixelFit | None:
    if (sample := best_sample(job, warp, cell)) is None:
        return None
    stiffness, scatters = job.usual, SCATTERS
    if warp.spline:
        stiffness, scatters = Stiffness.like(warp, sample.cell * warp.scale), SCATTERS[SCATTERS > _FIRST_BLUR]
    elif not 0 < stiffness.amplitude < _GENTLE * sample.cell * warp.scale:
        stiffness = Stiffness.like(warp, 0.0)
    stiffness = job.search.stiffness_under(warp) or stiffness
    fit = PixelFit.of(job, sample, _Sections.of(sample, warp), warp, stiffness, scatters)
    return fit if len(fit.offsets) else None


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
