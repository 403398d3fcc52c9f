"""The map's own kind of line, learnt from the map in each series of images.

Most of a map's lines are still there, so they show what such a line looks like on each date, and how far
the map lays them astray. `Kind.sight` then measures any lines, mapped or not, by that standard.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..compute import in_threads
from ..segments.geometry import middles, thinned
from .dates import Date
from .learning import first_priors, fitted
from .priors import Priors
from .profiles import SPACING, STRETCH, Brightness, brightness_of, profiles_across
from .sightings import Sightings, sightings_of
from .stretches import Stretches, cut
from .templates import BUMPS, WINDOW, Noise, Sections, Template, learn_template, noise_of, slid

SAMPLE = 4096
"""The most stretches to learn from."""

_FEWEST = 20  # stretches from which a date's noise and template can be told
_ALIGNING_DATES = 6
_ROUNDS = 3
_REACH, _WIDE_REACH = 6, 14  # offsets to each side: for a map that is well drawn, and for a rough one
_ROUGH = 1.0  # units: the scatter of a rough map
_DISTINCT = 0.7  # the least salience of lines that are ridges at all, for each pixel of length
_COARSER = 1.1  # by so much must a coarser unit be better
_CONTROL = 9.0  # units from a line to its control
_UNITS = (1, 1.4, 2, 2.8, 4, 5.6, 8, 11, 16)  # pixels


@dataclass(frozen=True, eq=False)
class Kind:
    """How the map's lines look on each of `dates`: a template, or None where too few were seen.

    `unit` is the length, in the map's work coordinates, at which lines are measured: a pixel, or more if
    they are wide. A line is sought at `reach` offsets to each side.
    """

    dates: tuple[Date, ...]
    rules: tuple[Brightness, ...]
    templates: tuple[Template | None, ...]
    unit: float
    reach: int
    priors: Priors

    @property
    def stretch(self) -> float:
        """The length to which lines should be cut."""
        return STRETCH * self.unit

    def on(self, dates: slice) -> "Kind":
        """The same on some of its dates."""
        return replace(
            self, dates=self.dates[dates], rules=self.rules[dates], templates=self.templates[dates]
        )

    def sections(self, stretches: Stretches) -> Iterator[Sections]:
        """The profiles across any stretches, date by date."""
        for date, rule in zip(self.dates, self.rules, strict=True):
            yield _sections(date, rule, stretches, self.unit, self.reach)

    def sight(self, stretches: Stretches) -> Sightings:
        """What every date shows along any stretches."""
        images = zip(self.sections(stretches), self.templates, strict=True)
        return sightings_of(stretches, images, len(self.dates), 2 * self.reach + 1)


def unit_of(dates: Sequence[Date], segments: Floats) -> float:
    """The scale at which the lines of these (n, 2, 2) segments stand out most, for their length."""
    xy = middles(thinned(segments, 256))
    pixels = [date.pixel(xy) for date in dates]
    date, pixel = dates[np.argsort(pixels, kind="stable")[len(dates) // 2]], np.sort(pixels)[len(dates) // 2]
    rule, best = brightness_of(date, xy), (0.0, pixel)
    for unit in pixel * np.array(_UNITS):
        stretches = cut(thinned(segments, 512), 3 * STRETCH * unit)[0]
        salience = _salience(date, rule, stretches[stretches.sample(1024, 4)], unit) * pixel / unit
        if best[0] > _DISTINCT and salience < _COARSER * best[0]:
            break
        if salience > max(_COARSER * best[0], _DISTINCT):
            best = salience, unit
    return float(best[1])


def _salience(date: Date, rule: Brightness, stretches: Stretches, unit: float) -> float:
    """By how much the strongest ridge near the lines outdoes that near their controls, as a squared score."""
    beside = _controls(stretches, unit)
    lines, controls = (_sections(date, rule, each, unit, _REACH) for each in (stretches, beside))
    if min(lines.seen.sum(), controls.seen.sum()) < 5 * _FEWEST:
        return 0.0
    noise = noise_of(controls, stretches)
    bump = noise.unit(BUMPS[4:5]) @ noise.whiten.T
    peaks = [
        np.abs(slid(bump, each.shapes)[0]).max(axis=1) ** 2 * each.weights(noise.unrest)
        for each in (lines, controls)
    ]
    return float(np.median(peaks[0][lines.seen]) - np.median(peaks[1][controls.seen]))


def learn_kind(dates: Sequence[Date], stretches: Stretches, unit: float) -> tuple[Kind, Floats]:
    """Learn from a sample of the map's stretches, by turns the templates and where each stretch lies."""
    rules = tuple(brightness_of(date, stretches.middles) for date in dates)
    beside = _controls(stretches, unit)

    def measure(k: int, reach: int) -> tuple[Sections, Noise | None]:
        lines = _sections(dates[k], rules[k], stretches, unit, reach)
        controls = _sections(dates[k], rules[k], beside, unit, 0)
        enough = min(lines.seen.sum(), controls.seen.sum()) >= _FEWEST
        return lines, noise_of(controls, stretches) if enough else None

    for reach in (_REACH, _WIDE_REACH):
        measured = in_threads(lambda k, reach=reach: measure(k, reach), range(len(dates)))  # type: ignore[misc]
        place, priors = _aligned(stretches, _aligning(measured), reach)
        if priors.scatter < _ROUGH:
            break
    templates = in_threads(
        lambda each: each[1] and learn_template(each[0], stretches, each[1], place), measured
    )
    return Kind(tuple(dates), rules, tuple(templates), unit, reach, priors), place


def _sections(date: Date, rule: Brightness, stretches: Stretches, unit: float, reach: int) -> Sections:
    return Sections.of(profiles_across(date, rule, stretches, unit, WINDOW + reach), stretches, unit)


def _controls(stretches: Stretches, unit: float) -> Stretches:
    """The stretches moved aside, every other arc to the left."""
    aside = stretches.normal * (_CONTROL * unit * (-1) ** stretches.arc)[:, None]
    return replace(stretches, ends=stretches.ends + aside[:, None])


def _aligning(measured: list[tuple[Sections, Noise | None]]) -> list[tuple[Sections, Noise]]:
    """A few dates suffice to place the lines: the earliest, as most stand then, and any of other ground."""
    chosen, times_seen = [], np.zeros(len(measured[0][0].seen))
    for sections, noise in measured:
        if noise and (times_seen[sections.seen] < _ALIGNING_DATES).mean() > 0.2:
            chosen.append((sections, noise))
            times_seen += sections.seen
    return chosen


def _aligned(stretches: Stretches, images: list[tuple[Sections, Noise]], reach: int) -> tuple[Floats, Priors]:
    """The probability that each stretch stands at each offset, and the priors that go with it."""
    offsets = np.arange(-reach, reach + 1) * SPACING
    priors = first_priors(stretches, SPACING if reach == _REACH else 2 * _ROUGH)
    place = np.tile(np.float32(offsets == 0), (len(stretches), 1))
    for _ in range(_ROUNDS if images else 0):
        pairs = ((sections, learn_template(sections, stretches, noise, place)) for sections, noise in images)
        sightings = sightings_of(stretches, pairs, len(images), len(offsets))
        priors, place = fitted(stretches, sightings, priors, place, rounds=2, epochs=0)
    return place, priors
