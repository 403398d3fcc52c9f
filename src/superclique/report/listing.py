"""The rows of the report: every finding and every feature, each with its lines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas as pd
import shapely

from ..arrays import Floats, Ints, Mask, bounds, ranges
from ..changes.editing.chainage import segments_of
from ..io.text import id_texts
from ..plot.view import MapView, touching
from ..segments.geometry import lengths, points_along
from ..segments.linework import Linework

if TYPE_CHECKING:
    from ..maps.result import MatchResult

FINDINGS = ("missing", "gap", "new")
IN_QUESTION = (*FINDINGS, "review")
KINDS = (*IN_QUESTION, "matched", "unobserved", "map", "data")
DATES = ["date", "after", "by"]

_NUMBERED = (*DATES, "feature", "line", "settled")
# Of the tolerance, by judgement: the lines of findings come back as decisions, and join the register.
_SIMPLIFY = 0.05


@dataclass(frozen=True, eq=False)
class Listing:
    """A `table` of rows, of which each has the next `count` of the `segments`, in the view's plane.

    The table has the `kind`, `id`, `probability` and `length`. Its other columns hold positions, or -1:
    `feature` in the map, `line` in the data, `settled` among the decisions, and the dates in the timeline.
    Findings come first, the likeliest at the top, and then the features under review.
    """

    table: pd.DataFrame
    segments: Floats
    count: Ints

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Ints) -> "Listing":
        segments = self.segments[ranges(self.first[rows], self.count[rows])[1]]
        return Listing(self.table.iloc[rows].reset_index(drop=True), segments, self.count[rows])

    @property
    def first(self) -> Ints:
        return np.cumsum(self.count) - self.count

    @property
    def in_question(self) -> int:
        """The number of rows at the top that someone should look at."""
        return int(self.table["kind"].isin(IN_QUESTION).sum())

    def middles(self) -> Floats:
        """The point half way along each row, or NaN."""
        size, middles = lengths(self.segments), np.full((len(self), 2), np.nan)
        run, drawn = np.r_[0, size.cumsum()], self.count > 0
        first, stop = self.first[drawn], (self.first + self.count)[drawn]
        half = (run[first] + run[stop]) / 2
        at = np.clip(np.searchsorted(run, half) - 1, first, stop - 1)
        share = (half - run[at]) / np.maximum(size[at], np.finfo(float).tiny)
        middles[drawn] = points_along(self.segments[at], share[:, None])[:, 0]
        return middles

    def squares(self, least: float, most: float) -> tuple[Floats, Floats]:
        """The centre and side of a chip of each row. Of one that is too long, it shows the middle."""
        boxes = np.array([bounds(own) for own in np.split(self.segments, self.first[1:])])
        side = np.maximum(1.5 * np.ptp(boxes, axis=1).max(axis=1), least)
        return np.where(side[:, None] <= most, boxes.mean(axis=1), self.middles()), np.minimum(side, most)


def listing_of(result: "MatchResult", view: MapView) -> Listing:
    """A row for each feature of the map and of line data, for each gap, and for each new line."""
    parts = [_map_rows(result, view)]
    if result.inputs.data_layer is not None and result.inputs.data_lines is not None:
        parts.append(_data_rows(result, result.inputs.data_lines, view))
    if view.registered:
        parts += [_gap_rows(result, view), _new_rows(result, view)]
    table = pd.concat([_completed(table) for table, _, _ in parts], ignore_index=True)

    question = np.flatnonzero(table["kind"].isin(IN_QUESTION))
    longest, likeliest = -table[["length", "probability"]].iloc[question].fillna(0).to_numpy().T
    is_review = (table["kind"].iloc[question] == "review").to_numpy()
    first = question[np.lexsort((longest, likeliest.round(2), is_review))]
    order = np.r_[first, np.delete(np.arange(len(table)), question)]

    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    row = np.argsort(order)[
        np.concatenate([start + part[2] for start, part in zip(starts, parts, strict=False)])
    ]
    segments = np.concatenate([segments for _, segments, _ in parts])
    near = np.flatnonzero(touching(segments, view.surroundings))
    near = near[np.argsort(row[near], kind="stable")]
    table = table.iloc[order].reset_index(drop=True)
    return Listing(table, segments[near], np.bincount(row[near], minlength=len(table)))


def _completed(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of one part with all the columns, in types that stay small on a map of millions."""
    table = table.assign(**{name: np.int32(-1) for name in _NUMBERED if name not in table})
    types = {"kind": pd.CategoricalDtype(KINDS), "id": "string", "probability": float, "length": float}
    types |= dict.fromkeys(_NUMBERED, np.int32)
    return table.reindex(columns=list(types)).astype(types)


