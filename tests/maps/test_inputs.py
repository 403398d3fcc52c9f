import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from rasterio.transform import Affine
from sample_files import GRID, UTM, hedges, lines_frame, speckle, through, write_raster

from superclique.errors import CRSError, EmptyInputError, InputError, NoOverlapError
from superclique.io import vectors
from superclique.io.options import ReadOptions
from superclique.maps.inputs import open_scenes
from superclique.segments.geometry import lengths

SEGMENTS = hedges()
MAP = lines_frame(SEGMENTS)


def open_inputs(*arguments, **options):
    (scene,) = open_scenes(*arguments, **options)
    return scene


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "image.tif", speckle())


@pytest.fixture
def plain_image(tmp_path):
    return write_raster(tmp_path / "plain.tif", speckle(), crs=None, transform=None)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "EPSG:3035"])
def test_a_map_in_any_crs_comes_into_the_pixels_of_the_image(image, crs):
    reference = MAP.to_crs(crs)
    inputs = open_inputs(image, reference)
    np.testing.assert_allclose(inputs.map_lines.segments, through(~GRID, SEGMENTS), atol=1e-3)
    back = inputs.frame.work_to_map(inputs.map_lines.segments)
    np.testing.assert_allclose(back.reshape(-1, 2), reference.get_coordinates(), rtol=1e-8)
    assert (inputs.frame.unit, inputs.max_shift, inputs.reach) == ("m", 300, 30)
    assert any("Reprojected" in note for note in inputs.notes) == (crs != UTM)


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +units=ft"])
def test_lines_are_measured_in_true_metres(crs):
    inputs = open_inputs(MAP.to_crs(crs), MAP)
    np.testing.assert_allclose(lengths(inputs.data_lines.segments), lengths(SEGMENTS), rtol=1e-3)
    np.testing.assert_allclose(inputs.data_lines.segments, inputs.map_lines.segments, atol=0.01)
    assert np.abs(inputs.data_lines.segments).max() < 1000


def test_pixels_in_degrees_have_their_size_on_the_ground(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", speckle(), crs=4326, transform=Affine(2e-4, 0, 3, 0, -2e-4, 55.945)
    )
    east, north = (
        pyproj.Geod(ellps="WGS84").inv(3, 55.935, *to)[2] for to in ((3.0002, 55.935), (3, 55.9352))
    )
    inputs = open_inputs(path, MAP)
    np.testing.assert_allclose(inputs.frame.ground, [[east, 0], [0, -north]], atol=0.01)
    assert inputs.max_shift == pytest.approx(30 * np.sqrt(east * north), rel=1e-3)


def test_units_and_defaults_without_a_crs(plain_image):
    pixels = open_inputs(plain_image, through(~GRID, SEGMENTS))
    assert (pixels.frame.unit, pixels.max_shift) == ("px", 30)
    lines = open_inputs(SEGMENTS + 1, SEGMENTS)
    assert (lines.frame.unit, lines.max_shift) == ("units", 300)
    assert np.array_equal(lines.map_lines.segments, SEGMENTS)


def test_geojson_in_pixel_coordinates_can_disown_its_degrees(plain_image, tmp_path):
    (path := tmp_path / "map.geojson").write_text(lines_frame(through(~GRID, SEGMENTS), None).to_json())
    assert open_inputs(plain_image, path, ReadOptions(map_crs="none")).frame.unit == "px"


def test_one_crs_alone_needs_an_override_or_any_pose(image, plain_image):
    with pytest.raises(CRSError, match=r'--map-crs.*pose="any"'):
        open_inputs(image, SEGMENTS)
    with pytest.raises(CRSError, match=r'pose="any"'):
        open_inputs(plain_image, MAP)
    assert open_inputs(image, SEGMENTS, ReadOptions(map_crs=UTM)).frame.shared
    assert not open_inputs(plain_image, MAP, pose="any").frame.shared


def test_an_image_in_metres_that_claims_degrees_is_refused(image):
    with pytest.raises(CRSError, match="no place on Earth"):
        open_inputs(image, MAP, ReadOptions(data_crs=4326))


def test_inputs_may_lie_apart_by_max_shift_and_no_more():
    far = SEGMENTS + np.array([np.ptp(SEGMENTS[..., 0]) + 250, 0])
    assert open_inputs(far, SEGMENTS).reach == 300
    assert open_inputs(far + 1e5, SEGMENTS, max_shift=np.inf).reach == np.inf
    with pytest.raises(NoOverlapError, match=r"max_shift \(200 units\)"):
        open_inputs(far, SEGMENTS, max_shift=200)


