"""What a set of lines says of each map feature, from the pairs that the match found."""

import numpy as np

from ..arrays import Floats, Mask
from ..maps.placement import Placement
from ..segments.geometry import equal_parts, lengths, middles, points_along, typical_length
from .findings import MISSING, Findings, weighted_means
from .footprint import in_data
from .intervals import on_features
from .moved import moved_features

_DOUBTFUL = 0.1  # the probability of a partner, above which a feature is for review
_LENGTH_CLASSES = 8
_FEATURES_IN_A_CLASS = 20


def paired_findings(scene: Placement, length: Floats) -> Findings:
    """The findings for features of these lengths. A feature is matched if it is in a claimed pair."""
    overlaps, count = scene.overlaps, len(length)
    parts, row, _ = on_features(scene.inputs.map_lines, overlaps.model, overlaps.on_model)
    matched = np.zeros(count, bool)
    matched[scene.paired_rows["map_id"]] = True
    partner = np.zeros(count)
    np.maximum.at(partner, parts.line, overlaps.probability[row])

    observed = np.maximum(_observed(scene, count), parts[overlaps.claimed[row]].merged().total(count))
    gone = _gone_if_unmatched(length, matched, observed > 0.99)
    # Of a feature that may have a partner, it is not claimed that it is missing.
    doubtful = (partner > _DOUBTFUL) | moved_features(scene)[1]
    p_missing = np.minimum((1 - partner) * gone, np.where(doubtful, MISSING, 1))
    claimed = overlaps.claimed[row] & matched[parts.line]
    offset = weighted_means(parts.line, overlaps.offset[row], overlaps.length[row] * claimed, count)
    return Findings(matched, p_missing, observed, parts[claimed], offset * scene.inputs.frame.scale)


def _observed(scene: Placement, count: int) -> Floats:
    """The share of each feature that lies among the data's lines, and where those registered."""
    lines = scene.inputs.map_lines
    parts = np.ceil(lengths(lines.segments) / typical_length(scene.model.segments) * 2).astype(np.intp)
    segment, shares = equal_parts(parts)
    inside = in_data(middles(points_along(lines.segments[segment], shares)), scene)
    return on_features(lines, segment[inside], shares[inside])[0].total(count)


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
