"""From a folder of results to the next edition, and what else a register's keeper asks of the command."""

import json
import shutil
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

import superclique
from superclique.cli import main
from superclique.io import vectors
from superclique.plot.advice import advice_for
from superclique.report.private import public


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A survey that lacks five mapped hedges and has five more. The map also has a wall, and a far hedge."""
    folder = tmp_path_factory.mktemp("survey")
    fields = superclique.simulate_fields(300, seed=3) + np.array([500_000, 5_300_000])
    inner = np.argsort(np.hypot(*(fields.mean(axis=1) - fields.mean(axis=(0, 1))).T))[:150]
    chosen = inner[np.hypot(*np.diff(fields[inner], axis=1)[:, 0].T) > 120][::5]
    lost, planted = chosen[:5], chosen[5:10]
    seen = np.delete(fields, lost, axis=0)
    turned = np.arange(len(seen)) % 2 == 1
    seen[turned] = seen[turned, ::-1]
    values = {"oneway": np.where(turned, "-1", "yes"), "row": np.delete(np.arange(len(fields)), lost)}
    geopandas.GeoDataFrame(values, geometry=shapely.linestrings(seen + 20), crs=32631).to_file(
        folder / "survey.gpkg"
    )
    rows = np.delete(np.arange(len(fields)), planted)
    shapes = shapely.linestrings([*fields[rows], fields[0] + 30, fields[0] + 50_000])
    kinds = ["hedge"] * len(rows) + ["wall", "hedge"]
    table = {"fid": 2 * np.r_[rows, 900, 901] + 2, "kind": kinds, "height": 2, "formula": "=1+1"}
    geopandas.GeoDataFrame(table, geometry=shapes, crs=32631).to_file(folder / "map.gpkg")
    options = ["--where", "kind = 'hedge'", "--carry", "row", "--carry-one-way", "oneway"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "READ_WHOLE", 10)
        assert (
            run(
                "match", folder / "survey.gpkg", folder / "map.gpkg", *options, "-o", folder / "results"
            ).exit_code
            == 0
        )
    return SimpleNamespace(map=folder / "map.gpkg", results=folder / "results", lost=2 * lost + 2)


def test_the_edition_has_the_whole_layer_with_its_ids(survey, tmp_path):
    assert "5 features, 0 by decision" in run("update", survey.results, "-o", tmp_path / "next.gpkg").stdout
    old, new = (geopandas.read_file(path, fid_as_index=True) for path in (survey.map, tmp_path / "next.gpkg"))
    assert new.index.tolist() == [*old.index.drop(survey.lost), *range(1805, 1810)]
    assert new[:-5].geometry.geom_equals(old.geometry.drop(survey.lost)).all()
    assert (new["kind"][-5:] == "hedge").all() and new["height"][-5:].isna().all()
    assert geopandas.list_layers(tmp_path / "next.gpkg")["name"].tolist() == ["map"]
    log = pd.read_csv(tmp_path / "next_changes.csv", dtype=str)
    assert sorted(map(int, log["map_id"])) == [*sorted(survey.lost), *range(1805, 1810)]


def test_other_formats_keep_the_ids_in_a_field_and_text_as_text(survey, tmp_path):
    superclique.update_map(survey.results, tmp_path / "next.csv")
    table = pd.read_csv(tmp_path / "next.csv")
    assert (table["map_id"].iloc[-1], table["formula"][0]) == (1809, "'=1+1")


def test_an_edition_as_csv_reads_back_onto_the_same_ground(survey, tmp_path):
    edition = superclique.update_map(survey.results, tmp_path / "next.csv").features
    back = vectors.read_layer(tmp_path / "next.csv").frame
    assert back.crs == edition.crs
    assert shapely.equals_exact(back.geometry.array, edition.geometry.array, 1e-6).all()


def test_decisions_made_in_the_results_with_a_gis_count(survey, tmp_path):
    results = shutil.copytree(survey.results, tmp_path / "results")
    gone = geopandas.read_file(results / "result.gpkg", layer="gone")
    gone.assign(Decision=["wrong"] + [None] * 4).to_file(results / "result.gpkg", layer="gone")
    edition = superclique.update_map(results, tmp_path / "next.gpkg")
    assert edition.features.index.intersection(survey.lost).tolist() == [gone["map_id"][0]]


def test_neither_the_map_nor_an_earlier_edition_is_replaced(survey, tmp_path):
    before = survey.map.read_bytes()
    assert "is an input" in run("update", survey.results, "-o", survey.map, "--overwrite").stderr
    (tmp_path / "next.gpkg").touch()
    assert "exists" in run("update", survey.results, "-o", tmp_path / "next.gpkg").stderr
    assert "no results" in run("update", tmp_path, "-o", tmp_path / "other.gpkg").stderr
    assert (survey.map.read_bytes(), [path.name for path in tmp_path.iterdir()]) == (before, ["next.gpkg"])


def test_attributes_reach_their_features_and_turn_with_the_lines(survey):
    carried = geopandas.read_file(survey.results / "result.gpkg", layer="carried").dropna()
    assert len(carried) > 280
    assert (2 * carried["row"] + 2 == carried["map_id"]).all()
    assert set(carried["oneway"]) == {"yes"}


def test_a_mistyped_field_is_refused_before_the_match(survey, tmp_path, monkeypatch):
    monkeypatch.setattr(superclique, "match", pytest.fail)
    outcome = run("match", survey.map, survey.map, "--show", "hieght", "-o", tmp_path)
    assert "no field 'hieght' in the map. Its fields are: kind, height" in outcome.stderr


def test_a_series_leaves_its_totals_timeline_and_losses(series):
    totals = pd.read_csv(series.folder / "totals.csv").fillna("").groupby(["zone", "period"])["gone"].sum()
    assert totals["West", ""] + totals["<East>", ""] == pytest.approx(totals["", ""], rel=0.001)
    assert totals["West"].drop("").sum() == pytest.approx(totals["West", ""], rel=0.001)
    timeline = pd.read_csv(series.folder / "timeline.csv", index_col="map_id")
    assert pd.to_datetime(timeline.columns).tolist() == series.result.timeline.columns.normalize().tolist()
    np.testing.assert_allclose(timeline, series.result.timeline, atol=0.006)
    gone = geopandas.read_file(series.folder / "result.gpkg", layer="gone")
    assert (
        gone["date"].fillna(pd.Timestamp(0)).tolist()
        == series.result.gone["date"].fillna(pd.Timestamp(0)).tolist()
    )
    zones = geopandas.read_file(series.folder / "result.gpkg", layer="zones")
    assert zones["gone"][0] == pytest.approx(totals["West", ""], abs=0.01)


def test_a_public_summary_names_no_folder_and_no_password(job):
    summary = job.result.summary()
    summary["settings"] |= {"mask": "/home/a b/masks/m.tif", "decisions": ["../mine/d.geojson"]}
    summary["notes"] = ["Read /home/a b/masks/m.tif", "https://me:pw@host/bucket/s.tif?token=1 is in dB\x1b"]
    cleaned = public(summary)
    assert cleaned["notes"] == ["Read m.tif", "s.tif is in dB␛"]
    assert "/" not in json.dumps(cleaned)


@pytest.mark.parametrize(
    ("verdict", "mapped", "lines", "settings", "cause", "command"),
    [
        ("failed", 500, 400, {}, "no shift of up to 300 m", "a.tif m.gpkg --max-shift 1500"),
        (
            "failed",
            500,
            12,
            {"id_field": "ref"},
            "only 12 lines",
            "a.tif OTHER_DATE.tif m.gpkg --id-field ref",
        ),
        ("failed", 4, 400, {"where": "a = 1"}, "Only 4 of the map's lines", "a.tif m.gpkg"),
        ("failed", 500, 400, {"max_shift": "inf"}, "wrong CRS", "a.tif m.gpkg --pose any"),
        (
            "ambiguous",
            500,
            400,
            {"band": [1, 2]},
            "several ways",
            "a.tif m.gpkg --band 1 --band 2 --ties ties.points",
        ),
    ],
)
def test_advice_names_the_cause_and_keeps_the_options(verdict, mapped, lines, settings, cause, command):
    advice = advice_for(
        {
            "verdict": verdict,
            "unit": "m",
            "scenes": [],
            "data": {"path": "a.tif", "rows": 500, "lines": lines},
            "map": {"path": "m.gpkg", "on_data": mapped},
            "settings": {"max_shift": 300.0, "pose": "near", "warp": "auto", "noise": None} | settings,
        }
    )
    assert cause in advice.cause
    assert advice.command == f"superclique match {command} -o retry"


def test_the_edition_of_openstreetmap_keeps_a_hedge_round_a_field(tmp_path):
    lines = superclique.simulate_fields(200) / 1e5
    ring = np.array([(1, 1), (3, 1), (3, 3), (1, 3)]) / 1e3
    places = np.r_[lines.reshape(-1, 2), ring]
    nodes = "".join(f'<node id="{n + 1}" lon="{x}" lat="{y}"/>' for n, (x, y) in enumerate(places))
    ways = [((2 * n + 1, 2 * n + 2), "") for n in range(200)]
    ways.append(((401, 402, 403, 404, 401), '<tag k="landuse" v="farmland"/>'))
    text = "".join(
        f'<way id="{n + 1}">'
        + "".join(f'<nd ref="{node}"/>' for node in way)
        + f'<tag k="barrier" v="hedge"/>{tags}</way>'
        for n, (way, tags) in enumerate(ways)
    )
    (path := tmp_path / "a.osm").write_text(f'<?xml version="1.0"?><osm version="0.6">{nodes}{text}</osm>')
    survey = geopandas.GeoSeries([*shapely.linestrings(lines), shapely.LinearRing(ring)], crs=4326)
    edition = superclique.match(survey, path, where="barrier = 'hedge'", id_field="osm_id").updated()
    assert sorted(edition["osm_id"].astype(int)) == list(range(1, 202))
