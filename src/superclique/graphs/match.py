"""`match_graphs`: from two graphs to the mapping between their nodes."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from ..engine.problem import Settings
from ..errors import InputError
from ..progress import Progress
from .inputs import as_graphs, unnamed_defaults
from .job import GraphJob
from .options import Knowledge, MotionKind, Names, as_known, as_names
from .reading import GroupingRule, read_groupings, read_sides
from .result import GraphMatch
from .solve import solve


def match_graphs(
    data: Any,
    model: Any,
    position: Any = None,
    attributes: str | Iterable[Hashable] = (),
    edge_attributes: str | Iterable[Hashable] | None = None,
    *,
    categorical: str | Iterable[Hashable] = (),
    periods: Mapping[Any, float] | None = None,
    known: Mapping[Any, Any] | Iterable[tuple[Any, Any]] | None = None,
    candidates: Mapping[Any, Iterable[Any]] | None = None,
    must_agree: str | Iterable[Hashable] = (),
    unary: Callable[[Any, Any], float] | ArrayLike | None = None,
    grouping: GroupingRule | None = None,
    warp: bool = True,
    motion: MotionKind = "smooth",
    mirror: bool = True,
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
        networkx graphs, both undirected or both directed; square adjacency matrices, dense or sparse;
        (n, 2) or (n, 3) arrays of points; or DataFrames with a row for each node. Self-loops are ignored, and
        parallel edges count as one.
    position
        The node attribute that holds 2 or 3 coordinates, or one attribute for each; or a dict from nodes to
        positions; or a pair of dicts or arrays, for the data and the model. The graphs need share no frame.
        If nothing is named, graphs without edges are compared by "pos", and those from `segment_graph` by
        "pos" and "length".
    attributes, edge_attributes
        Names of attributes that partners roughly share: numbers, sequences of numbers, or categories. Values
        may be missing. By default edges are compared by their "weight", if both graphs have weights.
    categorical
        Attributes whose numbers are only names. Text and truth values are categories anyway.
    periods
        The period of each attribute that is an angle, such as `{"heading": 360}`.
    known
        Pairs that are certain, from data node to model node: a dict, or a list of pairs.
    candidates
        For some data nodes, the only model nodes that they may take.
    must_agree
        Node attributes in which partners never differ. They also count as categories among the `attributes`.
    unary
        A log likelihood ratio of your own, added to that of the attributes: a function of a data node and a
        model node, or a matrix in the graphs' order of nodes.
    grouping
        `grouping(subgraph)`: the edges among some nodes, in place of the graphs' own. It is asked again as
        nodes are deleted and reinstated.
    warp
        If false, positions only say which nodes are neighbours.
    motion : {"smooth", "affine", "similarity", "rigid", "none"}
        How positions may differ. Under "smooth", parts of a plane graph may also have moved separately.
    mirror
        Whether one graph may be the other's mirror image.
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

    Returns
    -------
    GraphMatch
        The `mapping`, each pair's `probability`, and a `verdict` on the whole.

    Raises
    ------
    InputError
        For an input or an option that cannot be used. The message names the cause.
    LimitError
        For graphs past the limits in docs/graphs.md.

    References
    ----------
    Wilson and Hancock, on relational matching with dynamic graph structures. Gold and Rangarajan, on
    graduated assignment. Myronenko and Song, on coherent point drift.

    Examples
    --------
    >>> import networkx as nx
    >>> from superclique import match_graphs
    >>> data = nx.Graph(["ab", "bc", "cd", "ce", "ef", "fg"])
    >>> match = match_graphs(data, nx.convert_node_labels_to_integers(data))
    >>> match.verdict, match.mapping["c"], match.probability["c"]
    ('matched', 2, 1.0)
    """
    settings = settings or Settings()
    if time_limit is not None:
        if not isinstance(time_limit, int | float):
            raise InputError(f"time_limit must be a number of seconds, not {time_limit!r}.")
        settings = replace(settings, time_limit=time_limit)
    deadline = time.monotonic() + settings.time_limit
    attributes = as_names(attributes, "attributes")
    data, model, position = as_graphs(data, model, position, bool(attributes))
    if position is None and not attributes and unary is None:
        position, attributes = unnamed_defaults(data, model)
    of_edges = None if edge_attributes is None else as_names(edge_attributes, "edge_attributes")
    # A category that must agree is also evidence, like any other: it is rarely shared by chance.
    must_agree = as_names(must_agree, "must_agree")
    further = tuple(key for key in must_agree if key not in attributes)
    categorical = as_names(categorical, "categorical") + further
    names = Names(position, attributes + further, of_edges, categorical, periods or {})
    given = Knowledge(
        known=as_known(known),
        candidates={} if candidates is None else candidates,
        must_agree=must_agree,
        unary=unary,
        motion=motion,
        mirror=mirror,
        noise=noise,
        bend=bend,
        attribute_noise=attribute_noise,
        clutter=clutter,
    )
    sides = read_sides(data, model, names)
    job = GraphJob(*sides, read_groupings(*sides, names, grouping), given, settings, deadline, progress)
    return GraphMatch(*solve(job, warp), *sides, job.groupings, given)
