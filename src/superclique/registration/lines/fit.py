"""A warp and the runs of the data's segments under it: what the lines give to `refinement.refine`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...arrays import Floats, Ints, dot, totals
from ...pose.fit import Stiffness, degrees_of_freedom, fit_warp
from ...pose.offsets import Offsets
from ...pose.stiffness import choose_stiffness
from ...pose.warp import Warp
from ...segments.chance import true_count
from ...segments.geometry import middles, thinned
from ..refinement import refine, stepped
from ..types import Search
from .noise import Noise
from .odds import Overlay, overlay_of, shared_out
from .scene import SegmentSets

# All are judgements, made on simulated and surveyed fields.
FIELDS_IN_A_BEND = 3.5  # the length of the bends that are allowed before any have been seen
_MANY_SEGMENTS, _THINNEST = 1_000_000, 3  # of more, the first steps take a part, but one in three at least
_PLACES = 1000  # at which the warp's movement is watched
_CORE = 0.6  # of the gate: where true runs lie
_SHARPER = 0.25  # of the noise, from which it is also learnt afresh
_FEWEST_TO_BEND = 25  # true runs
# Bends overfit if they take this share of the true ends' degrees of freedom, and leave fewer than so many.
# Steep ground needs that share. Chosen with `benchmarks/accuracy.py` and on steep scenes of 600 lines.
_OVERFITTED, _ENOUGH_LEFT = 0.4, 100
_MOST_DOUBT = 0.6  # of the information, which bounds the length of a step


@dataclass(frozen=True, eq=False)
class LineFit:
    """`residual` is what the warp leaves of each row of the overlay's offsets. A fit `learns` its noise."""

    scene: SegmentSets
    warp: Warp
    stiffness: Stiffness
    noise: Noise
    overlay: Overlay
    residual: Floats
    learns: bool

    @classmethod
    def at(
        cls, scene: SegmentSets, overlay: Overlay, stiffness: Stiffness, noise: Noise, learns: bool = True
    ) -> Self:
        """The fit of the warp under which the runs were found."""
        return cls(scene, overlay.warp, stiffness, noise, overlay, overlay.runs.pieces.offset.ravel(), learns)

    @property
    def scatter(self) -> float:
        return self.noise.offset

    @cached_property
    def across(self) -> Floats:
        return self.overlay.at_ends(self.residual)

    @cached_property
    def ratios(self) -> Floats:
        return self.overlay.ratios(self.across, self.noise)

    @property
    def rivals(self) -> Ints:
        """A number for each run; of those with the same, at most one is true."""
        return self.overlay.runs.data

    @cached_property
    def probability(self) -> Floats:
        return shared_out(true_count(self.ratios) * self.ratios, self.rivals)

    @cached_property
    def offsets(self) -> Offsets:
        """What the runs ask of the warp, as a Newton step.

        Doubtful runs are believed because they lie near the present warp, so they hold it back and flatter
        it. The share of the information that this doubt takes away is Louis's correction to EM.
        """
        trust, pull = self.noise.trust(self.across), self.across.sum(axis=1) / (2 * self.noise.offset)
        information = self.probability * trust
        doubt = (information * (1 - self.probability) * trust * pull**2).sum() / max(information.sum(), 1e-9)
        known = 1 - min(doubt, _MOST_DOUBT)
        offsets = self.overlay.offsets(known * information / self.noise.offset**2)
        target = (1 / known - 1) * self.residual
        target += offsets.target
        return replace(offsets, target=target)

    @property
    def evidence(self) -> float:
        """The log likelihood against chance. It compares fits, but is no verdict."""
        ratios = totals(self.overlay.runs.model, self.ratios)
        count = true_count(ratios[ratios > 0])
        return float(np.log1p(count * ratios).sum() - count)

    @property
    def _is_overfitted(self) -> bool:
        """Whether the bends follow so much of the noise that its estimate is far too low."""
        freedom = degrees_of_freedom(self.warp, self.stiffness, self.offsets.weight.sum())
        ends = 2 * float(self.probability.sum())
        return freedom > max(_OVERFITTED * ends, ends - _ENOUGH_LEFT)

    def under(self, warp: Warp) -> Self:
        moved = replace(self, warp=warp, residual=self.overlay.residuals(warp))
        return moved.with_learned_noise() if self.learns else moved

    def remeasured(self) -> Self:
        """Look for runs again if some may have been missed."""
        overlay, places = self.overlay, middles(thinned(self.scene.data, _PLACES))
        moved = np.quantile(np.abs(self.warp(places) - overlay.warp(places)), 0.99)
        if len(overlay.segments) < len(self.scene.data) or moved > overlay.gate - _CORE * self.noise.gate:
            return self._measured(self.noise)
        if not self.learns or self._is_overfitted:
            return self
        # Lines that lie beside the true ones can hold the noise at a wide optimum, far from the best.
        sharper = replace(self, noise=self.noise.scaled(_SHARPER)).with_learned_noise()
        return self._measured(sharper.noise) if sharper.evidence > self.evidence + 1 else self

    def with_chosen_stiffness(self) -> Self:
        chosen = replace(self, stiffness=choose_stiffness(self.offsets, self.warp))
        if not (self.learns and self._is_overfitted):
            return chosen
        # The runs that stiffer bends no longer follow are still true.
        across = self.overlay.across(fit_warp(self.offsets, self.warp, chosen.stiffness))
        ends = np.sqrt(dot(self.probability, np.square(across).mean(axis=1)) / (self.probability.sum() + 1))
        return replace(chosen, noise=self.noise.at_least(Noise.of_ends(float(ends))))

    def with_learned_noise(self) -> Self:
        chance, grain, shown = self.overlay.chance, self.scene.grain, 1.0
        if self.noise.is_rough(grain):
            shown = self.noise.tilt_shortfall(chance.runs.across, chance.likeness(self.noise))
        return replace(self, noise=self.noise.learned(self.across, self.probability, grain, shown))

    def _measured(self, noise: Noise) -> Self:
        overlay = overlay_of(self.scene, self.warp, noise.gate)
        return self.at(self.scene, overlay, self.stiffness, noise, self.learns) if len(overlay.runs) else self


