"""Reading one layer of a vector file with GDAL: which layer, which part of it, and what went wrong."""

import codecs
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from ..arrays import Floats
from ..errors import EmptyInputError, InputError, SupercliqueError, UnreadableError
from .offline import OFFLINE
from .options import Selection
from .paths import PathLike, as_path
from .vector_sources import source_for

# GDAL would otherwise write a schema file beside the input.
_GML_OPTIONS = {"WRITE_GFS": "NO"}
_NULLABLE = {"bool": "boolean", "int16": "Int16", "int32": "Int32", "int64": "Int64"}
_EXACT_FLOATS = 2**53  # a float holds every whole number below this
# GDAL's remarks on things that it reads well enough.
_HARMLESS = (
    "Measured .* geometry types are not supported"
    "|Non-conformant content .* successfully parsed"
    "|Could not parse column .* as JSON"
)
_configuring = threading.RLock()  # pyogrio's configuration belongs to the whole process


@dataclass(frozen=True)
class FileLayer:
    """A layer of a file, not yet read. `source` is what GDAL opens; `size` is -1 if unknown.

    `fields` has the NumPy type that the file declares for each attribute.
    """

    path: Path
    source: str | bytes
    name: str
    crs: str | None
    size: int
    fields: dict[str, str]


def find_layer(path: PathLike, selection: Selection) -> FileLayer:
    """The layer that was asked for, or the only one that can hold lines or polygons."""
    path = as_path(path, f"The {selection.role}")
    if not path.exists():
        raise UnreadableError(f"{path} does not exist as a local file.")
    with _reading(path, selection):
        source = source_for(path, selection.encoding)
        name = _choose(path, _list_layers(source), selection)
        info = pyogrio.read_info(source, layer=name, **_open_options(source, selection))
    fields = dict(zip(info["fields"], info["dtypes"], strict=True))
    return FileLayer(path, source, name, info["crs"], info["features"], fields)


def layer_names(path: PathLike, selection: Selection) -> list[str]:
    """The names of a file's layers that have a geometry."""
    path = as_path(path, f"The {selection.role}")
    if not path.exists():
        raise UnreadableError(f"{path} does not exist as a local file.")
    with _reading(path, selection):
        return [name for name, kind in _list_layers(source_for(path, selection.encoding)).items() if kind]


def read_features(
    file: FileLayer, selection: Selection, boxes: Floats | None = None
) -> geopandas.GeoDataFrame:
    """The selected features, indexed by feature id. With `boxes` (k, 4), only those that touch one."""
    extent: dict[str, Any] = {}
    if boxes is not None:
        area = shapely.union_all(shapely.box(*boxes.T))
        extent = {"bbox": area.bounds} if len(boxes) == 1 else {"mask": area}
    options = _open_options(file.source, selection) | extent
    read = partial(pyogrio.read_dataframe, file.source, layer=file.name, fid_as_index=True, **options)
    with _reading(file.path, selection):
        try:
            features = read(where=selection.where, on_invalid="fix")
        except (ValueError, DataLayerError) as error:
            if selection.where is None or isinstance(error, UnicodeError):
                raise
            raise InputError(
                f"The condition {selection.where!r} does not apply to {file.path}. Write SQL, with text in "
                f"single quotes. The fields are: {', '.join(file.fields) or 'none'}."
            ) from error
        for field, declared in file.fields.items():
            if declared in _NULLABLE and features[field].dtype.kind == "f":
                features[field] = _whole_again(features[field], read).astype(_NULLABLE[declared])
    return features


def _whole_again(column: pandas.Series, read: Callable[..., pandas.DataFrame]) -> pandas.Series:
    """The exact values of a field of whole numbers, which pyogrio turns to floats if it has empty cells."""
    if not column.abs().max() >= _EXACT_FLOATS:
        return column
    filled = read(columns=[column.name], where=f'"{column.name}" IS NOT NULL', read_geometry=False)
    return filled[column.name].astype("Int64").reindex(column.index)


def read_extent(file: FileLayer, selection: Selection) -> Floats:
    """The boxes (n, 4) around the selected features, without their attributes or shapes."""
    with _reading(file.path, selection):
        return pyogrio.read_bounds(file.source, layer=file.name, where=selection.where)[1].T


@contextmanager
def _reading(path: Path, selection: Selection) -> Iterator[None]:
    """Keep GDAL off the network, and turn its faults into ours."""
    with _configuring, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=_HARMLESS)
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
            raise _unreadable(path, selection.role, error) from error
        finally:
            pyogrio.set_gdal_config_options(before)


def _unreadable(path: Path, role: str, error: Exception) -> UnreadableError:
    cause = str(error).partition("; It might help")[0].rstrip(".")
    if role == "map":
        return UnreadableError(f"The map {path} cannot be read as a vector file: {cause}.")
    hint = " To match each image in a folder, use batch." if role == "data" and path.is_dir() else ""
    return UnreadableError(f"{path} cannot be read as an image or as a vector file: {cause}.{hint}")


def _is_gml(source: str | bytes) -> bool:
    return isinstance(source, str) and source.lower().endswith((".gml", ".xml", ".gml.gz"))


def _open_options(source: str | bytes, selection: Selection) -> dict[str, str]:
    if _is_gml(source):
        return _GML_OPTIONS
    # GDAL has already turned XML into UTF-8, by the encoding that it declares.
    if selection.encoding and isinstance(source, str) and not source.lower().endswith(".kml"):
        return {"encoding": codecs.lookup(selection.encoding).name}
    return {}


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
