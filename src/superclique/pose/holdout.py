"""The accuracy of a warp, from held-out blocks and from the misfit that neighbours share."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from ..arrays import Floats, Ints, Mask, dot
from ..compute import by_rows, in_threads
from .blocks import Blocks, with_neighbours
from .fit import Stiffness
from .folds import FOLDS, Folds
from .offsets import Offsets
from .variogram import shared_by_lines
from .warp import Warp

# Judgements, unless a source is given.
_MOST_ROWS = 200_000  # whole blocks of so many offsets suffice for the misfit that lines share
_OPEN, _FAINT = 1e-6, 0.05  # the damping of the shift of a scene, and of a block
_WITH_SMOOTHING = 1.5  # a smoother's bias adds about half to its variance, and no refit shows it
_LOCAL_DOUBT = 0.5  # the misfit of one neighbourhood is taken to lie within this share of the scene's


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The estimated error of a warp in each block that has offsets, in map units."""

    position: Floats  # (blocks, 2) in the data
    variance: Floats  # (blocks,) the mean square of the error vector
    residual: Floats  # (blocks, 2) under the warp that was fitted without the block
    rows: Ints  # (blocks,) the number of offsets
    bias: Floats  # (2,) the shift that held-out offsets still ask for

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.average(self.variance, weights=self.rows)))

    @property
    def ce90(self) -> float:
        """The radius that holds nine errors in ten, if those of each block are round Gaussians."""
        variance = np.maximum(self.variance, 1e-30)

        def beyond(radius: float) -> float:
            return float(np.average(np.exp(-(radius**2) / variance), weights=self.rows)) - 0.1

        return float(brentq(beyond, 0, 2 * np.sqrt(variance.max()), xtol=1e-30, rtol=1e-9))

    def only(self, blocks: Mask) -> "HeldOut":
        """The accuracy in some of the blocks."""
        columns = "position", "variance", "residual", "rows"
        return replace(self, **{name: getattr(self, name)[blocks] for name in columns})

    def plus(self, variance: float) -> "HeldOut":
        """The accuracy with an independent error more."""
        return replace(self, variance=self.variance + variance)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A `warp` that was fitted to `offsets`, and its `refits` without each of the folds.

    `residual` is what each offset leaves under the refit that has not seen it.
    """

    offsets: Offsets
    warp: Warp
    stiffness: Stiffness
    folds: Folds
    refits: list[Warp]
    residual: Floats

    @classmethod
    def of(cls, offsets: Offsets, warp: Warp, stiffness: Stiffness) -> "CrossValidation":
        folds = Folds.of(offsets, warp, offsets.block_side)
        refits = in_threads(lambda fold: folds.fitted(stiffness, without=fold), range(FOLDS))

        def unseen(rows: slice) -> Floats:
            position = offsets.position[rows]
            moved, fold_of = np.empty_like(position), folds.fold_at(position)
            for fold, refit in enumerate(refits):
                held = np.flatnonzero(fold_of == fold)
                moved.view(complex)[held] = refit(position.take(held, axis=0)).view(complex)
            return offsets.target[rows] - np.einsum("ij,ij->i", offsets.normal[rows], moved)

        return cls(offsets, warp, stiffness, folds, refits, by_rows(unseen, len(offsets)))

    def error(self, halvings: int = 3) -> HeldOut:
        """Estimate the error of the warp.

        A residual is mostly the noise of its own line, which is no error of the warp. Two things are. One is
        what that noise does to the fit: the jackknife variance of the refits. The other is distortion that
        the warp does not follow: the misfit that neighbouring lines share, within a block or within a part
        of it whose side has been halved up to `halvings` times. Their sum is raised to the misfit that the
        lines of a held-out block share, if that is more.
        """
        offsets, residual, blocks = self.offsets, self.residual, self.folds.blocks
        if not (used := offsets.weight > 0).all():
            offsets, residual = offsets[used], residual[used]
        number = blocks.number(offsets.position)
        block = (np.cumsum(np.bincount(number) > 0) - 1)[number]
        position, pull, precision = offsets.summed(residual, block)
        rows = np.bincount(block)
        share = rows / len(block)

        jackknife = (FOLDS - 1) * np.var([refit(position) for refit in self.refits], axis=0).sum(axis=1)
        jackknife *= _WITH_SMOOTHING if self.stiffness.amplitude else 1
        total, count = (_around(blocks, position, each, position) for each in (jackknife * share, share))
        # No fit is surer than one shift would be, whose error the many blocks tell better than the few folds.
        shifts = _shift(np.vstack([pull.sum(axis=0), pull]), precision.sum(axis=0), _OPEN)
        noise = total / count + max(np.square(shifts[1:]).sum() - dot(share, jackknife), 0)
        some = np.flatnonzero(block % (len(offsets) // _MOST_ROWS + 1) == 0)
        sample = offsets if len(some) == len(offsets) else offsets[some]
        variance = noise + _unfollowed(sample, sample.residuals(self.warp), blocks, halvings, position)
        shared = shared_by_lines(sample, residual[some], blocks).expected(_mean_square(offsets, residual))
        variance += np.maximum(shared - dot(share, variance), 0)
        return HeldOut(position, variance, _shift(pull, precision, _FAINT), rows, shifts[0])


def _unfollowed(offsets: Offsets, residual: Floats, blocks: Blocks, halvings: int, places: Floats) -> Floats:
    """The misfit that different lines share around `places`, over whichever distance shows most of it."""
    most = _mean_square(offsets, residual)
    tried = [shared_by_lines(offsets, residual, blocks.split(2**k)) for k in range(halvings + 1)]
    misfit = max(tried, key=lambda each: each.expected(most))
    if not (overall := misfit.expected(most)) > 0:
        return np.zeros(len(places))
    products, weights = (
        _around(blocks, misfit.places, sums, places) for sums in (misfit.products, misfit.weights)
    )
    prior = (2 * misfit.scatter / (_LOCAL_DOUBT * overall)) ** 2
    local = (2 * products + prior * overall) / (weights + prior)
    return np.maximum(local, _LOCAL_DOUBT**2 * overall)


def _mean_square(offsets: Offsets, residual: Floats) -> float:
    """That of the error vector, if all of the residuals were the warp's."""
    return float(2 * dot(offsets.weight, residual**2) / offsets.weight.sum())


def _around(blocks: Blocks, xy: Floats, values: Floats, places: Floats) -> Floats:
    """The sum of the values at `xy` in the block of each place and in the eight around it."""
    return with_neighbours(blocks.totals(xy, values))[blocks.locate(places)]


def _shift(pull: Floats, precision: Floats, damping: float) -> Floats:
    """The least-squares shift, damped where the lines are faint or leave a direction open."""
    xx, xy, yy = precision[..., 0, 0], precision[..., 0, 1], precision[..., 1, 1]
    ridge, (x, y) = damping * np.maximum(xx + yy, np.median(xx + yy)), pull.T
    xx, yy = xx + ridge, yy + ridge
    return (np.array([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)).T
