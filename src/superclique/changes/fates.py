"""The fate of each stretch: it stands on the last date, or it went on one of them.

Offset, fate and variety are chains along each stroke (`chain.py`), so that neighbours share them. The fates
are: standing, a gap from each of the dates that are tried, and the loss of a whole arc from each.
"""

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from ..compute import in_chunks, kernel
from ..simd import LANES, full, load_part, store_part
from .borders import without_border
from .chain import VARIETIES, Emissions, Marginals, Transitions, sweep
from .dating import Pooled
from .emissions import LookTable, likelihoods, scratch
from .priors import Priors
from .responses import Responses, random_effects
from .stretches import Stretches

EPOCHS = 6
"""The most dates within a series on which a loss is tried. The chains take time in proportion."""

# These save time, and are judgements. Holding near lines at one offset doubled the false losses of one image.
_NEAR = 0.98  # of the lines that are not astray lie within the offsets that count as near
_NEGLIGIBLE = np.log(0.1)  # the log odds that a line lies further off, below which it is not sought there
_STROKES = 256  # in one task


def posteriors(
    stretches: Stretches, borders: Floats, responses: Responses, priors: Priors, tried: Ints
) -> Marginals:
    """The marginals of the chains, for losses that first show on the dates `tried`.

    `borders` (arcs, dates) are the log likelihood ratios of a step along each arc.
    Most lines lie where they are drawn, so only the strokes that may not are followed at every offset.
    """
    offsets, epochs = responses.offsets, len(tried)
    fates, until = _fate_priors(priors, responses.dates, tried), np.append(tried, responses.dates)
    doubt = np.zeros((len(borders), epochs + 1), np.float32)
    if epochs > 1:
        doubt[:, 1:-1] = Pooled.as_drawn(stretches.arcs, responses, borders, priors).doubt(tried[1:])
    looks = LookTable.of(priors, until, doubt, stretches.arcs.size)
    # A gap leaves the border as it was.
    of_fate = np.ones((len(stretches.arcs.size), 1 + 2 * epochs), np.float32)
    each = without_border(borders, tried, priors) / stretches.arcs.size[:, None].astype("f")
    of_fate[:, -epochs:] = np.exp(np.maximum(each, -30))  # less would be denormal, and slow

    low = int(np.searchsorted(np.cumsum(priors.in_place(offsets)) / (1 - priors.astray), (1 - _NEAR) / 2))
    wide = np.zeros(len(stretches.strokes.size), bool)
    if low:
        odds = np.log(priors.of_offsets(offsets) / priors.shares.sum()).astype(np.float32)
        _find_strays(
            stretches.sides.edges, stretches.strokes.number, responses, odds, low, priors.spread, wide
        )
    sizes = 1 + 2 * epochs, len(offsets), VARIETIES
    found = Marginals(*(np.zeros((len(stretches), size), np.float32) for size in sizes))
    for strokes, first in ((np.flatnonzero(~wide), low), (np.flatnonzero(wide), 0)):
        if len(strokes):
            moves = priors.transitions(offsets[first : len(offsets) - first], fates, len(offsets))
            layout = strokes, stretches.strokes.edges, stretches.arcs.number
            in_chunks(
                _follow, len(strokes), _STROKES, *layout, responses, looks, of_fate, moves, first, found
            )
    return found


@kernel
def _follow(
    begin: int,
    end: int,
    strokes: Ints,
    edges: Ints,
    arc: Ints,
    responses: Responses,
    looks: LookTable,
    of_fate: Floats,
    moves: Transitions,
    low: int,
    found: Marginals,
) -> None:
    longest, epochs, look = 0, len(looks.until) - 1, np.empty(len(moves.fate), np.int64)
    for k in range(begin, end):
        longest = max(longest, edges[strokes[k] + 1] - edges[strokes[k]])
    for fate in range(len(look)):
        look[fate] = (fate - 1) % epochs if fate else epochs
    seen = Emissions(np.empty((longest, len(moves.offset), epochs + 1, VARIETIES), np.float32), look, of_fate)
    room = np.empty((longest + 2, len(moves.offset), len(look), VARIETIES), np.float32)
    work = scratch(epochs + 1, responses.border.shape[1])
    for k in range(begin, end):
        start, stop = edges[strokes[k]], edges[strokes[k] + 1]
        likelihoods(start, stop, arc, responses, looks, low, work, seen.looks)
        sweep(start, stop, arc, seen, moves, room, low, found)


@kernel
def _find_strays(
    sides: Ints, stroke: Ints, seen: Responses, odds: Floats, low: int, spread: float, strays: Mask
) -> None:
    """Mark the strokes that show a line at the first or last `low` offsets, along any side.

    `odds` are the prior log odds of a line at each offset against none.
    """
    ratios = np.empty(len(odds), np.float32)
    for side in range(len(sides) - 1):
        for first in range(0, len(odds), LANES):
            score, information = full(0), np.float32(0)
            for i in range(sides[side], sides[side + 1]):
                for date in range(len(seen.contrast)):
                    weight, ridge, relief = (
                        seen.weight[i, date],
                        seen.expected[i, date],
                        seen.expected_relief[i, date],
                    )
                    shown = ridge * load_part(seen.ridge, (i, date, first))
                    score += weight * (shown + relief * load_part(seen.relief, (i, date, first)))
                    information += weight * (ridge**2 + relief**2)
            ratio = score - information / 2 + random_effects(score - information, information, spread)
            store_part(ratios, (first,), ratio + load_part(odds, (first,)))
        near, far = 0.0, -np.inf
        for d in range(len(odds)):
            if low <= d < len(odds) - low:
                near = max(near, ratios[d])
            else:
                far = max(far, ratios[d])
        strays[stroke[sides[side]]] |= far > near + _NEGLIGIBLE


def change_dates(dates: int, epochs: int) -> Ints:
    """The first dates of absence that the chain tries: 0, and about `epochs` more, closest at the end."""
    if dates - 1 <= epochs or not epochs:
        return np.arange(min(dates, epochs + 1))
    absent = np.round(np.linspace(1, (dates - 1) ** 0.6, epochs, endpoint=False) ** (1 / 0.6)).astype(int)
    return np.unique(np.append(0, dates - absent))


def _fate_priors(priors: Priors, dates: int, tried: Ints) -> Floats:
    """(2, len(tried)). A date within the series that is tried stands for those that are nearest to it."""
    date = np.arange(dates)[:, None]
    distance = np.abs(date - tried) + dates * (tried == 0) * (date > 0)
    return np.array([totals(distance.argmin(axis=1), each) for each in priors.of_change(dates)])
