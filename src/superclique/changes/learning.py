"""Learning the priors of one map from what its own stretches show, by EM."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from .borders import arc_ratios, sometimes
from .chain import Marginals, marginals
from .emissions import by_borders, emissions_of
from .fates import change_dates, moves_of, posteriors
from .moments import with_borders, with_varieties
from .priors import BELL, FAINT, GAP, NODES, Priors
from .sightings import Sightings
from .stretches import Stretches

_FIRST_SHARES = np.array([[0.01, 0.004], [0.06, 0.015]])
_LEAST_SHARES = np.array([[0.002, 0.0005], [0.004, 0.002]])  # a rare change is still a change
_MOST_SHARE = 0.3
_FIRST_FAINT, _LEAST_FAINT = np.array([0.003, 0.012]), 0.001
# Where faint lines cannot be told from lost ones, few are taken to be faint: the first guess weighs this
# share of the map. Chosen on simulated hedges and real streets.
_FEW_FAINT = 0.2
_HIDDEN = 0.15  # the share of each faint variety where lines are indistinct, or have been filtered
_FILTERED = 2.7, 4.0  # the redundancy of the smoothest real images, and that after a 5 x 5 Lee filter
_LEAST_ASTRAY = 0.01
_LEAST_SCATTER = 0.22  # units: a map is never known to be better than the offsets are spaced
_PRIOR_ARCS = 10.0  # every estimate is drawn towards a cautious guess as if by so many arcs
# And that of the borders that stay, as if by so many lost ones. Few, as a real loss tells far less than one
# whose border is known. Chosen on simulated hedges.
_PRIOR_LOSSES = 5.0
_ROUNDS, _EPOCHS = 6, 3
_HASTE, _OFFSET_HASTE = 2.5, 1.5  # the most steps of EM that are taken at once


def first_priors(stretches: Stretches, scatter: float, redundancy: list[float]) -> Priors:
    """Where learning starts, for images whose noise has this `redundancy`."""
    filtered = np.interp(redundancy, _FILTERED, [0, 1]).sum() / max(len(redundancy), 1) ** 1.5
    arc = float(np.median(np.bincount(stretches.arc)[stretches.arc]))
    return Priors(arc, _FIRST_SHARES, BELL, _FIRST_FAINT, scatter=scatter, filtered=float(filtered))


def aligned(
    stretches: Stretches, sightings: Sightings, priors: Priors, place: Floats
) -> tuple[Priors, Floats]:
    """One round of EM on the priors and on `place`: the probability (stretches, offsets) that each stretch
    stands at each offset.
    """
    standing, seen = place.sum(axis=1) + 1e-9, sightings.seen.astype(float)
    priors = with_varieties(priors, stretches, sightings.at(place / standing[:, None]), standing)
    priors = with_borders(priors, stretches, sightings)
    found = posteriors(stretches, sightings, priors, change_dates(sightings.dates, 0))
    priors = _with_offsets(_with_shares(priors, found, seen), found, seen, sightings.offsets)
    return priors, found.offset * found.fate[:, :1]


def fitted(stretches: Stretches, sightings: Sightings, priors: Priors) -> Priors:
    """The priors of fates and varieties, from all dates. For speed, each stretch is held in place."""
    if not sightings.weight.any():
        return priors
    found = posteriors(stretches, sightings, priors, change_dates(sightings.dates, 0))
    sightings, seen = sightings.at(found.offset), sightings.seen.astype(float)
    priors = with_varieties(priors, stretches, sightings, found.fate[:, 0])
    priors = with_borders(priors, stretches, sightings)
    tried = change_dates(sightings.dates, _EPOCHS)
    emissions = emissions_of(stretches, sightings, priors, tried)
    ratios, usual = arc_ratios(stretches, sightings), priors.border_stays
    for _ in range(_ROUNDS):
        found = marginals(emissions, moves_of(priors, sightings, tried))
        lost = stretches.arcs.sums(found.fate[:, 1 + len(tried)] * seen) / stretches.arcs.size
        stays = _staying(ratios.sum(axis=1), lost, priors, usual)
        priors = replace(_with_shares(priors, found, seen), border_stays=stays)
        emissions = emissions._replace(of_fate=by_borders(stretches.arcs, ratios, tried, priors))
    return priors


def _staying(ratios: Floats, lost: Floats, priors: Priors, usual: float) -> float:
    """The likeliest `border_stays`, at most `usual`, from each arc's steps and its chance to be `lost`."""
    shares = np.r_[priors.border_stays, usual * np.geomspace(0.03, 1, 12)]
    left = sometimes(np.logaddexp(ratios[:, None] + np.log(shares), np.log1p(-shares)), priors.stepless)
    fit = np.log1p(np.minimum(lost, 0.9999)[:, None] * np.expm1(left - left[:, :1])).sum(axis=0)
    fit += _PRIOR_LOSSES * (usual * np.log(shares) + (1 - usual) * np.log1p(-shares))
    return float(shares[fit.argmax()])


def _with_shares(priors: Priors, found: Marginals, weight: Floats) -> Priors:
    """The shares of the fates and of the varieties."""
    doubt, fates = _PRIOR_ARCS * priors.arc, found.fate[:, 1:].reshape(len(weight), 2, -1)
    fates = np.stack([fates[..., 0], fates[..., 1:].sum(axis=2)], axis=2)
    shares: Floats = _hastened(priors.shares, fates, weight, doubt, _LEAST_SHARES)
    shares[GAP] *= 1 - priors.filtered  # a filter leaves lines in patches
    # No more can be gone than lack a distinct ridge, or lack a step for no other reason.
    most = np.clip(priors.blank - priors.stepless, _MOST_SHARE * priors.distinct, _MOST_SHARE)
    shares = np.maximum(shares * min(most / shares.sum(), 1), _LEAST_SHARES)

    plain, dim = np.split(found.variety / np.average(found.fate[:, 0], weights=weight), [-len(FAINT)], 1)
    faint = _hastened(priors.faint, dim, weight, doubt + _FEW_FAINT * weight.sum(), _FIRST_FAINT)
    least = _LEAST_FAINT + _HIDDEN * max((1 - priors.distinct) ** 2, priors.filtered)
    frequency = _single_peaked(weight @ plain + doubt * BELL)
    return replace(priors, shares=shares, frequency=frequency, faint=np.clip(faint, least, _MOST_SHARE))


def _hastened(shares: Floats, posterior: Floats, weight: Floats, doubt: float, guess: Floats) -> Floats:
    """The next estimate of some shares from their posteriors, with `doubt` more stretches that have `guess`.

    EM goes only as far as the posteriors are decided, so its step is divided by that fraction.
    """
    mean, square = (np.tensordot(weight, each, 1) for each in (posterior, posterior**2))
    decided = np.maximum((square + doubt * guess) / (mean + doubt * guess), 1 / _HASTE)
    return shares * ((mean + doubt * guess) / (weight.sum() + doubt) / shares) ** (1 / np.minimum(decided, 1))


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
    scatter = float(np.clip(priors.scatter * growth ** (_OFFSET_HASTE / 2), _LEAST_SCATTER, offsets[-1]))
    astray = max(float(1 - placed.sum() / counts.sum()), _LEAST_ASTRAY)
    return replace(priors, scatter=scatter, astray=astray)
