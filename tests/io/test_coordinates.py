import geopandas
import numpy as np
import pytest
import shapely
from rasterio.transform import Affine
from sample_files import UTM, open_raster, speckle, write_raster

from superclique.io.control_points import write_control_points
from superclique.io.crs import parse_crs, reproject
from superclique.io.frame import ground_steps, vector_chart
from superclique.io.georeferencing import Georeferencing
from superclique.io.rasters import read_power
from superclique.io.ties import read_ties

SHIFT = "+ellps=airy +towgs84=446.448,-125.157,542.06,0.15,0.247,0.842,-20.489"


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:2053", (29.1, -25.8)),  # axes west and south
        ("EPSG:2065", (15.5, 49.8)),  # south and west
        ("EPSG:3413", (60, 72)),  # polar, where the grid's north is far from north
        ("EPSG:4807", (2.5, 48)),  # in grads, from Paris
        (f"+proj=longlat {SHIFT}", (-1.2, 52.6)),
        (f"+proj=tmerc +lon_0=-2 +units=ft {SHIFT}", (-1.2, 52.6)),
    ],
)
def test_the_work_plane_is_in_metres_east_and_north_for_every_input(crs, place):
    crs, degrees = parse_crs(crs), parse_crs(4326)
    step = np.array([50 / np.cos(np.radians(place[1])), 20]) / 111_200
    ends = np.array([place, place + step])
    chart = vector_chart(own := reproject(ends, degrees, crs), crs)
    np.testing.assert_allclose(np.diff(chart.to_work(own), axis=0), [[50, 20]], atol=0.4)
    np.testing.assert_allclose(
        vector_chart(ends, degrees, chart.grid).to_work(ends), chart.to_work(own), atol=0.01
    )
    pixels = Georeferencing(crs, np.column_stack([np.diag(own[1] - own[0]), own[0]]))
    np.testing.assert_allclose(ground_steps(pixels, np.zeros(2)) @ [1, 1], [50, 20], atol=0.4)


@pytest.mark.parametrize("reach", [1, 179])
def test_a_wide_mask_in_degrees_follows_its_parallel(tmp_path, reach):
    raster = open_raster(
        write_raster(tmp_path / "a.tif", speckle(), transform=Affine(10, 0, 6e5, 0, -10, 6.2e6))
    )
    centres = np.stack(np.meshgrid(np.arange(128), np.arange(96)), axis=-1) + 0.5
    longitude, latitude = np.moveaxis(reproject(raster.to_coordinates(centres), UTM, "EPSG:4326"), -1, 0)
    area = shapely.box(longitude.mean() - reach, latitude.mean(), min(longitude.mean() + reach, 180), 90)
    geopandas.GeoSeries([area], crs=4326).to_file(tmp_path / "mask.gpkg")
    hidden = np.isnan(read_power(open_raster(raster.path, mask=tmp_path / "mask.gpkg"), (0, 96, 0, 128)))
    np.testing.assert_array_equal(hidden, latitude > latitude.mean())


def test_control_points_of_a_rotated_image_suit_qgis_and_read_back(tmp_path):
    """QGIS 3.22 was seen to find pixels from the origin and the diagonal of the geotransform alone."""
    grid, pixels = Affine(8, 6, 5e5, 6, -8, 62e5), np.array([[0.0, 0], [128, 0], [30, 96]])
    raster = open_raster(write_raster(tmp_path / "a.tif", speckle(), transform=grid))
    control = np.column_stack([pixels, raster.to_coordinates(pixels)])
    write_control_points(raster.path, control, raster.crs, path := tmp_path / "a.points", False)
    source = np.loadtxt(path, delimiter=",", skiprows=2, usecols=(2, 3))
    np.testing.assert_array_equal((source - [grid.c, grid.f]) / [grid.a, grid.e], pixels)
    np.testing.assert_array_equal(read_ties(path).on_image(raster.georeferencing, raster.shape), pixels)


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize("zone", [32631, 32618])
def test_a_raster_mask_of_the_whole_world(tmp_path, west, zone):
    """The image straddles the middle meridian of its zone, and every other degree is masked."""
    stripes = np.tile(np.uint8([1, 0]), (180, 180))
    mask = write_raster(
        tmp_path / "mask.tif", stripes, crs="EPSG:4326", transform=Affine(1, 0, west, 0, -1, 90)
    )
    raster = open_raster((speckle(), Affine(10, 0, 499_500, 0, -10, 62e5)), crs=zone, mask=mask)
    hidden = np.isnan(read_power(raster, (0, 96, 0, 128)))
    assert hidden[:, :50].all() and not hidden[:, 50:].any()
