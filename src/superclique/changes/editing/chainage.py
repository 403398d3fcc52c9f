"""Linear referencing: many lines laid end to end on one axis, so that parts of them are plain intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas
import shapely

from ...arrays import Floats, Ints, Mask, totals
from ...segments.geometry import lengths

# All three are judgements.
_PARALLEL = np.cos(np.radians(40))  # hedges that meet at a sharper angle are rare, and cannot be told apart
_TIE = 0.02  # of the tolerance: lines that are equally near to within this are one shared border
_SAME_PLACE = 1e-6  # of the tolerance: an end this close to a vertex is that vertex, but for rounding


@dataclass(frozen=True, eq=False)
class Spans:
    """The intervals from `low` to `high` of a chainage. Each stands for a part of the shape `row`."""

    row: Ints
    low: Floats
    high: Floats

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, which: Ints | Mask) -> "Spans":
        return Spans(self.row[which], self.low[which], self.high[which])

    def __add__(self, other: "Spans") -> "Spans":
        return Spans(np.r_[self.row, other.row], np.r_[self.low, other.low], np.r_[self.high, other.high])

    @property
    def length(self) -> Floats:
        return self.high - self.low

    def totals(self, rows: int) -> Floats:
        """The length that each of `rows` shapes has."""
        return totals(self.row, self.length, rows)

    def merged(self, gap: float) -> "Spans":
        """The union for each row, with gaps of up to `gap` closed."""
        if not len(self):
            return self
        spans = self[np.lexsort((self.low, self.row))]
        reached = pandas.Series(spans.high).groupby(spans.row).cummax().to_numpy()
        first = np.flatnonzero(np.r_[True, (np.diff(spans.row) != 0) | (spans.low[1:] > reached[:-1] + gap)])
        return Spans(spans.row[first], spans.low[first], np.maximum.reduceat(spans.high, first))

    def overlaps(self, other: "Spans") -> tuple[Ints, Ints, Floats]:
        """The pairs of intervals, one of these and one of `other`, that share a length, and that length."""
        mine, theirs = shapely.STRtree(shapely.box(other.low, 0, other.high, 1)).query(
            shapely.box(self.low, 0, self.high, 1)
        )
        shared = np.minimum(self.high[mine], other.high[theirs]) - np.maximum(
            self.low[mine], other.low[theirs]
        )
        return mine[shared > 0], theirs[shared > 0], shared[shared > 0]

    def minus(self, other: "Spans", stub: float = 0, *, later_only: bool = False) -> "Spans":
        """What `other` leaves of these intervals, but for remnants no longer than `stub`.

        With `later_only`, only the higher rows of `other` take anything.
        """
        mine, theirs, _ = self.overlaps(other)
        taken = (other.row[theirs] > self.row[mine]) | (not later_only)
        holes = Spans(mine, other.low[theirs], other.high[theirs])[taken].merged(0)
        # An interval with n holes falls into n + 1 pieces, of which the outer ones may be empty.
        every = np.arange(len(self))
        which = np.r_[every, holes.row]
        low = np.r_[self.low, holes.high][np.argsort(which, kind="stable")]
        high = np.r_[holes.low, self.high][np.argsort(np.r_[holes.row, every], kind="stable")]
        which.sort()
        return Spans(self.row[which], low, high)[high - low > stub * np.isin(which, holes.row)]


@dataclass(frozen=True, eq=False)
class Chainage:
    """Line k, a part of the shape `owner[k]`, takes the interval from `start[k]` to `end[k]`."""

    lines: np.ndarray
    owner: Ints
    start: Floats
    end: Floats
    tolerance: float

    @classmethod
    def of(cls, shapes: np.ndarray, tolerance: float) -> "Chainage":
        """The lines in `shapes`, in a plane. They are laid too far apart for a closed gap to join two."""
        lines, owner = line_parts(shapes)
        length = shapely.length(lines)
        end = np.cumsum(length + 4 * tolerance)
        return cls(lines, owner, end - length, end, tolerance)

    @property
    def whole(self) -> Spans:
        return Spans(self.owner, self.start, self.end)

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.lines)

    def line_of(self, spans: Spans) -> Ints:
        return np.searchsorted(self.start, (spans.low + spans.high) / 2, "right") - 1

    def along(
        self, shapes: np.ndarray, reach: float, owners: Ints | None = None, nearest: bool = True
    ) -> Spans:
        """The parts of these lines along which each of `shapes` runs, no further off than `reach`.

        A step of a shape counts for the nearest line alone, unless `nearest` is false. With `owners`, it
        counts only for the lines of the owner that is named for its shape.
        """
        steps, row = segments_of(shapely.segmentize(shapes, self.tolerance))
        middle = shapely.points(steps.mean(axis=1))
        step, line = self._tree.query(middle, "dwithin", reach)
        if owners is not None:
            step, line = np.compress(self.owner[line] == owners[row[step]], [step, line], axis=1)
        lines, length = self.lines[line], lengths(steps)[step]
        joins = shapely.shortest_line(lines[:, None], shapely.points(steps)[step])
        feet = shapely.get_coordinates(joins)[::2].reshape(-1, 2, 2)
        kept = lengths(feet) >= _PARALLEL * length
        if nearest:
            distance = pandas.Series(shapely.distance(lines, middle[step])).where(kept)
            kept &= (distance <= distance.groupby(step).transform("min") + _TIE * self.tolerance).to_numpy()
        at = self.start[line] + shapely.line_locate_point(lines, middle[step])
        low, high = np.clip([at - length / 2, at + length / 2], self.start[line], self.end[line])
        return Spans(row[step], low, high)[kept].merged(self.tolerance)

    def cut(self, spans: Spans, twins: np.ndarray | None = None) -> np.ndarray:
        """Each interval as a LineString, or as the same part of `twins`: these lines in other coordinates."""
        line = self.line_of(spans)
        xy, span = shapely.get_coordinates(self.lines[line], return_index=True)
        is_first = np.diff(span, prepend=-1) != 0
        # A step of one from each line to the next keeps them apart on one axis, along which all are cut.
        at = np.cumsum(np.where(is_first, 1, np.hypot(*(xy - np.roll(xy, 1, axis=0)).T)))
        first, last = at[is_first], at[np.roll(is_first, -1)]
        low, high = np.clip(first + ([spans.low, spans.high] - self.start[line]), first, last)
        slack = _SAME_PLACE * self.tolerance
        inside = (at > low[span] + slack) & (at < high[span] - slack)
        ends = np.r_[low, high]
        vertex = np.append(at, np.inf)[np.searchsorted(at, ends - slack)]
        low, high = np.where(vertex < ends + slack, vertex, ends).reshape(2, -1)
        span = np.r_[np.arange(len(spans)), span[inside], np.arange(len(spans))]
        order = np.argsort(span, kind="stable")
        return _resampled(
            (self.lines if twins is None else twins)[line],
            at,
            np.r_[low, at[inside], high][order],
            span[order],
        )


def _resampled(lines: np.ndarray, at: Floats, stations: Floats, line: Ints) -> np.ndarray:
    """Lines through new `stations` of an axis on which their vertices lie `at`. Each keeps its Z and M."""
    if not len(lines):
        return lines
    vertices = shapely.get_coordinates(lines, include_z=True, include_m=True)
    vertices = np.transpose([np.interp(stations, at, axis) for axis in vertices.T])
    has_z = shapely.has_z(lines)
    pieces = shapely.linestrings(vertices[:, :2], indices=line)
    shapely.linestrings(vertices[has_z[line], :3], indices=line[has_z[line]], out=pieces)
    for k in np.flatnonzero(shapely.has_m(lines)):  # shapely takes M values only as text
        own = vertices[slice(*np.searchsorted(line, [k, k + 1])), [0, 1, 2, 3] if has_z[k] else [0, 1, 3]]
        points = ",".join(" ".join(map(repr, vertex)) for vertex in own.tolist())
        pieces[k] = shapely.from_wkt(f"LINESTRING {'ZM' if has_z[k] else 'M'} ({points})")
    return pieces


def only(shapes: np.ndarray, wanted: Mask) -> np.ndarray:
    """Shapes in their places, with None for those that are not wanted."""
    return np.where(wanted, shapes, np.array(None))


def line_parts(shapes: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The single lines in some shapes, and the shape of each."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    is_line = (shapely.get_type_id(parts) <= shapely.GeometryType.LINEARRING) & (shapely.length(parts) > 0)
    return parts[is_line], owner[is_line]


def segments_of(shapes: np.ndarray) -> tuple[Floats, Ints]:
    """The segments (n, 2, 2) of the lines in some shapes, in order, and the shape of each."""
    parts, owner = line_parts(shapes)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    joined = part[:-1] == part[1:]
    return np.stack([xy[:-1], xy[1:]], axis=1)[joined], owner[part[1:][joined]]


def collected(lines: np.ndarray, owner: Ints, count: int) -> np.ndarray:
    """For each of `count` owners its one line, a MultiLineString of several, or None."""
    shapes, order = np.full(count, None, object), np.argsort(owner, kind="stable")
    if len(lines):
        shapely.multilinestrings(lines[order], indices=owner[order], out=shapes)
    return np.where(shapely.get_num_geometries(shapes) == 1, shapely.get_geometry(shapes, 0), shapes)
