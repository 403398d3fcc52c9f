"""The methods that a sweep compares, and one trial of them all on one scene."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Ints
from ..engine.grouping import DelaunayGrouping
from ..engine.problem import METHODS as ENGINE_METHODS
from ..engine.problem import Method
from ..engine.relax import Settings, relax
from ..errors import InputError
from ..graphs.match import match_graphs
from .attributes import point_scores
from .simulate import PointScene, simulate_points

if TYPE_CHECKING:
    import networkx

# A user's own method: from the data graph and the model graph to {data node: model node}.
Matcher = Callable[["networkx.Graph", "networkx.Graph"], Mapping[Any, Any]]

METHODS = (*ENGINE_METHODS, "full")
TITLES = {
    "nearest": "Nearest attribute",
    "unary": "Unary assignment",
    "fixed": "Relaxation on a fixed graph",
    "sequential": "Grouping first, then matching",
    "integrated": "Integrated grouping and matching",
    "printed": "Deletion rule as printed",
    "full": "Full method, with the warp",
}
MEASURES = ("precision", "recall", "f1", "clutter_deleted", "seconds")


@dataclass(frozen=True)
class Trial:
    """One scene, as a simulator makes it from `size`, `seed` and `damage`, and the methods to run on it."""

    size: int
    seed: int
    damage: dict[str, Any]
    methods: tuple[str, ...]
    matchers: Mapping[str, Matcher]


def run_trial(trial: Trial) -> dict[str, dict[str, float]]:
    """The `MEASURES` of each method."""
    scene, outcome = simulate_points(trial.size, seed=trial.seed, **trial.damage), {}
    for name in (*trial.methods, *trial.matchers):
        graphs = () if name in ENGINE_METHODS else scene.graphs()
        start = time.perf_counter()
        if name in ENGINE_METHODS:
            labels = _engine_labels(scene, name)
        else:
            labels = _as_labels(trial.matchers.get(name, _full_method)(*graphs), scene, name)
        seconds, pairs = time.perf_counter() - start, np.column_stack([np.arange(len(labels)), labels])
        outcome[name] = {"seconds": seconds} | measure(pairs[labels >= 0], scene.truth, len(labels))
    return outcome


def measure(pairs: Ints, truth: Ints, count: int) -> dict[str, float]:
    """Judge (k, 2) pairs of one of `count` data nodes and a model node. A share of nothing is NaN."""
    claimed, true = (set(map(tuple, rows.tolist())) for rows in (pairs, truth))
    right, clutter = len(claimed & true), np.setdiff1d(np.arange(count), truth[:, 0])
    shares = {
        "precision": (right, len(claimed)),
        "recall": (right, len(true)),
        "f1": (2 * right, len(claimed) + len(true)),
        "clutter_deleted": (len(np.setdiff1d(clutter, pairs[:, 0])), len(clutter)),
    }
    return {name: float(part / whole) if whole else np.nan for name, (part, whole) in shares.items()}


def _engine_labels(scene: PointScene, method: Method) -> Ints:
    """Attributes are the only unary evidence; positions say no more than who is whose neighbour."""
    noise = scene.damage.attribute_noise
    unary = point_scores(scene.data_attributes, scene.model_attributes, noise, len(scene.truth))
    groupings = DelaunayGrouping(scene.data), DelaunayGrouping(scene.model)
    return relax(unary, *groupings, settings=Settings(method=method)).labels


def _full_method(data: "networkx.Graph", model: "networkx.Graph") -> Mapping[Any, Any]:
    attributes = ["value"] if model.nodes[0]["value"] else []
    return match_graphs(data, model, position="pos", attributes=attributes).mapping


def _as_labels(mapping: Mapping[Any, Any], scene: PointScene, name: str) -> Ints:
    data, model = range(len(scene.data)), range(len(scene.model))
    if not (isinstance(mapping, Mapping) and all(a in data and b in model for a, b in mapping.items())):
        raise InputError(f"the matcher {name!r} must return a dict from data nodes to model nodes")
    return np.array([mapping.get(node, -1) for node in data], int)
