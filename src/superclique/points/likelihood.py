"""The likelihood of measured points under a model set, maximised over pairs and shift.

Points are whitened (`space.py`). A pair (i, j) at the shift t scores

    model.gain[i] + measured.gain[j] - |measured[j] - model[i] - t|**2 / 2

against a miss and a false alarm, where the gains are log(P_i / (1 - P_i)) and log(f0(0) / density of false
alarms at j). A match's `score` is the sum over its pairs less the shift's penalty: eq. 7 of the point-set
paper, less its value when nothing is matched.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel
from ..engine.assignment import best_matching, run_starts
from ..errors import LimitError
from ..pose.translation import PointSet, ShiftPrior, fit_shift, hash_stride, shift_penalty, vote_shifts

# Limits at one shift: the pairs that are kept (memory), and the pairs that are looked at (about a second).
MAX_CANDIDATES, MAX_COMPARISONS = 20_000_000, 200_000_000
_TOO_MANY = (
    "too many pairs of points lie within the noise of each other: "
    f"the limits are {MAX_CANDIDATES:,} candidates and {MAX_COMPARISONS:,} comparisons; check `noise`"
)
# The rest are judgements. A point keeps this many candidates, of which that many are not chosen for their
# score, from at most that many hits. Among more, none is likely, and the assignment would take cubic time.
_CROWD, _UNCHOSEN, _MOST_HITS = 48, 12, 256
# Steps of a prime visit every entry of a shorter run once.
_PRIME, _OTHER_PRIME = 2_654_435_761, 40_503_001
# The number of voted shifts that are tried, besides no shift.
_STARTS = 8
# A start whose first step scores less than this share of the best one's is not followed further.
_CONTENDER = 0.8
# Tolerances for `climb`: the pairs no longer change; or enough to rank starts, where wrong ones creep on.
CONVERGED, _ROUGHLY = 1e-12, 1e-3
# A guard only: the score rises at every step, and the pairs stop changing after a few.
_MAX_STEPS = 200
# Two maxima nearer than this many standard deviations are one answer, not rivals.
SAME_SHIFT = 3.0


class Index(NamedTuple):
    """Measured points in a hashed grid over two of their axes.

    `rows[first[s]:first[s + 1]]` are all the points that could pair with something in a cell of slot `s`.
    """

    points: Floats
    gain: Floats
    across: int
    along: int
    per_unit: float
    first: Ints
    rows: Ints


class ScoredPairs(NamedTuple):
    """Candidate pairs in order of model point; the arrays may be longer than `count`.

    In a crowd, a model point's candidates have only this `share` of the weight of all its pairs.
    """

    model: Ints
    measured: Ints
    score: Floats
    count: int  # type: ignore[assignment]
    share: Floats


def index_points(measured: PointSet, model_gain: float, least_score: float = 0.0) -> Index:
    """An index that finds every pair above `least_score` for model points of at most `model_gain`."""
    points, gain = measured
    reach = np.sqrt(2 * max(gain.max(initial=-np.inf) + model_gain - least_score, 1.0))
    widest = np.argsort(-points.std(axis=0)) if len(points) else [0]
    across, along = int(widest[0]), int(widest[min(1, len(widest) - 1)])
    slots = max(2 ** int(8 * len(points)).bit_length(), 1024)
    first, rows = _fill_slots(points, across, along, 1 / reach, slots)
    return Index(points, gain, across, along, 1 / reach, first, rows)


@kernel
def _slot(across: int, along: int, slots: int) -> int:
    return (across * hash_stride(slots) + along) & (slots - 1)


@kernel
def _fill_slots(points: Floats, across: int, along: int, per_unit: float, slots: int) -> tuple[Ints, Ints]:
    """Enter each point in its cell and the eight round it, so that a look-up reads one run."""
    entries = np.full(9 * len(points), -1)
    for j in range(len(points)):
        x, y = int(np.floor(points[j, across] * per_unit)), int(np.floor(points[j, along] * per_unit))
        for near in range(9):
            entries[9 * j + near] = _slot(x + near // 3 - 1, y + near % 3 - 1, slots)
    first = run_starts(entries, slots)
    rows, filled = np.full(len(entries), -1), first.copy()
    for entry, slot in enumerate(entries):
        rows[filled[slot]] = entry // 9
        filled[slot] += 1
    return first, rows


@inlined
def pair_score(gain: float, squared_distance: float, attributes: int, tails: float) -> float:
    """A pair's score under Student's noise with `tails` degrees of freedom, or Gaussian if that is `inf`."""
    if tails == np.inf:
        return gain - squared_distance / 2
    return gain - (tails + attributes) / 2 * np.log1p(squared_distance / tails)


@kernel
def log_falloff(squared_distances: Floats, attributes: int, tails: float) -> Floats:
    """The log of the noise's density at whitened distances, over its peak."""
    falloff = np.empty(len(squared_distances))
    for k, squared in enumerate(squared_distances):
        falloff[k] = pair_score(0.0, squared, attributes, tails)
    return falloff


