import itertools
import subprocess
import sys

import numpy as np
import pandas
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from superclique import InputError, LimitError, match_points
from superclique.points.problem import PointProblem
from superclique.points.space import make_space

COVARIANCE = np.array([[0.5, 0.2, 0.1], [0.2, 0.4, -0.08], [0.1, -0.08, 0.09]])


def scene(seed, size=30, shift=(40, -25), covariance=None, false_share=0.3):
    """Measured points, the model, and each measured point's model row or -1."""
    rng = np.random.default_rng(seed)
    covariance = 0.49 * np.eye(2) if covariance is None else covariance
    sides = [10 * np.sqrt(size)] * 2 + [3] * (len(covariance) - 2)
    model = rng.uniform(0, sides, (size, len(sides)))
    seen = rng.permutation(size)[: round(0.9 * size)]
    found = model[seen] + rng.multivariate_normal(np.zeros(len(sides)), covariance, len(seen))
    false = rng.uniform(0, sides, (round(false_share * size), len(sides)))
    return np.concatenate([found, false]) + shift, model, np.append(seen, np.full(len(false), -1))


def f1(match, truth):
    right = truth[match.pairs[:, 0]] == match.pairs[:, 1]
    return 2 * right.sum() / (len(right) + (truth >= 0).sum())


def equation_7(measured, model, labels, shift, detection, density):
    """`labels` gives each measured point its model row, or -1."""
    paired = labels >= 0
    residual = measured[paired] - model[labels[paired]] - shift
    pairs = np.log(detection[labels[paired]]).sum() + np.sum(
        multivariate_normal(cov=COVARIANCE).logpdf(residual)
    )
    return np.log(density[~paired]).sum() + pairs + np.log1p(-np.delete(detection, labels[paired])).sum()


@given(st.integers(0, 2**32))
def test_likelihood_and_probabilities_equal_a_sum_over_all_correspondences(seed):
    rng = np.random.default_rng(seed)
    measured, model = rng.uniform(0, 1.5, (2, 3, 3))
    detection, density = rng.uniform(0.3, 0.95, 3), rng.uniform(0.01, 0.3, 3)
    labellings = np.array(sorted(set(itertools.permutations([0, 1, 2, -1, -1, -1], 3))))
    logs = np.array([equation_7(measured, model, labels, 0, detection, density) for labels in labellings])

    match = match_points(
        measured, model, noise=COVARIANCE, detection=detection, false_alarm_density=density, max_shift=0
    )

    assert match.log_likelihood == pytest.approx(logs.max())
    posterior = np.exp(logs) / np.exp(logs).sum()
    expected = [posterior[labellings[:, j] == i].sum() for j, i in match.pairs]
    problem = PointProblem(measured, model, detection, density)
    assert problem.solve(make_space(3, COVARIANCE, 0, None)).probability == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("moving", [[0, 1], [2], [0, 2], [0, 1, 2]])
@pytest.mark.parametrize("with_prior", [False, True])
def test_shift_is_equation_14_or_20_on_any_subset(moving, with_prior):
    moves = np.isin(range(3), moving)
    measured, model, _ = scene(3, shift=moves * [3, -2, 1], covariance=COVARIANCE)
    prior = np.array([[4, 1, 0.3], [1, 2, 0], [0.3, 0, 0.5]])
    options = {"max_shift": np.where(moves, np.inf, 0), "shift_prior": prior if with_prior else None}
    match = match_points(measured, model, noise=COVARIANCE, false_alarm_density=1e-3, **options)

    total = (measured[match.pairs[:, 0]] - model[match.pairs[:, 1]]).sum(axis=0)
    precision, block = np.linalg.inv(COVARIANCE), np.ix_(moves, moves)
    curvature = len(match.pairs) * precision[block] + with_prior * np.linalg.inv(prior[block])
    assert match.shift[moves] == pytest.approx(np.linalg.solve(curvature, precision[moves] @ total))
    assert (match.shift[~moves] == 0).all()

    labels = np.full(len(measured), -1)
    labels[match.pairs[:, 0]] = match.pairs[:, 1]
    expected = equation_7(
        measured, model, labels, match.shift, np.full(30, 0.9), np.full(len(measured), 1e-3)
    )
    expected += with_prior * multivariate_normal(cov=prior[block]).logpdf(match.shift[moves])
    assert match.log_likelihood == pytest.approx(expected)


