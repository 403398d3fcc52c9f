"""The simulator of whole countryside, against geometry that can be worked out by hand."""

import geopandas
import numpy as np
import pytest
import shapely

from superclique import InputError, simulate_country
from superclique.experiments.simulate.country.canopy import SEEPING, illuminate
from superclique.experiments.simulate.country.scene import length_near


@pytest.mark.parametrize("way", [1, -1])
def test_a_wall_leans_to_the_radar_and_shades_the_far_side(way):
    ground, top = np.ones((2, 1, 61), np.float32) * np.float32([[[1]], [[0]]])
    top[0, 30] = 10
    power = illuminate(ground, top, np.ones_like(top), np.array([way, 0.0]), 0.5)[0, ::way]
    assert np.flatnonzero(power > 1)[[0, -1]].tolist() == [10, 30]
    assert np.flatnonzero(power == SEEPING).tolist() == [31, 32, 33, 34, 35]
    assert power.sum() == pytest.approx(61)  # it sends back just what it keeps from the ground


def test_the_truth_adds_up():
    scene = simulate_country(500, dates=5, during=0.5, removed=0.1, gapped=0.3, planted=0.1, seed=1)
    assert scene.register.length.sum() + scene.new.length.sum() == pytest.approx(
        shapely.length(scene.land.hedges).sum()
    )
    assert length_near(scene.gone, scene.register, 1) == pytest.approx(scene.gone.length)
    assert scene.gone[scene.gone["is_gap"]].length.between(40, 120).all()
    assert set(scene.gone["date"].dropna().dt.date) == {image.date for image in scene.images[1:]}
    assert [image.beam[0] > 0 for image in scene.images] == [True, False, True, False, True]


def test_a_hedge_shows_until_its_date():
    scene = simulate_country(300, dates=2, during=1, removed=0.3, gapped=0, pixel=5, height=0, field_spread=0)
    places = shapely.get_coordinates(scene.gone.interpolate(0.5, normalized=True))
    tones = []
    for image in scene.images:
        columns, rows = image.to_pixels(image.distortion.to_data(places)).astype(int).T
        tones.append(np.median(image.backscatter((0, image.shape[0], 0, image.shape[1]))[rows, columns]))
    assert tones[0] > 1.8
    assert tones[1] == pytest.approx(1, abs=0.15)


def test_any_window_fits_the_whole():
    image = simulate_country(100, pixel=4).images[0]
    assert image.power((50, 90, 60, 130)) == pytest.approx(image.power()[50:90, 60:130], rel=1e-5)


def test_real_hedges_are_carried_on_to_close_their_fields():
    def layer(*lines):
        return geopandas.GeoDataFrame(geometry=shapely.linestrings(np.add(lines, [5e5, 6e6])), crs=32631)

    hedges = layer([(0, 50), (0, 150)], [(200, 50), (200, 150)])
    roads = layer([(-50, 0), (250, 0)], [(-50, 200), (250, 200)]).to_crs(4326)
    assert shapely.area(simulate_country(hedges, roads=roads).land.fields) == pytest.approx(
        [200**2], rel=1e-3
    )
    with pytest.raises(InputError, match="go with real hedges"):
        simulate_country(100, roads=roads)
