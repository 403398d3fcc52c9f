import networkx as nx
import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def disguised(rng):
    """A graph with other labels and in another order, and the mapping that undoes it."""

    def disguise(graph):
        nodes = list(graph)
        name = {nodes[row]: ("node", rank) for rank, row in enumerate(rng.permutation(len(nodes)))}
        copy = type(graph)()
        copy.add_nodes_from((label, graph.nodes[node]) for node, label in name.items())
        copy.add_edges_from((name[a], name[b], record) for a, b, record in graph.edges(data=True))
        return copy, {label: node for node, label in name.items()}

    return disguise


@pytest.fixture
def points():
    """A graph without edges from an array for each attribute."""

    def build(**columns):
        graph = nx.Graph()
        rows = zip(*columns.values(), strict=True)
        graph.add_nodes_from(enumerate(dict(zip(columns, row, strict=True)) for row in rows))
        return graph

    return build


@pytest.fixture
def f1():
    def score(match, truth):
        return 2 * len(match.mapping.items() & truth.items()) / (len(match.mapping) + len(truth))

    return score
