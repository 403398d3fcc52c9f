"""The final graphs of a match, for networkx."""

from collections.abc import Callable

import networkx
import numpy as np
import pandas

from ..arrays import Floats, Ints
from ..pairing.history import partners
from ..relations.arcs import ARC_KINDS, perceptual_arcs
from ..relations.groups import GROUPINGS
from ..segments.geometry import lengths, middles, steps
from ..segments.linework import Linework
from .scenes import RegisteredScene, Scene


def final_graphs(scene: Scene) -> tuple[networkx.Graph, networkx.Graph]:
    """The data's graph and the map's, as the pairing left them; see `Outcome.graphs`."""
    if not isinstance(scene, RegisteredScene):
        return networkx.Graph(clutter=[], weight=0.0), networkx.Graph(clutter=[], weight=0.0)
    overlaps, inputs, pairing = scene.overlaps, scene.inputs, scene.pairing

    def graph(
        side: int, lines: Linework, placed: Floats, ids: pandas.Index, given: Callable
    ) -> networkx.Graph:
        own, other = (overlaps.data, overlaps.model)[:: 1 - 2 * side]
        nodes: Ints = np.unique(own) if side else np.arange(len(lines))
        row, segments = partners(overlaps, own, len(lines))[nodes], given(lines.segments[nodes])
        columns = {
            "id": ids[lines.first_feature(nodes)],
            "pos": map(tuple, middles(segments).tolist()),
            "length": (lengths(placed[nodes]) * inputs.frame.scale).tolist(),
            "orientation": (np.angle(steps(segments) @ [1, 1j]) % np.pi).tolist(),
            "match": np.append(other.astype(object), None)[row],
            "grouping": [GROUPINGS[k] for k in np.append(overlaps.grouping, 0)[row]],
        }
        found = networkx.Graph(clutter=nodes[row < 0].tolist(), weight=pairing.weight)
        rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
        found.add_nodes_from(zip(nodes.tolist(), rows, strict=True))
        kept = nodes[row >= 0]
        edges, kinds = perceptual_arcs(placed[kept], *pairing.tolerances[side])
        found.add_edges_from(
            (*ends, {"kind": ARC_KINDS[k]}) for ends, k in zip(kept[edges].tolist(), kinds, strict=True)
        )
        return found

    data, model, frame = scene.data.lines, inputs.map_lines, inputs.frame
    return (
        graph(0, data, scene.registration.warp(data.segments), scene.data.ids, frame.work_to_data),
        graph(1, model, model.segments, inputs.map_layer.ids, frame.work_to_map),
    )
