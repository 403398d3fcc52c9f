"""The options, the result and the errors of `match_graphs`."""

import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from superclique import InputError, LimitError, Settings, match_graphs, simulate_points
from superclique.graphs import inputs

PLACED = {"position": "pos", "attributes": ["value"]}


@pytest.fixture
def scene():
    return simulate_points(seed=3, rotation=50)


@pytest.mark.parametrize("warp", [True, False])
def test_the_order_of_nodes_does_not_matter_and_the_graphs_stay_unchanged(scene, disguised, warp):
    data, model = scene.graphs()
    before = pickle.dumps([dict(graph.nodes(data=True)) for graph in (data, model)])
    match, (other, names) = match_graphs(data, model, **PLACED, warp=warp), disguised(data)
    again = match_graphs(other, model, **PLACED, warp=warp)
    assert {names[node]: value for node, value in again.probability.items()} == match.probability
    assert {names[node]: partner for node, partner in again.mapping.items()} == match.mapping
    match.graphs[0].nodes[next(iter(match.mapping))]["pos"] = None
    assert pickle.dumps([dict(graph.nodes(data=True)) for graph in (data, model)]) == before
    assert nx.is_empty(data)


def test_the_parts_of_the_result_agree(scene):
    data, model = scene.graphs()
    match = match_graphs(data, model, **PLACED, warp=False)
    assert sorted([*match.mapping, *match.unmatched_data]) == sorted(data)
    assert sorted([*match.mapping.values(), *match.unmatched_model]) == sorted(model)
    assert set(match.graphs[0]) == set(match.mapping) and nx.is_planar(match.graphs[0])
    assert set(match.graphs[1]) == set(match.mapping.values()) and nx.is_connected(match.graphs[1])
    labels = {}
    for step in match.history:
        labels |= step.relabelled
    assert {node: label for node, label in labels.items() if label is not None} == match.mapping
    assert match.history[-1].objective == match.objective


@pytest.mark.parametrize("warp", [True, False])
def test_known_pairs_stand_even_if_wrong_and_candidates_are_obeyed(scene, warp):
    (first, partner), (second, _), (third, right) = scene.truth[:3].tolist()
    clutter = int(np.flatnonzero(scene.labels < 0)[0])
    options = {"known": {clutter: partner}, "candidates": {second: [], third: [right, partner]}}
    match = match_graphs(*scene.graphs(), **PLACED, **options, warp=warp)
    assert match.mapping[clutter] == partner and match.probability[clutter] > 0.99
    assert (
        first not in match.mapping
        and second not in match.mapping
        and match.mapping.get(third, right) == right
    )
    assert len(match.mapping.items() & dict(scene.truth.tolist()).items()) >= 15


def test_known_pairs_choose_among_symmetries():
    ring = nx.cycle_graph(12)
    assert match_graphs(ring, ring, known={0: 5, 1: 4}).mapping == {node: (5 - node) % 12 for node in ring}


def test_a_unary_score_of_the_callers_own():
    data, model = nx.path_graph(["a", "bb", "ccc"]), nx.path_graph([3, 2, 1])
    match = match_graphs(data, model, unary=lambda word, length: 0 if len(word) == length else -np.inf)
    assert match.mapping == {"a": 1, "bb": 2, "ccc": 3}


def test_a_grouping_of_the_callers_own_is_asked_again_as_nodes_go(scene, f1):
    sizes = set()

    def nearest_five(graph):
        nodes, xy = zip(*graph.nodes("pos"), strict=True)
        sizes.add(len(nodes))
        near = KDTree(xy).query(xy, min(6, len(nodes)))[1]
        return [(nodes[row[0]], nodes[other]) for row in near for other in row[1:]]

    match = match_graphs(*scene.graphs(), attributes="value", grouping=nearest_five)
    alone = match_graphs(*scene.graphs(), attributes="value", settings=Settings(method="unary"))
    truth = dict(scene.truth.tolist())
    assert f1(match, truth) > f1(alone, truth) + 0.1
    assert {95, len(match.mapping)} <= sizes


def test_given_parameters_are_used(scene, f1):
    given = {"noise": scene.damage.noise, "bend": 0, "attribute_noise": {"value": 0.12}, "clutter": 72 / 95}
    match = match_graphs(*scene.graphs(), **PLACED, **given)
    assert f1(match, dict(scene.truth.tolist())) > 0.95
    wrong = match_graphs(*scene.graphs(), **PLACED, **given | {"attribute_noise": {"value": 1e-4}})
    assert wrong.objective < match.objective


def test_without_time_the_attributes_alone_decide(scene):
    stages = []
    match = match_graphs(
        *scene.graphs(), **PLACED, time_limit=0, progress=lambda stage, *_: stages.append(stage)
    )
    assert "searching" in stages and "soft" not in [step.stage for step in match.history]
    assert len(match.mapping.items() & dict(scene.truth.tolist()).items()) >= 8


