"""The files that a match leaves, read back as other programs read them."""

import json
import resource
import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import pytest
import shapely
from PIL import Image, ImageColor
from pyproj.crs.coordinate_operation import ToWGS84Transformation

import superclique
from superclique.io.layer_files import write_layer
from superclique.io.spreadsheet import write_csv
from superclique.plot.palette import PENS
from superclique.radar import extraction

ALWAYS = {"report.html", "overlay.png", "result.gpkg", "matches.csv", "summary.json"}


def layer(folder, name):
    return geopandas.read_file(folder / "result.gpkg", layer=name)


def summary(folder):
    return json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)


def names(folder):
    return {path.name for path in folder.iterdir()}


@contextmanager
def largest_file(size):
    """Writes fail past this size, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def painted(picture, pen):
    """The pixels of an overlay, above its legend, that have a pen's colour."""
    pixels = np.asarray(picture)[:-80].astype(int)
    return np.abs(pixels - ImageColor.getrgb(PENS[pen].colour)).max(axis=2) < 12


def test_a_registered_image_leaves_its_corrections(job):
    assert names(job.folder) == ALWAYS | {"totals.csv", "transform.json", "corrected.vrt", "corrected.points"}
    assert set(job.paths) == set(job.folder.iterdir())


def test_features_keep_their_ids_attributes_and_geometry(job):
    features = layer(job.folder, "features")
    assert features["map_id"].tolist() == job.hedges["ref"].tolist()
    assert features["status"].tolist() == job.result.features["status"].tolist()
    assert features.loc[0, ["STATUS_1", "fid_1", "owner"]].tolist() == ["private", 7, "Ærø <b>"]
    assert features.crs == job.hedges.crs
    assert features.geom_equals_exact(job.hedges, 0).all()


def test_each_link_runs_from_its_line_to_its_feature(job):
    links = layer(job.folder, "links").to_crs(job.scene.crs)
    assert (
        links[["data_id", "map_id"]].values.tolist()
        == job.result.pairs[["data_id", "map_id"]].values.tolist()
    )
    lines = layer(job.folder, "lines").set_index("data_id")
    hedges = job.hedges.set_index("ref").to_crs(job.scene.crs)
    for end, shapes in ((0, lines.loc[links["data_id"]]), (1, hedges.loc[links["map_id"]])):
        apart = shapely.distance(shapely.get_point(links.geometry.array, end), shapes.geometry.array)
        assert apart.max() < 0.01
    assert links.length.median() == pytest.approx(80, abs=10)
    assert set(lines.index[lines["paired"]]) == set(links["data_id"])


def test_residuals_are_arrows_of_their_stated_length(job):
    residuals = layer(job.folder, "residuals").to_crs(job.scene.crs)
    step = np.diff(residuals.get_coordinates().to_numpy().reshape(-1, 2, 2), axis=1)[:, 0]
    np.testing.assert_allclose(step, residuals[["dx", "dy"]], atol=0.01)
    coverage = layer(job.folder, "coverage")
    assert job.hedges.intersects(coverage[coverage["holds"]].union_all()).mean() > 0.95


def test_every_layer_has_a_default_style_and_every_status_its_colour(job):
    styles = pyogrio.read_dataframe(job.folder / "result.gpkg", layer="layer_styles").set_index(
        "f_table_name"
    )
    assert set(styles.index) == set(pyogrio.list_layers(job.folder / "result.gpkg")[:, 0]) - {"layer_styles"}
    assert styles["useAsDefault"].all()
    renderer = ElementTree.fromstring(styles.loc["features", "styleQML"]).find("renderer-v2")
    symbol = renderer.find("categories/category[@value='missing']").get("symbol")
    colour = renderer.find(f"symbols/symbol[@name='{symbol}']//Option[@name='outline_color']").get("value")
    assert (renderer.get("attr"), colour) == ("status", "255,56,96,255")


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's programs are not installed")
def test_ogrinfo_reads_the_geopackage_without_a_warning(job):
    read = subprocess.run(
        ["ogrinfo", "-so", "-al", job.folder / "result.gpkg"], capture_output=True, text=True
    )
    assert (read.returncode, read.stderr) == (0, "")
    assert f"Feature Count: {len(job.hedges)}" in read.stdout


