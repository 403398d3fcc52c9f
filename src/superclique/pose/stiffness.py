"""How stiff a warp should be, chosen by how well it predicts held-out blocks."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, totals
from .blocks import Blocks
from .fit import Pose, Stiffness
from .folds import FOLDS, Folds
from .offsets import Offsets
from .spline import Box
from .variogram import SharedMisfit
from .warp import Warp

# Judgements, unless a source is given.
_POSES: tuple[Pose, ...] = ("shift", "similarity", "affine")
_TURNED = 0.1  # a linear part this far from the identity is no mere shift
_ENOUGH_HELD_CELLS = 500  # with so many, further folds would not change the choice
_ENOUGH_CELLS = 4000  # to choose the bends of a scene of any size
_OUTLIER_CHI_SQUARE = 8.0  # of a cell, past which its loss grows only as a logarithm
_WORTHWHILE = 0.2  # the least gain for which a suppler warp is taken: a chi-square of about two
_WORTHWHILE_SHARE = 0.012  # of the loss: bends that explain less are far below the noise
_NEIGHBOURHOODS = 1, 3  # blocks on a side
_HINT = 2.0  # standard errors; held-out blocks then ask for more than this

# The ladder of bends, a judgement too. Lengths are in blocks.
_FIRST_LENGTH, _LEAST_LENGTH, _LENGTH_STEP = 3.4, 0.4, 1.5
_HINT_OF_A_WAY = 0.7  # of their variance in one direction, from which bends are tried that way alone
_AMPLITUDE_STEP = 2.5


@dataclass(frozen=True, eq=False)
class _HeldOutLosses:
    """The losses of held-out cells under each stiffness that is asked about."""

    folds: Folds
    known: dict[Stiffness, Floats] = field(default_factory=dict)

    def losses(self, stiffness: Stiffness) -> Floats:
        if stiffness not in self.known:
            folds = self.folds
            tried = range(min(FOLDS, -(-FOLDS * _ENOUGH_HELD_CELLS // len(folds))))
            misfits = [folds.splits[k][1].misfit(folds.fitted(stiffness, without=k)) for k in tried]
            self.known[stiffness] = _robust(np.concatenate(misfits))
        return self.known[stiffness]

    def loss(self, stiffness: Stiffness) -> float:
        return float(self.losses(stiffness).sum())

    def prefers(self, supple: Stiffness, stiff: Stiffness) -> bool:
        gain = self.losses(stiff) - self.losses(supple)
        # As in Schwarz's criterion, more data must clear a higher bar, in standard errors.
        significant = np.sqrt(0.7 * np.log(len(gain) + 1))
        worthwhile = max(_WORTHWHILE, _WORTHWHILE_SHARE * self.loss(stiff))
        return bool(gain.sum() > significant * gain.std() * np.sqrt(len(gain)) + worthwhile)


def choose_stiffness(
    offsets: Offsets, start: Warp, *, block: float | None = None, one_way: bool = True
) -> Stiffness:
    """The prior that best predicts held-out blocks of side `block`; the stiffer one when in doubt.

    Unless `one_way` is false, bends in a single direction are tried too.
    """
    turned = bool(np.abs(start.linear - np.eye(2)).max() > _TURNED)
    rigid = Stiffness(_POSES[turned])
    if not (offsets.weight > 0).any():
        return rigid
    whole = _HeldOutLosses(Folds.of(offsets, start, block or offsets.block_side))
    for pose in _POSES[1 + turned :]:
        rigid = Stiffness(pose) if whole.prefers(Stiffness(pose), rigid) else rigid
    if turned and Stiffness.like(start, 0.0).pose == "quadratic":
        rigid = Stiffness("quadratic")  # what proposed it knew more than these offsets may show
    if not _neighbours_agree(whole.folds, rigid):
        return rigid
    if len(whole.folds) < 2 * _ENOUGH_CELLS:
        bent = _best_bends(whole, rigid, one_way)
        return bent if whole.prefers(bent, rigid) else rigid

    # In a large scene the hardest ground decides, or one hill in a plain would count for nothing.
    part = _HeldOutLosses(_hardest_part(whole.folds, rigid))
    bent = _best_bends(part, rigid, one_way)
    bent = replace(bent, amplitude=max(bent.amplitude, _amplitude(whole.folds, rigid) / _AMPLITUDE_STEP))
    return bent if part.prefers(bent, rigid) or whole.prefers(bent, rigid) else rigid


def _neighbours_agree(folds: Folds, rigid: Stiffness) -> bool:
    """Whether nearby cells share any of the misfit of a rigid pose. If not, no bends are worth trying."""
    cells, box = folds.cells, folds.blocks.bounds
    warp = folds.fitted(rigid)
    grids = (Blocks.over(*box, blocks * folds.blocks.side) for blocks in _NEIGHBOURHOODS)
    misfits = (SharedMisfit.of(cells, warp, grid) for grid in grids)
    return any(misfit.variance > _HINT * misfit.doubt for misfit in misfits)


def _best_bends(held_out: _HeldOutLosses, rigid: Stiffness, one_way: bool) -> Stiffness:
    """Find the length of the bends, then whether they go one way only, and then their amplitude."""
    folds = held_out.folds
    extent = float(folds.box.size.max()) or folds.blocks.side
    first = Stiffness(rigid.pose, _amplitude(folds, rigid), min(extent, _FIRST_LENGTH * folds.blocks.side))
    best = _best_length(held_out, first, extent)
    if one_way and (bends := folds.fitted(best).spline) and bends.main_way[1] > _HINT_OF_A_WAY:
        along = replace(best, amplitude=best.amplitude * np.sqrt(2), way=bends.main_way[0])
        if held_out.loss(along) < held_out.loss(best):
            best = _best_length(held_out, along, extent)
    scaled = [replace(best, amplitude=best.amplitude * _AMPLITUDE_STEP**power) for power in (-1, 1)]
    return min(best, *scaled, key=held_out.loss)


def _best_length(held_out: _HeldOutLosses, first: Stiffness, longest: float) -> Stiffness:
    """Shorten the bends for as long as that helps, and then lengthen them."""
    ladder, shortest = [first], _LEAST_LENGTH * held_out.folds.blocks.side
    for step in (1 / _LENGTH_STEP, _LENGTH_STEP):
        rung = first
        while held_out.loss(rung) <= min(map(held_out.loss, ladder)) or len(ladder) < 3:
            rung = replace(rung, length=rung.length * step)
            if not shortest <= rung.length <= longest:
                break
            ladder.append(rung)
    return min(ladder, key=held_out.loss)


def _hardest_part(folds: Folds, rigid: Stiffness) -> Folds:
    """Of the squares of `_ENOUGH_CELLS` or so, the one that the rigid fit suits least."""
    cells, count = folds.cells, round(np.sqrt(len(folds) / _ENOUGH_CELLS) + 0.25)
    square = Blocks.over(*folds.blocks.bounds, folds.box.size.max() / count).number(cells.position)
    size, misfit = np.bincount(square), totals(square, _robust(cells.misfit(folds.fitted(rigid))))
    kept = square == np.argmax(misfit / np.maximum(size, size.max() / 2))
    part = cells[kept]
    return Folds(part, folds.blocks, replace(folds.start, spline=None), Box.around(part.position))


def _robust(misfit: Floats) -> Floats:
    return np.log1p(misfit / _OUTLIER_CHI_SQUARE)


def _amplitude(folds: Folds, rigid: Stiffness) -> float:
    """The size of bends that would explain the misfit of a rigid pose, beyond the offsets' own noise.

    Noise gives a cell a chi-square of 1 or 2, as its lines fix one direction or both.
    """
    misfit = folds.cells.misfit(folds.fitted(rigid))
    excess = max(misfit.sum() - 1.5 * len(misfit), 0.2 * len(misfit))
    return float(np.sqrt(excess / np.einsum("kii->", folds.cells.precision)))
