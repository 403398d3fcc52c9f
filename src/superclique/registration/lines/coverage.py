"""Where in the scene a fit is better than chance."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, bounds, totals
from ...pose.blocks import Blocks
from ...pose.holdout import CrossValidation
from ...segments.chance import true_count
from ...segments.geometry import lengths, middles, within
from ..coverage import concluded, region_of
from ..types import CoveredRegion, Registered
from .fit import LineFit
from .scene import SegmentSets

# Judgements, unless a source is given.
_NATS_IN_A_BLOCK, _FEWEST_LINES = 22.0, 12  # where the fit holds
_NEGLIGIBLE, _FEW_BLOCKS = 0.02, 4  # a share of the scene and a number of blocks, that may be left out
_ROUNDS = 3  # in which the rate of true lines and the region settle each other
_TRIFLE = 0.05  # nats
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class ValidatedFit:
    """A fit, and what its held-out blocks say: its evidence in nats, and where it holds."""

    fit: LineFit
    validation: CrossValidation
    evidence: float
    region: CoveredRegion

    @classmethod
    def of(cls, scene: SegmentSets, fit: LineFit) -> "ValidatedFit":
        validation = CrossValidation.of(fit.offsets, fit.warp, fit.stiffness)
        unseen = replace(fit, residual=fit.residual + validation.residual - fit.offsets.residuals(fit.warp))
        unseen = unseen.with_learned_noise()
        return cls(fit, validation, unseen.evidence, _region(scene, unseen))

    @property
    def is_whole(self) -> bool:
        return 1 - self.region.share <= min(_NEGLIGIBLE, _FEW_BLOCKS / max(self.region.holds.sum(), 1))

    def registered(self, evidence: float) -> Registered:
        """The registration that the fit amounts to, given the `evidence` of its pose."""
        fit, accuracy = self.fit, self.validation.error()
        return concluded(fit.warp, fit.stiffness, self.region, accuracy, evidence, fit.noise.ends)


def _region(scene: SegmentSets, fit: LineFit) -> CoveredRegion:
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
        return CoveredRegion(whole, np.ones(whole.shape, bool), 1.0)
    local = ratios * (lines * chance.sum() / np.maximum(chance, _TINY))[whole.locate(places)]
    rate = count / lines.sum()
    for _ in range(_ROUNDS):  # lines are to be seen at the rate of the ground that fits
        nats = whole.totals(places, np.log1p(rate * local)) - rate * lines
        region = region_of(whole, nats[None], lines[None])
        if not 0 < region.share < 1:
            break
        seen = whole.totals(places, rate * local / (1 + rate * local))
        rate = seen[region.holds].sum() / lines[region.holds].sum()
    return region


def _block_side(places: Floats, evidence: Floats, spacing: float) -> float:
    """The side of a block that holds enough evidence to be judged, in the parts that have any."""
    places, evidence = places.compress(evidence > _TRIFLE, 0), evidence[evidence > _TRIFLE]
    side = 2 * spacing
    while evidence.sum() > 2 * _NATS_IN_A_BLOCK and len(evidence) > 2 * _FEWEST_LINES:
        block = Blocks.over(*bounds(places), side).number(places)
        others = np.bincount(block, evidence)[block] - evidence, np.bincount(block)[block] - 1
        nats, lines = (np.average(amount, weights=evidence) for amount in others)
        full = min(nats / _NATS_IN_A_BLOCK, lines / _FEWEST_LINES)
        if full > 0.8 or not block.any():
            return side
        side *= np.clip(1 / np.sqrt(max(full, 1e-9)), 1.2, 3)
    return 1e3 * side
