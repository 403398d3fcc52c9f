"""Brightness: a power of the pixels' values, with an exponent that is set by their own spread.

So it is the same whether a file's amplitudes were taken for power or its powers for amplitude.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compute import in_threads
from ..io.rasters import Raster, read_power
from ..io.tiles import Window, grown, place, strips
from ..segments.geometry import thinned
from .dates import Date

# Of the log of brightness. That makes it about the amplitude, whose mean is nearly as efficient under
# speckle as that of power, while a point target weighs far less.
_SPREAD = 0.42
# The spread is measured in so many chips of this side, between pixels so far apart that they share no
# speckle. A judgement.
_CHIPS, _CHIP, _LAG = 12, 64, 16
_RIM = (
    24  # pixels of nodata around an image that is held: the reach of the widest profile at the finest scale
)
_STRIP = 1 << 17  # pixels that fit the processor's cache


@dataclass(frozen=True, eq=False)
class Brightness:
    """That of a `raster`: `exp(exponent * (log(power) - level))`. It is `held` if the raster's power is."""

    raster: Raster
    exponent: float
    level: float
    held: Floats | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"held": None}

    def of(self, power: Floats, out: Floats | None = None) -> Floats:
        values = np.log(power, out=out)
        values -= np.float32(self.level)
        values *= np.float32(self.exponent)
        return np.exp(values, out=values)

    def around(self, window: Window, block: int) -> tuple[Floats, tuple[int, int]]:
        """Means over squares of `block` pixels that cover a window, and their corner (column, row).

        They are contiguous, and may go on to the right of the window.
        """
        top, bottom, left, right = window
        window = (top - top % block, bottom + -bottom % block, left - left % block, right + -right % block)
        (rows, columns), corner = place(window, _with_rim(self.raster)), (window[2], window[0])
        overhang = max(-window[0], -window[2], *np.subtract(window[1::2], self.raster.shape))
        if self.held is None or overhang >= _RIM:
            power = read_power(self.raster, window)
            image = self.of(power, power)
        elif block == 1:  # whole rows from the corner on, which saves a copy
            width = self.held.shape[1]
            return self.held.ravel()[columns.start :][rows.start * width : rows.stop * width].reshape(
                -1, width
            ), corner
        else:
            image = self.held[rows, columns]
        if block > 1:
            image = reduce(np.add, (image[row::block] for row in range(block)))
            image = reduce(np.add, (image[:, column::block] for column in range(block))) / block**2
        return image, corner


def brightness_of(xy: Floats, date: Date) -> Brightness:
    """An image's brightness, by chips around some of (n, 2) points of the map."""
    raster, (pixels, inside) = date.raster, date.locate(xy)
    places = np.nan_to_num(thinned(pixels[inside | ~inside.any()], _CHIPS))
    corners = np.round(places).astype(int) - _CHIP // 2
    chips = np.log([read_power(raster, (y, y + _CHIP, x, x + _CHIP)) for x, y in corners.tolist()])
    differences = np.abs(chips[..., _LAG:] - chips[..., :-_LAG])
    differences = differences[differences > 0]
    rule = Brightness(raster, 0.5, 0.0)
    if len(differences):
        spread = float(differences.mean()) * np.sqrt(np.pi) / 2
        rule = Brightness(raster, _SPREAD / spread, float(chips[~np.isnan(chips)].mean()))
    if raster.held is None:
        return rule
    shape = raster.shape[0] + 2 * _RIM, raster.shape[1] + 2 * _RIM
    held = np.empty(shape, np.float32)

    def fill(strip: Window) -> None:
        top, bottom, left, right = (each - _RIM for each in strip)
        rule.of(read_power(raster, (top, bottom, left, right)), held[strip[0] : strip[1]])

    in_threads(fill, strips(shape, _STRIP))
    return replace(rule, held=held)


def _with_rim(raster: Raster) -> Window:
    return grown((0, raster.shape[0], 0, raster.shape[1]), _RIM)
