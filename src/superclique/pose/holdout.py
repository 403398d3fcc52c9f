"""What held-out blocks say of a warp: how stiff it should be, and how accurate it is.

Whole blocks are held out because neighbouring offsets share their errors and would flatter a fit.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints, totals
from ..compute import in_threads
from .fit import Pose, Stiffness, fit_cells
from .offsets import Cells, Offsets, condense
from .warp import Warp

FOLDS = 5
_ENOUGH_HELD_CELLS = 500  # with so many, further folds would not change the choice
_CELLS_ON_A_BLOCK_SIDE = 2
_ENOUGH_CELLS = 4000  # to choose the bends of a scene of any size
_TURNED = 0.1  # a linear part this far from the identity is no mere shift
_FIRST_BLOCKS = 3.4  # the length of the first bends that are tried
_UNEVEN = 6.0
_LENGTH_STEP = 1.5
_AMPLITUDE_STEP = 2.5
_WORTHWHILE = 0.2  # the least gain for which a suppler warp is taken: a chi-square of about two
_WORTHWHILE_SHARE = 0.012  # of the loss: bends that explain less are far below the noise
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
    by_offset: Floats  # each offset's residual under the warp that was fitted without its block

    @property
    def rmse(self) -> float:
        return float(np.sqrt((self.errors**2).sum(axis=1).mean()))


@dataclass(frozen=True, eq=False)
class _Folds:
    """Summed offsets, dealt into folds by block."""

    cells: Cells
    fold: Ints
    side: float  # of a block
    start: Warp
    bounds: tuple[Floats, Floats]
    known: dict[Stiffness, Floats] = field(default_factory=dict)

    def without(self, fold: int, stiffness: Stiffness) -> Warp:
        kept = self.fold != fold
        return fit_cells(self.cells[kept], self.start, stiffness, self.bounds) if kept.any() else self.start

    def losses(self, stiffness: Stiffness) -> Floats:
        """How badly each held-out cell is predicted, over as many folds as it takes to be sure."""
        if stiffness not in self.known:
            tried = range(min(FOLDS, -(-FOLDS * _ENOUGH_HELD_CELLS // len(self.fold))))
            misfits = [self.cells[self.fold == fold].misfit(self.without(fold, stiffness)) for fold in tried]
            self.known[stiffness] = _robust(np.concatenate(misfits))
        return self.known[stiffness]

    def loss(self, stiffness: Stiffness) -> float:
        return float(self.losses(stiffness).sum())

    def prefer(self, supple: Stiffness, stiff: Stiffness) -> bool:
        gain = self.losses(stiff) - self.losses(supple)
        # As in Schwarz's criterion, more data must clear a higher bar, in standard errors.
        significant = np.sqrt(0.7 * np.log(len(gain) + 1))
        worthwhile = max(_WORTHWHILE, _WORTHWHILE_SHARE * self.loss(stiff))
        return bool(gain.sum() > significant * gain.std() * np.sqrt(len(gain)) + worthwhile)


def _deal(offsets: Offsets, start: Warp, side: float) -> _Folds:
    cells = condense(offsets, start, side / _CELLS_ON_A_BLOCK_SIDE)
    return _Folds(cells, _blocks(cells.square, offsets, side)[1], side, start, offsets.bounds)


def _blocks(square: Ints, offsets: Offsets, side: float) -> tuple[Ints, Ints]:
    """The block and fold of each cell. Folds are a knight's move apart, so no two blocks of one touch."""
    width = int((offsets.bounds[1][0] - offsets.bounds[0][0]) / (side / _CELLS_ON_A_BLOCK_SIDE)) + 1
    row, column = (index // _CELLS_ON_A_BLOCK_SIDE for index in np.divmod(square, width))
    return row * width + column, (column + 2 * row) % FOLDS


def choose_stiffness(offsets: Offsets, start: Warp, *, block: float | None = None) -> Stiffness:
    """The prior that best predicts held-out blocks of side `block`; the stiffer one when in doubt."""
    turned = bool(np.abs(start.linear - np.eye(2)).max() > _TURNED)
    poses: tuple[Pose, ...] = ("shift", "similarity", "affine")
    rigid = Stiffness(poses[turned])
    if not (offsets.weight > 0).any():
        return rigid
    folds = _deal(offsets, start, block or offsets.block_side())
    for pose in poses[1 + turned :]:
        rigid = Stiffness(pose) if folds.prefer(Stiffness(pose), rigid) else rigid

    # Bends are sought in one part of a large scene, where they must beat that part's own rigid fit.
    part = _telling_part(folds, rigid)
    bent = _best_bends(part, replace(rigid, amplitude=_amplitude(part, rigid)))
    if part is not folds:
        bent = replace(bent, amplitude=max(bent.amplitude, _amplitude(folds, rigid) / _AMPLITUDE_STEP))
    return bent if folds.prefer(bent, rigid) else rigid


def _best_bends(folds: _Folds, first: Stiffness) -> Stiffness:
    """Shorten the bends for as long as that helps, then lengthen them, then try other amplitudes."""
    extent = float(np.max(folds.bounds[1] - folds.bounds[0])) or folds.side
    ladder = [replace(first, length=min(extent, _FIRST_BLOCKS * folds.side))]
    # Few cells give an uneven ladder, on which a poor rung says little of the next.
    slack = 1 + _UNEVEN / len(folds.fold)
    for step, patience in ((1 / _LENGTH_STEP, slack), (_LENGTH_STEP, 1.0)):
        while folds.loss(ladder[-1]) <= patience * min(map(folds.loss, ladder)) or len(ladder) < 3:
            length = ladder[-1].length * step
            if not folds.side / 2.5 <= length <= extent:
                break
            ladder.append(replace(first, length=length))
        ladder.append(ladder[0])
    best = min(ladder, key=folds.loss)
    scaled = [replace(best, amplitude=best.amplitude * _AMPLITUDE_STEP**power) for power in (-1, 1)]
    return min(best, *scaled, key=folds.loss)


def _telling_part(folds: _Folds, rigid: Stiffness) -> _Folds:
    """A square of `_ENOUGH_CELLS` or so, among those that the rigid fit suits least."""
    if len(folds.fold) < 2 * _ENOUGH_CELLS:
        return folds
    count = round(np.sqrt(len(folds.fold) / _ENOUGH_CELLS) + 0.25)
    (low, high), cells = folds.bounds, folds.cells
    column, row = ((cells.position - low) / (high - low + folds.side) * count).astype(int).T
    square = row * count + column
    size, misfit = np.bincount(square), np.bincount(square, _robust(cells.misfit(folds.without(-1, rigid))))
    full = np.flatnonzero(size >= size.max() / 2)
    kept = square == full[np.argsort(misfit[full] / size[full])[len(full) * 9 // 10]]
    x, y = cells.position[kept].T
    bounds = np.array([x.min(), y.min()]), np.array([x.max(), y.max()])
    return _Folds(cells[kept], folds.fold[kept], folds.side, Warp(folds.start.matrix), bounds)


def _robust(misfit: Floats) -> Floats:
    return np.log1p(misfit / _OUTLIER_CHI_SQUARE)


def _amplitude(folds: _Folds, rigid: Stiffness) -> float:
    """The size of bends that would explain the misfit of a rigid pose, beyond the offsets' own noise."""
    misfit = folds.cells.misfit(folds.without(-1, rigid))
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
    side = block or offsets.block_side()
    folds = _deal(offsets, warp, side)
    refits = in_threads(lambda fold: folds.without(fold, stiffness), range(FOLDS))
    block_of, fold_of = _blocks(offsets.squares(side / _CELLS_ON_A_BLOCK_SIDE)[0], offsets, side)
    residual = np.empty(len(offsets))
    for fold, refit in enumerate(refits):
        rows = np.flatnonzero(fold_of == fold)
        residual[rows] = offsets[rows].residuals(refit)
    by_offset, used = residual, offsets.weight > 0
    if not used.all():
        offsets, residual, block_of = offsets[used], residual[used], block_of[used]
    block_of = (np.cumsum(np.bincount(block_of) > 0) - 1)[block_of]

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
        by_offset=by_offset,
    )


def _sums(offsets: Offsets, residual: Floats, group: Ints) -> tuple[Floats, Floats]:
    """The sums of w r n and of w n n' over each group."""
    x, y = offsets.normal.T
    wx, wy = offsets.weight * x, offsets.weight * y
    rx, ry, xx, xy, yy = (totals(group, v) for v in (wx * residual, wy * residual, wx * x, wx * y, wy * y))
    return np.column_stack([rx, ry]), np.column_stack([xx, xy, xy, yy]).reshape(-1, 2, 2)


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
        [(sums**2).sum() for sums in _sums(offsets, residual, group)] for group in (block, line_in_block)
    )
    pairs = every[1] - own[1]
    if pairs <= 1e-9 * every[1]:
        return 0.0
    scatter = np.mean(offsets.weight * residual**2)
    return 2 * (every[0] - own[0] - scatter * np.sqrt(2 * pairs)) / pairs
