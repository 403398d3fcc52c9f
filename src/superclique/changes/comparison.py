"""Two sets of lines, registered and paired, as the search for changes sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas

from ..arrays import Floats, Mask
from ..pairing.overlaps import Overlaps
from ..registration.types import Registered
from ..relations.alongside import parts_alongside
from ..segments.geometry import canonical, lengths, spacing_of, typical_length
from ..segments.grid import grid_of
from ..segments.linework import Linework
from .footprint import among
from .intervals import on_features

# Judgements:
_MARGIN = 3.0  # times the lines' noise
_BESIDE = 0.15  # of the side of a field
_MOSTLY = 0.7  # of a feature's length


@dataclass(frozen=True, eq=False)
class Comparison:
    """The lines of the `data` and of the map, its `model`, and the `counts` of features that each has.

    `pairs` has the rows of paired features in its columns `data_id` and `map_id`.
    """

    data: Linework
    model: Linework
    counts: tuple[int, int]
    registered: Registered
    overlaps: Overlaps
    pairs: pandas.DataFrame

    @cached_property
    def placed(self) -> Floats:
        """The data's segments on the map."""
        return self.registered.warp(self.data.segments)

    @cached_property
    def _ordered(self) -> Floats:
        return canonical(self.model.segments[lengths(self.model.segments) > 0])[0]

    @cached_property
    def typical(self) -> float:
        """The length of the map's typical segment."""
        return typical_length(self._ordered)

    @cached_property
    def reach(self) -> float:
        """Unpaired lines that lie so close together have moved, or are drawn another way."""
        return _BESIDE * spacing_of(self._ordered)

    @cached_property
    def paired(self) -> tuple[Mask, Mask]:
        """For the data's features and for the map's: whether it is in a pair."""
        ours, theirs = (self.pairs[name].to_numpy(int) for name in ("data_id", "map_id"))
        return np.bincount(ours, minlength=self.counts[0]) > 0, np.bincount(
            theirs, minlength=self.counts[1]
        ) > 0

    @cached_property
    def moved(self) -> tuple[Mask, Mask]:
        """The same: whether it is unpaired, and runs beside an unpaired feature of the other side."""
        sides = (self.data, self.placed), (self.model, self.model.segments)
        rows, segments = [], []
        for (lines, drawn), paired in zip(sides, self.paired, strict=True):
            taken = np.bincount(lines.owner_segment, paired[lines.owner_feature], len(lines)) > 0
            rows.append(np.flatnonzero(~taken & (lengths(drawn) > 0)))
            segments.append(drawn[rows[-1]])

        def beside(side: int) -> Mask:
            if not all(map(len, rows)):
                return np.zeros(self.counts[side], bool)
            row, _, shares = parts_alongside(segments[side], grid_of(segments[1 - side]), self.reach)
            parts = on_features(sides[side][0], rows[side][row], shares)[0]
            return parts.merged().total(self.counts[side]) >= _MOSTLY

        return beside(0), beside(1)

    def in_data(self, xy: Floats) -> Mask:
        """Whether points of the map lie among the data's lines, in the part that registered."""
        return self._among(xy, self.placed)

    def in_map(self, xy: Floats) -> Mask:
        """Whether points of the map lie among its own lines, in the part that registered."""
        return self._among(xy, self.model.segments)

    def _among(self, xy: Floats, segments: Floats) -> Mask:
        return self.registered.coverage.contains(xy) & among(xy, segments, _MARGIN * self.registered.noise)
