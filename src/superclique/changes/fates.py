"""The fate of each stretch: it stands on the last date, or it went on one of them.

On a date when it stands, a stretch shows the ridge

    expected + (variety + own) * contrast + noise,

where `variety` is shared along the line and `own` is the stretch's own, both for all dates. Once it is
gone it shows a faint `trace * contrast + noise`. `own` and `trace` are Gaussian, and integrated out. The
relief is weighed likewise. Offset, fate and variety are chains along each stroke (`chain.py`).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Floats, Ints, totals
from ..compute import in_threads
from .chain import VARIETIES, Emissions, Marginals, Transitions, marginals
from .priors import FAINT, Priors
from .sightings import Sightings
from .stretches import Stretches, opens

OWN, TRACE, OWN_RELIEF = 0.15, 0.12, 0.15
"""Standard deviations: of `own`, of `trace`, and of a stretch's relief over the expected one."""

_OUTLIER = 1e-3  # the chance that a stretch shows something that no state explains
_BORDER_ELSEWHERE = 0.3  # the chance that the strongest step in a profile is not the line's own
_SAME_CROP = 0.3  # the chance that a border shows no step on one date
_FIELD = 8  # stretches over which a step is pooled: further on, the fields may be others
_STATES = 1 << 20  # in one task


@dataclass(frozen=True, eq=False)
class Fates:
    """For each stretch: the probability that it is `gone` on the last date, the part of that which is no
    gap but a `whole` arc's loss, and the probability of each `offset` (stretches, offsets).
    """

    gone: Floats
    whole: Floats
    offset: Floats


