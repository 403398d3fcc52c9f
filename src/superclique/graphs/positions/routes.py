"""Matching by position: starts of rising cost, until one leaves no doubt. The best evidence chooses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np
from scipy.spatial.distance import cdist

from ...engine.verdict import Verdict, by_contest
from ..job import Job
from ..solution import Solution
from .annealing import annealed
from .drift import Drift, drift_from, from_pairs
from .figures import from_figures
from .planar import planar_matches
from .scene import Scene
from .starts import as_they_lie, overlie, shaken

# Graphs are tried as they lie if a sample of their nodes gives this many nats for it.
_OVERLYING = 6.0
# A drift is sharp with this many nats for each pair, and this many in all.
_SHARP, _DECISIVE = 3.0, 40.0
# A match has no holes if this share of every node's nearest have a sure partner.
_FILLED, _NEAREST = 0.25, 11
# Above this many nodes a drift's modes are too few to improve a sharp match, and doubtful starts get one try.
# Above that many they get none, since each takes dozens of passes over all nodes.
_MANY, _TOO_MANY = 2000, 30_000
_ANNEALED, _FIGURES, _MOST_TURNS = 3, 5, 4
# Two matches are rivals if they share less than this of their pairs.
_SHARED = 0.3

_evidence = attrgetter("evidence")


@dataclass
class _Contest:
    """The `matches` and `drifts` so far, whether any is `sharp`, and whether the best is `whole` too."""

    job: Job
    scene: Scene
    matches: list[Solution] = field(default_factory=list)
    drifts: list[Drift] = field(default_factory=list)
    sharp: bool = False
    whole: bool = False

    @property
    def best(self) -> Solution:
        if not self.matches:
            return replace(Solution.empty(len(self.job.data), len(self.job.model)), evidence=-np.inf)
        return max(self.matches, key=_evidence)

    @property
    def over(self) -> bool:
        return self.whole or (bool(self.matches) and not self.job.goes_on())

    def add(self, match: Solution, sharp: bool) -> None:
        self.matches.append(match)
        self.sharp |= sharp
        self.whole = self.sharp and _is_filled(self.scene, self.best)

    def drift(self, starts: Iterable[Drift]) -> None:
        for start in starts:
            self.drifts.append(start.settled(self.job.goes_on))
            match = self.drifts[-1].solution
            self.add(match, match.evidence > max(_SHARP * match.count, _DECISIVE))
            if self.over:
                return

    def in_the_plane(self, mirrored: bool) -> None:
        """The local warp's matches, which count if the motion is smooth, and a drift from the best."""
        found = []
        for match, sharp in planar_matches(self.job, self.scene, mirrored):
            found.append(match)
            if self.job.given.motion == "smooth":
                self.add(match, sharp)
        best = max(found, key=_evidence, default=None)
        if best is None or self.over or (best.evidence < 0 and len(self.scene.small) > _MANY):
            return
        if start := drift_from(self.scene, best):
            self.drift([start])

    def shake(self) -> None:
        """Outlines slide along themselves and limbs catch, so the best drift is shaken while it helps."""
        for way in (0, 1, -1) if self.scene.dimensions == 2 else (0,):
            for _ in range(_MOST_TURNS):
                best = max(self.drifts, key=_evidence)
                if self.over or best.evidence < 0:
                    return
                self.drift([shaken(best, way)])
                if self.drifts[-1].evidence < best.evidence + 1:
                    break


def by_position(job: Job, scene: Scene) -> tuple[Solution, Verdict, bool]:
    """The best match, its verdict, and whether it is sharp."""
    contest, (small, large), planar = _Contest(job, scene), scene.scores.known, scene.dimensions == 2
    evidence, noise = overlie(scene)
    if evidence > _OVERLYING or job.given.motion == "none":
        contest.drift([as_they_lie(scene, noise)])
    if job.given.motion != "none":
        if planar and not contest.over:
            contest.in_the_plane(mirrored=False)
        if len(small) > scene.dimensions and not contest.over:
            contest.drift([from_pairs(scene, small, large, np.ones(len(small)))])
        if not (planar or contest.over):
            contest.drift(from_figures(scene, _FIGURES))
        if planar and job.given.mirror and not (contest.sharp or contest.over):
            contest.in_the_plane(mirrored=True)
        if len(scene.small) <= _TOO_MANY and not contest.over:
            contest.drift(annealed(scene, _ANNEALED if len(scene.small) <= _MANY else 1))
        if contest.drifts and len(scene.small) <= _MANY:
            contest.shake()
    best = contest.best
    rivals = [match.evidence for match in contest.matches if _shared(match, best) < _SHARED]
    verdict = by_contest(best.evidence, max(rivals, default=-np.inf), best.count)
    if best.evidence < 0:
        # Among hopeless matches the smallest loses least, but a whole one is the better guess.
        best = max(
            [match for match in contest.matches if 2 * match.count > len(scene.small)] or [best],
            key=_evidence,
        )
    return best, verdict, contest.sharp


def _shared(first: Solution, second: Solution) -> float:
    """The share of the smaller match's pairs that the other has too."""
    same = np.count_nonzero((first.labels == second.labels) & (first.labels >= 0))
    return same / max(min(first.count, second.count), 1)


def _is_filled(scene: Scene, match: Solution) -> bool:
    sure = np.zeros(len(scene.small), bool)
    sure[scene.scores.turned(match.data, match.model)[0][match.probability > 0.5]] = True
    if sure.mean() < 0.5 or len(sure) > _MANY:
        return bool(sure.mean() >= 0.5)
    # Each node without a sure partner, and its nearest.
    near = np.argsort(cdist(scene.small[~sure], scene.small))[:, :_NEAREST]
    return bool(np.sum(sure[near].mean(axis=-1) < _FILLED) <= len(sure) // 100)
