"""`match_points`: Bayesian matching of two unordered point sets (Dogan and Moses)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError
from .checks import as_numbers, as_points, column_names, in_column_order, one_for_each
from .evidence import evidence, judged
from .model import DETECTION, Density
from .noise import solve_for_noise
from .problem import PointProblem
from .result import PointMatch
from .space import make_space


def match_points(
    measured: ArrayLike,
    model: ArrayLike,
    *,
    noise: ArrayLike | None = None,
    detection: ArrayLike = DETECTION,
    false_alarm_density: Density | None = None,
    max_shift: ArrayLike | None = None,
    shift_prior: ArrayLike | None = None,
    start: PointMatch | ArrayLike | None = None,
) -> PointMatch:
    """Find which measured point is which model point, with misses, false alarms and an unknown shift.

    A model point is detected with some probability, and then appears at model + shift + Gaussian noise. The
    other measured points are false alarms. The pairs are optimal for the shift, and the shift for the pairs.

    Parameters
    ----------
    measured, model : (n, attributes) and (m, attributes)
        Any attributes, such as x, y and log amplitude. Two DataFrames are compared by their columns' names,
        and options and results then follow the model's order.
    noise
        The standard deviation of a pair's difference, one for each attribute, or a covariance matrix.
        By default it is estimated.
    detection
        The probability that a model point is measured, or one for each; above 0 and below 1.
    false_alarm_density
        Expected false alarms in a unit of attribute volume: one figure, one for each measured point, or a
        function of the points. By default the surplus points are spread evenly over their bounding box.
    max_shift
        None allows any shift and 0 none. A number bounds the shift's length. One for each attribute gives the
        half-axes of a bounding ellipsoid, where 0 fixes an attribute and inf frees it: `[5, 5, inf]` is at
        most 5 in position, with any gain in log amplitude.
    shift_prior
        Makes the shift Gaussian with mean 0. Given like `noise`; 0 fixes an attribute and inf frees it.
    start
        A shift, 0, or an earlier result, from which to climb to the nearest maximum. By default the starts
        are voted for by all pairs, which finds shifts far beyond the noise.

    Returns
    -------
    PointMatch
        The `pairs` and the `shift`, each pair's `probability`, and a `verdict` on the whole.

    References
    ----------
    Dogan and Moses, "Bayesian point set matching of scattering features with application to object
    recognition".

    Examples
    --------
    >>> from superclique import match_points
    >>> match_points([[15, 0], [10, 0], [10, 3]], [[0, 0], [0, 3], [5, 0]], noise=0.1).pairs.tolist()
    [[0, 2], [1, 0], [2, 1]]
    """
    measured = in_column_order(measured, column_names(model), "measured")
    model = as_points(model, "model")
    measured = as_points(measured, "measured", model.shape[1] if len(model) else None)
    attributes = measured.shape[1]
    model = model.reshape(-1, attributes)
    problem = PointProblem(
        measured, model, one_for_each(detection, len(model), "detection", 1), false_alarm_density
    )
    space_for = partial(make_space, attributes, max_shift=max_shift, shift_prior=shift_prior)
    shift = _starting_shift(start, attributes)
    if noise is None:
        return solve_for_noise(problem, space_for, shift)
    space = space_for(noise)
    match = problem.solve(space, shift)
    return judged(match, evidence(match, measured, model, space, False))


def _starting_shift(start: PointMatch | ArrayLike | None, attributes: int) -> Floats | None:
    if start is None:
        return None
    shift = start.shift if isinstance(start, PointMatch) else as_numbers(start, "start")
    if shift.shape not in ((), (attributes,)) or not np.isfinite(shift).all():
        raise InputError(f"start must be an earlier result, or a finite shift with {attributes} attributes")
    return np.broadcast_to(shift, attributes)
