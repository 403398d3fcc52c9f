"""People's decisions, laid on a later run's findings by place and map id.

A decision is about the ground. A loss that is wrong and a new line that is confirmed both say that a line
*stands* there; the other two say that none does. So a hedge that a person has had removed from the register
does not come back as new, and one that a person has added is not lost again.
"""

from dataclasses import dataclass

import geopandas
import numpy as np
import pandas
import shapely

from ...arrays import Floats, Ints, Mask
from .chainage import Chainage, Spans, only
from .register import ON_THE_LINE, Register

# These are judgements.
_MOST = 0.5  # a decision speaks for a line if it covers more than this share of it
_OUTSIDE = 100  # tolerances around the map's extent: about the longest hedge that could leave it


@dataclass(frozen=True, eq=False)
class Settlement:
    """What decisions make of a run's findings.

    `decisions` has gained an `outcome` and its `reason`. `on_gone`, `on_new` and `on_features` give the row
    of the decision that settles each of those, or -1. `removed` and `standing` are the parts of the
    register's chainage that decisions take away and protect. `planted` marks the decisions whose lines belong
    in the register, and `on_gains` the parts of the new lines' own chainage of which any decision speaks.
    """

    decisions: geopandas.GeoDataFrame
    on_gone: Ints
    on_new: Ints
    on_features: Ints
    removed: Spans
    standing: Spans
    planted: Mask
    on_gains: Spans

    @classmethod
    def none(cls, decisions: geopandas.GeoDataFrame, losses: int, gains: int, features: int) -> "Settlement":
        """That of decisions which apply to nothing: there are none, or the match did not register."""
        nothing = Spans(np.zeros(0, int), np.zeros(0), np.zeros(0))
        on_gone, on_new, on_features = (np.full(count, -1) for count in (losses, gains, features))
        decisions = decisions.assign(outcome="waiting", reason="the match did not register")
        return cls(
            decisions, on_gone, on_new, on_features, nothing, nothing, np.zeros(len(decisions), bool), nothing
        )

    def marked(self, findings: geopandas.GeoDataFrame, change: str) -> geopandas.GeoDataFrame:
        """The table of losses (`change` is "gone") or of new lines, with each one's `decision` and `note`."""
        rows = self.on_gone if change == "gone" else self.on_new
        agrees = _stands(self.decisions) == (change == "new")
        decision = np.r_[np.where(agrees, "confirmed", "wrong"), [""]][rows]
        return findings.assign(
            decision=decision, note=np.r_[self.decisions["note"].to_numpy(object), [""]][rows]
        )


def settle(
    register: Register,
    gone: geopandas.GeoDataFrame,
    new: geopandas.GeoDataFrame,
    decisions: geopandas.GeoDataFrame,
) -> Settlement:
    """Lay decisions, the oldest first, on the findings. All tables are in the register's CRS."""
    if not len(decisions):
        return Settlement.none(decisions, len(gone), len(new), len(register.ids))
    count, tolerance, chainage = len(decisions), register.tolerance, register.chainage
    shapes = register.placed(decisions)
    length = np.nan_to_num(shapely.length(shapes))
    is_loss, stands = (decisions["change"] == "gone").to_numpy(), _stands(decisions)

    named = register.on_features(shapes, decisions["map_id"])
    is_named = is_loss & (named.totals(count) > _MOST * length)
    # To remove anything takes both place and id. To protect it the place is enough, for ids get renumbered.
    there = chainage.along(only(shapes, ~is_named), tolerance)
    is_there = there.totals(count) > _MOST * length
    is_taken = chainage.along(only(shapes, ~is_named), ON_THE_LINE * tolerance).totals(count)
    on_map = named[is_named[named.row]] + there[stands[there.row]]

    losses = register.on_features(register.placed(gone), gone["map_id"])
    gains = Chainage.of(register.placed(new), tolerance)
    on_gains = gains.along(only(shapes, ~(is_loss & stands)), tolerance)
    about_losses, about_gains = _shared(losses, on_map), _shared(gains.whole, on_gains)
    is_overtaken = stands & _predates(decisions, gone, about_losses, tolerance)
    is_overtaken |= ~stands & _predates(decisions, new, about_gains, tolerance)

    verdicts = [
        (length == 0, "misfit", "it has no line"),
        (~_on_the_sheet(register, shapes), "misfit", "it lies outside the map"),
        (_superseded(decisions, shapes, tolerance), "superseded", "a later decision covers its place"),
        (is_overtaken, "misfit", "the images show a change after the day of the decision"),
        (is_loss & stands & ~is_named & ~is_there, "misfit", "the map no longer has a line there"),
        (
            is_loss & ~stands & ~is_named & (is_taken > _MOST * length),
            "misfit",
            "the line there has another id",
        ),
        (is_loss & ~stands & ~is_named & is_there, "misfit", "the map's line there has been redrawn"),
        (is_loss & ~stands & ~is_named, "done", "the map has no line there now"),
        (~is_loss & stands & is_there, "done", "the map has this line now"),
    ]
    conditions, outcomes, reasons = zip(*verdicts, strict=True)
    outcome = np.select(conditions, outcomes, "applied")
    holds = np.isin(outcome, ["applied", "done"])
    on_map = on_map[holds[on_map.row]]
    standing = on_map[stands[on_map.row]]
    return Settlement(
        decisions.assign(outcome=outcome, reason=np.select(conditions, reasons, "")),
        on_gone=_settling(about_losses[holds[about_losses["decision"]]], losses.totals(len(gone))),
        on_new=_settling(about_gains[holds[about_gains["decision"]]], gains.whole.totals(len(new))),
        on_features=_settling(_shared(chainage.whole, on_map), chainage.whole.totals(len(register.ids))),
        removed=on_map[~stands[on_map.row]].minus(standing, later_only=True),
        standing=standing,
        planted=holds & ~is_loss & stands,
        on_gains=on_gains[holds[on_gains.row]],
    )


