"""Learning the priors of one map from what its own stretches show: by moments first, and then by EM."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from .borders import arc_ratios, sometimes
from .chain import Marginals, marginals
from .emissions import by_borders, emissions_of
from .fates import change_dates, moves_of, posteriors
from .priors import BELL, FAINT, GAP, NODES, Priors
from .sightings import Sightings
from .stretches import Stretches

_FIRST_SHARES = np.array([[0.01, 0.004], [0.06, 0.015]])
_LEAST_SHARES = np.array([[0.002, 0.0005], [0.004, 0.002]])  # a rare change is still a change
_MOST_SHARE = 0.3
_USUAL_ARCS = 20.0  # lost arcs, of which the usual share leaves a border, are added to those that are seen
# Where faint lines cannot be told from lost ones, few are taken to be faint: that guess weighs this share of
# the map. Chosen on simulated hedges and real streets, as the most that called no unchanged line gone.
_FEW_FAINT = 0.2
# A few motorways must not set the moments of the streets, so ridges are clipped at so many standard
# deviations. That and the lines that pass for gone narrow the spread, by about this factor.
_CLIP, _UNCLIPPED = 2.0, 1.15
_PRIOR_ARCS = 10.0  # every estimate is drawn towards a cautious guess as if by so many arcs
_FIRST_FAINT, _LEAST_FAINT = np.array([0.003, 0.012]), 0.001
_HIDDEN = 0.15  # the share of each faint variety where lines are indistinct, or have been filtered
_LEAST_ASTRAY = 0.01
_LEAST_SCATTER = 0.22  # units: a map is never known to be better than the offsets are spaced
_ROUNDS, _EPOCHS = 6, 3
_FILTERED = 2.7, 4.0  # the most redundancy of real, unfiltered images, and the least after a 5 x 5 Lee filter
_HASTE = 2.5  # the most steps of EM that are taken at once
_STEP_SIZES = np.array([0.0, 0.15, 0.3, 0.6, 1.2])  # over the typical one: none, two faint, two plain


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
    standing, seen = place.sum(axis=1) + 1e-9, sightings.weight.any(axis=1) * 1.0
    priors = _with_varieties(priors, stretches, sightings.at(place / standing[:, None]), standing)
    priors, most = _with_borders(priors, stretches, sightings)
    found = posteriors(stretches, sightings, priors, change_dates(sightings.dates, 0))
    priors = _with_offsets(_with_shares(priors, found, seen, most), found, seen, sightings.offsets)
    return priors, found.offset * found.fate[:, :1]


def fitted(stretches: Stretches, sightings: Sightings, priors: Priors) -> Priors:
    """The priors of fates and varieties, from all dates. For speed, each stretch is held in place."""
    found = posteriors(stretches, sightings, priors, change_dates(sightings.dates, 0))
    sightings, seen = sightings.at(found.offset), sightings.weight.any(axis=1) * 1.0
    priors = _with_varieties(priors, stretches, sightings, found.fate[:, 0])
    priors, most = _with_borders(priors, stretches, sightings)
    tried = change_dates(sightings.dates, _EPOCHS)
    emissions = emissions_of(stretches, sightings, priors, tried)
    ratios, usual = arc_ratios(stretches, sightings), priors.border_stays
    for _ in range(_ROUNDS):
        found = marginals(emissions, moves_of(priors, sightings, tried))
        lost = stretches.arcs.sums(found.fate[:, 1 + len(tried)] * seen) / stretches.arcs.size
        stays = _staying(ratios.sum(axis=1), lost, priors, usual)
        priors = replace(_with_shares(priors, found, seen, most), border_stays=stays)
        emissions = emissions._replace(of_fate=by_borders(stretches.arcs, ratios, tried, priors))
    return priors


def _staying(ratios: Floats, lost: Floats, priors: Priors, usual: float) -> float:
    """The likeliest `border_stays`, at most `usual`, from each arc's steps and its probability to be `lost`."""
    shares = np.r_[priors.border_stays, usual * np.geomspace(0.03, 1, 12)]
    left = np.logaddexp(ratios[:, None] + np.log(shares), np.log1p(-shares))
    left = sometimes(left, priors.stepless)
    fit = np.log1p(np.minimum(lost, 0.9999)[:, None] * np.expm1(left - left[:, :1])).sum(axis=0)
    return float(
        shares[np.argmax(fit + _USUAL_ARCS * (usual * np.log(shares) + (1 - usual) * np.log1p(-shares)))]
    )