def test_a_bounded_shift_is_the_best_one_inside_the_bound():
    measured, model, _ = scene(4, shift=(1.5, 1, 5), covariance=COVARIANCE)
    match = match_points(measured, model, noise=COVARIANCE, max_shift=[1, 1.5, np.inf])
    gap = (measured[match.pairs[:, 0]] - model[match.pairs[:, 1]]).mean(axis=0)
    best = minimize(
        lambda shift: (gap - shift) @ np.linalg.solve(COVARIANCE, gap - shift),
        np.zeros(3),
        constraints={"type": "ineq", "fun": lambda shift: 1 - shift[0] ** 2 - (shift[1] / 1.5) ** 2},
    )
    assert len(match.pairs) > 20
    assert match.shift == pytest.approx(best.x, abs=1e-3)


def test_a_prior_on_position_leaves_the_gain_free():
    measured, model, truth = scene(5, shift=(3, 2, 50), covariance=COVARIANCE)
    match = match_points(measured, model, noise=COVARIANCE, shift_prior=[4, 4, np.inf])
    assert f1(match, truth) > 0.9
    assert match.shift[2] == pytest.approx(50, abs=0.2)


def test_a_global_start_finds_what_a_start_from_zero_does_not():
    measured, model, truth = scene(0)
    match = match_points(measured, model, noise=0.7)
    assert f1(match, truth) > 0.95
    assert match.shift == pytest.approx([40, -25], abs=0.5)
    assert match.margin > match.score / 2
    assert f1(match_points(measured, model, noise=0.7, start=0), truth) < 0.2
    for start in (match, [41, -24]):
        assert match_points(measured, model, noise=0.7, start=start).pairs.tolist() == match.pairs.tolist()


@pytest.mark.parametrize("noise", [0.7, None])
def test_large_sets_in_heavy_clutter(noise):
    measured, model, truth = scene(1, size=1000, shift=(90, 60), false_share=1.5)
    assert f1(match_points(measured, model, noise=noise), truth) > 0.88


def test_a_small_patch_of_a_large_model_in_far_coordinates():
    measured, model, truth = scene(2, size=5000, shift=(5e5, 5.7e6))
    inside = np.abs(measured - measured.mean(axis=0)).max(axis=1) < 30
    assert f1(match_points(measured[inside], model, noise=0.7), truth[inside]) > 0.85


def test_noise_is_estimated_for_attributes_in_different_units():
    measured, model, truth = scene(6, size=800, shift=(9, 9, 2), covariance=COVARIANCE)
    units = np.array([1, 1000, 0.01])
    match = match_points(measured * units, model * units)
    assert f1(match, truth) > 0.96
    assert match.noise / np.outer(units, units) == pytest.approx(COVARIANCE, rel=0.3)


def test_probabilities_are_calibrated():
    measured, model, truth = scene(7, size=8000)
    match = match_points(measured, model, noise=0.7)
    doubtful = match.probability < 0.95
    right = truth[match.pairs[:, 0]] == match.pairs[:, 1]
    assert right[doubtful].mean() == pytest.approx(match.probability[doubtful].mean(), abs=0.04)


def test_a_lattice_has_no_margin():
    lattice = np.indices((8, 8)).reshape(2, -1).T * 10.0
    assert match_points(lattice[(lattice < 40).all(axis=1)], lattice, noise=0.5).margin == pytest.approx(
        0, abs=1e-6
    )


def test_the_order_of_rows_does_not_matter():
    lattice = np.indices((6, 6)).reshape(2, -1).T * 10.0
    rng = np.random.default_rng(0)
    answers = []
    for _ in range(3):
        measured, model = rng.permutation(lattice[:9]), rng.permutation(lattice)
        match = match_points(measured, model, noise=0.5)
        answers.append({(*measured[j], *model[i]) for j, i in match.pairs})
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("noise", [0.1, None])
@pytest.mark.parametrize(
    ("measured", "model", "count"),
    [
        ([], [], 0),
        ([], [[1, 2]], 0),
        ([[1, 2]], [], 0),
        ([[1, 2]], [[5, 5]], 1),
        ([[1, 1]] * 4, [[0, 0]] * 3, 3),
        ([[1], [4], [9], [30]], [[0], [3], [8]], 3),
        ([[x, 0] for x in (0, 1, 5, 12)], [[x, 7] for x in (0, 1, 5, 12)], 4),
    ],
)
def test_empty_tiny_coincident_and_collinear_sets(measured, model, count, noise):
    match = match_points(measured, model, noise=noise)
    assert match.pairs.shape == (count, 2)
    assert (len(match.false_alarms), len(match.missed)) == (len(measured) - count, len(model) - count)
    assert np.isfinite(match.log_likelihood)


