"""Parts of lines, as intervals in shares of each line's length."""

from dataclasses import dataclass

import numpy as np
import pandas

from ..arrays import Floats, Ints, Mask
from ..segments.linework import Linework


@dataclass(frozen=True, eq=False)
class Intervals:
    """Row k is the part of line `line[k]` from the share `start[k]` of its length to `end[k]`."""

    line: Ints
    start: Floats
    end: Floats

    @classmethod
    def none(cls) -> "Intervals":
        return cls(np.zeros(0, int), np.zeros(0), np.zeros(0))

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Intervals":
        return Intervals(self.line[rows], self.start[rows], self.end[rows])

    def __add__(self, other: "Intervals") -> "Intervals":
        return Intervals(
            np.r_[self.line, other.line], np.r_[self.start, other.start], np.r_[self.end, other.end]
        )

    @property
    def size(self) -> Floats:
        return self.end - self.start

    @property
    def shares(self) -> Floats:
        return np.column_stack([self.start, self.end])

    def merged(self, gap: float = 1e-6) -> "Intervals":
        """The union on each line, sorted, with gaps of up to `gap` closed."""
        if not len(self):
            return self
        # Lines are laid out along one axis, two apart.
        part = self[np.argsort(2 * self.line + self.start)]
        reached = np.maximum.accumulate(2 * part.line + part.end)
        first = np.flatnonzero(np.r_[True, (2 * part.line + part.start)[1:] > reached[:-1] + gap])
        return Intervals(part.line[first], part.start[first], np.maximum.reduceat(part.end, first))

    def gaps(self, lines: int) -> "Intervals":
        """What these intervals leave of each of `lines` lines."""
        every = np.arange(lines)
        ends = Intervals(every.repeat(2), *np.tile([0.0, 1.0], (2, lines)))
        part = (self + ends).merged()
        inner = np.flatnonzero(part.line[1:] == part.line[:-1])
        return Intervals(part.line[inner], part.end[inner], part.start[inner + 1])

    def holding(self, others: "Intervals") -> Ints:
        """Which of these intervals, which must be merged, holds the middle of each of the others."""
        middle = 2 * others.line + (others.start + others.end) / 2
        return np.searchsorted(2 * self.line + self.start, middle, "right") - 1

    def total(self, lines: int) -> Floats:
        """The share of each of `lines` lines that the intervals add up to."""
        return np.minimum(np.bincount(self.line, self.size, lines), 1.0)

    def text(self, lines: int) -> np.ndarray:
        """For each line, its merged intervals as text such as "0-0.45;0.6-1", which any format can hold."""
        part, texts = self.merged(0.005), np.full(lines, "", object)
        if len(part):
            code, distinct = pandas.factorize((np.round(100 * part.shares) @ [101, 1]).astype(int))
            words = [f"{each // 101 / 100:g}-{each % 101 / 100:g}" for each in distinct.tolist()]
            words, is_first = np.array(words, object)[code], np.diff(part.line, prepend=-1) != 0
            words[~is_first] = ";" + words[~is_first]
            texts[part.line[is_first]] = np.add.reduceat(words, np.flatnonzero(is_first))
        return texts


def on_features(lines: Linework, segment: Ints, shares: Floats) -> tuple[Intervals, Ints, Mask]:
    """Parts (k, 2) of segments as parts of every feature that owns them.

    Also returns the part that each row came from, and whether the feature runs against it.
    """
    owned = lines.owned(segment, shares)
    one, other = owned.on_feature.T
    return Intervals(owned.feature, np.minimum(one, other), np.maximum(one, other)), owned.row, other < one
