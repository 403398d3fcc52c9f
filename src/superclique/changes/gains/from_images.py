"""New lines in a series of images.

The dates are pooled, and the lines of the pool are guesses. Those off the map are traced, and so is a sample
of those on it, which shows what a true line looks like after the same treatment. A line that was planted
late is faint in the pool of all dates, so ever shorter pools of the last dates are searched as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask, totals
from ...radar.extraction import natural_multilook
from ...radar.lines import SURE, find_lines
from ...relations.continuing import bridges
from ...relations.ends import ended_on
from ...segments.curves import Curves
from ...segments.geometry import lengths, thinned
from ...segments.grid import grid_of
from ..footprint import among
from ..survey import Survey
from ..templates import Template
from .history import History
from .layout import layout_traits
from .likeness import probability_real
from .looks import looks_of
from .mapped import Mapped
from .parts import alongside, cut_out, outside, solid, unrepeated
from .pooling import Pool
from .table import COUNTED, LISTED
from .tracing import SHORTEST, TIP, TOLERANCE, traced

_SHORTER = 4  # each pool holds this many times fewer dates than the one before
_RARER = 2.0  # lines that came late are few, as if there were this many times more clutter
_BLOCK, _EXAMPLES = 128.0, 10_000.0  # units: mapped lines are sampled in such squares, to this total length
_FINE_TOLERANCE = 2.0  # cells: where a crown and its shadow are resolved, both lie within this of the foot
_BRIDGE = 50.0  # units: the longest gap between dead ends that is searched, about two fields
_SNAP = 3.0  # units by which an end is moved to meet another line


@dataclass(frozen=True, eq=False)
class NewLines:
    """Curves in the map's work coordinates. `when` (n, dates) is the posterior of the first to show each."""

    curves: Curves
    when: Floats
    columns: dict[str, np.ndarray]

    @classmethod
    def none(cls, dates: int) -> "NewLines":
        kinds = {"probability": float, "kind": object, "contrast": float, "images": int}
        columns: dict[str, np.ndarray] = {name: np.zeros(0, dtype) for name, dtype in kinds.items()}
        return cls(Curves.none(), np.zeros((0, dates)), columns)

    @property
    def probability(self) -> Floats:
        return self.columns["probability"]

    def __add__(self, other: "NewLines") -> "NewLines":
        columns = {name: np.r_[values, other.columns[name]] for name, values in self.columns.items()}
        return NewLines(self.curves + other.curves, np.vstack([self.when, other.when]), columns)

    def of(self, rows: np.ndarray, curves: Curves) -> "NewLines":
        """Some of the rows, with new curves."""
        return NewLines(curves, self.when[rows], {name: each[rows] for name, each in self.columns.items()})


def new_lines(survey: Survey, segments: Floats) -> NewLines:
    """Every line that may stand on the last date and is not among the surveyed (n, 2, 2) segments."""
    kind, search = survey.kind, _Search.of(survey, segments)
    found = NewLines.none(len(kind.dates))
    for count in _spans(len(kind.dates)):
        found += search.in_latest(count, found.curves[found.probability > 0.5])
    parts = unrepeated(found.curves, found.probability, search.mapped.tolerance, SHORTEST * kind.unit)
    found = found.of(parts.line, cut_out(found.curves, parts))
    network = np.concatenate(
        [segments[lengths(segments) > 0], found.curves[found.probability >= LISTED].segments]
    )
    ended = ended_on(found.curves, grid_of(network), reach=_SNAP * kind.unit, tip=TIP * kind.unit)
    return replace(found, curves=ended)


