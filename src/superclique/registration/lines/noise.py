"""How far the ends of a true run lie from the map's line: a bivariate Student distribution."""

from dataclasses import dataclass
from math import gamma

import numpy as np

from ...arrays import Floats
from ...compute import by_rows

# Judgements, unless a source is given.
_TAILS = 6  # degrees of freedom
_GATE = 5.5  # scales beyond which no run is looked for
_PRIOR_RUNS = 2.0  # the present noise counts as so many runs when it is estimated again
_FLOOR = 0.005  # of the grain: true runs may agree exactly
_CEILING = 2.0  # grains: at a fifth of a field, any line is near any other
_LEAST_SHOWN = 0.25  # which keeps a step of EM from more than doubling the tilt
_ROUGH = 0.5  # grains, which is more than any vote's tolerance leaves
_STUDENT_PEAK = gamma((_TAILS + 1) / 2) / gamma(_TAILS / 2) / np.sqrt(_TAILS * np.pi)


@dataclass(frozen=True)
class Noise:
    """The scales of a true run's mean offset across the line, and of the difference between its ends."""

    offset: float
    tilt: float

    @classmethod
    def of_ends(cls, deviation: float) -> "Noise":
        """The noise of two independent ends."""
        return cls(deviation / np.sqrt(2), deviation * np.sqrt(2))

    def scaled(self, factor: float) -> "Noise":
        return Noise(self.offset * factor, self.tilt * factor)

    def at_least(self, other: "Noise") -> "Noise":
        return Noise(max(self.offset, other.offset), max(self.tilt, other.tilt))

    def is_rough(self, grain: float) -> bool:
        """Whether lines lie so far off that their places no longer tell them from their neighbours."""
        return self.offset > _ROUGH * grain

    @property
    def ends(self) -> float:
        return float(np.hypot(self.offset, self.tilt / 2))

    @property
    def gate(self) -> float:
        return _GATE * max(self.offset, self.tilt / 2)

    def distance(self, across: Floats) -> Floats:
        """The squared Mahalanobis distance of (n, 2) offsets at the two ends."""
        first, last = across.T
        return ((first + last) / (2 * self.offset)) ** 2 + ((last - first) / self.tilt) ** 2

    def density(self, across: Floats) -> Floats:
        def of(rows: slice) -> Floats:
            shape = (1 + self.distance(across[rows]) / _TAILS) ** (-_TAILS / 2 - 1)
            return shape / (2 * np.pi * self.offset * self.tilt)

        return by_rows(of, len(across))

    def tilt_density(self, across: Floats) -> Floats:
        """`density`, integrated over the mean offset."""
        squared = ((across[:, 1] - across[:, 0]) / self.tilt) ** 2
        return _STUDENT_PEAK / self.tilt * (1 + squared / _TAILS) ** (-(_TAILS + 1) / 2)

    def trust(self, across: Floats) -> Floats:
        """The weight that makes least squares fit a Student distribution."""
        return by_rows(lambda rows: (_TAILS + 2) / (_TAILS + self.distance(across[rows])), len(across))

    def tilt_shortfall(self, across: Floats, likeness: Floats) -> float:
        """The share of the squared tilt that runs can show, given chance's runs and their `likeness`.

        Only lines that are roughly parallel make a run, so wide tilts go unseen.
        """
        squared = ((across[:, 1] - across[:, 0]) / self.tilt) ** 2
        shown = likeness @ (squared * (_TAILS + 1) / (_TAILS + squared))
        return float(np.clip(shown / likeness.sum(), _LEAST_SHOWN, 1)) if likeness.any() else 1.0

    def learned(self, across: Floats, probability: Floats, grain: float, shown: float) -> "Noise":
        """The noise of the runs that are true with `probability`; kept within bounds that the grain sets.

        `shown` is the `tilt_shortfall`.
        """
        weight, count = probability * self.trust(across), probability.sum() + _PRIOR_RUNS
        first, last = across.T
        offset = np.sqrt(((weight * (first + last) ** 2).sum() / 4 + _PRIOR_RUNS * self.offset**2) / count)
        tilt = np.sqrt(((weight * (last - first) ** 2).sum() / shown + _PRIOR_RUNS * self.tilt**2) / count)
        offset, half_tilt = np.clip([offset, tilt / 2], _FLOOR * grain, _CEILING * grain)
        return Noise(float(offset), float(2 * half_tilt))
