"""What is gone, when it went and how much: in simulated countryside, and between two maps."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import geopandas
import numpy as np
import pandas
import pytest
import rasterio
import shapely
from sample_files import lines_frame
from scipy.ndimage import uniform_filter
from shapely.ops import substring

import superclique
from superclique.changes import judging
from superclique.changes.survey import survey
from superclique.errors import InputError
from superclique.experiments.simulate.country.scene import length_near


def share_near(lines, others, reach=12):
    return length_near(lines, others, reach).sum() / lines.length.sum()


def rewritten(path, target, change):
    """A copy of an image, with its power changed."""
    with rasterio.open(path) as source:
        power, profile = (
            source.read(1).astype("f") ** 2,
            source.profile | {"dtype": "float32", "predictor": 1},
        )
    with rasterio.open(target, "w", **profile) as file:
        file.write(change(power).astype("f"), 1)
    return target


def flooded(level):
    """Featureless ground in the middle of an image, at that share of the usual power."""

    def change(power):
        rows, columns = np.indices(power.shape) - np.array(power.shape)[:, None, None] / 2
        plain = level * np.median(power) * np.random.default_rng(0).gamma(4, 0.25, power.shape)
        return np.where(np.hypot(rows, columns) < 40, plain, power)

    return change


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    scene = superclique.simulate_country(
        900, dates=10, removed=0.12, gapped=0.2, during=0.4, contrast=6, seed=1
    )
    paths = scene.write(tmp_path_factory.mktemp("series"))
    return scene, paths, superclique.match(paths, scene.register)


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    scene = superclique.simulate_country(900, dates=3, removed=0, gapped=0, contrast=6, seed=2)
    return scene, scene.write(tmp_path_factory.mktemp("unchanged"))


def test_gaps_are_found_and_hedges_whose_border_stays(series):
    scene, _, result = series
    early = scene.gone[scene.gone["date"].isna()]
    assert share_near(result.gone, scene.gone) > 0.9
    assert share_near(early[early["is_gap"]], result.gone) > 0.6
    assert share_near(early[~early["is_gap"] & early["border_stays"]], result.gone) > 0.7
    gapped = result.gone.query("start > 0 and end < 1")["map_id"]
    assert (result.features["status"][gapped] == "matched").mean() > 0.8


def test_losses_lie_on_their_features(series):
    scene, _, result = series
    for row in result.gone.itertuples():
        part = substring(scene.register.geometry[row.map_id], row.start, row.end, normalized=True)
        assert shapely.hausdorff_distance(part, row.geometry) < 1e-3
    assert result.gone["length"].to_numpy() == pytest.approx(result.gone.length, rel=0.02)
    assert set(result.features.query("status == 'missing'").index) <= set(result.gone["map_id"])


def test_losses_are_dated_and_the_timeline_turns_there(series):
    scene, _, result = series
    true = scene.gone[~scene.gone["is_gap"]].set_index("map_id")["date"]
    found = result.gone[result.gone["map_id"].isin(true.index)]
    dated = found.assign(true=true[found["map_id"]].to_numpy()).dropna(subset=["true", "after"])
    assert len(dated) > 4
    assert ((dated["after"] < dated["true"]) & (dated["true"] <= dated["by"])).mean() > 0.75
    assert found["date"][true[found["map_id"]].isna().to_numpy()].isna().mean() > 0.85
    timeline = result.timeline.loc[dated["map_id"]]
    stood = timeline.columns.to_numpy() < dated["true"].to_numpy()[:, None]
    assert ((timeline.to_numpy() > 0) == stood).mean() > 0.8


def test_totals_add_up_over_zones_and_periods(series):
    scene, _, result = series
    west, south, east, north = scene.register.total_bounds
    halves = shapely.box([west - 9, (west + east) / 2], south - 9, [(west + east) / 2, east + 9], north + 9)
    zones = geopandas.GeoDataFrame(geometry=halves, index=["west", "east"], crs=scene.register.crs)
    whole, table = result.totals().iloc[0], result.totals(zones.to_crs(4326), "quarter")
    assert whole["mapped"] == pytest.approx(scene.register.length.sum(), rel=0.01)
    assert whole["gone"] == pytest.approx(scene.gone.length.sum(), rel=0.2)
    assert table.index.tolist()[:3] == [("west", "earlier"), ("west", "2024Q1"), ("west", "2024Q2")]
    assert table["gone"].sum() == pytest.approx(whole["gone"], rel=0.01)
    assert result.summary()["totals"] == whole.to_dict()
    with pytest.raises(InputError, match="polygons"):
        result.totals(scene.register)
    with pytest.raises(InputError, match="period must be"):
        result.totals(period="week")


def test_the_cutting_and_order_of_features_change_no_loss(series):
    scene, paths, _ = series
    halves = [
        substring(line, *part, normalized=True)
        for line in scene.register.geometry
        for part in ((1, 0.4), (0, 0.4))
    ]
    cut = geopandas.GeoDataFrame(geometry=halves[::-1], crs=scene.register.crs)
    one, other = (superclique.match(paths[:2], each).totals().iloc[0] for each in (scene.register, cut))
    assert other["gone"] == pytest.approx(one["gone"], rel=0.02)


@pytest.mark.parametrize("level", [0.03, 0.6], ids=["water", "snow"])
def test_nothing_is_lost_under_a_flood_or_snow(unchanged, tmp_path, level):
    scene, paths = unchanged
    veiled = rewritten(paths[-1], tmp_path / paths[-1].name, flooded(level))
    alone, last = (superclique.match(data, scene.register) for data in (veiled, [*paths[:-1], veiled]))
    assert max(each.gone.length.sum() for each in (alone, last)) < 0.004 * scene.register.length.sum()
    assert (alone.features["status"] == "unobserved").sum() > 8
    assert "unobserved" not in set(last.features["status"])


@pytest.mark.parametrize("seed", range(3))
def test_scattered_losses_are_not_taken_for_a_flood(tmp_path, seed):
    scene = superclique.simulate_radar(4000, removed=0.13, seed=seed)
    result = superclique.match(scene.image.write(tmp_path / "scene.tif"), scene.map_frame())
    assert (result.features["status"] == "unobserved").mean() < 0.005


def test_a_flood_does_not_teach_what_hedges_look_like(unchanged, tmp_path):
    scene, paths = unchanged
    dry, wet = (
        superclique.match(path, scene.register).changes.survey.kind.templates[0].trends[1, 0]
        for path in (paths[-1], rewritten(paths[-1], tmp_path / "flood.tif", flooded(0.05)))
    )
    assert wet == pytest.approx(dry, rel=0.25)  # how much more a hedge stands out on darker ground


def test_nothing_is_lost_to_a_speckle_filter(unchanged, tmp_path):
    def lee(power):
        mean = uniform_filter(power, 5)
        variance = np.maximum(uniform_filter(power**2, 5) - mean**2, 1e-12)
        return mean + np.clip(1 - mean**2 / variance / 4, 0, 1) * (power - mean)

    scene, paths = unchanged
    result = superclique.match(rewritten(paths[0], tmp_path / "lee.tif", lee), scene.register)
    assert result.gone.length.sum() < 0.01 * scene.register.length.sum()


def test_the_guessed_scale_changes_no_fate(series):
    scene, paths, _ = series
    right, wrong = (
        superclique.match(paths[0], scene.register, scale=each) for each in ("amplitude", "power")
    )
    found = right.changes.survey
    other = survey([replace(found.kind.dates[0], raster=wrong.raster)], right.inputs.map_lines)
    assert other.gone == pytest.approx(found.gone, abs=0.005)


def test_a_hedge_drawn_astray_is_that_hedge_with_its_offset(unchanged):
    scene, paths = unchanged
    register = scene.register.copy()
    moved = register.index[register.length > 250][::12]
    register.loc[moved, "geometry"] = register.geometry[moved].offset_curve(20)
    result = superclique.match(paths, register)
    assert (result.features["status"][moved] == "matched").mean() > 0.7
    assert result.features["offset"][moved].median() == pytest.approx(20, abs=4)
    assert result.gone.length.sum() < 0.15 * register.length[moved].sum()


def test_undated_images_count_in_the_order_given(series, tmp_path):
    scene, paths, result = series
    plain = [
        rewritten(path, tmp_path / f"{name}.tif", np.abs)
        for name, path in zip("dcba", paths[::3], strict=True)
    ]
    undated = superclique.match(plain, scene.register)
    assert undated.timeline.columns.tolist() == [0, 1, 2, 3]
    assert set(undated.gone["date"].dropna()) <= {1, 2, 3} and undated.gone["date"].notna().any()
    assert isinstance(result.timeline.columns, pandas.DatetimeIndex)
    with pytest.raises(InputError, match="need images with dates"):
        undated.totals(period="year")


def test_two_maps_tell_of_gaps_but_not_of_the_datas_own_breaks():
    fields = superclique.simulate_fields(400, seed=5)
    long = np.flatnonzero(np.hypot(*np.diff(fields, axis=1)[:, 0].T) > 200)[20:26]
    spans = np.tile([(0.01, 0.48), (0.5, 0.99)], (len(fields), 1, 1))
    spans[long[1:]] = (0.01, 0.3), (0.7, 0.99)
    data = fields[:, None, None, 0] + spans[..., None] * np.diff(fields, axis=1)[:, None]
    data = np.delete(data, long[0], axis=0).reshape(-1, 2, 2)
    noisy = data + np.random.default_rng(0).normal(30, 0.5, data.shape)
    gone = superclique.match(lines_frame(noisy), lines_frame(fields)).gone
    assert gone["map_id"].tolist() == long.tolist()
    assert gone[["start", "end"]].to_numpy() == pytest.approx(np.array([(0, 1)] + [(0.3, 0.7)] * 5), abs=0.02)
    assert gone["date"].isna().all()


def test_a_field_that_lost_a_side_has_that_side_gone():
    x, y = np.meshgrid(*np.random.default_rng(0).uniform(80, 260, (2, 9)).cumsum(axis=1))
    fields = shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel()
    merged = np.r_[fields[:27], [fields[27] | fields[28]], fields[29:]]
    result = superclique.match(*(geopandas.GeoDataFrame(geometry=each) for each in (merged, fields)))
    border = fields[27] & fields[28]
    assert result.gone["map_id"].tolist() == [27, 28]
    assert result.gone.hausdorff_distance(border).max() < 1
    assert result.totals()["gone"][0] == pytest.approx(border.length, rel=0.05)


def test_neither_the_tiles_nor_an_executor_change_a_fate(series, monkeypatch):
    class Pickling(ThreadPoolExecutor):
        def submit(self, *task):
            return super().submit(*pickle.loads(pickle.dumps(task)))

    _, _, result = series
    found, lines = result.changes.survey, result.inputs.map_lines
    monkeypatch.setattr(judging, "_MOST", 1000)
    with Pickling(2) as executor:
        other = survey([replace(date, executor=executor) for date in found.kind.dates], lines)
    assert other.gone == pytest.approx(found.gone, abs=0.02)


def test_a_plain_image_of_dense_hedges_does_not_pass_for_filtered(tmp_path):
    scene = superclique.simulate_radar(800, looks=400, warp=10, seed=1)
    speckled = lambda power: power * np.random.default_rng(1).gamma(4.4, 1 / 4.4, power.shape)  # noqa: E731
    path = rewritten(scene.image.write(tmp_path / "clean.tif"), tmp_path / "image.tif", speckled)
    missing = superclique.match(path, scene.map_frame()).features["status"] == "missing"
    assert missing[scene.removed].mean() > 0.55
