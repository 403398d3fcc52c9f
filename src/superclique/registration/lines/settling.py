"""From a rough start to a warp that fits: weigh the runs, move, and repeat."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, totals
from ...pose.fit import Stiffness, fit_warp
from ...pose.offsets import Offsets
from ...pose.stiffness import choose_stiffness
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..types import Search
from .noise import Noise
from .odds import Overlay, overlay_of, shared_out, true_count
from .scene import Scene

_MOST_ROUNDS = 16
_MANY_SEGMENTS, _THINNEST = 1_000_000, 3
ROOMIER = 1.15
"""Lines that took no part in a fit lie a little further from it."""
_MOST_CHOICES = 3
_PLACES = 1000  # at which the warp's movement is watched
_SHORTER = 0.85
_SHARPER = 0.25
_STILL = 0.15  # a movement, in units of the noise, below which the warp has settled
_STEADY = 0.85  # the noise has stopped falling when it keeps this share
FIELDS_IN_A_BEND = 3.5
"""The length of the bends that are allowed before any have been seen."""
_FEWEST_TO_BEND = 25  # true runs
_MOST_DOUBT = 0.6


@dataclass(frozen=True, eq=False)
class Fit:
    """A warp and its runs. `residual` is what it leaves of each row of the overlay's offsets."""

    warp: Warp
    stiffness: Stiffness
    noise: Noise
    overlay: Overlay
    residual: Floats

    @classmethod
    def at(cls, overlay: Overlay, stiffness: Stiffness, noise: Noise) -> "Fit":
        """The fit of the warp under which the runs were found."""
        return cls(overlay.warp, stiffness, noise, overlay, overlay.runs.pieces.offset.ravel())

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
        return shared_out(true_count(self.ratios, rounds=4) * self.ratios, self.rivals)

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

    def moved(self) -> "Fit":
        """The fit after one step of its warp."""
        warp = fit_warp(self.offsets, self.warp, self.stiffness)
        return replace(self, warp=warp, residual=self.overlay.residuals(warp))

    def with_learned_noise(self, grain: float) -> "Fit":
        chance, shown = self.overlay.chance, 1.0
        if self.noise.is_rough(grain):
            shown = self.noise.tilt_shortfall(chance.runs.across, chance.likeness(self.noise))
        return replace(self, noise=self.noise.learned(self.across, self.probability, grain, shown))


def settle(scene: Scene, start: Warp, noise: Noise, search: Search) -> Fit:
    """Fit under a generous prior, and then under the prior that held-out runs choose.

    If that one allows shorter bends, parts of the scene may have been out of reach, so start over with it.
    """
    # The first rounds look through a wide gate, and only have to come near. Part of a huge scene will do.
    some = replace(scene, data=thinned(scene.data, max(_MANY_SEGMENTS, -(-len(scene.data) // _THINNEST))))
    fit = _look(some, start, Stiffness("affine" if search.turns else "shift"), noise)
    first = search.stiffness_under(start) or _generous(scene, fit)
    fit = _converged(some, replace(fit, stiffness=first), search)
    if len(some.data) < len(scene.data):
        fit = _look(scene, fit.warp, fit.stiffness, fit.noise.scaled(ROOMIER))
    for _ in range(0 if search.stiffness else _MOST_CHOICES):
        tried, fit = fit.stiffness, replace(fit, stiffness=choose_stiffness(fit.offsets, fit.warp))
        if fit.stiffness.length > _SHORTER * tried.length or fit.warp.bend < fit.noise.gate:
            break
        fit = _converged(scene, _look(scene, fit.warp, fit.stiffness, noise), search)
    return _move(scene, fit, search)


def _converged(scene: Scene, fit: Fit, search: Search) -> Fit:
    """Move until the fit settles, and look for runs again whenever some may have been missed."""
    places = middles(thinned(scene.data, _PLACES))
    for _ in range(_MOST_ROUNDS):
        before, fit = fit, _move(scene, fit, search)
        now = fit.warp(places)
        if (
            np.quantile(np.abs(now - fit.overlay.warp(places)), 0.99)
            > fit.overlay.gate - 0.6 * fit.noise.gate
        ):
            fit = _look(scene, fit.warp, fit.stiffness, fit.noise)
        elif (
            fit.noise.offset * fit.noise.tilt > _STEADY**2 * before.noise.offset * before.noise.tilt
            and np.sqrt(np.mean((now - before.warp(places)) ** 2)) < _STILL * fit.noise.offset
        ):
            # Lines that lie beside the true ones can hold the noise at a wide optimum, far from the best.
            sharper = replace(fit, noise=fit.noise.scaled(_SHARPER)).with_learned_noise(scene.grain)
            if search.noise or sharper.evidence < fit.evidence + 1:
                break
            fit = _look(scene, fit.warp, fit.stiffness, sharper.noise)
    return fit


def _generous(scene: Scene, fit: Fit) -> Stiffness:
    """A prior that lets the warp take up all of the present offsets, in bends no longer than its own."""
    if fit.probability.sum() < _FEWEST_TO_BEND:
        return Stiffness("similarity") if fit.stiffness.pose == "affine" else fit.stiffness
    if fit.noise.is_rough(scene.grain) and not fit.warp.spline:
        return (
            fit.stiffness
        )  # every line has some partner there, and would confirm whatever bend it was given
    own = Stiffness.like(fit.warp, fit.noise.offset)
    length = own.length if fit.warp.spline else FIELDS_IN_A_BEND * scene.spacing / fit.warp.scale
    pose = own.pose if own.pose == "quadratic" else fit.stiffness.pose
    return Stiffness(pose, own.amplitude or fit.noise.offset, float(length))


def _look(scene: Scene, warp: Warp, stiffness: Stiffness, noise: Noise) -> Fit:
    return Fit.at(overlay_of(scene, warp, noise.gate), stiffness, noise)


def _move(scene: Scene, fit: Fit, search: Search) -> Fit:
    moved = fit.moved()
    if search.noise:
        return replace(moved, noise=Noise.of_ends(search.noise))
    return moved.with_learned_noise(scene.grain)