def fit_lines(scene: SegmentSets, start: Warp, noise: Noise, search: Search) -> LineFit:
    """Refine `start`, about which the lines lie within `noise`. The first steps allow generous bends."""
    some = replace(scene, data=thinned(scene.data, max(_MANY_SEGMENTS, -(-len(scene.data) // _THINNEST))))
    rigid = Stiffness("affine" if search.turns else "shift")
    fit = LineFit.at(scene, overlay_of(some, start, noise.gate), rigid, noise, learns=not search.noise)
    fit = replace(fit, stiffness=search.stiffness_under(start) or _generous(scene, fit))
    if search.noise:
        fit = replace(stepped(fit), noise=Noise.of_ends(search.noise))
    return refine(fit, choose=search.stiffness is None)


def _generous(scene: SegmentSets, fit: LineFit) -> Stiffness:
    """A prior that lets the warp take up all of the present offsets, in bends no longer than its own."""
    if fit.probability.sum() < _FEWEST_TO_BEND:
        return Stiffness("similarity") if fit.stiffness.pose == "affine" else fit.stiffness
    if fit.noise.is_rough(scene.grain) and not fit.warp.spline:
        return fit.stiffness  # every line has some partner there, and would confirm any bend
    own = Stiffness.like(fit.warp, fit.noise.offset)
    length = own.length if fit.warp.spline else FIELDS_IN_A_BEND * scene.spacing / fit.warp.scale
    pose = own.pose if own.pose == "quadratic" else fit.stiffness.pose
    return Stiffness(pose, own.amplitude or fit.noise.offset, float(length))
