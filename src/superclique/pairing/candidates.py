"""The candidate labels of the data's nodes: their routes, the readings of those, and what each takes up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from ..relations.groups import MERGED
from ..segments.geometry import lengths
from .attributes import Readings, readings_of
from .graph import LineGraph
from .routes import Gates, Routes, find_routes

_MARGIN = 1 / 8  # of a claim, at each end: a judgement, of how far a detector's fragments overlap


@dataclass(frozen=True, eq=False)
class CandidateRoutes:
    """Route r is a label of the data's `node[r]`, whose `length[r]` it is given; and the routes' readings."""

    data: LineGraph
    model: LineGraph
    routes: Routes
    node: Ints
    length: Floats
    readings: Readings

    @classmethod
    def of(
        cls, data: LineGraph, model: LineGraph, gates: Gates, nodes: Ints, placed: Floats
    ) -> "CandidateRoutes":
        """Those of some `nodes`, if their segments were `placed` so."""
        routes = find_routes(placed, model.grid, gates)
        length = lengths(placed)[routes.data]
        found = cls(data, model, routes, nodes[routes.data], length, readings_of(routes, length, gates))
        # Where both sides draw two lines, each has a partner of its own.
        return found.only(~np.all(found.merged[found.readings.route], axis=1))

    def __len__(self) -> int:
        return len(self.routes)

    def only(self, readings: Mask) -> "CandidateRoutes":
        """With only some readings, and without the routes that have none left."""
        kept = np.bincount(self.readings.route[readings], minlength=len(self)) > 0
        if kept.all() and readings.all():
            return self
        rest = self.routes[kept], self.node[kept], self.length[kept], self.readings[readings].of_routes(kept)
        return CandidateRoutes(self.data, self.model, *rest)

    @cached_property
    def main(self) -> Ints:
        """For each route, the map's node that lies beside most of the data's."""
        routes = self.routes
        beside = np.diff(np.clip(routes.ends.real / self.length[routes.route, None], 0, 1))[:, 0]
        return routes.model[np.argsort(3 * routes.route + beside, kind="stable")[routes.outer[:, 1]]]

    @cached_property
    def merged(self) -> Mask:
        """(routes, 2): whether the data's node is a centre line, and whether a leg is."""
        legs = totals(self.routes.route, self.model.groups.grouping[self.routes.model] == MERGED, len(self))
        return np.column_stack([self.data.groups.grouping[self.node] == MERGED, legs > 0])

    def flush(self, weight: Floats) -> Mask:
        """(routes, 2): whether each end is more likely flush than not, given the readings' weights."""
        route = self.readings.route
        return np.column_stack(
            [totals(route, weight * (end - 0.5), len(self)) > 0 for end in self.readings.flush.T]
        )

    def spans(self, flush: Mask) -> tuple[Floats, Floats]:
        """For each leg, the (legs, 2) shares of the data's node and of the map's that go together."""
        routes = self.routes
        along = routes.ends.real / self.length[routes.route, None]
        along[routes.outer[flush[:, 0], 0], 0], along[routes.outer[flush[:, 1], 1], 1] = 0.0, 1.0
        on_data, run = np.clip(along, 0, 1), along[:, 1:] - along[:, :1]
        on_leg = np.divide(on_data - along[:, :1], run, np.zeros(along.shape), where=run > 0)
        return on_data, np.where(routes.entry[:, None] % 2, 1 - on_leg, on_leg)

    def claims(self, flush: Mask) -> tuple[Ints, Ints, Floats]:
        """What the routes take up: a route, a segment of the data or after those of the map, and shares.

        Claims leave a margin at both ends, so that neighbours on one line may overlap a little.
        """
        ours = self.data.groups.lines.owned(self.node, np.tile([0.0, 1.0], (len(self), 1)))
        theirs = self.model.groups.lines.owned(self.routes.model, self.spans(flush)[1])
        route = np.r_[ours.row, self.routes.route[theirs.row]]
        segment = np.r_[ours.feature, len(self.data.lines) + theirs.feature]
        first, last = np.concatenate([ours.on_feature, theirs.on_feature]).T
        # Legs along a centre line may be parts of one segment, which a route must claim only once.
        key = route * (segment.max(initial=0) + 1) + segment
        order = np.argsort(key, kind="stable")
        starts = np.flatnonzero(np.diff(key[order], prepend=-1))
        low, high = (f.reduceat(f(first, last)[order], starts) for f in (np.minimum, np.maximum))
        margin, some = (high - low) * _MARGIN, high > low
        kept = order[starts[some]]
        return route[kept], segment[kept], np.column_stack([low + margin, high - margin])[some]
