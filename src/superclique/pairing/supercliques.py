"""The supercliques of the lines: what each label says of the junctions at which its line meets others.

A label puts each junction of its data line at a *site* of the map: at one of the map's junctions, or else on
a line. It also puts each junction of its route at a site of the data. Lines that meet on one side must agree.
"""

import numpy as np

from ..arrays import Floats, Ints, ranges
from ..engine.assignment import run_starts
from ..engine.sites import Sites
from ..points.likelihood import score_pairs
from ..relations.groups import MERGED
from .attributes import TAILS
from .candidates import Candidates

# By chance a neighbour's label would put a junction at one of about so many junctions, or on one of so many
# lines. Both were chosen on simulated rough maps, where F1 moves by under 0.005 for a factor of two.
_NEARBY_JUNCTIONS, _NEARBY_LINES = 5.0, 3.0
_TWINS = 100.0  # where all lines run in twos; chosen on the cycle tracks of a city
_USUAL_ARMS = 3
_ON_A_LINE = -1  # the site of a junction that a line of the other side runs through


def data_sites(candidates: Candidates, noise: float) -> Sites:
    """What the readings say of the data's junctions. `noise` is the scale of an end's error."""
    data, model, readings, routes = candidates.data, candidates.model, candidates.readings, candidates.routes

    def on_line(line: Ints) -> Ints:
        """Centre lines come in pieces, so they are all one site."""
        return -1 - np.minimum(line, len(model.lines))

    lines, node = data.groups.lines, candidates.node[readings.route]
    junction, entry = data.groups.ends[node], routes.entry[routes.outer[readings.route]] ^ [0, 1]
    vertex = model.groups.ends.ravel()[entry]
    label, side = np.nonzero((junction >= 0) & (data.junctions.degree[junction] > 1))
    # Where a side line stands on a map line that is not cut there, that line is the site.
    place = np.arange(len(model.junctions))
    place[model.junctions.passed] = -1 - model.junctions.through
    site = np.where(readings.flush & (vertex >= 0), place[vertex], on_line(entry // 2))[label, side]
    part = np.searchsorted(lines.owner_segment, node[label] + side) - side
    # The two parts of a cut segment share its vote.
    weight = np.where(lines.owner_span[part, side] % 1 == 0, 1.0, 0.5)
    ending = label, junction[label, side], lines.owner_feature[part], site, weight

    part, row = data.junctions.passed_by(lines.owner_feature)
    inside = np.prod(lines.owner_span[part] - data.junctions.share[row, None], axis=1) < 0
    inside &= data.groups.ends[lines.owner_segment[part], 0] >= 0
    part, row = part[inside], row[inside]
    which, label = _matching(lines.owner_segment[part], node, len(data.groups))
    site = on_line(candidates.main[readings.route[label]])
    passing = (
        label,
        data.junctions.passed[row[which]],
        lines.owner_feature[part[which]],
        site,
        np.ones(len(label)),
    )

    def agreement(junction: Ints, site: Ints) -> Floats:
        """Each line has paid for the distance of its end from the map's junction, which is one fact only."""
        apart = (data.junctions.xy[junction] - model.junctions.xy[np.maximum(site, 0)]) / noise
        paid = score_pairs(np.full(len(site), np.log(2 * np.pi)), apart, TAILS)
        return np.where(
            site >= 0,
            _NEARBY_JUNCTIONS
            * np.exp(-paid * _USUAL_ARMS / np.maximum(data.junctions.degree[junction], _USUAL_ARMS)),
            _NEARBY_LINES,
        )

    return Sites.of(*map(np.concatenate, zip(ending, passing, strict=True)), agreement=agreement)


def map_sites(candidates: Candidates) -> Sites:
    """What the readings say of the map's junctions. Agreement has had its due in the data's."""
    data, model, readings, routes = candidates.data, candidates.model, candidates.readings, candidates.routes
    label, side = np.nonzero(readings.flush)
    route = readings.route[label]
    entry = routes.entry[routes.outer[route, side]] ^ side
    ending = label, entry, data.groups.ends[candidates.node[route], side]
    ending = tuple(column[ending[2] >= 0] for column in ending)

    inner = np.delete(np.arange(len(routes.entry)), routes.outer[:, 0])
    which, label = _matching(routes.route[inner], readings.route, len(routes))
    passing = label, routes.entry[inner[which]], np.full(len(label), _ON_A_LINE)

    label, entry, site = map(np.concatenate, zip(ending, passing, strict=True))
    vertex = model.groups.ends.ravel()[entry]
    claims = (column[vertex >= 0] for column in (label, vertex, entry, site, np.ones(len(label))))
    return Sites.of(*claims, agreement=lambda junction, _: np.ones(len(junction)))


def twin_support(candidates: Candidates) -> Floats:
    """Each reading's P / chance from lines that run beside each other.

    Where a side draws its lines in twos they share their fate, and a centre line is a label for both.
    """
    support = np.ones(len(candidates))
    for side, node in ((candidates.data, candidates.node), (candidates.model, candidates.main)):
        support[side.groups.grouping[node] == MERGED] *= 1 + _TWINS * side.doubled**4
    return support[candidates.readings.route]


def _matching(keys: Ints, ascending: Ints, count: int) -> tuple[Ints, Ints]:
    """Each pair of a place in `keys` and a place in `ascending` that hold the same number, below `count`."""
    first = run_starts(ascending, count)
    return ranges(first[keys], first[keys + 1] - first[keys])
