"""From a rough start to a warp that fits: weigh the runs, move, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats
from ...pose.fit import Stiffness, fit_warp
from ...pose.holdout import choose_stiffness
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ..registration import Search
from .odds import Noise, Overlay, overlay_of, shared_out, true_count
from .scene import Scene

_MOST_ROUNDS = 10
_SETTLED = 0.9  # the noise has stopped falling when it keeps this share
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
        """The log likelihood against chance, as fitted: good for comparing fits, too kind for a verdict."""
        count = self.probability.sum()
        return float(np.log1p(count * np.bincount(self.overlay.runs.model, self.ratios)).sum() - count)


def weighed(overlay: Overlay, warp: Warp, stiffness: Stiffness, noise: Noise, across: Floats) -> Fit:
    ratios = overlay.ratios(across, noise)
    probability = shared_out(true_count(ratios, steps=4) * ratios, overlay.runs.data)
    return Fit(warp, stiffness, noise, overlay, across, ratios, probability)


def settle(scene: Scene, start: Warp, noise: Noise, search: Search) -> Fit:
    """Fit under a generous prior until the noise stops falling, then under the prior that the data choose."""
    fit = _look(
        scene, start, Stiffness("affine" if search.any_pose or search.ties is not None else "shift"), noise
    )
    fit = replace(fit, stiffness=search.stiffness or _generous(scene, fit))
    for _ in range(_MOST_ROUNDS):
        before, fit = fit.noise, _move(scene, fit, search)
        if fit.noise.offset > _SETTLED * before.offset:
            break
        if fit.noise.gate < fit.overlay.gate / 2 or before.offset > 0.6 * before.tilt:
            fit = _look(scene, fit.warp, fit.stiffness, fit.noise)
    fit = _look(scene, fit.warp, fit.stiffness, fit.noise)
    fit = replace(fit, stiffness=search.stiffness or choose_stiffness(fit.offsets, fit.warp))
    return _move(scene, fit, search)


def _generous(scene: Scene, fit: Fit) -> Stiffness:
    if fit.probability.sum() < _FEWEST_TO_BEND:
        return replace(fit.stiffness, pose="similarity") if fit.stiffness.pose == "affine" else fit.stiffness
    bends = fit.warp.spline.coefficients.std() if fit.warp.spline else 0.0
    length = _FIELDS_IN_A_BEND * scene.spacing / fit.warp.scale
    return Stiffness(fit.stiffness.pose, float(np.hypot(bends, fit.noise.offset)), length)


def _look(scene: Scene, warp: Warp, stiffness: Stiffness, noise: Noise) -> Fit:
    overlay = overlay_of(scene, warp, noise.gate)
    return weighed(overlay, warp, stiffness, noise, overlay.runs.across)


def _move(scene: Scene, fit: Fit, search: Search) -> Fit:
    warp = fit_warp(fit.offsets, fit.warp, fit.stiffness)
    across = fit.overlay.across(warp)
    noise = fit.noise if search.noise else fit.noise.learned(across, fit.probability, scene.grain)
    return weighed(fit.overlay, warp, fit.stiffness, noise, across)
