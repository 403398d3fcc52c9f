"""New lines in a series of images.

The dates are pooled, and the lines of the pool are guesses. Those off the map are traced, and so is a sample
of those on it, which shows what a true line looks like after the same treatment. A line that was planted
late is faint in the pool of all dates, so ever shorter pools of the last dates are searched as well.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import softmax

from ...arrays import Floats, Mask
from ...radar.extraction import natural_multilook
from ...radar.lines import SURE, find_lines
from ...relations.ends import ended_on
from ...segments.curves import Curves
from ...segments.geometry import middles, thinned
from ...segments.grid import SegmentGrid, grid_of
from ..footprint import among
from ..intervals import Intervals
from ..survey import Survey
from .layout import layout_traits
from .likeness import probability_real
from .looks import Looks, looks_of
from .parts import alongside, cut_out, outside, solid, unrepeated
from .pooling import Pool
from .table import COUNTED, LISTED
from .tracing import SHORTEST, TIP, TOLERANCE, traced

_SHORTER = 4  # each pool holds this many times fewer dates than the one before
_BLOCK, _EXAMPLES = 128.0, 10_000.0  # units: mapped lines are sampled in such squares, to this total length
_ASTRAY = 4.0  # units: a line so close beside one that is missing is that line, drawn astray
_SNAP = 3.0  # units by which an end is moved to meet another line
# Prior odds against a line that stood throughout: that it came within the series, that it went, and that it
# shows on just some dates, as the edge of a wood does from one side or that of a crop in one season.
_PLANTED, _FELLED, _FITFUL = 0.3, 0.03, 0.1
_PLACES = 20_000


@dataclass(frozen=True, eq=False)
class NewLines:
    """Curves in the map's work coordinates. `when` (n, dates) is the posterior of the first to show each."""

    curves: Curves
    when: Floats
    columns: dict[str, np.ndarray]

    @classmethod
    def none(cls, dates: int) -> "NewLines":
        kinds = {"probability": float, "kind": object, "contrast": float, "images": int}
        columns = {name: np.zeros(0, dtype) for name, dtype in kinds.items()}
        return cls(Curves.straight(np.zeros((0, 2, 2))), np.zeros((0, dates)), columns)

    @property
    def probability(self) -> Floats:
        return self.columns["probability"]

    def __add__(self, other: "NewLines") -> "NewLines":
        columns = {name: np.r_[values, other.columns[name]] for name, values in self.columns.items()}
        return NewLines(self.curves + other.curves, np.vstack([self.when, other.when]), columns)

    def of(self, rows: np.ndarray, curves: Curves) -> "NewLines":
        """Some of the rows, with new curves."""
        return NewLines(curves, self.when[rows], {name: each[rows] for name, each in self.columns.items()})


