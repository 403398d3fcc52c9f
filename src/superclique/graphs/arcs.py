"""The callers' edges as groupings, with direction and attributes as the levels of arc features."""

from collections.abc import Hashable, Mapping
from itertools import chain
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np

from ..arrays import Floats, Ints
from ..engine.grouping import EdgeGrouping, Supercliques
from ..engine.kinds import ArcFeature
from ..errors import LimitError
from .columns import Items, read_columns
from .options import Names

# Limits, set by memory.
MAX_EDGES = 10_000_000
MAX_EDGE_COLUMNS = 32
# Judgements. A numeric attribute is cut into levels of about this many edges, so that their table can be
# learned.
_EDGES_PER_LEVEL, _LEVELS = 20, (4, 24)
# Units differ if Kolmogorov's distance between the graphs' values is so large, and more than one sample in a
# thousand shows by chance.
_OTHER_UNIT, _BY_CHANCE = 0.15, 1.95
# Rarer categories of edge share levels.
_MOST_CATEGORIES = 256
# networkx's own name for an edge's weight.
_WEIGHT = "weight"

Graphs = tuple[nx.Graph, nx.Graph]
Index = Mapping[Any, int]


def edge_groupings(
    graphs: Graphs, indices: tuple[Index, Index], names: Names
) -> tuple[EdgeGrouping, EdgeGrouping]:
    """Self-loops are left out. Parallel edges make one arc, and so do opposite ones, of which it knows."""
    keys = names.edge_attributes
    if keys is None:
        keys = (_WEIGHT,) if all(map(_is_weighted, graphs)) else ()
    directed = graphs[0].is_directed() and graphs[1].is_directed()
    if not (keys or graphs[0].is_directed() or graphs[1].is_directed()):
        data, model = map(_plain_arcs, graphs, indices)
        return EdgeGrouping(data), EdgeGrouping(model)
    _check_count(max(graph.number_of_edges() for graph in graphs))
    first, second = ([edge for edge in graph.edges(data=True) if edge[0] != edge[1]] for graph in graphs)
    both = first + second
    edges = Items("edge", [edge[:2] for edge in both], [edge[2] for edge in both], len(first))
    levels, features = _levels(edges, keys, names)
    if directed:
        levels, features = (
            (levels, features) if features else (np.zeros((len(levels), 1), np.int64), [ArcFeature(1)])
        )
        features = [ArcFeature(feature.levels + 1, feature.graded) for feature in features] * 2

    def grouping(index: Index, rows: slice) -> EdgeGrouping:
        ends = np.array([index[end] for edge in edges.labels[rows] for end in edge], np.int64).reshape(-1, 2)
        return EdgeGrouping(_arcs(ends, levels[rows], len(index), directed), tuple(features))

    return grouping(indices[0], slice(len(first))), grouping(indices[1], slice(len(first), None))


def _check_count(edges: int) -> None:
    if edges > MAX_EDGES:
        raise LimitError(f"A graph has {edges:,} edges; the limit is {MAX_EDGES:,}.")


def _is_weighted(graph: nx.Graph) -> bool:
    """Whether edges have numbers as weights, and not all the same."""
    records = chain.from_iterable(neighbours.values() for _, neighbours in graph.adjacency())
    if graph.is_multigraph():
        records = chain.from_iterable(parallel.values() for parallel in records)
    weights = (record.get(_WEIGHT) for record in filter(None, records))
    numbers = (weight for weight in weights if isinstance(weight, float | int | Real) and weight == weight)
    first = next(numbers, None)
    return any(weight != first for weight in numbers)


def _plain_arcs(graph: nx.Graph, index: Index) -> Supercliques:
    """The arcs of an undirected graph, which its adjacency already lists from both ends."""
    adjacency, size = dict(graph.adjacency()), max(len(index), 1)
    rows = [adjacency[label] for label in index]
    degree = np.fromiter(map(len, rows), np.int64, len(rows))
    _check_count(int(degree.sum()) // 2)
    neighbour = np.fromiter(map(index.__getitem__, chain.from_iterable(rows)), np.int64, degree.sum())
    centre = np.repeat(np.arange(len(rows)), degree)
    centre, neighbour = np.divmod(np.sort((centre * size + neighbour)[centre != neighbour]), size)
    return Supercliques.of(centre, neighbour, np.zeros((len(centre), 0), np.int64), len(rows))


def _arcs(ends: Ints, levels: Ints, size: int, directed: bool) -> Supercliques:
    """Directed arcs have each feature twice, for the edge out and the edge in, where 0 means none."""
    keys, arc = np.unique(np.concatenate([ends @ [size, 1], ends @ [1, size]]), return_inverse=True)
    kind = np.zeros((len(keys), 1 + directed, levels.shape[1]), np.int64)
    # Of parallel edges, the highest level stands.
    np.maximum.at(kind[:, 0], arc[: len(ends)], levels + directed)
    np.maximum.at(kind[:, -1], arc[len(ends) :], levels + directed)
    centre, neighbour = np.divmod(keys, max(size, 1))
    return Supercliques.of(centre, neighbour, kind.reshape(len(keys), kind.shape[1] * kind.shape[2]), size)


def _levels(edges: Items, keys: tuple[Hashable, ...], names: Names) -> tuple[Ints, list[ArcFeature]]:
    """A missing number gets the middle level, and a missing category a level of its own."""
    columns = read_columns(edges, keys, names.categorical, names.periods)
    if (count := columns.numbers.shape[1] + columns.codes.shape[1]) > MAX_EDGE_COLUMNS:
        raise LimitError(f"The edge attributes have {count} components; the limit is {MAX_EDGE_COLUMNS}.")
    graded = [_quantile_levels(column, edges.split) for column in columns.numbers.T]
    codes = np.where(columns.codes < 0, columns.codes.max(axis=0, initial=0) + 1, columns.codes)
    levels = np.column_stack([*graded, codes % _MOST_CATEGORIES])
    sizes = levels.max(axis=0, initial=0) + 1
    return levels, [ArcFeature(int(size), graded=column < len(graded)) for column, size in enumerate(sizes)]


def _quantile_levels(values: Floats, split: int) -> Ints:
    """Of both graphs together, or of each on its own where their values are plainly in different units."""
    sides, count = np.split(values, [split]), int(np.clip(len(values) // _EDGES_PER_LEVEL, *_LEVELS))
    first, second = (np.sort(side[~np.isnan(side)]) for side in sides)
    both = np.sort(np.concatenate([first, second]))
    apart = np.abs(_shares(first, both) - _shares(second, both)).max(initial=0)
    separate = apart > max(_OTHER_UNIT, _BY_CHANCE / np.sqrt(max(min(len(first), len(second)), 1)))
    shares = np.concatenate([*map(_shares, (first, second), sides)]) if separate else _shares(both, values)
    return np.unique((shares * count + 1e-9).astype(int), return_inverse=True)[1]


def _shares(ascending: Floats, values: Floats) -> Floats:
    """The share of a sample that lies below each value."""
    rank = np.where(np.isnan(values), len(ascending) // 2, np.searchsorted(ascending, values))
    return rank / max(len(ascending), 1)
