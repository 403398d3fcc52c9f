"""Deletion, reinstatement and relabelling exactly as the grouping paper prints them, for comparison.

The two sides of its rule have different units, so that it hardly ever deletes a node. Labels need not be
distinct, and only the data graph is regrouped.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from .assignment import run_starts
from .grouping import Supercliques
from .problem import Problem, State
from .support import Beliefs, Pairs

# The paper gives no value for Pe.
_ERROR = 0.25


def printed_rounds(problem: Problem, state: State) -> Iterator[State]:
    """Visit every data node in turn, until a round changes nothing."""
    candidates, (n_data, n_model) = state.candidates, state.candidates.shape
    model = problem.model.supercliques(np.arange(n_model), state.kept_model)
    error = problem.settings.error or _ERROR
    # With this "chance", a hit counts 1 - Pe and a miss Pe, as in eq. 1.
    prior = replace(state.prior, error=error, chance=(1 - error) / max(1 - 2 * error, 1e-9), weight=1.0)
    state = replace(state, stage="printed", prior=prior)
    outlier = 1 - state.probability.sum() / max(n_data, 1)
    posterior = matching_probabilities(candidates.data, candidates.score, outlier)
    first, chosen, done = run_starts(candidates.data, n_data), state.chosen.copy(), 0
    kept = chosen >= 0
    while problem.goes_on("relaxing", done):
        before = np.where(kept, chosen, -1)
        for node in np.flatnonzero(chosen >= 0):
            options = np.arange(first[node], first[node + 1])
            ring = problem.data.supercliques(np.array([node]), kept).neighbour
            kept[node] = False
            deletion = outlier * _clique_priors(problem, state, model, ring, (kept, chosen)).sum()  # eq. 2
            kept[node] = True
            insertion = posterior[options] * n_data * n_model  # eq. 3, with P(u, v) = 1 / (|V1| |V2|)
            data = problem.data.supercliques(np.union1d(ring, [node]), kept)
            for row, option in enumerate(options):
                chosen[node] = option
                insertion[row] *= _priors_on(state, data, model, np.append(ring, node), (kept, chosen)).sum()
            chosen[node] = options[insertion.argmax()]  # eq. 4
            kept[node] = insertion.max() >= deletion
        mean_prior = _clique_priors(problem, state, model, np.flatnonzero(kept), (kept, chosen)).sum() / max(
            n_data, 1
        )
        after = np.where(kept, chosen, -1)
        yield replace(state, chosen=after, kept_data=kept.copy(), objective=float(mean_prior))
        done += 1
        if np.array_equal(before, after):
            return


def matching_probabilities(data: Ints, score: Floats, outlier: float) -> Floats:
    """Eq. 5: each data node's likelihoods, scaled to sum to one less the outlier probability."""
    likelihood = np.exp(score - score.max(initial=0.0))
    return (1 - outlier) * likelihood / np.maximum(totals(data, likelihood)[data], 1e-300)


def _clique_priors(
    problem: Problem, state: State, model: Supercliques, nodes: Ints, match: tuple[Mask, Ints]
) -> Floats:
    nodes = np.sort(nodes)
    return _priors_on(state, problem.data.supercliques(nodes, match[0]), model, nodes, match)


def _priors_on(
    state: State, data: Supercliques, model: Supercliques, nodes: Ints, match: tuple[Mask, Ints]
) -> Floats:
    """Eq. 1 for the supercliques of `nodes`. The dummies that pad the smaller side count as errors."""
    kept, chosen = match
    labels = replace(state, chosen=np.where(kept, chosen, -1)).labels
    centre = labels[nodes]
    support = state.prior.support(
        Pairs(nodes, centre, np.zeros(len(nodes))), data, model, Beliefs.hard(labels)
    )
    dummies = np.abs(np.diff(data.start)[nodes] - np.diff(model.start)[centre])
    return (1 - state.prior.error) * state.prior.error**dummies * np.exp(support.log_ratio)
