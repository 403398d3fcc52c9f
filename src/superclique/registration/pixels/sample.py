"""The profiles under the map, as a warp places it, and what they are like."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...arrays import Floats, Ints
from ...pose.warp import Warp
from ...segments.geometry import left_normals, lengths, middles, steps
from .appearance import Filters, Kinds, learn_filters, learn_kinds
from .hedge import Hedge
from .job import ImageJob
from .location import OFFSETS, offset_curves, sure_scatter
from .pieces import MapPieces
from .profiles import ACROSS, Profiles, sample_profiles

# Judgements, unless a source is given.
_SAMPLE, _CONTROLS = 800, 1000  # pieces from which a scene's appearance is learnt, and its noise
_FEWEST_PIECES = 3  # from which anything can be learnt
_CONTROL_RANGE = 7.0, 25.0  # cells from a piece to its control
_IRRATIONAL = np.sqrt([[2, 3, 5], [7, 11, 13]]) % 1  # whose multiples spread evenly
_THIN = 1.3  # cells: the width of a bump that needs no coarser ones
_COARSER = 2, 4, 8  # times the finest cell, tried for lines that are broad
# Coarser cells place thin lines less exactly, so those must stand out this much more. From one sample of
# a town's streets to the next, the ratio moved by a fifth.
_CLEARLY_BETTER = 1.5
_SHORT, _SHARPENINGS = 3.9, 3  # cells; rounds
_ANGLES = 11  # between a hedge and the beam, each with its own filters
_DARKEST = 0.05  # of the fields' power: the noise that fills a shadow


@dataclass(frozen=True, eq=False)
class ProfileSample:
    """The picture, in cells of `cell` pixels, under `pieces` that were `placed` (n, 2, 2) in pixels.

    The cell was chosen from `finest` up. The `short` profiles are of the very middles of the pieces in the
    rows `shortened`.
    """

    pieces: MapPieces
    placed: Floats
    cell: int
    finest: int
    profiles: Profiles
    filters: Filters
    kinds: Kinds
    curves: Floats  # as `offset_curves` gives them
    short: Profiles
    shortened: Ints

    @property
    def broad(self) -> bool:
        """Whether the lines are too wide for the finest cells."""
        return self.filters.widths[0] * self.cell > _THIN * self.finest

    def local_scatter(self, expected: Floats) -> float:
        """The scatter of very short pieces, in cells, or 0 if it cannot be told from that of exact lines.

        A whole piece averages away the bends that are shorter than itself.
        """
        count, scatter = len(self.shortened), 0.0
        for _ in range(_SHARPENINGS):  # such bends have blurred the shape that was learnt, and hide in it
            filters = self.filters.sharpened(scatter)
            weights = filters.weights(self.short.looks)
            curves = offset_curves(self.short, np.ones(count), weights, _plain(filters, count), self.kinds)
            if not (scatter := sure_scatter(curves, expected[self.shortened])):
                break
        return scatter


def best_sample(job: ImageJob, warp: Warp, finest: int) -> ProfileSample | None:
    """The sample in the cells that suit the lines. None if hardly any piece lies on valid pixels."""
    best = _sample_at(job, warp, finest, finest)
    if best is None or job.hedge.lean or not (best.broad or best.kinds.commonest == "step"):
        return best
    for factor in _COARSER:
        sample = _sample_at(job, warp, factor * finest, finest)
        needed = _CLEARLY_BETTER if best.filters.widths[0] <= _THIN else 1
        if sample is None or sample.filters.salience < needed * best.filters.salience:
            break
        best = sample
    return best


def _sample_at(job: ImageJob, warp: Warp, cell: int, finest: int) -> ProfileSample | None:
    """Sample the profiles under the pieces and at controls nearby, and learn what a line looks like."""
    pieces, placed = job.in_view(warp, cell)
    if len(pieces) < _FEWEST_PIECES:
        return None
    # Pieces are drawn by their places and not by their rows, so that one more or less changes no other.
    cells, draws = placed / cell, pieces.places @ (_IRRATIONAL / pieces.cell) % 1
    winding, shortened = np.flatnonzero(pieces.count > 1), _lowest(draws[:, 0], _SAMPLE)
    parts = pieces.parts(winding, cells, warp.mirrored)
    profiles, of_parts, short, controls = _sampled(
        job, cell, cells, parts, _short(cells[shortened]), _controls(cells, draws)
    )
    profiles.replace(winding, of_parts, pieces.count[winding])
    sample, controls = np.flatnonzero(profiles.length), controls[np.flatnonzero(controls.length)]
    if min(len(sample), len(controls.length)) < _FEWEST_PIECES:
        return None
    sample = sample[_lowest(draws[sample, 0], _SAMPLE)]
    filters = learn_filters(profiles[sample], controls)
    strength: Floats = np.ones(len(pieces))
    stack, own = _plain(filters, len(pieces))
    if job.hedge.lean:
        stack, own, strength = _shadowed(filters, job.hedge.scaled(1 / cell), left_normals(placed))
    weights, middle = filters.weights(profiles.looks), stack[..., len(OFFSETS) // 2][own[sample]]
    contrasts = np.einsum("ijk,ik->ij", middle, profiles.decibels[sample])
    kinds = learn_kinds(contrasts, weights[sample], strength[sample])
    curves = offset_curves(profiles, strength, weights, (stack, own), kinds)
    return ProfileSample(pieces, placed, cell, finest, profiles, filters, kinds, curves, short, shortened)


def _plain(filters: Filters, count: int) -> tuple[Floats, Ints]:
    return filters.at(OFFSETS)[None], np.zeros(count, np.intp)


def _shadowed(filters: Filters, hedge: Hedge, normals: Floats) -> tuple[Floats, Ints, Floats]:
    """Filters for a hedge at several angles to the beam, each piece's own, and how well it should show."""
    cosines, x = np.linspace(-1, 1, _ANGLES), ACROSS[:, None] - OFFSETS
    power = hedge.power(cosines, np.tile(x.ravel(), (_ANGLES, 1))).reshape(-1, *x.shape)
    shapes = 10 * np.log10(np.maximum(power, 0) + _DARKEST)
    stack = np.array([filters.at(OFFSETS, shape) for shape in shapes])
    own = np.round((normals @ hedge.way + 1) / 2 * (_ANGLES - 1)).astype(np.intp)
    response = (stack[:, 0] * shapes).sum(axis=1)[:, len(OFFSETS) // 2]
    return stack, own, response[own] / response[own].mean()


def _short(pieces: Floats) -> Floats:
    along = steps(pieces) / lengths(pieces)[:, None]
    return middles(pieces)[:, None] + _SHORT / 2 * along[:, None] * [[-1], [1]]


def _sampled(job: ImageJob, cell: int, *groups: Floats) -> list[Profiles]:
    """The profiles under several groups of pieces, for which the picture is read once."""
    found = sample_profiles(job.source, np.concatenate(groups), cell)
    return [found[start:stop] for start, stop in pairwise(np.cumsum([0, *map(len, groups)]))]


def _lowest(draws: Floats, count: int) -> Ints:
    """The rows of the `count` lowest draws, in their order as rows."""
    return np.sort(np.argpartition(draws, min(count, len(draws)) - 1)[:count])


def _controls(pieces: Floats, draws: Floats) -> Floats:
    """Copies of a sample of the pieces, each moved as far and whichever way its (n, 3) `draws` say."""
    rows, (near, far) = _lowest(draws[:, 0], _CONTROLS), _CONTROL_RANGE
    copy, row = np.divmod(np.arange(_CONTROLS), len(rows))
    _, distance, turn = ((draws[rows[row]] + copy[:, None] * _IRRATIONAL[0]) % 1).T
    step = (near + (far - near) * distance) * np.exp(2j * np.pi * turn)
    return pieces[rows[row]] + step.view(float).reshape(-1, 1, 2)
