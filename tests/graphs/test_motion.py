"""Shapes under one global motion, in the plane and in space."""

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

from superclique import match_graphs
from superclique.graphs.positions.motion import USUAL_BEND, Family, Normalisation


def identity(count):
    return {node: node for node in range(count)}


def test_the_cost_of_a_fit_completes_the_marginal_likelihood(rng):
    points, precision = rng.normal(size=(30, 2)), rng.uniform(50, 100, 30)
    places = points + 0.2 * np.sin(points[:, ::-1]) + rng.normal(0, 0.1, points.shape)
    family = Family.between(points, (Normalisation.of(points),) * 2, "smooth", None, 10)
    motion = family.fit(places, precision, np.ones(()), [USUAL_BEND])
    rest = places - family.columns[:, :3] @ family.pose(places, precision, np.ones(()))
    covariance = (family.columns * motion.spread**2) @ family.columns.T + np.diag(1 / precision)
    fitted = multivariate_normal(cov=np.diag(1 / precision)).logpdf((places - motion.places).T).sum()
    assert fitted - motion.cost == pytest.approx(multivariate_normal(cov=covariance).logpdf(rest.T).sum())


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_bent_mirror_image_among_outliers_and_its_motion(rng, f1, dimensions):
    def moved(xy):
        turn = Rotation.from_rotvec([0, 0, 2] if dimensions == 2 else [1, 2, 0.5]).as_matrix()
        return 40 * (xy + 0.05 * np.sin(3 * xy[:, ::-1])) @ turn[:dimensions, :dimensions] + 5e6

    model, others = rng.random((2, 120, dimensions))
    data = moved(np.concatenate([model[:100], others[:20]]) * np.append(-1, np.ones(dimensions - 1)))
    match = match_graphs(data + rng.normal(0, 0.1, data.shape), model)
    assert match.verdict == "matched" and f1(match, identity(100)) > 0.97
    assert match.noise == pytest.approx(0.1, rel=0.25)
    assert np.median(np.abs(match.to_model(data[100:]) - others[:20])) < 0.003
    assert match.to_data(match.to_model(data)) == pytest.approx(data, abs=1e-4)
    assert match_graphs(data, model, mirror=False).verdict == "failed"


def test_jitter_of_a_third_of_the_spacing(rng, f1):
    strokes = [
        ((0, 0), (0, 20)),
        ((0, 20), (14, 20)),
        ((0, 11), (9, 11)),
        ((9, 11), (16, 0)),
        ((3, 0), (9, 4)),
    ]
    model = np.concatenate(
        [np.linspace(a, b, round(np.hypot(*np.subtract(a, b))), endpoint=False) for a, b in strokes]
    )
    match = match_graphs(model + 0.7 * np.sin(model[:, ::-1] / 6) + rng.normal(0, 0.33, model.shape), model)
    assert match.verdict == "matched" and f1(match, identity(len(model))) > 0.8


@pytest.mark.parametrize(
    ("motion", "linear"),
    [
        ("none", np.eye(2)),
        ("rigid", [[0, 1], [-1, 0]]),
        ("similarity", [[0, 2], [-2, 0]]),
        ("affine", [[-0.5, 2], [-1, 0.8]]),
    ],
)
def test_each_kind_of_motion_is_kept_to(rng, motion, linear):
    model = rng.uniform(0, 10, (40, 2))
    match = match_graphs(model @ linear + rng.normal(0, 0.02, model.shape), model, motion=motion)
    assert match.mapping == identity(40)
    origin, *axes = match.to_data([[0, 0], [100, 0], [0, 100]])
    found = (axes - origin) / 100
    assert found == pytest.approx(np.array(linear), abs=0.01)
    gram = found @ found.T
    assert motion == "affine" or gram == pytest.approx(
        np.eye(2) * (gram[0, 0] if motion == "similarity" else 1)
    )


def test_a_rigid_motion_does_not_explain_another_scale(rng):
    model = rng.random((40, 2))
    assert match_graphs(3 * model, model, motion="rigid").verdict == "failed"


def test_pieces_each_have_their_own_motion(points, rng):
    model, look = rng.random((2, 300, 2))
    data = np.where(model[:, :1] > 0.5, model @ [[0, 1], [-1, 0]] + 5, model)
    match = match_graphs(
        points(pos=data + rng.normal(0, 0.001, data.shape), look=look),
        points(pos=model, look=look),
        "pos",
        "look",
    )
    assert np.quantile(np.abs(match.to_model(data) - model), 0.95) < 0.002


def test_tiles_that_overlap_in_a_corner_are_not_spoilt_by_their_edges(rng, f1):
    whole = nx.random_geometric_graph(500, 0.055, seed=1)
    data = whole.subgraph(node for node, xy in whole.nodes("pos") if max(xy) < 0.65).copy()
    model = whole.subgraph(node for node, xy in whole.nodes("pos") if min(xy) > 0.35)
    for _, record in data.nodes(data=True):
        record["pos"] = record["pos"] + rng.normal(0, 0.002, 2)
    assert f1(match_graphs(data, model, "pos"), {node: node for node in data if node in model}) > 0.93


