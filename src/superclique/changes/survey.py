"""The survey of a map in a series of images: what is known of every stretch on every date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas
from scipy.sparse import csr_array

from ..arrays import Floats, Ints, Mask, totals
from ..segments.linework import Linework
from .dates import Date, times_of
from .dating import Pooled, membership, pooled
from .fates import Fates, follow
from .kind import Kind, learn_kind
from .learning import fitted
from .profiles import STRETCH
from .scale import unit_of
from .sightings import Sightings
from .stretches import Cuts, Stretches, cut
from .veils import veiled

_MUCH_HIDDEN = 0.005  # of the map and its dates: more would have misled the priors
_FOR_TEMPLATES, _FOR_PRIORS = 4096, 16384  # the most stretches to learn from


@dataclass(frozen=True, eq=False)
class Survey:
    """The map's `stretches`, which the `cuts` lay on its segments, with their `sightings` and `fates`.

    Where the ground was hidden on a date, the sightings have no weight.
    """

    kind: Kind
    stretches: Stretches
    cuts: Cuts
    sightings: Sightings
    fates: Fates

    @property
    def times(self) -> pandas.Index:
        return times_of(self.kind.dates)

    @property
    def gone(self) -> Floats:
        """The probability that each stretch is gone on the last date."""
        return self.fates.gone

    @cached_property
    def seen(self) -> Mask:
        """Whether each stretch could be judged on each date."""
        return self.sightings.weight > 0

    @property
    def strokes(self) -> Stretches:
        """Indexed by ascending rows, it gives those stretches."""
        return self.stretches

    def by_segment(self, values: Floats) -> Floats:
        """The mean along each of the map's segments of a value for each stretch."""
        return totals(self.cuts.segment, values[self.cuts.stretch] * np.abs(np.diff(self.cuts.shares))[:, 0])

    @cached_property
    def offset(self) -> Floats:
        """How far along its normal each stretch lies from where it is drawn, in work units."""
        return self.fates.offset * self.kind.unit

    @property
    def placed(self) -> Floats:
        """The (n, 2, 2) stretches where they really lie."""
        return self.stretches.ends + (self.offset[:, None] * self.stretches.normal)[:, None]

    def at_face_value(self) -> "Survey":
        """The same without the doubt about short absences. That keeps false claims rare, but shrinks sums."""
        seen = np.flatnonzero(self.sightings.seen)
        if len(self.times) == 1 or not len(seen):
            return self
        sample, priors = _for_priors(self.stretches, seen, len(self.times)), self.kind.priors
        priors = fitted(self.stretches[sample], self.sightings[sample], replace(priors, seasonal=False))
        fates = follow(self.stretches, self.sightings, priors)
        return replace(self, kind=replace(self.kind, priors=priors), fates=fates)

    def pooled(self, members: csr_array) -> Pooled:
        """What groups of stretches show on each date."""
        return pooled(members, self.stretches, self.sightings, self.fates.place, self.kind.priors)

    def by_arc(self, share: Floats) -> Pooled:
        """What each arc shows in these shares of its stretches."""
        arc = self.stretches.arc
        return self.pooled(membership(arc, np.arange(len(arc)), share, (arc[-1] + 1, len(arc))))


def survey(dates: Sequence[Date], lines: Linework) -> Survey:
    """Judge a map's lines in registered images, the earliest first."""
    unit = unit_of(dates, lines.segments)
    stretches, cuts = cut(lines.segments, STRETCH * unit, lines.width)
    covered = _covered(dates, stretches)
    learning = stretches[covered]
    kind = learn_kind(dates, learning[learning.sample(_FOR_TEMPLATES)], unit)
    sample = _for_priors(stretches, covered, len(dates))

    def judged(sightings: Sightings) -> Survey:
        priors = fitted(stretches[sample], sightings[sample], kind.priors)
        return Survey(
            replace(kind, priors=priors), stretches, cuts, sightings, follow(stretches, sightings, priors)
        )

    found = judged(kind.sight(stretches))
    hidden = veiled(stretches, found.sightings, found.by_arc(np.ones(len(stretches))), found.times)
    found.sightings.weight[hidden] = 0
    if hidden.mean() > _MUCH_HIDDEN:
        return judged(found.sightings)
    rows = np.flatnonzero(np.isin(stretches.stroke, stretches.stroke[hidden.any(axis=1)]))
    again = follow(stretches[rows], found.sightings[rows], found.kind.priors)
    for fates, revised in zip(found.fates, again, strict=True):
        fates[rows] = revised
    return found


def _for_priors(stretches: Stretches, rows: Ints, dates: int) -> Ints:
    """Those of some rows from which the priors are learnt."""
    return rows[stretches[rows].sample(max(_FOR_PRIORS // dates, _FOR_TEMPLATES * 2))]


def _covered(dates: Sequence[Date], stretches: Stretches) -> Ints:
    """The rows of the stretches that any image holds; if there are none, all."""
    covered = np.zeros(len(stretches), bool)
    for date in dates:
        rest = np.flatnonzero(~covered)
        covered[rest] = date.locate(stretches.middles[rest])[1]
    return np.flatnonzero(covered | ~covered.any())