@kernel
def score_pairs(gain: Floats, differences: Floats, tails: float) -> Floats:
    """The scores of given pairs, from their whitened (k, attributes) `differences`; NaN is not measured.

    Pairs may differ in their attributes, so here f0(0) is added, and is no part of the `gain`.
    """
    peaks, scores = np.zeros(differences.shape[1] + 1), np.empty(len(gain))
    for count in range(len(peaks)):
        peaks[count] = lgamma((tails + count) / 2) - lgamma(tails / 2) - count / 2 * np.log(tails * np.pi)
    for k in range(len(gain)):
        squared, count = 0.0, 0
        for difference in differences[k]:
            if not np.isnan(difference):
                squared, count = squared + difference**2, count + 1
        scores[k] = pair_score(gain[k] + peaks[count], squared, count, tails)
    return scores


@kernel
def find_pairs(index: Index, model: PointSet, shift: Floats, least_score: float) -> ScoredPairs:
    """The pairs that score above `least_score` at `shift`."""
    room, share = 2 * len(model.points), np.ones(len(model.points))
    while True:
        in_model, in_measured, scores = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
        count, compared = 0, 0
        for i in range(len(model.points)):
            x = int(np.floor((model.points[i, index.across] + shift[index.across]) * index.per_unit))
            y = int(np.floor((model.points[i, index.along] + shift[index.along]) * index.per_unit))
            slot = _slot(x, y, len(index.first) - 1)
            start, stop = index.first[slot], index.first[slot + 1]
            if stop - start > _CROWD:
                run, place = index.rows[start:stop], model.points[i] + shift
                rows, found, seen, share[i] = _among_crowd(index, run, place, model.gain[i], least_score, i)
                for k in range(max(min(len(rows), room - count), 0)):
                    in_model[count + k], in_measured[count + k], scores[count + k] = i, rows[k], found[k]
                count, compared, stop = count + len(rows), compared + seen, start
            for entry in range(start, stop):
                j = index.rows[entry]
                squared = 0.0
                for axis in range(len(shift)):
                    squared += (index.points[j, axis] - model.points[i, axis] - shift[axis]) ** 2
                score = pair_score(model.gain[i] + index.gain[j], squared, len(shift), np.inf)
                if count < room:
                    in_model[count], in_measured[count], scores[count] = i, j, score
                count += score > least_score
            compared += stop - start
            if compared > MAX_COMPARISONS:
                break
        if count > MAX_CANDIDATES or compared > MAX_COMPARISONS:
            raise LimitError(_TOO_MANY)
        if count <= room:
            return ScoredPairs(in_model, in_measured, scores, count, share)
        room = count


@kernel
def _among_crowd(
    index: Index, run: Ints, place: Floats, gain: float, least_score: float, seed: int
) -> tuple[Ints, Floats, int, float]:
    """A point's candidates in a long `run`, their scores, how many were seen, and their share of the weight.

    The run is visited in a scattered order. The first few hits stay whatever their scores, so that points do
    not all ask for the same partners.
    """
    rows, scores, total, hits, seen = np.empty(_CROWD, np.int64), np.empty(_CROWD), 0.0, 0, 0
    entry, stride, worst = seed * _OTHER_PRIME % len(run), _PRIME % len(run), _UNCHOSEN
    while seen < len(run) and hits < _MOST_HITS:
        entry += stride - (len(run) if entry + stride >= len(run) else 0)
        j, squared, seen = run[entry], 0.0, seen + 1
        for axis in range(len(place)):
            squared += (index.points[j, axis] - place[axis]) ** 2
        score = pair_score(gain + index.gain[j], squared, len(place), np.inf)
        if score <= least_score:
            continue
        total, hits = total + np.exp(-squared / 2), hits + 1
        if hits <= _CROWD or score > scores[worst]:
            at = hits - 1 if hits <= _CROWD else worst
            rows[at], scores[at] = j, score
            for other in range(_UNCHOSEN, _CROWD if hits >= _CROWD else 0):
                worst = other if scores[other] < scores[worst] else worst
    if hits <= _CROWD:
        return rows[:hits], scores[:hits], seen, 1.0
    kept = 0.0
    for k in range(_CROWD):
        kept += np.exp(scores[k] - gain - index.gain[rows[k]])
    return rows, scores, seen, min(kept / (total + 1e-300) * seen / len(run), 1.0)


