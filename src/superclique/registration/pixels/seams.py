"""The seam of a mosaic: a straight line along which the image jumps, and which no smooth warp can follow."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...pose.displacements import Seam
from ...pose.fit import fit_warp
from ...pose.offsets import Offsets
from ...pose.warp import Warp
from ...segments.geometry import thinned
from .fit import PixelFit
from .job import ImageJob
from .support import Supported, votes_at

# Judgements, unless a source is given.
_PLACES = 1500  # at which the bends are taken
_FEWEST = 12  # places on each side
_MUCH_OF_THE_BENDS = 0.35  # the share of their variance that a jump must explain; two seams share it
_LEAST_JUMP = 2.0  # cells
_LEAST_STRAIN = 0.02  # a jump of four cells leaves more in a scene of 600
_STRAIGHTER = 0.85  # of the strain
_BAND = 48.0  # cells to either side, over which a smooth warp has spread the jump
_ROUGHLY, _FINELY = np.radians(np.arange(0, 180, 2.0)), np.radians(np.arange(-15, 15.01, 0.2))


def with_seam(job: ImageJob, best: Supported, cell: int) -> Warp | None:
    """The warp with one seam more, if its bends look like a jump."""
    fit, warp = best.fit, best.fit.warp
    if fit.strain < _LEAST_STRAIN:
        return None
    pieces = fit.sample.pieces
    places = warp.displaced(thinned(pieces.places[best.region.contains(pieces.places)], _PLACES))
    if len(places) < 4 * _FEWEST:
        return None
    shown, unit = warp.smooth.inverse(places), cell * warp.scale
    seam, explained = _step(places, Warp(warp.matrix)(shown) - places)
    if explained < _MUCH_OF_THE_BENDS or np.hypot(*seam.vector) < _LEAST_JUMP * unit:
        return None

    far = np.abs(places @ seam.normal - seam.distance) > _BAND * unit / 2
    if min(np.bincount(seam.amount(places[far]).astype(int), minlength=2)) < _FEWEST:
        return None
    seam = replace(seam, vector=_jump(places[far], (Warp(warp.matrix)(shown) - places)[far], seam))
    targets = places + seam.amount(places)[:, None] * seam.vector
    offsets = Offsets.of_points(shown[far], targets[far], np.full(far.sum(), (2 / unit) ** 2))
    smooth = fit_warp(offsets, warp.smooth, replace(fit.stiffness, length=2 * _BAND * cell))

    ends = warp.displaced(pieces.ends)
    ends = ends[np.abs(ends.mean(axis=1) @ seam.normal - seam.distance) < 2 * _BAND * unit]
    if not len(ends):
        return None
    beyond, before = (votes_at(job, smooth.inverse(each), cell) for each in (ends + seam.vector, ends))
    seam = _located(seam, ends.mean(axis=1), beyond - before)
    return replace(smooth, displacements=(*warp.displacements, seam))


def is_seam(cut: PixelFit, whole: PixelFit, cell: int) -> bool:
    """Whether a refined warp's last seam still jumps, and has straightened the ground. A slope does not."""
    places, jump = cut.offsets.position, np.hypot(*cut.warp.displacements[-1].vector)
    straighter = cut.warp.strain(places) < _STRAIGHTER * whole.warp.strain(places)
    return bool(straighter and jump >= _LEAST_JUMP * cell * cut.warp.scale)


def _step(places: Floats, moves: Floats) -> tuple[Seam, float]:
    """The jump that explains most of the moves beyond an affine map, and the share that it explains."""
    basis = np.linalg.qr(np.column_stack([places - places.mean(axis=0), np.ones(len(places))]))[0]
    left = moves - basis @ (basis.T @ moves)
    normals, order, distance = _sweep(places, _ROUGHLY)
    # The sums over the places beyond each cut, of the moves and of what an affine map takes of the step.
    pull, taken = (each[order].cumsum(axis=1) for each in (left, basis))
    size = np.maximum(np.arange(1, len(places) + 1) - np.square(taken).sum(axis=2), _FEWEST / 4)
    gain = np.square(pull).sum(axis=2) / size
    angle, cut = np.unravel_index(gain.argmax(), gain.shape)
    seam = Seam(normals[angle], float(distance[angle, cut]), pull[angle, cut] / size[angle, cut])
    return seam, float(gain[angle, cut] / max(np.square(left).sum(), 1e-12))


def _jump(places: Floats, moves: Floats, seam: Seam) -> Floats:
    terms = np.column_stack([seam.amount(places), places - places.mean(axis=0), np.ones(len(places))])
    return np.linalg.lstsq(terms, moves)[0][0]


def _located(seam: Seam, places: Floats, gain: Floats) -> Seam:
    """The seam, moved to where the places beyond it `gain` most by the jump."""
    normals, order, distance = _sweep(places, np.arctan2(*seam.normal[::-1]) + _FINELY)
    total = gain[order].cumsum(axis=1)
    angle, cut = np.unravel_index(total.argmax(), total.shape)
    return Seam(normals[angle], float(distance[angle, cut]), seam.vector)


def _sweep(places: Floats, angles: Floats) -> tuple[Floats, Ints, Floats]:
    """For each angle: its normal, the places from the furthest along it, and their distances just short."""
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    along = normals @ places.T
    order = np.argsort(-along, axis=1, kind="stable")
    return normals, order, np.take_along_axis(along, order, axis=1) - 1e-6
