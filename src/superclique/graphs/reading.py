"""From two networkx graphs to arrays and groupings, in an order that does not depend on theirs."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints
from ..engine.grouping import DelaunayGrouping, EdgeGrouping, Grouping, RuleGrouping, Supercliques
from ..engine.spatial import hilbert_order
from ..errors import InputError
from ..relations.neighbours import segment_grouping
from .arcs import edge_groupings
from .columns import Columns, Items, read_columns
from .options import Names

# A limit, set by memory: networkx takes about a kilobyte for each node with its edges.
MAX_NODES = 2_000_000
# `segment_graph` sets graph.graph["grouping"] to this, so that its rule can be applied again.
SEGMENT_RULE = "superclique.segments/1"

# As many as in a Delaunay graph of the plane: in space, each node is joined to this many of its nearest.
_NEAREST = 6

GroupingRule = Callable[[nx.Graph], Iterable[tuple[Any, Any]]]


@dataclass(frozen=True)
class GraphSide:
    """One graph. Node `i` of the engine is the caller's `labels[i]`."""

    graph: nx.Graph
    labels: list[Any]
    columns: Columns
    xy: Floats | None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def index(self) -> dict[Any, int]:
        return {label: row for row, label in enumerate(self.labels)}

    @cached_property
    def bare(self) -> bool:
        return bool(nx.is_empty(self.graph))

    def rows(self, labels: Iterable[Any], source: str) -> Ints:
        """The numbers of nodes that came from the option `source`."""
        try:
            return np.array([self.index[label] for label in labels], np.int64)
        except KeyError as error:
            raise InputError(f"{source} names {error.args[0]!r}, which is not a node of its graph.") from None
        except TypeError as error:
            raise InputError(f"{source} must name nodes: {error}.") from None


def read_sides(data: nx.Graph, model: nx.Graph, names: Names) -> tuple[GraphSide, GraphSide]:
    records = [record for graph in (data, model) for _, record in graph.nodes(data=True)]
    nodes = Items("node", [*data, *model], records, len(data))
    periods = {"orientation": np.pi, **names.periods} if are_segments(data, model) else names.periods
    columns = read_columns(nodes, names.attributes, names.categorical, periods)
    xy = None if names.position is None else _positions(nodes, names.position)

    def side(graph: nx.Graph, rows: Ints) -> GraphSide:
        rows = _in_order(nodes, rows, xy)
        labels = [nodes.labels[row] for row in rows.tolist()]
        return GraphSide(graph, labels, columns.take(rows), None if xy is None else xy[rows])

    return side(data, np.arange(len(data))), side(model, len(data) + np.arange(len(model)))


def read_groupings(
    data: GraphSide, model: GraphSide, names: Names, rule: GroupingRule | None
) -> tuple[Grouping, Grouping]:
    """The caller's rule, or else the rule that made the graphs, or their edges, or Delaunay neighbours."""
    if rule is not None:
        if names.edge_attributes:
            raise InputError(
                "edge_attributes cannot be used with a grouping of your own, whose edges have none."
            )
        return _by_rule(data, rule), _by_rule(model, rule)
    if are_segments(data.graph, model.graph) and set(names.edge_attributes or ()) <= {"kind"}:
        segments = _segments(data, model)
        return segment_grouping(segments[: len(data)]), segment_grouping(segments[len(data) :])
    if data.xy is not None and model.xy is not None and any(bare := (data.bare, model.bare)):
        if names.edge_attributes and min(len(data), len(model)) > 1:
            raise InputError(
                f"edge_attributes were named, but the {'data' if bare[0] else 'model'} has no edges."
            )
        # Edges that only one side has cannot agree with anything.
        return _by_position(data.xy), _by_position(model.xy)
    return edge_groupings((data.graph, model.graph), (data.index, model.index), names)


def are_segments(*graphs: nx.Graph) -> bool:
    return all(graph.graph.get("grouping") == SEGMENT_RULE for graph in graphs)


def _segments(data: GraphSide, model: GraphSide) -> Floats:
    records = [side.graph.nodes[label] for side in (data, model) for label in side.labels]
    nodes = Items("node", data.labels + model.labels, records, len(data))
    return nodes.complete("ends", nodes.values("ends")).reshape(-1, 2, 2)


def _positions(nodes: Items, position: Any) -> Floats:
    """(nodes, 2 or 3), from one attribute or several, a dict, or a dict or array for each graph."""
    parts = position if isinstance(position, tuple | list) else [position]
    if all(isinstance(part, Hashable) for part in parts):
        xy = np.hstack(
            [np.zeros((len(nodes.labels), 0))] + [nodes.complete(part, nodes.values(part)) for part in parts]
        )
    elif isinstance(position, Mapping) or (len(parts) == 2 and position is parts):
        data, model = nodes.labels[: nodes.split], nodes.labels[nodes.split :]
        xy = nodes.complete("position", _looked_up(parts[0], data) + _looked_up(parts[-1], model))
    else:
        raise InputError(
            "position must name node attributes, or be a dict of the nodes' positions, or a pair of such "
            "dicts or of arrays."
        )
    if len(xy) and xy.shape[1] not in (2, 3):
        raise InputError(
            f"A position has 2 or 3 coordinates, but that of the {nodes.name(0)} has {xy.shape[1]}. "
            "Coordinates that both graphs share can be given as an attribute."
        )
    return xy if len(xy) else np.zeros((0, 2))


def _looked_up(places: Any, labels: Any) -> list[Any]:
    if isinstance(places, Mapping):
        return [places.get(label) for label in labels]
    if not (hasattr(places, "__len__") and len(places) == len(labels)):
        raise InputError(f"An array in position must have a row for each of its graph's {len(labels)} nodes.")
    return list(np.asarray(places))


def _in_order(nodes: Items, rows: Ints, xy: Floats | None) -> Ints:
    """Along a curve through the positions, which keeps neighbours close in memory, and else by label."""
    if xy is None or len(np.unique(xy[rows, :2] @ [1, 1j])) < len(rows):
        rows = np.array(sorted(rows.tolist(), key=lambda row: repr(nodes.labels[row])), np.int64)
    if xy is not None and xy.shape[1] == 3:
        rows = rows[np.argsort(xy[rows, 2], kind="stable")]
    return rows if xy is None else rows[hilbert_order(xy[rows])]


def _by_position(xy: Floats) -> Grouping:
    size = len(xy)
    if xy.shape[1] == 2 or size < 2:
        return DelaunayGrouping(xy[:, :2])
    near = KDTree(xy).query(xy, min(_NEAREST + 1, size))[1]
    own = np.arange(size)[:, None]
    keys = np.union1d((own * size + near)[near != own], (near * size + own)[near != own])
    return EdgeGrouping(Supercliques.of(*np.divmod(keys, size), np.zeros((len(keys), 0), np.int64), size))


def _by_rule(side: GraphSide, rule: GroupingRule) -> RuleGrouping:
    def edges(nodes: Ints) -> Ints:
        found = (
            rule(side.graph.subgraph([side.labels[node] for node in nodes.tolist()])) if len(nodes) else ()
        )
        pairs = found.edges if isinstance(found, nx.Graph) else found
        return side.rows((end for first, second in pairs for end in (first, second)), "grouping").reshape(
            -1, 2
        )

    return RuleGrouping(edges)
