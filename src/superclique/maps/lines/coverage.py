"""Where in the scene a fit is better than chance."""

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Mask
from ...segments.geometry import bounds, lengths, middles, within
from ..registration import Coverage
from .odds import true_count
from .scene import Scene
from .settling import Fit

_LINES_IN_A_BLOCK = 12  # that are seen, where the fit holds
_MOST_BLOCKS_ON_A_SIDE = 2000
_PERSUASION = 8.0  # nats that a block's neighbours are worth if they all agree


def coverage_of(scene: Scene, fit: Fit) -> Coverage:
    """The blocks whose own evidence, with the word of their neighbours, favours the fit."""
    moved, at_model = fit.warp(scene.data), middles(scene.model)
    ratios = np.bincount(fit.overlay.runs.model, fit.ratios, len(at_model))
    count, (low, high) = true_count(ratios[ratios > 0]), bounds(moved)
    side = _block_side(at_model[count * ratios > 1], scene.spacing)
    side = max(side, np.max(high - low) / _MOST_BLOCKS_ON_A_SIDE)
    columns, rows = np.maximum(np.ceil((high - low) / side), 1).astype(int)
    whole = Coverage(low, side, np.ones((rows, columns), bool))

    def by_block(xy: Floats, values: Floats) -> Floats:
        row, column = whole.blocks(xy)
        return np.bincount(row * columns + column, values, rows * columns).reshape(rows, columns)

    # Chance meetings grow with the product of the two sides' lengths, and true ones with the lesser.
    data_length = by_block(middles(moved), lengths(moved))
    model_length = by_block(at_model, lengths(scene.model) * within(at_model, low, high))
    chance, expected = data_length * model_length, np.minimum(data_length, model_length)
    if not (chance.any() and count):
        return whole
    chance, expected = chance / chance.sum(), expected * count / expected.sum()
    local_count = (expected / np.maximum(chance, 1e-300))[whole.blocks(at_model)]
    gain = by_block(at_model, np.log1p(ratios * local_count))

    # A supple warp finds some gain anywhere, so a scene that fits well asks more of each block.
    mask = _agreed(gain - expected * np.clip(gain.sum() / count / 2.5, 1.0, 1.6), expected)
    return Coverage(low, side, mask, float(expected[mask].sum() / expected.sum()))


def _agreed(evidence: Floats, weight: Floats) -> Mask:
    """Blocks whose evidence is positive once each has heard its neighbours, who count by `weight`."""

    def around(values: Floats) -> Floats:
        return ndimage.correlate(values, np.ones((3, 3)), mode="constant") - values

    mask = evidence + around(evidence) > 0
    for _ in range(2):
        opinion = around(np.where(mask, weight, -weight)) / np.maximum(around(weight), 1e-9)
        mask = evidence + _PERSUASION * opinion > 0
    return mask


def _block_side(seen: Floats, spacing: float) -> float:
    """The side of a block that holds enough of the lines `seen` to be judged, in the parts that have any."""
    side = 2 * spacing
    while len(seen) > 2 * _LINES_IN_A_BLOCK:
        squares = np.floor((seen - bounds(seen)[0]) / side).astype(np.int64)
        _, counts = np.unique(squares[:, 1] * (squares[:, 0].max() + 1) + squares[:, 0], return_counts=True)
        crowd = (counts * (counts - 1.0)).sum() / len(seen)
        if crowd > 0.8 * _LINES_IN_A_BLOCK:
            return side
        side *= np.clip(np.sqrt(_LINES_IN_A_BLOCK / max(crowd, 1e-9)), 1.2, 3)
    return 1e3 * side
