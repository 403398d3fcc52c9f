"""The map's lines cut into short pieces, each of which is looked for in the image on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...segments.chains import chains_of, corners
from ...segments.geometry import canonical, divided, lengths, middles, spacing_of

_LONGEST = 20.0  # cells
_TOLERANCE = 0.3  # cells by which a piece may stray from its line


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece k runs between `ends[k]` on the map, and is part of the `line[k]` between two junctions.

    `width` is that of a line published as a thin polygon, else 0. The order and the direction of the pieces
    depend on their geometry alone, and every k-th piece is an even sample.
    """

    ends: Floats
    line: Ints
    width: Floats

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Mask) -> "Pieces":
        return Pieces(self.ends[rows], self.line[rows], self.width[rows])

    @property
    def places(self) -> Floats:
        return middles(self.ends)


class Drawing:
    """The map's segments and their widths. The dates of a series share one, so that it is cut only once."""

    def __init__(self, segments: Floats, width: Floats) -> None:
        real = np.flatnonzero(lengths(segments) > 0)
        self._segments, rows, _ = canonical(segments[real])
        self._width, self._chains = width[real[rows]], chains_of(self._segments)
        self._cut: dict[float, Pieces] = {}

    @cached_property
    def spacing(self) -> float:
        """The side of a field."""
        return spacing_of(self._segments)

    def pieces(self, cell: float) -> Pieces:
        """The pieces that suit a picture whose cells have this side on the map."""
        cell = 2 ** (round(4 * np.log2(cell)) / 4)  # a warp's scale is never quite the same twice
        if cell not in self._cut:
            chains, steps = self._chains, self._chains.along(self._segments)
            first = np.flatnonzero(corners(steps, chains.first, _TOLERANCE * cell))
            chords = np.stack([steps[first, 0], steps[np.append(first[1:], len(steps)) - 1, 1]], axis=1)
            real = np.flatnonzero(lengths(chords) > 0)
            chords, rows, _ = canonical(chords[real])
            ends, chord = divided(chords, _LONGEST * cell)
            step = first[real[rows[chord]]]
            self._cut[cell] = Pieces(ends, chains.chain[step], self._width[chains.segment[step]])
        return self._cut[cell]
