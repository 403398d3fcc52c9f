"""Writing loses nothing of the user's, and mixes nothing old into what is new."""

import multiprocessing
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
import rasterio.shutil
import shapely
from sample_files import GRID, UTM, hedges, lines_frame, speckle, write_raster

from superclique import Transform, apply_transform
from superclique.errors import OutputError
from superclique.io.crs import parse_crs
from superclique.io.frame import Chart, Frame
from superclique.io.georeferencing import Georeferencing
from superclique.io.layer_files import write_features, write_layer
from superclique.io.options import Selection
from superclique.io.vector_files import find_layer
from superclique.io.vectors import read_layer
from superclique.pose.warp import Warp

CHART = Chart(parse_crs(UTM), Georeferencing(parse_crs(UTM), np.reshape(GRID[:6], (2, 3))))
SHIFT = Transform(Frame(CHART, CHART, "m"), Warp.shift(np.array([0.3, 0.4])))  # 3 m east and 4 m south
FRAME = lines_frame(hedges(5), name=list("abcde"))


def carry(folder, source, output):
    apply_transform(SHIFT, folder / source, folder / output, overwrite=True)
    return folder / output


@pytest.fixture
def folder(tmp_path):
    FRAME.to_file(tmp_path / "lines.shp")
    write_raster(tmp_path / "a.tif", speckle())
    return tmp_path


def add_column(path):
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA journal_mode=wal")
        file.execute("ALTER TABLE out ADD COLUMN visited TEXT")


@pytest.mark.parametrize("edit", [add_column, lambda path: FRAME.to_file(path, layer="visits")])
def test_an_edited_geopackage_is_kept_beside_the_new_one(folder, edit):
    pyogrio.read_dataframe(carry(folder, "lines.shp", "out.gpkg"))
    edit(path := carry(folder, "lines.shp", "out.gpkg"))
    assert [each.name for each in folder.glob("out*")] == ["out.gpkg"]
    edited = path.read_bytes()
    with pytest.warns(UserWarning, match=r"kept as out\.kept-1\.gpkg"):
        carry(folder, "lines.shp", "out.gpkg")
    assert (folder / "out.kept-1.gpkg").read_bytes() == edited != path.read_bytes()


def test_a_geopackage_that_is_open_in_a_gis_is_not_replaced(folder):
    with closing(sqlite3.connect(carry(folder, "lines.shp", "out.gpkg"))) as gis:
        gis.execute("PRAGMA journal_mode=wal")
        gis.execute("ALTER TABLE out ADD COLUMN visited TEXT")
        with pytest.raises(OutputError, match="open in another program"):
            carry(folder, "lines.shp", "out.gpkg")


@pytest.mark.parametrize(
    ("source", "output", "sides"),
    [
        ("a.tif", "out.tif", ["out.tif.ovr", "out.tif.aux.xml", "out.tfw"]),
        ("lines.shp", "out.shp", ["out.qix"]),
    ],
)
def test_old_indexes_and_overviews_go_with_their_file(folder, source, output, sides):
    carry(folder, source, output)
    for name in (*sides, "out.qml"):
        (folder / name).touch()
    carry(folder, source, output)
    assert [(folder / name).exists() for name in (*sides, "out.qml")] == [False] * len(sides) + [True]


