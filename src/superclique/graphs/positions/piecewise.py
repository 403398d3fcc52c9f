"""The motion that a match's pairs show, for any points and in both directions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ...arrays import Floats, Ints
from ...errors import InputError, NotRegisteredError
from ...points.checks import as_numbers
from ..options import Knowledge
from ..solution import STRAY, Solution
from .motion import Family, Modes, Normalisation, moments, spread_sample

# Judgements. A motion has a mode for every few pairs, up to a limit, and is fitted to at most that many
# pairs.
_PAIRS_PER_MODE, _MOST_MODES, _MOST_PAIRS = 3, 300, 20_000
# Pairs that miss by many times the noise count for less, as under Student's t with this freedom.
_FREEDOM, _FITS = 20.0, 8
# Tolerances of the inverse: its most steps, and in radii the step for a slope and the miss that is none.
_NEWTON_STEPS, _NUDGE, _ARRIVED = 12, 1e-6, 1e-8
# Points carried at once, so that their distances to the landmarks stay in the cache.
_ROWS = 512


@dataclass(frozen=True)
class _Piece:
    """From the model's frame to the data's. `noise` is in the data's units."""

    frames: tuple[Normalisation, Normalisation]
    modes: Modes
    weights: Floats
    noise: float

    @classmethod
    def fitted(cls, model: Floats, data: Floats, mass: Floats, scatter: Floats, given: Knowledge) -> "_Piece":
        rows = spread_sample(model, _MOST_PAIRS)
        frames, size = (Normalisation.of(model), Normalisation.of(data)), model.shape[1]
        points, places, unit = frames[0].inside(model[rows]), frames[1].inside(data[rows]), frames[1].radius
        count = min(len(rows) // _PAIRS_PER_MODE, _MOST_MODES)
        family = Family.between(points, frames, given.motion, given.bend and given.bend / unit, count)
        weight, variance, handed = mass[rows], 1e-4, None if given.mirror else np.ones(())
        for _ in range(_FITS):
            motion = family.fit(places, weight / variance, handed, family.bends)
            squared = np.square(places - motion.places).mean(axis=1) + scatter[rows] / unit**2
            freedom = weight @ (1 - weight / variance * motion.variance)
            variance = max(weight @ squared / max(freedom, 1), 1e-14)
            weight = mass[rows] * (_FREEDOM + size) / (_FREEDOM + size * squared / variance)
        return cls(frames, family.modes, motion.weights, float(np.sqrt(variance) * unit))

    def to_data(self, points: Floats) -> Floats:
        return self.frames[1].outside(self.modes.carry(self.frames[0].inside(points), self.weights))

    def to_model(self, places: Floats, near: Floats) -> Floats:
        """Newton's method from points `near` the answers. A step that does not help is halved."""
        points, miss, reach = near.copy(), self.to_data(near) - places, np.ones((len(near), 1))
        nudges, rows = _NUDGE * self.frames[0].radius * np.eye(near.shape[1]), np.arange(len(near))
        for _ in range(_NEWTON_STEPS):
            rows = rows[np.abs(miss[rows]).max(axis=1) > _ARRIVED * self.frames[1].radius]
            if not len(rows):
                break
            here, now = points[rows], places[rows] + miss[rows]
            slopes = np.stack([self.to_data(here + nudge) - now for nudge in nudges], axis=-1)
            tried = here - reach[rows] * (np.linalg.pinv(slopes, 1e-6) @ miss[rows, :, None])[..., 0] @ nudges
            missed = self.to_data(tried) - places[rows]
            better = np.square(missed).sum(axis=1) < np.square(miss[rows]).sum(axis=1)
            points[rows[better]], miss[rows[better]] = tried[better], missed[better]
            reach[rows] = np.where(better[:, None], 1, reach[rows] / 2)
        return points


@dataclass(frozen=True)
class PiecewiseMotion:
    """Matched nodes at `data` and `model`, each of which belongs to one of the `pieces` that moved apart."""

    data: Floats
    model: Floats
    piece: Ints
    pieces: dict[int, _Piece]

    @classmethod
    def fitted(cls, data: Floats, model: Floats, solution: Solution, given: Knowledge) -> "PiecewiseMotion":
        """Each model node is seen at the mean of its possible partners."""
        fewest = 2 * data.shape[1]
        mass, mean, scatter = moments(solution.model, data[solution.data], solution.probability, len(model))
        piece = solution.pieces if len(solution.pieces) else np.zeros(len(data), np.int64)
        partners = np.flatnonzero((solution.labels >= 0) & (piece != STRAY))
        partners = partners[np.argsort(solution.labels[partners])]
        partners = partners[mass[solution.labels[partners]] > 0]
        piece = piece[partners]
        names, counts = np.unique(piece, return_counts=True)
        if not len(names) or counts.max() < (1 if given.motion == "none" else data.shape[1]):
            raise NotRegisteredError("The match has too few pairs to tell a motion.")
        used = np.isin(piece, names[counts >= min(fewest, counts.max())])
        nodes, piece = solution.labels[partners[used]], piece[used]
        parts = {name: nodes[piece == name] for name in np.unique(piece).tolist()}
        pieces = {
            name: _Piece.fitted(model[part], mean[part], mass[part] / mass.max(), scatter[part], given)
            for name, part in parts.items()
        }
        return cls(data[partners[used]], model[nodes], piece, pieces)

    @property
    def noise(self) -> float:
        return float(
            np.sqrt(sum(each.noise**2 * np.mean(self.piece == name) for name, each in self.pieces.items()))
        )

    def to_data(self, xy: ArrayLike) -> Floats:
        return self._carried(xy, to_model=False)

    def to_model(self, xy: ArrayLike) -> Floats:
        return self._carried(xy, to_model=True)

    @cached_property
    def _trees(self) -> tuple[KDTree, KDTree]:
        return KDTree(self.model), KDTree(self.data)

    def _carried(self, xy: ArrayLike, to_model: bool) -> Floats:
        """Each point goes with the piece of the nearest matched node. NaN stays NaN."""
        given, size = as_numbers(xy, "xy"), self.data.shape[1]
        if given.size and given.shape[-1:] != (size,):
            raise InputError(f"xy must have {size} coordinates for each point, not the shape {given.shape}.")
        points = given.reshape(-1, size)
        carried, finite = np.full(points.shape, np.nan), np.flatnonzero(np.isfinite(points).all(axis=1))
        nearest = self._trees[to_model].query(points[finite])[1]
        for name, piece in self.pieces.items():
            own = np.flatnonzero(self.piece[nearest] == name)
            for start in range(0, len(own), _ROWS):
                rows, near = finite[own[start : start + _ROWS]], nearest[own[start : start + _ROWS]]
                carried[rows] = (
                    piece.to_model(points[rows], self.model[near])
                    if to_model
                    else piece.to_data(points[rows])
                )
        return carried.reshape(given.shape)
