"""Where a drift may start: as the graphs lie, from annealed overlays, or from like figures of nodes."""

from dataclasses import replace
from itertools import combinations
from math import pi

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ...arrays import Floats, Ints
from .drift import MIRRORED, Drift, Scene, from_pairs
from .motion import USUAL_BEND, similarity, spread_sample

# The noises, in spacings, and the shares of partnered nodes with which graphs may be found to overlie.
_NOISES, _SHARES = np.geomspace(0.01, 0.5, 6), np.array([0.1, 0.3, 0.8])
_SAMPLE = 128
# The mean step along a noisy outline, in distances to the nearest node.
_SLIDE = 1.4
# Annealing sees this many nodes of the small graph, and that many of the large.
_ANNEALED = 128, 320
# The blur falls from this share of the radius to that share of the spacing, in so many steps.
_HOT, _COOL, _STEPS = 0.45, 0.6, 30
# Overlays only turn for this many steps, and the best of them then bend, by so many modes.
_TURNING, _BENDING, _SOFTEST = 8, 12, 20
_TURNS_IN_THE_PLANE, _SCALINGS = 12, 5
# While annealing, this share of the small graph is expected to have a partner.
_PARTNERED = 0.97
# Figures are made of a node and three of its nearest: five in the small graph, and six in the large.
_NEAREST = 5, 6
# A figure is tested on this many nodes around it, which it places to this share of their distance.
_WITNESSES, _SLACK = 24, 0.08


def overlie(scene: Scene) -> tuple[float, float]:
    """The log likelihood ratio of a sample of nodes that the graphs share a frame, and the noise."""
    places = scene.frames[1].inside(scene.frames[0].outside(scene.small[spread_sample(scene.small, _SAMPLE)]))
    if np.linalg.norm(places, axis=1).min() > np.linalg.norm(scene.large, axis=1).max():
        return -np.inf, 1.0
    gap, near = scene.tree.query(places)
    variance, size = (_NOISES[:, None] * scene.spacing) ** 2, scene.dimensions
    ratio = np.exp(-(gap**2) / variance / 2 - scene.log_density_at(scene.large[near])) / (
        2 * pi * variance
    ) ** (size / 2)
    evidence = np.log(1 + _SHARES[:, None, None] * (ratio / len(scene.large) - 1)).sum(axis=-1).max(axis=0)
    return float(evidence.max()), float(_NOISES[evidence.argmax()] * scene.spacing)


def as_they_lie(scene: Scene, noise: float) -> Drift:
    places = scene.frames[1].inside(scene.frames[0].outside(scene.small))
    return Drift.through(scene, places, np.ones(len(places)), noise, scene.scores.widened(2))


def shaken(drift: Drift, way: int) -> Drift:
    """A drift's end, turned by a spacing either `way` in the plane, or for 0 unbent and blurred."""
    scene, places = drift.scene, drift.motion.places
    weight, noise = np.ones(len(places)), max(drift.noise, scene.spacing / 2)
    if not way:
        target = scene.family.columns[:, : 1 + scene.dimensions] @ scene.family.pose(
            places, drift.precision, drift.handed
        )
        return Drift.through(scene, target, weight, 2 * noise, drift.scores)
    angle, centre = way * _SLIDE * scene.spacing, places.mean(axis=0)
    target = (places - centre) @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + centre
    return Drift.through(scene, target, weight, noise, drift.scores)


