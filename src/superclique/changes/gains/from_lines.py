"""New lines between two maps. They are judged by whole chains, so the cutting of features changes nothing."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...arrays import Floats, Ints, totals
from ...relations.alongside import parts_alongside
from ...segments.chains import chains_of
from ...segments.curves import Curves
from ...segments.geometry import lengths, points_along
from ...segments.grid import grid_of
from ..comparison import Comparison
from ..intervals import Intervals
from .layout import layout_of
from .likeness import Likeness
from .parts import cut_out, longer, merged_by, on_curves, outside
from .table import COUNTED, LISTED

# Judgements.
_TOLERANCE = 3.0  # times the noise: a line this close to the map's is the map's
_SHORTEST = 2.5  # tolerances
_REMNANT = 0.3  # of its chain and of a typical line; less, beside a mapped part, is a difference in drawing
_FURTHEST = 4.0  # tolerances from a line to one that it meets, or that keeps it company


@dataclass(frozen=True, eq=False)
class NewParts:
    """Parts of the data's features, as curves on the map."""

    curves: Curves
    feature: Ints
    probability: Floats


def new_parts(comparison: Comparison) -> NewParts:
    """The parts of the data that run along no line of the map, with the probability that each is real."""
    tolerance, placed = _TOLERANCE * comparison.registered.noise, comparison.placed
    real = np.flatnonzero(lengths(placed) > 0)
    chains = chains_of(placed[real])
    curves, source = Curves.of_chains(placed[real], chains), real[chains.segment]
    mapped, unmapped = _split(comparison, curves, source, chains.backwards, tolerance)

    both = cut_out(curves, mapped + unmapped)
    model = comparison.model.segments[lengths(comparison.model.segments) > 0]
    traits = layout_of(both, model, curves.segments, _FURTHEST * tolerance)
    inside = comparison.in_map(both.middles)
    on_map = np.arange(len(both)) < len(mapped)
    likeness = Likeness.of(traits[inside], both.lengths[inside], on_map[inside])
    probability = (expit(likeness.log_odds(traits)) * inside)[len(mapped) :]

    part, step, shares = curves.pieces(unmapped.line, unmapped.shares * curves.lengths[unmapped.line, None])
    shares = np.where(chains.backwards[step, None], 1 - shares[:, ::-1], shares)
    return _by_feature(comparison, source[step], shares, probability[part])


def _split(
    comparison: Comparison, curves: Curves, source: Ints, backwards: np.ndarray, tolerance: float
) -> tuple[Intervals, Intervals]:
    """The parts of the data's chains that lie along each chain of the map, and those that lie along none.

    A part of the first sort is what would be found if its chain were left off the map.
    """
    model = comparison.model.segments[lengths(comparison.model.segments) > 0]
    segment, other, shares = parts_alongside(curves.segments, grid_of(model), tolerance)
    close, shortest = on_curves(curves, segment, shares), _SHORTEST * tolerance
    theirs = chains_of(model)
    mapped = merged_by(close, theirs.chain[np.argsort(theirs.segment)][other])

    overlaps, step_of = comparison.overlaps, np.zeros(len(comparison.placed), np.intp)
    step_of[source] = np.arange(len(source))
    step, shares = step_of[overlaps.data[overlaps.claimed]], overlaps.on_data[overlaps.claimed]
    explained = close + on_curves(curves, step, np.where(backwards[step, None], 1 - shares, shares))
    unmapped = outside(curves, explained, shortest)
    # A short line that lies wholly on the map is too short to count as lying on it.
    unmapped = unmapped[explained.merged().total(len(curves))[unmapped.line] < 1 - unmapped.size / 2]
    length = curves.lengths[unmapped.line]
    sizeable = unmapped.size * length > _REMNANT * np.minimum(length, 3 * comparison.typical)
    return longer(curves, mapped, shortest), unmapped[sizeable]


def _by_feature(comparison: Comparison, segment: Ints, shares: Floats, probability: Floats) -> NewParts:
    """Parts (k, 2) of the data's segments, gathered into unbroken parts of its features."""
    owned = comparison.data.owned(segment, shares)
    probability = probability[owned.row] * ~comparison.moved[0][owned.feature]
    order = np.lexsort((owned.on_feature.min(axis=1), owned.feature))
    order = order[probability[order] >= COUNTED]
    feature, span, probability = owned.feature[order], owned.on_feature[order], probability[order]
    pieces = points_along(comparison.placed[segment[owned.row[order]]], owned.on_segment[order])
    pieces = np.where((span[:, 0] > span[:, 1])[:, None, None], pieces[:, ::-1], pieces)

    opens = np.diff(2 * feature + (probability >= LISTED), prepend=-1) != 0
    opens[1:] |= np.abs(pieces[1:, 0] - pieces[:-1, 1]).max(axis=1) > comparison.registered.noise / 100
    curves = Curves.of_runs(pieces, np.r_[np.flatnonzero(opens), len(pieces)])
    mean = totals(curves.of_segment, probability * lengths(curves.segments)) / curves.lengths
    return NewParts(curves, feature[opens], mean)
