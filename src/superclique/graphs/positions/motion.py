"""One motion for a whole set of points, in the plane or in space, as a Bayesian linear model.

    place = similarity(x) + [1, x, modes(x)] @ weights + noise

The modes are the softest ways in which a spline through the points can bend. The weights are Gaussian, and
the kind of motion says which of them may differ from zero. Places are in units of their set's radius.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ...arrays import Floats, Ints, totals
from ..options import MotionKind

# Priors, chosen on Chui and Rangarajan's character, the CMU House and the Stanford bunny.
# Standard deviations of the shift and of each entry of the linear part, by kind of motion.
_SHIFT = {"none": 0.0}
_SHEAR = {"affine": 0.5, "smooth": 0.2}
# The priors of bending that the pairs choose among: its size, and how fast the modes' variances fall.
_BENDS = [(0.0, 1.0), *((size, fall) for size in (0.003, 0.015, 0.06, 0.2) for fall in (0.6, 1.0, 1.6))]
USUAL_BEND = (0.15, 1.2)
_LANDMARKS_PER_MODE = 3


class Normalisation(NamedTuple):
    """The centre of a set of points, and their root mean square distance from it."""

    centre: Floats
    radius: float

    @classmethod
    def of(cls, points: Floats) -> "Normalisation":
        return cls(points.mean(axis=0), float(np.sqrt(points.var(axis=0).sum())) or 1.0)

    def inside(self, points: Floats) -> Floats:
        return (points - self.centre) / self.radius

    def outside(self, places: Floats) -> Floats:
        return places * self.radius + self.centre


@dataclass(frozen=True)
class Modes:
    """Eigenfunctions of the spline kernel r ** 3 on some `landmarks`, less their affine part."""

    landmarks: Floats
    mixing: Floats
    affine: Floats
    softness: Floats

    @classmethod
    def of(cls, points: Floats, count: int) -> "Modes":
        landmarks = spread_sample(points, _LANDMARKS_PER_MODE * count)
        kernel, plain = _cubed(points[landmarks], points[landmarks]), _plain(points[landmarks])
        fit = np.linalg.pinv(plain, 1e-8)
        rest = np.eye(len(plain)) - plain @ fit
        values, vectors = np.linalg.eigh(rest @ kernel @ rest)
        used = np.flatnonzero(values > 1e-9 * len(values))[::-1][:count]
        mixing = vectors[:, used] * np.sqrt(len(plain)) / values[used]
        return cls(points[landmarks], mixing, fit @ kernel @ mixing, values[used] / values.max(initial=1e-9))

    def __call__(self, points: Floats) -> Floats:
        """(points, 1 + dimensions + modes): the columns of the linear model."""
        plain = _plain(points)
        return np.hstack([plain, _cubed(points, self.landmarks) @ self.mixing - plain @ self.affine])

    def carry(self, points: Floats, weights: Floats) -> Floats:
        """`self(points) @ weights`, without the columns."""
        linear, bends = np.split(weights, [len(self.affine)])
        return _plain(points) @ (linear - self.affine @ bends) + _cubed(points, self.landmarks) @ (
            self.mixing @ bends
        )

    def spreads(self, kind: MotionKind, bends: list[tuple[float, float]]) -> Floats:
        """(bends, columns): the prior standard deviation of each column's weights."""
        (size, fall), plain = np.transpose(bends)[..., None], len(self.affine)
        modes, spreads = self.softness**fall, np.empty((len(bends), plain + len(self.softness)))
        spreads[:, 0], spreads[:, 1:plain] = _SHIFT.get(kind, 1.0), _SHEAR.get(kind, 0.0)
        spreads[:, plain:] = size * np.sqrt(modes / modes.sum(axis=1, keepdims=True))
        return spreads


