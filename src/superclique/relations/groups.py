"""The ways in which segments may be regrouped into lines: cut at junctions, joined, or merged side by side.

Nothing is decided here. Every group is offered beside the segments that it is made of, and the match keeps
whichever explains the other side best.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, concatenated, ranges
from ..segments.chains import continuations, walked
from ..segments.geometry import lengths, points_along, steps
from ..segments.grid import grid_of
from ..segments.linework import Linework, plain_linework
from .alongside import parts_alongside
from .junctions import SAME_DIRECTION, Junctions

GROUPINGS = ("single", "cut", "joined", "merged")
SINGLE, CUT, JOINED, MERGED = range(len(GROUPINGS))


@dataclass(frozen=True, eq=False)
class Groups:
    """Straight `lines`, whose owners are the segments that they are made of.

    Each has a `grouping`, which is an index of `GROUPINGS`, and at both `ends` a junction or -1.
    """

    lines: Linework
    grouping: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.grouping)

    @classmethod
    def of(cls, grouping: int, segments: Floats, ends: Ints, *owners: np.ndarray) -> "Groups":
        return cls(
            Linework(segments, np.zeros(len(segments)), *owners), np.full(len(segments), grouping), ends
        )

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
        )


def singles(segments: Floats, junctions: Junctions) -> Groups:
    """The segments as they are."""
    return Groups(plain_linework(segments), np.full(len(segments), SINGLE), junctions.of_ends)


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
    return Groups.of(CUT, parts, junction[bounds], *owners)


def joins(segments: Floats, junctions: Junctions, tolerance: float) -> Groups:
    """Fragments that continue one another within `tolerance` of a straight line: in twos, and all of them."""
    onward = continuations(junctions.of_ends.ravel())
    heading = np.sign(steps(segments) @ [1, 1j]).repeat(2) * np.tile([1, -1], len(segments))
    turn = -heading * heading[onward].conj()
    straight = turn.real > np.abs(turn.imag)
    chains = walked(
        segments, np.where(straight & (junctions.degree[junctions.of_ends.ravel()] == 2), onward, -1)
    )

    twos, long = np.flatnonzero(np.diff(chains.chain) == 0), np.flatnonzero(np.diff(chains.first) > 2)
    first, count = np.r_[twos, chains.first[long]], np.r_[np.full(len(twos), 2), np.diff(chains.first)[long]]
    last, corners = first + count - 1, chains.along(segments) @ [1, 1j]
    start, step = corners[first, 0], corners[last, 1] - corners[first, 0]
    group, item = ranges(first, count)
    with np.errstate(invalid="ignore", divide="ignore"):  # a ring has no chord
        shares = (corners[item] - start[group, None]) / step[group, None]
    fits = (np.abs(shares.imag).max(axis=1) * np.abs(step[group]) <= tolerance) & (
        np.diff(shares.real)[:, 0] > 0
    )
    kept = np.bincount(group, ~fits, len(first)) == 0

    item, shares, ends = item[kept[group]], shares[kept[group]], chains.along(junctions.of_ends)
    chords = np.column_stack([start, start + step])[kept]
    span = np.where(chains.backwards[item, None], [1.0, 0.0], [0.0, 1.0])
    owners = (
        np.repeat(np.arange(kept.sum()), count[kept]),
        chains.segment[item],
        span,
        np.clip(shares.real, 0, 1),
    )
    ends = np.column_stack([ends[first, 0], ends[last, 1]])[kept]
    return Groups.of(JOINED, np.stack([chords.real, chords.imag], axis=-1), ends, *owners)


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
    kept &= lengths(theirs) > length / 2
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
    return Groups.of(MERGED, (ours + theirs)[kept] / 2, np.full((count, 2), -1), *owners), float(share)
