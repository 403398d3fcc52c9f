"""Where in the scene a fit is better than chance."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Mask, totals
from ...segments.geometry import bounds, lengths, middles, within
from ..registration import Coverage
from .odds import true_count
from .scene import Scene
from .settling import Fit

_NATS_IN_A_BLOCK, _FEWEST_LINES = 22.0, 12  # where the fit holds
_MOST_BLOCKS_ON_A_SIDE = 2000
_ROUNDS = 3
_LENIENCE = 0.85
_PERSUASION = 6.0  # nats that a block's neighbours are worth if they all agree


def coverage_of(scene: Scene, fit: Fit) -> Coverage:
    """The blocks whose own evidence, with the word of their neighbours, favours the fit."""
    moved, at_model = fit.warp(scene.data), middles(scene.model)
    ratios = totals(fit.overlay.runs.model, fit.ratios, len(at_model))
    count, (low, high) = true_count(ratios[ratios > 0]), bounds(moved)
    side = _block_side(
        at_model, np.log1p(count * ratios) - count * ratios / (1 + count * ratios), scene.spacing
    )
    whole = _blocks_over(low, high, side)

    # Chance meetings grow with the product of the two sides' lengths, and true ones with the lines of
    # the map that there is data enough to show.
    data_length = whole.totals(middles(moved), lengths(moved))
    inside = within(at_model, low, high)
    model_length, model_count = (
        whole.totals(at_model, each * inside) for each in (lengths(scene.model), 1.0)
    )
    chance = data_length * model_length
    shared = model_count * np.minimum(data_length / np.maximum(model_length, 1e-300), 1)
    if not (chance.any() and count):
        return whole
    ratios *= (shared * chance.sum() / np.maximum(chance, 1e-300))[whole.blocks(at_model)]

    # Each block is held to the rate of true lines in the parts that fit: at first, in the better half.
    rate = count / shared.sum()
    seen = whole.totals(at_model, rate * ratios / (1 + rate * ratios))
    mask = seen > rate * shared
    for _ in range(_ROUNDS):
        rate = seen[mask].sum() / shared[mask].sum() if shared[mask].any() else rate
        seen, gain = (
            whole.totals(at_model, x) for x in (rate * ratios / (1 + rate * ratios), np.log1p(rate * ratios))
        )
        # Lines that run along an error still fit, so a scene that fits well asks more of each block.
        demand = np.clip(0.4 + 0.42 * gain[mask].sum() / max(seen[mask].sum(), 1e-9), 1.0, 1.6)
        mask = _agreed(gain - demand * rate * shared, shared)
    # Where the signal is faint, luck alone leaves blocks out. A region stays out only if it fails as a whole.
    region, _ = ndimage.label(~mask)
    mask |= np.bincount(region.ravel(), (gain - _LENIENCE * demand * rate * shared).ravel())[region] > 0
    return replace(whole, mask=mask, share=float(shared[mask].sum() / shared.sum()))


def _blocks_over(low: Floats, high: Floats, side: float) -> Coverage:
    """Blocks of about `side`, all covered, that fit a box without slivers."""
    extent = np.max(high - low)
    side = extent / np.clip(round(extent / side), 1, _MOST_BLOCKS_ON_A_SIDE)
    count = np.maximum(np.ceil((high - low) / side - 1e-9), 1).astype(int)
    return Coverage((low + high - count * side) / 2, side, np.ones(count[::-1], bool))


def _agreed(evidence: Floats, weight: Floats) -> Mask:
    """Blocks whose evidence is positive once each has heard its neighbours, who count by `weight`."""

    def around(values: Floats) -> Floats:
        return ndimage.correlate(values, np.ones((3, 3)), mode="constant") - values

    mask = evidence + around(evidence) > 0
    for _ in range(2):
        opinion = around(np.where(mask, weight, -weight)) / np.maximum(around(weight), 1e-9)
        mask = evidence + _PERSUASION * opinion > 0
    return mask


def _block_side(places: Floats, evidence: Floats, spacing: float) -> float:
    """The side of a block that holds enough evidence to be judged, in the parts that have any."""
    places, evidence = places.compress(evidence > 0.05, 0), evidence[evidence > 0.05]
    side = 2 * spacing
    while evidence.sum() > 2 * _NATS_IN_A_BLOCK and len(evidence) > 2 * _FEWEST_LINES:
        squares = np.floor((places - bounds(places)[0]) / side).astype(np.int64)
        _, block = np.unique(squares[:, 1] * (squares[:, 0].max() + 1) + squares[:, 0], return_inverse=True)
        others = np.bincount(block, evidence)[block] - evidence, np.bincount(block)[block] - 1
        nats, lines = (np.average(amount, weights=evidence) for amount in others)
        full = min(nats / _NATS_IN_A_BLOCK, lines / _FEWEST_LINES)
        if full > 0.8 or not block.any():
            return side
        side *= np.clip(1 / np.sqrt(max(full, 1e-9)), 1.2, 3)
    return 1e3 * side
