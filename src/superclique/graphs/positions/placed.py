"""The unary model where a warp says where each node's partner should lie."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Ints, Mask
from ...engine.assignment import Candidates
from ..scores import Scores
from .kriging import LEAST_NOISE, Anchors, GaussianProcess, predict
from .layout import Layout

# These were chosen on cluttered and scrambled random points.
# Departures from a prediction follow Student's t with this many degrees of freedom.
_FREEDOM = 15.0
# A node is offered this many partners within this many standard deviations of its predicted place.
_OFFERS, _REACH = 6, 8.0
# A node steers the warp if its best pair is more probable than this.
_ANCHORED = 0.5
# The warp has settled if no more than this share of the anchors would change, and the noise by less than
# that.
_SETTLED, _SAME_NOISE = 0.002, 0.15
# It has also settled if it comes back to the anchors of one of this many earlier rounds.
_CYCLE = 3


class Offers(NamedTuple):
    """Pairs with their scores, the piece that predicted each, and its miss in standard deviations."""

    small: Ints
    large: Ints
    score: Floats
    piece: Ints
    miss: np.ndarray


@dataclass(frozen=True)
class Placement:
    """The engine's motion here: the `anchors` that the warp passes through, and the estimated parameters.

    `earlier` are the anchors' places in the rounds before.
    """

    layout: Layout
    scores: Scores
    anchors: Anchors
    process: GaussianProcess
    noise_is_given: bool = False
    earlier: tuple[np.ndarray, ...] = ()

    @property
    def log_prior(self) -> float:
        return self.scores.log_prior

    @cached_property
    def offers(self) -> Offers:
        """The offers to every node, in the order of the engine's candidates."""
        offers = self.offers_to(np.arange(self.scores.sizes[0]), self.layout.large.everything)
        if len(known := self.scores.rules.known):
            small, large = self.scores.known
            unplaced = Offers(
                small, large, self.scores(small, large) / 2, np.full(len(known), -1), np.ones(len(known))
            )
            offers = Offers(*map(np.concatenate, zip(offers, unplaced, strict=True)))
        keys = self.scores.rules.key(*self.scores.turned(offers.small, offers.large))
        # Where two pieces predict the same pair, the better prediction stands.
        order = np.lexsort((-offers.score, keys))
        order = order[np.diff(keys[order], prepend=-1) > 0]
        return Offers._make(field[order] for field in offers)

    def offers_to(self, nodes: Ints, free: Mask) -> Offers:
        """The free large nodes near the predicted places of some small nodes."""
        large = self.layout.large
        expected = predict(self.layout.small.tree, self.anchors, self.process, nodes)
        near = large.around(expected.place, _OFFERS, free, _REACH * expected.deviation)
        row, column = np.nonzero(near >= 0)
        small, partner, deviation = expected.node[row], near[row, column], expected.deviation[row]
        miss = (large.z[partner] - expected.place[row]) / deviation
        peak = expected.share[row] * self.scores.sizes[1] / (2 * np.pi * deviation**2)
        fall = (_FREEDOM / 2 + 1) * np.log1p((miss.real**2 + miss.imag**2) / _FREEDOM)
        score = self.scores(small, partner) + np.log(peak) - fall - self.layout.log_density[partner]
        return Offers(small, partner, score, expected.piece[row], miss)

    def refit(self, candidates: Candidates, probability: Floats) -> "Placement":
        offers, scores = self.offers, self.scores
        strong = np.flatnonzero((probability > _ANCHORED) & (offers.piece >= 0))
        anchors = no_anchors(scores.sizes[0])
        hold(
            anchors,
            self.layout,
            offers.small[strong],
            offers.large[strong],
            probability[strong],
            offers.piece[strong],
        )
        process, earlier = self._rescaled(offers.miss, probability), (self.anchors.place, *self.earlier)
        as_last, *as_before = (np.mean(anchors.place != each) <= _SETTLED for each in earlier)
        steady = abs(np.log(process.noise / self.process.noise)) < _SAME_NOISE
        # Two pairs that contradict each other would go out and come back together for ever.
        cycling = not as_last and any(as_before)
        if cycling or (as_last and steady):
            return self
        scores = scores.refit(offers.small, offers.large, probability)
        return replace(self, scores=scores, anchors=anchors, process=process, earlier=earlier[:_CYCLE])

    def _rescaled(self, miss: np.ndarray, probability: Floats) -> GaussianProcess:
        """The process under which the misses of true pairs have the size that was predicted."""
        if self.noise_is_given:
            return self.process
        squared, variance = miss.real**2 + miss.imag**2, 1.0
        for _ in range(2):
            weight = probability * (_FREEDOM + 2) / (_FREEDOM + squared / variance)
            variance = (weight @ squared / 2 + variance) / (weight.sum() + 1)
        factor = max(np.sqrt(variance), LEAST_NOISE / self.process.noise)
        return self.process._replace(
            noise=float(factor * self.process.noise), bend=float(factor * self.process.bend)
        )


class PlacedUnary:
    def candidates(self, motion: Placement) -> Candidates:
        return motion.scores.candidates(*motion.offers[:3])


def no_anchors(count: int) -> Anchors:
    return Anchors(
        np.zeros(count, bool), np.zeros(count, complex), np.zeros(count), np.zeros(count, np.int64)
    )


def hold(
    anchors: Anchors, layout: Layout, small: Ints, large: Ints, probability: ArrayLike, piece: ArrayLike
) -> None:
    """Add pairs to the anchors."""
    anchors.held[small], anchors.place[small] = True, layout.large.z[large]
    anchors.probability[small], anchors.piece[small] = probability, piece