def new_lines(survey: Survey) -> NewLines:
    """Every line that may stand on the last date and is not on the map, with its probability."""
    search, count = _Search(survey), len(survey.kind.dates)
    found = search.in_latest(count, NewLines.none(count))
    while count > _SHORTER or count == len(survey.kind.dates) > 1:
        count = -(-count // _SHORTER)
        found += search.in_latest(count, found)
    unit = survey.kind.unit
    parts = unrepeated(found.curves, found.probability, search.tolerance, SHORTEST * unit)
    found = found.of(parts.line, cut_out(found.curves, parts))
    network = np.concatenate([survey.stretches.ends, found.curves[found.probability >= LISTED].segments])
    return replace(found, curves=ended_on(found.curves, grid_of(network), reach=_SNAP * unit, tip=TIP * unit))


@dataclass(frozen=True, eq=False)
class _Search:
    """What the searches in all pools of one series share."""

    survey: Survey

    @cached_property
    def multilook(self) -> int:
        return natural_multilook(self.survey.kind.dates[-1].raster)

    @cached_property
    def cell(self) -> float:
        """The side of the pools' cells."""
        kind, places = self.survey.kind, thinned(self.survey.stretches.middles, 256)
        return max(kind.unit, self.multilook * kind.dates[-1].pixel(places))

    @cached_property
    def pool(self) -> Pool:
        return Pool.of(self.survey.kind.dates, self.cell, self.survey.stretches.ends)

    @cached_property
    def tolerance(self) -> float:
        """A line within this of the map's is the map's, or its crown, or its shadow."""
        kind = self.survey.kind
        return max((2 if self.multilook > 1 else TOLERANCE) * self.cell, 2 * kind.priors.scatter * kind.unit)

    @cached_property
    def mapped(self) -> SegmentGrid:
        return grid_of(self.survey.placed)

    @cached_property
    def standing(self) -> SegmentGrid:
        """The map's lines that are still there, and show what a new one should look like."""
        gone = self.survey.fates.gone
        return grid_of(self.mapped.segments[gone <= max(gone.min(), 0.5)])

    def in_latest(self, count: int, known: NewLines) -> NewLines:
        """The lines that the last `count` dates show. Unless those are all, only lines that came late."""
        kind, dates = self.survey.kind, slice(-count, None)
        late, none = count < len(kind.dates), NewLines.none(len(kind.dates))
        extraction = find_lines(
            self.pool.latest(count), shadows=self.multilook > 1, executor=kind.dates[-1].executor
        )
        chords = Curves.straight(self.pool.to_map(extraction.segments))
        if not len(chords):
            return none
        network = grid_of(
            np.concatenate([self.mapped.segments, chords.segments[extraction.significance > SURE]])
        )
        sure = known.curves[known.probability > 0.5]
        examples, unmapped = self._split(chords, sure)
        examples, unmapped = self._split(traced(kind.on(dates), examples + unmapped, network), sure)
        if not len(unmapped):
            return none

        if late:
            unmapped = unmapped[self._history(looks_of(kind, unmapped), unmapped)[:, 1:].sum(axis=1) > 0.5]
            if not len(unmapped):
                return none
        curves, size = examples + unmapped, len(examples)
        looks = looks_of(kind, curves)
        traits = layout_traits(curves, network, TOLERANCE * kind.unit) + looks.traits(dates)
        places = curves.at(np.arange(len(curves)), curves.lengths / 2)
        comparable = among(places, self.survey.stretches.ends, self.tolerance) & looks.history.weight.any(
            axis=1
        )
        history = self._history(looks, curves)
        probability = probability_real(traits, np.arange(len(curves)) < size, comparable) * history.sum(
            axis=1
        )
        when = history / np.maximum(history.sum(axis=1, keepdims=True), 1e-300)
        described = looks.described(np.arange(when.shape[1]) >= when.argmax(axis=1)[:, None])
        kept = np.flatnonzero(probability >= COUNTED)
        return NewLines(curves, when, {"probability": probability} | described).of(kept, curves[kept])

    def _split(self, curves: Curves, known: Curves) -> tuple[Curves, Curves]:
        """A sample of the parts of curves that lie on the map, and all that are neither mapped nor known."""
        shortest, on_map = SHORTEST * self.survey.kind.unit, alongside(curves, self.mapped, self.tolerance)
        examples = cut_out(curves, solid(curves, alongside(curves, self.standing, self.tolerance), shortest))
        explained = on_map + self._astray(curves)
        if len(known):
            explained += alongside(curves, grid_of(known.segments), self.tolerance)
        sampled = self._sampled(examples.at(np.arange(len(examples)), examples.lengths / 2))
        return examples[sampled], cut_out(curves, outside(curves, explained, shortest))

    def _astray(self, curves: Curves) -> Intervals:
        """The parts of curves that run close beside a line of the map that was not found in its place."""
        lost = self.survey.stretches.ends[self.survey.fates.gone > 0.5]
        reach = self.tolerance + (_ASTRAY - TOLERANCE) * self.survey.kind.unit
        return alongside(curves, grid_of(lost), reach) if len(lost) else Intervals.none()

    def _sampled(self, xy: Floats) -> Mask:
        """Whether points lie in the sampled squares, which a Kronecker sequence spreads evenly."""
        seen = self.survey.stretches.length @ self.survey.sightings.weight.any(axis=1)
        square = np.floor(self.pool.to_cells(xy) * self.cell / (_BLOCK * self.survey.kind.unit))
        return (square @ [0.7549, 0.5698]) % 1 * seen <= _EXAMPLES * self.survey.kind.unit

    def _history(self, looks: Looks, curves: Curves) -> Floats:
        """The probability (lines, dates) that each line has stood from each date to the last.

        Where the map's lines nearby were hidden on a date, as by a flood, that date says nothing.
        """
        count = len(self.survey.kind.dates)
        if count == 1:
            return np.ones((len(curves), 1))
        tree, visible = self._visibility
        visible = visible[tree.query(curves.at(np.arange(len(curves)), curves.lengths / 2))[1]]
        since = np.tri(count, dtype=bool)
        prior = np.r_[1, np.repeat([_PLANTED, _FELLED], count - 1) / (count - 1), _FITFUL]
        ratios = looks.history.standing_on(np.hstack([since, ~since[:, 1:]]), visible)
        fitful = (np.logaddexp(looks.history.line_ratios, 0) - np.log(2)) * visible
        return softmax(np.column_stack([ratios, fitful.sum(axis=1)]) + np.log(prior), axis=1)[:, :count]

    @cached_property
    def _visibility(self) -> tuple[KDTree, Mask]:
        weight = self.survey.sightings.weight
        rows = thinned(np.flatnonzero(weight.any(axis=1)), _PLACES)
        return KDTree(middles(self.survey.stretches.ends[rows])), weight[rows] > 0
