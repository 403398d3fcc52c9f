"""One labelling of the data's nodes, with all parameters fixed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..arrays import Floats, Mask, totals
from ..engine.packing import Packing, Vacancies, packing_of
from ..engine.sites import Sites
from .candidates import CandidateRoutes
from .supercliques import data_sites, map_sites, twin_support

# These were chosen on simulated rough maps.
_SWEEPS = 20  # messages go on creeping only round loops of near ties
_UPDATES, _SWEEPS_BETWEEN = 12, 3  # twice as many updates gained nothing on rough maps
# The share of a support that is the last update's. Without it neighbours swap labels for ever.
_DAMPING = 0.65
_LEAST_ERROR = 0.01  # no arc is certain


@dataclass(frozen=True)
class HammingPrior:
    """The `weight` of the relations, and Pe at the data's junctions and at the map's."""

    weight: float = 0.0
    errors: tuple[float, ...] = (0.1, 0.1)


@dataclass(frozen=True, eq=False)
class Labelling:
    """Each route's `unary` log odds, what the `relations` add to them, its probability and `flush` ends.

    `of_readings` is the probability of each reading, and `errors` the values of Pe that the labels suggest.
    """

    candidates: CandidateRoutes
    packing: Packing
    flush: Mask
    unary: Floats
    relations: Floats
    probability: Floats
    of_readings: Floats
    errors: tuple[float, ...]


def label(candidates: CandidateRoutes, odds: Floats, prior: HammingPrior, noise: float) -> Labelling:
    """Weigh the readings' unary `odds` against their rivals, and by what their supercliques say.

    Each update deletes a node from its neighbours' supercliques, or reinstates it, as far as its labels have
    lost or gained belief. `noise` is the scale of an end's error.
    """

    def log_total(values: Floats) -> Floats:
        return np.log(totals(route, values, len(candidates)) + np.finfo(float).tiny)

    route, flush = candidates.readings.route, candidates.flush(odds)
    vacancies = Vacancies.of(packing_of(*candidates.claims(flush), len(candidates)))
    graphs: tuple[Sites, ...] = (data_sites(candidates, noise), map_sites(candidates)) if prior.weight else ()
    support, errors = [np.zeros(len(sites.label)) for sites in graphs], list(prior.errors)
    unary, supported = log_total(odds), odds * twin_support(candidates)
    odds, score = supported, log_total(supported)
    for update in range(_UPDATES + 1):
        vacancies = vacancies.propagated(score, _SWEEPS_BETWEEN if update else _SWEEPS)
        probability = expit(score + vacancies.by_label)
        of_readings = (probability * np.exp(-score))[route] * supported
        if not graphs or update == _UPDATES:
            break
        supported = odds.copy()
        for k, sites in enumerate(graphs):
            new, errors[k] = sites.support(of_readings, support[k], prior.errors[k])
            support[k] = _DAMPING * support[k] + (1 - _DAMPING) * prior.weight * new
            supported *= np.exp(totals(sites.label, support[k], len(odds)))
        score = log_total(supported)
    learnt = tuple(max(error, _LEAST_ERROR) for error in errors)
    return Labelling(
        candidates, vacancies.packing, flush, unary, score - unary, probability, of_readings, learnt
    )
