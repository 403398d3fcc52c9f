"""Decisions and the next edition, on registers small enough to work out by hand."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString as Line

from superclique import InputError
from superclique.changes.editing.chainage import Chainage, Spans
from superclique.changes.editing.edition import next_edition
from superclique.changes.editing.new_ids import new_ids
from superclique.changes.editing.register import Register
from superclique.io.decisions import read_decisions
from superclique.segments.linework import Tracing

CRS, ORIGIN = "EPSG:32631", (500_000, 5_300_000)
HEDGES = {
    "H01": Line([(0, 0), (200, 0), (400, 0), (400, 100)]),
    "H02": Line([(0, 300), (400, 300)]),
    "H03": Line([(0, 0), (0, 300)]),
    "H04": Line([(0, 310), (400, 310)]),  # across a lane from H02
}
GAP, PLANTED = Line([(100, 0), (160, 0)]), Line([(200, 12), (220, 150), (200, 288)])


def table(shapes, crs=CRS, **columns):
    placed = geopandas.GeoSeries(list(shapes), crs=CRS).translate(*ORIGIN).to_crs(crs)
    return geopandas.GeoDataFrame(columns, geometry=placed)


def local(frame):
    return frame.geometry.to_crs(CRS).translate(*(-np.array(ORIGIN)))


def hedges(shapes=HEDGES, crs=CRS):
    count = len(shapes)
    return table(shapes.values(), crs, ref=list(shapes), height=range(count), laid=[True] * count)


def decided(*rows, crs=CRS):
    """Rows of (decision, map id or None, shape), and perhaps the day."""
    return read_decisions(
        table(
            [row[2] for row in rows],
            4326,
            change=["gone" if row[1] else "new" for row in rows],
            map_id=[row[1] for row in rows],
            decision=[row[0] for row in rows],
            note="seen",
            decided=[row[3] if len(row) > 3 else "2024-06-01" for row in rows],
        ),
        crs,
    )


def update(frame, gone=(), new=(), decisions=None, after=None, undecided=(), **options):
    """`gone` has rows of (map id, shape, probability), and `new` of (shape, probability)."""
    crs, after = frame.crs, pd.Timestamp(after)
    lost = table([r[1] for r in gone], crs, map_id=[r[0] for r in gone], probability=[r[2] for r in gone])
    found = table([r[0] for r in new], crs, probability=[r[1] for r in new])
    register = Register.of(frame, pd.Index(frame["ref"]), 15.0, Tracing(0.3, 25.0))
    return next_edition(
        register,
        lost.assign(after=after),
        found.assign(after=after),
        read_decisions(None, crs) if decisions is None else decisions,
        undecided=pd.Index(undecided),
        id_field="ref",
        **options,
    )


def lengths(edition):
    return dict(zip(edition.features["ref"], local(edition.features).length.round(1), strict=True))


WHOLE = {"H01": 500, "H02": 400, "H03": 300, "H04": 400}
intervals = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(1, 12)), max_size=6)


def spans(rows):
    row, low, size = np.array(rows, int).reshape(-1, 3).T
    return Spans(row, low.astype(float), (low + size).astype(float))


def cells(spans):
    ranges = zip(spans.row, spans.low.astype(int), spans.high.astype(int), strict=True)
    return {(row, cell) for row, low, high in ranges for cell in range(low, high)}


@given(intervals, intervals, st.booleans())
def test_spans_subtract_and_merge_as_sets_do(one, other, later_only):
    one, other = spans(one), spans(other)
    taken = {(row, cell) for by, cell in cells(other) for row in range(by if later_only else 3)}
    assert cells(one.minus(other, later_only=later_only)) == cells(one) - taken
    assert cells(one.merged(0)) == cells(one)
    assert one.merged(0).length.sum() == len(cells(one))


def test_a_stretch_across_the_start_of_a_ring_is_two_intervals_and_a_crossing_line_none():
    ring = Chainage.of(np.array([shapely.box(0, 0, 100, 100).exterior]), 10)
    found = ring.along(np.array([Line([(70, 0), (100, 0), (100, 20)]), Line([(50, -30), (50, 30)])]), 10)
    assert found.row.tolist() == [0, 0]
    np.testing.assert_allclose(np.c_[found.low, found.high] - ring.start, [[0, 20], [370, 400]])


def test_a_border_that_is_drawn_twice_is_found_on_both_lines_and_not_across_the_lane():
    lines = Chainage.of(np.array([Line([(0, y), (100, y)]) for y in (0, 0.05, 6)]), 10)
    assert lines.line_of(lines.along(np.array([Line([(20, -1), (60, -1)])]), 10)).tolist() == [0, 1]


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857"])
def test_gaps_are_cut_losses_removed_and_new_lines_joined(crs):
    frame = hedges(crs=crs).set_axis([10, 20, 30, 40])
    before = frame.copy(deep=True)
    gone = [("H01", GAP, 0.9), ("H03", HEDGES["H03"], 0.8), ("H04", HEDGES["H04"], 0.4)]
    edition = update(frame, gone, [(PLANTED, 0.9), (Line([(50, 100), (50, 200)]), 0.4)])
    features = edition.features
    assert (features.index.tolist(), features["ref"].tolist()) == (
        [10, 20, 40, 41],
        ["H01", "H02", "H04", "H05"],
    )
    assert features.columns.equals(frame.columns)
    assert features["height"].tolist() == [0, 1, 3, pd.NA]
    left = shapely.MultiLineString([[(0, 0), (100, 0)], [(160, 0), (200, 0), (400, 0), (400, 100)]])
    assert local(features)[10].equals_exact(left, 0.01)
    assert features.geometry[[20, 40]].geom_equals_exact(frame.geometry[[20, 40]], 0).all()
    start, end = shapely.get_point(features.geometry[41], [0, -1])
    assert start.distance(features.geometry[10]) < 1e-9
    assert end.distance(features.geometry[20]) < 1e-9
    assert edition.log["action"].tolist() == ["cut", "removed", "kept", "added", "left out"]
    assert edition.log["map_id"][:4].tolist() == ["H01", "H03", "H04", "H05"]
    assert edition.log["length"][:2].tolist() == pytest.approx([60, 300], rel=0.001)
    pd.testing.assert_frame_equal(frame, before)


def test_heights_stay_and_stubs_go():
    frame = hedges({"a": Line([(0, 0, 10), (100, 0, 20), (200, 0, 40)])})
    edition = update(frame, [("a", Line([(150, 0), (194, 0)]), 1.0)], [(Line([(100, 5), (100, 90)]), 1.0)])
    assert {z for _, _, z in edition.features.geometry[1].coords} == {20}
    np.testing.assert_allclose(local(edition.features)[0].coords, [[0, 0, 10], [100, 0, 20], [150, 0, 30]])


def test_measures_stay():
    frame = geopandas.GeoDataFrame(
        {"ref": ["a"]}, geometry=[shapely.from_wkt("LINESTRING M (0 0 5, 200 0 7)")]
    )
    gone = geopandas.GeoDataFrame(
        {"map_id": ["a"], "probability": 1.0}, geometry=[Line([(100, 0), (200, 0)])]
    )
    register = Register.of(frame, pd.Index(["a"]), 15.0, Tracing())
    edition = next_edition(register, gone, gone[:0], read_decisions(None, None), undecided=pd.Index([]))
    assert edition.features.geometry[0].wkt == "LINESTRING M (0 0 5, 100 0 6)"


def test_new_lines_meet_each_other_and_lose_their_overshoot():
    new = [(Line([(200, -10), (200, 290)]), 1.0), (Line([(10, 150), (188, 150)]), 1.0)]
    first, second = local(update(hedges(), new=new).features)[4:]
    assert first.bounds == pytest.approx((200, 0, 200, 300))
    assert second.bounds == pytest.approx((0, 150, 200, 150))


def test_thin_polygons_stay_polygons():
    frame = hedges({name: line.buffer(3, cap_style="flat") for name, line in list(HEDGES.items())[:3]})
    edition = update(frame, [("H01", GAP, 0.9), ("H03", HEDGES["H03"], 0.9)], [(PLANTED, 0.9)])
    cut, same, added = edition.features.geometry
    assert (cut.geom_type, added.geom_type) == ("MultiPolygon", "Polygon")
    assert cut.area == pytest.approx(frame.area[0] - 6 * 60, rel=0.005)
    assert added.area == pytest.approx(6 * 297, rel=0.03)
    assert added.distance(same) < 1e-6 > added.intersection(same).area


def test_the_outlines_of_fields_are_not_cut():
    frame = hedges({"a": shapely.box(0, 0, 400, 300), "b": shapely.box(400, 0, 700, 300)})
    edition = update(frame, [("a", GAP, 0.9)], [(PLANTED, 0.9)])
    pd.testing.assert_frame_equal(edition.features, frame)
    assert edition.log["reason"].str.contains("areas").all()


def test_decisions_come_before_the_threshold_and_the_status():
    gone = [
        ("H01", Line([(90, 0), (175, 0)]), 0.99),
        ("H02", HEDGES["H02"], 0.3),
        ("H03", HEDGES["H03"], 0.9),
    ]
    shifted = shapely.transform(PLANTED, lambda xy: xy + np.array([6, 0]))
    unseen = Line([(300, 0), (300, 300)])
    decisions = decided(
        ("wrong", "H01", GAP),
        ("confirmed", "H02", HEDGES["H02"]),
        ("wrong", None, shifted),
        ("confirmed", None, unseen),
    )
    edition = update(hedges(), gone, [(PLANTED, 0.99)], decisions, undecided=["H02", "H03"])
    assert lengths(edition) == {"H01": 500, "H03": 300, "H04": 400, "H05": 310}
    assert edition.log["basis"].tolist() == ["decision", "decision", "probability", "decision", "decision"]
    assert edition.log["note"][1] == "seen"
    assert set(edition.decisions["outcome"]) == {"applied"}


def test_one_decision_over_two_findings_is_one_row_of_the_log():
    gone = [("H02", Line([(0, 300), (100, 300)]), 0.6), ("H02", Line([(200, 300), (400, 300)]), 0.7)]
    short = Line([(100, 100), (100, 120)])
    decisions = decided(("confirmed", "H02", HEDGES["H02"]), ("confirmed", None, short))
    log = update(hedges(), gone, [(Line([(102, 100), (102, 122)]), 0.4)], decisions).log
    assert (log["action"].tolist(), log["length"].round().tolist()) == (["removed", "added"], [400, 20])


def test_a_decision_on_a_part_leaves_the_rest_to_the_images():
    decisions = decided(("wrong", "H02", Line([(100, 300), (200, 300)])))
    assert lengths(update(hedges(), [("H02", HEDGES["H02"], 0.9)], (), decisions)) == WHOLE | {"H02": 100}


def test_what_people_changed_is_not_changed_back_a_year_later():
    decisions = decided(
        ("confirmed", "H03", HEDGES["H03"]), ("confirmed", "H01", GAP), ("confirmed", None, PLANTED)
    )
    first = update(hedges(), decisions=decisions).features
    second = update(first, [("H05", local(first).iloc[-1], 0.9)], [(HEDGES["H03"], 0.9)], decisions)
    pd.testing.assert_frame_equal(second.features, first)
    assert set(second.decisions["outcome"]) == {"done"}


def test_a_loss_never_takes_the_hedge_across_the_lane():
    lane = shapely.MultiLineString([HEDGES["H02"], HEDGES["H04"]])
    decisions = decided(("confirmed", "both", HEDGES["H02"]))
    first = update(hedges({"both": lane}), decisions=decisions)
    assert lengths(first) == lengths(update(first.features, decisions=decisions)) == {"both": 400}


def test_renumbered_features_are_protected_but_not_removed():
    decisions = decided(("wrong", "old 1", GAP), ("confirmed", "old 3", HEDGES["H03"]))
    edition = update(hedges(), [("H01", GAP, 0.9)], (), decisions)
    assert lengths(edition) == WHOLE
    assert edition.decisions["reason"].tolist() == ["", "the line there has another id"]


def test_decisions_that_do_not_fit_are_listed():
    decisions = decided(
        ("wrong", "H01", Line([(100, 100), (200, 100)])),
        ("confirmed", None, Line([(90_000, 0), (90_100, 0)])),
        ("confirmed", "H02", shapely.Point(0, 300)),
        ("confirmed", "H02", None),
    )
    edition = update(hedges(), decisions=decisions)
    assert lengths(edition) == WHOLE
    assert edition.decisions["outcome"].tolist() == ["misfit"] * 4


def test_a_later_decision_or_a_later_change_overrules():
    decisions = decided(
        ("wrong", "H03", HEDGES["H03"], "2024-09-01"), ("confirmed", "H03", HEDGES["H03"], "2024-02-01")
    )
    gone = [("H03", HEDGES["H03"], 0.9)]
    kept = update(hedges(), gone, (), decisions, after="2024-08-20")
    assert (lengths(kept), kept.decisions["outcome"].tolist()) == (WHOLE, ["superseded", "applied"])
    lost = update(hedges(), gone, (), decisions, after="2024-09-20")
    assert ("H03" in lengths(lost), lost.decisions["outcome"].tolist()) == (False, ["superseded", "misfit"])


def test_findings_that_were_applied_already_change_nothing():
    findings = [("H01", GAP, 0.9), ("H03", HEDGES["H03"], 0.9)], [(PLANTED, 0.9)]
    first = update(hedges(), *findings).features
    pd.testing.assert_frame_equal(update(first, *findings).features, first)


@pytest.mark.parametrize(
    ("taken", "expected"),
    [
        ([3, 41], [42, 43]),
        (["7", "9"], ["10", "11"]),
        (["ash", "new-1", "oak"], ["new-2", "new-3"]),
        ([1.5], [2, 3]),
    ],
)
def test_new_ids_go_on_from_the_old(taken, expected):
    assert new_ids(pd.Index(taken), 2).tolist() == expected


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "shp"])
def test_decisions_are_read_as_a_gis_saves_them(tmp_path, suffix):
    columns = {
        "CHANGE": ["Gone", "new", "new"],
        "Map_ID": [7.0, None, None],
        "Decision": [" Wrong", "confirmed", None],
    }
    table([GAP, PLANTED, PLANTED], 3857, **columns).to_file(tmp_path / f"d.{suffix}")
    read = read_decisions([tmp_path / f"d.{suffix}"] * 2, CRS)
    assert read.iloc[:, :4].values.tolist() == [["gone", "7", "wrong", ""], ["new", "", "confirmed", ""]]
    assert local(read)[0].equals_exact(GAP, 0.01)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"name": ["a"]}, "no decisions"),
        ({"change": ["gone"], "decision": ["yes"]}, "'yes' in the field `decision`"),
        ({"map_id": [3], "decision": ["confirmed"]}, "field `change`"),
        ({"change": ["new"], "decision": ["wrong"], "decided": ["1/2/24"]}, "dates such as"),
        ({"change": ["new"], "decision": ["wrong"], "format_version": [2]}, "version 2"),
    ],
)
def test_unclear_decisions_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_decisions(table([GAP], **columns), CRS)


def test_an_id_that_looks_like_a_time_stays_an_id(tmp_path):
    table([GAP], change=["gone"], map_id=["12:30"], decision=["wrong"]).to_file(tmp_path / "d.geojson")
    assert read_decisions(tmp_path / "d.geojson", CRS)["map_id"].tolist() == ["12:30"]


def test_decisions_of_version_1_open_as_the_report_saved_them():
    read = read_decisions(Path(__file__).parents[1] / "stored" / "version_1" / "decisions.geojson", CRS)
    assert read.iloc[1, :5].tolist() == ["new", "", "wrong", "a row of bales", pd.Timestamp("2027-01-02")]
    assert read["map_id"].tolist() == ["H0000", "", "H0101", "H0129"]
    assert read.length[3] == pytest.approx(126.3, abs=0.2)


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326"])
def test_columns_that_hold_a_length_follow_the_edit_and_no_others(crs):
    shapes = HEDGES | {f"G{n}": Line([(1000, 50 * n), (1100 + 37 * n, 50 * n)]) for n in range(10)}
    frame = hedges(shapes, crs).assign(width=3.5, planted=np.arange(1990, 2004))
    metres = shapely.length(list(shapes.values()))
    frame = frame.assign(
        Shape_Length=shapely.length(frame.geometry.array), km=metres / 1000, m=metres.round().astype("int32")
    )
    frame.loc[1, "km"] = 9.0  # stale, and not edited
    features = update(frame, gone=[("H01", GAP, 0.9)], new=[(PLANTED, 0.9)]).features
    np.testing.assert_allclose(features["Shape_Length"], shapely.length(features.geometry.array))
    added = local(features).length.iloc[-1]
    assert features["km"].iloc[[0, 1, -1]].tolist() == pytest.approx([0.44, 9, added / 1000], rel=1e-3)
    assert features["m"].iloc[[0, -1]].tolist() == [440, round(added)]
    assert features.iloc[0][["width", "planted"]].tolist() == [3.5, 1990]
    assert features.iloc[-1][["width", "planted", "height"]].isna().all()


def test_a_new_line_that_ends_beside_a_junction_ends_on_it():
    edition = update(hedges(), new=[(Line([(-200, -150), (-9, 3)]), 0.9)])
    np.testing.assert_allclose(local(edition.features).iloc[-1].coords[-1], (0, 0), atol=1e-6)


def test_a_short_new_line_is_not_bent_out_of_its_shape():
    short = Line([(100, 20), (135, 20)])
    assert local(update(hedges(), new=[(short, 0.9)]).features).iloc[-1].equals_exact(short, 1e-6)


def test_a_new_line_keeps_the_end_at_which_it_leaves_a_hedge_at_a_sharp_angle():
    edition = update(hedges(), new=[(Line([(100, 0), (250, 105)]), 0.9)])
    assert local(edition.features).iloc[-1].distance(shapely.Point(100, 0)) < 1


@pytest.mark.parametrize(("radius", "aside"), [(18, 0), (12, 0), (9, 7), (14, 8)])
def test_a_gap_in_a_thin_polygon_takes_the_tree_that_stood_in_it(radius, aside):
    hedge = HEDGES["H02"].buffer(3, cap_style="flat") | shapely.Point(200, 300 + aside).buffer(radius)
    frame = hedges({"H02": hedge})
    edition = update(frame, [("H02", Line([(160, 300), (240, 300)]), 0.9)])
    assert edition.features.area.tolist() == pytest.approx([6 * 320], rel=0.005)
    assert update(frame, [("H02", HEDGES["H02"], 0.9)]).log["action"].tolist() == ["removed"]


def test_a_later_decision_on_a_new_line_overrules_though_it_is_drawn_apart():
    first, second = Line([(100, 100), (300, 100)]), Line([(100, 110), (300, 110)])
    decisions = decided(("confirmed", None, first, "2024-01-01"), ("wrong", None, second))
    assert lengths(update(hedges(), decisions=decisions)) == WHOLE
