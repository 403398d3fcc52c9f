"""Poses that no shift or similarity proposes: rough maps, growth from junctions, and curved ties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dctn
from scipy.ndimage import map_coordinates

from superclique import match, simulate_fields, simulate_lines, simulate_radar
from superclique.io.options import ReadOptions
from superclique.maps.inputs import open_scenes
from superclique.pose.direct import solve_spline
from superclique.pose.fit import Stiffness, fit_warp
from superclique.pose.offsets import Offsets
from superclique.pose.spline import Spline
from superclique.pose.warp import Warp
from superclique.registration.by_lines import register_lines
from superclique.registration.by_pixels import Image, register_images
from superclique.registration.lines.bent import grown_trials
from superclique.registration.lines.growth.growing import local_affines
from superclique.registration.lines.growth.wedges import wedges_of
from superclique.registration.lines.scene import scene_of
from superclique.registration.lines.ties import curved_through_ties, foretold, through_ties
from superclique.registration.types import Search
from superclique.segments.geometry import left_normals, lengths
from superclique.segments.ordered import Ordered

NEAR, ANY = Search(500.0), Search(np.inf, any_pose=True)


def scene_from(data, model):
    return scene_of(Ordered.of(data).segments, Ordered.of(model).segments)


@pytest.fixture(scope="module")
def survey():
    """Broken, cluttered lines that lie on their map, and the map, both around the origin."""
    scene = simulate_lines(400, shift=0, clutter=0.4, fragments=2, trim=0.08, seed=2)
    centre = scene.map.mean(axis=(0, 1))
    return scene.data - centre, scene.map - centre


def typical_error(found, move, places):
    return np.quantile(np.hypot(*(found.warp(move(places)) - places).T), 0.9)


def waves(xy):
    return xy + 110 * np.sin(xy[..., ::-1] / [330, 290] + [1, 2])


def stretched(xy):
    return xy @ [[0.5, 1.3], [0.8, -0.3]]


def tilted(xy):
    return xy @ [[1.2, 0.9], [-0.9, 1.2]] / (1 + xy[..., :1] / 4000)


def slant(xy):
    return (xy + xy[..., 1:] ** 2 / 7000 * [0, 1]) / 10


@pytest.mark.parametrize(("move", "search"), [(waves, NEAR), (stretched, ANY), (tilted, ANY)])
def test_junctions_find_what_no_rigid_pose_fits(survey, move, search):
    data, model = survey
    found = register_lines(scene_from(move(data), model), search)
    assert found.coverage.share > 0.97
    assert typical_error(found, move, model[:, 0]) < 6


def test_a_rough_map_is_shifted_and_not_bent():
    rng, fields = np.random.default_rng(0), simulate_fields(400, seed=1)
    node = np.unique(fields.reshape(-1, 2).round(1), axis=0, return_inverse=True)[1].reshape(-1, 2)
    errors = rng.normal(0, np.median(lengths(fields)) / 3, (node.max() + 1, 2))
    found = register_lines(scene_from(fields + np.array([60, -40]), fields + errors[node]), Search(300.0))
    assert (found.warp.spline, found.coverage.share) == (None, 1)
    assert found.warp.matrix[:, 2] == pytest.approx([-60, 40], abs=12)
    assert found.noise == pytest.approx(errors.std(), rel=0.35)


def town(seed):
    x, y = np.random.default_rng(seed).uniform(70, 230, (2, 13)).cumsum(axis=1)
    corners = np.stack(np.meshgrid(x, y), axis=-1)
    streets = np.stack([corners[:-1], corners[1:]], 2), np.stack([corners[:, :-1], corners[:, 1:]], 2)
    return np.concatenate([each.reshape(-1, 2, 2) for each in streets])


@pytest.mark.parametrize("doubled", ["map", "data", "both"])
def test_lines_in_twos_are_registered_by_their_middles(doubled):
    streets, rng = town(0), np.random.default_rng(0)
    streets = streets[rng.random(len(streets)) < 0.8]
    twos = np.concatenate([streets + side * left_normals(streets)[:, None] for side in (-13, 13)])
    data, model = streets if doubled == "map" else twos, streets if doubled == "data" else twos
    found = register_lines(scene_from(rng.normal(data + np.array([40, -25]), 1.5), model), NEAR)
    assert found.warp.matrix[:, 2] == pytest.approx([-40, 25], abs=1)


def test_one_street_grid_bent_onto_another_is_no_evidence():
    assert grown_trials(scene_from(town(0), town(1)), NEAR, Warp()) == []
    assert grown_trials(scene_from(waves(town(0)), town(0)), NEAR, Warp())[0].evidence > 10


@pytest.mark.parametrize("options", [{}, {"pose": "any"}])
def test_specks_that_rounding_left_change_no_pair(options):
    lines = simulate_fields(300)
    lines -= lines.mean(axis=(0, 1))
    places = np.vstack([lines[:20, 1], lines[20:40].mean(axis=1) + 9])
    specked = np.concatenate([lines, np.stack([places, np.nextafter(places, 1e9)], axis=1)])
    pairs = match(specked + 30, specked, **options).pairs
    assert pairs[["data_id", "map_id"]].to_numpy().tolist() == [[row, row] for row in range(300)]


def test_wedges_survive_breaks_and_trimmed_ends():
    fields = simulate_fields(150, seed=0)
    broken = simulate_lines(fields, shift=0, clutter=0, missed=0, noise=0.5, fragments=2, trim=0.08, seed=0)
    ours, theirs = wedges_of(broken.data), wedges_of(broken.map)
    assert (np.abs(ours[:, None] - theirs).max(axis=2).min(axis=0) < 8).mean() > 0.7


def test_local_affine_maps_are_the_derivatives():
    warp, z = Warp(np.array([[0.5, 1.3, 7], [0.8, -0.3, 9]])), 3 - 2j
    place, a, b = local_affines(warp, np.array([[10.0, 20.0]]), 1.0)[0]
    assert place + a * z + b * np.conj(z) == pytest.approx(warp(np.array([13.0, 18.0])) @ [1, 1j])


@pytest.mark.parametrize(("move", "count"), [(slant, 7), (tilted, 4)])
def test_the_curvature_of_ties_is_a_proposal(survey, move, count):
    places = 1000 * np.array([(-1, -1), (1, -0.9), (0.9, 1), (-1, 0.8), (0, 0), (0.1, -0.6), (-0.6, 0.3)])
    ties, (data, model) = np.stack([move(places), places], axis=1)[:count], survey
    seen = move(model[:, 0])
    warps = curved_through_ties(ties, (seen.min(axis=0), seen.max(axis=0)), 5.0)
    assert min(np.median(np.hypot(*(warp(seen) - model[:, 0]).T)) for warp in warps) < 15
    found = register_lines(scene_from(move(data), model), Search(300.0, ties=ties))
    assert typical_error(found, move, model[:, 0]) < 4


def test_ties_on_an_affine_map_propose_no_curve_and_leave_far_ground_open():
    places = np.array([(0, 0), (90, 10), (80, 100), (5, 70), (40, 40.0)])
    assert curved_through_ties(np.stack([places, stretched(places)], 1), (places[0], places[2]), 1.0) == []
    at_a_tie, far = foretold(np.stack([places, places], 1), Warp(), np.array([(90, 10), (400, 40.0)]), 0.5)[1]
    assert at_a_tie <= 1 < 20 < far


@pytest.mark.parametrize("axis", [0, 1])
def test_ties_in_slant_range_foretell_the_ground_beside_them_and_know_their_error(axis):
    def ground(xy):
        xy = xy.copy()
        xy[:, axis] = np.sqrt((xy[:, axis] + 1500) ** 2 - 1000**2)
        return 10 * xy @ [[0.8, 0.6], [0.6, -0.8]]

    errors, stated, rng = [], [], np.random.default_rng(0)
    beside = np.array([(300, 1000.0)])[:, :: 1 - 2 * axis]
    for _ in range(30):
        known = rng.uniform(0, 600, (8, 2))
        ties = np.stack([known, ground(known) + rng.normal(0, 12, (8, 2))], axis=1)
        found, doubt = foretold(ties, through_ties(ties)[0], beside, 10.0)
        errors, stated = [*errors, np.square(found - ground(beside)).sum()], [*stated, doubt**2]
    assert np.median(errors) < np.median(stated) < 150**2  # 15 pixels; a free quadratic leaves over 30 open
    assert np.mean(errors) < np.mean(stated)


@given(st.integers(0, 10_000), st.sampled_from([0.0, 2.0]))
def test_a_quadratic_pose_is_fitted_exactly_and_kept(seed, amplitude):
    rng = np.random.default_rng(seed)
    xy, terms = rng.uniform(0, 100, (300, 2)), rng.normal(0, 0.01, (3, 2))
    target = 3 * xy + np.column_stack([xy**2, xy.prod(axis=1)]) @ terms
    offsets, warp = Offsets.of_points(xy, target, np.ones(300)), Warp()
    for _ in range(3):
        warp = fit_warp(offsets, warp, Stiffness("quadratic", amplitude, 20.0))
    np.testing.assert_allclose(warp(xy), target, atol=0.02)
    assert Stiffness.like(warp, 0.0).pose == "quadratic"


def test_the_direct_solution_is_where_the_gradient_vanishes():
    rng = np.random.default_rng(0)
    places, wanted, root = (
        rng.uniform(0, [4, 2], (40, 2)),
        rng.normal(size=(40, 2)),
        rng.normal(size=(40, 2, 2)),
    )
    precision, rigidity = root @ root.transpose(0, 2, 1), rng.uniform(0.1, 5, (5, 7))

    def loss(coefficients):
        left = wanted - Warp(np.zeros((2, 3)), Spline(np.zeros(2), 1.0, coefficients))(places)
        modes = dctn(coefficients, axes=(0, 1), norm="ortho")
        return np.einsum("ki,kij,kj", left, precision, left) + (rigidity[..., None] * modes**2).sum()

    best, step = solve_spline(places, precision, wanted, rigidity), rng.normal(size=(5, 7, 2))
    assert loss(best + step) == pytest.approx(loss(best - step), rel=1e-9)


def test_pixels_vote_around_the_curve_of_the_ties_where_no_lines_are_found():
    scene = simulate_radar(300, looks=8, seed=1, shift=0, warp=0)
    power, (left, top) = scene.image.power(), scene.image.corner
    rows, columns = np.indices(power.shape) + 0.5

    def ground(row):
        return row * (0.8 + 0.2 * row / len(power))

    image = map_coordinates(power, [ground(rows) - 0.5, columns - 0.5], order=1, mode="nearest")
    shares = np.array([(1, 1), (9, 2), (8, 9), (1, 8), (5, 5), (5, 1), (3, 6), (7, 4), (4, 8)]) / 10
    pixels = shares * power.shape[::-1]
    places = [left, top] + np.column_stack([pixels[:, 0], -ground(pixels[:, 1])]) * scene.image.damage.pixel
    options = ReadOptions(ties=np.hstack([pixels, places + np.array([12, -9])])[:7], scale="power")
    (inputs,) = open_scenes(image, scene.map_frame(), options)
    search = Search(300.0, ties=inputs.ties, resolution=1.0)
    (found,) = register_images(
        [Image(inputs.raster, inputs.map_lines, inputs.frame, search, lambda: np.empty((0, 2, 2)))]
    )
    assert inputs.frame.work_to_map(found.warp(pixels)) == pytest.approx(places, abs=4)


def test_a_growth_bends_no_more_than_the_user_allows(survey):
    data, model = survey
    affine = Search(np.inf, any_pose=True, stiffness=Stiffness("affine"))
    (found, *_) = grown_trials(scene_from(stretched(data), model), affine, None)
    assert found.warp.spline is None
    assert typical_error(found, stretched, model[:, 0]) < 1


def test_the_warp_that_is_proposed_is_the_one_that_passed_the_trial():
    # Here the best seed is true, but grows astray on the whole map.
    scene = simulate_lines(600, seed=1, clutter=0.6, warp=40, wavelength=2000, fragments=2)
    (found,) = grown_trials(scene_from(scene.data, scene.map), Search(300.0), Warp())
    places = scene.data.mean(axis=1)
    assert np.median(np.hypot(*(found.warp(places) - scene.distortion.to_map(places)).T)) < 4


@pytest.mark.parametrize(("seed", "missed"), [(328, 0.65), (348, 0.2)])
def test_supple_bends_do_not_hide_the_error_of_a_small_scene(seed, missed):
    scene = simulate_lines(80, seed=seed, clutter=0.5, missed=missed, warp=12, wavelength=600)
    result, places = match(scene.data, scene.map), scene.map.mean(axis=1)
    error = np.hypot(*(result.to_map(scene.distortion.to_data(places)) - places).T)
    assert np.sqrt(np.mean(error**2)) < 3 * result.accuracy.rmse


def test_a_grid_of_streets_is_not_bent_onto_another_town():
    rng = np.random.default_rng(0)

    def town():
        corners = np.stack(np.meshgrid(*np.cumsum(rng.uniform(125, 175, (2, 11)), axis=1)), axis=-1)
        ways = (np.stack([each[:-1], each[1:]], axis=2) for each in (corners, corners.swapaxes(0, 1)))
        streets = np.concatenate([each.reshape(-1, 2, 2) for each in ways])
        return streets[rng.random(len(streets)) < 0.9]

    data = town()
    found = register_lines(scene_from(data + rng.normal(0, 2, data.shape), town()), Search(300.0))
    assert found.verdict != "registered"
