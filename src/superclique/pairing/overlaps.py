"""From paired runs to pairs of the user's own features."""

from dataclasses import dataclass

import numpy as np
import pandas
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints, Mask
from ..segments.geometry import typical_length
from ..segments.linework import Linework
from ..segments.ordered import Ordered
from .segments import Pairing

CLAIMED = 0.45  # the least probability of a pair: just under even odds, so that one of two twins is claimed
# Two features are a pair if they share this much of the shorter one, or so many typical segments.
_SHARE, _SEGMENTS = 0.3, 4.0


@dataclass(frozen=True, eq=False)
class Overlaps:
    """Row k: data segment `data[k]` may lie along map segment `model[k]`, both rows of their `Linework`.

    `on_data` and `on_model` (k, 2) are shares of their lengths. `length` and the signless `offset` across
    the line are in the map's work units. `claimed` marks the rows that the match stands by.
    """

    data: Ints
    model: Ints
    on_data: Floats
    on_model: Floats
    length: Floats
    offset: Floats
    probability: Floats
    claimed: Mask

    @classmethod
    def none(cls) -> "Overlaps":
        rows, shares, values = np.zeros(0, int), np.zeros((0, 2)), np.zeros(0)
        return cls(rows, rows, shares, shares, values, values, values, np.zeros(0, bool))


def overlaps_of(pairing: Pairing, data: Ordered, model: Ordered) -> Overlaps:
    pieces, relaxed = pairing.runs.pieces, pairing.relaxed
    piece, data_copy = data.copies(pairing.runs.data[pieces.run])
    kept, model_copy = model.copies(pieces.model[piece])
    piece, data_copy = piece[kept], data_copy[kept]
    run, on_data, offset = pieces.run[piece], pieces.on_data[piece], pieces.offset[piece]
    probability = relaxed.probability[run]
    return Overlaps(
        data=data.copy_rows[data_copy],
        model=model.copy_rows[model_copy],
        on_data=data.shares(data_copy, on_data),
        on_model=model.shares(model_copy, pieces.on_model[piece]),
        length=(on_data[:, 1] - on_data[:, 0]) * pairing.runs.length[run],
        offset=np.abs(offset[:, 0] + offset[:, 1]) / 2,
        probability=probability,
        claimed=(relaxed.chosen[pairing.runs.data[run]] == run) & (probability >= CLAIMED),
    )


def feature_pairs(overlaps: Overlaps, data: Linework, model: Linework, scale: float) -> pandas.DataFrame:
    """The pairs of features, by their rows in the two layers, in work units. `scale` is the warp's."""
    claimed = np.flatnonzero(overlaps.claimed)
    ours = data.owned(overlaps.data[claimed], overlaps.on_data[claimed])
    row = claimed[ours.row]
    on_model = _carried(ours.on_segment, overlaps.on_data[row], overlaps.on_model[row])
    theirs = model.owned(overlaps.model[row], on_model)
    row, data_row, map_row = row[theirs.row], ours.feature[theirs.row], theirs.feature
    on_data = _carried(theirs.on_segment, on_model[theirs.row], ours.on_feature[theirs.row])
    shared = overlaps.length[row] * np.abs(np.diff(theirs.on_segment) / np.diff(overlaps.on_model[row]))[:, 0]

    key = map_row * (data_row.max(initial=0) + 1) + data_row
    order = np.argsort(key, kind="stable")
    row, shared = row[order], shared[order]
    first = np.flatnonzero(np.diff(key[order], prepend=-1))

    def each(combine: np.ufunc, values: Floats) -> Floats:
        return combine.reduceat(values, first) if len(first) else values

    length = each(np.add, shared)
    data_row, map_row = data_row[order[first]], map_row[order[first]]
    table = {
        "data_id": data_row,
        "map_id": map_row,
        "probability": each(np.maximum, overlaps.probability[row]),
        "length": length,
        "offset": each(np.add, overlaps.offset[row] * shared) / length,
    }
    for side, shares in (("data", on_data), ("map", theirs.on_feature)):
        one, other = shares.take(order, axis=0).T
        table[f"{side}_from"] = each(np.minimum, np.minimum(one, other))
        table[f"{side}_to"] = each(np.maximum, np.maximum(one, other))

    shorter = np.minimum(data.feature_lengths()[data_row] * scale, model.feature_lengths()[map_row])
    enough = length >= np.minimum(_SHARE * shorter, _SEGMENTS * typical_length(model.segments))
    pairs = pandas.DataFrame({name: table.pop(name)[enough] for name in list(table)}, copy=False)
    pairs.insert(3, "group", _groups(data_row[enough], map_row[enough]))
    return pairs


def _carried(shares: Floats, old: Floats, new: Floats) -> Floats:
    """(k, 2) shares under the linear maps that take each pair `old` to the pair `new`."""
    return new[:, :1] + (shares - old[:, :1]) * (np.diff(new) / np.diff(old))


def _groups(data: Ints, model: Ints) -> Ints:
    """A number for each set of pairs that hang together through shared features."""
    data = data + model.max(initial=0) + 1
    size = data.max(initial=0) + 1
    component = connected_components(
        coo_array((np.ones(len(data)), (model, data)), (size, size)), directed=False
    )[1]
    return pandas.factorize(component[model])[0]
