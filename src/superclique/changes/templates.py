"""What the map's lines look like in one image, learnt from the profiles across them.

Within a window around a line, a profile divided by its mean is

    step * ramp(x) + ridge * bump(x) + relief(x) + noise.

The step between two fields is anything, and says little of what stands between them. The ridge is negative
for a dark line, and nothing for a bare border. The relief is the rest of the lines' mean profile: the lean
of a crown and its shadow. Ridge and relief are regressed on a line's heading and on the ground beside it.
The noise is measured on control profiles, taken at wrong places. It is the unit of all contrasts.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import toeplitz
from scipy.special import ndtr

from ..arrays import Floats, Ints, Mask
from .profiles import SPACING, STRETCH
from .stretches import Stretches, opens

WINDOW = 8
"""Samples to each side of a line in which its appearance is described."""

_ACROSS = np.arange(-WINDOW, WINDOW + 1) * SPACING
BUMPS = np.exp(-0.5 * (_ACROSS / (0.5 * 1.2 ** np.arange(7))[:, None]) ** 2)
"""The shapes that a ridge may have: Gaussians with standard deviations from half a unit to one and a half."""
_RAMPS = ndtr(_ACROSS / np.array([[0.5], [0.7], [1.0]]))
_PLAIN_SHARE = 0.8  # of the controls; the others are taken to have landed on some line
_NOISE_FLOOR = 0.02  # of the mean variance, at every frequency: the shapes are not exact
_RELIEF_SHAPES = 3
_FLANK = 5  # samples from a line to the ground beside it
_ODD = np.array([1] * 6 + [-1] * 4, np.float32)  # whether a covariate changes sign with the heading
_SCEPTICISM = 2.0  # times its variance is taken off a coefficient's square, since it is one of many
_UNREST = 0.4  # the share of a profile's variance that its own unrest predicts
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
        shapes, ground = profiles / mean[:, None] - seen[:, None], stretches.smoothed(np.log(ground), seen, 2)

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
    seen = plain = windows[controls.seen]
    size = len(_ACROSS)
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

    ridge = windows @ (whiten @ Noise(whiten, 1, 1).unit(BUMPS[2]))
    spread = robust_spread(ridge[controls.seen])
    ridge = np.clip(ridge / spread, -2.5, 2.5)
    shared = sum((ridge[k:] * ridge[:-k]) @ (stretches.arc[k:] == stretches.arc[:-k]) for k in (1, 2, 3))
    return Noise(whiten / spread, max(1 + 2 * float(shared / (ridge @ ridge)), 1), unrest)


def robust_spread(values: Floats) -> float:
    """The standard deviation about zero of the Gaussian core of some values."""
    return _MAD * float(np.median(np.abs(values)))


@dataclass(frozen=True, eq=False)
class Ground:
    """What a line's appearance is regressed on.

    `levels` are the lowest, the typical and the highest log brightness beside the map's lines, and `width`
    is their typical width.
    """

    levels: Floats
    width: float

    def covariates(self, sections: Sections, stretches: Stretches) -> Floats:
        """(n, 10). A hedge has a brightness of its own, so its contrast grows as the ground gets darker."""
        (x, y), (low, typical, high) = stretches.heading.T.astype("f"), self.levels.astype("f")
        darkness = np.exp(typical - np.clip(sections.ground, low, high)) - 1
        breadth = np.where(stretches.width > 0, np.minimum(stretches.width / self.width, 3) - 1, 0)
        even = np.ones(len(x)), darkness, breadth, stretches.at_end, x * x - y * y, 2 * x * y
        return np.array([*even, x, y, darkness * x, darkness * y], np.float32).T


@dataclass(frozen=True, eq=False)
class Template:
    """`filters` (k, window) measure the step, the ridge and the shapes of the relief.

    `trends` (covariates, k - 1) predict all but the step. `contrast` is the root mean square of the lines'
    ridges, `step_variance` the variance of their steps, and a ridge of 1 is `gain` times the ground's brightness.
    """

    noise: Noise
    ground: Ground
    filters: Floats
    trends: Floats
    contrast: float
    step_variance: float
    gain: float

    def expected(self, sections: Sections, stretches: Stretches) -> Floats:
        """The (n, k - 1) ridge and relief that each stretch should show."""
        return self.ground.covariates(sections, stretches) @ self.trends

    def measured(self, sections: Sections) -> Floats:
        """The (k, n, offsets) contrasts of lines at every offset that the profiles have room for."""
        return slid(self.filters, sections.shapes)


def slid(filters: Floats, shapes: Floats) -> Floats:
    """The (k, n, offsets) responses of (k, window) filters at every place within (n, samples) profiles."""
    return shapes @ np.tensordot(filters.astype(np.float32), _placements(shapes.shape[1]), 1)


@cache
def _placements(size: int) -> Floats:
    """(window, size, offsets): which sample each tap of a filter meets at each offset."""
    return sliding_window_view(np.eye(size, dtype=np.float32), len(_ACROSS), axis=1).transpose(2, 0, 1).copy()


def learn_template(sections: Sections, stretches: Stretches, noise: Noise, place: Floats) -> Template:
    """Regress the profiles on their covariates. `place` (n, offsets) is the probability that each stretch
    stands at each offset, and adds up to less than one where it may be gone.
    """
    standing = place.sum(axis=1) + 1e-9
    share, weight = place / standing[:, None], standing * sections.weights(noise.unrest)
    weight /= weight.sum()
    windows = np.einsum("ndx,nd->nx", sliding_window_view(sections.shapes, len(_ACROSS), axis=1), share)
    windows = windows @ noise.whiten.astype(np.float32)
    moments = (windows.T * weight) @ windows
    ramp, bump = (
        each[np.argmax((noise.unit(each) @ moments * noise.unit(each)).sum(axis=1))]
        for each in (_RAMPS, BUMPS)
    )
    basis = noise.unit(np.array([ramp, bump]))  # one is odd and one even, so they are orthogonal

    levels, drawn = (
        np.quantile(sections.ground[sections.seen], [0.005, 0.5, 0.995]),
        stretches.width[stretches.width > 0],
    )
    ground = Ground(levels, float(np.median(drawn)) if len(drawn) else 1.0)
    covariates = ground.covariates(sections, stretches)
    # A line walked the other way has the mirrored profile, so each counts once in each direction.
    gram, cross = (covariates.T * weight) @ covariates, (covariates.T * weight) @ windows
    gram, cross = (gram + gram * np.outer(_ODD, _ODD)) / 2, (cross + _ODD[:, None] * cross[:, ::-1]) / 2
    # Each covariate is rid of those before it, so that its own effect can be shrunk.
    apart = np.linalg.inv(np.linalg.cholesky(gram + np.diag(gram.diagonal() * 1e-3 + 1e-6))).T.astype("f")
    covariates, effects = covariates @ apart, apart.T @ cross
    relief = effects - effects @ basis.T @ basis
    basis = np.vstack([basis, np.linalg.eigh(relief.T @ relief)[1].T[-_RELIEF_SHAPES:]])
    effects = (effects @ basis[1:].T).astype("f")
    residuals = windows @ basis[1:].T.astype("f") - covariates @ effects
    trends = apart @ _shrunk(effects, covariates * weight[:, None], residuals, stretches.arc)

    filters = basis @ noise.whiten.T
    squares = (np.square(slid(filters[:2], sections.shapes)) * share).sum(axis=2)
    variance = 1 / sections.weights(noise.unrest)[sections.seen]
    step, ridge = np.maximum(squares @ weight - variance @ weight[sections.seen], 1e-3)
    return Template(
        noise, ground, filters, trends, float(np.sqrt(ridge)), float(step), float(1 / (filters[1] @ bump))
    )


def _shrunk(trends: Floats, influence: Floats, residuals: Floats, arc: Ints) -> Floats:
    """Coefficients drawn towards zero as far as chance could have made them (James and Stein).

    Their errors are summed by the arc, whose stretches are far from independent.
    """
    errors = np.add.reduceat(influence[:, :, None] * residuals[:, None], np.flatnonzero(opens(arc)))
    return trends * np.maximum(1 - _SCEPTICISM * np.square(errors).sum(axis=0) / (trends**2 + 1e-12), 0)
