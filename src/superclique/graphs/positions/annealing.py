"""Starts for shapes whose noise is as large as their spacing: overlays that are sharpened from a blur.

Many overlays are annealed side by side, each much as Chui and Rangarajan anneal one.
"""

from dataclasses import dataclass, replace
from math import pi
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...arrays import Floats, Ints
from ..scores import Scores
from .drift import MIRRORED, Drift
from .motion import USUAL_BEND, Family, spread_sample
from .scene import GraphScene

# Annealing sees at most this many nodes of the small graph, and that many of the large.
_SMALL, _LARGE = 128, 320
# The blur falls from this share of the radius to that share of the spacing, in so many steps. These and the
# rest were chosen on Chui and Rangarajan's character and on the Stanford bunny.
_HOT, _COOL, _STEPS = 0.45, 0.6, 30
# Overlays in every pose only turn for this many steps. The best of them then bend, by so many modes.
_TURNING, _BENDING, _SOFTEST = 8, 12, 20
_TURNS_IN_THE_PLANE, _SCALINGS = 12, 5
# The share of the small graph that is taken to have a partner, unless the overlay is upright and whole.
_PARTNERED = 0.97
# Graphs are not annealed as they lie if that puts them this many radii apart.
_APART = 3.0
# A flat set is whitened as if it were this many radii thick.
_THINNEST = 0.05


class _Overlays(NamedTuple):
    """For each: the nodes' `places`, the `mass` and `mean` of their partners, and how `free` targets are."""

    places: Floats
    handed: Floats
    mass: Floats
    mean: Floats
    free: Floats
    evidence: Floats

    def best(self, count: int) -> "_Overlays":
        order = np.argsort(-self.evidence, kind="stable")[:count]
        return _Overlays._make(field[order] for field in self)


