import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from superclique.errors import LimitError
from superclique.segments.geometry import lengths
from superclique.segments.linework import Tracing, trace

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
