"""The accuracy of a warp, from held-out blocks."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..compute import by_rows, in_threads
from .fit import Stiffness
from .folds import FOLDS, Folds, blocks_and_folds
from .offsets import Offsets
from .warp import Warp

_MOST_PROBES = 5000
_MOST_ROWS = 200_000  # whole blocks of so many offsets suffice for the error that lines share


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The estimated error of a warp, in map units, and the held-out residual of each block."""

    errors: Floats  # (n, 2) plausible error vectors, whose mean square is the estimate
    bias: Floats  # (2,) the shift that held-out offsets still ask for
    position: Floats  # (blocks, 2) in the data
    residual: Floats  # (blocks, 2)
    rows: Ints  # (blocks,) the number of offsets
    by_offset: Floats  # each offset's residual under the warp that was fitted without its block

    @property
    def rmse(self) -> float:
        return float(np.sqrt((self.errors**2).sum(axis=1).mean()))


def held_out_error(offsets: Offsets, warp: Warp, stiffness: Stiffness) -> HeldOut:
    """Estimate the error of `warp`, which was fitted to `offsets`, by fitting it again without each fold.

    A held-out residual is mostly the noise of its own line, which is no error of the warp. So the
    estimate is the larger of two that are free of it: the jackknife variance of the refitted warps, and
    the covariance of the held-out residuals of different lines in one block.
    """
    side = offsets.block_side()
    folds = Folds.of(offsets, warp, side)
    refits = in_threads(lambda fold: folds.fitted(stiffness, without=fold), range(FOLDS))
    block_of, fold_of = blocks_and_folds(offsets, side)

    def unseen(rows: slice) -> Floats:
        residual = np.empty(rows.stop - rows.start)
        for fold, refit in enumerate(refits):
            held = np.flatnonzero(fold_of[rows] == fold)
            residual[held] = offsets[rows.start + held].residuals(refit)
        return residual

    residual = by_rows(unseen, len(offsets))
    by_offset, used = residual, offsets.weight > 0
    if not used.all():
        offsets, residual, block_of = offsets[used], residual[used], block_of[used]
    block_of = (np.cumsum(np.bincount(block_of) > 0) - 1)[block_of]

    probes = folds.cells.position[:: len(folds) // _MOST_PROBES + 1]
    moved = np.array([refit(probes) for refit in refits])
    errors = (moved - moved.mean(axis=0)).reshape(-1, 2) * np.sqrt(FOLDS - 1)
    jackknife = (errors**2).sum(axis=1).mean()
    some = np.flatnonzero(block_of % (len(offsets) // _MOST_ROWS + 1) == 0)
    if (shared := _shared_variance(offsets[some], residual[some], block_of[some])) > jackknife > 0:
        errors *= np.sqrt(shared / jackknife)

    position, pull, precision = offsets.summed(residual, block_of)
    return HeldOut(
        errors=errors,
        bias=_shift(pull.sum(axis=0), precision.sum(axis=0), damping=1e-6),
        position=position,
        residual=_shift(pull, precision, damping=0.05),
        rows=np.bincount(block_of),
        by_offset=by_offset,
    )


def _shift(pull: Floats, precision: Floats, damping: float) -> Floats:
    """The least-squares shift, damped where the lines are faint or leave a direction open."""
    total = np.einsum("...ii->...", precision)
    ridge = damping * np.maximum(total, np.median(total))[..., None, None] * np.eye(2)
    return np.linalg.solve(precision + ridge, pull[..., None])[..., 0]


def _shared_variance(offsets: Offsets, residual: Floats, block: Ints) -> float:
    """The mean square of the error vector that different lines of a block have in common.

    It is 2 sum(w w' r r' n.n') / sum(w w' (n.n')^2) over such pairs of rows, less its standard error.
    """
    line = np.arange(len(offsets)) if offsets.line is None else offsets.line
    _, line_in_block = np.unique(line.astype(np.int64) * (block.max() + 1) + block, return_inverse=True)
    every, own = (
        [(sums**2).sum() for sums in offsets.summed(residual, group)[1:]] for group in (block, line_in_block)
    )
    pairs = every[1] - own[1]
    if pairs <= 1e-9 * every[1]:
        return 0.0
    scatter = np.mean(offsets.weight * residual**2)
    return 2 * (every[0] - own[0] - scatter * np.sqrt(2 * pairs)) / pairs
