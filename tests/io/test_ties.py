import numpy as np
import pytest
from sample_files import GRID, UTM, through

from superclique.errors import InputError
from superclique.io.crs import parse_crs, reproject
from superclique.io.georeferencing import Georeferencing
from superclique.io.ties import read_ties

PIXELS, GROUND = [[10.5, 20], [30, 40]], [[500100.5, 6199800], [500300, 6199600]]
PLACED = Georeferencing(parse_crs(UTM), np.reshape(GRID[:6], (2, 3)))


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "ties.csv").write_text(text, encoding, newline="")
    return read_ties(tmp_path / "ties.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "name,col,row,easting,northing\né,10.5,20,500100.5,6199800\nb,30,40,500300,6199600\nTotal,4,6,1,1",
        "Relevés\r\n\r\nMap X;Map Y;Column;Row\r\n500100,5;6199800;10,5;20\r\n;;;\r\n500300;6199600;30;40",
        'COL\tROW\tX (m)\tY (m)\n10.5\t20\t"500,100.5"\t6 199 800\n# checked\n30\t40\t5.003e5\t6,199,600\n\n',
        "  pixel line   map_x    map_y\n  10.5  20  500100.5  6199800\n  30    40  500300    6199600",
        "10.5\t-20\t500100.5\t6199800\r\n30\t-40\t500300\t6199600\r\n",  # ArcGIS
        "mapX,mapY,pixelX,pixelY,enable\n500100.5,6199800,10.5,-20,1\n0,0,1,-1,0\n500300,6199600,30,-40,1",
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding):
    ties = read(tmp_path, text, encoding)
    assert ties.on_image(Georeferencing(), (96, 128)).tolist() == PIXELS
    assert ties.on_image(PLACED, (96, 128)).tolist() == PIXELS
    assert ties.on_map(PLACED.crs).tolist() == GROUND


def test_qgis_points_of_a_georeferenced_image_in_another_crs(tmp_path):
    degrees = reproject(np.array(GROUND), PLACED.crs, parse_crs("EPSG:4326"))
    rows = [",".join(map(str, row)) + ",1,0,0,0" for row in np.hstack([degrees, through(GRID, PIXELS)])]
    header = [f"#CRS: {parse_crs('EPSG:4326')}", "mapX,mapY,sourceX,sourceY,enable,dX,dY,residual"]
    ties = read(tmp_path, "\n".join(header + rows))
    np.testing.assert_allclose(ties.on_image(PLACED, (96, 128)), PIXELS)
    np.testing.assert_allclose(ties.on_map(PLACED.crs), GROUND)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n5,6,7,8", "no header"),
        ("col,row,x,y\n1,2,3,4\n5,six,7,8", "row in line 3 .* 'six'"),
        ("col,row,x,y\n1,2,3,4\n#DIV/0!,6,7,8", "col in line 3"),
        ("col,row,x,y\n1,2,3,4\n5,6,7", "y in line 3"),
        ("col,row,x,y\n1,2,3,4\n5,6,7,5,8", "Line 3 .* more values"),
        ("col;row;x;y\n1;2;3;4\n5;6;7,125;8", "decimals or thousands"),
        ("col,row,x,y\n1,2,3,4\n1,2,3,4", "two different"),
    ],
)
def test_a_bad_table_names_the_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
