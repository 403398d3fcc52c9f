"""The result of `match_graphs`, in the caller's own node labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints, Mask
from ..engine.grouping import EdgeGrouping, Grouping, graph_of
from ..engine.verdict import Verdict
from ..errors import InputError, NotRegisteredError
from ..points.checks import as_whole_number
from ..relations.neighbours import ARC_KINDS
from .options import Knowledge
from .positions.piecewise import PiecewiseMotion
from .reading import GraphSide
from .solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# By definition, a partner less probable than this is not listed, unless it is the one in the mapping.
_UNLIKELY = 1e-3


class Step(NamedTuple):
    """One round: its `objective` in nats, the data nodes `deleted` and `reinstated`, and the new labels.

    `relabelled` maps data nodes to model nodes, or to None. Replaying the steps from "all kept, none
    labelled" gives every state in turn. In the stage "discrete" the objective never falls. A step "final"
    holds what was decided outside the engine's rounds.
    """

    stage: str
    objective: float
    deleted: list[Any]
    reinstated: list[Any]
    relabelled: dict[Any, Any]


@dataclass(frozen=True, eq=False, repr=False)
class GraphMatch:
    """The pairs of nodes that `match_graphs` found, and how sure they are.

    Examples
    --------
    >>> import networkx as nx, superclique
    >>> match = superclique.match_graphs(nx.star_graph(3), nx.star_graph(3))
    >>> match.partners()[0], round(match.probability[1], 2)
    ([(0, 1.0)], 0.33)
    """

    _solution: Solution
    _verdict: Verdict
    _data: GraphSide
    _model: GraphSide
    _groupings: tuple[Grouping, Grouping]
    _given: Knowledge

    def __repr__(self) -> str:
        sizes = f"{len(self._data)} and {len(self._model)} nodes"
        return f"<GraphMatch, {self.verdict}: {len(self.mapping)} pairs among {sizes}>"

    @property
    def verdict(self) -> str:
        """One of "matched", "ambiguous" and "failed". The `mapping` of a failed match is only a guess."""
        return self._verdict.word

    @property
    def reason(self) -> str:
        """Why the verdict is what it is, in a sentence."""
        return self._verdict.reason

    @cached_property
    def mapping(self) -> dict[Any, Any]:
        """Each matched node of the data, and its partner in the model."""
        data, model = self._pairs.T
        return dict(zip(_named(self._data, data), _named(self._model, model), strict=True))

    @cached_property
    def probability(self) -> dict[Any, float]:
        """For each matched node of the data, the probability that its partner is the right one."""
        return dict(zip(self.mapping, self._sureness.tolist(), strict=True))

    def partners(self, count: int = 3) -> dict[Any, list[tuple[Any, float]]]:
        """Each data node's likeliest partners.

        Parameters
        ----------
        count
            The most partners for a node.

        Returns
        -------
        dict
            For every node of the data, a list of (model node, probability), the likeliest first.

        Examples
        --------
        >>> import networkx as nx
        >>> from superclique import match_graphs
        >>> match = match_graphs(nx.Graph(["ab", "bc"]), nx.path_graph(3))
        >>> sorted(match.partners()["a"])
        [(0, 0.5), (2, 0.5)]
        """
        solution, count = self._solution, as_whole_number(count, "count", 1)
        rows = np.flatnonzero((solution.probability >= _UNLIKELY) | solution.chosen)
        rows = rows[np.lexsort((~solution.chosen[rows], -solution.probability[rows]))]
        listed: dict[Any, list[tuple[Any, float]]] = {node: [] for node in self._data.graph}
        nodes, others = _named(self._data, solution.data[rows]), _named(self._model, solution.model[rows])
        for node, other, probability in zip(nodes, others, solution.probability[rows].tolist(), strict=True):
            if len(listed[node]) < count:
                listed[node].append((other, probability))
        return listed

    @property
    def unmatched_data(self) -> list[Any]:
        """The data's nodes that have no partner."""
        return [node for node in self._data.graph if node not in self.mapping]

    @property
    def unmatched_model(self) -> list[Any]:
        """The model's nodes that have no partner."""
        taken = set(self.mapping.values())
        return [node for node in self._model.graph if node not in taken]

    @property
    def objective(self) -> float:
        """The best score in nats against "no node has a partner": 0 if matching nothing is the best."""
        return max(self._solution.evidence, 0.0)

    def to_model(self, xy: ArrayLike) -> Floats:
        """Carry any points from the data's frame to the model's, through the motion that the pairs show.

        Parameters
        ----------
        xy : (..., 2) or (..., 3)

        Returns
        -------
        ndarray
            Of the same shape.

        Raises
        ------
        NotRegisteredError
            If the match failed, or its pairs are too few.

        Examples
        --------
        >>> import numpy as np
        >>> from superclique import match_graphs
        >>> model = np.random.default_rng(0).random((20, 2))
        >>> match_graphs(10 * model + 5, model).to_model([10, 7]).round(3).tolist()
        [0.5, 0.2]
        """
        return self._transform.to_model(xy)

    def to_data(self, xy: ArrayLike) -> Floats:
        """Carry any points from the model's frame to the data's: the inverse of `to_model`.

        Parameters
        ----------
        xy : (..., 2) or (..., 3)

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> import numpy as np
        >>> from superclique import match_graphs
        >>> model = np.random.default_rng(0).random((20, 2))
        >>> match_graphs(10 * model + 5, model).to_data([0.5, 0.2]).round(3).tolist()
        [10.0, 7.0]
        """
        return self._transform.to_data(xy)

    @property
    def noise(self) -> float:
        """The standard deviation of a coordinate about that motion, in the data's units."""
        return self._transform.noise

    @cached_property
    def history(self) -> list[Step]:
        """What each step of the search changed, in order."""
        partners, steps = [*self._model.labels, None], []
        labels, kept = np.full(len(self._data), -1), np.ones(len(self._data), bool)

        def add(
            stage: str, objective: float, deleted: Ints, reinstated: Ints, nodes: Ints, new: Ints
        ) -> None:
            labels[nodes], kept[deleted], kept[reinstated] = new, False, True
            relabelled = dict(
                zip(_named(self._data, nodes), map(partners.__getitem__, new.tolist()), strict=True)
            )
            steps.append(
                Step(
                    stage, objective, _named(self._data, deleted), _named(self._data, reinstated), relabelled
                )
            )

        for step in self._solution.history:
            add(step.stage, step.objective, step.deleted, step.reinstated, step.relabelled, step.labels)
        last, in_graph = self._solution.labels, self._solution.kept[0]
        changed = np.flatnonzero(last != labels)
        if len(changed) or not steps or steps[-1].objective != self.objective:
            add(
                "final",
                self.objective,
                np.flatnonzero(kept > in_graph),
                np.flatnonzero(kept < in_graph),
                changed,
                last[changed],
            )
        return steps

    @cached_property
    def graphs(self) -> tuple[nx.Graph, nx.Graph]:
        """New graphs of the data and the model, without the deleted nodes and grouped again."""
        data, model = map(_final_graph, (self._data, self._model), self._groupings, self._solution.kept)
        return data, model

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the two graphs side by side, with a line for each pair in the colour of its probability.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            With up to 60 of the links.

        Examples
        --------
        >>> import numpy as np
        >>> from superclique import match_graphs
        >>> model = np.random.default_rng(0).random((20, 2))
        >>> ax = match_graphs(10 * model + 5, model).plot()
        """
        from ..plot.graphs import Drawing, plot_graph_match

        data, model = (
            Drawing(None if side.xy is None else side.xy[:, :2], graph_of(grouping, kept)[0], len(side))
            for side, grouping, kept in zip(
                (self._data, self._model), self._groupings, self._solution.kept, strict=True
            )
        )
        return plot_graph_match(data, model, self._pairs, self._sureness, ax)

    @cached_property
    def _pairs(self) -> Ints:
        nodes = np.flatnonzero(self._solution.labels >= 0)
        return np.column_stack([nodes, self._solution.labels[nodes]])

    @cached_property
    def _sureness(self) -> Floats:
        solution, by_node = self._solution, np.zeros(len(self._data))
        by_node[solution.data[solution.chosen]] = solution.probability[solution.chosen]
        return by_node[self._pairs[:, 0]]

    @cached_property
    def _transform(self) -> PiecewiseMotion:
        if self._data.xy is None or self._model.xy is None:
            raise InputError("The graphs were matched without positions; name them in position.")
        if self.verdict == "failed":
            raise NotRegisteredError(f"The match failed, so there is no motion. {self.reason}")
        return PiecewiseMotion.fitted(self._data.xy, self._model.xy, self._solution, self._given)


def _named(side: GraphSide, nodes: Ints) -> list[Any]:
    return [side.labels[node] for node in nodes.tolist()]


def _final_graph(side: GraphSide, grouping: Grouping, kept: Mask) -> nx.Graph:
    graph = side.graph.subgraph(_named(side, np.flatnonzero(kept))).copy()
    if not isinstance(grouping, EdgeGrouping):
        graph = nx.Graph(nx.create_empty_copy(graph))
        edges, kinds = graph_of(grouping, kept)
        details = [{"kind": ARC_KINDS[kind[0]]} if kind else {} for kind in kinds.tolist()]
        graph.add_edges_from(zip(_named(side, edges[:, 0]), _named(side, edges[:, 1]), details, strict=True))
    return graph
