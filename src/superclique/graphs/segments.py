"""`segment_graph`: lines as an attributed relational graph."""

from typing import Any

import networkx as nx
import numpy as np

from ..arrays import Floats
from ..engine.grouping import graph_of
from ..errors import InputError, LimitError
from ..points.checks import as_numbers
from ..relations.neighbours import ARC_KINDS, segment_grouping
from ..segments.geometry import lengths, middles, steps
from .reading import MAX_NODES, SEGMENT_RULE


def segment_graph(lines: Any, *, layer: str | None = None, where: str | None = None) -> nx.Graph:
    """The graph of a set of lines, whose nodes are straight segments and whose edges are their relations.

    Edges join segments whose middles are Delaunay neighbours. Their `kind` is "collinear", "parallel",
    "junction" or "near". `match_graphs` applies the same rule again as it deletes and reinstates nodes.

    Parameters
    ----------
    lines : array, list of Shapely lines, GeoDataFrame or path
        An array has the shape (n, 2, 2), or is of rows (x1, y1, x2, y2) as OpenCV's detectors give them,
        with None for no lines. Lines in degrees are first projected to local metres.
    layer, where : str, optional
        The layer of a file, and an SQL condition on its attributes.

    Returns
    -------
    networkx.Graph
        The nodes are 0, 1, ...: an array's rows, or the straight pieces of the features. Each has `pos` (its
        middle), `length`, `orientation` (radians from the x axis, 0 to pi), `ends`, and the ids of the
        `features` that it is part of. ``graph.graph["crs"]`` is the system of the coordinates.

    Examples
    --------
    >>> import superclique
    >>> graph = superclique.segment_graph([[0, 0, 10, 0], [10, 0, 10, 8], [0, 3, 7, 3]])
    >>> graph.edges[0, 1]["kind"], graph.edges[0, 2]["kind"]
    ('junction', 'parallel')
    """
    lines = [] if lines is None else lines
    if isinstance(lines, np.ndarray | list | tuple) and len(lines) and hasattr(lines[0], "geom_type"):
        from geopandas import GeoSeries

        lines = GeoSeries(list(lines))
    if isinstance(lines, np.ndarray | list | tuple) and layer is None and where is None:
        segments, crs = _checked(lines), None
        features = [(row,) for row in range(len(segments))]
    else:
        segments, features, crs = _traced(lines, layer, where)
    if len(segments) > MAX_NODES:
        raise LimitError(f"The lines have {len(segments):,} segments; the limit of a graph is {MAX_NODES:,}.")

    columns = {
        "pos": map(tuple, middles(segments).tolist()),
        "length": lengths(segments).tolist(),
        "orientation": (np.angle(steps(segments) @ [1, 1j]) % np.pi).tolist(),
        "ends": [(tuple(start), tuple(end)) for start, end in segments.tolist()],
        "features": features,
    }
    graph: nx.Graph = nx.Graph(grouping=SEGMENT_RULE, crs=crs)
    graph.add_nodes_from(
        enumerate(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    )
    edges, kinds = graph_of(segment_grouping(segments), np.ones(len(segments), bool))
    graph.add_edges_from(
        (a, b, {"kind": ARC_KINDS[kind]}) for a, b, kind in np.hstack([edges, kinds]).tolist()
    )
    return graph


def _checked(lines: Any) -> Floats:
    segments = as_numbers(lines, "lines")
    if segments.size and segments.shape[1:] not in ((2, 2), (4,), (1, 4)):
        raise InputError(f"An array of lines must have the shape (n, 2, 2) or (n, 4), not {segments.shape}.")
    if not np.isfinite(segments).all():
        raise InputError(f"Row {np.argwhere(~np.isfinite(segments))[0, 0]} of the lines is NaN or infinite.")
    return segments.reshape(-1, 2, 2)


def _traced(lines: Any, name: str | None, where: str | None) -> tuple[Floats, list[Any], str | None]:
    """Segments in order of feature, the ids that own each, and the system of their coordinates."""
    from ..io.crs import is_geographic
    from ..io.frame import Chart, vector_chart
    from ..io.options import Selection
    from ..io.vectors import read_layer
    from ..segments.linework import trace

    layer = read_layer(lines, Selection(layer=name, where=where))
    chart = vector_chart(layer.corners, layer.crs) if is_geographic(layer.crs) else Chart()
    linework, ids = trace(layer.geometry, to_work=chart.to_work), layer.ids.tolist()
    owners: dict[int, list[Any]] = {}
    for row in np.lexsort((linework.owner_span.min(axis=1), linework.owner_feature)).tolist():
        owners.setdefault(int(linework.owner_segment[row]), []).append(ids[linework.owner_feature[row]])
    return linework.segments[list(owners)], list(map(tuple, owners.values())), chart.grid.crs or layer.crs
