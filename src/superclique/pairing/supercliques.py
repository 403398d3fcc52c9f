"""The supercliques of the lines: what each label says of the junctions at which its line meets others.

A label puts each junction of its data line at a *site* of the map: at one of the map's junctions, or else on
a line. It also puts each junction of its route at a site of the data. Lines that meet on one side must agree.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..engine.sites import Sites
from ..points.likelihood import log_falloff
from ..relations.groups import MERGED
from .attributes import TAILS
from .candidates import CandidateRoutes

# By chance a neighbour's label would put a junction at one of about so many junctions, or on one of so many
# lines. Both were chosen on simulated rough maps, where F1 moves by under 0.005 for a factor of two.
_NEARBY_JUNCTIONS, _NEARBY_LINES = 5.0, 3.0
_TWINS = 100.0  # where all lines run in twos; chosen on the cycle tracks of a city


def data_sites(candidates: CandidateRoutes, noise: float) -> Sites:
    """What the readings say of the data's junctions. `noise` is the scale of an end's error.

    A flush end puts its junction at the route's vertex, and a free end puts it on the outer leg.
    """
    data, model, readings = candidates.data, candidates.model, candidates.readings

    def agreement(junction: Ints, site: Ints) -> Floats:
        """Each line has paid for the distance of its end from the map's junction, which is one fact only."""
        apart = (data.junctions.xy[junction] - model.junctions.xy[np.maximum(site, 0)]) / noise
        paid = log_falloff((apart**2).sum(axis=1), 2, TAILS)
        return np.where(site >= 0, _NEARBY_JUNCTIONS * np.exp(-paid), _NEARBY_LINES)

    lines, node = data.groups.lines, candidates.node[readings.route]
    junction = data.groups.ends[node]
    label, side = np.nonzero((junction >= 0) & (data.junctions.degree[junction] > 1))
    entry = candidates.routes.entry_at(readings.route[label], side)
    vertex = model.groups.ends.ravel()[entry]
    # The sites of the map's lines are negative. Centre lines come in pieces, and are all one.
    on_line = -1 - np.minimum(entry // 2, len(model.lines))
    site = np.where(readings.flush[label, side] & (vertex >= 0), vertex, on_line)
    part = np.searchsorted(lines.owner_segment, node[label] + side) - side
    # The two parts of a cut segment share its vote.
    weight = np.where(lines.owner_span[part, side] % 1 == 0, 1.0, 0.5)
    return Sites.of(
        label, junction[label, side], lines.owner_feature[part], site, weight, agreement=agreement
    )


def map_sites(candidates: CandidateRoutes) -> Sites:
    """What the flush ends say of the map's junctions. Agreement has had its due in the data's."""
    readings = candidates.readings
    site = candidates.data.groups.ends[candidates.node[readings.route]]
    label, side = np.nonzero(readings.flush & (site >= 0))
    entry = candidates.routes.entry_at(readings.route[label], side)
    junction = candidates.model.groups.ends.ravel()[entry]
    real = junction >= 0  # centre lines have no junctions
    label, side, entry, junction = label[real], side[real], entry[real], junction[real]
    at, weight = site[label, side], np.ones(len(label))
    return Sites.of(label, junction, entry, at, weight, agreement=lambda each, _: np.ones(len(each)))


def twin_support(candidates: CandidateRoutes) -> Floats:
    """Each reading's P / chance from lines that run beside each other.

    Where a side draws its lines in twos they share their fate, and a centre line is a label for both.
    """
    support = np.ones(len(candidates))
    for side, node in ((candidates.data, candidates.node), (candidates.model, candidates.main)):
        support[side.groups.grouping[node] == MERGED] *= 1 + _TWINS * side.doubled**4
    return support[candidates.readings.route]
