"""However a processor stores backscatter, and whatever it puts beside it, the power is the same."""

import numpy as np
import pytest
import rasterio
from sample_files import open_raster, speckle, write_raster
from scipy import ndimage

from superclique.errors import InputError
from superclique.io import rasters
from superclique.io.fill import flat_squares
from superclique.io.options import ImageOptions
from superclique.io.rasters import open_rasters, read_power
from superclique.io.tiles import place, tiles

RNG = np.random.default_rng(0)
WHOLE = (0, 96, 0, 128)
FIELDS = np.kron(RNG.lognormal(0, 0.4, (6, 8)), np.ones((16, 16))).astype("float32")
VV, VH = FIELDS * speckle(), FIELDS * speckle(seed=1) / 5
ROWS, COLUMNS = np.indices(VV.shape)


def power_of(source, **options):
    return read_power(open_raster(source, **options), WHOLE)


def decibels(power):
    return 10 * np.log10(power)


@pytest.mark.parametrize("names", [None, ("i_VV", "q_VV")])
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_i_and_q_are_one_complex_band(tmp_path, names, dtype):
    parts = (300 * np.sqrt(FIELDS) * RNG.normal(size=(2, 96, 128))).round().astype(dtype)
    expected = (parts.astype(float) ** 2).sum(axis=0)
    path = write_raster(tmp_path / "a.tif", parts, descriptions=names)
    np.testing.assert_allclose(power_of(path)[expected > 0], expected[expected > 0], rtol=1e-6)
    with pytest.raises(InputError, match="as I or Q does"):
        open_raster(path, band=1)


def test_pairs_go_by_polarisation_and_a_phase_is_left_out(tmp_path):
    vv, vh = np.sqrt(FIELDS) * RNG.normal(size=(2, 2, 96, 128)) * [[[[1]]], [[[0.4]]]]
    names = ["i_VH", "i_VV", "q_VH", "q_VV"]
    path = write_raster(tmp_path / "a.tif", np.stack([vh[0], vv[0], vh[1], vv[1]]), descriptions=names)
    np.testing.assert_allclose(
        power_of(path), power_of(np.stack([vh[0] + 1j * vh[1], vv[0] + 1j * vv[1]])), rtol=1e-5
    )
    np.testing.assert_array_equal(power_of(np.stack([RNG.uniform(-np.pi, np.pi, VV.shape), VV])), VV)


def test_decibels_about_zero_are_not_taken_for_i_and_q():
    for power in (np.stack([VV, VH]), np.stack([speckle(), speckle(seed=1)])):
        assert open_raster(decibels(power) - decibels(power).mean(axis=(1, 2), keepdims=True)).scale == "db"


@pytest.mark.parametrize(
    ("factor", "offset", "dtype"),
    [(10, 0, "int16"), (100, 0, "int16"), (1000, 50, "uint16"), (100, 0, "float32")],
)
def test_decibels_as_scaled_whole_numbers(factor, offset, dtype):
    stored = ((decibels(VV) + offset) * factor).round().astype(dtype)
    np.testing.assert_allclose(decibels(power_of(stored)) - offset, decibels(VV), atol=0.51 / factor)


@pytest.mark.parametrize("convert", [np.sqrt, decibels, lambda power: 40 * np.sqrt(power)])
def test_the_scale_of_real_numbers_changes_no_ratio(convert):
    ratio = power_of(convert(np.stack([VV, VH]))) / power_of(np.stack([VV, VH]))
    np.testing.assert_allclose(ratio, ratio[0, 0], rtol=1e-4)


def test_all_dates_settle_a_doubtful_scale():
    smooth = np.sqrt(FIELDS) * speckle(looks=60)
    assert open_raster(smooth).scale == "amplitude"
    assert {each.scale for each in open_rasters([VV, VH, smooth], ImageOptions())} == {"power"}


def test_a_grey_palette_is_looked_up_and_a_coloured_one_refused(tmp_path):
    grey, codes = (1 + 200 * np.sqrt(VV)).clip(1, 250).astype("uint8"), RNG.permutation(256).astype("uint8")
    path = write_raster(tmp_path / "a.tif", codes[grey])
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {code: (level,) * 3 for level, code in enumerate(codes)})
    np.testing.assert_array_equal(power_of(path), grey.astype(float) ** 2)
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {code: (level, 0, 255 - level) for level, code in enumerate(codes)})
    with pytest.raises(InputError, match="palette of colours"):
        open_raster(path)


OTHERS = {
    "angle": 38 + COLUMNS / 1000,
    "local angle": 38 + 20 * ndimage.gaussian_filter(RNG.normal(size=VV.shape), 1),
    "elevation": (120 + 300 * ndimage.gaussian_filter(RNG.normal(size=VV.shape), 5)).round(),
    "mask": 1.0 + (RNG.random(VV.shape) < 0.1),
    "zeros": np.zeros(VV.shape),
    "empty": np.full(VV.shape, np.nan),
}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("convert", [np.asarray, decibels])
def test_bands_without_names_that_are_no_backscatter_are_left_out(other, convert):
    radar = list(convert(np.stack([VV, VH])))
    for bands in ([*radar, OTHERS[other]], [OTHERS[other], *radar]):
        raster = open_raster(np.stack(bands).astype("float32"))
        np.testing.assert_array_equal(read_power(raster, WHOLE), power_of(np.stack(radar)))
        assert "Left out band" in raster.notes[1]


