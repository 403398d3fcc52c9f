"""What happens to the hedges, and when."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely.ops import substring

from ....arrays import Ints, Mask
from ..damage import CountryDamage

# These define a gap.
GAP = 40.0, 120.0  # metres: the shortest and the longest
STUMP = 20.0  # metres of hedge that stay on either side of a gap, at least


@dataclass(frozen=True)
class Lifespans:
    """The hedges in stretches, each of which stands on the dates `first <= date < last`."""

    lines: np.ndarray
    hedge: Ints  # the row of the land's hedge that it is part of
    first: Ints
    last: Ints
    mapped: Mask
    is_gap: Mask
    border_stays: Mask  # whether its two fields are still two when it is gone

    def standing(self, date: int) -> Mask:
        return (self.first <= date) & (date < self.last)


def draw_history(hedges: np.ndarray, damage: CountryDamage, rng: np.random.Generator) -> Lifespans:
    """Remove some hedges, cut gaps in others, and leave some off the map."""
    count, length = len(hedges), shapely.length(hedges)
    for_planting, for_removal, for_gap, for_border, for_when, for_date, for_place = rng.random((7, count))
    gap = rng.uniform(*GAP, count)
    planted = for_planting < damage.planted
    removed = ~planted & (for_removal < damage.removed)
    gapped = ~planted & ~removed & (for_gap < damage.gapped) & (length > gap + 2 * STUMP)
    later = np.minimum(1 + (for_date * (damage.dates - 1)).astype(int), damage.dates - 1)
    when = np.where(for_when < damage.during, later, 0)

    start = STUMP + for_place * (length - gap - 2 * STUMP)
    cuts = np.column_stack([np.zeros(count), start, start + gap, length])
    whole, cut = np.flatnonzero(~gapped), np.flatnonzero(gapped)
    thirds = [substring(hedges[row], *cuts[row, part : part + 2]) for row in cut for part in range(3)]
    hedge = np.concatenate([whole, cut.repeat(3)])
    is_gap = np.concatenate([np.zeros(len(whole), bool), np.arange(len(thirds)) % 3 == 1])
    return Lifespans(
        lines=np.concatenate([hedges[whole], np.array(thirds, object)]),
        hedge=hedge,
        first=np.where(planted, when, 0)[hedge],
        last=np.where(removed[hedge] | is_gap, when[hedge], damage.dates),
        mapped=~planted[hedge],
        is_gap=is_gap,
        border_stays=(~removed | (for_border < damage.borders_stay))[hedge],
    )
