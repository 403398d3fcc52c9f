"""What callers bring, as networkx graphs: arrays of points, adjacency matrices and tables of nodes."""

from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse import coo_array, issparse, triu

from ..errors import InputError, LimitError
from ..points.checks import as_numbers, as_points, is_table
from .arcs import MAX_EDGES
from .reading import MAX_NODES, are_segments

# The node attribute that holds the rows of an array of points.
_POINT = "pos"
_KINDS = "a networkx graph, an (n, 2) or (n, 3) array of points, a square adjacency matrix or a DataFrame"


def as_graphs(data: Any, model: Any, position: Any, attributes: bool) -> tuple[nx.Graph, nx.Graph, Any]:
    """Both inputs as graphs, and `position`, which for bare points names their coordinates."""
    sides = {"data": data, "model": model}
    if not (isinstance(data, nx.Graph) and isinstance(model, nx.Graph)):
        sides = {name: _checked(side, name) for name, side in sides.items()}
        matrices = {name: side for name, side in sides.items() if _is_adjacency(side, sides.values())}
        directed = any(map(_is_directed, matrices.values())) or any(
            isinstance(side, nx.DiGraph) for side in sides.values()
        )
        points = {name: side for name, side in sides.items() if name not in matrices}
        if position is None and not attributes:
            position = _coordinates([side for side in points.values() if not isinstance(side, nx.Graph)])
            if position == _POINT and (lone := _without_points(sides, matrices)):
                other = next(name for name in sides if name != lone)
                raise InputError(f"The {other} is an array of points, but the {lone} has no position named.")
        sides = {
            name: _from_adjacency(side, name, directed)
            if name in matrices
            else _from_points(side, name, position)
            for name, side in sides.items()
        }
    for name, graph in sides.items():
        _check_size(name, len(graph), 0)
    data, model = sides.values()
    if data.is_directed() != model.is_directed() and not (nx.is_empty(data) or nx.is_empty(model)):
        raise InputError("One graph is directed and the other is not. Convert one with to_undirected().")
    return data, model, position


def unnamed_defaults(data: nx.Graph, model: nx.Graph) -> tuple[str | None, tuple[str, ...]]:
    """The position and the attributes to compare if the caller names nothing, and edges say nothing alone."""
    if are_segments(data, model):
        return _POINT, ("length",)
    placed = all(_POINT in record for graph in (data, model) for _, record in graph.nodes(data=True))
    return _POINT if placed and (nx.is_empty(data) or nx.is_empty(model)) else None, ()


def _without_points(sides: dict[str, Any], matrices: dict[str, Any]) -> str | None:
    """The side, if any, that cannot be compared with a bare array of points."""
    for name, side in sides.items():
        if name in matrices or (
            isinstance(side, nx.Graph) and len(side) and not nx.get_node_attributes(side, _POINT)
        ):
            return name
    return None


def _check_size(name: str, nodes: int, edges: int) -> None:
    if nodes > MAX_NODES:
        raise LimitError(f"The {name} graph has {nodes:,} nodes; the limit is {MAX_NODES:,}.")
    if edges > MAX_EDGES:
        raise LimitError(f"The {name} graph has {edges:,} edges; the limit is {MAX_EDGES:,}.")


def _checked(side: Any, name: str) -> Any:
    """A graph, a table, a sparse matrix or a two-dimensional array."""
    if isinstance(side, nx.Graph) or is_table(side):
        return side
    if not (issparse(side) or isinstance(side, list | tuple) or hasattr(side, "__array__")):
        raise InputError(f"The {name} must be {_KINDS}, not {type(side).__name__}.")
    array = side if issparse(side) else as_numbers(side, f"The {name}")
    array = array.reshape(0, 2) if array.shape == (0,) else array
    if array.ndim != 2 or array.shape[1] not in (array.shape[0], *(() if issparse(side) else (2, 3))):
        raise InputError(f"The {name} must be {_KINDS}, but has the shape {array.shape}.")
    return array


def _is_adjacency(side: Any, both: Any) -> bool:
    """Two points in the plane, or three in space, are square too, but hardly have zeros on the diagonal."""
    if isinstance(side, nx.Graph):
        return False
    if is_table(side):
        return len(side) > 3 and side.index.equals(side.columns)
    if issparse(side) or side.shape[1] not in (2, 3):
        return True
    arrays = [each for each in both if isinstance(each, np.ndarray)]
    return all(len(each) == each.shape[1] for each in arrays) and not side.diagonal().any()


def _entries(matrix: Any, name: str) -> coo_array:
    entries = coo_array(as_numbers(matrix, name) if is_table(matrix) else matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not np.isfinite(entries.data).all():
        raise InputError(f"{name} has NaN or infinity. Where there is no edge, it must have 0.")
    return entries


def _is_directed(matrix: Any) -> bool:
    entries = _entries(matrix, "An adjacency matrix").tocsr()
    return bool(entries.nnz and abs(entries - entries.T).max() > 1e-9 * abs(entries).max())


def _from_adjacency(matrix: Any, name: str, directed: bool) -> nx.Graph:
    entries = _entries(matrix, f"The {name}")
    _check_size(name, entries.shape[0], entries.nnz // (1 if directed else 2))
    # networkx's own conversion adds each edge twice, and takes five times as long.
    entries, labels = (
        entries if directed else triu(entries),
        list(getattr(matrix, "index", range(entries.shape[0]))),
    )
    graph = nx.empty_graph(labels, nx.DiGraph if directed else nx.Graph)
    if len(graph) < len(labels):
        raise InputError(f"The {name}'s index names its nodes, and must have no repeats.")
    ends = [map(labels.__getitem__, nodes.tolist()) for nodes in (entries.row, entries.col)]
    if (entries.data == 1).all():
        graph.add_edges_from(zip(*ends, strict=True))
    else:
        graph.add_weighted_edges_from(zip(*ends, entries.data.tolist(), strict=True))
    return graph


def _coordinates(sides: list[Any]) -> Any:
    """The position of nodes that are rows: a table's geometry or columns, or the whole row of an array."""
    tables = [side for side in sides if is_table(side)]
    if not tables:
        return _POINT if sides else None
    if all("geometry" in table.columns for table in tables):
        return "geometry"
    columns = tuple(tables[0].columns)
    if len(columns) not in (2, 3) or set(columns) != set(tables[-1].columns):
        raise InputError(
            f"The tables have the columns {[list(table.columns) for table in tables]}. Name those to compare "
            "in position or attributes."
        )
    return columns


def _from_points(side: Any, name: str, position: Any) -> nx.Graph:
    if isinstance(side, nx.Graph):
        return side
    _check_size(name, len(side), 0)
    graph: nx.Graph = nx.Graph()
    if is_table(side):
        if not (side.index.is_unique and side.columns.is_unique):
            raise InputError(f"The {name}'s index names its nodes; it and the columns must have no repeats.")
        graph.add_nodes_from(side.astype(object).where(side.notna(), None).to_dict("index").items())
        return graph
    points = as_points(side, f"The {name}")
    if isinstance(position, tuple | list) and all(isinstance(key, str | int) for key in position):
        if len(position) != points.shape[1]:
            raise InputError(f"The {name} has {points.shape[1]} coordinates, but position names {position}.")
        graph.add_nodes_from(enumerate(dict(zip(position, row, strict=True)) for row in points.tolist()))
    else:
        key = position if isinstance(position, str) else _POINT
        graph.add_nodes_from(enumerate({key: row} for row in points))
    return graph
