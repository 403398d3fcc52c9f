from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import idctn

from superclique.pose.blocks import Blocks
from superclique.pose.field import shift_field
from superclique.pose.fit import Stiffness, fit_cells, fit_warp, prior_spectrum
from superclique.pose.holdout import CrossValidation
from superclique.pose.offsets import Offsets, condense
from superclique.pose.stiffness import choose_stiffness
from superclique.pose.variogram import shared_by_lines
from superclique.pose.warp import Warp

NOISE = 2.0


def line_offsets(rng, count, truth):
    """Both ends of `count` short lines, seen through `truth` with noise across them."""
    angle = rng.uniform(0, np.pi, count).repeat(2)
    normal = np.column_stack([np.cos(angle), np.sin(angle)])
    along = normal[:, ::-1] * [1, -1] * np.tile([-40, 40], count)[:, None]
    position = rng.uniform(0, 110 * np.sqrt(count), (count, 2)).repeat(2, axis=0) + along
    target = (truth(position) * normal).sum(axis=1) + rng.normal(0, NOISE, 2 * count)
    return Offsets(position, normal, target, np.full(2 * count, NOISE**-2), np.arange(count).repeat(2))


def hills(xy):
    return xy + [40, -25] + 12 * np.sin(xy[:, ::-1] / 420 + [1, 2])


def error(warp, truth, offsets):
    return np.sqrt(((warp(offsets.position) - truth(offsets.position)) ** 2).sum(axis=1).mean())


@given(st.integers(0, 2**32 - 1))
def test_a_shift_is_the_least_squares_one(seed):
    offsets = line_offsets(np.random.default_rng(seed), 12, hills)
    wanted = np.linalg.lstsq(offsets.normal, offsets.residuals(Warp()))[0]
    assert fit_warp(offsets, Warp(), Stiffness()).matrix == pytest.approx(Warp.shift(wanted).matrix, abs=0.01)


@pytest.mark.parametrize(
    ("pose", "linear"),
    [
        ("similarity", [[1.2, -0.9], [0.9, 1.2]]),
        ("similarity", [[1.2, 0.9], [0.9, -1.2]]),
        ("affine", [[2, 1], [0, 3]]),
    ],
)
def test_a_pose_is_recovered_far_from_the_origin(pose, linear):
    points = np.random.default_rng(0).uniform(0, 1000, (9, 2)) + 5e6
    truth, start = (
        Warp(np.column_stack([linear, [7, 8]])),
        Warp(np.eye(2, 3) * [1, np.sign(np.linalg.det(linear)), 0]),
    )
    fitted = fit_warp(Offsets.of_points(points, truth(points), np.ones(9)), start, Stiffness(pose))
    fitted = fit_warp(Offsets.of_points(points, truth(points), np.ones(9)), fitted, Stiffness(pose))
    assert fitted(points) == pytest.approx(truth(points), abs=1e-3)


def test_the_spline_is_the_dense_posterior_mean():
    offsets, stiffness = line_offsets(np.random.default_rng(1), 150, hills), Stiffness("shift", 10.0, 500.0)
    start = fit_warp(offsets, Warp(), Stiffness())
    cells = condense(offsets, start, Blocks.over(*offsets.bounds, 50.0))
    fitted = fit_cells(cells, start, stiffness, offsets.box)

    rows, columns, _ = fitted.spline.coefficients.shape
    modes = idctn(np.eye(rows * columns).reshape(-1, rows, columns), axes=(1, 2), norm="ortho")
    shapes = [replace(fitted.spline, coefficients=np.stack([mode, mode], axis=-1)) for mode in modes]
    basis = np.column_stack([Warp(np.zeros((2, 3)), shape)(cells.position)[:, 0] for shape in shapes])
    variance = stiffness.amplitude**2 * prior_spectrum(
        (rows, columns), stiffness.length / fitted.spline.spacing
    )
    wanted = cells.target - Warp(fitted.matrix)(cells.position)
    normal = np.einsum("ka,kij,kb->aibj", basis, cells.precision, basis, optimize=True).reshape(
        2 * len(modes), -1
    )
    right = np.einsum("ka,kij,kj->ai", basis, cells.precision, wanted).ravel()
    best = basis @ np.linalg.solve(normal + np.diag(1 / variance.ravel().repeat(2)), right).reshape(-1, 2)
    assert np.abs(fitted(cells.position) - Warp(fitted.matrix)(cells.position) - best).mean() < NOISE / 20


