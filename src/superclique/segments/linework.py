"""From the features of a real map to straight segments that know which features they belong to.

The segments depend on the geometry alone. Lines are joined wherever just two meet, cut wherever one ends
or bends on another, and only then simplified. So it changes nothing to cut features into pieces, to
dissolve them, or to add vertices along them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from ..arrays import Floats, Ints, ranges, totals
from ..errors import LimitError
from .areas import paths_of_areas, simple_parts
from .chains import chains_of, continuations, corners, crossings, walked
from .geometry import ROUNDING, lengths, points_along, thinned
from .paths import Paths, joined, number_edges, number_points, paths_of
from .snapping import snapped

POLYGONS = ("auto", "outline", "centre")

MAX_VERTICES = 30_000_000  # of the features that take part in a match: a limit on memory
MAX_COINCIDENT = 100  # features on one segment: a limit on time, since all pair with all on the other side

# Judgements, unless a source is given.
_SNAP = 0.25  # of the tolerance: borders closer than this are one border
_TRIFLE = 1e-9  # a share of a segment


class Owned(NamedTuple):
    """Of part `row[k]` of some parts of segments, `feature[k]` has what lies between the (k, 2) shares
    `on_segment`. Those places are the shares `on_feature` of the feature's own length.
    """

    row: Ints
    feature: Ints
    on_segment: Floats
    on_feature: Floats


@dataclass(frozen=True, eq=False)
class Linework:
    """Straight `segments` (n, 2, 2) in work coordinates, each stretch of ground once.

    `width` (n,) is that of the thin polygon whose centre line a segment is, and else 0. Owner row k says
    that the feature in row `owner_feature[k]` of its layer has segment `owner_segment[k]` (ascending)
    between the two ascending shares `owner_part[k]`: usually all of it, but a segment runs on where
    features merely abut. `owner_span[k]` holds the shares of the feature's length at those two places, so
    it descends where the feature runs the other way. A feature may have no segments at all.
    """

    segments: Floats
    width: Floats
    owner_segment: Ints
    owner_feature: Ints
    owner_span: Floats
    owner_part: Floats

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def _first_owner(self) -> Ints:
        return np.r_[0, np.cumsum(np.bincount(self.owner_segment, minlength=len(self)))]

    def first_feature(self, segment: Ints) -> Ints:
        """The first of the features that each of these segments belongs to."""
        return self.owner_feature[self._first_owner[segment]]

    def owned(self, segment: Ints, shares: Floats) -> Owned:
        """What each feature has of the parts of segments between (k, 2) shares, in the same direction."""
        first = self._first_owner[segment]
        row, owner = ranges(first, self._first_owner[segment + 1] - first)
        part, asked = self.owner_part.take(owner, axis=0), shares.take(row, axis=0)
        low, high = part[:, :1], part[:, 1:]
        on_segment, span = np.clip(asked, low, high), self.owner_span.take(owner, axis=0)
        on_feature = span[:, :1] + (span[:, 1:] - span[:, :1]) * ((on_segment - low) / (high - low))
        found = Owned(row, self.owner_feature[owner], on_segment, on_feature)
        # A part without length is a point, and belongs to the features that it lies on.
        kept = (np.abs(on_segment[:, 1] - on_segment[:, 0]) > _TRIFLE) | (on_segment[:, 0] == asked[:, 0])
        return found if kept.all() else Owned(*(column.compress(kept, axis=0) for column in found))

    def owned_segments(self) -> Floats:
        """(k, 2, 2): the part of its segment that each owner row stands for."""
        return points_along(self.segments[self.owner_segment], self.owner_part)

    def feature_lengths(self, features: int = 0) -> Floats:
        """The length of each feature, of which there are at least `features`."""
        share = self.owner_part[:, 1] - self.owner_part[:, 0]
        return totals(self.owner_feature, lengths(self.segments)[self.owner_segment] * share, features)


@dataclass(frozen=True)
class Tracing:
    """How features become segments. Lengths are in work units, and None where those mean nothing.

    Segments stray at most `tolerance` from a winding line. With `polygons="auto"`, thin polygons up to
    `widest` across become centre lines, and others their outlines.
    """

    tolerance: float | None = None
    widest: float | None = None
    polygons: str = "auto"


def plain_linework(segments: Floats) -> Linework:
    """Segments as they are, each a feature of its own."""
    rows = np.arange(len(segments))
    whole = np.tile([0.0, 1.0], (len(rows), 1))
    return Linework(segments, np.zeros(len(rows)), rows, rows, whole, whole)


def rejoined(segments: Floats) -> Linework:
    """Segments that are each a feature, made one wherever two alone meet and run exactly straight on."""
    length, points = lengths(segments), segments.reshape(-1, 2)
    other = continuations(number_points(points))
    end = np.flatnonzero(other > np.arange(len(other)))
    one, two = ((points[each ^ 1] - points[end]) @ [1, 1j] for each in (end, other[end]))
    rounding = ROUNDING * np.median(thinned(length, 4096)) if len(length) else 0.0
    turn = one * two.conj()
    if not ((turn.real < 0) & (np.abs(turn.imag) <= rounding * np.abs(one - two))).any():
        return plain_linework(segments)
    rows = np.arange(len(segments))
    return _straightened(Paths(points, rows.repeat(2), rows, np.zeros(len(rows))), rounding, uncross=False)


def trace(
    geometry: np.ndarray, tracing: Tracing = Tracing(), to_work: Callable[[Floats], Floats] = np.asarray
) -> Linework:
    """The linework of shapely geometries. Points, empty shapes and those that `to_work` loses give none."""
    if (vertices := shapely.get_num_coordinates(geometry).sum()) > MAX_VERTICES:
        raise LimitError(f"The features have {vertices:,} vertices; the limit is {MAX_VERTICES:,}.")
    parts, feature, is_area = simple_parts(geometry, np.arange(len(geometry)))
    # Lines touch exactly only in the coordinates in which they were drawn.
    paths = paths_of(parts[~is_area], feature[~is_area]).finite()
    paths = snapped(paths, _rounding(paths))
    paths = replace(paths, xy=to_work(paths.xy)).finite()
    if not is_area.any():
        return _straightened(paths, _tolerance(tracing, paths))
    lines, outlines = paths_of_areas(
        parts[is_area], feature[is_area], tracing.polygons, tracing.widest, to_work
    )
    tolerance = _tolerance(tracing, joined([paths, lines, outlines]))
    return _straightened(joined([paths, lines, snapped(outlines, _SNAP * tolerance)]), tolerance)


def _rounding(paths: Paths) -> float:
    """The distance below which two places are one."""
    length = paths.lengths
    return ROUNDING * float(np.median(length[length > 0])) if length.any() else 0.0


def _tolerance(tracing: Tracing, paths: Paths) -> float:
    """The given tolerance, or one that is small beside the typical line and the typical straight side."""
    if tracing.tolerance is not None:
        return max(tracing.tolerance, _rounding(paths))
    sides = _straightened(paths, _rounding(paths)).segments
    if not len(sides):
        return 0.0
    chains, length = chains_of(sides), lengths(sides)
    return float(min(np.median(totals(chains.chain, length[chains.segment])) / 100, np.median(length) / 2))


def _straightened(paths: Paths, tolerance: float, *, uncross: bool = True) -> Linework:
    """Simplify the distinct edges chain by chain, and give each feature what became of its own."""
    number, edges = number_points(paths.xy), paths.edges
    edges = edges[number[edges] != number[edges + 1]]
    edges = edges[np.argsort(paths.feature[paths.path[edges]], kind="stable")]
    distinct, first = number_edges(number[edges], number[edges + 1])
    check_coincidence(np.bincount(distinct))
    vertices, width = edges[first, None] + np.arange(2), paths.width[paths.path[edges[first]]]
    chord, shares, ends = _chords(paths.xy, vertices, number[vertices].ravel(), width, tolerance, uncross)

    # From here on there is a row for each edge of each feature, in the feature's order and direction.
    against = number[edges] != number[edges[first[distinct]]]
    ends, shares = ends.take(chord[distinct], axis=0), _turned(shares.take(distinct, axis=0), against)
    real = (number[ends[:, 0]] != number[ends[:, 1]]) & (shares[:, 0] != shares[:, 1])
    ends, shares, path = ends.compress(real, axis=0), shares.compress(real, axis=0), paths.path[edges[real]]
    # Two chains may simplify to the same segment, which runs the way of its first owner.
    segment, first = number_edges(*number[ends].T)
    vertices = _turned(ends.take(first, axis=0), shares[first, 0] > shares[first, 1])
    shares = np.where((number[ends[:, 0]] == number[vertices[segment, 0]])[:, None], shares, 1 - shares)
    segments = paths.xy.take(vertices, axis=0)
    return Linework(
        segments, paths.width[path[first]], *_owners(segments, segment, paths.feature[path], shares)
    )


def _chords(
    xy: Floats, edges: Ints, node: Ints, width: Floats, tolerance: float, uncross: bool
) -> tuple[Ints, Floats, Ints]:
    """Simplify distinct `edges` (n, 2) between vertices, whose ends lie at the points numbered `node`.

    Returns each edge's chord, the shares of that chord at the edge's two ends, and the chords' vertices.
    """
    segments, onward = xy.take(edges, axis=0), continuations(node)
    if uncross:
        ends, others = crossings(segments, node)
        onward[ends] = others
    onward[width.repeat(2) != width[onward >> 1]] = -1
    chains = walked(segments, onward)
    steps, vertices = chains.along(segments), chains.along(edges)
    opens = corners(steps, chains.first, tolerance)
    chord, closes = np.empty(len(edges), int), np.roll(opens, -1)
    chord[chains.segment] = np.cumsum(opens) - 1
    shares = np.empty((len(edges), 2))
    shares[chains.segment] = _turned(_spans(lengths(steps), chord[chains.segment]), chains.backwards)
    return chord, shares, np.column_stack([vertices[opens, 0], vertices[closes, 1]])


def _owners(
    segments: Floats, segment: Ints, feature: Ints, shares: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """The table of owners, from the features' edges in order: each lies between `shares` of a `segment`."""
    rises = shares[:, 1] > shares[:, 0]
    opens = np.ones(len(segment), bool)
    opens[1:] = (np.diff(segment) != 0) | (np.diff(feature) != 0) | (rises[1:] != rises[:-1])
    opens[1:] |= np.abs(shares[1:, 0] - shares[:-1, 1]) > _TRIFLE
    part = np.column_stack([shares[opens, 0], shares[np.roll(opens, -1), 1]])
    segment, feature, falls = segment[opens], feature[opens], ~rises[opens]
    span = _spans(lengths(segments)[segment] * np.abs(part[:, 1] - part[:, 0]), feature)
    order = np.argsort(segment, kind="stable")
    span, part = (_turned(each, falls).take(order, axis=0) for each in (span, part))
    return segment[order], feature[order], span, part


def _turned(pairs: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Pairs (n, 2), some of them the other way round."""
    return np.column_stack([np.where(where, pairs[:, 1 - k], pairs[:, k]) for k in range(2)])


def _spans(length: Floats, whole: Ints) -> Floats:
    """(n, 2): the shares of its `whole` at both ends of each of some lengths; a whole's are consecutive."""
    opens = np.diff(whole, prepend=-1) != 0
    # Each whole's shares add up to one, so the running sum counts the wholes before it.
    end = np.clip(np.cumsum(length / np.bincount(whole, length)[whole]) - (np.cumsum(opens) - 1), 0, 1)
    end[np.roll(opens, -1)] = 1
    return np.column_stack([np.where(opens, 0, np.roll(end, 1)), end])


def check_coincidence(copies: Ints) -> None:
    """Refuse lines of which too many lie on one segment, given that number for each segment."""
    if (most := copies.max(initial=0)) > MAX_COINCIDENT:
        raise LimitError(
            f"{most:,} lines coincide; the limit is {MAX_COINCIDENT}. Remove the duplicate geometries."
        )
