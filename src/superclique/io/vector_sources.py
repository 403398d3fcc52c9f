"""What to give GDAL for a vector file that it would not read as it is."""

import codecs
import io
import json
import os
import re
import zipfile
from pathlib import Path, PurePosixPath

import pandas

from ..errors import EmptyInputError
from .paths import check_vector_path
from .tables import find_header

_ZIPPED = {".shp", ".gpkg", ".geojson", ".gml", ".kml", ".tab"}
_GEOMETRY_COLUMNS = ("wkt", "geometry", "geom", "thegeom", "wktgeom")  # as `Header` spells them
_TITLE_LINES = 100  # a header lies no further down than this


def source_for(path: Path, encoding: str | None) -> str | bytes:
    """A name for GDAL to open, or the content of a file in UTF-8."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _plain_table(path, encoding)
    if suffix == ".zip":
        return _inside_archive(path)
    if suffix in (".geojson", ".json", ".gml"):
        with path.open("rb") as file:
            if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # which GDAL does not read
                return re.sub(r"^<\?xml.*?\?>\s*", "", path.read_text("utf-16")).encode()
    check_vector_path(path)
    return str(path.absolute())


def _inside_archive(path: Path) -> str:
    """GDAL looks only at an archive's top level, so name its only vector file, or the folder of several."""
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(member) for member in archive.namelist()]
    members = [each for each in members if each.suffix.lower() in _ZIPPED and not each.name.startswith(".")]
    return f"/vsizip/{{{path.absolute()}}}/{os.path.commonpath(members) if members else ''}"


def _plain_table(path: Path, encoding: str | None) -> bytes:
    """A table as GDAL expects one, zipped with the side files that give its CRS and its types."""
    raw = path.read_bytes()
    lines = raw.decode(encoding or json.detect_encoding(raw)).splitlines(keepends=True)
    header = find_header(lines[:_TITLE_LINES], lambda names: any(name in _GEOMETRY_COLUMNS for name in names))
    if header is None:
        raise EmptyInputError(f"{path} has no geometry. It needs a column of WKT, named wkt or geometry.")
    text = io.StringIO("".join(lines[header.line :]))
    table = pandas.read_csv(
        text, sep=header.separator, header=None, dtype=str, na_filter=False, skipinitialspace=True
    )
    table.iloc[0] = table.iloc[0].str.strip()
    table.iloc[0, next(header.names.index(name) for name in _GEOMETRY_COLUMNS if name in header.names)] = (
        "WKT"
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(
            f"{path.stem}.csv", table[(table != "").any(axis=1)].to_csv(index=False, header=False)
        )
        for side in filter(Path.is_file, (path.with_suffix(".prj"), path.with_suffix(".csvt"))):
            archive.writestr(side.name, side.read_bytes())
    return packed.getvalue()
