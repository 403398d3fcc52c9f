"""The first pose: one patch of the map that the pixels' votes place beyond doubt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints
from ...pose.warp import Warp
from ...segments.geometry import lengths, middles, thinned
from ..types import PoseEvidence, Unregistered
from ..verdict import PoseMetric, near_equals, nothing_found, objection
from .job import ImageJob
from .patches import BLOCK, PEAK, BlockBallot, PatchVote, patch_vote, patches_of
from .spread import warp_through

BENT_REACH = 80  # cells: the widest search in which each block has a shift of its own; a limit on time
BEYOND_DOUBT = 40.0  # nats, with which nothing else is tried: a judgement, four times what a verdict needs

# Judgements, unless a source is given.
_LEAST_REACH, _RIM = 16, 3  # cells: enough shifts to measure chance, and for a peak on the limit to be whole
_GLIMPSE, _PATCH = 192, 512  # cells on a side
_MOST_PATCHES = 64  # of a large scene, which bounds the time of a failure
_BENDS = 1.5, 0.6, 3.0  # cells from block to block
_LATER_TRY = np.log(10)  # nats: the first try has half of the prior, and five others share the rest
_MOST_OF_A_LINE = 1 / 3  # of the length, so that a lone coast can still register
_SLIDE = 12  # cells


@dataclass(frozen=True, eq=False)
class Seed:
    """A pose that holds in one patch, to about a `cell` of so many pixels."""

    pose: PoseEvidence
    cell: int
    bright: bool = False

    @property
    def evidence(self) -> float:
        return self.pose.evidence


@dataclass(frozen=True)
class _Try:
    cell: int
    side: int
    bends: tuple[float, ...]
    cost: float
    bright: bool = False


def find_seed(job: ImageJob, start: Warp, reach: float, cost: float = 0.0) -> Seed | Unregistered:
    """Look for the map within `reach` pixels of where `start` puts it. `cost` is what chose that start."""
    found: list[Seed | Unregistered] = []
    for each in _tries(job, start, reach):
        outcomes = _tried(job, start, reach, replace(each, cost=each.cost + cost))
        best = max(found + outcomes, key=_weight, default=None)
        if isinstance(best, Seed) and best.evidence >= BEYOND_DOUBT:
            return best
        found += outcomes if each.side == _PATCH else []
    if not found:
        return nothing_found(job.search)
    best = max(found, key=_weight)
    if isinstance(best, Unregistered) and best.verdict == "ambiguous":
        places = job.source.size * np.array([(0.25, 0.25), (0.5, 0.5), (0.75, 0.75)])
        seeds = (each for each in found if isinstance(each, Seed) and _spans(each, best, places))
        return max(seeds, key=lambda seed: seed.evidence, default=best)
    return best


def _weight(outcome: Seed | Unregistered) -> float:
    """A faint pose does not outweigh a strong reason to doubt."""
    return outcome.evidence * (2 if isinstance(outcome, Seed) else 1)


def _spans(seed: Seed, doubt: Unregistered, places: Floats) -> bool:
    """Whether the rival poses lie within the seed's own peak, as the two edges of a broad line do."""
    apart = [np.hypot(*(rival.warp(places) - seed.pose.warp(places)).T).max() for rival in doubt.guesses]
    return max(apart) <= PEAK / 2 * seed.cell * seed.pose.warp.scale


def _tries(job: ImageJob, start: Warp, reach: float) -> Iterator[_Try]:
    """A glimpse settles most scenes. Others need more ground, bright lines alone, bends, or broader cells."""
    if job.source.size.prod() > 2 * (_GLIMPSE * job.cell) ** 2:
        yield _Try(job.cell, _GLIMPSE, (), 0.0)
    yield _Try(job.cell, _PATCH, (), np.log(2))
    # Dark lines alone are not tried: in real images they are so few that chance lays other maps on them.
    yield _Try(job.cell, _PATCH, (), _LATER_TRY, bright=True)
    if reach <= BENT_REACH * job.cell and job.may_bend:
        for bright in (False, True):
            yield _Try(job.cell, _PATCH, _BENDS, _LATER_TRY, bright)
    for cell in (2 * job.cell, 4 * job.cell):
        if 2 * PEAK * cell * start.scale <= job.cutter.spacing:  # else the next field would be the same pose
            yield _Try(cell, _PATCH, (), _LATER_TRY)


def _tried(job: ImageJob, start: Warp, reach: float, attempt: _Try) -> list[Seed | Unregistered]:
    cell = attempt.cell
    pieces, placed = job.in_view(start, cell)
    placed, length = placed / cell, lengths(placed)
    if not len(placed):
        return []
    patches = patches_of(middles(placed), attempt.side)
    cost = attempt.cost + np.log(min(len(patches), _MOST_PATCHES))
    if attempt.side == _GLIMPSE:
        patches = [max(patches, key=lambda rows: length[rows].sum())]
    cells = max(int(np.ceil(reach / cell)) + _RIM, _LEAST_REACH)
    block = BLOCK if attempt.bends else max(BLOCK, cells / 2)  # which bounds the memory of a wide search
    ballot = BlockBallot(cells, block, attempt.bends, reach / cell + 0.5, attempt.bright)
    patches = [patches[k] for k in thinned(np.arange(len(patches)), _MOST_PATCHES)]
    tasks = [(placed[rows], ballot) for rows in patches]
    votes = job.source.run(patch_vote, tasks, cell, "voting with pixels")
    lucks = [_luck(pieces.line[rows], length[rows]) for rows in patches]
    return [
        _judged(job, start, vote, ballot, cell, cost + luck * max(vote.best.nats, 0))
        for vote, luck in zip(votes, lucks, strict=True)
    ]


def _luck(line: Ints, length: Floats) -> float:
    """The share of the evidence that one line could give: it may be misdrawn as a whole, or have a double."""
    longest = min(np.bincount(line, length).max() / length.sum(), _MOST_OF_A_LINE)
    return float(1 - (1 - longest) ** 2)


def _judged(
    job: ImageJob, start: Warp, vote: PatchVote, ballot: BlockBallot, cell: int, cost: float
) -> Seed | Unregistered:
    best, along = vote.best, start.linear @ vote.along

    def moved(warp: Warp, shift: Floats) -> Warp:
        return warp.after(Warp.shift(-cell * shift).matrix)

    if ballot.bends and best.nats > best.cost:
        warp = warp_through([best], start, cell, ballot.block)
    else:
        warp = moved(start, np.median(best.shift, axis=0))
    pose = PoseEvidence(warp, best.nats, float(best.cost + cost), vote.crosswise, along / np.hypot(*along))
    poses = [pose, *(replace(pose, warp=moved(warp, shift), nats=nats) for shift, nats in vote.rivals)]
    unit = cell * start.scale
    metric = PoseMetric((best.centre + best.shift) * cell, PEAK * unit, unit / 2, _SLIDE * unit)
    refusal = objection(pose, lambda: near_equals(poses, metric, job.search), metric, job.search)
    return refusal or Seed(pose, cell, ballot.bright)
