"""What a hedge with a height looks like from across.

Its crown leans towards the radar, and its shadow falls away. Across a line whose normal has the cosine c with
the beam, a hedge of width w and brightness B therefore gives the power, over that of the fields,

    1 - box(x; -w / 2, w / 2 + L c) + B box(x + L c; -w / 2, w / 2),

blurred by the sensor and by the spread of heights. The lean and the shadow are both taken as L, which is so
at an incidence of 39 degrees if the beam is returned from two thirds of the height.
"""

from dataclasses import dataclass
from math import erf

import numpy as np

from ...arrays import Floats
from ...compute import kernel

_HEIGHTS = 0.35  # the standard deviation of the hedges' heights, over their mean


@dataclass(frozen=True)
class Hedge:
    """B, w, the sensor's blur, L, and the angle of the beam from x towards y. Lengths share one unit."""

    crown: float
    width: float
    blur: float
    lean: float
    beam: float

    @property
    def way(self) -> Floats:
        """The unit vector of the beam."""
        return np.array([np.cos(self.beam), np.sin(self.beam)])

    @property
    def spread(self) -> float:
        """The standard deviation of the lean from hedge to hedge."""
        return _HEIGHTS * self.lean

    def scaled(self, factor: float) -> "Hedge":
        return Hedge(self.crown, self.width * factor, self.blur * factor, self.lean * factor, self.beam)

    def power(self, cosines: Floats, x: Floats) -> Floats:
        """The power at (n, k) distances from the foot, across n lines with these cosines."""
        power = np.empty(x.shape)
        _profiles(self.crown, abs(self.width) / 2, abs(self.blur), abs(self.lean) * cosines, x, power)
        return power


@kernel
def _profiles(crown: float, half: float, blur: float, leans: Floats, across: Floats, power: Floats) -> None:
    for i in range(len(leans)):
        lean = abs(leans[i])
        sharp, soft = np.sqrt(2) * blur, np.sqrt(2) * np.hypot(blur, _HEIGHTS * lean)
        for k in range(across.shape[1]):
            x = across[i, k] if leans[i] > 0 else -across[i, k]
            gap = erf((x + half) / sharp) - erf((x - half - lean) / soft)
            power[i, k] = (
                1 + (crown * (erf((x + lean + half) / soft) - erf((x + lean - half) / soft)) - gap) / 2
            )
