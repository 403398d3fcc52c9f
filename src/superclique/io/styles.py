"""QGIS layer styles, as the QML text that a GeoPackage can carry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from xml.etree.ElementTree import Element, SubElement, tostring

_QGIS_VERSION = "3.22.0"  # later versions convert from the one that a style states


@dataclass(frozen=True)
class Symbol:
    """A line, or the outline of a polygon."""

    label: str
    colour: str  # #rrggbb
    width: float  # in screen pixels
    arrow: bool = False
    fill: int = 40  # the opacity of a polygon's inside, of 255


@dataclass(frozen=True)
class Style:
    """A symbol for each value of `field`; without a field, the one symbol for all."""

    symbols: Mapping[str, Symbol]
    field: str | None = None


def to_qml(style: Style, kinds: Sequence[str]) -> str:
    """A renderer for the `kinds` "Line", "Polygon" or both. A symbol draws only the kind that it is for."""
    is_mixed = len(kinds) > 1
    keys = [style.field] * bool(style.field) + ["geometry_type($geometry)"] * is_mixed
    document = Element("qgis", version=_QGIS_VERSION, styleCategories="Symbology")
    renderer = SubElement(document, "renderer-v2", type="categorizedSymbol" if keys else "singleSymbol")
    renderer.set("attr", " || ".join(map(str, keys)))
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for name, (kind, (value, symbol)) in enumerate(product(kinds, style.symbols.items())):
        value += kind * is_mixed
        SubElement(categories, "category", value=value, label=symbol.label, symbol=str(name), render="true")
        shape = "fill" if kind == "Polygon" else "line"
        _add_stroke(SubElement(symbols, "symbol", name=str(name), type=shape, alpha="1"), symbol)
    return tostring(document, encoding="unicode")


def _add_stroke(parent: Element, symbol: Symbol) -> None:
    colour = ",".join(str(channel) for channel in bytes.fromhex(symbol.colour[1:]))
    outline = {"outline_color": f"{colour},255", "outline_width": symbol.width, "outline_width_unit": "Pixel"}
    if parent.get("type") == "fill":
        _add_layer(parent, "SimpleFill", color=f"{colour},{symbol.fill}", **outline)
    else:
        _add_layer(parent, "SimpleLine", capstyle="round", joinstyle="round", **outline)
    if symbol.arrow:
        heads = _add_layer(parent, "MarkerLine", placement="lastvertex", rotate=1)
        marker = SubElement(heads, "symbol", name="@0@1", type="marker", alpha="1")
        _add_layer(marker, "SimpleMarker", name="arrowhead", color=f"{colour},255", size=2, **outline)


def _add_layer(parent: Element, kind: str, **settings: object) -> Element:
    layer = SubElement(parent, "layer", {"class": kind, "enabled": "1", "pass": "0"})
    options = SubElement(layer, "Option", type="Map")
    for name, value in settings.items():
        SubElement(options, "Option", name=name, value=str(value), type="QString")
    return layer
