"""New lines: their mathematics against brute force, and whole simulated countryside."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

import superclique
from superclique.changes.gains import cues, search, tracing
from superclique.changes.gains.across import HEADINGS, profiles_at
from superclique.changes.gains.claims import claimed, claims_of
from superclique.changes.gains.filtering import OFFSETS, FilteredTile, respond
from superclique.changes.gains.likeness import Likeness
from superclique.changes.gains.matched import TAPS, learn_filters, lines_and_controls
from superclique.changes.gains.seeds import find_seeds
from superclique.experiments.simulate.country.scene import length_near, precision_recall


@pytest.mark.parametrize("seed", range(10))
def test_the_best_run_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    response, information, toll = rng.normal(1, 2, 12), rng.uniform(0.5, 1.5, 12), rng.uniform(0, 3, 12)
    runs = [
        ((a * response[i:j] - a * a * information[i:j] / 2).sum() - toll[i] - toll[j], i, j)
        for a in tracing._STRENGTHS
        for i, j in itertools.combinations(range(12), 2)
    ]
    assert tracing.best_run(np.column_stack([response, information, toll])) == pytest.approx(max(runs))


def test_a_segment_claims_the_cells_beside_it_in_its_own_direction():
    centres = np.indices((40, 50))[::-1].reshape(2, -1).T + 0.5
    for segment in np.random.default_rng(0).uniform(-10, 60, (30, 2, 2)):
        line, claims = shapely.linestrings(segment), claims_of(segment[None], 1.5, (40, 50))
        way = np.tile(segment[1] - segment[0], (len(centres), 1))
        inner = shapely.distance(shapely.points(centres), line.boundary) > 2.5
        beside = shapely.distance(shapely.points(centres), line) < 1.5
        assert (claimed(claims, centres, -way) == beside)[inner].all()
        assert not claimed(claims, centres, way[:, ::-1] * [-1, 1]).any()


@pytest.fixture(scope="module")
def ring():
    """A hedge round a circle, with its shadow to the right; and the filters that it teaches."""
    y, x = np.indices((160, 160)) + 0.5
    crown, shadow = (np.exp(-((np.hypot(x - centre, y - 80) - 50) ** 2)) for centre in (80, 81.5))
    picture = (1 + crown - 0.5 * shadow) * np.random.default_rng(0).gamma(30, 1 / 30, (1, 160, 160))
    picture, angle = picture.astype("f"), np.linspace(0, 2 * np.pi, 400)
    xy = 80 + 50 * np.column_stack([np.sin(angle), -np.cos(angle)])
    return picture, learn_filters(lines_and_controls(picture, xy, angle), angle, borders=False)


def test_the_filter_along_rows_is_the_filter_across_the_line(ring):
    y, x = np.indices((64, 64)) + 0.5
    for heading, angle in enumerate(2 * np.pi * np.arange(HEADINGS) / HEADINGS):
        cos, sin = np.cos(angle), np.sin(angle)
        picture = (1 + np.exp(-(((y - 31.6) * cos - (x - 32.3) * sin - 0.4) ** 2) / 3))[None].astype("f")
        tile = FilteredTile.of(picture, ring[1])
        assert respond(tile, 32.3, 31.6, cos, sin, heading) == ring[1].information[heading, 0]
        profile = profiles_at(picture, np.array([[32.3, 31.6]]), np.array([[cos, sin]]), TAPS + OFFSETS - 1)
        direct = np.correlate(profile.ravel(), ring[1].weights[heading, 0]) / profile.mean()
        assert tile.responses == pytest.approx(direct, abs=0.15 * float(np.abs(direct).max()))


@pytest.mark.parametrize("mapped", [0.1, 20])
def test_a_ring_is_traced_once_but_not_where_it_is_claimed(ring, mapped):
    tile = FilteredTile.of(*ring)
    barred = claims_of(np.array([[[130.0, 80], [130, 80 + mapped]]]), 5, (160, 160))
    curves, _ = tracing.traced(tile, find_seeds(tile, ring[1], borders=False), barred, barred, 1.5)
    long = curves[curves.lengths > 20]
    assert len(long) <= 2
    assert long.lengths.sum() == pytest.approx(2 * np.pi * 50 - mapped, abs=10)
    assert np.abs(np.hypot(*(long.xy - 80).T) - 50).mean() < 0.5


def test_roughness_is_that_of_the_smoothest_direction():
    picture = np.random.default_rng(0).gamma(4, 1 / 4, (20, 30)).astype("f")
    picture[10, 10], picture[:, 20] = np.nan, 0.1
    bends = []
    for run in (np.eye(3), np.eye(3)[::-1], np.ones((1, 3)), np.ones((3, 1))):
        bends.append(ndimage.correlate((picture / ndimage.correlate(picture, run / 3) - 1) ** 2, run))
    rough, inner = cues.roughness(picture) - cues._BASES[0], np.s_[2:-2, 2:-2]
    assert rough[inner] == pytest.approx(np.fmin.reduce(bends)[inner], abs=1e-5, nan_ok=True)
    assert rough[:, 20] == pytest.approx(0, abs=1e-5)


def test_a_hedge_no_brighter_than_its_fields_is_steady_and_a_bare_border_is_not():
    crops = np.random.default_rng(0).lognormal(0, 0.3, (40, 3))
    dates = np.tile(np.repeat(crops / crops.mean(axis=0), 20, axis=1)[:, None], (1, 24, 1)).astype("f")
    dates[:, :, 20] = 1
    sums = np.zeros((cues.MOMENTS, 24, 60), "f")
    for date in dates:
        cues.add_date(date, sums)
    steady = cues.steadiness([sums], len(dates))[12] - 6

    around = ndimage.uniform_filter1d(dates[:, 12], 11, axis=1)
    exact = ((around - dates[:, 12]) * (around - 1)).mean(axis=0) / (around.var(axis=0) + cues._STILL)
    assert steady[5:-5] == pytest.approx(exact[5:-5], abs=0.02)
    assert steady[20] > 0.7
    assert np.abs(steady[30:]).max() < 0.3


def test_a_ring_that_is_only_rough_is_traced_by_its_roughness():
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 400)
    crown = np.abs(np.hypot(*np.indices((160, 160)) + 0.5 - 80) - 50) < 1.5
    brightness = rng.gamma(np.where(crown, 3, 16), np.where(crown, 1 / 3, 1 / 16)).astype("f")
    xy, found = 80 + 50 * np.column_stack([np.sin(angle), -np.cos(angle)]), []
    for picture in (brightness[None], np.array([brightness, cues.roughness(brightness)])):
        filters = learn_filters(lines_and_controls(picture, xy, angle), angle, borders=False)
        tile, barred = FilteredTile.of(picture, filters), np.zeros((160, 160), np.uint16)
        curves, _ = tracing.traced(tile, find_seeds(tile, filters, borders=False), barred, barred, 1.5)
        found.append(np.mean(KDTree(curves.xy).query(xy)[0] < 2))
    assert found[0] < 0.6
    assert found[1] > 0.9


def test_the_probability_of_a_real_line_is_learnt_without_false_examples():
    rng = np.random.default_rng(0)
    real = rng.random(2500) < 0.3
    trait = np.r_[rng.normal(3, 1, 2500), rng.normal(3 * real, 1)]
    likeness = Likeness.of(trait[:, None], np.ones(5000), np.arange(5000) < 2500)
    probability = expit(likeness.log_odds(trait[:, None]))
    exact = 1 / (1 + 0.7 / 0.3 * np.exp(4.5 - 3 * trait[2500:]))
    assert np.abs(probability[2500:] - exact).mean() < 0.04


def test_clutter_that_resembles_faint_lines_is_not_taken_for_many_new_ones():
    rng = np.random.default_rng(0)
    traits = np.r_[rng.normal(0.5, 1, (165, 3)), rng.normal(0, 1, (900, 3))]  # 150 are mapped, and 15 new
    likeness = Likeness.of(traits, np.ones(len(traits)), np.arange(len(traits)) < 150)
    assert expit(likeness.log_odds(traits[150:])).sum() < 90


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    scene = superclique.simulate_country(900, dates=12, planted=0.12, during=0.4, looks=8, seed=3)
    paths = scene.write(tmp_path_factory.mktemp("year"))
    return scene, paths, superclique.match(paths, scene.register).new


def test_new_hedges_are_found_whole_among_roads_and_woods(year):
    scene, _, new = year
    precision, recall = precision_recall(new, scene.new)
    assert precision > 0.75
    assert recall > 0.75
    assert len(new) < 1.3 * len(scene.new)
    assert set(new.geom_type) == {"LineString"}
    assert new["kind"].mode().item() == "ridge"


def test_a_new_hedge_ends_on_the_map_where_it_meets_it(year):
    scene, _, new = year
    network = scene.register.union_all()
    true_ends, ends = (shapely.get_parts(each.boundary) for each in (scene.new, new))
    meeting = shapely.multipoints(true_ends[shapely.distance(true_ends, network) < 1])
    assert (shapely.distance(ends[shapely.distance(ends, meeting) < 20], network) < 4).mean() > 0.8


class Pickling(ThreadPoolExecutor):
    """Hands each task over as another machine would get it."""

    def submit(self, *task):
        return super().submit(*pickle.loads(pickle.dumps(task)))


def test_small_tiles_give_the_same_whole_lines_on_any_executor(year, monkeypatch):
    scene, paths, whole = year
    monkeypatch.setattr(search, "_TILE", 128)
    tiled = superclique.match(paths, scene.register).new
    assert min(precision_recall(tiled, whole, 5)) > 0.85
    assert tiled.length.mean() > 0.9 * whole.length.mean()  # so no seam cuts them
    with Pickling(2) as executor:
        remote = superclique.match(paths, scene.register, executor=executor).new
    assert remote.geom_equals_exact(tiled, 0.01).all()
    assert remote["probability"].to_numpy() == pytest.approx(tiled["probability"].to_numpy(), abs=0.005)


def test_a_planting_is_dated(year):
    scene, _, new = year
    true = scene.new.rename(columns={"date": "true"})
    both = new.set_geometry(new.interpolate(0.5, normalized=True)).sjoin_nearest(true, max_distance=15)
    assert both["date"][both["true"].isna()].isna().mean() > 0.85
    late = both[both["true"].notna()]
    assert len(late) >= 5
    assert (~(late["after"] >= late["true"]) & (late["true"] <= late["by"])).mean() > 0.6


def test_one_lone_hedge_is_found_and_one_drawn_astray_is_not_new(year):
    scene, paths, _ = year
    register = geopandas.GeoDataFrame(geometry=scene.land.hedges, crs=scene.register.crs)
    standing = scene.register.drop(scene.gone["map_id"])
    lone, astray = standing.length.nlargest(2).index
    (x0, y0), *_, (x1, y1) = register.geometry[astray].coords
    aside = 22 * np.array([y0 - y1, x1 - x0]) / np.hypot(x1 - x0, y1 - y0)
    register.loc[astray, "geometry"] = shapely.transform(register.geometry[astray], lambda xy: xy + aside)
    new = superclique.match(paths, register.drop(lone)).new
    found = length_near(standing.loc[[lone, astray]], new, 15) / standing.length[[lone, astray]]
    assert found[lone] > 0.7
    assert found[astray] < 0.1


def test_scattered_missing_pixels_cost_few_new_lines(year, tmp_path):
    scene, paths, _ = year
    with rasterio.open(paths[-1]) as file, rasterio.open(tmp_path / "holed.tif", "w", **file.profile) as copy:
        copy.write(file.read() * (np.random.default_rng(0).random(file.shape) > 0.02))
        copy.nodata = 0
    whole, holed = (
        superclique.match(each, scene.register).new for each in (paths[-1], tmp_path / "holed.tif")
    )
    assert precision_recall(holed, whole)[1] > 0.8


def test_a_hedge_that_went_again_is_not_new(tmp_path):
    scene = superclique.simulate_country(600, dates=8, removed=0.15, gapped=0, planted=0, during=1, looks=8)
    felled = scene.gone[scene.gone["date"].dt.date <= scene.images[5].date]
    new = superclique.match(scene.write(tmp_path), scene.register.drop(felled["map_id"])).new
    assert precision_recall(new, felled)[1] < 0.1


def test_images_stored_south_up_give_the_same_new_lines(year, tmp_path):
    scene, paths, _ = year
    for path in paths[:3]:
        with rasterio.open(path) as file:
            turned = file.transform @ rasterio.Affine(1, 0, 0, 0, -1, file.height)
            with rasterio.open(tmp_path / path.name, "w", **file.profile | {"transform": turned}) as copy:
                copy.write(file.read()[:, ::-1])
    one, other = (
        superclique.match(each, scene.register).new for each in (paths[:3], sorted(tmp_path.iterdir()))
    )
    assert min(precision_recall(one, other, 5)) > 0.9


def test_the_cutting_of_a_second_map_changes_no_new_line():
    fields = superclique.simulate_fields(400, seed=1)
    halves = np.stack([fields[:, 0], fields.mean(axis=1), fields.mean(axis=1), fields[:, 1]], axis=1)
    whole, cut = (superclique.match(data, fields[20:]).new for data in (fields, halves.reshape(-1, 2, 2)))
    assert set(whole["data_id"]) == set(cut["data_id"] // 2) <= set(range(20))
    assert whole["length"].sum() == pytest.approx(cut["length"].sum())
    assert len(whole) >= 17
