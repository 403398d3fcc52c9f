import os
import pickle
from datetime import date, datetime

import numpy as np
import pandas
import pytest
import rasterio
from rasterio.transform import Affine
from sample_files import GRID, hedges, lines_frame, speckle, write_raster

from superclique.errors import InputError
from superclique.io import rasters
from superclique.io.dates import given_times, time_in
from superclique.io.options import ImageOptions
from superclique.io.rasters import open_rasters, read_power
from superclique.maps.inputs import open_scenes

WHOLE = (0, 96, 0, 128)
DAYS = ["20240117", "20240105", "20240129"]
TIMES = [datetime(2024, 1, day) for day in (5, 17, 29)]
PAIRS = np.array([[speckle(seed=day), speckle(seed=day + 9) / 5] for day in range(3)])


def opened(*sources, **options):
    return open_rasters(sources, ImageOptions(**options))


def assert_same(found, expected):
    assert [each.time for each in found] == [each.time for each in expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(read_power(ours, WHOLE), read_power(theirs, WHOLE))


@pytest.fixture
def files(tmp_path):
    return [write_raster(tmp_path / f"S1_{day}.tif", pair) for day, pair in zip(DAYS, PAIRS, strict=True)]


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("S1A_IW_GRDH_1SDV_20240105T061502_20240105T061527_051900.zip", (2024, 1, 5, 6, 15, 2)),
        ("OPERA_L2_RTC-S1_T069-147170-IW3_20210205T163901Z_20220101T140222Z", (2021, 2, 5, 16, 39, 1)),
        ("2024-01-05 06:15:02", (2024, 1, 5, 6, 15, 2)),
        ("Sigma0_VV_mst_05Jan2024", (2024, 1, 5)),
        ("median_2024-01-01_2024-01-31.tif", (2024, 1, 1)),
        ("mean_2024_03.tif", (2024, 3, 1)),
        ("05-01-2024_10.tif", None),
        ("tile_20240230_4201906011.tif", None),
    ],
)
def test_names_give_only_dates_that_read_one_way(name, time):
    assert time_in(name) == (time and datetime(*time))


def test_dates_are_given_in_any_usual_type():
    given = ["2024-01-05", date(2024, 1, 5), np.datetime64("2024-01-05"), "2024-01-05T01:00+01:00"]
    assert given_times(given) + given_times(pandas.to_datetime(["20240105"])) == [TIMES[0]] * 5
    for bad in ("05/01/2024", 2024, None):
        with pytest.raises(InputError, match="year first"):
            given_times([bad])


def test_a_list_bands_and_a_file_for_each_polarisation_are_the_same(tmp_path, files):
    listed = opened(*files)
    assert [each.time for each in listed] == TIMES
    names = [f"{day}_{kind}" for day in DAYS for kind in ("VV", "VH")]
    bands = PAIRS.reshape(6, 96, 128)
    stack = write_raster(tmp_path / "stack.tif", bands, descriptions=names)
    assert_same(opened(stack), listed)
    assert_same(opened(stack, band="vh"), opened(*files, band=2))
    assert_same(opened(*map(write_raster, (tmp_path / f"{name}.tif" for name in names), bands)), listed)
    undated = write_raster(tmp_path / "undated.tif", bands, descriptions=["VV", "VH"] * 3)
    assert_same(opened(undated, dates=DAYS), listed)
    assert_same(opened(undated, dates=np.repeat(DAYS, 2)), listed)
    with pytest.raises(InputError, match="2 dates for 3 images"):
        opened(*files, dates=DAYS[:2])


def test_a_tag_of_acquisition_beats_the_name_but_that_of_writing_does_not(files):
    for path, tags in zip(
        files, [{"datetime": "2025-06-01"}, {"TIFFTAG_DATETIME": "2026:01:01"}], strict=False
    ):
        with rasterio.open(path, "r+") as file:
            file.update_tags(**tags)
    assert [each.time for each in opened(*files)] == [TIMES[0], TIMES[2], datetime(2025, 6, 1)]


