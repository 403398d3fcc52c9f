"""Smooth lines drawn into an array of pixels, at any number of lines."""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import kernel


def stroke(window: tuple[int, int, int, int], segments: Floats, width: float) -> tuple[Floats, Ints]:
    """Draw segments (n, 2, 2), in pixel coordinates, into a window (row0, row1, col0, col1).

    For each pixel, returns the largest share of it that one segment covers, and that segment's row or -1.
    """
    cover = np.zeros((window[1] - window[0], window[3] - window[2]), np.float32)
    owner = np.full(cover.shape, -1, np.int32)
    _stroke(cover, owner, (window[0], window[2]), np.ascontiguousarray(segments, float), width / 2)
    return cover, owner


@kernel
def _stroke(cover: Floats, owner: Ints, corner: tuple[int, int], segments: Floats, half: float) -> None:
    rows, columns = cover.shape
    reach = half + 1
    for k in range(len(segments)):
        x0, y0 = segments[k, 0, 0] - corner[1], segments[k, 0, 1] - corner[0]
        dx, dy = segments[k, 1, 0] - segments[k, 0, 0], segments[k, 1, 1] - segments[k, 0, 1]
        if not np.isfinite(x0 + y0 + dx + dy):
            continue
        per_row, per_square = 1 / (dy if dy else 1e-12), 1 / (dx * dx + dy * dy + 1e-12)
        for i in range(int(max(y0 + min(dy, 0) - reach, 0)), int(min(y0 + max(dy, 0) + reach + 1, rows))):
            y = i + 0.5 - y0
            # Only the stretch of the segment that is within reach of this row can touch it.
            a = dx * min(max((y - reach) * per_row, 0.0), 1.0)
            b = dx * min(max((y + reach) * per_row, 0.0), 1.0)
            for j in range(
                int(max(x0 + min(a, b) - reach, 0)), int(min(x0 + max(a, b) + reach + 1, columns))
            ):
                x = j + 0.5 - x0
                along = min(max((x * dx + y * dy) * per_square, 0.0), 1.0)
                distance = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2)
                share = min(distance + 0.5, half) - max(distance - 0.5, -half)
                if share > cover[i, j]:
                    cover[i, j], owner[i, j] = share, k
