"""Which winding line carries another on, across a gap or a bend."""

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints
from ..compute import kernel
from ..segments.chains import chains_of, walked
from ..segments.curves import Curves
from ..segments.geometry import lengths, steps
from ..segments.paths import number_points

# These are judgements.
_SHARPEST = np.radians(35)  # a sharper bend is a corner, where one hedge ends and another begins
_FANNING = 0.15  # by this share of a gap, its two sides may lie further aside of each other
_ROUNDS = 3  # of pairing the ends that are each other's best; later rounds find next to none


def straight_on(segments: Floats, node: Ints, size: float) -> Ints:
    """For each end of a segment, given the `node` that it lies on: the end there that carries it on, or -1.

    Segments shorter than `size` may turn any way.
    """
    best, ends = np.full(len(node), -1), np.arange(len(node))
    _straightest(np.ascontiguousarray(segments).reshape(-1, 2), node, size, np.full(len(node), -1), best)
    return np.where((best >= 0) & (best[best] == ends), best, -1)


@kernel
def _straightest(points: Floats, node: Ints, size: float, latest: Ints, best: Ints) -> None:
    """Give each end the one at its node that goes on straightest. `latest` is each node's last end so far."""
    before, away = np.empty(len(node), np.int64), np.empty((len(node), 3))
    straightest = np.empty(len(node))
    for end in range(len(node)):
        x, y = points[end ^ 1, 0] - points[end, 0], points[end ^ 1, 1] - points[end, 1]
        length = np.sqrt(x * x + y * y)
        away[end, 0], away[end, 1], away[end, 2] = x / length, y / length, length
        before[end], latest[node[end]], straightest[end] = latest[node[end]], end, np.cos(_SHARPEST)
    for end in range(len(node)):
        other = before[end]
        # The steps of a ragged outline are no corners.
        is_pair = other >= 0 and before[other] < 0 and latest[node[end]] == end
        if is_pair and min(away[end, 2], away[other, 2]) < size:
            best[end], best[other], other = other, end, -1
        while other >= 0:
            straightness = -away[end, 0] * away[other, 0] - away[end, 1] * away[other, 1]
            for one, two in ((end, other), (other, end)):
                if straightness > straightest[one] or (straightness == straightest[one] and two < best[one]):
                    straightest[one], best[one] = straightness, two
            other = before[other]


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
    node = number_points(curves.ends)
    dead = np.flatnonzero(np.bincount(node)[node] == 1)
    other = continuing_ends(curves.tips(tip)[dead], dead // 2, gap=gap, tolerance=tolerance)
    one = np.flatnonzero(other > np.arange(len(other)))
    return curves.ends[dead[np.column_stack([one, other[one]])]]
