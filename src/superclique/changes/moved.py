"""Unpaired lines of two maps that lie side by side: moved, or drawn another way, rather than gone and new."""

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..maps.placement import Placement
from ..relations.alongside import parts_alongside
from ..segments.geometry import spacing_of
from ..segments.grid import grid_of
from ..segments.linework import Linework
from .intervals import on_features

_BESIDE = 0.15  # of the side of a field
_MOSTLY = 0.7  # of a feature's length


def moved_features(scene: Placement) -> tuple[Mask, Mask]:
    """For the data's features and for the map's: whether it is unpaired and runs beside an unpaired one."""
    warp, data, model = scene.registered.warp, scene.data_lines, scene.inputs.map_lines
    reach = _BESIDE * spacing_of(scene.model.segments)
    sizes = len(scene.data_ids), len(scene.inputs.map_layer.ids)
    ours = _unpaired(data, scene.paired_rows["data_id"].to_numpy(), sizes[0])
    theirs = _unpaired(model, scene.paired_rows["map_id"].to_numpy(), sizes[1])
    if not len(ours) or not len(theirs):
        return np.zeros(sizes[0], bool), np.zeros(sizes[1], bool)

    def beside(lines: Linework, rows: Ints, segments: Floats, others: Floats, size: int) -> Mask:
        row, _, shares = parts_alongside(segments, grid_of(others), reach)
        return on_features(lines, rows[row], shares)[0].merged().total(size) >= _MOSTLY

    placed, drawn = warp(data.segments[ours]), model.segments[theirs]
    return beside(data, ours, placed, drawn, sizes[0]), beside(model, theirs, drawn, placed, sizes[1])


def _unpaired(lines: Linework, paired: Ints, features: int) -> Ints:
    """The rows of the segments that have a length and belong to no paired feature."""
    is_paired = np.bincount(paired, minlength=features) > 0
    taken = np.bincount(lines.owner_segment, is_paired[lines.owner_feature], len(lines)) > 0
    return np.flatnonzero(~taken & (lines.segments[:, 0] != lines.segments[:, 1]).any(axis=1))
