"""Placing one patch of the map on the image by the pixels' votes, and weighing that against its rivals.

All evidence here is held out: how much better than chance each block's votes are foretold by the other
blocks, in nats (`pose.field`).
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, bounds
from ..compute import in_threads
from ..io.rasters import Raster
from ..pose.field import ShiftField, shift_field
from ..segments.geometry import lengths, middles
from .correlation import vote_surfaces
from .rivals import SLIDE, echoes, main_directions, slid, without_peak

_SMALLEST_BLOCK = 20.0  # cells
_BLOCKS_ON_A_SIDE = 4.5  # at least, where the patch allows: blocks check one another
# The weights of the ridge and step votes for: ridges, valleys, steps, and either line on a step.
_LOOKS = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.7, 0.7), (-0.7, 0.7))
# The z-score that a true placement is taken to reach for the root of a cell of line, and at most in a block.
_CLARITIES, _CLEAREST = (0.17, 0.1), 3.0
_LEAST_SPREAD = 0.7  # of what independent pieces would give


@dataclass(frozen=True)
class Ballot:
    """Shifts of up to `reach` cells of `cell` pixels are voted on, by blocks of at most `block` cells.

    `bends` are the amounts tried, in cells, by which the shifts of neighbouring blocks differ.
    """

    reach: int
    cell: int
    block: float
    bends: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class PatchFit:
    """The best placement of a patch. Rows are the blocks that hold lines; lengths are in pixels.

    `rivals` are other placements, as their shifts and evidence. `sliding` is the evidence that is left if
    the patch may slide freely along its lines' main direction, or across it.
    """

    centre: Floats
    shift: Floats
    confidence: Floats
    support: Floats
    rivals: list[tuple[Floats, float]]
    sliding: float
    slide: Floats  # (2,) a step in the direction that is least well fixed
    block: float  # the side of a block

    @property
    def evidence(self) -> float:
        return float(self.support.sum())


@dataclass(frozen=True)
class _Hypothesis:
    look: tuple[float, float]
    clarity: float
    bend: float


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
        spread = np.maximum(votes.std(axis=(2, 3)), _LEAST_SPREAD * root + 1e-6)
        gain = np.minimum(hypothesis.clarity * root, _CLEAREST) / spread
        return votes * gain[..., None, None].astype(np.float32)


def place_patch(raster: Raster, task: tuple[Floats, Ballot]) -> PatchFit:
    """Place short pieces (n, 2, 2) of line, given in pixel coordinates."""
    pieces, ballot = task
    middle, length, cell = middles(pieces), lengths(pieces), ballot.cell
    side = _block_side(middle, ballot)
    block, shape = _blocks(middle, side)
    total = np.bincount(block, length, shape[0] * shape[1])
    surfaces = vote_surfaces(raster, pieces, (block, len(total)), ballot.reach, cell)
    votes = _Votes(surfaces.reshape(2, *shape, *surfaces.shape[2:]), total.reshape(shape) / cell)

    hypothesis, field = _best_hypothesis(votes, ballot.bends)
    scores, directions = votes.scores(hypothesis), main_directions(pieces)
    others = [without_peak(scores, field.shift), *(slid(scores, direction) for direction in directions)]
    second, *slides = in_threads(lambda each: _solve(each, hypothesis), others)
    rivals = [(shift, share * max(_evidence(field), 0)) for shift, share in echoes(scores, field.shift)]
    rivals.append((second.shift, _evidence(second)))
    loosest = int(np.argmax([_evidence(each) for each in slides]))

    held = total > 0
    centre = np.column_stack([np.bincount(block, length * x, len(total))[held] for x in middle.T])
    return PatchFit(
        centre=centre / total[held, None],
        shift=field.shift.reshape(-1, 2)[held] * cell,
        confidence=field.confidence.ravel()[held],
        support=field.support.ravel()[held],
        rivals=[(shift.reshape(-1, 2)[held] * cell, evidence) for shift, evidence in rivals],
        sliding=_evidence(slides[loosest]),
        slide=directions[loosest] * SLIDE * cell,
        block=side,
    )


def _block_side(xy: Floats, ballot: Ballot) -> float:
    low, high = bounds(xy)
    side = np.sqrt((high - low).prod()) / _BLOCKS_ON_A_SIDE
    return float(np.clip(side / ballot.cell, _SMALLEST_BLOCK, ballot.block) * ballot.cell)


def _blocks(xy: Floats, side: float) -> tuple[Ints, tuple[int, int]]:
    """Each point's block, numbered row by row, and the number of rows and columns."""
    low, high = bounds(xy)
    size = high - low + 1e-6
    count = np.maximum(np.round(size / side), 1).astype(int)
    column, row = ((xy - low) / size * count).astype(np.intp).T
    return row * count[0] + column, (int(count[1]), int(count[0]))


def _best_hypothesis(votes: _Votes, bends: tuple[float, ...]) -> tuple[_Hypothesis, ShiftField]:
    """How the lines look, then how clearly, then how much the shift bends: each by the evidence."""
    fields: dict[_Hypothesis, ShiftField] = {}

    def best_with(candidates: list[_Hypothesis]) -> _Hypothesis:
        new = [each for each in candidates if each not in fields]
        fields.update(zip(new, in_threads(lambda each: _solve(votes.scores(each), each), new), strict=True))
        return max(fields, key=lambda each: _evidence(fields[each]))

    best = best_with([_Hypothesis(look, _CLARITIES[0], bends[1]) for look in _LOOKS])
    best = best_with([replace(best, clarity=clarity, bend=bend) for clarity in _CLARITIES for bend in bends])
    return best, fields[best]


def _solve(scores: Floats, hypothesis: _Hypothesis) -> ShiftField:
    return shift_field(lambda rows, columns: scores[rows, columns], scores.shape[:2], hypothesis.bend)


def _evidence(field: ShiftField) -> float:
    return float(field.support.sum())
