"""The map's lines cut into short pieces, each of which is looked for in the image on its own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, Mask, ranges, totals
from ...segments.chains import chains_of, corners
from ...segments.geometry import canonical, divided, lengths, middles, spacing_of

# Judgements, in cells.
_LONGEST = 20.0
_JOINED = 6.0  # up to which short parts make one piece; more blurred the slopes of hills
_TOLERANCE = 0.3  # by which a part may stray from its line
_WINDING = 1.0  # by which the parts of a piece may stray from their chord


@dataclass(frozen=True, eq=False)
class MapPieces:
    """Piece k runs between `ends[k]` on the map, and belongs to the `line[k]` between two junctions.

    A piece may wind a little, since a faint hedge shows only over more than the step between two vertices.
    Its straight parts are the `count[k]` rows of `shapes` from `first[k]` on: (m, 2) complex numbers, in a
    plane where the piece runs from 0 to 1.

    The order and the direction of the pieces depend on their geometry alone.
    """

    ends: Floats
    line: Ints
    first: Ints
    count: Ints
    shapes: np.ndarray
    cell: float  # that they were cut for

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Mask) -> "MapPieces":
        return replace(
            self, **{name: getattr(self, name)[rows] for name in ("ends", "line", "first", "count")}
        )

    @cached_property
    def places(self) -> Floats:
        return middles(self.ends)

    def parts(self, rows: Ints, placed: Floats, mirrored: bool) -> Floats:
        """The (m, 2, 2) parts of the pieces in `rows`, if all the pieces are `placed` so."""
        piece, part = ranges(self.first[rows], self.count[rows])
        start, end = placed.view(complex)[rows[piece], :, 0].T[..., None]
        shapes = self.shapes[part].conj() if mirrored else self.shapes[part]
        return _segments(start + (end - start) * shapes)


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
            self._cut[cell] = self._pieces(cell)
        return self._cut[cell]

    def _pieces(self, cell: float) -> MapPieces:
        chains, walk = self._chains, self._chains.along(self._segments)
        first = np.flatnonzero(corners(walk, chains.first, _TOLERANCE * cell))
        chords = np.stack([walk[first, 0], walk[np.append(first[1:], len(walk)) - 1, 1]], axis=1)
        real = lengths(chords) > 0
        parts, chord = divided(chords.compress(real, axis=0), _LONGEST * cell)
        step, length = first[real][chord], lengths(parts)
        opens = _openings(
            np.cumsum(corners(walk, chains.first, _WINDING * cell), dtype=int)[step], length, cell
        )
        first, piece, z = np.flatnonzero(opens), np.cumsum(opens) - 1, parts.view(complex)[..., 0]
        # A piece has the span of its parts, and their centre of mass.
        span = np.add.reduceat(z[:, 1] - z[:, 0], first)
        start = np.add.reduceat((z[:, 0] + z[:, 1]) * length, first) / (2 * totals(piece, length)) - span / 2
        shapes = (z - start[piece, None]) / np.where(span == 0, 1, span)[piece, None]
        ends = _segments(np.column_stack([start, start + span]))
        pieces = MapPieces(ends, chains.chain[step[first]], first, np.bincount(piece), shapes, cell)
        return pieces[canonical(ends)[1]]


def _openings(stretch: Ints, length: Floats, cell: float) -> Mask:
    """The parts that begin a piece, if each `stretch` of consecutive parts is cut into pieces about alike."""
    total = totals(stretch, length)
    along = np.cumsum(length) - length / 2 - (np.cumsum(total) - total)[stretch]
    rank = (along / total[stretch] * np.ceil(total / (_JOINED * cell))[stretch]).astype(int)
    return (np.diff(stretch, prepend=-1) | np.diff(rank, prepend=-1)) != 0


def _segments(ends: np.ndarray) -> Floats:
    return ends.view(float).reshape(-1, 2, 2)
