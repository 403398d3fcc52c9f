"""What the pixels say of each map feature: is it there, judged by what such lines show in this scene?

Against "nothing is there" stand three ways to be there:

    whole:  one kind of line, with one ridge contrast all along
    patchy: each cell is there or not by itself, and has its own contrast
    astray: a line lies within a few pixels, but not where the map draws it
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, logsumexp

from ..arrays import Floats, Ints
from ..maps.placement import Placement
from ..radar.appearance import KINDS, Kinds, kind_log_ratios, learn_kinds, log_ratio
from ..segments.geometry import thinned
from .cells import Cells, pooled_cells
from .findings import Findings, weighted_means

_WAYS = np.log([0.87, 0.1, 0.03])  # whole, patchy, astray
_SAMPLE = 4000
_NOISE_STEP = 1.2
_NOISE_DOUBT = 0.25  # the standard deviation of the log of the noise that the controls gave
_EM_ROUNDS = 10
_CALMEST = 0.2  # of the noise: the least that is speckle, and so differs between images
_PLAIN = 3.0  # dB: a ridge expected to be this high would rarely be hidden by chance
_BLANK_CELLS = 30  # the whole map's blank share counts as this many cells where a ridge would be plain
_GONE = 0.02, 0.3  # the least and most of a map that is taken to be gone
_HIDDEN_STEPS = 0.4  # for each border that shows as a step, those with the same crop on both sides
_LOOKALIKE = 0.01  # the chance that something else lies just where a line was
_SHOWN = np.log(3)  # the least log likelihood ratio of a matched feature
_SURE = 0.1  # the largest `p_missing` of one


def pixel_findings(scenes: Sequence[Placement]) -> Findings:
    """The findings of one or more registered images, for the features of the first one's map."""
    count, cells = len(scenes[0].inputs.map_layer.ids), pooled_cells(scenes)
    if not len(cells.parts):
        return Findings.nothing(count)
    cells, kinds = _calibrated(cells)
    feature = cells.parts.line
    ridges, steps = kind_log_ratios(kinds, cells.contrasts, cells.weights, cells.strength, cells.flanks)
    by_cell = logsumexp(ridges + steps + _log_shares(kinds), axis=0)
    unrest, blank = _unrest_ratios(cells, by_cell, 1 - kinds.share.sum())
    steps, by_cell = steps + unrest, by_cell + unrest
    ways = np.stack(
        [_whole(cells, kinds, steps, count), _patchy(by_cell, feature, count), _astray(cells, count)]
    )
    ways += _WAYS[:, None]
    ratio = logsumexp(ways, axis=0)
    p_missing = _p_missing(ratio, _blank_where_plain(cells, kinds, by_cell, blank), kinds)
    matched = (p_missing < _SURE) & (ratio > _SHOWN)

    patchy = np.exp(ways[1] - ratio)[feature]
    shows = matched[feature] & (1 - patchy + patchy * expit(by_cell) > 0.5)
    weight = cells.weights[:, 0]
    return Findings(
        matched=matched,
        p_missing=p_missing,
        observed=np.minimum(np.bincount(feature, cells.observed * cells.parts.size, count), 1),
        seen=cells.parts[shows],
        offset=weighted_means(feature, cells.offset, weight * shows, count),
        more={"contrast": weighted_means(feature, cells.contrasts[:, 0], weight, count)},
    )


def _calibrated(cells: Cells) -> tuple[Cells, Kinds]:
    """The kinds of line, and the cells with the weights that fit them best.

    Speckle averages out over images and the ground's texture does not, so pooled weights may be up to
    as many times too high as there are images.
    """
    sample = thinned(np.arange(len(cells.parts)), _SAMPLE)
    contrasts, weights = cells.contrasts[sample], cells.weights[sample]
    strength, flanks = cells.strength[sample], cells.flanks[sample]
    pooled = np.log(cells.images.mean())

    def fitted(power: int) -> tuple[float, float, Kinds]:
        excess = power * np.log(_NOISE_STEP)
        scaled = weights / np.exp(excess)
        kinds = learn_kinds(contrasts, scaled, strength, flanks)
        ratios = kind_log_ratios(kinds, contrasts, scaled, strength, flanks).sum(axis=0)
        shown = logsumexp(ratios, axis=0, b=kinds.share[:, None])
        mixture = np.logaddexp(shown, np.log(1 - kinds.share.sum())).sum()
        noise = (np.log(scaled) - scaled * contrasts**2).sum() / 2
        return mixture + noise - ((excess - pooled / 2) / (_NOISE_DOUBT + pooled / 4)) ** 2 / 2, excess, kinds

    powers = range(-4, int(pooled / np.log(_NOISE_STEP)) + 3)
    _, excess, kinds = max(map(fitted, powers), key=lambda fit: fit[0])
    nearby = cells.nearby / np.exp(max(excess, 0))
    return replace(cells, weights=cells.weights / np.exp(excess), nearby=nearby), kinds


