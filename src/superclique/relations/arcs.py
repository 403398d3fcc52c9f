"""The arcs of a match's graphs: which of one scene's lines meet, continue one another or run side by side."""

import numpy as np

from ..arrays import Floats, Ints, ranges
from ..segments.geometry import steps
from .groups import merges
from .junctions import SAME_DIRECTION, find_junctions
from .neighbours import COLLINEAR, JUNCTION, PARALLEL


def perceptual_arcs(segments: Floats, touch: float, shortfall: float, widest: float) -> tuple[Ints, Ints]:
    """The (k, 2) segments that meet, continue one another or run side by side, and which of `ARC_KINDS`.

    `touch` and `shortfall` are those of `find_junctions`, and `widest` is that of `merges`, or 0.
    """
    segment, junction, _ = find_junctions(segments, touch, shortfall=shortfall).members()
    order = np.argsort(junction, kind="stable")
    segment, junction, following = segment[order], junction[order], np.arange(len(order)) + 1
    one, other = ranges(following, np.searchsorted(junction, junction, "right") - following)
    edges = np.column_stack([segment[one], segment[other]])
    turn = np.sign(steps(segments) @ [1, 1j])[edges]
    kinds = np.where(np.abs((turn[:, 0] / turn[:, 1]).imag) < SAME_DIRECTION, COLLINEAR, JUNCTION)
    if widest and len(segments):
        beside = merges(segments, widest)[0].lines.owner_feature.reshape(-1, 2)
        edges, kinds = np.concatenate([edges, beside]), np.append(kinds, np.full(len(beside), PARALLEL))
    distinct = edges[:, 0] != edges[:, 1]
    return edges[distinct], kinds[distinct]
