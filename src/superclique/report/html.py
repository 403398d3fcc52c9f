"""`report.html`: one file, with its pictures, lines, styles and scripts inside."""

from dataclasses import asdict
from typing import Any

import jinja2
import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from ..arrays import Floats, bounds
from ..plot import captions
from ..plot.backdrop import Backdrop
from ..plot.palette import BACKGROUND, PENS, VERDICT_COLOURS
from ..plot.view import MapView, touching
from ..progress import Progress
from .listing import CHIP, MOST_LISTED, Listing, cut_chips
from .packing import pack_layer, pack_picture, pack_segments

# In characters. The lines get what the pictures and the list leave, and a report stays under 20 MB.
SCENE_BUDGET = 18_000_000
OVERVIEW_BUDGET = 4_500_000
CHIPS_BUDGET = 4_500_000

_MARGIN = 0.15  # the map is shown this share of the data's extent around it
_DRIFT_NODES = 24, 256  # the fewest and most across the grid that takes "after" back to "before"


def render_report(
    summary: captions.Summary,
    view: MapView,
    listing: Listing,
    backdrop: Backdrop | None,
    progress: Progress | None,
) -> str:
    """The text of the page. The template escapes every value, so that users' text stays text."""
    loader = jinja2.PackageLoader(__package__, "page")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pages.globals |= {"length_text": captions.length_text, "pose_fact": captions.pose_fact}
    pictures = _pictures(listing, backdrop, progress)
    box = view.box + _MARGIN * np.ptp(view.box, axis=0).max() * np.array([[-1], [1]])
    scene = _scene(view, listing) | pictures | {"drift": _drift(view, box)}
    scene["layers"] = _layers(view, box, SCENE_BUDGET - len(htmlsafe_json_dumps(scene)))
    return pages.get_template("report.html").render(
        summary=summary,
        captions=captions.captions_of(summary),
        scene=scene,
        colours=VERDICT_COLOURS,
        north=None if view.north is None else np.degrees(np.arctan2(view.north[0], -view.north[1])),
        most_listed=MOST_LISTED,
        source=lambda name: loader.get_source(pages, name)[0],
    )


def _scene(view: MapView, listing: Listing) -> dict[str, Any]:
    """What the page's scripts draw, but for the pictures and the map."""
    arrows, gain = view.arrows()
    return {
        "box": view.box.ravel().tolist(),
        "unit": view.unit,
        "ground": view.ground,
        "background": BACKGROUND,
        "pens": {name: asdict(pen) for name, pen in PENS.items()},
        "residuals": pack_segments(arrows),
        "gain": gain,
        "items": listing.items,
        "outlines": pack_segments(listing.outlines),
    }


def _pictures(listing: Listing, backdrop: Backdrop | None, progress: Progress | None) -> dict[str, Any]:
    """Where the overview is the image in full, the page cuts the chips from it."""
    if backdrop is None:
        return {"overview": None, "atlas": None}
    atlas = None
    if backdrop.factor > 1:
        atlas = pack_picture(cut_chips(listing, backdrop, progress), CHIPS_BUDGET)
    overview = pack_picture(backdrop.overview, OVERVIEW_BUDGET)
    return {"overview": overview, "factor": backdrop.factor, "atlas": atlas, "chipSize": CHIP}


def _layers(view: MapView, box: Floats, budget: int) -> list[dict[str, Any]]:
    """The lines of each pen, in drawing order. Small layers are whole; large ones share what is left."""
    layers = {name: lines[touching(lines, box)] for name, lines in view.map_layers().items()}
    layers[view.data_pen] = view.data
    # An image's own lines are hidden at first, so they come last in the queue.
    optional = ["found"] if view.raster and len(view.lines) else []
    queue = sorted(layers.keys() - optional, key=lambda name: (len(layers[name]), name))
    packed, left = {}, budget
    for place, name in enumerate(queue + optional):
        packed[name] = pack_layer(layers[name], max(left, 0) // max(len(queue) - place, 1))
        packed[name] |= {
            "name": name,
            "onMap": name not in (view.data_pen, "new"),
            "shown": name not in optional,
        }
        left -= len(packed[name]["bytes"])
    return [packed[name] for name in PENS if name in packed and packed[name]["total"]]


def _drift(view: MapView, box: Floats) -> dict[str, Any] | None:
    """A square grid of (after, before) pairs: far smaller than a second copy of the map."""
    if view.as_given is None or not view.is_fitted:
        return None
    across = int(np.clip(np.sqrt(len(view.lines)), *_DRIFT_NODES))
    low, high = bounds(np.concatenate([box, *view.lines[touching(view.lines, box)].transpose(1, 0, 2)]))
    nodes = np.stack(np.meshgrid(*np.linspace(low, high, across).T), axis=-1).reshape(-1, 2)
    return pack_segments(np.stack([nodes, view.as_given(nodes)], axis=1))
