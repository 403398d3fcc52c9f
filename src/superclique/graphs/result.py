"""The result of `match_graphs`, in the caller's own node labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx
import numpy as np

from ..arrays import Ints, Mask
from ..engine.grouping import EdgeGrouping, Grouping, graph_of
from ..engine.problem import Relaxed
from ..relations.arcs import ARC_KINDS
from .reading import Side

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Step(NamedTuple):
    """One round: its `objective` in nats, the data nodes `deleted` and `reinstated`, and the new labels.

    `relabelled` maps data nodes to model nodes, or to None. Replaying the steps from "all kept, none
    labelled" gives every state in turn. In the stage "discrete" the objective never falls.
    """

    stage: str
    objective: float
    deleted: list[Any]
    reinstated: list[Any]
    relabelled: dict[Any, Any]


@dataclass(frozen=True, eq=False, repr=False)
class GraphMatch:
    """The pairs of nodes that `match_graphs` found. `relaxed` is the engine's own result, in node numbers."""

    relaxed: Relaxed
    _data: Side
    _model: Side

    def __repr__(self) -> str:
        return f"<GraphMatch: {len(self.mapping)} pairs among {len(self._data)} and {len(self._model)} nodes>"

    @cached_property
    def mapping(self) -> dict[Any, Any]:
        """Each matched node of the data, and its partner in the model."""
        labels = self.relaxed.labels
        nodes = np.flatnonzero(labels >= 0)
        return dict(zip(_named(self._data, nodes), _named(self._model, labels[nodes]), strict=True))

    @cached_property
    def probability(self) -> dict[Any, float]:
        """For each matched node of the data, the probability that its partner is the right one."""
        chosen = self.relaxed.chosen
        return dict(zip(self.mapping, self.relaxed.probability[chosen[chosen >= 0]].tolist(), strict=True))

    @property
    def unmatched_data(self) -> list[Any]:
        return [node for node in self._data.graph if node not in self.mapping]

    @property
    def unmatched_model(self) -> list[Any]:
        taken = set(self.mapping.values())
        return [node for node in self._model.graph if node not in taken]

    @property
    def objective(self) -> float:
        """The final score in nats, against "no node has a partner"."""
        return self.relaxed.objective

    @cached_property
    def history(self) -> list[Step]:
        partners, steps = [*self._model.labels, None], []
        for step in self.relaxed.history:
            deleted, reinstated, nodes = (
                _named(self._data, rows) for rows in (step.deleted, step.reinstated, step.relabelled)
            )
            relabelled = {
                node: partners[label] for node, label in zip(nodes, step.labels.tolist(), strict=True)
            }
            steps.append(Step(step.stage, step.objective, deleted, reinstated, relabelled))
        return steps

    @cached_property
    def graphs(self) -> tuple[nx.Graph, nx.Graph]:
        """New graphs of the data and the model, without the deleted nodes and grouped again."""
        relaxed = self.relaxed
        data, model = map(
            _final_graph,
            (self._data, self._model),
            relaxed.groupings,
            (relaxed.kept_data, relaxed.kept_model),
        )
        return data, model

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the two graphs side by side, with a line for each pair in the colour of its probability."""
        from ..plot.graphs import Drawing, plot_graph_match

        relaxed = self.relaxed
        nodes = np.flatnonzero(relaxed.chosen >= 0)
        pairs = np.column_stack([nodes, relaxed.labels[nodes]])
        data, model = (
            Drawing(self._data.xy, relaxed.data_arcs()[0], len(self._data)),
            Drawing(self._model.xy, relaxed.model_arcs()[0], len(self._model)),
        )
        return plot_graph_match(data, model, pairs, relaxed.probability[relaxed.chosen[nodes]], ax)


def _named(side: Side, nodes: Ints) -> list[Any]:
    return [side.labels[node] for node in nodes.tolist()]


def _final_graph(side: Side, grouping: Grouping, kept: Mask) -> nx.Graph:
    graph = side.graph.subgraph(_named(side, np.flatnonzero(kept))).copy()
    if not isinstance(grouping, EdgeGrouping):
        graph = nx.Graph(nx.create_empty_copy(graph))
        edges, kinds = graph_of(grouping, kept)
        details = [{"kind": ARC_KINDS[kind[0]]} if kind else {} for kind in kinds.tolist()]
        graph.add_edges_from(zip(_named(side, edges[:, 0]), _named(side, edges[:, 1]), details, strict=True))
    return graph