Part = tuple[pd.DataFrame, Floats, Ints]  # rows, their segments, and the row of each


def _map_rows(result: "MatchResult", view: MapView) -> Part:
    features = result.features
    table = pd.DataFrame(
        {
            "kind": features["status"].array if view.registered else "map",
            "id": id_texts(features.index),
            "probability": features["p_missing"].to_numpy(),
            "length": features["length"].to_numpy(),
            "feature": np.arange(len(features)),
        }
    )
    if not len(view.lines):
        return table, view.lines, np.zeros(0, int)
    segments, row = _in_order(result.inputs.map_lines, view.lines)
    if view.registered:
        # A feature that has gone is one row, dated by its longest stretch.
        gone = result.gone[_is_missing(result, result.gone)]
        longest = gone.sort_values("length").drop_duplicates("map_id", keep="last")
        dates = pd.DataFrame(_dates(longest, view), features.index.get_indexer(longest["map_id"]))
        table[DATES] = dates.reindex(table.index, fill_value=-1)
        table["settled"] = result.settlement.on_features
    return table, segments, row


def _data_rows(result: "MatchResult", lines: Linework, view: MapView) -> Part:
    ids = result.lines.index
    length = lines.feature_lengths(len(ids)) * view.ground
    table = pd.DataFrame({"kind": "data", "id": id_texts(ids), "length": length, "line": np.arange(len(ids))})
    return table, *_in_order(lines, view.data)


def _gap_rows(result: "MatchResult", view: MapView) -> Part:
    is_gap = ~_is_missing(result, result.gone)
    gaps = result.gone[is_gap]
    table = pd.DataFrame(gaps[["probability", "length"]]).assign(
        **_dates(gaps, view),
        kind="gap",
        id=id_texts(gaps["map_id"]),
        feature=result.features.index.get_indexer(gaps["map_id"]),
        settled=result.settlement.on_gone[is_gap],
    )
    return table, *_drawn(gaps, result, view)


def _new_rows(result: "MatchResult", view: MapView) -> Part:
    new = result.new
    table = pd.DataFrame(new[["probability", "length"]]).assign(**_dates(new, view))
    table = table.assign(kind="new", id=[f"new {row}" for row in new.index], settled=result.settlement.on_new)
    return table, *_drawn(new, result, view)


def _dates(findings: pd.DataFrame, view: MapView) -> dict[str, Ints]:
    """For each of `DATES`, the first column of the timeline that has a finding's, or -1."""
    columns = view.timeline.columns
    first = pd.Series(np.arange(len(columns)), columns)[columns.notna() & ~columns.duplicated()]
    return {name: first.reindex(findings[name], fill_value=-1).to_numpy() for name in DATES}


def _is_missing(result: "MatchResult", gone: pd.DataFrame) -> Mask:
    return gone["map_id"].isin(result.features.index[result.features["status"] == "missing"]).to_numpy()


def _drawn(findings: geopandas.GeoDataFrame, result: "MatchResult", view: MapView) -> tuple[Floats, Ints]:
    shapes = shapely.transform(findings.geometry.to_numpy(), view.from_map)
    return segments_of(shapely.simplify(shapes, _SIMPLIFY * result.tolerance / view.ground))


def _in_order(lines: Linework, drawn: Floats) -> tuple[Floats, Ints]:
    """Each feature's parts of the `drawn` segments, from its start to its end, and the feature of each."""
    forwards = lines.owner_span[:, :1] <= lines.owner_span[:, 1:]
    order = np.argsort(2 * lines.owner_feature + lines.owner_span.min(axis=1), kind="stable")
    shares = np.where(forwards, lines.owner_part, lines.owner_part[:, ::-1])
    return points_along(drawn[lines.owner_segment[order]], shares[order]), lines.owner_feature[order]
