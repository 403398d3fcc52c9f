"""Matches without a warp, each judged against chance: of given edges, of regrouped graphs, of attributes."""

from dataclasses import replace

import numpy as np

from ...engine.grouping import EdgeGrouping, Grouping, Supercliques
from ...engine.problem import Relaxed
from ...engine.verdict import Verdict, by_evidence, by_odds, by_rival
from ..job import GraphJob
from ..scores import Scores
from ..solution import Solution
from .edges import Networks
from .exact import as_copy, evidence_of, within_symmetries
from .posterior import Posterior, melted, pooled
from .relational import RelationalUnary, Spread, relaxed_along
from .search import PINNED, NetworkSearch

# Up to this many pairs of nodes, a chain needs no start: measured on random graphs.
_MELTED = 200
# These were chosen on thinned networks, connectomes and unrelated random graphs.
# A run counts for e times less if its evidence falls short by this share of the fit, down to that weight.
_SHORTFALL, _LEAST_WEIGHT = 0.05, 0.05
# With this share of its edges kept, a rival is nearly a copy too.
_ALIKE = 0.9
# A trust that a longer search for a rival would not change.
_SETTLED = 0.999
# With this share of its labels pinned, a match needs no rival, and only that share of the longest chain. In
# unrelated random, scale-free, geometric, clustered and bipartite graphs, the share stayed under 0.1.
_PINNED_SHARE, _LIGHT = 0.3, 0.2


def by_relations(job: GraphJob, scores: Scores) -> tuple[Solution, Verdict]:
    networks = networks_of(job, scores)
    if not (len(networks.small.neighbour) and len(networks.large.neighbour)):
        return by_attributes(job, scores)
    settings = job.settings
    whole = (settings.method, settings.weight, settings.error) == ("integrated", None, None)
    if not (whole and isinstance(job.groupings[0], EdgeGrouping)):
        return _regrouped(job, networks, scores)
    return as_copy(job, networks, scores) or _searched(job, networks, scores)


def by_attributes(job: GraphJob, scores: Scores) -> tuple[Solution, Verdict]:
    method = "nearest" if job.settings.method == "nearest" else "unary"
    solution = _solution(
        job.relax(RelationalUnary(), Spread.first(scores, None, job.planar), method=method), scores
    )
    return solution, by_evidence(solution.evidence)


def networks_of(job: GraphJob, scores: Scores) -> Networks:
    data, model = map(_all_arcs, job.groupings, (len(job.data), len(job.model)))
    return Networks(*((data, model) if scores.data_is_small else (model, data)), job.groupings[0].features)


def _all_arcs(grouping: Grouping, size: int) -> Supercliques:
    if isinstance(grouping, EdgeGrouping):
        return grouping.arcs
    return grouping.supercliques(np.arange(size), np.ones(size, bool))


def _solution(relaxed: Relaxed, scores: Scores) -> Solution:
    return Solution.of_engine(relaxed, relaxed.objective - scores.known_credit)


def _regrouped(job: GraphJob, networks: Networks, scores: Scores) -> tuple[Solution, Verdict]:
    """The engine alone. Regrouping makes any labels look better, and the rival's too."""
    solution = _solution(relaxed_along(job, networks, scores), scores)
    if not solution.count or by_evidence(solution.evidence).word == "failed" or not job.goes_on():
        return solution, by_evidence(solution.evidence)
    nodes = np.flatnonzero(solution.labels >= 0)
    others = scores.without(*scores.turned(nodes, solution.labels[nodes]))
    rival = _solution(relaxed_along(job, networks, others), scores)
    lead = solution.evidence - rival.evidence - _handicap(scores, solution.count)
    fit = solution.evidence - scores.log_prior_of(solution.count)
    return solution, by_rival(solution.evidence, lead, fit, alike=False)


def _handicap(scores: Scores, pairs: int) -> float:
    """A rival must do without each node's most alike partner, which by chance alone leads by about a nat."""
    return float(pairs - len(scores.rules.known)) if len(scores.attributes.unit) or scores.rules.own else 0.0


def _searched(job: GraphJob, networks: Networks, scores: Scores) -> tuple[Solution, Verdict]:
    if scores.sizes[0] * scores.sizes[1] <= _MELTED:
        best = melted(networks, scores)
        evidence = evidence_of(networks, scores, best.labels, fitted=False)
        solution = Solution.of(
            scores, best.pairs.data, best.pairs.model, best.presence, best.labels, evidence
        )
        return solution, by_odds(evidence - _handicap(scores, solution.count))
    search = NetworkSearch(job, networks, scores)
    search.start()
    search.regrow()
    verdict, runs = _judged(search), sorted(search.runs, key=lambda run: -run.evidence)
    weights = np.exp([(run.evidence - runs[0].evidence) / (_SHORTFALL * max(runs[0].fit, 1)) for run in runs])
    weights = weights[: 1 if verdict.word == "failed" else np.count_nonzero(weights > _LEAST_WEIGHT)]
    effort = (
        0.0
        if verdict.word == "failed" or not job.goes_on()
        else _LIGHT
        if search.pinned(_PINNED_SHARE)
        else 1.0
    )
    solution = pooled(runs[: len(weights)], weights / weights.sum(), effort).solution
    return replace(within_symmetries(job, networks, scores, solution), history=search.history), verdict


def _judged(search: NetworkSearch) -> Verdict:
    best = search.best
    # Nodes that cannot be told apart cost evidence one by one, but not as a whole.
    worth = 1 / best.design_effect
    evidence = best.evidence - (1 - worth) * best.fit + best.solution.entropy
    if np.mean(best.unlike_a_mesh > PINNED) >= _PINNED_SHARE or by_evidence(evidence).word == "failed":
        return by_evidence(evidence)
    nodes = np.flatnonzero(best.labels >= 0)
    rival = NetworkSearch(search.job, search.networks, search.scores.without(nodes, best.labels[nodes]))

    def against(own: Posterior) -> Verdict:
        lead = own.evidence - rival.best.evidence - _handicap(search.scores, len(nodes))
        return by_rival(evidence, worth * lead, worth * best.fit, rival.best.agreement > _ALIKE)

    # Both get the same effort: their first start, and if that leaves doubt, the whole search.
    if search.job.goes_on():
        rival.start(most=1)
        if (verdict := against(search.runs[0])).trust > _SETTLED:
            return verdict
        rival.start()
        rival.regrow()
    if not search.job.goes_on():
        return Verdict("ambiguous", "The time ran out before the match could be tested against chance.", 0.5)
    return against(best)
