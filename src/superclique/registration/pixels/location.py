"""Where a line lies across each profile: a likelihood for every offset, and what it asks of a warp."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...compute import in_chunks, vector_kernel
from ...simd import LANES, exp, full, largest, load, load_part, maximum, store, total
from .appearance import Kinds
from .patches import peak_of
from .profiles import Profiles

OFFSETS = np.arange(-12, 13) / 4  # cells at which a line is looked for: a judgement, half of a profile

LEAST_SCATTER = 0.15  # of the lines about the map, derived as the least that steps of a quarter resolve

# Judgements, unless a source is given.
SCATTERS = LEAST_SCATTER * 1.4 ** np.arange(8)  # that are tried, up to half of the reach of `OFFSETS`
_SURELY_MORE = 2.0  # nats
_ROUGH = 0.5  # cells of scatter
_ASTRAY = 0.1  # the share of lines that are not where the map draws them, or are some other line
_BY_CHANCE, _MOST_SHOWN = 0.4, 0.9  # of the lines that show; the first is for fields 15 cells wide
_RARE_KIND = 0.03  # of the lines: a rarer kind is left out, which only saves time
_LARGEST_PULL = 3.0  # standard deviations
_ENOUGH_FOR_SCATTER = 800  # pieces
_CHUNK = 4096  # pieces for a thread
_PADDED = 2 * LANES  # the offsets, padded to whole vector registers


@dataclass(frozen=True)
class LineLocations:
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
) -> Floats:
    """Slide filters across each profile: a stack of `Filters.at(OFFSETS)`, and each piece's own among them.

    `strength` (n,) scales the ridge that a piece should show, and `weights` (n, 2) are its precisions.
    Returns at [i, k] the odds that piece i shows its line at OFFSETS[k], against showing none or a stray one.
    """
    count = len(profiles.length)
    curves = np.empty((count, len(OFFSETS)), np.float32)
    common = kinds.share >= min(_RARE_KIND, kinds.share.max())
    shown = kinds.share[common].sum()
    table = np.column_stack([np.log(kinds.share / shown), kinds.ridge, kinds.variance])[common]
    (stack, own), pieces = filters, (profiles.decibels, weights, strength)
    padded = np.zeros((*stack.shape[:-1], _PADDED), np.float32)
    padded[..., : len(OFFSETS)] = stack
    in_chunks(_slide, count, _CHUNK, *pieces, padded, own, table, shown, curves)
    return curves


def locate_lines(curves: Floats, expected: Floats, scatters: Floats = SCATTERS) -> LineLocations:
    """One Newton step on each curve's log likelihood from the `expected` offsets, as a measurement.

    Real lines scatter about the map, so a curve is first blurred by the one of `scatters` that fits best.
    While the warp is poor that is wide, and it narrows as the warp improves.
    """
    few = slice(None, None, len(expected) // _ENOUGH_FOR_SCATTER + 1)
    scatter = _likeliest(scatters, _fits(curves[few], expected[few], scatters))
    mass, mean, variance = _moments(curves, expected, scatter)
    shown = mass / (1 + mass)
    slope = shown * mean / scatter**2
    sharpness = shown * (1 - variance / scatter**2) / scatter**2
    # A weight must be positive, which a curvature is only on average: keep that average.
    weight = np.maximum(sharpness, (slope / _LARGEST_PULL) ** 2)
    curvature = sharpness.sum() - (slope * (1 - shown) * mean).sum() / scatter**2
    weight *= np.clip(curvature / max(weight.sum(), 1e-12), 0.5, 1)
    weight[weight < 1e-4] = 0
    step = np.divide(slope, weight, out=np.zeros_like(slope), where=weight > 0)
    return LineLocations(expected + step, weight, shown, scatter)


def sure_scatter(curves: Floats, expected: Floats) -> float:
    """The scatter about the `expected` offsets; 0 unless it is surely more than the least."""
    fits = _fits(curves, expected, SCATTERS)
    return _likeliest(SCATTERS, fits) if max(fits) > max(fits[:2]) + _SURELY_MORE else 0.0


def agreement(curves: Floats, expected: Floats, scatter: float, shown: float) -> Floats:
    """Each piece's log likelihood ratio of lying at the `expected` offset, against being lost.

    In place, the share `shown` of the pieces show their lines. A lost one shows some other line by chance.
    """
    some, shown = curves.mean(axis=1) / (1 - _ASTRAY), min(shown, _MOST_SHOWN)
    chance = _BY_CHANCE * shown
    lost = (1 - chance) / (1 - shown) * np.maximum(1 - _ASTRAY * some, 0) + chance / shown * some
    return np.log1p(_moments(curves, expected, scatter)[0]) - np.log(lost)


def _fits(odds: Floats, expected: Floats, scatters: Floats) -> Floats:
    """The log likelihood of each scatter."""
    moments = np.empty((len(scatters), 3, len(expected)))
    _weigh(0, len(expected), np.ascontiguousarray(odds), np.ascontiguousarray(expected), scatters, moments)
    return np.log1p(moments[:, 0]).sum(axis=1)


def _likeliest(scatters: Floats, fits: Floats) -> float:
    return float(np.interp(peak_of(fits, int(fits.argmax())), np.arange(len(fits)), scatters))


def _moments(odds: Floats, expected: Floats, scatter: float) -> Floats:
    moments = np.empty((1, 3, len(expected)))
    in_chunks(_weigh, len(expected), _CHUNK, odds, expected, np.array([scatter]), moments)
    return moments[0]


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
    scores, sums = np.empty((len(kinds), _PADDED), np.float32), np.empty(_PADDED, np.float32)
    for i in range(start, stop):
        w_ridge, w_step, top = weights[i, 0], weights[i, 1], full(0.0)
        for at in range(0, _PADDED, LANES):
            ridge = step = full(0.0)
            for x in range(decibels.shape[1]):
                ridge += load(stack, (own[i], 0, x, at)) * decibels[i, x]
                step += load(stack, (own[i], 1, x, at)) * decibels[i, x]
            for kind in range(len(kinds)):
                mean = kinds[kind, 1] * strength[i]
                ridge_spread, step_spread = 1 + kinds[kind, 2] * w_ridge, 1 + kinds[kind, 3] * w_step
                of_ridge = ridge * ridge - (ridge - mean) * (ridge - mean) * (1 / ridge_spread)
                score = of_ridge * (w_ridge / 2) + step * step * (w_step / 2 * (1 - 1 / step_spread))
                score += kinds[kind, 0] - np.log(np.float32(ridge_spread * step_spread)) / 2
                store(scores, (kind, at), score)
                top = maximum(top, score)
        highest = largest(top)
        for at in range(0, _PADDED, LANES):
            summed = full(0.0)
            for kind in range(len(kinds)):
                root = exp((load(scores, (kind, at)) - highest) * 0.25)  # `exp` itself stops at -16
                summed += root * root * (root * root)
            store(sums, (at,), summed)
        anywhere = 1e-30
        for k in range(len(OFFSETS)):
            anywhere += sums[k] / len(OFFSETS)
        otherwise = (1 - shown) / shown * np.exp(-highest) + _ASTRAY * anywhere
        for k in range(len(OFFSETS)):
            odds[i, k] = sums[k] * ((1 - _ASTRAY) / otherwise if w_ridge > 0 else 0.0)


@vector_kernel
def _weigh(start: int, stop: int, odds: Floats, expected: Floats, scatters: Floats, moments: Floats) -> None:
    """The mass, mean and variance of each curve under Gaussians, with offsets counted from their centre."""
    places = np.empty(_PADDED, np.float32)
    for k in range(_PADDED):
        places[k] = OFFSETS[min(k, len(OFFSETS) - 1)]
    for which, scatter in enumerate(scatters):
        peak = (OFFSETS[1] - OFFSETS[0]) / (scatter * np.sqrt(2 * np.pi))
        for i in range(start, stop):
            masses = firsts = seconds = full(0.0)
            for at in range(0, _PADDED, LANES):
                x = load(places, (at,)) - expected[i]
                value = exp(x * x * (-0.5 / scatter**2)) * load_part(odds, (i, at))
                masses, firsts, seconds = masses + value, firsts + value * x, seconds + value * x * x
            mass = total(masses) + 1e-30
            moments[which, 0, i], moments[which, 1, i] = peak * mass, total(firsts) / mass
            moments[which, 2, i] = total(seconds) / mass - moments[which, 1, i] ** 2