@kernel
def step(index: Index, model: PointSet, prior: ShiftPrior, shift: Floats) -> float:
    """Assign at `shift`, move `shift` to the best place for those pairs, and return the score there."""
    in_model, in_measured, scores, count, _ = find_pairs(index, model, shift, 0.0)
    chosen = best_matching(
        in_model[:count], in_measured[:count], scores[:count], len(model.points), len(index.points)
    )
    score, matched = 0.0, 0
    for k in chosen:
        if k >= 0:
            score += scores[k]
            matched += 1
    moving = len(prior.curvature)
    if moving == 0:
        return score
    total, before = np.zeros(moving), shift.copy()
    for k in chosen:
        if k >= 0:
            for axis in range(moving):
                total[axis] += index.points[in_measured[k], axis] - model.points[in_model[k], axis]
    fit_shift(total, max(matched, 1), prior, shift)
    for axis in range(moving):
        moved, residual = shift[axis] - before[axis], total[axis] - matched * before[axis]
        score += moved * (residual - matched * moved / 2)
    return score - shift_penalty(shift, prior)


@kernel
def climb(index: Index, model: PointSet, prior: ShiftPrior, shift: Floats, tolerance: float) -> float:
    """Repeat `step` until the score rises by less than this share of itself (section 4.3)."""
    score = step(index, model, prior, shift)
    for _ in range(_MAX_STEPS if len(prior.curvature) else 0):
        previous, score = score, step(index, model, prior, shift)
        if score <= previous + tolerance * max(abs(previous), 1.0):
            break
    return score


@kernel
def search(
    index: Index, model: PointSet, prior: ShiftPrior, anchors: int, shift: Floats
) -> tuple[float, float]:
    """Climb from voted starts. Sets `shift` to the best; returns its score and the best rival shift's."""
    starts = np.zeros((_STARTS + 1, len(shift)))
    count = 1 + vote_shifts(PointSet(index.points, index.gain), model, prior, anchors, starts[1:])
    scores, lead = np.zeros(count), -np.inf
    for k in range(count):
        scores[k] = step(index, model, prior, starts[k])
        lead = max(lead, scores[k])
    best = 0
    for k in range(count):
        if scores[k] >= _CONTENDER * lead:
            scores[k] = climb(index, model, prior, starts[k], _ROUGHLY)
        if scores[k] > scores[best]:
            best = k
    rival = 0.0
    for k in range(count):
        gap = 0.0
        for axis in range(len(shift)):
            shift[axis] = starts[best, axis]
            gap += (starts[k, axis] - shift[axis]) ** 2
        if gap > SAME_SHIFT**2:
            rival = max(rival, scores[k])
    return climb(index, model, prior, shift, CONVERGED), rival


class Library(NamedTuple):
    """Many model sets: set `h` is rows `first[h]:first[h + 1]`."""

    points: Floats
    gain: Floats
    first: Ints


@kernel
def score_sets(
    index: Index, library: Library, sets: Ints, prior: ShiftPrior, anchors: int, shifts: Floats
) -> Floats:
    """The score of each of `sets`, leaving its shift in `shifts`, which are the starts if `anchors` is 0."""
    scores = np.zeros(len(sets))
    for k, h in enumerate(sets):
        start, stop = library.first[h], library.first[h + 1]
        model = PointSet(library.points[start:stop], library.gain[start:stop])
        if anchors > 0 and len(prior.curvature) > 0:
            scores[k] = search(index, model, prior, anchors, shifts[k])[0]
        else:
            scores[k] = climb(index, model, prior, shifts[k], CONVERGED)
    return scores
