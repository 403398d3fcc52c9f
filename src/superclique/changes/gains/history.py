"""Since when an unmapped line has stood, if it stands."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from ...arrays import Floats, Mask
from ...segments.curves import Curves
from ...segments.geometry import lengths, thinned
from ..stretches import Stretches
from ..survey import Survey

# Prior odds against a line that stood throughout: that it came within the series, and that it went.
# Judgements.
_PLANTED, _FELLED = 0.3, 0.03
_PLACES = 20_000  # of the map, at which it is looked up whether the ground was hidden
_BATCH = 1 << 17  # lines times dates, which bounds the memory


def history(survey: Survey, curves: Curves) -> tuple[Floats, Mask]:
    """(lines, dates): the probability that a line has stood from a date to the last, and whether that date
    covers it. Where the map's own lines nearby were hidden, as by a flood, a date says nothing.
    """
    count = len(survey.kind.dates)
    since, covered = np.ones((len(curves), count)), np.ones((len(curves), count), bool)
    if count == 1:
        return since, covered
    rows = thinned(np.flatnonzero(survey.seen.any(axis=1)), _PLACES)
    tree, spans = KDTree(survey.strokes[rows].middles), np.tri(count, dtype=bool)
    prior = np.r_[1, np.repeat([_PLANTED, _FELLED], count - 1) / (count - 1)]
    for start in range(0, len(curves), _BATCH // count):
        batch = np.arange(start, min(start + _BATCH // count, len(curves)))
        some = curves[batch].evenly(survey.kind.stretch)
        ends, curve = some.segments, some.of_segment
        stretches = Stretches(
            ends, lengths(ends), np.zeros(len(ends)), curve, curve, np.zeros(len(ends), bool)
        )
        shown, visible = survey.kind.by_stroke(stretches), survey.seen[rows[tree.query(some.middles)[1]]]
        lasting = shown.standing_on(np.hstack([spans, ~spans[:, 1:]]), visible)
        since[batch] = softmax(lasting + np.log(prior), axis=1)[:, :count]
        covered[batch] = shown.weight > 0
    return since, covered
