"""Register one picture from its seed: refine, and let the blocks vote wherever that leaves ground out."""

from dataclasses import replace

from ...arrays import Floats
from ...pose.displacements import Relief
from ...pose.holdout import held_out_error
from ...pose.warp import Warp
from ..coverage import concluded
from ..types import Registration, Unregistered
from .job import Job
from .lean import Lean, lean_of
from .look import local_scatter
from .ranges import range_direction
from .refine import Refined, refine
from .relief import without_hidden
from .seams import is_seam, with_seam
from .seed import Seed
from .spread import CLOSE, RANGE, WIDE, Round, voted_warp
from .support import Supported, supported, votes_at

_WHOLE = 0.98  # of the lines in view
_CELL_IN_LEANS = 0.7
_PLAIN_SHADOW = 0.7  # cells of lean, from which a shadow is a line of its own and draws the map
_MOST_CLIMBS, _MOST_SEAMS = 6, 3
_WORTH_ANOTHER = 1.002  # the factor by which a vote must raise the votes
_HALVINGS = 2  # of a block's side; the middles of pieces lie no closer
_USUAL_SCATTER = 0.21  # cells, of exact lines
_UNDECIDED = 0.7  # of the scatter, which keeps the true error at about twice the stated one or less
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


def grown(job: Job, seed: Seed) -> Registration:
    """The registration of all the ground that the seed leads to."""
    refined = refine(job, seed.pose.warp, _finer(seed.cell))
    if refined is None:
        return Unregistered("failed", "no line of the map shows on valid pixels")
    job, refined, lean = _with_lean(job, refined)
    best = supported(job, refined)
    if job.may_bend and (spread := _spread(job, best, seed)) is not best:
        job, refined, lean = _with_lean(job, spread.refined)
        best = spread if refined is spread.refined else supported(job, refined)
    refined, region = best.refined, best.region
    warp, offsets = refined.warp, refined.offsets
    for each in warp.displacements:
        if isinstance(each, Relief):
            region = without_hidden(region, each, job.search.ground, refined.look.pieces.places)
    covered = region.contains(warp(offsets.position))
    if not covered.any():
        return Unregistered("failed", "the pose holds in no part of the image", (seed.pose,))
    accuracy = held_out_error(
        offsets if covered.all() else offsets[covered], warp.smooth, refined.stiffness, _HALVINGS
    )
    accuracy = accuracy.plus(_undecided(job, refined) + lean.variance * warp.scale**2)
    warp = _moved(warp, lean.shift)
    noise = max(refined.sightings.scatter * refined.look.cell, _LEAST_NOISE) * warp.scale
    return concluded(warp, refined.stiffness, region, accuracy, seed.evidence, noise)


def _undecided(job: Job, refined: Refined) -> float:
    """The mean square error that is put down to bends shorter than a field.

    Those cannot be told from the map's own errors, so the lines' scatter counts in part.
    """
    cell = refined.look.cell
    usual = max(_USUAL_SCATTER, job.hedge.spread / cell if job.hedge else 0)
    scatter = max(
        refined.sightings.scatter, 0 if job.hedge else local_scatter(job, refined.look, refined.warp)
    )
    return 2 * max(scatter**2 - usual**2, 0) * (_UNDECIDED * cell * refined.warp.scale) ** 2


def _with_lean(job: Job, refined: Refined) -> tuple[Job, Refined, Lean]:
    """How the lines lean. Where their shadows are plain, they are looked for again as hedges."""
    lean = lean_of(refined.look, refined.expected)
    for hedge in () if job.hedge else lean.hedges:
        if hedge.lean >= _PLAIN_SHADOW * refined.look.cell:
            shadowed, cell = replace(job, hedge=hedge), max(round(_CELL_IN_LEANS * hedge.lean), 1)
            if again := refine(
                shadowed, _moved(refined.warp, lean.shift), min(cell, max(refined.look.cell, job.cell))
            ):
                return _with_lean(shadowed, again)
    return job, refined, lean


def _finer(cell: int) -> int:
    """The cells in which to measure offsets, given those that voted."""
    return round(2 * cell / 3)


def _moved(warp: Warp, shift: Floats) -> Warp:
    """The warp that lays the map on the image further on by `shift`."""
    return warp.after(Warp.shift(-shift).matrix)


def _spread(job: Job, best: Supported, seed: Seed) -> Supported:
    """Vote around the refined warp and refine again, for as long as that pays."""

    def improved(vote: Round) -> Supported | None:
        vote = replace(vote, ballot=replace(vote.ballot, bright=seed.bright))
        settled = None if best.refined.doubtful else best.region
        warp = voted_warp(job, best.refined.warp, seed.cell, vote, settled)
        return _better(job, warp, best, seed.cell) if warp else None

    if not best.refined.doubtful and best.region.share >= _WHOLE:
        return best
    best = improved(WIDE) or best
    for _ in range(_MOST_CLIMBS):
        if not best.refined.steep:
            break
        way = range_direction(best.refined.warp, best.refined.offsets.position)
        if not (better := improved(CLOSE) or (way is not None and improved(replace(RANGE, way=tuple(way))))):
            break
        best = better
    return _with_seams(job, best, seed.cell)


def _with_seams(job: Job, best: Supported, cell: int) -> Supported:
    for _ in range(_MOST_SEAMS):
        cut = with_seam(job, best, cell)
        better = _better(job, cut, best, cell) if cut else None
        if not (better and is_seam(better.refined, best.refined, cell)):
            break
        best = better
    return best


def _better(job: Job, warp: Warp, best: Supported, cell: int) -> Supported | None:
    """What a warp is refined to, if the pixels give that more votes than the `best` so far."""
    if (refined := refine(job, warp, _finer(cell))) is None:
        return None
    ends = best.refined.look.pieces.ends
    new, old = (votes_at(job, each.warp.inverse(ends), cell).sum() for each in (refined, best.refined))
    return supported(job, refined) if new > _WORTH_ANOTHER * old else None
