"""Reading one layer of a vector file with GDAL: which layer, which part of it, and what went wrong."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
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
from .offline import configured, is_address, refusal, without_secrets
from .options import Selection
from .paths import PathLike, as_path
from .products import backscatter, contents
from .quiet import ignoring
from .vector_sources import VectorSource, sources_of

_NULLABLE = {"bool": "boolean", "int16": "Int16", "int32": "Int32", "int64": "Int64"}
_EXACT_FLOATS = 2**53  # by definition, a float holds every whole number below this
_SETTINGS = {"GML_DOWNLOAD_SCHEMA": "NO", "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO"}
# Remarks on things that are read well enough.
_HARMLESS = (
    "Measured .* geometry types are not supported|Non-conformant content .* successfully parsed"
    "|Could not parse column .* as JSON|'crs' was not provided"
)


@dataclass(frozen=True)
class FileLayer:
    """A layer of a file, not yet read. `size` is -1 if unknown.

    `fields` has the NumPy type that the file declares for each attribute.
    """

    path: Path
    source: VectorSource
    name: str
    driver: str
    crs: str | None
    size: int
    fields: dict[str, str]


def layer_names(path: PathLike, selection: Selection) -> list[str]:
    """The names of a file's layers that have a geometry."""
    return [name for name, (_, _, kind) in _layers(path, selection).items() if kind]


def find_layer(path: PathLike, selection: Selection) -> FileLayer:
    """The layer that was asked for, or the only one whose kind of geometry suits the input's role."""
    layers, path = _layers(path, selection), _shown(path, selection)
    source, name, _ = layers[
        _choose(path, {label: kind for label, (_, _, kind) in layers.items()}, selection)
    ]
    with _reading(path, selection):
        info = source.read(pyogrio.read_info, layer=name, **source.options)
    fields = dict(zip(info["fields"], info["dtypes"], strict=True))
    return FileLayer(path, source, name, info["driver"], source.crs or info["crs"], info["features"], fields)


def read_features(
    file: FileLayer, selection: Selection, boxes: Floats | None = None
) -> geopandas.GeoDataFrame:
    """The selected features, indexed by feature id. With `boxes` (k, 4), only those that touch one.

    `attrs["notes"]` tells of any that the file keeps elsewhere.
    """
    extent: dict[str, Any] = {}
    if boxes is not None:
        area = shapely.union_all(shapely.box(*boxes.T))
        extent = {"bbox": area.bounds} if len(boxes) == 1 else {"mask": area}
    options = {"layer": file.name, "fid_as_index": True, "on_invalid": "fix", **file.source.options, **extent}
    read = partial(file.source.read, pyogrio.read_dataframe, **options)
    with _reading(file.path, selection):
        try:
            features = read(where=selection.where)
        except (ValueError, DataLayerError) as error:
            if selection.where is None or isinstance(error, UnicodeError):
                raise
            raise InputError(
                f"The condition {selection.where!r} does not apply to {file.path}. Write SQL, with text in "
                f"single quotes. The fields are: {', '.join(file.fields) or 'none'}."
                + " A CSV's are text: compare one as CAST(height AS float) > 2."
                * (file.driver == "CSV")
            ) from error
        for field, declared in file.fields.items():
            if declared in _NULLABLE and features[field].dtype.kind == "f":
                features[field] = _whole_again(features[field], read).astype(_NULLABLE[declared])
        notes: list[str] = []
        if file.driver == "OSM" and file.name == "lines":
            features, notes = _with_closed_ways(features, file, selection, read)
        if selection.role == "layer":
            features = _with_measures(features, read)
    if file.source.crs is not None:
        features = features.set_crs(file.source.crs, allow_override=True)
    features.attrs = {"notes": notes}
    return features


def read_extent(file: FileLayer, selection: Selection) -> Floats:
    """The boxes (n, 4) around the selected features, without their attributes or shapes."""
    if file.source.options:  # which `read_bounds` does not take
        return read_features(file, replace(selection, role="map")).bounds.to_numpy()
    with _reading(file.path, selection):
        return file.source.read(pyogrio.read_bounds, layer=file.name, where=selection.where)[1].T


def _whole_again(column: pandas.Series, read: Callable[..., pandas.DataFrame]) -> pandas.Series:
    """The exact values of a field of whole numbers, which pyogrio turns to floats if it has empty cells."""
    if not column.abs().max() >= _EXACT_FLOATS:
        return column
    filled = read(columns=[column.name], where=f'"{column.name}" IS NOT NULL', read_geometry=False)
    return filled[column.name].astype("Int64").reindex(column.index)


def _with_closed_ways(
    lines: geopandas.GeoDataFrame, file: FileLayer, selection: Selection, read: Callable[..., Any]
) -> tuple[geopandas.GeoDataFrame, list[str]]:
    """GDAL files a hedge round a field under multipolygons, if the way is also tagged as a land use."""
    if selection.where is None:
        return lines, [
            f"Closed ways of {file.path.name} that are tagged as areas are not in its layer lines."
        ]
    try:
        areas = read(layer="multipolygons", where=selection.where)
    except (ValueError, DataLayerError):  # the condition names a field that only lines have
        return _with_closed_ways(lines, file, replace(selection, where=None), read)
    ways = areas[areas["osm_way_id"].notna()]
    ways = ways.assign(osm_id=ways["osm_way_id"])[lines.columns.intersection(ways.columns)]
    notes = [f"Read {len(ways):,} closed ways of {file.path.name} with its lines."] * bool(len(ways))
    if relations := len(areas) - len(ways):
        notes.append(f"Left out {relations:,} relations of {file.path.name}: see its layer multipolygons.")
    return pandas.concat([lines, ways]) if len(ways) else lines, notes