def test_what_a_vrt_draws_on_is_an_input(folder):
    rasterio.shutil.copy(folder / "a.tif", folder / "inner.vrt", driver="VRT")
    (folder / "outer.vrt").write_text((folder / "inner.vrt").read_text().replace("a.tif", "inner.vrt"))
    (folder / "lines.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="lines"><SrcDataSource relativeToVRT="1">lines.shp'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    for source, output in (("inner.vrt", "a.tif"), ("outer.vrt", "a.tif"), ("lines.vrt", "lines.shp")):
        with pytest.raises(OutputError, match="is an input"):
            carry(folder, source, output)


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
@pytest.mark.parametrize(("kind", "rest"), [("M", ""), ("ZM", " 7")])
@pytest.mark.filterwarnings("ignore:Measured")
def test_measures_are_carried(folder, suffix, kind, rest):
    line = "LINESTRING {} ({} {}{rest} 0.5, {} {}{rest} 99)"
    before, after = (
        line.format(kind, x, y, x + 50, y, rest=rest) for x, y in [(500000, 6200000), (500003, 6199996)]
    )
    write_layer(geopandas.GeoDataFrame(geometry=shapely.from_wkt([before]), crs=UTM), folder / f"in.{suffix}")
    moved = pyogrio.read_dataframe(carry(folder, f"in.{suffix}", f"out.{suffix}"), use_arrow=True)
    assert shapely.to_wkt(moved.geometry[0]) == after
    with pytest.raises(OutputError, match="M values"):
        carry(folder, f"in.{suffix}", "out.geojson")


def test_classes_are_not_blended_and_fill_is_not_smeared(folder):
    power, codes = speckle() + 1, np.kron(np.arange(768).reshape(24, 32), np.ones((4, 4)))
    power[:, :20], power[40:60, 50:70], power[80, 100] = 0, 500, -9999
    bands = np.stack([power, np.where(speckle() > 0.1, 80, 10), codes]).astype("float32")
    write_raster(folder / "b.tif", bands)
    with rasterio.open(carry(folder, "b.tif", "out.tif")) as file:
        moved = file.read()
    np.testing.assert_array_equal(moved[1:], bands[1:])
    is_fill = np.isin(power, (0, 500, -9999))
    np.testing.assert_array_equal(moved[0][is_fill], power[is_fill])
    assert moved[0][~is_fill].min() > 1 and moved[0][~is_fill].max() < 2
    blend = 0.42 * power[9, 99] + 0.18 * power[9, 98] + 0.28 * power[8, 99] + 0.12 * power[8, 98]
    assert moved[0, 9, 99] == pytest.approx(blend)


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "gml", "shp"])
def test_control_characters_leave_ids_apart(tmp_path, suffix):
    names = pandas.Series(["a\0b", "a\0c", "a\1", "a\ud800", "a"], dtype=object)
    write_layer(FRAME.assign(name=names), path := tmp_path / f"a.{suffix}")
    found = pandas.read_csv(path) if suffix == "csv" else pyogrio.read_dataframe(path)
    assert found["name"].tolist() == ["a\u2400b", "a\u2400c", "a\u2401", "a\ufffd", "a"]


def test_a_vrt_finds_an_image_with_a_control_character_in_its_name(folder):
    shutil.copy(folder / "a.tif", folder / "a\1.tif")
    with rasterio.open(carry(folder, "a\1.tif", "out.vrt")) as file:
        np.testing.assert_array_equal(file.read(1), speckle())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_resample_after_its_parent(folder):
    write_raster(folder / "b.tif", speckle((600, 600)))
    carry(folder, "b.tif", "parent.tif")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        path = pool.apply_async(apply_transform, (SHIFT, folder / "b.tif", folder / "child.tif"))
        path.get(timeout=120)
    assert (folder / "child.tif").read_bytes() == (folder / "parent.tif").read_bytes()


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_a_layer_is_written_back_with_its_days_and_its_own_row_numbers(tmp_path, suffix):
    own = {"surveyed": [date(2020, 1, 2), None], "OGC_FID": [7, 9]}
    layer = geopandas.GeoDataFrame(own, geometry=shapely.linestrings([[(0, 0), (1, 1)]] * 2), crs=4326)
    layer.to_file(source := tmp_path / "source.gpkg", use_arrow=True)
    write_features(
        read_layer(source).frame, path := tmp_path / f"copy.{suffix}", find_layer(source, Selection())
    )
    assert pyogrio.read_info(path)["dtypes"][0] == "datetime64[D]"
    assert pyogrio.read_dataframe(path).rename(columns=str.upper)["OGC_FID"].tolist() == [7, 9]
