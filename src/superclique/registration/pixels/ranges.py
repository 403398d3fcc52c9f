"""Steep ground without an elevation model. Relief displaces it in one direction only, towards the radar.

So small blocks need to tell only one number each, and can follow slopes that they could not in two.
"""

import numpy as np
from scipy import ndimage

from ...arrays import Floats

# Judgements, unless a source is given.
_ROUNDS = 12  # of messages, which cross as many blocks
_DAMPING = 0.5  # of each message, against oscillation
_DISSENT = 1e-3  # the chance that a block has nothing in common with its neighbour
_PEAK = 2  # cells


def along_range(likelihood: Floats, way: Floats) -> Floats:
    """Square surfaces (..., size, size) of log likelihoods, as those of the shifts along one direction."""
    reach = likelihood.shape[-1] // 2
    x, y = np.round(reach + np.arange(-reach, reach + 1) * way[:, None]).astype(np.intp)
    return likelihood[..., y, x]


def range_field(likelihood: Floats, step: float) -> tuple[Floats, Floats, Floats]:
    """Loopy belief propagation on (rows, columns, size) log likelihoods, whose shifts differ by about `step`.

    Returns each block's shift from the middle, the belief in it, and its support as for `ShiftField`.
    """
    size = likelihood.shape[-1]
    own = np.exp(likelihood - likelihood.max(axis=-1, keepdims=True))
    heard = np.ones((4, *own.shape))
    ahead, behind, whole = slice(1, None), slice(None, -1), slice(None)
    ways = ((ahead, whole), (behind, whole)), ((behind, whole), (ahead, whole))
    ways += tuple((listener[::-1], speaker[::-1]) for listener, speaker in ways)
    for _ in range(_ROUNDS):
        belief = own * heard.prod(axis=0)
        for k, (listener, speaker) in enumerate(ways):
            message = ndimage.gaussian_filter1d(
                belief[speaker] / heard[k ^ 1][speaker], step, mode="constant"
            )
            message = (1 - _DISSENT) * message / message.mean(axis=-1, keepdims=True) + _DISSENT
            heard[k][listener] += (1 - _DAMPING) * (message - heard[k][listener])
    others = heard.prod(axis=0)
    belief = own * others
    shifts = np.arange(size) - size // 2
    near = belief * (np.abs(shifts - shifts[belief.argmax(axis=-1)][..., None]) <= _PEAK)
    support = np.log(belief.mean(axis=-1) / own.mean(axis=-1) / others.mean(axis=-1))
    return near @ shifts / near.sum(axis=-1), near.sum(axis=-1) / belief.sum(axis=-1), support
