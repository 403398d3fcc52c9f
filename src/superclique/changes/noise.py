"""The noise of an image's sections, as measured on controls: sections taken at wrong places."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import toeplitz

from ..arrays import Floats, Ints, concatenated
from .sections import ACROSS, CrossSections
from .stretches import Stretches

_CONTROL = 9.0  # units from a line to its control, so that their windows do not overlap
_APART = 3  # stretches that share no noise, even after a speckle filter
_PROBE = np.exp(-(ACROSS**2))  # a ridge of middling width, to which the noise is scaled
# Chosen on simulated countryside and real streets:
_PLAIN_SHARE = 0.8  # of the controls; the others are taken to have landed on some line
_NOISE_FLOOR = 0.02  # of the mean variance, at every frequency: the shapes are not exact
_OUTLYING = 3.0  # standard deviations at which controls are clipped
# Filtered noise is both redundant and smooth. Dense lines make it only the first, oversampling the second.
_FILTERED = 2.7, 4.0  # the redundancy of the smoothest real images, and that after a 5 x 5 Lee filter
_SMOOTH = (
    0.62  # the unrest, over that between stretches `_APART`: under 0.54 after Lee filters, else over 0.7
)

_MAD = 1.4826  # standard deviations of a Gaussian in its median absolute deviation
_LAG = toeplitz(np.arange(len(ACROSS)))
_CENTRING = np.eye(len(ACROSS)) - 1 / len(ACROSS)


@dataclass(frozen=True, eq=False)
class SectionNoise:
    """`whiten` (window, window) takes the noise to unit variance, and the mean of a window to nothing.

    So many stretches in a row as `redundancy` hold the evidence of one. `unrest` is the usual one.
    `filtered` says from 0 to 1 how far it is like that left by a speckle filter.
    """

    whiten: Floats
    redundancy: float
    unrest: float
    filtered: float

    def unit(self, shapes: Floats) -> Floats:
        """Shapes (k, window) as whitened unit vectors."""
        whitened = shapes @ self.whiten
        return whitened / np.linalg.norm(whitened, axis=-1, keepdims=True)


def with_controls(stretches: Stretches, unit: float) -> Stretches:
    """The stretches, followed by their controls: the same moved aside, every other stroke to the left."""
    aside = stretches.normal * (_CONTROL * unit * (1 - stretches.stroke % 2 * 2))[:, None]
    numbers = {name: getattr(stretches, name) + len(stretches) for name in ("stroke", "arc")}
    return concatenated([stretches, replace(stretches, ends=stretches.ends + aside[:, None], **numbers)])


def noise_of(controls: CrossSections, stroke: Ints) -> SectionNoise:
    """Fit a stationary covariance to the plainer of the controls, which lie on these strokes."""
    unrest = quantile(controls.unrest[controls.unrest > 0], 0.5) if controls.unrest.any() else 1.0
    windows = controls.middle * np.sqrt(controls.weights(unrest))[:, None]
    # What a control has in common with those further along is some line that it landed on.
    seen = (windows[_APART:] - windows[:-_APART]).compress(
        controls.seen[_APART:] | controls.seen[:-_APART], 0
    )
    whitened = seen @ _whitening(seen).astype(np.float32)
    energy = np.einsum("nx,nx->n", whitened, whitened)
    whiten = _whitening(seen.compress(energy <= quantile(energy, _PLAIN_SHARE), axis=0))

    ridge = windows @ (whiten @ SectionNoise(whiten, 1, 1, 0).unit(_PROBE)).astype(np.float32)
    spread = robust_spread(ridge[controls.seen])
    ridge = np.clip(ridge / spread, -_OUTLYING, _OUTLYING)
    shared = sum((ridge[k:] * ridge[:-k]) @ (stroke[k:] == stroke[:-k]) for k in range(1, _APART + 1))
    redundancy = max(float((ridge @ ridge + 2 * shared) / controls.seen.sum()), 1)
    is_smooth = unrest < _SMOOTH * quantile(np.einsum("nx,nx->n", seen, seen), 0.5)
    return SectionNoise(
        whiten / spread, redundancy, unrest, is_smooth * float(np.interp(redundancy, _FILTERED, [0, 1]))
    )


def _whitening(windows: Floats) -> Floats:
    """From the variogram of (n, window) samples of noise."""
    products = windows.T @ windows / len(windows)
    halves = (products.diagonal()[:, None] + products.diagonal()) / 2 - products
    variogram = np.bincount(_LAG.ravel(), halves.ravel()) / np.bincount(_LAG.ravel())
    values, vectors = np.linalg.eigh(-_CENTRING @ variogram[_LAG] @ _CENTRING)
    values = np.maximum(values, 0) + _NOISE_FLOOR * values.mean()
    return _CENTRING @ (vectors / np.sqrt(values)) @ vectors.T


def quantile(values: Floats, share: float) -> float:
    """The nearest of the values: `np.quantile` takes ten times as long on a few thousand."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def robust_spread(values: Floats) -> float:
    """The standard deviation about zero of the Gaussian core of some values."""
    return _MAD * quantile(np.abs(values), 0.5)
