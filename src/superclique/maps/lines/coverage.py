"""Where in the scene a fit is better than chance."""

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from ...segments.geometry import bounds, lengths, middles
from ..registration import Coverage
from .scene import Scene
from .settling import Fit

_RUNS_IN_A_BLOCK = 10  # true ones, where the fit holds
_MOST_BLOCKS_ON_A_SIDE = 2000
_LEAST_EXPECTED = 3.0  # true runs that a block needs to speak for itself


def coverage_of(scene: Scene, fit: Fit) -> Coverage:
    """The blocks whose neighbourhood fits better than chance, unless they themselves clearly do not."""
    moved, count = fit.warp(scene.data), fit.probability.sum()
    low, high = bounds(moved)
    at_model, at_data, runs = middles(scene.model), middles(moved), fit.overlay.runs
    side = _block_side(at_data[runs.data], fit.probability, scene.spacing)
    side = max(side, np.max(high - low) / _MOST_BLOCKS_ON_A_SIDE)
    columns, rows = np.maximum(np.ceil((high - low) / side), 1).astype(int)
    blank = Coverage(low, side, np.ones((rows, columns), bool))

    def by_block(xy: Floats, values: Floats) -> Floats:
        row, column = blank.blocks(xy)
        return np.bincount(row * columns + column, values, rows * columns).reshape(rows, columns)

    # Chance meetings grow with the product of the two sides' lengths, and true ones with the lesser.
    inside = ((at_model >= low) & (at_model <= high)).all(axis=1)
    data_length, model_length = (
        by_block(at_data, lengths(moved)),
        by_block(at_model, lengths(scene.model) * inside),
    )
    chance, expected = data_length * model_length, np.minimum(data_length, model_length)
    if not chance.any():
        return blank
    chance, expected = chance / chance.sum(), expected * count / expected.sum()
    ratios = np.bincount(runs.model, fit.ratios, len(scene.model))
    gain = by_block(
        at_model, np.log1p(ratios * (expected / np.maximum(chance, 1e-300))[blank.blocks(at_model)])
    )

    around = ndimage.correlate(gain - expected, np.ones((3, 3)), mode="constant")
    mask = (around > 0) & ((gain > expected / 2) | (expected < _LEAST_EXPECTED))
    return Coverage(low, side, mask, float(expected[mask].sum() / expected.sum()))


def _block_side(places: Floats, probability: Floats, spacing: float) -> float:
    """The side of a block that holds enough true runs to be judged, in the parts that have any."""
    true = places[probability > 0.5]
    side = 2 * spacing
    while len(true) > _RUNS_IN_A_BLOCK:
        squares = np.floor((true - true.min(axis=0)) / side).astype(np.int64)
        _, counts = np.unique(squares[:, 1] * (squares[:, 0].max() + 1) + squares[:, 0], return_counts=True)
        crowd = (counts * (counts - 1.0)).sum() / len(true)
        if crowd > 0.8 * _RUNS_IN_A_BLOCK:
            return side
        side *= np.clip(np.sqrt(_RUNS_IN_A_BLOCK / max(crowd, 1e-9)), 1.2, 3)
    return 1e3 * side