@pytest.mark.parametrize("sizes", [(0, 0), (0, 3), (3, 0)])
def test_empty_graphs(points, sizes):
    match = match_graphs(*(points(pos=np.ones((size, 2)), value=np.ones(size)) for size in sizes), **PLACED)
    assert (match.mapping, len(match.unmatched_data), len(match.unmatched_model)) == ({}, *sizes)
    assert [len(graph) for graph in match.graphs] == [0, 0]
    match.plot(Figure().add_subplot())


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"value": (0, 0)}, "node 'odd' of the model graph has no attribute 'pos'"),
        ({"pos": (0, np.nan), "value": (1, 2)}, "'pos' of the node 'odd' of the model graph is NaN"),
        (
            {"pos": (0, 0), "value": (1, 2, 3)},
            "unequal lengths: 3 at the node 'odd' of the model graph, but 2",
        ),
        ({"pos": "here", "value": (1, 2)}, "'pos' of the node 'odd' of the model graph is not numeric"),
        ({"pos": (0, 0), "value": "n/a"}, "'value' of the node 'odd' of the model graph is not numeric"),
    ],
)
def test_a_bad_attribute_is_named_with_its_node(scene, record, message):
    data, model = scene.graphs()
    model.add_node("odd", **record)
    with pytest.raises(InputError, match=message):
        match_graphs(data, model, **PLACED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": nx.DiGraph([(0, 1)])}, "directed"),
        ({"model": "roads.gml"}, "or a DataFrame, not str"),
        ({"model": np.ones((9, 4))}, r"has the shape \(9, 4\)"),
        ({"model": np.ones((9, 2))}, "model is an array of points"),
        ({"model": np.full((4, 4), np.nan)}, "NaN"),
        ({"position": [{0: (0, 0)}, {}]}, "node 1 of the data graph has no attribute 'position'"),
        ({"position": np.ones((3, 2))}, "position must"),
        ({"attributes": 5}, "attributes must be"),
        ({"known": [0, 1]}, "known must be"),
        ({"known": [(0, 1), (0, 2)]}, "more than one partner"),
        ({"unary": np.ones((3, 2))}, "must have the shape"),
        ({"must_agree": "kind"}, "no attribute 'kind'"),
        ({"motion": "projective"}, "motion must be one of"),
        ({"edge_attributes": "weight"}, r"edge \(0, 1\) of the data graph has no attribute 'weight'"),
        ({"known": {0: 9}}, "known names 9"),
        ({"known": {0: 1, 2: 1}}, "more than one"),
        ({"candidates": [(0, 1)]}, "candidates must be a dict"),
        ({"candidates": {0: 1}}, "candidates must be a dict"),
        ({"unary": lambda *_: np.nan}, "gave nan"),
        ({"grouping": lambda graph: [(0, "x")]}, "grouping names 'x'"),
        ({"periods": {"angle": 360}}, "periods names 'angle'"),
        ({"attribute_noise": {"size": 1}}, "attribute_noise"),
        ({"clutter": 1}, "clutter"),
        ({"noise": -1}, "noise"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_graphs_and_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        match_graphs(**{"data": nx.path_graph(3), "model": nx.path_graph(3)} | options)


def test_graphs_past_the_limits_are_refused(monkeypatch):
    with pytest.raises(LimitError, match="unary would be asked"):
        match_graphs(nx.empty_graph(2100), nx.empty_graph(2100), unary=lambda *_: 0)
    monkeypatch.setattr(inputs, "MAX_NODES", 2)
    with pytest.raises(LimitError, match="3 nodes"):
        match_graphs(nx.path_graph(3), nx.path_graph(2))


def test_a_graph_without_positions_is_drawn_with_partners_in_the_same_place():
    ax = match_graphs(nx.karate_club_graph(), nx.karate_club_graph()).plot(Figure().add_subplot())
    links = np.array(ax.collections[-1].get_segments())
    assert len(links) == 34 and np.ptp(links[:, 1] - links[:, 0], axis=0) == pytest.approx(0, abs=1e-9)


def test_a_graph_match_loads_no_raster_gis_or_plotting_library():
    script = """
import sys, numpy, superclique
points = numpy.random.default_rng(0).random((30, 2))
assert len(superclique.match_graphs(points, points).mapping) == 30
graph = superclique.segment_graph(numpy.random.default_rng(0).random((30, 2, 2)))
assert len(superclique.match_graphs(graph, graph, "pos", "length").mapping) == 30
print(*{"rasterio", "shapely", "geopandas", "pyproj", "pyogrio", "matplotlib", "pandas"} & set(sys.modules))
"""
    assert not subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.strip()


def test_the_example(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["match_graphs.py", str(tmp_path / "match.png")])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "match_graphs.py"))
    lines = capsys.readouterr().out.splitlines()
    assert int(lines[0].split()[0]) >= 22 and int(lines[2].split()[0]) >= 295
    assert (tmp_path / "match.png").stat().st_size > 10_000
