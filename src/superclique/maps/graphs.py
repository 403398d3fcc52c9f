"""The final graphs of a match, for networkx."""

import networkx
import numpy as np

from ..arrays import Floats, Ints
from ..pairing.history import partners
from ..relations.arcs import perceptual_arcs
from ..relations.groups import GROUPINGS
from ..relations.neighbours import ARC_KINDS
from ..segments.geometry import lengths, middles, steps
from .scenes import RegisteredScene, Scene


def final_graphs(scene: Scene) -> tuple[networkx.Graph, networkx.Graph]:
    """The data's graph and the map's, as the pairing left them; see `Outcome.graphs`."""
    if not isinstance(scene, RegisteredScene):
        return networkx.Graph(clutter=[], weight=0.0), networkx.Graph(clutter=[], weight=0.0)
    overlaps, frame, ours, theirs = (
        scene.overlaps,
        scene.inputs.frame,
        scene.data.lines,
        scene.inputs.map_lines,
    )

    nodes, placed = np.arange(len(ours)), scene.registration.warp(ours.segments)
    data = _graph(scene, 0, nodes, placed)
    ids = scene.data.ids[ours.first_feature(nodes)]
    _describe(data, ids.tolist(), frame.work_to_data(ours.segments), lengths(placed) * frame.scale)

    nodes = np.unique(overlaps.model)
    model, segments = _graph(scene, 1, nodes, theirs.segments), theirs.segments[nodes]
    ids = scene.inputs.map_layer.ids[theirs.first_feature(nodes)]
    _describe(model, ids.tolist(), frame.work_to_map(segments), lengths(segments) * frame.scale)
    return data, model


def _graph(scene: RegisteredScene, side: int, nodes: Ints, placed: Floats) -> networkx.Graph:
    """The labels and arcs of some of the `placed` segments: of the data if `side` is 0, else of the map."""
    overlaps, pairing = scene.overlaps, scene.pairing
    own, other = (overlaps.model, overlaps.data) if side else (overlaps.data, overlaps.model)
    row = partners(overlaps, own, len(placed))[nodes]
    kept, row, clutter = nodes[row >= 0], row[row >= 0], nodes[row < 0]

    graph = networkx.Graph(clutter=clutter.tolist(), weight=pairing.weight)
    graph.add_nodes_from(nodes.tolist(), match=None, grouping=GROUPINGS[0])
    for node, match, grouping in np.column_stack([kept, other[row], overlaps.grouping[row]]).tolist():
        graph.nodes[node].update(match=match, grouping=GROUPINGS[grouping])
    edges, kinds = perceptual_arcs(placed[kept], *pairing.tolerances[side])
    for one, two, kind in np.column_stack([kept[edges], kinds]).tolist():
        graph.add_edge(one, two, kind=ARC_KINDS[kind])
    return graph


def _describe(graph: networkx.Graph, ids: list, segments: Floats, length: Floats) -> None:
    orientation = np.angle(steps(segments) @ [1, 1j]) % np.pi
    columns = ids, map(tuple, middles(segments).tolist()), length.tolist(), orientation.tolist()
    for node, *values in zip(graph, *columns, strict=True):
        graph.nodes[node].update(zip(("id", "pos", "length", "orientation"), values, strict=True))
