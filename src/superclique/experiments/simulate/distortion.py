"""A known, smooth and invertible map between the map's coordinates and the data's."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from .damage import Displacement

# By judgement.
WAVES = 16  # enough for the field to look random everywhere
INVERSION_STEPS = 100  # a gentle warp takes ten
INVERSION_TOLERANCE = 1e-12  # as a share of the summed amplitudes


@dataclass(frozen=True)
class Distortion:
    """data = linear (q + sum over k of amplitude_k cos(wave_k . q + phase_k)) + centre + shift.

    Here q = map - centre. Points may have any leading shape, so segments pass through too.
    """

    centre: Floats  # (2,)
    shift: Floats  # (2,)
    linear: Floats  # (2, 2)
    waves: Floats  # (k, 2), radians for each unit of length
    phases: Floats  # (k,)
    amplitudes: Floats  # (k, 2)

    def to_data(self, xy: Floats) -> Floats:
        """Where points of the map appear in the data."""
        local = np.asarray(xy) - self.centre
        return (local + self._bend(local)) @ self.linear.T + self.centre + self.shift

    def to_map(self, xy: Floats) -> Floats:
        """Where points of the data belong on the map."""
        bent = (np.asarray(xy) - self.centre - self.shift) @ np.linalg.inv(self.linear).T
        local, tolerance = bent, INVERSION_TOLERANCE * np.abs(self.amplitudes).sum()
        for _ in range(INVERSION_STEPS):
            previous, local = local, bent - self._bend(local)
            if np.abs(local - previous).max(initial=0) <= tolerance:
                break
        return local + self.centre

    def error(self, to_map: Callable[[Floats], Floats], places: Floats) -> float:
        """The root mean square error of an estimated `to_map`, at `places` (n, 2) of the map."""
        misses = to_map(self.to_data(places)) - places
        return float(np.sqrt((misses**2).sum(axis=1).mean()))

    def _bend(self, local: Floats) -> Floats:
        total = np.zeros(local.shape)
        for wave, phase, amplitude in zip(self.waves, self.phases, self.amplitudes, strict=True):
            total += np.cos(local @ wave + phase)[..., None] * amplitude
        return total


def draw_distortion(displacement: Displacement, centre: Floats, rng: np.random.Generator) -> Distortion:
    """A random distortion of the given size. The draws do not depend on that size."""
    shift = displacement.shift * directions(rng, 1)[0]
    wavelengths = displacement.wavelength * 2 ** rng.uniform(-0.5, 0.5, (WAVES, 1))
    waves = 2 * np.pi / wavelengths * directions(rng, WAVES)
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    amplitudes = displacement.warp * np.sqrt(2 / WAVES) * directions(rng, WAVES)
    handedness = [-1 if displacement.mirror else 1, 1]
    linear = displacement.scale * rotation(np.radians(displacement.rotation)) * handedness
    used = WAVES if displacement.warp else 0
    return Distortion(centre, shift, linear, waves[:used], phases[:used], amplitudes[:used])


def directions(rng: np.random.Generator, count: int) -> Floats:
    """Random unit vectors, (count, 2)."""
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def rotation(angle: float) -> Floats:
    """The matrix that turns a column vector anticlockwise by `angle` radians."""
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
