import locale
import shutil
import zipfile

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from sample_files import UTM, hedges, lines_frame

from superclique.errors import EmptyInputError, InputError, LimitError, UnreadableError
from superclique.io import vectors
from superclique.io.layer_files import write_layer
from superclique.io.options import Selection
from superclique.io.vectors import read_layer

SEGMENTS = hedges(3)
FRAME = lines_frame(SEGMENTS, name=["haie", "forêt", "clôture"], kind=["hedge", "wood", "hedge"])


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "kml", "gml", "fgb"])
def test_formats_give_the_same_features_and_are_not_written_to(tmp_path, suffix):
    path = tmp_path / f"map.{suffix}"
    write_layer(FRAME, path)
    (tmp_path / "map.xsd").unlink(missing_ok=True)
    before = sorted(tmp_path.iterdir())
    layer = read_layer(path, Selection(where="kind = 'hedge'", id_field="NAME"))
    found = layer.frame.to_crs(UTM).loc[["haie", "clôture"]].get_coordinates()
    assert len(layer) == 2
    np.testing.assert_allclose(found, SEGMENTS[[0, 2]].reshape(-1, 2), atol=0.01, rtol=0)
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize("inside", ["", "download/shapes/"])
def test_a_zipped_shapefile_is_found_in_its_folder(tmp_path, inside):
    FRAME.to_file(tmp_path / "map.shp", encoding="cp1252")
    with zipfile.ZipFile(tmp_path / "MAP.ZIP", "w") as archive:
        for part in tmp_path.glob("map.*"):
            archive.write(part, inside + part.name)
        archive.writestr("__MACOSX/._map.shp", "")
    assert read_layer(tmp_path / "MAP.ZIP").frame["name"].tolist() == ["haie", "forêt", "clôture"]


def test_an_encoding_that_is_not_declared_can_be_given(tmp_path):
    path = tmp_path / "map.shp"
    FRAME.assign(name=["изгородь", "лес", "забор"]).to_file(path, encoding="cp1251")
    path.with_suffix(".cpg").unlink()
    assert read_layer(path, Selection(encoding="cp1251")).frame["name"][1] == "лес"
    path.with_suffix(".cpg").write_text("UTF-8")
    with pytest.raises(UnreadableError, match="--encoding"):
        read_layer(path)
    assert read_layer(path, Selection(encoding="cp1251")).frame["name"][1] == "лес"


@pytest.mark.parametrize("suffix", ["geojson", "kml", "gml"])
@pytest.mark.parametrize(
    ("encoding", "given"), [("utf-8-sig", None), ("utf-16", None), ("iso-8859-1", "latin1")]
)
def test_text_formats_in_other_encodings(tmp_path, suffix, encoding, given):
    if (suffix, encoding) == ("gml", "utf-16"):
        pytest.skip("GDAL does not read it")
    write_layer(FRAME, path := tmp_path / f"map.{suffix}")
    path.write_text(path.read_text("utf-8").replace("utf-8", encoding.removesuffix("-sig")), encoding)
    assert read_layer(path, Selection(id_field="name", encoding=given)).ids.tolist() == FRAME["name"].tolist()


def test_an_array_stays_an_array():
    layer = read_layer(SEGMENTS)
    assert np.shares_memory(layer.segments, SEGMENTS)
    assert layer.ids.tolist() == [0, 1, 2]


def test_a_crs_override_leaves_the_callers_frame_alone():
    layer = read_layer(FRAME, Selection(crs="EPSG:32632", id_field="name"))
    assert layer.frame.crs == "EPSG:32632"
    assert FRAME.crs == UTM
    assert FRAME.index.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("source", "selection", "error", "message"),
    [
        ("nowhere.gpkg", {}, UnreadableError, "does not exist"),
        (__file__, {}, UnreadableError, "as a vector file"),
        (FRAME[:0], {}, EmptyInputError, "no features"),
        (geopandas.GeoSeries([None, shapely.LineString()]), {}, EmptyInputError, "no features"),
        (np.zeros((0, 2, 2)), {}, EmptyInputError, "no features"),
        (np.zeros((3, 4)), {}, InputError, r"shape \(3, 4\)"),
        (None, {}, InputError, "NoneType"),
        (SEGMENTS * [[[1]], [[np.nan]], [[1]]], {}, InputError, "Row 1"),
        (FRAME, {"id_field": "kind"}, InputError, "'hedge' occurs twice"),
        (FRAME, {"id_field": "code"}, InputError, "fields are: name, kind"),
        (FRAME, {"where": "kind = 'hedge'"}, InputError, "apply to files"),
        (FRAME, {"crs": "UTM please"}, InputError, "not a known CRS"),
        (FRAME, {"id_field": 3}, InputError, "must be text"),
        (FRAME, {"encoding": "rot13"}, InputError, "not a known text encoding"),
    ],
)
def test_bad_input_names_its_fault(source, selection, error, message):
    with pytest.raises(error, match=message):
        read_layer(source, Selection(**selection))


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_a_bad_condition_lists_the_fields(tmp_path, suffix):
    FRAME.to_file(path := tmp_path / f"map.{suffix}")
    with pytest.raises(InputError, match="fields are: name, kind"):
        read_layer(path, Selection(where="kind = hedge"))
    with pytest.raises(EmptyInputError, match="where kind = 'wall'"):
        read_layer(path, Selection(where="kind = 'wall'"))


