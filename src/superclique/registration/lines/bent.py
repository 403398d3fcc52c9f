"""Bent proposals. Each is fitted to part of the map, and tried on the rest."""

from dataclasses import replace
from functools import reduce

import numpy as np

from ...arrays import Ints, Mask, totals
from ...pose.warp import Warp
from ...relations.alongside import parts_alongside
from ...relations.joining import join_collinear
from ...segments.grid import grid_of
from ..types import Search
from ..verdict import ENOUGH, RIVAL_SHARE, convinces
from .bends import COARSE, FINE, block_ballot, voted_warp
from .growth.growing import Growth, GrowthSetting
from .growth.seeds import GrownSeed, grown_seeds
from .scene import SegmentSets
from .starts import LOOK_BEYOND
from .tolerance import first_noise, least_noise
from .trials import PoseTrial, chessboard, try_pose

# Judgements, unless a source is given.
_SHARED_LINES = 15.0  # nats: what a bent warp can learn of the held-out part through lines that enter both
# In fields and grains: a street goes on past a missing block, and need not be dead straight.
_GAP, _ASTRAY = 1.2, 0.4
_FOLDS, _REFUTATIONS = 8, 2  # in steep ground a growth seldom survives the loss of more than an eighth
_MOST_GROWTHS = 5  # that are compared as rivals
_FEWEST_TO_GROW = 60  # segments on each side; what is held out of fewer could not convince


def _folds(scene: SegmentSets) -> Ints:
    """Deal the map's segments into folds by the squares of a chessboard, whose white ones get the even folds.

    Segments that continue one another stay together. A bent warp can lay any street on any other, and
    the rest of that street must not then pass for evidence.
    """
    kinds, gap = np.zeros(len(scene.model), int), _GAP * scene.spacing
    strokes, stroke = join_collinear(scene.model, kinds, gap=gap, tolerance=_ASTRAY * scene.grain)
    row, column = chessboard(scene, strokes)
    return ((column + 3 * row) % _FOLDS)[stroke]


def _unseen(scene: SegmentSets, held: Mask) -> Mask:
    """The held-out lines, less those that run close beside one that was seen, as a lane's hedges do."""
    rows = np.flatnonzero(held)
    row, other, shares = parts_alongside(scene.model[rows], scene.grid, scene.grain)
    beside = totals(row, np.abs(shares[:, 1] - shares[:, 0]) * ~held[other], len(rows))
    return np.bincount(rows[beside < 0.5], minlength=len(held)) > 0


def voted_trials(scene: SegmentSets, search: Search, base: Warp, cost: float) -> list[PoseTrial]:
    """Let the blocks of half the map vote for bends of `base`. The better trial, if any."""
    if search.stiffness and not search.stiffness.amplitude:
        return []
    ballot, held = block_ballot(scene, search, base), _folds(scene) % 2 > 0
    scene = scene.under(base, ballot.cell * ballot.radius)
    if held.all() or not (held.any() and len(scene.data)):
        return []
    voters, noise = replace(scene, grid=grid_of(scene.model[~held])), first_noise(scene, search, base)
    warps = [voted_warp(voters, base, ballot, level) for level in (COARSE, FINE)]
    unseen = _unseen(scene, held)
    trials = [try_pose(scene, warp, noise, "shift", cost + _SHARED_LINES, unseen) for warp in warps if warp]
    return sorted(trials, key=lambda trial: (not convinces(trial), -trial.nats))[:1]


def grown_trials(scene: SegmentSets, search: Search, prior: Warp | None) -> list[PoseTrial]:
    """Grow warps from wedges of junctions, near a `prior` or else at any pose. The trials, best first."""
    reach = LOOK_BEYOND * search.reach + scene.spacing
    scene = scene.under(prior, reach) if prior else scene
    if min(len(scene.data), len(scene.model)) < _FEWEST_TO_GROW:
        return []
    if prior:
        setting = GrowthSetting.of(scene, prior(scene.data), least_noise(search, prior))
    else:
        setting = GrowthSetting.of(scene, scene.data, search.noise)
    for found, cost in grown_seeds(setting, reach if prior else None):
        if found:
            best, growth = _cross_validated(found[0], _folds(scene), search, cost + _SHARED_LINES)
            if convinces(best):
                return _with_rivals(best, growth, found[1:_MOST_GROWTHS], search)
    return []


def _cross_validated(grown: GrownSeed, folds: Ints, search: Search, cost: float) -> tuple[PoseTrial, Growth]:
    """Regrow a seed without one fold after another, and add up the trials until the matter is clear.

    Also returns the growth that they vouch for. A seed may grow astray once and not again, so that is the
    one that did best, grown on over the whole map, or else the first growth if that agrees and is better.
    """
    seed, setting, refuted = grown.seed, grown.seed.setting, 0
    checks = np.isin(np.arange(len(folds)), seed.matches.line)  # these chose the seed, and are never scored
    tries: list[tuple[PoseTrial, Growth]] = []
    for fold in np.unique(folds):
        growth = max(
            seed.without(folds == fold).spread().alternated(), seed, key=lambda each: each.matched.sum()
        )
        warp, unseen = growth.warp(search), _unseen(setting.scene, folds == fold) & ~checks
        trial = try_pose(setting.scene, warp, first_noise(setting.scene, search, warp), "shift", cost, unseen)
        tries.append((trial, growth))
        total = reduce(PoseTrial.plus, (trial for trial, _ in tries))
        # A seed may wither for want of the very lines that are held out, which refutes nothing.
        refuted += growth.nats > grown.growth.nats / 2 and trial.nats < ENOUGH
        if total.is_clear or refuted == _REFUTATIONS:
            break
    growth = replace(max(tries, key=lambda pair: pair[0].nats)[1], setting=setting)
    if not convinces(total):
        return total, growth
    growth = growth.spread().alternated()
    if growth.contradicts(grown.growth):
        return total, growth
    return total, max(growth, grown.growth, key=lambda each: each.nats)


def _with_rivals(best: PoseTrial, whole: Growth, others: list[GrownSeed], search: Search) -> list[PoseTrial]:
    """The best trial and its rivals: the growths that contradict it, and are nearly as good."""
    rivals = []
    for other in others:
        if whole.contradicts(other.growth) and other.growth.nats > RIVAL_SHARE * whole.nats:
            # Growths that have seen the whole map compare better than their trials, which may have withered.
            nats = best.nats * other.growth.nats / whole.nats
            rivals.append(replace(best, warp=other.growth.warp(search), nats=nats))
    return [replace(best, warp=whole.warp(search, tuned=True)), *rivals]
