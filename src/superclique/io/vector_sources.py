"""What to give GDAL for a vector file, and with which of its options."""

import codecs
import io
import json
import mmap
import re
import zipfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas
import pyogrio
import shapely

from ..errors import EmptyInputError, InputError, UnreadableError
from .attributes import storable_layer
from .paths import for_pyogrio
from .products import in_zip, members
from .tables import read_table, read_text

PARQUET = (".parquet", ".geoparquet")
_ZIPPED = re.compile(r"(?i)(.*\.(?:shp|gpkg|geojson|gml|kml|tab|fgb|sqlite|mif)$|.*\.gdb(?=/))")
# As `read_table` spells them.
_GEOMETRY_COLUMNS = ("wkt", "geometry", "geom", "thegeom", "wktgeom", "wkbgeometry", "stastext", "stasewkt")
_UNIT = r"-?|[(\[].*[)\]]"  # a row with nothing else, and no geometry, is no feature
_OPTIONS = {
    ".gml": {"WRITE_GFS": "NO"},  # GDAL would otherwise write a schema file beside the input
    ".xml": {"WRITE_GFS": "NO"},
    ".osm": {"USE_CUSTOM_INDEXING": "NO"},  # which needs rising ids; editors give new nodes negative ones
}


@dataclass(frozen=True)
class VectorSource:
    """A file, GDAL's name for one, or its content; its open `options`; a `crs` that GDAL would miss."""

    data: Path | str | bytes
    options: dict[str, Any] = field(default_factory=dict)
    crs: str | None = None

    def read(self, reader: Callable[..., Any], **keywords: Any) -> Any:
        """Call one of pyogrio's functions on it."""
        with for_pyogrio(self.data) if isinstance(self.data, Path) else nullcontext(self.data) as data:
            return reader(data, **keywords)


def sources_of(path: Path, encoding: str | None) -> dict[str, VectorSource]:
    """The source of a vector file, under the name ""; or of each one in a zip, under its path there."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return {"": _from_table(path, encoding)}
    if suffix in PARQUET:
        return {"": _from_parquet(path)}
    if suffix == ".zip":
        inside = dict.fromkeys(found[0] for member in members(path) if (found := _ZIPPED.match(member)))
        return {member: _named(in_zip(path, member), encoding) for member in inside or [""]}
    if suffix in (".geojson", ".json") and not _is_plain_geojson(path):
        return {"": _from_json(path, encoding)}
    return {"": _named(path.absolute(), encoding)}


def _named(name: Path | str, encoding: str | None) -> VectorSource:
    suffix = Path(str(name).lower().removesuffix(".gz")).suffix
    # GDAL has already turned XML into UTF-8, by the encoding that it declares.
    if encoding and suffix not in (*_OPTIONS, ".kml"):
        return VectorSource(name, {"encoding": codecs.lookup(encoding).name})
    return VectorSource(name, _OPTIONS.get(suffix, {}))


def _is_plain_geojson(path: Path) -> bool:
    """Whether each geometry has its "Feature". GDAL passes in silence over those whose type is misspelt."""
    if not path.stat().st_size:
        raise UnreadableError(f"{path} is empty.")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return len(re.findall(rb'"Feature"', text)) >= len(re.findall(rb'"geometry"\s*:', text)) > 0


def _from_json(path: Path, encoding: str | None) -> VectorSource:
    content = json.loads(read_text(path, encoding))
    if isinstance(content, dict) and str(content.get("type")).strip().lower() == "featurecollection":
        features = [
            each | {"type": "Feature"} for each in content.get("features") or [] if isinstance(each, dict)
        ]
        content = {"name": path.stem} | content | {"type": "FeatureCollection", "features": features}
    return VectorSource(json.dumps(content).encode())


def _from_table(path: Path, encoding: str | None) -> VectorSource:
    """A plain CSV, zipped with the side files that give its CRS and its types."""
    table = read_table(
        read_text(path, encoding), lambda names: not set(names).isdisjoint(_GEOMETRY_COLUMNS), path
    )
    if table is None:
        raise EmptyInputError(f"{path} has no geometry. It needs a column of WKT, named wkt or geometry.")
    column = next(table.names.index(name) for name in _GEOMETRY_COLUMNS if name in table.names)
    rows = table.rows[
        table.rows[column].ne("") | ~table.rows.apply(lambda cells: cells.str.fullmatch(_UNIT)).all(axis=1)
    ]
    # PostGIS puts the CRS into each geometry: before its text, or within its hexadecimal form.
    codes = set(rows[column].str.extract(r"(?i)^SRID=(\d+);", expand=False).dropna().astype(int))
    rows[column] = rows[column].str.replace(r"(?i)^(SRID=\d+;|\\x)", "", regex=True)
    binary = shapely.from_wkb(rows[column][rows[column].str.match("0[01]")].to_numpy(), on_invalid="ignore")
    if len(codes := (codes | set(shapely.get_srid(binary).tolist())) - {0, -1}) > 1:
        raise InputError(
            f"The geometries in {path} are in several CRSs: SRID {', '.join(map(str, sorted(codes)))}."
        )
    header = [*table.header[:column], "geometry", *table.header[column + 1 :]]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(f"{path.stem}.csv", rows.to_csv(index=False, header=header))
        for side in filter(Path.is_file, (path.with_suffix(".prj"), path.with_suffix(".csvt"))):
            archive.writestr(side.name, side.read_bytes())
    options = {
        "encoding": "utf-8",
        "GEOM_POSSIBLE_NAMES": "geometry",
        "KEEP_GEOM_COLUMNS": "NO",
        "MAX_LINE_SIZE": -1,
    }
    return VectorSource(packed.getvalue(), options, f"EPSG:{codes.pop()}" if codes else None)


def _from_parquet(path: Path) -> VectorSource:
    """GeoParquet as FlatGeobuf in memory, since the GDAL in pyogrio's wheels does not read it."""
    frame = geopandas.read_parquet(path)
    plain = storable_layer(frame.reset_index(drop=frame.index.names == [None]), ())
    options = {"driver": "FlatGeobuf", "layer": path.stem, "promote_to_multi": False, "SPATIAL_INDEX": "NO"}
    pyogrio.write_dataframe(plain, packed := io.BytesIO(), geometry_type="Unknown", use_arrow=True, **options)
    return VectorSource(packed.getvalue())
