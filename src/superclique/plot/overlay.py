"""The picture of a match, before and after.

It is painted with Pillow: importing matplotlib alone would take longer than matching a small scene.
"""

import textwrap
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..arrays import Floats
from ..segments.geometry import lengths
from .backdrop import Backdrop
from .captions import Captions, length_text
from .palette import BACKGROUND, PENS, VERDICT_COLOURS
from .strokes import stroke
from .view import MapView, round_down, touching

# These were chosen by eye.
PANEL, MARGIN, GAP = 840, 40, 24  # pixels of the picture
LOCATOR = 190  # the side of the small map that shows where a close-up lies
TALLEST, FLATTEST = 1.15, 0.5  # a panel's height over its width
MOST_LINE_PER_PIXEL = 0.11  # with more line than this in a panel, it would hide the image
MOST_REDUCTION = 1.5  # image pixels for each pixel of a panel, past which hedges fade
INK, MUTED = "#18202b", "#5d6878"


@dataclass(frozen=True)
class Panel:
    title: str
    layers: dict[str, Floats]  # segments for each pen


def draw_overlay(view: MapView, captions: Captions, backdrop: Backdrop | None) -> Image.Image:
    """Two panels under the verdict. Of a large scene they show a part, and a small map says which."""
    box, size = _framing(view)
    width = 2 * (PANEL + MARGIN) + GAP
    reason = textwrap.wrap(captions.plainly, 170)
    top = 162 + 26 * len(reason)
    picture = Image.new("RGB", (width, top + size[1] + 84), "white")
    pen = ImageDraw.Draw(picture)
    _heading(pen, captions, reason, width)

    ground = _ground(backdrop, box, size)
    for left, panel in zip((MARGIN, MARGIN + PANEL + GAP), _panels(view), strict=True):
        tile = _paint(ground.copy(), panel.layers, box)
        _scale_bar(tile, view, box)
        if (np.ptp(box, axis=0) < 0.99 * np.ptp(view.box, axis=0)).any():
            _locator(tile, view, box, backdrop)
        picture.paste(tile, (left, top))
        pen.text((left, top - 12), panel.title, INK, _font(22), "ls")
        _legend(pen, (left, top + size[1] + 22), panel, captions)
    return picture


def _panels(view: MapView) -> tuple[Panel, Panel]:
    under = {} if view.raster else {"data": view.data}
    if view.as_given:
        before = Panel("Before: the map as given", under | {"map": view.as_given(view.lines)})
    else:
        before = Panel("The data as given", under)
    if view.registered:
        return before, Panel("After: the map registered", under | view.map_layers())
    if view.verdict == "ambiguous":
        return before, Panel("One of the poses that fit. Do not rely on it", under | view.map_layers())
    if view.raster:
        return before, Panel("The lines found in the image", {"found": view.data})
    return before, Panel("The data alone", under)


def _framing(view: MapView) -> tuple[Floats, tuple[int, int]]:
    """The box to show and the size of a panel: the whole scene if it is legible, or else a busy part."""
    extent = np.ptp(view.box, axis=0)
    size = PANEL, int(PANEL * np.clip(extent[1] / extent[0], FLATTEST, TALLEST))
    step = whole = (extent / size).max()  # the length of a panel's pixel
    lines = view.lines[touching(view.lines, view.box)]
    lines = lines if len(lines) else view.data
    density = lengths(lines).sum() / extent.prod()
    if density * step > MOST_LINE_PER_PIXEL or (view.raster and step > MOST_REDUCTION):
        legible = 0.6 * MOST_LINE_PER_PIXEL / density if density else step
        step = min(legible, 0.6 * whole, 1.0 if view.raster else np.inf)
    half = step * np.array(size) / 2
    slack = np.maximum(extent / 2 - half, 0)
    middle = view.box.mean(axis=0)
    centre = np.clip(_busiest(lines, view.box, 2 * half), middle - slack, middle + slack)
    return np.array([centre - half, centre + half]), size


