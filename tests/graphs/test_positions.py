import networkx as nx
import numpy as np
import pytest

from superclique import NotRegisteredError, match_graphs, simulate_points
from superclique.engine.spatial import box_tree
from superclique.graphs.positions.choice import winner
from superclique.graphs.positions.gibbs import ChainModel, run_chain
from superclique.graphs.positions.kriging import Anchors, GaussianProcess, predict
from superclique.graphs.positions.sampling import TEMPERING
from superclique.graphs.scores import Scores
from superclique.graphs.solution import Solution


def moved(xy, pose=-1 + 3j, shift=50):
    z = xy @ [1, 1j] * pose + shift
    return np.column_stack([z.real, z.imag])


def identity(count):
    return {node: node for node in range(count)}


def test_the_papers_clutter_under_any_pose_and_a_warp(f1):
    scenes = [simulate_points(seed=seed, rotation=170, scale=2, warp=20) for seed in range(12)]
    found = [
        f1(match_graphs(*scene.graphs(), "pos", "value"), dict(scene.truth.tolist())) for scene in scenes
    ]
    assert np.mean(found) > 0.95


def test_a_large_graph_with_outliers_on_both_sides(f1):
    scene = simulate_points(2000, seed=1, rotation=100, warp=100, attribute_noise=0.05)
    match = match_graphs(*scene.graphs(), "pos", "value")
    assert f1(match, dict(scene.truth.tolist())) > 0.97
    assert np.mean(list(match.probability.values())) > 0.95


@pytest.mark.parametrize("warp", [True, False])
def test_pieces_that_moved_separately(points, f1, rng, warp):
    xy, look = rng.random((2, 300, 2))
    piece = (xy > 0.5) @ [1, 2]
    scrambled = moved(xy, np.exp([0, 1j, 0.3 + 3j, -2j])[piece], np.array([0, 9, 4j, -6])[piece])
    data = points(pos=scrambled + rng.normal(0, 0.002, xy.shape), look=look + rng.normal(0, 0.03, xy.shape))
    assert f1(match_graphs(data, points(pos=xy, look=look), "pos", "look", warp=warp), identity(300)) > 0.96


@pytest.mark.parametrize("swapped", [False, True])
def test_a_small_graph_inside_a_large_one(points, rng, swapped):
    xy = rng.random((600, 2))
    xy = xy[np.argsort(np.hypot(*(xy - 0.4).T))]
    graphs = points(pos=moved(xy[:40] + rng.normal(0, 0.001, (40, 2)))), points(pos=xy)
    assert match_graphs(*(graphs[::-1] if swapped else graphs), "pos").mapping == identity(40)


def test_a_small_noisy_shape_on_a_bent_grid(points, f1, rng):
    xy = np.argwhere(np.ones((6, 5))) + rng.uniform(-0.4, 0.4, (30, 2))
    bent = xy + 0.3 * np.sin(xy[:, ::-1]) + rng.normal(0, 0.15, xy.shape)
    match = match_graphs(points(pos=bent), points(pos=xy), "pos")
    assert f1(match, identity(30)) > 0.9


@pytest.mark.parametrize("shape", [(20, 2), (150, 2), (40, 3)])
def test_unrelated_layouts_fail(rng, shape):
    match = match_graphs(*rng.random((2, *shape)))
    assert match.verdict == "failed" and max(match.probability.values(), default=0) < 0.5
    assert match.objective >= 0
    with pytest.raises(NotRegisteredError):
        match.to_model(np.zeros(shape))


def test_edges_decide_where_the_layouts_are_unrelated(rng):
    data, model = (nx.barabasi_albert_graph(40, 3, seed=1) for _ in range(2))
    for graph in (data, model):
        nx.set_node_attributes(graph, dict(enumerate(rng.random((40, 2)))), "pos")
    assert match_graphs(data, model, "pos").mapping == identity(40)


@pytest.mark.parametrize("count", [1, 3, 4, 8])
def test_tiny_graphs(points, rng, count):
    xy = rng.random((count, 2))
    assert match_graphs(points(pos=moved(xy, 2)), points(pos=xy), "pos").mapping == identity(count)


def test_collinear_points_and_a_regular_grid(points, rng):
    line = np.outer(rng.random(20), [1, 2])
    assert match_graphs(points(pos=moved(line)), points(pos=line), "pos").mapping == identity(20)
    grid = np.argwhere(np.ones((12, 11)))
    assert match_graphs(points(pos=grid + 5.7e6), points(pos=grid), "pos").mapping == identity(132)


def test_coincident_points_are_matched_by_their_attributes_or_not_at_all(points):
    graph = points(pos=np.ones((10, 2)), size=np.arange(10.0))
    assert match_graphs(graph, graph, "pos", "size").mapping == identity(10)
    assert not match_graphs(graph, graph, "pos").mapping


