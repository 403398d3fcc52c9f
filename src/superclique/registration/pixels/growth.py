"""Register one picture from its seed: refine, and let the blocks vote wherever that leaves ground out."""

from dataclasses import replace

import numpy as np

from ...pose.warp import Warp
from ..types import Registration, Unregistered
from .conclusion import conclusion
from .fit import PixelFit, fit_pixels
from .job import ImageJob
from .lean import Lean, lean_of
from .seams import is_seam, with_seam
from .seed import Seed
from .spread import RANGE, WIDE, VotingRound, voted_warp
from .support import Supported, supported, votes_at

# Judgements, unless a source is given.
_WHOLE = 0.98  # of the lines in view
_CELL_IN_LEANS = 0.7  # so that a profile holds the crown, the shadow and some of both fields
_PLAIN_SHADOW = 0.7  # cells of lean, from which a shadow is a line of its own and draws the map
_MOST_CLIMBS, _MOST_SEAMS = 6, 3  # without votes in range, twice the ground in hills of 400 m lay wrong
_WORTH_ANOTHER, _WORTH_A_SEAM = 1.002, 0.995  # a seam replaces bends, which gain votes by fitting noise


def grown(job: ImageJob, seed: Seed) -> Registration:
    """The registration of all the ground that the seed leads to."""
    fit = fit_pixels(job, seed.pose.warp, _finer(seed.cell))
    if fit is None:
        return Unregistered("failed", "no line of the map shows on valid pixels")
    fit, lean = _with_lean(fit)
    best = supported(fit)
    if job.may_bend and (spread := _spread(fit.job, best, seed)) is not best:
        fit, lean = _with_lean(spread.fit)
        best = spread if fit is spread.fit else supported(fit)
    return conclusion(best, lean, seed)


def _with_lean(fit: PixelFit) -> tuple[PixelFit, Lean]:
    """How the lines lean. Where their shadows are plain, they are looked for again as hedges."""
    job, lean, cell = fit.job, lean_of(fit.sample, fit.expected), fit.sample.cell
    if job.hedge.lean or lean.hedge.lean < _PLAIN_SHADOW * cell:
        return fit, lean
    shadowed, suits = replace(job, hedge=lean.hedge), max(round(_CELL_IN_LEANS * lean.hedge.lean), 1)
    again = fit_pixels(shadowed, lean.on_feet(fit.warp), min(suits, max(cell, job.cell)))
    return _with_lean(again) if again else (fit, lean)


def _finer(cell: int) -> int:
    """The cells in which to measure offsets, given those that voted."""
    return round(2 * cell / 3)


def _spread(job: ImageJob, best: Supported, seed: Seed) -> Supported:
    """Vote around the refined warp and refine again, for as long as that pays."""

    def improved(vote: VotingRound) -> Supported | None:
        vote = replace(vote, ballot=replace(vote.ballot, bright=seed.bright))
        settled = None if best.fit.doubtful else best.region
        warp = voted_warp(job, best.fit.warp, seed.cell, vote, settled)
        return _better(job, warp, best, seed.cell, _WORTH_ANOTHER) if warp else None

    if not best.fit.doubtful and best.region.share >= _WHOLE:
        return _with_seams(job, best, seed.cell)
    best = voted = _with_seams(job, improved(replace(WIDE, quick=not best.fit.steep)) or best, seed.cell)
    for _ in range(_MOST_CLIMBS):
        way = best.fit.stiffness.way
        if not (way and best.fit.steep):
            break
        along = np.linalg.solve(best.fit.warp.linear, [way.real, way.imag])
        if not (better := improved(replace(RANGE, way=tuple(along / np.hypot(*along))))):
            break
        best = better
    return best if best is voted else _with_seams(job, best, seed.cell)


def _with_seams(job: ImageJob, best: Supported, cell: int) -> Supported:
    for _ in range(_MOST_SEAMS):
        cut = with_seam(job, best, cell)
        better = _better(job, cut, best, cell, _WORTH_A_SEAM) if cut else None
        if not (better and is_seam(better.fit, best.fit, cell)):
            break
        best = better
    return best


def _better(job: ImageJob, warp: Warp, best: Supported, cell: int, worth: float) -> Supported | None:
    """What a warp is refined to, if the pixels give that `worth` times the votes of the `best` so far."""
    if (fit := fit_pixels(job, warp, _finer(cell))) is None:
        return None
    ends = best.fit.sample.pieces.ends
    new, old = (votes_at(job, each.warp.inverse(ends), cell).sum() for each in (fit, best.fit))
    return supported(fit) if new > worth * old else None
