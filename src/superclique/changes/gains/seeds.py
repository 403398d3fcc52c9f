"""Where to start tracing: the peaks of the matched filter, summed over short straight windows.

As in `radar/seeds.py`, a picture is summed along steep lines in blocks of rows, and its transpose gives the
other directions. A window is one block, and the better of its neighbours if that adds to it.
"""

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel
from ...radar.seeds import BLOCK, TILTS, block_sums
from .across import HEADINGS, SPACING, STEP
from .matched import TAPS, Filters

_SIDE = 5  # cells of a row to each side that a filter takes in
_SLOPES = np.linspace(-1, 1, 2 * TILTS + 1)
_LEAST = 3.0  # nats that make a seed. Chosen on simulated countryside of 0.5 to 10 m


def find_seeds(picture: Floats, filters: Filters, *, borders: bool) -> Floats:
    """Rows of (score, x, y, angle), in no order. The picture's sides are whole blocks.

    The score is a log likelihood ratio. Only `borders` look different when walked the other way.
    """
    room, found = np.empty((picture[0].size, 4), np.float32), []
    for view, turned in ((picture, False), (np.ascontiguousarray(picture.mT), True)):
        sums = np.array([block_sums(each) for each in view])
        forward = np.arctan2(_SLOPES, 1) if turned else np.arctan2(1, _SLOPES)
        for angle in (forward, forward + np.pi)[: 1 + borders]:
            across = np.cos(angle) if turned else -np.sin(angle)  # for each cell along a row
            count = _scan(sums, *_along_rows(filters, angle, across), angle, _LEAST, room)
            found.append(room[:count, [0, 1 + turned, 2 - turned, 3]])
    return np.concatenate(found)


def _along_rows(filters: Filters, angle: Floats, across: Floats) -> tuple[Floats, Floats]:
    """For a block of each tilt and pass: the weights of the cells in a row, and what its score loses."""
    heading = np.rint(angle * HEADINGS / 2 / np.pi).astype(int) % HEADINGS
    stretches = BLOCK / STEP / np.abs(across)[:, None]
    place = np.clip((np.arange(TAPS) - TAPS // 2) * SPACING / across[:, None], -_SIDE, _SIDE)
    shares = np.maximum(1 - np.abs(place[..., None] - np.arange(-_SIDE, _SIDE + 1)), 0)
    weights = stretches[..., None] * (filters.weights[heading] @ shares)
    return weights.astype("f"), (stretches / 2 * filters.information[heading]).astype("f")


@vector_kernel
def _scan(sums: Floats, weights: Floats, costs: Floats, angle: Floats, least: float, seeds: Floats) -> int:
    """Write the local maxima over tilts and places to `seeds`, and count them."""
    passes, blocks, tilts, width = sums.shape
    rim, count = BLOCK + 2, 0
    scores = np.zeros((3, tilts, width + 2 * rim), np.float32)  # of the last three blocks
    windows, peaks = np.zeros((tilts + 2, width + 2), np.float32), np.zeros(width, np.bool_)
    for block in range(-1, blocks):
        for tilt in range(tilts):
            ahead = scores[(block + 1) % 3, tilt, rim:]
            for x in range(width):
                ahead[x] = 0
            for side in range(passes if block + 1 < blocks else 0):
                _add_scores(
                    sums[side, block + 1, tilt], weights[tilt, side], costs[tilt, side], ahead[_SIDE:]
                )
            shift = (tilt - TILTS) * BLOCK // TILTS
            here, window = scores[block % 3, tilt, rim:], windows[tilt + 1, 1:]
            above, below = (
                scores[(block - 1) % 3, tilt, rim - shift - 1 :],
                scores[(block + 1) % 3, tilt, rim + shift - 1 :],
            )
            for x in range(width):
                before = max(above[x], above[x + 1], above[x + 2], np.float32(0))
                after = max(below[x], below[x + 1], below[x + 2], np.float32(0))
                window[x] = here[x] + min(before + after, np.float32(2) * here[x])
        for tilt in range(tilts):
            for x in range(width):
                score = windows[tilt + 1, x + 1]
                peak = (
                    (score > np.float32(least))
                    & (score > windows[tilt + 1, x])
                    & (score >= windows[tilt + 1, x + 2])
                )
                for k in range(3):
                    peak &= (score > windows[tilt, x + k]) & (score >= windows[tilt + 2, x + k])
                peaks[x] = peak
            octets = peaks.view(np.uint64)  # peaks are rare, so they are looked for eight at a time
            for octet in range(len(octets)):
                for x in range(8 * octet, 8 * octet + 8 * (octets[octet] != 0)):
                    if peaks[x]:
                        seeds[count, 0], seeds[count, 3] = windows[tilt + 1, x + 1], angle[tilt]
                        seeds[count, 1], seeds[count, 2] = x + 0.5, (block + 0.5) * BLOCK
                        count += 1
    return count


@vector_kernel
def _add_scores(sums: Floats, weights: Floats, cost: np.float32, scores: Floats) -> None:
    for x in range(len(sums) - 2 * _SIDE):
        response = total = np.float32(0)
        for k in range(2 * _SIDE + 1):
            response += weights[k] * sums[x + k]
            total += sums[x + k]
        scores[x] += response * np.float32(2 * _SIDE + 1) / total - cost if total > 0 else np.float32(0)
