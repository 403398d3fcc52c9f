"""What is usual among the lines of one map: how much they differ, how far they stray, how often they go."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, softmax

from ..arrays import Floats
from .chain import VARIETIES, Transitions

GAP, WHOLE = 0, 1
"""The two ways to go: for a short length, or from junction to junction."""
# Judgements:
RELIEF_SPREAD = 0.55
"""The standard deviation of the log of a line's relief: hedges differ in height by about that much."""
FAINT = np.array([0, 0.3])
"""The last two varieties show these shares of what is expected: one is invisible, the other faint."""

_PLAIN = VARIETIES - len(FAINT)
_WIDER = 1.3  # than a standard Gaussian, so that so few nodes reach its tails. A judgement
NODES = _WIDER * ndtri((np.arange(_PLAIN) * [[1], [5]] + [[0.5], [4.5]]) % _PLAIN / _PLAIN)
"""The other varieties in standard deviations: a lattice, so each has its own ridge and its own relief."""
BELL = softmax(-(1 - _WIDER**-2) * (NODES**2).sum(axis=0) / 2)
"""The weights that make the lattice a standard Gaussian."""

_MERE_BORDERS = 0.1  # the largest share of borders that outlast their lines, on a map of such. A judgement
# Chosen on simulated countryside:
_SKEW = 0.2  # of the ridges, as the spread of their logarithm: a line may be very bright, but hardly dark
_SCALING = 0.35  # of a variety's excess ridge, which scales the expected one as a greater width does
_GAP_LENGTH = 0.4, 3.0  # its mean is this share of the typical arc, and at least so many stretches
_WANDER = 0.4  # of the scatter: by so much an offset changes from one stretch to the next
_DRIFT = 0.25  # units: the same at least, so that the few lines that are astray can drift back
_ENDS_WITHIN = 0.07  # how often a loss, or a variety, ends within the typical arc rather than at its junction
_ENDS_AT_JUNCTION = 0.85  # and how often at a junction
_JUMP = 0.05  # how often an offset jumps, within the typical arc or at a junction


@dataclass(frozen=True, eq=False)
class Priors:
    """Of the model in `emissions.py` and `fates.py`. The defaults are where learning starts."""

    arc: float
    """The number of stretches in the typical arc."""
    shares: Floats
    """Of the length that is gone: by [GAP or WHOLE, before the first date or within the series]."""
    frequency: Floats
    """Of the plain varieties, among themselves."""
    faint: Floats
    """The share of each faint variety."""
    spread: float = 0.4
    """The standard deviation of the lines' ridges about the expected ones, over the typical ridge."""
    scatter: float = 0.4
    """The standard deviation of an offset, in units."""
    astray: float = 0.03
    """The share of the lines that may lie anywhere within reach."""
    border_stays: float = 0.5
    """The probability that a step outlasts its line."""
    distinct: float = 1.0
    """From 0 to 1: how far the lines agree in a ridge or a relief, beyond their differences and steps."""
    filtered: float = 0.0
    """From 0 to 1: how far a speckle filter may have smoothed lines away on all dates."""
    blank: float = 0.0
    """The share of all lines that show a step on no date."""
    stepless: float = 0.1
    """The share of the standing lines that show a step on no date."""

    @property
    def varieties(self) -> Floats:
        """(3, varieties): the a, u and h of `emissions.py`."""
        excess = self.spread * (_lognormal(_SKEW, NODES[0]) - 1) / _SKEW
        relief = _lognormal(RELIEF_SPREAD, NODES[1])
        plain = 1 + _SCALING * excess, (1 - _SCALING) * excess, relief
        return np.hstack([plain, (FAINT, 0 * FAINT, FAINT)])

    @property
    def mere_borders(self) -> bool:
        """Whether the map's lines are little more than the steps between fields."""
        return self.border_stays < _MERE_BORDERS

    def of_offsets(self, offsets: Floats, count: int = 0) -> Floats:
        """The prior of the offsets, which may be the nearest of `count`."""
        prior = self.in_place(offsets) + self.astray / max(count, len(offsets))
        return prior / prior.sum()

    def in_place(self, offsets: Floats) -> Floats:
        """The probability of each offset, without the lines that are astray."""
        bell = np.exp(-0.5 * (offsets / self.scatter) ** 2)
        return (1 - self.astray) * bell / bell.sum()

    def of_change(self, dates: int) -> Floats:
        """The prior (2, dates) that a stretch is gone in each way, and first absent on each date."""
        before, during = self.shares[:, :1], self.shares[:, 1:]
        return np.hstack([before, np.repeat(during / max(dates - 1, 1), dates - 1, axis=1)])

    def transitions(self, offsets: Floats, fates: Floats, count: int) -> Transitions:
        """The chains' moves among the nearest of `count` offsets. `fates` (2, epochs) is the prior of each
        way and time to go.
        """
        offset, within = self.of_offsets(offsets, count), _ENDS_WITHIN / self.arc
        gap = 1 / max(_GAP_LENGTH[0] * self.arc, _GAP_LENGTH[1])
        leave = np.array([[0, gap, within], [0, gap, _ENDS_AT_JUNCTION]]).repeat(
            [1, *[fates.shape[1]] * 2], 1
        )
        redraw = [[_JUMP / self.arc, within], [_JUMP, _ENDS_AT_JUNCTION]]
        variety = np.append((1 - self.faint.sum()) * self.frequency, self.faint)
        fate, walk = (
            np.append(1 - fates.sum(), fates),
            _walk(offsets, offset, max(_WANDER * self.scatter, _DRIFT)),
        )
        parts = offset, fate, variety, walk, redraw, leave, leave * fate / fate[0]
        arrays = (np.ascontiguousarray(each, np.float32) for each in parts)
        return Transitions._make([*arrays, int(np.count_nonzero(walk[0])) - 1])


def _lognormal(spread: float, scores: Floats) -> Floats:
    """With a mean of 1."""
    return np.exp(spread * (scores - spread / 2))


def _walk(offsets: Floats, prior: Floats, step: float) -> Floats:
    """A reversible Gaussian walk under which `prior` is stationary, by symmetric Sinkhorn scaling."""
    apart = (offsets[:, None] - offsets) / step
    kernel, scale = np.exp(-0.5 * apart**2) * (np.abs(apart) < 3.5), np.sqrt(prior)
    for _ in range(20 if kernel[0, 1:].any() else 0):
        scale = np.sqrt(scale * prior / (kernel @ scale))
    return kernel * scale / (kernel @ scale)[:, None]
