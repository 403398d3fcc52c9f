import pickle
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.rpc import RPC
from rasterio.transform import Affine
from sample_files import GRID, UTM, control_points, open_raster, speckle, through, write_raster

from superclique.errors import EmptyInputError, InputError, LimitError, NoOverlapError, UnreadableError
from superclique.io import values as stored
from superclique.io.rasters import read_power
from superclique.io.tiles import place, tiles

POWER = speckle()
WHOLE = (0, 96, 0, 128)


def power_of(path, **options):
    raster = open_raster(path, **options)
    return read_power(raster, (0, raster.shape[0], 0, raster.shape[1]))


@pytest.mark.parametrize(
    ("scale", "values", "factor"),
    [
        ("power", POWER, 1),
        ("amplitude", np.sqrt(POWER), 1),
        ("amplitude", np.round(1e4 * np.sqrt(POWER)).astype("uint16"), 1e8),
        ("db", 10 * np.log10(POWER), 1),
        ("db", 10 * np.log10(POWER) + 50, 1e5),
        ("complex", np.sqrt(POWER) * np.exp(1j * np.arange(128)), 1),
    ],
)
def test_each_scale_is_recognised_and_read_as_power(tmp_path, scale, values, factor):
    raster = open_raster(write_raster(tmp_path / "a.tif", values))
    assert raster.scale == scale
    assert f"as {scale}" in raster.notes[0]
    np.testing.assert_allclose(read_power(raster, WHOLE), factor * POWER, rtol=3e-3)


def test_a_given_scale_wins_if_the_pixels_can_have_it(tmp_path):
    path = write_raster(tmp_path / "a.tif", POWER)
    np.testing.assert_allclose(power_of(path, scale="Amplitude"), POWER**2, rtol=1e-6)
    with pytest.raises(InputError, match="float32"):
        open_raster(path, scale="complex")
    with pytest.raises(EmptyInputError, match="read as power"):
        open_raster(write_raster(tmp_path / "b.tif", POWER - 20), scale="power")


def test_packed_decibels_are_unpacked(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.round(1000 * np.log10(POWER)).astype("int16"))
    with rasterio.open(path, "r+") as file:
        file.scales = (0.01,)
    np.testing.assert_allclose(power_of(path), POWER, rtol=2e-3)


def test_bands_count_equally_and_can_be_chosen(tmp_path):
    weak = speckle(seed=1) / 20
    bands = np.stack([POWER, weak, np.full_like(POWER, 38)])
    path = write_raster(tmp_path / "a.tif", bands, descriptions=("VV", "VH", "angle"))
    np.testing.assert_allclose(power_of(path), (POWER + 20 * weak) / 2, rtol=0.03)
    np.testing.assert_array_equal(power_of(path, band="vh"), weak)
    np.testing.assert_array_equal(power_of(path, band=2), weak)
    with pytest.raises(InputError, match=r"no band 'HH'.*1 \(VV\), 2 \(VH\)"):
        open_raster(path, band="HH")


@pytest.mark.parametrize("in_db", [False, True])
@pytest.mark.parametrize(
    ("fill", "tag"), [(0, None), (0, 0), (np.nan, None), (-9999, None), (-99, -99), (7, 7)]
)
def test_a_border_and_its_ramp_are_blank_however_it_is_marked(tmp_path, in_db, fill, tag):
    values = 10 * np.log10(POWER) if in_db else POWER.copy()
    values[:, :20] = fill
    power = power_of(write_raster(tmp_path / "a.tif", values, nodata=tag))
    assert np.isnan(power[:, :24]).all()
    np.testing.assert_allclose(power[:, 24:], POWER[:, 24:], rtol=1e-5)


def test_windows_agree_with_the_whole_and_may_overhang(tmp_path):
    values = np.where(speckle(seed=2) > 0.06, POWER, 0)
    rows, columns = np.indices(values.shape)
    values[columns < 50 - 0.4 * rows] = 0
    raster = pickle.loads(pickle.dumps(open_raster(write_raster(tmp_path / "a.tif", values))))
    whole = read_power(raster, WHOLE)
    assert (whole[np.isfinite(whole)] > 0).all()
    for window in tiles(raster.shape, 23):
        np.testing.assert_array_equal(read_power(raster, window), whole[place(window, WHOLE)])
    np.testing.assert_array_equal(
        read_power(raster, (-2, 98, -2, 130)), np.pad(whole, 2, constant_values=np.nan)
    )
    assert np.isnan(read_power(raster, (200, 204, -9, -3))).sum() == 24


