"""What the relations between lines add to `match`."""

import geopandas
import numpy as np
import pytest
import shapely

import superclique
from superclique.relations.junctions import find_junctions

SURVEY = {"missed": 0.15, "clutter": 0.3, "trim": 0.02, "shift": 50}


def pairs_of(result):
    return result.pairs[["data_id", "map_id"]].to_numpy()


@pytest.fixture(scope="module")
def rough():
    scene = superclique.simulate_lines(400, roughness=0.3, **SURVEY)
    return scene, superclique.match(scene.data, scene.map)


def test_supercliques_halve_the_errors_on_a_rough_map(rough):
    scene, result = rough
    unary = superclique.match(scene.data, scene.map, method="unary")
    assert scene.f1(pairs_of(result)) > 0.93
    assert 1 - scene.f1(pairs_of(unary)) > 2 * (1 - scene.f1(pairs_of(result)))
    assert not unary.pairs["relations"].any()


def test_the_result_shows_what_decided(rough):
    _, result = rough
    data, model = result.graphs
    assert data.graph["weight"] == 1
    assert result.pairs["relations"].median() > 1
    assert [step.stage for step in result.history[:2]] == ["unary", "relational"]
    assert any(len(step.reinstated) for step in result.history)
    kept = [model.has_edge(data.nodes[a]["match"], data.nodes[b]["match"]) for a, b in data.edges]
    assert np.mean(kept) > 0.85


def test_an_exact_map_leaves_it_to_the_positions():
    scene = superclique.simulate_lines(400, **SURVEY)
    result = superclique.match(scene.data, scene.map)
    assert result.graphs[0].graph["weight"] == 0
    assert scene.f1(pairs_of(result)) > 0.99


def test_lines_are_cut_and_joined_where_that_fits_the_map():
    scene = superclique.simulate_lines(400, roughness=0.2, fragments=2, merged=0.5, **SURVEY)
    fixed, regrouped = (superclique.match(scene.data, scene.map, method=m) for m in ("fixed", "integrated"))
    assert scene.f1(pairs_of(regrouped)) > max(0.92, scene.f1(pairs_of(fixed)) + 0.05)
    assert {"cut", "joined"} <= {grouping for _, grouping in regrouped.graphs[0].nodes("grouping")}
    assert any("single" in step.groupings for step in regrouped.history), "no grouping was ever undone"


@pytest.mark.parametrize("doubled", ["data", "map"])
@pytest.mark.parametrize("share", [0.02, 1])
def test_a_centre_line_is_paired_with_both_carriageways(doubled, share):
    centre, rng = superclique.simulate_fields(200), np.random.default_rng(0)
    step = np.diff(centre, axis=1)
    rows = np.argsort(-np.linalg.norm(step[:, 0], axis=1))[: round(share * len(centre))]
    half = rng.uniform(3, 7, (len(centre), 1, 1))
    aside = (half * step[..., ::-1] * [1, -1] / np.linalg.norm(step, axis=2, keepdims=True))[rows]
    lines = np.concatenate([np.delete(centre, rows, axis=0), centre[rows] + aside, centre[rows] - aside])
    of = np.r_[np.delete(np.arange(len(centre)), rows), rows, rows]
    sides = [lines + rng.normal(0, 0.5, lines.shape) + 30, centre][:: 1 if doubled == "data" else -1]

    found = {
        tuple(pair[:: 1 if doubled == "data" else -1])
        for pair in pairs_of(superclique.match(*sides)).tolist()
    }
    wanted = set(enumerate(of.tolist()))
    assert len(found & wanted) > 0.95 * max(len(found), len(wanted))
    assert np.mean([(k, of[k]) in found for k in range(len(centre) - len(rows), len(of))]) > 0.9


def test_each_pair_says_whether_its_lines_run_the_same_way():
    lines = superclique.simulate_fields(200)
    turned = np.arange(len(lines)) % 3 == 0
    pairs = superclique.match(np.where(turned[:, None, None], lines[:, ::-1], lines) + 20, lines).pairs
    assert len(pairs) == len(lines)
    assert (pairs["same_way"] == ~turned[pairs["data_id"]]).all()


def test_relations_pair_more_of_an_image_s_lines_with_a_rough_map(tmp_path):
    scene = superclique.simulate_radar(400, pixel=5, looks=8, contrast=7, furrows=1, shift=30)
    junctions = find_junctions(scene.map, 0.01)
    drawn = scene.map + np.random.default_rng(0).normal(0, 18, (len(junctions), 2))[junctions.of_ends]
    path, true = scene.image.write(tmp_path / "image.tif"), shapely.linestrings(scene.map)

    def right_and_wrong(method):
        reference = geopandas.GeoDataFrame(geometry=shapely.linestrings(drawn), crs=scene.crs)
        result = superclique.match(path, reference, method=method)
        line, hedge = pairs_of(result).T
        found = shapely.transform(result.lines.geometry.to_numpy()[line], scene.image.distortion.to_map)
        shared = shapely.length(found & shapely.buffer(true[hedge], 7, cap_style="flat"))
        return np.bincount(shared < 0.3 * np.minimum(shapely.length(found), shapely.length(true[hedge])))

    (right, wrong), (alone, _) = right_and_wrong("integrated"), right_and_wrong("unary")
    assert right > 1.1 * alone
    assert wrong < 0.08 * right


def test_a_large_scene_is_paired_by_tiles_as_well_as_whole(monkeypatch):
    scene = superclique.simulate_lines(3000, roughness=0.1, **SURVEY)
    whole = scene.f1(pairs_of(superclique.match(scene.data, scene.map)))
    for name, value in (("_SAMPLE", 1000), ("_TILE_ROUTES", 2000)):
        monkeypatch.setattr(f"superclique.pairing.large.{name}", value)
    result = superclique.match(scene.data, scene.map)
    assert len(result.history) == 1
    assert scene.f1(pairs_of(result)) == pytest.approx(whole, abs=0.005)
