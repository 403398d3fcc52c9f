"""Choosing the registration to refine: that of the extracted lines, or that of the pixels' votes."""

from ...arrays import Floats
from ...pose.warp import Warp
from ...radar.profiles import Source
from ..types import Registered, Registration, Search
from .vote import FINEST_REACH, Voted, vote_with_pixels

_BEYOND_DOUBT = 100.0  # nats from the lines
_MOST_OF_A_SCENE = 0.9
_AROUND_A_GUESS = 30.0  # pixels
_WIDEST_VOTE = 8 * FINEST_REACH


def best_start(
    source: Source, segments: Floats, search: Search, by_lines: Registration
) -> Registration | Voted:
    """`by_lines` if it is beyond doubt and whole. Otherwise the pixels vote under the map's `segments`."""
    held, sure = by_lines.verdict == "registered", by_lines.evidence >= _BEYOND_DOUBT
    around = None if sure and (not held or _share(by_lines) >= _MOST_OF_A_SCENE) else _where(search, by_lines)
    if around is None:
        return by_lines
    by_pixels = vote_with_pixels(source, segments, *around, search)
    if by_pixels.verdict == "registered":
        return by_lines if held and _share(by_lines) > _share(by_pixels) else by_pixels
    # The pixels see all that the lines see and more, so a reason of theirs outweighs a modest match of lines.
    return by_pixels if by_pixels.evidence and not sure and by_lines.verdict != "ambiguous" else by_lines


def _share(found: Registration | Voted) -> float:
    return found.coverage.share if isinstance(found, Registered | Voted) else 1.0


def _where(search: Search, by_lines: Registration) -> tuple[Warp, float] | None:
    """The warp around which the pixels vote and how far, in pixels: the whole search if that is feasible."""
    feasible = _WIDEST_VOTE if by_lines.verdict == "failed" else FINEST_REACH
    if not search.any_pose and search.ties is None and search.reach <= feasible:
        return Warp(), search.reach
    # A vote around one pose cannot see that pose's distant rivals.
    if isinstance(by_lines, Registered):
        warp = by_lines.warp
    elif by_lines.guesses and by_lines.verdict == "failed":
        warp = by_lines.guesses[0].warp
    else:
        return None
    return Warp(warp.matrix), min(_AROUND_A_GUESS, search.reach / warp.scale)
