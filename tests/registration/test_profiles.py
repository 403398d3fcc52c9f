"""Profiles under lines, the appearance learnt from them, and the offsets that they give."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sample_files import open_raster, speckle, write_raster
from scipy import ndimage
from scipy.special import logsumexp, ndtr
from scipy.stats import norm

from superclique.radar.pictures import Upright
from superclique.registration.pixels.appearance import learn_filters, learn_kinds, log_ratio
from superclique.registration.pixels.location import OFFSETS, locate_lines, offset_curves
from superclique.registration.pixels.pieces import MapCutter
from superclique.registration.pixels.profiles import ACROSS, Profiles, sample_profiles
from superclique.registration.pixels.source import PixelSource


def source_of(folder, power, executor=None):
    return PixelSource(
        Upright.of(open_raster(write_raster(folder / "image.tif", power), scale="power")), executor
    )


def drawn(count, ridge, step, offset=0.0, seed=0):
    """Profiles of lines 12 long, in correlated noise."""
    noise = np.random.default_rng(seed).normal(0, 1.2, (count, len(ACROSS)))
    x = ACROSS - np.reshape(offset, (-1, 1))
    line = np.reshape(ridge, (-1, 1)) * np.exp(-0.5 * (x / 0.83) ** 2) + np.reshape(step, (-1, 1)) * ndtr(
        x / 0.83
    )
    decibels = line + ndimage.gaussian_filter1d(noise, 1.0, mode="wrap")
    decibels -= decibels.mean(axis=1, keepdims=True)
    return Profiles(decibels.astype("f4"), np.full(count, 12, "f4"))


def curves_of(lines, filters, kinds):
    count, weights = len(lines.length), filters.weights(lines.length)
    return offset_curves(
        lines, np.ones(count), weights, (filters.at(OFFSETS)[None], np.zeros(count, int)), kinds
    )


def learnt(lines):
    filters = learn_filters(lines, drawn(2000, 0, 0, seed=9))
    contrasts, weights = lines.decibels @ filters.at(np.zeros(1))[..., 0].T, filters.weights(lines.length)
    return filters, learn_kinds(contrasts, weights, np.ones(len(contrasts)))


@pytest.mark.parametrize("hand", [1, -1])
def test_a_winding_line_is_cut_into_few_pieces_whose_parts_follow_it(hand):
    xy = np.column_stack([1.5 * np.arange(41), 0.7 * (np.arange(41) % 2)])
    pieces, matrix = MapCutter(np.stack([xy[:-1], xy[1:]], axis=1)).pieces(1.0), np.array([[3, 4], [-4, 3]])
    matrix = matrix * [1, hand]
    parts = pieces.parts(np.arange(len(pieces)), pieces.ends @ matrix, hand < 0) @ np.linalg.inv(matrix)
    assert len(pieces) <= 12
    np.testing.assert_allclose(
        parts[np.argsort(parts[:, 0, 0])], np.stack([xy[:-1], xy[1:]], axis=1), atol=1e-9
    )


def test_a_profile_is_the_mean_amplitude_along_its_parallels_in_any_tile(tmp_path):
    power, rng = speckle((900, 60)), np.random.default_rng(0)
    middle = rng.uniform((20, 20), (40, 880), (40, 2))
    pieces = middle[:, None] + rng.uniform(-7, 7, (40, 1, 2)) * [[-1], [1]]
    with ThreadPoolExecutor(3) as executor:
        profiles = sample_profiles(source_of(tmp_path, power, executor), pieces, 1)
    for (start, end), found, length in zip(pieces, profiles.decibels, profiles.length, strict=True):
        step = end - start
        stations = max(round(np.hypot(*step)), 1)
        along = start + (np.arange(stations)[:, None] + 0.5) / stations * step
        xy = along[:, None] + ACROSS[:, None] * step[::-1] * (-1, 1) / np.hypot(*step) - 0.5
        amplitude = ndimage.map_coordinates(np.sqrt(power), xy.T[::-1], order=1).mean(axis=1)
        assert found == pytest.approx(20 * np.log10(amplitude) - 20 * np.log10(amplitude).mean(), abs=2e-3)
        assert length == pytest.approx(np.hypot(*step), rel=1e-4)


def test_only_valid_pixels_count_as_observed(tmp_path):
    power = speckle((80, 80))
    power[:, :30] = np.nan
    hidden, half, beside, outside = (
        [(5, 10), (20, 10)],
        [(24, 40), (44, 40)],
        [(38, 10), (38, 25)],
        [(200, 10), (210, 10)],
    )
    pieces = np.array([hidden, half, beside, outside], float)
    profiles = sample_profiles(source_of(tmp_path, power), pieces, 1)
    assert profiles.length[[0, 2, 3]] == pytest.approx([0, 15, 0], abs=1e-3)
    assert 8 < profiles.length[1] < 15
    assert np.isfinite(profiles.decibels).all()


def test_the_log_ratio_is_that_of_two_gaussians():
    contrast, weight = np.linspace(-4, 6, 9), np.linspace(0.2, 5, 9)
    expected = norm.logpdf(contrast, 3, np.sqrt(2 + 1 / weight)) - norm.logpdf(contrast, 0, weight**-0.5)
    assert log_ratio(contrast, weight, 3.0, 2.0) == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "ridge"), [("ridge", 4), ("valley", -4), ("step", 0)])
def test_the_kind_of_line_is_learnt(kind, ridge):
    rng = np.random.default_rng(1)
    shown = rng.random(2000) < 0.8
    filters, kinds = learnt(
        drawn(2000, shown * ridge * rng.normal(1, 0.3, 2000), shown * rng.normal(0, 3, 2000))
    )
    assert kinds.commonest == kind
    assert kinds.share.sum() == pytest.approx(0.8, abs=0.08)
    assert kinds.ridge[kinds.share.argmax()] == pytest.approx(ridge, abs=0.5)
    assert filters.widths[kind == "step"] == pytest.approx(0.83, rel=0.25)


def test_the_curves_are_the_mixtures_likelihood_at_each_offset():
    lines = drawn(300, 2, np.random.default_rng(2).normal(0, 1, 300))
    filters, kinds = learnt(lines)
    curves = curves_of(lines, filters, kinds)
    common, weights = kinds.share > 0.03, filters.weights(lines.length)
    contrasts = (lines.decibels @ filters.at(OFFSETS[::2]))[..., None]
    ratios = sum(
        log_ratio(contrasts[j], weights[:, j, None, None], mean, kinds.variance[:, j])
        for j, mean in enumerate((kinds.ridge, 0))
    )
    expected = logsumexp(ratios[..., common], axis=2, b=kinds.share[common])
    middle = len(OFFSETS) // 2
    found = np.log(curves[:, ::2] / curves[:, [middle]])
    assert found == pytest.approx(expected - expected[:, [middle // 2]], abs=0.01)


def test_sightings_find_a_small_shift_and_the_scatter_of_a_rough_map():
    rng = np.random.default_rng(3)
    filters, kinds = learnt(drawn(1500, 4, rng.normal(0, 2, 1500)))
    for scatter, rough in ((0.0, False), (0.8, True)):
        lines = drawn(1500, 4, rng.normal(0, 2, 1500), rng.normal(0.3, scatter, 1500), seed=4)
        curves, shift = curves_of(lines, filters, kinds), 0.0
        for _ in range(4):
            locations = locate_lines(curves, np.full(1500, shift))
            shift = np.average(locations.offset, weights=locations.weight)
        assert shift == pytest.approx(0.3, abs=0.02 + scatter / 15)
        assert locations.rough == rough
