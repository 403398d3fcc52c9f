"""Finding how two graphs lie on each other: patches are sought and grown, and more where none grew."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ..attribute_model import SHORT_TAILS
from ..scores import Scores
from .kriging import GaussianProcess, fit_process, pose_of
from .layout import Layout
from .patches import Effort, PatchMatch, search_patch
from .placed import Placement, hold, no_anchors
from .sampling import Sampler

# These were chosen on cluttered and scrambled random points, the CMU House and contours of cars.
# How many patches are tried with each effort, the cheapest first.
_LADDER = (
    (6, Effort(size=30, firsts=6, seeds=30, width=20, widening=1)),
    (8, Effort(size=30, firsts=40, seeds=200, width=40, widening=2)),
    (10, Effort(size=40, firsts=2000, seeds=6000, width=100, widening=8)),
)
# A patch with this many nats is no accident.
DECISIVE = 18.0
# The share of a first patch that is trusted, and the fewest pairs.
_CORE, _SMALLEST_CORE = 0.8, 8
# A pair joins the anchors if it is this probable on the evidence so far. A rim is that many neighbours deep.
_SURE, _RIM = 0.75, 10
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class PatchSearch:
    """`noise` and `bend` are the caller's, in the data's units. `goes_on()` says whether time is left."""

    layout: Layout
    scores: Scores
    noise: float | None
    bend: float | None
    goes_on: Callable[[], bool]

    def patches(self) -> Iterator[PatchMatch]:
        """The best match of one patch after another, with rising effort."""
        free = self.layout.small.everything, self.layout.large.everything
        for node, effort in zip(self._spread_out(), _efforts(), strict=False):
            if not self.goes_on():
                return
            found = search_patch(self.layout, self.scores.widened(effort.widening), node, effort, free)
            if len(found.small):
                yield found

    def placement(self, first: PatchMatch) -> Placement:
        """The anchors that grow from a decisive patch, and from further ones wherever it did not reach."""
        small, large = self.layout.small, self.layout.large
        first = self._core(first)
        placement = self._fitted(first)
        anchors, scores = placement.anchors, placement.scores
        neighbours, free = small.around(small.z, _RIM + 1), large.everything.copy()
        _grow(placement, first, neighbours, free)

        efforts, tried = _efforts(), np.zeros(len(small.z), bool)
        for node in scattered(np.flatnonzero(_bare(anchors.held, neighbours))):
            if tried[node] or not _bare(anchors.held, neighbours[node]):
                continue
            if (effort := next(efforts, None)) is None or not self.goes_on():
                break
            found = search_patch(self.layout, scores, node, effort, (~anchors.held, free))
            tried[neighbours[node, :2]] = True
            if found.evidence > DECISIVE:
                _grow(placement, found, neighbours, free)
                efforts = _efforts()
        return placement

    def _fitted(self, found: PatchMatch) -> Placement:
        """A placement with a patch's parameters, and no anchors yet."""
        attributes = replace(self.scores.attributes.widened(2), freedom=SHORT_TAILS)
        scores = replace(
            self.scores,
            attributes=attributes.with_noise_of(found.small, found.large, np.ones(len(found.small))),
        )
        anchors = no_anchors(self.scores.sizes[0])
        return Placement(self.layout, scores, anchors, self.process(found), self.noise is not None)

    def _core(self, found: PatchMatch) -> PatchMatch:
        """A patch without its weakest pairs. Wrong ones would inflate the noise, and keep each other in."""
        anchors, count = no_anchors(self.scores.sizes[0]), len(found.small)
        hold(anchors, self.layout, found.small, found.large, 1.0, 0)
        placement = Placement(self.layout, self.scores, anchors, self.process(found))
        offers = placement.offers_to(found.small, self.layout.large.everything)
        own = np.flatnonzero(anchors.place[offers.small] == self.layout.large.z[offers.large])
        best = own[np.argsort(-offers.score[own])[: max(int(_CORE * count), _SMALLEST_CORE)]]
        return (
            PatchMatch(offers.small[best], offers.large[best], found.evidence)
            if len(best) >= _SMALLEST_CORE
            else found
        )

    def sampler(self, found: PatchMatch) -> Sampler:
        given = self.noise is not None or self.bend is not None
        return Sampler(self.layout, self.scores, self.process(found) if given else None, self.goes_on)

    def process(self, found: PatchMatch) -> GaussianProcess:
        """What a patch shows, or the caller has said."""
        z, y = self.layout.small.z[found.small], self.layout.large.z[found.large]
        fitted = fit_process(z, y)
        unit = (
            self.layout.small.spacing
            if self.scores.data_is_small
            else self.layout.large.spacing * abs(pose_of(z, y))
        )
        noise = fitted.noise if self.noise is None else self.noise / unit
        return fitted._replace(noise=noise, bend=fitted.bend if self.bend is None else self.bend / unit)

    def _spread_out(self) -> Iterator[int]:
        """Nodes to start from: those with a known partner first."""
        yield from self.scores.known[0][:4].tolist()
        yield from (int(self.scores.sizes[0] * ((0.4 + step * _GOLDEN) % 1)) for step in count())


def _grow(placement: Placement, found: PatchMatch, neighbours: Ints, free: Mask) -> None:
    """Add a patch to the placement's anchors as a new piece, and all that follows from it.

    `neighbours` has a row for each small node. The large nodes that are taken are struck off `free`.
    """
    anchors, small, large = placement.anchors, found.small, found.large
    hold(anchors, placement.layout, small, large, 1.0, small[0])
    while len(small):
        free[large] = False
        rim = np.unique(neighbours[small])
        offers = placement.offers_to(rim[~anchors.held[rim]], free)
        weight = np.exp(np.minimum(offers.score + placement.scores.log_odds, 30))
        probability = weight / (1 + _shared(offers.small, weight) + _shared(offers.large, weight) - weight)
        sure = probability > _SURE
        small, large = offers.small[sure], offers.large[sure]
        hold(anchors, placement.layout, small, large, probability[sure], offers.piece[sure])


def _shared(nodes: Ints, weight: Floats) -> Floats:
    """For each pair, the weight of all the pairs of its node."""
    group = np.searchsorted(np.sort(nodes), nodes)
    return totals(group, weight)[group]


def _efforts() -> Iterator[Effort]:
    return (effort for patches, effort in _LADDER for _ in range(patches))


def scattered(nodes: Ints) -> list[int]:
    """Nodes are numbered along a curve, so that steps of the golden ratio spread evenly over the plane."""
    return nodes[np.argsort((np.arange(len(nodes)) * _GOLDEN + 0.5) % 1)].tolist()


def _bare(held: np.ndarray, neighbours: Ints) -> np.ndarray:
    """Whether hardly any of a node's neighbours are anchors."""
    return held[neighbours].sum(axis=-1) < 0.2 * neighbours.shape[-1]