def _with_varieties(priors: Priors, stretches: Stretches, sightings: Sightings, standing: Floats) -> Priors:
    """The moments of the excess ridge, from products of stretches that share an arc but not their noise."""
    excess = sightings.ridge[..., 0] - sightings.expected
    limit = _CLIP * np.sqrt(np.average(excess**2, weights=sightings.weight + 1e-9))
    pull = (sightings.weight > 0) * sightings.contrast * (stretches.length * standing)[:, None]
    score, information = (
        (pull * each).sum(axis=1) for each in (excess.clip(-limit, limit), sightings.contrast)
    )
    pairs, triples = (stretches.arc[lag:] == stretches.arc[:-lag] for lag in (2, 4))
    second, second_weight = ((each[2:] * each[:-2]) @ pairs for each in (score, information))
    third, third_weight = ((each[4:] * each[2:-2] * each[:-4]) @ triples for each in (score, information))
    spread = float(np.sqrt(np.clip(second / (second_weight + 1e-9), 0.2**2, 1)))
    # A long tail towards no ridge at all would be that of the lost lines.
    away = np.sign(np.vdot(pull, sightings.expected))
    return replace(
        priors,
        spread=spread * _UNCLIPPED,
        skew=float(away * np.clip(away * third / (third_weight + 1e-9) / spread**3, 0, 2)),
    )


def _with_borders(priors: Priors, stretches: Stretches, sightings: Sightings) -> tuple[Priors, float]:
    """How far the map's lines are more than steps, and the largest share of them that can be called gone.

    A loss is told by the lack of what every line of the kind shows. If ridges differ more than they agree,
    and if many steps are faint, then lines that show nothing are no surprise.
    """
    weight = sightings.weight
    agreed = sightings.signal.sum()
    varied, steps = (
        np.vdot(weight, sightings.contrast**2) * priors.spread**2,
        np.vdot(weight, sightings.step_size**2),
    )
    ratios = np.array([arc_ratios(stretches, sightings, size).sum(axis=1) for size in _STEP_SIZES]).T
    likelihood = softmax(ratios[stretches.arcs.sums(weight.sum(axis=1)) > 0], axis=1)
    share = np.full(len(_STEP_SIZES), 1 / len(_STEP_SIZES))
    for _ in range(30):
        share = (share * (likelihood.T @ (1 / (likelihood @ share))) + 1) / (len(likelihood) + len(share))
    stepless = float(np.clip(share[1] + share[2] / 2, 0.02, 0.5))
    distinct = min(2 * agreed / (varied + steps + 1e-9), 1) ** 2
    most = max(_MOST_SHARE * distinct, min(share[0] - stepless, _MOST_SHARE), _LEAST_SHARES.sum())
    # Half of the lines that are more than a border leave it behind; a mere border cannot.
    stays = float(np.clip(2 * distinct * agreed / (agreed + steps + 1e-9), 0.01, 0.5))
    return replace(priors, border_stays=stays, stepless=stepless, distinct=float(distinct)), most


def _with_shares(priors: Priors, found: Marginals, weight: Floats, most: float) -> Priors:
    doubt, fates = _PRIOR_ARCS * priors.arc, found.fate[:, 1:].reshape(len(weight), 2, -1)
    fates = np.stack([fates[..., 0], fates[..., 1:].sum(axis=2)], axis=2)
    shares = _hastened(priors.shares, fates, weight, doubt, _LEAST_SHARES)
    shares[GAP] *= 1 - priors.filtered  # a filter leaves lines in patches
    faint = _hastened(
        priors.faint,
        found.variety[:, -len(FAINT) :] / (found.fate[:, 0] @ weight / weight.sum()),
        weight,
        doubt + _FEW_FAINT * weight.sum(),
        _FIRST_FAINT,
    )
    return replace(
        priors,
        shares=np.maximum(shares * min(most / shares.sum(), 1), _LEAST_SHARES),
        frequency=_single_peaked(weight @ found.variety[:, : -len(FAINT)] + doubt * BELL),
        faint=np.clip(
            faint, _LEAST_FAINT + _HIDDEN * max((1 - priors.distinct) ** 2, priors.filtered), _MOST_SHARE
        ),
    )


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
    scatter = float(np.clip(priors.scatter * growth**0.75, _LEAST_SCATTER, offsets[-1]))
    astray = max(float(1 - placed.sum() / counts.sum()), _LEAST_ASTRAY)
    return replace(priors, scatter=scatter, astray=astray)
