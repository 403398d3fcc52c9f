"""The likelihood of what a stretch shows, for each of its offsets, fates and varieties.

On a date when it stands, a stretch of a plain variety (u, h) shows

    ridge  = expected + (u + own) * contrast + noise
    relief = (1 + h + own') * expected_relief + noise.

A faint variety shows a share a of both, and a stretch that is gone shows none:

    ridge  = a * expected + own * contrast + noise
    relief = (a + own') * expected_relief + noise.

`own` and `own'` belong to the stretch and last for all dates, so that many dates do not make a small thing
certain. They are Gaussian, and are integrated out. What remains is a quadratic in u, h and a.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel
from ..simd import LANES, exp, full, largest, load, load_part, maximum, store
from .chain import VARIETIES
from .priors import FAINT, Priors
from .responses import Responses, random_effects

# Chosen on simulated countryside and real streets:
OWN = np.float32(0.12)
"""The standard deviation of `own`."""
_CONTRARY = np.float32(0.7)  # the standard deviation, in typical ridges, of a ridge of the other sign
# A line also differs from date to date, all along it, with the leaves and the crops beside it. So the
# evidence of n dates for a loss within the series is discounted by a + b / n.
_SEASONS = 0.1, 0.3
_OUTLIER = 3e-3  # the chance that a stretch shows something that no state explains
_BORDER_ELSEWHERE = 0.3  # the chance that the strongest step in a profile is not the line's own

_TERMS = (
    8  # of a log likelihood: in 1, u, h, -u^2/2 and -h^2/2 if it is plain, and in 1, a and -a^2/2 if faint
)


class LookTable(NamedTuple):
    """The ways in which a stretch may show. In look k it stands on the dates before `until[k]`: never in the
    first look, and always in the last.

    The share `doubt[k]` of the evidence against the last look is discounted. `powers` (terms, varieties) are
    the values of the terms.
    """

    until: Ints
    doubt: Floats
    powers: Floats

    @classmethod
    def of(cls, priors: Priors, tried: Ints, dates: int) -> "LookTable":
        """For losses that first show on the dates `tried`."""
        doubt, powers = np.zeros(len(tried) + 1, "f"), np.zeros((_TERMS, VARIETIES), "f")
        doubt[1:-1] = priors.seasonal * (_SEASONS[0] + _SEASONS[1] / (dates - tried[1:]))
        plain, faint = powers[:5, : -len(FAINT)], powers[5:, -len(FAINT) :]
        plain[0], plain[1:3], faint[0], faint[1] = 1, priors.varieties, 1, FAINT
        plain[3:], faint[2] = -(plain[1:3] ** 2) / 2, -(FAINT**2) / 2
        return cls(np.append(tried, dates), doubt, powers)


@kernel
def likelihoods(
    start: int, stop: int, responses: Responses, looks: LookTable, low: int, found: Floats
) -> None:
    """Fill `found` (stretches, offsets, looks, varieties) for some rows, from offset number `low` on."""
    count, offsets = len(looks.until), found.shape[1]
    terms, scores = np.empty((count, _TERMS, LANES), np.float32), np.empty((count, 3, LANES), np.float32)
    weights, border = (
        np.empty((count, 4), np.float32),
        np.empty(responses.border.shape[1] + LANES, np.float32),
    )
    for i in range(start, stop):
        best = full(-np.inf)
        for first in range(0, offsets, LANES):
            _sum_dates(responses, i, low + first, looks.until, scores, weights)
            _quadratics(scores, weights, looks.doubt, terms)
            for d in range(min(offsets - first, LANES)):
                for look in range(count):
                    value = full(0)
                    for term in range(_TERMS):
                        value += terms[look, term, d] * load(looks.powers, (term, 0))
                    store(found, (i - start, first + d, look, 0), value)
                    best = maximum(best, value)
        _by_steps(responses.border, i, border)
        most = largest(best)
        for d in range(offsets):
            for look in range(count):
                at = i - start, d, look, 0
                store(found, at, (exp(load(found, at) - most) + _OUTLIER) * border[low + d])


@inlined
def _by_steps(border: Floats, i: int, found: Floats) -> None:
    """The likelihood of each offset by the steps alone, which tend to lie on the line."""
    best = full(0)
    for first in range(0, border.shape[1], LANES):
        best = maximum(best, load_part(border, (i, first)))
    for first in range(0, border.shape[1], LANES):
        store(found, (first,), exp(load_part(border, (i, first)) - largest(best)) + _BORDER_ELSEWHERE)


@inlined
def _sum_dates(seen: Responses, i: int, first: int, until: Ints, scores: Floats, weights: Floats) -> None:
    """Over the dates on which a stretch stands in each look: its `scores` along the contrast, the expected
    ridge and the relief. `weights` are the information of each, and that which the first two share.
    """
    varied = usual = shaded = full(0)
    varied_weight = usual_weight = shaded_weight = overlap = np.float32(0)
    for look in range(len(until)):
        for date in range(until[look - 1] if look else 0, until[look]):
            weight, contrast = seen.weight[i, date], seen.contrast[date]
            expected, size = seen.expected[i, date], seen.expected_relief[i, date]
            ridge = load_part(seen.ridge, (i, date, first))
            varied, varied_weight = varied + weight * contrast * ridge, varied_weight + weight * contrast**2
            usual, usual_weight = usual + weight * expected * ridge, usual_weight + weight * expected**2
            shaded += weight * size * load_part(seen.relief, (i, date, first))
            shaded_weight, overlap = shaded_weight + weight * size**2, overlap + weight * contrast * expected
        store(scores, (look, 0, 0), varied)
        store(scores, (look, 1, 0), usual)
        store(scores, (look, 2, 0), shaded)
        weights[look, 0], weights[look, 1] = varied_weight, usual_weight
        weights[look, 2], weights[look, 3] = shaded_weight, overlap


@inlined
def _quadratics(scores: Floats, weights: Floats, doubt: Floats, terms: Floats) -> None:
    """The coefficients (looks, terms, offsets) of the log likelihood ratio against bare ground."""
    last = len(doubt) - 1
    for look in range(last, -1, -1):
        varied, varied_weight = load(scores, (look, 0, 0)), weights[look, 0]
        usual, usual_weight = load(scores, (look, 1, 0)), weights[look, 1]
        shaded, shaded_weight = load(scores, (look, 2, 0)), weights[look, 2]
        overlap, gone = weights[look, 3], full(0)
        if look < last:
            rest, rest_weight = load(scores, (last, 0, 0)) - varied, weights[last, 0] - varied_weight
            gone = random_effects(rest, rest_weight, OWN)
            # A road is no sign of a hedge that should show as a bright ridge, rather than by its shadow.
            is_ridge = (
                abs(weights[last, 3]) > weights[last, 0] / 2 and weights[last, 1] > 2 * weights[last, 2]
            )
            if look == 0 and is_ridge:
                contrary = maximum(rest * -np.sign(weights[last, 3]), 0)
                gone = maximum(gone, random_effects(contrary, rest_weight, _CONTRARY))
            gone += random_effects(load(scores, (last, 2, 0)) - shaded, weights[last, 2] - shaded_weight, OWN)

        excess, taller = varied - overlap, shaded - shaded_weight
        own = random_effects(excess, varied_weight, OWN) + random_effects(taller, shaded_weight, OWN)
        ridge_part, relief_part = 1 / (1 + OWN**2 * varied_weight), 1 / (1 + OWN**2 * shaded_weight)
        absorbed = OWN**2 * ridge_part * overlap
        coefficients = (
            gone + usual + shaded - (usual_weight + shaded_weight) / 2 + own,
            excess * ridge_part,
            taller * relief_part,
            full(varied_weight * ridge_part),
            full(shaded_weight * relief_part),
            gone + random_effects(varied, varied_weight, OWN) + random_effects(shaded, shaded_weight, OWN),
            usual - absorbed * varied + shaded * relief_part,
            full(usual_weight - absorbed * overlap + shaded_weight * relief_part),
        )
        for term in range(_TERMS):
            value = coefficients[term]
            if doubt[look]:
                value += doubt[look] * (load(terms, (last, term, 0)) - value)
            store(terms, (look, term, 0), value)
