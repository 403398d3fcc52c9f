"""What is drawn lies where it should, and a notebook shows a result."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure

from superclique import simulate_fields
from superclique.io.rasters import read_power
from superclique.maps.view import view_of
from superclique.plot import backdrop
from superclique.plot.captions import captions_of, length_text
from superclique.plot.overlay import draw_overlay
from superclique.plot.strokes import stroke


@given(arrays(float, (3, 2, 2), elements=st.integers(-80, 200).map(lambda n: n / 4)), st.floats(1, 6))
def test_strokes_cover_pixels_by_their_distance(segments, width):
    cover, _ = stroke((5, 30, 2, 40), segments, width)
    y, x = np.mgrid[5:30, 2:40] + 0.5
    distance = shapely.distance(shapely.points(x, y)[..., None], shapely.linestrings(segments)).min(axis=2)
    np.testing.assert_allclose(cover, np.clip(width / 2 + 0.5 - distance, 0, 1), atol=1e-5)


def test_the_view_has_the_map_where_the_image_shows_it_and_as_it_was_given(job):
    view, image = view_of(job.result), job.scene.image
    middles = view.lines.mean(axis=1)
    for drawn, truth, slack in (
        (middles, image.distortion.to_data(job.scene.map), 0.4),
        (view.as_given(middles), job.scene.map, 0.02),
    ):
        lines = shapely.multilinestrings(image.to_pixels(truth))
        assert np.quantile(shapely.distance(shapely.points(drawn), lines), 0.95) < slack
    np.testing.assert_allclose([*view.north, view.ground], [0, -1, 10], atol=1e-6)


def test_a_reduced_backdrop_agrees_with_its_parts_in_full(job, monkeypatch):
    monkeypatch.setattr(backdrop, "OVERVIEW_SIDE", 110)
    reduced = backdrop.read_backdrop(job.result.raster)
    box = np.array([[30.0, 60], [150, 150]])
    full, small = reduced.picture(box, (120, 90)), reduced.picture(box, (40, 30))
    decibels = np.log(read_power(job.result.raster, (60, 150, 30, 150)))
    assert reduced.factor == 3
    assert np.corrcoef(np.ravel(full), decibels.ravel())[0, 1] > 0.97
    assert np.corrcoef(np.ravel(full.reduce(3)), np.ravel(small))[0, 1] > 0.93


def test_the_overlay_of_a_crowded_scene_shows_a_legible_part(job):
    lines = simulate_fields(50_000)
    view = replace(view_of(job.result), raster=None, data=lines, lines=lines, judged=lines, as_given=None)
    view = replace(view, status=np.zeros(len(lines), int), box=np.array([[0, 0], lines.max(axis=(0, 1))]))
    panel = np.asarray(draw_overlay(view, captions_of(job.result.summary()), None))[300:700, 1000:1400]
    assert 0.03 < (panel[..., 1] > 100).mean() < 0.25


def test_plot_draws_on_the_axes_given(job):
    after, before = Figure().subplots(2)
    assert job.result.plot(after, residuals=True) is after
    job.result.plot(before, before=True)
    after.figure.draw_without_rendering()
    assert {"Matched", "Missing", "New"} <= {line.get_label() for line in after.lines}
    assert [line.get_label() for line in before.lines] == ["Map"]
    assert after.images[0].get_array().shape == job.scene.image.shape
    assert after.yaxis_inverted()


def test_a_notebook_and_print_show_the_verdict_and_the_totals(job):
    matched = length_text(job.result.summary()["lengths"]["matched"], "m")
    for text in (job.result._repr_html_(), str(job.result)):
        assert "Registered" in text
        assert matched in text


@pytest.mark.parametrize(
    ("length", "unit", "text"),
    [(0.1234, "m", "0.123 m"), (1240, "m", "1.24 km"), (1240, "px", "1,240 px"), (2e-7, "px", "0 px")],
)
def test_lengths_read_plainly(length, unit, text):
    assert length_text(length, unit) == text
