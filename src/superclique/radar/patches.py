"""Placing one patch of the map on the image by the pixels' votes, and weighing that against its rivals.

All evidence here is held out: how much better than chance each block's votes are foretold by the other
blocks, in nats (`pose.field`).
"""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Ints
from ..compute import in_threads
from ..io.rasters import Raster
from ..pose.field import ShiftField, shift_field
from ..segments.geometry import bounds, lengths, middles, steps
from .correlation import vote_surfaces

_SMALLEST_BLOCK = 20.0  # cells
_BLOCKS_ON_A_SIDE = 4.5  # at least, where the patch allows: blocks check one another
# The weights of the ridge and step votes for: ridges, valleys, steps, and either line on a step.
_LOOKS = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.7, 0.7), (-0.7, 0.7))
_CLARITIES = (
    0.17,
    0.1,
)  # the z-score that a true placement is taken to reach, for the root of a cell of line
_CLEAREST = 3.0  # z-score of a block
_PEAK = 4.0  # cells: shifts closer than this are the same placement
_ECHOES = 4
_FULL_ECHO = 0.8  # of the first peak's height, which was fitted and so is higher than its equals
_SLIDE = np.arange(-12, 13, 2)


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
        spread = np.maximum(votes.std(axis=(2, 3)), 0.7 * root + 1e-6)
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
    scores, directions = votes.scores(hypothesis), _main_directions(pieces)
    others = [_without_peak(scores, field), *(_slid(scores, direction) for direction in directions)]
    rival, *slid = in_threads(lambda each: _solve(each, hypothesis), others)
    rivals = [(rival.shift, _evidence(rival)), *_echoes(scores, field)]
    loosest = int(np.argmax([_evidence(each) for each in slid]))

    held = total > 0
    centre = np.column_stack([np.bincount(block, length * x, len(total))[held] for x in middle.T])
    return PatchFit(
        centre=centre / total[held, None],
        shift=field.shift.reshape(-1, 2)[held] * cell,
        confidence=field.confidence.ravel()[held],
        support=field.support.ravel()[held],
        rivals=[(shift.reshape(-1, 2)[held] * cell, evidence) for shift, evidence in rivals],
        sliding=_evidence(slid[loosest]),
        slide=directions[loosest] * _SLIDE[-1] * cell,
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


def _without_peak(scores: Floats, field: ShiftField) -> Floats:
    axis = np.arange(scores.shape[2], dtype=np.float32) - scores.shape[2] // 2
    x, y = (axis - field.shift[..., k, None].astype(np.float32) for k in range(2))
    near = y[..., :, None] ** 2 + x[..., None, :] ** 2 < _PEAK**2
    return np.where(near, np.minimum(scores, 0), scores)


def _echoes(scores: Floats, field: ShiftField) -> list[tuple[Floats, float]]:
    """Copies of the placement, a whole period away, in a map that repeats itself.

    There the blocks may settle on different periods, which spoils the search for a second-best field. But
    their scores, laid over each other at their own peaks, repeat all the same.
    """
    size, reach = scores.shape[2], scores.shape[2] // 2
    total, count = np.zeros((2, 2 * size - 1, 2 * size - 1))
    corners = reach - np.round(field.shift.reshape(-1, 2)).astype(int)
    for surface, (x, y) in zip(scores.reshape(-1, size, size), corners, strict=True):
        total[y : y + size, x : x + size] += surface
        count[y : y + size, x : x + size] += surface.any()
    mean = ndimage.maximum_filter(total / np.maximum(count, count.max() / 2 + 1e-9), 3)
    # Measured from halfway there, a point on the streak of some long lines is no peak.
    half = (np.arange(len(mean)) + size - 1) // 2
    rise = mean - mean[np.ix_(half, half)]
    height = rise / np.maximum(
        mean[size - 1, size - 1] - mean[np.ix_(half, half)], mean[size - 1, size - 1] / 4 + 1e-9
    )
    echoes = []
    for _ in range(_ECHOES):
        y, x = np.unravel_index(height.argmax(), height.shape)
        move = np.array([x, y]) - (size - 1)
        echoes.append(
            (field.shift + move, max(_evidence(field), 0) * np.clip(height[y, x] / _FULL_ECHO, 0, 1) ** 2)
        )
        height[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5] = -np.inf
    return echoes


def _slid(scores: Floats, direction: Floats) -> Floats:
    """The scores averaged along a direction, which leaves the votes of the lines that run that way."""
    moves = np.round(np.outer(_SLIDE, direction[::-1])).astype(int)
    return reduce(np.add, (np.roll(scores, move, axis=(2, 3)) for move in moves)) / len(moves)


def _main_directions(pieces: Floats) -> Floats:
    """(2, 2): the unit vectors of the commonest direction of the lines, and of its perpendicular."""
    step = steps(pieces) @ [1, 1j]
    angles = np.radians(np.arange(180))
    along = np.bincount(np.round(np.angle(step, deg=True)).astype(int) % 180, np.abs(step), 180)
    angle = angles[(np.cos(angles[:, None] - angles) ** 200 @ along).argmax()]
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
