"""Segments in the order in which they are matched, and the way back to the rows that were given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, Mask, ranges
from .geometry import ROUNDING, canonical, lengths
from .linework import check_coincidence


@dataclass(frozen=True, eq=False)
class Ordered:
    """The distinct segments that have a length, in canonical order.

    Segment k has the copies `first[k] : first[k + 1]`, usually one. Each copy has its given row, and is
    `flipped` if it was given the other way round.
    """

    segments: Floats
    first: Ints
    copy_rows: Ints
    flipped: Mask

    @classmethod
    def of(cls, segments: Floats) -> "Ordered":
        length = lengths(segments)
        # A speck would lose its length, and so its direction, as soon as it was moved.
        rows = np.flatnonzero(length > ROUNDING * np.median(length) if len(length) else length)
        ordered, order, flipped = canonical(segments if len(rows) == len(segments) else segments[rows])
        differs = np.ones(len(rows) + 1, bool)
        differs[1:-1] = np.any([column[1:] != column[:-1] for column in ordered.reshape(-1, 4).T], axis=0)
        first = np.flatnonzero(differs)
        check_coincidence(np.diff(first))
        return cls(ordered if differs.all() else ordered[first[:-1]], first, rows[order], flipped)

    @cached_property
    def rows(self) -> Ints:
        """The first row that each segment was given in."""
        return self.copy_rows[self.first[:-1]]

    def copies(self, segment: Ints) -> tuple[Ints, Ints]:
        """Every copy of these segments: its position in `segment`, and its number."""
        return ranges(self.first[segment], self.first[segment + 1] - self.first[segment])

    def shares(self, copy: Ints, shares: Floats) -> Floats:
        """(k, 2) shares of ordered segments, as shares of these copies in their own direction."""
        return np.where(self.flipped[copy, None], 1 - shares, shares)
