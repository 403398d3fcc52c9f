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

from ..arrays import Floats, Mask
from .profiles import SPACING, STRETCH
from .stretches import Stretches

WINDOW = 8
"""Samples to each side of a line in which its appearance is described."""

_ACROSS = np.arange(-WINDOW, WINDOW + 1) * SPACING
_WIDTHS = 0.5 * 1.2 ** np.arange(7)  # of the bump: standard deviations, in units
_RAMP = 0.6  # the same of the ramp's slope: the blur of a pixel
_PLAIN_SHARE = 0.8  # of the controls; the others are taken to have landed on some line
_NOISE_FLOOR = 0.02  # of the mean variance, at every frequency: the shapes are not exact
_RELIEF_SHAPES = 3
_ODD = np.array([1] * 8 + [-1] * 5, np.float32)  # whether a covariate changes sign with the heading
_UNSEEN = 30.0  # so many stretches without a trend are added to each regression
_MAD = 1.4826  # standard deviations of a Gaussian in its median absolute deviation


@dataclass(frozen=True, eq=False)
class Sections:
    """Profiles as `shapes` (n, samples): over their mean, less one. Those that are not `seen` are flat.

    `ground` is the log brightness beside the line, and `weight` a stretch's length over the usual one.
    """

    shapes: Floats
    seen: Mask
    ground: Floats
    weight: Floats

    @classmethod
    def of(cls, profiles: Floats, stretches: Stretches, unit: float) -> "Sections":
        mean = profiles @ np.full(profiles.shape[1], 1 / profiles.shape[1], np.float32)
        seen = mean > 0
        mean[~seen] = 1
        # The flanks alone would share their noise with the ridge, which is measured against them.
        shapes, ground = profiles / mean[:, None] - seen[:, None], stretches.smoothed(np.log(mean), seen, 2)
        return cls(shapes, seen, ground, (seen * stretches.length / (STRETCH * unit)).astype(np.float32))

    @property
    def middle(self) -> Floats:
        """The window around the line as it is drawn."""
        centre = self.shapes.shape[1] // 2
        return self.shapes[:, centre - WINDOW : centre + WINDOW + 1]


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise of one image's profiles. `whiten` (window, window) takes it to unit variance, and the
    mean of a window to nothing. So many stretches in a row as `redundancy` hold the evidence of one.
    """

    whiten: Floats
    redundancy: float

    def shapes(self, width: float) -> Floats:
        """The ramp, and the part of a bump that no ramp explains, as whitened unit vectors (2, window)."""
        ramp, bump = np.array([ndtr(_ACROSS / _RAMP), np.exp(-0.5 * (_ACROSS / width) ** 2)]) @ self.whiten
        return np.array([ramp / np.linalg.norm(ramp), bump / np.linalg.norm(bump)])  # one is odd, one even


def noise_of(controls: Sections, stretches: Stretches) -> Noise:
    """Fit a stationary covariance to the plainer of the controls."""
    windows = controls.middle * np.sqrt(controls.weight)[:, None]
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

    ridge = windows @ (whiten @ Noise(whiten, 1).shapes(_WIDTHS[2])[1])
    spread = robust_spread(ridge[controls.seen])
    ridge = np.clip(ridge / spread, -2.5, 2.5)
    shared = sum((ridge[k:] * ridge[:-k]) @ (stretches.arc[k:] == stretches.arc[:-k]) for k in (1, 2, 3))
    return Noise(whiten / spread, max(1 + 2 * float(shared / (ridge @ ridge)), 1))


def robust_spread(values: Floats) -> float:
    """The standard deviation about zero of the Gaussian core of some values."""
    return _MAD * float(np.median(np.abs(values)))


@dataclass(frozen=True, eq=False)
class Template:
    """`filters` (k, window) measure the step, the ridge and the shapes of the relief.

    `trends` (covariates, k - 1) predict all but the step. `ground` holds the lowest, the typical and the
    highest log brightness beside the lines, and `width` their typical width. `contrast` is the root mean
    square of their ridges, `step_variance` that of their steps, and `gain` the dB of a ridge of 1.
    """

    filters: Floats
    trends: Floats
    ground: Floats
    width: float
    contrast: float
    step_variance: float
    redundancy: float
    gain: float

    def expected(self, sections: Sections, stretches: Stretches) -> Floats:
        """The (n, k - 1) ridge and relief that each stretch should show."""
        return _covariates(sections, stretches, self.filters[0], self.ground, self.width) @ self.trends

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
    standing = place.sum(axis=1)
    share, weight = place / np.maximum(standing, 1e-9)[:, None], standing * sections.weight
    windows = np.einsum("ndx,nd->nx", sliding_window_view(sections.shapes, len(_ACROSS), axis=1), share)
    windows = windows @ noise.whiten.astype(np.float32)
    moments = (windows.T * weight) @ windows / weight.sum()
    width = max(_WIDTHS, key=lambda each: (bump := noise.shapes(each)[1]) @ moments @ bump)
    basis = noise.shapes(width)

    ground = np.quantile(sections.ground[sections.seen], [0.005, 0.5, 0.995])
    drawn = stretches.width[stretches.width > 0]
    typical_width = float(np.median(drawn)) if len(drawn) else 1.0
    covariates = _covariates(sections, stretches, noise.whiten @ basis[0], ground, typical_width)
    # A line walked the other way has the mirrored profile, so each counts once in each direction.
    gram, cross = (covariates.T * weight) @ covariates, (covariates.T * weight) @ windows
    gram, cross = (gram + gram * np.outer(_ODD, _ODD)) / 2, (cross + _ODD[:, None] * cross[:, ::-1]) / 2
    trends = np.linalg.solve(gram + np.diag(gram.diagonal() * _UNSEEN / weight.sum() + 1e-6), cross)

    relief = trends - trends @ basis.T @ basis
    basis = np.vstack([basis, np.linalg.eigh(relief.T @ gram @ relief)[1].T[-_RELIEF_SHAPES:]])
    filters = basis @ noise.whiten.T
    squares = (np.square(slid(filters[:2], sections.shapes)) * share).sum(axis=2)
    step, ridge = squares @ weight / weight.sum() - standing[sections.seen].sum() / weight.sum()
    return Template(
        filters=filters,
        trends=(trends @ basis[1:].T).astype(np.float32),
        ground=ground,
        width=typical_width,
        contrast=float(np.sqrt(max(ridge, 1e-3))),
        step_variance=float(max(step, 1e-3)),
        redundancy=noise.redundancy,
        gain=float(1 / (filters[1] @ np.exp(-0.5 * (_ACROSS / width) ** 2))),
    )


def _covariates(
    sections: Sections, stretches: Stretches, ramp: Floats, ground: Floats, width: float
) -> Floats:
    """(n, 8). A hedge has a brightness of its own, so its contrast grows as the ground gets darker."""
    x, y = stretches.heading.T
    darkness = np.exp(ground[1] - np.clip(sections.ground, ground[0], ground[2])) - 1
    breadth = np.where(stretches.width > 0, np.minimum(stretches.width / width, 3) - 1, 0)
    step = stretches.smoothed(np.clip(sections.middle @ ramp.astype("f"), -8, 8), sections.seen, 2)
    even = np.ones(len(x)), darkness, breadth, stretches.at_end, x * x - y * y, 2 * x * y, step * x, step * y
    columns = *even, x, y, darkness * x, darkness * y, step
    return np.array(columns, np.float32).T
