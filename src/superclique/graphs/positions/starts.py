"""Starts for a drift that need no search: as the graphs lie, by attributes, and from another's end."""

from math import pi

import numpy as np

from ...arrays import Floats
from ...engine.assignment import Candidates, marginals
from .drift import Drift
from .motion import moments, spread_sample
from .scene import GraphScene

# Judgements: grids of the noise, in spacings, and of the share of partnered nodes; and the nodes that are
# tried on them.
FINEST = 0.01
_NOISES, _SHARES = np.geomspace(FINEST, 0.5, 6), np.array([0.1, 0.3, 0.8])
_SAMPLE = 128
# A judgement: the noise, in radii, from which a start by attributes is sharpened.
_VAGUE = 0.15
# Measured: the mean step along a noisy outline, in distances to the nearest node.
_SLIDE = 1.4


def overlie(scene: GraphScene) -> tuple[float, float]:
    """The log likelihood ratio of a sample of nodes that the graphs share a frame, and the noise."""
    places = _lying(scene, scene.small[spread_sample(scene.small, _SAMPLE)])
    if np.linalg.norm(places, axis=1).min() > np.linalg.norm(scene.large, axis=1).max():
        return -np.inf, 1.0
    gap, near = scene.tree.query(places)
    variance, crowding = (_NOISES[:, None] * scene.spacing) ** 2, scene.log_density_at(scene.large[near])
    ratio = np.exp(-(gap**2) / variance / 2 - crowding) / (2 * pi * variance) ** (scene.dimensions / 2)
    evidence = np.log(1 + _SHARES[:, None, None] * (ratio / len(scene.large) - 1)).sum(axis=-1).max(axis=0)
    return float(evidence.max()), float(_NOISES[evidence.argmax()] * scene.spacing)


def as_they_lie(scene: GraphScene, noise: float) -> Drift:
    places = _lying(scene, scene.small)
    return Drift.through(scene, places, np.ones(len(places)), noise, scene.scores.widened(2))


def _lying(scene: GraphScene, points: Floats) -> Floats:
    return scene.frames[1].inside(scene.frames[0].outside(points))


def by_likeness(scene: GraphScene) -> Drift:
    """Each node at the mean place of those that are like it. Wrong ones cancel, and leave the pose."""
    scores = scene.scores.widened(2)
    small, large = np.divmod(scene.alike, scores.sizes[1])
    belief = marginals(Candidates(small, large, scores(small, large) + scores.log_odds, scores.sizes))
    mass, mean, _ = moments(small, scene.large[large], belief, scores.sizes[0])
    pose = scene.family.pose(mean, mass, None if scene.given.mirror else np.ones(()))
    # The means are drawn towards the centre, so the scale is that of the two sets.
    places = scene.small @ pose[1:] / np.linalg.norm(pose[1])
    return Drift.through(scene, places, np.ones(len(places)), _VAGUE, scores)


def shaken(drift: Drift, way: int) -> Drift:
    """A drift's end, turned by a spacing either `way` in the plane, or for 0 unbent and blurred."""
    scene, places = drift.scene, drift.motion.places
    weight, noise = np.ones(len(places)), max(drift.noise, scene.spacing / 2)
    if not way:
        pose = scene.family.pose(places, drift.precision, drift.handed)
        return Drift.through(scene, scene.small @ pose[1:] + pose[0], weight, 2 * noise, drift.scores)
    angle, centre = way * _SLIDE * scene.spacing, places.mean(axis=0)
    target = (places - centre) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + centre
    return Drift.through(scene, target, weight, noise, drift.scores)
