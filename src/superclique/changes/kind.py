"""The map's own kind of line, learnt from the map in each series of images.

Most of a map's lines are still there, so they show what such a line looks like on each date, and how far
the map lays them astray. `Kind.along` then measures any lines, mapped or not, by that standard.
"""

from collections.abc import Sequence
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
from .responses import Responses, responses_of
from .sections import SPACING, WINDOW, CrossSections, sections_of
from .stretches import STRETCH, Stretches
from .strokes import AxisSpans
from .templates import Template, learn_template

# Judgements, checked on simulated registers that are well drawn and 20 m off:
_FEWEST = 20  # stretches from which a date's noise and template can be told
_ALIGNING_DATES, _OTHER_GROUND = 6, 0.2  # dates that place a line; a further one must add this share of lines
_ROUNDS = 5  # of aligning, at the most
_SETTLED, _ROUGH = 0.3, 1.0  # units: the scatter of a map that needs no more aligning, and of a rough one
_REACH, _WIDE_REACH = 6, 14  # offsets to each side: for a map that is well drawn, and for a rough one
# Lines that show so much signal in a stretch are in place. More aligning would draw them onto their shadows.
_PLAIN = 4.0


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

    def along(self, stretches: Stretches) -> Responses:
        """What every date shows along any stretches."""
        images = list(zip(self.dates, self.rules, strict=True))
        sections = stream_tasks(partial(_sections, stretches, self.unit, self.reach), images)
        return responses_of(stretches, sections, self.templates, self.reach)

    def by_stroke(self, stretches: Stretches) -> Pooled:
        """What each stroke of any stretches shows on each date, just where it lies."""
        responses, spans = replace(self, reach=0).along(stretches), AxisSpans.of(stretches.strokes)
        shown = in_place(Steps.of(stretches, responses), responses, np.ones((len(stretches), 1), "f"))
        return pooled(shown, spans, len(spans.group), self.contrast, self.priors)

    @property
    def contrast(self) -> Floats:
        """The typical ridge on each date."""
        return np.array([each.contrast if each else 0 for each in self.templates], np.float32)


def learn_kind(
    images: Sequence[tuple[Date, Brightness]],
    stretches: Stretches,
    unit: float,
    executor: Executor | None,
) -> tuple[Kind, Responses]:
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
    templates = in_threads(partial(_learnt, stretches, place), zip(sections, noises, strict=True))
    kind = Kind(dates, rules, tuple(templates), unit, place.shape[1] // 2, priors)
    return kind, responses_of(stretches, sections, templates, kind.reach)


def _sections(stretches: Stretches, unit: float, reach: int, image: tuple[Date, Brightness]) -> CrossSections:
    return sections_of(*image, stretches, unit, WINDOW + reach)


def _prepared(
    both: Stretches, unit: float, image: tuple[Date, Brightness]
) -> tuple[CrossSections, SectionNoise | None]:
    """One date's sections of stretches `with_controls` and, if enough of them are seen, their noise."""
    lines, controls = _sections(both, unit, _REACH, image).halves()
    enough = min(lines.seen.sum(), controls.seen.sum()) >= _FEWEST
    return lines, noise_of(controls, both.stroke[: len(both) // 2]) if enough else None


def _learnt(
    stretches: Stretches, place: Floats, image: tuple[CrossSections, SectionNoise | None]
) -> Template | None:
    sections, noise = image
    return learn_template(sections, stretches, noise, place) if noise else None


def _aligning(
    images: Sequence[CrossSections], noises: Sequence[SectionNoise | None]
) -> list[tuple[CrossSections, SectionNoise]]:
    """A few dates suffice to place the lines: the earliest, as most stand then, and any of other ground."""
    chosen, times_seen = [], np.zeros(len(images[0].seen))
    for sections, noise in zip(images, noises, strict=True):
        if noise and (times_seen[sections.seen] < _ALIGNING_DATES).mean() > _OTHER_GROUND:
            chosen.append((sections, noise))
            times_seen += sections.seen
    return chosen


def _placed(
    stretches: Stretches, images: list[tuple[CrossSections, SectionNoise]], reach: int, scatter: float
) -> tuple[Floats, Priors]:
    """The probability that each stretch stands at each offset, and the priors that go with it."""
    priors = first_priors(stretches, scatter, [noise.filtered for _, noise in images])
    place = np.tile(np.arange(-reach, reach + 1) == 0, (len(stretches), 1)).astype(np.float32)
    for _ in range(_ROUNDS if images else 0):
        templates = in_threads(partial(_learnt, stretches, place), images)
        responses = responses_of(stretches, (sections for sections, _ in images), templates, reach)
        plain = np.average(responses.signal, weights=responses.weight > 0) > _PLAIN
        priors, place = aligned(stretches, responses, priors, place)
        if plain or priors.scatter < _SETTLED or (priors.scatter > _ROUGH and reach < _WIDE_REACH):
            break
    return place, priors
