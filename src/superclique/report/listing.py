"""The rows of the report: every finding and every feature, each with its lines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas as pd
import shapely

from ..arrays import Floats, Ints, Mask, bounds, ranges
from ..changes.chainage import segments_of
from ..io.text import id_texts
from ..plot.view import MapView, touching
from ..segments.geometry import lengths, points_along
from ..segments.linework import Linework

if TYPE_CHECKING:
    from ..maps.result import MatchResult

KINDS = ("missing", "gap", "new", "review", "matched", "unobserved", "map", "data")
FINDINGS = KINDS[:3]
IN_QUESTION = KINDS[:4]
DATES = ["date", "after", "by"]

_SIMPLIFY = 0.05  # of the tolerance; the lines of findings come back as decisions, and join the register


@dataclass(frozen=True, eq=False)
class Listing:
    """A `table` of rows, of which each has the next `count` of the `segments`, in the view's plane.

    The table has the `kind`, `id`, `probability`, `length` and dates; `feature`, the row in the map or -1;
    `line`, the row in the data or -1; and `settled`, the row of a decision or -1. Findings come first, the
    likeliest at the top, and then the features under review.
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
    table = pd.concat([table for table, _, _ in parts], ignore_index=True)
    numbered = ["feature", "line", "settled"]
    table = table.reindex(columns=["kind", "id", "probability", "length", *DATES, *numbered])
    table[numbered] = table[numbered].fillna(-1).astype(int)

    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    row = np.concatenate([start + own for start, (_, _, own) in zip(starts, parts, strict=False)])
    segments = np.concatenate([segments for _, segments, _ in parts])
    near = np.flatnonzero(touching(segments, view.surroundings))
    near = near[np.argsort(row[near], kind="stable")]
    rank = np.maximum(pd.Index(KINDS).get_indexer(table["kind"]), len(FINDINGS) - 1)
    urgency = np.where(rank < len(IN_QUESTION), -table["probability"].fillna(0).round(2), 0)
    longest = np.where(rank < len(IN_QUESTION), -table["length"].fillna(0), 0)
    listing = Listing(table, segments[near], np.bincount(row[near], minlength=len(table)))
    return listing[np.lexsort((longest, urgency, np.minimum(rank, len(IN_QUESTION))))]


Part = tuple[pd.DataFrame, Floats, Ints]  # rows, their segments, and the row of each


def _map_rows(result: "MatchResult", view: MapView) -> Part:
    features = result.features
    table = pd.DataFrame(
        {
            "kind": features["status"].to_numpy(object) if view.registered else "map",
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
        gone = result.gone.assign(feature=features.index.get_indexer(result.gone["map_id"]))
        longest = gone.sort_values("length").drop_duplicates("feature", keep="last").set_index("feature")
        table = table.join(longest.loc[_is_missing(result, longest), DATES])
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
    table = pd.DataFrame(gaps[["probability", "length", *DATES]]).assign(
        kind="gap",
        id=id_texts(gaps["map_id"]),
        feature=result.features.index.get_indexer(gaps["map_id"]),
        settled=result.settlement.on_gone[is_gap],
    )
    return table, *_drawn(gaps, result, view)


def _new_rows(result: "MatchResult", view: MapView) -> Part:
    new = result.new
    table = pd.DataFrame(new).reindex(columns=["probability", "length", *DATES])
    table = table.assign(kind="new", id=[f"new {row}" for row in new.index], settled=result.settlement.on_new)
    return table, *_drawn(new, result, view)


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
