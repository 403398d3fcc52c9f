"""From the user's noise and shift options to whitened coordinates, in which the kernels work."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Mask
from ..errors import InputError
from ..pose.translation import ShiftPrior
from .checks import as_covariance


@dataclass(frozen=True)
class Space:
    """Coordinates z = `whitener` @ x where the noise is N(0, I) and a shift moves the leading axes only.

    `moves` says which of the user's attributes may shift.
    """

    covariance: Floats
    whitener: Floats
    moves: Mask
    prior: ShiftPrior

    @property
    def moving(self) -> int:
        """The number of axes that may shift."""
        return len(self.prior.curvature)

    @cached_property
    def log_peak_density(self) -> float:
        """log f0(0): the log density of the noise at its centre, in the user's units."""
        return -float(np.linalg.slogdet(2 * np.pi * self.covariance)[1]) / 2

    @property
    def log_peak_prior(self) -> float:
        """log f(0) of a Gaussian shift, over the directions that have a prior; otherwise 0."""
        axes = self._colourer[:, : self.moving]
        known = self.prior.curvature > 0
        if self.prior.bounded or not known.any():
            return 0.0
        # The curvatures are those of the precision matrix along `axes`, which need not be orthogonal.
        root = np.sqrt(self.prior.curvature[known, None]) * np.linalg.pinv(axes)[known]
        return float(np.linalg.slogdet(root @ root.T / (2 * np.pi))[1]) / 2

    @cached_property
    def _colourer(self) -> Floats:
        return np.linalg.inv(self.whitener)

    def log_shifts(self, sides: Floats, pairs: int) -> float:
        """The log number of shifts that so many `pairs` can tell apart, in a box with these sides."""
        room = np.linalg.norm(self.whitener[: self.moving] * sides, axis=1)
        width = np.sqrt(2 * np.pi / np.maximum(self.prior.curvature, np.finfo(float).eps))
        return float(np.log(np.maximum(np.minimum(room, width) * np.sqrt(pairs / (2 * np.pi)), 1)).sum())

    def whiten(self, points: Floats) -> Floats:
        return points @ self.whitener.T

    def whiten_shift(self, shifts: Floats) -> Floats:
        """Shifts (..., attributes) in whitened coordinates, without their part in the fixed attributes."""
        return self.whiten(shifts * self.moves)

    def restore(self, shifts: Floats) -> Floats:
        """Whitened shifts (..., attributes) in the user's units."""
        return np.where(self.moves, shifts @ self._colourer.T, 0.0)


def make_space(
    attributes: int, noise: ArrayLike, max_shift: ArrayLike | None, shift_prior: ArrayLike | None
) -> Space:
    """Check the options, which `match_points` describes, and whiten.

    With the shifted attributes first, the upper Cholesky factor of the precision keeps a shift out of the
    other axes. Turning the shifted axes then makes the prior's curvature diagonal.
    """
    covariance = as_covariance(noise, attributes, "noise")
    if not np.isfinite(covariance).all() or not _positive_definite(covariance):
        raise InputError("noise must be finite and positive; as a matrix, it must be positive definite")
    spread = _shift_spread(attributes, max_shift, shift_prior)
    moves = spread.diagonal() > 0
    order, moving = np.argsort(~moves, kind="stable"), int(moves.sum())
    upper = np.linalg.cholesky(np.linalg.inv(covariance[np.ix_(order, order)])).T
    back = np.linalg.inv(upper[:moving, :moving])
    precision = _precision(spread[np.ix_(moves, moves)])
    curvature, turn = np.linalg.eigh(back.T @ precision @ back)
    curvature[: int((precision.diagonal() == 0).sum())] = 0  # exactly, for the free axes
    upper[:moving] = turn.T @ upper[:moving]
    return Space(covariance, upper[:, np.argsort(order)], moves, ShiftPrior(curvature, shift_prior is None))


def _shift_spread(attributes: int, max_shift: ArrayLike | None, shift_prior: ArrayLike | None) -> Floats:
    """The matrix of the bounding ellipsoid or of the prior; its diagonal is 0 if fixed and inf if free."""
    bound = as_covariance(np.inf if max_shift is None else max_shift, attributes, "max_shift")
    if shift_prior is None:
        return bound
    if not np.isin(bound.diagonal(), (0, np.inf)).all():
        raise InputError(
            "a shift has either a bound or a prior: with shift_prior, max_shift must be 0 or inf"
        )
    moves = bound.diagonal() > 0
    return np.where(np.outer(moves, moves), as_covariance(shift_prior, attributes, "shift_prior"), 0)


def _precision(spread: Floats) -> Floats:
    """The inverse of a matrix, with zeros for the attributes whose spread is infinite."""
    finite = np.ix_(*[np.isfinite(spread.diagonal())] * 2)
    if not _positive_definite(spread[finite]):
        raise InputError("as a matrix, max_shift or shift_prior must be positive definite where it is not 0")
    precision = np.zeros_like(spread)
    precision[finite] = np.linalg.inv(spread[finite])
    return precision


def _positive_definite(matrix: Floats) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    except np.linalg.LinAlgError:
        return False
