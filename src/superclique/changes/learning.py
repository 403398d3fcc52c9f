"""Learning the priors of one map from what its own stretches show: by moments first, and then by EM."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from .chain import Marginals, log_evidence, marginals
from .fates import change_dates, emissions_of, step_ratios, transitions_of
from .priors import BELL, FAINT, NODES, Priors
from .profiles import SPACING
from .sightings import Sightings
from .stretches import Stretches, opens

_FIRST_SHARES = np.array([[0.01, 0.003], [0.03, 0.01]])
_LEAST_SHARES = np.array([[0.002, 0.0005], [0.004, 0.002]])  # a rare change is still a change
_MOST_SHARE = 0.3
_PRIOR_ARCS = 10.0  # every estimate is drawn towards a cautious guess as if by so many arcs
_FIRST_FAINT, _LEAST_FAINT = np.array([0.004, 0.02]), 0.001
_LEAST_ASTRAY = 0.01
_LEAST_SCATTER = 0.22  # units: a map is never known to be better than the offsets are spaced
_PACES = 0.15, 0.3, 0.6  # the wanders that are tried, over the scatter
_HASTE = 2.0  # where single lines say little EM crawls, so each of its steps is taken so many times
_STEP_SIZES = np.array([0.0, 0.15, 0.3, 0.6, 1.2])  # over the typical one: none, two faint, two plain


def first_priors(stretches: Stretches, scatter: float) -> Priors:
    arc = float(np.median(np.bincount(stretches.arc)[stretches.arc]))
    return Priors(arc, _FIRST_SHARES, BELL, _FIRST_FAINT, scatter=scatter, wander=scatter / 2)


def fitted(
    stretches: Stretches, sightings: Sightings, priors: Priors, place: Floats, rounds: int, epochs: int
) -> tuple[Priors, Floats]:
    """The priors after some rounds of EM, and a better `place`: the probability (stretches, offsets) that
    each stretch stands at each offset.
    """
    priors = _with_varieties(priors, stretches, sightings, place)
    priors, most = _with_borders(priors, stretches, sightings)
    tried = change_dates(sightings.dates, epochs)
    emissions, seen = emissions_of(stretches, sightings, priors, tried), sightings.weight.any(axis=1) * 1.0
    if priors.scatter > SPACING:
        paces = [replace(priors, wander=share * priors.scatter) for share in _PACES]
        priors = max(paces, key=lambda each: log_evidence(emissions, transitions_of(each, sightings, tried)))
    for _ in range(rounds):
        found = marginals(emissions, transitions_of(priors, sightings, tried))
        priors = _with_shares(priors, found, seen, most)
        priors = _with_offsets(priors, found, seen, sightings.offsets)
    return priors, found.offset * found.fate[:, :1]


def _with_varieties(priors: Priors, stretches: Stretches, sightings: Sightings, place: Floats) -> Priors:
    """The moments of the excess ridge, from products of stretches that share an arc but not their noise."""
    ridge = np.einsum("ntd,nd->nt", sightings.ridge, place / (place.sum(axis=1, keepdims=True) + 1e-9))
    pull = (sightings.weight > 0) * sightings.contrast * (stretches.length * place.sum(axis=1))[:, None]
    score, information = (
        (pull * each).sum(axis=1) for each in (ridge - sightings.expected, sightings.contrast)
    )
    pairs, triples = (stretches.arc[lag:] == stretches.arc[:-lag] for lag in (2, 4))
    second, second_weight = ((each[2:] * each[:-2]) @ pairs for each in (score, information))
    third, third_weight = ((each[4:] * each[2:-2] * each[:-4]) @ triples for each in (score, information))
    spread = float(np.sqrt(np.clip(second / (second_weight + 1e-9), 0.2**2, 1)))
    # A long tail towards no ridge at all would be that of the lost lines.
    away = np.sign(np.vdot(pull, sightings.expected))
    return replace(
        priors,
        spread=spread,
        skew=float(away * np.clip(away * third / (third_weight + 1e-9) / spread**3, 0, 2)),
    )


def _with_borders(priors: Priors, stretches: Stretches, sightings: Sightings) -> tuple[Priors, float]:
    """How far the map's lines are more than steps, and the largest share of them that can be called gone.

    A loss is told by the lack of what every line of the kind shows. If ridges differ more than they agree,
    and if many steps are faint, then lines that show nothing are no surprise.
    """
    weight = sightings.weight
    agreed = np.vdot(weight, sightings.expected**2 + sightings.expected_relief**2)
    varied, steps = (
        np.vdot(weight, sightings.contrast**2) * priors.spread**2,
        np.vdot(weight, sightings.step_size**2),
    )
    first = np.flatnonzero(opens(stretches.arc))
    ratios = [step_ratios(stretches, sightings, size).sum(axis=1) for size in _STEP_SIZES]
    likelihood = softmax(np.add.reduceat(np.array(ratios).T, first), axis=1)[
        np.add.reduceat(weight.sum(axis=1), first) > 0
    ]
    share = np.full(len(_STEP_SIZES), 1 / len(_STEP_SIZES))
    for _ in range(30):
        share = (share * (likelihood.T @ (1 / (likelihood @ share))) + 1) / (len(likelihood) + len(share))
    stepless = float(np.clip(share[1] + share[2], 0.02, 0.5))
    distinct = min(2 * agreed / (varied + 1e-9), 1) ** 2
    most = max(_MOST_SHARE * distinct, min(share[0] - stepless, _MOST_SHARE), _LEAST_SHARES.sum())
    # Half of the lines that are more than a border leave it behind; a mere border cannot.
    stays = float(np.clip(2 * distinct * agreed / (agreed + steps + 1e-9), 0.01, 0.5))
    faint = np.maximum(priors.faint, _MOST_SHARE * (1 - distinct) ** 2 / 2)
    return replace(priors, border_stays=stays, stepless=stepless, faint=faint), most


def _with_shares(priors: Priors, found: Marginals, weight: Floats, most: float) -> Priors:
    doubt = _PRIOR_ARCS * priors.arc
    fates = (weight @ found.fate)[1:].reshape(2, -1)
    shares = (np.column_stack([fates[:, 0], fates[:, 1:].sum(axis=1)]) + doubt * _LEAST_SHARES) / (
        weight.sum() + doubt
    )
    shares = np.maximum(priors.shares * (shares / priors.shares) ** _HASTE, _LEAST_SHARES)
    counts = weight @ found.variety
    faint = (counts[-len(FAINT) :] + doubt * priors.faint) / (counts.sum() + doubt)
    return replace(
        priors,
        shares=shares * min(most / shares.sum(), 1),
        frequency=_single_peaked(counts[: -len(FAINT)] + doubt * BELL),
        faint=np.clip(priors.faint * (faint / priors.faint) ** _HASTE, _LEAST_FAINT, 0.3),
    )


def _single_peaked(counts: Floats) -> Floats:
    """The bell that fits counts of the varieties, by Poisson regression. A second peak would hide losses."""
    x, y = NODES
    terms, fit = np.array([np.ones(len(x)), x, y, x * x, x * y, y * y]).T, counts
    for _ in range(4):
        working = np.log(fit) + counts / fit - 1
        fit = np.exp(terms @ np.linalg.solve(terms.T * fit @ terms, terms.T @ (fit * working)))
    return fit / fit.sum()


def _with_offsets(priors: Priors, found: Marginals, weight: Floats, offsets: Floats) -> Priors:
    prior, in_place = priors.of_offsets(offsets), priors.in_place(offsets)
    counts = (weight * found.fate[:, 0]) @ found.offset + _PRIOR_ARCS * priors.arc * prior
    placed = counts * in_place / prior
    growth = np.average(offsets**2, weights=placed) / np.average(offsets**2, weights=in_place)
    scatter = float(np.clip(priors.scatter * growth ** (_HASTE / 2), _LEAST_SCATTER, offsets[-1]))
    astray = max(float(1 - placed.sum() / counts.sum()), _LEAST_ASTRAY)
    return replace(priors, scatter=scatter, astray=astray, wander=priors.wander * scatter / priors.scatter)