def test_a_wide_file_compressed_by_row_reads_the_same_and_is_never_stale(tmp_path):
    for seed in (0, 1):
        values = speckle((50, 4200), seed=seed)
        store = open_raster(write_raster(tmp_path / "a.tif", values, compress="deflate")).stored[0].store
        assert store.strip > 50
        found = replace(store, strip=7).read((1,), (17, 50, 4000, 4100))[0]
        np.testing.assert_array_equal(found, values[17:, 4000:4100])


@pytest.mark.parametrize("has_room", [True, False])
def test_a_stack_of_interleaved_bands_is_decoded_once(tmp_path, monkeypatch, has_room):
    stack, reads, read_values = speckle((6, 96, 128)), [], stored.read_values
    layout = {"interleave": "pixel", "compress": "deflate", "tiled": True, "blockxsize": 32, "blockysize": 32}
    monkeypatch.setattr(stored, "_LARGE_STACK", 0)
    monkeypatch.setattr(stored, "_STRIP_BYTES", 1)
    monkeypatch.setattr(stored, "read_values", lambda *given: reads.append(1) or read_values(*given))
    if not has_room:
        monkeypatch.setattr(stored, "TemporaryFile", (tmp_path / "absent" / "file").open)
    with rasterio.open(path := write_raster(tmp_path / "a.tif", stack, **layout)) as file:
        store = stored.file_store(file, str(path), False)
    for bands in ((2,), (6, 1), (2,)):
        found = store.read(bands, (20, 96, 7, 50))
        np.testing.assert_array_equal(found, stack[np.array(bands) - 1, 20:, 7:50])
    assert len(reads) == (3 if has_room else 9)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.img", {"driver": "ENVI"}),
        ("a.img", {"driver": "HFA"}),
        ("a.png", {"driver": "PNG", "worldfile": "YES"}),
    ],
)
def test_other_formats_with_their_side_files(tmp_path, name, options):
    values = np.round(1e4 * np.sqrt(POWER)).astype("uint16")
    raster = open_raster(write_raster(tmp_path / name, values, **options))
    np.testing.assert_allclose(read_power(raster, WHOLE), values.astype(float) ** 2, rtol=1e-6)
    np.testing.assert_allclose(raster.to_coordinates(np.ones(2)), through(GRID, [1, 1]), rtol=1e-12)


def test_rational_polynomials_place_an_image(tmp_path):
    one, east, south = np.eye(20)[:3] * [[1], [1], [-1]]
    ground = {
        "long_off": 3,
        "long_scale": 0.01,
        "lat_off": 50,
        "lat_scale": 0.005,
        "height_off": 0,
        "height_scale": 1,
    }
    image = {"samp_off": 63.5, "samp_scale": 64, "line_off": 47.5, "line_scale": 48}
    terms = {"samp_num_coeff": east, "samp_den_coeff": one, "line_num_coeff": south, "line_den_coeff": one}
    rpcs = RPC(**ground, **image, **{name: each.tolist() for name, each in terms.items()})
    raster = open_raster(write_raster(tmp_path / "a.tif", POWER, crs=None, transform=None, rpcs=rpcs))
    np.testing.assert_allclose(raster.to_coordinates(np.array([32.0, 24.0])), [2.995, 50.0025], atol=1e-6)


def test_a_small_valid_patch_is_found(tmp_path):
    values = np.zeros((900, 900), "float32")
    values[:40, :40] = POWER[:40, :40]
    assert np.isfinite(power_of(write_raster(tmp_path / "a.tif", values))).sum() == 36 * 36


@pytest.mark.parametrize("convention", ["Area", "Point"])
def test_pixel_coordinates_start_at_the_corner(tmp_path, convention):
    path = write_raster(tmp_path / "a.tif", POWER)
    with rasterio.open(path, "r+") as file:
        file.update_tags(AREA_OR_POINT=convention)
    with rasterio.open(path) as file:
        centre = file.xy(3, 7)
    np.testing.assert_allclose(open_raster(path).to_coordinates(np.array([7.5, 3.5])), centre, rtol=1e-12)


def test_an_identity_transform_is_no_georeferencing_even_with_a_crs(tmp_path):
    raster = open_raster(
        write_raster(tmp_path / "a.tif", POWER, crs="EPSG:4326", transform=Affine.identity())
    )
    assert (raster.crs, raster.georeferencing.kind) == (None, "none")


