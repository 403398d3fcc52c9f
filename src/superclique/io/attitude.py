"""Between a plane of pixels as a file stores it, and the same plane with north at the top."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats


@dataclass(frozen=True)
class Attitude:
    """Upright x and y are stored times `signs` plus `origin`, and then exchanged if `transposed`."""

    transposed: bool = False
    signs: tuple[int, int] = (1, 1)
    origin: tuple[int, int] = (0, 0)

    def stored(self, xy: Floats) -> Floats:
        """Upright places (..., 2) as stored (column, row)."""
        if self == Attitude():
            return xy
        xy = xy * self.signs + self.origin
        return np.ascontiguousarray(xy[..., ::-1]) if self.transposed else xy

    def upright(self, xy: Floats) -> Floats:
        """The inverse of `stored`."""
        if self == Attitude():
            return xy
        return ((xy[..., ::-1] if self.transposed else xy) - self.origin) * self.signs
