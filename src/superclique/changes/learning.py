"""Learning the priors of one map from what its own stretches show, by EM."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from .borders import Steps, sometimes
from .chain import Marginals
from .fates import EPOCHS, change_dates, posteriors
from .moments import with_borders, with_varieties
from .priors import BELL, FAINT, GAP, Priors
from .responses import Responses
from .stretches import Stretches

# Where learning starts, and the bounds that keep it sane, are judgements. See `Priors` for their meanings.
_FIRST_SHARES, _FIRST_FAINT = np.array([[0.01, 0.004], [0.06, 0.015]]), np.array([0.001, 0.012])
_LEAST_SHARES = np.array([[0.002, 0.0005], [0.004, 0.002]])  # a rare change is still a change
_LEAST_FAINT, _LEAST_ASTRAY, _MOST_SHARE = 0.001, 0.01, 0.3
_LEAST_SCATTER = 0.22  # units: a map is never known to be better than the offsets are spaced
_PRIOR_ARCS = 10.0  # every estimate is drawn towards a cautious guess as if by so many arcs

# Chosen on simulated hedges and real streets:
_PRIOR_LOSSES = 5.0  # the same for `border_stays`, in lost arcs
# Where faint lines cannot be told from lost ones, few are taken to be faint: the first guess weighs this
# share of the map.
_FEW_FAINT = 0.2
# The least shares of the invisible and the faint variety:
_INDISTINCT, _FILTERED = np.array([0.15, 0.25]), np.array([0.02, 0.3])  # among mere steps; after a filter

# These save time, and are judgements:
_STAYING = np.geomspace(0.03, 1, 12)  # the shares of the usual `border_stays` that are tried
_ROUNDS, _HASTE = 6, 2.5  # rounds of EM, and its steps in one
_SETTLED = 0.05  # a share that changes by less than this part of itself is well within its sampling error


def first_priors(stretches: Stretches, scatter: float, filtered: list[float]) -> Priors:
    """Where learning starts, for images whose noise seems so far `filtered`."""
    on_all = sum(filtered) / max(len(filtered), 1) ** 1.5  # a filter seldom takes a line from every date
    arc = float(np.median(np.bincount(stretches.arc)[stretches.arc]))
    return Priors(arc, _FIRST_SHARES, BELL, _FIRST_FAINT, scatter=scatter, filtered=on_all)


def aligned(
    stretches: Stretches, responses: Responses, priors: Priors, place: Floats
) -> tuple[Priors, Floats]:
    """One round of EM on the priors and on `place`: the probability (stretches, offsets) that each stretch
    stands at each offset.
    """
    steps, seen = Steps.of(stretches, responses), responses.seen.astype("f")
    priors = with_varieties(priors, stretches, responses.at(place), place @ np.ones(place.shape[1], "f"))
    priors = with_borders(priors, steps, responses)
    found = posteriors(stretches, steps.by_arc, responses, priors, change_dates(responses.dates, 0))
    priors = _with_offsets(_with_shares(priors, found, seen), found, seen, responses.offsets)
    return priors, found.offset * found.fate[:, :1]


def fitted(stretches: Stretches, responses: Responses, priors: Priors) -> Priors:
    """The priors of fates and varieties, from all dates. For speed, each stretch is held in place."""
    if not responses.weight.any():
        return priors
    steps = Steps.of(stretches, responses)
    found = posteriors(stretches, steps.by_arc, responses, priors, change_dates(responses.dates, 0))
    responses = responses.at(found.offset)
    priors = with_borders(with_varieties(priors, stretches, responses, found.fate[:, 0]), steps, responses)
    borders, seen, tried = steps.by_arc, responses.seen.astype("f"), change_dates(responses.dates, EPOCHS)
    ratios, usual = borders.sum(axis=1), priors.border_stays
    for _ in range(_ROUNDS):
        found = posteriors(stretches, borders, responses, priors, tried)
        lost = stretches.arcs.sums(found.fate[:, 1 + len(tried)] * seen) / stretches.arcs.size
        before, stays = priors.shares, _staying(ratios, lost, priors, usual)
        priors = replace(_with_shares(priors, found, seen), border_stays=stays)
        if np.abs(np.log(priors.shares / before)).max() < _SETTLED:
            break
    return priors


def _staying(ratios: Floats, lost: Floats, priors: Priors, usual: float) -> float:
    """The likeliest `border_stays`, at most `usual`, from each arc's steps and its chance to be `lost`."""
    shares = np.append(priors.border_stays, usual * _STAYING)
    left = sometimes(sometimes(ratios, 1 - shares[:, None]), priors.stepless)
    fit = np.log1p(np.minimum(lost, 0.9999).astype("f") * (np.exp(left - left[0]) - 1)).sum(axis=1)
    fit += _PRIOR_LOSSES * (usual * np.log(shares) + (1 - usual) * np.log1p(-shares))
    return float(shares[fit.argmax()])


