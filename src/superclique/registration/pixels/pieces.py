"""The map's lines cut into short pieces, each of which is looked for in the image on its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask
from ...segments.chains import chains_of, corners
from ...segments.geometry import canonical, divided, lengths, middles, spacing_of

# Judgements, unless a source is given.
_LONGEST = 20.0  # cells
_TOLERANCE = 0.3  # cells by which a piece may stray from its line


@dataclass(frozen=True, eq=False)
class MapPieces:
    """Piece k runs between `ends[k]` on the map, and is part of the `line[k]` between two junctions.

    The order and the direction of the pieces depend on their geometry alone, and every k-th piece is an even
    sample.
    """

    ends: Floats
    line: Ints

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Mask) -> "MapPieces":
        return MapPieces(self.ends[rows], self.line[rows])

    @property
    def places(self) -> Floats:
        return middles(self.ends)


class MapCutter:
    """The map's segments. The dates of a series share one, so that it is cut only once."""

    def __init__(self, segments: Floats) -> None:
        self._segments = canonical(segments.compress(lengths(segments) > 0, axis=0))[0]
        self._chains = chains_of(self._segments)
        self._cut: dict[float, MapPieces] = {}

    @cached_property
    def spacing(self) -> float:
        """The side of a field."""
        return spacing_of(self._segments)

    def pieces(self, cell: float) -> MapPieces:
        """The pieces that suit a picture whose cells have this side on the map."""
        cell = 2 ** (round(4 * np.log2(cell)) / 4)  # a warp's scale is never quite the same twice
        if cell not in self._cut:
            chains, steps = self._chains, self._chains.along(self._segments)
            first = np.flatnonzero(corners(steps, chains.first, _TOLERANCE * cell))
            chords = np.stack([steps[first, 0], steps[np.append(first[1:], len(steps)) - 1, 1]], axis=1)
            real = np.flatnonzero(lengths(chords) > 0)
            chords, rows, _ = canonical(chords.take(real, axis=0))
            ends, chord = divided(chords, _LONGEST * cell)
            step = first[real[rows[chord]]]
            self._cut[cell] = MapPieces(ends, chains.chain[step])
        return self._cut[cell]
