"""One measured set against one model set, at a known noise."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..engine.assignment import Candidates, assign, marginals
from ..pose.translation import PointSet, shift_penalty
from .likelihood import CONVERGED, Index, climb, find_pairs, index_points, search
from .model import Density, canonical_order, log_false_alarms, log_odds
from .result import PointMatch
from .space import Space

# Judgements.
# This many points vote at first: enough for a clear peak while a third of them have a partner.
ANCHORS = 48
# While a rival shift has this share of the best score, four times as many vote, up to `_MAX_VOTES` votes.
_CLOSE_RIVAL = 0.7
_MAX_VOTES = 2**26
# Pairs below this score have a probability under 1 %, and are left out of the others' probabilities.
_LEAST_SCORE = -5.0


@dataclass(frozen=True)
class PointProblem:
    """Checked input: points (n, attributes) and (m, attributes), `detection` (m,), and the false alarms."""

    measured: Floats
    model: Floats
    detection: Floats
    density: Density | None

    def solve(self, space: Space, start: Floats | None = None) -> PointMatch:
        """The best match near the shift `start`, or from a global start."""
        rows, columns = canonical_order(self.measured), canonical_order(self.model)
        log_false = log_false_alarms(self.measured, self.density, self.detection.sum(), space)
        measured = PointSet(space.whiten(self.measured[rows]), space.log_peak_density - log_false[rows])
        model = PointSet(space.whiten(self.model[columns]), log_odds(self.detection[columns]))
        index = index_points(measured, model.gain.max(initial=0), _LEAST_SCORE)
        shift, margin = _best_shift(index, model, space, start)

        in_model, in_measured, scores, count, share = find_pairs(index, model, shift, _LEAST_SCORE)
        candidates = Candidates(
            in_model[:count], in_measured[:count], scores[:count], (len(columns), len(rows))
        )
        taken = assign(candidates)
        taken = taken[taken >= 0]
        taken = taken[np.argsort(rows[in_measured[taken]])]
        pairs = np.column_stack([rows[in_measured[taken]], columns[in_model[taken]]])
        score = float(scores[taken].sum()) - shift_penalty(shift, space.prior)
        unmatched = float(log_false.sum() + np.log1p(-self.detection).sum())
        return PointMatch(
            pairs=pairs,
            probability=marginals(candidates)[taken] * share[in_model[taken]],
            shift=space.restore(shift),
            false_alarms=np.delete(np.arange(len(rows)), pairs[:, 0]),
            missed=np.delete(np.arange(len(columns)), pairs[:, 1]),
            log_likelihood=score + unmatched + space.log_peak_prior,
            score=score,
            margin=margin,
            noise=space.covariance,
            verdict="matched",
            reason="The sets were taken to be related.",
        )


def _best_shift(index: Index, model: PointSet, space: Space, start: Floats | None) -> tuple[Floats, float]:
    """The whitened shift, and its lead over the best rival."""
    shift: Floats = np.zeros(model.points.shape[1])
    if space.moving == 0:
        return shift, np.nan
    if start is not None:
        shift = space.whiten_shift(start)
        climb(index, model, space.prior, shift, CONVERGED)
        return shift, np.nan
    smaller, larger = sorted((len(index.points), len(model.points)))
    anchors = ANCHORS
    while True:
        score, rival = search(index, model, space.prior, anchors, shift)
        if rival < _CLOSE_RIVAL * score or anchors >= smaller or 4 * anchors * larger > _MAX_VOTES:
            return shift, score - rival
        anchors *= 4
