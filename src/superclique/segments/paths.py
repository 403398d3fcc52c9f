"""Polylines as flat arrays, and numbers for their points and edges."""

from dataclasses import dataclass, replace

import numpy as np
import pandas
import shapely

from ..arrays import Floats, Ints, Mask, totals


@dataclass(frozen=True, eq=False)
class Paths:
    """Vertices `xy` (v, 2) with the ascending number of the `path` of each; a feature and width per path."""

    xy: Floats
    path: Ints
    feature: Ints
    width: Floats

    @property
    def edges(self) -> Ints:
        """The vertices that have a successor on their path."""
        return np.flatnonzero(self.path[1:] == self.path[:-1])

    @property
    def lengths(self) -> Floats:
        """The length of each path."""
        edges = self.edges
        return totals(self.path[edges], np.hypot(*(self.xy[edges + 1] - self.xy[edges]).T), len(self.feature))

    def finite(self) -> "Paths":
        """Without the paths that have a vertex at no finite place."""
        is_lost = ~np.isfinite(self.xy).all(axis=1)
        return self.select(~np.isin(self.path, self.path[is_lost])) if is_lost.any() else self

    def select(self, vertices: Ints | Mask) -> "Paths":
        """The same paths with only some of their vertices."""
        return replace(self, xy=self.xy[vertices], path=self.path[vertices])


def paths_of(lines: np.ndarray, feature: Ints, width: Floats | None = None) -> Paths:
    """The paths of LineStrings or LinearRings."""
    xy, path = shapely.get_coordinates(lines, return_index=True)
    return Paths(xy, path, feature, np.zeros(len(lines)) if width is None else width)


def joined(parts: list[Paths]) -> Paths:
    """Several sets of paths as one."""
    first = np.cumsum([0] + [len(part.feature) for part in parts])
    return Paths(
        np.concatenate([part.xy for part in parts]),
        np.concatenate([part.path + start for part, start in zip(parts, first, strict=False)]),
        np.concatenate([part.feature for part in parts]),
        np.concatenate([part.width for part in parts]),
    )


def number_points(xy: Floats) -> Ints:
    """A number for each point (n, 2), the same for equal points, in order of first appearance."""
    return pandas.factorize(np.ascontiguousarray(xy).view(complex)[:, 0])[0]


def number_edges(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """A number for each edge between numbered points, whichever way it runs, and the first edge of each."""
    number = pandas.factorize(np.minimum(start, end) << 32 | np.maximum(start, end))[0]
    return number, np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))
