"""The file of decisions: findings that people have marked as confirmed or wrong.

It is any vector file with the fields below, so that a GIS can edit it. The version is a field too, since
a GIS keeps nothing else. docs/changes.md describes the format.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas

from ..errors import InputError
from .attributes import check_single
from .crs import reprojected
from .options import Selection
from .paths import PathLike
from .text import id_texts, listed
from .vector_files import find_layer, layer_names, read_features

VERSION = 1  # of the format, which this module defines
FIELDS = ("change", "map_id", "decision", "note", "decided")
_WORDS = {"change": ("gone", "new"), "decision": ("confirmed", "wrong")}
_LAYERS = ("decisions", "gone", "new")  # where a result.gpkg can hold decisions, the oldest first


def read_decisions(sources: Any, crs: str | None) -> geopandas.GeoDataFrame:
    """The decisions in a file, a GeoDataFrame, a list of them or None, in the map's CRS and the oldest first.

    Those without a date count as the newest. Of two on one day, the later row does.
    """
    tables = [_checked(table, name, crs) for source in listed(sources) for table, name in _tables(source)]
    if not any(map(len, tables)):
        return _none(crs)
    table = pandas.concat(tables, ignore_index=True)
    table = table[~table.to_wkt(rounding_precision=7).duplicated(keep="last")]
    return table.sort_values("decided", kind="stable", ignore_index=True)


@lru_cache(maxsize=8)
def _none(crs: str | None) -> geopandas.GeoDataFrame:
    """Made once, since even an empty table takes a tenth of a small match to make."""
    columns = {name: np.zeros(0, "datetime64[s]" if name == "decided" else object) for name in FIELDS}
    return geopandas.GeoDataFrame(columns, geometry=[], crs=crs)


def _tables(source: Any) -> Iterator[tuple[geopandas.GeoDataFrame, str]]:
    """Each layer that has a field for decisions, with its fields' names in lower case."""
    if isinstance(source, geopandas.GeoDataFrame):
        name, tables = "the decisions", [source]
    elif isinstance(source, str | os.PathLike):
        name, layers = Path(source).name, layer_names(source, Selection(role="decisions"))
        tables = [_read(source, layer) for layer in [each for each in _LAYERS if each in layers] or layers]
    else:
        raise InputError(f"decisions must be a path or a GeoDataFrame, not {type(source).__name__}.")
    tables = [_in_lower_case(table) for table in tables if isinstance(table, geopandas.GeoDataFrame)]
    marked = [table for table in tables if "decision" in table]
    if not marked and (not tables or any(map(len, tables))):
        raise InputError(
            f"There are no decisions in {name}. They are lines whose field `decision` is confirmed or wrong. "
            "Save them from the report, or add that field to the layers gone and new of result.gpkg."
        )
    return ((table, name) for table in marked)


def _in_lower_case(table: geopandas.GeoDataFrame) -> geopandas.GeoDataFrame:
    labels = table.columns.drop(table.geometry.name)
    return table.rename(columns={label: "_".join(str(label).lower().split()) for label in labels})


def _read(path: PathLike, layer: str) -> geopandas.GeoDataFrame:
    selection = Selection(layer=layer, role="decisions")
    file = find_layer(path, selection)
    if file.driver == "GeoJSON":  # GDAL would take an id such as 12:30 for a time
        file = replace(file, source=replace(file.source, options={"DATE_AS_STRING": "YES"}))
    return read_features(file, selection)


def _checked(table: geopandas.GeoDataFrame, name: str, crs: str | None) -> geopandas.GeoDataFrame:
    """The rows that hold a decision, with just our fields."""
    check_single(table, ours := [*FIELDS, "format_version"], name)
    given = pandas.DataFrame(table).loc[:, table.columns.isin(ours)]
    given = given.reindex(columns=ours).reset_index(drop=True)
    if (version := pandas.to_numeric(given["format_version"], errors="coerce").max()) > VERSION:
        raise InputError(
            f"The decisions in {name} are of version {version:g}. Upgrade superclique to read them."
        )
    text = given[["change", "decision", "note"]].astype(object).fillna("").map(str)
    text["map_id"] = pandas.Series(id_texts(given["map_id"]), dtype=object)
    if "change" not in table and "probability" in table:  # a table of findings, of which losses have an id
        text["change"] = np.where(text["map_id"] == "", "new", "gone")
    for field in _WORDS:
        text[field] = text[field].astype("string").str.strip().str.lower().astype(object)
    rows = (text["decision"] != "").to_numpy()
    for field, words in _WORDS.items():
        if len(odd := text[field][rows & ~text[field].isin(words)]):
            raise InputError(
                f"Row {odd.index[0] + 1} of {name} has {odd.iloc[0]!r} in the field `{field}`. "
                f"It must be {words[0]} or {words[1]}."
            )
    shapes = reprojected(table.geometry[rows].force_2d(), crs)
    kept = text[rows].assign(decided=_days(given["decided"][rows], name))
    return geopandas.GeoDataFrame(kept[list(FIELDS)], geometry=shapes.array)


def _days(values: pandas.Series, name: str) -> pandas.Series:
    try:
        moments = pandas.to_datetime(values.astype("string").str.strip(), format="ISO8601", utc=True)
    except ValueError as error:
        raise InputError(f"The field `decided` of {name} must hold dates such as 2025-06-30.") from error
    return moments.dt.tz_localize(None).astype("datetime64[s]")
