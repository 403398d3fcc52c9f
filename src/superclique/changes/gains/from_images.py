"""New lines in a series of images.

The dates are pooled and searched, and what is found is then dated. A line that was planted late is faint in
the pool of all dates, so ever shorter pools of the last dates are searched as well.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Floats, Ints
from ...compute import in_threads
from ...radar.sections import KINDS
from ...relations.continuing import linked
from ...relations.ends import ended_on
from ...segments.curves import Curves
from ...segments.geometry import lengths, thinned
from ...segments.grid import grid_of
from ..footprint import among, outermost
from ..kind import Kind
from ..survey import Survey
from .history import history
from .mapped import TIP, Mapped, in_cells
from .parts import cut_out, unrepeated
from .pooling import PooledDate, PooledImage
from .search import LESSONS, TAUGHT, Likely, search, windows_over
from .table import COUNTED, LISTED

# Judgements.
_PLACES = 256  # of the map, around which the size of a pixel is measured
_RARER = 4.0  # before any is seen, one in so many lines is taken to have come late
_SHORTER = 4  # each pool holds this many times fewer dates than the one before
_PLAINNESS = np.array([1.5, 1, 1 / 3])  # by which a peak, a trough and a step compete to name a line
# Cells: the shortest line, the longest gap within one, its steps, and how far an end moves to meet another.
_SHORTEST, _GAP, _SPACING, _SNAP = 4.0, 5.0, 4.0, 3.0


@dataclass(frozen=True, eq=False)
class NewLines:
    """Curves in the map's work coordinates. `when` (n, dates) is the posterior of the first to show each.

    `outline` (n, 3) is by how many decibels each peaks, sinks and steps, and `covered` (n, dates) is the
    share of it that each image covers.
    """

    curves: Curves
    probability: Floats
    when: Floats
    outline: Floats
    covered: Floats

    @property
    def columns(self) -> dict[str, np.ndarray]:
        kind = (self.outline * _PLAINNESS).argmax(axis=1)
        since = np.arange(self.when.shape[1]) >= self.when.argmax(axis=1)[:, None]
        return {
            "probability": self.probability,
            "kind": np.array(KINDS, object)[kind],
            "contrast": self.outline[np.arange(len(kind)), kind] * np.take([1, -1, 1], kind),
            "images": (since & (self.covered > 0)).sum(axis=1),
        }

    def of(self, members: Ints | csr_array, curves: Curves) -> "NewLines":
        """Other curves, with the values of some rows, or their means by a (curves, rows) matrix."""
        values = self.probability, self.when, self.outline, self.covered
        return NewLines(curves, *(members @ each if members.ndim == 2 else each[members] for each in values))


def new_lines(survey: Survey, segments: Floats) -> NewLines:
    """Every line that may stand on the last date and is not among the surveyed (n, 2, 2) segments."""
    kind, rim = survey.kind, outermost(segments)
    places = thinned(segments[:, 0], _PLACES)
    layers = [
        PooledDate.of(*each, kind.unit, places)
        for each in zip(kind.dates, kind.rules, _passes(kind), strict=True)
    ]
    grid, mapped = layers[-1], Mapped.of(survey, segments, layers[-1])
    found = _dated(survey, _searched(survey, layers, mapped, rim), grid)
    if len(layers) > 1:
        parts = unrepeated(found.curves, found.probability, mapped.width * grid.cell, _SHORTEST * grid.cell)
        found = found.of(parts.line, cut_out(found.curves, parts))
    return _joined(found, segments[lengths(segments) > 0], grid.cell, mapped.width)


def _searched(survey: Survey, layers: list[PooledDate], mapped: Mapped, rim: Floats) -> list[Likely]:
    """What the pool of each of the `_spans` shows within the map's outermost points."""
    grid, kind = layers[-1], survey.kind
    windows, rim = windows_over(PooledImage(layers).extent(rim)), grid.to_cells(rim)
    corners = np.array(windows, float).reshape(-1, 2, 2)[:, ::-1]
    windows = [windows[k] for k in np.flatnonzero(among(corners.mean(axis=2), rim, np.diff(corners).max()))]
    borders, executor = bool(kind.priors.mere_borders), kind.dates[-1].executor

    def in_last(count: int) -> Likely:
        rows = np.flatnonzero((survey.gone < 0.5) & survey.seen[:, -count:].any(axis=1))
        rows = thinned(rows, LESSONS * max(len(windows) // TAUGHT, 1))
        standing = in_cells(survey, rows, grid, as_found=mapped.tolerance > mapped.width)
        pool = PooledImage(layers[-count:])
        return search(pool, windows, mapped, standing, rim=rim, borders=borders, executor=executor)

    # The pools of a lone tile share the cores, but no thread may wait for an executor that needs it.
    return list((in_threads if len(windows) == 1 and executor is None else map)(in_last, _spans(len(layers))))


def _dated(survey: Survey, pools: list[Likely], grid: PooledDate) -> NewLines:
    """The lines of all pools, in pieces. Those of a shorter pool count only if they came late."""
    found, dates = Likely.concatenated(pools), len(survey.kind.dates)
    curves, probability = replace(found.curves, xy=grid.to_map(found.curves.xy)), found.probability
    pooled = np.repeat(_spans(dates), [len(each.curves) for each in pools])
    since, covered = history(survey, curves)
    late = since[:, 1:].sum(axis=1)
    for count in _spans(dates)[1:]:
        rows = pooled == count
        probability[rows] = _as_late(probability[rows], late[rows])
    probability *= since.sum(axis=1)
    when = since / np.maximum(since.sum(axis=1, keepdims=True), 1e-300)
    # A line is diluted by the dates of its pool that lack it.
    decibels = 10 / np.log(10) / grid.rule.exponent * np.maximum(pooled / (dates - when.argmax(axis=1)), 1)
    kept = np.flatnonzero(probability >= COUNTED)
    lines = NewLines(curves, probability, when, found.outline * decibels[:, None], covered.astype(np.float32))
    return lines.of(kept, curves[kept])


def _as_late(probability: Floats, late: Floats) -> Floats:
    """The probabilities of the lines of a short pool, where only those count that came `late`.

    Its judge has not told them from the older ones, so the odds fall by the share that they make up.
    """
    share = (probability @ late + 1) / (probability.sum() + _RARER)
    return (late > 0.5) * share * probability / (share * probability + 1 - probability)


def _joined(found: NewLines, segments: Floats, cell: float, width: float) -> NewLines:
    """The listed lines made whole across seams and gaps, and ended on the map or on one another."""
    listed = found.probability >= LISTED
    rows, rest = np.flatnonzero(listed), np.flatnonzero(~listed)
    pieces, tip = found.curves[rows], TIP * cell
    whole, line = linked(pieces, gap=_GAP * cell, tolerance=width * cell, tip=tip, spacing=_SPACING * cell)
    network = grid_of(np.concatenate([segments, whole.segments]))
    whole = ended_on(whole, network, reach=_SNAP * cell, tip=tip)
    share = np.r_[pieces.lengths / np.bincount(line, pieces.lengths)[line], np.ones(len(rest))]
    line = np.r_[line, len(whole) + np.arange(len(rest))]
    members = csr_array((share, (line, np.r_[rows, rest])), (len(whole) + len(rest), len(listed)))
    return found.of(members, whole + found.curves[rest].evenly(_SPACING * cell))


def _spans(dates: int) -> list[int]:
    """How many of the last dates are searched together: all, and then ever fewer."""
    spans = [dates]
    while spans[-1] > (_SHORTER if len(spans) > 1 else 1):
        spans.append(max(-(-spans[-1] // _SHORTER), min(dates - 1, 2)))  # one date alone misleads too often
    return spans


def _passes(kind: Kind) -> list[bool]:
    """Which dates look from the other side, as the lean of the map's lines shows."""
    lean = np.array([each.lean if each else np.zeros(2) for each in kind.templates])
    side = lean @ np.linalg.eigh(lean.T @ lean)[1][:, -1]
    return ((side > 0) & (side.min() < 0)).tolist()
