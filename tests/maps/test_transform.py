import json
import shutil
import subprocess

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from click.testing import CliRunner
from rasterio.transform import Affine
from sample_files import GRID, UTM, control_points, hedges, lines_frame, open_raster, through, write_raster

from superclique import Transform, apply_transform
from superclique.cli import main
from superclique.errors import CRSError, InputError, LimitError, OutputError, UnreadableError
from superclique.io.options import ReadOptions
from superclique.io.ties import read_ties
from superclique.maps.corrected import write_geotiff, write_points, write_vrt
from superclique.maps.inputs import open_scenes
from superclique.pose.spline import Box, Spline
from superclique.pose.warp import Warp

SHAPE = (96, 128)
# Each pixel holds the coordinates of its own centre, so a resampled pixel tells where it came from.
RAMPS = np.indices(SHAPE, "float32")[::-1] + 0.5
PIXELS = np.random.default_rng(0).uniform(8, 88, (50, 2))
PLACEMENTS = {
    "utm": {},
    "turned and mirrored": {"transform": GRID * Affine.rotation(70, (64, 48)) * Affine(1, 0, 0, 0, -1, 96)},
    "degrees": {"crs": 4326, "transform": Affine(2e-4, 0, 3, 0, -1e-4, 55.945)},
    "gcps": {"transform": None, "gcps": control_points(SHAPE, lambda xy: through(GRID, xy[:, ::-1]))},
    "plain": {"crs": None, "transform": None},
}


def registered(folder, placement):
    """An image, and a transform with a warp of a few pixels to a map in another CRS."""
    path = write_raster(folder / "image.tif", RAMPS, **PLACEMENTS[placement])
    pose, scale = ("any", 10) if placement == "plain" else ("near", 1)
    (inputs,) = open_scenes(path, lines_frame(hedges()).to_crs(3035), ReadOptions(scale="power"), pose=pose)
    spline = Spline.over(Box(np.zeros(2), np.array([128.0, 96])), 48)
    spline.coefficients[:] = np.random.default_rng(1).normal(0, 2 * scale, spline.coefficients.shape)
    return inputs.raster, Transform(inputs.frame, Warp(scale * np.array([[1, 0, 7.3], [0, 1, -4.6]]), spline))


def misplacement(path, raster, transform):
    """How far in pixels the content of a corrected image lies from where the transform says it should."""
    with rasterio.open(path) as file:
        values, grid, crs = file.read(), file.transform, file.crs
    rows, columns = np.nonzero(((values > 3) & (values < 93)).all(axis=0))
    assert len(rows) > 5000
    places = geopandas.GeoSeries(
        shapely.points(through(grid, np.column_stack([columns, rows]) + 0.5)), crs=crs
    )
    expected = raster.to_pixels(transform.to_data(places.to_crs(transform.frame.map.crs).get_coordinates()))
    return np.abs(values[:, rows, columns].T - expected).max()


@pytest.fixture(params=PLACEMENTS)
def case(request, tmp_path):
    return registered(tmp_path, request.param)


@pytest.fixture
def saved(tmp_path):
    transform = registered(tmp_path, "utm")[1]
    transform.save(tmp_path / "transform.json")
    return tmp_path / "transform.json"


def test_a_saved_transform_is_the_same_in_both_directions(case, tmp_path):
    raster, transform = case
    transform.save(tmp_path / "transform.json")
    loaded, places = Transform.load(tmp_path / "transform.json"), raster.to_coordinates(PIXELS)
    np.testing.assert_array_equal(loaded.to_map(places), transform.to_map(places))
    np.testing.assert_allclose(raster.to_pixels(loaded.to_data(loaded.to_map(places))), PIXELS, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "not a saved transform"),
        ({"warp": {}}, "damaged"),
    ],
)
def test_other_files_are_not_taken_for_transforms(saved, change, message):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | change))
    with pytest.raises(UnreadableError, match=message):
        Transform.load(saved)


def test_the_resampled_image_lies_on_the_map(case, tmp_path):
    write_geotiff(*case, tmp_path / "corrected.tif")
    assert misplacement(tmp_path / "corrected.tif", *case) < 0.05


@pytest.mark.skipif(not shutil.which("gdalwarp"), reason="needs GDAL's own programs")
def test_gdalwarp_lays_the_vrt_on_the_map(case, tmp_path):
    write_vrt(*case, tmp_path / "corrected.vrt")
    command = "gdalwarp -q -tps -et 0 -r bilinear -wo XSCALE=1 -wo YSCALE=1 corrected.vrt warped.tif"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    assert misplacement(tmp_path / "warped.tif", *case) < 0.1


def test_control_points_move_no_pixel_and_read_back_in_place(case, tmp_path):
    raster, transform = case
    write_vrt(raster, transform, tmp_path / "corrected.vrt")
    write_points(raster, transform, tmp_path / "corrected.points")
    with rasterio.open(tmp_path / "corrected.vrt") as file:
        np.testing.assert_array_equal(file.read(), RAMPS)
    control = open_raster(tmp_path / "corrected.vrt").georeferencing.control
    ties = read_ties(tmp_path / "corrected.points")
    pixels = ties.on_image(raster.georeferencing, SHAPE)
    np.testing.assert_allclose(np.hstack([pixels, ties.map]), control, atol=1e-6)
    expected = transform.to_map(raster.to_coordinates(pixels))
    np.testing.assert_allclose(ties.on_map(transform.frame.map.crs), expected, atol=0.01, rtol=0)