def test_chance_pairs_do_not_stop_the_growth_of_a_large_bent_cloud(rng, f1):
    model = rng.random((6000, 3))
    data = model + 0.03 * np.sin(6 * model[:, ::-1]) + rng.normal(0, 0.003, model.shape)
    match = match_graphs(3 * data[:, [1, 2, 0]], model)
    assert f1(match, {node: node for node in range(len(model))}) > 0.98


@pytest.mark.parametrize(("dimensions", "spacings"), [(2, 0.7), (2, 1.5), (3, 1.2)])
@pytest.mark.parametrize("as_unary", [False, True])
def test_rough_positions_add_to_what_attributes_say(points, rng, f1, dimensions, spacings, as_unary):
    """As well as an assignment that knows the motion and both noises."""
    xy, look = rng.random((200, dimensions)), rng.normal(size=(200, 8))
    noise = spacings * 200 ** (-1 / dimensions)
    seen, seen_look = xy + rng.normal(0, noise, xy.shape), look + rng.normal(0, 0.5, look.shape)
    unlike = cdist(seen_look, look, "sqeuclidean") / 0.5**2
    best = linear_sum_assignment(unlike + cdist(seen, xy, "sqeuclidean") / noise**2)[1]
    odds = (np.square(seen_look).sum(axis=1, keepdims=True) / 1.25 - unlike + 8 * np.log(5)) / 2
    options = {"unary": odds} if as_unary else {"attributes": "look"}
    data = points(pos=np.roll(3 * seen, 1, axis=1), look=seen_look)
    match = match_graphs(data, points(pos=xy, look=look), "pos", **options)
    assert f1(match, {node: node for node in range(200)}) > np.mean(best == np.arange(200)) - 0.03


@pytest.mark.parametrize("dimensions", [2, 3])
def test_attributes_pair_the_nodes_whose_positions_are_grossly_wrong(points, rng, f1, dimensions):
    xy, look = rng.random((200, dimensions)), rng.normal(size=(200, 4))
    seen = xy + rng.normal(0, 0.002, xy.shape)
    seen[:40] = rng.random((40, dimensions))
    data = points(pos=seen + 5, look=look + rng.normal(0, 0.05, look.shape))
    match = match_graphs(data, points(pos=xy, look=look), "pos", "look")
    assert f1(match, identity(200)) > 0.99
    assert match.noise == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize("noise", [0.0005, 0.002])
def test_leftover_nodes_that_are_alike_by_chance_stay_unpaired(points, rng, noise):
    xy, look = rng.random((2, 20_000, 2))
    seen = xy[:8000] + rng.normal(0, 1e-4, (8000, 2)), look[:8000] + rng.normal(0, noise, (8000, 2))
    pos, seen_look = (np.vstack([each, rng.random((4000, 2))]) for each in seen)
    match = match_graphs(points(pos=pos, look=seen_look), points(pos=xy, look=look), "pos", "look")
    assert sum(node >= 8000 for node in match.mapping) < 40


def test_edges_pair_the_nodes_whose_positions_are_grossly_wrong(points, rng, f1):
    xy, kind = rng.random((300, 2)), rng.choice(list("abcdefgh"), 300)
    seen = xy + rng.normal(0, 0.002, xy.shape)
    seen[:15] = rng.random((15, 2))
    data, model = points(pos=seen + 5, kind=kind), points(pos=xy, kind=kind)
    for graph in (data, model):
        graph.add_edges_from(np.argwhere(np.triu(cdist(xy, xy) < 0.09, 1)).tolist())
    match = match_graphs(data, model, "pos", "kind")
    assert f1(match, identity(300)) > 0.99
    assert match.noise == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize(("option", "least"), [("candidates", 0.95), ("must_agree", 0.8)])
def test_restrictions_add_to_rough_positions(points, rng, f1, option, least):
    xy, kind = rng.random((200, 2)), rng.integers(8, size=200)
    data = points(pos=(xy + rng.normal(0, 0.035, xy.shape)) @ [[0, 1], [-1, 0]], kind=kind)
    lists = {node: [node, *rng.integers(200, size=4)] for node in range(200)}
    given = {option: lists if option == "candidates" else "kind"}
    match = match_graphs(data, points(pos=xy, kind=kind), "pos", **given)
    assert match.verdict == "matched"
    assert f1(match, identity(200)) > least


@pytest.mark.parametrize("nearest", [False, True])
def test_candidates_do_not_make_unrelated_points_match(rng, nearest):
    data, model = rng.random((2, 300, 2))
    lists = np.argsort(cdist(data, model) if nearest else rng.random((300, 300)))[:, :4]
    assert match_graphs(data, model, candidates=dict(enumerate(lists))).verdict == "failed"
