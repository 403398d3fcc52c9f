"""One look at the image: the profiles under the map, as a warp places it, and what they are like."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf

from ...arrays import Floats
from ...pose.warp import Warp
from ...segments.geometry import thinned
from .appearance import Filters, Kinds, learn_filters, learn_kinds
from .job import Job
from .location import Curves, offset_curves
from .pieces import Pieces
from .profiles import Profiles, sample_profiles

_SAMPLE, _CONTROLS = 800, 500  # pieces from which a scene's appearance is learnt, and its noise
_FEWEST_PIECES = 3
_CONTROL_RANGE = 7.0, 25.0  # cells from a piece to its control
_GOLDEN = (np.sqrt(5) - 1) / 2
_THIN = 1.3  # cells: the width of a bump that needs no coarser ones
_COARSER = 2, 4, 8
_CLEARLY_BETTER = 1.25  # coarser cells place lines less exactly, so they must stand out this much more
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


def best_look(job: Job, warp: Warp, finest: int) -> Look | None:
    """The look in the cells that suit the lines. None if hardly any piece lies on valid pixels."""
    best = look_at(job, warp, finest)
    if best is None or (best.kinds.commonest != "step" and best.filters.widths[0] <= _THIN):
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
    some, strength = profiles[sample], _strength(pieces.width / unit)
    filters = learn_filters(some, controls)
    kinds = learn_kinds(filters.contrasts(some), filters.weights(some.length), strength[sample])
    return Look(
        pieces, placed, cell, profiles, filters, kinds, offset_curves(profiles, strength, filters, kinds)
    )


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
