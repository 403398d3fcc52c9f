"""What whole lines look like in a series of images, by the standard of the map's own kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...compute import in_threads
from ...radar.sections import KINDS
from ...segments.curves import Curves
from ..dating import Pooled, membership, pooled
from ..kind import Kind
from ..sections import Sections
from ..sightings import sightings_of
from ..stretches import Runs, opens
from .likeness import Trait
from .pieces import REACH, Pieces, mean_of, pieces_of, resemblance
from .tracing import stretches_of

_RIDGE_SPREAD, _RELIEF_SPREAD = 0.4, 0.5  # between the lines of one map, as shares of the expected ones
# The odds of a line that looks like the mapped ones grow with this power of their standard score.
_USUAL_SCORE, _PER_SCORE = 10.0, 2.0
_FAINT = 0.03  # a peak or a trough of less than this share is as good as none
_PLAINNESS = np.array([[1.5], [1], [1 / 3]])  # by which a peak, a trough and a step compete to name a line


@dataclass(frozen=True, eq=False)
class Looks:
    """`ridge` and `relief` (2, lines, dates) hold the templates' response and its information.

    `pieces` has an item for each date. They have a `heading`, and follow one another along the `lines`.
    `per_share` (dates,) turns a small share of brightness into decibels.
    """

    history: Pooled
    ridge: Floats
    relief: Floats
    pieces: list[Pieces]
    heading: Floats
    lines: Runs
    per_share: Floats

    def traits(self, passes: Sequence[Ints], on_map: Mask) -> list[Trait]:
        """What tells the map's kind of line from a road, a border or a wood's edge, in some passes."""
        dates = np.unique(np.concatenate(passes))
        ridge, relief = self.ridge[..., dates].sum(axis=2), self.relief[..., dates].sum(axis=2)
        response, information = ridge + relief
        by_pass = [mean_of([self.pieces[date] for date in each]) for each in passes]
        peak, trough, tilt = np.mean([each.merged(self.lines).outline() for each in by_pass], axis=0)
        whole = mean_of(by_pass).merged(self.lines)
        more = [
            np.log(np.maximum(response / np.sqrt(information + 1e-9), 1)),
            (response + 1) / (information + 1),
            _excess(ridge, _RIDGE_SPREAD),
            _excess(relief, _RELIEF_SPREAD),
            *np.log(np.maximum([peak, trough], 0) + _FAINT),
            np.arcsinh(self.history.step[:, dates].sum(axis=1)),
            resemblance(by_pass, self.heading, self.lines.number, on_map),
        ]
        # A wood is bright and rough. A road may outdo the shadow that a hedge of its heading would cast.
        less = [whole.ground + tilt / 2, whole.rough.max(axis=1), _excess(ridge, _RIDGE_SPREAD)]
        return [Trait(each, better=1) for each in more] + [Trait(each, better=-1) for each in less]

    def faintness(self, dates: Ints, on_map: Mask) -> float:
        """The doubt, in nats, that comes of how weakly the map's own lines show: negative if strongly."""
        if not on_map.any():
            return 0.0
        response, information = (self.ridge + self.relief)[:, on_map][..., dates].sum(axis=2)
        score = np.median(response / np.sqrt(information + 1e-9))
        return float(_PER_SCORE * np.log(_USUAL_SCORE / np.clip(score, _USUAL_SCORE / 2, 2 * _USUAL_SCORE)))

    def described(self, shown: Mask) -> dict[str, np.ndarray]:
        """Each line's `kind` and `contrast` in dB, and the number of `images`, where it is `shown`."""
        shown = shown & (self.history.weight > 0)
        images = shown.sum(axis=1)
        sizes = np.stack([each.merged(self.lines).outline() for each in self.pieces], axis=-1)
        sizes = (sizes * self.per_share * shown).sum(axis=2) / np.maximum(images, 1)
        kind = (sizes * _PLAINNESS).argmax(axis=0)
        contrast = sizes[kind, np.arange(len(kind))] * np.take([1, -1, 1], kind)
        return {"kind": np.array(KINDS, object)[kind], "contrast": contrast, "images": images}


def looks_of(kind: Kind, curves: Curves) -> Looks:
    """Measure curves on every date."""
    kind, stretches = replace(kind, reach=REACH), stretches_of(curves.evenly(kind.stretch))
    rows, runs = np.arange(len(stretches)), pieces_of(stretches)

    def measure(date: int) -> tuple[Sections, Pieces]:
        (sections,) = kind.on(slice(date, date + 1)).sections(stretches)
        typical = template.ground.levels[1] if (template := kind.templates[date]) else 0.0
        return replace(sections, shapes=sections.middle.astype(np.float16)), Pieces.of(
            sections, runs, typical
        )

    sections, pieces = zip(*in_threads(measure, range(len(kind.dates))), strict=True)
    seen = sightings_of(stretches, zip(sections, kind.templates, strict=True), len(sections), 1)
    members = membership(stretches.stroke, rows, np.ones(len(rows)), (len(curves), len(rows)))
    ridge, relief = (
        np.array([members @ (seen.weight * expected * each) for each in (measured[..., 0], expected)])
        for measured, expected in ((seen.ridge, seen.expected), (seen.relief, seen.expected_relief))
    )
    return Looks(
        history=pooled(members, stretches, seen, np.zeros(len(rows), int), kind.priors),
        ridge=ridge,
        relief=relief,
        pieces=list(pieces),
        heading=runs.sums(stretches.heading) / runs.size[:, None],
        lines=Runs.opening(opens(stretches.stroke[runs.first])),
        per_share=10 / np.log(10) / np.array([rule.exponent for rule in kind.rules]),
    )


def _excess(sums: Floats, spread: float) -> Floats:
    """By how many standard deviations a response exceeds that of the expected line."""
    response, information = sums
    return (response - information) / np.sqrt(information + (spread * information) ** 2 + 1e-9)
