"""Products as they are downloaded, and images that a program already holds."""

import shutil
from datetime import datetime

import numpy as np
import pandas
import pytest
import rasterio.shutil
from rasterio.transform import Affine
from sample_files import GRID, UTM, control_points, open_raster, speckle, through, write_raster

from superclique import extract_lines, match, simulate_radar, write_results
from superclique.errors import InputError, UnreadableError
from superclique.io import values
from superclique.io.options import ImageOptions
from superclique.io.products import scenes_in
from superclique.io.rasters import open_rasters, read_power
from superclique.io.vrt import dataset_of

WHOLE = (0, 96, 0, 128)
PAIR = np.stack([speckle(), speckle(seed=1) / 5])
TIME = datetime(2024, 1, 5, 6, 15)
HYP3 = "S1A_IW_20240105T061500_DVP_RTC10_G_gpuned_AB12"
CORNERS = np.array([[0.0, 0], [128, 96]])


def assert_reads(raster, bands=PAIR, hidden=np.s_[:0], grid=GRID):
    expected = read_power(open_raster(bands), WHOLE)
    expected[hidden] = np.nan
    np.testing.assert_array_equal(read_power(raster, WHOLE), expected)
    np.testing.assert_allclose(raster.to_coordinates(CORNERS), through(grid, CORNERS), rtol=0, atol=1e-3)
    assert rasterio.CRS.from_wkt(raster.crs) == UTM


def zipped(folder):
    return shutil.make_archive(folder.with_suffix(""), "zip", folder.parent, folder.name)


def hyp3(parent):
    (folder := parent / HYP3).mkdir()
    flags = np.ones((96, 128), "uint8")
    flags[40:60, 40:70] = 5
    files = {"VV": PAIR[0], "VH": PAIR[1], "ls_map": flags, "inc_map": PAIR[0], "area": PAIR[0], "dem": flags}
    for name, band in files.items():
        write_raster(folder / f"{HYP3}_{name}.tif", band)
    write_raster(folder / f"{HYP3}.png", flags, driver="PNG")
    return folder


def safe(parent, kind="iw-grd"):
    folder = parent / "S1A_IW_GRDH_1SDV_20240105T061500_20240105T061525_051900_064500_AB12.SAFE"
    (folder / "measurement").mkdir(parents=True)
    (folder / "manifest.safe").write_text("<xfdu/>")
    gcps = control_points((96, 128), lambda pixels: through(GRID, pixels))
    for name, band in zip(("vv", "vh"), PAIR, strict=True):
        path = folder / f"measurement/s1a-{kind}-{name}-20240105t061500-20240105t061525-051900.tiff"
        write_raster(path, band, transform=None, gcps=gcps)
    return folder


def test_hyp3_as_a_folder_a_zip_and_a_file_with_its_mask(tmp_path):
    folder, layover = hyp3(tmp_path), np.s_[40:60, 40:70]
    for source in (folder, zipped(folder)):
        assert_reads(raster := open_raster(source), hidden=layover)
        assert raster.time == TIME
    assert_reads(open_raster(folder, band="vh"), PAIR[1], layover)
    assert_reads(open_raster(folder / f"{HYP3}_VV.tif", mask=folder / f"{HYP3}_ls_map.tif"), PAIR[0], layover)


def test_sentinel_1_as_a_folder_and_a_zip(tmp_path, monkeypatch):
    folder = safe(tmp_path)
    assert_reads(open_raster(folder))
    monkeypatch.setattr(values, "_WIDE", 16)  # so it is read as a whole scene is, through one handle
    assert_reads(raster := open_raster(zipped(folder)))
    assert raster.time == TIME
    with (
        dataset_of(raster.stored, raster.shape, raster.georeferencing) as (name, _),
        rasterio.open(name) as vrt,
    ):
        np.testing.assert_array_equal(vrt.read(), PAIR)
    with pytest.raises(InputError, match="bursts"):
        open_raster(safe(tmp_path / "slc", "iw1-slc"))


def test_snap(tmp_path):
    (folder := tmp_path / "S1_TC.data").mkdir()
    for name, band in (("Sigma0_VV", PAIR[0]), ("Sigma0_VH", PAIR[1]), ("localIncidenceAngle", PAIR[0])):
        write_raster(folder / f"{name}.img", band, driver="ENVI")
    (tmp_path / "S1_TC.dim").write_text("<Dimap_Document/>")
    assert_reads(open_raster(tmp_path / "S1_TC.dim"))


@pytest.mark.parametrize("suffix", ["nc", "h5"])
def test_variables_are_bands_and_a_vrt_may_show_one(tmp_path, suffix):
    with rasterio.open(write_raster(tmp_path / "a.tif", np.stack([*PAIR, PAIR[0]])), "r+") as file:
        for band, name in enumerate(("VV", "VH", "number_of_looks"), 1):
            file.update_tags(band, NETCDF_VARNAME=name)
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.nc", driver="netCDF", FORMAT="NC4")
    path = (tmp_path / "a.nc").rename(tmp_path / f"cube.{suffix}")
    assert_reads(open_raster(path))
    assert_reads(open_raster(path, band="VH"), PAIR[1])
    with rasterio.open(f'NETCDF:"{path}"') as file:
        variable = file.tags(ns="SUBDATASETS")["SUBDATASET_2_NAME"]
    rasterio.shutil.copy(variable, tmp_path / "vh.vrt", driver="VRT")
    assert_reads(open_raster(tmp_path / "vh.vrt"), PAIR[1])


