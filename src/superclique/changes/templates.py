"""What the map's lines look like in one image, learnt from the profiles across them.

Within a window around a line, a profile divided by its mean is

    step * ramp(x) + ridge * bump(x) + relief(x) + noise.

The step between two fields is anything, and says little of what stands between them. The ridge is negative
for a dark line, and nothing for a bare border. The relief is the rest of the lines' mean profile: the lean
of a crown and its shadow. Ridge and relief are regressed on a line's heading and on the ground beside it.
The noise is measured on control profiles, taken at wrong places. It is the unit of all contrasts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr

from ..arrays import Floats
from .sections import ACROSS, Noise, Sections, slid
from .stretches import Runs, Stretches

BUMPS = np.exp(-0.5 * (ACROSS / (0.5 * 1.2 ** np.arange(7))[:, None]) ** 2)
"""The shapes that a ridge may have: Gaussians with standard deviations from half a unit to one and a half."""
_RAMPS = ndtr(ACROSS / np.array([[0.5], [0.7], [1.0]]))
_RELIEF_SHAPES = 3
_ODD = np.array([1] * 6 + [-1] * 4, np.float32)  # whether a covariate changes sign with the heading
_LOPSIDED = 0.4  # of the typical ridge; chance gives lines without a height about half of this
_SCEPTICISM = 2.0  # times its variance is taken off a coefficient's square, since it is one of many


@dataclass(frozen=True, eq=False)
class Ground:
    """What a line's appearance is regressed on.

    `levels` are the lowest, the typical and the highest log brightness beside the map's lines, and `width`
    is their typical width.
    """

    levels: Floats
    width: float

    @classmethod
    def of(cls, sections: Sections, stretches: Stretches) -> "Ground":
        widths, levels = stretches.width[stretches.width > 0], sections.ground[sections.seen]
        return cls(np.quantile(levels, [0.005, 0.5, 0.995]), float(np.median(widths)) if len(widths) else 1.0)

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
    ridges, `step_variance` the variance of their steps, and a ridge of 1 is `gain` times the ground's
    brightness.
    """

    noise: Noise
    ground: Ground
    filters: Floats
    trends: Floats
    contrast: float
    step_variance: float
    gain: float

    @property
    def lean(self) -> Floats:
        """How lopsided the lines that head along x and along y are. It changes sign with the pass, and is
        zero where they are hardly lopsided.
        """
        trends = self.trends[_ODD < 0][:2]
        lean = trends @ self.filters[1:] @ (ACROSS * np.exp(-(ACROSS**2) / 4))
        return lean * (np.linalg.norm(trends) > _LOPSIDED * self.contrast)

    def expected(self, sections: Sections, stretches: Stretches) -> Floats:
        """The (n, k - 1) ridge and relief that each stretch should show."""
        return self.ground.covariates(sections, stretches) @ self.trends

    def measured(self, sections: Sections) -> Floats:
        """The (k, n, offsets) contrasts of lines at every offset that the profiles have room for."""
        return slid(self.filters, sections.shapes)


def learn_template(sections: Sections, stretches: Stretches, noise: Noise, place: Floats) -> Template:
    """Regress the profiles on their covariates. `place` (n, offsets) is the probability that each stretch
    stands at each offset, and adds up to less than one where it may be gone.
    """
    standing = place.sum(axis=1) + 1e-9
    share, weight = place / standing[:, None], standing * sections.weights(noise.unrest)
    weight /= weight.sum()
    windows = np.einsum("ndx,nd->nx", sliding_window_view(sections.shapes, len(ACROSS), axis=1), share)
    windows = windows @ noise.whiten.astype(np.float32)
    # Stretches a little apart share their line, but not their noise.
    moments = (windows[2:].T * weight[2:]) @ windows[:-2]
    ramp, bump = _likeliest(_RAMPS, noise, moments), _likeliest(BUMPS, noise, moments)
    basis = noise.unit(np.array([ramp, bump]))  # one is odd and one even, so they are orthogonal

    ground = Ground.of(sections, stretches)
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
    trends = apart @ _shrunk(effects, covariates * weight[:, None], residuals, stretches.arcs)

    filters = basis @ noise.whiten.T
    squares = (np.square(slid(filters[:2], sections.shapes)) * share).sum(axis=2)
    variance = 1 / sections.weights(noise.unrest)[sections.seen]
    step, ridge = np.maximum(squares @ weight - variance @ weight[sections.seen], 1e-3)
    return Template(
        noise, ground, filters, trends, float(np.sqrt(ridge)), float(step), float(1 / (filters[1] @ bump))
    )


def _likeliest(shapes: Floats, noise: Noise, moments: Floats) -> Floats:
    """The one of (k, window) shapes that holds most of the whitened profiles' second `moments`."""
    units = noise.unit(shapes)
    return shapes[np.argmax((units @ moments * units).sum(axis=1))]


def _shrunk(trends: Floats, influence: Floats, residuals: Floats, arcs: Runs) -> Floats:
    """Coefficients drawn towards zero as far as chance could have made them (James and Stein).

    Their errors are summed by the arc, whose stretches are far from independent.
    """
    errors = arcs.sums(influence[:, :, None] * residuals[:, None])
    return trends * np.maximum(1 - _SCEPTICISM * np.square(errors).sum(axis=0) / (trends**2 + 1e-12), 0)