def test_a_node_is_predicted_from_the_others_with_honest_doubt(rng):
    xy = rng.uniform(0, 30, (900, 2))
    z = xy @ [1, 1j]
    place = (z + 0.2 * z.real + rng.normal(0, 0.05, (900, 2)) @ [1, 1j]) * 2j
    anchors = Anchors(np.ones(900, bool), place, np.ones(900), np.zeros(900, int))
    expected = predict(box_tree(xy), anchors, GaussianProcess(0.05 / 1.1, 0.0), np.arange(900))
    assert np.mean(np.abs((place - expected.place) / expected.deviation) ** 2) == pytest.approx(2, rel=0.15)


def test_the_chain_shares_a_node_evenly_between_equal_targets(rng):
    z = np.array([0, 2, 2j, 2 + 2j, 1 + 1j])
    targets = np.append(z[:4], z[4] + [0.05, -0.05])
    neighbours = np.array([np.delete(np.arange(5), node) for node in range(5)])
    field = ChainModel(z, neighbours, targets, np.full((5, 6), 3.0), GaussianProcess(0.1, 0.0), 1e9)
    presence = run_chain(field, np.arange(5), np.zeros(1500), rng).presence
    assert presence[4, 4:] == pytest.approx([0.5, 0.5], abs=0.06)
    assert presence.sum(axis=0).max() <= 1


@pytest.mark.parametrize("sides", [(7, 9), (3, 4, 5)])
def test_a_turned_lattice_is_ambiguous(rng, sides):
    model = np.argwhere(np.ones(sides)) * 1.0
    match = match_graphs(50 - 3 * model[:, ::-1] + rng.normal(0, 0.05, model.shape), model)
    assert match.verdict == "ambiguous" and max(match.probability.values()) <= 0.5
    assert len(match.mapping) == len(model)


def test_edges_tell_the_poses_of_a_lattice_apart(rng):
    xy = np.argwhere(np.ones((6, 7))) * 1.0
    data, model = (nx.gnm_random_graph(42, 90, seed=1) for _ in range(2))
    nx.set_node_attributes(data, dict(enumerate(moved(xy + rng.normal(0, 0.02, xy.shape), -2))), "pos")
    nx.set_node_attributes(model, dict(enumerate(xy)), "pos")
    match = match_graphs(data, model, "pos")
    assert match.verdict == "matched" and match.mapping == identity(42)


def test_a_few_points_are_found_among_more_than_a_patch_is_offered(rng):
    xy = rng.random((8000, 2))
    part = np.argsort(np.hypot(*(xy - 0.15).T))[:30]
    match = match_graphs(moved(xy[part] + rng.normal(0, 1e-4, (30, 2))), xy)
    assert match.mapping == dict(enumerate(part.tolist()))


def test_graphs_without_edges_are_compared_by_pos_if_nothing_is_named(points, rng):
    xy = rng.random((40, 2))
    assert match_graphs(points(pos=moved(xy)), points(pos=xy)).mapping == identity(40)


def test_a_polygon_that_nearly_overlies_its_copy_is_still_ambiguous():
    model = moved(np.array([[1.0, 0]] * 8), np.exp(2j * np.pi * np.arange(8) / 8), 0)
    assert match_graphs(moved(model, np.exp(1.65j), 0), model).verdict == "ambiguous"
    assert match_graphs(model, model).verdict == "matched"


@pytest.mark.parametrize(("corners", "noise"), [(8, 0.002), (10, 0.006), (10, 0.02), (16, 0.004)])
def test_a_turned_regular_polygon_is_ambiguous(rng, corners, noise):
    angle = 2 * np.pi * np.arange(corners) / corners
    model = np.column_stack([np.cos(angle), np.sin(angle)])
    match = match_graphs(moved(model + rng.normal(0, noise, model.shape)), model)
    assert match.verdict == "ambiguous"
    assert max(match.probability.values()) < 0.5


def test_a_complete_match_of_ten_points_ends_the_search(rng):
    model, steps = rng.random((10, 2)), []
    data = moved(model + rng.normal(0, 0.01, model.shape))
    match = match_graphs(data, model, progress=lambda *step: steps.append(step))
    assert (match.verdict, match.mapping) == ("matched", identity(10))
    assert len(steps) < 30


def solution(labels, evidence, margin=0.0):
    labels, kept = np.array(labels), np.ones(len(labels), bool)
    nodes, sure = np.arange(len(labels)), np.ones(len(labels))
    return Solution(nodes, labels, sure, labels, evidence, (kept, kept), margin=margin)


def test_a_margin_counts_in_the_verdict_but_not_in_the_choice():
    sampled, other = solution([0, 1, 2, 3], 1.0, margin=30.0), solution([3, 2, 1, 0], 2.0)
    best, verdict = winner([other, sampled], Scores(None, None, (4, 4), True, 4))
    assert best is sampled
    assert verdict.word == "failed"


def test_starts_that_mostly_agree_share_the_pairs_in_which_they_differ():
    first, second = solution([0, 1, 2, 3], 50.0), solution([0, 1, 3, 2], 50.0 - np.log(3) / TEMPERING)
    best, verdict = winner([first, second], Scores(None, None, (4, 4), True, 4))
    assert (verdict.word, best.labels.tolist()) == ("matched", [0, 1, 2, 3])
    assert best.probability[best.chosen] == pytest.approx([1, 1, 0.75, 0.75])
