"""Where a line lies across each profile: a likelihood for every offset, and what it asks of a warp."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...compute import in_chunks, vector_kernel
from .appearance import Kinds
from .profiles import Profiles

OFFSETS = np.arange(-12, 13) / 4
"""The offsets at which a line is looked for, in cells."""

LEAST_SCATTER = 0.15
"""The scatter of the lines about the map that the spacing of `OFFSETS` can resolve."""

_SCATTERS = LEAST_SCATTER * 1.4 ** np.arange(8)
_SURELY_MORE = 2.0  # nats
_ROUGH = 0.5
_ASTRAY = 0.1  # the share of lines that are not where the map draws them, or are some other line
_BY_CHANCE, _MOST_SHOWN = 0.4, 0.9  # of the lines that show; the first is for fields 15 cells wide
_RARE_KIND = 0.03
_LARGEST_PULL = 3.0  # standard deviations
_ENOUGH_FOR_SCATTER = 800
_CHUNK = 4096


@dataclass(frozen=True)
class Curves:
    """`odds[i, k]`: that piece i shows its line at OFFSETS[k], against showing none or a stray one."""

    odds: Floats


@dataclass(frozen=True)
class Sightings:
    """Each piece's offset with its precision, the probability that it shows, and the lines' `scatter`."""

    offset: Floats
    weight: Floats
    shown: Floats
    scatter: float

    @property
    def rough(self) -> bool:
        """Whether the map's own errors outweigh the image's noise."""
        return self.scatter > _ROUGH


def offset_curves(
    profiles: Profiles, strength: Floats, weights: Floats, filters: tuple[Floats, Ints], kinds: Kinds
) -> Curves:
    """Slide filters across each profile: a stack of `Filters.at(OFFSETS)`, and each piece's own among them.

    `strength` (n,) scales the ridge that a piece should show, and `weights` (n, 2) are its precisions.
    """
    count = len(profiles.length)
    curves = Curves(np.empty((count, len(OFFSETS)), np.float32))
    common = kinds.share >= min(_RARE_KIND, kinds.share.max())
    shown = kinds.share[common].sum()
    table = np.column_stack([np.log(kinds.share / shown), kinds.ridge, kinds.variance])[common]
    pieces = profiles.decibels, weights, strength
    in_chunks(_slide, count, _CHUNK, *pieces, *filters, table, shown, curves.odds)
    return curves


def sight(curves: Curves, expected: Floats, least_scatter: float = 0.0) -> Sightings:
    """One Newton step on each curve's log likelihood from the `expected` offsets, as a measurement.

    Real lines scatter about the map, so a curve is first blurred by the scatter that fits best. While the
    warp is poor that is wide, and it narrows as the warp improves.
    """
    few = slice(None, None, len(expected) // _ENOUGH_FOR_SCATTER + 1)
    odds, near = np.ascontiguousarray(curves.odds[few]), np.ascontiguousarray(expected[few])
    scatter = float(max(_SCATTERS, key=lambda each: np.log1p(_moments(odds, near, each)[0]).sum()))
    scatter = max(scatter, least_scatter)
    mass, mean, variance = _moments(curves.odds, expected, scatter)
    shown = mass / (1 + mass)
    slope = shown * mean / scatter**2
    sharpness = shown * (1 - variance / scatter**2) / scatter**2
    # A weight must be positive, which a curvature is only on average: keep that average.
    weight = np.maximum(sharpness, (slope / _LARGEST_PULL) ** 2)
    curvature = sharpness.sum() - (slope * (1 - shown) * mean).sum() / scatter**2
    weight *= np.clip(curvature / max(weight.sum(), 1e-12), 0.5, 1)
    weight[weight < 1e-4] = 0
    step = np.divide(slope, weight, out=np.zeros_like(slope), where=weight > 0)
    return Sightings(expected + step, weight, shown, scatter)


def sure_scatter(curves: Curves) -> float:
    """The scatter about the middles of the curves; 0 unless it is surely more than the least."""
    fits = [np.log1p(_moments(curves.odds, np.zeros(len(curves.odds)), each)[0]).sum() for each in _SCATTERS]
    return float(_SCATTERS[np.argmax(fits)]) if max(fits) > max(fits[:2]) + _SURELY_MORE else 0.0


def agreement(curves: Curves, expected: Floats, scatter: float, shown: float) -> Floats:
    """Each piece's log likelihood ratio of lying at the `expected` offset, against being lost.

    In place, the share `shown` of the pieces show their lines. A lost one shows some other line by chance.
    """
    some, shown = curves.odds.mean(axis=1) / (1 - _ASTRAY), min(shown, _MOST_SHOWN)
    chance = _BY_CHANCE * shown
    lost = (1 - chance) / (1 - shown) * np.maximum(1 - _ASTRAY * some, 0) + chance / shown * some
    return np.log1p(_moments(curves.odds, expected, scatter)[0]) - np.log(lost)


def _moments(odds: Floats, expected: Floats, scatter: float) -> Floats:
    moments = np.empty((3, len(expected)))
    in_chunks(_weigh, len(expected), _CHUNK, odds, expected, scatter, moments)
    return moments


@vector_kernel
def _slide(
    start: int,
    stop: int,
    decibels: Floats,
    weights: Floats,
    strength: Floats,
    stack: Floats,
    own: Ints,
    kinds: Floats,
    shown: float,
    odds: Floats,
) -> None:
    """`appearance.log_ratio` at every offset. A row of `kinds`: log share, mean ridge, two variances."""
    size = odds.shape[1]
    ridge, step = np.empty(size, np.float32), np.empty(size, np.float32)
    scores = np.empty((len(kinds), size), np.float32)
    for i in range(start, stop):
        filters = stack[own[i]]
        for k in range(size):
            ridge[k] = step[k] = 0
        for x in range(decibels.shape[1]):
            for k in range(size):
                ridge[k] += decibels[i, x] * filters[0, x, k]
                step[k] += decibels[i, x] * filters[1, x, k]
        w_ridge, w_step, top = weights[i, 0], weights[i, 1], np.float32(0)
        for kind in range(len(kinds)):
            mean = kinds[kind, 1] * strength[i]
            ridge_spread, step_spread = 1 + kinds[kind, 2] * w_ridge, 1 + kinds[kind, 3] * w_step
            base = kinds[kind, 0] - np.log(ridge_spread * step_spread) / 2
            for k in range(size):
                of_ridge = w_ridge * (ridge[k] ** 2 - (ridge[k] - mean) ** 2 / ridge_spread)
                scores[kind, k] = base + (of_ridge + w_step * step[k] ** 2 * (1 - 1 / step_spread)) / 2
                top = max(top, scores[kind, k])
        anywhere = 1e-30
        for k in range(size):
            odds[i, k] = 0
            for kind in range(len(kinds)):
                odds[i, k] += np.exp(scores[kind, k] - top)
            anywhere += odds[i, k] / size
        otherwise = (1 - shown) / shown * np.exp(-top) + _ASTRAY * anywhere
        for k in range(size):
            odds[i, k] *= (1 - _ASTRAY) / otherwise if w_ridge > 0 else 0.0


@vector_kernel
def _weigh(start: int, stop: int, odds: Floats, expected: Floats, scatter: float, moments: Floats) -> None:
    """The mass, mean and variance of each curve under a Gaussian, with offsets counted from its centre."""
    spacing = OFFSETS[1] - OFFSETS[0]
    decay = np.exp(-((spacing / scatter) ** 2))
    for i in range(start, stop):
        first = max(0, int((expected[i] - 5 * scatter - OFFSETS[0]) / spacing))
        last = min(len(OFFSETS), int((expected[i] + 5 * scatter - OFFSETS[0]) / spacing) + 2)
        x = OFFSETS[0] + first * spacing - expected[i]
        # A Gaussian at even steps needs only two multiplications a step.
        height = np.exp(-0.5 * (x / scatter) ** 2) * spacing / (scatter * np.sqrt(2 * np.pi))
        ratio = np.exp(-(x + spacing / 2) * spacing / scatter**2)
        mass, total, square = 1e-30, 0.0, 0.0
        for k in range(first, last):
            value = height * odds[i, k]
            mass, total, square = mass + value, total + value * x, square + value * x * x
            x, height, ratio = x + spacing, height * ratio, ratio * decay
        moments[0, i], moments[1, i] = mass, total / mass
        moments[2, i] = square / mass - (total / mass) ** 2
