"""One look for each kind of line, shared by the overlay, the plot, the report and the QGIS styles."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pen:
    """How a kind of line is drawn and explained."""

    label: str
    colour: str
    width: float  # in screen pixels
    meaning: str


# In drawing order, and chosen by eye. What changed is also wider, so that hue is never the only sign.
PENS = {
    "zone": Pen("Zones", "#ffffff", 1.4, "the border of a zone"),
    "data": Pen("Data", "#c9d1dc", 1.0, "a line of the data"),
    "found": Pen("Lines found", "#8ce9ff", 1.0, "a line found in the image"),
    "map": Pen("Map", "#ffe14d", 1.2, "a map line, not judged"),
    "unobserved": Pen("Unobserved", "#9d8fd0", 1.2, "outside the registered data"),
    "matched": Pen("Matched", "#19d39b", 1.2, "the data shows it"),
    "review": Pen("Review", "#ffc53d", 1.5, "the evidence cannot decide"),
    "new": Pen("New", "#2fa8ff", 2.4, "in the data, but not on the map"),
    "gap": Pen("Gap", "#ff7a3d", 2.6, "a part of a line is gone"),
    "missing": Pen("Missing", "#ff3860", 2.6, "it would show, and does not"),
    "pair": Pen("Pairs", "#ff8bf5", 1.0, "from a line of the data to its partner on the map"),
    "partner": Pen("Partner", "#d81bd0", 13.0, "paired with the selected line"),
    "residual": Pen("Residual", "#ff8bf5", 1.6, "the error left in a held-out block"),
}
STATUSES = ("matched", "missing", "review", "unobserved")
KIND_COLOURS = {"ridge": "#39424f", "valley": "#7f9cc4", "step": "#b3a18c"}  # muted, beside the statuses
VERDICT_COLOURS = {"registered": "#0a8a62", "ambiguous": "#b26a00", "failed": "#c9283e"}
BACKGROUND = "#171b22"  # behind the lines, where there is no image
