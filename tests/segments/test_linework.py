import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from superclique.errors import LimitError
from superclique.segments.chains import chains_of
from superclique.segments.geometry import (
    canonical,
    divided,
    lengths,
    points_along,
    spacing_of,
    typical_length,
)
from superclique.segments.linework import Tracing, rejoined, trace
from superclique.segments.paths import number_points

METRES = Tracing(tolerance=2, widest=25)


def traced(*shapes, tracing=METRES):
    return trace(np.array([shapely.from_wkt(s) if isinstance(s, str) else s for s in shapes]), tracing)


def drawn(lines):
    return shapely.multilinestrings(shapely.linestrings(lines.segments))


def shared_length(lines):
    return lengths(lines.segments)[np.bincount(lines.owner_segment) > 1].sum()


def fields(seed):
    """A coverage of polygons whose borders wind."""
    rng, land = np.random.default_rng(seed), shapely.box(0, 0, 1000, 1000)
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, 1000, (12, 2)))))
    cells = shapely.segmentize(shapely.intersection(cells, land), 15)
    return shapely.transform(cells, lambda xy: xy + 8 * np.sin(xy[:, ::-1] / 40))


@given(st.integers(0, 10_000))
def test_a_winding_line_is_followed_within_the_tolerance(seed):
    line = shapely.LineString(np.random.default_rng(seed).normal([4, 0], 3, (60, 2)).cumsum(axis=0))
    lines = traced(line)
    assert len(lines) < 40
    assert shapely.distance(shapely.points(line.coords), drawn(lines)).max() <= 2
    np.testing.assert_allclose(np.diff(lines.owner_span)[:, 0], lengths(lines.segments) / drawn(lines).length)


@given(st.integers(0, 10_000))
def test_borders_count_once_whatever_the_order_of_the_features(seed):
    cells = fields(seed)
    lines, reverse = (traced(*each, tracing=Tracing(2, None, "outline")) for each in (cells, cells[::-1]))
    rim = shapely.segmentize(shapely.box(0, 0, 1000, 1000), 15)
    rim = shapely.transform(rim, lambda xy: xy + 8 * np.sin(xy[:, ::-1] / 40))
    assert drawn(lines).length == pytest.approx((shapely.length(cells).sum() + rim.length) / 2, rel=0.02)
    assert drawn(lines).normalize() == drawn(reverse).normalize()
    np.testing.assert_allclose(np.bincount(lines.owner_feature, np.abs(np.diff(lines.owner_span)[:, 0])), 1)


def test_borders_digitised_apart_are_one_border():
    lines = traced(
        shapely.box(0, 0, 100, 200), shapely.box(100.2, 0.1, 200, 80), shapely.box(99.9, 80, 200, 150)
    )
    assert shared_length(lines) == pytest.approx(150 + 100, abs=1)
    assert drawn(lines).length == pytest.approx(600 + 300 + 150, abs=2)


def test_duplicates_are_one_segment_that_each_runs_its_own_way():
    lines = traced("LINESTRING (0 0, 90 0)", "LINESTRING (90 30, 90 0, 0 0)")
    assert lines.segments.tolist() == [[[0, 0], [90, 0]], [[90, 30], [90, 0]]]
    assert (lines.owner_segment.tolist(), lines.owner_feature.tolist()) == ([0, 0, 1], [0, 1, 1])
    np.testing.assert_allclose(lines.owner_span, [[0, 1], [1, 0.25], [0, 0.25]])


