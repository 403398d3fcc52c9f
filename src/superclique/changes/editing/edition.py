"""The next edition of a register, and the log of what was done to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ...arrays import Floats, Ints, Mask
from ...errors import InputError
from .chainage import Chainage, Spans, collected, only
from .decisions import Settlement, settle
from .new_ids import new_ids
from .register import Register
from .reshape import in_own_terms, remains, snapped, with_heights
from .sizes import resized

THRESHOLD = 0.5  # by default, since acting on what is likelier than not makes the fewest errors

LOG = (
    "map_id",
    "action",
    "basis",
    "probability",
    "length",
    "date",
    "after",
    "by",
    "note",
    "decided",
    "reason",
)
_STUB = 2.0  # tolerances, by judgement: what is left of a new line must be longer than its ends may snap
_AREA = "the map's features are areas, whose outlines are not edited"


@dataclass(frozen=True, eq=False)
class Edition:
    """The new `features`, the `log` of changes made and not made, and what came of the `decisions`."""

    features: geopandas.GeoDataFrame
    log: geopandas.GeoDataFrame
    decisions: geopandas.GeoDataFrame


def next_edition(
    register: Register,
    gone: geopandas.GeoDataFrame,
    new: geopandas.GeoDataFrame,
    decisions: geopandas.GeoDataFrame,
    *,
    undecided: pandas.Index,
    threshold: float = THRESHOLD,
    id_field: str | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> Edition:
    """Apply the decisions, and then the findings with a probability of `threshold` or more.

    Only a decision changes a feature whose id is in `undecided`. New features get ids, which the column
    `id_field` holds if there is one, and the `attributes`; their other columns are empty, but for those that
    hold a length or an area, which all edited features get afresh.
    """
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"threshold must be a probability from 0 to 1, not {threshold!r}.")
    settled = settle(register, gone, new, decisions)
    geometry, network = register.geometry.copy(), register.lines.copy()

    losses, cuts = _losses(register, gone, settled, undecided, threshold)
    rows, shapes_left, lines_left = remains(register, cuts)
    geometry[rows], network[rows] = shapes_left, lines_left
    removed = rows[shapely.is_missing(geometry[rows])]
    is_removed = np.isin(register.rows_of(losses["map_id"]), removed)
    losses["action"] = np.select([losses["reason"] != "", is_removed], ["kept", "removed"], "cut")

    gains, lines = _gains(register, new, settled, network, threshold)
    is_added = (gains["reason"] == "").to_numpy()
    shapes = with_heights(in_own_terms(register, lines[is_added], geometry), geometry)
    ids = new_ids(register.ids, int(is_added.sum()))
    gains["action"] = np.where(is_added, "added", "left out")
    gains["map_id"] = pandas.Series(ids, gains.index[is_added], object)
    gains.loc[is_added, "length"] = shapely.length(lines[is_added])
    gains.loc[is_added, "geometry"] = shapes

    stays = np.delete(np.arange(len(geometry)), removed)
    names = register.frame.columns  # of which any that repeat are told apart until the end
    unique = [object() if again else name for name, again in zip(names, names.duplicated(), strict=True)]
    frame = register.frame.set_axis(unique, axis=1)
    kept = frame.set_geometry(geometry, crs=frame.crs).iloc[stays]
    index = ids if id_field is None else new_ids(register.frame.index.to_flat_index(), len(ids))
    values = {**(attributes or {}), **({} if id_field is None else {id_field: ids})}
    features = resized(
        frame,
        _sizes(register.geometry, register.lines),
        _extended(kept, shapes, index, values),
        _sizes(np.r_[geometry[stays], shapes], np.r_[network[stays], lines[is_added]]),
        np.r_[np.isin(stays, rows), np.ones(len(shapes), bool)],
    ).set_axis(names, axis=1)
    log = pandas.concat([losses, gains], ignore_index=True).reindex(columns=[*LOG, "geometry"])
    return Edition(features, geopandas.GeoDataFrame(log, crs=kept.crs), settled.decisions)


def _sizes(shapes: np.ndarray, lines: np.ndarray) -> Floats:
    """Each feature's length and area in its own CRS, and the length of its line on the ground."""
    return np.array([shapely.length(shapes), shapely.area(shapes), shapely.length(lines)])


def _losses(
    register: Register,
    gone: geopandas.GeoDataFrame,
    settled: Settlement,
    undecided: pandas.Index,
    threshold: float,
) -> tuple[pandas.DataFrame, Spans]:
    """A row of the log for each loss, with a `reason` if it is not acted on, and the stretches to cut."""
    entries, rows = _entries(gone, "gone", settled, np.unique(settled.removed.row))
    is_open, feature = (entries["basis"] == "probability").to_numpy(), register.rows_of(entries["map_id"])
    found = register.on_features(only(register.placed(entries), is_open), entries["map_id"])
    spans = found.minus(settled.standing + settled.removed, register.tolerance)
    spans += replace(settled.removed, row=rows[settled.removed.row])
    spans = _acted_on(
        entries,
        spans,
        threshold,
        {
            "it is not on the map any more": spans.totals(len(entries)) == 0,
            "the feature is undecided or unobserved": is_open & np.isin(feature, register.rows_of(undecided)),
            _AREA: register.is_area[feature],
        },
    )
    acted = np.unique(spans.row)
    pieces = collected(register.chainage.cut(spans), spans.row, len(entries))[acted]
    entries.loc[acted, "geometry"] = register.from_plane(pieces)
    entries.loc[acted, "length"] = shapely.length(pieces)
    entries["map_id"] = np.where(feature >= 0, register.ids.to_numpy(object)[feature], entries["map_id"])
    return entries, spans


