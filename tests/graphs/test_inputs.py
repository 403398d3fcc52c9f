"""What users of other libraries bring to `match_graphs`."""

import geopandas as gpd
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, csr_matrix

from superclique import match_graphs


def identity(count):
    return {node: node for node in range(count)}


@pytest.fixture
def network():
    return nx.gnm_random_graph(30, 110, seed=1)


@pytest.mark.parametrize("kind", [np.array, csr_array, csr_matrix, np.ndarray.tolist, pd.DataFrame])
@pytest.mark.parametrize("directed", [False, True])
def test_adjacency_matrices(rng, kind, directed):
    matrix, order = (
        nx.to_numpy_array(nx.gnm_random_graph(30, 110, seed=1, directed=directed)),
        rng.permutation(30),
    )
    assert match_graphs(kind(matrix[np.ix_(order, order)]), kind(matrix)).mapping == dict(enumerate(order))


def test_weights_count_unless_they_are_switched_off_and_need_no_common_unit(rng):
    weights, order = np.triu(rng.random((30, 30)), 1), rng.permutation(30)
    noisy = 1000 * np.triu(weights + rng.uniform(0, 0.1, weights.shape), 1)
    matrices = (noisy + noisy.T)[np.ix_(order, order)], weights + weights.T
    assert match_graphs(*matrices).mapping == dict(enumerate(order))
    assert match_graphs(*matrices, edge_attributes=()).verdict == "ambiguous"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("convert", [lambda w: 1000 * w**2, lambda w: 2 * w, np.log1p])
def test_only_the_order_of_the_weights_need_agree(seed, convert):
    rng = np.random.default_rng(seed)
    weights, order = np.triu(rng.random((20, 20)), 1), rng.permutation(20)
    weights += weights.T
    assert match_graphs(convert(weights)[np.ix_(order, order)], weights).mapping == dict(enumerate(order))


def test_positions_as_arrays_dicts_and_tables(rng):
    model = rng.random((25, 2))
    data = 3 * model + rng.normal(1, 0.003, model.shape)
    graph, tables = nx.empty_graph(25), [pd.DataFrame(each, columns=["x", "y"]) for each in (data, model)]
    assert match_graphs(data, model.tolist()).mapping == identity(25)
    assert match_graphs(graph, graph, (dict(enumerate(data)), model)).mapping == identity(25)
    places = dict(enumerate(np.concatenate([data, model])))
    shifted = match_graphs(graph, nx.empty_graph(range(25, 50)), places)
    assert shifted.mapping == {node: node + 25 for node in graph}
    assert match_graphs(tables[0][["y", "x"]], tables[1], mirror=False).mapping == identity(25)


def test_street_networks_as_osmnx_gives_them(rng, network):
    def streets(noise):
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(
            (node, {"x": x, "y": y}) for node, (x, y) in enumerate(xy + rng.normal(0, noise, xy.shape))
        )
        for a, b in network.edges:
            kind = ["primary", "service"][:: rng.choice([-1, 1])] if a % 5 == 0 else "residential"
            graph.add_edges_from([(a, b), (b, a), (a, b)], length=np.hypot(*xy[a] - xy[b]), highway=kind)
        return graph

    xy = rng.uniform(0, 500, (30, 2))
    assert match_graphs(streets(1), streets(0), ("x", "y"), (), ["length", "highway"]).mapping == identity(30)
    assert match_graphs(streets(1), streets(0), edge_attributes="highway").mapping == identity(30)


def test_missing_values_count_neither_way(points, rng, f1):
    values, kinds = rng.normal(size=(60, 6)), rng.choice(list("abc"), 60).tolist()
    seen = np.where(rng.random(values.shape) < 0.15, np.nan, values + rng.normal(0, 0.05, values.shape))
    data = points(value=seen, kind=[None, np.nan, *kinds[2:]])
    del data.nodes[7]["value"]
    match = match_graphs(data, points(value=values, kind=kinds), attributes=["value", "kind"])
    assert match.verdict == "matched" and f1(match, identity(60)) > 0.97


def test_known_pairs_as_a_list_and_unary_as_a_matrix():
    ring = nx.cycle_graph(12)
    assert match_graphs(ring, ring, known=np.array([[0, 0], [1, 1]])).mapping == identity(12)
    scores = 8 * np.roll(np.eye(12), 3, axis=1) - 4
    assert match_graphs(ring, ring, unary=scores).mapping == {node: (node + 3) % 12 for node in ring}


def test_categories_that_must_agree_overrule_the_edges(network):
    data = network.copy()
    nx.set_node_attributes(network, {node: node % 2 for node in network}, "side")
    nx.set_node_attributes(data, {node: node % 2 if node else 1 for node in data}, "side")
    assert match_graphs(data, network, attributes="side", categorical="side").mapping == identity(30)
    assert match_graphs(data, network, must_agree="side").mapping == {node: node for node in range(1, 30)}


def test_the_best_partners_of_twins():
    match = match_graphs(nx.star_graph(3), nx.star_graph(3))
    assert match.partners()[0] == [(0, 1.0)]
    assert dict(match.partners()[1]) == pytest.approx(dict.fromkeys([1, 2, 3], 1 / 3))
    assert match.partners(1)[2] == [(match.mapping[2], match.probability[2])]


def test_frames_of_shapely_points_and_missing_values_of_pandas(points, rng):
    xy = rng.random((30, 2))
    frames = [gpd.GeoDataFrame(geometry=gpd.points_from_xy(*each.T)) for each in (2 * xy + 5, xy)]
    assert match_graphs(*frames).mapping == {node: node for node in range(30)}
    data, model = points(size=[pd.NA, *range(1, 30)]), points(size=range(30))
    assert match_graphs(data, model, attributes="size").mapping[7] == 7
