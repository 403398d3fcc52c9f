"""Registering by the pixels: the vote, its refusals, and the refinement."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import geopandas
import numpy as np
import pytest
import rasterio
from rasterio import Affine
from sample_files import lines_frame, speckle, write_raster
from scipy import ndimage

import superclique
from superclique.maps.inputs import open_scenes
from superclique.maps.transform import Transform
from superclique.registration.by_pixels import Image, register_images
from superclique.registration.types import Search

FAINT = {"contrast": 1.5, "contrast_spread": 0.5, "field_spread": 0.5}


def by_pixels(path, reference, reach=30.0):
    """The registration without any help from extracted lines, and its transform."""
    (inputs,) = open_scenes(path, reference)
    search = Search(reach, "the limit", resolution=1.0)
    image = Image(inputs.raster, inputs.map_lines, inputs.frame, search, lambda: np.empty((0, 2, 2)))
    (found,) = register_images([image])
    return found, Transform(inputs.frame, found.warp) if found.verdict == "registered" else None


def pixels_of(path):
    with rasterio.open(path) as image:
        return image.read(1).astype("float32") ** 2, image.transform


def ruled(count, steps):
    nodes = np.stack(np.mgrid[:count, :count], axis=-1).reshape(-1, 1, 2) * 150.0
    return np.concatenate([nodes + np.array([(0, 0), step]) for step in steps])


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (FAINT, 0.3),
        ({"contrast": -4}, 0.2),
        ({"contrast": 0, "contrast_spread": 0, "width": 0.1, "field_spread": 3}, 0.4),
        ({"looks": 1}, 0.3),
        ({"warp": 30, "wavelength": 2500}, 0.3),
    ],
    ids=["faint", "canals", "steps", "single look", "hills"],
)
def test_the_pixels_alone_register_any_kind_of_line(tmp_path, damage, error):
    scene = superclique.simulate_radar(500, **{"seed": 1, "warp": 10} | damage)
    found, transform = by_pixels(scene.image.write(tmp_path / "image.tif"), scene.map_frame())
    assert found.verdict == "registered"
    assert scene.image.error(transform.to_map) < error


def test_a_match_is_good_to_a_tenth_of_a_pixel_and_says_so(tmp_path):
    scene = superclique.simulate_radar(1200, seed=2, warp=10)
    result = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame())
    error = scene.image.error(result.to_map)
    assert error < 0.12
    assert 0.5 < result.accuracy.rmse / scene.image.damage.pixel / error < 2


def test_lines_ten_pixels_broad_are_found_by_their_middles(tmp_path):
    scene = superclique.simulate_radar(40, seed=1, pixel=1.5, width=10, shift=20)
    result = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame(), max_shift=45)
    assert scene.image.error(result.to_map) < 0.7


def test_the_order_and_direction_of_the_maps_lines_change_nothing(tmp_path):
    scene = superclique.simulate_radar(200, seed=3, warp=10)
    path, lines = scene.image.write(tmp_path / "image.tif"), scene.map_frame()
    shuffled = geopandas.GeoDataFrame(geometry=lines.sample(frac=1, random_state=0).reverse())
    first, second = superclique.match(path, lines), superclique.match(path, shuffled)
    assert second.to_map(scene.map[:, 0]) == pytest.approx(first.to_map(scene.map[:, 0]), abs=1e-6)
    assert second.accuracy.rmse == pytest.approx(first.accuracy.rmse)
    assert second.features["p_missing"].sort_index().to_numpy() == pytest.approx(first.features["p_missing"])


@pytest.mark.parametrize("flip", [(-1, 1), (1, -1), (-1, -1)])
def test_a_mirrored_or_turned_map_fails(tmp_path, flip):
    scene = superclique.simulate_radar(300, seed=4)
    stranger = scene.map_frame().scale(*flip, origin=tuple(scene.map.mean(axis=(0, 1))))
    found, _ = by_pixels(scene.image.write(tmp_path / "image.tif"), geopandas.GeoDataFrame(geometry=stranger))
    assert found.verdict == "failed"


@pytest.mark.parametrize("steps", [[(150, 0), (0, 150)], [(150, 0)]], ids=["grid", "parallel"])
def test_a_map_that_repeats_itself_is_ambiguous_and_has_rivals(tmp_path, steps):
    scene = superclique.simulate_radar(ruled(16, steps), seed=5, removed=0, unmapped=0)
    wider = lines_frame(ruled(24, steps) - 600 + scene.map.min(axis=(0, 1)), scene.crs)
    found, _ = by_pixels(scene.image.write(tmp_path / "image.tif"), wider)
    assert found.verdict == "ambiguous"
    assert found.rivals


def test_a_shift_past_the_limit_is_named_and_a_wider_search_finds_it(tmp_path):
    scene = superclique.simulate_radar(500, seed=6, shift=900)
    path = scene.image.write(tmp_path / "image.tif")
    assert by_pixels(path, scene.map_frame())[0].verdict == "failed"
    found, _ = by_pixels(path, scene.map_frame(), reach=87.0)
    assert (found.verdict, found.reason[-16:]) == ("failed", "beyond the limit")
    _, transform = by_pixels(path, scene.map_frame(), reach=100.0)
    assert scene.image.error(transform.to_map) < 0.1


@pytest.mark.parametrize("name", ["chile", "flanders"])
def test_small_real_chips(real_data, name):
    folder = real_data / "radar" / name
    assert superclique.match(folder / "image.tif", folder / "map.gpkg").shift.distance < 20


def test_an_image_that_is_stored_south_up_gives_the_same_answer(tmp_path):
    scene = superclique.simulate_radar(200, seed=3, warp=10)
    power, grid = pixels_of(scene.image.write(tmp_path / "image.tif"))
    flipped = grid * Affine(1, 0, 0, 0, -1, len(power))
    first, second = (
        superclique.match(pixels, scene.map_frame(), transform=placed, data_crs=scene.crs, scale="power")
        for pixels, placed in ((power, grid), (power[::-1], flipped))
    )
    assert second.to_map(scene.map[:, 0]) == pytest.approx(first.to_map(scene.map[:, 0]), abs=1e-3)
    assert second.accuracy.rmse == pytest.approx(first.accuracy.rmse, rel=1e-3)
    assert second.pairs[["data_id", "map_id"]].equals(first.pairs[["data_id", "map_id"]])
    assert second.features["status"].equals(first.features["status"])
    assert second.new.length.sum() == pytest.approx(first.new.length.sum(), rel=0.01)


def test_the_sea_is_not_covered_and_each_block_of_land_has_an_error(tmp_path):
    scene = superclique.simulate_radar(500, seed=4, warp=10)
    power, grid = pixels_of(scene.image.write(tmp_path / "image.tif"))
    coast = power.shape[1] * 3 // 5
    power[:, :coast] = speckle(power.shape)[:, :coast] * np.median(power) / 20
    result = superclique.match(power, scene.map_frame(), transform=grid, data_crs=scene.crs, scale="power")
    blocks = result.coverage
    inland = (blocks.centroid.x - (grid * (coast, 0))[0]) / np.sqrt(blocks.area)
    assert not blocks["holds"][inland < -1].any()
    assert blocks["holds"][inland > 0.5].mean() > 0.9
    assert blocks["error"].between(0.1, 10).equals(blocks["holds"])


def test_waves_shorter_than_a_block_show_in_the_stated_error(tmp_path):
    scene = superclique.simulate_radar(400, seed=1, warp=15, wavelength=400)
    result = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame())
    assert 0.4 < scene.image.error(result.to_map) / result.accuracy.rmse_pixels < 2


def test_the_warp_jumps_along_a_seam(tmp_path):
    scene = superclique.simulate_radar(900, seed=7, shift=30)
    power, grid = pixels_of(scene.image.write(tmp_path / "image.tif"))
    cut, places = power.shape[1] // 2, scene.map.mean(axis=1)
    power[:, cut:] = np.roll(power[:, cut:], 9, axis=0)
    result = superclique.match(power, scene.map_frame(), transform=grid, data_crs=scene.crs, scale="power")
    shown = scene.image.distortion.to_data(places)
    beyond = shown[:, 0] - (grid * (cut, 0))[0]
    shown[beyond > 0, 1] -= 90
    assert np.abs(result.to_map(shown) - places)[np.abs(beyond) > 100].max() < 3


@pytest.mark.parametrize(("pixel", "hedges", "metres"), [(10, 600, 3), (2, 120, 2)])
def test_the_map_lands_on_the_feet_of_hedges_from_either_side(tmp_path, pixel, hedges, metres):
    scene = superclique.simulate_country(hedges, seed=1, pixel=pixel, dates=2)
    result = superclique.match(scene.write(tmp_path), scene.register)
    for image, date in zip(scene.images, result.scenes, strict=True):
        assert image.error(date.to_map) * pixel < metres


def test_a_date_that_is_too_faint_alone_is_carried_by_another(tmp_path):
    scene = superclique.simulate_radar(200, seed=8, shift=50)
    power, grid = pixels_of(scene.image.write(tmp_path / "image.tif"))
    texture = np.exp(ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1, power.shape), 1))
    # The hedges are gone from the second date, but the ground's texture has stayed.
    dates = power * texture, np.roll(speckle(power.shape) * texture, (5, -3), axis=(0, 1))
    paths = [
        write_raster(tmp_path / f"{k}.tif", date, transform=grid, crs=scene.crs)
        for k, date in enumerate(dates)
    ]
    assert superclique.match(paths[1], scene.map_frame(), scale="power").verdict == "failed"
    plain, faint = superclique.match(paths, scene.map_frame(), scale="power").scenes
    assert faint.to_data(scene.map[:, 0]) == pytest.approx(plain.to_data(scene.map[:, 0]) - [30, 50], abs=3)
    assert faint.accuracy.rmse > plain.accuracy.rmse


def test_later_dates_are_tasks_of_their_own_and_give_the_same_warps(tmp_path, monkeypatch):
    monkeypatch.setattr("superclique.registration.pixels.series.cores", lambda: 2)
    scene = superclique.simulate_radar(150, seed=3, warp=10)
    power, grid = pixels_of(scene.image.write(tmp_path / "image.tif"))
    paths = [
        write_raster(tmp_path / f"{k}.tif", np.roll(power, k, axis=1), transform=grid, crs=scene.crs)
        for k in range(4)
    ]
    search, tasks = Search(30.0, resolution=1.0), []
    images = [
        Image(each.raster, each.map_lines, each.frame, search, list)
        for each in open_scenes(paths, scene.map_frame())
    ]

    def submit(*task):
        function, argument = pickle.loads(pickle.dumps(task))
        tasks.append(type(argument).__name__)
        return pool.submit(function, argument)

    with ThreadPoolExecutor(2) as pool:
        remote = register_images(images, SimpleNamespace(submit=submit))
    assert tasks.count("ImageJob") == 2 < len(tasks)
    for ours, theirs in zip(register_images(images), remote, strict=True):
        assert ours.warp.to_dict() == theirs.warp.to_dict()
