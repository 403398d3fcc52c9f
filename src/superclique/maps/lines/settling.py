"""From a rough start to a warp that fits: weigh the runs, move, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp, log_prior
from ...pose.holdout import choose_stiffness
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import middles, thinned
from ..registration import Search
from .odds import Noise, Overlay, overlay_of, shared_out, true_count
from .scene import Scene

_MOST_ROUNDS = 10
_PLACES = 1000
_MOST_CHOICES = 3
_SHORTER = 0.85
_SETTLED = 0.88  # the noise has stopped falling when it keeps this share
_FIELDS_IN_A_BEND = 3.5
_FEWEST_TO_BEND = 40  # true runs


@dataclass(frozen=True, eq=False)
class Fit:
    """A warp, and its runs with their ratios (see `Overlay.ratios`) and probabilities."""

    warp: Warp
    stiffness: Stiffness
    noise: Noise
    overlay: Overlay
    across: Floats
    ratios: Floats
    probability: Floats

    @property
    def offsets(self) -> Offsets:
        return self.overlay.offsets(self.probability * self.noise.trust(self.across) / self.noise.offset**2)

    @property
    def evidence(self) -> float:
        """The log likelihood against chance, less what the bends cost: for comparing fits, not for a verdict."""
        ratios = np.bincount(self.overlay.runs.model, self.ratios)
        count = true_count(ratios[ratios > 0])
        # The prior of the bends is paid twice: once for their size, and about as much for their precision.
        return float(np.log1p(count * ratios).sum() - count + 2 * log_prior(self.warp, self.stiffness))


def weighed(overlay: Overlay, warp: Warp, stiffness: Stiffness, noise: Noise, across: Floats) -> Fit:
    ratios = overlay.ratios(across, noise)
    probability = shared_out(true_count(ratios, steps=4) * ratios, overlay.runs.data)
    return Fit(warp, stiffness, noise, overlay, across, ratios, probability)


def settle(scene: Scene, start: Warp, noise: Noise, search: Search) -> Fit:
    """Fit under a generous prior, and then under the prior that held-out runs choose.

    If that one allows shorter bends, parts of the scene may have been out of reach, so start over with it.
    """
    fit = _look(scene, start, Stiffness("affine" if search.turns else "shift"), noise)
    fit = _converged(scene, replace(fit, stiffness=search.stiffness or _generous(scene, fit)), search)
    for _ in range(0 if search.stiffness else _MOST_CHOICES):
        tried, fit = fit.stiffness, replace(fit, stiffness=choose_stiffness(fit.offsets, fit.warp))
        if fit.stiffness.length > _SHORTER * tried.length or fit.stiffness.amplitude < fit.noise.gate:
            break
        fit = _converged(scene, _look(scene, fit.warp, fit.stiffness, noise), search)
    return _move(scene, fit, search)


def _converged(scene: Scene, fit: Fit, search: Search) -> Fit:
    """Move until the noise stops falling, and look for runs again whenever some may have been missed."""
    places = middles(thinned(scene.data, _PLACES))
    for _ in range(_MOST_ROUNDS):
        before, fit = fit.noise, _move(scene, fit, search)
        moved = np.quantile(np.abs(fit.warp(places) - fit.overlay.warp(places)), 0.99)
        if moved > fit.overlay.gate - 0.6 * fit.noise.gate:
            fit = _look(scene, fit.warp, fit.stiffness, fit.noise)
        elif fit.noise.offset > _SETTLED * before.offset:
            break
    return fit


def _generous(scene: Scene, fit: Fit) -> Stiffness:
    """A prior that lets the warp take up all of the present offsets, in bends no longer than its own."""
    if fit.probability.sum() < _FEWEST_TO_BEND:
        return Stiffness("similarity") if fit.stiffness.pose == "affine" else fit.stiffness
    amplitude, length = fit.noise.offset, _FIELDS_IN_A_BEND * scene.spacing / fit.warp.scale
    if spline := fit.warp.spline:
        amplitude, length = np.hypot(amplitude, spline.coefficients.std()), min(length, 1.8 * spline.spacing)
    return Stiffness(fit.stiffness.pose, float(amplitude), length)


def _look(scene: Scene, warp: Warp, stiffness: Stiffness, noise: Noise) -> Fit:
    overlay = overlay_of(scene, warp, noise.gate)
    return weighed(overlay, warp, stiffness, noise, overlay.runs.across)


def _move(scene: Scene, fit: Fit, search: Search) -> Fit:
    warp = fit_warp(fit.offsets, fit.warp, fit.stiffness)
    across = fit.overlay.across(warp)
    noise = fit.noise if search.noise else fit.noise.learned(across, fit.probability, scene.grain)
    return weighed(fit.overlay, warp, fit.stiffness, noise, across)
