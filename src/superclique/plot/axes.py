"""A match drawn on matplotlib axes, for a notebook or a figure of one's own."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from ..arrays import Floats
from ..errors import InputError
from ..segments.geometry import steps
from .backdrop import read_backdrop
from .palette import BACKGROUND, PENS
from .view import MapView

_POINTS_PER_PIXEL = 0.75  # by definition: pens count 96 pixels an inch, and matplotlib 72 points
_UNCROWDED = 1000  # with more segments than this, lines get thinner; chosen by eye


def plot_view(
    view: MapView, ax: Axes | None = None, *, before: bool = False, residuals: bool = False
) -> Axes:
    """See `MatchResult.plot`."""
    if before and view.as_given is None:
        raise InputError("There is no 'before' to draw: the data and the map shared no frame.")
    ax = ax or pyplot.figure(figsize=(8, 8), layout="constrained").add_subplot()
    layers = {"map": view.as_given(view.lines)} if before and view.as_given else view.map_layers()
    if view.raster:
        backdrop = read_backdrop(view.raster, view.passes)
        width, height = (backdrop.factor * side for side in backdrop.overview.size)
        ax.imshow(np.asarray(backdrop.overview), "gray", vmin=0, vmax=255, extent=(0, width, height, 0))
        ax.set(xlabel="column", ylabel="row")
    else:
        layers["data"] = view.data
        ax.set(facecolor=BACKGROUND, xticks=[], yticks=[])
    _draw_layers(ax, layers)
    if residuals and len(view.residuals):
        _draw_residuals(ax, view)
    title = "The map as given" if before else view.verdict.capitalize()
    ax.set(xlim=view.box[:, 0], ylim=view.box[::-1, 1], aspect="equal", title=title)
    for handle in ax.legend(loc="upper right", fontsize="small", framealpha=0.9).get_lines():
        handle.set_linewidth(3)
    return ax


def _draw_layers(ax: Axes, layers: dict[str, Floats]) -> None:
    count = sum(map(len, layers.values()))
    weight = _POINTS_PER_PIXEL * np.clip(np.sqrt(_UNCROWDED / max(count, 1)), 0.2, 1)
    for name, pen in PENS.items():
        if len(segments := layers.get(name, np.empty(0))):
            # One line with gaps draws far faster than a collection of segments.
            points = np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
            ax.plot(*points.T, color=pen.colour, linewidth=weight * pen.width, label=pen.label)


def _draw_residuals(ax: Axes, view: MapView) -> None:
    (arrows, gain), pen = view.arrows(), PENS["residual"]
    label = f"{pen.label} \N{MULTIPLICATION SIGN} {gain:g}"
    in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    ax.quiver(
        *arrows[:, 0].T,
        *steps(arrows).T,
        color=pen.colour,
        width=0.004,
        label=label,
        zorder=3,
        **in_data_units,
    )
