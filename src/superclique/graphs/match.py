"""`match_graphs`: from two networkx graphs to the mapping between their nodes."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx

from ..engine.problem import Settings
from ..progress import Progress
from .job import Job
from .options import Knowledge, Names, as_names
from .reading import GroupingRule, read_groupings, read_sides
from .result import GraphMatch
from .solve import solve


def match_graphs(
    data: nx.Graph,
    model: nx.Graph,
    position: Hashable | None = None,
    attributes: str | Iterable[Hashable] = (),
    edge_attributes: str | Iterable[Hashable] = (),
    *,
    categorical: str | Iterable[Hashable] = (),
    periods: Mapping[Any, float] | None = None,
    known: Mapping[Any, Any] | None = None,
    candidates: Mapping[Any, Iterable[Any]] | None = None,
    unary: Callable[[Any, Any], float] | None = None,
    grouping: GroupingRule | None = None,
    warp: bool = True,
    noise: float | None = None,
    bend: float | None = None,
    attribute_noise: Mapping[Any, Any] | None = None,
    clutter: float | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    settings: Settings | None = None,
) -> GraphMatch:
    """Match the nodes of two graphs one to one. Either may have nodes that the other lacks.

    Noise, clutter and the warp are estimated from the graphs, which are never changed.

    Parameters
    ----------
    data, model
        Both undirected or both directed, with any hashable nodes. Self-loops are ignored.
    position
        The node attribute that holds (x, y), or a pair of attributes. The graphs need share no frame:
        rotation, scale and a smooth warp are found, separately for parts that moved separately. Graphs with
        positions and no edges are grouped by Delaunay.
    attributes, edge_attributes
        Names of attributes that partners roughly share: numbers, sequences of numbers, or categories.
    categorical
        Attributes whose numbers are only names. Text and truth values are categories anyway.
    periods
        The period of each attribute that is an angle, such as `{"heading": 360}`.
    known
        Pairs that are certain, from data node to model node.
    candidates
        For some data nodes, the only model nodes that they may take.
    unary
        `unary(data_node, model_node)`: a log likelihood ratio of your own, added to that of the attributes.
    grouping
        `grouping(subgraph)`: the edges among some nodes, in place of the graphs' own. It is asked again as
        nodes are deleted and reinstated.
    warp
        If false, positions only say which nodes are neighbours.
    noise, bend
        The standard deviations of a position's error and of the smooth warp, in the data's units.
    attribute_noise
        For every numeric attribute, the standard deviation, or covariance matrix, of partners' difference.
    clutter
        The share of the data's nodes that have no partner.
    time_limit
        Seconds after which no further step starts, and the best match so far is returned.
    progress
        Called as `progress(stage, done, total)`.
    settings
        Switches of the engine, for experiments.

    Raises
    ------
    InputError
        For a multigraph, a missing attribute, NaN, unequal lengths or a bad option.
    LimitError
        For graphs past the limits in docs/graphs.md.
    """
    settings = settings or Settings()
    settings = settings if time_limit is None else replace(settings, time_limit=time_limit)
    deadline = time.monotonic() + settings.time_limit
    names = Names(
        position, as_names(attributes), as_names(edge_attributes), as_names(categorical), periods or {}
    )
    given = Knowledge(known or {}, candidates or {}, unary, noise, bend, attribute_noise, clutter)
    sides = read_sides(data, model, names)
    groupings = read_groupings(*sides, names, grouping)
    return GraphMatch(solve(Job(*sides, groupings, given, settings, deadline, progress), warp), *sides)
