import numpy as np
import pytest
from scipy import stats

from superclique.pairing.routes import Gates, find_routes
from superclique.points.likelihood import score_pairs
from superclique.segments.grid import grid_of

ROAD = np.array([[[0, 0], [100, 0]], [[200, 0], [100, 0]], [[100, 0], [100, 80]]], float)


def entries(segment, gates, lines=ROAD):
    routes = find_routes(np.array([segment], float), grid_of(lines), gates)
    return sorted(routes.entry[routes.route == k].tolist() for k in range(len(routes)))


def test_a_segment_without_a_length_has_no_route():
    assert entries([[50, 0], [50, 0]], Gates(8, 5, 0, 2)) == []


def test_a_segment_runs_on_through_a_junction_or_stops_there():
    assert entries([[10, 1], [190, 1]], Gates(8, 5, 0, 2)) == [[0], [0, 3], [3]]


def test_a_mere_overshoot_is_no_leg():
    assert entries([[10, 1], [101, 1]], Gates(8, 5, 0, 2)) == [[0]]


def test_on_a_rough_map_a_short_line_may_point_either_way():
    short = np.array([[[5, 0], [5, 20]]], float)
    assert entries([[0, 5], [20, 5]], Gates(8, 5, 0, 2), short) == []
    assert entries([[0, 5], [20, 5]], Gates(40, 40, 40, 2), short) == [[0], [1]]


def test_a_pair_s_score_is_student_s_density_of_the_attributes_that_it_has():
    differences = np.array([[0.5, -1, 2], [0.5, np.nan, 2]])
    rows = [row[~np.isnan(row)] for row in differences]
    expected = [1 + stats.multivariate_t(np.zeros(len(row)), df=6).logpdf(row) for row in rows]
    assert score_pairs(np.ones(2), differences, 6.0) == pytest.approx(expected)
