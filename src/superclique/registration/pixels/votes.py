"""The pixels under the drawn map vote: how well groups of its pieces fit the image at every shift.

Each piece sums the image's energy in its own direction. Lengths are in the cells of a picture.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...arrays import Floats, Ints
from ...compute import vector_kernel
from ...io.tiles import clipped, grown
from ...radar.pictures import Picture
from ...segments.geometry import lengths
from .energy import DIRECTIONS, MARGIN, oriented_energy
from .source import window_around

# Judgements, unless a source is given.
_STRIDE = 3.0  # between the stations along a piece; the energy is already a mean over about seven cells
# The standard deviation of a group's votes, for the root of its length: in real chips; under that in speckle.
_USUAL_SPREAD, _LEAST_SPREAD = 0.27, 0.22


@dataclass(frozen=True, eq=False)
class Energy:
    """The oriented energy in a window of a picture, whose first cell lies at `corner`."""

    planes: Floats
    corner: Floats

    @classmethod
    def around(cls, picture: Picture, pieces: Floats, reach: float, bright: bool = False) -> Self:
        window = grown(clipped(window_around(pieces, reach + 1), picture.shape), MARGIN)
        return cls(
            oriented_energy(picture.amplitude(window), bright), np.array([window[2], window[0]], float)
        )

    def votes(self, pieces: Floats, weight: Floats, group: Ints, count: int, reach: int) -> Floats:
        """Each group's votes for shifts of up to `reach`, less their mean: (count, y, x)."""
        surfaces = np.zeros((count, 2 * reach + 1, 2 * reach + 1), np.float32)
        _add_votes(self.planes, pieces - self.corner - reach, weight, group, surfaces)
        surfaces -= surfaces.mean(axis=(1, 2), keepdims=True)
        return surfaces

    def scores(self, pieces: Floats, group: Ints, count: int, reach: int) -> tuple[Floats, Floats]:
        """`votes`, scaled so that by chance their variance is the group's length; and those factors.

        Lines in a row vote alike, which a group's own spread measures. Its floor keeps a group that is mostly
        on nodata quiet.
        """
        surfaces = self.votes(pieces, np.ones(len(pieces)), group, count, reach)
        flat, length = surfaces.reshape(count, -1), np.bincount(group, lengths(pieces), count)
        variance = np.einsum("ij,ij->i", flat, flat) / flat.shape[1] / np.maximum(length, 1e-9)
        gain = 1 / np.sqrt(np.maximum(variance, _LEAST_SPREAD**2))
        flat *= gain[:, None].astype(np.float32)
        return surfaces, gain


def votes_in_place(picture: Picture, pieces: Floats) -> Floats:
    """Each piece's vote for where it lies. By chance its mean is 0, and its variance the piece's length."""
    energy, count = Energy.around(picture, pieces, 0), len(pieces)
    votes = np.zeros((count, 1, 1), np.float32)
    _add_votes(energy.planes, pieces - energy.corner, np.ones(count), np.arange(count), votes)
    return votes.ravel() / _USUAL_SPREAD


@vector_kernel
def _add_votes(planes: Floats, pieces: Floats, weight: Floats, group: Ints, surfaces: Floats) -> None:
    """`pieces` lie where the first shift puts them."""
    size = surfaces.shape[1]
    for i in range(len(pieces)):
        dx, dy = pieces[i, 1, 0] - pieces[i, 0, 0], pieces[i, 1, 1] - pieces[i, 0, 1]
        plane = planes[round(np.arctan2(dy, dx) / np.pi * DIRECTIONS) % DIRECTIONS]
        stations, surface = int(np.hypot(dx, dy) / _STRIDE) + 1, surfaces[group[i]]
        share = np.float32(weight[i] * np.hypot(dx, dy) / stations)
        for station in range(stations):
            column = int(np.floor(pieces[i, 0, 0] + (station + 0.5) / stations * dx))
            row = int(np.floor(pieces[i, 0, 1] + (station + 0.5) / stations * dy))
            left, right = max(MARGIN - column, 0), min(plane.shape[1] - MARGIN - column, size)
            for y in range(max(MARGIN - row, 0), min(plane.shape[0] - MARGIN - row, size)):
                source, target = plane[row + y, column + left :], surface[y, left:]
                for x in range(right - left):
                    target[x] += share * source[x]