def test_control_points_are_followed_between_them_and_inverted(tmp_path):
    def to_ground(pixels):
        return through(GRID * Affine.rotation(100), pixels + 2 * np.sin(pixels[:, ::-1] / 50))

    gcps = control_points(POWER.shape, to_ground, side=9)
    raster = open_raster(write_raster(tmp_path / "a.tif", POWER, transform=None, gcps=gcps))
    pixels = np.random.default_rng(0).uniform(0, 96, (200, 2))
    np.testing.assert_allclose(raster.to_coordinates(pixels), to_ground(pixels), atol=0.3, rtol=0)
    np.testing.assert_allclose(raster.to_pixels(raster.to_coordinates(5 * pixels)), 5 * pixels, atol=1e-5)


def test_polygons_mask_their_inside(tmp_path):
    area = shapely.box(*through(GRID, [30, 20]), *through(GRID, [50, 10]))
    geopandas.GeoSeries([area], crs=UTM).to_crs(4326).to_file(tmp_path / "mask.geojson")
    expected = np.zeros(POWER.shape, bool)
    expected[10:20, 30:50] = True
    power = power_of(write_raster(tmp_path / "a.tif", POWER), mask=tmp_path / "mask.geojson")
    np.testing.assert_array_equal(np.isnan(power), expected)


def test_a_mask_that_cannot_be_laid_on_the_image_is_refused(tmp_path):
    path, ones = write_raster(tmp_path / "a.tif", POWER), np.ones((9, 9), "uint8")
    with pytest.raises(InputError, match="same size"):
        open_raster(path, mask=write_raster(tmp_path / "m.tif", ones, crs=None, transform=None))
    with pytest.raises(EmptyInputError, match="what to leave out"):
        open_raster(path, mask=path)
    with pytest.raises(NoOverlapError, match="mask"):
        open_raster(path, mask=write_raster(tmp_path / "m.tif", ones, crs="EPSG:32632"))


def test_bad_files_name_their_fault(tmp_path):
    with pytest.raises(UnreadableError, match="does not exist"):
        open_raster(tmp_path / "none.tif")
    (tmp_path / "text.tif").write_text("hello")
    with pytest.raises(UnreadableError, match="not an image"):
        open_raster(tmp_path / "text.tif")
    path = write_raster(tmp_path / "cut.tif", POWER)
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(UnreadableError, match=r"pixels of .* cannot be read"):
        power_of(path)
    with pytest.raises(EmptyInputError, match="value 5"):
        open_raster(write_raster(tmp_path / "flat.tif", np.full((9, 9), 5, "uint8")))
    huge = (
        '<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand dataType="Byte"/></VRTDataset>'
    )
    (tmp_path / "huge.vrt").write_text(huge)
    with pytest.raises(LimitError, match="900,000"):
        open_raster(tmp_path / "huge.vrt")


@pytest.mark.parametrize(
    ("name", "scale", "valid"),
    [
        ("s1_db_float32_nodata-99.tif", "db", 1),
        ("s1_linear_float32_nodata_nan.tif", "power", 1),
        ("slc_complex64_rotated.tif", "complex", 1),
        ("quadpol_db_float32_undeclared_nan.tif", "db", 0.57),
    ],
)
def test_real_rasters(real_data, name, scale, valid):
    path = real_data / "geotiff" / name
    assert open_raster(path).scale == scale
    assert np.isfinite(power_of(path)).mean() == pytest.approx(valid, abs=0.02)


def test_a_doubtful_scale_is_told_or_settled_by_the_name(tmp_path):
    rough = (POWER * np.random.default_rng(0).lognormal(0, 0.3, POWER.shape)).astype("float32")
    assert open_raster(write_raster(tmp_path / "S1_VV_amp.tif", rough)).scale == "amplitude"
    assert "may be amplitude" in open_raster(write_raster(tmp_path / "camp.tif", rough)).notes[0]


@pytest.mark.parametrize("options", [{"scale": 3}, {"mask": np.zeros((3, 3))}, {"path": 3}])
def test_options_of_the_wrong_type_are_named(tmp_path, options):
    with pytest.raises(InputError, match="must be"):
        open_raster(**{"path": write_raster(tmp_path / "a.tif", POWER)} | options)
