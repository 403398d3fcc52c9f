"""Since when an unmapped line has stood, if it stands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from ...arrays import Floats, Mask
from ...segments.curves import Curves
from ...segments.geometry import thinned
from ..survey import Survey
from .looks import Looks

# Prior odds against a line that stood throughout: that it came within the series, that it went, and that it
# shows on just some dates, as the edge of a wood does from one side or that of a crop in one season.
_PLANTED, _FELLED, _FITFUL = 0.3, 0.03, 0.1
_PLACES = 20_000


@dataclass(frozen=True, eq=False)
class History:
    """Dates lines. Where the map's own lines nearby were hidden, as by a flood, a date says nothing."""

    survey: Survey

    def of(self, looks: Looks, curves: Curves) -> Floats:
        """The probability (lines, dates) that each line has stood from each date to the last."""
        count = len(self.survey.kind.dates)
        if count == 1:
            return np.ones((len(curves), 1))
        tree, visible = self._visibility
        visible, since = visible[tree.query(curves.middles)[1]], np.tri(count, dtype=bool)
        lasting = looks.history.standing_on(np.hstack([since, ~since[:, 1:]]), visible)
        fitful = ((np.logaddexp(looks.history.line_ratios, 0) - np.log(2)) * visible).sum(axis=1)
        prior = np.r_[1, np.repeat([_PLANTED, _FELLED], count - 1) / (count - 1), _FITFUL]
        return softmax(np.column_stack([lasting, fitful]) + np.log(prior), axis=1)[:, :count]

    @cached_property
    def _visibility(self) -> tuple[KDTree, Mask]:
        seen = self.survey.sightings.weight > 0
        rows = thinned(np.flatnonzero(seen.any(axis=1)), _PLACES)
        return KDTree(self.survey.stretches.middles[rows]), seen[rows]
