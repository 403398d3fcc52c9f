"""The final graphs of a match, for networkx."""

import networkx
import numpy as np

from ..arrays import Floats, Ints
from ..relations.arcs import ARC_KINDS
from ..segments.geometry import lengths, middles, steps
from .placement import Placement


def final_graphs(placed: Placement) -> tuple[networkx.Graph, networkx.Graph]:
    """The data's graph and the map's, as the engine left them; both are empty unless the match registered.

    Data nodes are segments, numbered as the rows of an array or of `extract_lines`. Map nodes are the
    stretches of map lines that had a candidate. Each has the `id` of its feature, its `pos` in its input's
    coordinates, its `length`, and the node that is its `match`. Only matched nodes have arcs, each with a
    `kind`; `graph["clutter"]` lists the others.
    """
    if placed.pairing is None:
        return networkx.Graph(clutter=[]), networkx.Graph(clutter=[])
    relaxed, inputs, rows = placed.pairing.relaxed, placed.inputs, placed.data.rows
    stretches, labels = placed.pairing.stretches, relaxed.labels
    partners, line = np.full(len(stretches), -1), np.zeros(len(stretches), int)
    partners[labels[labels >= 0]] = rows[labels >= 0]
    line[relaxed.candidates.model] = placed.model.rows[placed.pairing.runs.model]

    data = _graph(rows, labels, *relaxed.data_arcs())
    model = _graph(np.arange(len(stretches)), partners, *relaxed.model_arcs())
    frame, scale = inputs.frame, placed.pairing.warp.scale
    ids = (
        placed.data_ids[placed.data_lines.first_feature(rows)],
        inputs.map_layer.ids[inputs.map_lines.first_feature(line)],
    )
    _describe(
        data,
        ids[0],
        frame.work_to_data(placed.data.segments),
        lengths(placed.data.segments) * scale * frame.scale,
    )
    _describe(model, ids[1], frame.work_to_map(stretches), lengths(stretches) * frame.scale)
    return data, model


def _graph(nodes: Ints, partners: Ints, edges: Ints, kinds: Ints) -> networkx.Graph:
    graph = networkx.Graph(clutter=np.sort(nodes[partners < 0]).tolist())
    matches = [{"match": partner if partner >= 0 else None} for partner in partners.tolist()]
    graph.add_nodes_from(zip(nodes.tolist(), matches, strict=True))
    arcs = zip(nodes[edges].tolist(), kinds[:, 0].tolist(), strict=True)
    graph.add_edges_from((*ends, {"kind": ARC_KINDS[kind]}) for ends, kind in arcs)
    return graph


def _describe(graph: networkx.Graph, ids: list, segments: Floats, length: Floats) -> None:
    dx, dy = steps(segments).T
    columns = (
        ids,
        map(tuple, middles(segments).tolist()),
        length.tolist(),
        (np.arctan2(dy, dx) % np.pi).tolist(),
    )
    for node, *values in zip(graph, *columns, strict=True):
        graph.nodes[node].update(zip(("id", "pos", "length", "orientation"), values, strict=True))
