"""Users' attributes, made fit for a vector file."""

import json
from collections.abc import Iterable

import geopandas
import numpy as np
import pandas as pd

from ..errors import InputError

GEOPACKAGE_COLUMNS = ("fid", "geom")  # those of the file itself


def check_single(table: pd.DataFrame, fields: Iterable[object], name: str) -> None:
    """Refuse to use fields that a table has twice, as one made by `pandas.concat` may."""
    repeated = set(table.columns[table.columns.duplicated()])
    if twice := [field for field in fields if field in repeated]:
        raise InputError(f"There are several fields {twice[0]!r} in {name}. Rename or drop all but one.")


def storable(table: pd.DataFrame, reserved: Iterable[str] = GEOPACKAGE_COLUMNS) -> pd.DataFrame:
    """A table of attributes as a vector file can hold it.

    Lists become JSON, and other types that it lacks become text. Of two names that differ only by case
    the earlier stays, and the later gets "_1" added, as do `reserved` names and "geometry".
    """
    taken, columns = {"geometry", *reserved}, {}
    for label, column in table.items():
        name = str(label) or "unnamed"
        while name.casefold() in taken:
            name += "_1"
        taken.add(name.casefold())
        columns[name] = (
            column if _is_native(column) else column.astype(object).map(_as_text, na_action="ignore")
        )
    return pd.DataFrame(columns, index=table.index)


def storable_layer(
    layer: geopandas.GeoDataFrame, reserved: Iterable[str] = GEOPACKAGE_COLUMNS
) -> geopandas.GeoDataFrame:
    """A layer with `storable` attributes, and its geometry last."""
    own = pd.DataFrame(layer).drop(columns=layer.active_geometry_name)
    return geopandas.GeoDataFrame(storable(own, reserved), geometry=layer.geometry.array)


def _is_native(column: pd.Series) -> bool:
    dtype = column.dtype
    if dtype.name.lower().startswith(("uint64", "float16", "sparse")):
        return False
    return dtype.kind in "biufM" or pd.api.types.infer_dtype(column) in ("string", "boolean", "date", "bytes")


def _as_text(value: object) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
