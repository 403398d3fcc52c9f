"""From the overlaps of segments to pairs of the user's own features."""

import numpy as np
import pandas
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints
from ..segments.geometry import typical_length
from ..segments.linework import Linework
from .overlaps import Overlaps

# Two features are a pair if they share this much of the shorter one, or so many typical segments.
_SHARE, _SEGMENTS = 0.3, 4.0


def feature_pairs(overlaps: Overlaps, data: Linework, model: Linework, scale: float) -> pandas.DataFrame:
    """The pairs of features, by their rows in the two layers, in work units. `scale` is the warp's."""
    parts = overlaps[np.flatnonzero(overlaps.claimed)].of_owners(data, model)
    key = parts.model * (parts.data.max(initial=0) + 1) + parts.data
    order = np.argsort(key, kind="stable")
    first = np.flatnonzero(np.diff(key[order], prepend=-1))

    def each(combine: np.ufunc, values: Floats) -> Floats:
        return combine.reduceat(values[order], first) if len(first) else values

    def mean(values: Floats) -> Floats:
        return each(np.add, values * parts.length) / np.maximum(length, np.finfo(float).tiny)

    length, data_row, map_row = (
        each(np.add, parts.length),
        parts.data[order[first]],
        parts.model[order[first]],
    )
    table: dict[str, np.ndarray] = {
        "data_id": data_row,
        "map_id": map_row,
        "probability": each(np.maximum, parts.probability),
        "length": length,
        "offset": mean(parts.offset),
    }
    for side, shares in (("data", parts.on_data), ("map", parts.on_model)):
        table[f"{side}_from"] = each(np.minimum, np.minimum(*shares.T))
        table[f"{side}_to"] = each(np.maximum, np.maximum(*shares.T))
    table["same_way"] = mean(np.sign(np.diff(parts.on_data) * np.diff(parts.on_model))[:, 0]) > 0
    table["relations"] = mean(parts.relations)

    shorter = np.minimum(data.feature_lengths()[data_row] * scale, model.feature_lengths()[map_row])
    enough = length >= np.minimum(_SHARE * shorter, _SEGMENTS * typical_length(model.segments))
    pairs = pandas.DataFrame({name: table.pop(name)[enough] for name in list(table)}, copy=False)
    pairs.insert(3, "group", _groups(data_row[enough], map_row[enough]))
    return pairs


def _groups(data: Ints, model: Ints) -> Ints:
    """A number for each set of pairs that hang together through shared features."""
    data = data + model.max(initial=0) + 1
    size = data.max(initial=0) + 1
    links = coo_array((np.ones(len(data)), (model, data)), (size, size))
    return pandas.factorize(connected_components(links, directed=False)[1][model])[0]
