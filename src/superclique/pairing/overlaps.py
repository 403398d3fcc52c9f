"""From paired runs to pairs of the user's own features."""

from dataclasses import dataclass

import numpy as np
import pandas
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints, Mask, ranges, totals
from ..engine.assignment import run_starts
from ..segments.geometry import lengths, typical_length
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
    row, data_owner = owners(data, overlaps.data[claimed], claimed)
    kept, model_owner = owners(model, overlaps.model[row], np.arange(len(row)))
    row, data_owner = row[kept], data_owner[kept]
    data_row, map_row = data.owner_feature[data_owner], model.owner_feature[model_owner]

    key = map_row * (data_row.max(initial=0) + 1) + data_row
    order = np.argsort(key, kind="stable")
    row, data_owner, model_owner = row[order], data_owner[order], model_owner[order]
    first = np.flatnonzero(np.diff(key[order], prepend=-1))

    def each(combine: np.ufunc, values: Floats) -> Floats:
        return combine.reduceat(values, first) if len(first) else values

    length = each(np.add, overlaps.length[row])
    data_row, map_row = data_row[order[first]], map_row[order[first]]
    table = {
        "data_id": data_row,
        "map_id": map_row,
        "probability": each(np.maximum, overlaps.probability[row]),
        "length": length,
        "offset": each(np.add, (overlaps.offset * overlaps.length)[row]) / length,
    }
    for side, lines, owner, shares in (
        ("data", data, data_owner, overlaps.on_data),
        ("map", model, model_owner, overlaps.on_model),
    ):
        start, end = lines.owner_span.take(owner, axis=0).T
        one, other = (start + (end - start) * share for share in shares.take(row, axis=0).T)
        table[f"{side}_from"] = each(np.minimum, np.minimum(one, other))
        table[f"{side}_to"] = each(np.maximum, np.maximum(one, other))

    shorter = np.minimum(feature_lengths(data)[data_row] * scale, feature_lengths(model)[map_row])
    enough = length >= np.minimum(_SHARE * shorter, _SEGMENTS * typical_length(model.segments))
    pairs = pandas.DataFrame({name: table.pop(name)[enough] for name in list(table)}, copy=False)
    pairs.insert(3, "group", _groups(data_row[enough], map_row[enough]))
    return pairs


def owners(lines: Linework, segment: Ints, row: Ints) -> tuple[Ints, Ints]:
    """`row`, repeated for each feature that its segment belongs to, and those rows of the owner table."""
    first = run_starts(np.asarray(lines.owner_segment, np.int64), len(lines))
    which, owner = ranges(first[segment], first[segment + 1] - first[segment])
    return row[which], owner


def feature_lengths(lines: Linework, features: int = 0) -> Floats:
    """The length of each feature, of which there are at least `features`."""
    return totals(lines.owner_feature, lengths(lines.segments)[lines.owner_segment], features)


def _groups(data: Ints, model: Ints) -> Ints:
    """A number for each set of pairs that hang together through shared features."""
    data = data + model.max(initial=0) + 1
    size = data.max(initial=0) + 1
    component = connected_components(
        coo_array((np.ones(len(data)), (model, data)), (size, size)), directed=False
    )[1]
    return pandas.factorize(component[model])[0]
