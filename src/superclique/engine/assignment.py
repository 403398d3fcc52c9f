"""One-to-one matching on sparse candidates: the best matching, and each pair's posterior.

A pair's score is its log likelihood ratio against "a false alarm and a miss", `M_i + F_j - c_ij` in eq. 8 of
the point-set paper. An unmatched node then scores 0, and eq. 9 says that only positive scores matter.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import inlined, kernel
from .small_loops import correct_small_loops

# Tolerances.
# exp() of a score must stay finite, also when a node's many candidates are summed.
_LARGEST_SCORE = 650.0
# A message that moves by less than this share does not wake its receiver.
_TOLERANCE = 1e-3
# Messages go on creeping only round loops of near ties, where further sweeps add false confidence.
_SWEEPS = 30


@dataclass(frozen=True)
class Candidates:
    """The pairs worth considering: pair `k` joins data node `data[k]` to model node `model[k]`.

    `data` ascends, `score` is each pair's log likelihood ratio against leaving both nodes unmatched, and
    `shape` is (data nodes, model nodes).
    """

    data: Ints
    model: Ints
    score: Floats
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        # One dtype and layout, so that every kernel is compiled once.
        for name, dtype in (("data", np.int64), ("model", np.int64), ("score", np.float64)):
            object.__setattr__(self, name, np.require(getattr(self, name), dtype, ("C", "W")))

    def __len__(self) -> int:
        return len(self.data)


def assign(candidates: Candidates) -> Ints:
    """For each data node, the index of its candidate in the matching of greatest total score, or -1."""
    n_data, n_model = candidates.shape
    return best_matching(candidates.data, candidates.model, candidates.score, n_data, n_model)


def marginals(candidates: Candidates) -> Floats:
    """Each pair's probability, when a matching is as likely as the exponential of its total score.

    Exact where the candidates form no loop or only small groups; elsewhere it is belief propagation's close
    estimate. No node's probabilities sum to more than 1.
    """
    weight = np.exp(np.minimum(candidates.score, _LARGEST_SCORE))
    n_data, n_model = candidates.shape
    probability = _propagate(candidates.data, candidates.model, weight, n_data, n_model)
    correct_small_loops(run_starts(candidates.data, n_data), candidates.model, weight, n_model, probability)
    return probability


@kernel
def run_starts(nodes: Ints, count: int) -> Ints:
    """(count + 1,): where each node's entries would start if `nodes` were sorted."""
    first = np.zeros(count + 1, np.int64)
    for node in nodes:
        first[node + 1] += 1
    for node in range(count):
        first[node + 1] += first[node]
    return first


@kernel
def best_matching(data: Ints, model: Ints, score: Floats, n_data: int, n_model: int) -> Ints:
    """`assign` on plain arrays, for other kernels to call.

    The Hungarian method as shortest augmenting paths. Data nodes join one at a time; Dijkstra's search finds
    the cheapest chain of displacements, which ends at a free model node or with a data node left unmatched.
    It never looks further than the best ending so far, so that sharp scores cost linear time.
    """
    first = run_starts(data, n_data)
    chosen, heap_key, heap_node = np.full(n_data, -1), np.empty(len(data)), np.empty(len(data), np.int64)
    owner, via, scanned, reached_from, scanned_from = np.full((5, n_model), -1)
    price, distance = np.zeros((2, n_model))

    for root in range(n_data):
        # The best chain so far costs `bound`, and ends with node `last` taking candidate `ending` or none.
        bound, last, ending = 0.0, root, -1
        node, cost, heap_size, n_scanned = root, 0.0, 0, 0
        while node >= 0:
            if cost < bound:
                bound, last, ending = cost, node, -1
            for k in range(first[node], first[node + 1]):
                j = model[k]
                through = cost + price[j] - score[k]
                if not through < bound or scanned_from[j] == root:
                    continue
                if owner[j] < 0:
                    bound, last, ending = through, node, k
                elif reached_from[j] != root or through < distance[j]:
                    distance[j], via[j], reached_from[j] = through, k, root
                    heap_size = _push(heap_key, heap_node, heap_size, through, j)
            node = -1
            while node < 0 and heap_size > 0 and heap_key[0] < bound:
                j = heap_node[0]
                heap_size = _pop(heap_key, heap_node, heap_size)
                if scanned_from[j] != root:
                    scanned_from[j], scanned[n_scanned] = root, j
                    n_scanned += 1
                    node = owner[j]
                    cost = distance[j] + score[chosen[node]] - price[j]

        for position in range(n_scanned):
            price[scanned[position]] += bound - distance[scanned[position]]
        while last >= 0:
            given_up, chosen[last] = chosen[last], ending
            if ending >= 0:
                owner[model[ending]] = last
            ending = via[model[given_up]] if given_up >= 0 else -1
            last = data[ending] if ending >= 0 else -1
    return chosen