def test_a_folder_is_a_series_only_if_its_names_say_so(tmp_path):
    (folder := tmp_path / "scenes").mkdir()
    write_raster(folder / "a.tif", PAIR)
    assert_reads(open_raster(zipped(folder)))
    write_raster(folder / "b.tif", PAIR)
    with pytest.raises(InputError, match="batch"):
        open_raster(folder)
    for name, day in (("a", 17), ("b", 5)):
        (folder / f"{name}.tif").rename(folder / f"{name}_2024-01-{day:02}.tif")
    assert [each.time.day for each in open_rasters([folder], ImageOptions())] == [5, 17]
    (tmp_path / "scenes.zip").write_bytes((tmp_path / "scenes.zip").read_bytes()[:9000])
    with pytest.raises(UnreadableError, match="downloaded whole"):
        open_raster(tmp_path / "scenes.zip")


def test_the_scenes_of_a_batch_are_images_and_products(tmp_path):
    product, sentinel = hyp3(tmp_path), safe(tmp_path)
    zipped(sentinel)
    for name in ("field.tif", "field.png", "field_mask.tif", "scan.png", "study_area.tif", "x_browse.png"):
        (tmp_path / name).touch()
    assert {each.name for each in scenes_in(tmp_path)} == {
        *(product.name, sentinel.name, "field.tif", "scan.png", "study_area.tif")
    }
    assert [each.name[-6:] for each in scenes_in(product)] == ["VH.tif", "VV.tif"]


def test_arrays_and_open_datasets(tmp_path):
    assert_reads(open_raster(PAIR, transform=GRID, crs=UTM))
    assert_reads(open_raster((PAIR, GRID), crs=UTM))
    masked = np.ma.masked_array(PAIR[0], np.arange(96 * 128) == 0)
    assert_reads(open_raster((masked, GRID), crs=UTM), PAIR[0], np.s_[0, 0])
    with rasterio.MemoryFile() as memory:
        for path in (write_raster(tmp_path / "a.tif", PAIR), write_raster(memory.name, PAIR)):
            with rasterio.open(path) as dataset:
                raster = open_raster(dataset)
            assert_reads(raster)
    with pytest.raises(InputError, match="bands first"):
        open_raster(np.moveaxis(PAIR, 0, -1))
    with pytest.raises(InputError, match="Affine"):
        open_raster(PAIR, transform=GRID.to_gdal())


@pytest.mark.parametrize("grid", [GRID, Affine(8, 6, 500_000, 6, -8, 6_200_000), None])
def test_rioxarray_arrays_stay_placed_when_they_are_cut(tmp_path, grid):
    rioxarray = pytest.importorskip("rioxarray")
    bands = np.pad(np.stack([*PAIR, PAIR[0]]), ((0, 0), (3, 0), (5, 0)))
    pixels = np.array([[0, 0], [1, 0], [0, 1]]) - [5, 3]
    corner, right, down = through(grid or GRID, pixels)
    wider = Affine(*np.column_stack([right - corner, down - corner, corner]).ravel())
    gcps = None if grid else control_points((99, 133), lambda xy: through(wider, xy))
    names = ("VV", "VH", "angle")
    path = write_raster(tmp_path / "a.tif", bands, descriptions=names, transform=grid and wider, gcps=gcps)
    with rioxarray.open_rasterio(path) as array:
        if grid is None and "x" not in array.coords:
            np.testing.assert_allclose(
                open_raster(array).to_coordinates(np.array([5.0, 3])), (GRID.c, GRID.f)
            )
            with pytest.raises(InputError, match="was cut"):
                open_raster(array[:, 3:, 5:])
        else:
            assert_reads(open_raster(array[:, 3:, 5:]), grid=grid or GRID)


def test_a_cube_with_a_time_axis_as_odc_stac_gives_it():
    xarray = pytest.importorskip("xarray")
    x, y = GRID.c + 10 * np.arange(0.5, 128), GRID.f - 10 * np.arange(0.5, 96)
    reference = xarray.DataArray(32631, attrs={"spatial_ref": rasterio.CRS.from_string(UTM).to_wkt()})
    times = pandas.to_datetime(["2024-01-17", "2024-01-05", "2024-01-29"])
    dates = np.stack([PAIR[::-1], PAIR, np.full_like(PAIR, -32768)], axis=1)
    variables = {
        name: (("time", "y", "x"), each, {"nodata": -32768})
        for name, each in zip(("vv", "vh"), dates, strict=True)
    }
    cube = xarray.Dataset(variables, {"time": times, "x": x, "y": y, "spatial_ref": reference})
    for source in (cube, cube.to_array("band").transpose("x", "time", "band", "y")):
        first, second = open_rasters([source], ImageOptions())
        assert (first.time.day, second.time.day) == (5, 17)
        assert_reads(first)
    assert_reads(open_raster(cube["vh"].isel(time=1)), PAIR[1])
    assert "date" in extract_lines(cube)


def test_an_array_matches_as_its_file_does_and_can_be_written(tmp_path):
    scene = simulate_radar(150, seed=1)
    scene.image.write(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        result = match(file.read(), scene.map_frame(), transform=file.transform, data_crs=file.crs)
    from_file = match(tmp_path / "a.tif", scene.map_frame())
    write_results(from_file, tmp_path / "file", resample=True)
    write_results(result, tmp_path / "array", resample=True)
    assert result.features["status"].equals(from_file.features["status"])
    with (
        rasterio.open(tmp_path / "file/corrected.tif") as one,
        rasterio.open(tmp_path / "array/corrected.tif") as other,
    ):
        np.testing.assert_array_equal(one.read(), other.read())
