"""Matching by position: starts of rising cost, until one leaves no doubt."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np
from scipy.spatial.distance import cdist

from ..job import GraphJob
from ..solution import Solution
from .annealing import annealed
from .drift import Drift, drift_from, from_pairs
from .figures import from_figures, repeats
from .patches import PatchMatch
from .planar import planar_matches
from .sampling import can_overlay, can_sample
from .scene import GraphScene
from .starts import FINEST, as_they_lie, by_likeness, overlie, shaken

# These were chosen on Chui and Rangarajan's character, the CMU House, tiles of roads and random points.
# Graphs are tried as they lie if a sample of their nodes gives this many nats for it.
_OVERLYING = 6.0
# They share a frame if a fitted motion shrinks the noise by less than this factor.
_AS_CLOSE = 3.0
# A drift is sharp with this many nats for each pair, and this many in all.
_SHARP, _DECISIVE = 3.0, 40.0
# A match has no holes if this share of every node's nearest have a sure partner.
_FILLED, _NEAREST = 0.25, 11
# Above this many nodes a drift's modes are too few to improve a sharp match, and doubtful starts get one try.
# Above that many they get none, since each takes dozens of passes over all nodes.
_MANY, _TOO_MANY = 2000, 30_000
# The most starts of each kind.
_ANNEALED, _FIGURES, _SHAKES = 3, 5, 4
# Every pose is tried if a repeat has this share of a sharp match's evidence, as any shift of a lattice has.
_REPEAT = 0.1

_evidence = attrgetter("evidence")


@dataclass
class _Contest:
    """The `matches` and `drifts` so far, whether any is `sharp`, and whether the best is `whole` too."""

    job: GraphJob
    scene: GraphScene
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
        # Where attributes led patches into a small graph's holes in vain, no drift or overlay has filled
        # them.
        sizes, led = self.scene.scores.sizes, not self.scene.scores.attributes.leaves_ties
        searched = led and self.scene.dimensions == 2 and can_sample(sizes) and not can_overlay(sizes)
        self.whole = self.sharp and (searched or _is_filled(self.scene, self.best))

    def drift(self, starts: Iterable[Drift]) -> None:
        for start in starts:
            self.drifts.append(start.settled(self.job.goes_on))
            match = self.drifts[-1].solution
            self.add(match, match.evidence > max(_SHARP * match.count, _DECISIVE))
            if self.over:
                return

    def in_the_plane(self, mirrored: bool, *patches: PatchMatch) -> None:
        """The local warp's matches, which count if the motion is smooth, and a drift from the best."""
        found = []
        for match, sharp in planar_matches(self.job, self.scene, mirrored, *patches):
            found.append(match)
            if self.job.given.motion == "smooth":
                self.add(match, sharp)
        best = max(found, key=_evidence, default=None)
        if best is None or self.over or (best.evidence < 0 and len(self.scene.small) > _MANY):
            return
        if start := drift_from(self.scene, best):
            self.drift([start])

    def by_figures(self) -> None:
        """In a large plane, a local warp grows from a figure much sooner than a drift does."""
        scene = self.scene
        for start in from_figures(scene, 1 if scene.dimensions == 2 else _FIGURES):
            if scene.dimensions == 2 and len(scene.small) > _MANY:
                small = np.flatnonzero(start.precision)
                patch = PatchMatch(small, scene.tree.query(start.target[small])[1], np.inf)
                self.in_the_plane(bool(start.handed < 0), patch)
            elif not self.over:
                self.drift([start])

    def shake(self) -> None:
        """Outlines slide along themselves and limbs catch, so the best drift is shaken while it helps."""
        for way in (0, 1, -1) if self.scene.dimensions == 2 else (0,):
            for _ in range(_SHAKES):
                best = max(self.drifts, key=_evidence)
                if self.over or best.evidence < 0:
                    return
                self.drift([shaken(best, way)])
                if self.drifts[-1].evidence < best.evidence + 1:
                    break

    def seek_symmetries(self) -> None:
        """A sharp match ends the search before it meets a rival, which lattices and symmetric shapes have."""
        scores, best = self.scene.scores, self.best
        others = scores.without(*scores.turned(best.data[best.chosen], best.model[best.chosen]))
        for start in repeats(replace(self.scene, scores=others)):
            self.matches.append(start.settled(self.job.goes_on).solution)
            if self.matches[-1].evidence > _REPEAT * best.evidence and len(start.target) <= _TOO_MANY:
                self.matches += [each.settled(self.job.goes_on).solution for each in annealed(self.scene, 2)]

    def search(self) -> None:
        """The starts in any pose."""
        scene, (small, large), planar = self.scene, self.scene.scores.known, self.scene.dimensions == 2
        if planar:
            self.in_the_plane(mirrored=False)
        if len(small) > scene.dimensions and not self.over:
            self.drift([from_pairs(scene, small, large, np.ones(len(small)))])
        if not (self.over or (planar and self.sharp)):
            self.by_figures()
        if scene.told and len(scene.small) <= _TOO_MANY and not (self.sharp or self.over):
            self.drift([by_likeness(scene)])
        if planar and scene.given.mirror and not (self.sharp or self.over):
            self.in_the_plane(mirrored=True)
        if len(scene.small) <= _TOO_MANY and not self.over:
            self.drift(annealed(scene, _ANNEALED if len(scene.small) <= _MANY else 1))
        if self.drifts and len(scene.small) <= _MANY:
            self.shake()


def by_position(job: GraphJob, scene: GraphScene) -> tuple[list[Solution], bool]:
    """The match from each start, and whether any is sharp."""
    contest, (evidence, noise) = _Contest(job, scene), overlie(scene)
    if evidence > _OVERLYING or job.given.motion == "none":
        contest.drift([as_they_lie(scene, noise)])
    # Graphs that overlie as closely as any motion brings them share a frame, which settles their symmetries.
    shared = contest.whole and noise < _AS_CLOSE * max(contest.drifts[0].noise, FINEST * scene.spacing)
    if job.given.motion != "none" and not shared:
        if not contest.over:
            contest.search()
        if contest.whole and scene.scores.attributes.leaves_ties and not scene.scores.rules.restricts:
            contest.seek_symmetries()
    return contest.matches or [contest.best], contest.sharp


def _is_filled(scene: GraphScene, match: Solution) -> bool:
    sure = np.zeros(len(scene.small), bool)
    sure[scene.scores.turned(match.data, match.model)[0][match.probability > 0.5]] = True
    if sure.mean() < 0.5 or len(sure) > _MANY:
        return bool(sure.mean() >= 0.5)
    # Each node without a sure partner, and its nearest.
    near = np.argsort(cdist(scene.small[~sure], scene.small))[:, :_NEAREST]
    return bool(np.sum(sure[near].mean(axis=-1) < _FILLED) <= len(sure) // 100)
