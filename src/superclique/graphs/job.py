"""One call of `match_graphs`, as the searches and the engine see it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from ..engine.grouping import Grouping
from ..engine.problem import Motion, Relaxed, Settings, Unary
from ..engine.relax import relax
from ..progress import Progress
from .attribute_model import AttributeModel
from .options import Knowledge
from .reading import GraphSide
from .rules import Rules
from .scores import Scores

# A judgement: before any match is known, this share of the smaller graph is expected to have a partner.
_FIRST_DETECTION = 0.75


@dataclass(frozen=True)
class GraphJob:
    data: GraphSide
    model: GraphSide
    groupings: tuple[Grouping, Grouping]
    given: Knowledge
    settings: Settings
    deadline: float
    progress: Progress | None
    _steps: Iterator[int] = field(default_factory=count)

    @property
    def planar(self) -> bool:
        """Whether the arcs are made from the positions."""
        return self.groupings[0].ordered

    def first_scores(self) -> Scores:
        data, model, clutter = self.data, self.model, self.given.clutter
        small, large = (data, model) if len(data) < len(model) else (model, data)
        attributes = AttributeModel.first_guess(
            small.columns, large.columns, self.given.covariance(data.columns.owner)
        )
        matched = (
            _FIRST_DETECTION * len(small) if clutter is None else min((1 - clutter) * len(data), len(small))
        )
        rules = Rules.read(data, model, self.given)
        return Scores(
            attributes, rules, (len(small), len(large)), small is data, matched, clutter is not None
        )

    def goes_on(self) -> bool:
        """Report a step of a search, whose length nobody knows, and say whether there is time for another."""
        if self.progress:
            done = next(self._steps)
            self.progress("searching", done, done + 1)
        return time.monotonic() < self.deadline

    def relax(self, unary: Unary, motion: Motion | None = None, **changes: Any) -> Relaxed:
        """Run the engine in the time that is left, with some `changes` to its settings."""
        settings = replace(self.settings, time_limit=max(0.0, self.deadline - time.monotonic()), **changes)
        return relax(unary, *self.groupings, motion=motion, settings=settings, progress=self.progress)