def test_a_layer_goes_to_the_map_and_back_with_its_ids_and_heights(saved, tmp_path):
    shapes = shapely.force_3d(shapely.linestrings(hedges(3)), 12)
    layer = geopandas.GeoDataFrame(
        {"fid": [3, 70, 900, 901], "name": list("abcd")}, geometry=[*shapes, None], crs=UTM
    )
    layer.to_crs(4326).to_file(tmp_path / "in.gpkg")
    for source, output, to in (("in", "moved", "map"), ("moved", "back", "data")):
        arguments = [
            "apply",
            saved,
            tmp_path / f"{source}.gpkg",
            "-o",
            tmp_path / f"{output}.gpkg",
            "--to",
            to,
        ]
        assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    moved, back = (
        geopandas.read_file(tmp_path / f"{name}.gpkg", fid_as_index=True) for name in ("moved", "back")
    )
    expected = Transform.load(saved).to_map(layer.get_coordinates())
    np.testing.assert_allclose(moved.get_coordinates(), expected, atol=0.01, rtol=0)
    found, given = (frame.get_coordinates(include_z=True) for frame in (back, layer))
    np.testing.assert_allclose(found, given, atol=0.01, rtol=0)
    assert back["name"].to_dict() == {3: "a", 70: "b", 900: "c", 901: "d"}


def test_a_raster_goes_to_the_map_and_back(saved, tmp_path):
    apply_transform(saved, tmp_path / "image.tif", tmp_path / "moved.tif")
    apply_transform(saved, tmp_path / "moved.tif", tmp_path / "back.tif", to="data")
    frame = Transform.load(saved).frame
    assert (
        misplacement(tmp_path / "back.tif", open_raster(tmp_path / "image.tif"), Transform(frame, Warp()))
        < 0.1
    )


@pytest.mark.parametrize("dtype", ["uint8", "complex64"])
def test_nearest_resampling_invents_no_values(saved, tmp_path, dtype):
    source = write_raster(tmp_path / "classes.tif", (RAMPS[0] // 9 % 2 * 50).astype(dtype))
    apply_transform(saved, source, tmp_path / "moved.tif", resampling="nearest")
    with rasterio.open(tmp_path / "moved.tif") as file:
        values = file.read(masked=True)
    assert set(values.compressed()) == {0, 50}
    assert values.count() == pytest.approx(96 * 128, rel=0.05)


def test_what_cannot_be_carried_leaves_no_output(saved, tmp_path):
    plain = write_raster(tmp_path / "plain.tif", RAMPS, crs=None, transform=None)
    lines_frame(hedges()).to_file(tmp_path / "in.gpkg")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(CRSError, match="has none"):
        apply_transform(saved, plain, tmp_path / "out.tif")
    with pytest.raises(InputError, match=r"\.tif, \.vrt or \.points"):
        apply_transform(saved, tmp_path / "image.tif", tmp_path / "out.gpkg")
    with pytest.raises(OutputError, match=r"out\.what"):
        apply_transform(saved, tmp_path / "in.gpkg", tmp_path / "out.what")
    with pytest.raises(OutputError, match="is an input"):
        apply_transform(saved, plain, plain, overwrite=True)
    assert sorted(tmp_path.iterdir()) == before


def test_a_geoseries_is_carried_as_a_frame_is_and_bad_arguments_are_named(tmp_path):
    _, transform = registered(tmp_path, "utm")
    frame = lines_frame(hedges(3), index=[7, 7, 5])
    moved = transform.carry(frame.geometry)
    assert moved.crs == "EPSG:3035"
    assert moved.index.tolist() == [7, 7, 5]
    np.testing.assert_allclose(moved.get_coordinates(), transform.to_map(hedges(3)).reshape(-1, 2))
    np.testing.assert_array_equal(moved.get_coordinates(), transform.carry(frame).get_coordinates())
    with pytest.raises(LimitError, match="vertices"):
        transform.carry(frame, densify=1e-9)
    for call in (transform.carry, transform.to_map, lambda text: transform.carry(frame, densify=text)):
        with pytest.raises(InputError):
            call("text")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("suffix", "fid"), [("gpkg", "fid_1"), ("geojson", "fid")])
def test_lists_mixed_values_and_a_text_named_fid_are_carried_whole(tmp_path, suffix, fid):
    _, transform = registered(tmp_path, "utm")
    layer = lines_frame(hedges(2), fid=["a", "b"], nodes=[list(range(2000)), [1]], mixed=["x", 2])
    (source := tmp_path / "in.geojson").write_text(layer.to_json(to_wgs84=True, drop_id=True))
    apply_transform(transform, source, output := tmp_path / f"out.{suffix}")
    first = geopandas.read_file(output, columns=[fid, "nodes"]).iloc[0]
    assert first[fid] == "a"
    assert list(json.loads(first["nodes"]) if suffix == "gpkg" else first["nodes"]) == list(range(2000))
