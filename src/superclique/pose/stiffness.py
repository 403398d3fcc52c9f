"""How stiff a warp should be, chosen by how well it predicts held-out blocks."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, totals
from .blocks import Blocks
from .fit import Pose, Stiffness
from .folds import FOLDS, Folds
from .offsets import Offsets
from .spline import Box
from .variogram import shared_by_lines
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
# Standard errors of a shared misfit, from which one kind of bend is tried, and all. With a first of 2,
# `benchmarks/accuracy.py` lost the bends of small scenes. Rigid scenes reached 3.4.
_HINT, _PLAIN = 1.0, 4.0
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
        return bool(gain.sum() > max(significant * gain.std() * np.sqrt(len(gain)), worthwhile))


def choose_stiffness(
    offsets: Offsets, start: Warp, *, block: float | None = None, one_way: bool = True, sure: bool = False
) -> Stiffness:
    """The prior that best predicts held-out blocks of side `block`; the stiffer one when in doubt.

    Unless `one_way` is false, bends in a single direction are tried too. If they are `sure`, some are taken.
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
    agreement = np.inf if sure else _agreement(offsets, whole.folds, rigid)
    if agreement < _HINT:
        return rigid
    if len(whole.folds) < 2 * _ENOUGH_CELLS:
        first = _first_bends(whole.folds, rigid)
        if agreement < _PLAIN and whole.loss(first) > whole.loss(rigid):
            return rigid
        bent = _best_bends(whole, first, one_way)
        return bent if sure or whole.prefers(bent, rigid) else rigid
    # In a large scene the hardest ground decides, or one hill in a plain would count for nothing.
    part = _HeldOutLosses(_hardest_part(whole.folds, rigid))
    bent = _best_bends(part, _first_bends(part.folds, rigid), one_way)
    least = _first_bends(whole.folds, rigid).amplitude / _AMPLITUDE_STEP
    bent = replace(bent, amplitude=max(bent.amplitude, least))
    return bent if sure or part.prefers(bent, rigid) or whole.prefers(bent, rigid) else rigid


def _agreement(offsets: Offsets, folds: Folds, rigid: Stiffness) -> float:
    """By how many standard errors different lines share the misfit of a rigid pose with their neighbours."""
    residual, blocks = offsets.residuals(folds.fitted(rigid)), folds.blocks
    grids = (Blocks.over(*blocks.bounds, count * blocks.side) for count in _NEIGHBOURHOODS)
    return max(each.variance / each.doubt for each in (shared_by_lines(offsets, residual, g) for g in grids))


def _first_bends(folds: Folds, rigid: Stiffness) -> Stiffness:
    """Bends of the usual length that would explain the misfit of a rigid pose, beyond the offsets' noise.

    Noise gives a cell a chi-square of 1 or 2, as its lines fix one direction or both.
    """
    misfit = folds.cells.misfit(folds.fitted(rigid))
    excess = max(misfit.sum() - 1.5 * len(misfit), 0.2 * len(misfit))
    amplitude = float(np.sqrt(excess / np.einsum("kii->", folds.cells.precision)))
    return Stiffness(rigid.pose, amplitude, min(folds.extent, _FIRST_LENGTH * folds.blocks.side))


def _best_bends(held_out: _HeldOutLosses, first: Stiffness, one_way: bool) -> Stiffness:
    """Find the length of the bends, then whether they go one way only, and then their amplitude."""
    best = _best_length(held_out, first)
    if one_way and (bends := held_out.folds.fitted(best).spline) and bends.main_way[1] > _HINT_OF_A_WAY:
        along = replace(best, amplitude=best.amplitude * np.sqrt(2), way=bends.main_way[0])
        if held_out.loss(along) < held_out.loss(best):
            best = _best_length(held_out, along)
    scaled = [replace(best, amplitude=best.amplitude * _AMPLITUDE_STEP**power) for power in (-1, 1)]
    return min(best, *scaled, key=held_out.loss)


def _best_length(held_out: _HeldOutLosses, first: Stiffness) -> Stiffness:
    """Shorten the bends for as long as that helps, and then lengthen them."""
    ladder, shortest = [first], _LEAST_LENGTH * held_out.folds.blocks.side
    for step in (1 / _LENGTH_STEP, _LENGTH_STEP):
        rung = first
        while held_out.loss(rung) <= min(map(held_out.loss, ladder)) or len(ladder) < 3:
            rung = replace(rung, length=rung.length * step)
            if not shortest <= rung.length <= held_out.folds.extent:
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
