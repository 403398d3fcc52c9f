"""The layers of `result.gpkg`, and how QGIS is to draw them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import geopandas
import pandas as pd

from ..io.attributes import storable, storable_layer
from ..io.decisions import VERSION
from ..io.geopackage import StyledLayer, write_geopackage
from ..io.layer_files import driver_for, write_layer
from ..io.styles import Style, Symbol
from ..maps.control import links_of
from ..plot.palette import KIND_COLOURS, PENS, STATUSES, VERDICT_COLOURS
from .extras import Extras

if TYPE_CHECKING:
    from ..maps.result import MatchResult

_GREY = "#6b7686"
_EARLIER = {"decision": "earlier_decision", "note": "earlier_note"}


def _symbol(pen: str, arrow: bool = False) -> Symbol:
    return Symbol(PENS[pen].label, PENS[pen].colour, 1.3 * PENS[pen].width, arrow)


# The widths were chosen by eye.
BY_STATUS = Style({status: _symbol(status) for status in STATUSES}, "status")
BY_KIND = Style({kind: Symbol(kind.capitalize(), colour, 1) for kind, colour in KIND_COLOURS.items()}, "kind")
BY_HOLDING = Style(
    {
        "true": Symbol("Registered", VERDICT_COLOURS["registered"], 0.3, fill=0),
        "false": Symbol("Not registered", VERDICT_COLOURS["failed"], 0.3),
    },
    "holds",
)
BY_OUTCOME = Style(
    {
        "applied": Symbol("Applied", VERDICT_COLOURS["registered"], 2),
        "misfit": Symbol("No longer fits", VERDICT_COLOURS["failed"], 3),
    }
    | {outcome: Symbol(outcome.capitalize(), _GREY, 1) for outcome in ("done", "superseded", "waiting")},
    "outcome",
)
BY_CONFLICT = Style(
    {"true": Symbol("Conflict", VERDICT_COLOURS["failed"], 2.5), "false": Symbol("No conflict", _GREY, 1)},
    "conflict",
)


def layers_of(result: "MatchResult", extras: Extras, totals: pd.DataFrame) -> Iterator[StyledLayer]:
    """Each layer in turn, so that only one is in memory. Without a registration there are just two."""
    features = _with_ids(result.reference, "map_id", result.features)
    yield StyledLayer("features", "The map's features, with their status", features, BY_STATUS)
    if result.verdict == "registered":
        yield from _changes(result)
        yield from _asked_for(result, extras, totals)
        link = Style({"": Symbol("Link", _GREY, 1, arrow=True)})
        links = storable_layer(links_of(result))
        yield StyledLayer("links", "From the data to the map, for each pair", links, link)
        arrows = Style({"": _symbol("residual", arrow=True)})
        yield StyledLayer("residuals", "The error left in each held-out block", result.controls, arrows)
        if len(result.coverage):
            yield StyledLayer("coverage", "Where the registration holds", result.coverage, BY_HOLDING)
    if len(result.decisions):
        decisions = _with_ids(result.decisions.assign(format_version=VERSION), "decision_id")
        yield StyledLayer("decisions", "What people decided, and whether it fits", decisions, BY_OUTCOME)
    paired = pd.DataFrame({"paired": result.lines.index.isin(result.pairs["data_id"])})
    style = BY_KIND if result.raster else Style({"": Symbol("Data", _GREY, 1)})
    yield StyledLayer(
        "lines", "The data's lines, as given", _with_ids(result.lines, "data_id", paired), style
    )


def _changes(result: "MatchResult") -> Iterator[StyledLayer]:
    """The losses and the new lines. The fields `decision` and `note` are left for the user to add."""
    for change, table, pen, description in (
        ("gone", result.gone, "missing", "Stretches of the map that are absent"),
        ("new", result.new, "new", "Lines that the map lacks"),
    ):
        if len(result.decisions):
            table = result.settlement.marked(table, change).rename(columns=_EARLIER)
        yield StyledLayer(change, description, _with_ids(table, f"{change}_id"), Style({"": _symbol(pen)}))


def _asked_for(result: "MatchResult", extras: Extras, totals: pd.DataFrame) -> Iterator[StyledLayer]:
    if len(extras.zones):
        whole = totals[(totals["row"] >= 0) & (totals["period"] == "")].drop(columns=["row", "period"])
        zones = geopandas.GeoDataFrame(storable(whole.reset_index(drop=True)), geometry=extras.zones.geometry)
        yield StyledLayer(
            "zones", "The totals of each zone", zones, Style({"": Symbol("Zone", _GREY, 1.5, fill=0)})
        )
    if extras.carry or extras.carry_one_way:
        values = result.carried(extras.carry, one_way=extras.carry_one_way)
        conflict = values.iloc[:, 2::3].any(axis=1).rename("conflict")
        shapes = result.reference[[result.reference.active_geometry_name]]
        carried = _with_ids(shapes, "map_id", pd.concat([conflict, values], axis=1))
        yield StyledLayer("carried", "The data's attributes, on the map's features", carried, BY_CONFLICT)


def write_lines(lines: geopandas.GeoDataFrame, path: Path) -> None:
    """What `extract_lines` found, in the format that the path implies. A GeoPackage gets a style."""
    if driver_for(path) == "GPKG":
        write_geopackage(path, [StyledLayer("lines", "The lines of a radar image", lines, BY_KIND)])
    else:
        write_layer(lines, path)


def _with_ids(
    layer: geopandas.GeoDataFrame, name: str, findings: pd.DataFrame | None = None
) -> geopandas.GeoDataFrame:
    """The ids, our findings, the user's own columns, and last the geometry."""
    own = pd.DataFrame(layer).drop(columns=layer.active_geometry_name)
    parts = [pd.DataFrame({name: layer.index}), findings, own]
    table = pd.concat([part.reset_index(drop=True) for part in parts if part is not None], axis=1)
    return geopandas.GeoDataFrame(storable(table), geometry=layer.geometry.array)
