"""Lines that have a height. In a fine image a hedge is a bright crown with a shadow beside it.

The crown leans towards the radar and the shadow falls away from it, so the hedge stands on neither's
middle. All shadows of one image fall the same way, which tells them from a hedge beside a road.
"""

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask
from ..relations.alongside import parts_alongside
from ..segments.geometry import lengths, points_along, steps
from ..segments.grid import grid_of

# Cells to a line's left at which its profile is read: enough for a crown, its shadow and both fields.
ACROSS = np.arange(-10, 11) / 2

# Judgements, tried on simulated hedges in pixels of 0.5 to 3 m.
_STATIONS = (np.arange(24) + 0.5) / 24  # shares of a line at which it is read
_FLANK = 3  # samples at each end of a profile that stand for the fields
_WIDEST = 7  # samples from the crown to the shadow
_LEAST_RELIEF = 0.5  # dB by which the crown is brighter than its field and the shadow darker than its own
# The lines must agree on the way that shadows fall: by so many standard deviations, which chance reaches in
# one image of fifty, and by this share of their votes, which it reaches only among a few lines.
_SURE, _AGREED = 2.0, 0.25
_ACROSS_BEAM = 0.2  # the least cosine between a line's normal and the beam, for a shadow beside it
_FOOT = 0.55  # of the way from the crown to the shadow, on simulated hedges about as high as they are wide
_SAME_HEDGE = 2.0  # cells


def profiles_across(amplitude: Floats, segments: Floats) -> Floats:
    """The (n, len(ACROSS)) mean level in dB along the parallels of segments, given in cells."""
    stations = points_along(segments, np.tile(_STATIONS, (len(segments), 1)))
    places = stations[:, :, None] + ACROSS[:, None] * _normals(segments)[:, None, None] - 0.5
    samples = ndimage.map_coordinates(amplitude, np.moveaxis(places, -1, 0)[::-1], order=1, mode="nearest")
    with np.errstate(invalid="ignore"):
        return 20 * np.log10(np.nansum(samples, axis=1) / np.isfinite(samples).sum(axis=1))


def at_feet(segments: Floats, profiles: Floats, strength: Floats) -> tuple[Floats, Mask, Mask]:
    """Move the lines that cast a shadow to their feet.

    Returns the segments, which of them cast one, and which to keep: where the crown, the shadow or their
    edges were found apart, only the one of most `strength` is kept.
    """
    normal, length = _normals(segments), lengths(segments)
    (left, left_foot), (right, right_foot) = _relief(profiles), _relief(profiles[:, ::-1])
    votes = (np.sqrt(length) * (left - right))[:, None] * normal
    beam, keep = votes.sum(axis=0), np.ones(len(segments), bool)
    if np.hypot(*beam) <= max(_SURE * np.linalg.norm(votes), _AGREED * np.hypot(*votes.T).sum()):
        return segments, ~keep, keep
    facing = normal @ beam / np.hypot(*beam)
    stands = (np.where(facing > 0, left, right) > _LEAST_RELIEF) & (np.abs(facing) > _ACROSS_BEAM)
    moved = (
        segments + (stands * np.where(facing > 0, left_foot, -right_foot))[:, None, None] * normal[:, None]
    )

    row, other, shares = parts_alongside(moved, grid_of(moved), _SAME_HEDGE)
    outranked = stands[other] & (~stands[row] | (strength[other] > strength[row]))
    keep = np.bincount(row, outranked * (shares[:, 1] - shares[:, 0]), len(moved)) < 0.5
    return moved, stands, keep


def _relief(profiles: Floats) -> tuple[Floats, Floats]:
    """In dB, how plainly each profile shows a crown and then a shadow; and where the foot then is."""
    near, far = profiles[:, :_FLANK].mean(axis=1), profiles[:, -_FLANK:].mean(axis=1)
    crown, shadow = np.triu_indices(len(ACROSS), 1)
    on_line = (shadow - crown <= _WIDEST) & (ACROSS[crown] <= 1.5) & (ACROSS[shadow] >= -1.5)
    crown, shadow = crown[on_line], shadow[on_line]
    bright, dark = profiles[:, crown], profiles[:, shadow]
    best = np.nan_to_num(bright - dark).argmax(axis=1)
    bright, dark = (each[np.arange(len(best)), best] for each in (bright, dark))
    relief = np.fmax(np.minimum(bright - near, far - dark), 0)
    return relief, ACROSS[crown[best]] + _FOOT * (ACROSS[shadow[best]] - ACROSS[crown[best]])


def _normals(segments: Floats) -> Floats:
    return steps(segments)[:, ::-1] * [-1, 1] / lengths(segments)[:, None]
