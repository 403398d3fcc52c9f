"""The experiments' curves, with their confidence bands."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for the colour-blind; markers differ too.
_COLOURS = ("#999999", "#e69f00", "#56b4e9", "#009e73", "#d55e00", "#cc79a7", "#000000", "#0072b2", "#7a5c00")
_MARKERS = "vs^DoxP*"
_SHARES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "clutter_deleted": "Clutter deleted"}
_CLASSIFIER_COLOURS = {"no translation": "#999999", "maximum likelihood": "#0072b2", "Bayes": "#d55e00"}


def draw_sweep(summary: pd.DataFrame, parameter: str, paper: float | None) -> Figure:
    """A panel for each measure and a curve for each method. `paper` marks the paper's value."""
    figure = Figure(figsize=(12, 7), dpi=90, layout="constrained")
    *panels, key = figure.subplots(2, 3).flat
    for ax, (measure, title) in zip(
        panels, (_SHARES | {"seconds": "Seconds for a match"}).items(), strict=True
    ):
        for k, (method, rows) in enumerate(summary.groupby("method", sort=False)):
            look = {"color": _COLOURS[k % len(_COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}
            _curve(ax, rows, parameter, measure, label=str(method).replace("$", r"\$"), **look)
        ax.set(title=title, xlabel=parameter.replace("_", " "))
        if measure in _SHARES:
            ax.set_ylim(-0.02, 1.02)
        else:
            ax.set_yscale("log")
            ax.set_ylim(summary[measure].min() / 2, summary[measure].max() * 2)
        if paper is not None:
            ax.axvline(paper, color="#555555", linestyle=":", linewidth=1, label="The paper's scene")
    lines = panels[0].get_lines()
    key.legend(
        lines, [line.get_label() for line in lines], loc="center", frameon=False, title="Means and 95 % bands"
    )
    key.set_axis_off()
    return figure


def draw_translation(table: pd.DataFrame, source: str) -> Figure:
    """Accuracy against the added shift; the global start is dashed."""
    figure = Figure(figsize=(7, 4.8), dpi=90, layout="constrained")
    ax = figure.subplots()
    for (classifier, start), rows in table.groupby(["classifier", "start"], sort=False):
        label = classifier + {"none": "", "zero": ", from zero", "global": ", global start"}[start]
        look = {"marker": "s", "linestyle": "--"} if start == "global" else {"marker": "o"}
        _curve(ax, rows, "shift", "correct", label=label, color=_CLASSIFIER_COLOURS[classifier], **look)
    ax.set(
        ylim=(0, 1),
        xlabel="Standard deviation of the added shift (pixels)",
        ylabel="Share classified correctly",
    )
    ax.set_title(f"Ten peaks of {source}, with 95 % bands")
    ax.legend(frameon=False, loc="lower left")
    return figure


def _curve(ax: Axes, rows: pd.DataFrame, x: str, y: str, **look: Any) -> None:
    mean, band = rows[y], rows[f"{y}_band"]
    ax.fill_between(rows[x], mean - band, mean + band, color=look["color"], alpha=0.15, linewidth=0)
    ax.plot(rows[x], mean, markersize=4, **look)
    ax.grid(color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
