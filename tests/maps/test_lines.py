"""`match` on two sets of lines."""

import os
import subprocess
import sys

import numpy as np
import pytest

import superclique
from superclique import simulate_fields, simulate_lines


def pairs_of(result):
    return result.pairs[["data_id", "map_id"]].to_numpy()


def grid(count, side=100.0):
    corners = np.indices((count, count)).reshape(2, -1).T[:, None] * side
    return np.concatenate([corners + np.outer([0, side], axis) for axis in np.eye(2)])


@pytest.fixture(scope="module")
def scene():
    return simulate_lines(400, clutter=0.6, fragments=3, merged=0.5, warp=10, seed=3)


@pytest.fixture(scope="module")
def result(scene):
    return superclique.match(scene.data, scene.map)


def test_fragments_and_fused_lines_are_paired(scene, result):
    assert result.verdict == "registered"
    assert scene.f1(pairs_of(result)) > 0.96
    assert result.pairs["data_id"].duplicated().any()
    assert result.pairs["map_id"].duplicated().any()


def test_the_stated_error_is_near_the_true_one(scene, result):
    assert scene.error(result.to_map) < 1.2
    assert 0.5 < result.accuracy.rmse / scene.error(result.to_map) < 2


def test_the_final_graphs_agree_with_the_pairs(scene, result):
    data, model = result.graphs
    matched = {
        (node, model.nodes[match]["id"]) for node, match in data.nodes(data="match") if match is not None
    }
    claimed = set(map(tuple, pairs_of(result).tolist()))
    assert len(matched & claimed) > 0.98 * len(matched)
    assert len(data) == len(scene.data)
    assert not any(data.degree(node) for node in data.graph["clutter"])
    assert {kind for *_, kind in data.edges(data="kind")} >= {"collinear", "junction"}


def test_the_history_replays_to_the_clutter(result):
    deleted = set()
    for step in result.history:
        deleted = (deleted | set(step.deleted.tolist())) - set(step.reinstated.tolist())
    assert sorted(deleted) == result.graphs[0].graph["clutter"]


def test_rows_and_directions_change_nothing(scene, result):
    rng = np.random.default_rng(0)
    rows, map_rows = rng.permutation(len(scene.data)), rng.permutation(len(scene.map))
    again = superclique.match(scene.data[rows, ::-1], scene.map[map_rows])
    pairs = np.column_stack([rows[again.pairs["data_id"]], map_rows[again.pairs["map_id"]]])
    assert sorted(pairs.tolist()) == sorted(pairs_of(result).tolist())
    assert (again.to_map(scene.data[:, 0]) == result.to_map(scene.data[:, 0])).all()


def test_the_number_of_threads_changes_nothing():
    script = (
        "import superclique as s, zlib; scene = s.simulate_lines(4000, warp=10);"
        "r = s.match(scene.data, scene.map);"
        "print(zlib.crc32(r.pairs.to_numpy(float).tobytes() + r.to_map(scene.data[:, 0]).tobytes()))"
    )
    environments = [os.environ | {"NUMBA_NUM_THREADS": n, "OPENBLAS_NUM_THREADS": n} for n in "13"]
    assert (
        len({subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments}) == 1
    )


@pytest.mark.parametrize(
    ("size", "damage", "least"),
    [
        (30, {}, 0.9),
        (100, {"clutter": 0.95}, 0.9),
        (600, {"clutter": 0.6, "warp": 40, "wavelength": 2000, "fragments": 2}, 0.97),
        (100, {"clutter": 0, "missed": 0, "noise": 0, "trim": 0}, 1.0),
    ],
    ids=["paper", "clutter", "terrain", "exact"],
)
def test_hard_scenes(size, damage, least):
    scene = simulate_lines(size, seed=1, **damage)
    assert scene.f1(pairs_of(superclique.match(scene.data, scene.map))) >= least


@pytest.mark.parametrize("height", [15, 140])
def test_one_hill_in_a_wide_plain_is_followed(height):
    scene = simulate_lines(25_000, clutter=0.5, seed=1)
    hill = np.exp(-(((scene.data - scene.data.mean(axis=(0, 1))) / 1200) ** 2).sum(axis=-1))
    data = scene.data + height * hill[..., None] * [1, 0]
    error = superclique.match(data, scene.map).to_map(data[hill > 0.3]) - scene.distortion.to_map(
        scene.data[hill > 0.3]
    )
    assert np.sqrt((error**2).sum(axis=1).mean()) < 2