def _busiest(lines: Floats, box: Floats, cell: Floats) -> Floats:
    """The middle of the cell that holds most lines."""
    cells = np.clip(np.ptp(box, axis=0) // cell, 1, 200).astype(int)
    counts, edges = np.histogramdd(lines[:, 0], cells, box.T.tolist())
    best = np.unravel_index(counts.argmax(), counts.shape)
    return np.array([edge[index : index + 2].mean() for edge, index in zip(edges, best, strict=True)])


def _ground(backdrop: Backdrop | None, box: Floats, size: tuple[int, int]) -> Image.Image:
    return backdrop.picture(box, size).convert("RGB") if backdrop else Image.new("RGB", size, BACKGROUND)


def _paint(tile: Image.Image, layers: dict[str, Floats], box: Floats) -> Image.Image:
    """Draw the layers, the thinner the more they crowd, on a dark edge that parts them from the image."""
    zoom, window = tile.width / (box[1, 0] - box[0, 0]), (0, tile.height, 0, tile.width)
    shown = {name: (lines[touching(lines, box)] - box[0]) * zoom for name, lines in layers.items()}
    every = np.concatenate([np.empty((0, 2, 2)), *shown.values()])
    crowding = lengths(every).sum() / (tile.width * tile.height) / MOST_LINE_PER_PIXEL
    weight = float(np.clip(1.1 / np.sqrt(crowding or 1), 0.1, 1.9))
    strokes = [(every, BACKGROUND, 3.0, 110)]
    strokes += [(shown[name], pen.colour, pen.width, 255) for name, pen in PENS.items() if name in shown]
    for segments, colour, width, opacity in strokes:
        cover, _ = stroke(window, segments, weight * width)
        tile.paste(colour, mask=Image.fromarray((opacity * cover).astype(np.uint8)))
    return tile


def _locator(tile: Image.Image, view: MapView, box: Floats, backdrop: Backdrop | None) -> None:
    """The whole scene in a corner, with a frame around the part that is shown."""
    extent = np.ptp(view.box, axis=0)
    zoom = LOCATOR / extent.max()
    width, height = np.maximum(extent * zoom, 1).astype(int)
    small = _ground(backdrop, view.box, (width, height))
    if not backdrop:
        _paint(small, {"data": view.data}, view.box)
    pen = ImageDraw.Draw(small)
    pen.rectangle(
        ((box - view.box[0]) * zoom + [[-2], [2]]).ravel().tolist(), outline=PENS["map"].colour, width=2
    )
    pen.rectangle((0, 0, width - 1, height - 1), outline="white", width=2)
    tile.paste(small, (tile.width - width - 14, tile.height - height - 14))


def _scale_bar(tile: Image.Image, view: MapView, box: Floats) -> None:
    per_pixel = view.ground * (box[1, 0] - box[0, 0]) / tile.width
    length = round_down(150 * per_pixel)
    label, end, y = length_text(length, view.unit), 28 + length / per_pixel, tile.height - 32
    pen = ImageDraw.Draw(tile, "RGBA")
    pen.rounded_rectangle((14, y - 18, end + 26 + _font(17).getlength(label), y + 18), 6, BACKGROUND + "d8")
    pen.line([(28, y - 5), (28, y + 4), (end, y + 4), (end, y - 5)], "white", 2)
    pen.text((end + 12, y), label, "white", _font(17), "lm")
    if view.north is not None:
        centre, across = np.array([tile.width - 44, 44]), view.north[::-1] * [1, -1]
        pen.circle(tuple(centre), 30, BACKGROUND + "d8")
        needle = centre + np.array([[25, 0], [11, 6], [11, -6]]) @ [view.north, across]
        pen.polygon(needle.ravel().tolist(), "white")
        pen.text(tuple(centre - 2 * view.north), "N", "white", _font(19), "mm")


def _heading(pen: ImageDraw.ImageDraw, captions: Captions, reason: list[str], width: int) -> None:
    colour = VERDICT_COLOURS[captions.verdict]
    pen.rectangle((0, 0, width, 7), colour)
    pen.text((MARGIN, 76), captions.headline, colour, _font(44), "ls", stroke_width=0.6)
    left = MARGIN + PANEL + GAP
    for fact in captions.facts:
        pen.text((left, 42), fact.label, MUTED, _font(17), "ls")
        pen.text((left, 74), fact.value, INK, _font(30), "ls", stroke_width=0.3)
        pen.text((left, 96), fact.detail, MUTED, _font(14), "ls")
        left += PANEL // len(captions.facts)
    for row, line in enumerate(reason):
        pen.text((MARGIN, 124 + 26 * row), line, MUTED, _font(20), "ls")


def _legend(pen: ImageDraw.ImageDraw, corner: tuple[int, int], panel: Panel, captions: Captions) -> None:
    left, top = corner
    totals = {total.status: total for total in captions.totals}
    for name in [name for name in (*totals, "map", "data", "found") if len(panel.layers.get(name, ()))]:
        label, detail = PENS[name].label, totals[name].length if name in totals else ""
        pen.rounded_rectangle((left, top + 6, left + 26, top + 14), 4, PENS[name].colour)
        pen.text((left + 36, top + 17), label, INK, _font(19), "ls")
        pen.text((left + 36, top + 40), detail, MUTED, _font(17), "ls")
        left += 64 + int(max(_font(19).getlength(label), _font(17).getlength(detail)))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
