"""The discrete stage: hard labels, fixed parameters, and a move kept only if the objective rises.

A move deletes, reinstates or relabels a node, or a chain of nodes that pass labels on. It is judged as in
section 2.2 of the grouping paper, on the supercliques that it changes, with both graphs regrouped around it.
Moves that change different supercliques are judged together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints, Mask, totals
from ..compute import kernel
from .assignment import Candidates, assign
from .labels import doubtful, matched_nodes, total_score
from .problem import Problem, State
from .support import Beliefs, Pairs

# A judgement: a smaller gain, in nats, may be rounding.
_LEAST_GAIN = 1e-6


@dataclass(frozen=True)
class Moves:
    """Data node `node[i]` (ascending) takes candidate `choice[i]`, or -1, as part of move `move[i]`."""

    node: Ints
    choice: Ints
    move: Ints

    def only(self, wanted: Mask) -> "Moves":
        """The moves whose numbers are marked."""
        rows = wanted[self.move]
        return Moves(self.node[rows], self.choice[rows], self.move[rows])


def discrete_rounds(problem: Problem, state: State) -> Iterator[State]:
    """The hardened state, and then the state after each round that changed it."""
    state = _relabelled(problem, replace(state, stage="discrete"), state.chosen)
    state, open_pairs = replace(state, objective=objective(problem, state)), doubtful(state.probability)
    yield state
    tried, done = np.zeros(len(state.chosen), bool), 0
    while state.prior.weight and problem.goes_on("refining", done):
        moves = _propose(problem, state, open_pairs & ~tried[state.candidates.data])
        if not len(moves.node):
            return
        moves, footprint = _apart(problem, state, moves)
        worthwhile = _gains(problem, state, moves, footprint) > _LEAST_GAIN
        tried[moves.only(~worthwhile).node] = True
        done += 1
        if worthwhile.any():
            state = _moved(problem, state, moves.only(worthwhile), footprint)
            yield state


def objective(problem: Problem, state: State) -> float:
    """The score of the state's labels."""
    relational = _relational_terms(problem, state, np.arange(len(state.chosen))).sum()
    return total_score(state.candidates.score, state.chosen, state.motion) + float(relational)


def _relational_terms(problem: Problem, state: State, nodes: Ints) -> Floats:
    """What the superclique of each of `nodes` adds. An arc is in two supercliques, so each counts half."""
    terms, labelled = np.zeros(len(nodes)), state.chosen[nodes] >= 0
    if state.prior.weight:
        terms[labelled] = _hard_scores(problem, state, state.chosen[nodes[labelled]]) / 2
    return terms


def _hard_scores(problem: Problem, state: State, some: Ints) -> Floats:
    """The relational score of some candidates, given every other node's label."""
    pairs = Pairs(state.candidates.data[some], state.candidates.model[some], np.zeros(len(some)))
    support = state.prior.support(pairs, *state.supercliques(problem, pairs), Beliefs.hard(state.labels))
    return state.prior.scores(support)


def _relabelled(problem: Problem, state: State, chosen: Ints) -> State:
    """The state with other labels. If the graphs are regrouped, they hold just the matched nodes."""
    if problem.settings.method != "integrated":
        return replace(state, chosen=chosen)
    kept_data, kept_model = matched_nodes(state.candidates, chosen)
    return replace(state, chosen=chosen, kept_data=kept_data, kept_model=kept_model)


def _applied(problem: Problem, state: State, moves: Moves) -> State:
    chosen = state.chosen.copy()
    chosen[moves.node] = moves.choice
    return _relabelled(problem, state, chosen)


