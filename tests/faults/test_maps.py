"""Faults that users of neighbouring tools have reported about maps, each with its right outcome."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import shapely
from click.testing import CliRunner
from sample_files import UTM, lines_frame

import superclique
from superclique.cli import main
from superclique.engine.assignment import Candidates, assign
from superclique.errors import CRSError, InputError, NotRegisteredError

ORIGIN = np.array([600_000.0, 5_700_000.0])
SHIFT = np.array([40.0, -25.0])
LAND = superclique.simulate_fields(120, seed=4) + ORIGIN
BESIDE = ORIGIN + np.array([-150.0, 0.0])  # open ground at the edge of `LAND`


def surveyed(segments, seed=0):
    """The segments as a second survey has them: shifted, with a metre of noise."""
    return segments + SHIFT + np.random.default_rng(seed).normal(0, 1, np.shape(segments))


def northward(*lines):
    """Lines on the open ground, each given as (x, first y, last y)."""
    return BESIDE + np.array([[(x, start), (x, end)] for x, start, end in lines])


def pairs_of(result):
    return set(zip(result.pairs["data_id"], result.pairs["map_id"], strict=True))


def squares(count, side=100.0):
    corners = np.stack(np.meshgrid(*[np.arange(count) * side] * 2), axis=-1).reshape(-1, 1, 2)
    return np.concatenate([corners + np.array([(0, 0), step]) for step in ((side, 0), (0, side))])


def test_projected_geojson_without_a_crs_names_the_override(tmp_path):
    (path := tmp_path / "map.geojson").write_text(lines_frame(LAND, crs=None).to_json())
    data = lines_frame(surveyed(LAND))
    with pytest.raises(CRSError, match="--map-crs"):
        superclique.match(data, path)
    assert superclique.match(data, path, map_crs=UTM).verdict == "registered"


def test_ids_are_the_fids_that_a_gis_shows(tmp_path):
    parts = np.split(shapely.linestrings(LAND), [1, 2])
    shapes = [parts[0][0], parts[1][0], shapely.multilinestrings(parts[2])]
    lines_frame(LAND[:3], fid=[3, 70, 900]).set_geometry(shapes, crs=UTM).to_file(tmp_path / "map.gpkg")
    result = superclique.match(lines_frame(surveyed(LAND)), tmp_path / "map.gpkg")
    assert result.features["status"].to_dict() == {3: "matched", 70: "matched", 900: "matched"}
    assert {(0, 3), (1, 70), (2, 900), (60, 900)} <= pairs_of(result)


def test_a_file_of_several_layers_lists_them_and_asks(tmp_path):
    path, data = tmp_path / "map.gpkg", lines_frame(surveyed(LAND))
    lines_frame(LAND[:3]).envelope.to_file(path, layer="buildings")
    lines_frame(LAND).to_file(path, layer="hedges")
    with pytest.raises(InputError, match=r"buildings \(Polygon\), hedges \(LineString\).*--layer"):
        superclique.match(data, path)
    assert len(superclique.match(data, path, layer="hedges").features) == len(LAND)


CROSSINGS = ORIGIN + np.array([[(0, 100), (500, 100)], [(100, 0), (100, 200)], [(400, 0), (400, 200)]])
PARALLELS = ORIGIN + np.array([[(x, 0), (x, 3000)] for x in np.random.default_rng(0).uniform(0, 2000, 30)])


@pytest.mark.parametrize(
    ("data", "reference"),
    [
        (CROSSINGS, CROSSINGS),
        (PARALLELS * [1, 0] + ORIGIN * [0, 1] + [[0, 1000], [0, 2000]], PARALLELS),
        (superclique.simulate_fields(120, seed=5) + ORIGIN, LAND),
    ],
    ids=["two crossings", "only parallel lines", "an unrelated map"],
)
def test_too_little_control_is_no_registration_and_no_list_of_changes(tmp_path, data, reference):
    lines_frame(surveyed(data)).to_file(data_file := tmp_path / "data.gpkg")
    lines_frame(reference).to_file(map_file := tmp_path / "map.gpkg")
    result = superclique.match(data_file, map_file)
    assert result.verdict in ("failed", "ambiguous")
    assert not (result.features["status"] == "missing").any()
    assert result.new.empty
    with pytest.raises(NotRegisteredError):
        result.to_map(data[0])
    run = CliRunner().invoke(main, ["match", str(data_file), str(map_file), "-o", str(tmp_path / "out")])
    assert run.exit_code == 3
    assert json.loads((tmp_path / "out/summary.json").read_text())["verdict"] == result.verdict
    assert not (tmp_path / "out/transform.json").exists()


@pytest.mark.parametrize(
    ("data", "reference"),
    [
        ([(-7.5, 0, 600), (7.5, 0, 600)], [(0, 0, 600)]),
        ([(0, 0, 600)], [(-7.5, 0, 600), (7.5, 0, 600)]),
        ([(0, 0, 200), (0, 200, 400), (0, 400, 600)], [(0, 0, 600)]),
        ([(0, 0, 600)], [(0, 0, 200), (0, 200, 400), (0, 400, 600)]),
    ],
    ids=["divided in the data", "divided on the map", "pieces in the data", "pieces on the map"],
)
def test_a_divided_or_broken_road_is_one_group_or_for_review_and_never_a_change(data, reference):
    both = [np.concatenate([northward(*road), LAND]) for road in (data, reference)]
    result = superclique.match(lines_frame(surveyed(both[0])), lines_frame(both[1]))
    group = {(i, j) for i in range(len(data)) for j in range(len(reference))}
    status = set(result.features["status"][: len(reference)])
    assert group <= pairs_of(result) or "review" in status
    assert "missing" not in status
    assert result.new.empty


def test_a_class_breaks_the_tie_between_a_road_and_a_path():
    def layer(segments, *kinds):
        return lines_frame(segments, kind=[*kinds, *["hedge"] * len(LAND)])

    # Each survey is true to a few metres, and the road of one lies midway between the two of the other.
    noise = np.random.default_rng(1).normal(0, 3, LAND.shape)
    data = layer(np.concatenate([northward((4, 0, 400)), LAND + noise]) + SHIFT, "road")
    for kinds, road in ((("road", "path"), 0), (("path", "road"), 1)):
        reference = layer(np.concatenate([northward((0, 0, 400), (8, 0, 400)), LAND]), *kinds)
        claimed = superclique.match(data, reference, class_field="kind").pairs.query("data_id == 0")
        assert claimed["map_id"].tolist() == [road]
    blind = superclique.match(data, reference)
    assert (blind.pairs.query("data_id == 0")["probability"] < 0.9).all()
    assert "review" in set(blind.features["status"][:2])


def test_the_same_input_gives_the_same_matches(tmp_path):
    lines = superclique.simulate_lines(200, seed=6, fragments=2)
    first, rng = superclique.match(lines.data, lines.map), np.random.default_rng(0)
    p, q = rng.permutation(len(lines.data)), rng.permutation(len(lines.map))
    shuffled = superclique.match(lines.data[p], lines.map[q])
    assert {(p[i], q[j]) for i, j in pairs_of(shuffled)} == pairs_of(first) != set()

    scene = superclique.simulate_radar(300, seed=6)
    path, reference, results = scene.image.write(tmp_path / "a.tif"), scene.map_frame(), []
    for workers, rows in ((1, reference), (2, reference), (2, reference.sample(frac=1, random_state=0))):
        with ThreadPoolExecutor(workers) as executor:
            results.append(superclique.match(path, rows, executor=executor))
    assert pairs_of(results[0]) == pairs_of(results[1]) == pairs_of(results[2]) != set()
    pandas.testing.assert_frame_equal(results[0].features, results[1].features, check_exact=True)
    assert results[0].features["status"].to_dict() == results[2].features["status"].to_dict()


def test_a_chip_is_found_in_a_large_map_but_not_in_a_regular_grid():
    land = superclique.simulate_fields(25_000, seed=7)
    inside = np.flatnonzero(np.abs(land - [6000, 9000]).max(axis=(1, 2)) < 500)
    result = superclique.match(surveyed(land[inside]) + 4000, land, max_shift=np.inf)
    assert len(pairs_of(result) & set(enumerate(inside))) > 0.95 * len(inside)

    result = superclique.match(surveyed(squares(10)) + 1000, squares(30))
    assert result.verdict == "ambiguous"
    assert len(result.rivals) > 0


def test_two_segments_with_one_candidate_leave_one_unmatched():
    for scores, chosen in (([2.0, 3.0], [-1, 1]), ([3.0, 0.0], [0, -1])):
        rivals = Candidates(np.array([0, 1]), np.array([0, 0]), np.array(scores), (2, 1))
        assert assign(rivals).tolist() == chosen


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Files stand where the cache's folders would go, which stops even the superuser.
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()
    (tmp_path / "job.py").write_text(
        "from superclique.compute import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
        "print(twice(21), twice.stats.cache_path)\n"
    )
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    run = subprocess.run(
        [sys.executable, tmp_path / "job.py"], env=os.environ | home, capture_output=True, text=True
    )
    assert run.stdout == "42 None\n", run.stderr
