"""The positions of both graphs' nodes, in the plane or in space, as a global motion sees them."""

from dataclasses import dataclass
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
        return cls(frames[0].inside(small), frames[1].inside(large), frames, scores, given)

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
        """Whether attributes or the caller's score say anything of pairs that positions leave open."""
        own = self.scores.rules.own is not None and len(self.small) * len(self.large) <= MAX_ASKED
        return own or self.scores.attributes.informative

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


def spacing_of(tree: KDTree) -> float:
    """The typical distance from a point to the nearest."""
    gaps = tree.query(tree.data[:: tree.n // _SPACING_SAMPLE + 1], [2])[0]
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    return float(np.median(gaps)) if len(gaps) else 1.0