@pytest.mark.parametrize(
    ("shape", "length"),
    [
        (None, 0),
        ("POINT (1 1)", 0),
        ("LINESTRING EMPTY", 0),
        ("POLYGON EMPTY", 0),
        ("LINESTRING (1 1, 1 1)", 0),
        ("LINESTRING Z (0 0 5, 0 0 6, 30 40 900)", 50),
        ("MULTILINESTRING ((0 0, 0 50), (10 0, 10 70))", 120),
        ("GEOMETRYCOLLECTION (POINT (0 0), GEOMETRYCOLLECTION (MULTILINESTRING ((0 0, 0 50))))", 50),
        ("POLYGON ((0 0, 400 300, 400 0, 0 300, 0 0))", 1600),
        ("POLYGON ((0 0, 100 0, 0 0, 0 0))", 100),
        ("POLYGON Z ((0 0 1, 300 0 1, 300 400 1, 0 0 1), (200 50 1, 230 50 1, 230 90 1, 200 50 1))", 1320),
    ],
)
def test_awkward_geometries(shape, length):
    lines = traced("LINESTRING (-9 -9, -9 -19)", shape)
    assert lengths(lines.segments)[lines.owner_segment[lines.owner_feature == 1]].sum() >= length - 1e-9
    assert drawn(lines).length == pytest.approx(10 + length)


@pytest.mark.parametrize(
    "axis",
    [
        "LINESTRING (0 0, 200 30)",
        "LINESTRING (0 0, 150 0, 190 120)",
        "MULTILINESTRING ((0 0, 300 0), (140 0, 160 90))",
        "LINESTRING (0 0, 200 0, 200 150, 0 150, 0 0)",
    ],
)
def test_a_ragged_thin_polygon_becomes_its_centre_line(axis):
    axis = shapely.from_wkt(axis)
    hedge = shapely.transform(axis.buffer(5).segmentize(3), lambda xy: xy + np.sin(xy[:, ::-1] / 2))
    lines = traced(hedge)
    assert shapely.hausdorff_distance(drawn(lines), axis, densify=0.1) < 7
    assert np.median(shapely.distance(shapely.points(lines.segments.mean(axis=1)), axis)) < 1.5
    assert drawn(lines).length == pytest.approx(axis.length, rel=0.07)
    np.testing.assert_allclose(lines.width, 10, rtol=0.15)


def test_strip_fields_keep_their_borders_unless_asked():
    strips = [shapely.box(0, y, 300, y + 20) for y in range(0, 120, 20)]
    assert not traced(*strips).width.any()
    assert traced(*strips, tracing=Tracing(2, 25, "centre")).width.tolist() == [20] * 6


def test_a_pile_of_coincident_lines_is_refused():
    with pytest.raises(LimitError, match="500 lines coincide"):
        traced(*["LINESTRING (0 0, 90 0)"] * 500)


def hedges(seed):
    """Winding lines that cross, one that ends on the side of another, a staircase and a ring."""
    rng = np.random.default_rng(seed)
    walks = rng.uniform(0, 100, (4, 1, 2)) + rng.normal(rng.normal(0, 9, (4, 1, 2)), 3, (4, 25, 2)).cumsum(1)
    stairs = np.array([[0, 0], [0, 3], [20, 3], [20, 0], [50, 0], [50, 30]]) + rng.uniform(0, 100, 2)
    stem = [walks[0, 3] * 0.3 + walks[0, 4] * 0.7, rng.uniform(0, 100, 2)]
    ring = shapely.Point(rng.uniform(0, 100, 2)).buffer(40).exterior.coords
    return np.array([shapely.LineString(xy) for xy in (*walks, stairs, stem, ring)])


def in_pieces(lines):
    xy, line = shapely.get_coordinates(lines, return_index=True)
    return shapely.linestrings(divided(np.stack([xy[:-1], xy[1:]], axis=1)[np.diff(line) == 0], 4)[0])


REWRITINGS = {
    "cut": in_pieces,
    "densified": lambda lines: shapely.segmentize(lines, 1.7),
    "dissolved": lambda lines: np.array([shapely.union_all(lines)]),
    "merged": lambda lines: shapely.get_parts(shapely.line_merge(shapely.union_all(lines))),
    "reversed": lambda lines: shapely.reverse(lines[::-1]),
    "twice": lambda lines: np.concatenate([lines, shapely.segmentize(lines, 5)]),
}


