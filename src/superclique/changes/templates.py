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
from scipy.special import ndtr

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from ..simd import LANES, full, load_part, store_part, total
from .noise import SectionNoise, quantile, robust_spread
from .sections import ACROSS, FIELD, CrossSections, response
from .stretches import RowGroups, Stretches

BUMPS = np.exp(-0.5 * (ACROSS / (0.5 * 1.2 ** np.arange(7))[:, None]) ** 2)
"""The shapes that a ridge may have: Gaussians with standard deviations from half a unit to one and a half."""
RELIEF_SHAPES = 3
"""One for each way in which a relief varies: it is there, and it turns with either part of the heading."""

_RAMPS = ndtr(ACROSS / np.array([[0.5], [0.7], [1.0]]))  # steps, as sharp as pixels allow or twice as blurred
_ODD = np.array([1] * 6 + [-1] * 6, np.float32)  # whether a covariate changes sign with the heading
# Water lies so many standard deviations below the typical ground, of which the least is about 1 dB.
_WATER, _ALIKE = 4.0, 0.12  # chosen on simulated floods
_LOPSIDED = 0.4  # of the typical ridge; chance gives lines without a height about half of this
# Times its variance is taken off a coefficient's square, as it is one of many. Chosen on real images.
_SCEPTICISM = 3.0


@dataclass(frozen=True, eq=False)
class Covariates:
    """What a line's appearance is regressed on.

    `levels` are the lowest, the typical and the highest log brightness of the fields beside the map's lines.
    Ground that is darker than `water` is no field. `width` is the lines' typical width.
    """

    levels: Floats
    water: float
    width: float

    @classmethod
    def learnt(cls, sections: CrossSections, stretches: Stretches) -> "Covariates":
        widths, ground = stretches.width[stretches.width > 0], sections.ground[sections.seen]
        typical = quantile(ground, 0.5)
        water = typical - _WATER * max(robust_spread(sections.bank[sections.seen] - typical), _ALIKE)
        levels = np.array([quantile(ground[ground >= water], 0.005), typical, quantile(ground, 0.995)], "f")
        return cls(levels, water, quantile(widths, 0.5) if len(widths) else 1.0)

    def dry(self, sections: CrossSections, stretches: Stretches) -> Mask | bool:
        """Whether no water enters the `ground` of each stretch."""
        wet = (sections.bank < self.water) & sections.seen
        return not wet.any() or stretches.smoothed(wet.astype("f"), sections.seen, FIELD) == 0

    def of(self, sections: CrossSections, stretches: Stretches) -> Floats:
        """(12, n). A hedge has a brightness of its own, so its contrast grows as the ground gets darker.

        The heading enters by its first three harmonics. The fourth would let the lost lines of a grid of
        streets teach that diagonals show nothing.
        """
        (x, y), (low, typical, high) = stretches.heading.T.astype("f", order="C"), self.levels
        darkness, width = np.exp(typical - sections.ground.clip(low, high)) - 1, stretches.width.astype("f")
        breadth = np.minimum(width / self.width, 3) - (width > 0)
        even = np.ones_like(x), darkness, breadth, stretches.at_end, x * x - y * y, 2 * x * y
        odd = x, y, darkness * x, darkness * y, x * (4 * x * x - 3), y * (4 * y * y - 3)
        return np.array([*even, *odd], np.float32)


@dataclass(frozen=True, eq=False)
class Template:
    """`filters` (k, window) measure the step, the ridge and the shapes of the relief.

    `trends` (covariates, k - 1) predict all but the step. `contrast` is the root mean square of the lines'
    ridges, `step_variance` the variance of their steps, and a ridge of 1 is `gain` times the ground's
    brightness.
    """

    noise: SectionNoise
    covariates: Covariates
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

    def expected(self, sections: CrossSections, stretches: Stretches) -> Floats:
        """The (n, k - 1) ridge and relief that each stretch should show."""
        return self.covariates.of(sections, stretches).T @ self.trends


