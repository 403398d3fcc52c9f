"""The ways in which segments may be regrouped into lines: cut at junctions, joined, or merged side by side.

Nothing is decided here. Every group is offered beside the segments that it is made of, and the match keeps
whichever explains the other side best.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, concatenated, ranges, totals
from ..points.likelihood import log_falloff
from ..segments.chains import walked
from ..segments.geometry import ROUNDING, lengths, points_along, steps
from ..segments.grid import grid_of
from ..segments.linework import Linework, plain_linework
from .alongside import parts_alongside
from .continuing import straight_on
from .junctions import SAME_DIRECTION, Junctions

GROUPINGS = ("single", "cut", "joined", "merged")
SINGLE, CUT, JOINED, MERGED = range(len(GROUPINGS))

# First guesses, which each match corrects; chosen on simulated rough maps and on two real pairs of maps.
# Each part of a line would earn odds of its own, though they are clutter or not as one.
_CUT_ODDS, _JOINED_ODDS = 0.03, 80.0
_BRANCH_ODDS = 0.15  # for each junction inside a join at which another line branches off
# Student's noise of a fragment's end across its line: its scale, of the tolerance, and degrees of freedom.
_KINK, _KINK_TAILS = 0.22, 6.0
_MERGED_ODDS, _DOUBLED_ODDS = 0.02, 20.0  # of a centre line: at the least, and where all lines run in twos


@dataclass(frozen=True, eq=False)
class Groups:
    """Straight `lines`, whose owners are the segments that they are made of.

    Each has a `grouping`, which is an index of `GROUPINGS`, and at both `ends` a junction or -1. Its `odds`
    are what its own side says of its being one line, against the segments as they are.
    """

    lines: Linework
    grouping: Ints
    ends: Ints
    odds: Floats

    def __len__(self) -> int:
        return len(self.grouping)

    @classmethod
    def of(
        cls, grouping: int, segments: Floats, ends: Ints, odds: Floats | float, *owners: np.ndarray
    ) -> "Groups":
        count = len(segments)
        lines = Linework(segments, np.zeros(count), *owners)
        return cls(lines, np.full(count, grouping), ends, np.full(count, odds))

    @classmethod
    def together(cls, some: Sequence["Groups"]) -> "Groups":
        if len(some) == 1:
            return some[0]
        first = np.cumsum([0, *map(len, some)])
        lines = (each.lines for each in some)
        return cls(
            concatenated(
                [
                    replace(own, owner_segment=own.owner_segment + n)
                    for own, n in zip(lines, first, strict=False)
                ]
            ),
            np.concatenate([each.grouping for each in some]),
            np.concatenate([each.ends for each in some]),
            np.concatenate([each.odds for each in some]),
        )


def singles(segments: Floats, junctions: Junctions) -> Groups:
    """The segments as they are."""
    count = len(segments)
    return Groups(plain_linework(segments), np.full(count, SINGLE), junctions.of_ends, np.ones(count))


def cuts(segments: Floats, junctions: Junctions) -> Groups:
    """The parts of segments from one junction on them to the next, and to the next but one."""
    segment, junction, share = junctions.members()
    bounds: Ints = np.concatenate(
        [np.add.outer(range(len(segment) - step), [0, step]) for step in (1, 2)]
    ).astype(int)
    extent = np.diff(share[bounds])[:, 0]
    bounds = bounds[(segment[bounds[:, 0]] == segment[bounds[:, 1]]) & (extent > 0) & (extent < 1)]
    member, count = segment[bounds[:, 0]], len(bounds)
    parts = points_along(segments[member], share[bounds])
    owners = np.arange(count), member, share[bounds], np.tile([0.0, 1.0], (count, 1))
    return Groups.of(CUT, parts, junction[bounds], _CUT_ODDS, *owners)


def joins(segments: Floats, junctions: Junctions, tolerance: float) -> Groups:
    """Fragments that continue one another within `tolerance` of a straight line: in twos, and all of them."""
    chains = walked(segments, straight_on(segments, junctions.of_ends.ravel(), size=0.0))
    twos, long = np.flatnonzero(np.diff(chains.chain) == 0), np.flatnonzero(np.diff(chains.first) > 2)
    first, count = np.r_[twos, chains.first[long]], np.r_[np.full(len(twos), 2), np.diff(chains.first)[long]]
    last, corners = first + count - 1, chains.along(segments) @ [1, 1j]
    start, step = corners[first, 0], corners[last, 1] - corners[first, 0]
    group, item = ranges(first, count)
    with np.errstate(invalid="ignore", divide="ignore"):  # a ring has no chord
        shares = (corners[item] - start[group, None]) / step[group, None]
    aside = shares.imag * np.abs(step[group, None]) / tolerance
    fits = (np.abs(aside).max(axis=1) <= 1) & (np.diff(shares.real)[:, 0] > 0)
    kept = np.bincount(group, ~fits, len(first)) == 0

    ends = chains.along(junctions.of_ends)
    kink = totals(group, (aside**2).sum(axis=1), len(first)) / (2 * count - 2) / _KINK**2
    branches = np.bincount(group, (item > first[group]) & (junctions.degree[ends[item, 0]] > 2), len(first))
    odds = _JOINED_ODDS * _BRANCH_ODDS**branches * np.exp(log_falloff(kink, 2, _KINK_TAILS))

    item, shares = item[kept[group]], shares[kept[group]]
    chords = np.column_stack([start, start + step])[kept]
    span = np.where(chains.backwards[item, None], [1.0, 0.0], [0.0, 1.0])
    owners = np.arange(kept.sum()).repeat(count[kept]), chains.segment[item], span, np.clip(shares.real, 0, 1)
    ends = np.column_stack([ends[first, 0], ends[last, 1]])[kept]
    return Groups.of(JOINED, np.stack([chords.real, chords.imag], axis=-1), ends, odds[kept], *owners)


def merges(segments: Floats, widest: float) -> tuple[Groups, float]:
    """The centre lines of segments that run side by side, up to `widest` apart, as carriageways do.

    Also the share of the segments' length that is such a pair by more than chance, which would put as many
    pairs between that width and twice it.
    """
    one, other, on_one = parts_alongside(segments, grid_of(segments), 2 * widest)
    first = one < other
    one, other, on_one = one[first], other[first], on_one[first]
    ours, step = points_along(segments[one], on_one), steps(segments[other]) @ [1, 1j]
    on_other = np.clip(((ours - segments[other, :1]) @ [1, 1j] / step[:, None]).real, 0, 1)
    theirs = points_along(segments[other], on_other)
    length, apart = lengths(ours), np.linalg.norm(ours - theirs, axis=2)
    # Lines that fork, cross or merely follow on are not side by side.
    kept = (np.ptp(apart, axis=1) < SAME_DIRECTION * length) & (2 * apart.min(axis=1) > apart.max(axis=1))
    kept &= (lengths(theirs) > length / 2) & (length > ROUNDING * widest)
    close = apart.mean(axis=1) <= widest
    paired, by_chance = 2 * length[kept & close].sum(), 2 * length[kept & ~close].sum()
    share = min(max(paired - by_chance, 0) / (lengths(segments).sum() + by_chance), 1)
    # A scrap that is shorter than it is wide is chance's, unless it is the rule for lines to run in twos.
    kept &= close & ((length > apart.max(axis=1)) | (share > 0.5))
    count = int(kept.sum())
    owners = (
        np.arange(count).repeat(2),
        np.column_stack([one, other])[kept].ravel(),
        np.stack([on_one, on_other], axis=1)[kept].reshape(-1, 2),
        np.tile([0.0, 1.0], (2 * count, 1)),
    )
    odds = _MERGED_ODDS + _DOUBLED_ODDS * share**4
    return Groups.of(MERGED, (ours + theirs)[kept] / 2, np.full((count, 2), -1), odds, *owners), float(share)
