import networkx as nx
import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from superclique import match_graphs


def thinned(graph, rng, share):
    return nx.restricted_view(graph, [], [edge for edge in graph.edges if rng.random() < share])


def test_structure_alone_survives_lost_edges_and_nodes(disguised, f1, rng):
    model = nx.barabasi_albert_graph(200, 4, seed=1)
    data, truth = disguised(thinned(model, rng, 0.05).subgraph(range(180)))
    assert f1(match_graphs(data, model), truth) > 0.95


@pytest.mark.parametrize(
    "model",
    [
        nx.cycle_graph(20),
        nx.grid_2d_graph(9, 6),
        nx.balanced_tree(2, 5),
        nx.random_regular_graph(3, 60, seed=1),
        nx.cycle_graph(9, nx.DiGraph),
        nx.disjoint_union_all([nx.cycle_graph(6), *[nx.cycle_graph(3)] * 2, nx.empty_graph(3)]),
    ],
)
def test_a_symmetric_copy_gets_an_isomorphism(disguised, model):
    data, _ = disguised(model)
    mapping = match_graphs(data, model).mapping
    assert len(set(mapping.values())) == len(model)
    assert all(model.has_edge(mapping[a], mapping[b]) for a, b in data.edges)


def test_twins_share_their_probability(disguised):
    data, truth = disguised(nx.star_graph(4))
    probability = match_graphs(data, nx.star_graph(4)).probability
    assert {truth[node]: value for node, value in probability.items()} == {
        0: 1,
        **dict.fromkeys(range(1, 5), 0.25),
    }


def test_a_small_graph_inside_a_large_one(disguised, f1, rng):
    model = nx.random_geometric_graph(500, 0.07, seed=1)
    nx.set_node_attributes(model, dict(enumerate(rng.random(500))), "size")
    data, truth = disguised(nx.ego_graph(model, 0, 3))
    for _, record in data.nodes(data=True):
        record["size"] += rng.normal(0, 0.02)
    assert f1(match_graphs(data, model, attributes="size"), truth) > 0.9


def test_direction_tells_the_ends_of_a_path_apart(disguised):
    model = nx.path_graph(6, nx.DiGraph)
    data, truth = disguised(model)
    data.add_node("stray")
    assert match_graphs(data, model).mapping == truth


def test_edge_weights_match_a_complete_graph(disguised, rng):
    model = nx.complete_graph(25)
    nx.set_edge_attributes(model, {edge: rng.random() for edge in model.edges}, "weight")
    data, truth = disguised(model)
    for _, _, record in data.edges(data=True):
        record["weight"] += rng.normal(0, 0.05)
    assert match_graphs(data, model, edge_attributes="weight").mapping == truth


def test_categories_of_nodes_and_edges(disguised, f1, rng):
    model = nx.grid_2d_graph(10, 10)
    nx.set_node_attributes(model, {node: rng.choice(["C", "N", "O"]) for node in model}, "element")
    nx.set_edge_attributes(model, {edge: int(rng.integers(3)) for edge in model.edges}, "bond")
    data, truth = disguised(thinned(model, rng, 0.1))
    match = match_graphs(data, model, attributes="element", edge_attributes="bond", categorical="bond")
    assert f1(match, truth) > 0.97


def test_angles_wrap_round(points):
    model = points(heading=[359.0, 20, 60, 120, 200, 270])
    data = points(heading=[1.0, 381, 61, -241, 199, 272])
    match = match_graphs(data, model, attributes="heading", periods={"heading": 360})
    assert match.mapping == {node: node for node in model}


def test_a_useless_attribute_does_not_spoil_a_good_one(disguised, f1, rng):
    model = nx.gnm_random_graph(200, 500, seed=1)
    nx.set_node_attributes(model, dict(enumerate(rng.random((200, 3)) * [1, 1000, 0])), "values")
    data, truth = disguised(thinned(model, rng, 0.1))
    for _, record in data.nodes(data=True):
        record["values"] = [record["values"][0] + rng.normal(0, 0.01), 1000 * rng.random(), 0]
    assert f1(match_graphs(data, model, attributes="values"), truth) > 0.97


@pytest.mark.parametrize(("length", "noise"), [(32, 0.5), (400, 0.01)])
def test_long_attribute_vectors(points, f1, rng, length, noise):
    values = rng.normal(size=(150, length))
    data, model = points(value=values[:120] + rng.normal(0, noise, (120, length))), points(value=values)
    assert f1(match_graphs(data, model, attributes="value"), {node: node for node in data}) > 0.98


def test_the_yeast_network(real_data, disguised, f1):
    edges = np.load(real_data / "graphs" / "yeast.npz")
    data, truth = disguised(nx.Graph(edges["edges5"].tolist()))
    assert f1(match_graphs(data, nx.Graph(edges["edges0"].tolist())), truth) > 0.8


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: nx.gnp_random_graph(60, 0.1, seed=seed),
        lambda seed: nx.barabasi_albert_graph(60, 3, seed=seed),
        lambda seed: nx.random_geometric_graph(60, 0.25, seed=seed),
    ],
)
def test_unrelated_networks_fail_and_related_ones_do_not(disguised, rng, make):
    match = match_graphs(make(1), make(2))
    assert match.verdict == "failed" and max(match.probability.values()) < 0.5 and match.objective >= 0
    data, truth = disguised(thinned(make(1), rng, 0.08))
    match = match_graphs(data, thinned(make(1), rng, 0.05))
    assert match.verdict == "matched"
    assert (
        np.mean([match.mapping[node] == truth[node] for node, p in match.probability.items() if p > 0.9])
        > 0.9
    )


