import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from superclique.relations.junctions import find_junctions

TEE = np.array([[[0, 0], [100, 0]], [[200, 0], [100, 0]], [[100, 0], [110, 90]]], float)


def trimmed(segments, shares):
    start, step = segments[:, :1], np.diff(segments, axis=1)
    return start + np.asarray(shares)[..., None] * step


def test_three_ends_make_one_junction_of_all_three():
    found = find_junctions(TEE, 1.0)
    assert sorted(found.degree) == [1, 1, 1, 3]
    segment, junction, _ = found.members()
    assert segment[found.degree[junction] == 3].tolist() == [0, 1, 2]


def test_a_stem_stands_on_a_bar_that_runs_through():
    found = find_junctions(np.array([[[0, 0], [200, 0]], [[50, 1], [50, 90]]], float), 2.0)
    assert (found.through.tolist(), found.passed.tolist()) == ([0], [found.of_ends[1, 0]])
    assert found.share == pytest.approx([0.25])
    assert found.members()[2] == pytest.approx([0, 0.25, 1, 0, 1])


def test_ends_that_stop_short_meet_where_their_lines_do():
    short = trimmed(TEE, [[0, 0.95], [0, 0.83], [0.1, 1]])
    assert find_junctions(short, 1.0).degree.max() == 1
    found = find_junctions(short, 1.0, shortfall=0.25)
    assert found.xy[found.degree == 3] == pytest.approx(np.array([[100, 0]]))


def test_fragments_continue_across_a_gap_and_crossing_lines_do_not_meet():
    lines = np.array([[[0, 0], [90, 0]], [[110, 0], [200, 0]], [[40, -50], [40, 50]]], float)
    found = find_junctions(lines, 1.0, shortfall=0.25)
    assert found.of_ends[0, 1] == found.of_ends[1, 0]
    assert sorted(found.degree) == [1, 1, 1, 1, 2]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_junctions_are_the_clusters_of_ends_that_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    corners = 100.0 * np.indices((5, 5)).reshape(2, -1).T + rng.uniform(-20, 20, (25, 2))
    segments = corners[[rng.choice(25, 2, replace=False) for _ in range(30)]] + rng.uniform(-1, 1, (30, 2, 2))
    ends = segments.reshape(-1, 2)
    expected = connected_components(cdist(ends, ends) <= 3)[1]
    assert (find_junctions(segments, 3.0).of_ends.ravel() == expected).all()
