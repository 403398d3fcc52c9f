"""A layer's features as segments in work coordinates, traced once for all the dates that can share them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import CRSError, EmptyInputError
from ..io.extents import Region, box_around, lattice, touching, widened
from ..io.frame import Chart, Frame
from ..io.vectors import Layer, far_apart
from ..segments.linework import Linework, Tracing, rejoined, trace
from .data import SURROUNDINGS

# These are judgements.
_SAME_SIZE = 0.01  # pixels that differ by less need the same simplifying
_TOLERANCE_PIXELS, _TOLERANCE_METRES = 0.3, 2.0  # the default `simplify`: below the error of a line's place
_WIDEST_PIXELS, WIDEST_METRES = 2.5, 25.0  # a polygon up to this wide shows as one line, not two edges


@dataclass(frozen=True, eq=False)
class TracedMap:
    """The map's lines in the `region` of one date. The dates of a series seldom have just the same grid."""

    lines: Linework
    frame: Frame
    region: Region

    def serves(self, frame: Frame, region: Region) -> bool:
        """Whether another date has pixels of this size, and lies within one reach of this one."""
        box = box_around(self.frame.map_to_work(frame.work_to_map(lattice(region.box, 3))))
        own = widened(self.region.box, self.region.margin / SURROUNDINGS)
        is_within = (own[:2] <= box[:2]).all() and (box[2:] <= own[2:]).all()
        return bool(is_within and np.isclose(frame.scale, self.frame.scale, rtol=_SAME_SIZE))

    def moved_to(self, frame: Frame) -> Linework:
        return replace(self.lines, segments=frame.map_to_work(self.frame.work_to_map(self.lines.segments)))


def tracing_in(frame: Frame, in_pixels: bool, polygons: str, simplify: float | None) -> Tracing:
    """How to trace in a frame's work coordinates. `simplify` is in its unit."""
    tolerance = widest = None
    if frame.unit == "m":
        tolerance, widest = _TOLERANCE_METRES / frame.scale, WIDEST_METRES / frame.scale
    if in_pixels:
        tolerance, widest = _TOLERANCE_PIXELS, widest or _WIDEST_PIXELS
    return Tracing(tolerance if simplify is None else simplify / frame.scale, widest, polygons)


def linework_of(layer: Layer, chart: Chart, tracing: Tracing, region: Region | None = None) -> Linework:
    """The layer's lines in work coordinates: an array's all, and else those of the features in the region."""
    if layer.segments is not None:
        segments = chart.to_work(layer.segments)
        if not np.isfinite(segments).all():
            raise CRSError(f"Some lines of {layer.name} lie where the data's CRS does not reach.")
        lines = rejoined(segments)
    else:
        geometry = layer.geometry
        if region is not None and (boxes := region.boxes(layer.crs)) is not None:
            near = np.any([touching(layer.boxes, box) for box in boxes], axis=0)
            if not near.any():
                raise far_apart(region, layer.name, layer.corners, layer.crs)
            geometry = np.where(near, geometry, np.array(None))
        lines = trace(geometry, tracing, chart.to_work)
    if not (lines.segments[:, 0] != lines.segments[:, 1]).any():
        raise EmptyInputError(f"There are no lines or polygons in {layer.name}, only points.")
    return lines


def tracing_notes(layer: Layer, lines: Linework) -> Iterator[str]:
    """What the user should know of how a layer was traced."""
    name = Path(layer.name).name
    if layer.segments is None and (blank := np.isnan(layer.boxes[:, 0]).sum()):
        yield f"The geometry of {blank:,} of the {len(layer):,} features of {name} is empty or unreadable."
    if lines.width.any():
        count = len(np.unique(lines.owner_feature[lines.width[lines.owner_segment] > 0]))
        yield f"Read {count:,} thin polygons of {name} as centre lines (see --polygons)."
