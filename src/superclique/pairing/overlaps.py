"""Parts of the data's segments that lie along parts of the map's: what a labelling says in plain terms."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from ..engine.packing import pack_greedily
from ..relations.groups import CUT, MERGED, SINGLE
from ..segments.linework import Linework
from ..segments.ordered import Ordered
from .labelling import Labelling

CLAIMED = 0.45  # the least probability of a pair: a judgement, just under even so that one of two twins is
_FAINT = 1e-3  # since a route of less probability changes no pair's third decimal


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Row k: data segment `data[k]` may lie along map segment `model[k]`, as part of `route[k]`.

    `on_data` and `on_model` (k, 2) are shares of their lengths. `length` and the signless `offset` across
    the line are in the map's work units. `probability` is that of the two segments' being a pair, and
    `claimed` marks the rows that the match stands by. The route has the log odds `unary` and what the
    `relations` added to them, and its `grouping` is an index of `GROUPINGS`.
    """

    data: Ints
    model: Ints
    route: Ints
    on_data: Floats
    on_model: Floats
    length: Floats
    offset: Floats
    probability: Floats
    claimed: Mask
    unary: Floats
    relations: Floats
    grouping: Ints

    @classmethod
    def none(cls) -> "Overlaps":
        rows, shares, values = np.zeros(0, int), np.zeros((0, 2)), np.zeros(0)
        return cls(rows, rows, rows, shares, shares, values, values, values, rows > 0, values, values, rows)

    def __getitem__(self, rows: Ints) -> "Overlaps":
        return Overlaps(*(getattr(self, column.name).take(rows, axis=0) for column in fields(self)))

    def of_owners(self, data: Linework, model: Linework) -> "Overlaps":
        """The same, between the owners of both sides' segments."""
        ours = data.owned(self.data, self.on_data)
        on_model = _carried(ours.on_segment, self.on_data[ours.row], self.on_model[ours.row])
        theirs = model.owned(self.model[ours.row], on_model)
        parts = self[ours.row[theirs.row]]
        return replace(
            parts,
            data=ours.feature[theirs.row],
            model=theirs.feature,
            on_data=_carried(theirs.on_segment, on_model[theirs.row], ours.on_feature[theirs.row]),
            on_model=theirs.on_feature,
            length=parts.length * np.abs(_slope(parts.on_model, theirs.on_segment))[:, 0],
        )

    def as_given(self, data: Ordered, model: Ordered) -> "Overlaps":
        """The same, between all the copies of ordered segments, by their given rows and directions."""
        row, data_copy = data.copies(self.data)
        kept, model_copy = model.copies(self.model[row])
        copies, data_copy = self[row[kept]], data_copy[kept]
        return replace(
            copies,
            data=data.copy_rows[data_copy],
            model=model.copy_rows[model_copy],
            on_data=data.shares(data_copy, copies.on_data),
            on_model=model.shares(model_copy, copies.on_model),
        )


def _slope(old: Floats, new: Floats) -> Floats:
    run = np.diff(old)
    return np.divide(np.diff(new), run, np.zeros(run.shape), where=run != 0)


def _carried(shares: Floats, old: Floats, new: Floats) -> Floats:
    """(k, 2) shares under the linear maps that take each pair `old` to the pair `new`."""
    return new[:, :1] + (shares - old[:, :1]) * _slope(old, new)


def overlaps_of(labelling: Labelling) -> Overlaps:
    """Between the segments of the two sides. Routes are chosen in turn, those of the surest pairs first."""
    candidates, routes = labelling.candidates, labelling.candidates.routes
    on_data, on_model = candidates.spans(labelling.flush)
    leg = np.flatnonzero((labelling.probability[routes.route] > _FAINT) & (on_data[:, 1] > on_data[:, 0]))
    route, model, on_model = routes.route[leg], routes.model[leg], on_model[leg]
    grouping = candidates.data.groups.grouping[candidates.node[route]]
    grouping[(grouping == SINGLE) & (routes.count[route] > 1)] = CUT
    grouping[candidates.model.groups.grouping[model] == MERGED] = MERGED
    middle = np.abs(on_model.mean(axis=1) - routes.entry[leg] % 2)
    enters, leaves = routes.ends[leg].imag.T
    found = Overlaps(
        data=candidates.node[route],
        model=model,
        route=route,
        on_data=on_data[leg],
        on_model=on_model,
        length=np.diff(on_data[leg])[:, 0] * candidates.length[route],
        offset=np.abs(enters + middle * (leaves - enters)),
        probability=labelling.probability[route],
        claimed=np.zeros(len(leg), bool),
        unary=labelling.unary[route],
        relations=labelling.relations[route],
        grouping=grouping,
    ).of_owners(candidates.data.groups.lines, candidates.model.groups.lines)

    # Several routes, and several groups, may say of two segments that they are a pair.
    pair = np.unique(found.data * len(candidates.model.lines) + found.model, return_inverse=True)[1]
    probability = np.minimum(totals(pair, found.probability), 1)[pair]
    sure = totals(found.route, found.length * probability, len(candidates))
    sure /= totals(found.route, found.length, len(candidates)) + np.finfo(float).tiny
    hopeful = np.flatnonzero(sure > CLAIMED / 2)
    order = hopeful[np.argsort(-(sure + labelling.probability / 4)[hopeful], kind="stable")]
    chosen = pack_greedily(labelling.packing, order)
    return replace(found, probability=probability, claimed=chosen[found.route] & (probability >= CLAIMED))
