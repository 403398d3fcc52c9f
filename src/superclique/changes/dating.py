"""Evidence by date for whole groups of stretches, and the date on which each group changed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from .borders import Steps
from .priors import RELIEF_SPREAD, Priors
from .responses import Responses, random_effect
from .strokes import AxisSpans

# The weather and the crops are the same all along a line. So on one date its ridge is never known to
# better than this share of the typical one, however long it is.
_DATE_ERROR = 0.28  # chosen on simulated countryside
KEPT = 6
"""The numbers that are kept of a stretch on each date: see `in_place`."""
_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)  # kernels have no float16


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


def in_place(steps: Steps, responses: Responses, offsets: Floats) -> Floats:
    """All that is kept of the pixels: what each stretch shows where the probability of its `offsets` peaks.

    It is (stretches, dates, KEPT) float16: the weight, the ridge and that expected, the relief and that
    expected, and the stretch's part of the log likelihood ratio of a border.
    """
    shown = np.empty((*responses.weight.shape, KEPT), np.float32)
    _gather(responses, offsets, steps.by_stretch(responses.weight), shown)
    return shown.astype(np.float16)


@kernel
def _gather(seen: Responses, offsets: Floats, border: Floats, shown: Floats) -> None:
    for i in range(len(shown)):
        place, best = 0, offsets[i, 0]
        for d in range(offsets.shape[1]):
            if offsets[i, d] > best:
                place, best = d, offsets[i, d]
        for date in range(shown.shape[1]):
            shown[i, date, 0], shown[i, date, 5] = seen.weight[i, date], border[i, date]
            shown[i, date, 1], shown[i, date, 2] = seen.ridge[i, date, place], seen.expected[i, date]
            shown[i, date, 3], shown[i, date, 4] = seen.relief[i, date, place], seen.expected_relief[i, date]


def restored(shown: Floats, contrast: Floats) -> tuple[Responses, Floats]:
    """The responses at one offset that are kept `in_place`, and each one's part of the ratio of a border."""
    weight, ridge, expected, relief, size, border = np.moveaxis(shown, 2, 0).astype(np.float32, order="C")
    kept = {
        "ridge": ridge[..., None],
        "relief": relief[..., None],
        "expected": expected,
        "expected_relief": size,
    }
    return Responses.blank(len(weight), len(contrast), 1)._replace(
        weight=weight, contrast=contrast, **kept
    ), border


def pooled(
    shown: Floats,
    spans: AxisSpans,
    count: int,
    contrast: Floats,
    priors: Priors,
    counted: Floats | None = None,
) -> Pooled:
    """Sum what `count` groups of spans show `in_place`. Each stretch may be `counted` only in part."""
    sums = np.zeros((count, len(contrast), 7), np.float32)
    counted = np.ones(len(shown), np.float32) if counted is None else counted
    _add_up(shown.view(np.uint16), _HALVES, *spans, counted, contrast, sums)
    sums = np.moveaxis(sums, 2, 0).copy()
    sums[:5] /= 1 + _DATE_ERROR**2 * np.maximum(sums[2], sums[4])
    return Pooled(sums[:5], sums[5], sums[6], priors)


@kernel
def _add_up(
    shown: Ints,
    values: Floats,
    group: Ints,
    start: Floats,
    stop: Floats,
    counted: Floats,
    contrast: Floats,
    sums: Floats,
) -> None:
    for k, its in enumerate(group):
        for i in range(int(start[k]), int(np.ceil(stop[k]))):
            share = np.float32(min(stop[k], i + 1) - max(start[k], i)) * counted[i]
            for date in range(len(contrast)):
                weight = share * values[shown[i, date, 0]]
                expected, size = values[shown[i, date, 2]], values[shown[i, date, 4]]
                ridge, relief = values[shown[i, date, 1]] - expected, values[shown[i, date, 3]] - size
                sums[its, date, 0] += weight * (
                    expected * (ridge + expected / 2) + size * (relief + size / 2)
                )
                sums[its, date, 1] += weight * contrast[date] * ridge
                sums[its, date, 2] += weight * contrast[date] ** 2
                sums[its, date, 3] += weight * size * relief
                sums[its, date, 4] += weight * size**2
                sums[its, date, 5] += share * values[shown[i, date, 5]]
                sums[its, date, 6] += weight
