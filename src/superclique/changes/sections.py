"""Sections: the profiles of brightness across stretches, made comparable."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..compute import inlined, kernel
from ..radar.profiles import average_along, by_tile
from ..segments.geometry import thinned
from ..simd import LANES, Lanes, full, largest, load_part, maximum, store_part, total
from .brightness import Brightness
from .dates import Date
from .stretches import STRETCH, Stretches

SPACING = 0.5
"""Between the samples of a profile, in units. Half a pixel keeps all that an oblique line shows."""
WINDOW = 8
"""Samples to each side of a line in which its appearance is described: a crown and its shadow fit in."""
ACROSS = np.arange(-WINDOW, WINDOW + 1) * SPACING
"""The places of a window's samples, in units."""

_FLANK = 5  # samples from a line to the ground beside it, past the widest ridge; those between must be valid
_FLAT = 1e-6  # a profile that varies by less than this share lies on a fill value: speckle never does
# Chosen on simulated countryside and real streets:
FIELD = 4
"""Stretches to each side over which the ground is averaged."""
_UNREST = 0.4  # the share of a profile's variance that its own unrest predicts


@dataclass(frozen=True, eq=False)
class CrossSections:
    """Profiles as `shapes` (n, samples): over their mean, less one. Those that are not `seen` are flat.

    `bank` is the log brightness beside a stretch, and `ground` its mean along the line. `length` is a
    stretch's over the usual one. `unrest` is the mean square by which a profile differs from its neighbours',
    which a line does not raise.
    """

    shapes: Floats
    seen: Mask
    ground: Floats
    bank: Floats
    length: Floats
    unrest: Floats

    @property
    def middle(self) -> Floats:
        """The window around the line as it is drawn."""
        centre = self.shapes.shape[1] // 2
        return self.shapes[:, centre - WINDOW : centre + WINDOW + 1]

    def halves(self) -> tuple["CrossSections", "CrossSections"]:
        """Those of stretches `with_controls`: the lines', and the controls'."""
        middle = len(self.seen) // 2
        first, second = (
            CrossSections(*(each[rows] for each in vars(self).values())) for rows in np.s_[:middle, middle:]
        )
        return first, second

    def weights(self, usual: float) -> Floats:
        """The precision of each profile, as under Student's t, where the `usual` unrest has a weight of 1."""
        excess = np.where(self.unrest > 0, self.unrest / np.float32(usual), np.float32(1))
        return self.length / (1 + _UNREST * (excess - 1))


def sections_of(
    date: Date, brightness: Brightness, stretches: Stretches, unit: float, reach: int
) -> CrossSections:
    """The sections of `reach` samples to each side, which ascend towards each stretch's normal."""
    shapes = _profiles(date, brightness, stretches, unit, reach)
    beside = np.abs(np.arange(-reach, reach + 1)) >= _FLANK
    ground, unrest = np.zeros((2, len(shapes)), np.float32)
    _normalise(shapes, (beside / beside.sum()).astype("f"), ground)
    seen = ground > 0
    _compare_neighbours(shapes, seen, stretches.stroke, unrest)
    bank, length = np.log(ground + ~seen), stretches.length.astype("f") * seen / (STRETCH * unit)
    return CrossSections(shapes, seen, stretches.smoothed(bank, seen, FIELD), bank, length, unrest)


def _profiles(date: Date, brightness: Brightness, stretches: Stretches, unit: float, reach: int) -> Floats:
    """Zeros where the image shows nothing. Blocks of pixels are averaged first, so that samples miss none."""
    centre, inside = date.locate(stretches.middles)
    jacobian = date.jacobian(thinned(stretches.middles, 256))
    (a, b), (c, d) = jacobian.tolist()
    block = max(int(SPACING * unit * abs(a * d - b * c) ** 0.5 + 0.5), 1)
    steps, parts = (stretches.heading, stretches.length, SPACING * unit, jacobian / block), []
    radius = np.hypot(reach * SPACING * unit, stretches.length.max() / 2)
    margin = radius * max(np.hypot(a, b), np.hypot(c, d)) + 2 * block  # the kernel checks no bounds
    for rows in by_tile(centre, np.flatnonzero(inside)):
        x, y = (each.take(rows) for each in centre.T)
        window = np.array([y.min() - margin, y.max() + margin, x.min() - margin, x.max() + margin])
        image, (left, top) = brightness.around(tuple(window.astype(int).tolist()), block)
        frames, part = np.empty((len(rows), 3, 2), "f"), np.empty((len(rows), 2 * reach + 1), "f")
        _frame(rows, (x - left) / block - 0.5, (y - top) / block - 0.5, *steps, frames)
        average_along(image, frames, _FLANK, part)
        if len(rows) == len(stretches):
            return part
        parts.append((rows, part))
    profiles = np.zeros((len(stretches), 2 * reach + 1), np.float32)
    for rows, part in parts:
        profiles[rows] = part
    return profiles


@kernel
def _frame(
    rows: Ints,
    x: Floats,
    y: Floats,
    heading: Floats,
    length: Floats,
    spacing: float,
    turn: Floats,
    frames: Floats,
) -> None:
    """The `frames` of `average_along`. `turn` takes a step on the map to one in the image."""
    for k, row in enumerate(rows):
        frames[k, 0, 0], frames[k, 0, 1] = x[k], y[k]
        for axis in range(2):
            frames[k, 1, axis] = length[row] * (
                turn[axis, 0] * heading[row, 0] + turn[axis, 1] * heading[row, 1]
            )
            frames[k, 2, axis] = spacing * (turn[axis, 1] * heading[row, 0] - turn[axis, 0] * heading[row, 1])


@kernel
def _normalise(profiles: Floats, beside: Floats, ground: Floats) -> None:
    """Turn profiles into shapes, and give their means under the weights `beside`: 0 if nothing is seen."""
    size, middle = profiles.shape[1], profiles.shape[1] // 2
    for i in range(len(profiles)):
        whole = outer = full(0)
        for k in range(0, size, LANES):
            values = load_part(profiles, (i, k))
            whole, outer = whole + values, outer + values * load_part(beside, (k,))
        apart = load_part(profiles, (i, middle - LANES // 2)) - profiles[i, middle]
        is_seen = largest(maximum(apart, 0 - apart)) > _FLAT * profiles[i, middle]
        ground[i], scale = total(outer) * is_seen, size / total(whole) if is_seen else 0.0
        for k in range(0, size, LANES):
            store_part(profiles, (i, k), load_part(profiles, (i, k)) * scale - np.float32(is_seen))


@kernel
def _compare_neighbours(shapes: Floats, seen: Mask, stroke: Ints, unrest: Floats) -> None:
    first = shapes.shape[1] // 2 - WINDOW
    for i in range(1, len(shapes)):
        if seen[i - 1] and seen[i] and stroke[i - 1] == stroke[i]:
            change = load_part(shapes, (i, first)) - load_part(shapes, (i - 1, first))
            square = total(change * change) + (shapes[i, first + LANES] - shapes[i - 1, first + LANES]) ** 2
            unrest[i - 1], unrest[i] = (unrest[i - 1] + square) / 2 if unrest[i - 1] else square, square


@inlined
def response(shapes: Floats, row: int, first: int, filters: Floats, which: int) -> Lanes:
    """What one of (k, window) filters makes of one shape, at the offsets from number `first` on."""
    value = full(0)
    for tap in range(2 * WINDOW + 1):
        value += load_part(shapes, (row, first + tap)) * filters[which, tap]
    return value
