"""Where the lines of one scene meet, measured on that scene alone.

Touching is measured at a fine scale, and so survives errors at a coarse one: two hedges that meet still
meet on a map that is drawn 30 m off.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints, totals
from ..compute import in_chunks, inlined, kernel
from ..segments.geometry import steps
from ..segments.grid import SegmentGrid, grid_of, near, scratch

# Closer directions are one. A judgement: the sine of 12 degrees, about the error of a short detected line.
SAME_DIRECTION = 0.2

# Judgements, which were checked on simulated surveys.
# No end touches what is further off than this share of its segment, or a line's two ends would meet.
_TOUCH = 1 / 3
_GAP = 3.0  # shortfalls: chance seldom lines up two fragments, so they may be further apart than a corner
_ASKEW = 0.6  # the sine of the widest angle between fragments of one line, however short
_CHUNK = 1 << 14  # segments for each task; it changes no result


@dataclass(frozen=True, eq=False)
class Junctions:
    """The places `xy` (k, 2) at which segments end. A free end is a junction with one arm.

    `of_ends` (n, 2) is the junction at each end of each segment. Besides, segment `through[i]` (ascending)
    runs on through junction `passed[i]`, at the share `share[i]` of its length, as the bar of a T does.
    """

    xy: Floats
    of_ends: Ints
    through: Ints
    passed: Ints
    share: Floats

    def __len__(self) -> int:
        return len(self.xy)

    @classmethod
    def apart(cls, segments: Floats) -> "Junctions":
        """Those of segments that are taken not to meet at all."""
        none = np.zeros(0, np.int64)
        return cls(
            segments.reshape(-1, 2), np.arange(2 * len(segments)).reshape(-1, 2), none, none, np.zeros(0)
        )

    @cached_property
    def degree(self) -> Ints:
        """The number of arms of each junction; a segment that runs through counts as two."""
        ending = np.bincount(self.of_ends.ravel(), minlength=len(self))
        return ending + 2 * np.bincount(self.passed, minlength=len(self))

    def members(self) -> tuple[Ints, Ints, Floats]:
        """Each junction on each segment, in order along the segments: segment, junction, and share."""
        count = len(self.of_ends)
        segment = np.concatenate([np.arange(count).repeat(2), self.through])
        share = np.concatenate([np.tile([0.0, 1.0], count), self.share])
        order = np.argsort(2 * segment + share, kind="stable")
        return segment[order], np.concatenate([self.of_ends.ravel(), self.passed])[order], share[order]


def find_junctions(segments: Floats, tolerance: float, *, shortfall: float = 0.0) -> Junctions:
    """The junctions of (n, 2, 2) segments, each of which has a length.

    An end meets the ends and the lines within `tolerance` of it. Detectors stop short of corners and break
    lines, so an end is first `extended` by up to the share `shortfall` of its length. Lines that merely
    cross do not meet.
    """
    count = len(segments)
    if not count:
        return Junctions.apart(segments)
    healed = extended(segments, tolerance, shortfall) if shortfall else np.ascontiguousarray(segments, float)
    grid, first_end, bar = grid_of(healed), np.arange(2 * count), np.full(2 * count, -1)
    in_chunks(
        lambda a, b: _touch(a, b, grid, float(tolerance), *scratch(grid), first_end, bar), count, _CHUNK
    )

    touching = coo_array((np.ones(2 * count, bool), (np.arange(2 * count), first_end)), (2 * count,) * 2)
    junction = connected_components(touching, directed=False)[1].astype(np.int64)
    xy = np.column_stack([totals(junction, axis) for axis in healed.reshape(-1, 2).T])
    xy /= np.bincount(junction)[:, None]

    of_ends = junction.reshape(-1, 2)
    through, passed = np.divmod(np.unique((bar * len(xy) + junction)[bar >= 0]), len(xy))
    runs_on = (of_ends[through] != passed[:, None]).all(axis=1)
    through, passed = through[runs_on], passed[runs_on]
    step = steps(segments[through])
    share = ((xy[passed] - segments[through, 0]) * step).sum(axis=1) / (step**2).sum(axis=1)
    return Junctions(xy, of_ends, through, passed, np.clip(share, 1e-6, 1 - 1e-6))


def extended(segments: Floats, tolerance: float, shortfall: float) -> Floats:
    """The segments, with each loose end moved along its line to what it would meet.

    That is the nearest line across it or, failing that, the middle of the gap to a line that continues it.
    """
    grid = grid_of(np.ascontiguousarray(segments, float))
    healed, limits = grid.segments.copy(), (float(tolerance), float(shortfall))
    in_chunks(lambda a, b: _extend(a, b, grid, *limits, *scratch(grid), healed), len(healed), _CHUNK)
    return healed


@inlined
def as_complex(segments: Floats, row: int, end: int) -> complex:
    """One end of one segment, for kernels."""
    return complex(segments[row, end, 0], segments[row, end, 1])


@inlined
def modulus(z: complex) -> float:
    """`abs`, without its slow care for overflow."""
    return np.sqrt(z.real * z.real + z.imag * z.imag)


@kernel
def _touch(
    start: int,
    stop: int,
    grid: SegmentGrid,
    tolerance: float,
    visited: Ints,
    found: Ints,
    first_end: Ints,
    bar: Ints,
) -> None:
    """For each end: the first of the ends that it touches, and the nearest line that it stands on."""
    lines = grid.segments
    for row in range(start, stop):
        nearby = near(grid, lines[row], tolerance, row + 1, visited, found)
        own = min(tolerance, _TOUCH * modulus(as_complex(lines, row, 1) - as_complex(lines, row, 0)))
        for end in range(2):
            tip, least = as_complex(lines, row, end), np.inf
            for other in found[:nearby]:
                a, b = as_complex(lines, other, 0) - tip, as_complex(lines, other, 1) - tip
                length = modulus(b - a)
                reach = min(own, _TOUCH * length)
                if min(modulus(a), modulus(b)) <= reach:
                    touched = 2 * other + (modulus(b) < modulus(a))
                    first_end[2 * row + end] = min(first_end[2 * row + end], touched)
                    continue
                foot = -a * (b - a).conjugate() / length
                if 0 < foot.real < length and abs(foot.imag) <= reach and abs(foot.imag) < least:
                    least, bar[2 * row + end] = abs(foot.imag), other


@kernel
def _extend(
    start: int,
    stop: int,
    grid: SegmentGrid,
    tolerance: float,
    shortfall: float,
    visited: Ints,
    found: Ints,
    healed: Floats,
) -> None:
    lines = grid.segments
    for row in range(start, stop):
        length = modulus(as_complex(lines, row, 1) - as_complex(lines, row, 0))
        reach = shortfall * length + tolerance
        nearby = near(grid, lines[row], _GAP * reach, row + 1, visited, found)
        for end in range(2):
            tip = as_complex(lines, row, end)
            way = (tip - as_complex(lines, row, 1 - end)) / length
            crossing = continuing = np.inf
            for other in found[:nearby]:
                # The other's ends, ahead of the tip and to its left; `a` is the nearer.
                a = (as_complex(lines, other, 0) - tip) * way.conjugate()
                b = (as_complex(lines, other, 1) - tip) * way.conjugate()
                a, b = (a, b) if modulus(a) < modulus(b) else (b, a)
                span = modulus(b - a)
                theirs = min(shortfall * span + tolerance, reach)
                blur = tolerance / min(length, span) / 2  # of the direction of a short line
                if other == row:
                    continue
                if modulus(a) <= min(tolerance, _TOUCH * min(length, span)):
                    crossing = 0.0
                elif abs(b.imag - a.imag) > min(SAME_DIRECTION + blur, _ASKEW) * span:
                    share = a.imag / (a.imag - b.imag)
                    ahead = a.real + share * (b.real - a.real)
                    in_reach = -min(tolerance, _TOUCH * length) <= ahead <= reach
                    if in_reach and -theirs <= share * span <= span + theirs and abs(ahead) < abs(crossing):
                        crossing = ahead
                elif abs(a.imag) <= tolerance and 0 < a.real <= _GAP * theirs and b.real > a.real:
                    continuing = min(continuing, a.real / 2)
            ahead = crossing if crossing < np.inf else continuing
            if ahead < np.inf:
                healed[row, end, 0] += ahead * way.real
                healed[row, end, 1] += ahead * way.imag
