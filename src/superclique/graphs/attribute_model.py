"""How alike the attributes of two nodes are, as a log likelihood ratio against two unrelated nodes.

Numbers follow eq. 5 of the grouping paper: a function of the Mahalanobis distance under a covariance that is
estimated from the matches. The function is Student's t, since a few true pairs differ by far more than the
rest. Beside it, a share of the true pairs are exact copies, and a share are strays, whose numbers have
nothing to do with each other. Both shares are estimated: copies would otherwise shrink the noise to nothing,
and strays would veto what the edges say.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ..arrays import Floats, Ints
from ..compute import in_chunks
from .columns import Columns
from .student import LEAST_NOISE, Mixture, least_gaps, log_densities, numeric_scores, scatter_step

# These were chosen on venues of authors, words of papers, normals of contours and random attributes.
# Degrees of freedom of the t: while matches are in doubt, and once positions have singled them out.
_LONG_TAILS, SHORT_TAILS = 4, 12
# The least share of strays, and the first guess at the share of categories that are drawn anew.
_STRAY, _FIRST_SLIPS = 1e-4, 0.1
# Of the nodes that have an exact equal, this share is at first taken to be partnered with one.
_FIRST_COPIES, _MOST_COPIES = 0.9, 0.999
# The most noise that a guess assumes.
_WIDEST = 0.7
# Nodes that suffice for the attributes' density, for the first guess at their noise, and for its estimate.
_DENSITY_SAMPLE, _GUESS_SAMPLE, _FIT_SAMPLE = 128, 32, 4000
# A k-d tree is quick in this many dimensions. More are reduced to their principal axes.
_EMBEDDED = 10
# A longer attribute is reduced to this many principal axes: no set of matches could tell a larger covariance.
_LONGEST = 48
_CHUNK = 65_536


@dataclass(frozen=True)
class AttributeModel:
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
    copies: float = 0.0
    strays: float = _STRAY

    @classmethod
    def first_guess(
        cls, small: Columns, large: Columns, covariance: Floats | None = None
    ) -> "AttributeModel":
        """Before any match is known, the noise is taken to be a little over the gap to the nearest node."""
        slips, given = np.full(small.codes.shape[1], _FIRST_SLIPS), covariance is not None
        if not small.numbers.shape[1]:
            return cls(small, large, np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 0)), slips)
        both = np.concatenate([small.numbers, large.numbers])
        both = both if given else _shortened(both, small.owner)
        sample = _filled(both)
        centre, unit = sample.mean(axis=0), sample.std(axis=0)
        varies = unit > 1e-12 * np.abs(centre)
        both, unit = np.ascontiguousarray((both - centre)[:, varies] / unit[varies]), unit[varies]
        small, large = (
            replace(small, numbers=both[: len(small.codes)]),
            replace(large, numbers=both[len(small.codes) :]),
        )
        repeats = _repeats(small.numbers, large.numbers)
        if covariance is None:
            covariance = np.diag(np.square(_first_noise(small.numbers, large.numbers)))
        else:
            covariance = covariance[np.ix_(varies, varies)] / np.outer(unit, unit) + LEAST_NOISE**2 * np.eye(
                len(unit)
            )
        copies = 0.0 if given else _FIRST_COPIES * float(np.mean(repeats > 0))
        return cls(small, large, unit, repeats, covariance, slips, given, copies=copies)

    @property
    def informative(self) -> bool:
        return bool(len(self.unit) or len(self.slips))

    def __call__(self, small: Ints, large: Ints) -> Floats:
        score = self._numeric(small, large) if len(self.unit) else np.zeros(len(small))
        for column, slip in enumerate(self.slips):
            code, other = self.small.codes[small, column], self.large.codes[large, column]
            ratio = slip + (1 - slip) * (code == other) / self._frequencies[column][code]
            score += np.log(ratio) * ((code >= 0) & (other >= 0))
        return score

    def _numeric(self, small: Ints, large: Ints) -> Floats:
        score = np.empty(len(small))
        in_chunks(numeric_scores, len(small), _CHUNK, self._mixture, small, large, score)
        return score

    def widened(self, factor: float) -> "AttributeModel":
        """With more noise, though never so much that the attributes say nothing."""
        if self.given or not len(self.unit):
            return self
        factor = min(factor, max(1.0, _WIDEST / np.sqrt(self.covariance.diagonal().max())))
        return replace(self, covariance=self.covariance * factor**2)

    def refit(self, small: Ints, large: Ints, probability: Floats, trust: float = 0.3) -> "AttributeModel":
        """The noise and the strays that these pairs show, if the present noise counts as `trust` pairs."""
        if len(small) > _FIT_SAMPLE:  # an even sample of the belief
            total = np.cumsum(probability)
            rows = np.searchsorted(total, (np.arange(_FIT_SAMPLE) + 0.5) * total[-1] / _FIT_SAMPLE)
            small, large, probability = small[rows], large[rows], np.full(len(rows), total[-1] / len(rows))
        fitted = self.with_noise_of(small, large, probability, trust)
        if self.given or not len(self.unit):
            return fitted
        strays = self.strays * float(
            probability @ np.exp(-self._numeric(small, large)) / (probability.sum() + 1)
        )
        copies = min(fitted.copies / (1 - strays), _MOST_COPIES)
        return replace(fitted, strays=max(strays, _STRAY), copies=copies)

    def with_noise_of(
        self, small: Ints, large: Ints, probability: Floats, trust: float = 0.3
    ) -> "AttributeModel":
        """`refit` but for the strays, which cost most, and which pairs chosen for being alike cannot show."""
        slips, covariance, copies = self.slips, self.covariance, self.copies
        if len(slips):
            first, second = self.small.codes[small], self.large.codes[large]
            present = (first >= 0) & (second >= 0)
            slips = (probability @ (present & (first != second)) + _FIRST_SLIPS) / (probability @ present + 1)
            slips = np.maximum(slips, 1e-3)
        if len(self.unit) and not self.given:
            differences = self.small.numbers[small] - self.large.numbers[large]
            copied = ~differences.any(axis=1)
            covariance = self._fitted(differences, probability * ~copied, trust)
            copies = float(probability @ copied / (probability.sum() + 1))
        return replace(self, slips=slips, covariance=covariance, copies=copies)

    @property
    def leaves_ties(self) -> bool:
        """Whether a typical node has several in the other graph whose numbers, if any, equal its own."""
        return bool(not len(self.unit) or self.repeats.mean() > 2)

    def blank(self) -> "AttributeModel":
        """The model of the same nodes without any attributes."""
        small, large = (
            Columns(side.numbers[:, :0], side.codes[:, :0], ()) for side in (self.small, self.large)
        )
        return AttributeModel.first_guess(small, large)

    def embedding(self) -> Floats:
        """The small graph's nodes and then the large's, as points that are near if the nodes are alike."""
        numbers, rng = np.nan_to_num(np.concatenate(self._whitened)), np.random.default_rng(0)
        if numbers.shape[1] > _EMBEDDED:
            numbers = numbers @ np.linalg.eigh(numbers.T @ numbers)[1][:, -_EMBEDDED:]
        # Each category is a random place, further from the others the more reliable categories are.
        columns = zip(np.concatenate([self.small.codes, self.large.codes]).T, self.slips, strict=True)
        places = [-np.log(slip) * rng.normal(0, 2, (codes.max() + 2, 2))[codes] for codes, slip in columns]
        return np.hstack([numbers, *places])

    def _fitted(self, differences: Floats, probability: Floats, trust: float) -> Floats:
        """The covariance by EM for Student's t. With few pairs, the columns are taken to be uncorrelated."""
        covariance, size = self.covariance, len(self.unit)
        doubt = 1.0 if self._has_gaps else size**2 / (probability.sum() + size**2)
        old = trust * covariance.diagonal()
        for _ in range(3):
            whiten = np.ascontiguousarray(_whitening(covariance).T)
            covariance = scatter_step(differences, probability, whiten, self.freedom, old, trust, doubt)
        return covariance

    def _log_density(self, places: Floats, sample: Floats) -> Floats:
        density = np.empty(len(places))
        in_chunks(
            log_densities, len(places), _CHUNK // _DENSITY_SAMPLE, places, sample, self.freedom, density
        )
        return density

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        if self._has_gaps:
            return self.small.numbers * self._whiten.diagonal(), self.large.numbers * self._whiten.diagonal()
        return self.small.numbers @ self._whiten, self.large.numbers @ self._whiten

    @cached_property
    def _has_gaps(self) -> bool:
        return bool(np.isnan(self.small.numbers.sum() + self.large.numbers.sum()))

    @cached_property
    def _mixture(self) -> "Mixture":
        related, information = 1 - self.strays, np.log1p(1 / self.covariance.diagonal())
        copy = related * self.copies * len(self.large.numbers) / np.maximum(self.repeats, 1)
        log_share = float(np.log(related * (1 - self.copies)))
        return Mixture(
            *self._whitened,
            self._log_peak,
            information / information.sum(),
            self.freedom,
            log_share,
            copy,
            self.strays,
        )

    @cached_property
    def _whiten(self) -> Floats:
        return _whitening(self.covariance)

    @cached_property
    def _log_peak(self) -> Floats:
        """Each small node's score with its exact equal: the kernel's peak over the attributes' density."""
        count, size = self.large.numbers.shape
        sample = _filled(self.large.numbers[:: count // _DENSITY_SAMPLE + 1])
        small = _filled(self.small.numbers)
        # A little under Scott's bandwidth, as the kernel has long tails.
        whiten = _whitening(self.covariance + np.eye(size) * len(sample) ** (-2 / (size + 4)) / 2)
        density = self._log_density(small @ whiten, sample @ whiten)
        density += np.log(whiten.diagonal() / self._whiten.diagonal()).sum()
        # Attributes that lie on a curve, or in clumps as counts do, are denser than the blur can show.
        sharp = self._log_density(small @ self._whiten, sample @ self._whiten)
        density += max(0.0, np.logaddexp.reduce(sharp) - np.logaddexp.reduce(density))
        # In many dimensions, the blur also understates the density at outlying nodes.
        return -np.maximum(density, sharp)

    @cached_property
    def _frequencies(self) -> list[Floats]:
        both = np.concatenate([self.small.codes, self.large.codes])
        return [np.bincount(codes[codes >= 0], minlength=1) / max(np.sum(codes >= 0), 1) for codes in both.T]


def _shortened(numbers: Floats, owner: tuple[Hashable, ...]) -> Floats:
    """With each long attribute, such as a bag of words, replaced by its leading principal components."""
    if len(owner) <= _LONGEST:
        return numbers
    parts = np.split(numbers, np.cumsum([len(list(run)) for _, run in groupby(owner)])[:-1], axis=1)
    for rank, part in enumerate(parts):
        if part.shape[1] > _LONGEST:
            filled = _filled(part)
            # Scaled by its range, a rare word stays as small as a common one.
            scaled = (filled - filled.mean(axis=0)) / (np.ptp(filled, axis=0) + 1e-300)
            axes = np.random.default_rng(0).normal(size=(part.shape[1], _LONGEST))
            for _ in range(2):
                axes = np.linalg.qr(scaled.T @ (scaled @ axes))[0]
            # Rounded, so that equal rows stay equal whatever order their products were summed in.
            parts[rank] = np.where(
                np.isnan(part).all(axis=1, keepdims=True), np.nan, np.round(scaled @ axes, 7)
            )
    return np.hstack(parts)


def _filled(numbers: Floats) -> Floats:
    """With each missing number drawn from the others of its column, for estimates of density and spacing."""
    if not np.isnan(numbers.sum()):
        return numbers
    filled, rng = numbers.copy(), np.random.default_rng(len(numbers))
    for column in filled.T:
        missing = np.isnan(column)
        column[missing] = 0 if missing.all() else rng.choice(column[~missing], missing.sum())
    return filled


def _whitening(covariance: Floats) -> Floats:
    """The triangular matrix that turns rows with this covariance into rows with the identity."""
    if not len(covariance):
        return covariance
    return dtrtri(dpotrf(covariance)[0])[0]  # a tenth of the overhead of numpy.linalg


def _first_noise(small: Floats, large: Floats) -> Floats:
    """A standard deviation for each column. Whole-numbered columns may be off by a step."""
    if not small.shape[1]:
        return np.zeros(0)
    sample, large = _filled(small[:: len(small) // _GUESS_SAMPLE + 1]), _filled(large)
    gap = np.sort(least_gaps(sample, large))[len(sample) * 2 // 3] / np.sqrt(small.shape[1])
    steps = np.diff(np.sort(large[:: len(large) // _FIT_SAMPLE + 1], axis=0), axis=0)
    step = steps.min(axis=0, where=steps > 1e-9, initial=1.0)
    return np.maximum(np.maximum(1.5 * gap, step / 3), LEAST_NOISE)


def _repeats(small: Floats, large: Floats) -> Ints:
    mixing = np.sqrt(np.arange(2, small.shape[1] + 2) + np.pi)
    wanted, keys = (small * mixing).sum(axis=1), np.sort((large * mixing).sum(axis=1))
    return (np.searchsorted(keys, wanted, "right") - np.searchsorted(keys, wanted, "left")) * ~np.isnan(
        wanted
    )
