"""The next edition of a register, and the log of what was done to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import geopandas
import numpy as np
import pandas
import shapely

from ..arrays import Mask
from ..errors import InputError
from .chainage import Chainage, Spans, collected
from .decisions import Settlement, settle
from .new_ids import new_ids
from .register import Register
from .reshape import in_own_terms, remains, snapped

THRESHOLD = 0.5
"""By default a finding is acted on if it is likelier than not, which makes the fewest errors."""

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
    `id_field` holds if there is one, and the `attributes`; their other columns are empty.
    """
    if (
        isinstance(threshold, bool)
        or not isinstance(threshold, int | float | np.number)
        or not 0 <= threshold <= 1
    ):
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
    shapes, ids = in_own_terms(register, lines[is_added], geometry), new_ids(register.ids, is_added.sum())
    gains["action"] = np.where(is_added, "added", "left out")
    gains["map_id"] = pandas.Series(ids, gains.index[is_added], object)
    gains.loc[is_added, "length"] = shapely.length(lines[is_added])
    gains.loc[is_added, "geometry"] = shapes

    kept = register.frame.set_geometry(geometry, crs=register.frame.crs)
    kept = kept[~np.isin(np.arange(len(kept)), removed)]
    index = ids if id_field is None else new_ids(register.frame.index.to_flat_index(), len(ids))
    values = {**(attributes or {}), **({} if id_field is None else {id_field: ids})}
    log = pandas.concat([losses, gains], ignore_index=True).reindex(columns=[*LOG, "geometry"])
    return Edition(
        _extended(kept, shapes, index, values), geopandas.GeoDataFrame(log, crs=kept.crs), settled.decisions
    )


def _losses(
    register: Register,
    gone: geopandas.GeoDataFrame,
    settled: Settlement,
    undecided: pandas.Index,
    threshold: float,
) -> tuple[pandas.DataFrame, Spans]:
    """A row of the log for each loss, with a `reason` if it is not acted on, and the stretches to cut."""
    found = register.on_features(register.placed(gone), gone["map_id"])
    free = found.minus(settled.standing + settled.removed)
    entries, rows = _entries(
        gone, "gone", settled, np.isin(np.arange(len(settled.decisions)), settled.removed.row)
    )
    spans = Spans(rows[settled.removed.row], settled.removed.low, settled.removed.high)
    spans += free[
        (settled.on_gone[free.row] < 0)
        & (free.length >= np.minimum(register.tolerance, found.totals(len(gone))[free.row]) * (1 - 1e-6))
    ]
    feature, is_open = register.rows_of(entries["map_id"]), (entries["basis"] == "probability").to_numpy()
    reasons = {
        "a person marked it wrong": entries["decision"] == "wrong",
        "it is not on the map any more": spans.totals(len(entries)) == 0,
        "it is less likely than the threshold": is_open & ~(entries["probability"] >= threshold),
        "the feature is undecided or unobserved": is_open & np.isin(feature, register.rows_of(undecided)),
        _AREA: register.is_area[feature],
    }
    entries["reason"] = np.select([np.asarray(holds, bool) for holds in reasons.values()], list(reasons), "")
    spans = spans[(entries["reason"] == "").to_numpy()[spans.row]]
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
    tolerance = register.tolerance
    entries, rows = _entries(new, "new", settled, settled.planted)
    found = Chainage.of(register.placed(new), tolerance)
    free = found.whole.minus(settled.on_gains)
    free = free[settled.on_new[free.row] < 0]
    shapes = collected(found.cut(free), free.row, len(entries))
    shapes[rows[settled.planted]] = register.placed(settled.decisions[settled.planted])

    own = Chainage.of(shapes, tolerance)
    near = network[np.unique(shapely.STRtree(network).query(own.lines, "dwithin", tolerance)[1])]
    mapped = own.along(near, tolerance, nearest=False)
    rest = own.whole.minus(
        mapped[mapped.length > np.minimum(2 * tolerance, own.whole.length[own.line_of(mapped)] / 2)]
    )
    is_whole = np.isclose(
        rest.length, shapely.length(np.r_[register.placed(new), shapes[len(new) :]])[rest.row]
    )
    rest = rest[(rest.length >= 2 * tolerance) | is_whole]
    reasons = {
        "a person marked it wrong": entries["decision"] == "wrong",
        "the map has it already": rest.totals(len(entries)) == 0,
        "it is less likely than the threshold": (entries["basis"] == "probability")
        & ~(entries["probability"] >= threshold),
        _AREA: np.full(len(entries), 2 * register.is_area.sum() > len(register.frame)),
    }
    entries["reason"] = np.select([np.asarray(holds, bool) for holds in reasons.values()], list(reasons), "")
    rest = rest[(entries["reason"] == "").to_numpy()[rest.row]]
    return entries, collected(snapped(own.cut(rest), network, tolerance), rest.row, len(entries))


def _entries(
    findings: geopandas.GeoDataFrame, change: str, settled: Settlement, acting: Mask
) -> tuple[pandas.DataFrame, np.ndarray]:
    """Rows of the log: the findings, and then those of the `acting` decisions that settle none of them.

    Also returns the row that stands for each decision. If one settles several findings, that is the first.
    """
    decisions, by = settled.decisions, settled.on_gone if change == "gone" else settled.on_new
    table = pandas.DataFrame(settled.marked(findings, change)).reset_index(drop=True)
    table["decided"] = decisions["decided"].reindex(by).to_numpy()
    table["basis"] = np.where(by < 0, "probability", "decision")
    rows = np.full(len(decisions) + 1, -1)
    rows[by[::-1]] = np.arange(len(by))[::-1]
    alone = np.flatnonzero(acting & (rows[:-1] < 0))
    rows[alone] = len(table) + np.arange(len(alone))
    extra = pandas.DataFrame(decisions.iloc[alone]).assign(basis="decision")
    entries = pandas.concat([table, extra], ignore_index=True)
    return entries.astype({"geometry": object, "map_id": object}), rows[:-1]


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
