"""What held-out blocks say of a warp: how stiff it should be, and how accurate it is.

Whole blocks are held out because neighbouring offsets share their errors and would flatter a fit.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_threads
from .fit import Pose, Stiffness, fit_cells
from .offsets import Cells, Offsets, condense
from .warp import Warp

FOLDS = 5
_ENOUGH_HELD_CELLS = 500  # with so many, further folds would not change the choice
_CELLS_ON_A_BLOCK_SIDE = 2
_LENGTH_STEP = 1.5
_AMPLITUDE_STEP = 2.5
_SIGNIFICANT = 2.0  # standard errors by which a suppler warp must predict better
_OUTLIER_CHI_SQUARE = 8.0
_MOST_PROBES = 5000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The estimated error of a warp, in map units, and the held-out residual of each block."""

    errors: Floats  # (n, 2) plausible error vectors, whose mean square is the estimate
    bias: Floats  # (2,) the shift that held-out offsets still ask for
    position: Floats  # (blocks, 2) in the data
    residual: Floats  # (blocks, 2)
    rows: Ints  # (blocks,) the number of offsets

    @property
    def rmse(self) -> float:
        return float(np.sqrt((self.errors**2).sum(axis=1).mean()))


@dataclass(frozen=True, eq=False)
class _Folds:
    """Summed offsets, dealt into folds by block."""

    cells: Cells
    block: Ints
    fold: Ints
    side: float  # of a block
    start: Warp
    bounds: tuple[Floats, Floats]

    def without(self, fold: int, stiffness: Stiffness) -> Warp:
        kept = self.fold != fold
        return fit_cells(self.cells[kept], self.start, stiffness, self.bounds) if kept.any() else self.start


def _deal(offsets: Offsets, start: Warp, side: float) -> _Folds:
    cells = condense(offsets, start, side / _CELLS_ON_A_BLOCK_SIDE)
    block, fold = _blocks(cells.square, offsets, side)
    return _Folds(cells, block, fold, side, start, offsets.bounds)


