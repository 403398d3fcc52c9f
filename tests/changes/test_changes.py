"""The status of each map feature, and the new lines."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from sample_files import lines_frame

import superclique
from superclique.changes.intervals import Intervals
from superclique.relations.alongside import gaps_to_crossings, parts_alongside
from superclique.segments.grid import grid_of


@pytest.fixture(scope="module")
def dates(tmp_path_factory):
    folder, scene = (
        tmp_path_factory.mktemp("dates"),
        superclique.simulate_radar(900, seed=1, warp=10, dates=4),
    )
    paths = [image.write(folder / f"{k}.tif") for k, image in enumerate(scene.images)]
    return scene, paths, superclique.match(paths, scene.map_frame())


def near(lines, segments, distance=15):
    """Whether the middle of each of some shapely lines is within a distance of the segments."""
    middles = shapely.line_interpolate_point(np.asarray(lines), 0.5, normalized=True)
    return shapely.dwithin(middles, shapely.multilinestrings(shapely.linestrings(segments)), distance)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 19), st.integers(1, 20)), max_size=12))
def test_unions_and_gaps_of_intervals_equal_those_of_sets(rows):
    covered = np.zeros((4, 20), bool)
    for line, start, size in rows:
        covered[line, start : start + size] = True
    line, start, size = np.array(rows, int).reshape(-1, 3).T
    parts = Intervals(line, start / 20, np.minimum(start + size, 20) / 20)
    assert parts.merged().total(4) == pytest.approx(covered.mean(axis=1))
    assert parts.gaps(4).total(4) == pytest.approx(1 - covered.mean(axis=1))
    assert len(parts.merged()) == (np.diff(covered.astype(int), prepend=0) == 1).sum()


def test_intervals_are_written_as_text():
    parts = Intervals(np.array([2, 0, 2, 2]), np.array([0.6, 0, 0, 0.2]), np.array([1, 1, 0.3, 0.45]))
    assert parts.text(3).tolist() == ["0-1", "", "0-0.45;0.6-1"]


def test_parts_alongside_and_gaps_to_crossings():
    line = np.array([[(0, 0), (100, 0)]], float)
    parallel, far, crossing, leaving = (
        [(20, 1), (50, 1)],
        [(0, 9), (99, 9)],
        [(103, -30), (103, 30)],
        [(60, 0), (100, 8)],
    )
    others = grid_of(np.array([parallel, far, crossing, leaving], float))
    _, other, shares = parts_alongside(line, others, 2.0)
    assert dict(zip(other.tolist(), shares.round(6).tolist(), strict=True)) == {0: [0.2, 0.5], 3: [0.6, 0.7]}
    assert gaps_to_crossings(line, others, 10.0) == pytest.approx(np.array([[10, 3]]))


def test_p_missing_is_calibrated(dates):
    scene, _, result = dates
    stated = np.concatenate([each.features["p_missing"] for each in result.scenes])
    gone = np.tile(scene.removed, 4)
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 1)):
        some = (stated >= low) & (stated < high)
        assert gone[some].mean() == pytest.approx(stated[some].mean(), abs=0.02 + high / 10)


def test_four_dates_halve_the_errors_and_the_doubts_of_one(dates):
    scene, _, result = dates

    def tally(features):
        return ((features["status"] == "missing") != scene.removed).sum(), (
            features["status"] == "review"
        ).sum()

    one = np.mean([tally(each.features) for each in result.scenes], axis=0)
    assert (tally(result.features) <= one / 2).all()


def test_new_lines_are_the_unmapped_hedges_once_each(dates):
    scene, _, result = dates
    for each in (result.scenes[0], result):
        new = each.new
        assert np.average(near(new.geometry, scene.unmapped), weights=new.length) > 0.75
        assert new["length"].to_numpy() == pytest.approx(new.length, rel=0.01)
    total = shapely.length(shapely.linestrings(scene.unmapped)).sum()
    assert result.scenes[0].new.length.sum() < result.new.length.sum() < 1.1 * total


def test_plough_lines_do_not_flood_the_new_layer(tmp_path):
    scene = superclique.simulate_radar(500, seed=2, unmapped=0, furrows=1)
    result = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame())
    assert result.new.length.sum() < 0.05 * scene.map_frame().length.sum()


def test_hedges_too_faint_to_see_are_for_review(tmp_path):
    scene = superclique.simulate_radar(
        600, seed=3, contrast=1.2, contrast_spread=0.5, field_spread=0.3, removed=0
    )
    status = superclique.match(scene.image.write(tmp_path / "image.tif"), scene.map_frame()).features[
        "status"
    ]
    assert (status == "missing").mean() < 0.02
    assert (status == "review").mean() > 0.2


def test_nodata_is_unobserved_until_another_image_shows_it(dates, tmp_path):
    scene, paths, _ = dates
    with rasterio.open(paths[0]) as whole, rasterio.open(tmp_path / "part.tif", "w", **whole.profile) as part:
        part.write(whole.read() * (np.arange(whole.width) >= 120))
    image = scene.image
    hidden = (image.to_pixels(image.distortion.to_data(scene.map))[..., 0] < 118).all(axis=1)
    result = superclique.match([tmp_path / "part.tif", paths[1]], scene.map_frame())
    alone = result.scenes[0].features[hidden]
    assert set(alone["status"]) == {"unobserved"}
    assert alone["p_missing"].isna().all()
    assert "unobserved" not in set(result.features["status"])


def test_a_part_of_the_map_that_does_not_register_is_not_missing(dates):
    scene, paths, _ = dates
    lines, x = scene.map.copy(), scene.map[..., 0].mean(axis=1)
    east = x > np.quantile(x, 0.55)
    lines[east, :, 1] = 2 * lines[..., 1].mean() - lines[east, :, 1]
    status = superclique.match(paths[0], lines_frame(lines, scene.crs)).features["status"]
    assert (status[x > np.quantile(x, 0.65)] == "unobserved").mean() > 0.9
    assert (status[x < np.quantile(x, 0.45)] == "matched").mean() > 0.55


def test_a_hedge_that_is_half_gone_is_seen_in_part(tmp_path):
    fields = superclique.simulate_fields(400, seed=4)
    long = fields.max(axis=(0, 1)) + np.array([[(-1600, 150), (-800, 150)]])
    scene = superclique.simulate_radar(
        np.concatenate([long, fields]), seed=4, removed=0, unmapped=0, contrast=6
    )
    geometry = scene.map_frame().geometry.to_numpy()
    start, end = scene.map[0]
    geometry[0] = shapely.LineString([start, 2 * end - start])
    result = superclique.match(
        scene.image.write(tmp_path / "image.tif"), geopandas.GeoDataFrame(geometry=geometry, crs=scene.crs)
    )
    half = result.features.iloc[0]
    assert (half["status"], half["intervals"]) == ("matched", "0-0.5")
    assert half["seen"] == pytest.approx(0.5)


def test_two_maps_tell_of_removed_added_moved_and_unsurveyed_lines():
    fields = superclique.simulate_fields(500, seed=5)
    x = fields[..., 0].mean(axis=1)
    long = np.flatnonzero((np.hypot(*np.diff(fields, axis=1)[:, 0].T) > 120) & (x < np.quantile(x, 0.6)))
    gone, added, moved = long[:10], long[10:20], long[20]
    beyond = x > np.quantile(x, 0.75)
    data = fields + np.random.default_rng(0).normal(0, 0.5, fields.shape)
    data[moved] += (
        12 * np.diff(fields[moved], axis=0)[0, ::-1] * (-1, 1) / np.hypot(*np.diff(fields[moved], axis=0)[0])
    )
    surveyed = lines_frame(data + 40).drop([*gone, *np.flatnonzero(beyond)])
    result = superclique.match(surveyed, lines_frame(fields).drop(added))
    features = result.features
    assert set(features.index[features["status"] == "missing"]) >= set(gone)
    assert features["status"][moved] == "review"
    assert set(features["status"][np.flatnonzero(x > np.quantile(x, 0.85))]) == {"unobserved"}
    assert set(result.new["data_id"]) == set(added)
    assert features["seen"][features["status"] == "matched"].min() > 0.9


def test_a_match_that_failed_tells_of_no_change():
    result = superclique.match(
        superclique.simulate_fields(100, seed=6), superclique.simulate_fields(100, seed=7)
    )
    assert set(result.features["status"]) == {"unobserved"}
    assert result.new.empty
    assert result.gone.empty and {"map_id", "probability", "date"} <= set(result.gone)
    assert result.totals().iloc[0].drop("mapped").eq(0).all()