def _with_measures(features: geopandas.GeoDataFrame, read: Callable[..., Any]) -> geopandas.GeoDataFrame:
    """The features with their M values, which pyogrio passes on only through Arrow."""
    shapes = read(columns=[], use_arrow=True).geometry
    return (
        features.set_geometry(shapes.reindex(features.index))
        if shapely.has_m(shapes.array).any()
        else features
    )


@contextmanager
def _reading(path: Path, selection: Selection) -> Iterator[None]:
    """Keep GDAL off the network, and turn its faults into ours."""
    with ignoring(_HARMLESS), configured("pyogrio", _SETTINGS, remote=selection.remote) as asked:
        try:
            yield
        except SupercliqueError:
            raise
        except UnicodeDecodeError as error:
            around = error.object[max(error.start - 30, 0) : error.start + 30]
            remedy = selection.remedy(
                "encoding", "Name its encoding with {}, such as latin1 or cp1251", "Save it as UTF-8"
            )
            raise UnreadableError(
                f"The text in {path} is not {error.encoding}: {around!r}. {remedy}."
            ) from error
        except (DataSourceError, DataLayerError, OSError, ValueError) as error:
            if not selection.remote and (asked or re.search(r"/vsicurl|https?://", str(error))):
                raise refusal(str(path)) from None
            raise _unreadable(path, selection.role, error) from error
    if asked and selection.crs is None:  # as for a VRT's source or GeoJSON's CRS, without which GDAL goes on
        raise refusal(str(path))


def _unreadable(path: Path, role: str, error: Exception) -> UnreadableError:
    cause = without_secrets(str(error)).partition("; It might help")[0].rstrip(".")
    cause = re.sub("^'.*' not recognized", "it is not recognized", cause)
    if role == "map":
        order = " The images come first, and the map last." * bool(backscatter([str(path), *contents(path)]))
        return UnreadableError(f"The map {path} cannot be read as a vector file: {cause}.{order}")
    image = "an image or as " * (role in ("data", "mask", "layer"))
    return UnreadableError(f"{path} cannot be read as {image}a vector file: {cause}.")


def _shown(path: PathLike, selection: Selection) -> Path:
    return as_path(without_secrets(str(path)) if is_address(path) else path, f"The {selection.role}")


def _layers(given: PathLike, selection: Selection) -> dict[str, tuple[VectorSource, str, str | None]]:
    """Each layer's source, name and type of geometry. Where a zip has a name twice, its folder is added."""
    path = _shown(given, selection)
    if is_address(given) and not selection.remote:
        raise refusal(str(given))
    if not (is_address(given) or path.exists()):
        raise UnreadableError(f"{path} does not exist as a local file.")
    with _reading(path, selection):
        sources = (
            {"": VectorSource(str(given))} if is_address(given) else sources_of(path, selection.encoding)
        )
        found = [(member, each, *layer) for member, each in sources.items() for layer in _list_layers(each)]
    uses = Counter(name for _, _, name, _ in found)
    return {
        name if uses[name] == 1 else f"{member}/{name}".replace(f"{name}.shp/", ""): (source, name, kind)
        for member, source, name, kind in found
    }


def _list_layers(source: VectorSource) -> list[tuple[str, str | None]]:
    if set(source.options) <= {"encoding"}:
        return source.read(pyogrio.list_layers).tolist()
    layers = []
    with suppress(DataLayerError):
        for index in count():  # `list_layers` takes no open options
            info = source.read(pyogrio.read_info, layer=index, **source.options)
            layers.append((info["layer_name"], info["geometry_type"]))
    return layers


def _choose(path: Path, layers: dict[str, str | None], selection: Selection) -> str:
    listing = ", ".join(f"{name} ({kind or 'no geometry'})" for name, kind in layers.items())
    if selection.layer is not None:
        for name in sorted(layers, key=lambda name: name != selection.layer):
            if name.casefold() == selection.layer.casefold():
                return name
        raise InputError(f"{path} has no layer {selection.layer!r}. Its layers are: {listing}.")
    spatial = [name for name, kind in layers.items() if kind]
    unfit = {"layer": "$^", "mask": "Point|Line", "zones": "Point|Line"}.get(selection.role, "Point")
    usable = [name for name in spatial if not re.search(unfit, str(layers[name]))] or spatial
    if "other_relations" in usable and selection.role in ("map", "data"):  # OpenStreetMap's five layers
        usable = [name for name in usable if name == "lines"] or usable
    if not usable:
        raise EmptyInputError(f"{path} has no layer with geometry.")
    if len(usable) > 1:
        remedy = selection.remedy("layer", "Choose one with {}", "Save the one that you mean as a file")
        raise InputError(f"{path} has several layers: {listing}. {remedy}.")
    return usable[0]
