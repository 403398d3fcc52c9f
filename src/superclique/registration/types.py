"""What a registration is asked, and what it answers. Everything here is in work coordinates."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..pose.fit import Stiffness
from ..pose.holdout import HeldOut
from ..pose.warp import Warp

Verdict = Literal["registered", "ambiguous", "failed"]


@dataclass(frozen=True, eq=False)
class Search:
    """Where to look for the pose, and what the user has fixed."""

    reach: float  # the largest shift, which may be infinite
    limit: str = "max_shift"  # that limit in the user's words and units, for reasons
    any_pose: bool = False
    ties: Floats | None = None  # (k, 2, 2): a point of the data, then its place on the map
    resolution: float = 0.0  # the finest detail of the data: 1 for an image
    noise: float | None = None  # of a segment's end, across the line
    stiffness: Stiffness | None = None  # with its length, too, in the map's units
    ground: Floats = field(default_factory=lambda: np.eye(2))  # from a step in the map to the limit's unit

    @property
    def turns(self) -> bool:
        """Whether the data's frame may differ from the map's by more than a shift."""
        return self.any_pose or self.ties is not None

    def stiffness_under(self, warp: Warp) -> Stiffness | None:
        """The stiffness that the user has fixed, if any, for data of the scale that `warp` has found."""
        return self.stiffness and replace(self.stiffness, length=self.stiffness.length / warp.scale)

    def allows(self, shift: Floats) -> Mask:
        """Whether shifts of shape (..., 2) are within the limit, which is a circle on the ground."""
        finest = np.linalg.svd(self.ground, compute_uv=False).min()
        return np.linalg.norm(shift @ self.ground.T, axis=-1) <= self.reach * finest


@dataclass(frozen=True, eq=False)
class Coverage:
    """The square blocks of the map in which the registration holds; `mask[row, column]` from `origin`."""

    origin: Floats
    side: float
    mask: Mask
    share: float = 1.0  # of the ground that both inputs show

    def blocks(self, xy: Floats) -> tuple[Ints, Ints]:
        """The row and column of the block nearest to each of (n, 2) points."""
        rows, columns = self.mask.shape
        column = np.clip((xy[:, 0] - self.origin[0]) / self.side, 0, columns - 1).astype(np.intp)
        return np.clip((xy[:, 1] - self.origin[1]) / self.side, 0, rows - 1).astype(np.intp), column

    def totals(self, xy: Floats, values: Floats | None = None) -> Floats:
        """The sum of `values` over the points in each block, or else their number."""
        block = np.ravel_multi_index(self.blocks(xy), self.mask.shape)
        return np.bincount(block, values, self.mask.size).reshape(self.mask.shape).astype(float)

    def contains(self, xy: Floats) -> Mask:
        return self.mask[self.blocks(xy)]


@dataclass(frozen=True, eq=False)
class RivalPose:
    """Another way to lay the data on the map, and its evidence in nats."""

    warp: Warp
    evidence: float


@dataclass(frozen=True, eq=False)
class Registration:
    """A verdict on how the data lies on the map. Unless it is "registered", `warp` is only a best guess.

    `evidence` is the held-out log likelihood ratio against chance, in nats, less the cost of the search.
    `noise` is the standard deviation across a line of the ends of matched segments.
    """

    verdict: Verdict
    reason: str
    warp: Warp | None = None
    evidence: float = 0.0
    rivals: tuple[RivalPose, ...] = ()
    stiffness: Stiffness = field(default_factory=Stiffness)
    noise: float = np.nan
    coverage: Coverage | None = None
    held_out: HeldOut | None = None
