"""The best way along a ribbon of evidence, by the Viterbi algorithm."""

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...compute import kernel


def best_offsets(scores: Floats, toll: Floats, opens: Mask, swerve: float) -> Ints:
    """For each stretch, the offset at which a line runs, or -1 where there is none.

    `scores` (stretches, varieties, offsets) are log likelihood ratios against no line. A line keeps its
    variety. It pays `toll[i]` to begin or end just before stretch i, and `swerve` to move by one offset.
    Ribbons begin where `opens`; the toll there also serves for the end of the one before.
    """
    offsets, came = np.empty(len(scores), np.int64), np.empty((len(scores), scores[:1].size + 1), np.int16)
    _viterbi(
        np.ascontiguousarray(scores, np.float32),
        toll.astype(np.float32),
        opens,
        np.float32(swerve),
        came,
        offsets,
    )
    return offsets


@kernel
def _viterbi(
    scores: Floats, toll: Floats, opens: Mask, swerve: np.float32, came: Ints, offsets: Ints
) -> None:
    count, varieties, width = scores.shape
    none = varieties * width  # the state without a line, from which all others are measured
    before, after = np.full(none, -np.inf, np.float32), np.empty(none, np.float32)
    state = none
    for i in range(count + 1):
        top = int(np.argmax(before))
        ended = max(before[top] - toll[i % count], np.float32(0))
        state = top if ended > 0 else none
        if i == count:
            break
        came[i, none] = state
        for variety in range(varieties):
            for offset in range(width):
                here = variety * width + offset
                best, source = ended - toll[i], state
                if not opens[i]:
                    for other in range(here - (offset > 0), here + 1 + (offset < width - 1)):
                        value = before[other] - (swerve if other != here else np.float32(0))
                        if value > best:
                            best, source = value, other
                after[here], came[i, here] = best + scores[i, variety, offset] - ended, source
        for here in range(none):
            before[here] = after[here]
    for i in range(count - 1, -1, -1):
        offsets[i] = -1 if state == none else state % width
        state = came[i, state]
