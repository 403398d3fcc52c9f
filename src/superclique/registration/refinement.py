"""The one loop that takes a rough warp to one that fits, for lines and for pixels.

It is expectation-maximisation, as in iterative closest points: weigh what was measured under the present
warp, fit the warp to those offsets, and repeat. Measuring is dear, so it is repeated only once the warp has
left its reach. Last, held-out blocks choose the stiffness, and the loop goes on under that.
"""

from typing import Protocol, Self, TypeVar

import numpy as np

from ..pose.fit import Stiffness, fit_displacements
from ..pose.offsets import Offsets
from ..pose.warp import Warp

# All are judgements.
_MOST_STEPS, _MOST_MEASUREMENTS = 6, 10  # six measurements left the rim of simulated hills out
_STILL = 0.04  # the chi-square of a last step, for each number in the warp: a fifth of its standard error
_STEADY = 0.85  # the scatter has stopped falling when it keeps this share
_SHARPER = 1.5  # when the scatter has fallen by this factor, finer bends may show
_WATCHED = 1000  # offsets, at which the movement is taken


class Fit(Protocol):
    """A warp, and what some measurements of the lines say under it."""

    @property
    def warp(self) -> Warp: ...

    @property
    def stiffness(self) -> Stiffness: ...

    @property
    def offsets(self) -> Offsets:
        """What the measurements ask of the warp, as a Newton step."""

    @property
    def scatter(self) -> float:
        """The standard deviation of the lines about the map, in its units."""

    def under(self, warp: Warp) -> Self:
        """The same measurements, weighed under another warp."""

    def remeasured(self) -> Self:
        """This fit if its measurements still reach, and else one with new ones."""

    def with_chosen_stiffness(self) -> Self:
        """The fit with the stiffness that best predicts held-out blocks; itself if it has that."""


AnyFit = TypeVar("AnyFit", bound=Fit)


def refine(fit: AnyFit, *, choose: bool) -> AnyFit:
    """Iterate until the warp stands still, under the stiffness that the fit has or that it may `choose`."""
    fit, measurements, chosen_at = converged(fit), 1, np.inf
    if choose and len(fit.offsets) and not fit.stiffness.amplitude:  # bends would move it out of reach again
        fit, chosen_at = _with_choice(fit), fit.scatter
    while len(fit.offsets):
        if measurements < _MOST_MEASUREMENTS and (fresh := fit.remeasured()) is not fit:
            fit = fresh  # which frees the old measurements
            fit = fresh = converged(fit)
            measurements, chosen_at = measurements + 1, np.inf
        elif choose and fit.scatter < chosen_at / _SHARPER:
            fit, chosen_at = _with_choice(fit), fit.scatter
        else:
            break
    return fit


def _with_choice(fit: AnyFit) -> AnyFit:
    chosen = fit.with_chosen_stiffness()
    return fit if chosen is fit else converged(chosen)


def stepped(fit: AnyFit) -> AnyFit:
    """The fit after one step of its warp."""
    return fit.under(fit_displacements(fit.offsets, fit.warp, fit.stiffness))


def converged(fit: AnyFit) -> AnyFit:
    for _ in range(_MOST_STEPS):
        if not fit.offsets.weight.any():
            break
        before, fit = fit, stepped(fit)
        if fit.scatter > _STEADY * before.scatter and _is_still(before, fit.warp):
            break
    return fit


def _is_still(before: Fit, warp: Warp) -> bool:
    """Whether `warp` moves the lines of a fit by less than they could tell."""
    offsets = before.offsets
    few = slice(None, None, len(offsets) // _WATCHED + 1)
    places, weight = offsets.position[few].copy(), offsets.weight[few]
    across = np.einsum("ij,ij->i", offsets.normal[few], warp(places) - before.warp(places))
    numbers = warp.spline.coefficients.size if warp.spline else 2
    return bool(across**2 @ weight * len(offsets) / len(weight) < _STILL * numbers)
