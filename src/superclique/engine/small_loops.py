"""Exact pair probabilities in small groups of candidates that contain a loop.

Belief propagation counts evidence again each time round a loop: of two near-equal ways to pair two nodes with
two others, it believes the better one almost wholly. Such swaps are the commonest doubt in a matching, so
their groups are summed exactly, by a forward and a backward pass over the subsets of their model nodes.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import inlined, kernel

# Budgets: the sum costs 2 ** (model nodes) for each candidate.
_MOST_MODEL_NODES = 7
_MOST_DATA_NODES = 32
# A sum below this has lost its precision to underflow.
_SMALLEST_SUM = 1e-280


@kernel
def correct_small_loops(first: Ints, model: Ints, weight: Floats, n_model: int, probability: Floats) -> None:
    """Overwrite `probability` in each small connected group with a loop.

    Data node i has the candidates `first[i]:first[i + 1]`, and `weight` is the exponential of their scores.
    """
    n_data = len(first) - 1
    group = _groups(first, model, n_model)
    # By group: how many model nodes, data nodes and candidates; and the last data node of a linked list.
    columns, rows, links = np.full(n_model, 0), np.full(n_model, 0), np.full(n_model, 0)
    last, before, bit = np.full(n_model, -1), np.full(n_data, -1), np.full(n_model, 0)
    for j in range(n_model):
        bit[j] = 1 << min(columns[group[j]], _MOST_MODEL_NODES)
        columns[group[j]] += 1
    for i in range(n_data):
        if first[i] < first[i + 1]:
            g = group[model[first[i]]]
            rows[g] += 1
            links[g] += first[i + 1] - first[i]
            before[i], last[g] = last[g], i
    members, table = np.full(_MOST_DATA_NODES, -1), np.zeros((_MOST_DATA_NODES + 3, 1 << _MOST_MODEL_NODES))
    for g in range(n_model):
        if (
            columns[g] <= _MOST_MODEL_NODES
            and 0 < rows[g] <= _MOST_DATA_NODES
            and links[g] >= rows[g] + columns[g]
        ):
            for r in range(rows[g]):
                members[r] = before[members[r - 1]] if r else last[g]
            _sum_group(members[: rows[g]], 1 << columns[g], (first, model, bit, weight), table, probability)


@kernel
def _groups(first: Ints, model: Ints, n_model: int) -> Ints:
    """For each model node, the least one that candidates connect it with."""
    parent = np.full(n_model, 0)
    for j in range(n_model):
        parent[j] = j
    for i in range(len(first) - 1):
        for k in range(first[i] + 1, first[i + 1]):
            a, b = model[k - 1], model[k]
            while parent[a] != parent[b]:  # Rem's union, with splicing
                if parent[a] < parent[b]:
                    a, b = b, a
                above = parent[a]
                parent[a] = parent[b]
                a = above if above != a else b
    for j in range(n_model):
        parent[j] = parent[parent[j]]
    return parent


@kernel
def _sum_group(
    members: Ints, subsets: int, pairs: tuple[Ints, Ints, Ints, Floats], table: Floats, probability: Floats
) -> None:
    """`table[r, s]` is the weight of all ways in which members r and later can choose, when `s` is taken."""
    first, model, bit, weight = pairs
    for s in range(subsets):
        table[len(members), s] = 1.0
    for r in range(len(members) - 1, -1, -1):
        scale = _scale(weight, first[members[r]], first[members[r] + 1])
        for s in range(subsets):
            total = scale * table[r + 1, s]
            for k in range(first[members[r]], first[members[r] + 1]):
                if not s & bit[model[k]]:
                    total += scale * weight[k] * table[r + 1, s | bit[model[k]]]
            table[r, s] = total
    if table[0, 0] < _SMALLEST_SUM:
        return
    # `reached[s]` is the weight of all ways in which the earlier members take `s`, over the whole sum.
    reached, following = table[-1], table[-2]
    for s in range(subsets):
        reached[s] = (s == 0) / table[0, 0]
    for r, i in enumerate(members):
        scale = _scale(weight, first[i], first[i + 1])
        for s in range(subsets):
            following[s] = scale * reached[s]
        for k in range(first[i], first[i + 1]):
            probability[k] = 0.0
            for s in range(subsets):
                if not s & bit[model[k]]:
                    flow = scale * weight[k] * reached[s]
                    following[s | bit[model[k]]] += flow
                    probability[k] += flow * table[r + 1, s | bit[model[k]]]
            probability[k] = min(probability[k], 1.0)
        reached, following = following, reached


@inlined
def _scale(weight: Floats, start: int, stop: int) -> float:
    """The factor that makes a node's choices, "unmatched" among them, sum to 1; so nothing overflows."""
    total = 1.0
    for k in range(start, stop):
        total += weight[k]
    return 1 / total
