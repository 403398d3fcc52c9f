"""What the engine is given, and what it gives back."""

import time
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, get_args

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..errors import InputError
from ..progress import Progress
from .assignment import Candidates
from .grouping import Grouping, Supercliques
from .support import Pairs, Prior

Method = Literal["nearest", "unary", "fixed", "sequential", "integrated", "printed"]
METHODS: tuple[Method, ...] = get_args(Method)


class Motion(Protocol):
    """Whatever the unary scores depend on and the matches can tell: a shift, a warp, a noise level."""

    @property
    def log_prior(self) -> float: ...

    def refit(self, candidates: Candidates, probability: Floats) -> Self:
        """The motion that best explains these pairs. Returning `self` says that it has settled."""


class Unary(Protocol):
    def candidates(self, motion: Any) -> Candidates:
        """The pairs worth considering under this motion (None if there is none), and their scores."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How much of the engine runs. The defaults run all of it.

    Parameters
    ----------
    method : str
        - "nearest": each data node takes its best candidate, whatever the others take.
        - "unary": the best one-to-one assignment; relations are not used.
        - "fixed": relaxation on the graphs of all nodes, which are never regrouped.
        - "sequential": the nodes that the unary assignment leaves over are deleted for good, the rest are
          grouped, and relaxation runs on those graphs.
        - "integrated": nodes are deleted and reinstated, and both graphs regrouped, as the match develops.
        - "printed": deletion and relabelling by eq. 2-4 exactly as the grouping paper prints them.
    weight, error : float, optional
        The weight of the relational term and the error probability Pe, in place of the engine's own.
    rounds : int
        The most rounds of each stage.
    time_limit : float
        Seconds after which no further round starts.

    Examples
    --------
    >>> import superclique
    >>> data, model = superclique.simulate_points(30).graphs()
    >>> settings = superclique.Settings(method="nearest")
    >>> len(superclique.match_graphs(data, model, attributes=["value"], settings=settings).mapping) > 30
    True
    """

    method: Method = "integrated"
    weight: float | None = None
    error: float | None = None
    rounds: int = 30
    time_limit: float = np.inf

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.weight is not None and not 0 <= self.weight < np.inf:
            raise InputError(f"weight must be zero or more, not {self.weight!r}")
        if self.error is not None and not 0 < self.error < 1:
            raise InputError(f"error must lie between 0 and 1, not {self.error!r}")
        if not (self.rounds >= 0 and self.time_limit >= 0):
            raise InputError("rounds and time_limit must be zero or more")

    @property
    def relational(self) -> bool:
        """Whether supercliques count at all."""
        return self.method != "unary" and self.weight != 0


@dataclass(frozen=True)
class Problem:
    """What stays the same through all rounds."""

    unary: Unary
    data: Grouping
    model: Grouping
    settings: Settings
    deadline: float = np.inf
    progress: Progress | None = None

    def goes_on(self, stage: str, done: int) -> bool:
        """Report progress, and say whether another round may start."""
        if self.progress:
            self.progress(stage, done, self.settings.rounds)
        return done < self.settings.rounds and time.monotonic() < self.deadline


@dataclass(frozen=True)
class State:
    """The match after a round: each data node's `chosen` candidate or -1, and the nodes in each graph."""

    stage: str
    candidates: Candidates
    probability: Floats
    chosen: Ints
    kept_data: Mask
    kept_model: Mask
    prior: Prior
    motion: Any
    objective: float

    @property
    def labels(self) -> Ints:
        """Each data node's model node, or -1."""
        return np.append(self.candidates.model, -1)[self.chosen]

    def supercliques(self, problem: Problem, pairs: Pairs) -> tuple[Supercliques, Supercliques]:
        """The supercliques that the nodes of some pairs have in the data graph and in the model graph."""
        in_data, in_model = np.zeros_like(self.kept_data), np.zeros_like(self.kept_model)
        in_data[pairs.data] = in_model[pairs.model] = True
        data = problem.data.supercliques(np.flatnonzero(in_data), self.kept_data)
        return data, problem.model.supercliques(np.flatnonzero(in_model), self.kept_model)


@dataclass(frozen=True)
class Round:
    """What one round changed: data nodes `deleted`, `reinstated`, and `relabelled` with their new `labels`.

    Replaying the rounds from "all kept, none labelled" gives every state in turn. `stage` is "start", "soft"
    or "discrete". `objective` is the score in nats against "all is clutter"; only in the discrete stage are
    its parameters fixed, and there it never falls.
    """

    stage: str
    objective: float
    deleted: Ints
    reinstated: Ints
    relabelled: Ints
    labels: Ints
    model_deleted: Ints
    model_reinstated: Ints

    @classmethod
    def between(cls, before: State | None, after: State) -> "Round":
        labels = after.labels
        old, data, model = (
            (before.labels, before.kept_data, before.kept_model) if before else (-1, True, True)
        )
        relabelled = np.flatnonzero(labels != old)
        deleted, reinstated = np.flatnonzero(after.kept_data < data), np.flatnonzero(after.kept_data > data)
        in_model = np.flatnonzero(after.kept_model < model), np.flatnonzero(after.kept_model > model)
        return cls(
            after.stage, after.objective, deleted, reinstated, relabelled, labels[relabelled], *in_model
        )


@dataclass(frozen=True)
class Relaxed(State):
    """The final state, with the rounds that led to it."""

    history: tuple[Round, ...]
    groupings: tuple[Grouping, Grouping]

    @property
    def clutter(self) -> Ints:
        """The data nodes that ended without a label."""
        return np.flatnonzero(self.chosen < 0)