def follow(stretches: Stretches, sightings: Sightings, priors: Priors, epochs: int = 6) -> Fates:
    """The fates of all stretches, with about `epochs` dates tried for a change within the series."""
    tried = change_dates(sightings.dates, epochs)
    moves = transitions_of(priors, sightings, tried)
    starts = np.flatnonzero(opens(stretches.stroke))
    size = max(_STATES // (len(moves.offset) * len(moves.fate) * VARIETIES), 1)
    edges = np.r_[starts[opens(starts // size)], len(stretches)]

    def run(rows: slice) -> Marginals:
        some = stretches[np.arange(rows.start, rows.stop)]
        return marginals(emissions_of(some, sightings[rows], priors, tried), moves)

    parts = in_threads(run, map(slice, edges[:-1], edges[1:]))
    fate, offset, _ = (np.concatenate(each) for each in zip(*parts, strict=True))
    gap, whole = fate[:, 1:].reshape(len(fate), 2, -1).sum(axis=2, dtype=float).T
    return Fates(np.minimum(gap + whole, 1), whole, offset)


def change_dates(dates: int, epochs: int) -> Ints:
    """The first dates of absence that the chain tries: 0, and about `epochs` more, closest at the end."""
    if dates - 1 <= epochs or not epochs:
        return np.arange(min(dates, epochs + 1))
    absent = np.round(np.linspace(1, (dates - 1) ** 0.6, epochs, endpoint=False) ** (1 / 0.6)).astype(int)
    return np.unique(np.r_[0, dates - absent])


def transitions_of(priors: Priors, sightings: Sightings, tried: Ints) -> Transitions:
    """Each date that is tried stands for those that are nearest to it."""
    later = np.arange(1, sightings.dates)
    nearest = (
        np.r_[0, 1 + np.abs(later[:, None] - tried[1:]).argmin(axis=1)]
        if len(tried) > 1
        else 0 * np.r_[0, later]
    )
    fates = np.array([totals(nearest, each) for each in priors.of_change(sightings.dates)])
    return priors.transitions(sightings.offsets, fates)


def emissions_of(stretches: Stretches, sightings: Sightings, priors: Priors, tried: Ints) -> Emissions:
    """The likelihoods of the fates: standing, a gap from each date `tried`, a whole loss from each."""
    epochs = len(tried)
    stands = np.arange(sightings.dates)[:, None] < np.r_[tried, sightings.dates]
    terms = _quadratics(sightings, stands.astype(np.float32))
    plain = np.vstack([np.ones(VARIETIES - len(FAINT)), priors.varieties, -(priors.varieties**2) / 2])
    powers = block_diag(plain, [np.ones(len(FAINT)), FAINT, -(FAINT**2) / 2]).astype(np.float32)
    looks = terms.reshape(len(powers), -1).T @ powers
    looks = looks.reshape(len(stretches), -1)
    looks -= looks.max(axis=1, keepdims=True)
    np.exp(np.maximum(looks, -30, out=looks), out=looks)
    looks += _OUTLIER
    border = np.exp(np.maximum(sightings.border - sightings.border.max(axis=1, keepdims=True), -30))
    looks = looks.reshape(*border.shape, -1)
    looks *= (border + _BORDER_ELSEWHERE)[..., None]

    bias = np.ones((len(stretches), 1 + 2 * epochs), np.float32)
    bias[:, 1 + epochs :] = np.exp(_without_border(stretches, sightings, stands[:, :-1], priors))
    link = opens(stretches.arc).astype(np.int8) + opens(stretches.stroke)
    look = np.r_[epochs, np.arange(epochs), np.arange(epochs)]
    return Emissions(looks.reshape(*terms.shape[1:], VARIETIES), look, bias, link)


def _quadratics(sightings: Sightings, stands: Floats) -> Floats:
    """The log likelihood ratio against bare ground is `constant + slope * u - curvature * u^2 / 2` for the
    variety u. Each is (stretches, offsets, looks), where `stands` (dates, looks) says when the line is there.
    """

    def summed(values: Floats) -> Floats:
        return (values @ stands)[:, None]

    def scored(measured: Floats, weights: Floats) -> Floats:
        return measured @ (weights[..., None] * stands)

    weight, contrast, expected = sightings.weight, sightings.contrast, sightings.expected
    ridge, relief = (
        each.astype("f", order="C").swapaxes(1, 2) for each in (sightings.ridge, sightings.relief)
    )
    score, information = scored(ridge, weight * contrast), summed(weight * contrast**2)
    excess = score - summed(weight * contrast * expected)
    along, strength = scored(ridge, weight * expected), summed(weight * expected**2)
    after = random_effect(score[..., -1:] - score, information[..., -1:] - information, TRACE)

    size = sightings.expected_relief
    shaded, energy = scored(relief, weight * size), summed(weight * size**2)
    along, strength = along + shaded, strength + energy
    own = random_effect(excess, information, OWN) + random_effect(shaded - energy, energy, OWN_RELIEF)
    damping, relief_damping = 1 / (1 + OWN**2 * information), 1 / (1 + OWN_RELIEF**2 * energy)
    slopes = excess * damping, (shaded - energy) * relief_damping
    plain = along - strength / 2 + own + after, *slopes, information * damping, energy * relief_damping
    shared = TRACE**2 / (1 + TRACE**2 * information) * summed(weight * contrast * expected)
    faint = (
        random_effect(score, information, TRACE) + after,
        along - shared * score,
        strength - shared * summed(weight * contrast * expected),
    )
    return np.array(np.broadcast_arrays(*plain, *faint))


def random_effect(score: Floats, information: Floats, spread: float | Floats) -> Floats:
    """log E[exp(a * score - a^2 * information / 2)] for a Gaussian amplitude a of that `spread`."""
    gain = 1 + spread**2 * information
    return np.square(score) * (spread**2 / 2 / gain) - np.log(gain) / 2


def step_ratios(stretches: Stretches, sightings: Sightings, size: float = 1.0) -> Floats:
    """Each stretch's part (stretches, dates) of the log likelihood ratio of a border against one field."""
    first = np.flatnonzero(opens(stretches.arc))
    count = np.diff(first, append=len(stretches))[stretches.arc]
    rank = np.arange(len(stretches)) - first[stretches.arc]
    begins = opens(stretches.arc) | (np.diff(rank * -(-count // _FIELD) // count, prepend=0) > 0)
    first, field = np.flatnonzero(begins), np.cumsum(begins) - 1
    weight = sightings.weight
    score, information = (np.add.reduceat(each, first) for each in (weight * sightings.step, weight))
    ratio = random_effect(score, information, size * sightings.step_size[first])
    ratio = _mixed(ratio, _SAME_CROP) / np.maximum(information, 1e-9)
    return ratio[field] * weight


def _without_border(stretches: Stretches, sightings: Sightings, stands: np.ndarray, priors: Priors) -> Floats:
    """Each stretch's part (stretches, epochs) of the log likelihood ratio, by its arc's steps, of a loss
    that may take the border with it, against a border that stays.
    """
    first = np.flatnonzero(opens(stretches.arc))
    ratios = np.add.reduceat(step_ratios(stretches, sightings), first)
    before, after = ratios @ stands, ratios @ ~stands
    after = np.where(stands.any(axis=0), _mixed(after, priors.stepless / 2), after)
    lost = _mixed(before + _mixed(after, 1 - priors.border_stays), priors.stepless) - _mixed(
        before + after, priors.stepless
    )
    return np.maximum(lost / np.diff(first, append=len(stretches))[:, None], -20)[stretches.arc]


def _mixed(log_ratio: Floats, blank: float) -> Floats:
    """The log likelihood ratio of something that shows nothing with the probability `blank`."""
    return np.logaddexp(log_ratio + float(np.log1p(-blank)), float(np.log(blank)))