def test_false_alarm_density_may_be_a_function():
    points = [[0, 0], [100, 0]]
    match = match_points(
        points, points, noise=1, false_alarm_density=lambda at: np.where(at[:, 0] < 50, 1e-3, 1e3)
    )
    assert match.pairs.tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"measured": [[0, 0], [np.nan, 1]]}, "row 1"),
        ({"measured": [[0, 0, 0]]}, "3 attributes"),
        ({"measured": [[0, 0], [1]]}, "equal length"),
        ({"model": [1, 2]}, "shape"),
        ({"model": [["a", "b"]]}, "real numbers"),
        ({"noise": 0}, "noise"),
        ({"noise": -1}, "noise"),
        ({"noise": [1, 1, 1]}, "noise"),
        ({"noise": [[1, 2], [2, 1]]}, "positive definite"),
        ({"detection": 1}, "detection"),
        ({"detection": [0.5] * 3}, "detection"),
        ({"false_alarm_density": 0}, "false_alarm_density"),
        ({"max_shift": np.nan}, "max_shift"),
        ({"max_shift": 3, "shift_prior": 1}, "either"),
        ({"shift_prior": [[1, 2], [2, 1]]}, "positive definite"),
        ({"start": [1, 2, 3]}, "start"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        match_points(**{"measured": [[0, 0], [1, 1]], "model": [[0, 0], [1, 1]], "noise": 1} | change)


def test_comparisons_that_would_explode_are_refused():
    points = np.random.default_rng(0).random((15_000, 4))
    with pytest.raises(LimitError, match="within the noise"):
        match_points(points, points + np.array([0, 0, 9, 9]), noise=[0.3, 0.3, 0.5, 0.5], max_shift=0)


def test_a_crowd_is_paired_whole_and_no_pair_is_believed():
    rng = np.random.default_rng(0)
    model = np.concatenate([np.zeros((600, 2)), rng.uniform(50, 1000, (50, 2))])
    match = match_points(model + 5, model, noise=0.7)
    assert len(match.pairs) == 650 and match.shift == pytest.approx(5)
    assert match.probability[:600].mean() == pytest.approx(1 / 600, rel=0.3)
    assert (match.pairs[600:, 1] == np.arange(600, 650)).all()


@pytest.mark.parametrize("noise", [0.7, None])
def test_unrelated_sets_fail_even_if_they_are_clumped(noise):
    rng = np.random.default_rng(0)
    for spread in (2, 30):
        sets = np.repeat(rng.uniform(0, 100, (2, 6, 2)), 10, axis=1) + rng.normal(0, spread, (2, 60, 2))
        match = match_points(*sets, noise=noise)
        assert match.verdict == "failed" and match.probability.max() < 0.5
    assert match_points(*scene(0)[:2], noise=noise).verdict == "matched"


def test_a_part_of_a_lattice_is_ambiguous():
    lattice = 10.0 * np.argwhere(np.ones((10, 10)))
    assert match_points(lattice[lattice.max(axis=1) < 50], lattice, noise=0.7).verdict == "ambiguous"


def test_the_estimated_noise_does_not_collapse_onto_exact_copies():
    rng = np.random.default_rng(0)
    model = rng.uniform(0, 100, (100, 2))
    match = match_points(model + rng.normal(0, 1, (100, 2)) * (np.arange(100) >= 25)[:, None], model)
    assert np.sqrt(match.noise.diagonal()) == pytest.approx(np.sqrt(0.75), rel=0.25)


def test_tables_are_compared_by_their_columns_names():
    measured, model, _ = scene(0)
    tables = (pd.DataFrame(each, columns=["x", "y"]) for each in (measured, model))
    first, second = tables
    assert match_points(first[["y", "x"]], second).shift == pytest.approx(match_points(measured, model).shift)
    with pytest.raises(InputError, match=r"columns \['x', 'z'\], where \['x', 'y'\]"):
        match_points(first.rename(columns={"y": "z"}), second)


def test_no_heavy_library_is_loaded():
    code = """import superclique, sys
superclique.match_points([[0, 0]], [[1, 1]], noise=1)
print({"rasterio", "geopandas", "shapely", "matplotlib", "skimage"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_nullable_tables_are_points_and_masked_values_are_not():
    measured, model, _ = scene(0)
    found = match_points(pandas.DataFrame(measured).convert_dtypes(), model, noise=0.7)
    np.testing.assert_array_equal(found.pairs, match_points(measured, model, noise=0.7).pairs)
    with pytest.raises(InputError, match="none missing"):
        match_points(np.ma.masked_greater(measured, measured.mean()), model, noise=0.7)