def test_dense_graphs_from_a_few_known_pairs(disguised, rng):
    model = nx.gnp_random_graph(120, 0.5, seed=1)
    data, truth = disguised(nx.symmetric_difference(model, nx.gnp_random_graph(120, 0.15, seed=2)))
    assert match_graphs(data, model, known=list(truth.items())[:10]).mapping == truth


@pytest.mark.parametrize("copied", [0.0, 0.3])
def test_attributes_that_are_mostly_unrelated_do_no_harm(disguised, rng, copied):
    model = nx.gnm_random_graph(80, 400, seed=1)
    nx.set_node_attributes(model, dict(enumerate(rng.random((80, 3)))), "value")
    data, truth = disguised(thinned(model, rng, 0.1))
    for _, record in data.nodes(data=True):
        record["value"] = record["value"] if rng.random() < copied else rng.random(3)
    assert match_graphs(data, model, attributes="value").mapping == truth


def test_a_few_exact_copies_do_not_shrink_the_noise_of_words(points, f1, rng):
    words = rng.random((150, 400)) < 0.04
    seen = words ^ (rng.random(words.shape) < 0.01) & (np.arange(150) >= 30)[:, None]
    match = match_graphs(points(words=1.0 * seen), points(words=1.0 * words), attributes="words")
    assert f1(match, {node: node for node in range(150)}) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_an_exact_part_is_found(disguised, seed):
    model = nx.random_regular_graph(3, 400, seed=seed)
    data, _ = disguised(nx.ego_graph(model, 0, 3))
    mapping = match_graphs(data, model).mapping
    assert nx.utils.edges_equal(nx.relabel_nodes(data, mapping).edges, model.subgraph(mapping.values()).edges)


def test_a_hub():
    match = match_graphs(nx.star_graph(3000), nx.star_graph(3001))
    assert match.mapping[0] == 0 and match.probability[0] > 0.9 > 0.2 > match.probability.get(1, 0)


def test_the_probabilities_of_ten_node_graphs_are_true(disguised, rng):
    claims, passed = [], 0
    for seed in range(150):
        model, stranger = (nx.gnp_random_graph(10, 0.35, seed=2 * seed + k) for k in range(2))
        match = match_graphs(stranger, model)
        claims += [(probability, False) for probability in match.probability.values()]
        passed += match.verdict == "matched"
        data, truth = disguised(nx.symmetric_difference(model, nx.gnm_random_graph(10, 2, seed=seed)))
        match = match_graphs(data, model)
        claims += [(match.probability[node], label == truth[node]) for node, label in match.mapping.items()]
    probability, right = np.array(claims).T
    assert passed <= 1 and np.count_nonzero(probability > 0.5) > 300
    assert right[probability > 0.5].mean() == pytest.approx(probability[probability > 0.5].mean(), abs=0.12)


def test_a_rare_attribute_pairs_nodes_whose_edges_differ(rng):
    model = nx.gnm_random_graph(300, 900, seed=1)
    nx.set_node_attributes(model, dict(enumerate(rng.random((300, 3)))), "value")
    data, lonely = model.copy(), [node for node, degree in model.degree if degree <= 3][:10]
    data.remove_edges_from(list(data.edges(lonely)))
    assert match_graphs(data, model, attributes="value").mapping == {node: node for node in model}


def test_a_regular_graph_without_symmetries_has_one_sure_copy(disguised):
    model = nx.random_regular_graph(4, 150, seed=1)
    data, truth = disguised(model)
    match = match_graphs(data, model)
    assert (match.verdict, match.mapping) == ("matched", truth)
    assert min(match.probability.values()) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_complete_graph_is_found_by_its_noisy_weights(seed):
    rng = np.random.default_rng(seed)
    weights, order = rng.random((100, 100)), rng.permutation(100)
    noisy = (weights + rng.normal(0, 0.18, weights.shape))[np.ix_(order, order)]
    assert match_graphs(noisy + noisy.T, weights + weights.T).mapping == dict(enumerate(order.tolist()))


@pytest.mark.parametrize("lattice", [nx.hexagonal_lattice_graph(5, 6), nx.triangular_lattice_graph(8, 14)])
def test_a_damaged_lattice_is_not_sure_of_its_pose(rng, disguised, lattice):
    model = nx.Graph(lattice.edges)
    for _ in range(3):
        damaged = model.copy()
        damaged.remove_edges_from([edge for edge in model.edges if rng.random() < 0.06])
        data, truth = disguised(damaged)
        match = match_graphs(data, model)
        assert all(truth[node] == match.mapping[node] for node, p in match.probability.items() if p > 0.9)


def test_the_distances_of_unrelated_points_do_not_match():
    # Two sets that happen to overlie far better in one pose than in any other that is found.
    rng = np.random.default_rng(2)
    first = rng.random((80, 2)) + rng.normal(0, 0.01, (80, 2))
    first, second = first[rng.permutation(80)], rng.random((80, 2))
    match = match_graphs(cdist(first, first), cdist(second, second))
    assert match.verdict == "failed"
    assert max(match.probability.values()) < 0.5


@pytest.mark.parametrize("seed", range(2))
def test_unrelated_triangulations_fail(seed):
    rng = np.random.default_rng(seed)
    grid = np.indices((12, 12)).reshape(2, -1).T @ [[1, 0], [0.5, 0.87]]
    corners = [Delaunay(grid + rng.normal(0, 0.3, grid.shape)).simplices for _ in range(2)]
    match = match_graphs(*(nx.Graph(each[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()) for each in corners))
    assert match.verdict == "failed"
    assert max(match.probability.values()) < 0.5
