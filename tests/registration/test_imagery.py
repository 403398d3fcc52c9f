"""Registering by the pixels: the vote, its refusals, and the refinement."""

import geopandas
import numpy as np
import pytest
from sample_files import lines_frame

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


@pytest.mark.parametrize(("name", "verdict"), [("chile", "registered"), ("flanders", "registered")])
def test_small_real_chips(real_data, name, verdict):
    folder = real_data / "radar" / name
    result = superclique.match(folder / "image.tif", folder / "map.gpkg")
    assert result.verdict == verdict
    if verdict == "registered":
        points = result.reference.centroid.get_coordinates().to_numpy()
        assert np.abs(result.to_map(points) - points).max() < 20
