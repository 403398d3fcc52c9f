"""What one image shows under each piece of the map: all that is kept of its pixels."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...radar.location import displacement
from ...radar.profiles import Source
from ...segments.geometry import divided, lengths, middles
from ...segments.linework import Linework
from ..types import Registered
from .look import Job, best_look
from .pieces import PIECE, Pieces, cut_pieces, trimmed

_SPILL = 0.9  # pixels by which the blur of a line reaches past its end
_PROBE = 8.0  # pixels: the parts in which an extracted line's contrast is measured


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each of `pieces`. One that was not `observed` at all has weights of 0.

    `contrasts` and their precisions `weights` are (n, 2): the ridge, then the step to the piece's left, in
    dB. `strength` scales the ridge that a piece should show, and `flanks` is how much brighter the ground
    beside it is than beside the typical piece. `nearby` is the log likelihood ratio of a line within a few
    pixels against none, and `offset` how far from the map it lies, in work units.
    """

    pieces: Pieces
    observed: Floats  # the share of each piece
    contrasts: Floats
    weights: Floats
    strength: Floats
    flanks: Floats
    nearby: Floats
    offset: Floats
    breadth: float  # of the scene's typical line, in work units
    probed: Ints  # the extracted line, ascending, of which each row of `probes` is an equal part
    probes: Floats  # (k, 2) contrasts

    def contrasts_along(self, line: Ints, shares: Floats) -> Floats:
        """The (n, 2) mean contrasts between (n, 2) shares of extracted lines."""
        count = np.bincount(self.probed)
        places = (count.cumsum() - count)[line, None] + shares * count[line, None]
        sums = np.vstack([np.zeros(2), self.probes.cumsum(axis=0, dtype=float)])
        ends = [np.interp(places, np.arange(len(sums)), each) for each in sums.T]
        return np.hstack(np.diff(ends) / np.diff(places))


def evidence_of(source: Source, lines: Linework, extracted: Floats, found: Registered) -> Evidence:
    """Pieces outside `coverage` count as unobserved: the warp may lay them anywhere."""
    warp, coverage = found.warp, found.coverage
    pieces = trimmed(cut_pieces(lines.segments, lines.width, PIECE * warp.scale), lines, _SPILL * warp.scale)
    probes, probed = divided(extracted, _PROBE)
    look, expected = best_look(Job(source, pieces, probes), warp), np.zeros(len(pieces))
    assert look is not None
    length = look.profiles.length * coverage.contains(middles(pieces.ends))
    contrasts = look.filters.contrasts_at(look.profiles, expected)
    contrasts[:, 1] *= -1 if warp.mirrored else 1
    return Evidence(
        pieces=pieces,
        observed=np.minimum(length * warp.scale / lengths(pieces.ends), 1),
        contrasts=contrasts,
        weights=look.filters.weights(length),
        strength=look.strength,
        flanks=look.profiles.flanks - np.median(look.profiles.flanks[look.profiles.length > 0]),
        nearby=look.curves.nearby,
        offset=np.abs(displacement(look.curves, expected)) * look.scale * warp.scale,
        breadth=look.breadth * warp.scale,
        probed=probed,
        probes=look.probed,
    )
