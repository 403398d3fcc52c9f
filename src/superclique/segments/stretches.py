"""Stretches: the parts of the map's lines for which runs compete.

Fragments of one line must not exclude each other, and two runs along the same ground must. So the best
run founds a stretch, and each later one joins the stretch that it overlaps most, or founds its own. A
stretch shrinks to what all its runs share, so that any two of them really are rivals.
"""

import numpy as np

from ..arrays import Floats, Ints
from ..compute import kernel
from .geometry import points_along
from .runs import Runs

_RIVALRY = 0.25  # the share of either run that must overlap


def stretches_of(runs: Runs, odds: Floats, model: Floats) -> tuple[Ints, Floats]:
    """Each run's stretch, and the stretches as segments."""
    pieces, founder = runs.pieces, np.empty(len(runs), np.int64)
    spans = np.sort(pieces.on_model, axis=1)
    _found(np.argsort(-odds), runs.first, runs.count, pieces.model, spans, len(model), founder)
    founds = founder == np.arange(len(runs))
    outer = runs.first[founds], (runs.first + runs.count - 1)[founds]
    ends = [
        points_along(model[pieces.model[piece]], pieces.on_model[piece, end, None])
        for end, piece in enumerate(outer)
    ]
    return (np.cumsum(founds) - 1)[founder], np.concatenate(ends, axis=1)


@kernel
def _found(
    order: Ints, first: Ints, count: Ints, model: Ints, spans: Floats, lines: int, founder: Ints
) -> None:
    # The founders' pieces on each map segment, as linked lists.
    latest, earlier, owner = (
        np.full(lines, -1),
        np.empty(len(model), np.int64),
        np.empty(len(model), np.int64),
    )
    for run in order:
        pieces = range(first[run], first[run] + count[run])
        founder[run], most = run, 0.0
        for piece in pieces:
            other = latest[model[piece]]
            while other >= 0:
                shared = min(spans[piece, 1], spans[other, 1]) - max(spans[piece, 0], spans[other, 0])
                shorter = min(spans[piece, 1] - spans[piece, 0], spans[other, 1] - spans[other, 0])
                if shared > max(_RIVALRY * shorter, most):
                    founder[run], most = owner[other], shared
                other = earlier[other]
        if founder[run] == run:
            for piece in pieces:
                earlier[piece], owner[piece] = latest[model[piece]], run
                latest[model[piece]] = piece
        else:
            _shrink(
                range(first[founder[run]], first[founder[run]] + count[founder[run]]), pieces, model, spans
            )


@kernel
def _shrink(stretch: range, run: range, model: Ints, spans: Floats) -> None:
    """Cut the founder's pieces down to what a run's pieces cover."""
    for ours in stretch:
        low, high = 1.0, 0.0
        for theirs in run:
            if model[theirs] == model[ours]:
                low, high = max(spans[ours, 0], spans[theirs, 0]), min(spans[ours, 1], spans[theirs, 1])
        spans[ours, 0], spans[ours, 1] = low, high
