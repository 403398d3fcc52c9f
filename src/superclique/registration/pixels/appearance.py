"""What a mapped line looks like in one scene, learnt from the profiles under the map.

A profile is `ridge * bump(x) + step * ramp(x) + noise`, in decibels. The noise is measured on control
profiles, taken at wrong places in the same image, and gives the best linear filter for each of the two
contrasts. A line is of one of three kinds, each a Gaussian in the plane of the contrasts:

    ridge: brighter than both sides     valley: darker than both     step: a change of level alone
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import ndtr, softmax

from ...arrays import Floats
from .profiles import ACROSS, Profiles

KINDS = ("ridge", "valley", "step")
# Standard deviations in cells, tried for the bump and the ramp: from a sharp line up to what a profile holds.
WIDTHS = 0.58 * 1.2 ** np.arange(8)

# Judgements, unless a source is given.
_PLAIN_SHARE = 0.75  # of the controls; the others are taken to have landed on some line
_NOISE_FLOOR = 0.02  # of the mean variance, at every frequency: the shapes are not exact
_LEAST_VARIANCE = 1e-3  # dB^2, for images without noise
_SIGNS = np.array([1.0, -1.0, 0.0])  # of each kind's ridge
_LEAST_SPREAD = 0.1  # of the noise's variance, for a kind's own
_FAINTEST = 1.5  # standard deviations of the noise: a poor warp makes any ridge look fainter than it is
_ROUNDS = 6  # of EM
_LAG, _CENTRING = toeplitz(np.arange(len(ACROSS))), np.eye(len(ACROSS)) - 1 / len(ACROSS)


@dataclass(frozen=True)
class Filters:
    """Matched filters for the ridge and the step contrast, and the noise that they let through.

    A contrast's variance on a piece of length L is `variance / L`.
    """

    precision: Floats  # the inverse covariance of a profile's noise, for unit length
    widths: tuple[float, float]  # of the bump and the ramp
    salience: float  # how far the map's lines stand out through these filters, beyond the controls

    @cached_property
    def variance(self) -> Floats:
        """That of the two contrasts, in dB."""
        shapes = np.array(_shapes(ACROSS, *self.widths))
        return 1 / (shapes @ self.precision * shapes).sum(axis=1)

    def sharpened(self, scatter: float) -> "Filters":
        """The filters for each line on its own, if the lines that these were learnt on `scatter` so far."""
        bump, ramp = np.sqrt(np.maximum(np.square(self.widths) - scatter**2, WIDTHS[0] ** 2))
        return replace(self, widths=(bump, ramp))

    def at(self, offsets: Floats, bump: Floats | None = None) -> Floats:
        """The (2, len(ACROSS), len(offsets)) filters for lines that lie off the middle of a profile.

        `bump` may give another shape of line than a Gaussian, at each sample and offset.
        """
        plain, ramp = _shapes(ACROSS[:, None] - offsets, *self.widths)
        unit = _unit_filters(self.precision, plain if bump is None else bump, ramp)
        return (unit * np.sqrt(self.variance)[:, None, None]).astype(np.float32)

    def weights(self, length: Floats) -> Floats:
        """The (n, 2) precisions of the contrasts of pieces of these lengths."""
        return length[:, None] / self.variance


@dataclass(frozen=True)
class Kinds:
    """For each of `KINDS`: its share of the map's lines, its mean `ridge`, and the (3, 2) variances.

    The rest of the lines, `1 - share.sum()`, do not show at all.
    """

    share: Floats
    ridge: Floats
    variance: Floats

    @property
    def commonest(self) -> str:
        return KINDS[int(self.share.argmax())]


def learn_filters(lines: Profiles, controls: Profiles) -> Filters:
    """The filters that best tell the profiles under the map from the controls. All are observed."""
    precision = _noise_precision(controls)
    unit = _unit_filters(precision, *_shapes(ACROSS[:, None], WIDTHS, WIDTHS))
    merit = _salience(unit, lines) - _salience(unit, controls)
    ridge, step = WIDTHS[merit.argmax(axis=1)]
    return Filters(precision, (float(ridge), float(step)), float(merit.max(axis=1).sum()))


def _shapes(x: Floats, bump_width: Floats | float, ramp_width: Floats | float) -> tuple[Floats, Floats]:
    return np.exp(-0.5 * (x / bump_width) ** 2), ndtr(x / ramp_width)


def _unit_filters(precision: Floats, bump: Floats, ramp: Floats) -> Floats:
    """Uncorrelated filters for the columns of two shapes. All pass the same noise, so none is favoured."""
    step = precision @ ramp
    bump = bump - ramp * (bump * step).sum(axis=0) / (ramp * step).sum(axis=0)
    shapes, filters = np.array([bump, ramp]), np.array([precision @ bump, step])
    return filters / np.sqrt((shapes * filters).sum(axis=1, keepdims=True))


def _noise_precision(controls: Profiles) -> Floats:
    """The inverse of a stationary covariance that fits the plainer controls, blind to a profile's mean."""
    scaled = controls.decibels * np.sqrt(controls.looks, dtype=float)[:, None]
    plain = scaled
    for _ in range(3):
        products = plain.T @ plain / len(plain)
        halves = (products.diagonal()[:, None] + products.diagonal()) / 2 - products
        variogram = np.bincount(_LAG.ravel(), halves.ravel()) / np.bincount(_LAG.ravel())
        values, vectors = np.linalg.eigh(-_CENTRING @ variogram[_LAG] @ _CENTRING)
        values = np.maximum(values, 0) + _NOISE_FLOOR * values.mean() + _LEAST_VARIANCE
        vectors = _CENTRING @ vectors
        precision = (vectors / values) @ vectors.T
        energy = np.einsum("ij,ij->i", scaled @ precision, scaled)
        plain = scaled[energy <= np.sort(energy)[int(_PLAIN_SHARE * (len(energy) - 1))]]
    return precision


