"""How alike the attributes of two nodes are, as a log likelihood ratio against two unrelated nodes.

Numbers follow eq. 5 of the grouping paper: a function of the Mahalanobis distance under a covariance that is
estimated from the matches. The function is Student's t, since a few true pairs differ by far more than the
rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..arrays import Floats, Ints
from ..compute import in_chunks, inlined, kernel
from .columns import Columns

# Degrees of freedom of the t: while matches are in doubt, and once positions have singled them out.
_LONG_TAILS, SHORT_TAILS = 4, 12
# The share of true pairs whose numbers have nothing to do with each other.
_STRAY = 1e-4
# The least noise, in standard deviations of the attribute: true pairs may agree exactly.
_FLOOR = 1e-4
# The most noise that a guess assumes.
_WIDEST = 0.7
# No agreement counts for more than singling a node out of this many times the graph.
MOST_TELLING = 1000.0
# Nodes that suffice for the attributes' density, for the first guess at their noise, and for its estimate.
_DENSITY_SAMPLE, _GUESS_SAMPLE, _FIT_SAMPLE = 128, 32, 4000
# A k-d tree is quick in this many dimensions. More are reduced to their principal axes.
_EMBEDDED = 10
_CHUNK = 65_536


@dataclass(frozen=True)
class Likeness:
    """Compares nodes of the `small` graph with those of the `large`, whose numbers were divided by `unit`.

    `covariance` is that of a true pair's difference, and `slips` the share of true pairs whose category in
    each column is drawn anew. `repeats` counts the large graph's nodes that equal each small node exactly.
    """

    small: Columns
    large: Columns
    unit: Floats
    repeats: Ints
    covariance: Floats
    slips: Floats
    given: bool = False
    freedom: int = _LONG_TAILS

    @classmethod
    def first_guess(cls, small: Columns, large: Columns, covariance: Floats | None = None) -> "Likeness":
        """Before any match is known, the noise is taken to be a little over the gap to the nearest node."""
        both = np.concatenate([small.numbers, large.numbers])
        centre, unit = both.mean(axis=0), both.std(axis=0)
        varies = unit > 1e-12 * np.abs(centre)
        small, large = (
            replace(side, numbers=np.ascontiguousarray((side.numbers - centre)[:, varies] / unit[varies]))
            for side in (small, large)
        )
        unit, slips, given = unit[varies], np.full(small.codes.shape[1], 0.1), covariance is not None
        if covariance is None:
            covariance = np.diag(np.square(_first_noise(small.numbers, large.numbers)))
        else:
            covariance = covariance[np.ix_(varies, varies)] / np.outer(unit, unit) + _FLOOR**2 * np.eye(
                len(unit)
            )
        return cls(small, large, unit, _repeats(small.numbers, large.numbers), covariance, slips, given)

    @property
    def informative(self) -> bool:
        return bool(len(self.unit) or len(self.slips))

    def __call__(self, small: Ints, large: Ints) -> Floats:
        score = np.zeros(len(small))
        if len(self.unit):
            in_chunks(
                _numeric_scores,
                len(small),
                _CHUNK,
                self._whitened,
                self._log_peak,
                self.freedom,
                small,
                large,
                score,
            )
        for column, slip in enumerate(self.slips):
            code = self.small.codes[small, column]
            same = code == self.large.codes[large, column]
            score += np.log(slip + (1 - slip) * same / self._frequencies[column][code])
        return score

    def widened(self, factor: float) -> "Likeness":
        """With more noise, though never so much that the attributes say nothing."""
        if self.given or not len(self.unit):
            return self
        factor = min(factor, max(1.0, _WIDEST / np.sqrt(self.covariance.diagonal().max())))
        return replace(self, covariance=self.covariance * factor**2)

    def refit(self, small: Ints, large: Ints, probability: Floats, trust: float = 0.3) -> "Likeness":
        """The noise that these pairs show, if the present estimate counts as `trust` pairs."""
        if not self.informative:
            return self
        if len(small) > _FIT_SAMPLE:  # an even sample of the belief
            total = np.cumsum(probability)
            rows = np.searchsorted(total, (np.arange(_FIT_SAMPLE) + 0.5) * total[-1] / _FIT_SAMPLE)
            small, large, probability = (
                small[rows],
                large[rows],
                np.full(_FIT_SAMPLE, total[-1] / _FIT_SAMPLE),
            )
        differ = self.small.codes[small] != self.large.codes[large]
        slips = (probability @ differ + 0.1) / (probability.sum() + 1)
        covariance = self.covariance
        if len(self.unit) and not self.given:
            covariance = self._fitted(
                self.small.numbers[small] - self.large.numbers[large], probability, trust
            )
        return replace(self, covariance=covariance, slips=np.clip(slips, 1e-3, 0.999))

    @property
    def leaves_ties(self) -> bool:
        """Whether a typical node has several in the other graph whose numbers, if any, equal its own."""
        return bool(not len(self.unit) or self.repeats.mean() > 2)

    def without_numbers(self) -> "Likeness":
        small, large = (replace(side, numbers=side.numbers[:, :0]) for side in (self.small, self.large))
        return Likeness.first_guess(small, large)

    def embedding(self) -> Floats:
        """The small graph's nodes and then the large's, as points that are near if the nodes are alike."""
        numbers, rng = np.concatenate(self._whitened), np.random.default_rng(0)
        if numbers.shape[1] > _EMBEDDED:
            numbers = numbers @ np.linalg.eigh(numbers.T @ numbers)[1][:, -_EMBEDDED:]
        # Each category is a random place, further from the others the more reliable categories are.
        columns = zip(np.concatenate([self.small.codes, self.large.codes]).T, self.slips, strict=True)
        places = [-np.log(slip) * rng.normal(0, 2, (codes.max() + 1, 2))[codes] for codes, slip in columns]
        return np.hstack([numbers, *places])

    def _fitted(self, differences: Floats, probability: Floats, trust: float) -> Floats:
        """The covariance by EM for Student's t. With few pairs, the columns are taken to be uncorrelated."""
        covariance, size = self.covariance, len(self.unit)
        diagonal, doubt = np.eye(size), size / (probability.sum() + size)
        old, shrinking = trust * covariance * diagonal, 1 - doubt * (1 - diagonal)
        for _ in range(3):
            squared = np.square(differences @ _whitening(covariance)).sum(axis=1)
            weight = probability * (self.freedom + size) / (self.freedom + squared)
            scatter = ((differences.T * weight) @ differences + old) / (weight.sum() + trust)
            covariance = scatter * shrinking + _FLOOR**2 * diagonal
        return covariance

    def _log_density(self, places: Floats, sample: Floats) -> Floats:
        density = np.empty(len(places))
        in_chunks(
            _log_densities, len(places), _CHUNK // _DENSITY_SAMPLE, places, sample, self.freedom, density
        )
        return density

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        return self.small.numbers @ self._whiten, self.large.numbers @ self._whiten

    @cached_property
    def _whiten(self) -> Floats:
        return _whitening(self.covariance)

    @cached_property
    def _log_peak(self) -> Floats:
        """Each small node's score with its exact equal: the kernel's peak over the attributes' density."""
        count, size = self.large.numbers.shape
        sample = self.large.numbers[:: count // _DENSITY_SAMPLE + 1]
        # A little under Scott's bandwidth, as the kernel has long tails.
        whiten = _whitening(self.covariance + np.eye(size) * len(sample) ** (-2 / (size + 4)) / 2)
        density = self._log_density(self.small.numbers @ whiten, sample @ whiten)
        density += np.log(whiten.diagonal() / self._whiten.diagonal()).sum()
        # Attributes that lie on a curve, or in clumps, are denser than the blur can show.
        some = slice(None, None, len(density) // _DENSITY_SAMPLE + 1)
        sharp = self._log_density(self._whitened[0][some].copy(), sample @ self._whiten)
        density += max(0.0, np.logaddexp.reduce(sharp) - np.logaddexp.reduce(density[some]))
        # In many dimensions true pairs lie far below the peak, so the bound is for the furthest of them.
        furthest = -(self.freedom + size) / 2 * np.log1p((size + 4 * np.sqrt(2 * size)) / self.freedom)
        least = np.where(
            self.repeats > 1, np.log(np.maximum(self.repeats - 1, 1)), furthest - np.log(MOST_TELLING)
        )
        return -np.maximum(density, least - np.log(count))

    @cached_property
    def _frequencies(self) -> list[Floats]:
        both = np.concatenate([self.small.codes, self.large.codes])
        return [np.bincount(codes) / len(codes) for codes in both.T]


def _whitening(covariance: Floats) -> Floats:
    """The triangular matrix that turns rows with this covariance into rows with the identity."""
    if not len(covariance):
        return covariance
    return dtrtri(dpotrf(covariance)[0])[0]  # a tenth of the overhead of numpy.linalg


def _first_noise(small: Floats, large: Floats) -> Floats:
    """A standard deviation for each column. Whole-numbered columns may be off by a step."""
    if not small.shape[1]:
        return np.zeros(0)
    sample = small[:: len(small) // _GUESS_SAMPLE + 1]
    gap = np.sort(_least_gaps(sample, large))[len(sample) * 2 // 3] / np.sqrt(small.shape[1])
    steps = np.diff(np.sort(large[:: len(large) // _FIT_SAMPLE + 1], axis=0), axis=0)
    step = steps.min(axis=0, where=steps > 1e-9, initial=1.0)
    return np.maximum(np.maximum(1.5 * gap, step / 3), _FLOOR)


def _repeats(small: Floats, large: Floats) -> Ints:
    mixing = np.sqrt(np.arange(2, small.shape[1] + 2) + np.pi)
    wanted, keys = (small * mixing).sum(axis=1), np.sort((large * mixing).sum(axis=1))
    return np.searchsorted(keys, wanted, "right") - np.searchsorted(keys, wanted, "left")


@inlined
def _squared(first: Floats, row: int, second: Floats, other: int) -> float:
    total = 0.0
    for column in range(first.shape[1]):
        total += (first[row, column] - second[other, column]) ** 2
    return total


@kernel
def _least_gaps(sample: Floats, large: Floats) -> Floats:
    gaps = np.empty(len(sample))
    for row in range(len(sample)):
        least = np.inf
        for other in range(len(large)):
            least = min(least, _squared(sample, row, large, other))
        gaps[row] = np.sqrt(least)
    return gaps


@kernel
def _log_densities(
    start: int, stop: int, places: Floats, sample: Floats, freedom: int, density: Floats
) -> None:
    """The log of the kernel's mean over the sample, but for the nearest, which may be the partner."""
    power, base = freedom + sample.shape[1], np.empty(len(sample))
    for row in range(start, stop):
        nearest, least, second = 0, np.inf, 1e300
        for other in range(len(sample)):
            base[other] = 1 + _squared(places, row, sample, other) / freedom
            if base[other] < least:
                nearest, least, second = other, base[other], min(least, second)
            else:
                second = min(second, base[other])
        # Terms are relative to the largest, as in many dimensions all would underflow.
        base[nearest], total = np.inf, 1e-300
        for value in base:
            total += np.sqrt(second / value) ** power
        density[row] = np.log(total / len(sample)) - power / 2 * np.log(second)


@kernel
def _numeric_scores(
    start: int,
    stop: int,
    whitened: tuple[Floats, Floats],
    log_peak: Floats,
    freedom: int,
    small: Ints,
    large: Ints,
    score: Floats,
) -> None:
    power, stray = (freedom + whitened[0].shape[1]) / 2, np.log(_STRAY)
    for pair in range(start, stop):
        squared = _squared(whitened[0], small[pair], whitened[1], large[pair])
        score[pair] = max(log_peak[small[pair]] - power * np.log(1 + squared / freedom), stray)
