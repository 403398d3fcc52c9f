"""Graphs that are exact copies of each other, or of a part."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...engine.verdict import Verdict, by_odds
from ..job import GraphJob
from ..scores import Scores
from ..solution import Solution
from .edges import Networks
from .embedding import copies
from .symmetry import isomorphism, orbit_sizes

# Budgets, which keep a vain search under a second.
# One graph is sought inside the other if their table has no more pairs than this. Up to that many nodes, the
# copy may lack some of the other's edges.
_MOST_PAIRS, _MOST_NODES = 50_000_000, 100
# Steps of the search, of about 20 ns each: for a true copy, and for one that lacks edges.
_STEPS, _STEPS_IF_THINNED = 20_000_000, 500_000


def as_copy(job: GraphJob, networks: Networks, scores: Scores) -> tuple[Solution, Verdict] | None:
    """The match if the small graph is the large one, or a part of it, but for its labels."""
    if scores.rules.own or not len(networks.small.neighbour):
        return None
    n_small, n_large = scores.sizes
    small = n_small <= _MOST_NODES
    for induced, steps in ((True, _STEPS), (False, _STEPS_IF_THINNED)):
        # Colour refinement is the quicker for two large graphs of one size.
        sought = small or (induced and n_small < n_large)
        if sought and n_small * n_large <= _MOST_PAIRS and _may_fit(networks, induced):
            allowed = _equal_nodes(job, scores)
            if allowed.any(axis=1).all() and len(found := copies(networks, allowed, induced, steps)):
                return _among_copies(networks, scores, found, induced)
    if scores.attributes.leaves_ties and not scores.rules.restricts:
        attributes = np.nan_to_num(np.concatenate(_attributes(job, scores)), nan=np.inf)
        if same := isomorphism((networks.small, networks.large), attributes, job.goes_on):
            labels, probability = same
            solution = Solution.of(
                scores, np.arange(n_small), labels, probability, labels, evidence_of(networks, scores, labels)
            )
            return solution, Verdict("matched", "The graphs are exact copies.", 1.0)
    return None


def within_symmetries(job: GraphJob, networks: Networks, scores: Scores, match: Solution) -> Solution:
    """No pair is surer than one over the number of nodes that a symmetry of either graph exchanges with it.

    A chain stays in the pose where it starts, and the search for a rival may miss the others.
    """
    if not scores.attributes.leaves_ties or scores.rules.restricts or scores.rules.own or scores.placed:
        return match
    sides = (networks.small, networks.large), _attributes(job, scores), scores.turned(match.data, match.model)
    for arcs, attributes, nodes in zip(*sides, strict=True):
        most = 1 / orbit_sizes(arcs, np.nan_to_num(attributes, nan=np.inf))[nodes]
        match = replace(match, probability=np.minimum(match.probability, most))
    return match


def _may_fit(networks: Networks, induced: bool) -> bool:
    """Whether the degrees allow it, and an induced copy would be another thing than one that is not."""
    small, large = (np.sort(np.diff(arcs.start)) for arcs in (networks.small, networks.large))
    if len(small) == len(large) and induced != (small.sum() == large.sum()):
        return False
    return bool((small <= large[-len(small) :]).all())


def _attributes(job: GraphJob, scores: Scores) -> list[Floats]:
    sides = (job.data, job.model) if scores.data_is_small else (job.model, job.data)
    return [
        np.hstack([side.columns.numbers, np.where(side.columns.codes < 0, np.nan, side.columns.codes)])
        for side in sides
    ]


def _equal_nodes(job: GraphJob, scores: Scores) -> Mask:
    """(small, large): the pairs that are allowed, and whose attributes are equal as far as both have them."""
    equal = np.ones(scores.sizes, bool)
    if scores.attributes.informative:
        small, large = _attributes(job, scores)
        for first, second in zip(small.T, large.T, strict=True):
            if not equal.any(axis=1).all():
                break
            equal &= (first[:, None] == second) | np.isnan(first[:, None]) | np.isnan(second)
    if scores.rules.restricts:
        pairs = np.nonzero(equal)
        equal[pairs] = np.isfinite(scores.rules(*scores.turned(*pairs)))
    return equal


def evidence_of(networks: Networks, scores: Scores, labels: Ints, fitted: bool = True) -> float:
    """A labelling's log posterior against "no node has a partner"."""
    nodes = np.flatnonzero(labels >= 0)
    unary = float(scores(nodes, labels[nodes]).sum()) - scores.known_credit
    return networks.score(labels, fitted) + unary + scores.log_prior_of(len(nodes))


def _among_copies(networks: Networks, scores: Scores, found: Ints, induced: bool) -> tuple[Solution, Verdict]:
    """Every copy is as likely as any other. The one that shares most with the others is given."""
    n_small, n_large = scores.sizes
    keys, pair, counts = np.unique(
        np.arange(n_small) * n_large + found, return_inverse=True, return_counts=True
    )
    # Of equals, the one nearest to the nodes' own order makes a graph its own copy.
    labels = found[(counts[pair].sum(axis=1) + np.mean(found == np.arange(n_small), axis=1) / 2).argmax()]
    evidence = evidence_of(networks, scores, labels, fitted=induced)
    solution = Solution.of(scores, *np.divmod(keys, n_large), counts / len(found), labels, evidence)
    if induced:
        return solution, Verdict(
            "matched", "One graph is an exact copy of the other, or of a part of it.", 1.0
        )
    # A sparse graph fits into a dense one by accident.
    verdict = by_odds(evidence + np.log(len(found)))
    return solution, replace(verdict, reason=f"Every edge of one graph is in the other. {verdict.reason}")
