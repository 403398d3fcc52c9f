"""What traced lines look like, and how they lie among the map's: what tells a hedge from a road, a bare
border or the edge of a wood. Lengths are in cells.
"""

from dataclasses import dataclass, fields

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ...compute import vector_kernel
from ...radar.sampling import empty_row
from ...relations.ends import crossings_ahead
from ...segments.curves import Curves
from ...segments.grid import grid_of
from .across import read_across

TIP = 6.0
"""The length over which the direction at an end is taken. A judgement."""

# Samples: in a profile, which reaches six cells to each side; and in a flank, for its level and roughness.
_SAMPLES, _FLANK, _SIDE = 25, 3, 7
# Chosen on simulated countryside of 0.5 to 10 m, and on the streets of Santa Monica.
_LONG = 40.0  # more length is no merit, since the map's own lines run on through its junctions
_FAINT = 0.03  # a peak or a step of less than this share is as good as none
_AHEAD, _BEHIND = 25.0, 3.0  # how far from an end the mapped line is sought that it points at
_ASKEW = 0.6  # the cosine beyond which that line is not square to it at all


@dataclass(frozen=True, eq=False)
class Looks:
    """A row for each line. More of any of its `traits` can only make it more real.

    `profile` (n, passes, samples) is relative to its mean, and `heading` (n, 2) is its mean direction.
    `outline` (n, 3) is by what shares it peaks, sinks and steps.
    """

    length: Floats
    traits: Floats
    profile: Floats
    heading: Floats
    outline: Floats

    def __getitem__(self, rows: Ints | Mask) -> "Looks":
        return Looks(*(getattr(self, each.name)[rows] for each in fields(self)))


def looks_of(picture: Floats, curves: Curves, response: Floats, drawn: Floats) -> Looks:
    """Describe curves, given the `response` of each segment, and the map as `drawn`."""
    count, length = np.diff(curves.first) - 1, curves.lengths
    mean = totals(curves.of_segment, response, len(curves)) / count
    variance = totals(curves.of_segment, response**2, len(curves)) / count - mean**2
    strength = np.log(np.maximum(mean, 0.1))

    sums = np.zeros((3, len(curves), len(picture), _SAMPLES), np.float32)
    _sum_along(picture, curves.xy, curves.first, sums)
    level = sums[0].mean(axis=2, keepdims=True)
    profile = sums[0] / np.maximum(level, 1e-9) - (level > 0)
    seen = sums[2].sum(axis=1)[:, 0]
    peak, _, step = outline = _outline(profile)
    flanks = np.r_[:_FLANK, -_FLANK:0]
    ground = np.log(sums[0][..., flanks].mean(axis=2).sum(axis=1) / np.maximum(seen, 1) + 1e-3)
    rough = np.maximum(*(_roughness(sums[..., side]) for side in (slice(_SIDE), slice(-_SIDE, None))))
    slopes = np.square(np.diff(profile)).sum(axis=1)
    centred = slopes[:, _SIDE:-_SIDE].sum(axis=1) / (slopes.sum(axis=1) + 1e-9)

    tips = curves.tips(TIP)
    askew = np.ones(len(tips))
    if len(drawn):
        askew = crossings_ahead(tips, grid_of(drawn), ahead=_AHEAD, behind=_BEHIND, overhang=_BEHIND)[1][:, 1]
    askew = np.sort(np.minimum(np.abs(askew), _ASKEW).reshape(-1, 2), axis=1).T
    traits = [
        np.log(np.minimum(length, _LONG)),
        strength,
        strength + np.log(np.minimum(length, _LONG)) / 2,
        strength - np.log(variance + 0.5) / 2,  # a line is even, unlike a few bright spots
        np.log(np.maximum(peak, 0) + _FAINT),
        -np.log(step + _FAINT),
        -(ground + step / 2),  # a wood is bright
        -rough,  # and rough
        np.log(centred + 1e-3),  # a filter also responds a little way beside a strong line
        *-askew,
    ]
    return Looks(
        length=length,
        traits=np.column_stack(traits).astype(np.float32),
        profile=profile,
        heading=np.diff(tips[:, 1].reshape(-1, 2, 2), axis=1)[:, 0] / length[:, None],
        outline=outline.T,
    )


def _outline(profile: Floats) -> Floats:
    """(3, n): by what shares profiles peak above the ground, sink below both flanks, and those differ.

    Where a shadow is the plainer, a crown need only rise above the field on its own side.
    """
    smooth = (profile[..., :-2] + 2 * profile[..., 1:-1] + profile[..., 2:]) / 4
    left, right = smooth[..., :_FLANK].mean(axis=2), smooth[..., -_FLANK:].mean(axis=2)
    core = smooth[..., _FLANK:-_FLANK]
    peak, trough = core.max(axis=2) - np.maximum(left, right), np.minimum(left, right) - core.min(axis=2)
    own = np.where(
        np.arange(core.shape[2]) < core.argmin(axis=2)[..., None], left[..., None], right[..., None]
    )
    by_pass = np.array(
        [np.where(trough > peak, (core - own).max(axis=2), peak), trough, np.abs(left - right)]
    )
    return by_pass.sum(axis=2) / np.maximum(profile.any(axis=2).sum(axis=1), 1)


def _roughness(sums: Floats) -> Floats:
    """The log of the relative variance from one stretch to the next, in some samples of `_sum_along`."""
    level, change, count = sums.sum(axis=(2, 3))
    return np.log(change * count / (level**2 + 1e-9) + 1e-4)


@vector_kernel
def _sum_along(picture: Floats, xy: Floats, first: Ints, sums: Floats) -> None:
    """Add up (3, curves, passes, samples): the profiles, their squared changes, and how many were seen."""
    row, last_two = empty_row(_SAMPLES), np.zeros((2, len(picture), _SAMPLES), np.float32)
    for curve in range(len(first) - 1):
        for i in range(first[curve], first[curve + 1] - 1):
            dx, dy = xy[i + 1, 0] - xy[i, 0], xy[i + 1, 1] - xy[i, 1]
            x, y, length = (
                np.float32(xy[i, 0] + dx / 2),
                np.float32(xy[i, 1] + dy / 2),
                np.sqrt(dx * dx + dy * dy),
            )
            read_across(picture, x, y, np.float32(dx / length), np.float32(dy / length), row, last_two[i % 2])
            for side in range(len(picture)):
                seen = last_two[i % 2, side, 0] > 0
                paired = np.float32(i > first[curve] and seen and last_two[1 - i % 2, side, 0] > 0)
                for k in range(_SAMPLES):
                    sums[0, curve, side, k] += last_two[i % 2, side, k]
                    sums[1, curve, side, k] += paired * (last_two[0, side, k] - last_two[1, side, k]) ** 2
                    sums[2, curve, side, k] += seen
