"""The positions of both graphs' nodes, in the plane or in space, as a global motion sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import gamma, pi

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Floats, Ints
from ..options import Knowledge
from ..scores import Scores
from ..structure.proposals import MAX_ASKED, shortlist
from .motion import Family, Normalisation

# Judgements.
# The modes of bending, by dimension: enough to follow Chui and Rangarajan's strongest warps.
_MODES = {2: 40, 3: 60}
# Clutter is as dense as the large graph is within this many neighbours: enough to blur a shape's outline.
_DENSITY_NEIGHBOURS = 24
# True pairs may agree exactly: the least noise, in spacings.
_LEAST_NOISE = 1e-3
# The spacing is measured on this many nodes, and a node's neighbourhood has that many.
_SPACING_SAMPLE, _NEIGHBOURS = 500, 10
# The worth of candidates is measured on this many nodes' lists. It is cut by that many nats, since any excess
# adds up over all nodes and would match unrelated graphs.
_LISTS, _CAUTION = 30, 1.0


@dataclass(frozen=True)
class GraphScene:
    """The `small` graph's points and the `large` one's, each inside its own frame."""

    small: Floats
    large: Floats
    frames: tuple[Normalisation, Normalisation]
    scores: Scores
    given: Knowledge

    @classmethod
    def of(cls, small: Floats, large: Floats, scores: Scores, given: Knowledge) -> "GraphScene":
        frames = Normalisation.of(small), Normalisation.of(large)
        scene = cls(frames[0].inside(small), frames[1].inside(large), frames, scores, given)
        if not given.candidates or scene.told:  # they may have been chosen by those very attributes
            return scene
        rules = replace(scores.rules, credit=_worth_of_lists(scene))
        return replace(scene, scores=replace(scores, rules=rules))

    @property
    def dimensions(self) -> int:
        return int(self.small.shape[1])

    @cached_property
    def family(self) -> Family:
        bend = self.given.bend and self.given.bend / self.frames[not self.scores.data_is_small].radius
        return Family.between(self.small, self.frames, self.given.motion, bend, _MODES[self.dimensions])

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.large)

    @cached_property
    def neighbours(self) -> Ints:
        """Each small node's nearest in its own graph."""
        ranks = np.arange(min(_NEIGHBOURS, len(self.small) - 1)) + 2
        return KDTree(self.small).query(self.small, ranks)[1]

    @property
    def told(self) -> bool:
        """Whether attributes or the caller say anything of pairs that positions leave open."""
        own = self.scores.rules.own is not None and len(self.small) * len(self.large) <= MAX_ASKED
        credit = self.scores.rules.credit
        return own or self.scores.attributes.informative or bool(credit is not None and credit.any())

    @cached_property
    def alike(self) -> Ints:
        """The keys of each small node's best partners by what is `told`."""
        return shortlist(self.scores)

    @cached_property
    def spacing(self) -> float:
        """That of the large graph."""
        return spacing_of(self.tree)

    @property
    def least_noise(self) -> float:
        return _LEAST_NOISE * self.spacing

    @cached_property
    def log_density(self) -> Floats:
        return self.log_density_at(self.large)

    def log_density_at(self, places: Floats) -> Floats:
        """The log probability density of clutter, at the places of large nodes."""
        rank, size = min(_DENSITY_NEIGHBOURS, len(self.large) - 1), self.dimensions
        reach = np.maximum(self.tree.query(places, [rank + 1])[0][:, 0], self.least_noise)
        ball = pi ** (size / 2) / gamma(size / 2 + 1) * reach**size
        return np.log(max(rank, 1) / len(self.large) / ball)


def _worth_of_lists(scene: GraphScene) -> Floats:
    """The nats that each data node's pair gains by being among the caller's candidates.

    A node with k candidates among n nodes has its partner among them, which is worth log(n / k). But
    candidates that were chosen for lying near each other tell no more than positions do. So n counts only the
    nodes in the room over which the lists are spread.
    """
    model, rules = scene.large if scene.scores.data_is_small else scene.small, scene.scores.rules
    node, partner = rules.pairs(rules.listed)
    lists = [each for each in np.split(partner, np.flatnonzero(np.diff(node)) + 1) if len(each) > 1]
    spacing, size = spacing_of(KDTree(model)), scene.dimensions
    sample = lists[:: len(lists) // _LISTS + 1]
    rooms = [len(each) * (spacing_of(KDTree(model[each])) / spacing) ** size for each in sample]
    room = min(np.median(rooms or [1]), len(model))
    lengths = np.bincount(node, minlength=len(rules.restricted))
    return np.maximum(np.log(room / np.maximum(lengths, 1)) - _CAUTION, 0) * (lengths > 0)


def spacing_of(tree: KDTree) -> float:
    """The typical distance from a point to the nearest."""
    gaps = tree.query(tree.data[:: tree.n // _SPACING_SAMPLE + 1], [2])[0]
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    return float(np.median(gaps)) if len(gaps) else 1.0
