"""Starts in any pose and any dimension, from figures of four near nodes that are alike in both graphs."""

from dataclasses import replace
from itertools import combinations
from math import pi

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Floats, Ints
from .drift import Drift, from_pairs
from .motion import similarity, spread_sample
from .scene import GraphScene

# These were chosen on the Stanford bunny and on random points in a cube.
# A figure is a node and three of its nearest: of this many in the small graph, and one more in the large.
_NEAR = 5
# Figures are made round this many small nodes, and one more for that many large ones. Each tries so many.
_CENTRES, _NODES_PER_CENTRE, _TRIES = 128, 50, 2
# A figure is tested on this many nodes around it, which it places to this share of their distance.
_WITNESSES, _SLACK = 24, 0.08
# The most nats that a witness's attributes add, while their noise is only a guess.
_MOST_ALIKE = 5.0
# A figure agrees well if its witnesses give it this many nats each. The best in unrelated random sets had
# less.
_CONVINCING = 0.45
# A start expects at least this share of the usual pairs. In a large set, the prior of one figure's few pairs
# would forbid any more.
_FEWEST = 0.04
# A repeat is sought round this many small nodes and that many large ones.
_PROBES, _PLACES = 24, 2000


def from_figures(scene: GraphScene, count: int) -> list[Drift]:
    """Starts from the `count` figures whose surroundings agree best. In the plane they must agree well."""
    centres = _CENTRES + len(scene.large) // _NODES_PER_CENTRE, len(scene.large)
    return _starts(scene, centres, _NEAR, count, _CONVINCING if scene.dimensions == 2 else -np.inf)


def repeats(scene: GraphScene) -> list[Drift]:
    """A start, if a quick search finds one figure whose surroundings agree well."""
    return _starts(scene, (_PROBES, _PLACES), 3, 1, _CONVINCING)


def _starts(
    scene: GraphScene, centres: tuple[int, int], nearest: int, count: int, least: float
) -> list[Drift]:
    if len(scene.small) <= nearest + 1:
        return []
    own = KDTree(scene.small)
    small = _figures(own, spread_sample(scene.small, centres[0]), nearest)
    large = _figures(scene.tree, spread_sample(scene.large, centres[1]), nearest + 1)
    shapes = KDTree(_shapes(scene.large, large), balanced_tree=False)
    large = large[shapes.query(_shapes(scene.small, small), _TRIES)[1].ravel()]
    small = np.repeat(small, _TRIES, axis=0)

    around, near, ratio = _witnesses(scene, own, small, large)
    outside = (around[:, :, None] != small[:, None]).all(axis=-1)
    # Half of the witnesses are expected to have a partner.
    support = (np.logaddexp(ratio, 0) - np.log(2)).mean(axis=1, where=outside)
    starts = []
    for figure in np.argsort(-support)[:count]:
        if (held := ratio[figure] > 0).sum() > scene.dimensions + 1 and support[figure] > least:
            start = from_pairs(scene, around[figure, held], near[figure, held], np.ones(held.sum()))
            matched = max(start.scores.matched, _FEWEST * scene.scores.matched)
            starts.append(replace(start, scores=replace(start.scores, matched=matched)))
    return starts


def _witnesses(scene: GraphScene, own: KDTree, small: Ints, large: Ints) -> tuple[Ints, Ints, Floats]:
    """For each pair of figures: the small nodes around, where they land, and their log odds."""
    handed = None if scene.given.mirror else np.ones(1)
    poses = similarity(scene.small[small], scene.large[large], np.ones(small.shape), handed)
    apart, around = own.query(scene.small[small[:, 0]], min(_WITNESSES, len(scene.small)))
    gap, near = scene.tree.query(scene.small[around] @ poses[:, 1:] + poses[:, :1])
    scale = np.linalg.norm(poses[:, 1], axis=1, keepdims=True)
    variance = np.square(_SLACK * scale * np.hypot(apart, apart[:, 3:4])) + 1e-30
    placed = -(gap**2 / variance + scene.dimensions * np.log(2 * pi * variance)) / 2
    alike = np.minimum(scene.scores.widened(4)(around.ravel(), near.ravel()), _MOST_ALIKE).reshape(near.shape)
    return around, near, placed + alike - scene.log_density[near] - np.log(len(scene.large))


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
