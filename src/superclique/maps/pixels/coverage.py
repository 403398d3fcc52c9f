"""Where in the image the refined warp lays the map on lines that show."""

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from ...segments.geometry import bounds
from ..registration import Coverage

_PIECES_IN_A_BLOCK = 12
_MOST_BLOCKS_ON_A_SIDE = 2000
_SOUND = 0.75  # the quantile of the blocks that stands for a part that registered
_POOR = 0.25  # of the agreement there
_SIGMAS = 3.5
_AROUND = np.ones((3, 3))


def pixel_coverage(places: Floats, agreement: Floats, left_out: Floats) -> Coverage:
    """Every block but those where the pieces at `places` clearly agree less than they do elsewhere.

    Blocks that hold more of the `left_out` places than of the others are not covered either.
    """
    low, high = bounds(np.concatenate([places, left_out]))
    side = max(_block_side(places), np.max(high - low) / _MOST_BLOCKS_ON_A_SIDE)
    columns, rows = ((high - low) / side).astype(int) + 1
    grid = Coverage(low, side, np.ones((rows, columns), bool))

    def by_block(xy: Floats, values: Floats | None = None) -> Floats:
        block = np.ravel_multi_index(grid.blocks(xy), grid.mask.shape)
        return np.bincount(block, values, grid.mask.size).reshape(rows, columns).astype(float)

    count, gain, dropped = by_block(places), by_block(places, agreement), by_block(left_out)
    near_count, near_gain = (ndimage.correlate(each, _AROUND, mode="constant") for each in (count, gain))
    held = count > 0
    rate = np.quantile(near_gain[held] / near_count[held], _SOUND, weights=count[held], method="inverted_cdf")
    noise = _SIGMAS * agreement.std() * np.sqrt(near_count)
    lost = (near_gain < _POOR * rate * near_count) & (rate * near_count - near_gain > noise)
    # Sound neighbours flatter the rim of a lost part.
    lost |= ndimage.binary_dilation(lost, _AROUND) & (gain < 2 * _POOR * rate * count)
    mask = ~lost & (dropped <= count)
    return Coverage(low, side, mask, float(count[mask].sum() / (count + dropped).sum()))


def _block_side(places: Floats) -> float:
    """The side of a block that holds enough pieces to be judged, where there are any."""
    low, high = bounds(places)
    side = float(np.max(high - low) * np.sqrt(_PIECES_IN_A_BLOCK / len(places))) or 1.0
    column, row = ((places - low) / side).astype(np.intp).T
    occupied = np.count_nonzero(np.bincount(row * (column.max() + 1) + column))
    return side * np.sqrt(np.clip(occupied * _PIECES_IN_A_BLOCK / len(places), 1 / 16, 1))
