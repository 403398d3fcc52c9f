"""Cross-profiles: the image's brightness across straight pieces of line, averaged along each."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints, totals
from ...radar.pictures import Picture
from ...radar.profiles import average_along, by_tile
from ...segments.geometry import divided, left_normals, lengths, middles, steps, within
from .source import PixelSource, window_around

# Where a profile is sampled, in cells. Half a cell is enough for all that an oblique line shows.
ACROSS = np.arange(-12, 13) / 2
# Judgements, unless a source is given.
_MEAN = np.full(len(ACROSS), 1 / len(ACROSS), np.float32)
_SPECKLE = 2.0  # cells: the length over which speckle is correlated, once it is interpolated
_CORE = 4  # samples on each side of the middle that must be valid for a piece to count as observed
_PART = 2.0  # cells: a piece that touches nodata counts by those of its parts that do not


@dataclass(frozen=True)
class Profiles:
    """`decibels` (n, len(ACROSS)) towards each piece's left normal, less their mean.

    `length` (n,) is how much of the piece lay on valid pixels. Where it is 0, the profile is flat.
    """

    decibels: Floats
    length: Floats

    def __getitem__(self, rows: Ints | slice) -> "Profiles":
        return Profiles(self.decibels[rows], self.length[rows])

    @property
    def looks(self) -> Floats:
        """The length that divides the noise's variance. However short a piece is, it sees a whole speckle."""
        return np.hypot(self.length, np.float32(_SPECKLE)) * (self.length > 0)

    def replace(self, rows: Ints, parts: "Profiles", count: Ints) -> None:
        """Give each of the `rows` the mean of its `count` consecutive `parts`."""
        first = np.cumsum(count) - count
        self.length[rows] = length = np.add.reduceat(parts.length, first)
        self.decibels[rows] = np.add.reduceat(parts.decibels * parts.length[:, None], first)
        self.decibels[rows] /= np.where(length > 0, length, 1)[:, None]


def sample_profiles(source: PixelSource, pieces: Floats, cell: int) -> Profiles:
    """The profile under each of `pieces`, given in cells of `cell` pixels. Outside the picture it is flat."""
    places = middles(pieces)
    tiles = by_tile(places, np.flatnonzero(within(places, np.zeros(2), source.size / cell)))
    found = Profiles(np.zeros((len(pieces), len(ACROSS)), np.float32), np.zeros(len(pieces), np.float32))
    parts = source.run(_measure_tile, [pieces.take(rows, axis=0) for rows in tiles], cell, "measuring lines")
    for rows, part in zip(tiles, parts, strict=True):
        found.decibels[rows], found.length[rows] = part.decibels, part.length
    return found


def _measure_tile(picture: Picture, pieces: Floats) -> Profiles:
    """Under speckle, amplitude averages nearly as well as power does, and a pylon weighs less."""
    window = window_around(pieces, ACROSS[-1] + 3)
    image, pieces = picture.amplitude(window), pieces - (window[2] + 0.5, window[0] + 0.5)
    means, length = _means(image, pieces), lengths(pieces).astype(np.float32)
    if len(holed := np.flatnonzero(means[:, 0] == 0)):
        parts, row = divided(pieces[holed], _PART)
        of_parts = _means(image, parts)
        length[holed] = totals(row, lengths(parts) * (of_parts[:, 0] > 0))
        means[holed] = np.add.reduceat(of_parts, np.flatnonzero(np.diff(row, prepend=-1)))
        means[length == 0] = 1
    decibels = np.log(means) * np.float32(20 / np.log(10))
    return Profiles(decibels - (decibels @ _MEAN)[:, None], length)


def _means(image: Floats, pieces: Floats) -> Floats:
    frames = np.hstack(
        [middles(pieces), steps(pieces), (ACROSS[1] - ACROSS[0]) * left_normals(pieces)], dtype=np.float32
    )
    means = np.empty((len(pieces), len(ACROSS)), np.float32)
    average_along(image, frames.reshape(-1, 3, 2), _CORE, means)
    return means
