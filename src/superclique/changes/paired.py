"""What a set of lines says of each map feature, from the pairs that the match found."""

import numpy as np
from scipy.special import expit, logit

from ..arrays import Floats, Mask
from ..relations.alongside import parts_alongside
from ..segments.geometry import equal_parts, lengths, middles, points_along
from ..segments.grid import grid_of
from .comparison import Comparison
from .findings import MISSING, Absence, Findings, Losses, claimed, weighted_means
from .intervals import Intervals, on_features

# Judgements:
_DOUBTFUL = 0.1  # the probability of a partner, above which a feature is for review
_LENGTH_CLASSES, _FEATURES_IN_A_CLASS = 8, 20  # the most classes, and the fewest features in one
_HABITUAL = 0.9  # the share of the breaks and ends of paired lines that are taken to be the data's habit
_LOSSES = 0.05  # the prior share of them that are losses


def paired_findings(both: Comparison, scale: float) -> Findings:
    """A feature is matched if it is in a claimed pair. One work unit is `scale` of the frame's units."""
    overlaps, matched, count = both.overlaps, both.paired[1], both.counts[1]
    parts, row, _ = on_features(both.model, overlaps.model, overlaps.on_model)
    partner = np.zeros(count)
    np.maximum.at(partner, parts.line, overlaps.probability[row])

    observed = np.maximum(_observed(both), parts[overlaps.claimed[row]].merged().total(count))
    gone = _gone_if_unmatched(both.model.feature_lengths(count), matched, observed > 0.99)
    # Of a feature that may have a partner, it is not claimed that it is missing.
    doubtful = (partner > _DOUBTFUL) | both.moved[1]
    p_missing = np.minimum((1 - partner) * gone, np.where(doubtful, MISSING, 1))
    shown = overlaps.claimed[row] & matched[parts.line]
    offset = weighted_means(parts.line, overlaps.offset[row], overlaps.length[row] * shown, count)
    return Findings(matched, p_missing, observed, parts[shown], offset * scale)


def _observed(both: Comparison) -> Floats:
    """The share of each feature that lies among the data's lines, and where those registered."""
    lines = both.model
    segment, shares = equal_parts(np.ceil(lengths(lines.segments) / both.typical * 2).astype(np.intp))
    inside = both.in_data(middles(points_along(lines.segments[segment], shares)))
    return on_features(lines, segment[inside], shares[inside])[0].total(both.counts[1])


def paired_absence(both: Comparison, found: Findings) -> Absence:
    """An unpaired feature is gone as its `p_missing` says; a gap in a paired one, if it is unusually long."""
    lines, overlaps = both.model, both.overlaps
    likely = overlaps.claimed | (overlaps.probability > _DOUBTFUL)
    covered = Intervals(overlaps.model[likely], *np.sort(overlaps.on_model[likely], axis=1).T).merged()
    open_, status = covered.gaps(len(lines)), found.status
    owned = lines.owned(open_.line, open_.shares)
    segment, shares, feature = open_.line[owned.row], owned.on_segment, owned.feature
    ends = points_along(lines.segments[segment], shares)
    in_gap = np.flatnonzero(found.matched[feature])
    observed = status[feature] != "unobserved"
    observed[in_gap] = both.in_data(middles(ends[in_gap]))
    in_gap = in_gap[observed[in_gap]]

    probability = np.where(status[feature] == "missing", 1.0, MISSING).clip(max=found.p_missing[feature])
    gaps = Intervals(feature[in_gap], *np.sort(owned.on_feature[in_gap], axis=1).T)
    probability[in_gap] = _gone_if_gap(both, gaps, ends[in_gap])
    # A border that several features share stands if any of them does, and is listed once.
    order = np.lexsort((probability, shares[:, 0], owned.row))
    once = order[np.any(np.diff([owned.row[order], shares[order, 0]], prepend=-1) != 0, axis=0)]
    return Absence(
        segment=np.r_[segment[once], covered.line],
        shares=np.vstack([shares[once], covered.shares]),
        probability=np.r_[(probability * observed)[once], np.zeros(len(covered))],
        observed=np.r_[observed[once], np.ones(len(covered), bool)],
        group=np.r_[feature[once], lines.first_feature(covered.line)],
        when=np.ones((both.counts[1], 1)),
    )


def _gone_if_gap(both: Comparison, pieces: Intervals, ends: Floats) -> Floats:
    """The probability that unpaired pieces of paired features, between these `ends`, are gone.

    The data breaks and trims its lines by habit. Such gaps have exponential lengths, whose scale is learnt;
    losses are about half as long as the typical line. A gap with a line beside it is only drawn another way.
    """
    gaps, extent = pieces.merged(), both.model.feature_lengths(both.counts[1])
    gap, length = gaps.holding(pieces), gaps.size * extent[gaps.line]
    closed = np.zeros(max(2 * int(both.paired[1].sum()) - len(gaps), 1))
    habit = max(
        np.quantile(np.r_[length, closed], _HABITUAL) / -np.log1p(-_HABITUAL), 2 * both.registered.noise
    )
    loss = max(both.typical / 2, 4 * habit)
    probability = expit(logit(_LOSSES) + np.log(habit / loss) + length * (1 / habit - 1 / loss))

    asked = np.flatnonzero((probability[gap] > _DOUBTFUL) & (lengths(ends) > 0))
    if len(asked):
        row, _, shares = parts_alongside(ends[asked], grid_of(both.placed), both.reach)
        beside = Intervals(row, *shares.T).merged().total(len(asked))
        probability *= ~(weighted_means(gap[asked], beside, pieces.size[asked], len(gaps)) > 0.5)
    return probability[gap]


def paired_losses(both: Comparison, absence: Absence) -> Losses:
    parts, probability, _ = claimed(
        absence.segment, absence.shares, absence.probability, both.model, 2 * both.registered.noise
    )
    return Losses(parts, probability, np.ones((len(parts), 1)))


def _gone_if_unmatched(length: Floats, matched: Mask, observed: Mask) -> Floats:
    """The probability that an unmatched feature would have shown.

    Short lines are often left out of coarser data. If long ones go unmatched at some rate, and those of
    this length at a higher one, then the excess is the data's blindness and no change.
    """
    order = np.flatnonzero(observed)[np.argsort(length[observed], kind="stable")]
    classes = np.array_split(order, np.clip(len(order) // _FEATURES_IN_A_CLASS, 1, _LENGTH_CLASSES))
    if len(classes) < 2:
        return np.ones(len(length))
    size = np.array([len(rows) for rows in classes])
    unmatched = np.array([np.count_nonzero(~matched[rows]) for rows in classes])
    longer = len(classes) // 2
    usual = (unmatched[longer:].sum() + 1) / (size[longer:].sum() + 1)
    # Only an excess beyond two standard errors counts.
    rate = np.maximum((unmatched - 2 * np.sqrt(usual * size)) / size, usual)
    rate = np.maximum.accumulate(rate[::-1])[::-1]
    return np.interp(length, [np.median(length[rows]) for rows in classes], usual / rate)
