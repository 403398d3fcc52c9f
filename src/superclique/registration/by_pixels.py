"""Register an image to a map: start from its lines or from its pixels' votes, then go back to the pixels."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask
from ..pose.holdout import HeldOut, held_out_error
from ..pose.warp import Warp
from ..radar.profiles import Source
from ..segments.geometry import divided, middles, within
from ..segments.linework import Linework
from .pixels.coverage import pixel_coverage
from .pixels.evidence import Evidence, evidence_of
from .pixels.look import Job
from .pixels.pieces import PIECE, Pieces, cut_pieces, trimmed
from .pixels.refine import Refined, refine
from .pixels.start import best_start
from .pixels.vote import vote_again
from .types import Coverage, Registration, Search

_SPILL = 0.9  # pixels by which the blur of a line reaches past its end
_PROBE = 8.0  # pixels: the parts in which an extracted line's contrast is measured
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends
_MOST_CLIMBS = 4
_WORTH_ANOTHER = 1.005  # the factor by which a climb must raise the agreement


def register_image(
    source: Source, lines: Linework, extracted: Floats, search: Search, by_lines: Registration
) -> tuple[Registration, Evidence | None]:
    """Improve on `by_lines`, the registration of the `extracted` segments to the map's `lines`.

    There is evidence only if the image registers.
    """
    start = best_start(source, lines.segments, search, by_lines)
    if start.verdict != "registered" or start.warp is None:
        return start, None
    pieces, left_out = _pieces_to_try(lines, start.warp, start.coverage, source.raster.shape)
    probes, probed = divided(extracted, _PROBE)
    job = Job(source, pieces, probes, search.stiffness_under(start.warp))
    refined = refine(job, start.warp)
    if refined is None:
        return replace(start, verdict="failed", reason="no line of the map shows on valid pixels"), None
    refined = _climbed(job, refined)

    # Single pieces of a rough map say too little to tell where it registered.
    coverage = start.coverage
    if coverage is None or not refined.sightings.rough:
        coverage = pixel_coverage(pieces, refined, left_out)
    warp, scatter = refined.warp, refined.sightings.scatter * refined.look.scale
    found = replace(
        start,
        warp=warp,
        stiffness=refined.stiffness,
        noise=start.noise if start is by_lines else max(scatter, _LEAST_NOISE) * warp.scale,
        coverage=coverage,
        held_out=_held_out(refined, coverage),
    )
    return found, evidence_of(pieces, probed, refined, coverage)


def _pieces_to_try(
    lines: Linework, warp: Warp, coverage: Coverage | None, shape: tuple[int, int]
) -> tuple[Pieces, Floats]:
    """The pieces in view and in or near the coverage, and the places of the others in view."""
    pieces = trimmed(cut_pieces(lines.segments, lines.width, PIECE * warp.scale), lines, _SPILL * warp.scale)
    places = middles(pieces.ends)
    in_view = _in_view(places, warp, shape)
    taken = in_view & _near(coverage, places)
    return pieces if taken.all() else pieces[taken], places[in_view & ~taken]


def _held_out(refined: Refined, coverage: Coverage) -> HeldOut:
    """The accuracy of the part that registered."""
    covered = coverage.contains(refined.warp(refined.offsets.position))
    offsets = refined.offsets[covered] if 0 < covered.sum() < len(covered) else refined.offsets
    return held_out_error(offsets, refined.warp, refined.stiffness)


def _in_view(places: Floats, warp: Warp, shape: tuple[int, int]) -> Mask:
    """Whether places of the map may lie on the image, however the warp bends."""
    bend = np.abs(warp.spline.coefficients).max() / warp.scale if warp.spline else 0.0
    return within(Warp(warp.matrix).inverse(places), np.full(2, -bend), np.add(shape[::-1], bend))


def _near(coverage: Coverage | None, places: Floats) -> Mask:
    """The pixels are tried one block beyond what the first registration vouches for."""
    if coverage is None:
        return np.ones(len(places), bool)
    return ndimage.binary_dilation(coverage.mask, np.ones((3, 3)))[coverage.blocks(places)]


def _climbed(job: Job, refined: Refined) -> Refined:
    """In steep ground, vote around the refined warp and refine again, for as long as that pays."""
    for _ in range(_MOST_CLIMBS):
        if not refined.steep:
            break
        again = refine(job, vote_again(job.source, job.pieces.ends, refined.warp))
        if again is None or again.agreement.sum() < _WORTH_ANOTHER * refined.agreement.sum():
            break
        refined = again
    return refined
