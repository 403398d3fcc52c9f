"""Register an image to a map: start from its lines or from its pixels' votes, then go back to the pixels."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..arrays import Floats, Mask
from ..pose.holdout import held_out_error
from ..pose.warp import Warp
from ..radar.location import agreement, displacement
from ..radar.profiles import Source
from ..segments.geometry import lengths, middles, within
from ..segments.linework import Linework
from .pixels.coverage import pixel_coverage
from .pixels.pieces import Pieces, cut_pieces
from .pixels.refine import Refined, refine
from .pixels.vote import FINEST_REACH, vote_with_pixels
from .registration import Coverage, Registration, Search

PIECE = 20.0
"""The longest piece of a map line, in pixels, that is judged on its own."""

_BEYOND_DOUBT = 100.0  # nats from the lines, past which the pixels are not asked to vote
_MOST_OF_A_SCENE = 0.9
_AROUND_A_GUESS = 30.0  # pixels
_WIDEST_VOTE = 8 * FINEST_REACH
_LEAST_NOISE = 0.5  # pixels, of an extracted line's ends


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the pixels show under each of `pieces`. One that was not `observed` has weights of 0.

    `contrasts` and their precisions `weights` are (n, 2): ridge, then step to the piece's left, in dB.
    `strength` scales the ridge that a piece should show. `nearby` is the log likelihood ratio of a line
    within a few pixels against none, and `offset` how far from the map it lies, in the map's work units.
    """

    pieces: Pieces
    observed: Floats  # the share of each piece
    contrasts: Floats
    weights: Floats
    strength: Floats
    nearby: Floats
    offset: Floats


def register_image(
    source: Source, lines: Linework, search: Search, by_lines: Registration
) -> tuple[Registration, Evidence | None]:
    """Improve on `by_lines`, the registration of the extracted lines. There is evidence only if it registers."""
    start = _best_start(source, lines, search, by_lines)
    if start.verdict != "registered" or start.warp is None:
        return start, None
    pieces = cut_pieces(lines.segments, lines.width, PIECE * start.warp.scale)
    places = middles(pieces.ends)
    in_view = within(Warp(start.warp.matrix).inverse(places), *_surroundings(source, start))
    taken = in_view & _near_coverage(start.coverage, places)
    pieces = pieces if taken.all() else pieces[taken]
    refined = refine(source, pieces, start.warp, search.stiffness) if len(pieces) else None
    if refined is None or not len(refined.offsets):
        return replace(start, verdict="failed", reason="no line of the map shows on the valid pixels"), None

    look, seen = refined.look, refined.look.profiles.length > 0
    gains = agreement(look.curves, refined.expected, refined.sightings.scatter)
    coverage = pixel_coverage(places[taken][seen], gains[seen], places[in_view & ~taken])
    offsets = refined.offsets[coverage.contains(refined.warp(refined.offsets.position))]
    found = replace(
        start,
        warp=refined.warp,
        stiffness=refined.stiffness,
        noise=start.noise
        if start is by_lines
        else max(refined.sightings.scatter * look.scale, _LEAST_NOISE) * refined.warp.scale,
        coverage=coverage,
        held_out=held_out_error(
            offsets if len(offsets) else refined.offsets, refined.warp, refined.stiffness
        ),
    )
    return found, _evidence(pieces, refined, coverage)


def _best_start(source: Source, lines: Linework, search: Search, by_lines: Registration) -> Registration:
    """The registration by lines if it is beyond doubt and whole, else whichever says more."""
    held = by_lines.verdict == "registered"
    if by_lines.evidence >= _BEYOND_DOUBT and (not held or _share(by_lines) >= _MOST_OF_A_SCENE):
        return by_lines
    around = _where_to_vote(search, by_lines)
    if around is None:
        return by_lines
    by_pixels = vote_with_pixels(source, lines.segments, *around, search)
    if by_pixels.verdict == "registered":
        return by_lines if held and _share(by_lines) > _share(by_pixels) else by_pixels
    if by_pixels.verdict == "ambiguous":
        # The pixels see all that the lines see and more, so their doubt outweighs a modest match of lines.
        return (
            by_lines if by_lines.evidence >= _BEYOND_DOUBT or by_lines.verdict == "ambiguous" else by_pixels
        )
    return by_pixels if not held and by_pixels.evidence > max(by_lines.evidence, 10) else by_lines


def _share(found: Registration) -> float:
    return found.coverage.share if found.coverage else 1.0


def _where_to_vote(search: Search, by_lines: Registration) -> tuple[Warp, float] | None:
    """The warp around which the pixels vote, and how far in pixels."""
    overlying = not search.any_pose and search.ties is None
    guess = by_lines.warp and Warp(by_lines.warp.matrix)
    if overlying and (
        search.reach <= FINEST_REACH or (by_lines.verdict == "failed" and search.reach <= _WIDEST_VOTE)
    ):
        return Warp(), search.reach
    return guess and (guess, min(_AROUND_A_GUESS, search.reach / guess.scale))


def _surroundings(source: Source, found: Registration) -> tuple[Floats, Floats]:
    """The image's box, widened by as much as the warp bends."""
    assert found.warp is not None
    bend = np.abs(found.warp.spline.coefficients).max() / found.warp.scale if found.warp.spline else 0
    return np.full(2, -bend), np.add(source.raster.shape[::-1], bend)


def _near_coverage(coverage: Coverage | None, places: Floats) -> Mask:
    """The pixels are tried one block beyond what the first registration vouches for."""
    if coverage is None:
        return np.ones(len(places), bool)
    return ndimage.binary_dilation(coverage.mask, np.ones((3, 3)))[coverage.blocks(places)]


def _evidence(pieces: Pieces, refined: Refined, coverage: Coverage) -> Evidence:
    look, warp = refined.look, refined.warp
    length = look.profiles.length * coverage.contains(middles(pieces.ends))
    return Evidence(
        pieces=pieces,
        observed=np.minimum(length * warp.scale / lengths(pieces.ends), 1),
        contrasts=look.filters.contrasts_at(look.profiles, refined.expected)
        * (1, -1 if warp.mirrored else 1),
        weights=look.filters.weights(length),
        strength=look.strength,
        nearby=look.curves.nearby,
        offset=np.abs(displacement(look.curves, refined.expected)) * look.scale * warp.scale,
    )