@dataclass(frozen=True)
class _Annealer:
    """`family` moves the `small` nodes onto `targets`. `table` has their log odds but for distance."""

    scene: GraphScene
    scores: Scores
    small: Ints
    family: Family
    targets: Floats
    table: Floats
    blurs: Floats

    @classmethod
    def of(cls, scene: GraphScene, partnered: float) -> "_Annealer":
        (n_small, n_large), scores = scene.scores.sizes, scene.scores.widened(np.inf)
        scores = scores if scores.matched_is_given else replace(scores, matched=partnered * n_small)
        # Both are thinned alike, so that partnered nodes weigh the same.
        small = spread_sample(scene.small, _SMALL)
        large = spread_sample(scene.large, min(_LARGE, len(small) * n_large // n_small))
        thinning = n_large / len(large)
        table = np.full(
            (len(small), len(large)), scores.log_odds + np.log(thinning) - scene.log_density.mean()
        )
        if thinning == 1:
            table += scores.table(small, large)
        family = replace(scene.family, columns=scene.family.columns[small, : 1 + scene.dimensions + _SOFTEST])
        cool = min(_COOL * scene.spacing * thinning ** (1 / scene.dimensions), _HOT)
        blurs = np.geomspace(_HOT, cool, _STEPS)
        return cls(scene, scores, small, family, scene.large[large], table.astype(np.float32), blurs)

    def starts(self, poses: Floats, turning: int, count: int) -> list[Drift]:
        """Up to `count` starts that differ, the best first."""
        places, handed = self._plain @ poses, np.sign(np.linalg.det(poses[:, 1:]))
        free = np.ones((len(poses), 1, len(self.targets)), np.float32)
        overlays = _Overlays(places, handed, places[..., 0], places, free, handed)
        for step, blur in enumerate(self.blurs):
            overlays = self._moved(
                overlays.best(_BENDING) if step == _TURNING else overlays, blur, step >= turning
            )
        overlays, kept = overlays.best(_BENDING), [0]
        for rank, each in enumerate(overlays.places):
            if np.square(each - overlays.places[kept]).sum(axis=-1).mean(axis=-1).min() > self.blurs[-1] ** 2:
                kept.append(rank)
        return [self._start(overlays.mean[rank], overlays.mass[rank]) for rank in kept[:count]]

    @property
    def _plain(self) -> Floats:
        return self.family.columns[:, : 1 + self.scene.dimensions]

    def _moved(self, overlays: _Overlays, blur: float, bending: bool) -> _Overlays:
        belief, free, evidence = self._soft_pairs(overlays.places, overlays.free, blur)
        mass = belief.sum(axis=-1) + 1e-12
        mean = belief @ self.targets / mass[..., None]
        places = self._plain @ self.family.pose(mean, mass, overlays.handed)
        evidence -= MIRRORED * (overlays.handed < 0)
        if bending:
            spread = self.family.modes.spreads(self.family.kind, [USUAL_BEND])[0]
            columns = self.family.columns * spread[: self.family.columns.shape[1]]
            weighted = (columns * mass[..., None] / blur**2).swapaxes(1, 2)
            white = np.linalg.solve(weighted @ columns + np.eye(columns.shape[1]), weighted @ (mean - places))
            places, evidence = places + columns @ white, evidence - np.square(white).sum(axis=(1, 2)) / 2
        elif self.family.kind != "rigid":
            # A blur draws the partners' means inwards, so the scale comes from the partners themselves.
            (centre, own), (_, wanted) = _spread(places, mass), _spread(self.targets, belief.sum(axis=-2))
            places = centre + (places - centre) * wanted / own
        return _Overlays(places, overlays.handed, mass, mean, free, evidence)

    def _soft_pairs(self, places: Floats, free: Floats, blur: float) -> tuple[Floats, Floats, Floats]:
        """For each overlay: beliefs by Sinkhorn's scaling, how free each target is, and the log evidence."""
        first, second = ((each / blur).astype(np.float32) for each in (places, self.targets))
        log_peak = np.float32(-self.scene.dimensions * np.log(2 * pi * blur**2) / 2)
        score = first @ second.T - np.square(first).sum(axis=-1, keepdims=True) / 2
        score += self.table - np.square(second).sum(axis=1) / 2 + log_peak
        weight = np.exp(np.clip(score, -30, 30, out=score), out=score)
        for _ in range(_SCALINGS):
            alone = 1 / (1 + weight @ free.swapaxes(1, 2))
            free = 1 / (1 + alone.swapaxes(1, 2) @ weight)
        weight *= alone
        weight *= free
        parts = np.log(alone), np.log(free), weight
        return weight, free, -np.sum([part.sum(axis=(1, 2)) for part in parts], axis=0)

    def _start(self, mean: Floats, mass: Floats) -> Drift:
        target, weight = np.zeros_like(self.scene.small), np.zeros(len(self.scene.small))
        target[self.small], weight[self.small] = mean, mass
        return Drift.through(self.scene, target, weight, self.blurs[-1], self.scores)


def annealed(scene: GraphScene, count: int) -> list[Drift]:
    """The best `count` upright overlays, which may bend from the first, and as many in any pose."""
    poses, lying, kind = _poses(scene), scene.family.lying, scene.family.kind
    upright = [poses[0], lying] if np.abs(lying).max() < _APART else [poses[0]]
    starts, partial = (
        _Annealer.of(scene, 1.0).starts(np.array(upright), 0, count),
        _Annealer.of(scene, _PARTNERED),
    )
    starts += partial.starts(poses, _TURNING, count)
    return starts + partial.starts(_stretched(scene, poses), 0, count) if kind == "affine" else starts


def _stretched(scene: GraphScene, poses: Floats) -> Floats:
    """The poses between the whitened sets, so that each gives the small one the large one's covariance."""

    def root(points: Floats) -> Floats:
        values, axes = np.linalg.eigh(points.T @ points / len(points))
        return axes * np.sqrt(values + _THINNEST**2) @ axes.T

    return np.concatenate(
        [poses[:, :1], np.linalg.inv(root(scene.small)) @ poses[:, 1:] @ root(scene.large)], axis=1
    )


def _poses(scene: GraphScene) -> Floats:
    """With the same centre and radius: upright, and then turned and mirrored every way."""
    size = scene.dimensions
    angles = np.linspace(0, 2 * pi, _TURNS_IN_THE_PLANE, endpoint=False)
    turns = Rotation.from_rotvec(np.outer(angles, [0, 0, 1])) if size == 2 else Rotation.create_group("I")
    linear = turns.as_matrix()[:, :size, :size]
    if scene.given.mirror:
        linear = np.concatenate([linear, linear * np.append(-1, np.ones(size - 1))])
    return np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)


def _spread(points: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """For each overlay, the points' weighted centre and radius."""
    share = (weight / (weight.sum(axis=1, keepdims=True) + 1e-30))[..., None]
    centre = (share * points).sum(axis=1, keepdims=True)
    return centre, np.sqrt((share * (points - centre) ** 2).sum(axis=(1, 2), keepdims=True)) + 1e-15
