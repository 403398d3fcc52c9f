"""The map's own kind of line, learnt from the map in each series of images.

Most of a map's lines are still there, so they show what such a line looks like on each date, and how far
the map lays them astray. `Kind.sight` then measures any lines, mapped or not, by that standard.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..compute import in_threads
from ..io.tiles import run_tasks, stream_tasks
from .borders import Steps
from .brightness import Brightness
from .dates import Date
from .dating import Pooled, in_place, pooled
from .learning import aligned, first_priors
from .noise import SectionNoise, noise_of, with_controls
from .priors import Priors
from .sections import SPACING, WINDOW, Sections, sections_of
from .sightings import Sightings, sightings_of
from .stretches import STRETCH, Stretches
from .strokes import Spans
from .templates import Template, learn_template

_FEWEST = 20  # stretches from which a date's noise and template can be told
_ALIGNING_DATES = 6
_ROUNDS = 5
_SETTLED = 0.3  # units: a map with less scatter needs no more aligning
# Lines that show so much signal in a stretch are in place. More aligning would draw them onto their shadows.
_PLAIN = 4.0
_REACH, _WIDE_REACH = 6, 14  # offsets to each side: for a map that is well drawn, and for a rough one
_ROUGH = 1.0  # units: the scatter of a rough map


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
        read = partial(_sections, stretches, self.unit, self.reach)
        return stream_tasks(read, list(zip(self.dates, self.rules, strict=True)))

    def sight(self, stretches: Stretches) -> Sightings:
        """What every date shows along any stretches."""
        return sightings_of(stretches, self.sections(stretches), self.templates, self.reach)

    def by_stroke(self, stretches: Stretches) -> Pooled:
        """What each stroke of any stretches shows on each date, just where it lies."""
        sightings, spans = replace(self, reach=0).sight(stretches), Spans.of(stretches.strokes)
        shown = in_place(Steps.of(stretches, sightings), sightings, np.ones((len(stretches), 1), "f"))
        return pooled(shown, spans, len(spans.group), self.contrast, self.priors)

    @property
    def contrast(self) -> Floats:
        """The typical ridge on each date."""
        return np.array([each.contrast if each else 0 for each in self.templates], np.float32)


def learn_kind(
    images: Sequence[tuple[Date, Brightness]], stretches: Stretches, unit: float, executor: Executor | None
) -> tuple[Kind, Sightings]:
    """Learn from a sample of the map's stretches, by turns the templates and where each stretch lies.

    Each date is a task. Also returns what the sample shows.
    """

    prepare = partial(_prepared, with_controls(stretches, unit), unit)
    sections, noises = zip(*run_tasks(prepare, images, executor), strict=True)
    place, priors = _placed(stretches, _aligning(sections, noises), _REACH, SPACING)
    if priors.scatter > _ROUGH:
        sections = tuple(run_tasks(partial(_sections, stretches, unit, _WIDE_REACH), images, executor))
        place, priors = _placed(stretches, _aligning(sections, noises), _WIDE_REACH, 2 * _ROUGH)
    dates, rules = zip(*images, strict=True)
    templates, reach = (
        tuple(in_threads(partial(_learnt, stretches, place), zip(sections, noises, strict=True))),
        place.shape[1] // 2,
    )
    return Kind(dates, rules, templates, unit, reach, priors), sightings_of(
        stretches, sections, templates, reach
    )


def _sections(stretches: Stretches, unit: float, reach: int, image: tuple[Date, Brightness]) -> Sections:
    return sections_of(*image, stretches, unit, WINDOW + reach)


def _prepared(
    both: Stretches, unit: float, image: tuple[Date, Brightness]
) -> tuple[Sections, SectionNoise | None]:
    """One date's sections of stretches `with_controls` and, if enough of them are seen, their noise."""
    lines, controls = _sections(both, unit, _REACH, image).halves()
    enough = min(lines.seen.sum(), controls.seen.sum()) >= _FEWEST
    return lines, noise_of(controls, both.stroke[: len(both) // 2]) if enough else None


def _learnt(
    stretches: Stretches, place: Floats, image: tuple[Sections, SectionNoise | None]
) -> Template | None:
    sections, noise = image
    return noise and learn_template(sections, stretches, noise, place)


def _aligning(
    images: Sequence[Sections], noises: Sequence[SectionNoise | None]
) -> list[tuple[Sections, SectionNoise]]:
    """A few dates suffice to place the lines: the earliest, as most stand then, and any of other ground."""
    chosen, times_seen = [], np.zeros(len(images[0].seen))
    for sections, noise in zip(images, noises, strict=True):
        if noise and (times_seen[sections.seen] < _ALIGNING_DATES).mean() > 0.2:
            chosen.append((sections, noise))
            times_seen += sections.seen
    return chosen


def _placed(
    stretches: Stretches, images: list[tuple[Sections, SectionNoise]], reach: int, scatter: float
) -> tuple[Floats, Priors]:
    """The probability that each stretch stands at each offset, and the priors that go with it."""
    priors = first_priors(stretches, scatter, [noise.redundancy for _, noise in images])
    place = np.tile(np.arange(-reach, reach + 1) == 0, (len(stretches), 1)).astype(np.float32)
    for _ in range(_ROUNDS if images else 0):
        templates = in_threads(partial(_learnt, stretches, place), images)
        sightings = sightings_of(stretches, (sections for sections, _ in images), templates, reach)
        plain = np.average(sightings.signal, weights=sightings.weight > 0) > _PLAIN
        priors, place = aligned(stretches, sightings, priors, place)
        if plain or priors.scatter < _SETTLED or (priors.scatter > _ROUGH and reach < _WIDE_REACH):
            break
    return place, priors
