"""Where lines would end on other lines, if they ran a little further or stopped a little sooner."""

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Floats, Ints
from ..compute import in_chunks, kernel
from ..segments.curves import Curves
from ..segments.geometry import lengths, steps
from ..segments.grid import SegmentGrid, near, scratch
from ..segments.paths import number_points
from .junctions import as_complex, modulus

_LEAST_SINE = 0.6  # of the angle at a junction; a judgement: one that slants more is too poorly placed
_CHUNK = 1 << 14  # segments for each task: arbitrary, and it changes no result


def crossings_ahead(
    segments: Floats, others: SegmentGrid, *, ahead: float, behind: float, overhang: float
) -> tuple[Floats, Floats]:
    """For both ends of (n, 2, 2) segments: how far on the nearest of `others` crosses, and at what angle.

    Returns (n, 2) distances, from `-behind` to `ahead`, and the cosines of the angles. They are 0 and 1 at
    an end that meets nothing. The others count as `overhang` longer at each end, so that corners meet.
    """
    distances, cosines = np.zeros((len(segments), 2)), np.ones((len(segments), 2))
    lines, limits = np.ascontiguousarray(segments, float), (float(ahead), float(behind), float(overhang))

    def chunk(start: int, stop: int) -> None:
        rows = slice(start, stop)
        _find_crossings(lines[rows], others, *limits, *scratch(others), distances[rows], cosines[rows])

    in_chunks(chunk, len(lines), _CHUNK)
    return distances, cosines


def lengthened(segments: Floats, distances: Floats | float) -> Floats:
    """The segments with their ends moved outwards by (n, 2) distances."""
    outward = segments - segments[:, ::-1]
    return segments + outward * (distances / np.linalg.norm(outward, axis=2))[..., None]


def ended_on(curves: Curves, others: SegmentGrid, *, reach: float, tip: float) -> Curves:
    """The curves, with each end on one of `others` that is within `reach`.

    That is where it would cross one or, failing that, the nearest end of one that it carries on.
    An end's direction is that of the last `tip` of length.
    """
    if not len(curves):
        return curves
    tips = curves.tips(tip)
    distances, cosines = crossings_ahead(tips, others, ahead=reach, behind=reach, overhang=0)
    ends, loose = lengthened(tips, distances)[:, 1], np.flatnonzero(cosines[:, 1] == 1)

    points = others.segments.reshape(-1, 2)
    node = number_points(np.vstack([points, curves.ends]))  # so their own ends are not free
    free = points[np.bincount(node)[node[: len(points)]] == 1]
    gap, nearest = KDTree(free).query(ends[loose], distance_upper_bound=reach)
    ends[loose[gap < reach]] = free[nearest[gap < reach]]

    # The last of a curve gives way, so that it bends gently to its new end.
    ahead = ((ends - tips[:, 1]) * steps(tips)).sum(axis=1) / lengths(tips)
    trim = np.minimum(np.maximum(reach / 2 - ahead, 0).reshape(-1, 2), 0.45 * curves.lengths[:, None])
    spans = np.column_stack([trim[:, 0], curves.lengths - trim[:, 1]])
    return curves.between(np.arange(len(curves)), spans).with_ends(ends)


@kernel
def _find_crossings(
    segments: Floats,
    others: SegmentGrid,
    ahead: float,
    behind: float,
    overhang: float,
    visited: Ints,
    found: Ints,
    distances: Floats,
    cosines: Floats,
) -> None:
    ray = np.empty((2, 2))
    for row in range(len(segments)):
        length = modulus(as_complex(segments, row, 1) - as_complex(segments, row, 0))
        if length == 0:  # the chord of a ring points nowhere
            continue
        for end in range(2):
            tip, nearest, back = as_complex(segments, row, end), ahead, min(behind, length / 3)
            way = (tip - as_complex(segments, row, 1 - end)) * (1 / length)
            for k, place in enumerate((tip - back * way, tip + ahead * way)):
                ray[k, 0], ray[k, 1] = place.real, place.imag
            for k in range(near(others, ray, overhang, 2 * row + end + 1, visited, found)):
                # The other's start and its step, ahead of the tip and to its left.
                start = (as_complex(others.segments, found[k], 0) - tip) * way.conjugate()
                step = (as_complex(others.segments, found[k], 1) - tip) * way.conjugate() - start
                span = modulus(step)
                if abs(step.imag) <= _LEAST_SINE * span:
                    continue
                share = -start.imag / step.imag
                distance = start.real + share * step.real
                meets = abs(share - 0.5) * span <= span / 2 + overhang
                if meets and abs(distance) < nearest and -distance < back:
                    nearest = abs(distance)
                    distances[row, end], cosines[row, end] = distance, step.real / span
