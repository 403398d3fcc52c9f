"""The simulators keep their promises: counts, sizes of damage, truth, and one scene for one seed."""

import subprocess
import sys

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from superclique import InputError, LimitError
from superclique.experiments.simulate import simulate_fields, simulate_lines, simulate_points, simulate_radar
from superclique.experiments.simulate.noise import speckle
from superclique.experiments.simulate.painting import field_steps, paint_fields, paint_hedges

seeds = st.integers(0, 2**32)


@given(st.integers(1, 600), seeds)
def test_fields_have_the_count_asked_for_and_meet_only_at_their_ends(count, seed):
    lines = shapely.linestrings(simulate_fields(count, seed=seed))
    assert len(lines) == count
    assert shapely.length(lines).min() > 0
    assert shapely.STRtree(lines).query(lines, predicate="crosses").size == 0


def test_fields_have_the_size_asked_for():
    fields = shapely.polygonize(shapely.linestrings(simulate_fields(3000, size=50)))
    assert np.sqrt(shapely.area(shapely.get_parts(fields)).mean()) == pytest.approx(50, rel=0.1)


def test_defaults_are_the_papers_counts():
    points, lines = simulate_points(), simulate_lines(30)
    assert (len(points.data), len(points.model), len(points.truth)) == (95, 30, 23)
    assert (len(lines.data), len(lines.map), len(lines.truth)) == (95, 30, 23)


def test_the_nearest_attribute_is_right_about_as_often_as_in_the_paper():
    def right(scene):
        distance = np.linalg.norm(scene.data_attributes[:, None] - scene.model_attributes, axis=2)
        return (distance.argmin(axis=1) == scene.labels).sum()

    assert np.mean([right(simulate_points(seed=seed)) for seed in range(50)]) == pytest.approx(20, abs=1)


def test_points_carry_the_stated_noise():
    scene = simulate_points(4000, noise=3, attribute_noise=0.4, attributes=2, rotation=70, warp=30)
    data, model = scene.truth.T
    assert np.std(scene.distortion.to_map(scene.data[data]) - scene.model[model]) == pytest.approx(3, 0.05)
    assert np.std(scene.data_attributes[data] - scene.model_attributes[model]) == pytest.approx(0.4, 0.05)
    assert scene.graphs()[0].nodes[5]["pos"] == tuple(scene.data[5])


def test_more_clutter_leaves_the_true_points_where_they_were():
    few, many = (simulate_points(clutter=share, seed=3) for share in (0.1, 0.9))
    in_model_order = [scene.data[scene.truth[np.argsort(scene.truth[:, 1]), 0]] for scene in (few, many)]
    np.testing.assert_allclose(*in_model_order)


@given(seeds, st.floats(-360, 360), st.floats(0.1, 10), st.booleans(), st.floats(0, 150))
def test_a_distortion_is_undone(seed, rotation, scale, mirror, warp):
    scene = simulate_lines(50, seed=seed, rotation=rotation, scale=scale, mirror=mirror, warp=warp)
    assert scene.error(scene.distortion.to_map) < 1e-6
    assert np.linalg.det(scene.distortion.linear) == pytest.approx(scale**2 * (-1 if mirror else 1))


def test_shift_and_warp_have_their_stated_sizes():
    assert simulate_lines(50, shift=70).error(lambda xy: xy) == pytest.approx(70)
    assert simulate_lines(9000, shift=0, warp=9, wavelength=900).error(lambda xy: xy) == pytest.approx(9, 0.1)


def test_true_pairs_are_those_that_overlap():
    scene = simulate_lines(800, noise=0, fragments=3, merged=1, clutter=0.3, warp=20, seed=1)
    data = shapely.linestrings(scene.distortion.to_map(scene.data))
    rows, partners = scene.truth.T
    corridors = shapely.buffer(shapely.linestrings(scene.map[partners]), 4, cap_style="flat")
    shares = shapely.length(shapely.intersection(data[rows], corridors)) / shapely.length(data[rows])
    assert shares.min() > 0.09
    assert np.bincount(rows, shares)[rows].min() > 0.89
    assert np.bincount(rows).max() == 2
    assert np.bincount(partners).max() == 3
    assert 1 - len(set(rows)) / len(data) == pytest.approx(0.3, abs=0.001)
    assert (scene.f1(scene.truth), scene.f1(np.empty((0, 2)))) == (1, 0)


def test_coverage_observes_one_square_of_the_map():
    scene = simulate_lines(4000, coverage=0.04, missed=0)
    assert len(scene.truth) == 160
    assert np.ptp(scene.map[scene.truth[:, 1]]) < np.ptp(scene.map)
    assert np.ptp(scene.data[..., 0]) < 0.35 * np.ptp(scene.map[..., 0])


def test_a_scene_may_have_no_detections():
    assert simulate_lines(20, missed=1, merged=0.5).data.shape == (0, 2, 2)
    assert simulate_points(20, missed=1).data.shape == (0, 2)


@pytest.mark.parametrize(("looks", "correlation"), [(1, 0.0), (1, 0.45), (4, 0.25)])
def test_speckle_has_the_stated_looks_and_correlation(looks, correlation):
    power = speckle((0, 500, 0, 500), 7, looks, correlation).astype(float)
    assert power.mean() == pytest.approx(1, abs=0.01)
    assert 1 / power.var() == pytest.approx(looks, rel=0.03)
    for a, b in ((power[1:], power[:-1]), (power[:, 1:], power[:, :-1])):
        assert np.corrcoef(a.ravel(), b.ravel())[0, 1] == pytest.approx(correlation, abs=0.015)


