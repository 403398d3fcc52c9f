"""One look at the image: the profiles under the map, as a warp places it, and what they are like."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf

from ...arrays import Floats, Ints
from ...pose.warp import Warp
from ...segments.geometry import lengths, middles, points_along, steps, thinned
from .appearance import Filters, Kinds, learn_filters, learn_kinds
from .hedge import Hedge
from .job import Job
from .location import OFFSETS, Curves, offset_curves, sure_scatter
from .pieces import Pieces
from .profiles import ACROSS, Profiles, sample_profiles

_SAMPLE, _CONTROLS = 800, 500  # pieces from which a scene's appearance is learnt, and its noise
_FEWEST_PIECES = 3
_CONTROL_RANGE = 7.0, 25.0  # cells from a piece to its control
_GOLDEN = (np.sqrt(5) - 1) / 2
_THIN = 1.3  # cells: the width of a bump that needs no coarser ones
_COARSER = 2, 4, 8
_CLEARLY_BETTER = 1.25  # coarser cells place lines less exactly, so they must stand out this much more
_SHORT = 3.9  # cells
_ANGLES = 11
_DARKEST = 0.05  # of the fields' power: the noise that fills a shadow
_BLUR = 0.6  # cells: about the standard deviation of a sensor's response to a thin line


@dataclass(frozen=True, eq=False)
class Look:
    """The picture, in cells of `cell` pixels, under `pieces` that were `placed` (n, 2, 2) in pixels."""

    pieces: Pieces
    placed: Floats
    cell: int
    profiles: Profiles
    filters: Filters
    kinds: Kinds
    curves: Curves

    @property
    def normals(self) -> Floats:
        """The unit vectors, in the picture, along which the profiles run."""
        return left_normals(self.placed)


def left_normals(ends: Floats) -> Floats:
    return steps(ends)[:, ::-1] * (-1, 1) / lengths(ends)[:, None]


def best_look(job: Job, warp: Warp, finest: int) -> Look | None:
    """The look in the cells that suit the lines. None if hardly any piece lies on valid pixels."""
    best = look_at(job, warp, finest)
    if best is None or job.hedge or (best.kinds.commonest != "step" and best.filters.widths[0] <= _THIN):
        return best
    for factor in _COARSER:
        look = look_at(job, warp, factor * finest)
        if look is None or look.filters.salience < _CLEARLY_BETTER * best.filters.salience:
            break
        best = look
    return best


def look_at(job: Job, warp: Warp, cell: int) -> Look | None:
    """Sample the profiles under the pieces and at controls nearby, and learn what a line looks like."""
    (pieces, placed), unit = job.in_view(warp, cell), cell * warp.scale
    if len(pieces) < _FEWEST_PIECES:
        return None
    sampled = sample_profiles(job.source, np.concatenate([placed / cell, _controls(placed / cell)]), cell)
    profiles, controls = (
        sampled[: len(pieces)],
        sampled[len(pieces) + np.flatnonzero(sampled.length[len(pieces) :])],
    )
    sample = thinned(np.flatnonzero(profiles.length), _SAMPLE)
    if min(len(sample), len(controls.length)) < _FEWEST_PIECES:
        return None
    filters, strength = learn_filters(profiles[sample], controls), _strength(pieces.width / unit)
    stack, own = _plain(filters, len(pieces))
    if job.hedge:
        stack, own, fit = _shadowed(filters, job.hedge.scaled(1 / cell), left_normals(placed))
        strength *= fit
    weights, middle = filters.weights(profiles.length), stack[own[sample], :, :, len(OFFSETS) // 2]
    contrasts = np.einsum("ijk,ik->ij", middle, profiles.decibels[sample])
    kinds = learn_kinds(contrasts, weights[sample], strength[sample])
    if job.hedge:  # the edges of its crown and its shadow are no lines of their own
        kinds = replace(kinds, share=kinds.share * [1, 1e-3, 1e-3])
    curves = offset_curves(profiles, strength, weights, (stack, own), kinds)
    return Look(pieces, placed, cell, profiles, filters, kinds, curves)


def local_scatter(job: Job, look: Look, warp: Warp) -> float:
    """The scatter of very short pieces, in cells, or 0 if it cannot be told from that of exact lines.

    A whole piece averages away the bends that are shorter than itself.
    """
    placed = (
        warp.inverse(points_along(thinned(look.pieces.ends, _SAMPLE), np.array([[0.49, 0.51]]))) / look.cell
    )
    along = steps(placed) / lengths(placed)[:, None]
    short = sample_profiles(
        job.source, middles(placed)[:, None] + _SHORT / 2 * along[:, None] * [[-1], [1]], look.cell
    )
    filters = _plain(look.filters, len(placed))
    curves = offset_curves(
        short, np.ones(len(placed)), look.filters.weights(short.length), filters, look.kinds
    )
    return sure_scatter(curves)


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


def _controls(pieces: Floats) -> Floats:
    """Copies of an even sample of the pieces, each moved its own way along a sunflower spiral."""
    index, (near, far) = np.arange(_CONTROLS), _CONTROL_RANGE
    step = (near + (far - near) * (index * np.sqrt(2) % 1)) * np.exp(2j * np.pi * _GOLDEN * index)
    return pieces[index * len(pieces) // _CONTROLS] + np.column_stack([step.real, step.imag])[:, None]


def _strength(width: Floats) -> Floats:
    """How strongly each piece should show, beside the others: a line thinner than the blur is fainter."""
    strength, known = np.ones(len(width)), width > 0
    if known.any():
        covered = erf(width[known] / (np.sqrt(8) * _BLUR))
        strength[known] = covered / covered.mean()
    return strength
