"""What each date shows along some stretches, at every offset, as measured with its template."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..compute import inlined, kernel
from ..simd import LANES, Lanes, full, load_part, store_part, total
from .sections import SPACING, CrossSections, response
from .stretches import Stretches
from .templates import RELIEF_SHAPES, Template

# A step that lies a little off its place looks like a ridge, of about this share of its own contrast.
# Chosen on simulated countryside.
_LEAK = 0.3


class Responses(NamedTuple):
    """Arrays of (stretches, dates), in standard deviations of a stretch's noise at a `weight` of 1.

    `ridge` and `relief` have a last axis of offsets, `SPACING` units apart about the line as it is drawn.
    `expected` and `expected_relief` are what a line of the map's kind would show. `step` is that across the
    line as it is drawn. The weight is 0 by water.

    `border` (stretches, offsets) is the log likelihood of a step at each offset over all dates, but for a
    constant. `contrast` and `step_size` (dates,) are the typical ridge and step.
    """

    weight: Floats
    expected: Floats
    expected_relief: Floats
    step: Floats
    ridge: Floats
    relief: Floats
    border: Floats
    contrast: Floats
    step_size: Floats

    @classmethod
    def blank(cls, count: int, dates: int, offsets: int) -> "Responses":
        scalars, by_offset = np.zeros((4, count, dates), "f"), np.zeros((2, count, dates, offsets), "f")
        others = np.zeros((count, offsets), "f"), *np.zeros((2, dates), "f")
        return cls._make([*scalars, *by_offset, *others])

    def at(self, place: Floats) -> "Responses":
        """The same at one offset for each stretch: the mean under the weights (stretches, offsets)."""
        ridge, relief = np.empty((2, *self.weight.shape, 1), np.float32)
        _average(self.ridge, place, ridge)
        _average(self.relief, place, relief)
        return self._replace(ridge=ridge, relief=relief, border=np.zeros((len(place), 1), np.float32))

    @property
    def dates(self) -> int:
        return self.weight.shape[1]

    @property
    def seen(self) -> Mask:
        """Whether any date shows each stretch."""
        return self.weight @ np.ones(self.dates, np.float32) > 0

    @property
    def signal(self) -> Floats:
        """The squared ratio of signal to noise that is expected of each stretch on each date."""
        return self.weight * (self.expected**2 + self.expected_relief**2)

    @property
    def offsets(self) -> Floats:
        """In units, towards the stretches' normals."""
        count = self.ridge.shape[2]
        return (np.arange(count) - count // 2) * SPACING


def responses_of(
    stretches: Stretches, images: Iterable[CrossSections], templates: Sequence[Template | None], reach: int
) -> Responses:
    """Measure each date's sections at `reach` offsets to each side. Those without a template are blank."""
    found = Responses.blank(len(stretches), len(templates), 2 * reach + 1)
    for date, (sections, template) in enumerate(zip(images, templates, strict=True)):
        if template is None:
            continue
        found.contrast[date], found.step_size[date] = template.contrast, template.step_variance**0.5
        weight = sections.weights(template.noise.unrest) / np.float32(template.noise.redundancy)
        weight *= template.covariates.dry(sections, stretches)
        _measure(
            sections.shapes, template.filters, template.expected(sections, stretches), weight, date, found
        )
    return found


@kernel
def _measure(
    shapes: Floats, filters: Floats, means: Floats, weight: Floats, date: int, found: Responses
) -> None:
    """Fill in one date. `means` are the ridge and the shapes of relief that each stretch should show."""
    offsets, steps = found.border.shape[1], np.empty(found.border.shape[1], np.float32)
    sharpness = 0.5 / (1 + 1 / found.step_size[date] ** 2)
    for i in range(len(shapes)):
        size = np.float32(0)
        for k in range(1, 1 + RELIEF_SHAPES):
            size += means[i, k] ** 2
        size = np.sqrt(size) + np.float32(1e-6)
        for first in range(0, offsets, LANES):
            step, relief = response(shapes, i, first, filters, 0), full(0)
            for k in range(1, 1 + RELIEF_SHAPES):
                relief += response(shapes, i, first, filters, 1 + k) * means[i, k]
            store_part(steps, (first,), step)
            store_part(found.ridge, (i, date, first), response(shapes, i, first, filters, 1))
            store_part(found.relief, (i, date, first), relief * (1 / size))
            border = load_part(found.border, (i, first)) + step * step * (weight[i] * sharpness)
            store_part(found.border, (i, first), border)
        found.step[i, date] = steps[offsets // 2]
        found.weight[i, date] = weight[i] / (1 + weight[i] * (_LEAK * steps[offsets // 2]) ** 2)
        found.expected[i, date], found.expected_relief[i, date] = means[i, 0], size


@kernel
def _average(values: Floats, place: Floats, means: Floats) -> None:
    for i in range(len(values)):
        for date in range(values.shape[1]):
            value = whole = full(0)
            for first in range(0, place.shape[1], LANES):
                share = load_part(place, (i, first))
                value, whole = value + share * load_part(values, (i, date, first)), whole + share
            means[i, date, 0] = total(value) / (total(whole) + 1e-9)


def random_effect(score: Floats, information: Floats, spread: float | Floats) -> Floats:
    """log E[exp(a * score - a^2 * information / 2)] for a Gaussian amplitude a of that `spread`."""
    gain = np.float32(1) + spread * spread * information
    return (score * score * (spread * spread / gain) - np.log(gain)) * np.float32(0.5)


random_effects: Callable[..., Lanes] = inlined(random_effect)
"""The same in kernels, for lanes of scores."""
