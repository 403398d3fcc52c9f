"""What each date shows along some stretches, measured with its template: all that is kept of the pixels."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from ..arrays import Floats, Ints, Mask
from .profiles import SPACING
from .sections import Sections
from .stretches import Stretches
from .templates import Template

# A step that lies a little off its place looks like a ridge, of about this share of its own contrast.
_LEAK = 0.3


@dataclass(frozen=True, eq=False)
class Sightings:
    """Arrays of (stretches, dates), in standard deviations of a stretch's noise at a `weight` of 1.

    `ridge` and `relief` have a last axis of offsets, `SPACING` units apart about the line as it is drawn.
    `expected` and `expected_relief` are what a line of the map's kind would show, and `contrast` is the
    date's typical ridge. `step` is that across the line as it is drawn, and `step_size`
    the date's typical one. `ground` is the log brightness beside the line, less the date's typical one.
    `border` (stretches, offsets) is the log likelihood of a step at each offset over all dates, at most 0.
    """

    weight: Floats
    ridge: Floats
    relief: Floats
    expected: Floats
    expected_relief: Floats
    contrast: Floats
    step: Floats
    step_size: Floats
    ground: Floats
    border: Floats

    @classmethod
    def blank(cls, count: int, dates: int, offsets: int) -> "Sightings":
        """Room for sightings, in which each date lies together."""
        weight, *others = (np.zeros((dates, count), np.float32).T for _ in range(7))
        ridge, relief = (np.zeros((dates, count, offsets), np.float16).swapaxes(0, 1) for _ in range(2))
        return cls(weight, ridge, relief, *others, np.zeros((count, offsets), np.float16))  # type: ignore[call-arg]

    def __getitem__(self, rows: Ints | slice) -> "Sightings":
        return Sightings(*(getattr(self, each.name)[rows] for each in fields(self)))

    def within(self, offsets: slice) -> "Sightings":
        """The same at some of the offsets."""
        return replace(
            self, **{name: getattr(self, name)[..., offsets] for name in ("ridge", "relief", "border")}
        )

    def at(self, place: Floats) -> "Sightings":
        """The same at one offset for each stretch: the mean under the probabilities (stretches, offsets)."""
        ridge, relief = (
            np.einsum("ntd,nd->nt", each, place)[..., None] for each in (self.ridge, self.relief)
        )
        return replace(self, ridge=ridge, relief=relief, border=np.zeros((len(place), 1), np.float16))

    @property
    def dates(self) -> int:
        return self.weight.shape[1]

    @property
    def seen(self) -> Mask:
        """Whether any date shows each stretch."""
        return self.weight.sum(axis=1) > 0

    @property
    def signal(self) -> Floats:
        """The squared ratio of signal to noise that is expected of each stretch on each date."""
        return self.weight * (self.expected**2 + self.expected_relief**2)

    @property
    def offsets(self) -> Floats:
        """In units, towards the stretches' normals."""
        count = self.ridge.shape[2]
        return (np.arange(count) - count // 2) * SPACING

    def fill(self, stretches: Stretches, images: Iterable[tuple[Sections, Template | None]]) -> None:
        """Measure each date's sections in turn. A date without a template shows nothing."""
        border = np.zeros(self.border.shape, np.float32)
        for date, (sections, template) in enumerate(images):
            if template is not None:
                border += self._measure(date, stretches, sections, template)
        self.border[:] = np.maximum(border - border.max(axis=1, keepdims=True), np.finfo(np.float16).min)

    def _measure(self, date: int, stretches: Stretches, sections: Sections, template: Template) -> Floats:
        """Fill in one date, and return its part of `border`."""
        measured, means = template.measured(sections), template.expected(sections, stretches)
        size = np.sqrt(np.einsum("nk,nk->n", means[:, 1:], means[:, 1:])) + 1e-6
        step, ground = (
            measured[0, :, measured.shape[2] // 2],
            (sections.ground - template.ground.levels[1]) * sections.seen,
        )
        weight = sections.weights(template.noise.unrest) / np.float32(template.noise.redundancy)
        self.weight[:, date] = weight / (1 + weight * np.square(_LEAK * step))
        self.ridge[:, date] = measured[1]
        self.relief[:, date] = np.einsum("knd,nk->nd", measured[2:], means[:, 1:] / size[:, None])
        self.expected[:, date], self.expected_relief[:, date] = means[:, 0], size
        self.contrast[:, date] = template.contrast
        self.step[:, date], self.step_size[:, date], self.ground[:, date] = (
            step,
            np.sqrt(template.step_variance),
            ground,
        )
        return np.square(measured[0]) * (weight * (0.5 / (1 + 1 / template.step_variance)))[:, None]


def sightings_of(
    stretches: Stretches, images: Iterable[tuple[Sections, Template | None]], dates: int, offsets: int
) -> Sightings:
    """The sightings of sections that are at hand."""
    sightings = Sightings.blank(len(stretches), dates, offsets)
    sightings.fill(stretches, images)
    return sightings


def random_effect(score: Floats, information: Floats, spread: float | Floats) -> Floats:
    """log E[exp(a * score - a^2 * information / 2)] for a Gaussian amplitude a of that `spread`."""
    gain = 1 + spread**2 * information
    return np.square(score) * (spread**2 / 2 / gain) - np.log(gain) / 2
