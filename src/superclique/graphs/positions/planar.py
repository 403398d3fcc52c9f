"""Matches in the plane under a warp that is local, so that it may bend freely and come in pieces."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ...arrays import Floats, Ints
from ...engine.problem import Relaxed
from ..job import GraphJob
from ..solution import Solution
from .drift import MIRRORED
from .layout import Layout
from .patches import PatchMatch
from .placed import PlacedUnary, Placement, hold, no_anchors
from .sampling import can_overlay, can_sample
from .scene import GraphScene
from .search import DECISIVE, PatchSearch, scattered

# These were chosen on cluttered random points, the CMU House and contours of cars.
# In a small graph, a few patches with this many nats, or that many for each node, are followed up. A good
# match waits for a better one only until so many patches have been sought.
_PROMISING, _PROMISING_EACH, _TRIES, _PATIENCE = 10.0, 0.7, 3, 6
# This many nats for each pair leave no doubt of the labels, if there are enough pairs. Fewer are enough if
# they take every node, and have that many nats with the warp paid for.
_SHARP, _ENOUGH_PAIRS, _COMPLETE = 3.8, 15, 15.0
# Attributes can make a match seem sharp under a noise of this many spacings, at which partners lie beyond the
# few that are offered.
_BLURRED = 0.25
# Pairs are predicted from those before them in batches, each this share of all so far. None loses more than
# that many nats.
_BATCH, _WORST = 0.3, -3.0

_evidence = attrgetter("evidence")


def planar_matches(
    job: GraphJob, scene: GraphScene, mirrored: bool, *given: PatchMatch
) -> Iterator[tuple[Solution, bool]]:
    """Matches with rising effort, and whether each is sharp. A mirror image gets only the cheaper ones.

    Patches are sought unless some are `given`.
    """
    small, large = (job.data.xy, job.model.xy) if scene.scores.data_is_small else (job.model.xy, job.data.xy)
    assert small is not None and large is not None
    layout = Layout.of(small * [-1 if mirrored else 1, 1], large)
    search = PatchSearch(layout, scene.scores, job.given.noise, job.given.bend, job.goes_on)
    scores, few, patches = scene.scores, can_sample(scene.scores.sizes), []
    promising = min(_PROMISING, _PROMISING_EACH * len(small)) if few else DECISIVE
    tries: list[Relaxed] = []

    def in_common_terms(relaxed: Relaxed) -> Solution:
        return against_common_clutter(_solution(relaxed, _prequential(relaxed, search)))

    def against_common_clutter(match: Solution) -> Solution:
        """Against the same density of clutter as a drift's evidence."""
        to_frame = 2 * np.log(scene.frames[1].radius / layout.large.spacing) - np.log(len(large))
        denser = (layout.log_density + to_frame - scene.log_density)[
            scores.turned(match.data, match.model)[1]
        ]
        return replace(
            match, evidence=match.evidence + float(match.probability @ denser) - MIRRORED * mirrored
        )

    for found in given or search.patches():
        patches.append(found)
        if len(tries) < _TRIES and found.evidence > promising:
            # Arcs that are made from positions only repeat them, and given edges count later.
            tries.append(job.relax(PlacedUnary(), search.placement(found), weight=0.0))
        if not tries:
            continue
        best = max(tries, key=lambda relaxed: relaxed.objective)
        objective, pairs = best.objective - scores.known_credit / 2, np.count_nonzero(best.chosen >= 0)
        confirmed = sum(np.array_equal(each.labels, best.labels) for each in tries) > 1
        # Where the graphs cannot simply lie on each other, chains would start only from these same patches.
        last = (confirmed or len(tries) == _TRIES or len(patches) >= _PATIENCE) and not can_overlay(
            scores.sizes
        )
        enough = objective > _SHARP * _ENOUGH_PAIRS
        if (last or objective > _SHARP * pairs) and (enough or pairs == len(small)):
            blurred = scene.told and best.motion.process.noise > _BLURRED
            # The objective is flattered by a few dozen nats, which would decide a small shape's symmetries.
            roughly = enough and not blurred and not (few and scores.attributes.leaves_ties)
            match = _solution(best, objective) if roughly else in_common_terms(best)
            if enough or match.evidence > _COMPLETE:
                yield match, not blurred
                return
        if not few:
            break
    for relaxed in tries:
        yield in_common_terms(relaxed), False
    if few and patches and not mirrored:
        yield against_common_clutter(search.sampler(max(patches, key=_evidence)).explore(patches)), False
    elif patches and not tries:
        yield _of_patch(max(patches, key=_evidence), scene), False


def _solution(relaxed: Relaxed, evidence: float) -> Solution:
    solution, placement = Solution.of_engine(relaxed, evidence), relaxed.motion
    pieces, taken = np.full(len(relaxed.chosen), -1), relaxed.chosen >= 0
    pieces[taken] = placement.offers.piece[relaxed.chosen[taken]]
    return replace(solution, pieces=pieces)


def _of_patch(found: PatchMatch, scene: GraphScene) -> Solution:
    """Too weak to be believed, but a drift may grow from it."""
    labels = np.full(len(scene.small), -1)
    labels[found.small] = found.large
    return Solution.of(
        scene.scores, found.small, found.large, np.full(len(found.small), 0.9), labels, -np.inf
    )


def _prequential(relaxed: Relaxed, search: PatchSearch) -> float:
    """The log Bayes factor of the pairs, each predicted only from earlier ones.

    The engine's objective predicts each from all the others, and so never pays for the warp.
    """
    placement: Placement = relaxed.motion
    offers, scores, taken = placement.offers, placement.scores, relaxed.chosen[relaxed.chosen >= 0]
    taken = np.array(scattered(taken[offers.piece[taken] >= 0]), np.int64)
    taken = taken[~scores.rules.are_known(*scores.turned(offers.small[taken], offers.large[taken]))]
    growing, total, done = replace(placement, anchors=no_anchors(scores.sizes[0])), 0.0, 0
    while done < len(taken):
        batch = taken[done : done + max(int(_BATCH * done), 3)]
        small, large = offers.small[batch], offers.large[batch]
        total += _scores_of(growing, small, large).sum()
        hold(growing.anchors, search.layout, small, large, 1.0, offers.piece[batch])
        done += len(batch)
    doubt = Solution.of_engine(relaxed, 0.0).entropy
    return float(total + doubt + scores.log_prior_of(len(taken) + len(scores.rules.known)))


def _scores_of(placement: Placement, small: Ints, large: Ints) -> Floats:
    """Where the warp cannot yet tell, only the attributes count."""
    offers, size = placement.offers_to(small, placement.layout.large.everything), placement.scores.sizes[0]
    partner, best = np.full(size, -1), np.zeros(size)
    partner[small], best[small] = (
        large,
        placement.scores(small, large) + _WORST * placement.anchors.held.any(),
    )
    own = partner[offers.small] == offers.large
    np.maximum.at(best, offers.small[own], offers.score[own])
    return best[small]
