"""Where in the image the refined warp lays the map on lines that show."""

import numpy as np
from scipy import ndimage

from ...arrays import Floats, Mask, bounds
from ...pose.blocks import Blocks
from ...segments.geometry import middles, steps
from ..types import Coverage
from .pieces import Pieces
from .refine import Refined

_PIECES_IN_A_BLOCK = 12
_MOST_BLOCKS_ON_A_SIDE = 2000
_SOUND = 0.75  # the quantile of the blocks that stands for a part that registered
_SOUND_SIGMAS = 0.7  # by which noise alone lifts that quantile
_POOR, _POOR_IF_STEEP, _RIM = 0.1, 0.35, 0.3  # of the agreement there
_SIGMAS = 3.5
_AROUND = np.ones((3, 3))


def pixel_coverage(pieces: Pieces, refined: Refined, left_out: Floats) -> Coverage:
    """Every block but those where the pieces clearly agree less than they do elsewhere.

    A steep warp can be right in one direction and wrong in the other, so then each is tried on its own.
    Blocks that hold more of the `left_out` places than of the pieces are not covered either.
    """
    seen = refined.look.profiles.length > 0
    ends, agreement = pieces.ends[seen], refined.agreement[seen]
    places = middles(ends)
    low, high = bounds(np.concatenate([places, left_out]))
    side = max(_block_side(places), np.max(high - low) / _MOST_BLOCKS_ON_A_SIDE)
    columns, rows = ((high - low) / side).astype(int) + 1
    grid = Blocks(low, side, (rows, columns))
    dx, dy = steps(ends).T
    level, rising = np.abs(dx) > np.abs(dy), dx * dy > 0
    count, dropped = grid.totals(places), grid.totals(left_out)
    mask = dropped <= count
    poor = _POOR_IF_STEEP if refined.steep else _POOR
    everything = np.ones(len(places), bool)
    for some in (everything, level, ~level, rising, ~rising) if refined.steep else (everything,):
        if some.any():
            mask &= ~_lost(grid, places[some], agreement[some], poor)
    return Coverage(grid, mask, np.zeros(grid.shape), float(count[mask].sum() / (count + dropped).sum()))


def _lost(grid: Blocks, places: Floats, agreement: Floats, poor: float) -> Mask:
    """The blocks around which the agreement is surely under the share `poor` of what it is in sound parts."""
    count, gain, spread = grid.totals(places), grid.totals(places, agreement), agreement.std()
    near_count, near_gain = (ndimage.correlate(each, _AROUND, mode="constant") for each in (count, gain))
    held = count > 0
    rate = np.quantile(near_gain[held] / near_count[held], _SOUND, weights=count[held], method="inverted_cdf")
    rate -= _SOUND_SIGMAS * spread / np.sqrt(np.median(near_count[held]))
    shortfall = rate * near_count - near_gain
    lost = (near_gain < poor * rate * near_count) & (shortfall > _SIGMAS * spread * np.sqrt(near_count))
    # Sound neighbours flatter the rim of a lost part.
    return lost | ndimage.binary_dilation(lost, _AROUND) & (gain < (poor + _RIM) * rate * count)


def _block_side(places: Floats) -> float:
    """The side of a block that holds enough pieces to be judged, where there are any."""
    low, high = bounds(places)
    side = float(np.max(high - low) * np.sqrt(_PIECES_IN_A_BLOCK / len(places))) or 1.0
    column, row = ((places - low) / side).astype(np.intp).T
    occupied = np.count_nonzero(np.bincount(row * (column.max() + 1) + column))
    return side * np.sqrt(np.clip(occupied * _PIECES_IN_A_BLOCK / len(places), 1 / 16, 1))
