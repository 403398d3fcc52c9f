import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import NdBSpline

from superclique.pose.displacements import Relief, Seam
from superclique.pose.spline import Spline
from superclique.pose.warp import Warp

seeds = st.integers(0, 2**32 - 1)


def random_warp(rng):
    shape = rng.integers(4, 9, 2)
    spline = Spline(rng.normal(0, 50, 2), 100.0, rng.normal(0, 5, (*shape, 2)))
    turn = rng.uniform(0, 2 * np.pi)
    linear = rng.uniform(0.7, 3) * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    return Warp(np.column_stack([linear * [1, rng.choice([-1, 1])], rng.normal(0, 1e3, 2)]), spline)


@given(seeds)
def test_the_spline_is_scipys(seed):
    rng = np.random.default_rng(seed)
    spline = random_warp(rng).spline
    rows, columns, _ = spline.coefficients.shape
    knots = rng.uniform(0, [columns - 3, rows - 3], (20, 2))
    reference = NdBSpline((np.arange(-3, rows + 1), np.arange(-3, columns + 1)), spline.coefficients, 3)
    xy = spline.origin + spline.spacing * knots
    assert Warp(spline=spline)(xy) - xy == pytest.approx(reference(knots[:, ::-1]))


@given(seeds)
def test_the_inverse_undoes_the_warp_also_beyond_its_grid(seed):
    rng = np.random.default_rng(seed)
    warp, xy = random_warp(rng), rng.uniform(-500, 1500, (30, 2))
    assert warp.inverse(warp(xy)) == pytest.approx(xy, abs=1e-5)


@given(seeds)
def test_then_composes(seed):
    rng = np.random.default_rng(seed)
    warp, matrix, xy = random_warp(rng), rng.normal(size=(2, 3)), rng.uniform(0, 500, (10, 2))
    assert warp.then(matrix)(xy) == pytest.approx(Warp(matrix)(warp(xy)))


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_pose_is_read_from_the_matrix(mirrored):
    turn = np.array([[np.cos(0.7), -np.sin(0.7)], [np.sin(0.7), np.cos(0.7)]])
    warp = Warp(np.column_stack([2.5 * turn * [1, -1 if mirrored else 1], [3, 4]]))
    assert (warp.rotation, warp.scale, warp.mirrored) == (pytest.approx(0.7), pytest.approx(2.5), mirrored)


def test_a_warp_survives_json_exactly():
    rng = np.random.default_rng(0)
    warp, xy = random_warp(rng), rng.uniform(0, 500, (10, 2))
    assert (Warp.from_dict(json.loads(json.dumps(warp.to_dict())))(xy) == warp(xy)).all()


def test_a_stored_grid_that_is_too_small_is_refused():
    stored = random_warp(np.random.default_rng(0)).to_dict()
    stored["spline"]["coefficients"] = stored["spline"]["coefficients"][:3]
    with pytest.raises(ValueError, match="malformed"):
        Warp.from_dict(stored)


def test_points_that_are_no_numbers_stay_so():
    moved = random_warp(np.random.default_rng(0))(np.array([[np.nan, 1], [np.inf, -np.inf], [1, 2]]))
    assert np.isfinite(moved).all(axis=1).tolist() == [False, False, True]


@given(seeds)
def test_relief_and_seams_are_undone_and_move_with_the_map(seed):
    rng = np.random.default_rng(seed)
    heights = rng.uniform(0, 30, (8, 9)).astype("float32")
    relief = Relief(heights, np.eye(2, 3) / 100, rng.uniform(-1, 1, 2))
    seam = Seam(np.array([0.6, 0.8]), 500.0, np.array([8.0, -6]))
    warp, xy = replace(random_warp(rng), displacements=(relief, seam)), rng.uniform(-100, 900, (30, 2))
    assert warp(warp.inverse(xy)) == pytest.approx(xy, abs=1e-4)
    matrix = np.eye(2, 3) + rng.uniform(-0.3, 0.3, (2, 3))
    assert warp.then(matrix).inverse(Warp(matrix)(xy)) == pytest.approx(warp.inverse(xy), abs=1e-4)
    assert warp.after(matrix)(xy) == pytest.approx(warp(Warp(matrix)(xy)), abs=1e-4)
    assert (Warp.from_dict(json.loads(json.dumps(warp.to_dict())))(xy) == warp(xy)).all()