@inlined
def _push(keys: Floats, nodes: Ints, size: int, key: float, node: int) -> int:
    """Add to a binary heap, and return its new size."""
    at = size
    while at > 0 and keys[(at - 1) // 2] > key:
        parent = (at - 1) // 2
        keys[at], nodes[at], at = keys[parent], nodes[parent], parent
    keys[at], nodes[at] = key, node
    return size + 1


@inlined
def _pop(keys: Floats, nodes: Ints, size: int) -> int:
    """Remove the least entry of a binary heap, and return its new size."""
    size -= 1
    at, child = 0, 1
    while child < size:
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= keys[size]:
            break
        keys[at], nodes[at], at = keys[child], nodes[child], child
        child = 2 * at + 1
    keys[at], nodes[at] = keys[size], nodes[size]
    return size


_Messages = tuple[Ints, Ints, Ints, Floats, Floats, Mask]


@kernel
def _side(nodes: Ints, count: int) -> _Messages:
    """One graph's half of the propagation.

    Each candidate's node; the start of each node's run in the next array; the candidates in order of node;
    the message that each candidate's node sends; each node's total weight; the nodes that have news.
    """
    first = run_starts(nodes, count)
    order, filled = np.full(len(nodes), -1), first.copy()
    for k, node in enumerate(nodes):
        order[filled[node]] = k
        filled[node] += 1
    return nodes, first, order, np.ones(len(nodes)), np.ones(count), np.full(count, True)


@kernel
def _propagate(data: Ints, model: Ints, weight: Floats, n_data: int, n_model: int) -> Floats:
    rows, columns = _side(data, n_data), _side(model, n_model)
    for _ in range(_SWEEPS):
        _send(rows, columns, weight)
        if not _send(columns, rows, weight):
            break
    probability = np.ones(len(weight))
    _cap(probability, rows, columns, weight)
    _cap(probability, columns, rows, weight)
    return probability


@kernel
def _send(sender: _Messages, receiver: _Messages, weight: Floats) -> bool:
    """Each node with news tells each partner how free it is: 1 / (1 + the weight of its other offers)."""
    _, first, order, sent, _, awake = sender
    partner, _, _, heard, _, woken = receiver
    moved = False
    for node in range(len(awake)):
        if not awake[node]:
            continue
        awake[node] = False
        # The largest offer is kept apart, as subtracting it from the total would lose all the others.
        largest, at, rest = 0.0, -1, 1.0
        for position in range(first[node], first[node + 1]):
            offer = weight[order[position]] * heard[order[position]]
            rest += min(offer, largest)
            if offer > largest:
                largest, at = offer, position
        for position in range(first[node], first[node + 1]):
            k = order[position]
            message = 1 / (rest if position == at else rest + (largest - weight[k] * heard[k]))
            if abs(message - sent[k]) > _TOLERANCE * message:
                sent[k], woken[partner[k]], moved = message, True, True
    return moved


@kernel
def _cap(probability: Floats, side: _Messages, other: _Messages, weight: Floats) -> None:
    """Lower each probability to what one side believes. The sides agree once the messages have settled."""
    nodes, _, _, _, total, _ = side
    heard = other[3]
    for k, node in enumerate(nodes):
        total[node] += weight[k] * heard[k]
    for k, node in enumerate(nodes):
        probability[k] = min(probability[k], weight[k] * heard[k] / total[node])
