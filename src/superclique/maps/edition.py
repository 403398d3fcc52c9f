"""From a match to the register that its decisions and its next edition work on."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas

from ..changes.editing.edition import Edition, next_edition
from ..changes.editing.register import Register
from ..io.options import Selection
from ..io.vector_files import find_layer
from ..io.vectors import Layer, read_layer
from ..segments.geometry import typical_length
from ..segments.linework import Tracing
from .outcome import Outcome
from .tracing import WIDEST_METRES

# These are judgements.
_PIXELS = 1.5  # two sightings of one line in speckle lie within this of each other
_METRES = 8.0  # and two drawings of one hedge within its crown
_OFFSETS = 3.0  # between two maps, this many median offsets hold nearly every pair
_SIMPLIFIED = 4.0  # the report's lines, which stray by `simplify`, must still lie on their features


def tolerance_of(result: Outcome) -> float:
    """The distance within which two lines are the same one, in the unit of the result."""
    inputs = result.inputs
    if result.raster is not None:
        own = _PIXELS * inputs.frame.scale * (result.warp.scale if result.warp else 1)
    else:
        least = typical_length(inputs.map_lines.segments) * inputs.frame.scale / 50
        own = np.fmax(_OFFSETS * result.pairs["offset"].median(), least)
    simplified = _SIMPLIFIED * result.settings.get("simplify", 0)
    return float(max(own, simplified, _METRES if inputs.frame.unit == "m" else 0))


def register_of(layer: Layer, tolerance: float, settings: dict[str, Any]) -> Register:
    """A layer with its own index, whose polygons are read as a match with these settings read them."""
    frame = layer.frame if layer.segments is not None else layer.frame.set_axis(layer.content.index)
    tracing = Tracing(tolerance / 50, WIDEST_METRES if layer.crs else None, settings.get("polygons", "auto"))
    return Register.of(frame, layer.ids, tolerance, tracing)


def map_selection(settings: dict[str, Any]) -> Selection:
    """How a match with these settings read its map."""
    named: dict[str, Any] = {name: settings.get(name) for name in ("layer", "where", "id_field", "encoding")}
    return Selection(crs=settings.get("map_crs"), **named)


def edition_of(
    layer: Layer,
    findings: tuple[geopandas.GeoDataFrame, geopandas.GeoDataFrame, pandas.Series],
    decisions: geopandas.GeoDataFrame,
    *,
    tolerance: float,
    settings: dict[str, Any],
    threshold: float,
) -> Edition:
    """The next edition of a map, given the losses, the new lines and the features' statuses.

    A match may have read only a part of a file, near the data or under a condition, and without M values.
    The edition is of the whole layer, and its new features get what they need to meet that condition.
    """
    gone, new, status = findings
    selection, attributes = map_selection(settings), {}
    if layer.is_part or Path(layer.name).exists():
        attributes = _named_constants(layer.frame, selection.where or "")
        whole = replace(selection, where=None, layer=find_layer(layer.name, selection).name, role="layer")
        layer = _with_others(read_layer(layer.name, whole), layer)
    register = register_of(layer, tolerance, settings)
    return next_edition(
        register,
        gone,
        new,
        decisions,
        undecided=status.index[status.isin(["review", "unobserved"])],
        threshold=threshold,
        id_field=_id_column(register.frame, selection.id_field),
        attributes=attributes,
    )


def _with_others(whole: Layer, part: Layer) -> Layer:
    """A layer with the features that only its part has: OpenStreetMap's closed ways come with a condition."""
    others = ~part.ids.isin(whole.ids)
    if not (part.is_part and others.any()):
        return whole
    content = pandas.concat([whole.content, part.content[others]])
    return replace(whole, ids=whole.ids.append(part.ids[others]), content=content)


def _named_constants(frame: geopandas.GeoDataFrame, condition: str) -> dict[str, Any]:
    """The fields that a condition names and on which all features agree, with their values."""
    named = [name for name in frame if re.search(rf"\b{re.escape(str(name))}\b", condition, re.IGNORECASE)]
    return {name: frame[name].iloc[0] for name in named if frame[name].nunique(dropna=False) == 1}


def _id_column(frame: geopandas.GeoDataFrame, id_field: str | None) -> str | None:
    """The column that `id_field` names in any letter case. There is none if the index holds the ids."""
    if id_field is None or id_field in frame:
        return id_field
    return next((name for name in frame if str(name).casefold() == id_field.casefold()), None)