@pytest.mark.parametrize(
    ("other", "why"), [(0.1 + COLUMNS / 1e3, "no speckle"), (decibels(VH), "another scale")]
)
def test_smoothness_and_scale_each_suffice_to_leave_a_band_out(other, why):
    raster = open_raster(np.stack([VV, VH, other]).astype("float32"))
    assert raster.bands == (1, 2) and why in raster.notes[1]


def test_power_so_large_that_every_float_is_whole_is_still_power():
    assert open_raster(VV * np.float32(1e10)).scale == "power"


@pytest.mark.parametrize("seed", range(20))
def test_flat_squares_are_those_that_brute_force_finds(seed):
    rng = np.random.default_rng(seed)
    values = rng.random(rng.integers(2, 30, 2))
    top, left = rng.integers(-7, values.shape)
    values[max(top, 0) : top + 8, max(left, 0) : left + 8] = 0.5
    padded = np.pad(values, 6, "edge")
    flat = np.zeros(padded.shape, bool)
    for row, column in np.ndindex(padded.shape[0] - 7, padded.shape[1] - 7):
        square = np.s_[row : row + 8, column : column + 8]
        flat[square] |= np.ptp(padded[square]) == 0
    np.testing.assert_array_equal(flat_squares(values), flat[6:-6, 6:-6])


@pytest.mark.parametrize("fill", [1, 1e-10, 255, 3.4e38, -32768])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_untagged_fill_of_any_value_is_blank_in_every_window(fill, monkeypatch):
    filled = (COLUMNS < 30 - 0.4 * ROWS) | ((np.abs(ROWS - 50) < 10) & (np.abs(COLUMNS - 80) < 12))
    values = np.where(filled, np.float32(fill), VV)
    power, far = power_of(values), ndimage.distance_transform_cdt(~filled) > 4
    assert np.isnan(power[filled]).all()
    np.testing.assert_array_equal(power[far], VV[far])
    monkeypatch.setattr(rasters, "_HELD_IN_ALL", 0)
    raster = open_raster(values)
    for window in tiles(raster.shape, 23):
        np.testing.assert_array_equal(read_power(raster, window), power[place(window, WHOLE)])


def test_flat_squares_against_brute_force():
    values = np.kron(RNG.integers(2, size=(9, 9)), np.ones((5, 4)))
    padded, expected = np.pad(values, 6, mode="edge"), np.zeros((57, 48), bool)
    for row, column in np.ndindex(50, 41):
        square = np.s_[row : row + 8, column : column + 8]
        expected[square] |= np.ptp(padded[square]) == 0
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(flat_squares(values), expected[6:-6, 6:-6])


def test_dark_water_in_eight_bits_is_ground_and_a_border_is_not():
    lake = np.hypot(ROWS - 50, COLUMNS - 80) < 20
    picture = ((decibels(VV * np.where(lake, 0.01, 1)) + 18) * 12).clip(0, 255).astype("uint8")
    picture[:, :10] = 0
    assert not picture[lake].any()
    raster = open_raster(picture)
    power = read_power(raster, WHOLE)
    assert np.isnan(power[:, :14]).all() and (power[:, 16:] > 0).all()
    assert "dark ground" in raster.notes[1]


def test_the_flat_paper_of_a_drawing_is_no_fill():
    assert np.isfinite(power_of(np.where(COLUMNS % 20 == 3, 40, 250).astype("uint8"))).all()


def test_contrasting_fields_about_zero_decibels_are_not_taken_for_i():
    fields = np.kron(np.indices((6, 8)).sum(axis=0) % 2 * 8 - 4, np.ones((16, 16)))
    assert open_raster(fields + RNG.normal(0, 0.5, VV.shape)).scale == "db"


def test_the_squares_of_whole_amplitudes_are_power():
    power = np.rint(200 * np.sqrt(VV)) ** 2
    np.testing.assert_allclose(power_of(power), power, rtol=1e-6)


def test_oversampled_i_and_q_are_known_by_their_names(tmp_path):
    parts = ndimage.gaussian_filter(RNG.normal(0, 100, (2, *VV.shape)), (0, 1.5, 1.5)).astype("float32")
    path = write_raster(tmp_path / "a.tif", parts, descriptions=["i_VV", "q_VV"])
    np.testing.assert_allclose(power_of(path), (parts**2).sum(axis=0), rtol=1e-5)


def test_untagged_fill_does_not_set_the_gain_of_a_band():
    power = power_of(np.stack([VV, np.where(COLUMNS < 72, np.float32(1e-4), VH)]))
    assert np.median((power / VV)[:, 80:]) == pytest.approx(1, abs=0.05)