def _gains(
    register: Register,
    new: geopandas.GeoDataFrame,
    settled: Settlement,
    network: np.ndarray,
    threshold: float,
) -> tuple[pandas.DataFrame, np.ndarray]:
    """A row of the log for each new line, with a `reason` if it is not added, and its shape in the plane."""
    tolerance, stub = register.tolerance, _STUB * register.tolerance
    entries, rows = _entries(new, "new", settled, np.flatnonzero(settled.planted))
    found = Chainage.of(register.placed(new), tolerance)
    free = found.whole[settled.on_new[found.owner] < 0].minus(settled.on_gains, stub)
    shapes = np.full(len(entries), None)
    shapes[(entries["basis"] == "probability")] = collected(found.cut(free), free.row, len(new))[
        settled.on_new < 0
    ]
    shapes[rows[settled.planted]] = register.placed(settled.decisions[settled.planted])

    own = Chainage.of(shapes, tolerance)
    near = network[np.unique(shapely.STRtree(network).query(own.lines, "dwithin", tolerance)[1])]
    mapped = own.along(near, tolerance, nearest=False)
    # Where two lines meet at a sharp angle, or end to end, they run together for a short way.
    mapped = mapped[mapped.length > np.minimum(stub, own.whole.length[own.line_of(mapped)] / 2)]
    spans = own.whole.minus(mapped, stub)
    spans = _acted_on(
        entries,
        spans,
        threshold,
        {
            "the map has it already": spans.totals(len(entries)) == 0,
            _AREA: np.full(len(entries), 2 * register.is_area.sum() > len(register.frame)),
        },
    )
    return entries, collected(snapped(own.cut(spans), network, tolerance), spans.row, len(entries))


def _entries(
    findings: geopandas.GeoDataFrame, change: str, settled: Settlement, acting: Ints
) -> tuple[pandas.DataFrame, Ints]:
    """Rows of the log, and the one that stands for each of the `acting` decisions.

    Such a decision takes the place of the findings that it settles, with the evidence of the first.
    """
    decisions, by = settled.decisions, settled.on_gone if change == "gone" else settled.on_new
    table = pandas.DataFrame(settled.marked(findings, change)).reset_index(drop=True)
    table = table.assign(row=by, decided=decisions["decided"].reindex(by).to_numpy())
    table = table[~(table["row"].duplicated() & table["row"].isin(acting))]
    alone = np.setdiff1d(acting, by)
    entries = pandas.concat(
        [table, pandas.DataFrame(decisions.iloc[alone]).assign(row=alone)], ignore_index=True
    )
    entries["basis"] = np.where(entries["row"] < 0, "probability", "decision")
    rows = np.full(len(decisions) + 1, -1)
    rows[entries["row"]] = entries.index
    return entries.astype({"geometry": object, "map_id": object}), rows[:-1]


def _acted_on(
    entries: pandas.DataFrame, spans: Spans, threshold: float, objections: dict[str, Mask]
) -> Spans:
    """Give each entry the first `reason` against it, and return the spans of those that have none."""
    is_unlikely = (entries["basis"] == "probability") & ~(entries["probability"] >= threshold)
    objections = {
        "a person marked it wrong": (entries["decision"] == "wrong").to_numpy(bool),
        "it is less likely than the threshold": is_unlikely.to_numpy(bool),
    } | objections
    entries["reason"] = np.select(list(objections.values()), list(objections), "")
    return spans[(entries["reason"] == "").to_numpy()[spans.row]]


def _extended(
    kept: geopandas.GeoDataFrame, shapes: np.ndarray, index: pandas.Index, values: Mapping[str, Any]
) -> geopandas.GeoDataFrame:
    """A table with rows added. Columns of whole numbers or truth values stay so, and admit empty cells."""
    if not len(shapes):
        return kept
    added = geopandas.GeoDataFrame(dict(values), geometry=shapes, crs=kept.crs, index=range(len(shapes)))
    if kept.active_geometry_name != "geometry":
        added = added.rename_geometry(kept.active_geometry_name)
    exact = [name for name, column in kept.items() if column.dtype.kind in "biu" and name not in values]
    kept = kept.astype(kept[exact].convert_dtypes().dtypes.to_dict())
    joined = pandas.concat([kept, added], ignore_index=True)
    return joined.set_axis(kept.index.to_flat_index().append(index).rename(kept.index.name))