def test_one_undated_image_leaves_the_order_as_given(tmp_path, files):
    paths = [*files, write_raster(tmp_path / "last.tif", PAIRS[0])]
    found = opened(*paths)
    assert [(each.path, each.time) for each in found] == [(str(path), None) for path in paths]


def test_a_blank_date_is_left_out_and_a_partial_band_blanks_no_other(tmp_path):
    bands = np.stack([PAIRS[0, 0], PAIRS[0, 1], np.full((96, 128), np.nan, "float32")])
    bands[1, :, 64:] = np.nan
    names = ["20240105_VV", "20240105_VH", "20240117_VV"]
    (raster,) = opened(write_raster(tmp_path / "a.tif", bands, descriptions=names))
    np.testing.assert_array_equal(read_power(raster, WHOLE)[:, 60:], bands[0, :, 60:])
    assert "2024-01-17 has no valid pixels" in raster.notes[-1]


def test_held_pixels_are_those_of_the_file_and_outlive_it(files, monkeypatch):
    held = opened(*files)
    assert_same([pickle.loads(pickle.dumps(each)) for each in held], held)
    assert len(pickle.dumps(held[0])) < 5000
    monkeypatch.setattr(rasters, "_HELD_IN_ALL", 0)
    assert_same(opened(*files), held)
    before = read_power(held[0], WHOLE)
    for path in files:
        path.unlink()
    np.testing.assert_array_equal(read_power(held[0], WHOLE), before)


def test_a_file_that_is_still_needed_may_not_change(files, monkeypatch):
    monkeypatch.setattr(rasters, "_HELD_IN_ALL", 0)
    first, second, _ = opened(*files)
    os.utime(files[0].replace(files[1]), (0, 0))
    for raster in (first, second):
        with pytest.raises(InputError, match="changed or gone"):
            read_power(raster, WHOLE)


def test_dates_on_one_grid_share_the_traced_map(tmp_path, files):
    moved = write_raster(
        tmp_path / "20240301.tif", PAIRS[0], transform=Affine(10, 0, GRID.c + 5, 0, -10, GRID.f)
    )
    far = write_raster(tmp_path / "20240401.tif", PAIRS[0], crs="EPSG:32633")
    first, second, _, other = open_scenes([*files, moved, far], lines_frame(hedges()))
    assert first.notes == other.notes and "Left out 20240401.tif" in first.notes[1]
    assert first.map_lines is second.map_lines is not other.map_lines
    assert first.frame is second.frame and first.map_layer is other.map_layer


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["03-02-2024", "25-01-2024"], [datetime(2024, 1, 25), datetime(2024, 2, 3)]),
        (["01.25.2025", "02.03.2024"], [datetime(2024, 2, 3), datetime(2025, 1, 25)]),
        (["01-02-2024", "01-03-2024"], [None, None]),  # in this order however they are read
    ],
)
def test_names_with_the_year_last_are_read_together(tmp_path, names, times):
    paths = [write_raster(tmp_path / f"{name}.tif", speckle()) for name in names]
    found = opened(*paths)
    assert [each.time for each in found] == times
    assert any("the order of the list counts" in note for note in found[0].notes) == (None in times)


def test_names_whose_order_depends_on_how_they_are_read_are_refused(tmp_path):
    paths = [write_raster(tmp_path / f"{name}.tif", speckle()) for name in ("01-03-2024", "02-01-2024")]
    with pytest.raises(InputError, match="the day or the month first"):
        opened(*paths)


def test_dates_on_nearly_the_same_ground_share_one_tracing(tmp_path):
    grids = [GRID, GRID * Affine.translation(3.5, -2), GRID * Affine.scale(0.5)]
    paths = [
        write_raster(tmp_path / f"{day}.tif", speckle(), transform=grid)
        for day, grid in zip(sorted(DAYS), grids, strict=True)
    ]
    reference = lines_frame(hedges())
    first, shifted, finer = scenes = open_scenes(paths, reference)
    assert shifted.map_lines.owner_span is first.map_lines.owner_span is not finer.map_lines.owner_span
    for path, scene in zip(paths, scenes, strict=True):
        [alone] = open_scenes(path, reference)
        np.testing.assert_allclose(scene.map_lines.segments, alone.map_lines.segments, atol=1e-6)