@pytest.mark.parametrize("mirror", [False, True])
def test_any_pose(mirror):
    scene = simulate_lines(60, shift=40_000, rotation=130, scale=1.7, mirror=mirror, clutter=0.6, seed=2)
    result = superclique.match(scene.data, scene.map, pose="any")
    assert scene.f1(pairs_of(result)) > 0.95
    assert (result.shift.mirrored, result.shift.scale) == (mirror, pytest.approx(1 / 1.7, rel=0.01))


def test_a_chip_is_found_in_a_large_map():
    scene = simulate_lines(8000, coverage=0.01, shift=25_000, clutter=0.6, seed=2)
    assert scene.f1(pairs_of(superclique.match(scene.data, scene.map, max_shift=np.inf))) > 0.95


def test_the_unit_of_the_coordinates_does_not_matter():
    scene = simulate_lines(200, clutter=0.6, seed=4)
    assert scene.f1(pairs_of(superclique.match(scene.data / 2000, scene.map / 2000))) > 0.97


def test_probabilities_are_calibrated():
    stated, right = [], []
    for seed in range(4):
        scene = simulate_lines(300, clutter=0.9, noise=6, fragments=3, seed=seed)
        pairs, truth = superclique.match(scene.data, scene.map).pairs, set(map(tuple, scene.truth.tolist()))
        stated += pairs["probability"].tolist()
        right += [pair in truth for pair in zip(pairs["data_id"], pairs["map_id"], strict=True)]
    stated, right = np.array(stated), np.array(right)
    assert np.abs(np.bincount((10 * stated).astype(int), stated - right)).sum() / len(stated) < 0.04
    assert right[stated < 0.85].mean() < 0.8 < 0.93 < right[stated >= 0.85].mean()


def test_a_plain_shift_stays_one():
    scene = simulate_lines(1000, shift=120, seed=5)
    shift = superclique.match(scene.data, scene.map).shift
    assert (shift.bend, shift.rotation, shift.scale) == (0, 0, 1)
    assert shift.distance == pytest.approx(120, abs=0.3)


@pytest.mark.parametrize(
    "options", [{}, {"max_shift": np.inf}, {"pose": "any"}], ids=["near", "anywhere", "any"]
)
@pytest.mark.parametrize("seed", range(6))
def test_an_unrelated_map_fails(seed, options):
    size = (30, 120)[seed % 2]
    scene, stranger = simulate_lines(size, seed=seed), simulate_fields(size, seed=100 + seed)
    stranger += scene.map.mean(axis=(0, 1)) - stranger.mean(axis=(0, 1))
    result = superclique.match(scene.data, stranger, **options)
    assert (result.verdict, len(result.pairs)) == ("failed", 0)
    with pytest.raises(superclique.NotRegisteredError):
        result.to_map([[0, 0]])


def test_a_grid_is_ambiguous_until_the_limit_rules_out_its_rivals():
    scene = simulate_lines(grid(25), coverage=0.1, shift=25, clutter=0.5, seed=1)
    result = superclique.match(scene.data, scene.map)
    apart = np.array([[r.shift.x - result.shift.x, r.shift.y - result.shift.y] for r in result.rivals])
    assert result.verdict == "ambiguous"
    assert apart == pytest.approx(np.round(apart, -2), abs=3)
    assert scene.f1(pairs_of(superclique.match(scene.data, scene.map, max_shift=40))) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_a_grid_at_any_pose_is_ambiguous(seed):
    scene = simulate_lines(grid(14), coverage=0.2, rotation=40, scale=1.3, clutter=0.4, seed=seed)
    assert superclique.match(scene.data, scene.map, pose="any").verdict == "ambiguous"


def test_parallel_lines_are_ambiguous():
    rows = np.cumsum(np.random.default_rng(0).uniform(40, 160, 40))
    scene = simulate_lines(np.array([[[0, y], [4000, y]] for y in rows]), fragments=3, trim=0.4, clutter=0.3)
    result = superclique.match(scene.data, scene.map)
    assert result.verdict == "ambiguous"
    assert all(abs(rival.shift.y - result.shift.y) < 3 for rival in result.rivals)
    assert result.rivals


@pytest.mark.parametrize("shift", [130, 700])
def test_a_shift_past_the_limit_fails_and_names_it(shift):
    scene = simulate_lines(300, shift=shift, seed=1)
    result = superclique.match(scene.data, scene.map, max_shift=100)
    assert result.verdict == "failed"
    assert "max_shift (100" in result.reason


