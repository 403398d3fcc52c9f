"""From a result to the plain arrays that the pictures draw."""

import numpy as np
import shapely

from ..arrays import Floats, Ints, bounds
from ..plot.palette import STATUSES
from ..plot.view import MapView
from ..pose.warp import Warp
from ..registration.lines.starts import through_ties
from .inputs import Inputs
from .outcome import Outcome

# A border that several features share takes the first of their statuses in this order.
_PRECEDENCE = ("matched", "review", "missing", "unobserved")
_RIM = 0.03  # around vector data, as a share of its extent


def view_of(result: Outcome) -> MapView:
    """Everything in the data's plane, with y downward."""
    given = _given_pose(result.inputs, result.warp)
    warp = result.warp or given or Warp()
    flip = np.array([1.0, 1.0 if result.raster else -1.0])  # rows run downward already

    def as_given(xy: Floats) -> Floats:
        assert given is not None
        return given.inverse(warp(xy * flip)) * flip

    drawn = slice(None if result.warp or given else 0)  # without any pose the map has no place here
    data, (new, new_rows) = result.segments * flip, new_segments(result)
    unit, ground, north = _on_the_ground(result, warp)
    return MapView(
        verdict=result.verdict,
        box=np.array([(0.0, 0.0), result.raster.shape[::-1]]) if result.raster else _box(data),
        raster=result.raster,
        data=data,
        is_fitted=result.warp is not None,
        lines=warp.inverse(result.inputs.map_lines.segments[drawn]) * flip,
        status=segment_statuses(result)[drawn],
        new=warp.inverse(new) * flip,
        new_rows=new_rows,
        residuals=_residuals(result, warp) * flip,
        as_given=as_given if given else None,
        unit=unit,
        ground=ground,
        north=None if north is None else north * flip,
    )


def _given_pose(inputs: Inputs, found: Warp | None) -> Warp | None:
    """How the data lay on the map before the match, if that was known at all."""
    if inputs.frame.shared:
        return Warp()
    poses = [] if inputs.ties is None else through_ties(inputs.ties)
    return max(poses, key=lambda pose: found is not None and pose.mirrored == found.mirrored, default=None)


def _on_the_ground(result: Outcome, warp: Warp) -> tuple[str, float, Floats | None]:
    """A unit, the length in it of a step along the data's x, and the direction of north if it is known."""
    frame = result.inputs.frame
    if not frame.shared and result.verdict != "registered":  # the map then says nothing of the data's scale
        own = "m" if frame.data.crs else "units"
        return "px" if result.raster else own, 1.0, None
    ground = frame.ground if frame.shared else frame.ground @ warp.linear
    north = np.linalg.solve(ground, [0, 1])
    return frame.unit, float(np.hypot(*ground[:, 0])), north / np.hypot(*north) if frame.unit == "m" else None


def segment_statuses(result: Outcome) -> Ints:
    """The status of each segment of the map, as an index into `STATUSES`."""
    lines, status = result.inputs.map_lines, result.features["status"]
    codes = np.full(len(lines), STATUSES.index("unobserved"))
    for name in reversed(_PRECEDENCE):
        codes[lines.owner_segment[(status == name).to_numpy()[lines.owner_feature]]] = STATUSES.index(name)
    return codes


def new_segments(result: Outcome) -> tuple[Floats, Ints]:
    """The new lines as segments in the map's work coordinates, and the row of `result.new` of each."""
    parts, row = shapely.get_parts(result.new.geometry.array, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    xy, joined = result.inputs.frame.map_to_work(xy), part[:-1] == part[1:]
    return np.stack([xy[:-1], xy[1:]], axis=1)[joined], row[part[1:][joined]]


def _box(segments: Floats) -> Floats:
    low, high = bounds(segments)
    rim = _RIM * (high - low).max()
    return np.array([low - rim, high + rim])


def _residuals(result: Outcome, warp: Warp) -> Floats:
    """Each held-out block's place and residual, in the data's plane."""
    if result.verdict != "registered" or (held_out := result.held_out) is None:
        return np.empty((0, 2, 2))
    return np.stack([held_out.position, held_out.residual @ np.linalg.inv(warp.linear).T], axis=1)
