"""The search for a first patch of matched nodes, when nothing is known of rotation, scale or position."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...engine.spatial import box_tree
from ..scores import Scores
from .beam import Patch, Seeds, beam_search
from .kriging import GaussianProcess, fill_covariance
from .layout import Layout

# These are judgements, kept since they did well on cluttered points, the CMU House and contours of cars.
# Loose enough for most warps. The search learns the overall size as it goes.
_LOOSE = GaussianProcess(noise=0.1, bend=0.4)
# The second node is offered this many targets round each of the first's.
_SECONDS = 20
# The log of the scale between the graphs, in their own spacings. Clutter makes the large graph's spacing
# smaller.
_LOG_SCALE, _LOG_SCALE_DEVIATION = 0.2, 0.5
# Half of all problems are taken to be about upright, to within this many radians.
_TILT = 0.3
# This share is taken to have the same centre and spacing, to within half a spacing.
_OVERLAID = 0.1
# A graph with more nodes than this is searched only around the seeds, among this many for each node of the
# patch.
_WHOLE, _TARGETS_PER_NODE = 200, 6


@dataclass(frozen=True)
class Effort:
    """A patch of `size` nodes, matched by a beam of `width` from the best `seeds`.

    Its first node is offered `firsts` targets. The guess at the attributes' noise is multiplied by
    `widening`.
    """

    size: int
    firsts: int
    seeds: int
    width: int
    widening: float


@dataclass(frozen=True)
class PatchMatch:
    """Pairs of small and large nodes, and their log likelihood ratio against clutter."""

    small: Ints
    large: Ints
    evidence: float


_NOTHING = PatchMatch(np.zeros(0, np.int64), np.zeros(0, np.int64), -np.inf)


def search_patch(
    layout: Layout, scores: Scores, node: int, effort: Effort, free: tuple[Mask, Mask]
) -> PatchMatch:
    """The best match for the free small nodes around `node`, among the free large nodes."""
    nodes = _visiting_order(layout, node, effort.size, free[0])
    if len(nodes) < 3:
        return _NOTHING
    seeds = _seeds(layout, scores, nodes[:2], effort, free[1])
    if not len(seeds.score):
        return _NOTHING
    targets = _targets(layout, seeds, len(nodes), free[1])
    z, covariance = layout.small.z[nodes] - layout.small.z[node], np.empty((len(nodes), len(nodes)))
    fill_covariance(z, len(nodes), _LOOSE, covariance)
    table = scores.table(nodes, targets) - layout.log_density[targets]
    tree = layout.large.tree if len(targets) == len(free[1]) else box_tree(layout.large.tree.xy[targets])
    seeds = Seeds(np.searchsorted(targets, seeds.first), np.searchsorted(targets, seeds.second), seeds.score)
    labels, evidence = beam_search(Patch(z, covariance, tree, table), seeds, effort.width)
    return PatchMatch(nodes[labels >= 0], targets[labels[labels >= 0]], evidence)


def pose_density(pose: np.ndarray) -> Floats:
    """The prior density of the log of a rotation and scale, which are one complex number."""
    logs = np.log(pose)
    scale = np.exp(-(((logs.real - _LOG_SCALE) / _LOG_SCALE_DEVIATION) ** 2) / 2) / _LOG_SCALE_DEVIATION
    turn = (1 / np.sqrt(2 * np.pi) + np.exp(-((logs.imag / _TILT) ** 2) / 2) / _TILT) / 2
    return scale * turn / (2 * np.pi) + 1e-30


def _visiting_order(layout: Layout, node: int, size: int, free: Mask) -> Ints:
    """The node, a neighbour far enough away to fix a direction, and then the rest, outwards."""
    z = layout.small.z
    near = layout.small.around(z[[node]], size, free)[0]
    near = near[(near >= 0) & (near != node)]
    apart = near[z[near] != z[node]]
    if not len(apart):
        return apart
    second = apart[min(np.searchsorted(np.abs(z[apart] - z[node]), 0.7), 3, len(apart) - 1)]
    rest = near[near != second]
    return np.concatenate([[node, second], rest[np.argsort(np.abs(z[rest] - (z[node] + z[second]) / 2))]])


def _seeds(layout: Layout, scores: Scores, nodes: Ints, effort: Effort, free: Mask) -> Seeds:
    large, options = layout.large, np.flatnonzero(free)
    score = np.minimum(scores(np.full(len(options), nodes[0]), options), np.log(len(free))) - np.log(
        len(free)
    )
    # Some graphs simply lie on each other, which among the equal matches of a grid is the one that is meant.
    apart = np.abs(large.z[options] - layout.small.z[nodes[0]]) ** 2
    score += np.log(1 - _OVERLAID + _OVERLAID * len(free) * np.exp(-2 * np.minimum(apart, 50)) * 2 / np.pi)
    best = _greatest(score, effort.firsts)
    around = large.around(large.z[options[best]], _SECONDS + 1, free)
    row, column = np.nonzero((around >= 0) & (large.z[around] != large.z[options[best], None]))
    first, second = options[best[row]], around[row, column]

    step = large.z[second] - large.z[first]
    pose = step / (layout.small.z[nodes[1]] - layout.small.z[nodes[0]])
    density = np.log(pose_density(pose) / np.abs(step) ** 2) - layout.log_density[second]
    score = (
        score[best[row]]
        + np.minimum(scores(np.full(len(second), nodes[1]), second), np.log(len(free)))
        + density
    )
    best = _greatest(score, effort.seeds)
    return Seeds(first[best], second[best], score[best])


def _greatest(values: Floats, count: int) -> Ints:
    best = np.argpartition(-values, count)[:count] if count < len(values) else np.arange(len(values))
    return best[values[best] > -np.inf]


def _targets(layout: Layout, seeds: Seeds, size: int, free: Mask) -> Ints:
    """The large nodes, ascending, that a patch of `size` nodes could reach from its seeds."""
    firsts = np.unique(seeds.first)
    if len(free) <= _WHOLE or len(free) <= len(firsts) * size * _TARGETS_PER_NODE:
        return np.flatnonzero(free)
    near = layout.large.around(layout.large.z[firsts], size * _TARGETS_PER_NODE, free)
    return np.union1d(near[near >= 0], np.append(seeds.first, seeds.second))
