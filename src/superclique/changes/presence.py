"""What a survey of images says of each map feature."""

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask, totals
from ..segments.geometry import lengths
from ..segments.linework import Linework
from .borders import arc_ratios
from .dating import membership
from .findings import Absence, Findings, Losses, claimed, weighted_means
from .intervals import Intervals, on_features
from .priors import WHOLE
from .survey import Survey

_REMNANT = 0.25  # of a feature: less is within the doubt about where a loss ends
_SHOWN = 3.0  # the least likelihood ratio of a matched feature against its loss
_SURE = 0.1  # the largest `p_missing` of one
_MERE_BORDERS = 0.1  # the largest share of borders that outlast their lines, on a map of such
_SLIVER = 1.6  # stretches: the end of a loss is no surer than this


def pixel_findings(found: Survey, lines: Linework, count: int, scale: float) -> Findings:
    """The findings for `count` features. One work unit is `scale` of the frame's units."""
    fates, (stretch, segment, shares) = found.fates, found.cuts
    seen = found.sightings.seen
    parts, row, _ = on_features(lines, segment, shares)
    parts, row = parts[seen[stretch[row]]], row[seen[stretch[row]]]
    feature, its = parts.line, stretch[row]

    p_missing = _low_quantile(parts, fates.gone[its], count)
    rate = found.kind.priors.of_change(len(found.times))[WHOLE].sum()
    least = np.ones(count)
    np.minimum.at(least, feature, fates.whole[its])
    matched = (p_missing < _SURE) & (
        (least < rate / (rate + _SHOWN * (1 - rate))) | _bordered(found, feature, its, count)
    )
    shows = matched[feature] & (fates.gone[its] < 0.5)
    offset = weighted_means(feature, np.abs(found.offset[its]) * scale, parts.size * shows, count)
    contrast = weighted_means(feature, _decibels(found)[its], parts.size, count)
    return Findings(matched, p_missing, parts.total(count), parts[shows], offset, {"contrast": contrast})


def _bordered(found: Survey, feature: Ints, stretch: Ints, count: int) -> Mask:
    """Whether each feature shows as a step, on a map whose lines are little more than steps."""
    if found.kind.priors.border_stays > _MERE_BORDERS:
        return np.zeros(count, bool)
    ratios = arc_ratios(found.stretches, found.sightings).sum(axis=1)[found.stretches.arcs.number]
    return totals(feature, ratios[stretch] > np.log(_SHOWN), count) > 0


def _low_quantile(parts: Intervals, values: Floats, count: int) -> Floats:
    """For each feature, the value that all but a remnant of its parts reach. NaN without parts."""
    order = np.argsort(parts.line + values / 2)
    feature, size = parts.line[order], totals(parts.line, parts.size, count)
    wanted = np.cumsum(size) - (1 - _REMNANT) * size
    present, quantile = np.unique(feature), np.full(count, np.nan)
    place = np.searchsorted(np.cumsum(parts.size[order]), wanted[present])
    quantile[present] = values[order[np.minimum(place, len(order) - 1)]]
    return quantile


def _decibels(found: Survey) -> Floats:
    """By how much each stretch is brighter than its sides, on average over the dates."""
    sightings, place = found.sightings, found.fates.place
    gain = np.array(
        [
            template.gain / rule.exponent if template else 0
            for template, rule in zip(found.kind.templates, found.kind.rules, strict=True)
        ]
    )
    exponent = np.mean([rule.exponent for rule in found.kind.rules])
    weighted = (sightings.ridge[np.arange(len(place)), :, place] * sightings.weight) @ gain
    excess = exponent * weighted / np.maximum(sightings.weight.sum(axis=1), 1e-9)
    return 10 * np.log10(np.maximum(1 + excess, 0.1)) / exponent


def pixel_absence(found: Survey) -> Absence:
    stretch, segment, shares = found.cuts
    seen = found.sightings.seen
    return Absence(
        segment, shares, (found.fates.gone * seen)[stretch], seen[stretch], found.stretches.arc[stretch]
    )


def pixel_losses(found: Survey, lines: Linework) -> Losses:
    """The parts of features that are probably gone, each with the posterior of its date."""
    parts, probability, (loss, piece, length) = claimed(
        pixel_absence(found), lines, _SLIVER * found.kind.stretch
    )
    stretch = found.cuts.stretch[piece]
    share = length / found.stretches.length[stretch] * found.fates.gone[stretch]
    members = membership(loss, stretch, share, (len(parts), len(found.stretches)))
    return Losses(parts, probability, found.pooled(members).change_posterior())


def timeline_of(found: Survey, lines: Linework, ids: pandas.Index) -> pandas.DataFrame:
    """The log likelihood ratio, on each date alone, that each feature is there. NaN where it was not seen."""
    stretch, segment, shares = found.cuts
    owned = lines.owned(segment, shares)
    its: Ints = stretch[owned.row]
    length = np.abs(np.diff(owned.on_segment)[:, 0]) * lengths(lines.segments)[segment[owned.row]]
    share = length / found.stretches.length[its]
    shown = found.pooled(membership(owned.feature, its, share, (len(ids), len(found.stretches))))
    return pandas.DataFrame(np.where(shown.weight > 0, shown.log_ratios, np.nan), ids, found.times)