def test_each_field_has_one_tone_and_open_land_none():
    segments = simulate_fields(200, size=20) + 5
    tones = paint_fields((0, 220, 0, 220), segments, field_steps(segments, 3, np.random.default_rng(0), 1)[0])
    y, x = np.indices(tones.shape) + 0.5
    fields = shapely.get_parts(shapely.polygonize(shapely.linestrings(segments)))
    inside = [tones[shapely.contains_xy(field.buffer(-1), x, y)] for field in fields]
    assert all(len(np.unique(values)) <= 1 for values in inside)
    assert np.std([values[0] for values in inside if len(values)]) == pytest.approx(3, rel=0.3)
    assert not tones[~shapely.contains_xy(shapely.union_all(fields).buffer(1), x, y)].any()


def test_a_hedge_is_centred_on_its_line_and_has_its_width():
    _, cover = paint_hedges((0, 20, 0, 20), np.array([[[7.3, 0], [7.3, 20]]]), np.ones(1), 2.0)
    assert cover[10].sum() == pytest.approx(2)
    assert np.average(np.arange(20) + 0.5, weights=cover[10]) == pytest.approx(7.3)


@settings(max_examples=15)
@given(st.integers(0, 90), st.integers(1, 60), st.integers(0, 90), st.integers(1, 60))
def test_any_window_equals_that_part_of_the_whole(top, rows, left, columns):
    image = simulate_radar(200, warp=20, rotation=20, furrows=1).image
    part = image.power((top, top + rows, left, left + columns))
    np.testing.assert_allclose(part, image.power()[top : top + rows, left : left + columns], rtol=1e-6)


def test_standing_hedges_show_on_every_date_and_removed_ones_do_not():
    scene = simulate_radar(1000, dates=2, warp=15, contrast=8, removed=0.2, unmapped=0.2, seed=2)

    def level(image, lines):
        x, y = image.to_pixels(image.distortion.to_data(lines.mean(axis=1))).T - 0.5
        return np.median(ndimage.map_coordinates(10 * np.log10(image.power()), [y, x], order=0))

    for image in scene.images:
        assert level(image, scene.map[~scene.removed]) > 5
        assert level(image, scene.unmapped) > 5
        assert abs(level(image, scene.map[scene.removed])) < 1.5
    assert not np.allclose(*(image.distortion.shift for image in scene.images))
    assert scene.removed.mean() == pytest.approx(0.2, abs=0.04)
    assert len(scene.unmapped) == pytest.approx(200, abs=40)


def test_a_written_image_holds_the_pixels_where_it_says(tmp_path):
    scene = simulate_radar(2500)
    with rasterio.open(scene.image.write(tmp_path / "image.tif")) as file:
        assert file.height > file.block_shapes[0][0]
        np.testing.assert_allclose(file.read(1), 200 * np.sqrt(scene.image.power()), atol=0.51)
        np.testing.assert_allclose(file.xy(9, 4), scene.image.to_coordinates([4.5, 9.5]))
        assert file.crs == scene.crs
        assert "Simulated" in file.tags()["TIFFTAG_IMAGEDESCRIPTION"]


@pytest.mark.parametrize(
    "values",
    [
        lambda seed: simulate_points(seed=seed).data,
        lambda seed: simulate_lines(60, seed=seed).data,
        lambda seed: simulate_radar(60, seed=seed).image.power(),
    ],
)
def test_the_seed_decides_the_scene(values):
    assert np.array_equal(values(4), values(4))
    assert not np.array_equal(values(4), values(5))


@pytest.mark.parametrize(
    ("simulate", "error", "message"),
    [
        (lambda: simulate_lines(clutter=1), InputError, "clutter must be a number from 0 to 0.999"),
        (lambda: simulate_lines(noise=np.nan), InputError, "noise"),
        (lambda: simulate_lines(warp=900), InputError, "fold"),
        (lambda: simulate_lines(np.zeros((3, 4))), InputError, r"\(n, 2, 2\)"),
        (lambda: simulate_points(seed=-1), InputError, "seed"),
        (lambda: simulate_radar(looks=2.5), InputError, "looks must be a whole number"),
        (lambda: simulate_radar(pixel=1e-3), LimitError, "larger pixel"),
        (lambda: simulate_fields(10**9), LimitError, "at most"),
    ],
)
def test_bad_parameters_are_refused_by_name(simulate, error, message):
    with pytest.raises(error, match=message):
        simulate()


def test_a_map_in_degrees_is_imaged_in_metres_with_shared_borders_once():
    fields = [shapely.box(4 + x, 52, 4.005 + x, 52.003) for x in (0, 0.005)]
    scene = simulate_radar(geopandas.GeoDataFrame(geometry=fields, crs=4326), unmapped=0, shift=0)
    assert scene.map_frame().length.sum() == pytest.approx(4 * 343.4 + 3 * 333.8, rel=0.002)
    np.testing.assert_allclose(scene.map_frame().to_crs(4326).total_bounds, [4, 52, 4.01, 52.003], atol=1e-6)


def test_ground_without_any_hedge_is_plain_speckle():
    power = simulate_radar(300, removed=1, unmapped=0, texture=0).image.power()
    assert (power.mean(), power.var()) == pytest.approx((1, 1 / 4), abs=0.02)


def test_arrays_need_no_gis_library():
    script = (
        "import sys, superclique as s; s.simulate_lines(30); s.simulate_radar(30).image.power();"
        "assert not {'rasterio', 'shapely', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
