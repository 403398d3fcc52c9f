"""What traced lines look like, and how they lie among the map's: what tells a hedge from a road, a bare
border or the edge of a wood. Lengths are in cells.
"""

from dataclasses import dataclass, fields

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ...compute import inlined, vector_kernel
from ...relations.ends import lengthened
from ...segments.curves import Curves
from ...segments.geometry import lengths, middles, steps
from .across import profiles_at
from .claims import claimed, claims_of
from .layout import squareness
from .mapped import TIP, Mapped

# Samples: in a profile, which reaches six cells to each side; and in a flank, for its level and roughness.
# Judgements.
_SAMPLES, _FLANK, _SIDE = 25, 3, 7
# Chosen on simulated countryside of 0.5 to 10 m, and on the streets of Santa Monica.
_FAINT = 0.03  # a peak or a step of less than this share is as good as none
_AHEAD, _BEHIND = 25.0, 3.0  # how far from an end the mapped line is sought that it points at
_BEYOND = 4.0  # how far from an end the mapped line is sought that carries it on


@dataclass(frozen=True, eq=False)
class Looks:
    """A row for each line. More of any of its `traits` can only make it more real.

    `profile` (n, passes, samples) is relative to its mean, and `heading` (n, 2) is its mean direction.
    `outline` (n, 3) is by what shares it peaks, sinks and steps. `joins` is 1 if the map carries it
    straight on, and 2 if it lies in a gap of the map. `ground` (n, 2) is how bright and how rough it is
    beside it, as logs.
    """

    length: Floats
    traits: Floats
    profile: Floats
    heading: Floats
    outline: Floats
    joins: Ints
    ground: Floats

    def __getitem__(self, rows: Ints | Mask) -> "Looks":
        return Looks(*(getattr(self, each.name)[rows] for each in fields(self)))


def looks_of(picture: Floats, curves: Curves, response: Floats, mapped: Mapped, claims: Ints) -> Looks:
    """Describe curves, given the `response` of each segment, and what is `mapped` with its `claims`."""
    length, first = curves.lengths, curves.first - np.arange(len(curves) + 1)
    heading = steps(curves.ends.reshape(-1, 2, 2)) / length[:, None]
    strength = totals(curves.of_segment, response, len(curves)) / np.diff(first)

    segments = curves.segments
    profiles = profiles_at(picture, middles(segments), steps(segments) / lengths(segments)[:, None], _SAMPLES)
    means, ground = np.zeros((len(curves), len(picture), _SAMPLES), np.float32), np.zeros((len(curves), 5))
    _summarise(profiles, first, means, ground)
    brighter, step, left, middle, right = ground.T
    brighter, flanks = np.log(brighter + 1e-3), np.maximum(left, right)
    level = means.mean(axis=2, keepdims=True)
    profile = means / np.maximum(level, 1e-9) - (level > 0)
    passes = np.maximum(np.count_nonzero(level, axis=(1, 2)), 1)
    outline = _outline(profile).sum(axis=2) / passes
    slopes = np.square(np.diff(profile)).sum(axis=1)
    centred = slopes[:, _SIDE:-_SIDE].sum(axis=1) / (slopes.sum(axis=1) + 1e-9)

    traits = [
        np.log(np.minimum(length, mapped.arc)),  # more is no merit: the map's lines run on through junctions
        np.log(np.maximum(strength, 0.1)),
        np.log(np.maximum(outline[0], 0) + _FAINT),
        -np.log(step + _FAINT),
        -brighter,  # a wood is bright
        -flanks,  # and rough
        middle - flanks,  # as a crown is, unlike a road or a border
        np.log(centred + 1e-3),  # a filter also responds a little way beside a strong line
        squareness(curves, mapped.drawn, _AHEAD, _BEHIND),
    ]
    return Looks(
        length=length,
        traits=np.column_stack(traits).astype(np.float32),
        profile=profile,
        heading=heading,
        outline=outline.T,
        joins=_joins(curves, heading, claims, claims_of(mapped.gaps, mapped.tolerance, picture.shape[1:])),
        ground=np.column_stack([brighter, flanks]),
    )


def _joins(curves: Curves, heading: Floats, claims: Ints, gaps: Ints) -> Ints:
    tips = curves.tips(TIP)
    carried = claimed(claims, lengthened(tips, _BEYOND)[:, 1], steps(tips)).reshape(-1, 2).any(axis=1)
    return np.where(claimed(gaps, curves.middles, heading), 2, carried)


def _outline(profile: Floats) -> Floats:
    """(3, n, passes): the shares by which profiles peak, sink below both flanks, and step between them.

    Where a shadow is the plainer, a crown need only rise above the field on its own side.
    """
    smooth = (profile[..., :-2] + 2 * profile[..., 1:-1] + profile[..., 2:]) / 4
    left, right = smooth[..., :_FLANK].mean(axis=2), smooth[..., -_FLANK:].mean(axis=2)
    core = smooth[..., _FLANK:-_FLANK]
    peak, trough = core.max(axis=2) - np.maximum(left, right), np.minimum(left, right) - core.min(axis=2)
    own = np.where(
        np.arange(core.shape[2]) < core.argmin(axis=2)[..., None], left[..., None], right[..., None]
    )
    return np.array([np.where(trough > peak, (core - own).max(axis=2), peak), trough, np.abs(left - right)])


@vector_kernel
def _summarise(profiles: Floats, first: Ints, means: Floats, ground: Floats) -> None:
    """For each line, whose stretches start at `first`: its mean profile in each pass, and its `ground`.

    That is the mean over its stretches of the brighter flank and of the step between the flanks, which may
    change sides on the way; and of the roughness of one flank, the middle and the other flank.
    """
    for line in range(len(means)):
        pairs = 0
        for side in range(len(profiles)):
            seen = 0
            for i in range(first[line], first[line + 1]):
                seen += profiles[side, i, 0] > 0
                for k in range(_SAMPLES):
                    means[line, side, k] += profiles[side, i, k]
                if i > first[line] and profiles[side, i, 0] > 0 and profiles[side, i - 1, 0] > 0:
                    _add_ground(profiles[side, i], profiles[side, i - 1], ground[line])
                    pairs += 1
            for k in range(_SAMPLES):
                means[line, side, k] /= max(seen, 1)
        for k in range(ground.shape[1]):
            ground[line, k] /= max(pairs, 1)


@inlined
def _add_ground(profile: Floats, before: Floats, ground: Floats) -> None:
    """Roughness is the log of the relative variance from the stretch before, so a spot moves it little."""
    left = right = np.float32(0)
    for part in range(3):
        start, level, change = part * (_SAMPLES - _SIDE) // 2, np.float32(0), np.float32(0)
        for k in range(start, start + _SIDE):
            level += profile[k]
            change += (profile[k] - before[k]) ** 2
        ground[2 + part] += np.log(change * np.float32(_SIDE) / (level * level) + np.float32(1e-4))
        left, right = level if part == 0 else left, level
    ground[0] += max(left, right) / _SIDE
    ground[1] += 2 * abs(left - right) / (left + right)
