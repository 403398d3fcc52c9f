"""The mathematics of the networks' model, against brute force."""

import itertools
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

from superclique.engine.assignment import Candidates
from superclique.graphs.arcs import edge_groupings
from superclique.graphs.options import Names
from superclique.graphs.structure.chain import walk, walk_turned
from superclique.graphs.structure.dependence import _by_cycles, design_effect
from superclique.graphs.structure.edges import Networks, edge_score
from superclique.graphs.structure.embedding import copies
from superclique.graphs.structure.signatures import triangles


def networks_of(small, large):
    indices = [{node: node for node in range(len(graph))} for graph in (small, large)]
    first, second = edge_groupings((small, large), indices, Names(None, (), None, (), {}))
    return Networks(first.arcs, second.arcs, first.features)


def test_the_edges_score_is_the_log_ratio_of_their_table(rng):
    small, large = nx.gnp_random_graph(300, 0.2, seed=1), nx.gnp_random_graph(300, 0.1, seed=2)
    large.add_edges_from(edge for edge in small.edges if rng.random() < 0.6)
    networks = networks_of(small, large)
    overlap = networks.overlap(np.arange(300))
    x, y = (nx.to_numpy_array(graph)[np.triu_indices(300, 1)] for graph in (small, large))
    table = np.histogram2d(x, y, 2)[0]
    expected = (table * np.log(table * table.sum() / np.outer(table.sum(axis=1), table.sum(axis=0)))).sum()
    assert edge_score(networks.terms(overlap, 0.0), overlap) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("directed", "chain"), [(False, walk), (True, walk), (True, walk_turned)])
def test_the_chain_visits_labellings_as_often_as_their_scores_say(rng, directed, chain):
    networks = networks_of(*(nx.gnp_random_graph(size, 0.5, seed=size, directed=directed) for size in (4, 5)))
    terms, unary, cold = networks.terms(None, -0.3), rng.normal(0, 1, (4, 5)), 0.5
    labellings = np.array(sorted(set(permutations([*range(5), -1, -1, -1, -1], 4))))
    scores = [
        edge_score(terms, networks.overlap(labels)) + unary[range(4), labels][labels >= 0].sum()
        for labels in labellings
    ]
    weight = np.exp(cold * np.array(scores))
    expected = np.tensordot(weight / weight.sum(), labellings[:, :, None] == np.arange(5), 1)

    pairs = Candidates(*np.divmod(np.arange(20), 5), unary.ravel(), (4, 5))
    walked = chain(terms, pairs, np.array([0, 6, -1, -1]), np.full(40_000, cold), 0)
    assert walked.presence.reshape(4, 5) == pytest.approx(expected, abs=0.015)
    assert np.append(pairs.model, -1)[walked.best].tolist() == labellings[np.argmax(scores)].tolist()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("induced", [True, False])
def test_the_copies_are_those_that_networkx_lists(seed, induced):
    small, large = nx.gnm_random_graph(5, 6, seed=seed), nx.gnm_random_graph(9, 14, seed=seed)
    matcher = nx.isomorphism.GraphMatcher(large, small)
    listed = matcher.subgraph_isomorphisms_iter() if induced else matcher.subgraph_monomorphisms_iter()
    found = copies(networks_of(small, large), np.ones((5, 9), bool), induced, 10**6)
    assert sorted(found.tolist()) == sorted(sorted(each, key=each.get) for each in listed)


@pytest.mark.parametrize("size", [40, 1500])
def test_triangles(size):
    graph = nx.powerlaw_cluster_graph(size, 3, 0.5, seed=0)
    assert triangles(networks_of(graph, graph).links[0]).tolist() == list(nx.triangles(graph).values())


def test_the_denser_graphs_edges_are_graded_by_their_triangles():
    dense, sparse = nx.lollipop_graph(5, 8), nx.empty_graph(13)
    sparse.add_edges_from([(0, 1), (6, 7)])
    index = {node: node for node in dense}
    small, large = edge_groupings((sparse, dense), (index, index), Names(None, (), None, (), {}))
    graded = Networks(small.arcs, large.arcs, ()).by_embeddedness()
    in_clique = np.maximum(graded.large.centre, graded.large.neighbour) < 5
    assert np.array_equal(graded.large.kind[:, 0] > 0, in_clique) and not graded.small.kind.any()


@pytest.mark.parametrize(("of_nodes", "of_edges", "low", "high"), [(0, 0.3, 1, 1.5), (0.3, 0, 3, 60)])
def test_weights_that_err_together_at_a_node_count_for_less(rng, of_nodes, of_edges, low, high):
    weights, own = rng.normal(size=(2, 60, 60)), rng.normal(0, of_nodes, (60, 1))
    sides = weights[0], weights[0] + own + of_edges * weights[1]
    networks = networks_of(*(nx.from_numpy_array(side + side.T) for side in sides))
    overlap = networks.overlap(np.arange(60))
    assert low <= design_effect(networks, networks.terms(overlap, 0.0), overlap) < high


def test_the_cycles_of_errors_are_summed_as_defined(rng):
    hidden = rng.normal(size=(20, 2))
    sides = (each @ each.T for each in (hidden, hidden + rng.normal(0, 0.3, hidden.shape)))
    networks = networks_of(*map(nx.from_numpy_array, sides))
    errors, arcs = np.zeros((20, 20)), networks.small
    errors[arcs.centre, arcs.neighbour] = (arcs.kind - networks.large.kind)[:, 0]
    cycles = sum(
        errors[i, j] * errors[k, j] * errors[k, m] * errors[i, m]
        for i, j, k, m in itertools.permutations(range(20), 4)
    )
    expected = 1 + cycles / np.square(np.square(errors).sum(axis=1)).sum()
    assert _by_cycles(networks, networks.overlap(np.arange(20)), 0) == pytest.approx(expected)
    assert expected > 1.5