@dataclass(frozen=True)
class Family:
    """The motions that are allowed, from points whose `columns` these are.

    `lying` is the (1 + dimensions, dimensions) matrix that leaves every point where it lies. `bends` are the
    priors to choose among.
    """

    modes: Modes
    columns: Floats
    kind: MotionKind
    lying: Floats
    bends: list[tuple[float, float]]

    @classmethod
    def between(
        cls,
        points: Floats,
        frames: tuple[Normalisation, Normalisation],
        kind: MotionKind,
        bend: float | None,
        count: int,
    ) -> "Family":
        """For `points` inside the first frame, with `count` modes. `bend` is the caller's, in radii."""
        (source, target), smooth = frames, kind == "smooth" and bend != 0
        modes = Modes.of(points, count if smooth else 0)
        lying = np.vstack(
            [target.inside(source.centre), np.eye(points.shape[1]) * source.radius / target.radius]
        )
        bends = (
            _BENDS[:1]
            if not smooth
            else _BENDS
            if bend is None
            else [(bend, fall) for _, fall in _BENDS[1:4]]
        )
        return cls(modes, modes(points), kind, lying, bends)

    @property
    def dimensions(self) -> int:
        return int(self.lying.shape[1])

    def pose(self, places: Floats, weight: Floats, handed: Floats | None) -> Floats:
        """The similarities of this kind that best carry the points to (..., points, dimensions) places."""
        if self.kind == "none":
            return np.broadcast_to(self.lying, (*places.shape[:-2], *self.lying.shape))
        scale = float(self.lying[1, 0]) if self.kind == "rigid" else None
        return similarity(self.columns[:, 1 : 1 + self.dimensions], places, weight, handed, scale)

    def fit(
        self, places: Floats, precision: Floats, handed: Floats | None, bends: list[tuple[float, float]]
    ) -> "MotionFit":
        """The posterior, if each point is seen at its place with this precision, under the likeliest bend."""
        seen = np.flatnonzero(precision > 1e-6 * precision.max())
        pose, columns = self.pose(places, precision, handed), self.columns[seen]
        rest, weighted = places[seen] - columns[:, : len(pose)] @ pose, columns.T * precision[seen]
        scale = np.linalg.norm(pose[1])
        spreads = scale * self.modes.spreads(self.kind, bends)
        systems = spreads[:, :, None] * (weighted @ columns) * spreads[:, None] + np.eye(spreads.shape[1])
        pulls = spreads[:, :, None] * (weighted @ rest)
        white = np.linalg.solve(systems, pulls)
        volumes = self.dimensions * np.linalg.slogdet(systems)[1] / 2
        best = int(((white * pulls).sum(axis=(1, 2)) / 2 - volumes).argmax())
        weights = spreads[best, :, None] * white[best]
        weights[: len(pose)] += pose
        # A rotation and a scale that no weight stands for are paid for by how finely they are known.
        turns = self.dimensions * (self.dimensions - 1) / 2
        unpaid = {"rigid": turns, "similarity": turns + 1}.get(self.kind, 0) * np.log1p(precision.sum()) / 2
        cost = float(np.square(white[best]).sum() / 2 + volumes[best] + unpaid)
        return MotionFit(self, weights, spreads[best], systems[best], bends[best], cost)


@dataclass(frozen=True)
class MotionFit:
    """The mean `weights`, and the `cost` in nats of having fitted them.

    `system` is their precision, in units of their prior `spread`.
    """

    family: Family
    weights: Floats
    spread: Floats
    system: Floats
    bend: tuple[float, float]
    cost: float

    @cached_property
    def places(self) -> Floats:
        return self.family.columns @ self.weights

    @cached_property
    def variance(self) -> Floats:
        """Of each coordinate of each place."""
        scaled = self.family.columns * self.spread
        return np.maximum(np.einsum("ij,ij->i", scaled @ np.linalg.inv(self.system), scaled), 0)

    @property
    def scale(self) -> float:
        linear = self.weights[1 : 1 + self.family.dimensions]
        return float(np.sqrt(np.square(linear).sum() / len(linear))) or 1.0


def similarity(
    points: Floats, places: Floats, weight: Floats, handed: Floats | None, scale: float | None = None
) -> Floats:
    """Procrustes' fit as (..., 1 + dimensions, dimensions) matrices, for any leading axes.

    `handed` is the sign of the determinant, or None for either. The scale is the ratio of the two spreads,
    which unlike that of least squares does not shrink while places are blurred.
    """
    share = (weight / (weight.sum(axis=-1, keepdims=True) + 1e-300))[..., None]
    centres = [(share * each).sum(axis=-2, keepdims=True) for each in (points, places)]
    first, second = points - centres[0], places - centres[1]
    left, _, right = np.linalg.svd((share * first).swapaxes(-1, -2) @ second)
    if handed is not None:
        left[..., -1] *= (handed * np.sign(np.linalg.det(left @ right)))[..., None]
    spreads = [(share * each**2).sum(axis=(-1, -2), keepdims=True) + 1e-30 for each in (first, second)]
    linear = left @ right * (np.sqrt(spreads[1] / spreads[0]) if scale is None else scale)
    return np.concatenate([centres[1] - centres[0] @ linear, linear], axis=-2)


def moments(nodes: Ints, places: Floats, probability: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """From pairs: each node's probability of a partner, and the mean and variance of its place."""
    mass = totals(nodes, probability, size)
    share = probability / (mass[nodes] + 1e-300)
    mean = np.column_stack([totals(nodes, share * column, size) for column in places.T])
    return mass, mean, totals(nodes, share * np.square(places - mean[nodes]).mean(axis=1), size)


def spread_sample(points: Floats, count: int) -> Ints:
    """At most `count` rows. They follow a curve through the points, so even steps spread evenly."""
    return np.linspace(0, len(points) - 1, min(max(count, 1), len(points))).astype(int)


def _cubed(points: Floats, landmarks: Floats) -> Floats:
    distance = cdist(points, landmarks)
    return distance * distance * distance  # a power is several times slower


def _plain(points: Floats) -> Floats:
    return np.column_stack([np.ones(len(points)), points])
