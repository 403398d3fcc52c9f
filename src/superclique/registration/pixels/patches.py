"""Placing one patch of the map on the image by the pixels' votes, and weighing that against its rivals.

Lengths are in the cells of a picture. A shift takes the map's pieces to where the image shows them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from ...arrays import Floats, Ints, bounds, totals
from ...pose.blocks import Blocks
from ...pose.field import ShiftField, shift_field
from ...radar.pictures import Picture
from ...segments.geometry import lengths, middles, steps
from ..verdict import RIVAL_SHARE
from .votes import Energy

BLOCK = 32.0  # cells on a side, as a judgement: a larger block would smear the votes in hilly ground
PEAK = 4  # cells, as a judgement: nearer shifts are one placement, such as the two edges of a hedge

# Judgements, unless a source is given.
_FAMILIES = 4  # of directions
_MOST_RIVALS = 4  # that are reported
_FITTED_PEAK = 0.8  # a field of shifts was fitted to the votes, so its equals reach only this share of it
_CROSSWISE_GRACE = 0.15  # of the peak: the crossing lines are fewer, and so their votes noisier
# On 1,700 pairs of real chips and other chips' maps, the best z-score of n shifts passed z with a probability
# of n z exp(-z^2 / 2) / _SHIFTS_IN_A_PEAK.
_SHIFTS_IN_A_PEAK = 65.0
# The share of shifts that count as troughs, and their usual depth in standard deviations, chosen on 42 real
# chips. Mirrored maps of a polder reached 1.5. A strong peak's own echoes may go further, hence a limit.
_TROUGH, _USUAL_DEPTH, _MOST_DISPERSED = 0.025, 1.1, 1.5
_LUCK_OF_A_FIELD = 8.0  # nats, over twice the most that real chips gave to 630 other chips' maps
_CLARITY, _CLEAREST = 0.25, 3.0  # the z-score taken for a true shift: for the root of a cell of line; at most
_SOME_SUPPORT = 5.0  # nats, without which no other bend is tried


@dataclass(frozen=True)
class BlockBallot:
    """Blocks with a side of `block` vote on shifts of up to `reach`.

    `bends` are the amounts tried, likeliest first, by which the shifts of neighbouring blocks differ. With
    none, all blocks move as one, and a shift beyond `limit` wins only if it has no rival within.
    """

    reach: int
    block: float
    bends: tuple[float, ...] = ()
    limit: float = np.inf
    bright: bool = False  # as for `oriented_energy`


@dataclass(frozen=True, eq=False)
class BlockShifts:
    """For each block that holds lines: their `centre`, their `shift`, and the belief in it from 0 to 1.

    `nats` is the evidence for all together, and `cost` what the search could have found by chance.
    """

    centre: Floats
    shift: Floats
    confidence: Floats
    nats: float
    cost: float


@dataclass(frozen=True, eq=False)
class PatchVote:
    """The best placement of a patch. `crosswise` is its evidence without the lines that run `along`.

    Each rival is a shift from the best placement, and its evidence in nats.
    """

    best: BlockShifts
    crosswise: float
    along: Floats
    rivals: list[tuple[Floats, float]]


def patches_of(xy: Floats, side: float, overlap: float = 0.0) -> list[Ints]:
    """The rows of the points in or near each square of about `side` that has any."""
    squares = Blocks.over(*bounds(xy), side)
    corners = overlap * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)] if overlap else [(0, 0)])
    keys = np.sort(
        [squares.number(xy + corner) * len(xy) + np.arange(len(xy)) for corner in corners], axis=None
    )
    patch, point = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(xy))
    return np.split(point, np.flatnonzero(np.diff(patch)) + 1)


def patch_vote(picture: Picture, task: tuple[Floats, BlockBallot]) -> PatchVote:
    """Place short pieces (n, 2, 2) of line, and then let each family of directions vote on that placement."""
    pieces, ballot = task
    energy = Energy.around(picture, pieces, ballot.reach * (1.5 if ballot.bends else 1), ballot.bright)
    best, block, gain = _placed(energy, pieces, ballot)
    middle = np.round(np.median(best.shift, axis=0))
    moved = pieces + (best.shift[block] - middle)[:, None] if ballot.bends else pieces
    family, directions = _families(pieces)
    votes = energy.votes(moved, gain[block], family, _FAMILIES, ballot.reach)
    length = np.bincount(family, lengths(pieces), _FAMILIES)
    peak = tuple(np.clip(middle[::-1].astype(int) + ballot.reach, 0, 2 * ballot.reach))

    total = votes.sum(axis=0)
    without = (total[peak] - votes[:, *peak]) / np.sqrt(np.maximum(length.sum() - length, 1))
    main = int(without.argmin())
    share = np.minimum(max(without[main], 0) ** 2 * length.sum() / max(total[peak] ** 2, 1e-9), 1)
    heights = [each / max(each[peak], 1e-9) for each in (total, total - votes[main])]
    height = np.minimum(heights[0], heights[1] + _CROSSWISE_GRACE) / (_FITTED_PEAK if ballot.bends else 1)
    rivals = [(shift, min(level, 1) ** 2 * best.nats) for shift, level in _other_peaks(height, peak)]
    return PatchVote(best, float(share * best.nats), directions[main], rivals)


def _placed(energy: Energy, pieces: Floats, ballot: BlockBallot) -> tuple[BlockShifts, Ints, Floats]:
    """The blocks' shifts, each piece's block among them, and the factor that scales each block's votes."""
    blocks, number, total, centre = blocks_of(pieces, ballot.block)
    scores, gain = energy.scores(pieces, number, len(blocks), ballot.reach)
    held = total > 0
    if ballot.bends:
        likelihood = log_likelihood(scores, total, blocks)
        fields = [field_of(likelihood, ballot.bends[0])]
        if fields[0].support.sum() >= _SOME_SUPPORT:
            fields += [field_of(likelihood, bend) for bend in ballot.bends[1:]]
        field = max(fields, key=lambda each: each.support.sum())
        nats = float(field.support.ravel()[held].sum()) / 2  # it counts each agreement of two blocks twice
        shift, confidence = field.shift.reshape(-1, 2)[held], field.confidence.ravel()[held]
        best = BlockShifts(centre, shift, confidence, nats, _LUCK_OF_A_FIELD)
    else:
        shift, nats, cost = best_shift(scores.sum(axis=0) / np.sqrt(total.sum()), ballot.limit)
        best = BlockShifts(centre, np.tile(shift, (len(centre), 1)), np.ones(len(centre)), nats, cost)
    return best, (np.cumsum(held) - 1)[number], gain[held]


