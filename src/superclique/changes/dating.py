"""Evidence by date for whole groups of stretches, and the date on which each group changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from ..arrays import Floats, Ints, Mask
from ..compute import kernel
from .borders import Steps
from .priors import RELIEF_SPREAD, Priors
from .responses import Responses, random_effect
from .stretches import RowGroups
from .strokes import AxisSpans

# The crops, and the error of a registration, are the same all along a line. So on one date its mean is never
# known to better than these shares of the typical ridge and relief, however long it is: the first where lines
# are distinct, the second where they are mere steps. Chosen on simulated countryside and real field borders.
_CROPS = 0.08, 0.6
_SWING = 0.3  # of its relief: by so much more a standing line varies, as its crown falls on other pixels
_TRIFLE = 3.0  # nats for the loss of a whole arc, below which they say little of a gap in it. A judgement
KEPT = 6
"""The numbers that are kept of a stretch on each date: see `in_place`."""
_HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)  # kernels have no float16


@dataclass(frozen=True, eq=False)
class Pooled:
    """Arrays of (groups, dates): the `weight` of the stretches that were seen, the means of their
    `Responses`, and `step`, the log likelihood ratio of a border against one field.
    """

    weight: Floats
    ridge: Floats
    expected: Floats
    relief: Floats
    expected_relief: Floats
    step: Floats
    contrast: Floats
    priors: Priors

    @classmethod
    def of(cls, sums: Iterable[Floats], contrast: Floats, priors: Priors) -> "Pooled":
        """From the sums of the weights, of the weighted responses, and of the steps' ratios."""
        weight, *weighted, step = sums
        ridge, expected, relief, size = (each / (weight + 1e-9) for each in weighted)
        return cls(weight, ridge, expected, relief, size, step, contrast, priors)

    @classmethod
    def as_drawn(cls, groups: RowGroups, seen: Responses, step: Floats, priors: Priors) -> "Pooled":
        """What groups of stretches show at no offset."""
        middle = len(seen.offsets) // 2
        shown = 1, seen.ridge[..., middle], seen.expected, seen.relief[..., middle], seen.expected_relief
        return cls.of([*(groups.sums(seen.weight * each) for each in shown), step], seen.contrast, priors)

    @cached_property
    def sums(self) -> Floats:
        """(5, groups, dates), which may be added over dates: the log likelihood ratio of the expected line,
        then the score and the information of an excess of ridge, and those of relief.
        """
        return self._sums(float(np.interp(1 - self.priors.distinct, [0, 1], _CROPS)), _SWING)

    def _sums(self, crops: float, swing: float) -> Floats:
        sums, size = np.zeros((5, *self.weight.shape), np.float32), self.expected_relief
        parts = (self.ridge, self.expected, self.contrast), (self.relief, size, size)
        for k, (shown, expected, scale) in enumerate(parts):
            bare = self.weight / (1 + self.weight * (crops * scale) ** 2)
            widening = 1 + bare * (swing * size) ** 2
            standing, excess = bare / widening, shown - expected
            sums[0] += (bare * shown**2 - standing * excess**2 - np.log(widening)) / 2
            sums[1 + 2 * k], sums[2 + 2 * k] = standing * scale * excess, standing * scale**2
        return sums

    def doubt(self, tried: Ints) -> Floats:
        """(groups, tried): how much of the evidence for a loss on each date is owed to taking a group's
        stretches for independent. All of it is, where the later dates are unlike the line but not blank.
        """
        dates = len(self.contrast)
        stands = (np.arange(dates)[:, None] < np.append(tried, dates)).astype(np.float32)
        ratios = self._line(np.stack([self.sums, self._sums(0, 0)], axis=1) @ stands)
        true, seeming = np.maximum(ratios[..., :-1] - ratios[..., -1:], 0) + _TRIFLE
        return np.maximum(1 - true / seeming, 0)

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


def pooled(
    shown: Floats,
    spans: AxisSpans,
    count: int,
    contrast: Floats,
    priors: Priors,
    counted: Floats | None = None,
) -> Pooled:
    """Sum what `count` groups of spans show `in_place`. Each stretch may be `counted` only in part."""
    sums = np.zeros((count, len(contrast), KEPT), np.float32)
    counted = np.ones(len(shown), np.float32) if counted is None else counted
    _add_up(shown.view(np.uint16), _HALVES, *spans, counted, sums)
    return Pooled.of(np.moveaxis(sums, 2, 0).copy(), contrast, priors)


@kernel
def _add_up(
    shown: Ints,
    values: Floats,
    group: Ints,
    start: Floats,
    stop: Floats,
    counted: Floats,
    sums: Floats,
) -> None:
    for k, its in enumerate(group):
        for i in range(int(start[k]), int(np.ceil(stop[k]))):
            share = np.float32(min(stop[k], i + 1) - max(start[k], i)) * counted[i]
            for date in range(shown.shape[1]):
                weight = share * values[shown[i, date, 0]]
                sums[its, date, 0] += weight
                for kept in range(1, KEPT - 1):
                    sums[its, date, kept] += weight * values[shown[i, date, kept]]
                sums[its, date, KEPT - 1] += share * values[shown[i, date, KEPT - 1]]
