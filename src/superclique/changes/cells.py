"""The pixel evidence of any number of images, pooled in cells along each map feature.

Each image cuts the map its own way, so the evidence meets in shares of the features' lengths.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, ranges
from ..maps.placement import Placement
from ..registration.pixels.pieces import PIECE
from ..segments.geometry import equal_parts
from .intervals import Intervals, on_features

_SUMS = "w_ridge", "w_step", "ridge", "step", "strength", "flanks", "offset", "nearby", "observed"


@dataclass(frozen=True, eq=False)
class Cells:
    """The observed cells, with the meanings of `Evidence` and the offset in the frame's unit.

    `images` is how many observed each cell. `unrest` is the chi-square by which its step differs among
    them, as it does where crops change on either side of a border.
    """

    parts: Intervals
    observed: Floats
    contrasts: Floats
    weights: Floats
    strength: Floats
    flanks: Floats
    nearby: Floats
    offset: Floats
    images: Ints
    unrest: Floats


def pooled_cells(scenes: Sequence[Placement]) -> Cells:
    """Pool registered images. Features are numbered as in the first one's map."""
    count = np.max([_cell_counts(scene, scenes[0]) for scene in scenes], axis=0)
    feature, shares = equal_parts(count)
    total = {name: np.zeros(len(feature)) for name in (*_SUMS, "images", "step_squared")}
    for scene in scenes:
        sums = _sums(scene, scenes[0], count)
        total["observed"] = np.maximum(total["observed"], sums.pop("observed"))
        total["images"] += sums["w_step"] > 0
        total["step_squared"] += sums["step"] ** 2 / np.maximum(sums["w_step"], 1e-300)
        for name, values in sums.items():
            total[name] += values

    seen = np.flatnonzero(total["images"])
    total = {name: values[seen] for name, values in total.items()}
    return Cells(
        parts=Intervals(feature, *shares.T)[seen],
        observed=np.minimum(total["observed"], 1),
        contrasts=np.column_stack([total["ridge"] / total["w_ridge"], total["step"] / total["w_step"]]),
        weights=np.column_stack([total["w_ridge"], total["w_step"]]),
        strength=total["strength"] / total["w_ridge"],
        flanks=total["flanks"] / total["w_ridge"],
        nearby=total["nearby"],
        offset=total["offset"] / total["w_ridge"],
        images=total["images"].astype(int),
        unrest=total["step_squared"] - total["step"] ** 2 / total["w_step"],
    )


def _rows(scene: Placement, first: Placement) -> Ints:
    """The row in the first scene's map of each of this one's features, or -1: large maps are read in part."""
    ours, theirs = scene.inputs.map_layer.ids, first.inputs.map_layer.ids
    return np.arange(len(ours)) if ours.equals(theirs) else theirs.get_indexer(ours)


def _cell_counts(scene: Placement, first: Placement) -> Ints:
    rows, count = _rows(scene, first), np.zeros(len(first.inputs.map_layer.ids), np.intp)
    length = scene.inputs.map_lines.feature_lengths(len(rows)) / scene.registered.warp.scale
    count[rows[rows >= 0]] = np.ceil(length / PIECE)[rows >= 0]
    return count


def _sums(scene: Placement, first: Placement, count: Ints) -> dict[str, np.ndarray]:
    """One image's sums in every cell. A piece that spans two cells is shared between them."""
    evidence, frame = scene.evidence, scene.inputs.frame
    assert evidence is not None
    parts, piece, against = on_features(scene.inputs.map_lines, evidence.pieces.segment, evidence.pieces.span)
    feature = _rows(scene, first)[parts.line]
    kept = np.flatnonzero((feature >= 0) & (evidence.observed[piece] > 0) & (parts.size > 0))
    start, end = (share[kept] * count[feature[kept]] for share in (parts.start, parts.end))
    low = np.floor(start + 1e-6).astype(np.intp)
    row, place = ranges(low, np.maximum(np.ceil(end - 1e-6).astype(np.intp) - low, 0))
    overlap = np.minimum(end[row], place + 1) - np.maximum(start[row], place)
    share, piece = overlap / (end - start)[row], piece[kept[row]]
    cell = (count.cumsum() - count)[feature[kept[row]]] + place

    w_ridge, w_step = evidence.weights[piece].T * share
    # A step is counted to the left of the feature on the ground, however the image is flipped.
    side = np.where(against[kept[row]], -1, 1) * np.sign(np.linalg.det(frame.ground))
    values = (
        w_ridge,
        w_step,
        w_ridge * evidence.contrasts[piece, 0],
        w_step * evidence.contrasts[piece, 1] * side,
        w_ridge * evidence.strength[piece],
        w_ridge * evidence.flanks[piece],
        w_ridge * evidence.offset[piece] * frame.scale,
        share * evidence.nearby[piece],
        overlap * evidence.observed[piece],
    )
    return {name: np.bincount(cell, each, count.sum()) for name, each in zip(_SUMS, values, strict=True)}