def blocks_of(pieces: Floats, side: float) -> tuple[Blocks, Ints, Floats, Floats]:
    """Blocks over the pieces, each piece's block, the length in each, and the centre of each that has any."""
    middle, length = middles(pieces), lengths(pieces)
    blocks = Blocks.over(*bounds(middle), side)
    number = blocks.number(middle)
    total, x, y = (totals(number, length * each, len(blocks)) for each in (1, *middle.T))
    return blocks, number, total, np.column_stack([x, y])[total > 0] / total[total > 0, None]


def best_shift(z: Floats, limit: float = np.inf) -> tuple[Floats, float, float]:
    """The peak of a square surface of z-scores, its evidence in nats, and the cost of the search."""
    axis = np.arange(len(z)) - len(z) // 2
    handicap = np.where(np.hypot(axis[:, None], axis) > limit, np.sqrt(RIVAL_SHARE), 1)
    row, column = np.unravel_index((z * handicap).argmax(), z.shape)
    shift = np.array([peak_of(z[row], int(column)), peak_of(z[:, column], int(row))]) - len(z) // 2
    height = max(float(z[row, column]), 0) / _overdispersion(z)
    return shift, height**2 / 2, float(np.log1p(z.size * height / _SHIFTS_IN_A_PEAK))


def _overdispersion(z: Floats) -> float:
    """How much more than usual chance moves a surface of z-scores.

    Where fields are laid out in rows, far blocks vote alike, and so even another map finds high peaks. The
    troughs measure that, since the true peak does not deepen them.
    """
    trough, middle = np.quantile(z, [_TROUGH, 0.5])
    return float(np.clip((trough - middle) / ndtri(_TROUGH) / _USUAL_DEPTH, 1, _MOST_DISPERSED))


def peak_of(values: Floats, at: int) -> float:
    """The top of the parabola through a local maximum and its neighbours, as a fractional index."""
    if not 0 < at < len(values) - 1:
        return at
    before, middle, after = values[at - 1 : at + 2].tolist()
    return at + min(max((after - before) / max(2 * (2 * middle - before - after), 1e-6), -0.49), 0.49)


def log_likelihood(scores: Floats, length: Floats, blocks: Blocks) -> Floats:
    """A block's log likelihood is its z-score times the z-score that is expected at the true shift."""
    gain = np.minimum(_CLARITY, _CLEAREST / np.sqrt(np.maximum(length, 1e-9))).astype(np.float32)
    return (scores * gain[:, None, None]).reshape(*blocks.shape, *scores.shape[1:])


def field_of(likelihood: Floats, bend: float) -> ShiftField:
    """The blocks' shifts, if those of neighbours differ by about `bend`."""
    return shift_field(lambda rows, columns: likelihood[rows, columns], likelihood.shape[:2], bend)


def _families(pieces: Floats) -> tuple[Ints, Floats]:
    """Each piece's family, and each family's unit vector. The first is centred on the commonest direction."""
    step, angles = steps(pieces) @ [1, 1j], np.radians(np.arange(180))
    along = np.bincount(np.round(np.angle(step, deg=True)).astype(int) % 180, np.abs(step), 180)
    main = angles[ndimage.gaussian_filter1d(along, 4.0, mode="wrap").argmax()]
    family = np.round((np.angle(step) - main) / np.pi * _FAMILIES).astype(np.intp) % _FAMILIES
    turned = main + np.pi * np.arange(_FAMILIES) / _FAMILIES
    return family, np.column_stack([np.cos(turned), np.sin(turned)])


def _other_peaks(height: Floats, peak: tuple[int, ...]) -> list[tuple[Floats, float]]:
    """The highest local maxima away from the `peak`: their shifts from it, and their heights."""
    row, column = np.nonzero((height == ndimage.maximum_filter(height, 2 * PEAK + 1)) & (height > 0))
    shifts, levels = np.column_stack([column - peak[1], row - peak[0]]) * 1.0, height[row, column]
    order = [k for k in np.argsort(-levels, kind="stable") if np.hypot(*shifts[k]) > PEAK]
    return [(shifts[k], float(levels[k])) for k in order[:_MOST_RIVALS]]
