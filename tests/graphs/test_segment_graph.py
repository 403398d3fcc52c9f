import geopandas
import numpy as np
import pytest
import shapely

from superclique import InputError, match_graphs, segment_graph, simulate_lines


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        ([[12, 0.1], [20, 0]], "collinear"),
        ([[11, 3], [1, 3]], "parallel"),
        ([[10.5, 0.5], [10.5, 9]], "junction"),
        ([[4, -5], [6, 5]], "junction"),
        ([[15, 5], [15, 15]], "near"),
        ([[20, 20], [20, 20]], "near"),
    ],
)
def test_kinds_of_arc_in_any_pose(other, kind):
    segments = np.array([[[0, 0], [10, 0]], other])
    for pose in (np.eye(2), [[0, 70], [70, 0]]):
        assert list(segment_graph(segments @ pose).edges(data="kind")) == [(0, 1, kind)]


def test_nodes_are_rows():
    graph = segment_graph([[[0, 0], [6, 8]], [[5, 2], [5, 0]]])
    assert graph.nodes[0]["pos"] == (3, 4) and graph.nodes[0]["length"] == 10
    assert graph.nodes[1]["orientation"] == pytest.approx(np.pi / 2) and graph.nodes[1]["features"] == (1,)
    assert not len(segment_graph(np.zeros((0, 2, 2))))


def test_a_shared_border_is_one_node_of_both_features(tmp_path):
    fields = [shapely.box(x, 5.7e6, x + 100, 5.7e6 + 100) for x in (500_000, 500_100)]
    frame = geopandas.GeoDataFrame(geometry=fields, index=["west", "east"], crs=32631)
    graph = segment_graph(frame)
    assert [pos for node, pos in graph.nodes("pos") if graph.nodes[node]["features"] == ("west", "east")] == [
        (500_100, 5_700_050)
    ]
    frame.to_crs(4326).to_file(tmp_path / "fields.gpkg")
    lengths = [length for _, length in segment_graph(tmp_path / "fields.gpkg").nodes("length")]
    assert lengths == pytest.approx([100] * 7, rel=0.01)


@pytest.mark.parametrize("lines", [np.zeros((3, 2)), np.full((1, 2, 2), np.nan), [["a"]]])
def test_bad_arrays_are_refused(lines):
    with pytest.raises(InputError, match="lines"):
        segment_graph(lines)


def test_the_final_graph_is_the_segment_graph_of_what_is_left(f1):
    scene = simulate_lines(120, seed=1, missed=0.1, clutter=0.3, trim=0.02)
    graphs = segment_graph(scene.data), segment_graph(scene.map)
    match = match_graphs(*graphs, "pos", ["length", "orientation"], ["kind"], warp=False)
    assert f1(match, dict(scene.truth.tolist())) > 0.9
    kept = sorted(match.mapping)
    expected = {(kept[a], kept[b], kind) for a, b, kind in segment_graph(scene.data[kept]).edges(data="kind")}
    assert {(*sorted(ends), kind) for *ends, kind in match.graphs[0].edges(data="kind")} == expected


@pytest.mark.parametrize(
    "given", [lambda s: s.reshape(-1, 1, 4).astype("float32"), lambda s: list(shapely.linestrings(s))]
)
def test_opencv_s_segments_and_shapely_s_lines_give_the_graph_of_an_array(given):
    segments = np.array([[[0, 0], [10, 0]], [[10, 0], [10, 8]], [[0, 3], [7, 3]]], float)
    found, expected = (sorted(segment_graph(s).edges(data="kind")) for s in (given(segments), segments))
    assert found == expected


def test_opencv_s_none_for_no_lines_is_an_empty_graph():
    assert len(segment_graph(None)) == 0