def test_the_summary_adds_up(job):
    saved = summary(job.folder)
    assert saved == job.result.summary()
    assert (saved["version"], saved["verdict"], saved["settings"]["id_field"]) == (2, "registered", "ref")
    assert (saved["data"]["crs"], saved["map"]["crs"]) == ("EPSG:32631", "EPSG:4326")
    np.testing.assert_allclose(saved["pose"]["shift"], -job.scene.image.distortion.shift, atol=5)
    kilometres = job.scene.map_frame().length.groupby(job.result.features["status"].to_numpy()).sum() / 1000
    for status, length in kilometres.items():
        assert saved["kilometres"][status] == pytest.approx(length, rel=0.001)
        assert saved["counts"][status] == (job.result.features["status"] == status).sum()
    assert saved["lengths"]["new"] == pytest.approx(
        job.result.new.to_crs(job.scene.crs).length.sum(), rel=0.001
    )


def test_a_formula_stays_text_in_the_table(job, tmp_path):
    assert "'=1+1" in pd.read_csv(job.folder / "matches.csv")["map_id"].tolist()
    texts = ["=a", "+a", "-a", "@a", " =a", "\ta", "-12", "a=1", 'a,"b"\r=c', None]
    write_csv(pd.DataFrame({"text": texts, "number": -1.5}), tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv", keep_default_na=False)
    assert table["text"].tolist() == [f"'{text}" for text in texts[:6]] + [*texts[6:9], ""]
    assert (table["number"] == -1.5).all()


def test_the_overlay_shows_the_map_on_the_hedges_only_after(job):
    picture = Image.open(job.folder / "overlay.png")
    middle = picture.width // 2
    given, matched, missing = (painted(picture, pen) for pen in ("map", "matched", "missing"))
    assert given[:, :middle].sum() > 1000 > given[:, middle:].sum()
    assert matched[:, middle:].sum() > 1000 > matched[:, :middle].sum()
    assert missing[:, middle:].sum() > 100


def test_a_failed_match_replaces_earlier_findings_and_claims_nothing(job, tmp_path):
    folder = shutil.copytree(job.folder, tmp_path / "results")
    stranger = superclique.simulate_radar(600, seed=9).map_frame()
    superclique.write_results(superclique.match(job.result.raster.path, stranger), folder, overwrite=True)
    assert names(folder) == ALWAYS
    saved = summary(folder)
    assert [saved[key] for key in ("verdict", "pose", "accuracy", "counts")] == ["failed", None, None, None]
    assert pd.read_csv(folder / "matches.csv").empty
    assert set(layer(folder, "features")["status"]) == {"unobserved"}
    assert not painted(Image.open(folder / "overlay.png"), "matched").any()


def test_an_ambiguous_match_lists_its_rivals(tmp_path):
    corners = 100.0 * np.indices((30, 30)).reshape(2, -1).T
    grid = np.concatenate([np.stack([corners, corners + step], axis=1) for step in 100 * np.eye(2)])
    inner = grid[np.abs(grid - 1500).max(axis=(1, 2)) < 1000]
    superclique.write_results(superclique.match(inner + 20, grid), tmp_path)
    saved = summary(tmp_path)
    assert saved["verdict"] == "ambiguous"
    assert saved["rivals"]
    for rival in saved["rivals"]:
        np.testing.assert_allclose(np.mod(rival["shift"], 100), 80, atol=1)
    assert "Rival poses" in (tmp_path / "report.html").read_text()


def test_arrays_in_an_unknown_pose_are_written(tmp_path):
    scene = superclique.simulate_lines(200, rotation=50, scale=1.5, clutter=0.2)
    superclique.write_results(superclique.match(scene.data, scene.map, pose="any"), tmp_path)
    saved = summary(tmp_path)
    assert (saved["pose"]["shift"], saved["kilometres"], saved["settings"]["max_shift"]) == (
        None,
        None,
        "inf",
    )
    assert saved["pose"]["rotation"] == pytest.approx(-50, abs=0.5)
    assert layer(tmp_path, "links").length.median() < 5


def test_mixed_geometries_and_odd_attributes_become_one_layer(tmp_path):
    scene = superclique.simulate_lines(200, clutter=0.2)
    shapes = [
        *shapely.linestrings(scene.map),
        shapely.box(0, 0, 90, 70),
        shapely.multilinestrings([scene.map[0] + 9]),
        None,
    ]
    reference = geopandas.GeoDataFrame({"tags": [["a", 1]] * len(shapes)}, geometry=shapes).rename_geometry(
        "shape"
    )
    reference = reference.assign(centre=reference.centroid, age=pd.Timedelta(days=2))
    superclique.write_results(superclique.match(scene.data, reference), tmp_path)
    assert layer(tmp_path, "features").geometry[:-1].geom_equals(reference.geometry[:-1]).all()
    style = ElementTree.fromstring(layer(tmp_path, "layer_styles").loc[0, "styleQML"])
    for value, kind in (("missingLine", "line"), ("missingPolygon", "fill")):
        symbol = style.find(f".//category[@value='{value}']").get("symbol")
        assert style.find(f".//symbols/symbol[@name='{symbol}']").get("type") == kind
    assert layer(tmp_path, "features").loc[0, ["tags", "age"]].tolist() == ['["a", 1]', "2 days 00:00:00"]


def test_a_crs_that_is_bound_to_a_datum_shift_is_named(tmp_path):
    crs = pyproj.crs.BoundCRS(23031, 4326, ToWGS84Transformation(4230, -87, -98, -121))
    lines = geopandas.GeoSeries(shapely.linestrings(superclique.simulate_fields(200) + 5e5), crs=crs)
    superclique.write_results(superclique.match(lines, lines), tmp_path)
    assert summary(tmp_path)["map"]["crs"] == "ED50 / UTM zone 31N"


def test_each_of_several_images_has_its_own_correction(tmp_path):
    scene = superclique.simulate_radar(400, dates=2, looks=10)
    images = [image.write(tmp_path / f"{name}.tif") for name, image in zip("ab", scene.images, strict=True)]
    result = superclique.match(images, scene.map_frame())
    superclique.write_results(result, tmp_path / "out", resample=True, pair_each=True)
    assert [each["data"]["name"] for each in summary(tmp_path / "out")["scenes"]] == ["a.tif", "b.tif"]
    for name, image in zip(("1-a", "2-b"), scene.images, strict=True):
        folder = tmp_path / "out" / "by-image" / name
        assert image.error(superclique.Transform.load(folder / "transform.json").to_map) < 0.3
        assert {"corrected.tif", "matches.csv"} < names(folder)


def test_only_those_images_are_paired_that_were_asked_for(tmp_path, monkeypatch):
    scene = superclique.simulate_radar(400, dates=2, looks=10)
    images = [image.write(tmp_path / f"{name}.tif") for name, image in zip("ab", scene.images, strict=True)]
    result, extracted, extract = superclique.match(images, scene.map_frame()), [], extraction.extract
    monkeypatch.setattr(
        extraction, "extract", lambda raster, **rest: extracted.append(raster) or extract(raster, **rest)
    )
    assert "2 of 2 images" in str(result) and "registered" in repr(result) and not extracted
    superclique.write_results(result, tmp_path / "out")
    assert extracted == [result.raster]
    assert [each["pairs"] for each in summary(tmp_path / "out")["scenes"]] == [len(result.pairs), None]
    assert result.summary(pair_each=True)["scenes"][1]["pairs"] == len(result.scenes[1].pairs) > 0


def test_a_file_that_cannot_grow_leaves_earlier_results(job, tmp_path):
    folder = shutil.copytree(job.folder, tmp_path / "results")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with largest_file(100_000), pytest.raises(superclique.OutputError, match="too large"):
        superclique.write_results(job.result, folder, overwrite=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_input_named_like_a_result_is_not_replaced(job, tmp_path):
    job.scene.write_map(tmp_path / "result.gpkg")
    result = superclique.match(job.result.raster.path, tmp_path / "result.gpkg")
    with pytest.raises(superclique.OutputError, match="is an input"):
        superclique.write_results(result, tmp_path, overwrite=True)
    assert names(tmp_path) == {"result.gpkg"}


@pytest.mark.parametrize("suffix", ["geojson", "shp", "fgb", "kml", "csv"])
def test_a_layer_that_loses_its_last_bytes_is_an_error(job, tmp_path, suffix):
    lines = job.result.lines[["kind", "geometry"]]
    write_layer(lines, tmp_path / f"a.{suffix}")
    with largest_file((tmp_path / f"a.{suffix}").stat().st_size - 50), pytest.raises(OSError):
        write_layer(lines, tmp_path / f"b.{suffix}")


@pytest.mark.parametrize(
    "ids", [[n if n % 2 else f"H{n}" for n in range(200)], np.arange(200, dtype="uint64") + np.uint64(2**63)]
)
def test_ids_of_mixed_types_or_of_64_bits_reach_the_files_and_the_edition(tmp_path, ids):
    lines = geopandas.GeoSeries(shapely.linestrings(superclique.simulate_fields(201)))
    result = superclique.match(lines, lines[:200].set_axis(ids))
    superclique.write_results(result, tmp_path)
    assert set(layer(tmp_path, "links")["map_id"]) == set(map(str, ids))
    edition = result.updated()
    assert edition.index[:200].tolist() == list(ids) and edition.index.is_unique and len(edition) == 201
