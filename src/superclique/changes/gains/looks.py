"""What whole lines look like in a series of images, by the standard of the map's own kind."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Mask
from ...compute import in_threads
from ...radar.sections import KINDS
from ...segments.curves import Curves
from ..dating import Pooled, membership, pooled
from ..kind import Kind
from ..sections import Sections
from ..sightings import sightings_of
from ..stretches import Stretches, opens
from .likeness import Trait
from .tracing import stretches_of

_REACH = 4  # offsets: with the templates' window, the profiles then reach 6 units to each side
_FLANK, _CORE = 5, 5  # samples: at each end of a profile, and to each side of its middle
_RIDGE_SPREAD, _RELIEF_SPREAD = 0.4, 0.5  # between the lines of one map, as shares of the expected ones
_PLAINNESS = np.array([[1.5], [1], [1 / 3]])  # by which a peak, a trough and a step compete to name a line


@dataclass(frozen=True, eq=False)
class Looks:
    """Arrays of (lines, dates), with zeros where a date did not show a line.

    `ridge` and `relief` (2, lines, dates) hold the templates' response and its information.
    `peak` and `trough` are the shares by which the line's mean profile rises above both
    flanks and sinks below both, and `tilt` that by which the flanks differ. `brighter` is the log
    brightness of the brighter flank, and `rougher` the relative variance along the rougher. `per_share`
    (dates,) turns a small share into decibels.
    """

    history: Pooled
    ridge: Floats
    relief: Floats
    peak: Floats
    trough: Floats
    tilt: Floats
    brighter: Floats
    rougher: Floats
    per_share: Floats

    def traits(self, dates: slice) -> list[Trait]:
        """What tells the map's kind of line, on some of the dates, from a road, a border or a wood's edge."""
        seen = self.history.weight[:, dates] > 0

        def mean(values: Floats) -> Floats:
            return values[:, dates].sum(axis=1) / np.maximum(seen.sum(axis=1), 1)

        ridge, relief = self.ridge[..., dates].sum(axis=2), self.relief[..., dates].sum(axis=2)
        response, information = ridge + relief
        more = [
            np.log(np.maximum(response / np.sqrt(information + 1e-9), 1)),
            (response + 1) / (information + 1),
            _excess(*ridge, _RIDGE_SPREAD),
            _excess(*relief, _RELIEF_SPREAD),
            mean(self.peak),
            mean(self.trough),
            np.arcsinh(self.history.step[:, dates].sum(axis=1)),
        ]
        # A wood is bright and rough, and its edge is no hedge.
        less = [mean(self.brighter), np.log(mean(self.rougher) + 1e-6)]
        return [Trait(each, better=1) for each in more] + [Trait(each, better=-1) for each in less]

    def described(self, shown: Mask) -> dict[str, np.ndarray]:
        """Each line's `kind` and `contrast` in dB, and the number of `images`, where it is `shown`."""
        shown = shown & (self.history.weight > 0)
        images = shown.sum(axis=1)
        sizes = np.array([self.peak, self.trough, self.tilt]) * self.per_share * shown
        sizes = sizes.sum(axis=2) / np.maximum(images, 1)
        kind = (sizes * _PLAINNESS).argmax(axis=0)
        contrast = sizes[kind, np.arange(len(kind))] * np.take([1, -1, 1], kind)
        return {"kind": np.array(KINDS, object)[kind], "contrast": contrast, "images": images}


def looks_of(kind: Kind, curves: Curves) -> Looks:
    """Measure curves on every date."""
    kind, stretches = replace(kind, reach=_REACH), stretches_of(curves.evenly(kind.stretch))
    rows, first = np.arange(len(stretches)), np.flatnonzero(opens(stretches.stroke))

    def measure(date: int) -> tuple[Sections, Floats]:
        (sections,) = kind.on(slice(date, date + 1)).sections(stretches)
        typical = template.ground.levels[1] if (template := kind.templates[date]) else 0.0
        return replace(sections, shapes=sections.middle.astype(np.float16)), _flanks(
            sections, stretches, typical
        )

    sections, flanks = zip(*in_threads(measure, range(len(kind.dates))), strict=True)
    seen = sightings_of(stretches, zip(sections, kind.templates, strict=True), len(sections), 1)
    members = membership(stretches.stroke, rows, np.ones(len(rows)), (len(curves), len(rows)))
    history = pooled(members, stretches, seen, np.zeros(len(rows), int), kind.priors)
    ridge, relief = (
        np.add.reduceat(seen.weight * expected * np.array([measured[..., 0], expected]), first, axis=1)
        for measured, expected in ((seen.ridge, seen.expected), (seen.relief, seen.expected_relief))
    )
    per_share = 10 / np.log(10) / np.array([rule.exponent for rule in kind.rules])
    return Looks(history, ridge, relief, *np.stack(flanks, axis=-1) * (history.weight > 0), per_share)


def _flanks(sections: Sections, stretches: Stretches, typical: float) -> Floats:
    """One date's peak, trough, tilt, brighter and rougher flank of each stroke, (5, strokes)."""
    first = np.flatnonzero(opens(stretches.stroke))
    count = np.maximum(np.add.reduceat(sections.seen, first, dtype=np.float32), 1)
    profile, squares = (
        np.add.reduceat(each, first).T / count for each in (sections.shapes, sections.shapes**2)
    )
    variance = (squares - profile**2) * count / np.maximum(count - 1, 1)
    sides, middle = (slice(_FLANK), slice(-_FLANK, None)), len(profile) // 2
    flanks, core = (
        np.array([profile[side].mean(axis=0) for side in sides]),
        profile[middle - _CORE : middle + _CORE + 1],
    )
    low, high = np.sort(flanks, axis=0)
    rough = np.array([variance[side].mean(axis=0) for side in sides]) / np.maximum(1 + flanks, 0.1) ** 2
    ground = np.add.reduceat((sections.ground - typical) * sections.seen, first) / count
    return np.array(
        [core.max(axis=0) - high, low - core.min(axis=0), high - low, ground + high, rough.max(axis=0)]
    )


def _excess(response: Floats, information: Floats, spread: float) -> Floats:
    """By how many standard deviations a response exceeds that of the expected line."""
    return (response - information) / np.sqrt(information + (spread * information) ** 2 + 1e-9)
