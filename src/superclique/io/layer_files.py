"""One layer written to a vector file, in the format that its name implies."""

import sqlite3
import warnings
from pathlib import Path
from typing import Any

import geopandas
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.raw import detect_write_driver

from ..errors import OutputError
from .attributes import GEOPACKAGE_COLUMNS, storable_layer
from .crs import parse_crs, prj_text, reprojected
from .offline import configured
from .paths import for_pyogrio
from .quiet import ignoring
from .seal import KEY, seal
from .spreadsheet import write_csv
from .text import with_printable
from .vector_files import FileLayer
from .vector_sources import PARQUET

_GEOPACKAGE_VERSION = "1.2"  # GDAL before 3.7, which many a QGIS has, warns of newer ones
_HARMLESS = "'crs' was not provided|Measured"  # pixel coordinates have no CRS
_SETTINGS = {"OGR_SQLITE_SYNCHRONOUS": "OFF"}  # staging flushes the whole file once, not after each layer
_DAY = "date32[pyarrow]"  # pandas has no type of its own for a date without a time
_RESERVED = {"GPKG": GEOPACKAGE_COLUMNS, "CSV": ("wkt",)}  # fields that would be read as ids or shapes
# Suffixes that several drivers claim, or none.
_PREFERRED = {".kml": "KML", ".json": "GeoJSON"} | dict.fromkeys(PARQUET, "Parquet")


def driver_for(path: Path) -> str:
    """GDAL's name for the format of a vector file."""
    try:
        return _PREFERRED.get(path.suffix.lower()) or detect_write_driver(path.name)
    except ValueError as error:
        raise OutputError(
            f"{path.name} names no vector format: end it in .gpkg, .geojson, .shp, .fgb or the like"
        ) from error


def write_layer(frame: pd.DataFrame, path: Path, **options: Any) -> None:
    """Write a frame without its index. GeoJSON is in degrees, as its standard asks, if the CRS is known."""
    driver = driver_for(path)
    if driver == "CSV":
        if frame.crs:  # where GDAL looks for it
            path.with_suffix(".prj").write_text(prj_text(frame.crs), "utf-8")
        return write_csv(frame.to_wkt(rounding_precision=-1), path)
    if driver == "Parquet":  # which the GDAL in pyogrio's wheels lacks
        return frame.to_parquet(path, index=False)
    frame = with_printable(frame)
    if driver == "GPKG":
        options |= {"dataset_options": {"VERSION": _GEOPACKAGE_VERSION}, "layer_metadata": {KEY: "open"}}
        frame = _in_utc(frame)
    else:
        frame = frame.rename(columns={"OGC_FID": "ogc_fid"})  # or GDAL takes it for Arrow's own row numbers
    if driver == "GeoJSON" and frame.crs:
        options["layer_options"] = {"RFC7946": "YES"}
    if driver in ("GeoJSON", "KML") and parse_crs(frame.crs):
        frame = frame.set_geometry(reprojected(frame.geometry, "EPSG:4326"))
    if hasattr(frame, "has_z") and shapely.has_m(frame.geometry.array).any():
        options |= _for_measures(frame, driver, path)
    try:
        with ignoring(_HARMLESS), configured("pyogrio", _SETTINGS, remote=False):
            with for_pyogrio(path) as name:
                pyogrio.write_dataframe(frame, name, driver=driver, use_arrow=True, **options)
            if driver == "GPKG":
                seal(path)
            elif len(frame):
                _check_complete(frame, path)
    except (DataSourceError, DataLayerError, sqlite3.Error, UnicodeError) as error:
        raise OutputError(f"cannot write {path.name}: {error}") from error


def write_features(features: geopandas.GeoDataFrame, path: Path, source: FileLayer, **options: Any) -> None:
    """Write a user's layer again, with days where its `source` has them. A GeoPackage keeps its ids."""
    driver = driver_for(path)
    days = [name for name, kind in source.fields.items() if kind == "datetime64[D]"]
    features = features.assign(**{name: pd.to_datetime(features[name]).astype(_DAY) for name in days})
    table = storable_layer(features, _RESERVED.get(driver, ()))
    if driver == "GPKG":
        table.insert(0, "fid", features.index)
    if driver in ("GPKG", "GML"):
        options["promote_to_multi"] = has_parts(table)
    write_layer(table, path, **options)


def has_parts(frame: geopandas.GeoDataFrame) -> bool:
    """Whether any geometry is of a type that holds several."""
    return bool((shapely.get_type_id(frame.geometry.array) >= shapely.GeometryType.MULTIPOINT).any())


def _for_measures(frame: pd.DataFrame, driver: str, path: Path) -> dict[str, Any]:
    """The options with which pyogrio writes M values."""
    if driver not in ("GPKG", "ESRI Shapefile", "FlatGeobuf", "OpenFileGDB", "SQLite"):
        raise OutputError(f"{path.name} cannot hold the layer's M values: write a .gpkg, .shp or .fgb")
    kinds = sorted(frame.geom_type.dropna().unique(), key=len)
    if not all(kinds[-1].endswith(kind) for kind in kinds):
        return {"geometry_type": "Unknown"}
    kind = f"Measured {'3D ' * bool(frame.has_z.any())}{kinds[-1]}"
    named = {"Measured Point": "PointM"}.get(kind, kind)
    return {"geometry_type": named, "promote_to_multi": len(kinds) > 1}


def _in_utc(frame: pd.DataFrame) -> pd.DataFrame:
    """The same instants in UTC, the only time zone that a GeoPackage may hold."""
    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            frame[name] = column.dt.tz_convert("UTC")
    return frame


def _check_complete(frame: pd.DataFrame, path: Path) -> None:
    """Read a file back. But for a GeoPackage, GDAL does not report lost features, nor a lost CRS."""
    with for_pyogrio(path) as name:
        written = pyogrio.read_dataframe(name, layer=0)
    if (written.count_coordinates() > 0).sum() < (frame.count_coordinates() > 0).sum():
        raise OutputError(f"cannot write {path.name}: features were lost. Is the disk full?")
    if parse_crs(frame.crs) and not written.crs:
        warnings.warn(
            f"{path.name} cannot hold a CRS. Its coordinates are in {frame.crs.name}.", stacklevel=2
        )
