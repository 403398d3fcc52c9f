"""The supercliques of the lines: what each label says of the junctions at which its line meets others.

A label puts each junction of its data line at a *site* of the map: at one of the map's junctions, or else on
a line. It also puts each junction of its route at a site of the data. Lines that meet on one side must agree.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, ranges
from ..engine.assignment import run_starts
from ..engine.sites import Sites
from ..points.likelihood import score_pairs
from ..relations.groups import MERGED
from .attributes import TAILS
from .candidates import CandidateRoutes

# By chance a neighbour's label would put a junction at one of about so many junctions, or on one of so many
# lines. Both were chosen on simulated rough maps, where F1 moves by under 0.005 for a factor of two.
_NEARBY_JUNCTIONS, _NEARBY_LINES = 5.0, 3.0
_TWINS = 100.0  # where all lines run in twos; chosen on the cycle tracks of a city
_USUAL_ARMS = 3
_ON_A_LINE = -1  # the site of a junction that a line of the other side runs through


class _Claims(NamedTuple):
    """Reading `label[k]` puts a `junction` on one of its graph's lines at a `site`; see `Sites.of`."""

    label: Ints
    junction: Ints
    line: Ints
    site: Ints
    weight: Floats


def data_sites(candidates: CandidateRoutes, noise: float) -> Sites:
    """What the readings say of the data's junctions. `noise` is the scale of an end's error."""
    ours, theirs = candidates.data.junctions, candidates.model.junctions

    def agreement(junction: Ints, site: Ints) -> Floats:
        """Each line has paid for the distance of its end from the map's junction, which is one fact only."""
        apart = (ours.xy[junction] - theirs.xy[np.maximum(site, 0)]) / noise
        paid = score_pairs(np.full(len(site), np.log(2 * np.pi)), apart, TAILS)
        repaid = np.exp(-paid * np.minimum(_USUAL_ARMS / ours.degree[junction], 1))
        return np.where(site >= 0, _NEARBY_JUNCTIONS * repaid, _NEARBY_LINES)

    return Sites.of(*_together(_at_data_ends(candidates), _inside_data(candidates)), agreement=agreement)


def map_sites(candidates: CandidateRoutes) -> Sites:
    """What the readings say of the map's junctions. Agreement has had its due in the data's."""
    readings, routes, vertices = candidates.readings, candidates.routes, candidates.model.groups.ends.ravel()

    def claims(label: Ints, entry: Ints, site: Ints) -> _Claims:
        real = vertices[entry] >= 0  # centre lines have no junctions
        return _Claims(label[real], vertices[entry[real]], entry[real], site[real], np.ones(real.sum()))

    junction = candidates.data.groups.ends[candidates.node[readings.route]]
    label, side = np.nonzero(readings.flush & (junction >= 0))
    ending = claims(
        label, routes.entry[routes.outer[readings.route[label], side]] ^ side, junction[label, side]
    )
    inner = np.delete(np.arange(len(routes.entry)), routes.outer[:, 0])
    leg, reading = _matching(routes.route[inner], readings.route, len(routes))
    passing = claims(reading, routes.entry[inner[leg]], np.full(len(leg), _ON_A_LINE))
    return Sites.of(*_together(ending, passing), agreement=lambda junction, _: np.ones(len(junction)))


def _at_data_ends(candidates: CandidateRoutes) -> _Claims:
    """A flush end puts its junction at the route's vertex, and a free end puts it on the outer leg."""
    data, model, readings, routes = candidates.data, candidates.model, candidates.readings, candidates.routes
    lines, node = data.groups.lines, candidates.node[readings.route]
    junction = data.groups.ends[node]
    label, side = np.nonzero((junction >= 0) & (data.junctions.degree[junction] > 1))
    entry = routes.entry[routes.outer[readings.route[label], side]] ^ side
    # Where a side line stands on a map line that is not cut there, that line is the site.
    place, vertex = np.arange(len(model.junctions)), model.groups.ends.ravel()[entry]
    place[model.junctions.passed] = _on_line(candidates, model.junctions.through)
    flush = readings.flush[label, side] & (vertex >= 0)
    site = np.where(flush, place[vertex], _on_line(candidates, entry // 2))
    part = np.searchsorted(lines.owner_segment, node[label] + side) - side
    # The two parts of a cut segment share its vote.
    weight = np.where(lines.owner_span[part, side] % 1 == 0, 1.0, 0.5)
    return _Claims(label, junction[label, side], lines.owner_feature[part], site, weight)


def _inside_data(candidates: CandidateRoutes) -> _Claims:
    """A node that is not cut at a junction puts it on a line of the map."""
    data, lines, route = candidates.data, candidates.data.groups.lines, candidates.readings.route
    part, row = data.junctions.passed_by(lines.owner_feature)
    inside = np.prod(lines.owner_span[part] - data.junctions.share[row, None], axis=1) < 0
    inside &= data.groups.grouping[lines.owner_segment[part]] != MERGED
    part, row = part[inside], row[inside]
    which, label = _matching(lines.owner_segment[part], candidates.node[route], len(data.groups))
    junction, line = data.junctions.passed[row[which]], lines.owner_feature[part[which]]
    return _Claims(
        label, junction, line, _on_line(candidates, candidates.main[route[label]]), np.ones(len(label))
    )


def _on_line(candidates: CandidateRoutes, line: Ints) -> Ints:
    """The sites of the map's lines, which are negative. Centre lines come in pieces, and are all one."""
    return -1 - np.minimum(line, len(candidates.model.lines))


def _together(one: _Claims, other: _Claims) -> _Claims:
    return _Claims._make(np.concatenate(columns) for columns in zip(one, other, strict=True))


def twin_support(candidates: CandidateRoutes) -> Floats:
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
