"""The map's segments cut into short pieces, each of which is looked for in the image on its own."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Pieces:
    """Piece k runs between `ends[k]`, which are the shares `span[k]` of map segment `segment[k]`.

    `width` is that of a line published as a thin polygon, else 0. All is in the map's work coordinates.
    """

    ends: Floats
    segment: Ints
    span: Floats
    width: Floats

    def __len__(self) -> int:
        return len(self.segment)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Pieces":
        return Pieces(self.ends[rows], self.segment[rows], self.span[rows], self.width[rows])


def cut_pieces(segments: Floats, width: Floats, longest: float) -> Pieces:
    """Cut each segment into equal pieces of at most `longest`.

    They are sorted by place, so that every k-th piece is an even sample, whatever the order of the map.
    """
    step = segments[:, 1] - segments[:, 0]
    count = np.ceil(np.hypot(step[:, 0], step[:, 1]) / longest).astype(np.intp)
    segment = np.repeat(np.arange(len(segments)), count)
    rank = np.arange(len(segment)) - np.repeat(count.cumsum() - count, count)
    span = (rank[:, None] + (0, 1)) / count[segment, None]
    ends = segments[segment, :1] + span[..., None] * step[segment, None]
    x, y = (ends[:, 0] + ends[:, 1]).T / (2 * longest)
    band = np.floor(y / 4) * (np.ptp(x) + 1 if len(x) else 1)
    return Pieces(ends, segment, span, width[segment])[np.argsort(band + x + 1e-6 * y)]
