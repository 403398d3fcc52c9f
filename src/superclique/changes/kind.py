"""The map's own kind of line, learnt from the map in each series of images.

Most of a map's lines are still there, so they show what such a line looks like on each date, and how far
the map lays them astray. `Kind.sight` then measures any lines, mapped or not, by that standard.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..compute import in_threads
from .dates import Date
from .dating import Pooled, membership, pooled
from .learning import aligned, first_priors
from .priors import Priors
from .profiles import SPACING, STRETCH, Brightness, brightness_of
from .sections import WINDOW, Noise, Sections, controls_of, noise_of, sections_of
from .sightings import Sightings, sightings_of
from .stretches import Stretches
from .templates import Template, learn_template

_FEWEST = 20  # stretches from which a date's noise and template can be told
_ALIGNING_DATES = 6
_ROUNDS = 5
_SETTLED = 0.3  # units: a map with less scatter needs no more aligning
# Lines that show so much signal in a stretch are in place. More aligning would draw them onto their shadows.
_PLAIN = 4.0
_REACH, _WIDE_REACH = 6, 14  # offsets to each side: for a map that is well drawn, and for a rough one
_ROUGH = 1.0  # units: the scatter of a rough map
_BATCH = 16384  # stretches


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
            yield sections_of(date, rule, stretches, self.unit, WINDOW + self.reach)

    def sight(self, stretches: Stretches) -> Sightings:
        """What every date shows along any stretches."""
        sightings = Sightings.blank(len(stretches), len(self.dates), 2 * self.reach + 1)

        def fill(rows: slice) -> None:
            some = stretches[rows]
            sightings[rows].fill(some, zip(self.sections(some), self.templates, strict=True))

        in_threads(fill, stretches.batches(min(_BATCH, max(len(stretches) // 2 + 1, _BATCH // 8))))
        return sightings

    def by_stroke(self, stretches: Stretches) -> Pooled:
        """What each stroke of any stretches shows on each date, just where it lies."""
        rows, stroke = np.arange(len(stretches)), stretches.stroke
        members = membership(stroke, rows, np.ones(len(rows)), (stroke[-1] + 1, len(rows)))
        return pooled(members, stretches, replace(self, reach=0).sight(stretches), 0 * rows, self.priors)


def learn_kind(dates: Sequence[Date], stretches: Stretches, unit: float) -> Kind:
    """Learn from a sample of the map's stretches, by turns the templates and where each stretch lies."""
    beside = controls_of(stretches, unit)

    def prepared(date: Date) -> tuple[Brightness, Sections, Noise | None]:
        rule = brightness_of(date, stretches.middles)
        lines = sections_of(date, rule, stretches, unit, WINDOW + _REACH)
        controls = sections_of(date, rule, beside, unit, WINDOW)
        enough = min(lines.seen.sum(), controls.seen.sum()) >= _FEWEST
        return rule, lines, noise_of(controls, stretches) if enough else None

    def widened(k: int) -> Sections:
        return sections_of(dates[k], rules[k], stretches, unit, WINDOW + _WIDE_REACH)

    def template(k: int) -> Template | None:
        return noises[k] and learn_template(sections[k], stretches, noises[k], place)

    rules, sections, noises = zip(*in_threads(prepared, dates), strict=True)
    place, priors = _placed(stretches, _aligning(sections, noises), _REACH, SPACING)
    if priors.scatter > _ROUGH:
        sections = tuple(in_threads(widened, range(len(dates))))
        place, priors = _placed(stretches, _aligning(sections, noises), _WIDE_REACH, 2 * _ROUGH)
    return Kind(
        tuple(dates), rules, tuple(in_threads(template, range(len(dates)))), unit, place.shape[1] // 2, priors
    )


def _aligning(images: Sequence[Sections], noises: Sequence[Noise | None]) -> list[tuple[Sections, Noise]]:
    """A few dates suffice to place the lines: the earliest, as most stand then, and any of other ground."""
    chosen, times_seen = [], np.zeros(len(images[0].seen))
    for sections, noise in zip(images, noises, strict=True):
        if noise and (times_seen[sections.seen] < _ALIGNING_DATES).mean() > 0.2:
            chosen.append((sections, noise))
            times_seen += sections.seen
    return chosen


def _placed(
    stretches: Stretches, images: list[tuple[Sections, Noise]], reach: int, scatter: float
) -> tuple[Floats, Priors]:
    """The probability that each stretch stands at each offset, and the priors that go with it."""
    priors = first_priors(stretches, scatter, [noise.redundancy for _, noise in images])
    place = np.tile(np.arange(-reach, reach + 1) == 0, (len(stretches), 1)).astype(np.float32)
    for _ in range(_ROUNDS if images else 0):
        pairs = ((sections, learn_template(sections, stretches, noise, place)) for sections, noise in images)
        sightings = sightings_of(stretches, pairs, len(images), 2 * reach + 1)
        plain = np.average(sightings.signal, weights=sightings.weight > 0) > _PLAIN
        priors, place = aligned(stretches, sightings, priors, place)
        if plain or priors.scatter < _SETTLED or (priors.scatter > _ROUGH and reach < _WIDE_REACH):
            break
    return place, priors
