"""The likelihood of what a stretch shows, for each of its offsets, fates and varieties.

On a date when it stands, a stretch of the variety (a, u, h) shows

    ridge  = a * expected + (u + own) * contrast + noise
    relief = (h + own') * expected_relief + noise,

and when it is gone, the same with a = u = h = 0. `own` and `own'` belong to the stretch and last for all
dates, so that many dates do not make a small thing certain. They are Gaussian, and are integrated out. What
remains is a quadratic in a, u and h.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel
from ..simd import LANES, exp, full, largest, load, load_part, maximum, store
from .priors import Priors
from .responses import Responses, random_effects

# Chosen on simulated countryside and real streets:
OWN = np.float32(0.11)
"""The standard deviation of `own`."""
# A ridge of the other sign, such as a road where a hedge should be, hides a faint line as well as it marks a
# loss. Its standard deviation in typical ridges, and the nats that it costs a lost arc:
_CONTRARY, _CONTRARY_COST = np.float32(0.7), 1.5
_OUTLIER = 3e-3  # the chance that a stretch shows something that no state explains
_BORDER_ELSEWHERE = 0.3  # the chance that the strongest step in a profile is not the line's own

_TERMS = 9  # the count of `LookTable.powers`


class LookTable(NamedTuple):
    """The ways in which a stretch may show. In look k it stands on the dates before `until[k]`: never in the
    first look, and always in the last.

    The share `doubt[arc, k]` of the evidence against the last look is discounted. `cost[arc]` is a stretch's
    part of that of a contrary ridge. `powers` (terms, varieties) are those of a, u and h in the quadratic,
    and then whether a variety is invisible.
    """

    until: Ints
    doubt: Floats
    cost: Floats
    powers: Floats

    @classmethod
    def of(cls, priors: Priors, until: Ints, doubt: Floats, arc_sizes: Ints) -> "LookTable":
        a, u, h = priors.varieties
        powers = [np.ones_like(a), a, u, h, -a * a / 2, -a * u, -u * u / 2, -h * h / 2, h == 0]
        return cls(until, doubt, (_CONTRARY_COST / arc_sizes).astype("f"), np.array(powers, np.float32))


@kernel
def scratch(looks: int, offsets: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Where `likelihoods` works."""
    terms, scores = np.empty((looks, _TERMS, LANES), np.float32), np.empty((looks, 3, LANES), np.float32)
    return terms, scores, np.empty((looks, 4), np.float32), np.empty(offsets + LANES, np.float32)


@inlined
def likelihoods(
    start: int,
    stop: int,
    arc: Ints,
    responses: Responses,
    looks: LookTable,
    low: int,
    room: tuple,
    found: Floats,
) -> None:
    """Fill `found` (stretches, offsets, looks, varieties) for some rows, from offset number `low` on."""
    (terms, scores, weights, border), count, offsets = room, len(looks.until), found.shape[1]
    for i in range(start, stop):
        best = full(-np.inf)
        for first in range(0, offsets, LANES):
            _sum_dates(responses, i, low + first, looks.until, scores, weights)
            _quadratics(scores, weights, looks, arc[i], terms)
            for d in range(min(offsets - first, LANES)):
                for look in range(count):
                    value = full(terms[look, 0, d])
                    for term in range(1, _TERMS if look else 0):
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
def _quadratics(scores: Floats, weights: Floats, looks: LookTable, arc: int, terms: Floats) -> None:
    """The coefficients (looks, terms, offsets) of the log likelihood ratio against bare ground."""
    last, contrary = len(weights) - 1, full(0)
    # Only a line that should show by its ridge, rather than by its shadow, has a contrary.
    if abs(weights[last, 3]) > weights[last, 0] / 2 and weights[last, 1] > 2 * weights[last, 2]:
        score, weight = maximum(load(scores, (last, 0, 0)) * -np.sign(weights[last, 3]), 0), weights[last, 0]
        contrary = maximum(random_effects(score, weight, _CONTRARY) - random_effects(score, weight, OWN), 0)
    own = random_effects(load(scores, (last, 0, 0)), weights[last, 0], OWN)
    own += random_effects(load(scores, (last, 2, 0)), weights[last, 2], OWN)
    store(terms, (0, 0, 0), own + maximum(contrary - looks.cost[arc], 0))  # the first look has no other terms
    for look in range(last, 0, -1):
        varied, varied_weight = load(scores, (look, 0, 0)), weights[look, 0]
        usual, usual_weight = load(scores, (look, 1, 0)), weights[look, 1]
        shaded, shaded_weight, overlap = load(scores, (look, 2, 0)), weights[look, 2], weights[look, 3]
        if look < last:
            own = random_effects(varied, varied_weight, OWN) + random_effects(shaded, shaded_weight, OWN)
            own += random_effects(load(scores, (last, 0, 0)) - varied, weights[last, 0] - varied_weight, OWN)
            own += random_effects(load(scores, (last, 2, 0)) - shaded, weights[last, 2] - shaded_weight, OWN)
        ridge_part, relief_part = 1 / (1 + OWN**2 * varied_weight), 1 / (1 + OWN**2 * shaded_weight)
        absorbed = OWN**2 * ridge_part * overlap
        coefficients = (
            own,
            usual - absorbed * varied,
            varied * ridge_part,
            shaded * relief_part,
            full(usual_weight - absorbed * overlap),
            full(overlap * ridge_part),
            full(varied_weight * ridge_part),
            full(shaded_weight * relief_part),
            contrary * np.float32(look == last),
        )
        for term in range(_TERMS):
            value = coefficients[term]
            if looks.doubt[arc, look]:
                value += looks.doubt[arc, look] * (load(terms, (last, term, 0)) - value)
            store(terms, (look, term, 0), value)