def _with_shares(priors: Priors, found: Marginals, weight: Floats) -> Priors:
    """The shares of the fates and of the varieties."""
    doubt, epochs = _PRIOR_ARCS * priors.arc, found.fate.shape[1] // 2
    kinds = np.eye(4, dtype="f")[np.add.outer([0, 2], np.arange(epochs) > 0)].reshape(-1, 4)
    fates = found.fate[:, 1:] @ kinds
    shares = _hastened(priors.shares.ravel(), fates, weight, doubt, _LEAST_SHARES.ravel()).reshape(2, 2)
    shares[GAP] *= 1 - priors.filtered  # a filter leaves lines in patches
    # No more can be gone than lack a distinct ridge, or lack a step for no other reason.
    most = np.clip(priors.blank - priors.stepless, _MOST_SHARE * priors.distinct, _MOST_SHARE)
    shares = np.maximum(shares * min(most / shares.sum(), 1), _LEAST_SHARES)

    standing = weight @ found.fate[:, 0] / weight.sum()
    plain = weight @ found.variety[:, : -len(FAINT)] / standing + doubt * BELL
    # What is invisible cannot be told from what is gone, so its share is assumed and not learnt.
    dim, few = found.variety[:, -1:] / standing, doubt + _FEW_FAINT * weight.sum()
    faint = np.append(0, _hastened(priors.faint[1:], dim, weight, few, _FIRST_FAINT[1:]))
    least = np.maximum(_INDISTINCT * (1 - priors.distinct) ** np.array([8, 2]), _FILTERED * priors.filtered)
    faint = np.clip(faint, _LEAST_FAINT + least, _MOST_SHARE)
    return replace(priors, shares=shares, frequency=plain / plain.sum(), faint=faint)


def _hastened(shares: Floats, posterior: Floats, weight: Floats, doubt: float, guess: Floats) -> Floats:
    """The next estimate of some shares from their posteriors, with `doubt` more stretches that have `guess`.

    EM goes only as far as the posteriors are decided, so its step is divided by that fraction.
    """
    mean, square = weight @ posterior, weight @ posterior**2
    decided = np.maximum((square + doubt * guess) / (mean + doubt * guess), 1 / _HASTE)
    return shares * ((mean + doubt * guess) / (weight.sum() + doubt) / shares) ** (1 / np.minimum(decided, 1))


def _with_offsets(priors: Priors, found: Marginals, weight: Floats, offsets: Floats) -> Priors:
    prior, in_place = priors.of_offsets(offsets), priors.in_place(offsets)
    counts = (weight * found.fate[:, 0]) @ found.offset + _PRIOR_ARCS * priors.arc * prior
    placed = counts * in_place / prior
    growth = np.average(offsets**2, weights=placed) / np.average(offsets**2, weights=in_place)
    scatter = float(np.clip(priors.scatter * growth**0.5, _LEAST_SCATTER, offsets[-1]))
    astray = max(float(1 - placed.sum() / counts.sum()), _LEAST_ASTRAY)
    return replace(priors, scatter=scatter, astray=astray)
