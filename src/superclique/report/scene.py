"""What the page's scripts are given: the rows with their lines, the places, the zones and the pictures."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely

from ..arrays import Floats, Ints
from ..changes.editing.chainage import segments_of
from ..io.attributes import storable
from ..io.crs import reprojected
from ..io.decisions import FIELDS, VERSION
from ..io.text import id_texts
from ..plot.backdrop import Backdrop
from ..plot.captions import date_texts
from ..plot.palette import BACKGROUND, PENS
from ..plot.view import MapView
from ..progress import Progress
from ..segments.geometry import thinned
from .chips import CHIP, cut_chips
from .extras import Extras
from .listing import DATES, KINDS, Listing
from .packing import pack_ints, pack_picture, pack_segments, pack_texts
from .places import DEGREES, grids_of, places_of, square_of, zone_of, zones_in_view

if TYPE_CHECKING:
    from ..maps.result import MatchResult

# The sizes are judgements.
BUDGET = 18_000_000  # characters; the rest of the page takes less than the 2 MB that this leaves of 20
_PICTURE = 2_000_000, 4_500_000  # the least and the most for the overview, and again for the chips
_STEPS = (0.02, 0.15)  # of the tolerance: where lines are rounded to, and in a scene too full for that
_MOST_CHARACTERS = 200  # of an attribute
_SEGMENT_CHARACTERS = 8  # what a lone segment packs into, at the most
_COLUMNS = ("id", "status", "probability", "length", "latitude", "longitude", "x", "y", "zone", "paired_with")
_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples spread evenly over 0 to 1, however many are taken


@dataclass(frozen=True, eq=False)
class Payload:
    """The `values` for the scripts, and the `listing` that they hold, which leaves out `dropped` rows."""

    values: dict[str, Any]
    listing: Listing
    dropped: int


def payload_of(
    result: "MatchResult",
    view: MapView,
    listing: Listing,
    backdrop: Backdrop | None,
    extras: Extras,
    progress: Progress | None,
) -> Payload:
    """Rows come first: the pictures get what those leave, down to a floor, and the image's lines the rest."""
    step = _STEPS[0] * result.tolerance / view.ground if view.registered else view.extent / 2**16
    zones = zones_in_view(extras.zones, result, view)
    arrows, gain = view.arrows()
    values: dict[str, Any] = {
        "box": view.box.ravel().tolist(),
        "grid": view.surroundings.ravel().tolist(),
        "unit": view.unit,
        "ground": view.ground,
        "leastSide": view.least_side,
        "gain": gain,
        "background": BACKGROUND,
        "pens": {name: asdict(pen) for name, pen in PENS.items()},
        "kinds": KINDS,
        "zones": extras.zones["zone"].tolist(),
        "zoneSquares": [square_of(zone) for zone in zones],
        "decisions": _decisions(result),
        "version": VERSION,
        "inDegrees": result.inputs.map_layer.crs is not None,
        "factor": backdrop.factor if backdrop else 1,
        "chipSize": CHIP,
    }
    place_step = 1e-6 if values["inDegrees"] else result.tolerance / 200
    values["placeDigits"] = int(np.clip(np.ceil(-np.log10(place_step)), 0, 15))
    outlines = segments_of(shapely.boundary(zones))[0]
    lines = grids_of(result, view, step, place_step) | {
        "residuals": pack_segments(arrows, step / 10),
        "zones": pack_segments(thinned(outlines, _PICTURE[0] // _SEGMENT_CHARACTERS), step),
    }

    room = BUDGET - _size([values, lines]) - (2 * _PICTURE[0] if backdrop else 0)
    kept, rounding = listing, step
    while (size := _size(rows := _rows(result, view, kept, zones, extras, rounding, place_step))) > room:
        if rounding > step:
            if not len(kept):
                break
            kept = _thinned(kept, 0.95 * room / size)
        rounding = step * _STEPS[1] / _STEPS[0]
    lines |= rows.pop("lines")

    chips = cut_chips(kept, view, backdrop, progress)
    room += (2 * _PICTURE[0] if backdrop else 0) - size - _size(chips.entries)
    atlas = chips.picture and pack_picture(chips.picture, min(room // 2, _PICTURE[1]))
    overview = backdrop and pack_picture(backdrop.overview, min(room - len(atlas or ""), _PICTURE[1]))
    room -= len(atlas or "") + len(overview or "")
    found = thinned(view.data, max(room // _SEGMENT_CHARACTERS, 1)) if view.raster else view.data[:0]
    values |= rows | {"chips": chips.entries, "pictures": {"overview": overview, "atlas": atlas}}
    values["lines"] = lines | {"found": pack_segments(found, rounding)}
    # The browser keeps a reader's decisions by their rows, which belong to these findings alone.
    values["key"] = hashlib.sha256(
        json.dumps([rows, lines["exact"], values["decisions"]]).encode()
    ).hexdigest()
    return Payload(values, kept, len(listing) - len(kept))


def _rows(
    result: "MatchResult",
    view: MapView,
    listing: Listing,
    zones: np.ndarray,
    extras: Extras,
    step: float,
    place_step: float,
) -> dict[str, Any]:
    table = listing.table
    length_step = 10.0 ** np.floor(np.log10(np.fmax(table["length"].median(), 1e-9)) - 2)
    numbers = {
        "kind": table["kind"].cat.codes,
        "probability": (100 * table["probability"]).round().fillna(-1),
        "length": (table["length"] / length_step).round().fillna(-1).clip(upper=2**30),
        "segments": listing.count,
        "settled": table["settled"],
        "zone": zone_of(listing, zones),
    } | {name: table[name] for name in DATES}
    exact = (
        places_of(listing.segments[: listing.count[: listing.in_question].sum()], result, view)
        if view.registered
        else listing.segments[:0]
    )
    pairs, links = _pairs(result, view, listing)
    return {
        "ids": pack_texts(table["id"].tolist()),
        "numbers": {name: pack_ints(column) for name, column in numbers.items()},
        "lengthStep": length_step,
        "dates": date_texts(view.timeline.columns) if view.timeline.columns.nunique() > 1 else [],
        "fields": _fields(result, table["feature"].to_numpy(), extras.show),
        "pairs": {"data": pack_ints(pairs[0]), "map": pack_ints(pairs[1])},
        "lines": {
            "rows": pack_segments(listing.segments, step),
            "exact": pack_segments(exact, place_step),
            "links": pack_segments(links, step),
        },
    }


def _thinned(listing: Listing, share: float) -> Listing:
    """A share of the rows: those in question, and as many of the others as fit, evenly spread."""
    rows = np.arange(len(listing))
    rank = np.where(rows < listing.in_question, rows / len(rows) - 1, rows * _GOLDEN % 1)
    return listing[np.sort(np.argsort(rank)[: max(int(share * len(rows)), 0)])]


def _fields(result: "MatchResult", feature: Ints, names: list[str]) -> list[dict[str, str]]:
    """The attributes that the user named, under names that the exports' own columns do not have."""
    if not names:
        return []
    shown = pd.DataFrame(result.reference[list(dict.fromkeys(names))])
    shown = storable(shown, (*_COLUMNS, *DATES, *FIELDS, "format_version"))
    texts = {name: [text[:_MOST_CHARACTERS] for text in id_texts(column)] for name, column in shown.items()}
    return [
        {"name": id_texts([name])[0], "values": pack_texts(np.array([*values, ""], object)[feature])}
        for name, values in texts.items()
    ]


def _pairs(result: "MatchResult", view: MapView, listing: Listing) -> tuple[Ints, Floats]:
    """For two maps, the (2, k) rows of each pair, and a segment from its line in the data to the map."""
    if view.raster or not view.registered:
        return np.zeros((2, 0), int), np.empty((0, 2, 2))
    table, links = listing.table, result.links
    features = table["feature"][(table["kind"] != "gap") & (table["feature"] >= 0)]
    sides = (
        (table["line"][table["line"] >= 0], result.lines.index, "data_id"),
        (features, result.features.index, "map_id"),
    )
    rows = np.array(
        [
            np.r_[own.index, -1][pd.Index(own).get_indexer(ids.get_indexer(links[name]))]
            for own, ids, name in sides
        ]
    )
    ends = view.from_map(shapely.get_coordinates(links.geometry.to_numpy())).reshape(-1, 2, 2)
    if result.inputs.frame.shared and view.as_given:  # a link then starts where the data was given
        ends[:, 0] = view.as_given(ends[:, 0])
    both = (rows >= 0).all(axis=0)
    return rows[:, both], ends[both]


def _decisions(result: "MatchResult") -> list[dict[str, Any]]:
    """The decisions that the match was given, as the GeoJSON features that the page will save again."""
    given = result.decided
    given = given.assign(decided=given["decided"].dt.strftime("%Y-%m-%d"), format_version=VERSION)
    given = given.set_geometry(reprojected(given.geometry, DEGREES))
    return json.loads(given.to_json(drop_id=True))["features"]


def _size(values: Any) -> int:
    return len(json.dumps(values))
