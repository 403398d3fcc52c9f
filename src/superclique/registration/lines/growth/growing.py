"""A growth: matches that have spread from a few sure ones, and the warp that they amount to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ....arrays import Floats, Ints, Mask
from ....compute import cores
from ....pose.fit import Pose, Stiffness, fit_warp
from ....pose.offsets import Offsets
from ....pose.stiffness import choose_stiffness
from ....pose.warp import Warp
from ....segments.geometry import left_normals, lengths, middles, steps
from ....segments.grid import scratch
from ...types import Search
from ..scene import SegmentSets
from .propagation import WOKEN, Bending, GrowthIndex, Matches, spread

# These were chosen on simulated and surveyed fields, under flows whose slope reaches 1, and perspectives.
_NEIGHBOURS = 40  # among which the witnesses are sought, so a third of the data must be true
_CROWD = 12  # map lines over which their density is measured
_ALIGNED = 0.4  # the chance density of a direction in 1/radians, times the agreement that chance has
_NOISE = 0.16  # grains
# The amplitude and length of bends, in fields. Gentle ones hear a faint signal; steep ones follow a cliff.
_USUAL, _GENTLE, _STEEP = (0.35, 2.3), (0.15, 2.3), (0.6, 1.8)
_MOST_CYCLES = 4
_WORTH_ANOTHER = 15.0  # nats
_FIELDS_IN_A_BEND = 1.6
_MANY = 5000  # places, for which threads pay


@dataclass(frozen=True, eq=False)
class GrowthSetting:
    """A scene in which matches can grow, whose ends have the standard deviation `noise` across their lines.

    Local affine maps start from the data as it is `placed`. Segments that are `settled` keep their match.
    """

    scene: SegmentSets
    placed: Floats
    noise: float
    ground: GrowthIndex
    tree: KDTree  # of the placed segments' middles
    settled: Mask

    @classmethod
    def of(cls, scene: SegmentSets, placed: Floats, least_noise: float) -> "GrowthSetting":
        tree, theirs = KDTree(middles(placed)), KDTree(middles(scene.model))
        distance, crowd = nearest(theirs, theirs.data, _CROWD)
        radius = np.maximum(distance[:, -1:], scene.grain)
        density = (np.minimum(lengths(scene.model)[crowd], 2 * radius) / (np.pi * radius**2)).sum(axis=1)
        ground = GrowthIndex(
            tree.data @ [1, 1j],
            steps(placed) @ [0.5, 0.5j],
            nearest(tree, tree.data, _NEIGHBOURS)[1].astype(np.int32),
            scene.grid,
            _ALIGNED * density,
            *scratch(scene.grid),
            np.zeros(1, int),
        )
        return cls(
            scene, placed, max(_NOISE * scene.grain, least_noise), ground, tree, np.zeros(len(placed), bool)
        )

    def bending(self, fields: tuple[float, float] = _USUAL) -> Bending:
        return Bending(float(self.noise), *(float(size * self.scene.spacing) for size in fields))


@dataclass(frozen=True, eq=False)
class Growth:
    """Some segments' matches. `nats` compares growths, but is no verdict: neighbours vouch for each other."""

    setting: GrowthSetting
    matches: Matches

    @classmethod
    def planted(cls, setting: GrowthSetting, rows: Ints, lines: Ints, affines: np.ndarray) -> "Growth":
        """Data segments on map lines, each with its local affine map."""
        count = len(setting.scene.data)
        variance = np.full((count, 2), (2 * setting.noise) ** 2)
        matches = Matches(np.zeros((count, 3), complex), np.full(count, -1), variance, np.zeros(count))
        matches.line[rows], matches.affine[rows] = lines, affines
        return cls(setting, matches)

    @cached_property
    def nats(self) -> float:
        return float(self.matches.nats.sum())

    @cached_property
    def matched(self) -> Mask:
        return self.matches.line >= 0

    def without(self, lines: Mask) -> "Growth":
        """The growth in a setting that lacks some of the map's lines."""
        ground = self.setting.ground._replace(chance=np.where(lines, np.inf, self.setting.ground.chance))
        line = np.where(lines[self.matches.line], -1, self.matches.line)
        return Growth(replace(self.setting, ground=ground), self.matches._replace(line=line))

    def spread(self, fields: tuple[float, float] = _USUAL) -> "Growth":
        """The growth after each segment near a match has been looked at, and all that they lead to."""
        support = self.matched[self.setting.ground.neighbours[:, :WOKEN]].sum(axis=1) * ~self.setting.settled
        queue, matches = np.argsort(-support, kind="stable"), Matches(*map(np.copy, self.matches))
        spread(
            self.setting.ground,
            self.setting.bending(fields),
            matches,
            self.setting.settled,
            queue,
            int(np.count_nonzero(support)),
        )
        return Growth(self.setting, matches)

    def alternated(self) -> "Growth":
        """Spread under gentle and steep bends by turns, while that pays: each frees the other."""
        best = self
        for _ in range(_MOST_CYCLES):
            before, best = best, max(best, best.spread(_GENTLE).spread(_STEEP).spread(), key=lambda g: g.nats)
            if best.nats < before.nats + _WORTH_ANOTHER:
                break
        return best

    def contradicts(self, other: "Growth") -> bool:
        """Whether most of the segments that both have matched, on either side, have other partners."""
        ours, theirs, both = self.matches.line, other.matches.line, self.matched & other.matched
        agreed = np.count_nonzero(ours[both] == theirs[both])
        return max(both.sum(), np.isin(theirs[other.matched], ours).sum()) > 2 * agreed + _CROWD

    def joined(self, other: "Growth") -> "Growth":
        """This growth, and the other where this has no match."""
        rows, matches = other.matched & ~self.matched, Matches(*map(np.copy, self.matches))
        for ours, theirs in zip(matches, other.matches, strict=True):
            ours[rows] = theirs[rows]
        return Growth(self.setting, matches)

    def warp(self, search: Search, *, tuned: bool = False) -> Warp:
        """The warp through the matches. If `tuned`, they choose its stiffness, unless the user has."""
        pose: Pose = "affine" if search.turns else "shift"
        scene, noise, rows = self.setting.scene, self.setting.noise, self.matched
        data = scene.data[rows]
        lines = scene.model[self.matches.line[rows]]
        affine = self.matches.affine[rows]
        sources = middles(data)
        targets = np.column_stack([affine[:, 0].real, affine[:, 0].imag])
        foretold = Offsets.of_points(sources, targets, np.full(len(sources), (4 * noise) ** -2))
        rigid = fit_warp(foretold, Warp(), Stiffness(pose))
        amplitude = float((targets - rigid(sources)).std(axis=0).mean()) + noise
        stiffness = Stiffness(pose, amplitude, _FIELDS_IN_A_BEND * scene.spacing / rigid.scale)

        # The foretold places bring the warp near, and hold it along the lines. The lines fix it across.
        normal = left_normals(lines).repeat(2, axis=0)
        across = np.einsum("ij,ij->i", normal, lines.reshape(-1, 2))
        seen = data.reshape(-1, 2), normal, across, 1 / self.matches.variance[rows].ravel()
        weak = foretold.position, foretold.normal, foretold.target, foretold.weight
        position, axes, target, weight = map(np.concatenate, zip(seen, weak, strict=True))
        both = Offsets(position, axes, target, weight, np.arange(len(target)))
        warp = fit_warp(both, fit_warp(foretold, rigid, stiffness), stiffness)
        final = search.stiffness_under(warp) or (choose_stiffness(both, warp) if tuned else None)
        return fit_warp(both, warp, final) if final else warp


def nearest(tree: KDTree, places: Floats, most: int) -> tuple[Floats, Ints]:
    """The distances and rows, both (n, k), of the points of a tree that are nearest to each place."""
    return tree.query(places, np.arange(min(most, tree.n)) + 1, workers=cores() if len(places) > _MANY else 1)


def local_affines(warp: Warp, places: Floats, step: float) -> np.ndarray:
    """(n, 3): a warp's local affine maps at (n, 2) places of the data, by differences over `step`."""
    here, east, north = (warp(places + step * np.array(way)) @ [1, 1j] for way in ((0, 0), (1, 0), (0, 1)))
    along_x, along_y = (east - here) / step, (north - here) / step
    return np.column_stack([here, (along_x - 1j * along_y) / 2, (along_x + 1j * along_y) / 2])