def test_of_a_large_file_only_the_surroundings_are_read(image, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "READ_WHOLE", 10)
    path = tmp_path / "nation.gpkg"
    lines_frame(np.concatenate([SEGMENTS + 9000, SEGMENTS])).to_crs(4326).to_file(path)
    assert sorted(open_inputs(image, path).map_layer.ids) == list(range(41, 81))
    assert len(open_inputs(image, path, max_shift=np.inf).map_layer) == 80
    lines_frame(np.concatenate([SEGMENTS + 9000, SEGMENTS - 9000])).to_file(path)
    with pytest.raises(NoOverlapError, match="The data covers x 500000 to 501280"):
        open_inputs(image, path)


def test_tie_points_bridge_two_planes(plain_image):
    pixels = np.array([[10.0, 10], [80, 20], [40, 70]])
    inputs = open_inputs(plain_image, MAP, ReadOptions(ties=np.hstack([pixels, through(GRID, pixels)])))
    np.testing.assert_allclose(inputs.ties[:, 0], pixels)
    np.testing.assert_allclose(inputs.frame.work_to_map(inputs.ties[:, 1]), through(GRID, pixels))
    with pytest.raises(NoOverlapError, match="x before y"):
        open_inputs(plain_image, MAP, ReadOptions(ties=np.hstack([pixels, through(GRID, pixels)[:, ::-1]])))


def test_classes_share_codes_whatever_their_case():
    data = lines_frame(SEGMENTS[:3], type=["Road ", None, "path"])
    reference = lines_frame(SEGMENTS[:3], kind=["path", "road", ""])
    codes = open_inputs(data, reference, ReadOptions(class_field="kind", data_class_field="type")).classes
    assert [side.tolist() for side in codes] == [[1, -1, 0], [0, 1, -1]]


@pytest.mark.parametrize(
    ("options", "keywords", "message"),
    [
        ({}, {"pose": "far"}, "pose must be"),
        ({}, {"max_shift": -1}, "max_shift must be"),
        ({}, {"max_shift": np.nan}, "max_shift must be"),
        ({"polygons": "thin"}, {}, "polygons must be"),
        ({"band": 1}, {}, "applies to images"),
    ],
)
def test_bad_options(options, keywords, message):
    with pytest.raises(InputError, match=message):
        open_inputs(MAP, MAP, ReadOptions(**options), **keywords)


def test_a_map_of_points_is_empty(image):
    with pytest.raises(EmptyInputError, match="only points"):
        open_inputs(image, geopandas.GeoSeries(shapely.points(SEGMENTS[:, 0]), crs=UTM))


def test_a_real_map_in_four_formats_gives_the_same_lines(real_data):
    folder, found = real_data / "maps/rutland", []
    for name in ("hedges.geojson", "hedges.kml", "hedges.gml", "rutland.osm.pbf"):
        layer = "lines" if name.endswith("pbf") else None
        known = ", ".join(f"'{each}'" for each in geopandas.read_file(folder / "hedges.geojson")["osm_id"])
        where = "barrier = 'hedge'" + f" AND osm_id IN ({known})" * bool(layer)  # the others lack closed ways
        options = ReadOptions(layer=layer, where=where, id_field="osm_id")
        inputs = open_inputs(folder / "hedges.geojson", folder / name, options)
        lines, ids = inputs.map_lines, inputs.map_layer.ids.astype(int)
        found.append(lines.segments[lines.owner_segment][np.argsort(ids[lines.owner_feature], kind="stable")])
    for other in found[1:]:
        np.testing.assert_allclose(other, found[0], atol=2)  # the datum shift of the GML's CRS is true to 2 m


@pytest.mark.parametrize(
    ("name", "count", "thin"),
    [
        ("sarthe/ZONE_VEGETATION.shp", 1507, 0.85),
        ("sarthe/ROUTE.shp", 1070, 0),
        ("denmark/marker2016_small.shp", 276, 0),
        ("cambodia/4_cambodia_areas.gpkg", 100, 0),
        ("bahia/LEM_dataset.zip", 100, 0),
    ],
)
def test_real_maps(real_data, name, count, thin):
    lines = open_inputs(SEGMENTS, real_data / "maps" / name, pose="any").map_lines
    assert len(np.unique(lines.owner_feature)) == pytest.approx(count, rel=0.005)
    centred = np.unique(lines.owner_feature[lines.width[lines.owner_segment] > 0])
    assert len(centred) / count == pytest.approx(thin, abs=0.06)


def test_features_without_a_readable_geometry_are_counted(tmp_path):
    (path := tmp_path / "map.csv").write_text("name;wkt\na;LINESTRING (0 0, 9 9)\nb;LINESTRING (0 0, 9\n")
    inputs = open_inputs(np.array([[(0, 0), (9, 9)]]), path)
    assert inputs.notes == ("The geometry of 1 of the 2 features of map.csv is empty or unreadable.",)
