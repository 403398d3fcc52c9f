"""Placing one patch of the map on the image by the pixels' votes, and weighing that against its rivals.

All evidence here is held out: how much better than chance each block's votes are foretold by the other
blocks, in nats (`pose.field`).
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..compute import in_threads
from ..io.rasters import Raster
from ..pose.field import ShiftField, shift_field
from ..segments.geometry import bounds, lengths, middles, steps
from .correlation import vote_surfaces

LARGEST_BLOCK = 48.0
"""In cells. A larger block would smear the votes in hilly ground."""

_SMALLEST_BLOCK = 20.0
_BLOCKS_ON_A_SIDE = 4.5  # at least, where the patch allows: blocks check one another
# The weights of the ridge and step votes for: ridges, valleys, steps, and either line on a step.
_LOOKS = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.7, 0.7), (-0.7, 0.7))
_CLARITIES = (
    0.17,
    0.1,
)  # the z-score that a true placement is taken to reach, for the root of a cell of line
_CLEAREST = 3.0  # z-score of a block
_BENDS = (0.3, 0.7, 1.5)  # cells by which the shifts of neighbouring blocks differ
_PEAK = 4.0  # cells: shifts closer than this are the same placement
_SLIDE = np.arange(-12, 13, 2)


@dataclass(frozen=True, eq=False)
class PatchFit:
    """The best placement of a patch. Rows are the blocks that hold lines; lengths are in pixels.

    `rival` is the evidence of the best other placement, which has `rival_shift`. `sliding` is the evidence
    left if the patch may slide freely along its lines' main direction, or across it.
    """

    centre: Floats
    shift: Floats
    confidence: Floats
    evidence: float
    rival: float
    rival_shift: Floats
    sliding: float
    slide: Floats  # (2,) a step in the direction that is least well fixed
    reach: float
    block: float  # the side of a block


@dataclass(frozen=True)
class _Hypothesis:
    look: tuple[float, float]
    clarity: float = _CLARITIES[0]
    bend: float = _BENDS[1]


@dataclass(frozen=True, eq=False)
class _Votes:
    surfaces: Floats  # (2, rows, columns, size, size)
    length: Floats  # (rows, columns): the cells of line in each block

    def scores(self, hypothesis: _Hypothesis) -> Floats:
        """Log likelihoods of each shift: a z-score times the z-score expected at the true shift."""
        ridge, step = hypothesis.look
        votes = ridge * self.surfaces[0] + step * self.surfaces[1]
        # Lines in a row vote alike, which the block's own spread measures. Its floor keeps a block
        # that is mostly on nodata quiet.
        root = np.sqrt(self.length)
        spread = np.maximum(votes.std(axis=(2, 3)), 0.7 * root + 1e-6)
        gain = np.minimum(hypothesis.clarity * root, _CLEAREST) / spread
        return votes * gain[..., None, None].astype(np.float32)


def place_patch(raster: Raster, task: tuple[Floats, int, int]) -> PatchFit:
    """Place short `pieces` (n, 2, 2) within `reach` cells of `cell` pixels; the task holds those three."""
    pieces, reach, cell = task
    middle, length = middles(pieces), lengths(pieces)
    side = _block_side(middle, cell)
    block, shape = _blocks(middle, side)
    surfaces = np.zeros((2, shape[0] * shape[1], 2 * reach + 1, 2 * reach + 1), np.float32)
    surfaces[:, : block.max() + 1] = vote_surfaces(raster, pieces, block, reach, cell)
    total = np.bincount(block, length, surfaces.shape[1])
    votes = _Votes(surfaces.reshape(2, *shape, *surfaces.shape[2:]), total.reshape(shape) / cell)

    hypothesis, field = _best_hypothesis(votes)
    scores, directions = votes.scores(hypothesis), _main_directions(pieces)
    others = [_without_peak(scores, field), *(_slid(scores, direction) for direction in directions)]
    rival, *slid = in_threads(lambda each: _solve(each, hypothesis), others)
    loosest = int(np.argmax([_evidence(each) for each in slid]))

    held = total > 0
    centre = np.column_stack([np.bincount(block, length * x, len(total))[held] for x in middle.T])
    return PatchFit(
        centre=centre / total[held, None],
        shift=field.shift.reshape(-1, 2)[held] * cell,
        confidence=field.confidence.ravel()[held],
        evidence=_evidence(field),
        rival=_evidence(rival),
        rival_shift=rival.shift.reshape(-1, 2)[held] * cell,
        sliding=_evidence(slid[loosest]),
        slide=directions[loosest] * _SLIDE[-1] * cell,
        reach=reach * cell,
        block=side,
    )


def _block_side(xy: Floats, cell: int) -> float:
    low, high = bounds(xy)
    side = np.sqrt((high - low).prod()) / _BLOCKS_ON_A_SIDE
    return float(np.clip(side, _SMALLEST_BLOCK * cell, LARGEST_BLOCK * cell))


def _blocks(xy: Floats, side: float) -> tuple[Ints, tuple[int, int]]:
    """Each point's block, numbered row by row, and the number of rows and columns."""
    low, high = bounds(xy)
    size = high - low + 1e-6
    count = np.maximum(np.round(size / side), 1).astype(int)
    column, row = ((xy - low) / size * count).astype(np.intp).T
    return row * count[0] + column, (int(count[1]), int(count[0]))


def _best_hypothesis(votes: _Votes) -> tuple[_Hypothesis, ShiftField]:
    """How the lines look, then how clearly, then how much the shift bends: each by the evidence."""
    fields: dict[_Hypothesis, ShiftField] = {}

    def best_with(candidates: list[_Hypothesis]) -> _Hypothesis:
        new = [each for each in candidates if each not in fields]
        fields.update(zip(new, in_threads(lambda each: _solve(votes.scores(each), each), new), strict=True))
        return max(fields, key=lambda each: _evidence(fields[each]))

    best = best_with([_Hypothesis(look) for look in _LOOKS])
    best = best_with([replace(best, clarity=clarity, bend=bend) for clarity in _CLARITIES for bend in _BENDS])
    return best, fields[best]


def _solve(scores: Floats, hypothesis: _Hypothesis) -> ShiftField:
    return shift_field(lambda rows, columns: scores[rows, columns], scores.shape[:2], hypothesis.bend)


def _evidence(field: ShiftField) -> float:
    return float(field.support.sum())


def _without_peak(scores: Floats, field: ShiftField) -> Floats:
    axis = np.arange(scores.shape[2], dtype=np.float32) - scores.shape[2] // 2
    x, y = (axis - field.shift[..., k, None].astype(np.float32) for k in range(2))
    near = y[..., :, None] ** 2 + x[..., None, :] ** 2 < _PEAK**2
    return np.where(near, np.minimum(scores, 0), scores)


def _slid(scores: Floats, direction: Floats) -> Floats:
    """The scores averaged along a direction, which leaves the votes of the lines that run that way."""
    moves = np.round(np.outer(_SLIDE, direction[::-1])).astype(int)
    return sum(np.roll(scores, move, axis=(2, 3)) for move in moves) / np.float32(len(moves))


def _main_directions(pieces: Floats) -> Floats:
    """(2, 2): the unit vectors of the commonest direction of the lines, and of its perpendicular."""
    step = steps(pieces) @ [1, 1j]
    angles = np.radians(np.arange(180))
    along = np.bincount(np.round(np.angle(step, deg=True)).astype(int) % 180, np.abs(step), 180)
    angle = angles[(np.cos(angles[:, None] - angles) ** 200 @ along).argmax()]
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
