"""A layer that is written reads back onto the same ground, and leaves its neighbours on theirs."""

import geopandas
import pytest
import shapely

from superclique.errors import OutputError
from superclique.io.layer_files import write_features, write_layer
from superclique.io.options import Selection
from superclique.io.staging import whole_file
from superclique.io.vector_files import find_layer
from superclique.io.vectors import read_layer

LINE = shapely.LineString([(4e6, 3e6), (4e6 + 90, 3e6)])


def write(path, crs):
    with whole_file(path, overwrite=True) as staged:
        write_layer(geopandas.GeoDataFrame(geometry=[LINE], crs=crs), staged)


@pytest.mark.parametrize("names", [("a.shp", "a.csv"), ("a.csv", "a.shp")])
def test_a_prj_that_another_file_needs_is_shared_and_never_changed(tmp_path, names):
    first, second = (tmp_path / name for name in names)
    write(first, 3035)
    with pytest.raises(OutputError, match="another CRS"):
        write(second, 32631)
    for crs in (3035, None):
        write(second, crs)
        for path in (first, second):
            assert read_layer(path).frame.to_crs(3035).geometry.iloc[0].equals_exact(LINE, 1e-3)


def test_the_crs_of_a_replaced_csv_goes_with_it(tmp_path):
    for crs in (3035, 32631, None):
        write(tmp_path / "a.csv", crs)
        assert read_layer(tmp_path / "a.csv").frame.crs == crs


def test_an_old_shape_in_a_field_named_wkt_does_not_come_back(tmp_path):
    write(tmp_path / "a.gpkg", 3035)
    layer = geopandas.GeoDataFrame({"WKT": ["LINESTRING (0 0, 1 1)"]}, geometry=[LINE], crs=3035)
    write_features(layer, tmp_path / "b.csv", find_layer(tmp_path / "a.gpkg", Selection()))
    assert read_layer(tmp_path / "b.csv").geometry.tolist() == [LINE]


def test_a_format_without_a_crs_says_so(tmp_path):
    with pytest.warns(UserWarning, match="cannot hold a CRS.*LAEA Europe"):
        write(tmp_path / "a.dxf", 3035)