@pytest.mark.parametrize("tracing", [METRES, Tracing()], ids=["metres", "no unit"])
@pytest.mark.parametrize("rewriting", REWRITINGS)
def test_the_segments_do_not_depend_on_how_the_lines_are_written(rewriting, tracing):
    for lines in map(hedges, range(12)):
        one, other = (canonical(trace(x, tracing).segments)[0] for x in (lines, REWRITINGS[rewriting](lines)))
        np.testing.assert_allclose(one, other, atol=1e-6)


@given(st.integers(0, 10_000))
def test_each_piece_owns_its_own_part_of_a_segment(seed):
    pieces = in_pieces(hedges(seed))
    lines = trace(pieces, Tracing(0))
    np.testing.assert_allclose(lines.feature_lengths(), shapely.length(pieces), atol=1e-3)
    shares = np.random.default_rng(seed).random((len(lines), 2))
    owned = lines.owned(np.arange(len(lines)), shares)
    on_pieces = shapely.line_interpolate_point(pieces[owned.feature, None], owned.on_feature, normalized=True)
    on_segments = points_along(lines.segments[owned.row], owned.on_segment).reshape(-1, 2)
    np.testing.assert_allclose(shapely.get_coordinates(on_pieces), on_segments, atol=1e-3)
    np.testing.assert_allclose(np.bincount(owned.row, np.diff(owned.on_segment)[:, 0]), np.diff(shares)[:, 0])


def test_an_array_that_was_cut_is_whole_again():
    whole = np.random.default_rng(0).uniform(0, 100, (30, 2, 2))
    parts, row = divided(whole, 7)
    lines = rejoined(parts)
    np.testing.assert_allclose(lines.segments, whole)
    assert lines.owner_segment.tolist() == row.tolist()


def test_chains_run_head_to_tail_between_junctions():
    segments = traced("LINESTRING (0 0, 50 9, 99 0, 150 20)", "LINESTRING (99 60, 90 30, 99 0)").segments
    chains = chains_of(np.concatenate([segments, traced(shapely.box(200, 0, 300, 90)).segments]))
    assert sorted(np.diff(chains.first)) == [1, 2, 2, 4]
    chains = chains_of(segments)
    steps, within = chains.along(segments), np.diff(chains.chain) == 0
    assert (steps[1:, 0] == steps[:-1, 1])[within].all()


def test_a_scrambled_polygon_is_only_its_sides():
    assert len(traced(shapely.Polygon(np.random.default_rng(0).uniform(0, 3000, (300, 2))))) <= 300


def test_one_endless_line_leaves_the_scales_of_a_map_alone():
    segments = canonical(traced(*fields(0)).segments)[0]
    spoilt = np.concatenate([segments, [[[500, 500], [-5e5, -5e6]]]])
    assert typical_length(spoilt) == pytest.approx(typical_length(segments), rel=0.25)
    assert spacing_of(spoilt) == pytest.approx(spacing_of(segments), rel=0.25)


@given(st.lists(st.tuples(*2 * [st.sampled_from([0.0, -0.0, 1.0, 2.5, 1e300])]), max_size=30))
def test_points_are_numbered_in_order_of_first_appearance(points):
    distinct = list(dict.fromkeys(points))
    assert number_points(np.reshape(points, (-1, 2))).tolist() == [*map(distinct.index, points)]


def test_a_centre_line_ignores_where_its_ring_starts_and_which_way_it_runs():
    axis = np.random.default_rng(0).normal((20, 0), 6, (12, 2)).cumsum(axis=0)
    ring = shapely.get_coordinates(shapely.buffer(shapely.linestrings(axis), 4))[:-1]
    first, *others = (
        trace(np.array([shapely.polygons(each)]), Tracing(0.5, 20.0)).segments
        for each in (ring, ring[::-1], np.roll(ring, 17, axis=0))
    )
    assert all(np.array_equal(first, each) for each in others)
