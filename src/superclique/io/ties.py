"""Tie points from a table: CSV as people save it, QGIS's .points file, or ArcGIS's link file."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError, UnreadableError
from .crs import parse_crs, reproject
from .georeferencing import Georeferencing
from .paths import as_path
from .resampling import within
from .tables import read_table, read_text

# Names of columns, without case, spaces or punctuation. The first pair that a header has is used.
_PIXEL_COLUMNS = [("col", "row"), ("column", "row"), ("pixel", "line"), ("sample", "line")]
_DATA_COLUMNS = [(f"{side}x", f"{side}y") for side in ("data", "source", "pixel", "image", "src", "from")]
_DEGREE_COLUMNS = [("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat")]
_MAP_COLUMNS = [
    *((f"{side}x", f"{side}y") for side in ("map", "target", "dst", "to")),
    *[("easting", "northing"), ("east", "north"), ("x", "y"), *_DEGREE_COLUMNS],
]
# ArcGIS writes no header: source x and y, then the map's, set apart by tabs or spaces.
_LINKS = re.compile(r'\s*("?[-+.,\deE]+"?[ \t]+){3}"?[-+.,\deE]+"?[ \t]*[\r\n]')
_DISABLED = {"0", "false", "no"}


@dataclass(frozen=True, eq=False)
class Ties:
    """Points (k, 2) of the data and where they lie on the map, in `crs` if the table says.

    `source` says what the data's points are: "own" coordinates, "pixels", or "either".
    """

    data: Floats
    map: Floats
    source: str = "own"
    crs: str | None = None

    def on_map(self, crs: str | None) -> Floats:
        """The map's points in the map's CRS."""
        return reproject(self.map, self.crs, crs)

    def on_image(self, georeferencing: Georeferencing, shape: tuple[int, int]) -> Floats:
        """The data's points in an image's pixel coordinates."""
        # QGIS writes coordinates for a georeferenced image, and column and minus row for a plain one.
        own = georeferencing.to_pixels(self.data)
        readings = {"own": [own], "pixels": [self.data], "either": [own, self.data * [1, -1], self.data]}
        for pixels in readings[self.source]:
            if within(pixels.T + 1, (shape[0] + 2, shape[1] + 2)).all():  # a point may be on the far edge
                return pixels
        raise InputError(f"Some tie points lie outside the image, which has {shape[1]} x {shape[0]} pixels.")


def read_ties(source: Any) -> Ties:
    """Tie points from a file, or from rows of (data x, data y, map x, map y) in the inputs' coordinates."""
    ties = (
        _from_file(as_path(source, "ties")) if isinstance(source, str | os.PathLike) else _from_rows(source)
    )
    count = min(len(np.unique(side, axis=0)) for side in (ties.data, ties.map))
    if count < 2:
        raise InputError(f"At least two different tie points are needed, not {count}.")
    return ties


def _from_rows(source: Any) -> Ties:
    expected = "ties must be a path, or finite numbers in rows of (data x, data y, map x, map y)."
    try:
        rows = np.array(source, float)
    except (TypeError, ValueError) as error:
        raise InputError(expected) from error
    if rows.shape[1:] not in ((4,), (2, 2)) or not np.isfinite(rows).all():
        raise InputError(expected)
    return Ties(*rows.reshape(-1, 2, 2).swapaxes(0, 1))


def _from_file(path: Path) -> Ties:
    try:
        # Only numbers and names in ASCII matter, and all the 8-bit encodings agree on those.
        text = read_text(path, errors="replace")
    except OSError as error:
        raise UnreadableError(f"The tie points in {path} cannot be read: {error.strerror}.") from error
    if is_links := bool(_LINKS.match(text)):
        text = "sourcex sourcey mapx mapy\n" + text.replace("\t", " ")
    if (table := read_table(text, _names_points, path, ",;\t| ")) is None:
        raise InputError(
            f"{path} has no header that names the columns of tie points. It needs col and row (or data_x and "
            "data_y), and map_x and map_y (or easting and northing, or lon and lat). Only ArcGIS's "
            "links, four numbers set apart by tabs, need none."
        )
    data, place = _pair(table.names, _PIXEL_COLUMNS + _DATA_COLUMNS), _pair(table.names, _MAP_COLUMNS)
    rows = []
    for number, *cells in table.rows.set_axis(table.rows.index - is_links).itertuples():
        row = dict(zip(table.names, cells, strict=True))
        has_digits = re.search(r"\d", "".join(cells))  # unlike a row of units
        if has_digits and row.get("enable", "").lower() not in _DISABLED:
            rows.append([_number(row[name], f"{name} in line {number} of {path}") for name in data + place])
    declared = re.findall(r"(?i)#\s*CRS:[ \t]*(\S[^\r\n]*)", text)
    crs = declared[0] if declared else "EPSG:4326" if place in _DEGREE_COLUMNS else None
    points = np.reshape(rows, (-1, 4))
    return Ties(
        points[:, :2], points[:, 2:], "pixels" if data in _PIXEL_COLUMNS else "either", parse_crs(crs)
    )


def _names_points(header: list[str]) -> bool:
    return bool(_pair(header, _PIXEL_COLUMNS + _DATA_COLUMNS) and _pair(header, _MAP_COLUMNS))


def _pair(header: list[str], choices: list[tuple[str, str]]) -> tuple[str, ...]:
    return next((pair for pair in choices if set(pair) <= set(header)), ())


def _number(text: str, where: str) -> float:
    """A number with a decimal point or a decimal comma, and perhaps with its thousands set apart."""
    plain = re.sub(r"[\s']", "", text).replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", plain):
        raise InputError(f"{where} is {text!r}, whose comma may mark decimals or thousands. Write a point.")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", plain):
        plain = plain.replace(",", "")
    elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+,\d*", plain):
        plain = plain.replace(".", "")
    plain = plain.replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", plain):
        raise InputError(f"{where} is {text!r}, which is not a number.")
    return float(plain)
