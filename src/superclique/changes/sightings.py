"""What each date shows along some stretches, measured with its template: all that is kept of the pixels."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from ..arrays import Floats, Ints
from .profiles import SPACING
from .stretches import Stretches
from .templates import Sections, Template

# A step that lies a little off its place looks like a ridge, of about this share of its own contrast.
_LEAK = 0.3
GD = TEMP = 1
MU = SAT = 0


@dataclass(frozen=True, eq=False)
class Sightings:
    """Arrays of (stretches, dates), in standard deviations of a stretch's noise at a `weight` of 1.

    `ridge` and `relief` have a last axis of offsets, `SPACING` units apart about the line as it is drawn.
    `expected` and `expected_relief` are what a line of the map's kind would show, and `contrast` is the
    date's typical ridge. `step` is that across the line as drawn, over its typical size `step_size`.
    `border` (stretches, offsets) is the log likelihood of a step at each offset, over all dates.
    `ground` is the log brightness beside the line, less the date's typical one.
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

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Ints | slice) -> "Sightings":
        return Sightings(*(getattr(self, each.name)[rows] for each in fields(self)))

    def reversed(self) -> "Sightings":
        """The same with time running backwards, in which a line that appeared is one that went."""
        by_date = (getattr(self, each.name)[:, ::-1] for each in fields(self)[:-1])
        return Sightings(*by_date, self.border)  # type: ignore[call-arg]

    @property
    def dates(self) -> int:
        return self.weight.shape[1]

    @property
    def offsets(self) -> Floats:
        """In units, towards the stretches' normals."""
        count = self.ridge.shape[2]
        return (np.arange(count) - count // 2) * SPACING


def sightings_of(
    stretches: Stretches, images: Iterable[tuple[Sections, Template | None]], dates: int, offsets: int
) -> Sightings:
    """Measure each date's sections in turn. A date without a template shows nothing."""
    count = len(stretches)
    weight, expected, expected_relief, contrast, step, ground = np.zeros(
        (6, dates, count), np.float32
    ).swapaxes(1, 2)
    ridge, relief = np.zeros((2, dates, count, offsets), np.float16).swapaxes(1, 2)
    border, sizes = np.zeros((count, offsets), np.float32), np.ones(dates, np.float32)
    for date, (sections, template) in enumerate(images):
        if template is None:
            continue
        measured, means = template.measured(sections), template.expected(sections, stretches)
        size = np.sqrt(np.einsum("nk,nk->n", means[:, 1:], means[:, 1:])) + 1e-6
        ridge[:, date] = measured[1]
        relief[:, date] = np.einsum("knd,nk->nd", measured[2:], means[:, 1:] / size[:, None])
        expected[:, date], expected_relief[:, date] = means[:, 0], size
        step[:, date] = measured[0, :, offsets // 2]
        ground[:, date] = (sections.ground - template.ground.levels[1]) * sections.seen
        contrast[:, date] = template.contrast * np.exp(-GD * np.clip(ground[:, date], -1, 1))
        contrast[:, date] = np.sqrt((1 - MU) * contrast[:, date] ** 2 + MU * means[:, 0] ** 2)
        sizes[date] = np.sqrt(template.step_variance)

        plain = sections.weights(template.noise.unrest) / np.float32(template.noise.redundancy * TEMP)
        steps = np.square(measured[0])
        border += steps * (plain * np.float32(0.5 / (1 + 1 / template.step_variance)))[:, None]
        weight[:, date] = plain / (
            1 + plain * (_LEAK**2 * np.square(step[:, date]) + SAT**2 * (contrast[:, date] ** 2 + size**2))
        )
    step_size = np.broadcast_to(sizes, (count, dates))
    return Sightings(
        weight, ridge, relief, expected, expected_relief, contrast, step, step_size, ground, border
    )
