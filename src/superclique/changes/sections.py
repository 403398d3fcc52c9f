"""Profiles made comparable, and their noise as measured on controls: profiles taken at wrong places."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import toeplitz

from ..arrays import Floats, Mask
from .dates import Date
from .profiles import SPACING, STRETCH, Brightness, profiles_across
from .stretches import Stretches

WINDOW = 8
"""Samples to each side of a line in which its appearance is described."""
ACROSS = np.arange(-WINDOW, WINDOW + 1) * SPACING
"""The places of a window's samples, in units."""

_FIELD = 4  # stretches to each side over which the ground is averaged
_APART = 3  # stretches that share no noise
_FLANK = 5  # samples from a line to the ground beside it
_CONTROL = 9.0  # units from a line to its control
_PLAIN_SHARE = 0.8  # of the controls; the others are taken to have landed on some line
_NOISE_FLOOR = 0.02  # of the mean variance, at every frequency: the shapes are not exact
_PROBE = np.exp(-(ACROSS**2))  # a ridge of middling width, to which the noise is scaled
_UNREST = 0.4  # the share of a profile's variance that its own unrest predicts
_OUTLYING = 3.0  # standard deviations at which controls are clipped
_MAD = 1.4826  # standard deviations of a Gaussian in its median absolute deviation


@dataclass(frozen=True, eq=False)
class Sections:
    """Profiles as `shapes` (n, samples): over their mean, less one. Those that are not `seen` are flat.

    `ground` is the log brightness beside the line, and `length` a stretch's over the usual one.
    `unrest` is the mean square by which a profile differs from its neighbours', which a line does not raise.
    """

    shapes: Floats
    seen: Mask
    ground: Floats
    length: Floats
    unrest: Floats

    @classmethod
    def of(cls, profiles: Floats, stretches: Stretches, unit: float) -> "Sections":
        size = profiles.shape[1]
        beside = np.abs(np.arange(size) - size // 2) >= _FLANK
        mean, ground = np.array([np.full(size, 1 / size), beside / beside.sum()], np.float32) @ profiles.T
        seen = mean > 0
        mean[~seen] = ground[~seen] = 1
        shapes, ground = (
            profiles / mean[:, None] - seen[:, None],
            stretches.smoothed(np.log(ground), seen, _FIELD),
        )

        change = np.diff(shapes[:, size // 2 - WINDOW : size // 2 + WINDOW + 1], axis=0)
        paired = np.pad((np.diff(stretches.stroke) == 0) & seen[1:] & seen[:-1], 1).astype(np.float32)
        square = np.pad(np.einsum("nx,nx->n", change, change), 1) * paired
        unrest = (square[1:] + square[:-1]) / np.maximum(paired[1:] + paired[:-1], 1)
        return cls(shapes, seen, ground, (seen * stretches.length / (STRETCH * unit)).astype("f"), unrest)

    @property
    def middle(self) -> Floats:
        """The window around the line as it is drawn."""
        centre = self.shapes.shape[1] // 2
        return self.shapes[:, centre - WINDOW : centre + WINDOW + 1]

    def weights(self, usual: float) -> Floats:
        """The precision of each profile, as under Student's t, where the `usual` unrest has a weight of 1."""
        excess = np.where(self.unrest > 0, self.unrest / np.float32(usual), np.float32(1))
        return self.length / (1 + _UNREST * (excess - 1))


def sections_of(date: Date, rule: Brightness, stretches: Stretches, unit: float, reach: int) -> Sections:
    """The sections of `reach` samples to each side."""
    return Sections.of(profiles_across(date, rule, stretches, unit, reach), stretches, unit)


def controls_of(stretches: Stretches, unit: float) -> Stretches:
    """The stretches moved aside, every other stroke to the left."""
    aside = stretches.normal * (_CONTROL * unit * (-1) ** stretches.stroke)[:, None]
    return replace(stretches, ends=stretches.ends + aside[:, None])


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of one image's profiles. `whiten` (window, window) takes it to unit variance, and the
    mean of a window to nothing. So many stretches in a row as `redundancy` hold the evidence of one.
    """

    whiten: Floats
    redundancy: float
    unrest: float

    def unit(self, shapes: Floats) -> Floats:
        """Shapes (k, window) as whitened unit vectors."""
        whitened = shapes @ self.whiten
        return whitened / np.linalg.norm(whitened, axis=-1, keepdims=True)


def noise_of(controls: Sections, stretches: Stretches) -> Noise:
    """Fit a stationary covariance to the plainer of the controls."""
    unrest = float(np.median(controls.unrest[controls.unrest > 0])) if controls.unrest.any() else 1.0
    windows = controls.middle * np.sqrt(controls.weights(unrest))[:, None]
    # What a control has in common with those further along is some line that it landed on.
    seen = plain = (windows[_APART:] - windows[:-_APART])[controls.seen[_APART:] | controls.seen[:-_APART]]
    size = len(ACROSS)
    centring, lag = np.eye(size) - 1 / size, toeplitz(np.arange(size)).ravel()
    for _ in range(2):
        products = plain.T @ plain / len(plain)
        halves = (products.diagonal()[:, None] + products.diagonal()) / 2 - products
        variogram = np.bincount(lag, halves.ravel()) / np.bincount(lag)
        values, vectors = np.linalg.eigh(-centring @ toeplitz(variogram) @ centring)
        values = np.maximum(values, 0) + _NOISE_FLOOR * values.mean()
        whiten = centring @ (vectors / np.sqrt(values)) @ vectors.T
        energy = np.square(seen @ whiten.astype(np.float32)).sum(axis=1)
        plain = seen[energy <= np.quantile(energy, _PLAIN_SHARE)]

    ridge = windows @ (whiten @ Noise(whiten, 1, 1).unit(_PROBE))
    spread = robust_spread(ridge[controls.seen])
    ridge = np.clip(ridge / spread, -_OUTLYING, _OUTLYING)
    shared = sum(
        (ridge[k:] * ridge[:-k]) @ (stretches.stroke[k:] == stretches.stroke[:-k]) for k in (1, 2, 3)
    )
    return Noise(whiten / spread, max(float((ridge @ ridge + 2 * shared) / controls.seen.sum()), 1), unrest)


def robust_spread(values: Floats) -> float:
    """The standard deviation about zero of the Gaussian core of some values."""
    return _MAD * float(np.median(np.abs(values)))


def slid(filters: Floats, shapes: Floats) -> Floats:
    """The (k, n, offsets) responses of (k, window) filters at every place within (n, samples) profiles."""
    return shapes @ np.tensordot(filters.astype(np.float32), _placements(shapes.shape[1]), 1)


@cache
def _placements(size: int) -> Floats:
    """(window, size, offsets): which sample each tap of a filter meets at each offset."""
    return sliding_window_view(np.eye(size, dtype=np.float32), len(ACROSS), axis=1).transpose(2, 0, 1).copy()
