"""Soft pairs and one global motion, refitted in turn: coherent point drift, made one to one and Bayesian.

Each node is predicted by the motion as if its own pair were unknown, with the motion's doubt added to the
noise. So a few sure pairs grow outwards, a blurred overlay sharpens, and no pair supports itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import lgamma, log, pi

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Floats, Ints
from ...engine.assignment import Candidates, marginals
from ..rules import KNOWN
from ..scores import Scores
from ..solution import STRAY, Solution, entropy
from ..structure.proposals import distinct
from .motion import USUAL_BEND, MotionFit, moments
from .scene import GraphScene, spacing_of

# These were chosen on Chui and Rangarajan's character, the Stanford bunny and tiles of roads.
# Each node is offered this many of the partners nearest to its place, if they have that many nats.
_OFFERS, _HOPELESS = 10, -12.0
# Those are too few under a noise of this many spacings. More are then offered, up to that many.
_BLURRED, _MOST_OFFERS = 0.7, 40
# The rounds end when under this share of the belief moves and the noise changes by less than that.
_ROUNDS, _SETTLED, _SAME_NOISE = 60, 0.004, 0.01
# A blur falls to a given noise by this factor in each round.
_COOLING = 0.8
# The cosine of the greatest turn that counts as upright.
_UPRIGHT = 0.9
# With under this share paired, graphs may overlap in part, at a cost of that many nats. A node is inside the
# other graph within that many spacings of its nodes, as all but 1 in 500 of random points in a plane are.
_PARTIAL, _OVERLAP, _INSIDE = 0.6, 10.0, 3.0
# Where edges count too, this share of the nodes may lie anywhere.
_MISPLACED = 0.01
# Scores count for this share in the final probabilities: propagation is too sure where nodes can trade
# places.
_TEMPERING = 0.8
# A pair steers the motion fully if its neighbours have this share of the partners that a typical pair's have.
_COMPANY = 0.5
# Nats for the turn and scale, which no prior of the weights pays for; and for a mirror image.
_POSE, MIRRORED = {2: 3.0, 3: 7.0}, 5.0


@dataclass(frozen=True)
class Drift:
    """A `motion` through each small node's `target`, which was known to this `precision`; and the `noise`."""

    scene: GraphScene
    scores: Scores
    motion: MotionFit
    target: Floats
    precision: Floats
    noise: float
    handed: Floats

    @classmethod
    def through(
        cls, scene: GraphScene, target: Floats, weight: Floats, noise: float, scores: Scores
    ) -> "Drift":
        """A start from rough targets for the nodes that have any `weight`."""
        family, noise = scene.family, max(noise, scene.least_noise)
        pose = family.pose(target, weight, None if scene.given.mirror else np.ones(()))
        handed = np.sign(np.linalg.det(pose[1:]) + 1e-300)
        bends = [USUAL_BEND] if scene.given.bend is None and len(family.bends) > 1 else family.bends
        precision = weight / noise**2
        return cls(
            scene, scores, family.fit(target, precision, handed, bends), target, precision, noise, handed
        )

    @cached_property
    def expected(self) -> tuple[Floats, Floats]:
        """Each node's place and the motion's variance there, without the node's own target."""
        own = np.minimum(self.precision * self.motion.variance, 0.999)
        places = (self.motion.places - own[:, None] * self.target) / (1 - own[:, None])
        return places, self.motion.variance / (1 - own)

    def log_ratio(self, small: Ints, large: Ints) -> Floats:
        """Of these pairs' places, against clutter."""
        place, variance = self.expected[0][small], self.expected[1][small] + self.noise**2
        squared = np.square(self.scene.large[large] - place).sum(axis=1)
        log_density = -(squared / variance + self.scene.dimensions * np.log(2 * pi * variance)) / 2
        return log_density - self.scene.log_density[large]

    def log_ratio_if_near(self, small: Ints, large: Ints) -> Floats:
        """`log_ratio`, where a few nodes may lie anywhere, so that positions cannot veto what edges say."""
        return np.logaddexp(self.log_ratio(small, large), np.log(_MISPLACED))

    def pieces_of(self, match: Solution) -> Ints:
        """One piece for all of a match's data nodes, but for those that lie just anywhere."""
        nodes, pieces = np.flatnonzero(match.labels >= 0), np.zeros(len(match.labels), np.int64)
        ratio = self.log_ratio(*self.scores.turned(nodes, match.labels[nodes]))
        pieces[nodes[ratio < min(np.log(_MISPLACED), np.median(ratio) if len(nodes) else 0)]] = STRAY
        return pieces

    @cached_property
    def pairs(self) -> Candidates:
        """From small nodes to large."""
        (n_small, n_large), known = self.scores.sizes, self.scores.known
        # Under a blur the partner need not be among the very nearest, and attributes may still tell it.
        crowd = (self.noise / (_BLURRED * self.scene.spacing)) ** self.scene.dimensions
        blurred = crowd > 1 and self.scene.told
        offers = min(int(_OFFERS * crowd), _MOST_OFFERS) if blurred else _OFFERS
        near = self.scene.tree.query(self.expected[0], np.arange(min(offers, n_large)) + 1)[1]
        keys = (np.arange(n_small)[:, None] * n_large + near).ravel()
        if blurred or len(known[0]):
            alike = self.scene.alike if blurred else keys[:0]
            keys = distinct(np.concatenate([keys, alike, known[0] * n_large + known[1]]))
        small, large = np.divmod(keys, n_large)
        # A known pair must stand however far apart it lies.
        placed = np.maximum(self.log_ratio(small, large), -KNOWN / 2)
        score = self.scores(small, large) + placed + self.scores.log_odds
        kept = score > _HOPELESS
        return Candidates(small[kept], large[kept], score[kept], self.scores.sizes)

    @cached_property
    def probability(self) -> Floats:
        return marginals(self.pairs)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        places = self.scene.large[self.pairs.model]
        return moments(self.pairs.data, places, self.probability, self.scores.sizes[0])

    @property
    def _trusted(self) -> Floats:
        """Each node's probability of a partner, as far as its neighbours have partners too.

        Where the motion is still wrong, a few nodes meet a partner by chance, and would hold it there.
        """
        mass = self._moments[0]
        company = mass[self.scene.neighbours].mean(axis=1) + 1e-9
        return mass * np.minimum(company / (_COMPANY * np.average(company, weights=mass)), 1)

    def blurred(self, factor: float) -> "Drift":
        return replace(self, noise=factor * self.noise)

    def advanced(self, learning: bool) -> "Drift":
        """After one more round. The bend and the number of pairs stay as they are unless it is `learning`."""
        scene, (mass, mean, scatter), (place, doubt) = self.scene, self._moments, self.expected
        vague = doubt / (doubt + self.noise**2)
        missed = np.square(mean - place).mean(axis=1) + scatter
        # Each miss tells of the noise as far as the motion's own doubt does not explain it.
        telling = mass * (1 - vague) ** 2
        squared = (telling @ (missed - doubt) + self.noise**2) / (telling.sum() + 1)
        noise = max(np.sqrt(max(squared, self.noise**2 / 4)), scene.least_noise)
        if scene.given.noise is not None:
            small, large = (frame.radius for frame in scene.frames)
            given = scene.given.noise * (
                self.motion.scale / small if self.scores.data_is_small else 1 / large
            )
            noise = max(given, _COOLING * self.noise)
        precision = self._trusted / (noise**2 + vague * (scatter + np.maximum(1 - mass, 0) * doubt))
        bends = scene.family.bends if learning else [self.motion.bend]
        motion = scene.family.fit(mean, precision, self.handed, bends)
        scores = self.scores.refit(self.pairs.data, self.pairs.model, self.probability)
        scores = scores if learning else replace(scores, matched=self.scores.matched)
        return Drift(scene, scores, motion, mean, precision, float(noise), self.handed)

    def settled(self, goes_on: Callable[[], bool]) -> "Drift":
        """Rounds until nothing changes: first with the usual bend, and then with the likeliest."""
        drift = self
        for learning, slack in ((False, 3), (True, 1)):
            for _ in range(_ROUNDS // 2):
                if drift.probability.sum() < 2 or not goes_on():
                    return drift
                before, drift = drift, drift.advanced(learning)
                moved = np.abs(drift._moments[0] - before._moments[0]).sum() / before.probability.sum()
                if max(moved / _SETTLED, abs(log(drift.noise / before.noise)) / _SAME_NOISE) < slack:
                    break
        return drift

    @cached_property
    def evidence(self) -> float:
        """A lower bound of the log Bayes factor against "no partners", with the motion summed out."""
        scene, pairs, places = self.scene, self.pairs, self.scene.large[self.pairs.model]
        # Any beliefs give a bound. Pairs that only the motion's doubt admits would give a poor one.
        near = np.square(places - self.motion.places[pairs.data]).sum(axis=1) < (5 * self.noise) ** 2
        known = self.scores.rules.are_known(*self.scores.turned(pairs.data, pairs.model))
        probability = self.probability * (near | known)
        mass, mean, scatter = moments(pairs.data, places, probability, self.scores.sizes[0])
        if mass.sum() < 1:
            return -np.inf
        motion = scene.family.fit(mean, mass / self.noise**2, self.handed, [self.motion.bend])
        missed = np.square(mean - motion.places).mean(axis=1) + scatter
        placed = -scene.dimensions * mass @ (missed / self.noise**2 + np.log(2 * pi * self.noise**2)) / 2
        alike = probability @ (self.scores(pairs.data, pairs.model) - scene.log_density[pairs.model])
        prior = self._log_prior(min(mass.sum(), len(mass))) - self.scores.known_credit
        doubt = entropy(pairs.data, pairs.model, probability)
        return float(placed + alike + prior + doubt - motion.cost - _pose_cost(motion, scene.given.mirror))

    def _log_prior(self, pairs: float) -> float:
        """Of one labelling. If the graphs overlap in part, the nodes outside lack partners at no cost."""
        scene, places, whole = self.scene, self.motion.places, self.scores.log_prior_of(pairs)
        # Under a blur, any clump would pass for the overlap.
        if pairs > _PARTIAL * len(places) or 3 * self.noise > scene.spacing or len(self.scores.rules.known):
            return whole
        own = KDTree(places)
        gaps = scene.tree.query(places)[0] / scene.spacing, own.query(scene.large)[0] / spacing_of(own)
        n_small, n_large = (max(float(np.count_nonzero(gap < _INSIDE)), pairs) for gap in gaps)
        ways = sum(lgamma(size + 1) - lgamma(size - pairs + 1) for size in (n_small, n_large))
        return max(whole, lgamma(pairs + 1) - ways + pairs * log(n_large / len(scene.large)) - _OVERLAP)

    @property
    def solution(self) -> Solution:
        pairs = self.pairs
        top = np.full(pairs.shape[0], -np.inf)
        np.maximum.at(top, pairs.data, pairs.score)
        tempered = top[pairs.data] + _TEMPERING * (pairs.score - top[pairs.data])
        return Solution.decoded(self.scores, pairs, marginals(replace(pairs, score=tempered)), self.evidence)


def _pose_cost(motion: MotionFit, may_mirror: bool) -> float:
    size = motion.family.dimensions
    linear = motion.weights[1 : 1 + size]
    if np.linalg.det(linear) < 0:
        return _POSE[size] + MIRRORED if may_mirror else np.inf
    # Half of all problems are taken to be about upright.
    upright = np.trace(linear) > _UPRIGHT * size * motion.scale
    return 0.0 if motion.family.kind == "none" else _POSE[size] / (3 if upright else 1)


def drift_from(scene: GraphScene, match: Solution) -> Drift | None:
    """A start from another match's pairs, if they are enough to tell a motion."""
    taken = match.chosen & (match.probability > 0.1)
    small, large = scene.scores.turned(match.data[taken], match.model[taken])
    if len(small) <= scene.dimensions:
        return None
    return from_pairs(scene, small, large, match.probability[taken])


def from_pairs(scene: GraphScene, small: Ints, large: Ints, probability: Floats) -> Drift:
    """A start from some pairs, with the noise that the typical one shows."""
    target, weight = np.zeros_like(scene.small), np.zeros(len(scene.small))
    target[small], weight[small] = scene.large[large], probability
    scores, noise = scene.scores.refit(small, large, probability, 3.0), scene.spacing / 4
    drift = Drift.through(scene, target, weight, noise, scores)
    missed = np.sqrt(np.square(drift.expected[0] - target)[small].mean(axis=1))
    # Wrong pairs among them must not bend the motion.
    typical = float(np.median(missed)) + 1e-12
    weight[small] /= 1 + (missed / (3 * typical)) ** 4
    return Drift.through(scene, target, weight, typical, scores)