def _salience(unit: Floats, profiles: Profiles) -> Floats:
    """How far each contrast stands out of the noise, as a mean that a few bright lines do not rule."""
    return np.log1p((profiles.decibels @ unit.astype(np.float32)) ** 2 * (profiles.looks[:, None] / 4)).mean(
        axis=1
    )


def log_ratio(contrast: Floats, weight: Floats, mean: Floats, variance: Floats) -> Floats:
    """log N(contrast; mean, variance + 1 / weight) - log N(contrast; 0, 1 / weight). 0 if `weight` is."""
    spread = 1 + variance * weight
    return (weight * (contrast**2 - (contrast - mean) ** 2 / spread) - np.log(spread)) / 2


def learn_kinds(contrasts: Floats, weights: Floats, strength: Floats) -> Kinds:
    """Fit the mixture to the (n, 2) contrasts under the map, of precisions `weights`, by EM."""
    size = np.sqrt(np.maximum(np.average(contrasts**2, axis=0, weights=weights), _LEAST_VARIANCE))
    kinds = Kinds(np.full(3, 0.3), size[0] * _SIGNS, size**2 * [[0.3, 1], [0.3, 1], [0.1, 1]])
    contrast, weight = (np.ascontiguousarray(each.T)[:, None] for each in (contrasts, weights))
    noise = 1 / np.median(weights, axis=0)
    for _ in range(_ROUNDS):
        kinds = _improved(contrast, weight, strength, noise, kinds)
    return kinds


def _improved(contrast: Floats, weight: Floats, strength: Floats, noise: Floats, kinds: Kinds) -> Kinds:
    """One round of EM, by Fisher scoring: the plain update crawls where noise exceeds the lines' spread.

    Arrays run over the two contrasts, then the kinds, then the lines.
    """
    mean, variance = np.zeros((2, len(KINDS), len(strength))), kinds.variance.T[..., None]
    mean[0] = kinds.ridge[:, None] * strength
    scores = log_ratio(contrast, weight, mean, variance).sum(axis=0) + np.log(kinds.share)[:, None]
    member = softmax(np.vstack([scores, np.full(len(strength), np.log1p(-kinds.share.sum()))]), axis=0)[:-1]
    precision = weight / (1 + variance * weight)
    pull = member * precision + 1e-12

    ridge = pull[0] @ (contrast[0, 0] * strength) / (pull[0] @ strength**2)
    ridge = _SIGNS * np.maximum(_SIGNS * ridge, _FAINTEST * np.sqrt(noise[0]))
    mean[0] = ridge[:, None] * strength
    pull *= precision
    excess = (pull * ((contrast - mean) ** 2 - 1 / weight)).sum(axis=2) / pull.sum(axis=2)
    share = (member.sum(axis=1) + 0.5) / (len(strength) + 2)
    return Kinds(share, ridge, np.maximum(excess.T, _LEAST_SPREAD * noise))