def _spans(dates: int) -> list[int]:
    """How many of the last dates are searched together: all, and then ever fewer."""
    spans = [dates]
    while spans[-1] > (_SHORTER if len(spans) > 1 else 1):
        spans.append(max(-(-spans[-1] // _SHORTER), min(dates - 1, 2)))  # one date alone misleads too often
    return spans


@dataclass(frozen=True, eq=False)
class _Search:
    """What the searches in one series share. The images are `fine` if a pool's cell takes several pixels."""

    survey: Survey
    mapped: Mapped
    history: History
    pool: Pool
    bridges: Curves
    cell: float
    fine: bool

    @classmethod
    def of(cls, survey: Survey, segments: Floats) -> "_Search":
        kind, last = survey.kind, survey.kind.dates[-1]
        multilook = natural_multilook(last.raster)
        cell = max(kind.unit, multilook * last.pixel(thinned(survey.stretches.middles, 256)))
        tolerance = max(
            (_FINE_TOLERANCE if multilook > 1 else TOLERANCE) * cell, 2 * kind.priors.scatter * kind.unit
        )
        pool = Pool.of(kind.dates, cell, survey.stretches.ends)
        gaps = bridges(
            segments[lengths(segments) > 0],
            gap=_BRIDGE * kind.unit,
            tolerance=TOLERANCE * kind.unit,
            tip=TIP * kind.unit,
        )
        bridged = Curves.straight(gaps[lengths(gaps) > SHORTEST * kind.unit])
        return cls(
            survey,
            Mapped.of(survey, segments, tolerance),
            History(survey),
            pool,
            bridged,
            cell,
            multilook > 1,
        )

    def in_latest(self, count: int, known: Curves) -> NewLines:
        """The lines that the last `count` dates show. Unless those are all, only lines that came late."""
        kind, dates = self.survey.kind, slice(-count, None)
        passes = [np.arange(len(kind.dates))[dates][each] for each in _passes(kind.templates[dates])]
        guesses, sure = self._guesses(passes)
        network = grid_of(np.concatenate([self.mapped.lines.segments, sure]))
        examples, unmapped = self._split(guesses, known)
        examples, unmapped = self._split(traced(kind.on(dates), examples + unmapped, network), known)
        surplus = self.sampled * unmapped.lengths.sum() / (examples.lengths.sum() + 1e-9)
        if len(unmapped) and count < len(kind.dates):
            surplus *= _RARER
            unmapped = unmapped[self.history.of(looks_of(kind, unmapped), unmapped)[:, 1:].sum(axis=1) > 0.5]
        if not len(unmapped):
            return NewLines.none(len(kind.dates))

        curves = examples + unmapped
        looks, is_example = looks_of(kind, curves), np.arange(len(curves)) < len(examples)
        traits = layout_traits(curves, network, TOLERANCE * kind.unit) + looks.traits(passes, is_example)
        comparable = among(curves.middles, self.mapped.lines.segments, self.mapped.tolerance)
        comparable &= looks.history.weight.any(axis=1)
        faintness = looks.faintness(np.concatenate(passes), is_example)
        since = self.history.of(looks, curves)
        probability = probability_real(
            traits, curves.lengths, is_example, comparable, surplus, faintness
        ) * since.sum(axis=1)
        when = since / np.maximum(since.sum(axis=1, keepdims=True), 1e-300)
        described = looks.described(np.arange(when.shape[1]) >= when.argmax(axis=1)[:, None])
        kept = np.flatnonzero(probability >= COUNTED)
        return NewLines(curves, when, {"probability": probability} | described).of(kept, curves[kept])

    def _guesses(self, passes: Sequence[Ints]) -> tuple[Curves, Floats]:
        """The straight lines in some groups of dates, each once, and the segments of those that are sure.

        A gap between two dead ends of the map is a guess too, even where no line stands out.
        """
        kind = self.survey.kind
        executor = kind.dates[-1].executor
        found = [find_lines(self.pool.only(each), shadows=self.fine, executor=executor) for each in passes]
        segments = self.pool.to_map(np.concatenate([each.segments for each in found]))
        significance, chords = (
            np.concatenate([each.significance for each in found]),
            Curves.straight(segments),
        )
        sure = segments[significance > SURE]
        if self.fine:
            usual = self._usual(chords, np.concatenate([each.kind for each in found]))
            chords, significance = chords[usual], significance[usual]
        if len(found) > 1:
            chords = cut_out(
                chords, unrepeated(chords, significance, self.mapped.tolerance, SHORTEST * kind.unit)
            )
        gaps = self.bridges
        if len(gaps) and len(chords):
            found_there = alongside(gaps, grid_of(chords.segments), self.mapped.tolerance)
            gaps = gaps[found_there.merged().total(len(gaps)) < 0.5]
        return chords + gaps, sure

    def _usual(self, chords: Curves, kinds: Ints) -> Mask:
        """Which chords are ridges, valleys or steps as most on the map are; all, if no kind has a majority.

        Only a fine image tells the kinds apart well enough: a crown with its shadow is one ridge there.
        """
        on_map = self.mapped.parts(chords)[0].merged().total(len(chords)) * chords.lengths
        length = totals(kinds, on_map, 1)
        return (kinds == length.argmax()) | (2 * length.max() <= length.sum())

    def _split(self, curves: Curves, known: Curves) -> tuple[Curves, Curves]:
        """A sample of the parts of curves that lie on the map, and all that are neither mapped nor known."""
        shortest, (standing, explained) = SHORTEST * self.survey.kind.unit, self.mapped.parts(curves)
        if len(known):
            explained += alongside(curves, grid_of(known.segments), self.mapped.tolerance)
        examples = cut_out(curves, solid(curves, standing, shortest))
        return examples[self._in_sample(examples.middles)], cut_out(
            curves, outside(curves, explained, shortest)
        )

    def _in_sample(self, xy: Floats) -> Mask:
        """Whether points lie in the sampled squares, which a Kronecker sequence spreads evenly."""
        square = np.floor(self.pool.to_cells(xy) * self.cell / (_BLOCK * self.survey.kind.unit))
        return (square @ [0.7549, 0.5698]) % 1 <= self.sampled

    @cached_property
    def sampled(self) -> float:
        """The share of the ground from which examples are taken."""
        seen = self.survey.stretches.length @ self.survey.sightings.weight.any(axis=1)
        return min(_EXAMPLES * self.survey.kind.unit / (float(seen) + 1e-9), 1.0)


def _passes(templates: Sequence[Template | None]) -> list[Mask]:
    """The dates in one group or, if some look from the other side, in two.

    A hedge across the beam shows as a crown and a shadow, which change places and would cancel in one pool.
    """
    lean = np.array([each.lean if each else np.zeros(2) for each in templates])
    side = lean @ np.linalg.eigh(lean.T @ lean)[1][:, -1]
    return [side >= 0, side <= 0] if side.min() < 0 < side.max() else [np.ones(len(side), bool)]