def learn_template(
    sections: CrossSections, stretches: Stretches, noise: SectionNoise, place: Floats
) -> Template:
    """Regress the profiles on their covariates. `place` (n, offsets) is the probability that each stretch
    stands at each offset, and adds up to less than one where it may be gone.
    """
    standing, precision = place @ np.ones(place.shape[1], "f") + 1e-9, sections.weights(noise.unrest)
    covariates = Covariates.learnt(sections, stretches)
    weight = standing * precision * (covariates.dry(sections, stretches) + np.float32(1e-6))
    weight, windows = weight / weight.sum(), np.empty((len(place), len(ACROSS)), np.float32)
    _centre(sections.shapes, place, standing, windows)
    windows = windows @ noise.whiten.astype(np.float32)
    # Stretches a little apart share their line, but not their noise.
    moments = windows[2:].T @ (weight[2:, None] * windows[:-2])

    values = covariates.of(sections, stretches)
    weighted = values * weight
    # A line walked the other way has the mirrored profile, so each counts once in each direction.
    gram, cross = weighted @ values.T, weighted @ windows
    gram, cross = (gram + gram * np.outer(_ODD, _ODD)) / 2, (cross + _ODD[:, None] * cross[:, ::-1]) / 2
    # Each covariate is rid of those before it, so that its own effect can be shrunk.
    apart = np.linalg.inv(np.linalg.cholesky(gram + np.diag(gram.diagonal() * 1e-3 + 1e-6))).T.astype("f")
    effects = apart.T @ cross
    ramp = _likeliest(_RAMPS, noise, moments)
    # Lines differ by their crowns, even where the shadow is stronger on average.
    bump = _likeliest(BUMPS, noise, moments - effects.T @ effects)
    basis = noise.unit(np.array([ramp, bump]))  # one is odd and one even, so they are orthogonal
    relief = effects - effects @ basis.T @ basis
    basis = np.vstack([basis, np.linalg.eigh(relief.T @ relief)[1].T[-RELIEF_SHAPES:]])
    effects = (effects @ basis[1:].T).astype("f")
    residuals = windows @ basis[1:].T.astype("f") - values.T @ (apart @ effects)
    trends = apart @ _shrunk(effects, weighted.T @ apart, residuals, stretches.strokes)

    filters = (basis @ noise.whiten.T).astype(np.float32)
    squares = (_mean_square(sections.shapes, filters, k, place, weight / standing) for k in range(2))
    variance = weight[sections.seen] @ (1 / precision[sections.seen])
    step, ridge = (max(float(each - variance), 1e-3) for each in squares)
    return Template(noise, covariates, filters, trends, ridge**0.5, step, float(1 / (filters[1] @ bump)))


@kernel
def _centre(shapes: Floats, place: Floats, standing: Floats, windows: Floats) -> None:
    """The mean window of each shape, over the offsets at which it may stand."""
    for i in range(len(shapes)):
        for first in range(0, windows.shape[1], LANES):
            window = full(0)
            for offset in range(place.shape[1]):
                window += load_part(shapes, (i, first + offset)) * place[i, offset]
            store_part(windows, (i, first), window * (1 / standing[i]))


@kernel
def _mean_square(shapes: Floats, filters: Floats, which: int, place: Floats, weight: Floats) -> float:
    """Of one filter's responses, each of which counts for its `place` times its stretch's `weight`."""
    squares = full(0)
    for i in range(len(shapes)):
        for first in range(0, place.shape[1], LANES):
            value = response(shapes, i, first, filters, which)
            squares += value * value * load_part(place, (i, first)) * weight[i]
    return total(squares)


def _likeliest(shapes: Floats, noise: SectionNoise, moments: Floats) -> Floats:
    """The one of (k, window) shapes that holds most of the whitened profiles' second `moments`."""
    units = noise.unit(shapes)
    return shapes[np.argmax((units @ moments * units).sum(axis=1))]


def _shrunk(trends: Floats, influence: Floats, residuals: Floats, strokes: RowGroups) -> Floats:
    """Coefficients drawn towards zero as far as chance could have made them (James and Stein).

    Their errors are summed by the stroke, whose stretches are far from independent.
    """
    variance = np.zeros((trends.shape[1], LANES), np.float32)
    _add_squared_sums(strokes.edges, influence, residuals, variance)
    return trends * np.maximum(1 - _SCEPTICISM * variance.T[: len(trends)] / (trends**2 + 1e-12), 0)


@kernel
def _add_squared_sums(edges: Ints, influence: Floats, residuals: Floats, variance: Floats) -> None:
    for stroke in range(len(edges) - 1):
        for k in range(len(variance)):
            error = full(0)
            for i in range(edges[stroke], edges[stroke + 1]):
                error += load_part(influence, (i, 0)) * residuals[i, k]
            store_part(variance, (k, 0), load_part(variance, (k, 0)) + error * error)
