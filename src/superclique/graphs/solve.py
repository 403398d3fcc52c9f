"""Which evidence decides a match: positions, relations, or both."""

from dataclasses import replace

import numpy as np

from ..engine.grouping import EdgeGrouping
from ..engine.verdict import Verdict
from .job import GraphJob
from .positions.choice import winner
from .positions.contest import by_position
from .positions.drift import drift_from
from .positions.scene import GraphScene
from .positions.strays import with_strays
from .scores import Scores
from .solution import Solution
from .structure.posterior import polished, pooled
from .structure.routes import by_attributes, by_relations, networks_of

# By definition, a match is ambiguous if no more than this share of its pairs are likelier than not.
_FEWEST_LIKELY = 0.15
# The rest were chosen on tiles of roads, geometric random graphs and scrambled point sets.
# Relations are not searched on their own if positions give a sharp match that keeps this share of the edges,
# or, without edges, any match that pairs that share of the small graph.
_KEPT, _EXPLAINED = 0.6, 0.5
# Regrouping flatters the objective of relations, so it must lead a warp's evidence by this many nats.
_FLATTERY = 18.0
# Edges cannot improve a match in which each node of the small graph has a partner that is this probable.
_CERTAIN = 0.995
# A doubtful overlay has fitted its noise to the wrong pairs, and the true ones miss by this many times more.
_BLUR = 2.0

Answer = tuple[Solution, Verdict]


def solve(job: GraphJob, warp: bool) -> Answer:
    """The match, with probabilities that allow for a search that has gone wrong."""
    data, model = job.data, job.model
    if not (len(data) and len(model)):
        return Solution.empty(len(data), len(model)), Verdict("failed", "A graph has no nodes.", 0.0)
    scores = job.first_scores()
    if not warp or data.xy is None or model.xy is None or not _can_place(job, data.xy, model.xy):
        return _discounted(*by_relations(job, scores), scores)
    small, large = (data.xy, model.xy) if scores.data_is_small else (model.xy, data.xy)
    scene = GraphScene.of(small, large, scores, job.given)
    given_edges = isinstance(job.groupings[0], EdgeGrouping) and not (data.bare or model.bare)
    return _discounted(*(_with_edges if given_edges else _without_edges)(job, scene), scores)


def _can_place(job: GraphJob, *places: np.ndarray) -> bool:
    """Two points fit any similarity, and coincident ones have no shape."""
    fewest = 1 if job.given.motion == "none" else 3
    return min(map(len, places)) >= fewest and all(np.ptp(xy, axis=0).any() or len(xy) == 1 for xy in places)


def _without_edges(job: GraphJob, scene: GraphScene) -> Answer:
    """Positions, unless attributes and the neighbourhoods that positions give say much more."""
    scores, (placed, verdict) = scene.scores, winner(by_position(job, scene)[0], scene.scores)
    if verdict.word == "matched":
        placed = with_strays(placed, scores)
    explained = verdict.word == "matched" and placed.count >= _EXPLAINED * scores.sizes[0]
    if explained or not (scores.attributes.informative or scores.rules.own):
        return placed, verdict
    # Neighbourhoods survive any motion, so they are asked only where any is allowed.
    if job.given.motion == "smooth" and (job.planar or job.given.mirror):
        related, judged = by_relations(job, scores)
        ahead = verdict.word == "failed" or related.evidence > placed.evidence + _FLATTERY
        if judged.word == "matched" and ahead:
            return related, judged
    if verdict.word != "failed" or job.given.motion == "none":
        return placed, verdict
    return max((placed, verdict), by_attributes(job, scores), key=lambda answer: answer[0].evidence)


def _with_edges(job: GraphJob, scene: GraphScene) -> Answer:
    """The better of positions and edges gives a start, from which both count together."""
    scores, networks, (matches, sharp) = scene.scores, networks_of(job, scene.scores), by_position(job, scene)

    def with_edge_score(match: Solution) -> Solution:
        return replace(match, evidence=match.evidence + networks.score(match.labels_of_small(scores)))

    placed, verdict = winner(matches, scores)
    best = with_edge_score(placed)
    if verdict.word == "ambiguous":  # the edges may tell the poses of a symmetric shape apart
        best, verdict = winner(list(map(with_edge_score, matches)), scores)
    if not (sharp and networks.overlap(best.labels_of_small(scores)).agreement > _KEPT):
        answers = [(best, verdict), by_relations(job, scores)]
        if not sharp and (rough := drift_from(scene, placed)) and job.goes_on():
            # Where neither is enough alone, a rough overlay may still lead the search of the edges.
            answers.append(by_relations(job, replace(scores, placed=rough.blurred(_BLUR).log_ratio_if_near)))
        best, verdict = max(answers, key=lambda answer: (answer[1].word != "failed", answer[0].evidence))
    settled = verdict.word == "failed" or best.probability[best.chosen].sum() >= _CERTAIN * scores.sizes[0]
    if settled or len(np.unique(best.pieces)) > 2 or not (drift := drift_from(scene, best)):
        return best, verdict
    scores = replace(scores, placed=drift.log_ratio_if_near)
    joint = polished(
        networks, scores, best.beliefs(scores), drift.pairs.data * scores.sizes[1] + drift.pairs.model
    )
    found = pooled([joint], np.ones(1), float(job.goes_on())).solution
    return replace(found, history=best.history, pieces=drift.pieces_of(found)), verdict


def _discounted(solution: Solution, verdict: Verdict, scores: Scores) -> Answer:
    """Known pairs are certain, and every other is only as sure as the search."""
    solution = replace(solution, probability=np.minimum(solution.probability, 1) * verdict.trust)
    found = solution.probability[solution.chosen & ~scores.rules.are_known(solution.data, solution.model)]
    if len(scores.rules.known):
        solution = solution.with_pairs(*scores.rules.pairs(scores.rules.known))
    if verdict.word == "matched" and len(found) and np.mean(found > 0.5) <= _FEWEST_LIKELY:
        reason = f"{verdict.reason} But most nodes have several equally good partners."
        verdict = replace(verdict, word="ambiguous", reason=reason)
    return solution, verdict
