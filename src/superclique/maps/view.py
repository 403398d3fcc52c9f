"""From a result to the plain arrays that the pictures draw."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import geopandas
import numpy as np
import pandas

from ..arrays import Floats, Ints, bounds
from ..changes.editing.chainage import segments_of
from ..plot.palette import STATUSES
from ..plot.view import MapView
from ..pose.warp import Warp
from ..registration.lines.ties import through_ties
from ..segments.geometry import points_along
from .inputs import Inputs
from .outcome import Outcome

if TYPE_CHECKING:
    from ..plot.dates import Pass

# A border that several features share takes the first of their statuses in this order.
_PRECEDENCE = ("matched", "review", "missing", "unobserved")
_RIM = 0.03  # around vector data, as a share of its extent; chosen by eye


def view_of(result: Outcome) -> MapView:
    """Everything in the data's plane, with y downward."""
    fitted = None if result.verdict == "failed" else result.warp  # a rejected guess would mislead
    given, frame = _given_pose(result.inputs, fitted), result.inputs.frame
    warp = fitted or given or Warp()
    flip = np.array([1.0, 1.0 if result.raster else -1.0])  # rows run downward already

    def as_given(xy: Floats) -> Floats:
        assert given is not None
        return given.inverse(warp(xy * flip)) * flip

    def from_map(xy: Floats) -> Floats:
        return warp.inverse(frame.map_to_work(xy)) * flip

    def to_map(xy: Floats) -> Floats:
        return frame.work_to_map(warp(xy * flip))

    drawn = slice(None if fitted or given else 0)  # without any pose the map has no place here
    data, (passes, timeline) = result.segments * flip, _passes(result, to_map)
    lines = warp.inverse(result.inputs.map_lines.segments[drawn]) * flip
    segment, shares, status = judged_parts(result)
    unit, ground, north = _on_the_ground(result, warp)
    return MapView(
        verdict=result.verdict,
        box=np.array([(0.0, 0.0), result.raster.shape[::-1]]) if result.raster else _box(data),
        raster=result.raster,
        data=data,
        is_fitted=fitted is not None,
        lines=lines,
        judged=points_along(lines[segment[drawn]], shares[drawn]),
        status=status[drawn],
        new=from_map(segments_of(result.new.geometry.to_numpy())[0]),
        gaps=from_map(segments_of(gaps_of(result).geometry.to_numpy())[0]),
        residuals=_residuals(result, warp) * flip,
        as_given=as_given if given else None,
        from_map=from_map,
        to_map=to_map,
        passes=passes,
        timeline=timeline,
        unit=unit,
        ground=ground,
        north=None if north is None else north * flip,
    )


def _passes(
    result: Outcome, to_map: Callable[[Floats], Floats]
) -> tuple[tuple["Pass", ...], pandas.DataFrame]:
    """The images that registered, and the columns of the timeline that are theirs."""
    if result.raster is None or result.verdict != "registered":
        return (), pandas.DataFrame()
    from ..plot.dates import Pass

    def to_pixels(scene: Outcome, xy: Floats) -> Floats:
        return scene.inputs.frame.data_to_work(scene.to_data(to_map(xy)))

    scenes = [scene for scene in result.scenes or [result] if scene.verdict == "registered"]
    passes = tuple(
        Pass(scene.raster, np.asarray if scene.raster is result.raster else partial(to_pixels, scene))
        for scene in scenes
        if scene.raster
    )
    return passes, result.timeline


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


def judged_parts(result: Outcome) -> tuple[Ints, Floats, Ints]:
    """The map once over: a segment, the (k, 2) shares of a part of it, and its index into `STATUSES`."""
    lines, status = result.inputs.map_lines, result.features["status"]
    rank = pandas.Index(_PRECEDENCE).get_indexer(status)[lines.owner_feature]
    place = lines.owner_segment + lines.owner_part.mean(axis=1).round(6)
    order = np.lexsort((rank, place))
    first = order[np.diff(place[order], prepend=-1) > 0]
    codes = pandas.Index(STATUSES).get_indexer(_PRECEDENCE)[rank[first]]
    return lines.owner_segment[first], lines.owner_part[first], codes


def gaps_of(result: Outcome) -> geopandas.GeoDataFrame:
    """The losses of features that are not missing as a whole."""
    missing = result.features.index[result.features["status"] == "missing"]
    return result.gone[~result.gone["map_id"].isin(missing)]


def _box(segments: Floats) -> Floats:
    low, high = bounds(segments)
    rim = _RIM * (high - low).max()
    return np.array([low - rim, high + rim])


def _residuals(result: Outcome, warp: Warp) -> Floats:
    """Each held-out block's place and residual, in the data's plane."""
    if result.verdict != "registered" or (held_out := result.held_out) is None:
        return np.empty((0, 2, 2))
    return np.stack([held_out.position, held_out.residual @ np.linalg.inv(warp.linear).T], axis=1)
