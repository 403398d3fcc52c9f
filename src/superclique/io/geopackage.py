"""Several layers as one GeoPackage that opens in QGIS with its styles."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import geopandas
import pandas as pd
import shapely

from .layer_files import has_parts, write_layer
from .styles import Style, to_qml


@dataclass(frozen=True)
class StyledLayer:
    name: str
    description: str
    frame: geopandas.GeoDataFrame
    style: Style


def write_geopackage(path: Path, layers: Iterable[StyledLayer]) -> None:
    """Write layers one at a time, and their styles to the table from which QGIS takes its defaults."""
    styles = []
    for layer in layers:
        write_layer(
            layer.frame,
            path,
            layer=layer.name,
            geometry_type=None if len(layer.frame) else "LineString",
            promote_to_multi=has_parts(layer.frame),
            layer_options={"DESCRIPTION": layer.description},
        )
        styles.append(_style_row(layer))
    write_layer(pd.DataFrame(styles), path, layer="layer_styles")


def _style_row(layer: StyledLayer) -> dict[str, object]:
    dimensions = shapely.get_dimensions(layer.frame.geometry.array)
    kinds = [kind for dimension, kind in ((1, "Line"), (2, "Polygon")) if dimension in dimensions]
    return {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer.name,
        "f_geometry_column": "geom",
        "styleName": layer.name,
        "styleQML": to_qml(layer.style, kinds or ["Line"]),
        "styleSLD": "",
        "useAsDefault": True,
        "description": layer.description,
        "owner": "",
        "ui": "",
        "update_time": pd.Timestamp(0),  # QGIS sorts by it; a constant keeps the table repeatable
    }
