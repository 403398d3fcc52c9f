"""Hypotheses that are point sets, and the likelihood of a query under each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Ints
from ..compute import in_chunks, in_threads
from ..errors import EmptyInputError, InputError
from ..points.checks import as_numbers, as_points, column_names, in_column_order, one_for_each
from ..points.evidence import evidence, judged, log_clumped
from ..points.likelihood import Index, Library, index_points, score_sets
from ..points.model import Density, canonical_order, extent, log_false_alarms, log_odds
from ..points.problem import ANCHORS, PointProblem
from ..points.result import PointMatch
from ..points.space import Space, make_space
from ..pose.translation import PointSet
from .likelihoods import Likelihoods

# Sets scored by one task: enough to hide its overhead, few enough that one query keeps every core busy.
_SETS_IN_A_TASK = 1024


@dataclass(frozen=True, eq=False)
class PointSets:
    """Set `h` is rows `first[h]:first[h + 1]` of `points` and `detection`; `options` are `make_space`'s.

    `columns` are the attributes' names, if the sets were DataFrames.
    """

    points: Floats
    first: Ints
    detection: Floats
    density: Density | None
    options: dict[str, Any]
    columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _ = self.space  # which checks the options

    def to_arrays(self) -> dict[str, Any]:
        arrays = {"points": self.points, "first": self.first, "detection": self.detection}
        return arrays | {"false_alarm_density": self.density, "columns": self.columns or None} | self.options

    @staticmethod
    def from_arrays(arrays: dict[str, Any]) -> "PointSets":
        sets, detection = (np.split(arrays[name], arrays["first"][1:-1]) for name in ("points", "detection"))
        options = {name: arrays.get(name) for name in ("noise", "max_shift", "shift_prior")}
        gathered = gather_sets(sets, detection, arrays.get("false_alarm_density"), options)
        return replace(gathered, columns=tuple(map(str, arrays.get("columns", ()))))

    @cached_property
    def space(self) -> Space:
        return make_space(self.points.shape[1], **self.options)

    def __len__(self) -> int:
        return len(self.first) - 1

    def __getitem__(self, hypothesis: int) -> Floats:
        return self.points[self.first[hypothesis] : self.first[hypothesis + 1]]

    def weigh(self, queries: Sequence[ArrayLike], allowed: Ints, offset: int, kind: str) -> list[Likelihoods]:
        """The evidence for each `allowed` hypothesis. Messages count the queries from `offset`."""
        if kind == "correlation":
            raise InputError("only a catalogue made from chips has correlation as evidence")
        attributes = self.points.shape[1]
        checked = [
            as_points(in_column_order(query, self.columns, f"query {k}"), f"query {k}", attributes)
            for k, query in enumerate(queries, offset)
        ]
        return in_threads(lambda query: self._weigh(query, allowed), checked)

    def _weigh(self, query: Floats, allowed: Ints) -> Likelihoods:
        scores, shifts = self.score(query, allowed)
        return Likelihoods(allowed, scores, self._log_none(query), query, shifts)

    def score(self, query: Floats, hypotheses: Ints, starts: Floats | None = None) -> tuple[Floats, Floats]:
        """Each hypothesis's log likelihood, less a term of the query alone, and its shift.

        The shifts climb from `starts` (hypotheses, attributes), or else from a global start.
        """
        index, anchors = self._index(query), ANCHORS if starts is None else 0
        shifts = (
            np.zeros((len(hypotheses), query.shape[1])) if starts is None else self.space.whiten_shift(starts)
        )

        def score_part(start: int, stop: int) -> Floats:
            part = slice(start, stop)
            return score_sets(index, self._library, hypotheses[part], self.space.prior, anchors, shifts[part])

        scores = np.concatenate(in_chunks(score_part, len(hypotheses), _SETS_IN_A_TASK))
        return scores + self._log_all_missed[hypotheses], self.space.restore(shifts)

    def match(self, query: Floats, hypothesis: int, shift: Floats) -> PointMatch:
        """The pairs behind a hypothesis's score."""
        detection = self.detection[self.first[hypothesis] : self.first[hypothesis + 1]]
        problem = PointProblem(query, self[hypothesis], detection, np.exp(self._log_false(query)))
        match = problem.solve(self.space, shift)
        # The best of many hypotheses has had as many chances.
        return judged(match, evidence(match, query, self[hypothesis], self.space, False) - np.log(len(self)))

    @cached_property
    def _owner(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.first))

    @cached_property
    def _library(self) -> Library:
        order = canonical_order(np.column_stack([self._owner, self.points]))
        return Library(self.space.whiten(self.points[order]), log_odds(self.detection[order]), self.first)

    @cached_property
    def _log_all_missed(self) -> Floats:
        return np.bincount(self._owner, np.log1p(-self.detection), len(self)).astype(float)

    @cached_property
    def _detections(self) -> float:
        """Expected detections of a typical set: false alarms must not depend on the hypothesis."""
        return float(self.detection.sum()) / len(self)

    @cached_property
    def _largest_gain(self) -> float:
        return float(self._library.gain.max(initial=0))

    def _log_false(self, query: Floats) -> Floats:
        return log_false_alarms(query, self.density, self._detections, self.space)

    def _index(self, query: Floats) -> Index:
        order, log_false = canonical_order(query), self._log_false(query)
        measured = PointSet(self.space.whiten(query[order]), self.space.log_peak_density - log_false[order])
        return index_points(measured, self._largest_gain)

    def _log_none(self, query: Floats) -> float:
        """The log likelihood, on the hypotheses' scale, that the query is points strewn over its box.

        They are strewn evenly, or in the clumps that the query shows if that is likelier.
        As a Poisson process of n even points that is n log(n / volume) - n. A hypothesis leaves out the like
        term of its false alarms, and was free to choose among many shifts; both are made good here.
        """
        count = len(query)
        if count == 0:
            return 0.0
        sides, log_false = extent(query, self.space), self._log_false(query)
        log_volume = np.log(sides).sum()
        false_alarms = min(np.exp(log_false.mean() + log_volume), count)
        places = max(-count * log_volume, log_clumped(query, np.arange(count), self.space).sum())
        strewn = count * (np.log(count) - 1) + places - log_false.sum() + false_alarms
        return float(strewn + self.space.log_shifts(sides, count))


