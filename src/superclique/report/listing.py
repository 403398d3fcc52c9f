"""The report's list of missing, new and doubtful features, and their image chips."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from ..arrays import Floats, Ints, bounds
from ..io.tiles import run_tasks
from ..plot.backdrop import Backdrop
from ..plot.view import MapView
from ..progress import Progress
from ..segments.geometry import points_along, thinned, typical_length

if TYPE_CHECKING:
    from ..maps.result import MatchResult

Entry = tuple[dict[str, Any], Floats]  # an item, and its segments

MOST_LISTED = 1000  # of each status, the most probable first
CHIP = 64  # pixels; a multiple of JPEG's blocks, so that chips do not bleed into each other
_NEIGHBOURHOOD = 512  # chips within a square of this many pixels are read together
_CHIPS_ACROSS = 64  # in the one picture that holds them all
_SURROUNDINGS = 1.5  # a chip's side over its feature's
_LEAST_SIDE, _MOST_SIDE = 36, 6 * CHIP  # of a chip, in the image's pixels
_MOST_OUTLINE_SEGMENTS = 300_000  # for all items together
_MOST_ATTRIBUTES, _MOST_CHARACTERS = 6, 100  # of the text that describes an item


@dataclass(frozen=True, eq=False)
class Listing:
    """`items` are plain values for the page. Each names its range of `outlines`."""

    items: list[dict[str, Any]]
    outlines: Floats


def list_changes(result: "MatchResult", view: MapView) -> Listing:
    """The features that someone should look at. There are none without a registration."""
    entries = []
    if view.registered:
        entries = [
            *_features(result, view, "missing"),
            *_new(result, view),
            *_features(result, view, "review"),
        ]
    entries = [entry for entry in entries if len(entry[1])]
    least = _LEAST_SIDE if view.raster or not entries else 2 * typical_length(view.lines)
    items, outlines, start = [], [np.empty((0, 2, 2))], 0
    for item, segments in entries:
        outlines.append(thinned(segments, _MOST_OUTLINE_SEGMENTS // len(entries)))
        centre, side = _chip_square(segments, least, _MOST_SIDE if view.raster else np.inf)
        item |= {"centre": [*map(_short, centre)], "side": _short(side)}
        stop = start + len(outlines[-1])
        items.append(item | {"outline": [start, stop]})
        start = stop
    return Listing(items, np.concatenate(outlines))


def _features(result: "MatchResult", view: MapView, status: str) -> list[Entry]:
    lines, layer = result.inputs.map_lines, result.inputs.map_layer
    rows = np.flatnonzero(result.features["status"] == status)
    rows = rows[_most_probable(result.features["p_missing"].iloc[rows])]
    table = result.features.iloc[rows].rename(columns={"p_missing": "probability"})
    attributes = table[[]] if layer.segments is not None else layer.frame.iloc[rows]
    parts = points_along(view.lines[lines.owner_segment], lines.owner_part)
    shapes = [parts[owners] for owners in _grouped(lines.owner_feature, rows)]
    return list(zip(_items(status, table, attributes), shapes, strict=True))


def _new(result: "MatchResult", view: MapView) -> list[Entry]:
    rows = _most_probable(result.new["probability"])
    table = result.new.iloc[rows].rename(index="new {}".format)
    items = _items("new", table, table.drop(columns=["probability", "length"]))
    return list(zip(items, [view.new[own] for own in _grouped(view.new_rows, rows)], strict=True))


def _items(status: str, table: pd.DataFrame, attributes: pd.DataFrame) -> list[dict[str, Any]]:
    columns = table.index, table["probability"], table["length"], _describe(attributes)
    return [
        {
            "status": status,
            "id": str(name)[:_MOST_CHARACTERS],
            "probability": round(probability, 4) if np.isfinite(probability) else None,
            "length": _short(length),
            "about": about,
        }
        for name, probability, length, about in zip(*columns, strict=True)
    ]


def _most_probable(probability: pd.Series) -> Ints:
    return np.argsort(-probability.to_numpy(), kind="stable")[:MOST_LISTED]


def _grouped(owner: Ints, rows: Ints) -> list[Ints]:
    """For each of `rows`, the places where `owner` has that value."""
    places = np.flatnonzero(np.isin(owner, rows))
    groups = pd.Series(places).groupby(owner[places]).indices
    return [places[groups.get(row, [])] for row in rows]


def _describe(table: pd.DataFrame) -> list[str]:
    """The first few attributes of each row, as one short text."""
    table = pd.DataFrame(table).select_dtypes(exclude="geometry")
    texts = []
    for values, present in zip(table.to_numpy(object), table.notna().to_numpy(), strict=True):
        shown = np.flatnonzero(present)[:_MOST_ATTRIBUTES]
        parts = (f"{table.columns[column]}: {_value_text(values[column])}" for column in shown)
        texts.append(" \N{MIDDLE DOT} ".join(parts)[:_MOST_CHARACTERS])
    return texts


def _value_text(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 100 else str(value)


def _chip_square(segments: Floats, least: float, most: float) -> tuple[Floats, float]:
    """The centre and side of a chip. Of a feature that is too long for one, it shows the middle."""
    low, high = bounds(segments)
    side = max(_SURROUNDINGS * (high - low).max(), least)
    return ((low + high) / 2, side) if side <= most else (segments[len(segments) // 2].mean(axis=0), most)


def _short(value: float) -> float:
    return float(f"{value:.7g}")


def cut_chips(listing: Listing, backdrop: Backdrop, progress: Progress | None) -> Image.Image:
    """Cut each item's chip into one picture, and note in the item where it lies."""
    items = listing.items
    boxes = np.array([item["centre"] + item["side"] * np.array([[-0.5], [0.5]]) for item in items])
    # Opening the image costs more than a chip does, so neighbouring chips are read together.
    neighbours = defaultdict(list)
    for place, box in enumerate(boxes):
        neighbours[backdrop.is_too_coarse(box, CHIP), *box[0] // _NEIGHBOURHOOD].append(place)

    def cut(places: list[int]) -> list[Image.Image]:
        coarse = backdrop.is_too_coarse(boxes[places[0]], CHIP)
        source = backdrop.close_up(np.array(bounds(boxes[places]))) if coarse else backdrop
        return [source.picture(box, (CHIP, CHIP)) for box in boxes[places]]

    groups = list(neighbours.values())
    chips = run_tasks(cut, groups, None, progress, "cutting chips")
    atlas = Image.new("L", (CHIP * _CHIPS_ACROSS, CHIP * (len(items) // _CHIPS_ACROSS + 1)))
    for place, chip in zip(chain(*groups), chain(*chips), strict=True):
        items[place]["chip"] = CHIP * (place % _CHIPS_ACROSS), CHIP * (place // _CHIPS_ACROSS)
        atlas.paste(chip, items[place]["chip"])
    return atlas
