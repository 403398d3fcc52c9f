"""Images without terrain correction, with an elevation model."""

import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio import Affine
from sample_files import write_raster
from scipy import ndimage

import superclique
from superclique.maps.transform import Transform
from superclique.pose.blocks import Blocks
from superclique.pose.displacements import Relief
from superclique.registration.pixels.relief import without_hidden
from superclique.registration.types import CoveredRegion

LOOK, INCIDENCE = 260.0, 35.0
TO_RADAR = -np.array([np.sin(np.radians(LOOK)), np.cos(np.radians(LOOK))]) / np.tan(np.radians(INCIDENCE))


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    scene = superclique.simulate_radar(500, seed=1, shift=40)
    return scene, scene.image.write(tmp_path_factory.mktemp("flat") / "image.tif")


def heights(xy, level):
    return level + 50 * np.sin(xy[..., 0] / 300) * np.cos(xy[..., 1] / 420)


def write_model(path, scene, level, east=0.0):
    """One second of arc, with a void that is tagged and one that is not."""
    west, south, *_ = scene.map_frame().to_crs(4326).total_bounds - 0.01
    grid = Affine(1 / 3600, 0, west + east, 0, -1 / 3600, south + 0.07)
    degrees = grid * np.meshgrid(np.arange(400) + 0.5, np.arange(250) + 0.5)
    model = heights(
        np.stack(Transformer.from_crs(4326, scene.crs, always_xy=True).transform(*degrees), -1), level
    )
    model[170:173, 80:83], model[190:193, 100:103] = np.nan, -32768
    return write_raster(path, model.astype("float32"), transform=grid, crs="EPSG:4326")


def write_hills(path, flat, level):
    """The image as the radar would see it on hills, on a grid that is large enough."""
    with rasterio.open(flat[1]) as image:
        amplitude, grid = image.read(1).astype("float32"), image.transform
    shown = ground = np.stack(grid * np.meshgrid(*(np.arange(n) + 0.5 for n in amplitude.shape[::-1])), -1)
    shown = shown + level * TO_RADAR
    for _ in range(12):
        ground = shown - heights(flat[0].image.distortion.to_map(ground), level)[..., None] * TO_RADAR
    at = np.array(~grid * tuple(np.moveaxis(ground, -1, 0)))[::-1] - 0.5
    moved = Affine.translation(*level * TO_RADAR) * grid
    return write_raster(
        path,
        ndimage.map_coordinates(amplitude, at, order=1, mode="nearest"),
        transform=moved,
        crs=flat[0].crs,
    )


@pytest.mark.parametrize(("level", "datum"), [(0, 600), (400, 0)], ids=["mean height", "sea level"])
def test_the_look_is_found_and_the_saved_transform_carries_the_relief(tmp_path, flat, level, datum):
    scene, model = flat[0], write_model(tmp_path / "dem.tif", flat[0], level + datum)
    image = write_hills(tmp_path / "image.tif", flat, level)
    result = superclique.match(image, scene.map_frame(), dem=model, scale="amplitude")
    assert (result.viewing.look_direction, result.viewing.incidence) == pytest.approx(
        (LOOK, INCIDENCE), abs=1.5
    )
    result.transform.save(tmp_path / "transform.json")
    saved, places = Transform.load(tmp_path / "transform.json"), scene.map.mean(axis=1)
    shown = scene.image.distortion.to_data(places) + heights(places, level)[:, None] * TO_RADAR
    assert np.sqrt(np.square(saved.to_map(shown) - places).sum(axis=1).mean()) < 2
    assert saved.to_map(saved.to_data(places)) == pytest.approx(places, abs=1e-3)


def test_an_image_that_is_already_corrected_keeps_its_place(tmp_path, flat):
    scene, image = flat
    result = superclique.match(image, scene.map_frame(), dem=write_model(tmp_path / "dem.tif", scene, 300))
    assert np.isnan(result.viewing.incidence)
    assert scene.image.error(result.to_map) < 0.1


def test_a_model_of_another_place_is_refused(tmp_path, flat):
    scene, image = flat
    with pytest.raises(superclique.errors.NoOverlapError, match="heights under only 0%"):
        superclique.match(image, scene.map_frame(), dem=write_model(tmp_path / "dem.tif", scene, 0, east=1))


def test_layover_and_shadow_are_not_covered():
    """A ridge 300 m high with cliffs for sides, seen from the west at 45 degrees."""
    x = np.arange(400) * 10.0
    ridge = np.tile(300.0 * (np.abs(x - 2000) < 400), (20, 1)).astype("float32")
    relief = Relief(ridge, np.eye(2, 3) / 10, np.array([-1.0, 0]))
    region = CoveredRegion(Blocks(np.zeros(2), 200.0, (1, 20)), np.ones((1, 20), bool), 1.0)
    places = np.column_stack([[1000, 1450, 1750, 2200, 2550, 2900], np.full(6, 100.0)])
    seen = without_hidden(region, relief, np.eye(2), places)
    assert seen.contains(places).tolist() == [True, False, False, True, False, True]
    assert seen.share == 0.5
