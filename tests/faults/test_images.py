"""Faults that users of neighbouring tools have reported about images, each with its right outcome."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.transform import Affine
from sample_files import GRID, UTM, control_points, lines_frame, open_raster, speckle, through, write_raster

import superclique
from superclique.errors import CRSError, EmptyInputError, InputError, NoOverlapError
from superclique.io.crs import reproject
from superclique.io.rasters import read_power
from superclique.maps.corrected import write_geotiff, write_points, write_vrt

PLAIN = {"crs": None, "transform": None}


class Scene:
    """A simulated image as an array with its grid, to be saved in awkward ways."""

    def __init__(self, folder, **damage):
        self.truth = superclique.simulate_radar(500, seed=3, **damage)
        self.map, self.path = self.truth.map_frame(), self.truth.image.write(folder / "scene.tif")
        with rasterio.open(self.path) as file:
            self.values, self.grid = file.read(1), file.transform
        self.height, self.width = self.values.shape

    def place(self, pixels):
        return through(self.grid, pixels)

    def pixels(self, xy):
        return through(~self.grid, xy)

    def error(self, to_map):
        return self.truth.image.error(to_map)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="module")
def result(scene):
    return superclique.match(scene.path, scene.map)


def agreement(result, other):
    """The share of map features that have the same status in two results."""
    return (result.features["status"] == other.features["status"]).mean()


def test_an_image_with_only_control_points_is_placed_by_them(scene, tmp_path):
    turned = np.rot90(scene.values)
    gcps = control_points(turned.shape, lambda xy: scene.place(xy[:, ::-1] * [-1, 1] + [scene.width, 0]))
    found = superclique.match(write_raster(tmp_path / "a.tif", turned, transform=None, gcps=gcps), scene.map)
    assert scene.error(found.to_map) < 0.3
    assert any("control points" in note for note in found.summary()["notes"])


def test_control_points_and_an_affine_that_disagree_are_a_question(scene, tmp_path):
    rasterio.shutil.copy(scene.path, path := tmp_path / "both.vrt", driver="VRT")
    with rasterio.open(path, "r+") as file:
        file.transform = Affine(10, 0, scene.grid.c + 900, 0, -10, scene.grid.f)
        file.gcps = control_points(scene.values.shape, scene.place), UTM
    with pytest.raises(InputError, match=r"disagree by up to 90 pixels.*--georeferencing"):
        superclique.match(path, scene.map)
    assert scene.error(superclique.match(path, scene.map, georeferencing="gcps").to_map) < 0.3


def test_a_hill_is_fitted_and_is_no_change(tmp_path):
    from scipy.ndimage import map_coordinates

    def lean(pixels):
        """A hill of 100 m, seen at 35 degrees on pixels of 10 m."""
        height = 100 * np.exp(-((pixels - flat.width / 2) ** 2).sum(axis=-1) / (2 * 90**2))
        return pixels + height[..., None] / np.tan(np.radians(35)) / 10 * [1, 0]

    flat = Scene(tmp_path, shift=0, warp=0, removed=0, unmapped=0)
    seen = lean(np.stack(np.indices(flat.values.shape)[::-1], axis=-1) + 0.5) - 0.5
    values = map_coordinates(flat.values, seen[..., ::-1].transpose(2, 0, 1), order=0)
    found = superclique.match(write_raster(tmp_path / "hill.tif", values, transform=flat.grid), flat.map)
    pixels = np.random.default_rng(0).uniform(40, min(flat.values.shape) - 40, (200, 2))
    errors = flat.pixels(found.to_map(flat.place(pixels))) - lean(pixels)
    assert np.sqrt((errors**2).sum(axis=1).mean()) < 0.5
    assert (found.features["status"] == "missing").mean() < 0.02
    assert found.new.length.sum() < 0.03 * flat.map.length.sum()


def test_a_geoid_offset_is_recovered_or_the_limit_named(tmp_path):
    scene = Scene(tmp_path, shift=0)
    offset = Affine(10, 0, scene.grid.c + 120, 0, -10, scene.grid.f - 90)
    path = write_raster(tmp_path / "offset.tif", scene.values, transform=offset)
    found = superclique.match(path, scene.map)
    assert scene.error(lambda xy: found.to_map(xy + np.array([120, -90]))) < 0.3
    limited = superclique.match(path, scene.map, max_shift=50)
    assert limited.verdict == "failed"
    assert "max_shift (50 m)" in limited.reason


@pytest.mark.parametrize("in_db", [False, True])
def test_an_untagged_border_is_no_line_and_hides_the_map(scene, tmp_path, in_db):
    def bordered(name, power):
        rows, columns = np.indices(power.shape)
        inside = np.clip((columns - 60 - 0.1 * rows) / 3, 0, 1)
        amplitude = np.sqrt(power) * inside
        values = 20 * np.log10(np.where(inside > 0, amplitude, 1)) if in_db else 1000 * amplitude
        return write_raster(
            tmp_path / name, values.astype("float32" if in_db else "uint16"), transform=scene.grid
        )

    lines = superclique.extract_lines(bordered("speckle.tif", speckle(scene.values.shape)))
    x, y = scene.pixels(lines.centroid.get_coordinates()).T
    assert not (x - 60 - 0.1 * y < 10).any()

    power = 0.1 * (scene.values / scene.values.mean()) ** 2
    status = superclique.match(bordered("hedges.tif", power), scene.map).features["status"]
    hidden = scene.pixels(scene.truth.image.distortion.to_data(scene.truth.map))[..., 0].max(axis=1) < 58
    assert set(status[hidden]) == {"unobserved"}


def test_a_lone_zero_in_decibels_is_a_measurement(tmp_path):
    values = 10 * np.log10(speckle())
    values[40, 50] = 0
    power = read_power(open_raster(write_raster(tmp_path / "a.tif", values)), (30, 50, 40, 60))
    assert power[10, 10] == 1
    assert np.isfinite(power).all()


def test_a_mirrored_image_matches_as_the_unmirrored(scene, result, tmp_path):
    def mirror(xy):
        return xy * [-1, 1] + [scene.width, 0]

    mirrored, gcps = (
        scene.values[:, ::-1],
        control_points(scene.values.shape, lambda xy: scene.place(mirror(xy))),
    )
    found = superclique.match(
        write_raster(tmp_path / "a.tif", mirrored, transform=None, gcps=gcps), scene.map
    )
    assert scene.error(found.to_map) < 0.3
    assert agreement(found, result) > 0.95

    plain = write_raster(tmp_path / "plain.tif", mirrored, **PLAIN)
    with pytest.raises(CRSError, match='pose="any"'):
        superclique.match(plain, scene.map)
    found = superclique.match(plain, scene.map, pose="any")
    assert scene.error(lambda xy: found.to_map(mirror(scene.pixels(xy)))) < 0.3


@pytest.mark.parametrize("placed_by", ["gcps", "affine"])
def test_a_scene_across_180_degrees(scene, tmp_path, placed_by):
    # The same numbers, in a projection whose central meridian is the antimeridian.
    pacific = "+proj=tmerc +lon_0=180 +k=0.9996 +x_0=500000 +y_0=6200000 +datum=WGS84"

    def degrees(xy):
        return reproject(xy, pacific, "EPSG:4326")

    gcps = control_points(scene.values.shape, lambda xy: degrees(scene.place(xy)), side=2)
    (west, north), (east, south) = (gcps[0].x, gcps[0].y), (gcps[-1].x + 360, gcps[-1].y)
    grid = Affine((east - west) / scene.width, 0, west, 0, (south - north) / scene.height, north)
    placement = {"transform": None, "gcps": gcps} if placed_by == "gcps" else {"transform": grid}
    reference = lines_frame(degrees(scene.truth.map), "EPSG:4326")
    assert reference.total_bounds[0] < -179.9 < 179.9 < reference.total_bounds[2]

    found = superclique.match(
        write_raster(tmp_path / "a.tif", scene.values, crs=4326, **placement), reference
    )
    assert scene.error(lambda xy: reproject(found.to_map(degrees(xy)), "EPSG:4326", pacific)) < 0.3
    assert (found.features["status"] == "unobserved").mean() < 0.05
    write_geotiff(found.raster, found.transform, tmp_path / "corrected.tif")
    assert open_raster(tmp_path / "corrected.tif").shape == pytest.approx(scene.values.shape, abs=5)


def test_thin_overlap_no_overlap_and_no_valid_pixels_are_told_apart(scene, tmp_path):
    beyond = scene.place([scene.width, 0])[0] - scene.map.total_bounds[0]
    with pytest.raises(
        NoOverlapError, match=r"too little: by 10 x \d+ pixels, 100% of them valid.*covers x \d+"
    ):
        superclique.match(scene.path, scene.map.translate(beyond - 100))
    with pytest.raises(
        NoOverlapError, match=r"within max_shift \(300 m\).*data covers x \d+.*map covers x \d+"
    ):
        superclique.match(scene.path, scene.map.translate(beyond + 5000))
    with pytest.raises(EmptyInputError, match=r"no valid pixels \(0 %\)"):
        superclique.match(write_raster(tmp_path / "a.tif", np.full((50, 50), -99.0), nodata=-99), scene.map)


def test_a_mask_with_another_grid_is_laid_by_its_georeferencing(tmp_path):
    coarse = np.zeros((30, 30), "uint8")
    coarse[10:15, 20:] = 1
    grid = Affine(20, 0, GRID.c - 200, 0, -20, GRID.f + 100)
    mask = write_raster(tmp_path / "mask.tif", coarse, transform=grid)
    raster = open_raster(write_raster(tmp_path / "a.tif", speckle()), mask=mask)
    expected = np.zeros(raster.shape, bool)
    expected[10:20, 20:40] = True
    np.testing.assert_array_equal(np.isnan(read_power(raster, (0, 96, 0, 128))), expected)


@pytest.mark.parametrize(("write", "name"), [(write_geotiff, "corrected.tif"), (write_vrt, "corrected.vrt")])
def test_the_corrected_image_needs_no_more_correction_and_the_mask_still_fits(
    scene, result, tmp_path, write, name
):
    mask = write_raster(tmp_path / "mask.tif", np.ones((40, 40), "uint8"), transform=scene.grid)
    write(result.raster, result.transform, tmp_path / name)
    again = superclique.match(tmp_path / name, scene.map, mask=mask)
    places = scene.truth.map.mean(axis=1)
    assert np.linalg.norm(result.to_map(places) - places, axis=1).mean() > 20
    assert np.linalg.norm(again.to_map(places) - places, axis=1).mean() < 1.5


@pytest.mark.parametrize("georeferenced", [True, False])
def test_exported_control_points_load_again_in_place(scene, result, tmp_path, georeferenced):
    path, own = scene.path, np.asarray
    if not georeferenced:
        path, own = write_raster(tmp_path / "plain.tif", scene.values, **PLAIN), scene.pixels
        corners = np.array([[20.0, 20], [200, 30], [100, 220]])
        result = superclique.match(path, scene.map, ties=np.hstack([corners, scene.place(corners)]))
    write_points(result.raster, result.transform, points := tmp_path / "a.points")
    last = [float(value) for value in points.read_text().splitlines()[-1].split(",")]
    corner = scene.place([scene.width, scene.height]) if georeferenced else [scene.width, -scene.height]
    np.testing.assert_allclose(last[2:4], corner)
    again = superclique.match(path, scene.map, ties=points)
    assert scene.error(lambda xy: again.to_map(own(xy))) < 0.3