def test_too_many_features_are_refused(tmp_path, monkeypatch):
    FRAME.to_file(tmp_path / "map.gpkg")
    monkeypatch.setattr(vectors, "MAX_FEATURES", 2)
    for source in (tmp_path / "map.gpkg", FRAME, SEGMENTS):
        with pytest.raises(LimitError, match="3 features"):
            read_layer(source)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(("encoding", "given"), [("utf-8-sig", None), ("utf-16", None), ("cp1252", "cp1252")])
def test_a_table_as_a_spreadsheet_saves_it(tmp_path, separator, encoding, given):
    table = FRAME.assign(ref=["007", "08", "9"]).to_wkt(rounding_precision=-1).rename(columns=str.upper)
    text = f"Hedge geometry of 2024\n\n{table.to_csv(sep=separator, index=False)}{separator * 3}\nTotal\n"
    (path := tmp_path / "map.csv").write_text(text, encoding)
    path.with_suffix(".prj").write_text(FRAME.crs.to_wkt("WKT1_ESRI"))
    layer = read_layer(path, Selection(id_field="ref", where="kind = 'hedge'", encoding=given))
    assert layer.frame["NAME"].to_dict() == {"007": "haie", "9": "clôture"}
    assert layer.frame.crs == UTM
    np.testing.assert_allclose(layer.frame.get_coordinates(), SEGMENTS[[0, 2]].reshape(-1, 2), rtol=1e-14)


@pytest.mark.filterwarnings("error")
def test_attributes_keep_their_types_and_values(tmp_path):
    columns = {
        "big": pandas.array([2**62 + 1, None, 3], "Int64"),
        "count": pandas.array([None, 7, 8], "Int32"),
        "flag": pandas.array([True, False, None], "boolean"),
    }
    noon = pandas.Timestamp("2020-06-01T12:00+02:00")
    write_layer(FRAME.assign(**columns, seen=noon), tmp_path / "map.gpkg")
    found = read_layer(tmp_path / "map.gpkg").frame.reset_index(drop=True)
    pandas.testing.assert_frame_equal(found[list(columns)], pandas.DataFrame(columns), check_exact=True)
    assert (found["seen"] == noon).all()


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".fgb"])
@pytest.mark.parametrize("name", ["new!map", "map.gpkg;2", "!urgent/map", "a;b/[new]!map.v2"])
def test_a_path_that_looks_like_a_url_reaches_its_own_file(tmp_path, monkeypatch, name, suffix):
    monkeypatch.chdir(tmp_path)
    write_layer(FRAME, other := tmp_path / f"map{suffix}")
    (path := tmp_path / f"{name}{suffix}").parent.mkdir(exist_ok=True)
    write_layer(FRAME[1:], path, layer="hedges")
    found = read_layer(name + suffix)
    assert set(found.frame["name"]) == {"forêt", "clôture"} and found.crs
    assert len(read_layer(other)) == 3


def test_a_zip_with_several_folders_or_a_geodatabase(tmp_path):
    for name, rows in (
        ("data/HEDGES.shp", 3),
        ("old/HEDGES.shp", 2),
        ("metadata/EXTENT.shp", 1),
        ("a/b.gdb", 3),
    ):
        (path := tmp_path / "delivery" / name).parent.mkdir(parents=True)
        FRAME[:rows].to_file(path, driver="OpenFileGDB" if name.endswith("gdb") else None)
    archive = shutil.make_archive(tmp_path / "delivery", "zip", tmp_path / "delivery")
    sizes = {name: len(read_layer(archive, Selection(layer=name))) for name in ("extent", "old/HEDGES", "b")}
    assert sizes == {"extent": 1, "old/HEDGES": 2, "b": 3}
    with pytest.raises(InputError, match=r"data/HEDGES \(LineString\)"):
        read_layer(archive)


