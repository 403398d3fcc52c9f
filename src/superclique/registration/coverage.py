"""Where a registration holds, and how large its error is there: one rule for lines and for pixels."""

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask, totals
from ..pose.blocks import Blocks, with_neighbours
from ..pose.fit import Stiffness
from ..pose.holdout import HeldOut
from ..pose.warp import Warp
from .types import Coverage, CoveredRegion, Registered

# Judgements, unless a source is given.
_AROUND = np.ones((3, 3))
_ROUNDS = 3  # in which the bar and the sound ground settle each other
# Lines that run along an error still fit, so a block is held to a share of what sound ground gives.
_BAR, _BAR_OF_A_REGION = 0.25, 0.1
_PERSUASION = 6.0  # nats that a block's neighbours are worth if they all agree
_LUCK = 4.0  # nats by which a faint region may fall short
_TINY = 1e-300


def region_of(
    blocks: Blocks, nats: Floats, exposure: Floats, *, rugged: bool = False, bridged: bool = False
) -> CoveredRegion:
    """The blocks in which the lines, with the word of their neighbours, bear a warp out.

    `nats` is each block's log likelihood ratio of the warp against chance, and `exposure` how much line could
    have shown there. Both are (k, rows, columns): for all lines, and then for any subsets by direction, since
    a steep warp can be right one way and wrong the other. In `rugged` ground neighbours count for less. Holes
    up to two blocks wide may be `bridged`.
    """
    if not exposure[0].any():
        return CoveredRegion(blocks, np.zeros(blocks.shape, bool), 0.0)
    holds = np.all(
        [_holding(*each, rugged) for each in zip(nats, exposure, strict=True) if each[1].any()], axis=0
    )
    if rugged:  # lost ground reaches into the blocks beside it
        holds = ndimage.binary_erosion(holds, border_value=1)
    if bridged:
        holds |= ndimage.binary_erosion(ndimage.binary_dilation(holds, _AROUND), _AROUND, border_value=1)
    return CoveredRegion(blocks, holds, float(exposure[0][holds].sum() / exposure[0].sum()))


def concluded(
    warp: Warp, stiffness: Stiffness, region: CoveredRegion, accuracy: HeldOut, evidence: float, noise: float
) -> Registered:
    """The registration, with the `accuracy` of the `region` alone, and an error for each of its blocks.

    A block without lines has the error of the nearest that has some, and more as the bends decorrelate.
    """
    blocks, places = region.blocks, warp(accuracy.position)
    if (inside := region.contains(places)).any():
        accuracy, places = accuracy.only(inside), places[inside]
    rows = blocks.totals(places, 1.0 * accuracy.rows)
    distance, nearest = ndimage.distance_transform_edt(rows == 0, return_indices=True)
    variance = (blocks.totals(places, accuracy.rows * accuracy.variance) / np.maximum(rows, 1))[*nearest]
    beyond = np.maximum(distance - 1, 0) * blocks.side / (stiffness.length * warp.scale)
    variance += 2 * warp.bend**2 * -np.expm1(-(beyond**2))
    coverage = Coverage(blocks, region.holds, region.share, np.where(region.holds, np.sqrt(variance), np.inf))
    return Registered(warp, stiffness, coverage, accuracy, evidence, noise)


def _holding(nats: Floats, exposure: Floats, rugged: bool) -> Mask:
    """The sound ground sets the bar, and the bar says which ground is sound. At first, the better part is."""
    holds = with_neighbours(nats) * exposure.sum() >= with_neighbours(exposure) * nats.sum()
    rate = 0.0
    for _ in range(_ROUNDS):
        rate = max(nats[holds].sum() / exposure[holds].sum(), 0) if exposure[holds].any() else rate
        holds = _agreed(nats - _BAR * rate * exposure, exposure, _PERSUASION / (2 if rugged else 1))
    # Where the signal is faint, luck alone leaves blocks out. A region stays out only if it fails as a whole.
    region, _ = ndimage.label(~holds & (with_neighbours(exposure) > 0))
    excess = totals(region.ravel(), (nats - (_BAR if rugged else _BAR_OF_A_REGION) * rate * exposure).ravel())
    return holds | (region > 0) & (excess[region] > -_LUCK)


def _agreed(evidence: Floats, weight: Floats, persuasion: float) -> Mask:
    """Blocks whose evidence is positive once each has heard its neighbours, who count by `weight`."""
    holds, others = with_neighbours(evidence) > 0, np.maximum(with_neighbours(weight) - weight, _TINY)
    for _ in range(2):
        voice = np.where(holds, weight, -weight)
        holds = evidence + persuasion * (with_neighbours(voice) - voice) / others > 0
    return holds