def annealed(scene: Scene, count: int) -> list[Drift]:
    """The best of many overlays, each sharpened from a blur, as Chui and Rangarajan anneal one."""
    family, size = scene.family, scene.dimensions
    small, large = (spread_sample(*each) for each in zip((scene.small, scene.large), _ANNEALED, strict=True))
    # Both are thinned alike, so that partnered nodes weigh the same.
    large = spread_sample(scene.large, min(len(large), len(small) * len(scene.large) // len(scene.small)))
    family = replace(family, columns=family.columns[small, : 1 + size + _SOFTEST])
    columns, targets, whole = family.columns, scene.large[large], len(large) == len(scene.large)
    scores = (
        replace(scene.scores.widened(np.inf), matched=_PARTNERED * len(scene.small))
        if not scene.scores.matched_is_given
        else scene.scores.widened(np.inf)
    )
    table = scores.table(small, large) * whole + scores.log_odds + np.log(len(scene.large) / len(large))
    table = (table - scene.log_density.mean()).astype(np.float32)
    spread = np.sqrt(family.modes.variances(family.kind, USUAL_BEND))[: columns.shape[1]]

    poses = _poses(scene)
    places, handed = columns[:, : 1 + size] @ poses, np.sign(np.linalg.det(poses[:, 1:]))
    free: Floats = np.ones((len(poses), 1, len(large)), np.float32)
    cool = min(_COOL * scene.spacing * (len(scene.large) / len(large)) ** (1 / size), _HOT)
    for step, blur in enumerate(np.geomspace(_HOT, cool, _STEPS)):
        belief, free, fit = _soft_pairs(places, targets, table, blur, free)
        mass = belief.sum(axis=-1) + 1e-12
        mean = belief @ targets / mass[..., None]
        pose = family.pose(mean, mass, handed)
        places, cost = columns[:, : 1 + size] @ pose, MIRRORED * (handed < 0)
        if step < _TURNING:
            if family.kind != "rigid":
                places = _rescaled(places, mass, targets, belief.sum(axis=-2))
        else:
            scaled, weight = columns * spread, mass[..., None] / blur**2
            weighted = (scaled * weight).swapaxes(1, 2)
            white = np.linalg.solve(weighted @ scaled + np.eye(len(spread)), weighted @ (mean - places))
            places, cost = places + scaled @ white, cost + np.square(white).sum(axis=(1, 2)) / 2
        if step in (_TURNING - 1, _STEPS - 1):
            # Most graphs are about upright, so the first two overlays always stay.
            order = np.argsort(
                cost - fit - 1e9 * (np.arange(len(fit)) < 2) * (step < _TURNING), kind="stable"
            )
            kept = order[:_BENDING]
            places, handed, free, mass, mean = (each[kept] for each in (places, handed, free, mass, mean))
    starts: list[Drift] = []
    for rank in _distinct(places, cool)[:count]:
        target, weight = np.zeros_like(scene.small), np.zeros(len(scene.small))
        target[small], weight[small] = mean[rank], mass[rank]
        starts.append(Drift.through(scene, target, weight, cool, scores))
    return starts


def _poses(scene: Scene) -> Floats:
    """Upright with the same centre and radius; as the graphs lie; and then turned and mirrored every way."""
    if scene.dimensions == 2:
        turns = Rotation.from_rotvec(
            np.outer(np.arange(_TURNS_IN_THE_PLANE), [0, 0, 2 * pi / _TURNS_IN_THE_PLANE])
        )
    else:
        turns = Rotation.create_group("I")
    linear = turns.as_matrix()[:, : scene.dimensions, : scene.dimensions]
    if scene.given.mirror:
        linear = np.concatenate([linear, linear * np.append(-1, np.ones(scene.dimensions - 1))])
    poses = np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)
    return np.insert(
        poses, 1, scene.family.lying if np.abs(scene.family.lying).max() < 3 else poses[0], axis=0
    )


def _soft_pairs(
    places: Floats, targets: Floats, table: Floats, blur: float, free: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each overlay: beliefs by Sinkhorn's scaling, how `free` each target is, and the log evidence."""
    first, second = (np.float32(1 / blur) * each.astype(np.float32) for each in (places, targets))
    score = first @ second.T - np.square(first).sum(axis=-1, keepdims=True) / 2
    score += (
        table
        - np.square(second).sum(axis=1) / 2
        - np.float32(places.shape[-1] * np.log(2 * pi * blur**2) / 2)
    )
    weight = np.exp(np.clip(score, -30, 30, out=score), out=score)
    for _ in range(_SCALINGS):
        alone = 1 / (1 + weight @ free.swapaxes(1, 2))
        free = 1 / (1 + alone.swapaxes(1, 2) @ weight)
    weight *= alone
    weight *= free
    return (
        weight,
        free,
        -np.log(alone).sum(axis=(1, 2)) - np.log(free).sum(axis=(1, 2)) - weight.sum(axis=(1, 2)),
    )


def _rescaled(places: Floats, mass: Floats, targets: Floats, taken: Floats) -> Floats:
    """With the spread of the targets that are taken. A blur draws their means inwards, and the places too."""

    def moments(points: Floats, weight: Floats) -> tuple[Floats, Floats]:
        share = (weight / (weight.sum(axis=1, keepdims=True) + 1e-30))[..., None]
        centre = (share * points).sum(axis=1, keepdims=True)
        return centre, (share * (points - centre) ** 2).sum(axis=(1, 2), keepdims=True) + 1e-30

    (centre, own), (_, wanted) = moments(places, mass), moments(targets, taken)
    return centre + (places - centre) * np.sqrt(wanted / own)


def _distinct(places: Floats, gap: float) -> list[int]:
    kept: list[int] = []
    for rank, each in enumerate(places):
        if all(np.square(each - places[other]).sum(axis=1).mean() > gap**2 for other in kept):
            kept.append(rank)
    return kept


def from_figures(scene: Scene, count: int) -> list[Drift]:
    """Starts from figures of four near nodes that are alike in both graphs, surroundings and all."""
    if len(scene.small) <= _NEAREST[1]:
        return []
    own, size = KDTree(scene.small), scene.dimensions
    centres = spread_sample(scene.small, _SAMPLE + len(scene.large) // 50)
    small, large = (
        _figures(own, centres, _NEAREST[0]),
        _figures(scene.tree, np.arange(len(scene.large)), _NEAREST[1]),
    )
    alike = KDTree(_shapes(scene.large, large), balanced_tree=False).query(_shapes(scene.small, small), 2)[1]
    small, large = np.repeat(small, 2, axis=0), large[alike.ravel()]
    poses = similarity(
        scene.small[small],
        scene.large[large],
        np.ones(small.shape),
        None if scene.given.mirror else np.ones(1),
    )

    apart, around = own.query(scene.small[small[:, 0]], min(_WITNESSES, len(scene.small)))
    gap, near = scene.tree.query(scene.small[around] @ poses[:, 1:] + poses[:, :1])
    variance = (
        _SLACK * np.linalg.norm(poses[:, 1], axis=1, keepdims=True) * np.hypot(apart, apart[:, 3:4])
    ) ** 2 + 1e-30
    ratio = (
        -(gap**2 / variance + size * np.log(2 * pi * variance)) / 2
        - scene.log_density[near]
        - np.log(len(scene.large))
    )
    ratio += np.minimum(scene.scores.widened(4)(around.ravel(), near.ravel()), 5).reshape(near.shape)
    witness = (around[:, :, None] != small[:, None]).all(axis=-1)
    best = np.argsort(-(np.logaddexp(ratio, 0) - np.log(2)).sum(axis=1, where=witness))[:count]
    return [
        from_pairs(scene, around[k, held], near[k, held], np.ones(held.sum()))
        for k in best
        if (held := ratio[k] > 0).sum() > size + 1
    ]


def _figures(tree: KDTree, centres: Ints, nearest: int) -> Ints:
    near = tree.query(tree.data[centres], nearest + 1)[1]
    return near[:, [(0, *three) for three in combinations(range(1, nearest + 1), 3)]].reshape(-1, 4)


def _shapes(points: Floats, figures: Ints) -> Floats:
    """The six distances in each figure, over their sum: the same under any similarity or mirror."""
    sides = np.column_stack(
        [
            np.linalg.norm(points[figures[:, a]] - points[figures[:, b]], axis=1)
            for a, b in combinations(range(4), 2)
        ]
    )
    return sides / (sides.sum(axis=1, keepdims=True) + 1e-300)
