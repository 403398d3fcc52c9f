"""Which winding line carries another on, across a gap or a bend."""

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints, ranges
from ..segments.chains import chains_of, walked
from ..segments.curves import Curves
from ..segments.geometry import lengths, steps
from ..segments.paths import number_points

_SHARPEST = np.radians(35)  # a sharper bend is a corner, where one hedge ends and another begins
_FANNING = 0.15  # by this share of a gap, its two sides may lie further aside of each other
_ROUNDS = 3  # of pairing the ends that are each other's best; later rounds find next to none


def straight_on(segments: Floats, node: Ints, size: float) -> Ints:
    """For each end of a segment, given the `node` that it lies on: the end there that carries it on, or -1.

    Segments shorter than `size` may turn any way.
    """
    points = segments.reshape(-1, 2) @ [1, 1j]
    away = points[np.arange(len(points)) ^ 1] - points
    order, degree = np.argsort(node, kind="stable"), np.bincount(node)
    end, place = ranges((np.cumsum(degree) - degree)[node], degree[node])
    other = order[place]
    straightness = -(np.sign(away[end]) * np.sign(away[other]).conj()).real
    # The steps of a ragged outline are no corners.
    ragged = (degree[node[end]] == 2) & (np.minimum(np.abs(away[end]), np.abs(away[other])) < size)
    fits = np.flatnonzero((end != other) & ((straightness > np.cos(_SHARPEST)) | ragged))
    fits = fits[np.lexsort((-straightness[fits], end[fits]))]
    fits, best = fits[np.diff(end[fits], prepend=-1) != 0], np.full(len(points), -1)
    best[end[fits]] = other[fits]
    return np.where((best >= 0) & (best[best] == np.arange(len(points))), best, -1)


def continuing_ends(tips: Floats, curve: Ints, *, gap: float, tolerance: float) -> Ints:
    """For each end, given as the outward chord of its `curve`'s tip: the end that carries it on, or -1.

    Two ends may be `gap` apart, or overlap by a tip's length, and lie `tolerance` aside of each other.
    The nearest and straightest are paired first.
    """
    place, way = tips[:, 1] @ [1, 1j], np.sign(steps(tips) @ [1, 1j])
    a, b = KDTree(tips[:, 1]).query_pairs(gap, output_type="ndarray").T
    bend = np.abs(np.angle(-way[a] * way[b].conj()))
    apart = (place[b] - place[a]) * np.sign(way[a] - way[b]).conj()
    aside = np.abs(apart.imag) / (tolerance + _FANNING * np.abs(apart.real))
    overlap = np.minimum(lengths(tips)[a], lengths(tips)[b])
    fits = (curve[a] != curve[b]) & (bend < _SHARPEST) & (aside < 1) & (apart.real > -overlap)
    cost = (bend / _SHARPEST) ** 2 + aside**2 + np.abs(apart.real) / gap
    pairs = np.column_stack([a, b])[fits][np.lexsort((b[fits], a[fits], cost[fits]))]

    other = np.full(len(tips), -1)
    for _ in range(_ROUNDS):
        pairs = pairs[(other[pairs] < 0).all(axis=1)]
        best = np.full(len(tips), len(pairs))
        np.minimum.at(best, pairs, np.arange(len(pairs))[:, None])
        mutual = pairs[(best[pairs] == np.arange(len(pairs))[:, None]).all(axis=1)]
        other[mutual] = mutual[:, ::-1]
    return other


def linked(
    curves: Curves, *, gap: float, tolerance: float, tip: float, spacing: float
) -> tuple[Curves, Ints]:
    """The curves, made one wherever one carries another on, and which of those each became.

    An end points as its last `tip` does. The new curves have steps of about `spacing`.
    """
    if len(curves) < 2:
        return curves.evenly(spacing), np.arange(len(curves))
    tips = curves.tips(tip)
    other = continuing_ends(tips, np.arange(len(tips)) // 2, gap=gap, tolerance=tolerance)

    # Each of two ends that overlap gives way, so that the joined curve never doubles back.
    ahead = ((tips[other, 1] - tips[:, 1]) * steps(tips)).sum(axis=1) / lengths(tips)
    cut = np.where(other >= 0, np.maximum(tolerance - ahead / 2, 0), 0).reshape(-1, 2)
    cut = np.minimum(cut, 0.45 * curves.lengths[:, None])
    spans = np.column_stack([cut[:, 0], curves.lengths - cut[:, 1]])
    chains = walked(np.ascontiguousarray(tips[:, 1]).reshape(-1, 2, 2), other)
    parts = curves.parts(chains.segment, chains.along(spans), spacing)
    return Curves(parts.xy, parts.first[chains.first]), chains.chain[np.argsort(chains.segment)]


def bridges(segments: Floats, *, gap: float, tolerance: float, tip: float) -> Floats:
    """The (n, 2, 2) segments between dead ends of a network that point at each other. See `linked`."""
    curves = Curves.of_chains(segments, chains_of(segments))
    ends = curves.xy[np.column_stack([curves.first[:-1], curves.first[1:] - 1]).ravel()]
    node = number_points(ends)
    dead = np.flatnonzero(np.bincount(node)[node] == 1)
    other = continuing_ends(curves.tips(tip)[dead], dead // 2, gap=gap, tolerance=tolerance)
    one = np.flatnonzero(other > np.arange(len(other)))
    return ends[dead[np.column_stack([one, other[one]])]]
