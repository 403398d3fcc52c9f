"""Evidence by date for whole groups of stretches, and the date on which each group changed."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ..arrays import Floats, Ints, Mask
from .borders import shared_step_ratios
from .priors import RELIEF_SPREAD, Priors
from .sightings import Sightings, random_effect
from .stretches import Stretches

# The weather and the crops are the same all along a line. So on one date its ridge is never known to
# better than this share of the typical one, however long it is.
_DATE_ERROR = 0.28


@dataclass(frozen=True, eq=False)
class Pooled:
    """Arrays of (groups, dates). `sums` (5, groups, dates) may be added over dates: the log likelihood ratio
    of the expected line, then the score and the information of an excess of ridge, and those of relief.
    `step` is the log likelihood ratio of a border against one field, and `weight` the stretches seen.
    """

    sums: Floats
    step: Floats
    weight: Floats
    priors: Priors

    def _line(self, sums: Floats) -> Floats:
        ridge = random_effect(sums[1], sums[2], self.priors.spread)
        return sums[0] + ridge + random_effect(sums[3], sums[4], RELIEF_SPREAD)

    @property
    def line_ratios(self) -> Floats:
        """On each date alone, the log likelihood ratio of the map's kind of line against a bare border."""
        return self._line(self.sums)

    @property
    def log_ratios(self) -> Floats:
        """The same against what a loss leaves, which is a border or one field."""
        return self.line_ratios - self._left(self.step)

    def _left(self, step: Floats) -> Floats:
        """The log likelihood ratio of what a loss leaves, against a border."""
        stays = self.priors.border_stays
        return np.logaddexp(np.log(stays), np.log1p(-stays) - step)

    def standing_on(self, spans: Mask, counted: Mask) -> Floats:
        """The log likelihood ratios (groups, k) of a line on just the dates of each of (dates, k) `spans`.

        Only the dates that are `counted` (groups, dates) are evidence.
        """
        return self._line((self.sums * counted) @ spans)

    def change_posterior(self) -> Floats:
        """Given that each group is gone on the last date, the probability that each date is the first
        without it.
        """
        before = np.cumsum(self.sums, axis=2) - self.sums
        after = np.cumsum(self.step[:, ::-1], axis=1)[:, ::-1]
        prior = self.priors.of_change(self.step.shape[1]).sum(axis=0)
        return softmax(self._line(before) + self._left(after) + np.log(prior), axis=1)


def membership(group: Ints, stretch: Ints, share: Floats, shape: tuple[int, int]) -> csr_array:
    """The (groups, stretches) matrix by which group `group[k]` has `share[k]` of stretch `stretch[k]`."""
    return csr_array((share.astype(np.float32), (group, stretch)), shape)


def pooled(
    members: csr_array, stretches: Stretches, sightings: Sightings, place: Ints, priors: Priors
) -> Pooled:
    """Sum what groups show, each stretch at the offset that has the number `place`."""
    rows = np.arange(len(place))
    sums = np.empty((5, members.shape[0], sightings.dates))
    for date in range(sightings.dates):
        weight, contrast = sightings.weight[:, date], sightings.contrast[:, date]
        expected, size = sightings.expected[:, date], sightings.expected_relief[:, date]
        ridge, relief = (
            sightings.ridge[rows, date, place] - expected,
            sightings.relief[rows, date, place] - size,
        )
        ratio = expected * (ridge + expected / 2) + size * (relief + size / 2)
        terms = np.array([ratio, contrast * ridge, contrast**2, size * relief, size**2]) * weight
        sums[..., date] = (members @ terms.T).T
    sums /= 1 + _DATE_ERROR**2 * np.maximum(sums[2], sums[4])
    return Pooled(
        sums, members @ shared_step_ratios(stretches, sightings), members @ sightings.weight, priors
    )
