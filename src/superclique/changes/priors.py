"""What is usual among the lines of one map: how often they go, how far they stray, how much they differ."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, softmax

from ..arrays import Floats
from .chain import VARIETIES, Marginals, Transitions

GAP, WHOLE = 0, 1
"""The two ways to go: for a short length, or from junction to junction."""
BEFORE, DURING = 0, 1
"""The two times to go: before the first date, or within the series."""
RELIEF_SPREAD = 0.45
"""The standard deviation of the log of a line's relief: hedges differ in height by about that much."""

_FIRST_SHARES = np.array([[0.01, 0.003], [0.03, 0.01]])
_LEAST_SHARES = np.array([[0.002, 0.0005], [0.004, 0.002]])  # a rare change is still a change
_MOST_SHARE = 0.3
_PRIOR_ARCS = 10.0  # every estimate is drawn towards its first guess as if by so many arcs
# The varieties lie on a lattice, so that each has its own ridge and its own relief, in standard deviations.
_NODES = 1.3 * ndtri((np.arange(VARIETIES) * [[1], [7]] + [[0.5], [4.5]]) % VARIETIES / VARIETIES)
_BELL = softmax(-(1 - 1.3**-2) * (_NODES**2).sum(axis=0) / 2)
_LEAST_ASTRAY = 0.01
_LEAST_SCATTER = 0.22  # units: a map is never known to be better than the offsets are spaced
_GAP_LENGTH = 0.4, 3.0  # its mean is this share of the typical arc, and at least so many stretches
_ENDS_WITHIN = 0.2  # how often a loss, or a variety, ends within the typical arc rather than at its junction
_ENDS_AT_JUNCTION = 0.5
_JUMP = 0.05  # how often an offset jumps, within the typical arc or at a junction


@dataclass(frozen=True, eq=False)
class Priors:
    """`shares[GAP or WHOLE, BEFORE or DURING]` of the length are gone.

    A line's ridge exceeds the expected one by one of `varieties` times the date's typical ridge, with the
    probabilities `frequency`. Its offset has the standard deviation `scatter`, but for the share `astray`
    that may lie anywhere, and changes by `wander` from one stretch to the next; both are in units.
    The typical arc has `arc` stretches. `border_stays` is the probability that a step outlasts its line.
    """

    shares: Floats
    spread: float
    frequency: Floats
    scatter: float
    astray: float
    wander: float
    arc: float
    border_stays: float

    @classmethod
    def guess(cls, spread: float, scatter: float, arc: float, border_stays: float) -> "Priors":
        """A start for learning, given the standard deviations of the varieties and of the offsets."""
        return cls(_FIRST_SHARES, spread, _BELL, scatter, 0.03, scatter / 2, arc, border_stays)

    @property
    def varieties(self) -> Floats:
        """(2, varieties): the excess of ridge in typical ridges, and of relief in expected reliefs."""
        return np.array([self.spread * _NODES[0], np.expm1(RELIEF_SPREAD * (_NODES[1] - RELIEF_SPREAD / 2))])

    def of_offsets(self, offsets: Floats) -> Floats:
        return self._core(offsets) + self.astray / len(offsets)

    def _core(self, offsets: Floats) -> Floats:
        return (1 - self.astray) * softmax(-0.5 * (offsets / self.scatter) ** 2)

    def of_change(self, dates: int) -> Floats:
        """The prior (2, dates) that a stretch is gone in each way, and first absent on each date."""
        return np.hstack(
            [self.shares[:, :1], np.repeat(self.shares[:, 1:], dates - 1, 1) / max(dates - 1, 1)]
        )

    def transitions(self, offsets: Floats, fates: Floats) -> Transitions:
        """The chains' moves. `fates` (2, epochs) is the prior of each way and time to go."""
        offset, within = self.of_offsets(offsets), _ENDS_WITHIN / self.arc
        gap = 1 / max(_GAP_LENGTH[0] * self.arc, _GAP_LENGTH[1])
        leave = np.repeat([[0, gap, within], [0, gap, _ENDS_AT_JUNCTION]], [1, *[fates.shape[1]] * 2], axis=1)
        redraw = [[_JUMP / self.arc, within], [_JUMP, _ENDS_AT_JUNCTION]]
        fate, walk = np.r_[1 - fates.sum(), fates.ravel()], _walk(offsets, offset, self.wander)
        parts = offset, fate, self.frequency, walk, redraw, leave
        return Transitions(*(np.ascontiguousarray(each, np.float32) for each in parts))

    def improved(self, found: Marginals, offsets: Floats, weight: Floats, haste: float) -> "Priors":
        """One round of EM on the posteriors of stretches that count for `weight`.

        Where single lines say little EM crawls, so each step is taken `haste` times over.
        """
        doubt = _PRIOR_ARCS * self.arc
        fates = (weight @ found.fate)[1:].reshape(2, -1)
        shares = np.column_stack([fates[:, 0], fates[:, 1:].sum(axis=1)])
        shares = (shares + doubt * _LEAST_SHARES) / (weight.sum() + doubt)
        shares = np.maximum(self.shares * (shares / self.shares) ** haste, _LEAST_SHARES)

        counts = (weight * found.fate[:, 0]) @ found.offset + doubt * self.of_offsets(offsets)
        core = counts * self._core(offsets) / self.of_offsets(offsets)
        growth = np.average(offsets**2, weights=core) / np.average(offsets**2, weights=self._core(offsets))
        scatter = np.clip(self.scatter * growth ** (haste / 2), _LEAST_SCATTER, offsets[-1])
        frequency = _single_peaked(weight @ found.variety + doubt * _BELL)
        return replace(
            self,
            shares=shares * min(_MOST_SHARE / shares.sum(), 1),
            frequency=frequency,
            scatter=float(scatter),
            astray=max(float(1 - core.sum() / counts.sum()), _LEAST_ASTRAY),
            wander=self.wander * scatter / self.scatter,
        )


def _walk(offsets: Floats, prior: Floats, step: float) -> Floats:
    """A reversible Gaussian walk under which `prior` is stationary, by symmetric Sinkhorn scaling."""
    apart = (offsets[:, None] - offsets) / step
    kernel, scale = np.exp(-0.5 * apart**2) * (np.abs(apart) < 3.5), np.sqrt(prior)
    for _ in range(30):
        scale = np.sqrt(scale * prior / (kernel @ scale))
    return kernel * scale / (kernel @ scale)[:, None]


def _single_peaked(counts: Floats) -> Floats:
    """The bell that fits counts of the varieties. A second peak would pass lost lines as faint ones."""
    x, y = _NODES
    terms, fitted = np.array([np.ones(VARIETIES), x, y, x * x, x * y, y * y]).T, counts
    for _ in range(4):  # Poisson regression
        working = np.log(fitted) + counts / fitted - 1
        fitted = np.exp(terms @ np.linalg.solve(terms.T * fitted @ terms, terms.T @ (fitted * working)))
    return fitted / fitted.sum()
