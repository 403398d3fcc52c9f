"""Several dates as one picture, in which what lasts stands out of the speckle and the crops."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ...arrays import Floats
from ...io.tiles import Window
from ...radar.pictures import Upright


@dataclass(frozen=True, eq=False)
class Member:
    """A date, the (2, 3) matrix from the pool's pixels to its own, and the `gain` that levels it."""

    picture: Upright
    matrix: Floats
    gain: float = 1.0

    def amplitude(self, window: Window, factor: int) -> Floats:
        """The date in a window of the pool's cells."""
        linear, shape = self.matrix[:, :2], (window[1] - window[0], window[3] - window[2])
        first = linear @ (window[2] + 0.5, window[0] + 0.5) + self.matrix[:, 2] / factor - 0.5
        corners = first + np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * shape[::-1] @ linear.T
        left, top = np.floor(corners.min(axis=0)).astype(int)
        right, bottom = corners.max(axis=0).astype(int) + 2
        own = replace(self.picture, factor=factor).amplitude((top, bottom, left, right))
        offset = (first - (left, top))[::-1]
        return self.gain * ndimage.affine_transform(
            own, linear[::-1, ::-1], offset, shape, order=1, cval=np.nan
        )


@dataclass(frozen=True, eq=False)
class DateMean:
    """The mean amplitude of dates, on the grid of the first, in cells of `factor` pixels a side."""

    members: tuple[Member, ...]
    factor: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return replace(self.members[0].picture, factor=self.factor).shape

    def amplitude(self, window: Window) -> Floats:
        total, count = np.zeros((2, window[1] - window[0], window[3] - window[2]), np.float32)
        for member in self.members:
            amplitude = member.amplitude(window, self.factor)
            total += np.nan_to_num(amplitude)
            count += np.isfinite(amplitude)
        return total / np.where(count > 0, count, np.nan)
