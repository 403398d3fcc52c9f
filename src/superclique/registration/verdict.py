"""The one rule that says whether a pose is a registration, wherever it was proposed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..pose.warp import Warp
from .types import PoseEvidence, Search, Unregistered

# Judgements. `benchmarks/unrelated.py` measures how near to the first one data of another place comes.
ENOUGH = 10.0  # nats of held-out evidence, beyond all costs
ENOUGH_CROSSWISE = 6.0  # nats from the lines that run across the main direction
RIVAL_SHARE = 0.7  # of the best pose's evidence


@dataclass(frozen=True, eq=False)
class PoseMetric:
    """How poses are compared: at (n, 2) `places` of the data, and with three lengths on the map.

    Poses nearer than `distinct` are one pose. A shift may pass the limit by `slack`. A pose that is open in
    one direction is shown by copies of it that have moved by `slide`.
    """

    places: Floats
    distinct: float
    slack: float
    slide: float

    def distance(self, one: Warp, other: Warp) -> float:
        """How far apart two warps put a typical point of the data."""
        return float(np.median(np.hypot(*(one(self.places) - other(self.places)).T)))

    def within_limit(self, pose: PoseEvidence, search: Search) -> bool:
        """Whether the median shift is within the user's limit. A part that the lines leave open is free."""
        if search.turns or np.isinf(search.reach):
            return True
        shift = np.median(pose.warp.smooth(self.places) - self.places, axis=0)
        if pose.crosswise < ENOUGH_CROSSWISE:
            shift -= (shift @ pose.along) * pose.along
        size = np.hypot(*shift)
        return bool(size <= self.slack or search.allows(shift * (1 - self.slack / size)))


def convinces(pose: PoseEvidence) -> bool:
    """Whether a pose beats chance in both directions. It may still have rivals."""
    return pose.evidence >= ENOUGH and pose.crosswise >= ENOUGH_CROSSWISE


def nothing_found(search: Search, *guesses: PoseEvidence) -> Unregistered:
    """The failure of a search in which no pose beat chance."""
    if search.any_pose or np.isinf(search.reach):
        what = "pose"
    else:
        what = "shift near the tie points" if len(search.ties) else f"shift within {search.limit}"
    return Unregistered("failed", f"no {what} lays the data on the map better than chance would", guesses)


def objection(
    best: PoseEvidence, rivals: Callable[[], Iterable[PoseEvidence]], metric: PoseMetric, search: Search
) -> Unregistered | None:
    """Why `best` is no registration, if it is none. `rivals` is called only if it beats chance."""
    if best.evidence < ENOUGH:
        return nothing_found(search, best)
    if not metric.within_limit(best, search):
        return Unregistered("failed", f"the lines agree at a shift beyond {search.limit}", (best,))
    if found := tuple(rivals()):
        reason = "the map repeats itself, and other poses fit about as well"
        return Unregistered("ambiguous", reason, (best, *found))
    if best.crosswise < ENOUGH_CROSSWISE:
        slides = (Warp.shift(way * metric.slide * best.along).matrix for way in (-1, 1))
        reason = (
            f"the lines that agree all run one way, so the shift along them is open, even past {search.limit}"
        )
        return Unregistered(
            "ambiguous", reason, (best, *(replace(best, warp=best.warp.then(m)) for m in slides))
        )
    return None


def near_equals(poses: list[PoseEvidence], metric: PoseMetric, search: Search) -> list[PoseEvidence]:
    """The distinct poses within the limit that have nearly as much evidence as the first."""
    kept = poses[:1]
    for pose in poses[1:]:
        strong = pose.nats > min(RIVAL_SHARE * kept[0].nats, kept[0].nats - ENOUGH)
        apart = strong and all(metric.distance(pose.warp, k.warp) > metric.distinct for k in kept)
        if apart and metric.within_limit(pose, search):
            kept.append(pose)
    return kept[1:]
