"""Where to start tracing: the peaks of the matched filter, summed over short straight windows.

As in `radar/seeds.py`, a picture is summed along steep lines in blocks of rows, and its transpose gives the
other directions. A window is one block, and its best neighbours as far as they add to it. They count
for twice its own score at most, or a strong line would seed the ground beyond its ends.
"""

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel
from ...radar.seeds import BLOCK, SCORE, SLOPE, TILTS, X, Y, block_sums, collect_peaks
from ..stretches import STRETCH
from .across import HEADINGS
from .filtering import FilteredTile, along_row
from .matched import MatchedFilter

_SIDE = 5  # cells of a row to each side that a filter takes in: enough, but for oblique lines
_SLOPES = np.linspace(-1, 1, 2 * TILTS + 1)  # of the block sums, by definition
_LEAST = 3.0  # nats that make a seed. Chosen on simulated countryside of 0.5 to 10 m


def find_seeds(tile: FilteredTile, filters: MatchedFilter, *, borders: bool) -> Floats:
    """Rows of (score, x, y, angle), in no order. The picture's sides are whole blocks.

    The score is a log likelihood ratio. Only `borders` look different when walked the other way.
    """
    room, found = np.empty((tile.picture[0].size, 6), np.float32), []  # mostly untouched
    for view, turned in ((tile.picture, False), (tile.turned, True)):
        sums = block_sums(view)
        forward = np.arctan2(_SLOPES, 1) if turned else np.arctan2(1, _SLOPES)
        for angle in (forward, forward + np.pi)[: 1 + borders]:
            across = np.cos(angle) if turned else -np.sin(angle)  # for each cell along a row
            peaks = room[: _scan(sums, *_along_rows(filters, angle, across), room)]
            places = peaks[:, [Y, X] if turned else [X, Y]] + 0.5
            found.append(
                np.column_stack(
                    [_LEAST * peaks[:, SCORE], places, np.interp(peaks[:, SLOPE], _SLOPES, angle)]
                )
            )
    return np.concatenate(found)


def _along_rows(filters: MatchedFilter, angle: Floats, across: Floats) -> tuple[Floats, Floats]:
    """For a block of each tilt and channel: the weights of the cells in a row, and what its score loses."""
    heading = np.rint(angle * HEADINGS / 2 / np.pi).astype(int) % HEADINGS
    stretches = BLOCK / STRETCH / np.abs(across)[:, None]
    shares = along_row(across, np.array(_SIDE), 2 * _SIDE + 1)
    weights = stretches[..., None] * (filters.weights[heading] @ shares)
    return weights.astype("f"), (stretches / 2 * filters.information[heading]).astype("f")


@vector_kernel
def _scan(sums: Floats, weights: Floats, costs: Floats, seeds: Floats) -> int:
    """Write the peaks among windows to `seeds`, as in `collect_peaks`, and count them."""
    channels, blocks, tilts, width = sums.shape
    rim, count, none = BLOCK + 2, 0, np.float32(0)
    scores = np.zeros((3, tilts, width + 2 * rim), np.float32)  # of the last three blocks
    windows = np.zeros((tilts + 2, width), np.float32)
    for block in range(-1, blocks):
        for tilt in range(tilts):
            here, ahead = scores[block % 3, tilt, rim:], scores[(block + 1) % 3, tilt]
            for x in range(len(ahead)):
                ahead[x] = 0
            for channel in range(channels if block + 1 < blocks else 0):
                row = sums[channel, block + 1, tilt]
                _add_scores(row, weights[tilt, channel], costs[tilt, channel], ahead[rim + _SIDE :])
            shift = (tilt - TILTS) * BLOCK // TILTS
            above, below = scores[(block - 1) % 3, tilt, rim - shift - 1 :], ahead[rim + shift - 1 :]
            for x in range(width):
                beside = max(above[x], above[x + 1], above[x + 2], none)
                beside += max(below[x], below[x + 1], below[x + 2], none)
                windows[tilt + 1, x] = (here[x] + min(beside, here[x] + here[x])) * np.float32(1 / _LEAST)
        count += collect_peaks(windows, block * BLOCK + (BLOCK - 1) / 2, seeds[count:])
    return count


@vector_kernel
def _add_scores(sums: Floats, weights: Floats, cost: np.float32, scores: Floats) -> None:
    for x in range(len(sums) - 2 * _SIDE):
        response = total = np.float32(0)
        for k in range(2 * _SIDE + 1):
            response += weights[k] * sums[x + k]
            total += sums[x + k]
        scores[x] += response * np.float32(2 * _SIDE + 1) / total - cost if total > 0 else np.float32(0)