def gather_sets(
    sets: Sequence[ArrayLike], detection: Any, density: ArrayLike | None, options: dict[str, Any]
) -> PointSets:
    """Check and join the sets. `detection` is one probability, or an entry for each set."""
    columns = next(filter(None, map(column_names, sets)), ())
    checked = [
        as_points(in_column_order(points, columns, f"point set {h}"), f"point set {h}")
        for h, points in enumerate(sets)
    ]
    attributes = next((points.shape[1] for points in checked if len(points)), None)
    if attributes is None:
        raise EmptyInputError("a catalogue needs at least one point set with a point in it")
    checked = [
        as_points(points if len(points) else [], f"point set {h}", attributes)
        for h, points in enumerate(checked)
    ]
    first = np.cumsum([0, *map(len, checked)])
    if not np.iterable(detection):
        chances = one_for_each(detection, first[-1], "detection", 1)
    elif len(detection) == len(checked):  # type: ignore[arg-type]
        pairs = zip(detection, checked, strict=True)
        chances = np.concatenate(
            [one_for_each(chance, len(points), "detection", 1) for chance, points in pairs]
        )
    else:
        raise InputError(f"detection must be one probability, or an entry for each of {len(checked)} sets")
    if density is not None:
        density = one_for_each(density, 1, "false_alarm_density")[0]
    options = {name: None if value is None else as_numbers(value, name) for name, value in options.items()}
    return PointSets(np.concatenate(checked), first, chances, density, options, columns)
