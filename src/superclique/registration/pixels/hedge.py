"""What a hedge with a height looks like from across.

Its crown leans towards the radar, and its shadow falls away. Across a line whose normal has the cosine c with
the beam, a hedge of width w and brightness B therefore gives the power, over that of the fields,

    1 - box(x; -w / 2, w / 2 + L c) + B box(x + L c; -w / 2, w / 2),

blurred by the sensor and by the spread of heights. The lean and the shadow are both taken as L, which is so
at an incidence of 39 degrees if the beam is returned from two thirds of the height.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...compute import vector_kernel

# A judgement.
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
        hedge_profiles(self.crown, self.width, self.blur, self.lean, cosines, x, power)
        return power


FLAT = Hedge(1.0, 0.0, 0.0, 0.0, 0.0)  # by definition a line without a height, whose shape is learnt


@vector_kernel
def _erf(x: float) -> float:
    """Abramowitz and Stegun's 7.1.27, which is right to 5e-4 and can be vectorised."""
    t = abs(x)
    root = 1 + t * (0.278393 + t * (0.230389 + t * (0.000972 + t * 0.078108)))
    return np.copysign(1 - 1 / (root * root * (root * root)), x)


@vector_kernel
def hedge_profiles(
    crown: float, width: float, blur: float, lean: float, cosines: Floats, across: Floats, power: Floats
) -> None:
    """`Hedge.power`. The signs of the lengths do not matter."""
    half = abs(width) / 2
    for i in range(len(cosines)):
        seen, side = abs(lean * cosines[i]), 1.0 if cosines[i] > 0 else -1.0
        sharp, soft = np.sqrt(0.5) / abs(blur), np.sqrt(0.5 / (blur**2 + (_HEIGHTS * seen) ** 2))
        for k in range(across.shape[1]):
            x = side * across[i, k]
            gap = _erf((x + half) * sharp) - _erf((x - half - seen) * soft)
            top = _erf((x + seen + half) * soft) - _erf((x + seen - half) * soft)
            power[i, k] = 1 + (crown * top - gap) / 2