def _log_shares(kinds: Kinds) -> Floats:
    return np.log(kinds.share / kinds.share.sum())[:, None]


def _unrest_ratios(cells: Cells, by_cell: Floats, blank: float) -> tuple[Floats, float]:
    """The log likelihood ratios of a border, from how each cell's step changes between the images.

    That chi-square has one scale where nothing is, and a larger one at borders. Both are fitted by EM, with
    the share of `blank` cells, which is returned too.
    """
    freedom, ratios = cells.images - 1, np.zeros(len(by_cell))
    for _ in range(_EM_ROUNDS if freedom.any() else 0):
        nothing = expit(logit(blank) - by_cell - ratios)
        calm, restless = ((each @ cells.unrest + 1) / (each @ freedom + 1) for each in (nothing, 1 - nothing))
        calm = np.clip(calm, _CALMEST, 1)
        spread = max(restless / calm, 1)
        ratios = (cells.unrest / calm * (1 - 1 / spread) - freedom * np.log(spread)) / 2
        blank = (nothing.sum() + 0.5) / (len(nothing) + 2)
    return ratios, blank


def _blank_where_plain(cells: Cells, kinds: Kinds, by_cell: Floats, blank: float) -> float:
    """The `blank` share, lowered if fewer cells are blank where the ground is dark enough to show a ridge.

    The excess is then of hedges that are as bright as their fields, and not of hedges that are gone.
    """
    ratios = by_cell[kinds.expected(cells.strength, cells.flanks)[KINDS.index("ridge")] > _PLAIN]
    share = blank
    for _ in range(_EM_ROUNDS if kinds.commonest == "ridge" else 0):
        share = (expit(logit(share) - ratios).sum() + _BLANK_CELLS * blank) / (len(ratios) + _BLANK_CELLS)
    return min(share, blank)


def _whole(cells: Cells, kinds: Kinds, steps: Floats, count: int) -> Floats:
    feature, weight = cells.parts.line, cells.weights[:, 0]
    ridge, strength, flanks = (
        np.nan_to_num(weighted_means(feature, values, weight, count))
        for values in (cells.contrasts[:, 0], cells.strength, cells.flanks)
    )
    total = np.bincount(feature, weight, count).astype(float)
    ridges = log_ratio(ridge, total, kinds.expected(strength, flanks), kinds.variance[:, :1])
    # The cells of a feature often lie between the same two fields, so their steps are far from independent.
    root = np.sqrt(np.maximum(np.bincount(feature, minlength=count), 1))
    steps = np.array([np.bincount(feature, each, count) for each in steps]) / root
    return logsumexp(ridges + steps + _log_shares(kinds), axis=0)


def _patchy(by_cell: Floats, feature: Ints, count: int) -> Floats:
    """The mean likelihood ratio over every choice of at least one cell that is there."""
    cells = np.maximum(np.bincount(feature, minlength=count), 1)
    every = np.maximum(np.bincount(feature, np.logaddexp(0, by_cell), count), 1e-300)
    return every + np.log(-np.expm1(-every)) - cells * np.log(2) - np.log1p(-(0.5**cells))


def _astray(cells: Cells, count: int) -> Floats:
    feature = cells.parts.line
    return np.bincount(feature, cells.nearby, count) / np.sqrt(
        np.maximum(np.bincount(feature, minlength=count), 1)
    )


def _p_missing(ratio: Floats, blank: float, kinds: Kinds) -> Floats:
    """The lines that show nothing are partly gone, and partly of a sort that radar does not show."""
    blank = max(blank, _GONE[0])
    gone = np.clip(
        blank - _HIDDEN_STEPS * kinds.share[KINDS.index("step")] * (kinds.commonest == "step"), *_GONE
    )
    against_chance = -np.logaddexp(np.log1p(-_LOOKALIKE) - ratio, np.log(_LOOKALIKE))
    return gone / blank * expit(logit(blank) - against_chance)