def test_the_part_that_does_not_register_is_left_alone(scene):
    data, middle = scene.data.copy(), np.median(scene.data, axis=(0, 1))
    spoilt = data[:, :, 0].mean(axis=1) > middle[0]
    data[spoilt, :, 1] = 2 * middle[1] - data[spoilt, :, 1]
    result = superclique.match(data, scene.map)
    deep = scene.map[:, :, 0].min(axis=1) > np.quantile(scene.map[:, :, 0], 0.75)
    assert result.verdict == "registered"
    assert set(result.features["status"][deep]) == {"unobserved"}


@pytest.mark.parametrize("side", ["data", "map"])
def test_a_pile_of_coincident_lines_is_refused(scene, side):
    pile = np.tile(scene.map[:1], (200_000, 1, 1))
    with pytest.raises(superclique.LimitError, match="lines coincide"):
        superclique.match(*((pile, scene.map) if side == "data" else (scene.data, pile)))


@pytest.mark.parametrize("side", ["data", "map"])
def test_a_pile_of_nearly_coincident_lines_is_refused(scene, side):
    pile = scene.map[:1] + np.random.default_rng(0).normal(0, 0.01, (200_000, 2, 2))
    with pytest.raises(superclique.LimitError, match=f"The {side} has more than"):
        superclique.match(*((pile, scene.map) if side == "data" else (scene.data, pile)))


def test_each_copy_of_a_segment_is_paired(scene, result):
    again = superclique.match(
        np.concatenate([scene.data, scene.data[:, ::-1]]), np.tile(scene.map, (3, 1, 1))
    )
    pairs, copies = np.unique(pairs_of(again) % [len(scene.data), len(scene.map)], axis=0, return_counts=True)
    assert pairs.tolist() == sorted(pairs_of(result).tolist())
    assert set(copies) == {6}


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("count", [2, 3])
def test_tie_points_start_a_match_of_either_handedness(count, mirror):
    scene = simulate_lines(200, shift=9000, rotation=50, scale=2, mirror=mirror, clutter=0.5, seed=1)
    corners = np.array([[0.2, 0.1], [0.9, 0.8], [0.1, 0.9]])[:count]
    places = scene.map.min(axis=(0, 1)) + corners * np.ptp(scene.map, axis=(0, 1))
    ties = np.column_stack(
        [scene.distortion.to_data(places), places + np.array([[9, 0], [0, -9], [6, 6]])[:count]]
    )
    assert scene.f1(pairs_of(superclique.match(scene.data, scene.map, ties=ties))) > 0.97


@pytest.mark.parametrize("side", ["data", "map"])
def test_a_stray_line_far_away_changes_little(side):
    scene = simulate_lines(3000, clutter=0.5)
    data, model = (np.concatenate([x, x[:1] + 1e7]) for x in (scene.data, scene.map))
    result = superclique.match(*((data, scene.map) if side == "data" else (scene.data, model)))
    assert scene.f1(pairs_of(result)) > 0.99


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_lines_are_too_little_evidence(scene, count):
    assert superclique.match(scene.map[:count], scene.map[:count]).verdict == "failed"


def test_segments_without_length_are_passed_over(scene, result):
    points = scene.map[:5, :1].repeat(2, axis=1)
    again = superclique.match(np.concatenate([scene.data, points]), np.concatenate([scene.map, points]))
    assert (pairs_of(again) == pairs_of(result)).all()


@pytest.mark.parametrize(
    "option",
    [
        {"noise": "3"},
        {"noise": np.inf},
        {"warp": (1, np.nan)},
        {"warp": ("a", "b")},
        {"warp": "tps"},
        {"warp": 3},
        {"progress": True},
        {"executor": 4},
        {"method": "printed"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(scene, option):
    with pytest.raises(superclique.InputError, match=next(iter(option))):
        superclique.match(scene.data, scene.map, **option)


def test_an_image_with_north_up_is_neither_turned_nor_mirrored(tmp_path):
    scene = superclique.simulate_radar(400, looks=8, seed=1)
    shift = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame(), pose="any").shift
    assert (shift.rotation, shift.scale, shift.mirrored) == (
        pytest.approx(0, abs=0.1),
        pytest.approx(10, rel=0.01),
        False,
    )


def test_a_small_turn_counts_from_east_to_north_in_an_image_too(tmp_path):
    scene = superclique.simulate_radar(400, looks=8, rotation=1, seed=1)
    shift = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame()).shift
    assert shift.rotation == pytest.approx(-1, abs=0.1)