def test_geoparquet(tmp_path):
    write_layer(FRAME, tmp_path / "own.parquet")
    pandas.testing.assert_frame_equal(geopandas.read_parquet(tmp_path / "own.parquet"), FRAME)
    FRAME.set_index("name").assign(tags=[[1], [2], []]).to_parquet(path := tmp_path / "map.parquet")
    layer = read_layer(path, Selection(where="kind = 'hedge'", id_field="name"))
    assert layer.ids.tolist() == ["haie", "clôture"] and layer.frame.crs == UTM
    np.testing.assert_array_equal(layer.frame.get_coordinates(), SEGMENTS[[0, 2]].reshape(-1, 2))


@pytest.mark.parametrize("form", ["hex", "text"])
def test_a_table_as_postgis_writes_it(tmp_path, form):
    shapes = shapely.set_srid(FRAME.geometry.to_numpy(), 32631)
    hexes, texts = (
        shapely.to_wkb(shapes, hex=True, include_srid=True),
        shapely.to_wkt(shapes, rounding_precision=-1),
    )
    table = pandas.DataFrame(
        {"name": FRAME["name"], "geom": hexes if form == "hex" else "SRID=32631;" + texts}
    )
    table.to_csv(tmp_path / "map.csv", index=False)
    frame = read_layer(tmp_path / "map.csv").frame
    assert frame.crs == UTM and frame["name"].tolist() == FRAME["name"].tolist()
    np.testing.assert_allclose(frame.get_coordinates(), SEGMENTS.reshape(-1, 2), rtol=1e-14)


def test_osm_with_new_ids_and_a_hedge_round_a_field(tmp_path):
    nodes = "".join(f'<node id="-{n + 1}" lat="{50 + n // 2 / 100}" lon="{n % 2 / 100}"/>' for n in range(4))
    hedge, farm = '<tag k="barrier" v="hedge"/>', '<tag k="landuse" v="farmland"/>'
    ways = "".join(
        f'<way id="-{number}">' + "".join(f'<nd ref="-{node}"/>' for node in way) + f"{tags}</way>"
        for number, (way, tags) in enumerate([("14", hedge), ("1231", hedge + farm), ("2342", farm)], 1)
    )
    (path := tmp_path / "drawn.osm").write_text(
        f'<?xml version="1.0"?><osm version="0.6">{nodes}{ways}</osm>'
    )
    layer = read_layer(path, Selection(where="barrier = 'hedge'", id_field="osm_id"))
    assert layer.frame.count_coordinates().to_dict() == {"-1": 2, "-2": 4}
    assert "Closed ways" in read_layer(path, Selection(layer="lines")).notes[0]


def test_zones_and_masks_take_the_polygons_and_are_offered_no_option_of_the_map(tmp_path):
    areas = FRAME.set_geometry(FRAME.buffer(9))
    write_layer(FRAME, path := tmp_path / "county.gpkg", layer="hedges")
    write_layer(areas[:2], path, layer="parishes")
    assert len(read_layer(path, Selection(role="zones"))) == 2
    write_layer(areas, path, layer="wards")
    with pytest.raises(InputError, match="Save the one that you mean"):
        read_layer(path, Selection(role="mask"))


def test_a_feature_whose_type_is_misspelt_is_read(tmp_path):
    (path := tmp_path / "map.geojson").write_text(
        FRAME.to_json(to_wgs84=True).replace('"Feature"', '"feature"', 1)
    )
    layer = read_layer(path)
    assert layer.frame["name"].tolist() == FRAME["name"].tolist()


def test_a_zipped_database(tmp_path):
    FRAME.to_file(tmp_path / "map.sqlite", driver="SQLite")
    with zipfile.ZipFile(tmp_path / "map.zip", "w") as archive:
        archive.write(tmp_path / "map.sqlite", "map.sqlite")
    assert len(read_layer(tmp_path / "map.zip")) == 3


def test_a_table_is_utf_8_whatever_the_locale(tmp_path, monkeypatch):
    FRAME.to_wkt().to_csv(tmp_path / "map.csv", index=False, encoding="utf-8")
    monkeypatch.setattr(locale, "getpreferredencoding", lambda *_: "cp1252")  # pyogrio's default for CSV
    assert read_layer(tmp_path / "map.csv").frame["name"].tolist() == ["haie", "forêt", "clôture"]
