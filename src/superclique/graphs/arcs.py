"""The callers' edges as groupings, with direction and attributes as the levels of arc features."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np

from ..arrays import Floats, Ints
from ..engine.grouping import EdgeGrouping, Supercliques
from ..engine.kinds import ArcFeature
from ..errors import LimitError
from .columns import Items, read_columns
from .options import Names

MAX_EDGES = 10_000_000
MAX_EDGE_COLUMNS = 32
# A numeric attribute is cut into levels of about this many edges, so that their table can be learned.
_EDGES_PER_LEVEL, _LEVELS = 20, (4, 24)
# Rarer categories of edge share levels.
_MOST_CATEGORIES = 256


def edge_groupings(
    graphs: tuple[nx.Graph, nx.Graph], indices: tuple[Mapping[Any, int], Mapping[Any, int]], names: Names
) -> tuple[EdgeGrouping, EdgeGrouping]:
    """Self-loops are left out. Two opposite edges of a directed graph make one arc, which knows of both."""
    if (count := max(graph.number_of_edges() for graph in graphs)) > MAX_EDGES:
        raise LimitError(f"A graph has {count:,} edges; the limit is {MAX_EDGES:,}.")
    data, model = ([edge for edge in graph.edges(data=True) if edge[0] != edge[1]] for graph in graphs)
    edges = Items("edge", [edge[:2] for edge in data + model], [edge[2] for edge in data + model], len(data))
    levels, features = _levels(edges, names)
    directed = graphs[0].is_directed()
    if directed:
        levels, features = (
            (levels, features) if features else (np.zeros((len(levels), 1), np.int64), [ArcFeature(1)])
        )
        features = [ArcFeature(feature.levels + 1, feature.graded) for feature in features] * 2

    def grouping(index: Mapping[Any, int], rows: slice) -> EdgeGrouping:
        ends = np.array([index[end] for edge in edges.labels[rows] for end in edge], np.int64).reshape(-1, 2)
        return EdgeGrouping(_arcs(ends, levels[rows], len(index), directed), tuple(features))

    return grouping(indices[0], slice(len(data))), grouping(indices[1], slice(len(data), None))


def _arcs(ends: Ints, levels: Ints, size: int, directed: bool) -> Supercliques:
    """Directed arcs have each feature twice, for the edge out and the edge in, where 0 means none."""
    keys, arc = np.unique(np.concatenate([ends @ [size, 1], ends @ [1, size]]), return_inverse=True)
    kind = np.zeros((len(keys), 1 + directed, levels.shape[1]), np.int64)
    kind[arc[: len(ends)], 0] = kind[arc[len(ends) :], -1] = levels + directed
    centre, neighbour = np.divmod(keys, max(size, 1))
    return Supercliques.of(centre, neighbour, kind.reshape(len(keys), kind.shape[1] * kind.shape[2]), size)


def _levels(edges: Items, names: Names) -> tuple[Ints, list[ArcFeature]]:
    columns = read_columns(edges, names.edge_attributes, names.categorical, names.periods)
    if (count := columns.numbers.shape[1] + columns.codes.shape[1]) > MAX_EDGE_COLUMNS:
        raise LimitError(f"The edge attributes have {count} components; the limit is {MAX_EDGE_COLUMNS}.")
    graded = [_quantile_levels(column) for column in columns.numbers.T]
    levels = np.column_stack([*graded, columns.codes % _MOST_CATEGORIES])
    sizes = levels.max(axis=0, initial=0) + 1
    return levels, [ArcFeature(int(size), graded=column < len(graded)) for column, size in enumerate(sizes)]


def _quantile_levels(values: Floats) -> Ints:
    count = int(np.clip(len(values) // _EDGES_PER_LEVEL, *_LEVELS))
    rank = np.searchsorted(np.sort(values), values)
    return np.unique(rank * count // max(len(values), 1), return_inverse=True)[1]