def _blocks(square: Ints, offsets: Offsets, side: float) -> tuple[Ints, Ints]:
    """The block and fold of each cell. Folds are a knight's move apart, so no two blocks of one touch."""
    width = int((offsets.bounds[1][0] - offsets.bounds[0][0]) / (side / _CELLS_ON_A_BLOCK_SIDE)) + 1
    row, column = (index // _CELLS_ON_A_BLOCK_SIDE for index in np.divmod(square, width))
    return row * width + column, (column + 2 * row) % FOLDS


def choose_stiffness(offsets: Offsets, start: Warp, *, block: float | None = None) -> Stiffness:
    """The prior that best predicts held-out blocks of side `block`; the stiffer one when in doubt."""
    if not (offsets.weight > 0).any():
        return Stiffness("similarity" if np.any(start.linear != np.eye(2)) else "shift")
    folds = _deal(offsets, start, block or offsets.block_side())
    tried = range(min(FOLDS, -(-FOLDS * _ENOUGH_HELD_CELLS // len(folds.fold))))
    held = [folds.cells[folds.fold == fold] for fold in tried]

    @cache
    def losses(stiffness: Stiffness) -> Floats:
        misfit = np.concatenate([held[fold].misfit(folds.without(fold, stiffness)) for fold in tried])
        return np.log1p(misfit / _OUTLIER_CHI_SQUARE)

    def better(supple: Stiffness, stiff: Stiffness) -> bool:
        gain = losses(stiff) - losses(supple)
        return bool(gain.sum() > _SIGNIFICANT * gain.std() * np.sqrt(len(gain)) > 0)

    poses: tuple[Pose, ...] = ("shift", "similarity", "affine")
    turned = np.abs(start.linear - np.eye(2)).max() > 0.1
    rigid = Stiffness(poses[int(turned)])
    for pose in poses[1 + turned :]:
        rigid = Stiffness(pose) if better(Stiffness(pose), rigid) else rigid

    def total(stiffness: Stiffness) -> float:
        return losses(stiffness).sum()

    # Shorten the bends for as long as that helps, starting from a few blocks or the whole scene.
    ladder = [replace(rigid, amplitude=_amplitude(folds, rigid), length=min(offsets.extent, 5 * folds.side))]
    for step in (1 / _LENGTH_STEP, _LENGTH_STEP):
        while total(ladder[-1]) <= min(map(total, ladder)) or len(ladder) < 3:
            length = ladder[-1].length * step
            if not folds.side / 2 <= length <= offsets.extent:
                break
            ladder.append(replace(ladder[0], length=length))
        ladder.append(ladder[0])
    best = min(ladder, key=total)
    scaled = [replace(best, amplitude=best.amplitude * _AMPLITUDE_STEP**power) for power in (-1, 1)]
    best = min(best, *scaled, key=total)
    return best if better(best, rigid) else rigid


def _amplitude(folds: _Folds, rigid: Stiffness) -> float:
    """The size of bends that would explain the misfit of a rigid pose, beyond the offsets' own noise."""
    misfit = folds.cells.misfit(fit_cells(folds.cells, folds.start, rigid, folds.bounds))
    excess = max(misfit.sum() - 1.5 * len(misfit), 0.2 * len(misfit))
    return float(np.sqrt(excess / np.einsum("kii->", folds.cells.precision)))


def held_out_error(
    offsets: Offsets, warp: Warp, stiffness: Stiffness, *, block: float | None = None
) -> HeldOut:
    """Estimate the error of `warp`, which was fitted to `offsets`, by fitting it again without each fold.

    A held-out residual is mostly the noise of its own line, which is no error of the warp. So the
    estimate is the larger of two that are free of it: the jackknife variance of the refitted warps, and
    the covariance of the held-out residuals of different lines in one block.
    """
    offsets = offsets[offsets.weight > 0]
    side = block or offsets.block_side()
    folds = _deal(offsets, warp, side)
    refits = in_threads(lambda fold: folds.without(fold, stiffness), range(FOLDS))
    block_of, fold_of = _blocks(offsets.squares(side / _CELLS_ON_A_BLOCK_SIDE)[0], offsets, side)
    block_of = (np.cumsum(np.bincount(block_of) > 0) - 1)[block_of]
    residual = np.empty(len(offsets))
    for fold, refit in enumerate(refits):
        rows = np.flatnonzero(fold_of == fold)
        residual[rows] = offsets[rows].residuals(refit)

    probes = folds.cells.position[:: len(folds.fold) // _MOST_PROBES + 1]
    moved = np.array([refit(probes) for refit in refits])
    errors = (moved - moved.mean(axis=0)).reshape(-1, 2) * np.sqrt(FOLDS - 1)
    jackknife = (errors**2).sum(axis=1).mean()
    if (shared := _shared_variance(offsets, residual, block_of)) > jackknife > 0:
        errors *= np.sqrt(shared / jackknife)

    weight = np.bincount(block_of, offsets.weight)
    position = np.column_stack(
        [np.bincount(block_of, offsets.weight * x) / weight for x in offsets.position.T]
    )
    pull, precision = _sums(offsets, residual, block_of)
    return HeldOut(
        errors=errors,
        bias=_shift(pull.sum(axis=0), precision.sum(axis=0), damping=1e-6),
        position=position,
        residual=_shift(pull, precision, damping=0.05),
        rows=np.bincount(block_of),
    )


def _sums(offsets: Offsets, residual: Floats, group: Ints) -> tuple[Floats, Floats]:
    """The sums of w r n and of w n n' over each group."""
    x, y = offsets.normal.T
    wx, wy = offsets.weight * x, offsets.weight * y
    rx, ry, xx, xy, yy = (
        np.bincount(group, v) for v in (wx * residual, wy * residual, wx * x, wx * y, wy * y)
    )
    return np.column_stack([rx, ry]), np.column_stack([xx, xy, xy, yy]).reshape(-1, 2, 2)


def _shift(pull: Floats, precision: Floats, damping: float) -> Floats:
    """The least-squares shift, damped along a direction that the lines leave open."""
    ridge = damping * np.einsum("...ii->...", precision)[..., None, None] * np.eye(2)
    return np.linalg.solve(precision + ridge, pull[..., None])[..., 0]


def _shared_variance(offsets: Offsets, residual: Floats, block: Ints) -> float:
    """The mean square of the error vector that different lines of a block have in common.

    It is 2 sum(w w' r r' n.n') / sum(w w' (n.n')^2) over such pairs of rows.
    """
    line = np.arange(len(offsets)) if offsets.line is None else offsets.line
    _, line_in_block = np.unique(line.astype(np.int64) * (block.max() + 1) + block, return_inverse=True)
    every, own = (
        [(sums**2).sum() for sums in _sums(offsets, residual, group)] for group in (block, line_in_block)
    )
    pairs = every[1] - own[1]
    return 2 * (every[0] - own[0]) / pairs if pairs > 1e-9 * every[1] else 0.0
