"""The fate of each stretch: it stands on the last date, or it went on one of them.

Offset, fate and variety are chains along each stroke (`chain.py`), so that neighbours share them.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Mask, totals
from ..compute import in_threads
from .chain import VARIETIES, Marginals, Transitions, marginals
from .emissions import emissions_of
from .priors import Priors
from .sightings import Sightings, random_effect
from .stretches import Stretches

_EPOCHS = 6
_STATES = 1 << 20  # in one task
_NEAR = 0.98  # of the lines that are not astray lie within the offsets that count as near
_NEGLIGIBLE = np.log(0.1)  # the log odds that a line lies further off, below which it is not sought there


class Fates(NamedTuple):
    """For each stretch: the probability that it is `gone` on the last date, and the part of that which is no
    gap but the loss of a `whole` arc. `place` numbers its likeliest offset; `offset` is the mean, in units.
    """

    gone: Floats
    whole: Floats
    place: Ints
    offset: Floats


def follow(stretches: Stretches, sightings: Sightings, priors: Priors) -> Fates:
    """The fates of all stretches."""
    tried = change_dates(sightings.dates, _EPOCHS)
    gone, whole, offset = np.zeros((3, len(stretches)))
    place = np.zeros(len(stretches), np.int8)

    def run(rows: slice) -> None:
        found = posteriors(stretches[rows], sightings[rows], priors, tried)
        gone[rows], whole[rows] = (
            np.maximum(1 - found.fate[:, 0], 0),
            found.fate[:, -len(tried) :].sum(axis=1),
        )
        place[rows], offset[rows] = found.offset.argmax(axis=1), found.offset @ sightings.offsets

    in_threads(run, stretches.batches(8192))
    return Fates(gone, whole, place, offset)


def posteriors(stretches: Stretches, sightings: Sightings, priors: Priors, tried: Ints) -> Marginals:
    """The marginals of the chains, for losses that first show on the dates `tried`.

    Most lines lie where they are drawn, so only the strokes that may not are followed at every offset.
    """
    offsets, fates = sightings.offsets, _fate_priors(priors, sightings.dates, tried)
    reach = len(offsets) // 2
    near = (
        min(
            int(np.searchsorted(np.cumsum(priors.in_place(offsets)) / (1 - priors.astray), (1 + _NEAR) / 2)),
            2 * reach,
        )
        - reach
    )
    wide = _may_stray(stretches, sightings, priors, near)
    found = Marginals(
        *(np.zeros((len(wide), size), "f") for size in (1 + fates.size, len(offsets), VARIETIES))
    )
    for rows, span in ((np.flatnonzero(~wide), near), (np.flatnonzero(wide), reach)):
        window = slice(reach - span, reach + span + 1)
        moves = priors.transitions(offsets[window], fates, len(offsets))
        for batch in stretches[rows].batches(_STATES // (len(moves.offset) * len(moves.fate) * VARIETIES)):
            some = rows[batch]
            part = marginals(
                emissions_of(stretches[some], sightings.within(window)[some], priors, tried), moves
            )
            found.fate[some], found.offset[some, window], found.variety[some] = part
    return found


def _may_stray(stretches: Stretches, sightings: Sightings, priors: Priors, near: int) -> Mask:
    """Whether each stretch is on a stroke that shows a line more than `near` offsets away, along any side."""
    is_far = np.abs(np.arange(len(sightings.offsets)) - len(sightings.offsets) // 2) > near
    if not is_far.any():
        return np.zeros(len(stretches), bool)
    weight, expected, size = sightings.weight, sightings.expected, sightings.expected_relief
    score = np.einsum("ntd,nt->nd", sightings.ridge, weight * expected)
    score += np.einsum("ntd,nt->nd", sightings.relief, weight * size)
    information = sightings.signal.sum(axis=1, keepdims=True)
    score, information = stretches.sides.sums(score), stretches.sides.sums(information)
    ratio = score - information / 2 + random_effect(score - information, information, priors.spread)
    ratio += np.log(priors.of_offsets(sightings.offsets))
    otherwise = np.maximum(ratio[:, ~is_far].max(axis=1), np.log(priors.shares.sum()))
    strays = ratio[:, is_far].max(axis=1) > otherwise + _NEGLIGIBLE
    return (np.bincount(stretches.stroke, strays[stretches.sides.number]) > 0)[stretches.stroke]


def change_dates(dates: int, epochs: int) -> Ints:
    """The first dates of absence that the chain tries: 0, and about `epochs` more, closest at the end."""
    if dates - 1 <= epochs or not epochs:
        return np.arange(min(dates, epochs + 1))
    absent = np.round(np.linspace(1, (dates - 1) ** 0.6, epochs, endpoint=False) ** (1 / 0.6)).astype(int)
    return np.unique(np.r_[0, dates - absent])


def _fate_priors(priors: Priors, dates: int, tried: Ints) -> Floats:
    """(2, len(tried)). A date within the series that is tried stands for those that are nearest to it."""
    distance = (
        np.abs(np.arange(dates)[:, None] - tried) + dates * (tried == 0) * (np.arange(dates) > 0)[:, None]
    )
    return np.array([totals(distance.argmin(axis=1), each) for each in priors.of_change(dates)])


def moves_of(priors: Priors, sightings: Sightings, tried: Ints) -> Transitions:
    """The chains' moves over all the offsets of some sightings."""
    offsets = sightings.offsets
    return priors.transitions(offsets, _fate_priors(priors, sightings.dates, tried), len(offsets))
