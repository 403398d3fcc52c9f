import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree

from superclique.engine.grouping import DelaunayGrouping, graph_of
from superclique.engine.spatial import box_tree, nearest

seeds = st.integers(0, 2**16)


def edges_of(xy, kept=None):
    kept = np.ones(len(xy), bool) if kept is None else kept
    return {tuple(sorted(edge)) for edge in graph_of(DelaunayGrouping(np.array(xy, float)), kept)[0].tolist()}


def from_scratch(xy, kept):
    corners = np.sort(np.flatnonzero(kept)[Delaunay(xy[kept]).simplices]).tolist()
    return {pair for a, b, c in corners for pair in ((a, b), (b, c), (a, c))}


@given(seeds, st.integers(10, 300))
def test_regrouping_equals_grouping_from_scratch(seed, size):
    rng = np.random.default_rng(seed)
    xy, kept = rng.normal(size=(size, 2)) * rng.uniform(0.2, 3, (size, 1)), rng.random(size) < 0.6
    kept[:3] = True
    assert edges_of(xy, kept) == from_scratch(xy, kept)


@given(seeds)
def test_a_deleted_node_gets_the_ring_that_it_would_have_if_reinstated(seed):
    rng = np.random.default_rng(seed)
    xy, kept = rng.random((60, 2)), np.arange(60) >= 25
    rings = DelaunayGrouping(xy).supercliques(np.arange(25), kept)
    for node in (0, 24):
        ring = rings.neighbour[rings.start[node] : rings.start[node + 1]]
        assert set(ring) == {b for a, b in from_scratch(xy, kept | (np.arange(60) == node)) if a == node}
        heading = np.angle((xy[ring] - xy[node]) @ [1, 1j])
        assert (np.diff(np.roll(heading, -heading.argmin())) > 0).all()


def test_large_coordinates_do_not_change_the_graph():
    xy = np.random.default_rng(0).random((2000, 2)) * 100
    assert edges_of(xy + 5.7e6) == edges_of(xy)


def test_a_square_grid_has_no_diagonals():
    grid = np.argwhere(np.ones((6, 6))) @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    assert edges_of(grid) == {(n, n + 1) for n in range(36) if n % 6 < 5} | {(n, n + 6) for n in range(30)}


@pytest.mark.parametrize(
    ("xy", "edges"),
    [
        (np.zeros((0, 2)), set()),
        ([[1, 2]], set()),
        ([[1, 2]] * 50, set()),
        ([[0, 0], [1, 1]], {(0, 1)}),
        ([[0, 0], [2, 2], [1, 1], [3, 3]], {(0, 2), (1, 2), (1, 3)}),
    ],
)
def test_degenerate_points_have_defined_graphs(xy, edges):
    assert edges_of(xy) == edges


@given(seeds)
def test_nearest_among_a_subset_equals_a_tree_of_that_subset(seed):
    rng = np.random.default_rng(seed)
    xy, places, among = rng.random((200, 2)), rng.random((20, 2)), rng.random(200) < 0.3
    expected = KDTree(xy[among]).query(places, 5, distance_upper_bound=0.15)[1]
    found = nearest(box_tree(xy), places, 5, among, 0.15)
    assert np.array_equal(found, np.append(np.flatnonzero(among), -1)[expected])