def _stands(decisions: pandas.DataFrame) -> Mask:
    return ((decisions["change"] == "new") == (decisions["decision"] == "confirmed")).to_numpy(bool)


def _shared(findings: Spans, decided: Spans) -> pandas.DataFrame:
    """The length that each finding shares with each decision."""
    mine, theirs, length = findings.overlaps(decided)
    pairs = pandas.DataFrame(
        {"finding": findings.row[mine], "decision": decided.row[theirs], "length": length}
    )
    return pairs.groupby(["finding", "decision"], as_index=False).sum()


def _settling(pairs: pandas.DataFrame, length: Floats) -> Ints:
    """For each finding, the latest decision that covers most of it, or -1."""
    covering = pairs[pairs["length"] > _MOST * length[pairs["finding"]]]
    rows = np.full(len(length), -1)
    np.maximum.at(rows, covering["finding"].to_numpy(), covering["decision"].to_numpy())
    return rows


def _predates(
    decisions: pandas.DataFrame, findings: pandas.DataFrame, pairs: pandas.DataFrame, tolerance: float
) -> Mask:
    """The decisions at whose place the images date a change that came only afterwards."""
    after = pandas.Series(findings.get("after"), findings.index)
    if pandas.api.types.infer_dtype(after) not in ("datetime64", "datetime", "date"):
        return np.zeros(len(decisions), bool)  # undated images are only numbered
    after = pandas.to_datetime(after, utc=True).dt.tz_localize(None).to_numpy()
    later = after[pairs["finding"]] > decisions["decided"].to_numpy()[pairs["decision"]]
    return np.isin(np.arange(len(decisions)), pairs["decision"][later & (pairs["length"] > tolerance)])


def _on_the_sheet(register: Register, shapes: np.ndarray) -> Mask:
    extent = shapely.box(*shapely.total_bounds(register.lines))
    return shapely.dwithin(shapes, extent, _OUTSIDE * register.tolerance)


def _superseded(decisions: pandas.DataFrame, shapes: np.ndarray, tolerance: float) -> Mask:
    """The decisions of which a later one covers most. Two features may share a place, and its decisions."""
    own = Chainage.of(shapes, tolerance)
    is_loss, ids = (decisions["change"] == "gone").to_numpy(), decisions["map_id"].to_numpy(object)
    length, superseded = own.whole.totals(len(shapes)), np.zeros(len(shapes), bool)
    for reach, losses_too in ((ON_THE_LINE * tolerance, True), (tolerance, False)):
        pairs = _shared(own.whole, own.along(shapes, reach, nearest=False))
        early, late = pairs["finding"].to_numpy(), pairs["decision"].to_numpy()
        if losses_too:
            same = ~(is_loss[early] & is_loss[late]) | (ids[early] == ids[late])
        else:
            same = ~is_loss[early] & ~is_loss[late]
        superseded[early[same & (late > early) & (pairs["length"] > _MOST * length[early])]] = True
    return superseded