def _propose(problem: Problem, state: State, open_pairs: Mask) -> Moves:
    """Reassign the nodes of the open pairs by eq. 4, and split the change into moves, the best first."""
    candidates, free = state.candidates, np.zeros(len(state.chosen), bool)
    free[candidates.data[open_pairs]] = True
    _, taken = matched_nodes(candidates, np.where(free, -1, state.chosen))
    present = state.chosen[free & (state.chosen >= 0)]
    some = np.union1d(np.flatnonzero(open_pairs & ~taken[candidates.model]), present)
    score = np.zeros(len(candidates) + 1)  # the last entry is that of choice -1
    if len(some):
        score[some] = candidates.score[some] + _hard_scores(problem, state, some)
    best = assign(Candidates(candidates.data[some], candidates.model[some], score[some], candidates.shape))
    choice = np.append(some, -1)[best]
    node = np.flatnonzero(free & (choice != state.chosen))
    old, new = state.chosen[node], choice[node]
    if not len(node):
        return Moves(node, new, node)

    # Nodes that give up or take the same model node must move together.
    changes = np.concatenate([old, new])
    rows = np.tile(np.arange(len(node)), 2)[changes >= 0]
    labels = len(node) + np.unique(candidates.model[changes[changes >= 0]], return_inverse=True)[1]
    links = coo_array((np.ones(len(rows)), (rows, labels)), shape=(3 * len(node),) * 2)
    chain = connected_components(links, directed=False)[1][: len(node)]
    rank = np.argsort(np.argsort(totals(chain, score[old] - score[new]), kind="stable"))
    return Moves(node, new, rank[chain])


def _apart(problem: Problem, state: State, moves: Moves) -> tuple[Moves, Ints]:
    """The best moves that touch no superclique in common, and for each data node the move that touches it."""
    footprint = np.full(len(state.chosen), -1)
    accepted = np.arange(moves.move.max() + 1) == 0
    if not (problem.data.local and problem.model.local):
        return moves.only(accepted), np.zeros_like(footprint)
    # A node that another move reinstates counts as a neighbour too, so look both before and after all moves.
    touches = [_touched(problem, at, moves, state) for at in (state, _applied(problem, state, moves))]
    move, node = np.concatenate(touches, axis=1)
    order = np.argsort(move, kind="stable")
    _claim(move[order], node[order], footprint, accepted)
    return moves.only(accepted), footprint


def _touched(problem: Problem, at: State, moves: Moves, before: State) -> Ints:
    """(2, k): each move, and a data node whose superclique in either graph of state `at` it changes."""
    candidates = at.candidates
    data = problem.data.supercliques(moves.node, at.kept_data)
    row, arcs = data.around(moves.node)

    changes = np.concatenate([before.chosen[moves.node], moves.choice])
    labels, label_move = candidates.model[changes[changes >= 0]], np.tile(moves.move, 2)[changes >= 0]
    model = problem.model.supercliques(np.unique(labels), at.kept_model)
    model_row, model_arcs = model.around(labels)
    owner, labelled = np.full(candidates.shape[1], -1), np.flatnonzero(at.chosen >= 0)
    owner[candidates.model[at.chosen[labelled]]] = labelled

    move = np.concatenate([moves.move, moves.move[row], label_move[model_row]])
    node = np.concatenate([moves.node, data.neighbour[arcs], owner[model.neighbour[model_arcs]]])
    return np.stack([move, node])[:, node >= 0]


@kernel
def _claim(move: Ints, node: Ints, footprint: Ints, accepted: Mask) -> None:
    """In order, accept each move whose nodes are all unclaimed, and claim them."""
    first, free = 0, True
    for row in range(len(move)):
        free = free and footprint[node[row]] < 0
        if row + 1 == len(move) or move[row + 1] != move[row]:
            accepted[move[row]] = free
            for claimed in range(first, row + 1 if free else first):
                footprint[node[claimed]] = move[row]
            first, free = row + 1, True


def _gains(problem: Problem, state: State, moves: Moves, footprint: Ints) -> Floats:
    """The change of the objective that each move makes, by move number."""
    count, score = footprint.max() + 1, np.append(state.candidates.score, 0.0)
    unary = score[moves.choice] - score[state.chosen[moves.node]]
    nodes, after = np.flatnonzero(footprint >= 0), _applied(problem, state, moves)
    relational = _relational_terms(problem, after, nodes) - _relational_terms(problem, state, nodes)
    return totals(moves.move, unary, count) + totals(footprint[nodes], relational, count)


def _moved(problem: Problem, state: State, moves: Moves, footprint: Ints) -> State:
    gain = float(_gains(problem, state, moves, footprint).sum())
    return replace(_applied(problem, state, moves), objective=state.objective + gain) if gain > 0 else state
