"""Two graphs side by side, with lines between their matched nodes."""

from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..arrays import Floats, Ints
from ..errors import LimitError

# These are judgements.
MAX_LAID_OUT = 3000  # nodes; a spring layout takes quadratic time
_MOST_LINKS = 60  # more lines between the graphs hide both, so only a sample is drawn
_GAP = 0.2  # between the graphs, each of which is 1 wide


class Drawing(NamedTuple):
    """A graph of `size` nodes: their positions, if they have any, and its (k, 2) edges."""

    xy: Floats | None
    edges: Ints
    size: int


def plot_graph_match(
    data: Drawing, model: Drawing, pairs: Ints, probability: Floats, ax: Axes | None = None
) -> Axes:
    """See `GraphMatch.plot`."""
    ax = ax or pyplot.figure(figsize=(11, 5), layout="constrained").add_subplot()
    right = _laid_out(model)
    left = _in_unit_square(_laid_out(data, dict(zip(pairs[:, 0].tolist(), right[pairs[:, 1]], strict=True))))
    right = _in_unit_square(right) + np.array([1 + _GAP, 0])
    area = float(np.clip(3000 / max(data.size, model.size, 1), 1, 30))
    colours: dict[str, Any] = {"cmap": "viridis_r", "clim": (0, 1)}
    for name, xy, graph, matched in (("data", left, data, pairs[:, 0]), ("model", right, model, pairs[:, 1])):
        ax.add_collection(LineCollection(list(xy[graph.edges]), colors="0.7", linewidths=0.6, zorder=1))
        alone = np.delete(xy, matched, axis=0)
        ax.scatter(alone[:, 0], alone[:, 1], area, "0.6", marker="x", linewidths=0.7)
        dots = ax.scatter(xy[matched, 0], xy[matched, 1], area, probability, zorder=3, **colours)
        caption = f"{name}: {len(matched):,} of {graph.size:,} nodes matched"
        ax.text(0.5 + (1 + _GAP) * (name == "model"), -0.07, caption, ha="center")
    some = slice(None, None, len(pairs) // _MOST_LINKS + 1)
    links = np.stack([left[pairs[some, 0]], right[pairs[some, 1]]], axis=1)
    ax.add_collection(
        LineCollection(list(links), array=probability[some], linewidths=0.6, alpha=0.35, **colours)
    )
    ax.set(aspect="equal", xlim=(-0.03, 2.03 + _GAP), ylim=(-0.1, 1.03))
    ax.set_axis_off()
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="probability of the pair")
    return ax


def _laid_out(drawing: Drawing, pinned: dict[int, Floats] | None = None) -> Floats:
    """The graph's own positions, or else those that are `pinned`, or else a spring layout."""
    if drawing.xy is not None:
        return drawing.xy
    if drawing.size > MAX_LAID_OUT:
        raise LimitError(
            f"A graph without positions can be drawn up to {MAX_LAID_OUT:,} nodes, not {drawing.size:,}."
        )
    graph = nx.empty_graph(drawing.size)
    graph.add_edges_from(drawing.edges.tolist())
    places = dict(pinned or nx.spring_layout(graph.subgraph(np.unique(drawing.edges).tolist()), seed=0))
    # Nodes outside the final graph stand in a row below it.
    rest = [node for node in graph if node not in places]
    places |= {node: (x, -1.15) for node, x in zip(rest, np.linspace(-1, 1, len(rest)), strict=True)}
    return np.array([places[node] for node in graph]).reshape(-1, 2)


def _in_unit_square(xy: Floats) -> Floats:
    if not len(xy):
        return xy
    low, high = xy.min(axis=0), xy.max(axis=0)
    return (xy - (low + high) / 2) / (np.max(high - low) or 1) + 0.5
