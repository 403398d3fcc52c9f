"""Where in the scene a fit is better than chance."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Mask, bounds, totals
from ...pose.blocks import Blocks
from ...pose.holdout import held_out_error
from ...segments.geometry import lengths, middles, within
from ..types import Coverage, Registered
from .odds import true_count
from .scene import Scene
from .settling import Fit

_NATS_IN_A_BLOCK, _FEWEST_LINES = 22.0, 12  # where the fit holds
_ROUNDS = 3
_HIGHEST_BAR = 1.6  # nats for each line that should be seen
_LENIENCE = 0.85  # of that bar, for a whole region
_TRIFLE = 0.05  # nats
_TINY = 1e-300
_PERSUASION = 6.0  # nats that a block's neighbours are worth if they all agree


def registered(scene: Scene, fit: Fit, evidence: float) -> Registered:
    """The registration that a final fit amounts to: its accuracy, and where it holds."""
    accuracy = held_out_error(fit.offsets, fit.warp, fit.stiffness)
    unseen = replace(fit, residual=fit.residual + accuracy.by_offset - fit.offsets.residuals(fit.warp))
    coverage = coverage_of(scene, unseen.with_learned_noise(scene.grain))
    coverage = replace(coverage, error=np.full(coverage.blocks.shape, accuracy.rmse))
    return Registered(fit.warp, fit.stiffness, coverage, accuracy, evidence, fit.noise.ends)


def coverage_of(scene: Scene, fit: Fit) -> Coverage:
    """The blocks whose own evidence, with the word of their neighbours, favours the fit."""
    moved, places = fit.warp(scene.data), middles(scene.model)
    ratios = totals(fit.overlay.runs.model, fit.ratios, len(places))
    count, box = true_count(ratios[ratios > 0]), bounds(moved)
    odds = count * ratios
    whole = Blocks.over(*box, _block_side(places, np.log1p(odds) - odds / (1 + odds), scene.spacing))

    # Chance meetings grow with the product of the two sides' lengths, and true ones with the lines of
    # the map that there is data enough to show.
    inside = within(places, *box)
    data_length = whole.totals(middles(moved), lengths(moved))
    model_length = whole.totals(places, lengths(scene.model) * inside)
    chance = data_length * model_length
    lines = whole.totals(places, 1.0 * inside) * np.minimum(data_length / np.maximum(model_length, _TINY), 1)
    if not (chance.any() and count):
        return Coverage(whole, np.ones(whole.shape, bool), np.zeros(whole.shape), 1.0)
    local = ratios * (lines * chance.sum() / np.maximum(chance, _TINY))[whole.locate(places)]
    mask = _holding(partial(whole.totals, places), local, lines, count / lines.sum())
    return Coverage(whole, mask, np.zeros(whole.shape), float(lines[mask].sum() / lines.sum()))


def _holding(by_block: Callable[[Floats], Floats], ratios: Floats, lines: Floats, rate: float) -> Mask:
    """The blocks that fit, given each map line's ratio and the `lines` of each block, seen at about `rate`.

    A block is held to the rate in the parts that fit; at first those are the better half.
    """
    seen = by_block(rate * ratios / (1 + rate * ratios))
    mask = seen > rate * lines
    for _ in range(_ROUNDS):
        rate = seen[mask].sum() / lines[mask].sum() if lines[mask].any() else rate
        seen, gain = by_block(rate * ratios / (1 + rate * ratios)), by_block(np.log1p(rate * ratios))
        # Lines that run along an error still fit, so the bar lies between chance and the parts that fit.
        typical = gain[mask].sum() / max(seen[mask].sum(), 1e-9)
        bar = np.clip(0.42 * (1 + typical), 1, _HIGHEST_BAR) * rate * lines
        mask = _agreed(gain - bar, lines)
    # Where the signal is faint, luck alone leaves blocks out. A region stays out only if it fails as a whole.
    region, _ = ndimage.label(~mask)
    return mask | (totals(region.ravel(), (gain - _LENIENCE * bar).ravel())[region] > 0)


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
    places, evidence = places.compress(evidence > _TRIFLE, 0), evidence[evidence > _TRIFLE]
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
