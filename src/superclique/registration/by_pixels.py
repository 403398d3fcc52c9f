"""Register an image to a map: start from its lines or from its pixels' votes, then go back to the pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask
from ..io.frame import Frame
from ..pose.holdout import HeldOut, held_out_error
from ..pose.warp import Warp
from ..radar.profiles import Source
from ..segments.geometry import middles, within
from ..segments.linework import Linework
from ..segments.ordered import Ordered
from .by_lines import register_lines
from .lines.scene import scene_of
from .pixels.coverage import pixel_coverage
from .pixels.look import Job
from .pixels.pieces import PIECE, Pieces, cut_pieces, trimmed
from .pixels.refine import Refined, refine
from .pixels.start import best_start
from .pixels.vote import vote_again
from .types import Coverage, Registered, Registration, Search, Unregistered

_SPILL = 0.9  # pixels by which the blur of a line reaches past its end
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends
_MOST_CLIMBS = 4
_WORTH_ANOTHER = 1.005  # the factor by which a climb must raise the agreement


@dataclass(frozen=True, eq=False)
class Image:
    """One date: its pixels, the map's `lines` in its `frame`, and where to look.

    `extracted` gives the image's own segments. It is called only where the pixels cannot find the pose.
    """

    source: Source
    lines: Linework
    frame: Frame
    search: Search
    extracted: Callable[[], Floats]


def register_images(images: Sequence[Image]) -> list[Registration]:
    """Register images of one place to one map."""
    return [_register(image) for image in images]


def _register(image: Image) -> Registration:
    source, lines, search = image.source, image.lines, image.search
    scene = scene_of(Ordered.of(image.extracted()).segments, Ordered.of(lines.segments).segments)
    start = best_start(source, lines.segments, search, register_lines(scene, search))
    if isinstance(start, Unregistered):
        return start
    pieces, left_out = _pieces_to_try(lines, start.warp, start.coverage, source.raster.shape)
    job = Job(source, pieces, np.empty((0, 2, 2)), search.stiffness_under(start.warp))
    refined = refine(job, start.warp)
    if refined is None:
        return Unregistered("failed", "no line of the map shows on valid pixels")
    refined = _climbed(job, refined)

    # Single pieces of a rough map say too little to tell where it registered.
    coverage = start.coverage if refined.sightings.rough else pixel_coverage(pieces, refined, left_out)
    warp, scatter = refined.warp, refined.sightings.scatter * refined.look.scale
    noise = start.noise if isinstance(start, Registered) else max(scatter, _LEAST_NOISE) * warp.scale
    accuracy = _held_out(refined, coverage)
    coverage = replace(coverage, error=np.full(coverage.blocks.shape, accuracy.rmse))
    return Registered(warp, refined.stiffness, coverage, accuracy, start.evidence, noise)


def _pieces_to_try(
    lines: Linework, warp: Warp, coverage: Coverage, shape: tuple[int, int]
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


def _near(coverage: Coverage, places: Floats) -> Mask:
    """The pixels are tried one block beyond what the first registration vouches for."""
    return ndimage.binary_dilation(coverage.holds, np.ones((3, 3)))[coverage.blocks.locate(places)]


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
