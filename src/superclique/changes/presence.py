"""What a survey of images says of each map feature."""

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask, totals
from ..compute import in_chunks, kernel
from ..segments.linework import Linework
from .findings import MISSING, Absence, Findings, Losses, claimed
from .intervals import on_features
from .stretches import RowGroups, opens
from .strokes import AxisSpans
from .survey import Survey

_SURE = 0.1  # the largest `p_missing` of a matched feature. A definition
# The end of a loss is no surer than so many stretches, or this share of a feature. Chosen in simulation.
_SLIVER, _REMNANT = 1.6, 0.25
_OVERSHOOT = 4.0  # scatters: a line that is drawn astray also ends astray. Chosen on simulated rough maps
_LEVELS = 10  # of probability: neighbouring stretches within one are a single piece of the totals
_FEATURES = 8192  # in one task


def pixel_findings(found: Survey, lines: Linework, count: int, scale: float) -> Findings:
    """The findings for `count` features. One work unit is `scale` of the frame's units."""
    judged, seen = found.judged, _ever_seen(found)
    spans, share = _on_features(found, lines)

    def total(values: Floats | Mask) -> Floats:
        return totals(spans.group, spans.sums(values) * share, count)

    p_missing, features = np.full(count, np.nan), RowGroups.opening(opens(spans.group))
    arguments = features.edges, *spans, share, judged.gone, seen
    in_chunks(_low_quantiles, len(features.size), _FEATURES, *arguments, p_missing)
    matched, stands = (p_missing < _SURE) & (total(judged.shows) > 1e-9), seen & (judged.gone < MISSING)
    parts = on_features(lines, *found.strokes.on_segments(*_runs(stands))[1:])[0]
    with np.errstate(invalid="ignore"):
        observed = total(seen)
        offset = scale * total(np.abs(judged.offset.astype("f")) * stands) / total(stands)
        contrast = total(judged.decibels) / observed
    shown = parts[matched[parts.line]]
    return Findings(matched, p_missing, np.minimum(observed, 1), shown, offset, {"contrast": contrast})


def _ever_seen(found: Survey) -> Mask:
    return found.seen[:, 0] if found.seen.shape[1] == 1 else np.asarray(found.seen.any(axis=1))


def _on_features(found: Survey, lines: Linework) -> tuple[AxisSpans, Floats]:
    """The spans of the features, in their order, and the share of its feature that one stretch of each is."""
    order = np.argsort(lines.owner_feature, kind="stable")
    spans = found.strokes.on_axis(
        lines.owner_segment[order], lines.owner_part.take(order, 0), lines.owner_feature[order]
    )
    share = np.abs(lines.owner_span[:, 1] - lines.owner_span[:, 0])[order]
    return spans, share / np.maximum(spans.stop - spans.start, 1e-300)


def _runs(marked: Mask) -> tuple[Floats, Floats]:
    """Where on the axis each run of marked stretches starts and stops."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).astype(float)
    return edges[::2], edges[1::2]


@kernel
def _low_quantiles(
    begin: int,
    end: int,
    edges: Ints,
    feature: Ints,
    start: Floats,
    stop: Floats,
    share: Floats,
    values: Floats,
    seen: Mask,
    found: Floats,
) -> None:
    """For each feature, the value that all but a remnant of its seen length reaches.

    It lies between `low` and `high`, and each pass moves one of them past the pivot, onto a value.
    """
    for its in range(begin, end):
        low, high, pivot = 0.0, 2.0, 2.0
        while low < high:
            below, whole, under, over = 0.0, 0.0, -1.0, 2.0
            for k in range(edges[its], edges[its + 1]):
                for i in range(int(start[k]), int(np.ceil(stop[k]))):
                    weight = (min(stop[k], i + 1) - max(start[k], i)) * share[k] * seen[i]
                    is_below, counts = values[i] <= pivot, weight > 1e-12
                    below, whole = below + weight * is_below, whole + weight
                    under = max(under, values[i] if is_below & counts else -1.0)
                    over = min(over, values[i] if counts & ~is_below else 2.0)
            # Even shares, as of four stretches, must not be left to rounding.
            low, high = (low, under) if below >= (_REMNANT - 1e-6) * whole else (over, high)
            pivot = np.sqrt(low * high) if low > 0 else high / 8
        found[feature[edges[its]]] = high if high >= 0 else np.nan


def pixel_absence(found: Survey) -> Absence:
    """The whole map in pieces, whose groups are its arcs."""
    seen, arcs = _ever_seen(found), found.strokes.arcs
    gone = found.gone * seen
    begins = opens((gone * _LEVELS + seen).astype(np.uint8))
    begins[arcs.first] = True
    runs = RowGroups.opening(begins)
    run, segment, shares = found.strokes.on_segments(runs.first, runs.edges[1:])
    first, mean = runs.first[run], np.minimum(runs.sums(gone) / runs.size, 1)[run]
    when = found.pooled(AxisSpans.of(arcs), len(arcs.size), gone).change_posterior()
    return Absence(segment, shares, mean, seen[first], np.searchsorted(arcs.edges, first, "right") - 1, when)


def pixel_losses(found: Survey, lines: Linework) -> Losses:
    """The parts of features that are probably gone, each with the posterior of its date."""
    rows = np.flatnonzero(_ever_seen(found) & (found.gone > MISSING))
    row, segment, shares = found.strokes.on_segments(rows, rows + 1)
    gone, kind = found.gone[rows[row]], found.kind
    sliver = np.hypot(_SLIVER * kind.stretch, _OVERSHOOT * kind.priors.scatter * kind.unit)
    parts, probability, (loss, piece) = claimed(segment, shares, gone, lines, sliver)
    spans = found.strokes.on_axis(segment[piece], shares[piece], loss)
    return Losses(parts, probability, found.pooled(spans, len(parts), found.gone).change_posterior())


def timeline_of(found: Survey, lines: Linework, ids: pandas.Index) -> pandas.DataFrame:
    """The log likelihood ratio, on each date alone, that each feature is there. NaN where it was not seen."""
    shown = found.pooled(_on_features(found, lines)[0], len(ids))
    return pandas.DataFrame(np.where(shown.weight > 0, shown.log_ratios, np.nan), ids, found.times, float)
