"""Files of control points, which correct an image's georeferencing without moving a pixel.

Control points are rows of (column, row, x, y), with pixel coordinates from the top-left corner.
"""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ..arrays import Floats
from .datasets import open_dataset
from .vrt import describe

_POINTS_HEADER = "mapX,mapY,sourceX,sourceY,enable,dX,dY,residual"
# GDAL does not define which georeferencing wins where a file has two, so the old one must go.
_OLD_GEOREFERENCING = ("SRS", "GeoTransform", "GCPList", "*[@domain='RPC']", "*[@domain='GEOLOCATION']")


def write_control_vrt(image: str, control: Floats, crs: str | None, path: Path, remote: bool) -> None:
    """A VRT that shows the image, named by its absolute path, with these control points alone."""
    root = describe(image, remote)
    for pattern in _OLD_GEOREFERENCING:
        for element in root.findall(pattern):
            root.remove(element)
    points = ElementTree.Element("GCPList", Projection=crs or "")
    for number, row in enumerate(control.tolist(), 1):
        values = dict(zip(("Pixel", "Line", "X", "Y"), map(repr, row), strict=True))
        ElementTree.SubElement(points, "GCP", values, Id=str(number))
    root.insert(0, points)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def write_control_points(image: str, control: Floats, crs: str | None, path: Path, remote: bool) -> None:
    """The .points file of QGIS's georeferencer.

    QGIS takes source values in the image's own coordinates if its file has a geotransform, and
    otherwise as column and minus row. It finds their pixels without the geotransform's terms of rotation,
    so those are left out here too, and two more columns keep the true pixels for other readers.
    """
    with open_dataset(image, remote) as dataset:
        matrix = np.diag([1.0, -1.0, 1.0]) if dataset.transform.is_identity else np.array(dataset.transform)
    matrix = matrix.reshape(3, 3)[:2]
    source = control[:, :2] * matrix.diagonal() + matrix[:, 2]
    rows = [[*row, 1, 0, 0, 0] for row in np.column_stack([control[:, 2:], source]).tolist()]
    header = _POINTS_HEADER
    if matrix[0, 1] or matrix[1, 0]:
        header += ",col,row"
        rows = [row + pixel for row, pixel in zip(rows, control[:, :2].tolist(), strict=True)]
    lines = [f"#CRS: {crs}"] if crs else []
    path.write_text(
        "\n".join([*lines, header, *(",".join(map(repr, row)) for row in rows), ""]), encoding="utf-8"
    )
