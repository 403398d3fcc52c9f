"""How far the map's junctions are off, and how closely the data's lines meet at them.

Both come from the ends that are believed to be flush with one junction of the map. What their errors have in
common is the junction's; how they differ is the data's own.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, dot, totals
from ..relations.junctions import find_junctions
from ..segments.geometry import steps
from .candidates import CandidateRoutes

# The distance between two noisy ends is Rayleigh's. Its lower quartile, which wrong labels hardly move, is
# this many times less than what 99.9 % of true ends keep to.
_QUARTILES = 4.9
_FEWEST = 5  # pairs of ends
_BELIEVED = 0.25
_STANDARD_ERRORS = 1.5  # by which the junctions' error is understated, so that it is 0 on an exact map


class Roughness(NamedTuple):
    """A `junction`'s error in x and in y, and the distance within which the data's ends `touch`."""

    junction: float
    touch: float


def measure_roughness(candidates: CandidateRoutes, probability: Floats, map_touch: float) -> Roughness:
    """From the `probability` of each reading. The map's own ends meet within `map_touch`."""
    readings, routes = candidates.readings, candidates.routes
    reading, side = np.nonzero(readings.flush & (probability[:, None] > 1e-3))
    route, weight = readings.route[reading], probability[reading]
    heading = np.sign(steps(candidates.data.segments[candidates.node[route]]) @ [1, 1j])
    error = ((2 * side - 1) * readings.gaps[reading, side] + 1j * readings.across[reading, side]) * heading

    entry = routes.entry_at(route, side)
    used, segment = np.unique(entry // 2, return_inverse=True)
    vertex = find_junctions(candidates.model.segments[used], map_touch).of_ends.ravel()
    arm = 2 * segment + entry % 2

    def between_arms(values: Floats) -> Floats:
        """For each junction, the sum of the products of two different arms' weighted values."""
        by_arm = totals(arm, weight * values, len(vertex))
        return totals(vertex, by_arm) ** 2 - totals(vertex, by_arm**2)

    products = (between_arms(error.real) + between_arms(error.imag)) / 2
    shared = max(products.sum() - _STANDARD_ERRORS * np.sqrt(dot(products, products)), 0)
    junction = np.sqrt(shared / (between_arms(np.ones(len(arm))).sum() + 1))

    rising = np.lexsort((weight, arm, vertex[arm]))
    best = rising[np.diff(arm[rising], append=-1) != 0]
    best = best[totals(arm, weight)[arm[best]] > _BELIEVED]
    apart = np.abs(np.diff(error[best]))[np.diff(vertex[arm[best]]) == 0]
    if len(apart) < _FEWEST:
        return Roughness(0.0, 0.0)
    return Roughness(float(junction), max(_QUARTILES * float(np.quantile(apart, 0.25)), map_touch))
