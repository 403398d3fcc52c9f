"""`report.html`: one file, with its pictures, lines, styles and scripts inside."""

from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from ..arrays import Floats
from ..io.crs import reprojected
from ..io.text import printable
from ..plot import captions
from ..plot.backdrop import Backdrop
from ..plot.dates import POOLED
from ..plot.palette import PENS, VERDICT_COLOURS
from ..plot.view import MapView
from ..progress import Progress
from .extras import Extras
from .listing import FINDINGS, Listing, listing_of
from .packing import pack_picture
from .places import DEGREES, places_of
from .scene import payload_of

if TYPE_CHECKING:
    from ..maps.result import MatchResult

# The numbers are judgements, which keep the page small.
MOST_PLAIN = 1000  # rows of each table that is written out, and so needs no script
_SCRIPTS = ("unpack", "paint", "features", "map", "exports", "decisions", "row", "list", "main")
_STILL = 400_000  # characters, for the picture that stands in for the map without scripts


def render_report(
    result: "MatchResult",
    summary: captions.Summary,
    view: MapView,
    pictures: tuple[Backdrop | None, Image.Image],
    extras: Extras,
    totals: pd.DataFrame,
    progress: Progress | None,
) -> str:
    """The text of the page. The template escapes every value, so that users' text stays text.

    `summary` must hold nothing private. `pictures` are the image and the overlay.
    """
    backdrop, overlay = pictures
    scene = payload_of(result, view, listing_of(result, view), backdrop, extras, progress)
    counts = scene.listing.table["kind"].value_counts().loc[lambda counts: counts > 0]
    return _template().render(
        summary=summary,
        captions=captions.captions_of(summary),
        scene=scene.values,
        dropped=scene.dropped,
        counts=counts.to_dict(),
        layers=_layers(counts, view, len(extras.zones) > 0),
        findings=_plain_rows(scene.listing, result, view),
        misfits=_misfits(result),
        totals=totals[totals["observed"] > 0].to_dict("records"),
        pooled=captions.date_texts(view.timeline.columns)[-POOLED:],
        still=pack_picture(overlay, _STILL),
        north=None if view.north is None else np.degrees(np.arctan2(view.north[0], -view.north[1])),
    )


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__, "page")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pages.globals |= {"words": captions, "pens": PENS, "colours": VERDICT_COLOURS, "most_plain": MOST_PLAIN}
    pages.globals |= {"scripts": _SCRIPTS, "source": lambda name: loader.get_source(pages, name)[0]}
    return pages.get_template("report.html")


def _layers(counts: pd.Series, view: MapView, has_zones: bool) -> dict[str, bool]:
    """The layers that have anything in them, and whether each is shown at first."""
    layers = {name: True for name in reversed(PENS) if name in counts and (name != "map" or len(view.lines))}
    if view.registered and has_zones:
        layers["zone"] = True
    if view.registered and not view.raster:
        layers["pair"] = True
    if view.raster and len(view.data):
        layers["found"] = not view.registered
    return layers | ({"residual": False} if len(view.residuals) else {})


def _misfits(result: "MatchResult") -> list[dict[str, Any]]:
    """The decisions that no longer fit, with the place of each."""
    misfits = result.decisions[result.decisions["outcome"] == "misfit"]
    points = reprojected(misfits.representative_point(), DEGREES)
    places = _place_texts(points.bounds.to_numpy()[:, :2], misfits.crs is not None)
    table = misfits.assign(place=places, decided=misfits["decided"].dt.strftime("%Y-%m-%d").fillna(""))
    return table.assign(note=table["note"].map(printable)).to_dict("records")


def _place_texts(places: Floats, in_degrees: bool) -> list[str]:
    """Places as people type them into a phone, with the latitude first."""
    form = (lambda x, y: f"{y:.5f}, {(x + 180) % 360 - 180:.5f}") if in_degrees else "{:.7g}, {:.7g}".format
    return [form(x, y) if np.isfinite(x) else "" for x, y in places]


def _plain_rows(listing: Listing, result: "MatchResult", view: MapView) -> list[dict[str, Any]]:
    """The likeliest findings, with the place of each."""
    top = listing[np.flatnonzero(listing.table["kind"].isin(FINDINGS) & (listing.count > 0))[:MOST_PLAIN]]
    if not len(top):
        return []
    places = _place_texts(places_of(top.middles(), result, view), result.inputs.map_layer.crs is not None)
    days = np.array([*captions.date_texts(view.timeline.columns), ""])[top.table["date"]]
    return top.table.assign(place=places, date=days).to_dict("records")
