"""Vector inputs, whether files, GeoDataFrames or arrays of segments, as one kind of object."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ..arrays import Floats
from ..errors import CRSError, EmptyInputError, InputError, LimitError, NoOverlapError
from .attributes import check_single
from .crs import is_geographic, parse_crs, system
from .extents import Region, box_around, describe_box
from .options import Selection
from .vector_files import FileLayer, find_layer, read_extent, read_features

# These are judgements.
MAX_FEATURES = 5_000_000  # of one input, after a file has been cut to the extent of the data
READ_WHOLE = 20_000  # a file with no more features is read whole, so that the result has a row for each
_FEATURE_BYTES = 200  # to estimate their number, where counting them means reading them all


@dataclass(frozen=True, eq=False)
class Layer:
    """The features of a vector input, in its own coordinates.

    `content` is a GeoDataFrame, or an array (n, 2, 2) of segments, which stays an array unless
    `frame` is asked for. `classes` has the value of the class field for each feature.
    """

    name: str
    ids: pandas.Index
    crs: str | None
    content: Any
    classes: pandas.Series | None = None
    notes: tuple[str, ...] = ()
    is_part: bool = False  # whether the file's layer may have more features than these

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def segments(self) -> Floats | None:
        """The array, if the input was one."""
        return self.content if isinstance(self.content, np.ndarray) else None

    @cached_property
    def frame(self) -> geopandas.GeoDataFrame:
        """The features with the user's attributes, indexed by id."""
        if self.segments is not None:
            return geopandas.GeoDataFrame(geometry=shapely.linestrings(self.segments), crs=self.crs)
        return self.content.set_axis(self.ids).set_crs(self.crs, allow_override=True)

    @cached_property
    def geometry(self) -> np.ndarray:
        """A shapely geometry, or None, for each feature."""
        return np.asarray((self.content if self.segments is None else self.frame).geometry.array)

    @cached_property
    def boxes(self) -> Floats:
        """(west, south, east, north) of each feature that is no array's row; NaN where it has no shape."""
        return shapely.bounds(self.geometry)

    @cached_property
    def corners(self) -> Floats:
        """Points (k, 2) that have the extent of the features."""
        if self.segments is not None:
            return self.segments.reshape(-1, 2)
        return self.boxes[np.isfinite(self.boxes.sum(axis=1))].reshape(-1, 2)


def read_layer(source: Any, selection: Selection | None = None, regions: Sequence[Region] = ()) -> Layer:
    """The features of a path, a GeoDataFrame, a GeoSeries or an array (n, 2, 2).

    Of a large file, only the features in `regions` are read.
    """
    selection = selection or Selection()
    if isinstance(source, str | os.PathLike):
        layer = _from_file(find_layer(source, selection), selection, regions)
    elif selection.layer is not None or selection.where is not None:
        raise InputError(f"layer and where apply to files. Select the rows of the {selection.role} yourself.")
    elif isinstance(source, geopandas.GeoDataFrame | geopandas.GeoSeries):
        layer = _from_frame(source, selection, f"the {selection.role}")
    else:
        layer = _from_array(source, selection)
    _check_size(len(layer), layer.name)
    if not len(layer.corners):
        condition = f" where {selection.where}" if selection.where else ""
        raise EmptyInputError(f"There are no features with a geometry in {layer.name}{condition}.")
    _check_degrees(layer.corners, layer.crs, layer.name, selection)
    return layer


def _from_file(file: FileLayer, selection: Selection, regions: Sequence[Region]) -> Layer:
    crs = parse_crs(selection.crs or file.crs)
    parts = [region.boxes(crs) for region in regions] if _is_large(file) else []
    known = [part for part in parts if part is not None]
    boxes = np.concatenate(known) if 0 < len(known) == len(parts) else None
    if boxes is None and selection.where is None:
        _check_size(file.size, str(file.path))
    features = read_features(file, selection, boxes)
    layer, notes = _from_frame(features, selection, str(file.path)), features.attrs.pop("notes")
    if boxes is not None:
        if not len(layer) and len(extent := read_extent(file, selection)):
            corners = extent[np.isfinite(extent).all(axis=1)].reshape(-1, 2)
            _check_degrees(corners, crs, layer.name, selection)
            raise far_apart(regions[0], layer.name, corners, crs)
        notes.append(f"Read only the {len(layer):,} features of {file.path.name} near the data.")
    return replace(layer, notes=tuple(notes), is_part=boxes is not None or selection.where is not None)


