"""Plain profiles across short pieces of line. They keep what the templates leave out: a wood on one side,
or a shadow without a crown.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...arrays import Floats, Ints, Mask, totals
from ...compute import cores
from ...segments.geometry import thinned
from ..sections import Sections
from ..stretches import Runs, Stretches, opens

REACH = 4
"""Offsets: with the templates' window, a profile then reaches six units to each side."""

_PIECE = 4  # stretches
_FLANK, _SIDE = 4, 7  # samples at each end of a profile: for its level, and for its roughness
_TONES = 0.9  # of the step between the flanks is taken out: it is the crops', not the line's
# The space in which pieces are compared: so many components of the profile, and the weights of the heading
# and of the flanks' roughness beside them. Chosen on simulated countryside of 0.5 to 10 m.
_COMPONENTS, _HEADING, _ROUGHNESS = 7, 0.3, 0.15
_NEIGHBOURS, _OWN = 12, 6  # nearest pieces that vote, and how many more are sought as its own line's do not
_MOST_VOTERS = 1500
_SLACK = 1.0  # by which a neighbour may be further than the true one, as a share: it speeds the search


@dataclass(frozen=True, eq=False)
class Pieces:
    """Means over the `count` stretches that were seen, along the last axis but one, or over dates too.

    `profile` is relative to its mean. `ground` is the log brightness beside a piece, less the typical one.
    `rough` (..., 2) is the log variance along each flank.
    """

    count: Floats
    profile: Floats
    ground: Floats
    rough: Floats

    @classmethod
    def of(cls, sections: Sections, runs: Runs, typical: float) -> "Pieces":
        shapes, seen = sections.shapes, sections.seen.astype(np.float32)
        change = np.diff(shapes, axis=0, append=shapes[:1]) ** 2
        flanks = slice(_SIDE), slice(-_SIDE, None)
        rough = [change[:, side].mean(axis=1) / (1.01 + shapes[:, side].mean(axis=1)) ** 2 for side in flanks]
        values = shapes, sections.ground - typical, np.log(np.column_stack(rough) + 1e-6)
        return cls(seen, *values).merged(runs)

    def merged(self, runs: Runs) -> "Pieces":
        """The means over runs of pieces."""
        count = runs.sums(self.count)
        sums = (runs.sums((each.T * self.count).T) for each in (self.profile, self.ground, self.rough))
        return Pieces(count, *((each.T / np.maximum(count, 1)).T for each in sums))

    def outline(self) -> Floats:
        """(3, n): by what shares a profile peaks above the ground, sinks below both flanks, and they differ.

        Where a shadow is the plainer, a crown need only rise above the field on its own side.
        """
        smooth = (self.profile[:, :-2] + 2 * self.profile[:, 1:-1] + self.profile[:, 2:]) / 4
        left, right = smooth[:, : _FLANK - 1].mean(axis=1), smooth[:, 1 - _FLANK :].mean(axis=1)
        core = smooth[:, _FLANK - 1 : 1 - _FLANK]
        peak, trough = core.max(axis=1) - np.maximum(left, right), np.minimum(left, right) - core.min(axis=1)
        own = np.where(np.arange(core.shape[1]) < core.argmin(axis=1)[:, None], left[:, None], right[:, None])
        return np.array(
            [np.where(trough > peak, (core - own).max(axis=1), peak), trough, np.abs(left - right)]
        )


def pieces_of(stretches: Stretches) -> Runs:
    """Each stroke in equal runs of a few stretches."""
    strokes = Runs.opening(opens(stretches.stroke))
    size, rank = strokes.size[strokes.number], np.arange(len(stretches)) - strokes.first[strokes.number]
    return Runs.opening((rank == 0) | (np.diff(rank * np.maximum(size // _PIECE, 1) // size, prepend=0) > 0))


def mean_of(dates: list[Pieces]) -> Pieces:
    """The same pieces over several dates."""
    count = sum(each.count for each in dates)

    def mean(name: str) -> Floats:
        return (sum(getattr(each, name).T * each.count for each in dates) / np.maximum(count, 1)).T

    return Pieces(count, mean("profile"), mean("ground"), mean("rough"))  # type: ignore[arg-type]


def resemblance(passes: list[Pieces], heading: Floats, line: Ints, on_map: Mask) -> Floats:
    """For each line, the mean log odds that the pieces which look most like its own lie on the map.

    Roads look like other roads, which the map lacks, and hedges like other hedges. `passes` are the same
    pieces as each side of the orbit shows them. A line has no vote on itself.
    """
    mapped, rough = on_map[line], mean_of(passes).rough.max(axis=1)
    if not mapped.any():
        return np.zeros(len(on_map))
    shapes = np.log(np.maximum(1 + np.stack([each.profile for each in passes], axis=1), 0.05))
    ramp = np.tanh((np.arange(shapes.shape[2]) - shapes.shape[2] // 2) / 1.5)
    shapes -= shapes.mean(axis=2, keepdims=True) + _TONES * (shapes @ ramp)[..., None] * ramp / (ramp @ ramp)
    # A piece that is walked the other way is the same piece.
    ways = np.stack([shapes, shapes[..., ::-1]]).reshape(2, len(line), -1)
    ways /= np.sqrt(np.square(ways[0, mapped]).sum(axis=1).mean()) + 1e-9
    voters = np.r_[
        thinned(np.flatnonzero(mapped), _MOST_VOTERS), thinned(np.flatnonzero(~mapped), _MOST_VOTERS)
    ]
    sample = ways[:, voters].reshape(2 * len(voters), -1)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_COMPONENTS:]
    rough = rough[:, None] * _ROUGHNESS / (rough[mapped].std() + 1e-9)
    places = np.array(
        [
            np.hstack([way @ axes, turn * _HEADING * heading, rough])
            for way, turn in zip(ways, (1, -1), strict=True)
        ]
    )

    sought = range(1, min(_NEIGHBOURS + _OWN, len(sample)) + 1)
    tree = KDTree(places[:, voters].reshape(len(sample), -1))
    nearest = tree.query(places[0], sought, eps=_SLACK, workers=cores())[1]
    voter = line[np.tile(voters, 2)][nearest]
    votes = voter != line[:, None]
    votes &= votes.cumsum(axis=1) <= _NEIGHBOURS
    ayes = (votes & on_map[voter]).sum(axis=1)
    return totals(line, np.log((ayes + 0.5) / (votes.sum(axis=1) - ayes + 1.5))) / np.bincount(line)