def test_parallel_lines_leave_the_shift_along_them_as_it_was():
    position = np.random.default_rng(0).uniform(0, 100, (20, 2))
    offsets = Offsets(position, np.tile([1.0, 0], (20, 1)), position[:, 0] + 5, np.ones(20), np.arange(20))
    assert fit_warp(offsets, Warp.shift([0, 9]), Stiffness()).matrix[:, 2] == pytest.approx([5, 9], abs=1e-3)


@pytest.mark.parametrize("count", [60, 600, 30_000])
def test_a_plain_shift_stays_one(count):
    offsets = line_offsets(np.random.default_rng(count), count, Warp.shift([30, 20]))
    assert choose_stiffness(offsets, Warp.shift([30, 20])) == Stiffness()


@pytest.mark.parametrize("count", [600, 30_000])
def test_hills_are_followed_and_the_error_is_known(count):
    offsets = line_offsets(np.random.default_rng(count), count, hills)
    warp = fit_warp(offsets, Warp(), Stiffness())
    stiffness = choose_stiffness(offsets, warp)
    warp = fit_warp(offsets, warp, stiffness)
    assert error(warp, hills, offsets) < NOISE / 2
    assert 0.5 < CrossValidation.of(offsets, warp, stiffness).error().rmse / error(warp, hills, offsets) < 2


def test_bends_that_the_warp_may_not_follow_show_in_its_stated_error():
    offsets = line_offsets(np.random.default_rng(0), 600, hills)
    warp = fit_warp(offsets, Warp(), Stiffness())
    assert CrossValidation.of(offsets, warp, Stiffness()).error().rmse == pytest.approx(
        error(warp, hills, offsets), rel=0.25
    )


def test_neighbours_find_a_peak_that_no_block_sees_alone():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1, (30, 9, 21, 21)).astype("float32")
    row, column = np.indices(scores.shape[:2])
    truth = np.stack([row // 3 - 5, np.full_like(row, 4)], axis=-1)
    scores[row, column, truth[..., 1] + 10, truth[..., 0] + 10] += 3.5
    alone = scores.reshape(30, 9, -1).argmax(axis=2) == (truth[..., 1] + 10) * 21 + truth[..., 0] + 10
    field = shift_field(lambda rows, columns: scores[rows, columns], (30, 9), step=0.7)
    assert alone.mean() < 0.75
    assert (np.abs(field.shift - truth).max(axis=-1) < 0.6).mean() > 0.95


@given(st.integers(0, 2**32 - 1))
def test_the_shared_misfit_is_the_sum_over_pairs_of_different_lines(seed):
    offsets = line_offsets(np.random.default_rng(seed), 40, hills)
    blocks, residual = Blocks.over(*offsets.bounds, 250.0), offsets.residuals(Warp())
    block = blocks.number(offsets.position)
    # A line's rows in one block count as one measurement, at their mean place, which is in that block too.
    pairs = (block[:, None] == block) & (offsets.line[:, None] != offsets.line)
    cosines = offsets.normal @ offsets.normal.T
    expected = 2 * (np.outer(residual, residual) * cosines)[pairs].sum() / (cosines**2)[pairs].sum()
    assert shared_by_lines(offsets, residual, blocks).variance == pytest.approx(expected)


def test_the_spline_of_a_slanting_corridor_lies_along_it():
    along = np.linspace(0, 1e5, 2000)[:, None] * [0.6, 0.8]
    offsets = Offsets.of_points(along, hills(along), np.ones(len(along)))
    warp = fit_warp(offsets, Warp(), Stiffness("shift", 10.0, 400.0))
    assert warp.spline.coefficients.size < 10_000
    assert error(warp, hills, offsets) < 0.5


def test_bends_that_go_one_way_are_fitted_that_way_and_more_exactly():
    def relief(xy):
        return xy + 9 * np.sin(xy[:, :1] / 230) * np.cos(xy[:, 1:] / 190) * [0.8, 0.6]

    offsets = line_offsets(np.random.default_rng(0), 600, relief)
    stiffness = choose_stiffness(offsets, Warp())
    assert abs((stiffness.way / (0.8 + 0.6j)).real) > 0.99
    one_way, any_way = (fit_warp(offsets, Warp(), each) for each in (stiffness, replace(stiffness, way=0)))
    assert error(one_way, relief, offsets) < 0.85 * error(any_way, relief, offsets)
