import numpy as np
import pytest

from superclique.relations.arcs import perceptual_arcs
from superclique.relations.groups import cuts, joins, merges
from superclique.relations.junctions import find_junctions
from superclique.relations.neighbours import ARC_KINDS

# A bar with a stem, a line in two fragments, and two carriageways.
LINES = np.array(
    [
        [[0, 0], [200, 0]],
        [[50, 0], [50, 90]],
        [[0, 300], [90, 300]],
        [[200, 300], [100, 300]],
        [[0, 600], [200, 600]],
        [[300, 610], [100, 610]],
    ],
    float,
)
JUNCTIONS = find_junctions(LINES, 1.0, shortfall=0.1)


def test_a_bar_is_cut_at_its_stem():
    assert cuts(LINES, JUNCTIONS).lines.segments.tolist() == [[[0, 0], [50, 0]], [[50, 0], [200, 0]]]


def test_fragments_are_joined_and_keep_their_directions():
    joined = joins(LINES, JUNCTIONS, 1.0).lines
    assert joined.segments.tolist() == [[[0, 300], [200, 300]]]
    assert joined.owner_feature.tolist() == [2, 3]
    assert joined.owner_part == pytest.approx(np.array([[0, 0.45], [0.5, 1]]))
    assert joined.owner_span.tolist() == [[0, 1], [1, 0]]


def test_carriageways_are_merged_where_they_run_side_by_side():
    merged, share = merges(LINES, 20.0)
    assert merged.lines.segments.tolist() == [[[100, 605], [200, 605]]]
    assert share == pytest.approx(200 / 880)


def test_each_relation_is_an_arc_of_its_kind():
    edges, kinds = perceptual_arcs(LINES, 1.0, 0.1, 20.0)
    found = {(*sorted(edge), ARC_KINDS[kind]) for edge, kind in zip(edges.tolist(), kinds, strict=True)}
    assert found == {(0, 1, "junction"), (2, 3, "collinear"), (4, 5, "parallel")}


def test_a_join_is_likelier_the_straighter_it_is_and_where_nothing_branches_off():
    def odds(aside, *others):
        segments = np.array([[[0, 0], [48, aside]], [[52, aside], [100, 0]], *others], float)
        return joins(segments, find_junctions(segments, 5, shortfall=0.1), 5).odds.item()

    assert odds(0) > odds(1) > 10 * odds(4) > 0
    assert odds(0, [[50, 0], [50, 60]]) == pytest.approx(0.15 * odds(0))
