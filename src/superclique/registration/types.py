"""What a registration is asked, and what it answers. Everything here is in work coordinates."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from ..arrays import Floats, Mask
from ..pose.blocks import Blocks
from ..pose.displacements import Relief
from ..pose.fit import Stiffness
from ..pose.holdout import HeldOut
from ..pose.warp import Warp
from ..segments.geometry import within

Verdict = Literal["registered", "ambiguous", "failed"]


@dataclass(frozen=True, eq=False)
class Search:
    """Where to look for the pose, and what the user has fixed."""

    reach: float  # the largest shift, which may be infinite
    limit: str = "max_shift"  # that limit in the user's words and units, for reasons
    any_pose: bool = False
    ties: Floats = field(
        default_factory=lambda: np.empty((0, 2, 2))
    )  # (k, 2, 2): a point of the data, then its place on the map
    resolution: float = 0.0  # the finest detail of the data: 1 for an image
    noise: float = 0.0  # of a segment's end, across the line; 0 to learn it
    stiffness: Stiffness | None = None  # with its length, too, in the map's units
    reliefs: tuple[Relief, ...] = ()  # the warp's displacements: heights whose vector is yet to be found
    ground: Floats = field(default_factory=lambda: np.eye(2))  # from a step in the map to the limit's unit

    @property
    def turns(self) -> bool:
        """Whether the data's frame may differ from the map's by more than a shift."""
        return self.any_pose or len(self.ties) > 0

    def stiffness_under(self, warp: Warp) -> Stiffness | None:
        """The stiffness that the user has fixed, if any, for data of the scale that `warp` has found."""
        return self.stiffness and replace(self.stiffness, length=self.stiffness.length / warp.scale)

    def allows(self, shift: Floats) -> Mask:
        """Whether shifts of shape (..., 2) are within the limit, which is a circle on the ground."""
        finest = np.linalg.svd(self.ground, compute_uv=False).min()
        return np.linalg.norm(shift @ self.ground.T, axis=-1) <= self.reach * finest


@dataclass(frozen=True, eq=False)
class CoveredRegion:
    """Square `blocks` of the map, and in an array of their shape whether a warp `holds` in each."""

    blocks: Blocks
    holds: Mask
    share: float  # that holds, of the ground that both inputs show

    def contains(self, xy: Floats) -> Mask:
        """Whether the warp holds at (n, 2) points of the map. Outer blocks vouch for one more beyond them."""
        (low, high), side = self.blocks.bounds, self.blocks.side
        return self.holds.flat[self.blocks.number(xy)] & within(xy, low - side, high + side)


@dataclass(frozen=True, eq=False)
class Coverage(CoveredRegion):
    """Where a registration holds, and its root mean square `error` in each block, in the map's work units.

    The error is infinite where it does not hold.
    """

    error: Floats


@dataclass(frozen=True, eq=False)
class PoseEvidence:
    """A way to lay the data on the map, and by how many nats held-out lines favour it over chance.

    `cost` is the evidence that a wrong pose could have reached in the same search. `crosswise` is the part
    of `nats` from lines that cross the main direction, which is the unit vector `along` on the map.
    """

    warp: Warp
    nats: float
    cost: float
    crosswise: float
    along: Floats

    @property
    def evidence(self) -> float:
        return self.nats - self.cost


@dataclass(frozen=True, eq=False)
class Registered:
    """A scene that lies on the map in one way only. `accuracy` is that of `warp`, where `coverage` holds.

    `evidence` is the log likelihood ratio against chance, in nats, less the cost of the search.
    `noise` is the standard deviation across a line of its ends about the map, in the map's work units.
    """

    warp: Warp
    stiffness: Stiffness
    coverage: Coverage
    accuracy: HeldOut
    evidence: float
    noise: float

    verdict: ClassVar[Verdict] = "registered"

    @property
    def reason(self) -> str:
        return f"the map's lines agree with the data by {self.evidence:,.0f} nats more than chance"


@dataclass(frozen=True, eq=False)
class Unregistered:
    """A scene that did not register. `guesses` holds the best pose, if any was found, and then its rivals."""

    verdict: Literal["ambiguous", "failed"]
    reason: str
    guesses: tuple[PoseEvidence, ...] = ()

    @property
    def evidence(self) -> float:
        return max(self.guesses[0].evidence, 0.0) if self.guesses else 0.0

    @property
    def rivals(self) -> tuple[PoseEvidence, ...]:
        return self.guesses[1:]


Registration = Registered | Unregistered
