"""What lines find by chance is measured by sliding them to where they do not belong."""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_chunks
from .geometry import steps

# Judgements.
_CHUNK = 1 << 15  # ratios for a thread
_ROUNDS = 8  # of the fixed point, after which it moves by well under its own error


def slid(
    segments: Floats, count: int, *, along: float, nearest: float, furthest: float
) -> tuple[Ints, Floats]:
    """`count` rows of the segments, and their copies: up to `along` on, and `nearest` to `furthest` aside."""
    index = np.arange(count)
    rows = index * len(segments) // count
    # Multiples of irrational numbers spread the slides evenly, with no random draws.
    onward, beside = (2 * (index * step % 1) - 1 for step in (np.sqrt(2), (np.sqrt(5) - 1) / 2))
    slide = along * onward + 1j * (np.copysign(nearest, beside) + (furthest - nearest) * beside)
    copies = segments.take(rows, axis=0)
    slide *= np.sign(steps(copies) @ [1, 1j])
    return rows, copies + slide.view(float).reshape(-1, 1, 2)


def true_count(ratios: Floats) -> float:
    """The T that maximises sum(log(1 + T ratio)) - T, the log likelihood against chance.

    Each ratio is a candidate's odds for each true one that the scene holds. By chance they sum to 1.
    """
    count = len(ratios) / 2
    for _ in range(_ROUNDS):
        count = sum(in_chunks(_believed, len(ratios), _CHUNK, ratios, count))
    return count


def _believed(start: int, stop: int, ratios: Floats, count: float) -> float:
    odds = count * ratios[start:stop]
    return float((odds / (1 + odds)).sum())