def _is_large(file: FileLayer) -> bool:
    if file.size >= 0:
        return file.size > READ_WHOLE
    return not file.path.exists() or file.path.stat().st_size > READ_WHOLE * _FEATURE_BYTES


def far_apart(region: Region, name: str, corners: Floats, crs: str | None) -> NoOverlapError:
    """The error for a map, with these corners, that has nothing in the region around the data."""
    return NoOverlapError(
        f"Nothing in {name} lies within max_shift ({region.limit}) of the data. The data covers "
        f"{region.describe(crs)}; the map covers {describe_box(box_around(corners), crs)}. Check both CRSs, "
        'raise max_shift (--max-shift), or use pose="any" (--pose any).'
    )


def _from_frame(frame: Any, selection: Selection, name: str) -> Layer:
    if isinstance(frame, geopandas.GeoSeries):
        frame = geopandas.GeoDataFrame(geometry=frame)
    if getattr(frame, "active_geometry_name", None) not in frame.columns:
        raise EmptyInputError(f"There is no geometry in {name}.")
    ids = frame.index.to_flat_index()
    if selection.id_field is not None:
        ids = pandas.Index(_column(frame, selection.id_field, name))
    if ids.hasnans or not ids.is_unique:
        fault = "some are empty" if ids.hasnans else f"{ids[ids.duplicated()].tolist()[0]!r} occurs twice"
        raise InputError(
            f"The ids of {name} ({selection.id_field or 'its index'}) do not tell its features apart: "
            f"{fault}. Use a unique index, or choose a field with {selection.option('id_field')}."
        )
    classes = None if selection.class_field is None else _column(frame, selection.class_field, name)
    return Layer(name, ids, parse_crs(selection.crs or (frame.crs and frame.crs.srs)), frame, classes)


def _column(frame: geopandas.GeoDataFrame, wanted: str, name: str) -> pandas.Series:
    """An attribute by its name, in any letter case; "fid" is the feature id unless a field has that name."""
    columns = [column for column in frame.columns if column != frame.active_geometry_name]
    for column in sorted(columns, key=lambda column: column != wanted):
        if str(column).casefold() == wanted.casefold():
            check_single(frame, [column], name)
            return frame[column]
    if str(frame.index.name).casefold() == wanted.casefold():
        return frame.index.to_series()
    listing = ", ".join(map(str, columns)) or "none"
    raise InputError(f"There is no field {wanted!r} in {name}. Its fields are: {listing}.")


def _from_array(source: Any, selection: Selection) -> Layer:
    name = f"the {selection.role}"
    expected = (
        f"The {selection.role} must be a path, a GeoDataFrame or an array of segments of shape (n, 2, 2)"
    )
    try:
        segments = np.ascontiguousarray(source, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected}, not this {type(source).__name__}.") from error
    if segments.size and segments.shape[1:] != (2, 2):
        raise InputError(f"{expected}, not {type(source).__name__} of shape {np.shape(source)}.")
    if selection.id_field is not None or selection.class_field is not None:
        raise InputError(f"The {selection.role} is an array, which has no id field or class field.")
    segments = segments.reshape(-1, 2, 2)
    if not np.isfinite(segments).all():
        row = np.argmin(np.isfinite(segments).all(axis=(1, 2)))
        raise InputError(f"Row {row} of {name} has a coordinate that is NaN or infinite.")
    return Layer(name, pandas.RangeIndex(len(segments)), parse_crs(selection.crs), segments)


def _check_size(size: int, name: str) -> None:
    if size > MAX_FEATURES:
        raise LimitError(f"There are {size:,} features in {name}; the limit is {MAX_FEATURES:,}.")


def _check_degrees(corners: Floats, crs: str | None, name: str, selection: Selection) -> None:
    """GeoJSON without a `crs` member claims to be in degrees, whatever it holds."""
    if crs is None or not is_geographic(crs):
        return
    box = box_around(corners)
    if (np.abs(box) > [360, 90, 360, 90]).any():
        remedy = selection.remedy(
            "crs", "Give its true CRS with {}, or 'none' if it has none", "Save it with its true CRS"
        )
        raise CRSError(
            f"The CRS of {name} is {system(crs).name}, in degrees, but its coordinates are no longitudes and "
            f"latitudes: {describe_box(box, None)}. {remedy}."
        )
