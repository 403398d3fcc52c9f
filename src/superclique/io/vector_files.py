"""Reading one layer of a vector file with GDAL: which layer, which part of it, and what went wrong."""

import codecs
import os
import re
import threading
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ..arrays import Floats
from ..errors import EmptyInputError, InputError, SupercliqueError, UnreadableError
from .offline import OFFLINE
from .options import Selection

_ZIPPED = {".shp", ".gpkg", ".geojson", ".gml", ".kml", ".tab"}
# GDAL would otherwise write a schema file beside the input.
_GML_OPTIONS = {"WRITE_GFS": "NO"}
_configuring = threading.RLock()  # pyogrio's configuration belongs to the whole process


@dataclass(frozen=True)
class FileLayer:
    """A layer of a file, not yet read. `source` is what GDAL opens; `size` is -1 if unknown."""

    path: Path
    source: str | bytes
    name: str
    crs: str | None
    size: int
    fields: tuple[str, ...]


def find_layer(path: str | os.PathLike[str], selection: Selection) -> FileLayer:
    """The layer that was asked for, or the only one that can hold lines or polygons."""
    path = Path(path).expanduser()
    if not path.exists():
        raise UnreadableError(f"{path} does not exist as a local file.")
    with _reading(path, selection):
        source = _source(path)
        name = _choose(path, _list_layers(source), selection)
        info = pyogrio.read_info(source, layer=name, **_open_options(source, selection))
    return FileLayer(path, source, name, info["crs"], info["features"], tuple(info["fields"]))


def read_features(
    file: FileLayer, selection: Selection, boxes: Floats | None = None
) -> geopandas.GeoDataFrame:
    """The selected features, indexed by feature id. With `boxes` (k, 4), only those that touch one."""
    extent: dict[str, Any] = {}
    if boxes is not None:
        area = shapely.union_all(shapely.box(*boxes.T))
        extent = {"bbox": area.bounds} if len(boxes) == 1 else {"mask": area}
    with _reading(file.path, selection):
        try:
            return pyogrio.read_dataframe(
                file.source,
                layer=file.name,
                where=selection.where,
                fid_as_index=True,
                on_invalid="fix",
                **extent,
                **_open_options(file.source, selection),
            )
        except (ValueError, DataLayerError) as error:
            if selection.where is None or isinstance(error, UnicodeError):
                raise
            raise InputError(
                f"The condition {selection.where!r} does not apply to {file.path}. Write SQL, with text in "
                f"single quotes. The fields are: {', '.join(file.fields) or 'none'}."
            ) from error


def read_extent(file: FileLayer, selection: Selection) -> Floats:
    """The boxes (n, 4) around the selected features, without their attributes or shapes."""
    with _reading(file.path, selection):
        return pyogrio.read_bounds(file.source, layer=file.name, where=selection.where)[1].T


@contextmanager
def _reading(path: Path, selection: Selection) -> Iterator[None]:
    """Keep GDAL off the network, and turn its faults into ours."""
    with _configuring, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Measured .* geometry types are not supported")
        before = {name: pyogrio.get_gdal_config_option(name) for name in OFFLINE}
        pyogrio.set_gdal_config_options(OFFLINE)
        try:
            yield
        except SupercliqueError:
            raise
        except UnicodeDecodeError as error:
            raise UnreadableError(
                f"The text in {path} is not {error.encoding}: {error.object[:60]!r}. Name its "
                f"encoding with {selection.option('encoding')}, such as latin1 or cp1251."
            ) from error
        except (DataSourceError, DataLayerError, zipfile.BadZipFile, OSError, ValueError) as error:
            cause = str(error).partition("; It might help")[0]
            kind = "a vector file" if selection.role == "map" else "an image or as a vector file"
            raise UnreadableError(f"{path} cannot be read as {kind}: {cause}") from error
        finally:
            pyogrio.set_gdal_config_options(before)


def _source(path: Path) -> str | bytes:
    """What to give GDAL, which reads no UTF-16 and looks only at the top level of an archive."""
    name = str(path.absolute())
    if path.suffix.lower() in (".geojson", ".json", ".gml"):
        with path.open("rb") as file:
            if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                return re.sub(r"^<\?xml.*?\?>\s*", "", path.read_text("utf-16")).encode()
    if path.suffix.lower() != ".zip":
        return name
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(member) for member in archive.namelist()]
    members = [each for each in members if each.suffix.lower() in _ZIPPED and not each.name.startswith(".")]
    inside = os.path.commonpath(members) if members else ""  # the only file, or the folder of several
    return f"/vsizip/{{{name}}}/{inside}"


def _is_gml(source: str | bytes) -> bool:
    return isinstance(source, str) and source.lower().endswith((".gml", ".xml", ".gml.gz"))


def _open_options(source: str | bytes, selection: Selection) -> dict[str, str]:
    options = dict(_GML_OPTIONS) if _is_gml(source) else {}
    # GDAL has already turned XML into UTF-8, by the encoding that it declares.
    if selection.encoding and isinstance(source, str) and not (options or source.lower().endswith(".kml")):
        try:
            options["encoding"] = codecs.lookup(selection.encoding).name
        except LookupError as error:
            raise InputError(f"{selection.encoding!r} is not a known text encoding.") from error
    return options


def _list_layers(source: str | bytes) -> dict[str, str | None]:
    """Each layer's name and type of geometry."""
    if not _is_gml(source):
        return dict(pyogrio.list_layers(source).tolist())
    layers = {}
    for index in count():  # `list_layers` takes no open options
        try:
            info = pyogrio.read_info(source, layer=index, **_GML_OPTIONS)
        except DataLayerError:
            break
        layers[info["layer_name"]] = info["geometry_type"]
    return layers


def _choose(path: Path, layers: dict[str, str | None], selection: Selection) -> str:
    listing = ", ".join(f"{name} ({kind or 'no geometry'})" for name, kind in layers.items())
    if selection.layer is not None:
        for name in sorted(layers, key=lambda name: name != selection.layer):
            if name.casefold() == selection.layer.casefold():
                return name
        raise InputError(f"{path} has no layer {selection.layer!r}. Its layers are: {listing}.")
    spatial = [name for name, kind in layers.items() if kind]
    usable = [name for name in spatial if "Point" not in str(layers[name])]
    usable = usable if usable and selection.role != "layer" else spatial
    if not usable:
        raise EmptyInputError(f"{path} has no layer with geometry.")
    if len(usable) > 1:
        raise InputError(
            f"{path} has several layers: {listing}. Choose one with {selection.option('layer')}."
        )
    return usable[0]
